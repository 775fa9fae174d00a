"""Quadrature rules, and pieces small enough for them to reach full precision."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from lfda.data.values import Array
from lfda.errors import DataError, OperatorError

MAX_PIECES = 2_000_000

_MAX_HALVINGS = 60
_GROWTH = 3.0


@lru_cache(maxsize=128)
def gauss(count: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def gauss_on(breaks: Array, count: int) -> tuple[Array, Array, Array]:
    """For each node of a composite rule: its piece's start, its offset from there, its weight."""
    nodes, weights = gauss(count)
    widths = np.diff(breaks)[:, None]
    return np.repeat(breaks[:-1], count), (widths * nodes).ravel(), (widths * weights).ravel()


def within(points: Array, start: float, end: float) -> Array:
    """The ends, and the distinct points between them."""
    return np.unique(np.concatenate([[start, end], points[(points > start) & (points < end)]]))


def repeated(points: Array, period: float, start: float, end: float) -> Array:
    """One period's points, in every period from `start` to `end`."""
    first, last = (math.floor((edge - points[0]) / period) for edge in (start, end))
    if (last - first) * len(points) > 10 * MAX_PIECES:
        raise DataError(f"the interval spans too many periods ({last - first}); shorten it")
    return (points + period * np.arange(first, last + 1)[:, None]).ravel()


def subdivide(breaks: Array, counts: Array) -> Array:
    """The points that cut each piece into its count of equal parts."""
    if counts.sum() > MAX_PIECES + len(counts):
        raise OperatorError(
            f"the operator changes too fast for this range of t: it needs over {MAX_PIECES} pieces"
        )
    extra = np.maximum(counts.astype(np.intp) - 1, 0)
    piece = np.repeat(np.arange(len(extra)), extra)
    rank = np.arange(1, len(piece) + 1) - (np.cumsum(extra) - extra)[piece]
    return np.asarray(breaks[piece] + np.diff(breaks)[piece] * rank / counts[piece])


def layers(breaks: Array, rates: Array, depth: int) -> Array:
    """Points at growing distances from both ends of each piece, from the time constant on.

    They resolve exp(−rate·distance), unless that is thinner than `depth` of them can reach.
    """
    widths = np.diff(breaks)
    distances = widths[:, None] * _GROWTH ** -np.arange(1.0, depth + 1)
    needed = distances * rates[:, None] * _GROWTH > 1
    return np.append(
        (breaks[:-1, None] + distances)[needed], (breaks[1:, None] - distances)[needed]
    )


def resolve(values: Callable[[Array], Array], breaks: Array, degree: int = 13) -> Array:
    """Halve pieces until a polynomial of this degree matches every column of `values` on each."""
    nodes, weights = gauss(degree + 3)
    orders = np.arange(degree + 1, degree + 3)
    tail = (np.polynomial.legendre.legvander(2 * nodes - 1, degree + 2)[:, orders].T * weights) * (
        2 * orders[:, None] + 1
    )
    left, right, found = breaks[:-1], breaks[1:], [breaks]
    typical, previous = None, np.full(len(left), np.inf)
    for _ in range(_MAX_HALVINGS):
        sampled = values(left[:, None] + (right - left)[:, None] * nodes)
        sizes = np.abs(sampled).max(axis=1)
        typical = np.median(sizes, axis=0) if typical is None else typical
        error = (np.abs(tail @ sampled).max(axis=1) / (sizes + 1e-3 * typical + 1e-300)).max(axis=1)
        # An error that halving no longer cuts is rounding in t or in the function.
        rough = (error > 1e-13) & ((error > 1e-7) | (error < previous / 8))
        rough &= right - left > 64 * np.spacing(np.abs(left))
        if rough.sum() > 200:  # a step or a pole takes few slivers; a crowd of them is rounding
            rough &= right - left > 1e-8 * (breaks[-1] - breaks[0])
        if not rough.any():
            break
        middle = (left[rough] + right[rough]) / 2
        found.append(middle)
        if sum(map(len, found)) > MAX_PIECES // 8 + len(breaks):
            raise OperatorError(
                f"a function changes too fast to integrate near t = {middle[0]:.6g}"
            )
        left, right = np.append(left[rough], middle), np.append(middle, right[rough])
        previous = np.tile(error[rough], 2)
    return np.unique(np.concatenate(found))


def trapezoid_weights(grid: Array) -> Array:
    return np.convolve(np.diff(grid), [0.5, 0.5])


def simpson_weights(grid: Array) -> Array:
    """Weights of the parabola through each pair of intervals, which may be uneven."""
    if len(grid) % 2 == 0:
        raise DataError(f"Simpson's rule needs an odd number of points, not {len(grid)}")
    a, b = np.diff(grid)[::2], np.diff(grid)[1::2]
    weights = np.zeros(len(grid))
    weights[:-1:2] += (a + b) / 6 * (2 - b / a)
    weights[1::2] += (a + b) ** 3 / (6 * a * b)
    weights[2::2] += (a + b) / 6 * (2 - a / b)
    return weights
