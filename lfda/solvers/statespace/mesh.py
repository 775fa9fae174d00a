"""The nodes of an exact problem: the data's times, and those that keep every step well behaved.

Times have a column for each design. A column that needs fewer nodes than another repeats one, and
the steps between the repeats have no length.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lfda.data.observations import Observations, padded
from lfda.data.spacing import Spacing
from lfda.data.values import Array, Indices
from lfda.quadrature import layers, subdivide, within
from lfda.solvers.statespace.transitions import Dynamics

_SPARE_NODES = {False: 20_000, True: 1000}
"""Under a stiff operator, thousands of short steps gather more rounding than one long one."""
_GRADING = 8.0
_LAYERS = {False: 14, True: 1}
"""Beside each datum under a stiff operator; in a sketch, enough for about three digits."""


def cut_open(observed: Observations, period: float | None) -> tuple[Array, Array]:
    """A period is cut open inside a gap: a datum at the cut would cost its leverage all digits."""
    t = observed.phases
    if period is None:
        return t[0], t[-1]
    start = t[0] if "widths" in observed.by_row else (t[0] + t[-1] - period) / 2
    return start, start + period


class Mesh:
    """Step i runs from `nodes[i − 1]` to `nodes[i]`. The `opening` steps have no length and come
    where the data or the period begin; the `closing` steps come last. Each of the `marks` is a step
    of its own, after others that are added at its time and before any data there."""

    def __init__(
        self,
        observed: Observations,
        period: float | None,
        extra: Array | None,
        dynamics: Sequence[Dynamics],
        opening: int,
        closing: int,
        sketch: bool,
        marks: Array,
    ) -> None:
        t = observed.phases
        ends = cut_open(observed, period)
        added = ([np.array(ends)] if period else []) + ([] if extra is None else [extra])
        if (key := ("graded", max(one.m for one in dynamics))) not in observed.notes:
            observed.notes[key] = _graded(t, observed.spacing, key[1])
        added += observed.notes[key]
        marked = [marks[:, None]] * bool(len(marks))
        if cells := [one.cells[:, None] for one in dynamics if len(one.cells)]:
            known = np.concatenate([ends, *added, *marked])
            added += [np.clip(own, known.min(axis=0), known.max(axis=0)) for own in cells]
        for one in (one for one in dynamics if one.reads_nodes and one.longest == np.inf):
            added += _layers(t, np.concatenate([ends, *added, *marked]), one, _LAYERS[sketch])
        longest = min(one.longest for one in dynamics)
        if max(one.widest for one in dynamics) > longest:
            known = np.sort(np.concatenate([t, *added, *marked]), axis=0, kind="stable")
            added += _splits(known, longest, _SPARE_NODES[any(one.reads_nodes for one in dynamics)])
        self.nodes, self.opening, self.marks = t, np.arange(opening), np.arange(len(marks))
        self._observed: Any = None
        if added or opening or closing or marked:
            self._merge(t, ends[0], np.concatenate([t[:0], *added]), closing, marks)

    def _merge(self, t: Array, start: Array, added: Array, closing: int, marks: Array) -> None:
        if t.shape[1] == 1:
            added = np.unique(added)[:, None]
            added = added[t.take(np.searchsorted(t[:, 0], added), mode="clip") != added][:, None]
        self.opening += np.count_nonzero(added[:, 0] < start[0]) + np.count_nonzero(
            marks < start[0]
        )
        added = np.concatenate([added, [start] * len(self.opening) or t[:0]])
        if len(marks):
            added = np.append(added, marks[:, None], axis=0)
            ranks = np.argsort(np.argsort(added[:, 0], kind="stable"))
            self.marks = ranks[-len(marks) :] + np.searchsorted(t[:, 0], marks)
        added = np.sort(added, axis=0)
        rows = np.arange(len(t))[:, None] + _rank(added, t)
        self._observed = rows[:, 0] if t.shape[1] == 1 else (rows, np.arange(t.shape[1]))
        nodes = np.sort(np.concatenate([added, t]), axis=0, kind="stable")
        self.nodes = np.concatenate([nodes, nodes[-1:].repeat(closing, axis=0)])

    @property
    def gaps(self) -> Array:
        gaps = np.empty_like(self.nodes)
        gaps[0] = 0
        np.subtract(self.nodes[1:], self.nodes[:-1], out=gaps[1:])
        return gaps

    def spread_out(self, values: Array, elsewhere: float = 0.0) -> Array:
        """Values at the data, laid out over all steps. Curves lie along the last axis."""
        if self._observed is None:
            return values
        everywhere = np.full((len(self.nodes), *values.shape[1:]), elsewhere, float)
        everywhere.swapaxes(1, -1)[self._observed] = values.swapaxes(1, -1)
        return everywhere

    def at_data(self, values: Any, curves: Any = slice(None)) -> Any:
        """The reverse of `spread_out`, for all the curves or for some."""
        if isinstance(self._observed, tuple):
            rows = self._observed[0][:, curves]
            return np.take_along_axis(values, rows[:, None] if values.ndim > 2 else rows, 0)
        return values if self._observed is None else values[self._observed]

    def last_at(self, t: Array) -> Indices:
        """The last step that ends at each time, which must be a node."""
        return _rank(self.nodes, t) - 1

    def locate(self, t: Array) -> Indices:
        """The step whose gap holds each time; at a node, the gap to its right if there is one."""
        return _rank(self.nodes, np.minimum(t, np.nextafter(self.nodes[-1], -np.inf)))


def _rank(ascending: Array, values: Array) -> Indices:
    """How many of a column's entries are at most each of that column's values."""
    count, designs = ascending.shape
    if designs == 1:
        return np.searchsorted(ascending[:, 0], values, "right")
    ranks = np.zeros((len(values), designs), np.intp)
    for bit in reversed(range(count.bit_length())):
        trial = np.minimum(ranks + 2**bit, count)
        ranks = np.where(np.take_along_axis(ascending, trial - 1, 0) <= values, trial, ranks)
    return ranks


def _by_design(nodes: Array, designs: Indices, t: Array) -> list[Array]:
    counts = np.bincount(designs, minlength=t.shape[1])
    return [padded(nodes, counts, np.cumsum(counts) - counts, t[-1])] if len(nodes) else []


def _splits(known: Array, longest: float, spare: int) -> list[Array]:
    """Nodes that make gaps short. If they would be too many, the widest gaps stay long."""
    counts = np.maximum(
        np.ceil(np.diff(known, axis=0, append=known[-1:]) / longest * (1 + 1e-9)), 1
    )
    if counts.sum() > 5 * known.size + spare:
        counts[counts > 4] = 1
    designs = np.repeat(np.arange(known.shape[1]), (counts - 1).sum(axis=0).astype(np.intp))
    return _by_design(subdivide(known.T.ravel(), counts.T.ravel()[:-1]), designs, known)


def _layers(t: Array, others: Array, dynamics: Dynamics, depth: int) -> list[Array]:
    """Nodes toward each datum, break and end where a varying operator is stiff."""
    found, operator = [], dynamics.operator
    for own, low, high in zip(t.T, others.min(axis=0), others.max(axis=0), strict=True):
        breaks = within(np.append(own, operator.breaks((low, high))), low, high)
        rates = operator.rates(breaks[:-1, None] + np.diff(breaks)[:, None] * [0.01, 0.5, 0.99])
        found.append(layers(breaks, rates.max(axis=1), depth))
    return _by_design(np.concatenate(found), np.repeat(range(len(found)), list(map(len, found))), t)


def _graded(t: Array, known: Spacing, m: int) -> list[Array]:
    """Nodes at growing distances into each gap that dwarfs the spacing beside it.

    In such a gap the curve swings by (gap/spacing)^(m−1), and one step back across it would
    bring the rounding of that swing to the data.
    """
    reach = min(m + 1, len(t) // 2 - 1)
    ratio = max(1e4 ** (1 / (m - 1)), 30) if m > 1 else 0
    if m == 1 or reach < 1 or known.widest_gap < ratio * known.narrowest_gap:
        return []
    spacing = (t[reach:] - t[:-reach]) / reach
    if known.widest_gap < ratio * spacing.flat[spacing.argmin()]:
        return []
    gaps = t[1:] - t[:-1]
    spacing[spacing == 0] = np.inf
    beside = np.full(gaps.shape, np.inf)
    beside[reach:] = spacing[:-1]
    np.minimum(beside[:-reach], spacing[1:], out=beside[:-reach])
    designs, steps = np.nonzero((gaps > ratio * beside).T)
    distances = beside[steps, designs, None] * _GRADING ** np.arange(1, 18)
    inside = distances < gaps[steps, designs, None] / 2
    nodes = (t[steps, designs, None] + distances)[inside]
    return _by_design(nodes, np.repeat(designs, inside.sum(axis=1)), t)
