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
        return in_order(parts.map(lambda part: (part.observed.curves, read(part))), shape)

    def by_row(self, fill: Filler, elsewhere: float) -> Array:
        """Laid out as the samples are."""
        filled = self.parts.map(lambda part: fill(self.samples, part))
        return self.samples.table([one for several in filled for one in several], elsewhere)


def in_order(found: Sequence[tuple[Any, Any]], shape: tuple[int, ...]) -> Array:
    tables = [
        values
        if np.shape(values) == (*shape, len(curves))
        else np.full((*shape, len(curves)), values)
        for curves, values in found
    ]
    if len(tables) == 1:
        return np.asarray(tables[0])
    order = np.argsort(np.concatenate([curves for curves, _ in found]))
    return np.concatenate(tables, axis=-1).take(order, axis=-1)
