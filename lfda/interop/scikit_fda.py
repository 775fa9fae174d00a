"""Curves, bases and penalties to and from scikit-fda."""

from typing import Any

import numpy as np

from lfda.bases.basis import Basis
from lfda.bases.bspline import BSplineBasis
from lfda.bases.fourier import FourierBasis
from lfda.bases.symbolic import SymbolicBasis
from lfda.data.times import as_times
from lfda.data.values import Array
from lfda.errors import DataError
from lfda.interop.splines import adds_functions, to_bspline
from lfda.operators.expressions import t as variable
from lfda.penalties.matrix import penalty_matrix
from lfda.results.fit import Fit

try:
    from skfda import FDataBasis, FDataGrid
    from skfda.misc.regularization import L2Regularization
    from skfda.representation import basis as their_bases
except ImportError as error:
    raise ImportError("this needs scikit-fda: pip install scikit-fda 'multimethod<2'") from error


def from_fdatagrid(grid: FDataGrid) -> tuple[Array, Array]:
    """The times, and the values with a column for each curve: the arguments of `smooth`.

    Curves with several coordinates give values of shape (times, curves, coordinates).
    """
    if not isinstance(grid, FDataGrid):
        raise DataError(f"expected an FDataGrid, not a {type(grid).__name__}; see its to_grid()")
    if grid.dim_domain != 1:
        raise DataError(f"curves have one argument, and this FDataGrid has {grid.dim_domain}")
    values = np.array(grid.data_matrix, float).swapaxes(0, 1)
    return np.array(grid.grid_points[0], float), values[
        ..., 0
    ] if grid.dim_codomain == 1 else values


def to_fdatagrid(fit: Fit, t: Any = None, nu: int = 0) -> FDataGrid:
    """Any fit, or its derivative, at increasing times t; by default at those of the data."""
    _check_fit(fit)
    t = fit.samples.clock.outward(np.unique(fit.samples.t)) if t is None else t
    times = as_times(t)
    if times.ndim != 1 or not (np.diff(times) > 0).all():
        raise DataError("an FDataGrid needs a list of increasing times")
    values = np.moveaxis(np.asarray(fit(t, nu)), fit.samples.axis, 0)
    if values.ndim > 3:
        raise DataError("an FDataGrid holds at most three axes: curves, times and coordinates")
    values = values[None] if values.ndim == 1 else values.swapaxes(0, 1)
    return FDataGrid(values, times, sample_names=_names(fit))


def to_fdatabasis(fit: Fit) -> FDataBasis:
    """A fit in a Fourier basis, or any that `to_bspline` takes, with nothing approximated."""
    _check_fit(fit)
    shape, axis = fit.samples.curve_shape, fit.samples.axis
    if len(shape) > 1:
        raise DataError(f"an FDataBasis holds a list of curves, not an array of shape {shape}")
    basis: their_bases.Basis
    if isinstance(fit.basis, FourierBasis) and not adds_functions(fit) and fit.linear is fit:
        basis = their_bases.FourierBasis(fit.basis.domain, fit.basis.size, fit.basis.period)
        coefficients = np.moveaxis(np.asarray(fit.coefficients), axis, 0)
    else:
        try:
            spline = to_bspline(fit)
        except DataError as error:
            raise DataError(f"{error}. Or use to_fdatagrid, which takes any fit") from None
        breaks = spline.t[spline.k : len(spline.t) - spline.k]
        basis = their_bases.BSplineBasis(order=spline.k + 1, knots=breaks.tolist())
        coefficients = spline.c
    # scikit-fda completes a last sine with its cosine.
    rows = np.zeros((fit.samples.count, basis.n_basis))
    rows[:, : len(coefficients)] = coefficients.T
    periodic = fit.period or (fit.basis and fit.basis.periodic)
    return FDataBasis(
        basis, rows, sample_names=_names(fit), extrapolation="periodic" if periodic else None
    )


def from_skfda_basis(basis: Any) -> Basis:
    """The same functions in the same order, for a B-spline, Fourier, monomial or constant basis."""
    if isinstance(basis, their_bases.BSplineBasis):
        return BSplineBasis(breaks=basis.knots, size=basis.n_basis, order=basis.order)
    if isinstance(basis, their_bases.FourierBasis):
        return FourierBasis(basis.domain_range[0], basis.n_basis, basis.period)
    if isinstance(basis, (their_bases.MonomialBasis, their_bases.ConstantBasis)):
        return SymbolicBasis([variable**k for k in range(basis.n_basis)], basis.domain_range[0])
    raise DataError(
        "expected scikit-fda's BSplineBasis, FourierBasis, MonomialBasis or ConstantBasis, "
        f"not a {type(basis).__name__}"
    )


class OperatorRegularization(L2Regularization):
    """The penalty λ∫(Lx)² with lfda's exact R, wherever scikit-fda regularizes in a basis.

    `linear_operator` is an lfda operator, its text, or a whole number m for D^m.
    """

    def __init__(self, linear_operator: Any = 2, *, regularization_parameter: float = 1) -> None:
        super().__init__(linear_operator, regularization_parameter=regularization_parameter)

    def penalty_matrix(self, basis: Any) -> Array:
        """Of a basis, or of curves in one, as `LinearRegression` gives them."""
        curves = isinstance(basis, FDataBasis)
        R = penalty_matrix(self.linear_operator, from_skfda_basis(basis.basis if curves else basis))
        R = basis.coefficients @ R @ basis.coefficients.T if curves else R
        return np.asarray(self.regularization_parameter * R)


def _check_fit(fit: Any) -> None:
    if not isinstance(fit, Fit):
        raise DataError(f"expected the result of smooth, not a {type(fit).__name__}")


def _names(fit: Fit) -> list[str] | None:
    return None if fit.names == list(range(fit.samples.count)) else list(map(str, fit.names))
