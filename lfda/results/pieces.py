"""Curves as Chebyshev series on pieces, in which every root and peak can be found."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from lfda.data.values import Array, Indices

_MOST_NODES = 32
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Pieces:
    breaks: Array
    series: Array
    """(degree + 1, pieces, curves), each on [−1, 1]."""

    @classmethod
    def of(cls, read: Callable[[Array], Array], breaks: Array, gauss_nodes: int) -> "Pieces":
        """A rule that integrates a curve to rounding has half the nodes that interpolate it."""
        nodes = chebyshev.chebpts1(min(2 * gauss_nodes, _MOST_NODES))
        t = breaks[:-1] + np.diff(breaks) * (nodes[:, None] + 1) / 2
        values = np.asarray(read(t.T.ravel())).reshape(len(breaks) - 1, len(nodes), -1)
        inverse = np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))
        return cls(breaks, (inverse @ values).swapaxes(0, 1))

    def _times(self, pieces: Indices, x: Array) -> Array:
        start, end = self.breaks[pieces], self.breaks[pieces + 1]
        return np.asarray(np.where(x == 1, end, start + (end - start) * (x + 1) / 2))

    def _at(self, curve: int, pieces: Indices, x: Array) -> Array:
        return np.asarray(chebyshev.chebval(x, self.series[:, pieces, curve], tensor=False))

    def _turns(self, curve: int, pieces: Indices) -> tuple[Indices, Array]:
        """In order, the ends of these pieces and the places between which they are monotone."""
        slopes = chebyshev.chebder(self.series[:, pieces, curve])
        owners, places = [pieces, pieces], [-np.ones(len(pieces)), np.ones(len(pieces))]
        for j in np.flatnonzero(np.abs(slopes[0]) < np.abs(slopes[1:]).sum(axis=0)):
            own = chebyshev.chebtrim(slopes[:, j], _ROUNDING * np.abs(slopes[:, j]).max())
            roots = chebyshev.chebroots(own)
            places.append(roots.real[(np.abs(roots.real) < 1) & (np.abs(roots.imag) < 1e-4)])
            owners.append(np.full(len(places[-1]), pieces[j]))
        owner, x = np.concatenate(owners), np.concatenate(places)
        order = np.lexsort((x, owner))
        return owner[order], x[order]

    def highest(self, curve: int) -> tuple[float, float]:
        """The time and the height; of equal ones, the first."""
        own = self.series[..., curve]
        if np.isnan(own).any():
            return np.nan, np.nan
        slack = _ROUNDING * np.abs(own[0]).max()
        reached = max(chebyshev.chebval(x, own).max() for x in (-1, 0, 1)) - slack
        pieces, x = self._turns(curve, np.flatnonzero(np.abs(own[1:]).sum(0) + own[0] >= reached))
        heights = self._at(curve, pieces, x)
        # So near a smooth top, a break is as high to rounding; the turning point is the answer.
        tops = heights >= heights.max() - slack
        best = (
            (tops & (np.abs(x) < 1)).argmax() if (tops & (np.abs(x) < 1)).any() else tops.argmax()
        )
        best = tops.argmax() if pieces[best] > pieces[tops.argmax()] + 1 else best
        return float(self._times(pieces[best], x[best])), float(heights[best])

    def crossings(self, level: float, rounding: float) -> tuple[Array, Array]:
        """Where the first curve changes sides; and the ends at which it starts from the level, or
        arrives there. Values within `rounding` of the level are on neither side."""
        own, every = self.series[..., 0], np.arange(len(self.breaks) - 1)
        rounding += _ROUNDING * np.abs(own[0]).max()
        near = np.abs(own[0] - level) <= np.abs(own[1:]).sum(axis=0) + rounding
        pieces, x = self._turns(0, every[near])
        pieces, x = (
            np.r_[pieces, every[~near], every[~near]],
            np.r_[x, np.repeat([-1, 1], (~near).sum())],
        )
        order = np.lexsort((x, pieces))
        t, values = (
            self._times(pieces[order], x[order]),
            self._at(0, pieces[order], x[order]) - level,
        )
        (clear,) = (np.abs(values) > rounding).nonzero()
        (flips,) = np.diff(np.sign(values[clear])).nonzero()
        low, high, sign = t[clear[flips]], t[clear[flips + 1]], np.sign(values[clear[flips]])
        for _ in range(64):
            middle = (low + high) / 2
            piece = np.clip(np.searchsorted(self.breaks, middle, "right") - 1, 0, every[-1])
            local = (
                2
                * (middle - self.breaks[piece])
                / np.diff(self.breaks[[piece, piece + 1]], axis=0)[0]
                - 1
            )
            before = sign * (self._at(0, piece, local) - level) > 0
            low, high = np.where(before, middle, low), np.where(before, high, middle)
        leaves = [
            len(clear) and 0 < gap < 3 for gap in (clear[:1].sum(), len(t) - 1 - clear[-1:].sum())
        ]
        return high, self.breaks[[0, -1]][np.array(leaves, bool)]
