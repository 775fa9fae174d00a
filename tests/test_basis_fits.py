"""Fits in a basis."""

import numpy as np
import pytest
from oracle import DenseFit, assert_close, assert_same_limits, assert_same_statistics, sample

import lfda
from lfda import BSplineBasis, D, FourierBasis, PolynomialBasis, SymbolicBasis, smooth

BASES = {
    "cubic splines": BSplineBasis((0, 1), 13),
    "repeated breaks": BSplineBasis(breaks=[0, 0.25, 0.5, 0.5, 0.75, 1], order=6),
    "periodic splines": BSplineBasis((0, 1), 10, periodic=True),
    "Fourier": FourierBasis((0, 1), 9),
    "Fourier, longer period": FourierBasis((0, 1), 7, period=1.7),
    "Legendre": PolynomialBasis((0, 1), 8),
    "symbolic": SymbolicBasis(["1", "t", "exp(-2*t)", "sin(6*t)", "cos(6*t)"], (0, 1)),
}
OPERATORS = {
    "D^2": [0, 0, 1],
    "D^2 + 36": [36, 0, 1],
    "(1 + t)*D^2 + exp(t)*D": [0, np.exp, lambda t: 1 + t],
}
GRID = np.linspace(0, 1, 41)


@pytest.mark.parametrize("lam", [0, 1e-4, 10])
@pytest.mark.parametrize("L", OPERATORS)
@pytest.mark.parametrize("name", BASES)
def test_the_fit_is_the_textbook_formula(name, L, lam):
    (t, y), w, basis = sample(30), np.linspace(2, 0.5, 30), BASES[name]
    fit = smooth(t, y, L, basis=basis, lam=lam, w=w)
    oracle = DenseFit(t, y, basis, GRID, OPERATORS[L], lam, w)
    assert_same_statistics(fit, oracle, 1e-8)
    assert_close(fit.coefficients, oracle.coefficients, 1e-8)
    assert_close(fit(GRID, 2), oracle(GRID, 2), 1e-8)
    assert_same_limits(fit, oracle, GRID[1::8], 1)


@pytest.mark.parametrize("lam", [1e-8, 1e-3, 1e4, "gcv", "reml", "cv"])
@pytest.mark.parametrize("m", [2, 3])
def test_de_boor_splines_with_knots_at_the_data_give_the_exact_fit(m, lam):
    t, y = sample(30)
    fit = smooth(t, y, m, lam=lam, basis=BSplineBasis(breaks=t, order=2 * m))
    exact, tolerance = smooth(t, y, m, lam=lam), 1e-4 if isinstance(lam, str) else 1e-9
    assert_same_statistics(fit, exact, tolerance)
    assert_close(fit(GRID, 1), exact(GRID, 1), tolerance)


@pytest.mark.parametrize(
    ("make", "period"), [(BSplineBasis, None), (PolynomialBasis, None), (FourierBasis, 1)]
)
def test_a_growing_basis_converges_to_the_exact_fit(make, period):
    t, y = sample(20, span=(0, 0.97))
    options = {"L": "D^3 + 25*D", "lam": 1e-6, "period": period}
    exact = smooth(t, y, **options).fitted
    extra = {"order": 6} if make is BSplineBasis else {}
    errors = [
        np.abs(smooth(t, y, basis=make((0, 1), size, **extra), **options).fitted - exact).max()
        for size in (9, 27, 81)
    ]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 1e-5


@pytest.mark.parametrize("lam", [*np.logspace(-8, 14, 12), np.inf])
def test_a_cubic_comes_back_from_400_splines_under_the_fourth_derivative(lam):
    t = np.linspace(0, 1, 1000)
    cubic = 1 - 2 * t + 3 * t**2 - 1.5 * t**3
    fit = smooth(t, cubic, 4, basis=BSplineBasis((0, 1), 400, order=6), lam=lam)
    assert_close(fit.fitted, cubic, 1e-11)


def test_precipitation_in_a_fourier_basis():
    data = lfda.datasets.load("canadian_precipitation")
    y = np.log10(np.maximum(data.y, 0.05))
    options = {"L": lfda.harmonic(365), "basis": FourierBasis((0, 365), 65)}
    fit = smooth(data.t, y, lam=1e6, **options)
    pooled = smooth(data.t, y, lam="gcv", pooled=True, **options)
    assert (fit.df[0], fit.sse.sum()) == pytest.approx((12.28640, 483.2490), rel=2e-5)
    assert (np.log10(pooled.lam[0]), pooled.df[0]) == pytest.approx((5.972, 12.416), rel=3e-4)


def test_growth_in_splines_of_order_six():
    data = lfda.datasets.load("berkeley_girls")
    fit = smooth(data.t, data.y, 4, basis=BSplineBasis(breaks=data.t, order=6), lam=0.1)
    band = fit.band([4, 8, 12, 16], 2, kind="sampling", cov=1.0)
    assert (fit.df[0], fit.sse.sum()) == pytest.approx((10.05767, 234.1715), rel=3e-5)
    assert band.estimate[:, 0] == pytest.approx(
        [-0.429305, 0.261550, -2.643088, 0.034176], abs=1e-4
    )
    assert band.se[:, 0] == pytest.approx([0.535810, 0.432154, 0.409490, 0.463425], rel=1e-4)
    assert (fit(np.linspace(1, 18, 401), 1).min(axis=0) < 0).sum() == 16


def test_splines_lose_the_melanoma_cycle_unless_it_is_left_unpenalized():
    data, L = lfda.datasets.load("melanoma"), D**4 + 0.65**2 * D**2
    options = {"basis": BSplineBasis(breaks=data.t, order=6), "lam": np.inf}
    lost = smooth(data.t, data.y, L, **options)
    kept = smooth(data.t, data.y, L, unpenalized=L.null_space(), **options)
    assert (lost.df, kept.df) == (2, 4)
    assert "unpenalized=L.null_space()" in lost.summary()
    assert "unpenalized=L.null_space()" not in kept.summary()
    assert_close(kept.fitted, smooth(data.t, data.y, L, lam=np.inf).fitted)


@pytest.mark.parametrize("make", [BSplineBasis, PolynomialBasis])
@pytest.mark.parametrize(("start", "width"), [(0, 1e-6), (1.7e9, 1e6)])
def test_units_of_time_do_not_change_a_basis_fit(make, start, width):
    t, y = sample(40)
    moved = smooth(start + width * t, y, basis=make((start, start + width), 12))
    assert_close(moved.fitted, smooth(t, y, basis=make((0, 1), 12)).fitted, 1e-6)


def test_a_periodic_basis_takes_times_from_many_periods():
    t, y = sample(30, span=(0, 0.97))
    for basis in (BASES["Fourier"], BASES["periodic splines"]):
        spread = smooth(t + np.arange(30) % 7 - 3, y, basis=basis, period=1, lam=1e-3)
        assert_same_statistics(spread, smooth(t, y, basis=basis, lam=1e-3))
