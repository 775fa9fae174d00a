"""Which of a fit's curves to draw, and at which times."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lfda.bases.basis import exact_ends
from lfda.data.samples import Samples
from lfda.data.values import Array, Indices
from lfda.errors import DataError
from lfda.operators.expressions import as_domain
from lfda.plots.canvas import POINTS
from lfda.results.curves import Curve

_MOST_CURVES = 200
_MOST_POINTS = 20_000
_MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Layout:
    samples: Samples
    names: list[Any]
    chosen: list[int]
    grid: Array
    given_domain: bool

    @classmethod
    def of(cls, curve: Curve, curves: Any, domain: Any, wiggles: float | None = None) -> "Layout":
        """`wiggles` is about how often a curve can turn; at every time, unless it is given."""
        samples, names = curve.samples, curve.names
        ends = samples.t.min(), samples.t.max()
        if domain is not None:
            numbers = zip(domain, exact_ends(domain), strict=True)
            read = samples.clock.read
            ends = as_domain(
                [read(float(x) if isinstance(end, str) else end, "domain") for end, x in numbers]
            )
        most = max(50, min(_MOST_POINTS, _MOST_CELLS // samples.count))
        points = min(most, max(POINTS, int(8 * (wiggles or len(samples.t)))))
        grid = np.linspace(ends[0], ends[1], points)
        if samples.owner is not None and domain is None:
            # A short curve must not fall between the points.
            distinct = np.unique(samples.t)
            grid = np.union1d(grid, distinct[:: len(distinct) // most + 1])
        return cls(samples, names, _choose(names, curves), grid, domain is not None)

    @property
    def times(self) -> Any:
        """The grid, as a curve takes it."""
        return self.samples.clock.outward(self.grid)

    def columns(self, values: Any) -> Array:
        """Values on the grid, with a column for each curve."""
        return np.moveaxis(np.asarray(values), self.samples.axis, 0).reshape(len(self.grid), -1)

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
        return (self.grid >= times.min()) & (self.grid <= times.max())

    def name(self, curve: int) -> Any:
        """None for a lone curve that has only a number."""
        lone = len(self.chosen) == 1 and self.names == list(range(len(self.names)))
        return None if lone else self.names[curve]

    @property
    def note(self) -> str:
        """Says that curves were left out."""
        shown, count = len(self.chosen), self.samples.count
        return f"{shown} of {count} curves" if shown < count else ""


def _choose(names: list[Any], curves: Any) -> list[int]:
    if curves is None:
        return np.linspace(0, len(names) - 1, min(len(names), _MOST_CURVES)).astype(int).tolist()
    numbers = {name: j for j, name in enumerate(names)}
    wanted = list(curves) if np.iterable(curves) and not isinstance(curves, str) else [curves]
    for name in wanted:
        if name not in numbers:
            listed = ", ".join(map(repr, names[:5])) + ", …" * (len(names) > 5)
            raise DataError(f"there is no curve {name!r}; the fit has {listed}")
    return [numbers[name] for name in wanted]
