"""Operators whose time constants are far below the gaps, and features far narrower than them."""

import mpmath
import numpy as np
import pytest
import scipy
import sympy as sp
from oracle import DenseFit, assert_close, fine_splines, sample

import lfda
from lfda import DataError, OperatorError, smooth


def stationary_fit(t, y, roots, lam, at):
    """By the kernel Σ exp(−r|s − t|)/(d|L|²/dr), which holds up to null functions and never grows.
    Repeated roots are moved apart."""
    mp = mpmath.mp.clone()
    mp.dps = 450
    rates = [mp.mpc(root) + mp.mpf("1e-25") * (j + 1) for j, root in enumerate(roots)]
    rates = [
        r if r.imag >= 0 else rates[roots.index(np.conj(z))].conjugate()
        for r, z in zip(rates, roots, strict=True)
    ]
    decays = [r if r.real > 0 else -r for r in rates]
    sizes = [1 / (2 * r * mp.fprod(q * q - r * r for q in decays if q != r)) for r in decays]

    def rows(times):
        return [
            [
                mp.fsum(
                    c * mp.exp(-r * abs(mp.mpf(s) - u)) for c, r in zip(sizes, decays, strict=True)
                ).real
                / lam
                for u in t
            ]
            + [
                (mp.re if r.imag >= 0 else mp.im)(mp.exp(r * (mp.mpf(s) - t[-int(r.real > 0)])))
                for r in rates
            ]
            for s in times
        ]

    n, top = len(t), rows(t)
    system = mp.matrix(
        top + [[row[n + j] for row in top] + [0] * len(rates) for j in range(len(rates))]
    )
    system[:n, :n] += mp.eye(n)
    solution = mp.lu_solve(system, [*y, *[0] * len(rates)])
    return np.array((mp.matrix(rows(at)) * solution).tolist(), float)[:, 0]


def random_roots(rng):
    """Over twelve decades, with one real root of each sign at most: two fast ones look alike."""
    roots = [0.0] * rng.integers(0, 3)
    for sign in rng.permutation([-1, 1, 0, 0])[: rng.integers(1, 4)]:
        sign, size = int(sign), float(f"{10 ** rng.uniform(-6, 6 if sign else 4):.3g}")
        roots += [sign * size] if sign else [size * 1j, -size * 1j]
    return roots


def operator_of(roots):
    factors = (
        lfda.D - r if np.isreal(r) else lfda.D**2 + r.imag**2 for r in roots if np.imag(r) >= 0
    )
    return np.prod(list(factors))


