"""Nonlinear equations, against least squares around scipy's solver."""

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import solve_bvp, solve_ivp
from scipy.optimize import least_squares

import lfda
from lfda import DataError, smooth

LOGISTIC = "x' = r*x*(1 - x/K)"
PREY = "x' = a*x - b*x*y; y' = d*x*y - c*y"
NEURON = "v' = c*(v - v^3/3 + r); r' = -(v - a + b*r)/c"
SLOPES = {
    LOGISTIC: lambda _, x, K, r: r * x * (1 - x / K),
    PREY: lambda _, z, a, b, c, d: [z[0] * (a - b * z[1]), z[1] * (d * z[0] - c)],
    NEURON: lambda _, z, a, b, c: [c * (z[0] - z[0] ** 3 / 3 + z[1]), -(z[0] - a + b * z[1]) / c],
}
CASES = {
    "logistic": (LOGISTIC, [100, 0.8], [2], np.linspace(0, 12, 25), 4, "x"),
    "prey": (PREY, [1.1, 0.4, 0.4, 0.1], [10, 5], np.linspace(0, 30, 61), 0.5, "xy"),
    "neuron": (NEURON, [0.2, 0.2, 3], [-1, 1], np.linspace(0, 20, 41), 0.2, "vr"),
    "hidden": (NEURON, [0.2, 0.2, 3], [-1, 1], np.linspace(0, 20, 401), 0.2, "v"),
}


def solved(text, parameters, first, t):
    options = {"t_eval": t, "args": tuple(parameters), "rtol": 1e-10, "atol": 1e-12}
    return solve_ivp(SLOPES[text], t[[0, -1]], first, "DOP853", **options).y


def samples(name, count):
    text, parameters, first, t, sd, seen = CASES[name]
    truth, rng = solved(text, parameters, first, t)[: len(seen)], np.random.default_rng(0)
    return [dict(zip(seen, rng.normal(truth, sd), strict=True)) for _ in range(count)]


@pytest.mark.parametrize("name", CASES)
def test_at_an_infinite_lam_the_fit_is_least_squares_from_the_truth(name):
    (text, parameters, first, t, _, seen), (data,) = CASES[name], samples(name, 1)
    fit, q = smooth(t, data, text, lam=np.inf, noise=None), len(parameters)

    def misfit(p):
        return (solved(text, p[:q], p[q:], t)[: len(seen)] - list(data.values())).ravel()

    best = least_squares(misfit, [*parameters, *first], diff_step=1e-6, ftol=1e-13, xtol=1e-11)
    np.testing.assert_allclose(list(fit.parameters.values()), best.x[:q], 2e-5, 2e-6)
    assert np.sum(fit.sse) == pytest.approx(2 * best.cost, 1e-7)
    later, ours = np.linspace(0, 1.3 * t[-1], 9), list(fit.components.values())
    expected = solved(text, fit.parameters.values(), [one(0) for one in ours], later)
    np.testing.assert_allclose([one(later) for one in ours], expected, 1e-5, 1e-5)
    variances = (
        np.diag(np.linalg.inv(best.jac.T @ best.jac))
        * 2
        * best.cost
        / (len(best.fun) - len(best.x))
    )
    np.testing.assert_allclose([one.band(0).se for one in ours], variances[q:] ** 0.5, 1e-3)


@pytest.mark.parametrize("name", CASES)
def test_no_starting_values_are_needed_and_limits_cover(name):
    text, parameters, _, t, sd, _ = CASES[name]
    fits = [smooth(t, data, text) for data in samples(name, 10 if name == "hidden" else 100)]
    assert max(np.max(fit.sigma) for fit in fits) < 1.5 * sd
    low, high = np.transpose([list(fit.intervals.values()) for fit in fits], (2, 0, 1))
    assert np.mean((low < parameters) & (parameters < high)) >= 0.9


def test_at_a_finite_lam_the_curve_meets_its_euler_equation():
    t, y, lam = np.array([0.0, 2.0]), np.array([0.2, 0.5]), 0.7
    fit = smooth(t, y, "x' = 2*x*(1 - x)", lam=lam)

    def slopes(_, z):
        return np.array([2 * z[0] * (1 - z[0]) + z[1], -(2 - 4 * z[0]) * z[1]])

    def ends(first, last):
        return [first[0] - y[0] - lam * first[1], last[0] - y[1] + lam * last[1]]

    grid = np.linspace(0, 2, 50)
    x, residual = solve_bvp(slopes, ends, grid, [0.3 + 0 * grid, 0 * grid], tol=1e-10).sol(grid)
    np.testing.assert_allclose([fit(grid), fit.applied(grid)], [x, residual], atol=1e-6)


@pytest.fixture(scope="module")
def harvested():
    t = np.linspace(0, 20, 120)
    slope = lambda s, x: 0.6 * x * (1 - x / 100) - 25 * (11 < s < 13)  # noqa: E731
    truth = solve_ivp(slope, (0, 20), [3], t_eval=t, max_step=0.02).y[0]
    return t, np.random.default_rng(0).normal(truth, 2), truth


