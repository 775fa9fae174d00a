"""Penalty matrices, and the penalty of one function."""

import json
from itertools import pairwise
from pathlib import Path

import mpmath
import numpy as np
import pytest
import scipy
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import lfda
from lfda import BSplineBasis, D, FourierBasis, Operator, penalty, penalty_matrix, t

CASES = json.loads((Path(__file__).parent / "reference" / "penalty_matrices.json").read_text())
w = sp.Symbol("w", real=True)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=25)
bases = st.sampled_from(
    [
        BSplineBasis((1, 3), 7),
        BSplineBasis(breaks=[1, 1.5, 1.5, 2.25, 3], order=4),
        BSplineBasis(breaks=[1, 1.2, 1.5, 2, 2.5, 3], periodic=True),
        FourierBasis((1, 3), 5),
        FourierBasis((1, 3), 4, period=5),
        lfda.PolynomialBasis((1, 3), 6),
        lfda.SymbolicBasis(["1", "t^2", "exp(-t)"], (1, 3)),
    ]
)


def operators(*coefficients):
    lower = st.lists(st.sampled_from(coefficients), max_size=2)
    return st.builds(lambda betas, top: Operator([*betas, top]), lower, st.sampled_from([1, -2, t]))


def assert_close(R, expected, tolerance):
    expected = np.array(expected, float)
    np.testing.assert_allclose(np.array(R, float), expected, 0, tolerance * np.abs(expected).max())


@pytest.mark.parametrize("options", [{}, {"method": "gauss"}, {"method": "exact"}], ids=str)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["basis"])
def test_reference_matrices(case, options):
    basis = getattr(lfda, case["basis"])(**case["arguments"])
    R, expected = penalty_matrix(case["coefficients"], basis, **options), np.array(case["R"])
    # Each entry is judged against its own row and column, so that small ones count too.
    sizes = np.sqrt(np.diag(expected) + 1e-15 * expected.max())
    assert (np.abs(R - expected) <= 1e-11 * np.outer(sizes, sizes)).all()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["basis"])
def test_reference_matrices_in_sympy(case):
    basis = getattr(lfda, case["basis"])(**case["arguments"])
    R = penalty_matrix(case["coefficients"], basis, symbolic=True)
    assert not R.has(sp.Float)
    assert_close(R.evalf(30), case["R"], 1e-14)


@seeded
@given(operators(0, 1, -0.5, t, 1 / t, sp.sin(3 * t)), bases, st.integers(0, 99))
def test_the_matrix_is_the_quadratic_form_of_the_penalty(L, basis, seed):
    R, c = penalty_matrix(L, basis), np.random.default_rng(seed).normal(size=basis.size)
    assert (R == R.T).all()
    assert np.linalg.eigvalsh(R).min() >= -1e-13 * R.max()
    assert_close(penalty_matrix(-3 * L, basis), 9 * R, 1e-13)
    assert_close(penalty_matrix(L, basis, sparse=True).toarray(), R, 0)
    betas = sp.lambdify(t, L.coefficients)

    def square(times):
        return sum(beta * (basis(times, nu) @ c) for nu, beta in enumerate(betas(times))) ** 2

    pieces = pairwise(np.unique(getattr(basis, "breaks", basis.domain)))
    integral = sum(scipy.integrate.fixed_quad(square, *piece, n=50)[0] for piece in pieces)
    assert c @ R @ c == pytest.approx(integral, rel=1e-11)


@seeded
@given(operators(0, 1, -0.5, t), bases)
def test_exact_and_quadrature_agree(L, basis):
    assert_close(penalty_matrix(L, basis, "gauss"), penalty_matrix(L, basis, "exact"), 1e-12)


@seeded
@given(
    st.sampled_from(
        [
            ("1, t, t^2", BSplineBasis((1, 3), 9, 5)),
            ("t, t^3", BSplineBasis(breaks=[1, 1.1, 2, 2, 3])),
            ("1, sin(pi*t), cos(pi*t)", FourierBasis((1, 3), 7)),
            ("1, log(t)", lfda.SymbolicBasis("1 + t, t, log(t)", (1, 3))),
        ]
    ),
    st.integers(0, 99),
)
def test_null_functions_in_the_basis_cost_nothing(case, seed):
    (targets, basis), times = case, np.linspace(1, 3, 40)
    values = lfda.SymbolicBasis(targets, (1, 3))(times)
    y = values @ np.random.default_rng(seed).normal(size=values.shape[1])
    c, R = np.linalg.lstsq(basis(times), y)[0], penalty_matrix(lfda.annihilator(targets), basis)
    assert abs(c @ R @ c) < 1e-14 * R.max() * (c @ c)


@pytest.mark.parametrize(("method", "order"), [("trapezoid", 2), ("simpson", 4)])
@pytest.mark.parametrize(
    ("L", "basis"),
    [
        ("D^2 + 1/t*D", lfda.PolynomialBasis((1, 2), 6)),
        ("D^2 + D", BSplineBasis((1, 2), 8)),
        ("D^2 + 1/t*D + 1", BSplineBasis((1, 2), 7, order=3)),
        ("D^2 + D", BSplineBasis(breaks=[1, 1.2, 1.2, 1.6, 2])),
        ("D + step(t - 1.4)", lfda.PolynomialBasis((1, 2), 5)),
    ],
    ids=["smooth", "kinks", "jumps", "repeated break", "step in L"],
)
def test_convergence_orders(L, basis, method, order):
    R = penalty_matrix(L, basis)
    errors = [np.abs(penalty_matrix(L, basis, method, points=n) - R).max() for n in (161, 321)]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.05)


