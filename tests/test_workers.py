"""Threads and processes change no result."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import sample

import lfda
from lfda import smooth
from lfda.solvers.statespace import space

T, Y = sample(120, 400)
LONG_T, LONG_Y = sample(300_000)
MANY = np.tile(Y, 23)
OWN = np.random.default_rng(0).uniform(1, 2, (120, 2400))


def fitted(options):
    return smooth(T, Y, **options).fitted


def many_fitted(workers):
    return smooth(T, MANY, workers=workers).fitted


@pytest.fixture
def threads(monkeypatch):
    """The threads in which kernels have run."""
    seen, go_on = set(), threading.Event()

    def watched(*arguments):
        seen.add(name := threading.current_thread().name)
        if name.startswith("lfda"):
            # The first waits for a second, or it might finish every batch before that starts.
            if sum(one.startswith("lfda") for one in seen.copy()) == 1:
                go_on.wait(10)
            go_on.set()
        return run(*arguments)

    run = space.run
    monkeypatch.setattr(space, "run", watched)
    return seen


@pytest.mark.parametrize(
    "job",
    [
        {"t": T, "y": MANY},
        {"t": T, "y": MANY, "lam": 1e-3},
        {"t": T, "y": MANY, "lam": "gcv", "pooled": True},
        {"t": T, "y": MANY[:, :2400], "w": OWN},
        {"t": T, "y": np.where(OWN < 1.1, np.nan, MANY[:, :2400]), "lam": 1e-3},
        {"t": (T[:, None] + OWN).ravel(), "y": OWN.ravel(), "group": np.arange(OWN.size) % 2400},
        {"t": LONG_T, "y": LONG_Y},
    ],
    ids=["many", "given", "pooled", "own weights", "own gaps", "own times", "one long"],
)
def test_results_do_not_depend_on_the_number_of_workers(job, threads):
    serial = smooth(**job, workers=1).fitted
    assert threads == {threading.current_thread().name}
    threads.clear()
    np.testing.assert_array_equal(smooth(**job, workers=3).fitted, serial)
    assert len({name for name in threads if name.startswith("lfda")}) > 1
    np.testing.assert_array_equal(smooth(**job).fitted, serial)


def test_fits_in_a_basis_do_not_depend_on_the_number_of_workers():
    options = {"basis": lfda.BSplineBasis((0, 1), 20), "lam": "gcv"}
    fits = (smooth(T, MANY, workers=workers, **options).fitted for workers in (1, 3))
    np.testing.assert_array_equal(*fits)


def test_a_refusal_in_a_thread_names_its_curve():
    y = MANY.copy()
    y[1:, 9000], y[[5, 10], 9000] = np.nan, 1  # what is left is sampled once a period
    with pytest.raises(lfda.DataError, match="curve 9000: "):
        smooth(np.arange(len(T)), y, lfda.harmonic(5), workers=2)


def test_calls_inside_another_thread_pool_agree_with_serial_ones():
    jobs = [{"L": L, "workers": 2} for L in ("D^2", "D^2 + 7", "D^2 + t*D", "D^2")]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(fitted, jobs))
    np.testing.assert_array_equal(found, [fitted(job) for job in jobs])


def test_one_fit_can_be_read_from_many_threads():
    def read(fit):
        return fit.band(T, 1).se, fit.leverage, fit(T)

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(read, [smooth(T, Y[:, :20])] * 4))
    np.testing.assert_array_equal(found, [read(smooth(T, Y[:, :20]))] * 4)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", {"fork"} & set(multiprocessing.get_all_start_methods()))
def test_a_child_forked_after_threads_were_used_can_use_them(method):
    expected = many_fitted(2)
    with multiprocessing.get_context(method).Pool(1) as pool:
        found = pool.apply_async(many_fitted, [2]).get(timeout=120)
    np.testing.assert_array_equal(found, expected)


def test_progress_goes_to_standard_error_and_only_when_asked_for(capsys):
    smooth(T, Y[:, :3], noise="ar1")
    assert capsys.readouterr() == ("", "")
    smooth(T, Y[:, :3], noise="ar1", progress=True)
    printed = capsys.readouterr()
    assert (printed.out, "3" in printed.err) == ("", True)