def test_a_broken_equation_is_eased_and_the_plot_shows_where(harvested):
    t, y, truth = harvested
    fit, rigid = smooth(t, y, LOGISTIC), smooth(t, y, LOGISTIC, lam=np.inf)
    assert np.std(fit.fitted - truth) < 0.25 * np.std(rigid.fitted - truth)
    check = lfda.check_model(t, y, LOGISTIC, 0, simulations=199)
    assert check.pvalue < 0.01
    for ax in (lfda.plot(fit, show="residuals"), lfda.plot(check)):
        times, mean = ax.lines[1].get_data()
        assert 11 < times[np.abs(mean).argmax()] < 13
    ranking = lfda.compare(t, y, [LOGISTIC, LOGISTIC + " - h*step(t - 11)*step(13 - t)"])
    assert ranking[0].parameters["h"] == pytest.approx(25, 0.1)
    assert ranking[0].lam == np.inf


def test_the_check_holds_its_level():
    t = CASES["logistic"][3]
    checks = (lfda.check_model(t, y, LOGISTIC, 0, simulations=99) for y in samples("logistic", 40))
    assert np.count_nonzero([check.pvalue <= 0.1 for check in checks]) <= 8


def test_a_profile_crosses_its_threshold_at_the_limits():
    t, (data,) = CASES["neuron"][3], samples("neuron", 1)
    found = lfda.profile(t, data, NEURON, "b")
    assert found.criterion.min() == pytest.approx(0, abs=1e-3)
    ends = lfda.profile(t, data, NEURON, "b", found.interval).criterion
    np.testing.assert_allclose(ends, found.threshold, 0.03)


def test_units_do_not_matter():
    t, (data,) = CASES["prey"][3], samples("prey", 1)
    plain = smooth(t, data, PREY).parameters
    other = smooth(1900 + 1e3 * t, {"x": 1e6 * data["x"], "y": 1e-3 * data["y"]}, PREY).parameters
    scaled = np.array(list(other.values())) * 1e3 * [1, 1e-3, 1, 1e6]
    np.testing.assert_allclose(scaled, list(plain.values()), 1e-3)


def test_what_does_not_converge_or_blows_up_is_an_error():
    t = np.linspace(0, 5, 20)
    with pytest.raises(DataError, match="did not converge"):
        smooth(t, t, "x' = 1 + x^2", lam=np.inf)
    with pytest.raises(DataError, match="cannot be followed"):
        smooth(t / 5, np.tan(t / 5), "x' = 1 + x^2")(2)


def test_the_plot_has_a_panel_for_each_state():
    t, (data,) = CASES["neuron"][3], samples("neuron", 1)
    fit = smooth(t, {"v": data["v"]}, NEURON)
    for ax, (name, state) in zip(lfda.plot(fit).figure.axes, fit.components.items(), strict=True):
        times, values = ax.lines[0].get_data()
        np.testing.assert_allclose(values, state(times))
        assert ax.get_ylabel() == name


def simulated(text, values, first, t, sd, seed):
    system = lfda.System(text).subs(values)
    slopes = sp.lambdify([system.entries], list(system.first_order().values()))
    run = solve_ivp(lambda _, z: slopes(z), t[[0, -1]], first, t_eval=t, rtol=1e-9, atol=1e-11)
    return {system.states[0]: np.random.default_rng(seed).normal(run.y[0], sd)}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("text", "values", "first", "end", "sd"),
    [
        ("x'' = k*(y - x) - a*x; y'' = k*(x - y) - a*y", {"a": 4, "k": 0.6}, [1, 0, 0, 0], 30, 0.1),
        (
            "x' = a/(1+z^3) - x; y' = a/(1+x^3) - y; z' = a/(1+y^3) - z",
            {"a": 10},
            [1, 2, 3],
            30,
            0.1,
        ),
        (
            "I' = E/4 - g*I; E' = b*S*I - E/4; S' = -b*S*I",
            {"b": 6e-4, "g": 0.15},
            [5, 0, 995],
            100,
            4,
        ),
    ],
    ids=["beats", "repressilator", "epidemic"],
)
def test_one_observed_state_is_enough(text, values, first, end, sd, seed):
    t = np.linspace(0, end, 110)
    fit = smooth(t, simulated(text, values, first, t, sd, seed), text)
    assert fit.parameters == pytest.approx(values, 0.25)
    assert fit.sigma == pytest.approx(sd, 0.2)
    assert fit.df == pytest.approx(len(values) + len(first))


def test_a_hidden_predator_leaves_only_its_scale_open():
    t, (data,) = CASES["prey"][3], samples("prey", 1)
    fit = smooth(t, {"x": data["x"]}, PREY)
    held = smooth(t, {"x": data["x"]}, lfda.System(PREY).subs({"b": 1}))
    assert fit.undetermined == ["b", "y"]
    np.testing.assert_allclose(
        [fit.intervals[name] for name in "acd"], list(held.intervals.values()), 0.01
    )


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_state_with_few_points_is_not_taken_for_exact(count):
    t, (data,) = CASES["prey"][3], samples("prey", 1)
    fit = smooth(t, data | {"y": np.where(np.arange(61) < count, data["y"], np.nan)}, PREY)
    assert 0.1 < fit.sigma[1] < 2
