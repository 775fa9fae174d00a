"""The fit and its limits with no options, against known curves and dense calculations."""

import numpy as np
import pytest
import scipy
from oracle import assert_close, gauss

import lfda
from lfda import smooth
from lfda.estimation import parts, posterior
from lfda.estimation.explanations import partly_white, recast
from lfda.model import assembly
from lfda.model.cases import cases
from lfda.model.request import prepare


def noise(n, link=0.0, curves=60, seed=0):
    lags = np.abs(np.subtract.outer(range(n), range(n)))
    return np.linalg.cholesky(link**lags) @ np.random.default_rng(seed).standard_normal((n, curves))


def cover(band, truth):
    return np.mean((truth >= band.lower.T) & (truth <= band.upper.T))


def error(fit, truth):
    return np.sqrt(np.mean((fit.fitted.T - truth) ** 2))


T = np.linspace(0, 1, 200)
X = np.sin(6 * T)


def test_independent_errors_mostly_get_the_plain_fit():
    y = X[:, None] + 0.2 * noise(200)
    fit, plain = smooth(T, y), smooth(T, y, lam="reml", noise=None)
    same = fit.correlation == 0
    assert same.mean() > 0.9
    assert_close(fit.fitted[:, same], plain.fitted[:, same], 1e-12)
    assert plain.correlation is None


@pytest.mark.parametrize("link", [0.5, 0.75])
def test_correlated_errors_are_found_and_allowed_for(link):
    y = X[:, None] + 0.2 * noise(200, link)
    fit = smooth(T, y)
    assert np.median(fit.correlation) == pytest.approx(link, abs=0.06)
    assert error(fit, X) < 0.9 * error(smooth(T, y, lam="reml"), X)
    assert 0.92 < cover(fit.band(), X) < 0.99
    assert smooth(T, y, pooled=True).correlation[0] == pytest.approx(link, abs=0.03)
    assert "AR(1)" in fit.summary()


@pytest.mark.parametrize("options", [{"df": 8}, {"lam": "gcv"}, {"lam": 1e-3}])
def test_a_named_lam_keeps_its_curve_but_its_limits_allow_for_correlation(options):
    y = X[:, None] + 0.2 * noise(200, 0.7, 20)
    fit, plain = smooth(T, y, **options), smooth(T, y, noise=None, **options)
    np.testing.assert_array_equal(fit.fitted, plain.fitted)
    assert cover(plain.band(), X) < 0.8
    assert cover(fit.band(), X) > 0.9


def test_each_curve_gets_what_it_would_alone():
    y = np.column_stack([X + 0.2 * noise(200, link, 1)[:, 0] for link in (0, 0.4, 0.7)])
    y[:, 0] += 0.3 * np.sin(70 * T)
    y[::7, 1] = np.nan
    together = smooth(T, y).band(T)
    for j in range(3):
        alone = smooth(T, y[:, j]).band(T)
        assert_close(together.upper[:, j], alone.upper, 1e-6)


def test_pooled_curves_with_their_own_gaps_have_limits():
    y = X[:, None] + 0.2 * noise(200, 0.7, 12)
    y[np.random.default_rng(0).uniform(size=y.shape) < 0.1] = np.nan
    assert cover(smooth(T, y, pooled=True).band(), X) > 0.9


def test_a_sum_held_to_its_null_space_has_limits_that_allow_for_correlation():
    y, options = X + 0.2 * noise(200, 0.7, 1)[:, 0], {"L": {"a": 2, "b": "D^2 + 36"}, "lam": np.inf}
    plain = smooth(T, y, noise=None, **options).band().se
    assert (smooth(T, y, **options).band().se > 1.5 * plain).all()


