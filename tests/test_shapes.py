"""Shape constraints, and a penalty weight that varies with time."""

import numpy as np
import pytest
import scipy
from oracle import DenseFit, assert_close, assert_same_statistics, fine_splines, gauss, sample

import lfda
from lfda import BSplineBasis, smooth
from lfda.solvers.spans import shaped

SHAPES = {
    "increasing": (1, 1),
    "decreasing": (1, -1),
    "convex": (2, 1),
    "concave": (2, -1),
    "nonnegative": (0, 1),
}
T, Y = sample(16)
GRID = np.linspace(0, 1, 2001)


def assert_has_shape(fit, shape, grid=GRID):
    nu, sign = SHAPES[shape]
    assert (sign * fit(grid, nu)).min() > -1e-7


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("L", "betas", "lam"),
    [
        ("D^2", [0, 0, 1], 1e-4),
        ("D^3 + 9*D", [0, 9, 0, 1], 1e-6),
        ("D^2 + 3*t*D", [0, lambda t: 3 * t, 1], 1e-3),
    ],
    ids=["cubic", "harmonic", "variable"],
)
@pytest.mark.parametrize("basis", [None, BSplineBasis((0, 1), 12, order=5)], ids=["exact", "basis"])
def test_the_fit_solves_the_quadratic_programme(basis, L, betas, lam, shape):
    fit = smooth(T, Y, L, lam=lam, shape=shape, basis=basis)
    breaks = basis.breaks if basis else np.r_[T, (T[1:] + T[:-1]) / 2]
    oracle = DenseFit(T, Y, basis or fine_splines(breaks, len(betas) - 1, 7), breaks, betas, lam)
    least = oracle.sse + lam * oracle.penalty + oracle.constrain(GRID, *SHAPES[shape])
    assert_has_shape(fit, shape)
    assert_close(fit.sse + lam * fit.penalty, least, 1e-3)
    assert np.abs(fit.fitted - oracle(T)).max() < 3e-3
    assert_close(fit(T), fit.fitted)
    assert -1e-9 < fit.df < oracle.df + 1e-6


@pytest.mark.parametrize("lam", [0, np.inf, "auto", "gcv", "cv"])
@pytest.mark.parametrize("shape", ["increasing", "convex", "nonnegative"])
def test_the_shape_holds_between_the_points_for_any_lambda(shape, lam):
    assert_has_shape(smooth(T, Y, lam=lam, shape=shape), shape)


def test_a_fit_that_has_the_shape_already_is_unchanged():
    y = Y + 20 * T
    assert_same_statistics(smooth(T, y, shape="increasing"), smooth(T, y))


def test_falling_data_fitted_increasing_give_their_mean():
    fit = smooth(T, -T, shape="increasing", lam=1e-3)
    assert_close(fit(GRID), np.full(len(GRID), -T.mean()), 1e-7)
    assert fit.df == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(
    ("t", "lam"), [(T, 1e-12), (T, 0), (np.logspace(-4, 2, 16), 1e-22)], ids=["tiny", "0", "log"]
)
def test_with_little_smoothing_an_increasing_fit_is_isotonic_regression(t, lam):
    y = Y + 4 * T
    expected = scipy.optimize.isotonic_regression(y).x
    assert_close(smooth(t, y, shape="increasing", lam=lam).fitted, expected, 1e-3)


@pytest.mark.parametrize("shape", ["increasing", "convex"])
def test_a_shape_does_not_depend_on_units(shape):
    y = Y + 3 * T
    moved = smooth(1e9 + 1e6 * T, 1e-9 * y + 1e-5, shape=shape)
    assert_close((moved.fitted - 1e-5) * 1e9, smooth(T, y, shape=shape).fitted, 1e-4)


def test_a_periodic_curve_stays_nonnegative_in_every_period():
    fit = smooth(T + np.arange(16) % 3 * 1.1, Y, period=1.1, shape="nonnegative")
    assert_has_shape(fit, "nonnegative", 5 * GRID - 1)
    assert fit(GRID).max() > 0.5


def test_all_the_berkeley_girls_are_fitted_increasing():
    data = lfda.datasets.load("berkeley_girls")
    fit = smooth(data.t, data.y, 4, shape="increasing")
    assert_has_shape(fit, "increasing", 1 + 17 * GRID)
    assert fit.sigma.max() < 1.5
    assert np.isfinite(fit.band([4, 12, 18], 2).se).all()


def peak(n=120):
    t = np.linspace(0, 1, n)
    return t, 3 * np.exp(-(((t - 0.5) / 0.03) ** 2)) + np.random.default_rng(0).normal(0, 0.1, n)


@pytest.mark.parametrize("basis", [None, BSplineBasis((0, 1), 40)], ids=["exact", "splines"])
def test_an_adaptive_fit_minimises_the_criterion_with_the_weight_that_it_shows(basis):
    t, y = peak(60)
    fit = smooth(t, y, adaptive=True, basis=basis)
    breaks = basis.breaks if basis else t
    oracle = DenseFit(
        t, y, basis or fine_splines(t, 2, 8), breaks, [0, 0, 1], fit.lam, v=fit.penalty_weight
    )
    assert 0 < 10 * fit.penalty_weight(0.5) < fit.penalty_weight([0.1, 0.9]).min()
    assert_same_statistics(fit, oracle, 1e-4)
    at = np.array([0.2, 0.47, 0.52])
    for nu in range(3):
        assert_close(fit(at, nu), oracle(at, nu), 1e-3)
    nodes, weights = gauss(breaks)
    assert_close(fit.penalty, weights @ (fit.penalty_weight(nodes) * fit(nodes, 2) ** 2), 1e-4)


def test_an_adaptive_fit_does_not_depend_on_units():
    t, y = peak()
    moved = smooth(5e4 + 1e3 * t, 1e-6 * y, adaptive=True)
    assert_close(1e6 * moved.fitted, smooth(t, y, adaptive=True).fitted, 5e-3)


@pytest.mark.parametrize("shape", ["increasing", "concave"])
def test_many_violations_mended_at_once_give_the_fit_of_one_by_one(shape, monkeypatch):
    t = np.linspace(0, 1e5, 150)
    y, fits = np.sqrt(t) * (1 + 0.25 * np.sin(t / 3000)), []
    for few in 0, 10**9:
        monkeypatch.setattr(shaped, "_FEW", few)
        fits.append(smooth(t, y, shape=shape))
    assert_close(fits[0].fitted, fits[1].fitted, 1e-7)
    assert_close(fits[0].leverage, fits[1].leverage, 1e-3)
