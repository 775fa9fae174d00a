"""The exact fit against the reference values and the reproducing-kernel oracle."""

import math

import numpy as np
import pytest
import scipy
from oracle import (
    DenseFit,
    Kernel,
    KernelFit,
    assert_close,
    assert_same_limits,
    assert_same_statistics,
    fine_splines,
    gauss,
    reference_fits,
    sample,
)

import lfda
from lfda import D, DataError, smooth

CASES = reference_fits()
FITS = [
    pytest.param(case, fit, id=f"{case['name']}, λ={fit['lam']:g}")
    for case in CASES
    for fit in case["fits"]
]
TAU = 2 * np.pi
OPERATORS = {
    "D": Kernel([0]),
    "D + 3": Kernel([-3]),
    "D^2": Kernel([0, 0]),
    "3*(D - 2)^2": Kernel([2, 2], lead=3),
    "D^2 + 2*D + 37": Kernel([-1 + 6j, -1 - 6j]),
    "D^3 + 25*D": Kernel([0, 5j, -5j]),
    "(D^2 + 16)^2": Kernel([4j, -4j] * 2),
    "(D + 1)*(D + 1.000001)*D^2": Kernel([-1, -1.000001, 0, 0]),
    "D^2 - 2/t^2": Kernel([2, -1], power=-2),
    "t^2*D^2 + t*D + 9": Kernel([3j, -3j], power=0),
    "t*D^3 + D^2": Kernel([0, 1, 1], power=-2),
}


def reference(case, lam):
    period = case.get("period")
    return smooth(case["t"], case["y"], case["operator"], lam=lam, w=case["weights"], period=period)


@pytest.mark.parametrize(("case", "expected"), FITS)
def test_reference_fit_leverage_df_and_scores(case, expected):
    fit = reference(case, expected["lam"])
    for name in ("fitted", "leverage", "df"):
        assert_close(getattr(fit, name), expected[name], 1e-10)
    for name in ("sse", "gcv", "cv"):
        assert_close(getattr(fit, name), expected[name], 1e-8)
    # At the largest λ, Lx is so small that rounding L's coefficients shows in it.
    assert_close(fit.penalty, expected["penalty"], 1e-6 if expected["lam"] > 1e15 else 1e-8)
    for nu, values in enumerate(expected["derivatives"]):
        assert_close(fit(case["at"], nu), values, 1e-9)


@pytest.mark.parametrize("kind", ["sampling", "posterior"])
@pytest.mark.parametrize(
    ("case", "expected"), [fit for fit in FITS if "se_sampling" in fit.values[1]]
)
def test_reference_standard_errors(case, expected, kind):
    fit = reference(case, expected["lam"])
    for nu, values in enumerate(expected[f"se_{kind}"]):
        np.testing.assert_allclose(fit.band(case["at"], nu, kind=kind).se / fit.sigma, values, 1e-6)


@pytest.mark.parametrize(
    ("index", "kernel"),
    [
        (4, Kernel([-0.2 + 2j, -0.2 - 2j])),
        (7, Kernel([2, -1], power=0)),
        (8, Kernel([0, 1j * TAU / 365, -1j * TAU / 365], period=365)),
    ],
    ids=["constant", "variable", "periodic"],
)
def test_the_oracle_itself_meets_the_reference(index, kernel):
    case = CASES[index]
    expected = case["fits"][1]
    oracle = KernelFit(case["t"], case["y"], kernel, expected["lam"], case["weights"])
    for name in ("fitted", "leverage", "df", "sse", "gcv", "cv", "penalty"):
        assert_close(getattr(oracle, name), expected[name], 1e-11)
    assert_close(oracle(case["at"], 1), expected["derivatives"][1], 1e-11)


@pytest.mark.parametrize("lam", [1e-9, 1e-3, 1e5])
@pytest.mark.parametrize("L", OPERATORS)
def test_statistics_derivatives_and_limits_match_the_oracle(L, lam):
    t, y = sample(12, span=(1, 2.5))
    t[5], w = t[4], np.linspace(0.5, 3, 12)
    at = np.array([0.8, 1.03, 1.77, 2.41, 2.9])
    fit, oracle = smooth(t, y, L, lam=lam, w=w), KernelFit(t, y, OPERATORS[L], lam, w)
    assert_same_statistics(fit, oracle)
    assert_close(fit.smoother_matrix(), oracle.S)
    m = fit.operator.order
    for nu in range(2 * m):
        assert_close(fit(at, nu), oracle(at, nu), 1e-9 if nu < m else 1e-7)
    for nu in {0, m - 1}:
        assert_same_limits(fit, oracle, at, nu)


