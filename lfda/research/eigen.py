"""The eigenfunctions of a penalty."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from lfda.bases.basis import exact_ends
from lfda.bases.bspline import BSplineBasis
from lfda.data import frames
from lfda.data.values import Array, as_count
from lfda.errors import DataError, OperatorError, Option
from lfda.operators.expressions import Domain, as_domain
from lfda.operators.numeric import NumericOperator
from lfda.operators.operator import Operator, as_operator
from lfda.penalties.assembler import penalty_rows
from lfda.quadrature import gauss_on, resolve, subdivide, within
from lfda.solvers.scales import periodic_states
from lfda.spelling import printable

MAX_COUNT = 300
_MOST_SPLINES, _EXTRA_ORDER = 2500, 12
_SETTLED, _ACCEPTABLE = 1e-11, 1e-7


@dataclass(frozen=True, repr=False)
class Eigenfunctions(frames.Tabular):
    """Orthonormal functions φ, in order of their `values` ∫(Lφ)². Each is the smoothest that is
    orthogonal to those before it; smoothing dense data shrinks it by 1/(1 + λ·value/density)."""

    operator: Operator
    values: Array
    basis: BSplineBasis
    coefficients: Array

    @property
    def domain(self) -> Domain:
        return self.basis.domain

    def functions(self, t: Any, nu: int = 0) -> Array:
        """D^nu of each function, along a last axis."""
        return self.basis(t, nu) @ self.coefficients

    def to_frame(self, t: Any = None, nu: int = 0) -> Any:
        """A row for each function with its value or, given times, for each function and time."""
        size = 1 if t is None else np.size(t)
        keys = [("function", np.arange(len(self.values))), ("value", self.values)]
        columns = [(name, own.repeat(size)) for name, own in keys]
        if t is not None:
            columns += [("t", np.tile(np.ravel(t), len(self.values)))]
            columns += [("phi", self.functions(np.ravel(t), nu).T.ravel())]
        return frames.frame(columns)

    def __repr__(self) -> str:
        values = np.array2string(self.values, precision=6, threshold=12)
        return printable(f"Eigenfunctions of {self.operator:.6} on {self.domain}\nvalues: {values}")


def eigenfunctions(
    L: Any, domain: Any = (0, 1), count: int = 10, periodic: bool = False
) -> Eigenfunctions:
    """The first `count` eigenfunctions of the penalty ∫(Lx)² over a domain, among all functions or
    the `periodic` ones. The null space comes first, with values of 0 and in order of its slopes.

    >>> eigenfunctions("D^2", (0, 1), 3).values.round(3).tolist()
    [0.0, 0.0, 500.564]
    """
    operator, ends = as_operator(L), as_domain(exact_ends(domain))
    if operator.order == 0:
        raise OperatorError(f"the operator {operator} has no derivative; write one such as D^2")
    if as_count(count, "count") > MAX_COUNT:
        raise DataError(Option("count"), f" may be at most {MAX_COUNT}")
    numbers, length = operator.numeric(ends), ends[1] - ends[0]
    nullity = periodic_states(numbers, ends[0], length).shape[1] if periodic else operator.order
    wanted, best, error = max(count, nullity + 1), None, math.inf
    earlier = np.full(wanted - nullity, np.inf)
    for basis in _bases(numbers, ends, wanted, periodic):
        values, vectors = _ritz(numbers, basis, wanted, nullity)
        change, earlier = np.abs(earlier / values[nullity:] - 1).max(), values[nullity:]
        if change < error:
            best, error = (
                Eigenfunctions(operator, values[:count], basis, vectors[:, :count]),
                change,
            )
        if error < _SETTLED or change > error:  # rounding has taken over
            break
    if best is None or error > _ACCEPTABLE:
        raise OperatorError(
            "these eigenfunctions change too fast to be found to 7 digits; ask for fewer, or "
            "narrow the domain"
        )
    return best


def _bases(operator: NumericOperator, domain: Domain, count: int, periodic: bool) -> Any:
    """Ever finer splines. Where a coefficient has a kink or a step, so may D^m φ."""
    order, rough = operator.order + _EXTRA_ORDER, within(operator.breaks(domain), *domain)
    breaks = resolve(operator, within(np.append(rough, np.linspace(*domain, 3)), *domain), 9)
    breaks = breaks[np.diff(breaks, prepend=-np.inf) > 1e-6 * (domain[1] - domain[0])]
    breaks = within(np.append(breaks[:-1], rough), *domain)
    widths = np.diff(breaks)
    radians = widths * (operator.rates(breaks[:-1] + widths / 2) + np.pi * count / widths.sum())
    radians += widths / widths.sum() * order * 3 * periodic
    for per_radian in 0.4 * 1.4 ** np.arange(12):
        if (counts := np.ceil(radians * per_radian)).sum() > _MOST_SPLINES:
            return
        points = np.r_[breaks, subdivide(breaks, counts), rough[1:-1].repeat(_EXTRA_ORDER - 1)]
        yield BSplineBasis(breaks=np.sort(points), order=order, periodic=periodic)


def _ritz(
    operator: NumericOperator, basis: BSplineBasis, count: int, nullity: int
) -> tuple[Array, Array]:
    """With rows B for ∫φ² and E for ∫(Lφ)², these are the leading singular vectors of B in the
    norm of both. No matrix is squared, and a value is then the integral itself."""
    rule = gauss_on(basis.resolution()[0], basis.order + 10 * (operator.constant is None))
    plain, slopes = (
        basis.design(rule[0], nu, rule[1]).multiply(np.sqrt(rule[2])[:, None]).tocsr()
        for nu in (0, 1)
    )
    rough, length = penalty_rows(operator, basis, rule), basis.domain[1] - basis.domain[0]
    first = (
        np.abs(operator(rule[0])[:, -1]).mean()
        * (np.pi * (operator.order + count / 4) / length) ** operator.order
    )
    B, E = (_triangle(rows) for rows in (plain, rough))
    Q, R = np.linalg.qr(np.vstack([first * B, E]))
    vectors = scipy.linalg.solve_triangular(R, np.linalg.svd(Q[: len(B)])[2][:count].T)
    upper = np.linalg.qr(B @ vectors, "r")
    vectors = scipy.linalg.solve_triangular(upper, vectors.T, trans="T").T
    null = vectors[:, :nullity]
    vectors[:, :nullity] = null @ np.linalg.svd(slopes @ null, full_matrices=False)[2][::-1].T
    table = plain @ vectors
    ends = (np.abs(table[::-1]) > 1e-3 * np.abs(table).max(axis=0)).argmax(axis=0)
    values = ((rough @ vectors) ** 2).sum(axis=0) * (np.arange(count) >= nullity)
    return values, vectors * np.sign(table[::-1][ends, range(count)])


def _triangle(rows: Any) -> Array:
    """R of tall sparse rows, a block at a time."""
    size = rows.shape[1]
    R = np.zeros((0, size))
    for start in range(0, rows.shape[0], 200):
        block = rows[start : start + 200]
        used = np.unique(block.indices)
        small = np.zeros((min(block.shape[0], len(used)), size))
        small[:, used] = np.linalg.qr(block[:, used].toarray(), "r")
        R = np.vstack([R, small])
    return np.asarray(np.linalg.qr(R, "r"))
