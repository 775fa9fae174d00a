"""`discover`: structure where there is some, and a plain derivative where there is none."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy
from oracle import assert_close

from lfda import D, DataError, datasets, discover, smooth

T = np.linspace(0, 10, 100)
PLAIN = [D**m for m in range(1, 6)]


def noise(shape=100, sd=0.1, seed=0):
    return sd * np.random.default_rng(seed).standard_normal(shape)


def roots(ranking):
    return np.roots([float(beta) for beta in ranking[0].operator.coefficients[::-1]])


def assert_roots(ranking, expected, tolerance):
    expected = [*expected, *(np.conj(root) for root in expected if np.imag(root))]
    found = roots(ranking)
    assert len(found) == len(expected), ranking.description
    distances = np.abs(np.subtract.outer(found, expected))
    assert distances[scipy.optimize.linear_sum_assignment(distances)].max() < tolerance


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


STRUCTURES = {
    "cycle": (lambda t: 2 + np.sin(3 * t), [0, 3j]),
    "line and cycle": (lambda t: 0.4 * t + np.sin(3 * t), [0, 0, 3j]),
    "parabola and cycle": (lambda t: 0.1 * t**2 + np.sin(4 * t), [0, 0, 0, 4j]),
    "damped cycle": (lambda t: 2 * np.exp(-0.3 * t) * np.cos(3 * t), [-0.3 + 3j]),
    "growing cycle": (lambda t: 0.3 * np.exp(0.2 * t) * np.cos(3 * t), [0.2 + 3j]),
    "approach": (lambda t: 5 - 4 * np.exp(-0.6 * t), [0, -0.6]),
    "growth": (lambda t: np.exp(0.3 * t), [0.3]),
    "two rates": (lambda t: 8 * np.exp(-0.25 * t) - 8 * np.exp(-1.5 * t), [-0.25, -1.5]),
    "two tones": (lambda t: np.sin(2 * t) + 0.6 * np.cos(5.3 * t), [2j, 5.3j]),
    "beats": (lambda t: np.sin(5 * t) + np.sin(5.7 * t), [5j, 5.7j]),
    "harmonics": (lambda t: 1 + np.sin(3 * t) + 0.5 * np.cos(6 * t), [0, 3j, 6j]),
    "near nyquist": (lambda t: np.sin(29 * t), [29j]),
}


@pytest.mark.parametrize("even", [True, False], ids=["even", "uneven"])
@pytest.mark.parametrize("name", STRUCTURES)
def test_the_roots_of_a_structured_signal_are_found(name, even):
    signal, expected = STRUCTURES[name]
    t = T if even else np.random.default_rng(1).uniform(0, 10, 100)
    y = signal(t) + noise()
    ranking = discover(t, y)
    assert_roots(ranking, expected, 0.1)
    assert rmse(ranking.best(t) - signal(t)) < rmse(smooth(t, y, lam="gcv")(t) - signal(t))


def test_melanoma_is_a_line_plus_a_cycle():
    data = datasets.load("melanoma")
    assert discover(data.t, data.y).description == "a line plus a cycle of period 9.66"


def test_the_yearly_cycle_of_carbon_dioxide_is_found():
    data = datasets.load("mauna_loa_co2")
    ranking = discover(data.t, data.y)
    assert np.abs(roots(ranking) - 2j * np.pi).min() < 0.02
    assert "period 1.00" in ranking.description or "period 0.999" in ranking.description


UNSTRUCTURED = {
    "peak": np.exp(-4 * (T - 5) ** 2),
    "step": (T > 4) * 1.0,
    "chirp": np.sin(0.15 * T**2),
    "corner": np.abs(T - 6) / 2,
}


@pytest.mark.parametrize("name", UNSTRUCTURED)
def test_little_is_lost_on_signals_without_structure(name):
    x = UNSTRUCTURED[name]
    samples = x + noise((8 if name == "step" else 2, 100))  # the ratio varies most on a step
    found = np.array([discover(T, y).best.fitted for y in samples])
    assert rmse(found - x) < 1.15 * rmse(smooth(T, samples, lam="gcv", axis=1).fitted - x)


@pytest.mark.parametrize(
    "y",
    [*noise((3, 100)), 5 + noise(), T + noise(), np.full(100, 3.0), 0 * T, 1 + 2 * T, T**2],
    ids=["noise", "more noise", "yet more", "level", "line", "constant", "zero", "exact", "square"],
)
def test_noise_and_polynomials_get_a_plain_derivative(y):
    ranking = discover(T, y)
    assert ranking[0].operator in PLAIN
    assert "no special structure" in ranking.description


@pytest.mark.parametrize("wander", [0, 1], ids=["white noise", "random walk"])
def test_chance_is_rarely_taken_for_structure(wander):
    samples = [noise(seed=50 + j) + wander * noise(seed=j).cumsum() for j in range(8)]
    assert sum(discover(T, y)[0].operator not in PLAIN for y in samples) <= 1


def test_an_alternating_series_gets_no_repeated_cycle():
    t = np.arange(60)
    assert discover(t, (-1) ** t + noise(60)).description.count("cycle") <= 1


@pytest.mark.parametrize("sd", [0, 1e-6])
@pytest.mark.parametrize("name", ["line and cycle", "damped cycle", "two rates", "two tones"])
def test_clean_signals_get_no_spurious_terms(name, sd):
    signal, expected = STRUCTURES[name]
    assert_roots(discover(T, signal(T) + noise(sd=sd)), expected, 1e-4)


def test_a_cycle_as_small_as_the_noise_is_found():
    t = np.linspace(0, 10, 300)
    assert_roots(discover(t, t + 0.1 * np.sin(7 * t) + noise(300)), [0, 0, 7j], 0.1)


@pytest.mark.parametrize(
    ("origin", "unit", "size"), [(1990, 1, 1e9), (1.7e9, 86400, 1), (0, 1e-6, 1e-9)]
)
@pytest.mark.parametrize("name", ["line and cycle", "approach"])
def test_the_result_does_not_depend_on_units(name, origin, unit, size):
    y = STRUCTURES[name][0](T) + noise()
    moved = discover(origin + unit * T, size * y)
    assert_close(moved.best.fitted / size, discover(T, y).best.fitted, 1e-3)


def test_a_series_on_dates_has_its_period_in_days():
    days = pd.date_range("2020-01-01", periods=140)
    series = pd.Series(1e5 + np.sin(2 * np.pi * np.arange(140) / 7) + noise(140), days)
    assert "a level plus a cycle of period 7.00" in discover(series).description


def test_ties_gaps_and_weights():
    t = np.repeat(T[::2], 2)
    y, w = 2 + np.sin(3 * t) + noise(), np.ones(100)
    y[30:45], y[::9], w[::9] = np.nan, 50, 1e-8
    assert_roots(discover(t, y, w=w), [0, 3j], 0.03)


@pytest.mark.parametrize("long", [False, True], ids=["wide", "long"])
def test_many_curves_share_a_cycle_whatever_their_phases(long):
    t = np.random.default_rng(2).uniform(0, 10, (30, 4)) if long else T[::3, None]
    y = np.sin(3 * t + np.pi / 2 * np.arange(4)) + noise((len(t), 4))
    ranking = discover(t.ravel(), y.ravel(), group=[*"abcd"] * 30) if long else discover(t[:, 0], y)
    assert_roots(ranking, [3j], 0.02)


def test_correlated_errors_are_not_taken_for_structure():
    y = 2 + np.sin(3 * T) + scipy.signal.lfilter([1], [1, -0.6], noise())
    assert_roots(discover(T, y, noise="ar1"), [0, 3j], 0.05)


@pytest.mark.parametrize("n", [3, 4, 7, 8, 9, 12])
def test_a_tiny_sample_of_a_line_stays_near_the_line(n):
    t = np.arange(n)
    assert_close(discover(t, t + noise(n)).best(t + 0.5), t + 0.5, 0.1)


def test_the_result_has_limits_pickles_and_goes_back_into_smooth():
    y = STRUCTURES["line and cycle"][0](T) + noise()
    best = pickle.loads(pickle.dumps(discover(T, y))).best
    expected = smooth(T, y, "D^4 + w^2*D^2", noise=None)
    assert best.intervals["w"] == pytest.approx(expected.intervals["w"], abs=1e-3)
    assert_close(best.band(T).se, expected.band(T).se, 0.02)
    assert_close(smooth(T, y, best.operator).fitted, best.fitted, 1e-5)


@pytest.mark.parametrize(
    ("t", "y", "options"),
    [
        ([1], [1], {}),
        (np.ones(20), noise(20), {}),
        (T, np.full(100, np.nan), {}),
        (T, noise(99), {}),
        (T, noise(), {"shape": "convex"}),
    ],
    ids=["one point", "one time", "all missing", "lengths", "option"],
)
def test_unusable_input_is_refused(t, y, options):
    with pytest.raises(DataError):
        discover(t, y, **options)
