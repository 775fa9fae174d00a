"""Shape constraints, for any model.

A fit that has its shapes already is the answer. Otherwise the constrained minimiser is sought in
the model's basis or, without one, among the splines that stand in for each term.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.estimation.parts import Part
from lfda.solvers.contract import Smoother, Solution
from lfda.solvers.spans.in_basis import BasisProblem
from lfda.solvers.spans.shaped import SHAPES, Bound, Constraint, Hull
from lfda.solvers.spans.span import BasisSpan
from lfda.solvers.stand_ins import MAX_BREAKS, stand_in

_MAX_SIZE = 2000
_MAX_DEGREE = 11
_WORTH_A_REFIT = 0.9
_LEAST_BREAKS, _BREAKS_PER_DF = 300, 4


def shaped(part: Part, retune: bool = True) -> Iterator[Part]:
    """The curves of one design, each with its shapes throughout the domain."""
    broken = np.any([_breaks(part, term, shape) for term, shape in part.model.shapes], axis=0)
    if not broken.all():
        yield part.only(np.flatnonzero(~broken))
    retune = retune and part.settings.criterion == "auto" and part.pooled_nodes is None
    sizes = _sizes(part) if broken.any() else np.empty(0)
    for size in np.unique(sizes[broken[: len(sizes)]]).tolist():
        curves = np.flatnonzero(broken & (sizes == size))
        solve = _solver(part.only(curves), size)
        for place, curve in enumerate(curves[:, None]):
            one = replace(part.only(curve), constrain=Binding(size))
            one.knowing(constrained=solve(place, one.lams[0]))
            tunable = retune and 0 < one.lams[0] < np.inf
            if tunable and (factor := _lam_factor(part, int(curve[0]), one)) < _WORTH_A_REFIT:
                lam = one.lams * factor
                settings = replace(one.settings, lam=lam[None])
                one = replace(one, settings=settings, choice=one.choice._replace(lam=lam))
                one.knowing(constrained=solve(place, lam[0]))
            yield one


def _lam_factor(free: Part, curve: int, bound: Part) -> float:
    """REML's λ is σ²·df over the roughness. This is how the constraint changes that ratio."""

    def ratio(part: Part, place: int) -> Array:
        roughness = sum(part.settings.ratios[j, 0] * own for j, own in part.penalties.items())
        return np.asarray(part.sigma**2 * part.df / (roughness + 1e-300))[place]

    change = np.nan_to_num(ratio(bound, 0) / (ratio(free, curve) + 1e-300), nan=1)
    return float(np.clip(change, 0.1, 1))


@dataclass(frozen=True)
class Binding:
    """Solves a single curve under its shapes, among stand-ins with at most this many breaks."""

    breaks: int

    def __call__(self, part: Part) -> tuple[Solution, Smoother]:
        return _solver(part, self.breaks)(0, part.lams[0])


def _sizes(part: Part) -> Array:
    """The most breaks for each curve's stand-ins, in a few sizes, so that curves can share them."""
    doublings = np.ceil(np.log2(np.maximum(_BREAKS_PER_DF * part.df / _LEAST_BREAKS, 1)))
    return np.asarray(np.minimum(_LEAST_BREAKS * 2**doublings, MAX_BREAKS).astype(int))


def _domain(part: Part, term: int | None) -> tuple[float, float]:
    """Over which a shape holds. That of a whole sum holds over the data, or the longest period."""
    terms = part.model.terms if term is None else [part.model.terms[term]]
    if all(one.period or one.basis for one in terms):
        return max((one.domain(part.observed.domain) for one in terms), key=lambda ends: ends[1])
    return part.observed.domain


def _hull(pieces: tuple[Array, int], nu: int) -> Hull:
    breaks, nodes = pieces
    return Hull(breaks, int(np.clip(2 * nodes - 1 - nu, 1, _MAX_DEGREE)))


def _breaks(part: Part, term: int | None, shape: str) -> Array:
    """Does each curve lack this shape?"""
    (nu, sign), (start, end) = SHAPES[shape], _domain(part, term)
    terms = part.model.terms if term is None else [part.model.terms[term]]
    if basis := terms[0].basis:
        basis.check_order(nu)
    elif any(nu >= 2 * one.operator.order for one in terms):  # that derivative is all in the kinks
        return np.ones(len(part.lams), bool)
    read = part if term is None else partial(part.components.read, part, term)
    blocks = _hull(part.pieces(start, end), nu).blocks(len(part.lams))
    lowest = np.min([hull(sign * read(hull.points, nu)).min(axis=0) for hull in blocks], axis=0)
    return np.asarray(lowest < -1e-12 * np.abs(part.observed.y).max(axis=0) / (end - start) ** nu)


def _solver(part: Part, size: int) -> "partial[tuple[Solution, Smoother]]":
    """A function of a curve's place in the part, and its λ."""
    model, observed = part.model.bound(part.settings), part.observed
    terms, spans = model.numeric_terms(observed, part.settings), {}
    for j, (term, own) in enumerate(zip(model.terms, terms, strict=True)):
        nu = max((SHAPES[shape][0] for k, shape in model.shapes if k in (None, j)), default=0)
        spans[j] = (
            BasisSpan(own.operator, term.basis, term.period)
            if term.basis
            else stand_in(
                own.operator, observed, term.domain(observed.domain), term.period, size, nu
            )
        )
        if term.basis and term.basis.size > _MAX_SIZE:
            raise DataError(Option("shape="), f" takes a basis of at most {_MAX_SIZE} functions")
    problem = BasisProblem(observed, part.noise, model.columns(observed, terms, spans))
    blank = problem.solution(np.zeros(1), np.zeros((len(problem.columns.order), 1)))
    pieces, bounds = replace(part).knowing(solution=blank).pieces, []
    for which, shape in model.shapes:
        nu = SHAPES[shape][0]
        hull = _hull(pieces(*_domain(part, which)), nu)
        if which is None:
            design, offset = problem.columns.sparse(hull.points, nu), part.offset(hull.points, nu)
        else:
            design = part.components.read(problem.columns.dense, which, hull.points, nu)
            offset = part.components.read(partial(_offset, part), which, hull.points, nu)
        bounds.append(Bound(shape, hull, design, offset))
    y = observed.y - sum(observed.read(offset)[:, 0] for offset in part.offsets.values())
    fixed = np.zeros((len(problem.columns.order), 0))
    if model.constraints:
        units = np.eye(len(fixed))
        fixed = model.constraints.applied(
            problem.columns.combination(units, np.zeros(len(units)))
        ).T
    return partial(_solved, Constraint(problem.given(y), bounds, fixed), part)


def _offset(part: Part, t: Array, nu: int, term: int | None) -> Array:
    return np.asarray(np.zeros((len(t), 1)) + part.offset(t, nu, term))


def _solved(
    constraint: Constraint, part: Part, curve: int, lam: float
) -> tuple[Solution, Smoother]:
    return constraint.solve(curve, lam, np.abs(part.observed.y[:, curve]).max())
