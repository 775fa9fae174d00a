"""Free parameters, against nonlinear least squares and a dense likelihood of contrasts."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy
import sympy as sp
from oracle import ar1_weights, assert_close, gauss

import lfda
from lfda import D, DataError, OperatorError, datasets, profile, smooth

OSCILLATOR = "D^2 + w^2"
PI = np.pi


def times(n=80, start=0.0, end=10.0, even=False, seed=0):
    if even:
        return np.linspace(start, end, n)
    return np.r_[start, np.sort(np.random.default_rng(seed).uniform(start, end, n - 2)), end]


def noise(shape, sd=0.1, seed=1):
    return sd * np.random.default_rng(seed).standard_normal(shape)


def wave(n=80, w=2.0, sd=0.1, even=False):
    t = times(n, even=even)
    return t, np.sin(w * t + 0.4) + noise(n, sd)


def cycle(t, w, decay=0.0):
    return [np.exp(-decay * t) * np.sin(w * t), np.exp(-decay * t) * np.cos(w * t)]


def misfit(columns, y):
    design = np.column_stack(np.broadcast_arrays(*columns))
    design = design / np.linalg.norm(design, axis=0)
    return y - design @ np.linalg.lstsq(design, y)[0]


def least_squares(residuals, start):
    """The estimates and their standard errors."""
    start = np.array(start, float)
    found = scipy.optimize.least_squares(residuals, start, x_scale=np.abs(start), gtol=None)
    covariance = np.linalg.inv(found.jac.T @ found.jac) * np.mean(found.fun**2)
    return found.x, np.sqrt(np.diag(covariance))


def contrast_deviance(t, y, w, lam=None, W=None):
    """−2 ln likelihood of orthonormal contrasts under D² + w², at the best λ if none is given."""
    nodes, weights = gauss(t, 6)
    green = np.sin(w * np.maximum(t[:, None] - nodes, 0)) / w
    Q = scipy.linalg.null_space(np.array(cycle(t, w)))
    errors = Q.T @ (Q if W is None else np.linalg.solve(W, Q))
    sizes, vectors = scipy.linalg.eigh((Q.T @ green * weights) @ green.T @ Q, errors)
    z = (vectors.T @ Q.T @ y).reshape(len(sizes), -1)
    lams = np.append(np.logspace(-5, 7, 1500), np.inf) if lam is None else np.array([lam])
    variances = 1 + np.maximum(sizes, 0) / lams[:, None]
    logdet = np.log(variances).sum(axis=1) + np.linalg.slogdet(errors)[1]
    return (len(sizes) * np.log((1 / variances) @ z**2) + logdet[:, None]).sum(axis=1).min()


def minimiser(function, low, high):
    return scipy.optimize.minimize_scalar(function, bounds=(low, high), method="bounded").x


def drifting(n=60):
    t = times(n)
    return t, (1 + 0.5 * np.sin(0.6 * t)) * np.sin(2 * t + 0.05 * t**2) + noise(n)


def test_melanoma_has_a_cycle_of_about_ten_years():
    data = datasets.load("melanoma")
    fit = smooth(data.t, data.y, "D^4 + w^2*D^2")
    assert fit.parameters["w"] == pytest.approx(0.6504, abs=1e-4)
    assert fit.intervals["w"] == pytest.approx((0.60, 0.70), abs=0.012)
    assert (fit.lam, fit.df) == (np.inf, pytest.approx(4))
    assert not fit.operator.parameters
    assert not fit.undetermined
    assert "0.650" in fit.summary()


@pytest.mark.parametrize(
    "form",
    [
        {"L": "D + b", "forcing": "-0.50036*a*Heaviside(t - 67)"},
        {"L": "x' + b*x = -0.50036*a*Heaviside(t - 67)"},
    ],
    ids=["forcing", "equation"],
)
def test_the_refinery_step_response(form):
    data = datasets.load("refinery")
    fit = smooth(data.t, data.y[:, 1], lam=np.inf, **form)
    assert fit.parameters["b"] == pytest.approx(0.0225, abs=0.0008)
    assert fit.parameters["a"] == pytest.approx(-0.203, abs=0.004)


def logistic(t, k, c):
    return [1, scipy.special.expit(k * (t - c))]


FAMILIES = {
    "frequency": (OSCILLATOR, {"w": 2}, cycle),
    "squared frequency": ("D^2 + k", {"k": 30}, lambda t, k: cycle(t, k**0.5)),
    "hertz": ("D^2 + (2*pi*f)^2", {"f": 0.7}, lambda t, f: cycle(t, 2 * PI * f)),
    "mass": ("m*D^2 + 3", {"m": 0.4}, lambda t, m: cycle(t, (3 / m) ** 0.5)),
    "period": (lfda.harmonic("P"), {"P": 2.7}, lambda t, P: [1, *cycle(t, 2 * PI / P)]),
    "harmonics": (
        lfda.harmonic("P", 2),
        {"P": 3.1},
        lambda t, P: [1, *cycle(t, 2 * PI / P), *cycle(t, 4 * PI / P)],
    ),
    "decay": ("D + a", {"a": 0.4}, lambda t, a: [np.exp(-a * t)]),
    "growth": ("D*(D + a)", {"a": -0.3}, lambda t, a: [1, np.exp(-a * t)]),
    "time constant": ("tau*D^2 + D", {"tau": 1.5}, lambda t, tau: [1, np.exp(-t / tau)]),
    "half life": ("D + log(2)/h", {"h": 2}, lambda t, h: [2 ** (-t / h)]),
    "log rate": ("D + exp(r)", {"r": -1}, lambda t, r: [np.exp(-np.exp(r) * t)]),
    "double root": (
        "(D + a)^2",
        {"a": 0.7},
        lambda t, a: [np.exp(-a * t), 3 * t * np.exp(-a * t)],
    ),
    "damping": ("(D + a)^2 + w^2", {"w": 3, "a": 0.3}, cycle),
    "damping ratio": (
        "D^2 + 2*z*w*D + w^2",
        {"w": 3, "z": 0.1},
        lambda t, w, z: cycle(t, w * (1 - z**2) ** 0.5, z * w),
    ),
    "quality factor": (
        "D^2 + w/Q*D + w^2",
        {"w": 4, "Q": 8},
        lambda t, w, Q: cycle(t, w * (1 - 0.25 / Q**2) ** 0.5, w / Q / 2),
    ),
    "plain coefficients": (
        "D^2 + b*D + c",
        {"b": 0.5, "c": 6},
        lambda t, b, c: cycle(t, (c - b**2 / 4) ** 0.5, b / 2),
    ),
    "three coefficients": (
        "(D^2 + b*D + c)*(D + a)",
        {"a": 0.5, "b": 0.4, "c": 9},
        lambda t, a, b, c: [np.exp(-a * t), *cycle(t, (c - b**2 / 4) ** 0.5, b / 2)],
    ),
    "logistic": (lfda.logistic("k", "c"), {"k": 1.5, "c": 4}, logistic),
    "logistic, first order": (
        "D - k/(1 + exp(k*(t - c)))",
        {"k": 1.2, "c": 6},
        lambda t, k, c: logistic(t, k, c)[1:],
    ),
    "gompertz": (
        lfda.gompertz("k", "c"),
        {"k": 0.7, "c": 4},
        lambda t, k, c: [1, np.exp(-np.exp(-k * (t - c)))],
    ),
    "power law": (lfda.power_law("p"), {"p": -0.7}, lambda t, p: [1, t**p]),
    "gaussian peak": (
        "D + (t - c)/s^2",
        {"c": 6, "s": 1.2},
        lambda t, c, s: [np.exp(-(((t - c) / s) ** 2) / 2)],
    ),
    "chirp": ("D^2 - 1/t*D + (2*k*t)^2", {"k": 0.25}, lambda t, k: cycle(t**2, k)),
    "linear chirp": (
        "D^2 - b/(a + b*t)*D + (a + b*t)^2",
        {"a": 2, "b": 0.3},
        lambda t, a, b: cycle(a * t + b * t**2 / 2, 1),
    ),
    "bessel": (
        "t*D^2 + D + k^2*t",
        {"k": 2.5},
        lambda t, k: [scipy.special.j0(k * t), scipy.special.y0(k * t)],
    ),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_any_parametrisation_finds_the_least_squares_estimates_unaided(name):
    L, truth, columns = FAMILIES[name]
    t = times(start=0.5)
    y = sum(columns(t, *truth.values())) + noise(80, 0.03)
    expected, se = least_squares(lambda p: misfit(columns(t, *p), y), list(truth.values()))
    fit = smooth(t, y, L, lam=np.inf)
    found = np.array([fit.parameters[key] for key in truth])
    np.testing.assert_allclose((found - expected) / se, 0, atol=0.1)
    widths = [np.ptp(fit.intervals[key]) for key in truth]
    np.testing.assert_allclose(widths, 4.05 * se, rtol=0.1)


@pytest.mark.parametrize("name", ["period", "growth", "damping ratio", "power law", "chirp"])
def test_parameters_are_found_together_with_lam(name):
    L, truth, columns = FAMILIES[name]
    t = times(start=0.5)
    fit = smooth(t, sum(columns(t, *truth.values())) + noise(80, 0.03), L)
    assert fit.parameters == pytest.approx(truth, rel=0.1)
    assert fit.df < len(columns(t, *truth.values())) + 2


@pytest.mark.parametrize(
    ("L", "truth", "columns"),
    [
        ("(D + a)*(D + b)", [0.2, 2], lambda t, a, b: [np.exp(-a * t), -np.exp(-b * t)]),
        ("(D^2 + a^2)*(D^2 + b^2)", [2, 5], lambda t, a, b: cycle(t, a) + cycle(t, b)),
        (
            "(D^2 + a^2)*(D^2 + b^2)*(D^2 + c^2)",
            [1.3, 4, 7],
            lambda t, a, b, c: cycle(t, a) + cycle(t, b) + cycle(t, c),
        ),
        (
            "((D + a)^2 + u^2)*((D + b)^2 + v^2)",
            [0.1, 0.3, 2, 5],
            lambda t, a, b, u, v: cycle(t, u, a) + cycle(t, v, b),
        ),
        (
            "D^3 + a*D^2 + b*D + c",
            [0.5, 0.2, 3],
            lambda t, a, d, w: [np.exp(-a * t), *cycle(t, w, d)],
        ),
        (
            "D^4 + a*D^2 + b",
            [2, 5],
            lambda t, a, b: cycle(t, a) + cycle(t, b),
        ),
    ],
    ids=["two rates", "two tones", "three tones", "two damped", "general cubic", "biquadratic"],
)
def test_several_roots_reach_the_least_sum_of_squares(L, truth, columns):
    t = times(100, even=True)
    y = sum(columns(t, *truth)) + noise(100, 0.03)
    best, _ = least_squares(lambda p: misfit(columns(t, *p), y), truth)
    least = np.sum(misfit(columns(t, *best), y) ** 2)
    assert smooth(t, y, L, lam=np.inf).sse == pytest.approx(least, rel=2e-3)


@pytest.mark.parametrize("lam", [None, 0.5, np.inf])
def test_the_estimate_maximises_the_likelihood_of_contrasts(lam):
    t, y = drifting()
    fit = smooth(t, y, OSCILLATOR, lam=lam or "reml")
    expected = minimiser(lambda w: contrast_deviance(t, y, w, lam), 2.1, 2.9)
    assert fit.parameters["w"] == pytest.approx(expected, abs=3e-3)
    assert lam is None or fit.lam == lam
    assert_close(fit.fitted, smooth(t, y, fit.operator, lam=fit.lam).fitted, 1e-6)


@pytest.mark.parametrize("full", [False, True], ids=["vector", "matrix"])
def test_the_likelihood_takes_weights(full):
    t, y = drifting()
    w = np.random.default_rng(2).uniform(0.2, 5, len(t))
    W = ar1_weights(t, 0.3, w) if full else np.diag(w)
    expected = minimiser(lambda x: contrast_deviance(t, y, x, W=W), 1.9, 3.1)
    found = smooth(t, y, OSCILLATOR, w=W if full else w).parameters["w"]
    assert found == pytest.approx(expected, abs=5e-3)


def test_the_profile_is_the_dense_deviance_and_its_limits_lie_on_the_threshold():
    t, y = drifting()
    values = [3.0, 1.5, 2.2, 2.6]
    result = profile(t, y, OSCILLATOR, "w", values)
    least = contrast_deviance(t, y, result.estimate)
    rises = [contrast_deviance(t, y, w) - least for w in [*values, *result.interval]]
    np.testing.assert_allclose(rises, [*result.criterion, *[result.threshold] * 2], atol=0.03)
    assert 3.84 < result.threshold < 4.2


def test_a_profile_refits_the_other_parameters():
    t = times()
    y = cycle(t, 3, 0.3)[0] + noise(80, 0.05)
    result = profile(t, y, "(D + a)^2 + w^2", sp.Symbol("a"), lam=np.inf)

    def deviance(a):
        def sse(w):
            return np.sum(misfit(cycle(t, w, a), y) ** 2)

        return 78 * np.log(sse(minimiser(sse, 2.5, 3.5)))

    expected = np.array([deviance(a) for a in result.values])
    np.testing.assert_allclose(result.criterion, expected - expected.min(), atol=0.03)
    assert result.values[0] < result.interval[0] < result.interval[1] < result.values[-1]
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.parametrize(
    ("origin", "unit", "size"),
    [(2000, 1, 1), (1.7e9, 3600, 1e-9), (0, 1e-9, 1e12), (-5e4, 1e3, 1), (1.7e9, 0.01, 1)],
)
def test_estimates_follow_a_change_of_units(origin, unit, size):
    t = times()
    y = cycle(t, 3, 0.3)[0] + noise(80, 0.05)
    L = "(D + a)^2 + w^2"
    fit, moved = smooth(t, y, L), smooth(origin + unit * t, size * y, L)
    for name in "aw":
        width = np.ptp(fit.intervals[name])
        assert moved.parameters[name] * unit == pytest.approx(fit.parameters[name], abs=width / 50)
        np.testing.assert_allclose(
            np.array(moved.intervals[name]) * unit, fit.intervals[name], atol=width / 30
        )


@pytest.mark.parametrize(("origin", "unit"), [(1990, 3), (0, 1e-3), (1.7e9, 86400)])
def test_a_logistic_midpoint_follows_a_change_of_units(origin, unit):
    t = times(50)
    y = logistic(t, 1.5, 4)[1] + noise(50, 0.02)
    expected, se = least_squares(lambda p: misfit(logistic(t, *p), y), [1.5, 4])
    found = smooth(origin + unit * t, y, lfda.logistic("k", "c"), lam=np.inf).parameters
    back = [found["k"] * unit, (found["c"] - origin) / unit]
    np.testing.assert_allclose((back - expected) / se, 0, atol=0.1)


def test_a_period_on_dates_counts_in_days():
    days = np.arange(0, 1500, 10)
    series = pd.Series(
        1e6 + np.sin(2 * PI * days / 365.25) + noise(150),
        pd.Timestamp("2001-03-01") + pd.to_timedelta(days, "D"),
    )
    fit = smooth(series, L=lfda.harmonic("P"))
    assert fit.parameters["P"] == pytest.approx(365.25, abs=2)
    assert fit.fitted.index.equals(series.index)


@pytest.mark.parametrize(
    ("w", "even"), [(0.25, True), (22, True), (24.3, True), (20, False), (35, False)]
)
def test_frequencies_from_under_one_cycle_to_beyond_the_mean_nyquist_rate(w, even):
    t, y = wave(w=w, sd=0.05, even=even)
    (expected,), (se,) = least_squares(lambda p: misfit(cycle(t, *p), y), [w])
    assert smooth(t, y, OSCILLATOR).parameters["w"] == pytest.approx(expected, abs=2 * se)


def test_a_cycle_seen_in_two_distant_bursts():
    t = np.r_[times(40, 0, 5), times(40, 60, 65, seed=3)]
    y = np.sin(3 * t) + noise(80, 0.05)
    assert smooth(t, y, OSCILLATOR).parameters["w"] == pytest.approx(3, abs=2e-3)


@pytest.mark.parametrize("sd", [1, 1e-4, 1e-8])
def test_weak_and_strong_signals_get_intervals_of_the_right_width(sd):
    t, y = wave(200, sd=sd)
    (expected,), (se,) = least_squares(lambda p: misfit(cycle(t, *p), y), [2])
    low, high = smooth(t, y, OSCILLATOR, lam=np.inf).intervals["w"]
    np.testing.assert_allclose(np.subtract([low, high], expected) / se, [-2, 2], atol=0.2)


@pytest.mark.parametrize("name", ["frequency", "growth", "damping ratio", "logistic", "power law"])
def test_noise_free_data_give_the_parameters_back(name):
    L, truth, columns = FAMILIES[name]
    t = times(40, start=0.5)
    fit = smooth(t, sum(columns(t, *truth.values())), L)
    assert fit.parameters == pytest.approx(truth, rel=1e-5)
    for key, value in truth.items():
        assert fit.intervals[key] == pytest.approx((value, value), rel=1e-3)


def test_order_missing_values_and_zero_weights_change_nothing():
    t, y = wave()
    t = t.round(1)
    expected = smooth(t[10:], y[10:], OSCILLATOR).parameters["w"]
    order = np.random.default_rng(0).permutation(80)
    y, w = np.r_[[np.nan] * 5, [1e3] * 5, y[10:]], np.r_[[1] * 5, [0] * 5, [1] * 70]
    found = smooth(t[order], y[order], OSCILLATOR, w=w[order]).parameters["w"]
    assert found == pytest.approx(expected, rel=1e-4)


def test_each_curve_gets_its_own_estimate_unless_pooled():
    t = times()
    y = np.sin(np.outer(t, [1, 2, 5])) + noise((80, 3))
    y[5:20, 1] = np.nan
    fit = smooth(t, y, OSCILLATOR)
    alone = [smooth(t, one, OSCILLATOR) for one in y.T]
    assert_close(fit.parameters["w"], [one.parameters["w"] for one in alone], 1e-6)
    assert_close(fit(t), np.transpose([one(t) for one in alone]), 1e-6)
    assert_close(fit.band(t).se, np.transpose([one.band(t).se for one in alone]), 1e-4)


def test_pooled_curves_share_the_estimate_of_the_summed_likelihood():
    t = times(40)
    y = np.sin(2 * t[:, None] + np.arange(6)) + noise((40, 6), 0.3)
    expected = minimiser(lambda w: contrast_deviance(t, y, w), 1.8, 2.2)
    wide = smooth(t, y, OSCILLATOR, pooled=True)
    long = smooth(np.repeat(t, 6), y.ravel(), OSCILLATOR, pooled=True, group=[*"abcdef"] * 40)
    assert wide.parameters["w"] == pytest.approx(expected, abs=5e-4)
    assert long.parameters["w"] == pytest.approx(expected, abs=5e-4)


def test_many_short_curves_with_their_own_times_determine_a_rate():
    rng = np.random.default_rng(4)
    t, group = rng.uniform(0, 5, 120), np.repeat(np.arange(20), 6)
    y = rng.uniform(1, 3, 20)[group] * np.exp(-0.6 * t) + noise(120, 0.02)
    fit = smooth(t, y, "D + a", group=group, pooled=True)
    assert fit.parameters["a"] == pytest.approx(0.6, abs=0.02)


def test_bounds_choose_between_two_tones():
    t = times(100, even=True)
    y = np.sin(2 * t) + 0.7 * np.sin(9 * t) + noise(100)
    found = smooth(t, y, OSCILLATOR, lam=np.inf, bounds={"w": (5, 15)}).parameters["w"]
    assert found == pytest.approx(9, abs=0.1)


@pytest.mark.parametrize("ends", [(2.05, 3), (2.05, np.inf), (-np.inf, 1.95), (-3, -1)])
def test_the_estimate_and_its_limits_keep_within_bounds(ends):
    fit = smooth(*wave(), OSCILLATOR, lam=np.inf, bounds={sp.Symbol("w"): ends})
    low, high = fit.intervals["w"]
    assert ends[0] <= low <= fit.parameters["w"] <= high <= ends[1]
    assert abs(fit.parameters["w"]) == pytest.approx(2, abs=0.06)


def test_bounds_reach_a_frequency_above_the_nyquist_rate():
    t, y = wave(w=30, even=True)
    found = smooth(t, y, OSCILLATOR, bounds={"w": (26, 45)}).parameters["w"]
    assert found == pytest.approx(30, abs=0.03)


@pytest.mark.parametrize(("assumption", "sign"), [("positive", 1), ("negative", -1)])
def test_assumptions_on_a_symbol_fix_its_sign(assumption, sign):
    w = sp.Symbol("w", **{assumption: True})
    assert smooth(*wave(), D**2 + w**2).parameters["w"] == pytest.approx(2 * sign, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"basis": lfda.BSplineBasis((0, 10), 30, 6)},
        {"noise": "ar1"},
        {"lam": "gcv"},
        {"lam": "cv", "folds": 5},
        {"df": 5},
        {"unpenalized": ["t"]},
        {"adaptive": True},
        {"period": 2 * PI},
    ],
    ids=lambda options: "-".join(options),
)
def test_a_frequency_is_found_with_other_options(options):
    fit = smooth(*wave(), OSCILLATOR, **options)
    low, high = fit.intervals["w"]
    assert 1.9 < low < fit.parameters["w"] < high < 2.1
    assert fit.sigma == pytest.approx(0.1, rel=0.25)


def test_correlated_errors_widen_the_interval():
    t = times(200, 0, 40, even=True)
    y = np.sin(t) + scipy.signal.lfilter([1], [1, -0.7], noise(200))
    plain = smooth(t, y, OSCILLATOR, lam=np.inf, noise=None)
    fit = smooth(t, y, OSCILLATOR, lam=np.inf, noise="ar1")
    assert fit.correlation == pytest.approx(0.7, abs=0.15)
    assert np.ptp(fit.intervals["w"]) > 1.5 * np.ptp(plain.intervals["w"])


def test_a_sum_of_terms_finds_the_cycle_under_a_trend():
    t = times(120, even=True)
    y = 3 * np.tanh(t - 5) + 0.5 * np.sin(7 * t) + noise(120)
    fit = smooth(t, y, {"trend": 2, "cycle": OSCILLATOR})
    assert fit.parameters["w"] == pytest.approx(7, abs=0.03)
    assert_close(fit.components["cycle"](t), 0.5 * np.sin(7 * t), 0.2)


FORCED = {
    "constant": ("x' + b*x = c", [0.5, 2], lambda t, b, c: c / b + 0 * t),
    "gain": ("b*x' + x = c*Heaviside(t - 3)", [2, 3], None),
    "step time": ("x' + b*x = c*Heaviside(t - d)", [0.8, 2, 3.7], None),
    "drive": (
        "x' + b*x = c*cos(d*t)",
        [0.5, 2, 3],
        lambda t, b, c, d: c * (b * np.cos(d * t) + d * np.sin(d * t)) / (b**2 + d**2),
    ),
    "dose": (
        "x' + b*x = c*exp(-d*t)",
        [0.3, 4, 2],
        lambda t, b, c, d: c * np.exp(-d * t) / (b - d),
    ),
}


@pytest.mark.parametrize("name", FORCED)
def test_parameters_of_the_forcing_reach_the_least_sum_of_squares(name):
    equation, truth, particular = FORCED[name]
    t = times(60)

    def parts(b, c, d=3):
        b, c = (1 / b, c / b) if name == "gain" else (b, c)
        step = -c / b * np.expm1(-b * np.maximum(t - d, 0))
        return np.exp(-b * t), particular(t, *[b, c, d][: len(truth)]) if particular else step

    def residuals(p):
        free, forced = parts(*p)
        return misfit([free], y - forced)

    y = sum(parts(*truth)) + noise(60, 0.03)
    least = np.sum(residuals(least_squares(residuals, truth)[0]) ** 2)
    assert smooth(t, y, equation, lam=np.inf).sse == pytest.approx(least, rel=2e-3)


def test_the_frequency_of_a_forcing_is_found_where_the_response_is_quick():
    t = np.linspace(0, 10, 200)
    y = np.random.default_rng(0).normal((15 * np.sin(2 * t) - 2 * np.cos(2 * t)) / 15.13, 0.1)
    found = smooth(t, y, "D + k", forcing="a*sin(w*t)").parameters
    assert abs(found["w"]) == pytest.approx(2, abs=0.01)
    assert found["k"] == pytest.approx(15, abs=3)


def test_a_law_of_cooling_with_parameters_on_both_sides():
    t = 1.7e9 + 60 * times()
    y = 293 + 70 * np.exp(-(t - t[0]) / 120) + noise(80, 0.03)
    assert smooth(t, y, "x' = -(x - A)/tau").parameters == pytest.approx(
        {"A": 293, "tau": 120}, rel=1e-3
    )


@pytest.mark.parametrize("nu", [0, 1])
@pytest.mark.parametrize("kind", ["posterior", "sampling"])
def test_bands_allow_for_the_estimate_as_nonlinear_regression_does(kind, nu):
    t, y = wave(150)
    fit, at = smooth(t, y, OSCILLATOR, lam=np.inf), np.array([0, 2.5, 5, 10, 14])
    w = fit.parameters["w"]
    a, b = np.linalg.lstsq(np.transpose(cycle(t, w)), y)[0]

    def slopes(s):
        sin, cos = cycle(s, w)
        return np.transpose([sin, cos, s * (a * cos - b * sin)])

    rows = (slopes(at + 1e-5) - slopes(at - 1e-5)) / 2e-5 if nu else slopes(at)
    se = fit.sigma * np.linalg.norm(rows @ np.linalg.pinv(slopes(t)), axis=1)
    np.testing.assert_allclose(fit.band(at, nu, kind=kind).se, se, rtol=0.03)
    assert fit.interval(lfda.at(14, nu=nu), kind=kind).se == pytest.approx(se[-1], rel=0.03)


@pytest.mark.parametrize(
    ("L", "y", "names"),
    [
        (OSCILLATOR, noise(80), ["w"]),
        ("D^4 + w^2*D^2", times() + noise(80), ["w"]),
        ("D*(D + a)", 1 + noise(80), ["a"]),
        ("D^2 + a*b", wave()[1], ["a", "b"]),
        ("c*(D^2 + w^2)", wave()[1], ["c"]),
        ("D^3 + w^2*D", np.full(80, 3.0), ["w"]),
        ("D + a", np.zeros(80), ["a"]),
    ],
    ids=["noise", "no cycle", "no decay", "product", "factor", "constant", "zeros"],
)
def test_a_parameter_that_the_data_cannot_determine_is_reported(L, y, names):
    fit = smooth(times(), y, L)
    assert fit.undetermined == names
    assert "determine" in fit.summary()
    assert np.isfinite(fit.band(times()).estimate).all()


def test_a_fit_with_estimates_survives_pickling():
    t, y = wave()
    fit = smooth(t, y, "x'' + w^2*x = c")
    copy = pickle.loads(pickle.dumps(fit))
    assert (copy.parameters, copy.intervals) == (fit.parameters, fit.intervals)
    assert_close(copy.band(t).se, fit.band(t).se)


def test_six_points_suffice_for_a_clear_decay():
    t = np.arange(6.0)
    fit = smooth(t, np.exp(-0.5 * t) + noise(6, 0.005), "D + a")
    low, high = fit.intervals["a"]
    assert 0.4 < low < 0.5 < high < 0.6


@pytest.mark.parametrize("n", [1, 2, 3])
def test_too_few_points_for_a_parameter_are_refused(n):
    with pytest.raises(DataError):
        smooth(np.arange(n), [0.3, 1, -0.4][:n], "(D + a)^2 + w^2")


@pytest.mark.parametrize(
    "bounds",
    [
        {"v": (0, 1)},
        {"w": (2, 1)},
        {"w": 3},
        {"w": (0, np.nan)},
        {"w": ("low", "high")},
        {"w": (1, 2, 3)},
        (1, 3),
        [(1, 3)],
    ],
    ids=str,
)
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(DataError, match="bounds"):
        smooth(*wave(), OSCILLATOR, bounds=bounds)


def test_an_operator_that_is_singular_for_every_value_is_refused():
    with pytest.raises(OperatorError, match="singular"):
        smooth(*wave(), "(t - 4.321)*D^2 + a*D")


@pytest.mark.parametrize(
    ("L", "name", "values"),
    [(OSCILLATOR, "v", None), (2, "w", None), (OSCILLATOR, "w", [1, np.nan])],
)
def test_a_profile_needs_a_parameter_and_finite_values(L, name, values):
    with pytest.raises(DataError):
        profile(*wave(), L, name, values)


def test_the_period_cannot_be_a_parameter():
    with pytest.raises((DataError, OperatorError), match="period"):
        smooth(*wave(), period="P")
