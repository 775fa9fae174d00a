"""Ramsay's simulation of growth curves, and smoothing that adapts to the curve."""

import numpy as np
import pytest

from lfda import BSplineBasis, jolicoeur, smooth, study

AGES = np.arange(1, 18.1, 0.25)
LOG_LAMS = np.arange(-2.5, 0.6, 0.25)


@pytest.fixture(scope="module")
def growth():
    return jolicoeur(1000, rng=0)


@pytest.fixture(scope="module")
def fits(growth):
    options = {"w": growth.w, "basis": BSplineBasis(breaks=growth.t, order=6)}
    return {log: smooth(growth.t, growth.y, 4, lam=10**log, **options) for log in LOG_LAMS}


def acceleration_rmse(fit, growth, ages):
    return np.sqrt(np.mean((fit(ages, 2) - growth.truth(ages, 2)) ** 2, axis=1))


def rms(values):
    return np.sqrt(np.mean(values**2))


def test_pooled_gcv_picks_a_tenth(fits):
    assert min(fits, key=lambda log: fits[log].gcv.sum()) == -1
    np.testing.assert_allclose(fits[-1].df, 10.048, atol=2e-3)


def test_acceleration_is_poor_at_the_extremes(fits, growth):
    rmse = acceleration_rmse(fits[-1], growth, [1, 8, 12, 16, 18])
    np.testing.assert_allclose(rmse, [2.2, 0.27, 0.44, 0.29, 1.4], rtol=0.1)
    assert rms(acceleration_rmse(fits[-1], growth, AGES)) == pytest.approx(0.574, rel=0.04)


def test_no_one_lam_suits_all_ages(fits, growth):
    table = [acceleration_rmse(fit, growth, [8, 12, 16]) for fit in fits.values()]
    np.testing.assert_allclose(LOG_LAMS[np.argmin(table, axis=0)], [-0.75, -1.5, -0.75], atol=0.25)


def test_learning_from_all_curves_beats_the_study(growth):
    options = {"L": 3, "w": growth.w, "pooled": True, "adaptive": True, "forcing": "mean"}
    result = study(growth.truth, growth.t, {"learned": options}, y=growth.y, nu=2, at=AGES)
    assert rms(result.rmse["learned"]) < 0.38
    assert result.coverage["learned"].mean() > 0.9


def adaptive_and_plain(x, t, sd):
    y = x[:, None] + sd * np.random.default_rng(0).standard_normal((len(t), 6))
    return smooth(t, y, adaptive=True), smooth(t, y)


def test_adapting_lowers_the_error_on_a_sharp_peak():
    t = np.linspace(0, 1, 200)
    x = t + 2 * np.exp(-(((t - 0.6) / 0.025) ** 2))
    adaptive, plain = adaptive_and_plain(x, t, 0.1)
    assert rms(adaptive.fitted.T - x) < 0.75 * rms(plain.fitted.T - x)
    at_peak, far_off = adaptive.penalty_weight([0.6, 0.15])
    assert (at_peak < far_off / 100).all()


@pytest.mark.parametrize("frequency", [0, 6, 20])
def test_adapting_costs_little_where_smoothness_is_uniform(frequency):
    t = np.linspace(0, 1, 100)
    x = np.cos(frequency * t)
    adaptive, plain = adaptive_and_plain(x, t, 0.2)
    assert rms(adaptive.fitted.T - x) < 1.1 * rms(plain.fitted.T - x)
