"""Bands, and intervals for functionals."""

import numpy as np
import pytest
import scipy
from oracle import DenseFit, Kernel, KernelFit, assert_close, gauss, sample

import lfda
from lfda import BSplineBasis, DataError, at, integral, smooth

T, Y = sample(12)
T, Y = T[::-1], Y[::-1]
AT = np.array([0.1, 0.45, 0.5, 0.9])
ROOT = np.random.default_rng(0).standard_normal((12, 12))


@pytest.fixture(scope="module", params=["exact", "splines"])
def pair(request):
    basis, w = BSplineBasis((0, 1), 9, order=6), np.linspace(1, 3, 12)
    if request.param == "exact":
        oracle, basis = KernelFit(T, Y, Kernel([0, 5j, -5j]), 1e-5, w), None
    else:
        oracle = DenseFit(T, Y, basis, basis.breaks, [0, 25, 0, 1], 1e-5, w)
    return smooth(T, Y, "D^3 + 25*D", lam=1e-5, w=w, basis=basis), oracle


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_limits_are_students_quantiles_about_the_estimate(pair, level):
    band, z = pair[0].band(AT, 1, level), scipy.stats.t.ppf((1 + level) / 2, 12 - pair[0].df)
    assert_close(band.estimate, pair[1](AT, 1))
    assert_close([band.lower, band.upper], band.estimate + np.outer([-z, z], band.se))


@pytest.mark.parametrize(
    "cov",
    [0.3, np.linspace(0.1, 2, 12), ROOT @ ROOT.T, ROOT[:, :3] @ ROOT[:, :3].T],
    ids=["number", "vector", "matrix", "singular"],
)
def test_sampling_limits_take_the_errors_covariance(pair, cov):
    fit, oracle = pair
    expected = oracle.sampling(AT, 2, cov if np.ndim(cov) == 2 else cov * np.eye(12))
    assert_close(fit.band(AT, 2, kind="sampling", cov=cov).se ** 2, np.diag(expected), 1e-6)
    total = fit.interval(sum(at(time, 2) for time in AT), kind="sampling", cov=cov)
    assert_close(total.se**2, expected.sum(), 1e-6)


@pytest.mark.parametrize("kind", ["posterior", "sampling"])
def test_a_combination_of_slopes_has_the_oracles_variance(pair, kind):
    (fit, oracle), weights = pair, np.array([-1, 2, -2, 0.5])
    functional = -at(0.1, 1) + 2 * at(0.45, 1) - at(0.5, 1) * 2 + at(0.9, 1) / 2
    interval = fit.interval(functional, kind=kind)
    variance = weights @ getattr(oracle, kind)(AT, 1) @ weights
    assert_close(interval.estimate, weights @ oracle(AT, 1))
    assert_close(interval.se, oracle.sigma * np.sqrt(variance), 1e-6)


@pytest.mark.parametrize("kind", ["posterior", "sampling"])
def test_an_integral_has_the_oracles_variance(pair, kind):
    fit, oracle = pair
    nodes, weights = gauss(np.clip(T, 0.1, 0.6), 6)
    interval = fit.interval(integral(0.1, 0.6), kind=kind)
    assert_close(interval.estimate, weights @ oracle(nodes))
    assert_close(
        interval.se, oracle.sigma * np.sqrt(weights @ getattr(oracle, kind)(nodes) @ weights), 1e-6
    )


def test_the_posterior_integral_of_a_brownian_bridge():
    fit = smooth([0, 2], [1, 3], 1, lam=0.5)
    expected = np.linalg.inv(np.eye(2) + 0.25 * np.array([[1, -1], [-1, 1]])).sum() + 8 / 12 / 0.5
    assert_close(fit.interval(integral(0, 2)).se, fit.sigma * np.sqrt(expected), 1e-6)


def test_the_operator_applied_at_a_point_has_sampling_limits(pair):
    fit, oracle = pair
    influence = oracle.influence(AT[:1], 3)[0] + 25 * oracle.influence(AT[:1], 1)[0]
    interval = fit.interval(at(0.1, L=fit.operator), kind="sampling", cov=1.0)
    assert_close([interval.estimate, fit.applied(0.1)], [influence @ Y] * 2, 1e-8)
    assert_close(interval.se, np.linalg.norm(influence), 1e-6)


def test_a_functional_that_cancels_has_no_variance(pair):
    interval = pair[0].interval(integral(0.2, 0.7, 1) - at(0.7) + at(0.2))
    assert (interval.estimate, interval.se) == pytest.approx((0, 0), abs=1e-7)


@pytest.mark.parametrize("nu", [2, 3])
def test_an_infinite_posterior_variance_is_refused_with_the_remedy(nu):
    fit, oracle = smooth(T, Y, lam=1e-3), KernelFit(T, Y, Kernel([0, 0]), 1e-3)
    with pytest.raises(DataError, match="sampling"):
        fit.band(AT, nu)
    with pytest.raises(DataError, match="sampling"):
        fit.interval(at(0.5, nu))
    se = fit.band(AT, nu, kind="sampling", cov=1.0).se
    assert_close(se**2, np.diag(oracle.sampling(AT, nu)), 1e-6)


def test_limits_at_infinite_lambda_are_those_of_regression():
    fit, design = smooth(T, Y, lam=np.inf), np.vander(T, 2)
    rows = np.vander(10 * AT, 2)
    expected = fit.sigma * np.sqrt(np.diag(rows @ np.linalg.inv(design.T @ design) @ rows.T))
    for kind in ("posterior", "sampling"):
        assert_close(fit.band(10 * AT, kind=kind).se, expected)


