import numpy as np
import pandas as pd
import pytest
import skfda
from numpy.testing import assert_allclose
from oracle import assert_close
from skfda import FDataGrid
from skfda.misc.operators import LinearDifferentialOperator
from skfda.misc.regularization import L2Regularization
from skfda.ml.regression import LinearRegression
from skfda.preprocessing.dim_reduction import FPCA
from skfda.preprocessing.smoothing import BasisSmoother
from skfda.representation import basis as theirs
from sklearn.base import clone

from lfda import BSplineBasis, DataError, FourierBasis, PolynomialBasis, smooth
from lfda.interop import (
    OperatorRegularization,
    from_fdatagrid,
    from_skfda_basis,
    to_fdatabasis,
    to_fdatagrid,
)

T, FINE = np.linspace(1, 7, 30), np.linspace(1, 7, 101)
Y = np.sin(T)[:, None] + 0.1 * np.random.default_rng(0).standard_normal((30, 5))
GRID = FDataGrid(Y.T, T)
BASES = [
    theirs.BSplineBasis((1, 7), 10, 5),
    theirs.BSplineBasis(knots=[1, 2, 2, 5, 7]),
    theirs.FourierBasis((1, 7), 7, period=8),
    theirs.MonomialBasis(domain_range=(1, 7), n_basis=5),
    theirs.ConstantBasis((1, 7)),
]


@pytest.mark.parametrize("values", [Y.T[..., None], np.stack([Y.T, 2 * Y.T], axis=-1)])
def test_a_grid_survives_the_round_trip(values):
    back = to_fdatagrid(smooth(*from_fdatagrid(FDataGrid(values, T)), lam=0))
    assert_allclose(back.data_matrix, values, atol=1e-9)
    assert_allclose(back.grid_points[0], T)


def test_any_fit_gives_a_grid():
    fit = smooth(T, Y[:, 0], "D^2 + 1")
    assert_allclose(to_fdatagrid(fit, FINE, nu=1).data_matrix[0, :, 0], fit(FINE, 1))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"L": 3},
        {"period": 6.5},
        {"L": "D^2 + 1", "basis": BSplineBasis((1, 7), 12)},
        {"basis": BSplineBasis((0, 8), 12, periodic=True)},
        {"basis": FourierBasis((1, 7), 7, period=8)},
        {"basis": FourierBasis((1, 7), 6)},
        {"basis": PolynomialBasis((1, 7), 9)},
    ],
    ids=str,
)
@pytest.mark.parametrize("y", [Y[:, 0], Y.T], ids=["one", "rows"])
def test_an_fdatabasis_is_the_same_curve(options, y):
    fit = smooth(T, y, axis=-1, lam=0.1, **options)
    assert_allclose(to_fdatabasis(fit)(FINE)[..., 0], np.atleast_2d(fit(FINE)), atol=1e-9)


def test_names_and_periods_are_kept():
    fit = smooth(pd.DataFrame(Y, T, list("abcde")), period=6.5)
    converted = to_fdatabasis(fit)
    assert converted.sample_names == tuple("abcde")
    assert_allclose(converted(FINE + 20)[..., 0], fit(FINE + 20).T, atol=1e-9)


@pytest.mark.parametrize("basis", BASES, ids=lambda basis: type(basis).__name__)
def test_bases_hold_the_same_functions(basis):
    assert_allclose(from_skfda_basis(basis)(FINE), basis(FINE)[..., 0].T, atol=1e-12)


@pytest.mark.parametrize("basis", BASES[:4], ids=lambda basis: type(basis).__name__)
@pytest.mark.parametrize("L", ["3*D^2", "t*D^2 + D"])
def test_scikit_fda_smooths_with_our_penalty(basis, L):
    regularization = OperatorRegularization(L, regularization_parameter=0.1)
    smoother = clone(BasisSmoother(basis, regularization=regularization, return_basis=True))
    ours = smooth(T, Y, L, lam=0.1, basis=from_skfda_basis(basis))
    assert_allclose(smoother.fit_transform(GRID).coefficients, ours.coefficients.T, atol=1e-7)


def test_principal_components_can_be_regularized():
    curves = to_fdatabasis(smooth(T, Y, lam=0.01))
    roughness = OperatorRegularization(2).penalty_matrix(curves.basis)
    plain, smoothed = (
        FPCA(1, regularization=regularization).fit(curves).components_.coefficients[0]
        for regularization in (None, OperatorRegularization(2, regularization_parameter=10))
    )
    assert smoothed @ roughness @ smoothed < 0.1 * plain @ roughness @ plain


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: from_fdatagrid(FDataGrid(np.zeros((1, 2, 2)), [[0, 1], [0, 1]])), "one argument"),
        (lambda: from_fdatagrid(Y), "expected an FDataGrid"),
        (lambda: to_fdatabasis(smooth(T, Y, "D^2 + 1")), "not a power of D.*to_fdatagrid"),
        (
            lambda: to_fdatabasis(smooth(T, Y, basis=FourierBasis((1, 7)), unpenalized=["t"])),
            "unpen",
        ),
        (lambda: to_fdatagrid(smooth(T, Y), [2, 1]), "increasing"),
        (lambda: OperatorRegularization(2).penalty_matrix(GRID), "not a FDataGrid"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(DataError, match=message):
        call()


def test_the_regularization_serves_scikit_fdas_regression():
    rng, basis = np.random.default_rng(0), skfda.representation.basis.BSplineBasis(n_basis=6)
    X, y = skfda.FDataBasis(basis, rng.normal(size=(20, 6))), rng.normal(size=20)
    ours, theirs = (
        LinearRegression(regularization=one).fit(X, y).coef_[0].coefficients
        for one in (OperatorRegularization(2), L2Regularization(LinearDifferentialOperator(2)))
    )
    assert_close(ours, theirs, 1e-7)
