"""Eigenfunctions, Green's functions and equivalent kernels."""

import math

import numpy as np
import pytest
import sympy as sp
from oracle import assert_close, gauss, sample
from scipy import optimize

import lfda
from lfda import DataError, OperatorError, at, eigenfunctions, green, integral, smooth

t, s = lfda.t, sp.Symbol("s", real=True)


def test_the_cubic_penalty_has_the_modes_of_a_free_beam():
    found = eigenfunctions("D^2", (0, 1), 30)
    guesses = (np.arange(1, 29) + 0.5) * np.pi
    roots = [
        optimize.brentq(lambda k: np.cos(k) - 1 / np.cosh(k), g - 1, g + 1, xtol=1e-14)
        for g in guesses
    ]
    assert found.values[:2].tolist() == [0, 0]
    np.testing.assert_allclose(found.values[2:], np.power(roots, 4), rtol=1e-10)
    np.testing.assert_allclose(found.values[2:4], [4.730040745**4, 7.853204624**4], rtol=1e-8)
    x = np.linspace(0, 1, 9)
    assert_close(found.functions(x)[:, :2], np.c_[x**0, math.sqrt(3) * (2 * x - 1)])


def test_closed_forms():
    k = np.arange(1, 6)
    assert_close(eigenfunctions(1, (1900, 2000), 6).values[1:], (k * np.pi / 100) ** 2)
    assert_close(eigenfunctions("D + 3", (0, 1), 6).values[1:], 9 + (k * np.pi) ** 2)
    assert_close(eigenfunctions("t*D", (1, math.e), 6).values[1:], 0.25 + (k * np.pi) ** 2)
    waves = eigenfunctions(lfda.harmonic("2*pi"), (0, "2*pi"), 7, periodic=True)
    assert_close(waves.values, [0, 0, 0, 36, 36, 576, 576])


@pytest.mark.parametrize(
    "L", ["D^4", "D^6", "harmonic(3)", "t*D^2 + D", "D + step(t - 2)", "D*(D + 40)"]
)
def test_eigenfunctions_are_orthonormal_and_diagonalise_the_penalty(L):
    found, (x, w) = eigenfunctions(L, (1, 5), 10), gauss(np.linspace(1, 5, 401))
    phi = found.functions(x)
    rough = sum(
        beta[:, None] * found.functions(x, nu)
        for nu, beta in enumerate(lfda.Operator(L).numeric()(x).T)
    )
    assert_close(phi.T * w @ phi, np.eye(10), 1e-8)
    assert_close(rough.T * w @ rough, np.diag(found.values), 1e-7)
    # Smoothing dense data shrinks each by its own factor.
    lam = 1 / found.values[-3]
    fit = smooth(x, phi, L, lam=lam, w=w, noise=None)
    assert_close(fit.fitted, phi / (1 + lam * found.values), 1e-5)


def test_both_ends_fixed():
    G = green("D^2", [at(0), at(1)])
    assert sp.Piecewise((s * (t - 1), s < t), (t * (s - 1), True)) == G


@pytest.mark.parametrize(
    ("L", "conditions", "solution", "ends"),
    [
        ("D^2 + 1", [at(0), at(1, 1)], "t*(t - 2)", (0, 1)),
        ("D^4", [at(0), at(0, 1), at(1, 2), at(1, 3)], "(t - 1)^5 - 5*t + 1", (0, 1)),
        ("D^2 - 1", [at(0) - at(1), at(0, 1) - at(1, 1)], "sin(2*pi*t)", (0, 1)),
        ("D^2", [at(0), integral(0, 1)], "t*(4*t^2 - 2)", (0, 1)),
        ("D^3", [at(0), at(0.5), at(1)], "sin(2*pi*t)", (0, 1)),
        ("t^2*D^2 - 2", [at(1), at(2)], "(t - 1)*(t - 2)", (1, 2)),
        ("D^2 + D", [at(0), at(0, 1)], "t^3", (0, 2)),
    ],
)
def test_greens_function_recovers_a_solution_that_meets_the_conditions(
    L, conditions, solution, ends
):
    G, u = sp.lambdify((t, s), green(L, conditions)), sp.lambdify(t, lfda.Operator(L)(solution))
    x = sp.lambdify(t, lfda.Operator([1])(solution))
    for time in np.linspace(*ends, 6)[1:-1]:
        nodes, weights = gauss(np.union1d(np.linspace(*ends, 9), time))
        assert weights @ (G(time, nodes) * u(nodes)) == pytest.approx(x(time), abs=1e-10)


def test_parameters_stay_in_greens_function():
    G = green("D^2 + w^2", [at(0), at(1)])
    values = {symbol: {"t": 0.6, "s": 0.2, "w": 2}[symbol.name] for symbol in G.free_symbols}
    assert float(G.subs(values)) == pytest.approx(-np.sin(0.4) * np.sin(0.8) / 2 / np.sin(2))


@pytest.mark.parametrize(
    ("L", "conditions"),
    [
        ("D^2", [at(0)]),
        ("D^2", [at(0, 1), at(1, 1)]),
        ("D^2 + 1", [at(0), at(math.pi)]),
        ("D^2", [at(0), 2 * at(0)]),
    ],
)
def test_conditions_that_leave_a_null_function_free_are_refused(L, conditions):
    with pytest.raises(OperatorError, match="null space free"):
        green(L, conditions)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noise": "ar1"},
        {"period": 0.7},
        {"basis": lfda.BSplineBasis((0, 1), 9)},
        {"shape": "increasing"},
    ],
    ids=lambda options: ", ".join(options),
)
@pytest.mark.parametrize("nu", [0, 1])
def test_the_equivalent_kernel_gives_the_estimate(options, nu):
    times, y = sample(30, 3)
    times, y[4, 1] = times[::-1], np.nan
    fit = smooth(times, y, **options)
    kernel = fit.equivalent_kernel(0.4, nu)
    assert (kernel.shape, kernel[4, 1], type(kernel * 2)) == (y.shape, 0, np.ndarray)
    np.testing.assert_allclose(np.nansum(kernel * y, axis=0), fit(0.4, nu), atol=1e-6)
    np.testing.assert_allclose(kernel.sum(axis=0), 1 - nu, atol=1e-6)


def test_on_dense_data_the_cubic_kernel_is_silvermans():
    times = np.linspace(0, 1, 2001)
    h, fit = 0.02, smooth(times, np.sin(times), lam=2000 * 0.02**4, noise=None)
    u = np.abs(times - 0.5) / h / math.sqrt(2)
    assert_close(
        fit.equivalent_kernel(0.5) * 2000 * h, np.exp(-u) * np.sin(u + np.pi / 4) / 2, 1e-6
    )
    with pytest.raises(DataError, match="single time"):
        fit.equivalent_kernel([0.1, 0.2])
