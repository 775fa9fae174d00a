"""Threads and processes change no result."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import sample

import lfda
from lfda import smooth

T, Y = sample(120, 400)


def fitted(options):
    return smooth(T, Y, **options).fitted


@pytest.mark.parametrize(
    "options",
    [{}, {"lam": 1e-3}, {"lam": "gcv", "pooled": True}, {"basis": lfda.BSplineBasis((0, 1), 20)}],
    ids=", ".join,
)
def test_results_do_not_depend_on_the_number_of_workers(options):
    serial = fitted(options | {"workers": 1})
    for workers in (3, None):
        np.testing.assert_array_equal(fitted(options | {"workers": workers}), serial)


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
    expected = fitted({"workers": 2})
    with multiprocessing.get_context(method).Pool(1) as pool:
        found = pool.apply_async(fitted, [{"workers": 2}]).get(timeout=120)
    np.testing.assert_array_equal(found, expected)


def test_progress_goes_to_standard_error_and_only_when_asked_for(capsys):
    smooth(T, Y[:, :3], noise="ar1")
    assert capsys.readouterr() == ("", "")
    smooth(T, Y[:, :3], noise="ar1", progress=True)
    printed = capsys.readouterr()
    assert (printed.out, "3" in printed.err) == ("", True)