def test_the_limits_are_a_dense_average_over_lam(monkeypatch):
    t = np.linspace(0, 1, 12)
    y = np.sin(5 * t) + 0.2 * noise(12, curves=1)[:, 0]
    nodes, weights = gauss(t, 3)
    Q = scipy.linalg.null_space(np.array([t, 1 + 0 * t]))
    rows = Q.T @ np.maximum(t[:, None] - nodes, 0) * np.sqrt(weights)
    sizes, vectors = np.linalg.eigh(rows @ rows.T)
    U, fit = Q @ vectors, smooth(t, y, noise=None)
    left = 1 / (1 + sizes / np.exp(np.linspace(-22, 8, 600))[:, None])
    squares, df = left @ (U.T @ y) ** 2, 10 - left.sum(axis=1)
    size = df * (1 - df / 10)
    mass = size / np.sqrt(1 + size) * np.sqrt(left.prod(axis=1)) / squares**5
    means, variances = y - (left * (U.T @ y)) @ U.T, 1 - left @ U.T**2
    errors = squares[:, None] / 10 * variances + (means - fit.fitted) ** 2
    expected = np.sqrt(mass @ errors / mass.sum())
    np.testing.assert_allclose(fit.band().se, expected, 0.06)  # eight nodes stand for the posterior
    finer = []
    for shares in (np.arange(400).reshape(-1, 8) + 0.5) / 400:
        monkeypatch.setattr(posterior, "_SHARES", shares)
        monkeypatch.setattr(posterior, "_MASSES", np.full(8, 1 / 8))
        finer.append(smooth(t, y, noise=None).band().se ** 2)
    np.testing.assert_allclose(np.sqrt(np.mean(finer, axis=0)), expected, 0.01)


@pytest.mark.parametrize("curve", [lambda t: np.exp(-4 * t), lambda t: np.sin(6 * t)])
def test_eight_noisy_points_are_not_interpolated(curve):
    t = np.linspace(0, 1, 8)
    fit = smooth(t, curve(t)[:, None] + 0.05 * noise(8, curves=200))
    assert fit.df.max() < 7.9
    assert cover(fit.band(), curve(t)) > 0.92


@pytest.mark.parametrize("n", [11, 15, 40, 400])
def test_data_without_noise_are_reproduced(n):
    t = np.linspace(0, 1, n)
    for y in np.sin(6 * t), np.exp(-4 * t), 1 + 2 * t:
        assert np.abs(smooth(t, y).residuals).max() < 1e-4


def test_a_cycle_that_reml_flattens_is_kept():
    t = np.linspace(0, 1, 40)
    y = np.sin(60 * t)[:, None] + 0.2 * noise(40)
    assert error(smooth(t, y, lam="reml"), np.sin(60 * t)) > 0.6
    assert error(smooth(t, y), np.sin(60 * t)) < 0.22
    melanoma = lfda.datasets.load("melanoma")
    assert 9 < smooth(melanoma.t, melanoma.y).df < 18


@pytest.mark.parametrize("link", [0, 0.5])
@pytest.mark.parametrize(("L", "truth"), [(3, 6 * np.cos(6 * T)), (4, -36 * X)])
def test_limits_of_derivatives_cover(L, truth, link):
    fit = smooth(T, X[:, None] + 0.2 * noise(200, link, 100), L)
    assert cover(fit.band(nu=L - 2), truth) > 0.9


def test_limits_cover_when_white_noise_is_added_to_correlated_noise():
    y = X[:, None] + 0.14 * (noise(200, 0.6, 100) + noise(200, 0, 100, seed=1))
    assert cover(smooth(T, y).band(), X) > 0.9


def test_limits_of_a_parameter_allow_for_correlation():
    y, bounds = X[:, None] + 0.3 * noise(200, 0.7, 1), {"w": (4, 8)}
    auto, told, named, plain = (
        np.ptp(smooth(T, y[:, 0], "D^2 + w^2", bounds=bounds, **options).intervals["w"])
        for options in ({}, {"noise": "ar1"}, {"lam": np.inf}, {"noise": None, "lam": np.inf})
    )
    assert auto == pytest.approx(told, rel=0.05)
    assert named >= auto > 1.7 * plain


def test_a_shape_lowers_lam_and_binds_the_limits():
    t = np.linspace(0, 1, 30)
    step = np.tanh(30 * (t - 0.4))
    y = step[:, None] + 0.15 * noise(30, curves=10)
    fit = smooth(t, y, shape="increasing")
    assert error(fit, step) < error(smooth(t, y, lam=smooth(t, y).lam, shape="increasing"), step)
    band = fit.band()
    assert np.diff([band.lower, band.upper], axis=1).min() >= 0
    assert fit.band(nu=1).lower.min() == 0
    assert cover(band, step) > 0.93


