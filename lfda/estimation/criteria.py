"""GCV, REML and cross-validation along λ: on a coarse lattice, in a window, or to full accuracy."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from lfda.data.observations import of_curves
from lfda.data.values import Array, Indices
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
    gcv: Array
    misfit: Array
    """For each curve, 1 unless it lies in the null space."""
    df: Array
    """Above the nullity. Like `support`, it has a row for each design."""
    support: Array


def coarse(case: Case, name: str, rhos: Array, curves: Indices) -> Sheet:
    nullity, n = case.problem.nullity, case.n(curves)
    lowest, highest = of_curves(case.problem.limits, curves)[..., None]
    rhos = np.minimum(np.maximum(rhos, lowest + 1), highest - 1)
    logdet, squares = case.scores((rhos[..., None] + _SIDES).reshape(len(rhos), -1), curves)
    df = nullity - (logdet[:, 1::2] - logdet[:, ::2]) / (2 * _PAIR)
    below, above = squares[:, ::2], squares[:, 1::2]
    log_squares, slack = (below + above) / 2, n - df
    gcv = _level_below(
        case.gcv(df, log_squares, (above - below) / (2 * _PAIR), curves), slack < 1e-4
    )
    keep = (np.exp(log_squares[:, -1:]) > case.observed.rounding[curves, None]) & (n > nullity)
    if name == "reml":
        value = case.reml((logdet[:, 1::2] + logdet[:, ::2]) / 2, log_squares, curves)
    else:
        value = gcv if name == "gcv" else case.cv(np.exp(rhos), curves)
    support = _effective_count(rhos, slack) - (n - nullity) / 3
    return Sheet(np.where(keep, value, 0), gcv * keep, 1.0 * keep[:, 0], df - nullity, support)


def _level_below(values: Array, noisy: Array) -> Array:
    """Near interpolation a ratio has reached its limit, but as 0/0: take its first clean value."""
    if not np.count_nonzero(noisy):
        return values
    first = np.minimum(noisy.sum(axis=1), values.shape[1] - 1)
    if len(first) == 1:
        return values[:, np.maximum(np.arange(values.shape[1]), first)]
    return np.take_along_axis(values, np.maximum(np.arange(values.shape[1]), first[:, None]), 1)


def _effective_count(rhos: Array, slack: Array) -> Array:
    """(tr(I − S))² / tr((I − S)²): how many residuals GCV rests on.

    Its inverse is the slope of λ/tr(I − S) against λ, which secants give well at both ends.
    """
    inverse = 1 / np.maximum(slack[:, :-1], 1e-4)
    growth = np.exp(np.maximum(rhos[:, 1:-1] - rhos[:, :-2], 1e-3))
    secants = (growth - 1) / np.maximum(growth * inverse[:, 1:] - inverse[:, :-1], 1e-300)
    secants = _level_below(secants, slack < 1e-2)
    padded = np.concatenate([secants[:, :1], secants, secants[:, -1:], secants[:, -1:]], axis=1)
    return np.asarray(np.maximum(np.sqrt(padded[:, :-1] * padded[:, 1:]), slack))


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
