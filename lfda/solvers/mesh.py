"""The nodes of an exact problem: the data's times, and those that keep every step well behaved."""

from collections.abc import Sequence

import numpy as np

from lfda.quadrature import subdivide
from lfda.samples import Array, Indices
from lfda.solvers.transitions import Dynamics

_SPARE_NODES = 20_000
_GRADING = 8.0


def extent(t: Array, period: float | None) -> tuple[float, float]:
    """A period is cut open inside a gap: a datum at the cut would cost its leverage all digits."""
    if period is None:
        return float(t[0]), float(t[-1])
    start = float(t[0] + t[-1] - period) / 2
    return start, start + period


class Mesh:
    """Step i runs from `starts[i]` to `nodes[i]`. The `opening` steps have no length and come
    where the data or the period begin; the `closing` steps come last."""

    def __init__(
        self,
        t: Array,
        ends: tuple[float, float],
        extra: Array,
        dynamics: Sequence[Dynamics],
        opening: int,
        closing: int,
    ) -> None:
        cuts = [] if ends == (t[0], t[-1]) else ends
        graded = _graded(t, max(one.m for one in dynamics))
        added = np.concatenate([cuts, extra, graded, *(one.cells for one in dynamics)])
        longest = min(one.longest for one in dynamics)
        if max(one.widest for one in dynamics) > longest:
            added = np.append(added, _splits(np.union1d(t, added), longest))
        self.observed: Indices | slice = slice(None)
        self.nodes, self.opening = t, np.arange(opening)
        if len(added) or opening or closing:
            added = np.setdiff1d(added, t)
            self.opening += np.searchsorted(added, ends[0])
            last = np.full(closing, max(t[-1], added.max(initial=-np.inf)))
            added = np.sort(np.append(added, np.full(opening, ends[0])))
            self.nodes = np.append(np.insert(t, np.searchsorted(t, added), added), last)
            self.observed = np.arange(len(t)) + np.searchsorted(added, t, "right")
        self.starts = np.concatenate([self.nodes[:1], self.nodes[:-1]])

    def spread_out(self, values: Array, elsewhere: float = 0.0) -> Array:
        """Values at the data, laid out over all steps."""
        if isinstance(self.observed, slice):
            return values
        everywhere = np.full((len(self.nodes), *values.shape[1:]), elsewhere)
        everywhere[self.observed] = values
        return everywhere

    def locate(self, t: Array) -> Indices:
        """The step whose gap holds each time; at a node, the gap to its right if there is one."""
        last = np.searchsorted(self.nodes, self.nodes[-1])
        return np.minimum(np.searchsorted(self.nodes, t, "right"), last)


def _splits(known: Array, longest: float) -> Array:
    """Nodes that make gaps short. If they would be too many, the widest gaps stay long."""
    counts = np.ceil(np.diff(known) / longest * (1 + 1e-9))
    if counts.sum() > 5 * len(known) + _SPARE_NODES:
        counts[counts > 4] = 1
    return subdivide(known, counts)


def _graded(t: Array, m: int) -> Array:
    """Nodes at growing distances into each gap that dwarfs the spacing beside it.

    In such a gap the curve swings by (gap/spacing)^(m−1), and one step back across it would
    bring the rounding of that swing to the data.
    """
    reach = min(m + 1, len(t) // 2 - 1)
    if m == 1 or reach < 1:
        return np.empty(0)
    spacing, gaps = (t[reach:] - t[:-reach]) / reach, t[1:] - t[:-1]
    ratio = max(1e4 ** (1 / (m - 1)), 30)
    if gaps[gaps.argmax()] < ratio * spacing[spacing.argmin()]:
        return np.empty(0)
    spacing[spacing == 0] = np.inf
    beside = np.full(len(gaps), np.inf)
    beside[reach:] = spacing[:-1]
    np.minimum(beside[:-reach], spacing[1:], out=beside[:-reach])
    wide = np.flatnonzero(gaps > ratio * beside)
    distances = beside[wide, None] * _GRADING ** np.arange(1, 18)
    return np.asarray((t[wide, None] + distances)[distances < gaps[wide, None] / 2])