@pytest.mark.parametrize("order", [1, -1])
def test_a_season_beside_a_trend_has_no_level(order):
    month = np.arange(120.0)
    y = np.sin(month / 25) + 0.3 * np.sin(np.pi * month / 6) + 0.05 * noise(120, curves=1)[:, 0]
    fit = smooth(month, y, dict([("trend", 2), ("season", lfda.harmonic(12))][::order]))
    assert np.abs(fit.components["season"](month).reshape(-1, 12).mean(axis=1)).max() < 0.01
    assert lfda.D * lfda.seasonal(12, 2) == lfda.harmonic(12, 2)


def test_exchangeable_parameters_come_largest_first():
    t = np.linspace(0, 10, 30)
    y = (np.exp(-0.2 * t) - np.exp(-2 * t))[:, None] + 0.01 * noise(30, curves=4)
    rates = smooth(t, y, "(D + a)*(D + b)").parameters
    np.testing.assert_allclose([rates["a"] / 2, rates["b"] / 0.2], 1, 0.2)


def test_the_model_check_keeps_its_size_under_correlation_and_its_power_without():
    def rejected(y, **options):
        checks = (lfda.check_model(T, one, 2, 0, simulations=39, **options) for one in y.T)
        return np.mean([check.pvalue <= 0.05 for check in checks])

    line = T[:, None] + noise(200, 0.6, 20)
    assert rejected(line) <= 0.15
    assert rejected(line, noise=None) > 0.6
    assert rejected(X[:, None] + noise(200, 0, 20)) > 0.9


def test_compare_does_not_take_correlated_noise_for_a_rough_curve():
    y = np.sin(6 * T) + 0.3 * noise(200, 0.7, 1)[:, 0]
    candidates = {"walk": 1, "wave": "D^2 + 36"}
    assert lfda.compare(T, y, candidates).description == "wave"
    assert lfda.compare(T, y, candidates, noise=None).description == "walk"


def test_the_summary_names_wild_points():
    y = X + 0.1 * noise(200, curves=1)[:, 0]
    assert "wild" not in smooth(np.arange(200), y).summary()
    y[[50, 120]] += 1.5
    assert "at t = 50, 120." in " ".join(smooth(np.arange(200), y).summary().split())


def test_limits_cover_when_white_noise_hides_a_strong_correlation():
    y = X[:, None] + 0.14 * (noise(200, 0.8, 100) + noise(200, 0, 100, seed=1))
    assert cover(smooth(T, y).band(), X) > 0.93


def test_partly_white_errors_have_the_likelihood_and_posterior_of_their_covariance():
    t, y, w = T[::10], X[::10] + 0.2 * noise(20, curves=1)[:, 0], 1 + T[::10]
    lags = np.abs(np.subtract.outer(range(20), range(20)))
    covariance = (0.6 * np.tanh(1) ** lags + 0.4 * np.eye(20)) / np.sqrt(np.outer(w, w))
    own, dense = (
        cases(request.model, request.settings, request.groups[0])[0]
        for request in (prepare(t, y, 2, w=given) for given in (w, np.linalg.inv(covariance)))
    )
    own, lams = recast(partly_white(own, 0.4), 1, own.curves), np.array([[1e-3, 1.0]])
    for read in (
        lambda case: case.scores(np.log(lams), case.curves),
        lambda case: case.evidence.posterior(lams, case.curves, T[::7], 0),
        lambda case: [case.problem.noise.whiten(case.y)],
    ):
        for got, want in zip(read(own), read(dense), strict=True):
            assert_close(got, want, 1e-8)


@pytest.mark.parametrize("L", [2, lfda.harmonic(50)])
def test_correlation_over_many_periods_is_that_of_the_dense_solution(L, monkeypatch):
    t = np.sort(np.random.default_rng(0).choice(240, 200, replace=False)).astype(float)
    y = (
        np.sin(2 * np.pi * t / 50)
        + 0.5 * np.cos(6 * np.pi * t / 50)
        + 0.3 * noise(200, 0.7, 1).T[0]
    )
    fit = smooth(t, y, L, period=50)
    band = fit.band()
    monkeypatch.setattr(assembly, "_MOST_DENSE", 200)
    dense = smooth(t, y, L, period=50)
    assert fit.correlation == dense.correlation == pytest.approx(0.7, abs=0.1)
    assert_close(fit.fitted, dense.fitted, 1e-7)
    assert_close(fit.leverage, dense.leverage, 1e-6)
    np.testing.assert_allclose(band.se, dense.band().se, 0.03)