def test_sampling_limits_of_interpolation_are_those_of_the_natural_spline():
    influence = scipy.interpolate.CubicSpline(T[::-1], np.eye(12), bc_type="natural")(AT)
    se = smooth(T, Y, lam=0).band(AT, kind="sampling", cov=1.0).se
    assert_close(se, np.linalg.norm(influence, axis=1), 1e-6)


@pytest.mark.parametrize("kind", ["posterior", "sampling"])
def test_a_simultaneous_band_holds_the_stated_share_of_paths(pair, kind):
    (fit, oracle), grid = pair, np.linspace(0.01, 0.99, 30)
    band = fit.band(grid, kind=kind, simultaneous=True)
    covariance = getattr(oracle, kind)(grid) * oracle.sigma**2
    paths = np.random.default_rng(0).multivariate_normal(0 * grid, covariance, 20_000)
    paths /= np.sqrt(np.random.default_rng(1).chisquare(12 - fit.df, (20_000, 1)) / (12 - fit.df))
    assert 0.94 < (np.abs(paths) <= band.upper - band.estimate).all(axis=1).mean() < 0.965
    assert_close(fit.band(grid, kind=kind, simultaneous=True).upper, band.upper, 0)


def test_a_simultaneous_band_at_one_point_is_pointwise(pair):
    assert_close(pair[0].band(0.4, simultaneous=True).upper, pair[0].band(0.4).upper, 5e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"level": 95},
        {"level": 0},
        {"kind": "bootstrap"},
        {"nu": -1},
        {"nu": 0.5},
        {"kind": "sampling", "cov": np.ones(5)},
        {"kind": "sampling", "cov": -np.ones(12)},
        {"kind": "sampling", "cov": ROOT},
        {"kind": "sampling", "cov": ROOT + ROOT.T},
    ],
)
def test_senseless_options_of_a_band_are_refused(options):
    with pytest.raises(DataError):
        smooth(T, Y).band(AT, **options)


def test_a_band_on_many_points_needs_no_square_matrix():
    fit, grid = smooth(*sample(100_000), lam=1e-2), np.linspace(0.3, 0.7, 100_000)
    ratio = fit.band(grid, kind="sampling").se / fit.band(grid).se
    assert_close(ratio, np.full(len(grid), np.sqrt(3 / 4)), 1e-2)


def coverage(band, truth):
    return (band.lower <= truth[:, None]) & (truth[:, None] <= band.upper)


def test_default_bands_cover_a_smooth_curve_and_its_slope():
    t = np.linspace(0, 1, 100)
    y = np.sin(6 * t)[:, None] + np.random.default_rng(0).normal(0, 0.2, (100, 150))
    fit, plain = smooth(t, y), smooth(t, y, lam="reml", noise=None).band(t)
    assert 0.93 < coverage(plain, np.sin(6 * t)).mean() < 0.98
    assert 1 < np.median(fit.band(t).se / plain.se) < 1.15  # the price of what was estimated
    assert coverage(fit.band(t), np.sin(6 * t)).mean() > 0.93
    assert coverage(fit.band(t, 1), 6 * np.cos(6 * t)).mean() > 0.93
    whole = fit.band(t[::4], simultaneous=True)
    assert coverage(whole, np.sin(6 * t[::4])).all(axis=0).mean() > 0.9


def test_default_bands_cover_a_smooth_curve_under_serial_correlation():
    t = np.linspace(0, 1, 200)
    white = np.random.default_rng(0).normal(0, 0.16, (250, 60))
    y = np.sin(6 * t)[:, None] + scipy.signal.lfilter([1], [1, -0.6], white, axis=0)[50:]
    assert 0.93 < coverage(smooth(t, y, noise="ar1").band(t), np.sin(6 * t)).mean() < 0.98


def test_the_growth_simulation_picks_ramsays_lambda():
    growth = lfda.jolicoeur(1000, rng=0)
    basis, lams = BSplineBasis(breaks=growth.t, order=6), 10 ** np.arange(-2.5, 0.6, 0.25)
    scan = lfda.scan(growth.t, growth.y, 4, lams, w=growth.w, basis=basis, pooled=True)
    best = scan.gcv.argmin()
    assert (scan.lam[best], scan.df[best]) == pytest.approx((0.1, 10.048), rel=1e-4)


def test_effects_have_the_limits_of_least_squares_at_an_infinite_lam():
    Z = np.random.default_rng(0).normal(size=(len(T), 2))
    X = np.c_[Z, T, T**0]
    estimate, (squares,), *_ = np.linalg.lstsq(X, Y)
    se = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * squares / (len(T) - 4))
    effects = smooth(T, Y, lam=np.inf, noise=None, unpenalized=np.c_[Z, T]).effects
    np.testing.assert_allclose([effects.estimate[:2], effects.se[:2]], [estimate[:2], se[:2]], 1e-8)
    assert (effects.estimate[2], np.isnan(effects.se[2])) == (0, True)


@pytest.mark.parametrize("link", [0, 0.6])
def test_limits_of_effects_cover(link):
    t, rng = np.linspace(0, 1, 150), np.random.default_rng(0)
    errors = scipy.signal.lfilter([0.2], [1, -link], rng.normal(size=(150, 100)), axis=0)
    effects = smooth(
        t, (np.sin(6 * t) + (t > 0.5))[:, None] + errors, unpenalized="step(t - 0.5)"
    ).effects
    assert effects.names == ["step(t - 0.5)"]
    assert np.mean((effects.lower <= 1) & (effects.upper >= 1)) >= 0.92