@pytest.mark.parametrize("lam", [0, 1e-300, 1e300, np.inf])
@pytest.mark.parametrize("L", ["D + 3", "D^2", "D^3 + 25*D", "D^2 - 2/t^2"])
def test_the_ends_of_the_range_of_lambda_match_the_oracle(L, lam):
    t, y = sample(10, span=(1, 2.5))
    t[5], at = t[4], np.array([0.8, 1.03, 1.77, 2.9])
    fit, oracle = smooth(t, y, L, lam=lam), KernelFit(t, y, OPERATORS[L], lam if lam > 1 else 0)
    assert_same_statistics(fit, oracle)
    assert_close(fit(at, 1), oracle(at, 1))


@pytest.mark.parametrize(
    ("L", "roots", "lam"),
    [
        (D**6, [0] * 6, 1e-9),
        (D**12, [0] * 12, 1e-34),
        (D**12, [0] * 12, 1e-24),
        (
            D**2 * math.prod(D**2 + k**2 for k in (4, 8, 12, 16, 20)),
            [0, 0, *(sign * k * 1j for k in (4, 8, 12, 16, 20) for sign in (1, -1))],
            1e-36,
        ),
    ],
    ids=["D^6", "D^12 rough", "D^12 smooth", "five tones"],
)
def test_high_orders_match_the_oracle(L, roots, lam):
    t, y = sample(20)
    at = np.array([0.03, 0.48, 0.91])
    fit, oracle = smooth(t, y, L, lam=lam), KernelFit(t, y, Kernel(roots), lam)
    assert_same_statistics(fit, oracle, 1e-8)
    for nu in (0, 1, L.order - 1, L.order, 2 * L.order - 1):
        assert_close(fit(at, nu), oracle(at, nu), 1e-8 if nu < L.order else 1e-6)
    assert_same_limits(fit, oracle, at)


@pytest.mark.parametrize(
    ("L", "roots", "lam", "gap"),
    [
        ("D + 40", [-40], 1e-2, 10),
        ("D - 40", [40], 1e-2, 10),
        ("D^2 - 900", [30, -30], 1e-5, 12),
        ("D*(D + 50)", [0, -50], 1e-4, 8),
        ("D^3 - 400*D", [0, 20, -20], 1e-7, 15),
        ("(D + 20)^2 + 10000", [-20 + 100j, -20 - 100j], 1e-6, 15),
        ("D^2 + 10^6", [1000j, -1000j], 1e-6, 1e4),
        ("D^3 + 400*D", [0, 20j, -20j], 1e-6, 1e5),
        ("D^4", [0] * 4, 1e-9, 1e4),
    ],
)
def test_stiff_and_fast_operators_cross_a_long_gap(L, roots, lam, gap):
    t, y = sample(12)
    t[6:] += gap
    at = np.array([0.2, t[5] + 0.02, gap / 2, t[6] - 0.03, gap + 0.9])
    fit, oracle = smooth(t, y, L, lam=lam), KernelFit(t, y, Kernel(roots), lam)
    assert_same_statistics(fit, oracle, 1e-7)
    assert_close(fit(at), oracle(at), 1e-7)
    assert_same_limits(fit, oracle, at[1:4], tolerance=1e-5)


UNEVEN = {
    "geometric": (np.logspace(-5, 2, 16), "D^3", Kernel([0] * 3), 1e-12),
    "stray last time": (np.r_[sample(15)[0], 1e5], "D^3", Kernel([0] * 3), 1e-6),
    "stray first time": (np.r_[-1e5, sample(15)[0]], "D^3", Kernel([0] * 3), 1e-6),
    "short arc of a period": (sample(16)[0], "D^3", Kernel([0] * 3, period=300), 1e-6),
    "near a pole": (np.logspace(-6, 3, 16), "D^2 + 1/t*D", Kernel([0, 0], power=-2), 1e-2),
    "chirp": (
        np.linspace(1, 9, 16),
        "t^2*D^2 + t*D + 250000",
        Kernel([500j, -500j], power=0),
        1e-7,
    ),
    "nearly polynomial": (sample(16)[0], "D^3 + 1e-12*D", Kernel([0, 1e-6j, -1e-6j]), 1e-5),
}


