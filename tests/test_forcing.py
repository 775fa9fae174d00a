"""The penalty ∫(Lx − u)²."""

import numpy as np
import pytest
import sympy as sp
from oracle import DenseFit, assert_close, assert_same_statistics, fine_splines, gauss, sample

import lfda
from lfda import BSplineBasis, DataError, FourierBasis, smooth

T, Y = sample(16)
AT = np.array([0.02, 0.36, 0.38, 0.9])


def step(t):
    return np.where(t < 0.37, 0.0, 30.0)


FORCINGS = {
    "number": (7, lambda t: 7 + 0 * t),
    "text": ("40*sin(9*t)", lambda t: 40 * np.sin(9 * t)),
    "Heaviside": ("30*Heaviside(t - 0.37)", step),
    "Piecewise": (sp.Piecewise((0, lfda.t < 0.37), (30, True)), step),
    "Python step": (step, step),
}


@pytest.mark.parametrize("name", FORCINGS)
@pytest.mark.parametrize(
    ("L", "betas"),
    [("D + 2", [2, 1]), ("D^2", [0, 0, 1]), ("(1 + t)*D^2 + 9", [9, 0, lambda t: 1 + t])],
    ids=["decay", "cubic", "variable"],
)
@pytest.mark.parametrize("basis", [None, BSplineBasis((0, 1), 11)], ids=["exact", "splines"])
def test_the_fit_minimises_the_forced_criterion(basis, L, betas, name):
    (forcing, u), m = FORCINGS[name], len(betas) - 1
    fit = smooth(T, Y, L, lam=1e-2, forcing=forcing, basis=basis)
    breaks = np.r_[basis.breaks if basis else T, 0.37]
    oracle = DenseFit(T, Y, basis or fine_splines(breaks, m), breaks, betas, 1e-2, u=u)
    assert_same_statistics(fit, oracle, 1e-7)
    for nu in range(m + 1):
        assert_close(fit(AT, nu), oracle(AT, nu), 1e-6)
    nodes, weights = gauss(breaks)
    assert_close(fit.integrate(0, 1), weights @ oracle(nodes), 1e-7)
    assert_close(weights @ fit.applied(nodes) ** 2, oracle.penalty, 1e-6)
    if basis:
        assert_close(fit.coefficients, oracle.coefficients, 1e-7)


@pytest.mark.parametrize(
    ("L", "forcing", "solution"),
    [
        ("D^2", "6*t", lambda t: t**3 + 2 * t),
        ("D^2 + 36", "12*cos(6*t)", lambda t: t * np.sin(6 * t)),
        ("D^2 - 2500", "-2500*t", lambda t: t),
        ("D^6", "exp(t)", np.exp),
        ("x'' + x = t", None, lambda t: t + np.cos(t)),
    ],
)
def test_a_solution_of_the_equation_comes_back_and_continues(L, forcing, solution):
    at = np.r_[-0.1, AT, 1.1]
    for lam in (1e-3, "auto"):
        assert_close(smooth(T, solution(T), L, forcing=forcing, lam=lam)(at), solution(at), 1e-8)


@pytest.mark.parametrize("root", [300, 3e4, -3e3, 400 + 900j])
def test_a_quick_response_to_a_step_and_a_wave_is_exact(root):
    """A decaying transient follows the step, and a growing one leads up to it."""
    root, around = complex(root), 0.37 + np.linspace(-45, 45, 300) / abs(root.real)
    L = f"(D + {root.real})^2 + {root.imag**2}" if root.imag else f"D + {root.real}"
    gain = abs(root) ** 2 if root.imag else root.real

    def solution(t):
        since = (t - 0.37) * np.sign(root.real)
        left = np.exp(-root * np.sign(root.real) * np.maximum(since, 0))
        rise = 1 - (left.real - root.real / root.imag * left.imag if root.imag else left.real)
        wave = gain * np.exp(9j * t) / (9j + root) / (9j + root.conjugate() if root.imag else 1)
        return wave.imag + (rise if root.real > 0 else 1 - rise)

    t = np.union1d(T, T[0] + 1e-3)  # so that both phases of a damped cycle are seen
    fit = smooth(t, solution(t), L, lam=np.inf, forcing=f"{gain}*(sin(9*t) + Heaviside(t - 0.37))")
    at = np.r_[around, np.linspace(T[0], T[-1], 500)]
    assert_close(fit(at), solution(at), 1e-10)


@pytest.mark.parametrize("basis", [None, FourierBasis((0, 1), 15)], ids=["exact", "Fourier"])
def test_periodic_forcing_that_no_periodic_curve_can_meet(basis):
    t = 0.95 * T
    options = {"forcing": "3 + 900*sin(4*pi*t)", "period": 1, "lam": 1e-6, "basis": basis}
    fit = smooth(t + np.arange(16) % 4, Y, 2 if basis else 4, **options)
    oracle = DenseFit(
        t,
        Y,
        basis or FourierBasis((0, 1), 121),
        np.linspace(0, 1, 61),
        [0, 0, 1] if basis else [0, 0, 0, 0, 1],
        1e-6,
        u=lambda s: 3 + 900 * np.sin(4 * np.pi * s),
    )
    assert_same_statistics(fit, oracle, 1e-7)
    assert_close(fit(AT - 5), oracle(AT), 1e-7)


def test_a_short_pulse_given_as_a_python_function_is_not_missed():
    t = np.linspace(0, 100, 101)
    response = np.clip(t, 41.5, 42.5) - 41.5
    fit = smooth(t, response, 1, lam=np.inf, forcing=lambda s: 1.0 * ((s > 41.5) & (s < 42.5)))
    assert_close(fit.fitted, response, 1e-6)


def test_a_step_at_times_far_from_zero():
    start = 1.7e9
    fit = smooth(start + 1e4 * T, Y, lam=1e10, forcing=lambda s: step((s - start) / 1e4) / 1e8)
    assert_close(fit.fitted, smooth(T, Y, lam=1e-2, forcing=step).fitted, 1e-6)


@pytest.mark.parametrize("basis", [None, BSplineBasis((0, 1), 30)], ids=["exact", "splines"])
def test_shrinking_toward_the_mean_keeps_a_feature_that_all_curves_share(basis):
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 50)
    truth = np.sin(25 * t)[:, None] + np.vander(t, 2) @ rng.standard_normal((2, 60))
    y = truth + rng.normal(0, 0.3, truth.shape)
    y[:15, :20] = np.nan
    fit, plain = (smooth(t, y, forcing=f, pooled=True, basis=basis) for f in ("mean", None))
    assert np.std((fit.fitted - truth)[15:]) < 0.6 * np.std((plain.fitted - truth)[15:])
    if basis:
        assert_close(basis(t) @ fit.coefficients, fit.fitted)


def test_the_mean_needs_many_curves():
    with pytest.raises(DataError, match="many curves"):
        smooth(T, Y, forcing="mean")
