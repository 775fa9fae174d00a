"""Fits of linear systems, against the scalar solver and a dense one in mpmath."""

import math
from functools import partial
from itertools import pairwise

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st

import lfda
from lfda import DataError, System, at, integral, smooth

RNG = np.random.default_rng(0)
T = np.sort(RNG.random(25)) * 4
Y = np.sin(2 * T) + RNG.normal(0, 0.1, 25)
AT = np.array([-0.4, 0.3, T[7], 2.9, 4.5])
DOSE = "g' = -ka*g; c' = ka*g - ke*c"


def text_of(A, names="xyz"):
    rows = (" + ".join(f"({a!r})*{x}" for a, x in zip(row, names, strict=False)) for row in A)
    return "; ".join(map("{}' = {}".format, names, rows))


@pytest.mark.parametrize("lam", [1e-4, 0.3, 1e4, np.inf])
@pytest.mark.parametrize(
    ("operator", "system"),
    [
        ("D^2", "x' = v; v' = 0"),
        ("D^3 + D^2 + 4*D", "x' = v; v' = a; a' + a + 4*v = 0"),
        ("(2 + t)*x'' + x = step(t - 1)", "x' = v; (2 + t)*v' = step(t - 1) - x"),
        ("D^4", "x'''' = 0"),
    ],
)
def test_an_operator_as_a_system_gives_the_scalar_fit(operator, system, lam):
    options = {"lam": lam, "noise": None, "w": 1 + T}
    expected, fit = smooth(T, Y, operator, **options), smooth(T, {"x": Y}, system, **options)
    for name in ("fitted", "leverage", "df", "sigma"):
        np.testing.assert_allclose(getattr(fit, name), getattr(expected, name), 1e-9, 1e-9)
    for nu, kind in [(0, "posterior"), (1, "posterior"), (1, "sampling")]:
        ours, theirs = (one.band(AT[1:4], nu, kind=kind) for one in (fit, expected))
        np.testing.assert_allclose(ours.estimate, theirs.estimate, 1e-9, 1e-9)
        np.testing.assert_allclose(ours.se, theirs.se, 1e-5 if kind == "sampling" else 1e-8)
    area = integral(0.5, 3) - at(4.5)
    np.testing.assert_allclose(*(one.interval(area).estimate for one in (fit, expected)), 1e-8)
    np.testing.assert_allclose(*(one.interval(area).se for one in (fit, expected)), 1e-5)


def dense(A, lams, seen, wanted):
    """The posterior mean and variance of (time, entry) pairs, given (time, entry, y, 1/w)."""
    with mp.workdps(100):
        A, d = mp.matrix(A), len(lams)
        block = mp.zeros(2 * d)
        block[:d, :d], block[d:, d:], block[:d, d:] = (
            -A,
            A.T,
            mp.diag([1 / mp.mpf(v) for v in lams]),
        )
        points = [(mp.mpf(one[0]) + 1, one[1]) for one in [*seen, *wanted]]
        loan = {s: mp.expm(block * s) for s, _ in points}
        flow = {s: one[d:, d:].T for s, one in loan.items()}
        back = {s: one[:d, d:] * one[:d, :d].T for s, one in loan.items()}
        K = mp.matrix(
            [[(flow[s] * back[min(s, r)] * flow[r].T)[i, j] for r, j in points] for s, i in points]
        )
        n, X = len(seen), mp.matrix([flow[s][i, :].tolist()[0] for s, i in points])
        system = mp.zeros(n + d)
        system[:n, :n] = K[:n, :n] + mp.diag([one[3] for one in seen])
        system[:n, n:], system[n:, :n] = X[:n, :], X[:n, :].T
        cross = mp.zeros(len(wanted), n + d)
        cross[:, :n], cross[:, n:] = K[n:, :n], X[n:, :]
        gain = cross * system**-1
        mean = gain * mp.matrix([one[2] for one in seen] + [0] * d)
        covariance = np.array((K[n:, n:] - gain * cross.T).tolist(), float)
        return np.array(mean.tolist(), float).ravel(), np.diag(covariance)


