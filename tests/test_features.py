"""Effects, peaks, roots, cycles and areas to infinity."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_close, sample
from scipy import integrate, interpolate, optimize, special

import lfda
from lfda import DataError, integral, smooth

T, Y = sample(40, span=(0.0, 2.0))
EXACT = {"lam": np.inf, "noise": None}


def test_the_niles_drop_is_mgcvs():
    nile = lfda.datasets.load("nile")
    fit = smooth(nile.t, nile.y, unpenalized=["step(t - 1898.5)"], lam="reml", noise=None)
    assert fit.effects.names == ["step(t - 1898.5)"]
    assert [fit.effects.estimate[0], fit.effects.se[0]] == pytest.approx([-283.6, 45.2], abs=0.05)
    assert "Effect of step(t - 1898.5): -283.6 (se 45.23" in fit.summary()


def test_the_first_girls_peak_velocity():
    girls = lfda.datasets.load("berkeley_girls")
    peak = smooth(girls.t, girls.y, 4, lam=0.1)[0].peak(1, (8, 16))
    assert peak.time.estimate == pytest.approx(10.55, abs=0.005)
    assert 10.1 < peak.time.lower < 10.5 < 10.6 < peak.time.upper < 11


@given(st.integers(0, 1000), st.integers(0, 1), st.floats(-1, 1))
def test_roots_and_peaks_are_those_of_scipys_spline(seed, nu, level):
    t, y = sample(20, seed=seed, sd=1)
    fit = smooth(t, y, lam=0, noise=None)
    spline = interpolate.CubicSpline(t, y, bc_type="natural").derivative(nu)
    assert_close(
        np.r_[fit.roots(nu, level), 1],
        np.r_[np.sort(spline.solve(level, extrapolate=False)), 1],
        1e-8,
    )
    places = np.r_[t, spline.derivative().roots(extrapolate=False)]
    for lowest, pick in ((False, np.argmax), (True, np.argmin)):
        found, best = fit.peak(nu, lowest=lowest), places[pick(spline(places))]
        assert found.time.estimate == pytest.approx(best, abs=1e-7)
        assert found.height.estimate == pytest.approx(spline(best), rel=1e-7)


def test_a_root_at_a_knot_counts_once_and_a_touch_not_at_all():
    t = np.arange(7.0)
    assert_close(smooth(t, [1, 0, -1, 0, 1, 0, -1], lam=0).roots(), [1, 3, 5], 1e-12)
    assert smooth(t, (t - 3) ** 2, 3).roots().size == 0
    assert_close(smooth(t, (t - 3.3) ** 2, 3).roots(level=1e-8), [3.2999, 3.3001], 1e-8)
    assert smooth(t, 2 * t).roots(2).size == smooth(t, 0 * t + 5).roots(level=5).size == 0


def test_the_ends_are_roots_unless_the_penalty_makes_them_so():
    t = np.linspace(0, 2 * np.pi, 21)
    assert_close(smooth(t, np.sin(t), "D^2 + 1", **EXACT).roots(), [0, np.pi, 2 * np.pi])
    assert_close(smooth(t, np.sin(t), lam=0.01, period=2 * np.pi).roots(), [0, np.pi])
    assert_close(smooth(t, np.sin(t), lam=0.01).roots(2), [np.pi])


def test_roots_under_other_operators_and_beyond_the_data():
    t = np.linspace(1, 20, 12)
    bessel = smooth(t, special.j0(t), "t*D^2 + D + t", **EXACT)
    assert_close(bessel.roots(), special.jn_zeros(0, 6))
    fast = smooth(T, np.sin(300 * T + 1), "D^2 + 90000", **EXACT)
    assert_close(fast.roots(domain=(0, 3)), (np.arange(1, 287) * np.pi - 1) / 300)
    jump = smooth(T, np.sign(T - 1.1) * (1 + T), unpenalized=["step(t - 1.1)"], **EXACT)
    assert_close(jump.roots(), [1.1])


def test_dates_come_back_as_dates():
    days = pd.date_range("2021-01-01", periods=365, tz="Europe/Paris")
    frame = pd.DataFrame({"a": np.cos(2 * np.pi * (np.arange(365) - 200) / 365)}, days)
    fit = smooth(frame.assign(b=-frame.a), L=lfda.harmonic(365), lam=1e6)
    for when in (fit.peak().time, fit.cycle().time, fit["a"].peak().time):
        first = np.ravel(when.estimate)[0]
        assert abs(first - days[200]) < pd.Timedelta(hours=2)
    assert abs(fit["a"].roots()[0] - days[108]) < pd.Timedelta(days=1)
    assert fit.peak().to_frame().time.dt.month.tolist() == [7, 1]


def test_limits_of_a_peak_take_in_a_rival_and_run_round_a_period():
    t, rng = np.linspace(0, 2, 120), np.random.default_rng(0)
    noise = rng.normal(0, 0.1, 120)
    twins = smooth(t, np.sin(2 * np.pi * t) + noise).peak().time
    assert 0.2 < twins.lower < 0.3 < 1.2 < twins.upper < 1.35
    wrapped = smooth(t, np.cos(np.pi * t) + noise, period=2).peak().time
    assert wrapped.lower < wrapped.estimate < wrapped.upper < wrapped.lower + 0.2
    assert smooth(t, t + noise).peak().time.estimate == 2


def test_limits_of_peaks_cover_and_are_no_wider_than_they_need_be():
    t = np.linspace(0, 1, 80)
    y = np.exp(-(((t - 0.4) / 0.15) ** 2))[:, None] + np.random.default_rng(0).normal(
        0, 0.1, (80, 300)
    )
    found = smooth(t, y).peak()
    for band, truth in ((found.time, 0.4), (found.height, 1)):
        assert np.mean((band.lower < truth) & (truth < band.upper)) > 0.92
        assert np.median(band.upper - band.lower) < 6.5 * np.sqrt(
            np.mean((band.estimate - truth) ** 2)
        )


def test_each_subject_has_its_peak_within_its_own_times():
    t, who = np.r_[T, T + 5, 1], np.repeat(["early", "late", "short"], [40, 40, 1])
    with pytest.warns(UserWarning, match="short"):
        found = smooth(t, np.r_[T, -T, 0], group=who).peak()
    np.testing.assert_allclose(found.time.estimate, [T.max(), T.min() + 5, np.nan])


def test_a_cycle_is_the_cosinors():
    y = 3 + 2 * np.cos(2 * np.pi * T - 1) + 0.5 * np.cos(4 * np.pi * T) + Y - np.sin(6 * T)
    fit = smooth(T, y, lfda.trend_and_cycle(1, harmonics=2), **EXACT)

    def model(t, c, slope, *waves):
        pairs = enumerate(np.reshape(waves, (2, 2)), 1)
        return c + slope * t + sum(a * np.cos(2 * np.pi * k * t - phase) for k, (a, phase) in pairs)

    values, covariance = optimize.curve_fit(model, T, y, [3, 0, 2, 1, 0.5, 0], xtol=1e-14)
    bands = [one for period in (None, 0.5) for one in list(fit.cycle(period).bands.values())[:2]]
    assert_close([band.estimate for band in bands], values[2:], 1e-6)
    assert_close([band.se for band in bands], np.sqrt(np.diag(covariance))[2:], 1e-4)
    assert fit.cycle().time.estimate == pytest.approx(values[3] / 2 / np.pi, abs=1e-6)
    with pytest.raises(DataError, match=r"null space: 0\.5, 1"):
        fit.cycle(7)
    with pytest.raises(DataError, match="no cycle"):
        smooth(T, y).cycle()


def test_a_damped_cycle_and_one_whose_period_is_estimated():
    since = T - T.min()
    damped = smooth(
        T, 2 * np.exp(-since) * np.cos(9 * since - 1), "(D + 1)^2 + 81", **EXACT
    ).cycle()
    assert [damped.amplitude.estimate, damped.phase.estimate] == pytest.approx([2, 1])
    melanoma = lfda.datasets.load("melanoma")
    found = smooth(melanoma.t, melanoma.y, "D^4 + w^2*D^2").cycle()
    assert (found.period, found.origin) == pytest.approx((9.66, 1954), abs=0.01)
    assert 0.05 < found.phase.se < 0.5
    assert found.amplitude.lower < 0.33 < found.amplitude.upper


def test_a_cycle_that_may_be_absent_has_any_phase():
    found = smooth(T, np.random.default_rng(0).normal(size=40), lfda.harmonic(0.3), **EXACT).cycle()
    assert (found.amplitude.lower, found.phase.upper - found.phase.lower) == pytest.approx(
        (0, 2 * np.pi)
    )


@pytest.mark.parametrize(
    "options",
    [
        {"L": "(D + 1)*(D + 3)"},
        {"L": "(D + 0.5)^2 + 30"},
        {"L": "x' + 2*x = exp(-t)"},
        {"L": "D + 3/(t + 1)"},
        {"L": {"slow": "D + 1", "fast": "D + 9"}},
        {"L": "D + 1", "unpenalized": ["exp(-t^2)"]},
    ],
    ids=str,
)
def test_the_area_to_infinity_is_that_of_the_continued_curve(options):
    fit = smooth(T, Y, lam=0.1, noise=None, **options)
    beyond = integrate.quad(fit, 2, 60, limit=200)[0] + fit(60) * 61 / 2 * ("/" in str(options))
    assert fit.integrate(0, np.inf) == pytest.approx(fit.integrate(0, 2) + beyond, rel=1e-7)
    assert fit.integrate(np.inf, 3) == pytest.approx(
        fit.integrate(2, 3) - beyond, rel=1e-6, abs=1e-9
    )


def test_the_areas_limits_are_those_of_nonlinear_least_squares():
    t = np.linspace(0, 4, 60)
    y = 5 * np.exp(-0.5 * t) + np.random.default_rng(0).normal(0, 0.02, 60)
    values, covariance = optimize.curve_fit(lambda t, area, k: area * k * np.exp(-k * t), t, y)
    found = smooth(t, y, "D + k", **EXACT).interval(integral(0, np.inf))
    assert found.estimate == pytest.approx(values[0], rel=1e-4)
    assert found.se == pytest.approx(np.sqrt(covariance[0, 0]), rel=0.03)


def test_a_slope_has_an_area_where_the_curve_settles_and_a_rise_has_one_from_minus_infinity():
    fit = smooth(T, 4 - 3 * np.exp(-2 * T), "D*(D + 2)", **EXACT)
    assert fit.derivative().integrate(0, np.inf) == pytest.approx(3)
    assert smooth(T, np.exp(2 * T), "D - 2", **EXACT).integrate(-np.inf, 0) == pytest.approx(0.5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"L": "D^2 + 1"},
        {"L": "D*(D + 1)"},
        {"L": "x' + x = 1"},
        {"L": "D + 1/(t + 1)"},
        {"period": 3},
    ],
    ids=str,
)
def test_a_curve_that_lasts_has_no_area_to_infinity(options):
    with pytest.raises(DataError, match="no area to infinity"):
        smooth(T, Y, lam=0.1, **options).integrate(0, np.inf)


def test_limits_allow_for_the_residuals_that_parameters_take_up():
    t = np.linspace(0, 4, 6)
    y = 5 * np.exp(-0.5 * t) + np.random.default_rng(0).normal(0, 0.001, 6)
    _, covariance = optimize.curve_fit(lambda t, start, k: start * np.exp(-k * t), t, y)
    band = smooth(t, y, "D + k", **EXACT).band(0)
    assert band.se == pytest.approx(np.sqrt(covariance[0, 0]), rel=0.01)
    assert (band.upper - band.estimate) / band.se == pytest.approx(special.stdtrit(4, 0.975))