@pytest.mark.parametrize("name", UNEVEN)
def test_scales_that_differ_by_many_magnitudes_match_the_oracle(name):
    (t, L, kernel, lam), y = UNEVEN[name], sample(16)[1]
    at = (t[1:] + t[:-1])[1::4] / 2
    fit, oracle = smooth(t, y, L, lam=lam, period=kernel.period), KernelFit(t, y, kernel, lam)
    assert_same_statistics(fit, oracle, 1e-8)
    assert_close(fit(at, 1), oracle(at, 1), 1e-8)
    assert_same_limits(fit, oracle, at)


def test_interpolation_through_a_near_tie_matches_the_oracle():
    t, y = sample(16)
    t[5] = t[4] + 1e-9
    fit, oracle, at = smooth(t, y, lam=0), KernelFit(t, y, Kernel([0, 0]), 0), t[4::4] + 5e-10
    for nu in range(2):
        assert_close(fit(at, nu), oracle(at, nu), 1e-6)
    at = at[1:]  # inside the near tie itself, the rest is a documented limit
    assert_close(fit(at, 2), oracle(at, 2), 1e-6)
    se = fit.band(at, kind="sampling", cov=1.0).se
    assert_close(se**2, np.diag(oracle.sampling(at)), 1e-5)


def test_a_coefficient_with_a_step_matches_a_fine_spline_fit():
    t, y = sample(16)
    breaks, betas = np.r_[t, 0.37], [0, lambda s: 9.0 * (s > 0.37), 1]
    fit = smooth(t, y, "D^2 + 9*Heaviside(t - 0.37)*D", lam=1e-3)
    assert_same_statistics(fit, DenseFit(t, y, fine_splines(breaks, 2), breaks, betas, 1e-3))


def test_a_decay_over_a_billion_time_constants_leaves_the_points_independent():
    t, y = np.arange(6) * 1e6, np.array([1.0, -2, 3, 4, 0.5, 2])
    fit = smooth(t, y, "D + 1000", lam=1e-3)
    assert_close(fit.fitted, np.r_[y[0], y[1:] / 3])


@pytest.mark.parametrize(
    ("L", "betas"),
    [
        ("D^2 + 9*t", [lambda t: 9 * t, 0, 1]),
        ("(2 + sin(3*t))*D^2 + exp(t)*D", [0, np.exp, lambda t: 2 + np.sin(3 * t)]),
        ("D^3 + tanh(4*t - 4)*D^2 + 1", [1, 0, lambda t: np.tanh(4 * t - 4), 1]),
    ],
)
def test_operators_with_no_closed_null_space_match_a_fine_spline_fit(L, betas):
    t, y = sample(16, span=(0, 2))
    at, m = np.linspace(0.01, 1.99, 9), len(betas) - 1
    fit, oracle = smooth(t, y, L, lam=1e-3), DenseFit(t, y, fine_splines(t, m), t, betas, 1e-3)
    assert_same_statistics(fit, oracle, 1e-8)
    for nu in range(m + 1):
        assert_close(fit(at, nu), oracle(at, nu), 1e-6)


@pytest.mark.parametrize("lam", [0, 1e-6, 1.0, np.inf])
@pytest.mark.parametrize(
    ("L", "roots"),
    [
        ("D", [0]),
        ("D^2", [0, 0]),
        ("D^2 + 9", [3j, -3j]),
        ("D^2 - 900", [30, -30]),
        ("D^3 + pi^2*D", [0, np.pi * 1j, -np.pi * 1j]),
    ],
)
def test_periodic_fits_over_many_periods_match_the_oracle(L, roots, lam):
    rng = np.random.default_rng(3)
    t = np.r_[rng.uniform(-40, 40, 10), 0.5, 6.5, 8]
    y, at = np.sin(np.pi * t) + rng.normal(1, 0.3, 13), np.array([-101.3, 0.01, 1.99, 55.55])
    fit = smooth(t, y, L, lam=lam, period=2)
    oracle = KernelFit(t, y, Kernel(roots, period=2), lam)
    if oracle.df < 1e-20:  # no null function is periodic, so nothing is left
        assert (fit.df, *fit(at)) == pytest.approx([0] * 5, abs=1e-10)
        return
    assert_same_statistics(fit, oracle, 1e-8)
    for nu in range(2 * len(roots)):
        expected = oracle(at, nu)
        np.testing.assert_allclose(fit(at, nu), expected, atol=1e-7 * abs(expected).max() + 1e-12)
    if lam:
        assert_same_limits(fit, oracle, at)


def test_a_periodic_integral_counts_whole_periods():
    t, y = sample(span=(0, 0.95))
    fit = smooth(t, y + 1, period=1, lam=1e-4)
    assert_close(fit.integrate(-3.2, 1000.1), 1003 * fit.integrate(0, 1) + fit.integrate(0.8, 1.1))