@pytest.mark.parametrize(
    ("A", "lams"),
    [
        ([[-0.3, 2.0], [-1.5, -0.1]], [0.5, 0.5]),
        ([[-8.0, 0.0], [8.0, -0.2]], [1e-3, 50]),
        ([[-1.0, 0.5, 0.0], [1.0, -2.0, 1.0], [0.0, 1.5, 0.3]], [2, np.inf, 0.1]),
    ],
)
def test_coupled_systems_agree_with_a_dense_solver(A, lams):
    names = "xyz"[: len(A)]
    times, data = {"x": T[:18:3], "y": T[6::2]}, {"x": Y[:18:3], "y": np.cos(T[6::2])}
    constraints = [(at(T[0], of="y"), 0.7)]
    options = {"lam": dict(zip(names, lams, strict=True)), "sigma": {"x": 1, "y": 0.5}}
    fit = smooth(times, data, text_of(A), constraints=constraints, **options)
    seen = [
        (t, j, y, 4.0**-j)
        for j, x in enumerate("xy")
        for t, y in zip(times[x], data[x], strict=True)
    ]
    wanted = [(t, j) for j in range(len(A)) for t in AT[1:]]
    mean, variance = dense(A, lams, [*seen, (T[0], 1, 0.7, 0)], wanted)
    bands = [fit.components[name].band(AT[1:]) for name in names]
    np.testing.assert_allclose(np.ravel([one.estimate for one in bands]), mean, 1e-9, 1e-9)
    np.testing.assert_allclose(np.ravel([one.se**2 for one in bands]), variance, 1e-8)


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([1e-8, 1e-2, 1, 1e6, np.inf]))
def test_a_solution_has_no_penalty_and_comes_back(seed, size, lam):
    rng, names = np.random.default_rng(seed), "xyz"[:size]
    A, first = rng.uniform(-1.5, 1.5, (size, size)).round(2), rng.standard_normal(size)
    truth, between = (scipy.linalg.expm(A * t[:, None, None]) @ first for t in (T, AT[1:4]))
    fit = smooth(T, dict(zip(names, truth.T, strict=True)), System(text_of(A.tolist())), lam=lam)
    found = np.transpose([one(AT[1:4]) for one in fit.components.values()])
    np.testing.assert_allclose(found, between, 0, 1e-9 * np.abs(truth).max())
    assert (
        np.max(list(fit.penalty.values()) if size > 1 else fit.penalty) < 1e-16 * (truth**2).max()
    )


@pytest.fixture(scope="module")
def refinery():
    data = lfda.datasets.load("refinery")
    return data.t, *data.y.T[[data.names.index("tray47"), data.names.index("reflux")]]


@pytest.mark.parametrize("lam", [0, 1e-14, 1e-10, 1e-5, 1e12, "auto"])
def test_hidden_states_of_a_solution_come_back_too(lam):
    A = np.random.default_rng(5).uniform(-1.5, 1.5, (3, 3)).round(2)
    truth = scipy.linalg.expm(A * T[:, None, None]) @ [1, -2, 0.5]
    fit = smooth(T, {"x": truth[:, 0]}, text_of(A.tolist()), lam=lam)
    found = np.transpose([one(T) for one in fit.components.values()])
    np.testing.assert_allclose(found, truth, 0, 1e-9 * np.abs(truth).max())


def test_the_refinery_follows_its_measured_reflux(refinery):
    t, level, reflux = refinery
    options = {"L": "x' + k*x = g*u(t)", "lam": np.inf, "noise": None}
    fit = smooth(t, level, inputs={"u": reflux}, **options)
    assert fit.parameters == pytest.approx({"g": -0.2087, "k": 0.02328}, 3e-4)

    def solved(p):
        slope = lambda s, x: p[0] * np.interp(s, t, reflux) - p[1] * x  # noqa: E731
        steps = pairwise(t)
        x = [p[2]]
        for ends in steps:
            x.append(
                scipy.integrate.solve_ivp(slope, ends, x[-1:], rtol=1e-10, atol=1e-12).y[0, -1]
            )
        return np.array(x)

    np.testing.assert_allclose(fit.fitted, solved([*fit.parameters.values(), fit(0)]), atol=1e-8)
    lines = smooth(t, reflux, 1, lam=0)
    for u in (lines, lambda s: np.interp(s, t, reflux), (t[::-1], reflux[::-1])):
        assert smooth(t, level, inputs={"u": u}, **options).parameters == pytest.approx(
            fit.parameters, 1e-6
        )
    table = pd.DataFrame({"x": level, "u": reflux}, pd.Timestamp("2020") + pd.to_timedelta(t, "D"))
    assert smooth(table, **options).parameters == pytest.approx(fit.parameters, 1e-8)


def test_limits_allow_for_what_the_equation_leaves_correlated(refinery):
    t, level, reflux = refinery
    fits = (
        smooth(t, level, "x' + k*x = g*u", inputs={"u": reflux}, **own)
        for own in ({"noise": None, "lam": np.inf}, {"lam": np.inf}, {})
    )
    plain, *others = (np.ptp(fit.intervals["k"]) for fit in fits)
    assert min(others) > 4 * plain


