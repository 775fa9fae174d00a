"""A full matrix of weights."""

import numpy as np
import pytest
from oracle import (
    DenseFit,
    Kernel,
    KernelFit,
    assert_close,
    assert_same_limits,
    assert_same_statistics,
    sample,
)

import lfda
from lfda import BSplineBasis, DataError, smooth

T, Y = sample(14)
ORDER = np.random.default_rng(0).permutation(14)
T, Y = T[ORDER], Y[ORDER]
ROOT = np.random.default_rng(1).standard_normal((14, 20))
W = ROOT @ ROOT.T / 20
AT = np.array([0.05, 0.5, 0.93])


@pytest.mark.parametrize("lam", [1e-8, 1e-3, 1e3, np.inf])
@pytest.mark.parametrize(
    ("L", "kernel"),
    [
        ("D^2", Kernel([0, 0])),
        ("D^3 + 25*D", Kernel([0, 5j, -5j])),
        ("D^2", Kernel([0, 0], period=0.7)),
    ],
    ids=["cubic", "harmonic", "periodic"],
)
def test_an_exact_fit_with_ties_matches_the_oracle(L, kernel, lam):
    t = np.r_[T[:-1], T[0]]
    fit, oracle = (
        smooth(t, Y, L, w=W, lam=lam, period=kernel.period),
        KernelFit(t, Y, kernel, lam, W),
    )
    assert_same_statistics(fit, oracle, 1e-8, cv=False)
    assert_close(fit.smoother_matrix(), oracle.S, 1e-8)
    assert_close(fit(AT), oracle(AT), 1e-8)
    assert_same_limits(fit, oracle, AT)


@pytest.mark.parametrize("lam", [0, 1e-3, 10])
def test_a_basis_fit_matches_the_textbook_formula(lam):
    basis = BSplineBasis((0, 1), 8)
    fit = smooth(T, Y, w=W, lam=lam, basis=basis)
    oracle = DenseFit(T, Y, basis, basis.breaks, [0, 0, 1], lam, W)
    assert_same_statistics(fit, oracle, 1e-8, cv=False)
    assert_close(fit.coefficients, oracle.coefficients, 1e-8)
    assert_same_limits(fit, oracle, AT, 1)


@pytest.mark.parametrize("basis", [None, BSplineBasis((0, 1), 8)], ids=["exact", "splines"])
def test_cv_equals_refitting_without_each_point(basis):
    options = {"w": W, "lam": 1e-3, "basis": basis}
    left_out = [smooth(T, np.where(time == T, np.nan, Y), **options)(time) for time in T]
    expected = np.mean((Y - left_out) ** 2 / np.diag(np.linalg.inv(W)))
    assert_close(smooth(T, Y, **options).cv, expected, 1e-8)


def test_lambda_zero_interpolates_whatever_the_weights():
    assert_close(smooth(T, Y, w=W, lam=0)(AT), smooth(T, Y, lam=0)(AT), 1e-8)


def test_a_missing_value_drops_its_row_of_the_covariance():
    fit = smooth(T, np.r_[np.nan, Y[1:]], w=W, lam=1e-3)
    rest = np.linalg.inv(np.linalg.inv(W)[1:, 1:])
    assert_close(fit.fitted, KernelFit(T[1:], Y[1:], Kernel([0, 0]), 1e-3, rest)(T))


@pytest.mark.parametrize("criterion", ["gcv", "reml", "cv"])
def test_no_lambda_of_a_fine_scan_scores_better(criterion):
    lams = np.r_[smooth(T, Y, w=W, lam=criterion).lam, np.logspace(-5, 3, 80)]
    scores = getattr(lfda.scan(T, Y, lams=lams, w=W), criterion)
    assert scores[0] <= scores[1:].min() + 1e-6 * abs(scores[0])


def test_a_matrix_that_is_symmetric_only_to_rounding_is_taken():
    rounded = np.linalg.inv(np.linalg.inv(W))
    assert_close(smooth(T, Y, w=rounded, lam=1e-3).fitted, smooth(T, Y, w=W, lam=1e-3).fitted)


@pytest.mark.parametrize(
    ("w", "cause"),
    [
        (np.triu(W), "symmetric"),
        (W - np.eye(14) * np.linalg.eigvalsh(W)[1], "positive definite"),
        (np.ones((14, 14)), "positive definite"),
    ],
)
def test_a_matrix_that_is_no_inverse_covariance_is_refused(w, cause):
    with pytest.raises(DataError, match=cause):
        smooth(T, Y, w=w)


def test_the_size_limit_of_the_dense_route_is_stated():
    with pytest.raises(DataError, match="4000"):
        smooth(*sample(4001), w=np.eye(4001, dtype=np.int8) + np.int8(1))