def test_uneven_grids_follow_scipy():
    basis, grid = BSplineBasis((0, 1), 6), np.linspace(0, 1, 31) ** 2
    products = np.einsum("ij,ik->jki", basis(grid, 2), basis(grid, 2))
    for method in ("trapezoid", "simpson"):
        expected = getattr(scipy.integrate, method)(products, x=grid)
        assert_close(penalty_matrix(2, basis, method, points=grid), expected, 1e-13)


@pytest.mark.parametrize(
    ("L", "basis"),
    [
        (D**3 + w**2 * D, BSplineBasis((0, "pi"), 6, 5)),
        (D**3 + w**2 * D, FourierBasis((0, 365), 7)),
        (D + w * sp.Heaviside(t - 0.3), BSplineBasis((0, 1), 3, 2)),
        (D**2 + w * t, FourierBasis((0, 1), 3, period=3)),
        (D**2 + w / t * D, BSplineBasis((1, 3), 5, periodic=True)),
        (D**2 + w / t * D, BSplineBasis((-3, -1), 5)),
    ],
    ids=str,
)
def test_a_symbolic_matrix_is_a_polynomial_in_its_parameter(L, basis):
    R = penalty_matrix(L, basis, symbolic=True)
    assert all(entry.is_polynomial(w) for entry in R)
    assert_close(
        R.subs(w, sp.Rational(7, 10)).evalf(30), penalty_matrix(L.subs(w=0.7), basis), 1e-12
    )


def test_a_basis_whose_images_have_poles():
    powers = np.array([0.6, 0.75, 2])
    R = penalty_matrix(1, lfda.SymbolicBasis([t**p for p in powers], (0, 1)))
    assert_close(R, np.outer(powers, powers) / (np.add.outer(powers, powers) - 1), 1e-11)
    with pytest.raises(lfda.SingularOperatorError, match="infinite"):
        penalty_matrix(1, lfda.SymbolicBasis("1, t^0.25", (0, 1)))


def test_a_large_local_basis_is_banded():
    R = penalty_matrix(lfda.harmonic(365), BSplineBasis((0, 365), 30_000, 6), sparse=True)
    assert R.nnz == 11 * 30_000 - 30


@pytest.mark.parametrize(
    ("L", "options", "words"),
    [
        (4, {}, "order 5 or more"),
        ("D + w", {}, "needs a value"),
        ("D + 1/t", {}, "singular at t = 0"),
        ("D + w/t", {"symbolic": True}, "singular at t = 0"),
        ("D + exp(sin(t))", {"method": "exact"}, "no closed form"),
        (2, {"method": "romberg"}, "one of"),
        (2, {"points": 11}, "points="),
        (2, {"method": "simpson", "points": 10}, "odd"),
        (2, {"method": "trapezoid", "points": [0, 0.5]}, "end"),
    ],
)
def test_refusals_name_the_cause(L, options, words):
    with pytest.raises((lfda.OperatorError, lfda.DataError), match=words):
        penalty_matrix(L, BSplineBasis((0, 1), 5), **options)


@pytest.mark.parametrize(
    ("L", "f", "domain", "expected"),
    [
        (2, "t^3", (0, 1), 12),
        (2, "sin(w*t)", (0, "pi/w"), sp.pi * w**3 / 2),
        (2, "abs(t)^3", (-1, 1), 24),
        (2, "t^1.75", (0, 1), sp.Rational(441, 128)),
        (1, "t*log(t)", (0, 1), 1),
        (1, "exp(t)", (0, 1000), (sp.exp(2000) - 1) / 2),
        ("D^2 + 1/(2*t)*D", "sqrt(t)", (0, 1), 0),
    ],
)
def test_the_penalty_of_a_function_in_closed_form(L, f, domain, expected):
    assert penalty(L, f, domain) == expected


@pytest.mark.parametrize(
    ("f", "domain", "expected"),
    [
        (
            "t^(-1/4)*exp(t^3)",
            (0, 1),
            lambda: mpmath.quad(lambda u: 2 * mpmath.exp(2 * u**6), [0, 1]),
        ),
        ("(1 - t^2)^(-1/4)", (-1, 1), lambda: np.pi),
        ("(t - 2000.1)^(-0.49)", (2000.1, 2001.1), lambda: 50),
        ("1/(2 + cos(t))", (0, "2*pi"), lambda: 4 * np.pi / 3**1.5),
        ("exp(-1e4*(t - 500.1)^2)", (0, 1000), lambda: (np.pi / 2e4) ** 0.5),
    ],
)
def test_poles_branch_cuts_and_narrow_peaks(f, domain, expected):
    assert float(penalty(0, f, domain)) == pytest.approx(float(expected()), rel=1e-12)


@pytest.mark.parametrize(
    ("f", "domain"), [("t^1.5", (0, 1)), ("abs(t)", (-1, 1)), ("1/t", (-1, 2)), ("a/t", (-1, 2))]
)
def test_an_infinite_penalty_is_refused(f, domain):
    with pytest.raises(lfda.OperatorError, match="infinite"):
        penalty(2, f, domain)
