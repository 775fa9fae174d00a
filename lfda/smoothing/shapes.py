"""Shape constraints for either solver.

An exact fit that has the shape already is the answer. Otherwise the constrained minimiser is
sought among splines of order 2m, on breaks finer than the data, joined with L's exact null space.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lfda.bases.bspline import BSplineBasis
from lfda.errors import DataError
from lfda.fit.parts import Part
from lfda.operators.fundamental import free_rows
from lfda.quadrature import subdivide, within
from lfda.samples import Array, Indices
from lfda.selection.criteria import Case
from lfda.smoothing.model import Model
from lfda.solvers.contract import Solution, Unpenalized, null_fit
from lfda.solvers.exact import ExactProblem
from lfda.solvers.in_basis import BasisProblem, BasisSolution, pivots
from lfda.solvers.shaped import SHAPES, Constraint, Hull

_MAX_SIZE = 2000
_MAX_DEGREE = 11


def constrain(part: Part, model: Model, shape: str, domain: tuple[float, float]) -> Iterator[Part]:
    """The part's curves, each with the shape throughout the range of the data or the basis."""
    case, (nu, sign) = part.case, SHAPES[shape]
    hull = _hull(part.pieces(*domain), nu)
    scales = np.abs(case.group.y).max(axis=0)
    lowest = np.min(
        [piece(sign * part(piece.points, nu)).min(axis=0) for piece in hull.blocks(len(scales))],
        axis=0,
    )
    broken = lowest < -1e-12 * scales / (domain[1] - domain[0]) ** nu
    if model.basis:
        model.basis.check_order(nu)
    elif nu >= 2 * model.terms[0].operator.order:  # that derivative is all in the kinks
        broken[:] = True
    if not broken.all():
        yield part.only(np.flatnonzero(~broken))
    if not broken.any():
        return
    problem = (
        case.problem
        if isinstance(case.problem, BasisProblem)
        else _stand_in(part, model, domain, nu)
    )
    if problem.basis.size > _MAX_SIZE:
        raise DataError(f"shape= takes a basis of at most {_MAX_SIZE} functions")
    evidence = problem.given(case.y)
    probe = replace(part, solution=BasisSolution(problem, part.lams, np.zeros(0)))
    constraint = Constraint(evidence, shape, _hull(probe.pieces(*domain), nu), part.settings.offset)
    for curve in np.flatnonzero(broken).tolist():
        solution, smoother = constraint.solve(curve, part.lams[curve], scales[curve])
        one = Case(case.problem, case.group.only(np.array([curve])), case.y[:, [curve]])
        curves: Solution = (
            solution if model.basis else _Continued(solution, model, case.problem.nullity)
        )
        yield Part(one, part.lams[[curve]], curves, part.by_gcv[[curve]], part.settings, smoother)


def _hull(pieces: tuple[Array, int], nu: int) -> Hull:
    breaks, nodes = pieces
    return Hull(breaks, int(np.clip(2 * nodes - 1 - nu, 1, _MAX_DEGREE)))


def _stand_in(part: Part, model: Model, domain: tuple[float, float], nu: int) -> BasisProblem:
    exact, operator = part.case.problem, model.terms[0].operator
    if not isinstance(exact, ExactProblem):
        raise DataError('shape= cannot be combined with noise="ar1" over several periods')
    order = max(2 * operator.order, nu + 2)
    breaks = _breaks(exact.t, domain, part.df.max(), order)
    basis = BSplineBasis(breaks=breaks, order=order, periodic=bool(model.period))
    plain = (
        None if operator.is_power else ExactProblem(exact.t, exact.noise, exact.terms, model.period)
    )
    if plain is None or plain.nullity == 0:
        return BasisProblem(exact.t, exact.noise, operator, basis, model.period, exact.unpenalized)
    # Splines lack the null space, so it takes the place of as many of their coefficients.
    null = null_fit(plain, np.random.default_rng(0).standard_normal((exact.n, plain.nullity)))
    means = np.convolve(basis.knots[1:-1], np.ones(order - 1) / (order - 1), "valid")
    centres = means[: basis.size]
    own = exact.unpenalized
    columns = np.append(null.fitted, own.columns, axis=1) if own else null.fitted
    joined = Unpenalized(columns, partial(_joined, null, own), own.breaks if own else np.linspace)
    return BasisProblem(
        exact.t, exact.noise, operator, basis, model.period, joined, pivots(null(centres, 0))
    )


def _joined(null: Solution, own: Unpenalized | None, t: Array, nu: int) -> Array:
    return np.append(null(t, nu), own.evaluate(t, nu), axis=1) if own else null(t, nu)


def _breaks(times: Array, domain: tuple[float, float], df: float, order: int) -> Array:
    """The data's times, thinned if there are many and divided if there are few."""
    breaks, most = within(times, *domain), int(np.clip(4 * df, 300, _MAX_SIZE - 200))
    chosen: Indices = np.unique(np.linspace(0, len(breaks) - 1, most).round().astype(np.intp))
    breaks = breaks[chosen]
    gaps = np.diff(breaks)
    beside = np.minimum(np.append(gaps[1:], np.inf), np.append(np.inf, gaps[:-1]))
    apart = (gaps > 1e-3 * beside) & (gaps > 1e-10 * (domain[1] - domain[0])) | (len(gaps) == 1)
    breaks = np.append(breaks[np.append(True, apart)][:-1], domain[1])
    counts = np.ceil(np.diff(breaks) / (domain[1] - domain[0]) * max(1200 // order**2, 48))
    counts = np.maximum(counts, min(4, 1200 // order**2 // len(breaks)))
    return np.union1d(breaks, subdivide(breaks, counts))


@dataclass(frozen=True)
class _Continued:
    """A stand-in's solution, continued beyond the data along Lx = 0 as an exact fit is."""

    inner: BasisSolution
    model: Model
    nullity: int

    @property
    def fitted(self) -> Array:
        return self.inner.fitted

    @property
    def penalty(self) -> Array:
        return self.inner.penalty

    @property
    def coefficients(self) -> Array:
        return self.inner.coefficients

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        if self.model.period:
            return self.inner(t, nu, term)
        operator, (start, end) = self.model.terms[0].operator, self.inner.problem.basis.domain
        values = self._penalized(np.clip(t, start, end), nu)
        for edge, beyond in ((start, t < start), (end, t > end)):
            if beyond.any():
                state = np.concatenate(
                    [self._penalized(np.array([edge]), k) for k in range(operator.order)]
                )
                values[beyond] = free_rows(operator, edge, t[beyond], nu) @ state
        return values + (self._free(t, nu) if term is None else 0)

    def _free(self, t: Array, nu: int) -> Array | float:
        count = self.nullity - self.model.terms[0].operator.order
        free = self.inner.problem.unpenalized
        return (
            free.evaluate(t, nu)[:, -count:] @ self.inner.unknowns[-count:]
            if free and count
            else 0.0
        )

    def _penalized(self, t: Array, nu: int) -> Array:
        return self.inner(t, nu) - self._free(t, nu)

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        low, high = self.inner.problem.basis.domain
        if self.model.period or low <= start <= end <= high:
            return self.inner.pieces(start, end)
        breaks, count = self.inner.pieces(low, high)
        return within(np.append(breaks, np.linspace(start, end, 257)), start, end), count + 4
