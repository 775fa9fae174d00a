"""GCV, REML and cross-validation along λ: on a coarse lattice, in a window, or to full accuracy."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from lfda.data.observations import of_curves
from lfda.data.values import Array, Indices
from lfda.jit.caching import jit_in_place
from lfda.model.cases import CENTRAL_SLOPE, CENTRE, NODES, SERIES, STENCIL, Case
from lfda.solvers.contract import log_lams

WINDOW = np.linspace(-1, 1, 49)

_VALUES = chebyshev.chebval(WINDOW, SERIES)
_SLOPES = chebyshev.chebval(WINDOW, chebyshev.chebder(SERIES))
_PAIR = 2e-3
_SIDES = np.array([-_PAIR, _PAIR])


class Sheet(NamedTuple):
    """Values on a lattice of ρ whose last node stands for λ = ∞. Sheets add up under pooling."""

    value: Array
    misfit: Array
    """For each curve, 1 unless it lies in the null space."""
    df: Array
    """Above the nullity. Like `support`, it has a row for each design."""
    support: Array


def coarse(case: Case, name: str, rhos: Array, curves: Indices) -> Sheet:
    problem, observed = case.problem, case.observed
    lowest, highest = of_curves(problem.limits, curves)[..., None]
    rhos = np.minimum(np.maximum(rhos, lowest + 1), highest - 1)
    logdet, squares = case.scores((rhos[..., None] + _SIDES).reshape(len(rhos), -1), curves)
    value, gcv = np.empty((2, len(curves), rhos.shape[1]))
    sheet = Sheet(value, np.empty(len(curves)), *np.empty((2, *rhos.shape)))
    n, rounding = of_curves(observed.n, curves), observed.rounding[curves]
    _from_pairs(
        rhos, np.ascontiguousarray(logdet), squares, n, problem.nullity, rounding, gcv, *sheet
    )
    if name == "reml" and case.model.sigma[0]:
        both = case.reml(logdet, squares, curves)
        return sheet._replace(value=(both[:, ::2] + both[:, 1::2]) / 2 * sheet.misfit[:, None])
    if name == "cv":
        return sheet._replace(
            value=np.where(sheet.misfit[:, None], case.cv(np.exp(rhos), curves), 0)
        )
    return sheet if name == "reml" else sheet._replace(value=gcv)


@jit_in_place
def _from_pairs(
    rhos: Array,
    logdet: Array,
    log_squares: Array,
    n: Indices,
    nullity: int,
    rounding: Array,
    gcv: Array,
    reml: Array,
    misfit: Array,
    df: Array,
    support: Array,
) -> None:
    """Fills a sheet from the scores just below and above each node.

    The support rests on (tr(I − S))² / tr((I − S)²), the number of residuals that GCV rests on. Its
    inverse is the slope of λ/tr(I − S) against λ, which secants give well at both ends. Near
    interpolation, that and GCV have reached their limits but as 0/0, so they keep the last clean
    value.
    """
    last = rhos.shape[1] - 1
    for row in range(len(rhos)):
        free, above = n[row] - nullity, math.nan
        for j in range(last + 1):
            df[row, j] = (logdet[row, 2 * j] - logdet[row, 2 * j + 1]) / (2 * _PAIR)
        for j in range(last, -1, -1):
            slack, below = free - df[row, j], above
            if 0 < j < last and (free - df[row, j - 1] >= 1e-2 or j == last - 1):
                growth = math.exp(max(rhos[row, j] - rhos[row, j - 1], 1e-3))
                rise = growth / max(slack, 1e-4) - 1 / max(free - df[row, j - 1], 1e-4)
                below = (growth - 1) / max(rise, 1e-300)
            count = below if j == last - 1 else math.sqrt(below * above)
            support[row, j], above = (count if count > slack else slack) - free / 3, below
    for curve in range(len(misfit)):
        row = curve % len(rhos)
        free = n[row] - nullity
        kept = free > 0 and math.exp(log_squares[curve, 2 * last]) > rounding[curve]
        misfit[curve] = kept
        for j in range(last, -1, -1):
            low, high = log_squares[curve, 2 * j], log_squares[curve, 2 * j + 1]
            score = (free * (low + high) + logdet[row, 2 * j] + logdet[row, 2 * j + 1]) / 2
            sse = math.exp((low + high) / 2) * max(1 - (high - low) / (2 * _PAIR), 1e-300)
            slack = max(free - df[row, j], 1e-9)
            own = n[row] * sse / slack**2 if slack >= 1e-4 or j == last else gcv[curve, j + 1]
            reml[curve, j], gcv[curve, j] = (score, own) if kept else (0.0, 0.0)


def fine(case: Case, name: str, centres: Array, half: Array, curves: Indices) -> Array:
    """The criterion on `WINDOW`, about a column of centres."""
    rhos = centres + half * NODES
    if name == "cv":
        logs = np.log(np.maximum(case.cv(np.exp(rhos), curves), 1e-300))
        return np.asarray(np.exp(logs @ _VALUES))
    logdet, squares = case.scores(rhos, curves)
    if name == "reml":
        value = case.reml(logdet, squares, curves)
        return np.asarray((value - value[:, :1]) @ _VALUES + value[:, :1])
    df = case.problem.nullity - (logdet - logdet[:, :1]) @ _SLOPES / half
    level, squares = squares[:, :1], squares - squares[:, :1]
    return case.gcv(df, squares @ _VALUES + level, squares @ _SLOPES / half, curves)


def exact_terms(case: Case, lams: Array) -> tuple[Array, Array, Array]:
    """df, SSE and the likelihood of orthonormal contrasts at each λ, for one design."""
    rhos = log_lams(case.problem, np.append(lams, np.inf), margin=1)
    logdet, squares = case.scores((rhos[:, None] + STENCIL).reshape(1, -1), case.curves)
    logdet, squares = logdet.reshape(-1, 8) @ CENTRE, squares.reshape(len(squares), -1, 8)[:, :-1]
    slope, log_squares = (squares - squares[..., :1]) @ CENTRAL_SLOPE, squares @ CENTRE
    free = case.n() - case.problem.nullity
    constant = free * (1 + np.log(2 * np.pi / max(free, 1)))
    reml = case.reml(logdet[:-1] - logdet[-1], log_squares) + constant
    return case.df(lams), np.exp(log_squares) * np.maximum(1 - slope, 0), reml
