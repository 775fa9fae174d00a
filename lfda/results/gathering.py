"""The values of a fit's parts, put together in the order of the curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lfda.batches import Batches
from lfda.data.observations import Observations
from lfda.data.samples import Samples
from lfda.data.values import Array
from lfda.estimation.parts import Part

Filler = Callable[[Samples, Part], list[tuple[Observations, Array]]]


@dataclass(frozen=True)
class Gatherer:
    parts: Batches[Part]
    samples: Samples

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


def in_order(found: Sequence[tuple[Any, Any]], shape: tuple[int, ...], count: int) -> Array:
    """Curves that could not be fitted are NaN."""
    if len(found) == 1 and np.shape(found[0][1]) == (*shape, count) and len(found[0][0]) == count:
        return np.asarray(found[0][1])
    tables = [np.broadcast_to(values, (*shape, len(curves))) for curves, values in found]
    places, table = np.full(count, -1), np.concatenate([*tables, np.full((*shape, 1), np.nan)], -1)
    if found:
        places[np.concatenate([curves for curves, _ in found])] = np.arange(table.shape[-1] - 1)
    return table.take(places, axis=-1)
