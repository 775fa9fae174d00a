"""The penalty of a basis, as a matrix."""

from itertools import combinations
from typing import Any

import numpy as np
import scipy
import sympy as sp

from lfda.bases.basis import Basis, check_is_basis
from lfda.bases.fourier import FourierBasis
from lfda.bases.symbolic import SymbolicBasis
from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.operators import algebra
from lfda.operators.expressions import parameters_of, precise, t
from lfda.operators.limits import time_limit
from lfda.operators.operator import Operator, as_operator
from lfda.penalties.assembler import gauss_rule, penalty_rows
from lfda.penalties.closed_forms import fourier_matrix, symbolic_matrix
from lfda.penalties.grids import GRID_RULES, grid_rule
from lfda.penalties.single import blows_up, squared_norm

_METHODS = ("auto", "exact", "gauss", *GRID_RULES)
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
    check_is_basis(basis)
    if method not in _METHODS:
        raise DataError(Option("method"), f" must be one of {', '.join(_METHODS)}, not {method!r}")
    if points is not None and method not in GRID_RULES:
        raise DataError('points= is for method="trapezoid" or "simpson"; the others need none')
    basis.check_order(operator.order)
    if symbolic:
        if sparse or method not in ("auto", "exact"):
            raise DataError("symbolic=True is exact and dense: leave out method= and sparse=")
        _check_finite(_fixed_part(operator) if operator.parameters else operator, basis)
        return symbolic_matrix(operator, basis)
    if basis.size > _MAX_DENSE_SIZE and not sparse:
        raise DataError(
            f"a dense R may have at most {_MAX_DENSE_SIZE} rows; pass ", Option("sparse=True")
        )
    R = _numeric_matrix(operator, basis, method, points)
    if sparse or scipy.sparse.issparse(R):
        R = scipy.sparse.csr_array(R) if sparse else R.toarray()
    return (R + R.T) / 2


def _fixed_part(operator: Operator) -> Operator:
    """The parts of the coefficients that no parameter moves, such as the pole of a/t."""
    parts = [beta.as_independent(*operator.parameters)[0] for beta in operator.coefficients]
    return Operator([*parts, 1])


def _check_finite(operator: Operator, basis: Basis) -> None:
    """A leading coefficient may vanish here, as no equation is solved; none may blow up."""
    if operator.coefficients[-1].has(t):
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
    if isinstance(basis, SymbolicBasis) and method not in GRID_RULES:
        images = [algebra.apply(operator.coefficients, f) for f in basis.functions]
        if not parameters_of(images) and any(blows_up(f, basis.domain) for f in images):
            return _across_poles(images, basis)
    rule = (
        grid_rule(numbers, basis, method, points)
        if method in GRID_RULES
        else gauss_rule(numbers, basis, degree)
    )
    # Simpson's weights can be negative on an uneven grid.
    rows = penalty_rows(numbers, basis, (*rule[:2], np.abs(rule[2])))
    if rows.nnz > rows.shape[0] * rows.shape[1] / 4:
        rows = rows.toarray()
    signs = np.sign(rule[2])
    return rows.T @ (rows if signs.min() >= 0 else scipy.sparse.diags_array(signs) @ rows)


@time_limit("the penalty matrix", 30)
def _across_poles(images: list[sp.Expr], basis: Basis) -> Array:
    """Entry by entry, from 4⟨f, g⟩ = |f + g|² − |f − g|² for f and g of norm 1."""
    norms = np.sqrt([squared_norm(image, *basis.exact_domain) for image in images])
    R = np.diag(norms**2)
    for j, k in combinations(np.flatnonzero(norms), 2):
        f, g = images[j] / norms[j], images[k] / norms[k]
        plus, minus = (squared_norm(f + sign * g, *basis.exact_domain) for sign in (1, -1))
        R[j, k] = R[k, j] = norms[j] * norms[k] * (plus - minus) / 4
    return R