def test_theophylline_from_no_concentration():
    data, first = lfda.datasets.load("theophylline"), [(at(0, of="c"), 0)]
    options = {"constraints": first, "lam": np.inf, "noise": None, "group": data.group}
    every = smooth(data.t, {"c": data.y}, DOSE, **options)
    fit, (t, y) = every[1], (one[data.group == 1] for one in (data.t, data.y))
    assert fit.parameters == pytest.approx({"ka": 1.777, "ke": 0.05395}, 3e-4)
    assert (every.parameters["ka"] > every.parameters["ke"]).all()
    assert "change places" in fit.summary()

    def bateman(t, ka, ke, dose):
        return dose * ka / (ka - ke) * (np.exp(-ke * t) - np.exp(-ka * t))

    (ka, ke, dose), covariance = scipy.optimize.curve_fit(
        bateman, t, y, [2, 0.05, 10], ftol=1e-15, xtol=1e-14
    )
    gut = fit.components["g"].band([0, 1])
    np.testing.assert_allclose(gut.estimate, dose * np.exp([0, -ka]), 1e-5)
    assert gut.se[0] == pytest.approx(covariance[2, 2] ** 0.5, 1e-4)
    assert fit.interval(integral(0, np.inf)).estimate == pytest.approx(dose / ke, 1e-5)
    assert fit.interval(at(0, of="g")).estimate == pytest.approx(dose, 1e-5)
    least = ((y - bateman(t, ka, ke, dose)) ** 2).sum()
    for end in fit.intervals["ka"]:
        held = scipy.optimize.least_squares(lambda p, ka=end: bateman(t, ka, *p) - y, [ke, dose])
        assert (2 * held.cost / least - 1) * 8 == pytest.approx(scipy.stats.f.ppf(0.95, 1, 8), 0.02)
    other = smooth(t, {"c": y}, DOSE, constraints=first, lam=np.inf, bounds={"ka": (0, 0.5)})
    assert other.parameters == pytest.approx({"ka": ke, "ke": ka}, 1e-4)


def test_what_the_data_cannot_identify_is_named():
    y = 5 * (np.exp(-0.5 * T) - np.exp(-3 * T)) + Y / 5 - np.sin(2 * T) / 5
    fit = smooth(T, {"c": y}, "g' = -ka*g; c' = F*ka*g - ke*c; lost' = ke*c")
    assert fit.undetermined == ["F", "g", "lost"]
    assert "do not determine F, g, lost" in fit.summary()
    assert np.isnan(fit.components["g"](1))
    assert fit.intervals["F"] == (-np.inf, np.inf)
    assert fit.intervals["ka"][0] < 3 < fit.intervals["ka"][1] < 4


def test_each_state_has_its_own_noise():
    t, rng = np.linspace(0, 10, 80), np.random.default_rng(1)
    x, y = np.cos(t) + rng.normal(0, 0.01, 80), -1000 * np.sin(t) + rng.normal(0, 500, 80)
    fit = smooth(t, {"x": x, "y": y}, "x' = a*y; y' = -b*x")
    np.testing.assert_allclose(fit.sigma, [0.01, 500], 0.2)
    assert fit.parameters["a"] * fit.parameters["b"] == pytest.approx(1, 0.003)
    assert fit["y"].band(3, kind="prediction").se == pytest.approx(500, 0.25)


def test_subjects_pool_their_parameters():
    t, group = np.tile(T, 3), np.array(list("abc")).repeat(25)
    sizes, noise = np.repeat([1, 2, 3], 25), RNG.normal(0, 0.05, (2, 75))
    data = {"x": sizes * np.cos(2 * t) + noise[0], "y": -sizes * np.sin(2 * t) + noise[1]}
    fit = smooth(t, data, "x' = w*y; y' = -w*x", group=group, pooled=True, lam=np.inf, noise=None)
    waves = lambda w: np.kron(np.eye(3), np.c_[np.exp(-1j * w * T)])  # noqa: E731
    misfit = lambda w: np.linalg.lstsq(waves(w), data["x"] + 1j * data["y"])[1][0]  # noqa: E731
    best = scipy.optimize.minimize_scalar(misfit, (1.9, 2.1), tol=1e-12).x
    assert fit.parameters["w"] == pytest.approx(best, 1e-7)
    np.testing.assert_allclose(fit.components["x"](0), [1, 2, 3], atol=0.05)
    assert fit.names[-1] == ("y", "c")


@pytest.mark.parametrize("rate", [30, 400, 1e3, 1e4, 1e6])
def test_a_stiff_system_is_exact(rate):
    t, slow = np.linspace(0, 20, 30), 0.2
    y = rate / (rate - slow) * (np.exp(-slow * t) - np.exp(-rate * t))
    fit = smooth(t, {"c": y}, System(DOSE).subs({"ka": rate}), constraints=[(at(0, of="c"), 0)])
    assert fit.parameters["ke"] == pytest.approx(slow, 1e-7)
    assert fit.components["g"](1 / rate) == pytest.approx(np.exp(-1), 1e-6)


