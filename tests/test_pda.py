"""Principal differential analysis, against known equations and the lip figures."""

import pickle

import numpy as np
import pytest
import scipy
import sympy as sp
from oracle import assert_close, gauss

import lfda
from lfda import BSplineBasis, DataError, Operator, datasets, pda, penalty_matrix, smooth

T = np.linspace(0, 4, 60)


def oscillations(count, sd=0.0, seed=0, t=T):
    """Solutions of x'' + 0.6x' + 9.09x = 0."""
    phases = np.linspace(0, 2.5, count)
    x = np.exp(-0.3 * t)[:, None] * np.cos(3 * t[:, None] + phases)
    return x + sd * np.random.default_rng(seed).standard_normal(x.shape)


def airy(t):
    """Solutions of x'' + t·x = 0."""
    first, _, second, _ = scipy.special.airy(-t)
    return np.column_stack([first, second, first - 2 * second])


@pytest.fixture(scope="module")
def lip():
    data = datasets.load("lip")
    return smooth(data.t, data.y, 4, lam=1e-12, basis=BSplineBasis(breaks=data.t, order=6))


def test_lip_with_constant_coefficients(lip):
    result = pda(lip, order=2)
    np.testing.assert_allclose(result.beta(0.1), [441.25, 1.489], rtol=2e-3)
    assert result.r2 == pytest.approx(0.661, abs=1e-3)


def test_lip_with_varying_coefficients(lip):
    result = pda(lip, order=2, basis=BSplineBasis((0, 0.35), 21))
    expected = [[519.4, 6.610], [-89.45, 3.269], [418.6, -8.323]]
    np.testing.assert_allclose(result.beta([0.1, 0.2, 0.3]), expected, rtol=0.01)
    assert result.r2 == pytest.approx(0.961, abs=1e-3)
    assert result.se([0.1, 0.2, 0.3]).shape == (3, 2)


def test_the_lip_operator_smooths_the_lip_data(lip):
    data = datasets.load("lip")
    L = pda(lip, order=2, basis=BSplineBasis((0, 0.35), 21)).operator
    learned, plain = (smooth(data.t, data.y, one, lam=np.inf).sse.sum() for one in (L, 2))
    assert learned < plain / 5


def test_coefficients_are_the_regression_of_the_highest_derivative_on_the_rest():
    fit = smooth(T, oscillations(3, 0.05), 4)
    nodes, weights = gauss(T)
    x = np.array([(np.sqrt(weights)[:, None] * fit(nodes, nu)).ravel() for nu in range(3)])
    beta, (rest,), _, _ = np.linalg.lstsq(x[:2].T, -x[2])
    result = pda(fit)
    assert_close(result.beta(1), beta, 1e-8)
    assert result.r2 == pytest.approx(1 - rest / (x[2] @ x[2]))


@pytest.mark.parametrize(("origin", "unit", "size"), [(0, 1, 1), (1.7e9, 3600, 1e-9), (0, 1e-6, 1)])
def test_a_known_equation_comes_back_in_any_units(origin, unit, size):
    result = pda(smooth(origin + unit * T, size * oscillations(1)[:, 0], 5))
    np.testing.assert_allclose(result.beta(origin) * [unit**2, unit], [9.09, 0.6], rtol=1e-3)
    assert result.r2 == pytest.approx(1, abs=1e-5)


def test_a_periodic_fit_is_analysed_over_one_period():
    t = np.linspace(0.3, 20, 150)
    result = pda(smooth(t, 2 + np.sin(2 * t), 5, period=np.pi), order=3)
    np.testing.assert_allclose(result.beta(0), [0, 4, 0], atol=1e-3)


def test_curves_with_their_own_times():
    t = np.random.default_rng(0).uniform(0, 4, (3, 50))
    y = [oscillations(3, 1e-3, t=own)[:, j] for j, own in enumerate(t)]
    fit = smooth(t.ravel(), np.ravel(y), 4, group=np.repeat([0, 1, 2], 50))
    np.testing.assert_allclose(pda(fit).beta(1), [9.09, 0.6], rtol=0.03)


