"""A search finds the best value, or says that it cannot."""

import numpy as np
import pytest

import lfda
from lfda import smooth


def times(kind, rng, n=50):
    if kind == "clustered":
        return np.sort(rng.choice(rng.uniform(0, 100, 8), n) + rng.normal(0, 1, n))
    return np.linspace(0, 100, n) if kind == "even" else np.sort(rng.uniform(0, 100, n))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["even", "random", "clustered"])
@pytest.mark.parametrize("cycle", [True, False])
def test_a_free_parameter_never_scores_worse_than_its_true_value(cycle, kind, seed):
    rng = np.random.default_rng(seed)
    t, ends = times(kind, rng), (4.6 if kind == "even" else 0.3, 50) if cycle else (0.01, 0.3)
    true = np.exp(rng.uniform(*np.log(ends)))
    x = np.sin(2 * np.pi * t / true + 1) if cycle else 3 * np.exp(-true * (t - t[0]))
    L = lfda.harmonic("p") if cycle else "D*(D + p)"
    y = x + rng.normal(0, 0.2, len(t))
    assert lfda.profile(t, y, L, "p", [true], noise=None).criterion[0] > -0.01


@pytest.mark.parametrize("bounds", [None, {"P": (0.2, 10)}])
def test_a_period_shorter_than_uneven_gaps_is_found(bounds):
    rng = np.random.default_rng(0)
    nights = np.sort(rng.choice(400, 80, replace=False) + rng.uniform(0, 0.25, 80))
    y = np.sin(2 * np.pi * nights / 0.57) + rng.normal(0, 0.2, 80)
    found = smooth(nights, y, lfda.harmonic("P"), bounds=bounds).parameters["P"]
    assert found == pytest.approx(0.57, 1e-3)


def test_on_a_grid_the_slowest_alias_within_the_bounds_is_taken():
    t = np.round(np.arange(60) / 12, 3)
    y = np.sin(2 * np.pi * t) + np.random.default_rng(0).normal(0, 0.2, 60)
    assert smooth(t, y, lfda.harmonic("P")).parameters["P"] == pytest.approx(1, 0.02)
    fast = smooth(t, y, lfda.harmonic("P"), bounds={"P": (0.07, 0.08)}).parameters["P"]
    assert fast == pytest.approx(1 / 13, 0.01)


def test_an_estimate_at_the_edge_of_its_bounds_is_not_determined():
    t = np.linspace(0, 10, 40)
    y = np.exp(-t) + np.random.default_rng(0).normal(0, 0.01, 40)
    assert smooth(t, y, "D + k", lam=np.inf, bounds={"k": (0.1, 0.9)}).undetermined == ["k"]
    assert smooth(t, y, "D + k", lam=np.inf, bounds={"k": (0.1, 1.9)}).undetermined == []


def test_discover_finds_two_rates_in_eleven_samples():
    hours = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
    y = 10 * (np.exp(-0.09 * hours) - np.exp(-1.5 * hours)) + np.random.default_rng(0).normal(
        0, 0.05, 11
    )
    found, given = lfda.discover(hours, y)[0], lfda.compare(hours, y, ["(D + a)*(D + b)"])[0]
    assert found.score == pytest.approx(given.score, abs=0.1)
    np.testing.assert_allclose(
        sorted(found.fit.intervals.values()), sorted(given.fit.intervals.values()), 0.01
    )