def test_curves_with_their_own_gaps_over_many_periods_get_what_they_would_alone():
    t = np.arange(200.0)
    y = np.sin(2 * np.pi * t / 50)[:, None] + 0.3 * noise(200, 0.7, 2)
    y[::9, 0], y[::7, 1] = np.nan, np.nan
    fit = smooth(t, y, period=50)
    assert fit.correlation.min() > 0.5
    assert_close(fit.fitted[:, 1], smooth(t, y[:, 1], period=50).fitted, 1e-9)


@pytest.mark.parametrize("options", [{"adaptive": True}, {"L": {"a": 2, "b": "D^2 + 1600"}}])
def test_limits_allow_for_an_adaptive_weight_and_the_ratios_of_a_sum(options, monkeypatch):
    y = np.tanh(60 * (T - 0.3)) + 0.1 * noise(200, curves=1)[:, 0]
    wide = smooth(T, y, **options).band().se
    monkeypatch.setattr(parts, "neighbouring", lambda *given: [])
    ratios = wide / smooth(T, y, **options).band().se
    assert 1 <= ratios.min() < 1.01 < ratios.max() < 2


def test_a_first_order_equation_does_not_interpolate_the_refinery():
    data = lfda.datasets.load("refinery")
    fit = smooth(data.t, data.y[:, -1], "x' + 0.0225*x = 0.1*step(t - 67)")
    assert fit.df < 20
    assert fit.correlation > 0.8


def test_a_strong_fast_wave_does_not_pass_the_noise_off_as_signal():
    t = np.arange(240) / 12
    x = 3 * np.sin(2 * np.pi * t) + np.sin(4 * np.pi * t)
    fit = smooth(t, x[:, None] + 0.2 * noise(240, curves=10))
    assert fit.df.max() < 0.9 * 240
    assert cover(fit.band(), x) > 0.9


@pytest.mark.parametrize("gap", [0, 1e-6])
def test_one_tie_does_not_hide_a_correlation(gap):
    t, y = np.where(T[100] == T, T[99] + gap, T), X[:, None] + 0.2 * noise(200, 0.7, 20)
    fit = smooth(t, y)
    assert cover(fit.band(), X) > 0.92
    assert_close(smooth(t[::-1], y[::-1]).fitted[::-1], fit.fitted, 1e-7)


def test_crowded_early_samples_keep_their_rise():
    t = np.geomspace(0.01, 1000, 40)
    assert (
        error(smooth(t, (t / (1 + t))[:, None] + 0.03 * noise(40, curves=20)), t / (1 + t)) < 0.04
    )
    hours = [0, 0.27, 0.52, 1, 1.92, 3.5, 5.02, 7.03, 9, 12, 24.3]  # theophylline, subject 2
    level = [0, 1.72, 7.91, 8.31, 8.33, 6.85, 6.08, 5.4, 4.55, 3.01, 0.9]
    assert smooth(hours, level)(0) < 2


def test_a_frequency_is_not_bent_to_correlated_noise():
    y = np.sin(20 * T)[:, None] + 0.3 * noise(200, 0.7, 6)
    np.testing.assert_allclose(smooth(T, y, "D^2 + w^2").parameters["w"], 20, 0.05)


def test_a_constant_curve_has_no_say_in_a_pool():
    y = X[:, None] + 0.2 * noise(200, 0.7, 4)
    assert_close(smooth(T, np.c_[y, 0 * T], pooled=True).df[:4], smooth(T, y, pooled=True).df, 1e-4)


def test_limits_count_what_a_shape_leaves_unexplained():
    fit = smooth(T, np.sin(40 * T) + 4 * T + 0.02 * noise(200, curves=1)[:, 0], shape="increasing")
    assert fit.band().se.mean() > 0.1


def test_phases_that_differ_only_in_far_decimals_are_one():
    co2 = lfda.datasets.load("mauna_loa_co2")
    exact = smooth(1959 + np.arange(468) / 12, co2.y, period=1)
    assert smooth(co2.t, co2.y, period=1)(1980.04) == pytest.approx(exact(1980.04))