@pytest.mark.parametrize("origin", [0, 2000])
@pytest.mark.parametrize(
    "make",
    [
        lambda domain: BSplineBasis(domain, 6),
        lambda domain: lfda.PolynomialBasis(domain, 3),
        lambda domain: lfda.SymbolicBasis(["1", f"t - {domain[0]}"], domain),
    ],
    ids=["splines", "polynomials", "symbolic"],
)
def test_a_varying_operator_is_recovered_and_goes_back_into_the_library(make, origin):
    t, x, domain = origin + T, airy(T), (origin, origin + 4)
    result = pda(smooth(t, x, 5), basis=make(domain))
    assert_close(result.beta(t), np.column_stack([T, 0 * T]), 2e-3)
    L = result.operator
    assert_close(smooth(t, x, L, lam=np.inf).fitted, x, 1e-3)
    solutions = L.fundamental(domain)(t)
    assert_close(solutions @ np.linalg.lstsq(solutions, x)[0], x, 1e-3)
    basis = BSplineBasis(domain, 7)
    expected = penalty_matrix(f"D^2 + t - {origin}", basis)
    assert_close(penalty_matrix(L, basis), expected, 1e-3)


@pytest.mark.parametrize(
    "basis",
    [None, BSplineBasis((0, 4), 5), BSplineBasis((0, 4), 3, 1), lfda.FourierBasis((0, 4), 3)],
    ids=["constant", "splines", "steps", "fourier"],
)
def test_the_operator_has_the_coefficients_that_beta_gives(basis):
    result = pda(smooth(T, oscillations(4, 0.02), 4), basis=basis)
    L, at = result.operator, [0, 0.7, 2.1, 4]
    values = [[sp.N(beta.subs(lfda.t, s)) for beta in L.coefficients[:2]] for s in at]
    assert_close(values, result.beta(at), 1e-9)
    assert Operator(str(L)) == L
    assert pickle.loads(pickle.dumps(result)).operator == L


@pytest.mark.parametrize("count", [1, 3, 5, 12])
def test_standard_errors_match_the_spread_in_simulation(count):
    """From five curves on, they stand for a population, so each sample draws its own."""
    rng = np.random.default_rng(0)
    population = oscillations(2000, 0.03)
    samples = [
        rng.choice(population, count, axis=1) if count >= 5 else oscillations(count, 0.03, seed)
        for seed in range(60)
    ]
    results = [pda(smooth(T, y, 4, lam=1e-5)) for y in samples]
    spread = np.std([result.beta(1) for result in results], axis=0, ddof=1)
    se = np.sqrt(np.mean([result.se(1) ** 2 for result in results], axis=0))
    np.testing.assert_allclose(se, spread, rtol=0.3)


def test_standard_errors_of_varying_coefficients_match_the_spread_in_simulation():
    basis, at = lfda.PolynomialBasis((0, 4), 2), [1, 3]
    results = [
        pda(smooth(T, oscillations(2, 0.03, seed), 4, lam=1e-5), basis=basis) for seed in range(50)
    ]
    spread = np.std([result.beta(at) for result in results], axis=0, ddof=1)
    np.testing.assert_allclose(np.mean([r.se(at) for r in results], axis=0), spread, rtol=0.3)


def test_standard_errors_allow_for_a_parameter_that_the_smoother_estimated():
    fits = [smooth(T, oscillations(1, 0.03, s), "(D + a)^2 + w^2", lam=np.inf) for s in range(12)]
    results = [pda(fit) for fit in fits]
    spread = np.std([result.beta(1) for result in results], axis=0, ddof=1)
    np.testing.assert_allclose(np.mean([r.se(1) for r in results], axis=0), spread, rtol=0.5)


def test_a_fit_with_a_shape_is_analysed():
    y = np.exp(-T) + 0.002 * np.random.default_rng(0).standard_normal(60)
    assert pda(smooth(T, y, 3, shape="decreasing"), 1).beta(1) == pytest.approx([1], abs=0.02)


@pytest.mark.parametrize(
    ("y", "L", "order"),
    [(0 * T, 4, 2), (1 + 0 * T, 4, 2), (np.exp(-T), "D^3*(D + 1)", 2), (np.sin(T), 1, 2)],
    ids=["zero", "constant", "order too high", "curve too rough"],
)
def test_curves_that_do_not_determine_the_operator_are_refused(y, L, order):
    with pytest.raises(DataError, match="order"):
        pda(smooth(T, y, L), order)


@pytest.mark.parametrize(
    "options",
    [{"order": 0}, {"order": 1.5}, {"basis": 5}, {"basis": BSplineBasis((5, 6), 4)}],
    ids=["zero", "fraction", "number", "elsewhere"],
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(DataError):
        pda(smooth(T, oscillations(2, 0.01), 4), **options)


def test_raw_data_are_refused():
    with pytest.raises(DataError, match="smooth"):
        pda(oscillations(2))
