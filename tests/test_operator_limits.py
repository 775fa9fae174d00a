"""A time limit ends its work, and touches nothing else."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lfda
from lfda import OperatorError
from lfda.operators import limits
from lfda.operators.limits import attempt, remembered, time_limit


def spin(seconds=30):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
    return "finished"


def test_long_work_is_refused_in_any_thread():
    with ThreadPoolExecutor(1) as pool, pytest.raises(OperatorError, match="the task is too"):
        pool.submit(time_limit("the task", 0.01)(spin)).result()


def test_work_that_swallows_the_interruption_gets_another():
    def stubborn():
        with contextlib.suppress(BaseException):
            spin()
        return spin()

    assert attempt(stubborn, 0.01) is None


def test_an_inner_attempt_does_not_absorb_the_outer_limit():
    with pytest.raises(OperatorError, match="outer"):
        time_limit("the outer task", 0.02)(lambda: attempt(spin, 20))()


def test_an_inner_limit_leaves_the_outer_work_running():
    assert attempt(lambda: (attempt(spin, 0.01), spin(0.1)), 20) == (None, "finished")


def test_no_interruption_arrives_after_the_work():
    outcomes = {attempt(lambda: spin(0.0002), 0.0001) for _ in range(3000)}
    assert outcomes <= {None, "finished"}
    assert spin(0.4) == "finished"


def test_an_import_is_never_cut_short(tmp_path, monkeypatch):
    source = "import time\nend = time.thread_time() + 0.2\nwhile time.thread_time() < end: pass\n"
    (tmp_path / "slow_to_load.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    loaded = []

    def work():
        loaded.append(__import__("slow_to_load").__name__)
        return spin()

    assert attempt(work, 0.01) is None
    assert loaded == ["slow_to_load"]


def test_a_step_that_runs_out_of_time_is_reported_and_not_remembered():
    lengths = [30, 0, 30]

    @remembered
    def closed_form(_):
        return attempt(lambda: spin(lengths.pop(0)), 0.05)

    with pytest.warns(UserWarning, match="ran out of time"):
        assert time_limit("the task")(closed_form)("x") is None
    assert [time_limit("the task")(closed_form)("x") for _ in range(2)] == ["finished"] * 2


def test_a_refusal_that_follows_a_time_out_says_so():
    def work():
        attempt(spin, 0.01)
        raise OperatorError("no closed form")

    with pytest.raises(OperatorError, match=r"ran out of time.*no closed form"):
        time_limit("the task")(work)()


def test_no_number_waits_on_a_clock(monkeypatch):
    def limited(work, task, seconds):
        tasks.append(task)
        return work()

    tasks = []
    monkeypatch.setattr(limits, "_run", limited)
    t = np.linspace(1, 2, 30)
    L = lfda.annihilator("sqrt(t + 0.013), sin(1.013*t), 1")
    fit = lfda.smooth(t, np.sin(9 * t), {"a": L, "b": "D^2 + t*D/7"}, lam=1)
    assert fit.components["b"](t).mean() == pytest.approx(0, abs=1e-9)
    assert tasks
    assert "this step" not in tasks
