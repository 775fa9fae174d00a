"""`check_model`, against a dense restricted likelihood ratio and its level in simulation."""

import pickle

import numpy as np
import pytest
import scipy
from oracle import ar1_weights, gauss

import lfda
from lfda import D, DataError, check_model, datasets

T = np.linspace(0, 10, 40)


def noise(shape=40, sd=0.1, seed=0):
    return sd * np.random.default_rng(seed).standard_normal(shape)


def dense_ratios(t, y):
    """Twice the log of the restricted likelihood ratio against a line, for each column."""
    nodes, weights = gauss(t, 3)
    Q = scipy.linalg.null_space(np.array([t, 1 + 0 * t]))
    rows = Q.T @ np.maximum(t[:, None] - nodes, 0) * np.sqrt(weights)
    sizes, vectors = np.linalg.eigh(rows @ rows.T)
    variances = 1 + np.append(np.logspace(-5, 6, 300), 0)[:, None] * sizes
    deviances = len(sizes) * np.log((1 / variances) @ (vectors.T @ Q.T @ y) ** 2)
    deviances += np.log(variances).sum(axis=1)[:, None]
    return deviances[-1] - deviances.min(axis=0)


@pytest.mark.parametrize("bend", [0.003, 0.005, 0.05])
def test_statistic_and_pvalue_match_a_dense_calculation(bend):
    y = T + bend * T**2 + noise()
    (expected,) = dense_ratios(T, y[:, None])
    result = check_model(T, y, D**2, rng=0, simulations=9999, noise=None)
    assert result.statistic == pytest.approx(expected, rel=0.02, abs=0.02)
    null = dense_ratios(T, noise((40, 10000), seed=5))
    tail = np.mean(null >= expected)
    assert tail - 0.02 <= result.pvalue <= 2 * tail + 0.02  # other departures share the level
    assert result.exact


SD = 0.02 + 0.03 * T
COLOUR = np.linalg.cholesky(np.linalg.inv(ar1_weights(T, 0.6)))
TRUE_MODELS = {
    "line": (2, lambda e: T + e, {}),
    "weights": (D**2 + 4, lambda e: np.sin(2 * T) + SD * e, {"w": SD**-2}),
    "full weights": (2, lambda e: T + COLOUR @ e, {"w": ar1_weights(T, 0.6)}),
    "periodic": (D**3 + np.pi**2 * D, lambda e: np.sin(np.pi * T) + e, {"period": 2}),
    "covariate": (1, lambda e: 5 * (T > 4) + e, {"unpenalized": (T > 4)[:, None] * 1.0}),
    "basis": (2, lambda e: T + e, {"basis": lfda.BSplineBasis((0, 10), 12)}),
}


@pytest.mark.parametrize("name", TRUE_MODELS)
def test_true_models_are_rejected_at_the_nominal_rate(name):
    L, data, options = TRUE_MODELS[name]
    pvalues = [
        check_model(T, data(e), L, rng=j, simulations=39, **options).pvalue
        for j, e in enumerate(noise((100, 40), 1))
    ]
    assert 0.1 <= np.mean(np.array(pvalues) <= 0.2) <= 0.31


@pytest.mark.parametrize(
    ("L", "data", "options"),
    [
        ("D + a", lambda e: 20 * np.exp(-0.4 * T) + e, {}),
        (2, lambda e: T + COLOUR @ e, {"noise": "ar1"}),
    ],
    ids=["parameter", "correlation"],
)
def test_the_level_holds_roughly_with_estimates_and_says_so(L, data, options):
    results = [
        check_model(T, data(e), L, rng=j, simulations=39, **options)
        for j, e in enumerate(noise((40, 40), 1))
    ]
    assert 0.05 <= np.mean([result.pvalue <= 0.2 for result in results]) <= 0.38
    assert not results[0].exact
    assert "approximate" in results[0].summary()


def test_the_level_holds_for_many_curves_with_their_own_variances():
    pvalues = [
        check_model(T, T[:, None] + e * [1, 5, 100], 2, rng=j, simulations=39).pvalue
        for j, e in enumerate(noise((100, 40, 3)))
    ]
    assert 0.1 <= np.mean(np.array(pvalues) <= 0.2) <= 0.31


@pytest.mark.parametrize(
    ("L", "x", "options"),
    [
        (2, np.sin(T), {}),
        (2, 3 * np.sin(5 * T), {}),
        (D**3 + 4 * D, np.sin(2 * T) + 0.5 * np.sin(8 * T), {}),
        ("D^2 + w^2", np.exp(-0.1 * T) * np.sin(2 * T), {}),
        ("D + a", 4 / (1 + T), {}),
        ("x' + x = 2", 3 - 3 * np.exp(-T), {}),
        (lfda.logistic("k", "c"), 10 * np.exp(-np.exp(3 - T)), {}),
        (2, 3 * np.sin(T), {"noise": "ar1"}),
    ],
    ids=["wave", "ripple", "harmonic", "damping", "hyperbola", "forcing", "gompertz", "correlated"],
)
def test_false_models_are_rejected(L, x, options):
    result = check_model(T, x + noise(), L, rng=0, simulations=199, **options)
    assert result.pvalue <= 0.02
    assert "reject" in result.summary()


