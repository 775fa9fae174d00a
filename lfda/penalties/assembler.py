"""One assembler for every basis and rule: rows E with E'E = R."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np
import scipy

from lfda.bases.basis import Basis
from lfda.data.values import Array
from lfda.operators.numeric import NumericOperator
from lfda.quadrature import gauss_on, resolve, within

Rule = tuple[Array, Array, Array]

RESOLVED_DEGREE = 13
_NULL, _CANCELLED = 2e-13, 2e-15


def gauss_rule(operator: NumericOperator, basis: Basis, degree: int | None = None) -> Rule:
    """A rule that integrates (Lφ_j)(Lφ_k) exactly if the coefficients' `degree` is given or 0,
    and otherwise to full precision."""
    breaks, own = basis.resolution()
    if operator.constant is not None:
        own -= int(np.argmax(operator.constant != 0)) if basis.degree is not None else 0
    elif degree is None:
        breaks = resolve(
            operator, within(np.append(breaks, operator.breaks(basis.domain)), *basis.domain)
        )
        degree = RESOLVED_DEGREE
    return gauss_on(breaks, max(own, 0) + (degree or 0) + 1)


def penalty_rows(operator: NumericOperator, basis: Basis, rule: Rule) -> Any:
    """√weight·Lφ_j at each node, as a sparse matrix."""
    terms = _terms(operator, basis, rule)
    if not terms:
        return scipy.sparse.csr_array((len(rule[0]), basis.size))
    rows = reduce(add, terms)
    if basis.degree is None and terms[1:]:  # all that is left of a null function is rounding
        live = abs(rows).sum(axis=0) > _CANCELLED * abs(terms[0]).sum(axis=0)
        rows.data *= live[rows.indices]
    return rows


def _terms(operator: NumericOperator, basis: Basis, rule: Rule) -> list[Any]:
    starts, offsets, weights = rule
    beta = operator(starts + offsets) * np.sqrt(weights)[:, None]
    terms = []
    for nu in np.flatnonzero(beta.any(axis=0)).tolist():
        terms.append(basis.design(starts, nu, offsets))
        terms[-1].data *= np.repeat(beta[:, nu], np.diff(terms[-1].indptr))
    return terms


def null_coefficients(operator: NumericOperator, basis: Basis) -> Array:
    """A column of coefficients for each independent solution of Lx = 0 that the basis holds."""
    analytic, coefficients = basis.analytic_part()
    terms = [term.toarray() for term in _terms(operator, analytic, gauss_rule(operator, analytic))]
    sizes = np.linalg.norm(np.sum(np.abs(terms), axis=0), axis=0)
    # Against the size of its terms, what is left of a null function is rounding error.
    live = sizes > 0
    directions = np.zeros((analytic.size, 0))
    if live.any():
        _, values, vectors = np.linalg.svd(
            np.linalg.qr(np.sum(terms, axis=0)[:, live] / sizes[live], "r")
        )
        count = min(live.sum() - (values > _NULL).sum(), operator.order - (~live).sum())
        directions = np.zeros((analytic.size, count))
        directions[live] = vectors[len(vectors) - count :].T / sizes[live, None]
    found = np.append(np.eye(analytic.size)[:, ~live], directions, axis=1)
    return np.asarray(coefficients @ np.linalg.qr(found).Q)
