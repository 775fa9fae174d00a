import answers
import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("oracle")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--renew-answers", action="store_true", help="store the oracle's answers")


def pytest_sessionfinish(exitstatus):
    if answers.renewed and exitstatus == 0:
        answers.save()


def pytest_configure(config):
    """An overflow or a logarithm of zero that reaches the user is a fault."""
    config.addinivalue_line("filterwarnings", "error::RuntimeWarning")
    if config.getoption("renew_answers"):
        answers.renewed = {}
