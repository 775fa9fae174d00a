"""Serially correlated errors, and errors whose variance changes with time."""

import numpy as np
import pytest
import scipy
from oracle import ar1_weights, assert_close, assert_same_statistics, sample

import lfda
from lfda import BSplineBasis, DataError, smooth

AT = np.array([0.05, 0.4, 0.83])


def correlated(t, correlation, curves=(), seed=0):
    root = np.linalg.cholesky(np.linalg.inv(ar1_weights(t, correlation)))
    errors = root @ np.random.default_rng(seed).normal(0, 0.2, (len(t), *curves))
    return (np.sin(6 * t) + errors.T).T


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"L": "D^3 + 36*D", "lam": 1e-4},
        {"L": "D^2 + t*D", "df": 6},
        {"basis": BSplineBasis((0, 1), 14)},
        {"period": np.pi / 3},
        {"period": 0.7, "lam": 1e-2},
        {"unpenalized": ["exp(2*t)"]},
        {"forcing": "20*t"},
    ],
    ids=", ".join,
)
def test_ar1_is_the_equivalent_full_matrix(options):
    order = np.random.default_rng(0).permutation(60)
    t, w = sample(60)[0][order], np.linspace(1, 2, 60)
    y = correlated(t, 0.6)
    fit = smooth(t, y, noise="ar1", w=w, **{"lam": "auto" if "df" in options else "reml"} | options)
    W = ar1_weights(t, fit.correlation, w)
    dense = smooth(t, y, w=W, **options | {"lam": fit.lam, "df": None})
    assert fit.correlation > 0.2
    assert_same_statistics(fit, dense, 1e-7)
    assert_close(fit.smoother_matrix(), dense.smoother_matrix(), 1e-7)
    for kind in ("posterior", "sampling"):
        assert_close(fit.band(AT, 1, kind=kind).se, dense.band(AT, 1, kind=kind).se, 1e-6)


def test_the_correlation_and_lambda_maximise_the_restricted_likelihood():
    t = sample(60)[0]
    y, Z = correlated(t, 0.5), scipy.linalg.null_space(np.vander(t, 2).T)

    def reml(lam, correlation):
        V = np.abs(t[:, None] - t) ** 3 / 12 / lam + np.linalg.inv(ar1_weights(t, correlation))
        V = Z.T @ V @ Z
        return 58 * np.log(y @ Z @ np.linalg.solve(V, Z.T @ y)) + np.linalg.slogdet(V)[1]

    fit = smooth(t, y, noise="ar1", lam="reml")
    best = min(reml(a, b) for a in np.logspace(-5, 1, 25) for b in np.arange(0, 0.99, 0.04))
    assert reml(fit.lam, fit.correlation) < best + 1e-3


@pytest.mark.parametrize("correlation", [-0.5, 0, 0.8])
def test_pooled_curves_recover_the_correlation(correlation):
    t = np.linspace(0, 1, 150)
    fit = smooth(t, correlated(t, correlation, (20,)), noise="ar1", pooled=True)
    assert fit.correlation == pytest.approx(np.full(20, correlation), abs=0.05)


def test_missing_values_lengthen_the_lag():
    t = np.linspace(0, 1, 60)
    y = np.where(np.arange(60) % 7 == 3, np.nan, correlated(t, -0.5))
    fit = smooth(t, y, noise="ar1")
    dense = smooth(t, y, w=ar1_weights(t, fit.correlation), lam=fit.lam)
    assert fit.correlation < -0.2
    assert_same_statistics(fit, dense, 1e-7)


def test_ar1_does_not_depend_on_units():
    t = sample(60)[0]
    y = correlated(t, 0.6)
    moved = smooth(1e9 + 1e6 * t, 1e-9 * y, noise="ar1")
    assert_close(1e9 * moved.fitted, smooth(t, y, noise="ar1").fitted, 1e-3)


def test_ar1_refuses_ties_with_the_remedy():
    with pytest.raises(DataError, match="average"):
        smooth([0, 1, 1, 2, 3, 4], [0, 1, 3, 2, 1, 0], noise="ar1")


def test_st_johns_under_serial_correlation():
    data = lfda.datasets.load("canadian_temperature")
    fit = smooth(data.t, data.y[:, 0], lfda.harmonic(365), period=365, noise="ar1")
    assert (fit.df, fit.correlation) == pytest.approx((9, 0.56), rel=0.06)


def test_the_summary_suggests_ar1_only_for_correlated_residuals():
    t = np.linspace(0, 1, 300)
    assert 'noise="ar1"' in smooth(t, correlated(t, 0.7), df=8, noise=None).summary()
    assert 'noise="ar1"' not in smooth(t, correlated(t, 0), df=8, noise=None).summary()


@pytest.mark.parametrize("basis", [None, BSplineBasis((0, 1), 14)], ids=["exact", "splines"])
def test_by_time_recovers_the_variances_and_fits_with_them(basis):
    rng = np.random.default_rng(0)
    t = rng.permutation(np.linspace(0, 1, 40))
    sd = 0.05 * np.exp(2 * t)
    y = np.sin(6 * t)[:, None] + sd[:, None] * rng.standard_normal((40, 200))
    y[3, :5] = np.nan
    options = {"pooled": True, "basis": basis}
    fit = smooth(t, y, noise="by_time", **options)
    assert np.std(np.log(fit.weights * sd**2)) < 0.12
    assert_close(fit.fitted, smooth(t, y, w=fit.weights, **options).fitted, 1e-6)


def test_by_time_gives_one_curve_a_smooth_variance():
    t, rng = np.linspace(0, 1, 400), np.random.default_rng(0)
    sd = 0.05 + t**2
    fit = smooth(t, np.sin(6 * t) + sd * rng.standard_normal(400), noise="by_time")
    assert np.std(np.log(fit.weights * sd**2)) < 0.35 < 1.5 < np.std(np.log(sd**2))
    assert (np.abs(fit.fitted - np.sin(6 * t)) < 3 * fit.band(t).se).all()


def test_the_estimated_covariance_gives_the_true_sampling_errors():
    t = np.random.default_rng(1).permutation(np.linspace(0, 1, 40))
    fit = smooth(t, correlated(t, 0.4, (1500,)), df=8)
    estimate, truth = fit.error_covariance(), 0.04 * np.linalg.inv(ar1_weights(t, 0.4))
    assert_close(estimate, estimate.T, 1e-12)
    assert np.linalg.eigvalsh(estimate).min() > -1e-12
    assert_close(np.trace(estimate), np.trace(truth), 0.15)
    assert_close(fit.band(AT, kind="sampling", cov=estimate).se[:, 0], fit(AT).std(axis=1), 0.2)
