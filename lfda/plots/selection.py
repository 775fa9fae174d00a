"""Which of a fit's curves to draw, and at which times."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lfda.data.labels import Labels
from lfda.data.picking import places
from lfda.data.samples import Samples
from lfda.data.values import Array, Indices
from lfda.plots.canvas import POINTS, time_axis
from lfda.results.curves import Curve
from lfda.results.fit import Fit

_MOST_CURVES = 200
_MOST_POINTS = 20_000
_MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Layout:
    """Of a `curve` that holds only the curves to draw, out of a `total`."""

    curve: Any
    total: int
    chosen: list[int]
    grid: Array
    given_domain: bool

    @classmethod
    def of(cls, whole: Curve, curves: Any, domain: Any) -> "Layout":
        chosen = choose(whole.labels, curves)
        everything = chosen == list(range(len(whole))) and not whole.samples.lazy
        curve = whole if everything else whole.only(np.array(chosen), alone=False)
        samples = curve.samples
        ends = curve.read_domain(domain) or curve.summands[0].model.reach(samples.domain)
        cycles = max(1, np.ptp(samples.t) / curve.period) if curve.period else 1
        wiggles = np.nanmax(curve.df) * cycles if isinstance(curve, Fit) else len(samples.t)
        most = max(50, min(_MOST_POINTS, _MOST_CELLS // samples.count))
        points = min(most, max(POINTS, int(8 * wiggles)))
        grid = np.linspace(ends[0], ends[1], points)
        if samples.owner is not None and domain is None:
            # A short curve must not fall between the points.
            distinct = np.unique(samples.t)
            grid = np.union1d(grid, distinct[:: len(distinct) // most + 1])
        return cls(curve, len(whole), list(range(len(curve))), grid, domain is not None)

    @property
    def samples(self) -> Samples:
        samples: Samples = self.curve.samples
        return samples

    def axis(self, ax: Any) -> Any:
        """The grid, as these axes take it; they are labelled too."""
        return time_axis(ax, self.grid, self.samples.clock, self.curve.labels.titles.time)

    def values(self, nu: int) -> Any:
        return self.curve(self.times, nu)

    @property
    def times(self) -> Any:
        """The grid, as a curve takes it."""
        return self.samples.clock.outward(self.grid)

    def columns(self, values: Any, rows: int | None = None) -> Array:
        """Values on the grid, with a column for each curve."""
        table = np.moveaxis(np.asarray(values), self.samples.axis, 0)
        return table.reshape(len(self.grid) if rows is None else rows, len(self.curve))

    def observed(self, curve: int) -> tuple[Indices, Array]:
        """The rows that count for a curve, and its data there."""
        samples = self.samples
        column = curve if samples.owner is None else 0
        own = True if samples.owner is None else samples.owner == curve
        rows = np.flatnonzero(~samples.missing[:, column] & own)
        return rows, samples.y[rows, column]

    def reach(self, curve: int) -> Any:
        """Where on the grid to draw a curve: in a long table, over its own times alone."""
        if self.samples.owner is None or self.given_domain:
            return slice(None)
        times = self.samples.t[self.samples.owner == curve]
        start, end = self.curve.summands[0].model.reach((times.min(), times.max()))
        return (self.grid >= start) & (self.grid <= end)

    def name(self, curve: int) -> Any:
        """None for a lone curve that has only a number."""
        labels = self.curve.labels
        lone = self.total == 1 and labels.names[0] in (0, labels.titles.value)
        return None if lone else labels.names[curve]

    def panel_name(self, curve: int) -> str:
        name, title = self.curve.labels.names[curve], self.curve.labels.titles.curve
        return f"{title} {name}" if title and not isinstance(name, str) else str(name)

    @property
    def note(self) -> str:
        """Says that curves were left out."""
        return f"{len(self.chosen)} of {self.total} curves" * (len(self.chosen) < self.total)


def choose(labels: Labels, curves: Any) -> list[int]:
    count = labels.samples.count
    if curves is None:
        return list(np.linspace(0, count - 1, min(count, _MOST_CURVES)).astype(int).tolist())
    listed = isinstance(curves, (tuple, set, range)) and curves not in labels.names
    return list(places(labels, list(curves) if listed else curves)[0].tolist())
