"""The fit of curves that Dask holds: the same `Fit`, whose values are gathered lazily."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lfda.batches import InMemory
from lfda.data.chunks import OnDask, task
from lfda.data.labels import Labels
from lfda.data.samples import Samples
from lfda.data.values import Array
from lfda.estimation.estimates import Estimate, Limits
from lfda.estimation.parts import Part
from lfda.model.request import Request
from lfda.results.fit import Fit
from lfda.results.gathering import Filler, Gatherer


class ChunkedFit(Fit):
    """A `Fit` whose arrays are lazy, labelled DataArrays. Compute them together, and each chunk is
    fitted once. What is pooled has been estimated already; what is no array, such as `summary`,
    takes a pass over the data."""

    @classmethod
    def of(cls, request: Request, estimate: Estimate | Limits | None = None) -> "Fit":
        fit = super().of(request, estimate)
        fit._gatherer = _LazyGatherer(**vars(fit._gatherer))
        fit._labels = _LazyLabels(**vars(request.labels))
        return fit

    def __repr__(self) -> str:
        return f"ChunkedFit({self.samples.count} curves, fitted lazily)"

    def _obeying(self, t: Array, nu: int) -> Any:
        obeying = super()._obeying(t, nu)
        return lambda limits: limits.rechunk({0: -1}).map_blocks(obeying, dtype=float)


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

    def by_row(self, fill: Filler, elsewhere: float) -> Array:
        chunks, n = self.parts.chunks, len(self.samples.t)
        shapes = [(n, one.count) if one.rows is None else (len(one.rows), 1) for one in chunks]
        blocks = self._each_chunk(lambda own: own.by_row(fill, elsewhere), shapes)
        if self.samples.owner is None:
            return np.concatenate(blocks, axis=1)
        return np.concatenate(blocks)[np.argsort(np.concatenate([one.rows for one in chunks]))]


def _read_chunk(read: Callable[[Gatherer], Array], parts: list[Part], samples: Samples) -> Array:
    return read(Gatherer(InMemory(parts), samples)).astype(np.float64, copy=False)


class _LazyLabels(Labels):
    """Every result is a DataArray, with the curves of a long table along "group"."""

    def _labelled(self, values: Any, dims: list[Any], **coords: Any) -> Any:
        source, along = self.source, self.source.dims[self.samples.axis]
        kept = {name: one for name, one in source.coords.items() if along not in one.dims}
        if self.samples.names is not None:
            dims, kept = [*dims, "group"], kept | {"group": self.samples.names}
        return type(source)(values, kept | coords, dims, source.name)

    def per_curve(self, values: Array) -> Any:
        dims = [dim for j, dim in enumerate(self.source.dims) if j != self.samples.axis]
        return self._labelled(values.reshape(self.samples.curve_shape), dims)

    def along(self, table: Array, shape: tuple[int, ...], t: Any = None) -> Any:
        if len(shape) != 1:
            return super().along(table, shape) if shape else self.per_curve(table[0])
        dims, time = list(self.source.dims), self.source.dims[self.samples.axis]
        if t is None:
            dims[self.samples.axis] = "coefficient"
        coords = {} if t is None else {time: np.asarray(t)}
        return self._labelled(super().along(table, shape), dims, **coords)