def test_a_system_ranks_as_its_operator_does():
    ranking = lfda.compare(
        T,
        Y,
        {"a": "D^2 + k^2", "b": System("x'' = -k^2*x"), "c": 2, "d": System("x'' = 0")},
        noise=None,
        w=1 + T,
    )
    scores = {row.description: row.score for row in ranking}
    assert (scores["b"], scores["d"]) == pytest.approx(
        (scores["a"] - np.log(25), scores["c"]), abs=1
    )


def test_pda_finds_the_coupling():
    t, A = np.linspace(0, 6, 150), np.array([[-0.2, 1.5], [-1, -0.1]])
    y = scipy.linalg.expm(A * t[:, None, None]) @ RNG.standard_normal((2, 8))
    y += RNG.normal(0, 0.005, y.shape)
    found = lfda.pda({"p": smooth(t, y[:, 0], 3), "q": smooth(t, y[:, 1], 3)})
    np.testing.assert_allclose(found.coefficients[0], A, atol=0.01)
    assert 0 < found.se.min() < found.se.max() < 0.01
    assert min(found.r2.values()) > 0.999
    assert smooth(t, {"p": y[:, 0, 0]}, found.system).components["q"](3) == pytest.approx(
        y[75, 1, 0], abs=0.03
    )
    assert found.to_frame().iloc[1].tolist()[:4] == ["p", "q", 0, found.coefficients[0, 0, 1]]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y, {}, "which of the states g, c"),
        ({"q": Y}, {}, "the data name q"),
        ({"c": Y}, {"lam": "gcv"}, "dict of those by state"),
        ({"c": Y}, {"lam": {"q": 1}}, "names q"),
        ({"c": Y}, {"period": 1}, "for one linear operator"),
        ({"c": Y}, {"inputs": {"u": Y}}, "no input"),
        ({"c": Y}, {"inputs": {"ka": Y[1:]}}, "a value for each time"),
        ({"c": Y, "g": Y[1:]}, {}, "differ in length"),
        ({"c": Y, "g": Y}, {"constraints": [(at(0), 0)]}, "name their states"),
        ({"c": Y}, {"constraints": [(integral(0, 1), 0)]}, "at one time"),
        ({"c": Y}, {"constraints": [(at(0), 0), (at(0), 1)]}, "contradict|converge"),
        ({"c": np.where(T[4] > T, Y, np.nan)}, {}, "more than 4 points"),
        (Y, {"L": "x' = u(t)"}, "has no values"),
        (Y, {"L": 2, "inputs": {"u": Y}}, "equations that name them"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(DataError, match=message):
        smooth(T, y, **{"L": DOSE} | options)


def test_an_input_with_its_own_times_is_matched_by_them(refinery):
    t, level, reflux = refinery
    fit = partial(smooth, t, level, "x' + k*x = g*u(t)", lam=np.inf)
    assert (
        fit(inputs={"u": pd.Series(reflux, t)[::-1]}).parameters
        == fit(inputs={"u": reflux}).parameters
    )
    for u, message in [
        ((t[:50], reflux[:50]), "only a part"),
        (None, "each time"),
        (math.sin, "array of times"),
    ]:
        with pytest.raises(DataError, match=message):
            fit(inputs={"u": u})


@pytest.mark.parametrize("rate", [1, 10])
def test_a_growing_mode_keeps_its_limits(rate):
    t = np.linspace(0, 30, 200)
    y = RNG.normal(np.exp(rate * (t - 30)), 0.01)
    fit = smooth(t, y, System(f"x' = {rate}*x"), lam=np.inf, noise=None)
    mode = np.exp(rate * (t - 30))
    np.testing.assert_allclose(fit.fitted, mode * (mode @ y) / (mode @ mode), atol=1e-9)
    np.testing.assert_allclose(fit.band().se, fit.sigma * mode / np.linalg.norm(mode), atol=1e-8)


def test_labelled_columns_are_matched_by_their_labels():
    table = pd.DataFrame(
        {"t": T, "who": np.arange(25) % 2, "x": Y, "y": np.cos(2 * T), "w": 1 + T, "u": T**2}
    )
    back, text = table[::-1], "x' = 2*y; y' = u(t) - 2*x"
    for group in (None, table.who):
        fit = partial(smooth, table.t, L=text, lam=1, group=group)
        expected = fit(table[["x", "y"]], w=table.w, inputs={"u": table.u})
        found = fit({"x": table.x, "y": back.y}, w=back.w, inputs={"u": back.u})
        np.testing.assert_allclose(found(AT), expected(AT), 1e-9)
