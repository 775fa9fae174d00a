"""The fit of curves that Dask holds: the same `Fit`, whose values are gathered lazily."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lfda.batches import InMemory
from lfda.data.chunks import OnDask, task
from lfda.data.picking import picked
from lfda.data.samples import Samples
from lfda.data.sifting import without_copies
from lfda.data.values import Array, Indices
from lfda.estimation.parts import Part
from lfda.results.bands import Spread
from lfda.results.fit import Fit
from lfda.results.gathering import Filler, Gatherer
from lfda.results.populations import PopulationFit


class ChunkedFit(Fit):
    """A `Fit` whose arrays are lazy, labelled DataArrays. Compute them together, and each chunk is
    fitted once. What is pooled has been estimated already; what is no array, such as `summary`,
    takes a pass over the data."""

    @staticmethod
    def _gathered(parts: Any, samples: Samples) -> Gatherer:
        return _LazyGatherer(parts, samples)

    def __repr__(self) -> str:
        return f"ChunkedFit({self.samples.count} curves, fitted lazily)"

    def _repr_html_(self) -> Any:
        return None

    def _obeying(self, found: Spread, t: Array, nu: int) -> Spread:
        rule = self._rule_of_shape(t, nu)
        return found.within(lambda limits: limits.rechunk({0: -1}).map_blocks(rule, dtype=float))

    def only(self, curves: Indices, alone: bool) -> Any:
        """They are fitted now, and held in memory."""
        labels = picked(self.labels, curves, alone)
        if self.asked.counts_rows and self.model.merges_copies:  # as each chunk has
            labels = replace(labels, samples=without_copies(labels.samples))
        return self._some(curves, labels)


class ChunkedPopulation(ChunkedFit, PopulationFit):
    """The population has been learned already, and its subjects are predicted lazily."""


@dataclass(frozen=True)
class _LazyGatherer(Gatherer):
    """Each chunk is gathered as if it were all."""

    parts: OnDask

    def _each_chunk(self, read: Callable[[Gatherer], Array], shapes: list[Any]) -> list[Any]:
        from dask import array

        read_chunk, meta = task(_read_chunk, read), np.empty((0,) * len(shapes[0]))
        return [
            array.from_delayed(read_chunk(chunk.items, chunk.samples), shape, meta=meta)
            for chunk, shape in zip(self.parts.chunks, shapes, strict=True)
        ]

    def by_curve(self, read: Callable[[Part], Any], *shape: int, alike: bool = False) -> Array:
        shapes = [(*shape, chunk.count) for chunk in self.parts.chunks]
        blocks = self._each_chunk(lambda own: own.by_curve(read, *shape, alike=alike), shapes)
        return np.concatenate(blocks, axis=-1)

    def groups(self) -> list[Indices]:
        ends = np.cumsum([chunk.count for chunk in self.parts.chunks])
        return np.split(np.arange(ends[-1]), ends[:-1])

    def _holding(self, curves: Indices) -> list[Part]:
        pairs = zip(self.parts.chunks, self.groups(), strict=True)
        parts = OnDask([chunk for chunk, own in pairs if np.isin(own, curves).any()]).map(
            lambda part: part
        )
        return [part for part in parts if np.isin(part.observed.curves, curves).any()]

    def by_row(self, fill: Filler, elsewhere: float) -> Array:
        chunks, n = self.parts.chunks, len(self.samples.t)
        shapes = [(n, one.count) if one.rows is None else (len(one.rows), 1) for one in chunks]
        blocks = self._each_chunk(lambda own: own.by_row(fill, elsewhere), shapes)
        if self.samples.owner is None:
            return np.concatenate(blocks, axis=1)
        return np.concatenate(blocks)[np.argsort(np.concatenate([one.rows for one in chunks]))]


def _read_chunk(read: Callable[[Gatherer], Array], parts: list[Part], samples: Samples) -> Array:
    return read(Gatherer(InMemory(parts), samples)).astype(np.float64, copy=False)
