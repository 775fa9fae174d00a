"""The penalty of a basis as a matrix, and of one function as a number."""

from numbers import Integral
from typing import Any

import numpy as np
import scipy
import sympy as sp

from lfda.bases.basis import Basis, exact_ends
from lfda.bases.fourier import FourierBasis
from lfda.errors import DataError, OperatorError, SingularOperatorError
from lfda.operators import algebra
from lfda.operators.expressions import as_domain, parameters_of, precise, t, vanishes
from lfda.operators.limits import attempt, time_limit
from lfda.operators.numeric import Functions
from lfda.operators.operator import Operator, as_operator
from lfda.operators.parsing import as_function
from lfda.operators.singularities import function_troubles
from lfda.operators.solving import definite_integral
from lfda.penalties.closed_forms import fourier_matrix, symbolic_matrix
from lfda.penalties.rows import Rule, gauss_rule, penalty_rows
from lfda.quadrature import gauss_on, resolve, simpson_weights, trapezoid_weights, within
from lfda.samples import as_times

_GRID_RULES = {"trapezoid": trapezoid_weights, "simpson": simpson_weights}
_METHODS = ("auto", "exact", "gauss", *_GRID_RULES)
_MAX_POINTS = 10_000_001
_MAX_DENSE_SIZE = 20_000


def penalty_matrix(
    L: Any,
    basis: Basis,
    method: str = "auto",
    *,
    points: Any = None,
    sparse: bool = False,
    symbolic: bool = False,
) -> Any:
    """R[j, k] = ∫ (Lφ_j)(Lφ_k) dt over the basis's domain.

    Parameters
    ----------
    method
        ``"exact"`` uses a closed form or an exact rule, and refuses where there is none.
        ``"gauss"`` refines Gauss quadrature to full precision. ``"auto"`` is as accurate as
        either, and quick. ``"trapezoid"`` and ``"simpson"`` use `points`.
    points
        A number of even points (1001 unless given), or a grid from end to end of the domain.
    sparse
        Return a `scipy.sparse` array.
    symbolic
        Return a sympy matrix, with rationals and free parameters kept.
    """
    operator = as_operator(L)
    if not isinstance(basis, Basis):
        raise DataError(f"basis must be a basis such as BSplineBasis(...), not {basis!r:.60}")
    if method not in _METHODS:
        raise DataError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
    if points is not None and method not in _GRID_RULES:
        raise DataError('points= is for method="trapezoid" or "simpson"; the others need none')
    basis.check_order(operator.order)
    if symbolic:
        if sparse or method not in ("auto", "exact"):
            raise DataError("symbolic=True is exact and dense: leave out method= and sparse=")
        if not operator.parameters:
            _check_finite(operator, basis)
        return symbolic_matrix(operator, basis)
    if basis.size > _MAX_DENSE_SIZE and not sparse:
        raise DataError(f"a dense R may have at most {_MAX_DENSE_SIZE} rows; pass sparse=True")
    R = scipy.sparse.csr_array(_numeric_matrix(operator, basis, method, points))
    R = (R + R.T) / 2
    return R.tocsr() if sparse else R.toarray()


def _check_finite(operator: Operator, basis: Basis) -> None:
    """A leading coefficient may vanish here, as no equation is solved; none may blow up."""
    if not algebra.is_constant(operator.coefficients) and operator.coefficients[-1].has(t):
        operator = Operator([*operator.coefficients, 1])
    operator.numeric(basis.domain)


def _numeric_matrix(operator: Operator, basis: Basis, method: str, points: Any) -> Any:
    numbers = operator.numeric()
    _check_finite(operator, basis)
    degree = None
    if method in ("auto", "exact"):
        if isinstance(basis, FourierBasis) and numbers.constant is not None:
            return fourier_matrix(numbers.constant, basis)
        if basis.degree is not None and all(
            beta.is_polynomial(t) for beta in operator.coefficients
        ):
            degree = max(
                int(sp.degree(beta, t)) if beta.has(t) else 0 for beta in operator.coefficients
            )
        elif method == "exact":
            exact = symbolic_matrix(operator, basis).applyfunc(lambda entry: sp.re(precise(entry)))
            return np.array(exact, float)
    rule = (
        _grid_rule(basis, method, points)
        if method in _GRID_RULES
        else gauss_rule(numbers, basis, degree)
    )
    # Simpson's weights can be negative on an uneven grid.
    rows = penalty_rows(numbers, basis, (*rule[:2], np.abs(rule[2])))
    if rows.nnz > rows.shape[0] * rows.shape[1] / 4:
        rows = rows.toarray()
    return rows.T @ (scipy.sparse.diags_array(np.sign(rule[2])) @ rows)


def _grid_rule(basis: Basis, method: str, points: Any) -> Rule:
    if points is None or isinstance(points, Integral):
        count = 1001 if points is None else int(points)
        if not 2 <= count <= _MAX_POINTS:
            raise DataError(f"points must be from 2 to {_MAX_POINTS}, not {count}")
        grid = np.linspace(*basis.domain, count)
    else:
        grid = as_times(points, "points")
        ends = (
            grid.ndim == 1
            and len(grid) > 1
            and np.allclose(grid[[0, -1]], basis.domain, 1e-12, 1e-12 * np.ptp(basis.domain))
        )
        if not ends or (np.diff(grid) <= 0).any():
            raise DataError(
                f"points must rise from one end of the domain {basis.domain} to the other"
            )
    return grid, np.zeros(len(grid)), _GRID_RULES[method](grid)


def penalty(L: Any, f: Any, domain: Any) -> sp.Expr:
    """∫(Lf)² dt over the domain: in closed form where there is one, and otherwise a sympy Float."""
    operator, function, (start, end) = as_operator(L), as_function(f), exact_ends(domain)
    free = parameters_of([*operator.coefficients, function, start, end])
    numbers = None if parameters_of([start, end]) else as_domain((start, end))
    with time_limit("the penalty"):
        image = operator(function)
        if numbers:
            _check_integrable(function, image, operator.order, numbers)
        if vanishes(image, numbers) and not image.has(sp.Piecewise, sp.Heaviside):
            return sp.S.Zero
        closed = attempt(lambda: definite_integral(image**2, t, start, end), 4)
    if free or not numbers:
        return sp.Integral(image**2, (t, start, end)) if closed is None else closed
    values = Functions((image,))
    breaks = resolve(values, within(np.append(values.breaks, np.linspace(*numbers, 17)), *numbers))
    starts, offsets, weights = gauss_on(breaks, 16)
    total = sp.Float(weights @ values(starts + offsets)[:, 0] ** 2)
    # sympy's antiderivatives sometimes jump at a branch cut.
    value = sp.nan if closed is None or closed.has(sp.Integral) else precise(closed)
    return closed if value.is_real and abs(value - total) <= 1e-8 * total else total


def _check_integrable(
    function: sp.Expr, image: sp.Expr, order: int, domain: tuple[float, float]
) -> None:
    if parameters_of([function, image]):
        return
    for at, trouble in function_troubles(function, order - 1, domain):
        if image != 0 or domain[0] < at < domain[1]:
            raise OperatorError(f"the penalty is infinite: the function {trouble} at t = {at:.10g}")
    for at, trouble in function_troubles(image, 0, domain):
        if trouble != "has a step":
            raise SingularOperatorError(
                f"Lf {trouble} at t = {at:.10g}; use a domain that avoids it", at
            )
