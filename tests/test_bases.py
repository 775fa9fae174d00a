"""The values of each basis against scipy's, and their refusals."""

import pickle

import numpy as np
import pytest
import scipy
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lfda
from lfda import BSplineBasis, DataError, FourierBasis, PolynomialBasis, SymbolicBasis, t

BASES = [
    BSplineBasis((1, 3), 7),
    BSplineBasis(breaks=[1, 1.5, 1.5, 2.25, 3], order=5),
    BSplineBasis((1, "pi"), 6, periodic=True),
    FourierBasis((1, 3), 4, period=5),
    PolynomialBasis((1, 3), 5),
    SymbolicBasis(["1", "log(t)", "sin(3*t)"], (1, 3)),
]


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.integers(1, 7), st.lists(st.integers(1, 19), max_size=6), st.sampled_from([0, 2000]))
def test_bsplines_match_scipy(order, inner, origin):
    inner = sorted(at for i, at in enumerate(inner) if inner[:i].count(at) < order)
    basis = BSplineBasis(breaks=origin + np.array([0, *inner, 20]) / 8, order=order)
    knots = origin + np.array([0] * order + inner + [20] * order) / 8
    splines = scipy.interpolate.BSpline(knots, np.eye(order + len(inner)), order - 1)
    times = origin + np.linspace(0, 2.5, 41)
    for nu in range(order + 1):
        expected = splines(times, nu)
        assert_allclose(basis(times, nu), expected, 0, 1e-13 * np.abs(expected).max())


@pytest.mark.parametrize("breaks", [np.linspace(0, 1, 6), [0, 0.1, 0.3, 0.3, 0.8, 1]])
def test_periodic_bsplines_join_smoothly_and_sum_to_one(breaks):
    basis, times = BSplineBasis(breaks=breaks, periodic=True), np.linspace(0.01, 0.99, 23)
    assert basis.size == 5
    assert_allclose(basis(times).sum(axis=1), 1, 1e-14)
    assert_allclose(basis(times - 3), basis(times), 0, 1e-13)
    for nu in range(3):
        assert_allclose(basis(1 - 1e-13, nu), basis(0, nu), 0, 1e-8)


def test_fourier_functions_have_their_phase_from_zero():
    times, omega = np.linspace(1, 4, 9), 2 * np.pi / 5
    waves = [f(k * omega * times) for k in (1, 2) for f in (np.sin, np.cos)]
    expected = np.column_stack([np.full(9, 0.5**0.5), *waves]) * (2 / 5) ** 0.5
    assert_allclose(FourierBasis((1, 4), 5, period=5)(times), expected, 0, 1e-14)


def test_polynomials_are_legendres():
    times = np.linspace(2, 6, 9)
    expected = scipy.special.eval_legendre(np.arange(6), (times[:, None] - 4) / 2)
    assert_allclose(PolynomialBasis((2, 6), 6)(times), expected, 0, 1e-14)


@pytest.mark.parametrize("basis", BASES, ids=repr)
def test_symbolic_pieces_have_the_same_values_and_derivatives(basis):
    for start, end, functions in basis.pieces():
        at = (2 * start + end) / 3
        for nu in range(3):
            expected = np.zeros(basis.size)
            for j, function in functions:
                expected[j] = sp.diff(function, t, nu).subs(t, at)
            assert_allclose(basis(float(at), nu), expected, 0, 1e-12)


@pytest.mark.parametrize("basis", BASES, ids=repr)
def test_shapes_and_pickles(basis):
    assert basis([]).shape == (0, len(basis))
    assert basis(np.full((2, 3), 2)).shape == (2, 3, len(basis))
    assert_allclose(pickle.loads(pickle.dumps(basis))([1, 2]), basis([1, 2]), 0, 0)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: BSplineBasis((0, 1), 8)(3), r"domain \[0, 1\]"),
        (lambda: BSplineBasis((0, 1), 3), "from 4"),
        (lambda: BSplineBasis(breaks=[0, 2, 1]), "increasing"),
        (lambda: BSplineBasis(breaks=[0, 1, 1, 1, 2], order=2), "repeated"),
        (lambda: BSplineBasis((0, 2), breaks=[0, 1]), "start and end"),
        (lambda: BSplineBasis(size=9, breaks=[0, 1, 2]), "give 5"),
        (lambda: FourierBasis((0, 1), 3, period="T"), "number"),
        (lambda: PolynomialBasis(3, 4), "two numbers"),
    ],
)
def test_refusals_name_the_cause(build, words):
    with pytest.raises(DataError, match=words):
        build()


def test_dependent_functions_are_no_basis():
    with pytest.raises(lfda.DependentTargetsError, match="drop 1"):
        SymbolicBasis("sin(t)^2, cos(t)^2, 1", (0, 1))