def test_times_that_meet_only_to_rounding_when_folded_are_tied():
    assert smooth(np.arange(100) * 0.1, sample(100)[1], period=1, lam=0).df == 10


def test_coefficients_without_the_period_are_refused():
    with pytest.raises(lfda.OperatorError, match="period"):
        smooth(*sample(), "D^2 + t*D", period=1.1)


def test_periodic_variable_coefficients_match_a_fine_fourier_fit():
    t, y = sample(14, span=(0, 0.93))
    fit = smooth(t, y, "D^4 + 20*cos(2*pi*t)*D^2", lam=1e-7, period=1)
    betas = [0, 0, lambda s: 20 * np.cos(TAU * s), 0, 1]
    basis = lfda.FourierBasis((0, 1), 201)
    assert_same_statistics(fit, DenseFit(t, y, basis, np.linspace(0, 1, 101), betas, 1e-7), 1e-8)


@pytest.mark.parametrize("L", ["D^2", "D^2 + 2*D + 37", "t*D^3 + D^2"])
def test_integrals_match_quadrature_of_the_oracle_within_and_beyond_the_data(L):
    t, y = sample(8, span=(1, 2.5))
    fit, oracle = smooth(t, y + 1, L, lam=1e-4), KernelFit(t, y + 1, OPERATORS[L], 1e-4)
    nodes, weights = gauss(np.r_[0.7, t, 3], 10)
    assert_close(fit.integrate(0.7, 3), weights @ oracle(nodes))
    assert_close(fit.integrate(3, 0.7), -weights @ oracle(nodes))


@pytest.mark.parametrize("even", [True, False])
def test_many_points_match_scipys_cubic_smoothing_spline(even):
    t, y = sample(3000, span=(0, 300))
    t = np.linspace(0, 300, 3000) if even else t
    at = np.linspace(0, 300, 777)
    expected = scipy.interpolate.make_smoothing_spline(t, y, lam=2.0)
    for nu in range(3):
        assert_close(smooth(t, y, lam=2.0)(at, nu), expected(at, nu), 1e-8)


@pytest.mark.parametrize("n", [64, 1001])
def test_an_even_periodic_grid_matches_the_aliased_fourier_gain(n):
    t, y = np.arange(n) / n, sample(n)[1]
    omega = TAU * (np.arange(n)[:, None] + n * np.arange(-300, 301))
    kernel = n * np.sum(1 / ((omega * (TAU**2 - omega**2)) ** 2 + 1e-200), axis=1)
    gain = kernel / (kernel + 1e-7)
    fit = smooth(t, y, lfda.harmonic(1), period=1, lam=1e-7)
    assert_close(fit.fitted, np.fft.ifft(gain * np.fft.fft(y)).real)
    assert_close(fit.leverage, np.full(n, gain.mean()))
    assert_close(fit.df, gain.sum())


def test_a_long_even_grid_matches_a_grid_that_is_barely_uneven():
    t, y = np.arange(5000.0), sample(5000)[1]
    nudged = t + 1e-9 * np.random.default_rng(0).standard_normal(5000)
    for L in ("D^2", "D^3 + 0.01*D"):
        assert_same_statistics(smooth(t, y, L, lam=1e5), smooth(nudged, y, L, lam=1e5), 1e-7)


def test_a_cubic_spline_of_many_random_points_has_a_sensible_df():
    rng = np.random.default_rng(0)
    t = rng.uniform(size=100_000)
    fit = smooth(t, np.sin(9 * t) + rng.normal(0, 0.1, len(t)), lam="gcv")
    assert 20 < fit.df < 60
    assert np.abs(fit.fitted - np.sin(9 * t)).mean() < 0.003


@pytest.mark.parametrize(
    ("L", "place"), [("(t - 0.4)*D^2 + 1", 0.4), ("D^2 + 1/(t - 0.75)*D", 0.75)]
)
def test_an_operator_that_is_singular_within_the_data_is_refused_with_the_place(L, place):
    with pytest.raises(lfda.SingularOperatorError, match=str(place)) as caught:
        smooth(*sample(), L)
    assert np.ravel(caught.value.at)[0] == pytest.approx(place)


def test_a_fit_is_not_continued_across_a_singular_point():
    fit = smooth(*sample(span=(1, 2)), "D^2 + 1/t*D", lam=1)
    with pytest.raises(lfda.SingularOperatorError):
        fit(-1)


def test_an_order_too_high_to_be_accurate_is_refused():
    with pytest.raises(DataError, match="at most 16"):
        smooth(*sample(30), 17)