@pytest.mark.parametrize("equation", ["x' + x = 2", "x' + b*x = c"])
def test_a_forced_solution_passes(equation):
    samples = 2 - 3 * np.exp(-T) + noise((5, 40))
    pvalues = [check_model(T, y, equation, rng=0, simulations=99).pvalue for y in samples]
    assert np.median(pvalues) > 0.1


def test_melanoma_rejects_a_line_but_not_a_line_plus_a_cycle():
    data = datasets.load("melanoma")
    assert check_model(data.t, data.y, 2, rng=0).pvalue < 0.05
    result = check_model(data.t, data.y, "D^4 + w^2*D^2", rng=0)
    assert result.pvalue > 0.05
    assert result.parameters["w"] == pytest.approx(0.6504, abs=1e-4)


def test_the_fit_shows_where_the_model_fails():
    t = np.linspace(0, 10, 100)
    result = check_model(t, np.abs(t - 7) + noise(100, 0.05), 2, rng=0, simulations=99)
    assert t[np.abs(result.fit.applied(t)).argmax()] == pytest.approx(7, abs=0.3)


def test_units_and_null_functions_do_not_change_the_result():
    y = 0.004 * T**2 + noise()
    result = check_model(T, y, 2, rng=3)
    moved = check_model(1.7e9 + 3600 * T, 1e-8 * (y + 1e4 * T), 2, rng=np.random.default_rng(3))
    assert moved.statistic == pytest.approx(result.statistic, rel=1e-4)
    assert moved.pvalue == result.pvalue


@pytest.mark.parametrize(
    ("L", "x"),
    [(2, 1 + T), (2, 0 * T), (D**2 + 4, np.sin(2 * T)), ("D^2 + w^2", np.sin(2.1 * T))],
    ids=["line", "zero", "cycle", "estimated cycle"],
)
def test_noise_free_solutions_are_not_rejected(L, x):
    assert check_model(T, x, L, rng=0, simulations=99).pvalue > 0.05


def test_a_noise_free_departure_gets_the_least_pvalue():
    assert check_model(T, T**2, 2, rng=0, simulations=99).pvalue == pytest.approx(0.01)


def test_a_parameter_that_has_no_effect_on_the_fit_does_not_stop_the_test():
    y = np.sin(2 * T) + noise()
    product, single = (check_model(T, y, L, rng=0) for L in ("D^2 + a*b", "D^2 + a"))
    assert product.pvalue == pytest.approx(single.pvalue, abs=0.03)


def test_one_false_curve_in_a_long_table_is_noticed():
    t, group = np.random.default_rng(1).uniform(0, 10, 90), np.repeat([*"abc"], 30)
    y = np.exp(-0.3 * t) + noise(90, 0.02)
    options = {"group": group, "rng": 0, "simulations": 199}
    assert check_model(t, y, "D + a", **options).pvalue > 0.05
    assert check_model(t, y + 0.2 * np.sin(t) * (group == "b"), "D + a", **options).pvalue < 0.02


def test_missing_values_are_left_out():
    y = 0.004 * T**2 + noise()
    kept = np.arange(40) % 7 != 3
    result = check_model(T, np.where(kept, y, np.nan), 2, rng=0)
    assert result.statistic == pytest.approx(check_model(T[kept], y[kept], 2, rng=0).statistic)


def test_a_result_survives_pickling():
    result = check_model(T, np.sin(2 * T) + noise(), "D^2 + w^2", rng=0, simulations=99)
    assert pickle.loads(pickle.dumps(result)).summary() == result.summary()


@pytest.mark.parametrize(
    "options",
    [{"lam": 1}, {"shape": "convex"}, {"simulations": 0}, {"simulations": 99.5}, {"rng": "seed"}],
    ids=str,
)
def test_options_that_do_not_apply_are_refused(options):
    with pytest.raises(DataError, match=next(iter(options))):
        check_model(T, noise(), 2, **options)


def test_bounds_without_parameters_are_refused():
    with pytest.raises(DataError, match="bounds"):
        check_model(T, noise(), 2, bounds={"w": (1, 2)})


@pytest.mark.parametrize("n", [2, 3])
def test_too_few_points_are_refused(n):
    with pytest.raises(DataError, match="points"):
        check_model(T[:n], noise(n), 2)