@pytest.mark.parametrize(
    "roots",
    [
        [0.0, 0.0, 0.0, -1e5],
        [0.0, 0.0, 0.0, 1e5],
        [0.0, 0.0, -1.37, 0.004j, -0.004j, 373j, -373j],
        [0.0, -149000.0, 0.297j, -0.297j, 1.23j, -1.23j],
        [0.0, 0.0, 0.0, -3e4, 2e5],
        [0.0, -1e9],
    ],
    ids=str,
)
def test_stiff_fits_are_those_of_the_kernel(roots):
    (t, y), L = sample(11, span=(0, 10)), operator_of(roots)
    at, fit = np.r_[t, t[:-1] + 0.3 * np.diff(t)], smooth(t, y, L, df=len(roots) + 2)
    expected = stationary_fit(t, y, roots, fit.lam, at)
    assert_close(fit.fitted, expected[:11], 1e-8)
    assert_close(fit(at), expected, 1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_a_fit_passes_through_its_fitted_values_for_roots_over_twelve_decades(seed):
    rng = np.random.default_rng(seed)
    roots, (t, y) = random_roots(rng), sample(60, seed=seed, span=(0, 10))
    fit = smooth(t, y, operator_of(roots), df=len(roots) + 5)
    assert_close(fit(np.r_[t, rng.uniform(0, 10, 20)])[:60], fit.fitted, 1e-8)
    assert np.isfinite(fit.band(t[5:9], kind="sampling").se).all()


def test_a_stiff_fit_has_the_slopes_integral_and_limits_of_its_slow_part():
    (t, y), at = sample(30, span=(0, 10)), np.array([2.2, 5.1, 12])
    stiff = smooth(t, y, "D^3*(D + 100000)", lam=1e-11, noise=None)
    slow = smooth(t[1:], y[1:], 3, lam=0.1, noise=None)  # the fast mode frees the first point
    assert_close(stiff(at, 1), slow(at, 1), 1e-4)
    assert_close(stiff.integrate(1, 9), slow.integrate(1, 9), 1e-4)
    assert_close(stiff.band(at).se, slow.band(at).se, 1e-4)
    with pytest.raises(DataError, match="derivative 4"):
        stiff(at, 4)


@pytest.mark.parametrize("L", ["D^3*(D + 1e7)", "D^5*(D^2 + 1e10)"])
def test_a_time_constant_that_is_a_slip_in_units_is_refused(L):
    with pytest.raises(DataError, match="time constant of 1e-0"):
        smooth(*sample(100, span=(0, 10)), L)


def test_a_stiff_gompertz_fit_is_that_in_splines_graded_toward_the_data():
    t, y = sample(12, span=(0, 11))
    breaks = np.clip(t[:, None] + np.outer([-1, 1], 0.5 / 2.0 ** np.arange(16)).ravel(), 0, 11)
    breaks = np.r_[t, breaks[breaks < 8], np.arange(8, 11, 0.25)]
    betas = [0, lambda s: 1 - np.exp(9 - s), 1]
    expected = DenseFit(t, y, fine_splines(breaks, 2, 6), breaks, betas, 1e-5)
    assert_close(smooth(t, y, lfda.gompertz(1, 9), lam=1e-5).fitted, expected.fitted, 1e-6)


@pytest.mark.parametrize(("rate", "midpoint"), [(0.3, 60), (2, 80)])
def test_a_gompertz_curve_comes_back_unchanged(rate, midpoint):
    t = np.arange(0, 100, 0.5)
    x = 2 + np.exp(-np.exp(-rate * (t - midpoint)))
    assert_close(smooth(t[::2], x[::2], lfda.gompertz(rate, midpoint), lam=1)(t), x, 1e-9)


def test_a_gompertz_curves_parameters_are_those_of_least_squares():
    def curve(t, a, b, k, c):
        return a + b * np.exp(-np.exp(-k * (t - c)))

    t = np.arange(100.0)
    y = curve(t, 0, 1, 0.3, 60) + np.random.default_rng(0).normal(0, 0.02, 100)
    found = smooth(t, y, lfda.gompertz("k", "c"), lam=np.inf, noise=None).parameters
    expected = scipy.optimize.curve_fit(curve, t, y, [0, 1, 0.3, 60])[0]
    np.testing.assert_allclose([found["k"], found["c"]], expected[2:], 1e-3)


@pytest.mark.parametrize(
    "dose",
    [
        "exp(-((t - 503.3)/0.001)^2)/(0.001*sqrt(pi))",
        "500/cosh(1000*(t - 503.3))^2",
        sp.exp(-((503300 * sp.log((lfda.t + 1e-9) / 503.3)) ** 2)) / (0.001 * sp.sqrt(sp.pi)),
        "500*step(1e-6 - (t - 503.3)^2)",
        lambda t: np.exp(-(((t - 503.3) / 0.005) ** 2)) / (0.005 * np.sqrt(np.pi)),
    ],
    ids=["gauss", "sech", "lognormal", "box", "python"],
)
def test_a_narrow_dose_is_given(dose):
    t = np.linspace(0, 1000, 101)
    x = np.where(t > 503.3, np.exp(-0.01 * (t - 503.3)), 0)
    assert_close(smooth(t, x, "D + 0.01", forcing=dose, lam=np.inf).fitted, x, 1e-6)


def test_a_train_of_narrow_doses_is_given():
    t = np.arange(0.5, 40)
    fit = smooth(t, t - 0.5, 1, forcing="exp(-1e8*sin(pi*t)^2)*1e4*sqrt(pi)", lam=np.inf)
    assert_close(fit.fitted, t - 0.5, 1e-6)


def test_a_dose_too_narrow_to_follow_is_refused():
    with pytest.raises(DataError, match=r"near t = 503\.3"):
        smooth(np.arange(1000), np.ones(1000), 1, forcing="exp(-((t - 503.3)/1e-8)^2)", lam=1)


def test_a_narrow_bump_in_a_coefficient_acts():
    t, bump = np.linspace(0, 1000, 101), "exp(-((t - 503.3)/0.001)^2)/(0.001*sqrt(pi))"
    x = np.where(t > 503.3, np.exp(-1), 1)
    assert_close(smooth(t, x, f"D + {bump}", lam=np.inf).fitted, x, 1e-8)
    R = lfda.penalty_matrix(f"D + {bump}", lfda.BSplineBasis((0, 1000), 6))
    assert R.sum() == pytest.approx(1000 / np.sqrt(2 * np.pi))


@pytest.mark.parametrize(
    "basis",
    [lfda.FourierBasis((0, 1), 41, period=2), lfda.SymbolicBasis([f"t^{k}" for k in range(20)])],
    ids=repr,
)
def test_a_basis_that_is_all_but_dependent_is_refused(basis):
    with pytest.raises(DataError, match="all but dependent"):
        smooth(*sample(100), basis=basis)


def test_a_function_that_scipy_lacks_is_refused_by_name():
    with pytest.raises(OperatorError, match="polylog"):
        smooth(*sample(), lfda.D**2 + sp.polylog(2, -lfda.t), lam=1)
