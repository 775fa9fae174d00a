"""The values of a fit's parts, put together in the order of the curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lfda.batches import Batches, InMemory
from lfda.data.observations import Observations
from lfda.data.picking import subset
from lfda.data.samples import Samples
from lfda.data.values import Array, Indices
from lfda.errors import DataError
from lfda.estimation.parts import Part
from lfda.lazy import cached_property

Filler = Callable[[Samples, Part], list[tuple[Observations, Array]]]

_MOST_IN_A_GROUP, _VALUES_IN_A_GROUP = 128, 200_000


@dataclass(frozen=True)
class Gatherer:
    parts: Batches[Part]
    samples: Samples
    numbers: Indices | None = None
    """Those that its curves had in the fit that they were taken from."""

    @property
    def origins(self) -> Indices:
        return np.arange(self.samples.count) if self.numbers is None else self.numbers

    def by_curve(self, read: Callable[[Part], Any], *shape: int, alike: bool = False) -> Array:
        """Arrays of this shape for each curve, along a last axis. With `alike`, each part that is
        read has one design."""
        parts = self.parts.through(Part.alike) if alike else self.parts
        found = parts.map(lambda part: (part.observed.curves - self.samples.first, read(part)))
        return in_order(found, shape, self.samples.count)

    def by_row(self, fill: Filler, elsewhere: float) -> Array:
        """Laid out as the samples are."""
        filled = self.parts.map(lambda part: fill(self.samples, part))
        return self.samples.table([one for several in filled for one in several], elsewhere)

    def groups(self) -> list[Indices]:
        """The fitted curves, in bounded groups that share their times."""

        def alike(part: Part) -> list[Indices]:
            wide = self.samples.owner is None
            return [part.observed.curves[own] for own in ([...] if wide else part.observed.twins)]

        found = [curves for several in self.parts.map(alike) for curves in several]
        found = [np.sort(np.concatenate(found))] if self.samples.owner is None else found
        size = np.clip(_VALUES_IN_A_GROUP // len(self.samples.t), 1, _MOST_IN_A_GROUP)
        return [own for curves in found for own in np.split(curves, range(size, len(curves), size))]

    def only(self, curves: Indices, samples: Samples | None = None) -> "Gatherer":
        """Some of the curves, in memory and numbered afresh, as `samples` has them."""
        numbers, parts = np.full(self.samples.count, -1), []
        numbers[curves] = np.arange(len(curves))
        owner = self.samples.owner
        rows = (
            np.arange(len(self.samples.t)) if owner is None else np.cumsum(numbers[owner] >= 0) - 1
        )
        for part in self._holding(curves):
            own = numbers[part.observed.curves]
            chosen = np.argsort(own)[np.count_nonzero(own < 0) :]
            one = part.only(chosen, part.observed.only(chosen))
            parts.append(one.renumbered(own[chosen], rows[one.observed.rows]))
        if not parts:
            raise DataError("that curve has too few data to be fitted")
        samples = samples or subset(self.samples, curves, alone=False)
        return Gatherer(
            InMemory(parts), samples, curves if self.numbers is None else self.numbers[curves]
        )

    def _holding(self, curves: Indices) -> list[Part]:
        parts, homes = self._homes
        return [parts[j] for j in np.unique(homes[curves]).tolist() if j >= 0]

    @cached_property
    def _homes(self) -> tuple[list[Part], Indices]:
        parts, homes = self.parts.map(lambda part: part), np.full(self.samples.count, -1)
        for j, part in enumerate(parts):
            homes[part.observed.curves] = j
        return parts, homes


def in_order(found: Sequence[tuple[Any, Any]], shape: tuple[int, ...], count: int) -> Array:
    """Curves that could not be fitted are NaN."""
    if len(found) == 1 and np.shape(found[0][1]) == (*shape, count) and len(found[0][0]) == count:
        return np.asarray(found[0][1])
    tables = [np.broadcast_to(values, (*shape, len(curves))) for curves, values in found]
    places, table = np.full(count, -1), np.concatenate([*tables, np.full((*shape, 1), np.nan)], -1)
    if found:
        places[np.concatenate([curves for curves, _ in found])] = np.arange(table.shape[-1] - 1)
    return table.take(places, axis=-1)
