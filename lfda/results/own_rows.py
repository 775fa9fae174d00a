"""Values of each curve at its own rows alone, which in a long table are few of all the times."""

from collections.abc import Callable, Iterator

import numpy as np

from lfda.data.observations import Observations
from lfda.data.samples import Samples
from lfda.data.values import Array
from lfda.estimation.parts import Part
from lfda.results.gathering import Gatherer

Reader = Callable[[Part, Array], Array]
"""Some tables of values, at times that the curves share or at a column of times for each."""


def at_own_rows(gatherer: Gatherer, read: Reader, alike: bool) -> list[Array]:
    """Each table laid out as the samples are. With `alike`, `read` is given shared times."""
    samples, parts = gatherer.samples.loaded(), gatherer.parts
    parts = parts.through(Part.alike) if alike else parts
    found = [one for own in parts.map(lambda part: [*_read(samples, read, part)]) for one in own]
    layers = range(len(found[0][1]))
    return [samples.table([(rows, own[j]) for rows, own in found], np.nan) for j in layers]


def _read(samples: Samples, read: Reader, part: Part) -> Iterator[tuple[Observations, Array]]:
    rows = [part.observed, *[samples.skipped(part.observed.curves)] * samples.any_missing]
    rows = [samples.every_row(part.observed.curves)] if part.model.loss else rows
    own = [
        np.where(one.weights > 0, one.times, rows[0].times[0]) + np.zeros_like(one.y)
        for one in rows
    ]
    if part.observed.times.shape[1] == 1:
        times, which = np.unique(t := np.concatenate(own), return_inverse=True)
        tables = np.take_along_axis(read(part, times), which.reshape(t.shape)[None], 1)
    else:
        tables = read(part, np.concatenate(own))
    split = zip(rows, np.split(tables, [len(own[0])], axis=1), strict=False)
    return ((one, values) for one, values in split if values.size)
