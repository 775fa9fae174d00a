"""Curves that Dask holds in chunks. Dask is imported only when it has been given data."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, update_wrapper
from typing import Any

import numpy as np

from lfda.data.observations import Observations
from lfda.data.samples import Samples, checked_values, checked_weights
from lfda.data.sifting import left_out, long_enough, warn_of_short, without_copies
from lfda.data.values import Indices, library
from lfda.errors import DataError, LfdaError


def lazy_values(y: Any) -> Any:
    """The Dask array behind a DataArray; anything else as it is."""
    return y.data if library(y) == "xarray" and getattr(y, "chunks", None) is not None else y


@dataclass(frozen=True)
class Chunk:
    """Whole curves: their delayed `Samples`, and a delayed list of what has been made of them."""

    samples: Any
    items: Any
    count: int
    rows: Indices | None
    """In a long table, the ones that it holds."""


@dataclass(frozen=True)
class OnDask:
    """See `batches.Batches`. Each map is one pass over the data."""

    chunks: list[Chunk]

    @classmethod
    def of(
        cls, samples: Samples, cycle: tuple[float, float] | None, least: int, merge: bool
    ) -> "OnDask":
        """Without curves that have under `least` times and, to `merge` them, rows' copies."""
        from dask import delayed

        chunks, cut = [], _by_columns if samples.owner is None else _by_rows
        for bare, y, w in cut(samples):
            loaded = task(_loaded, bare)(y, w, merge)
            batches = delayed(_batches)(loaded, cycle, least)
            chunks.append(Chunk(loaded, batches, int(np.prod(bare.curve_shape)), bare.origin))
        return cls(chunks)

    def map(self, function: Callable[[Any], Any], task: str = "") -> list[Any]:
        from dask import compute

        found = [result for results in compute(*self._each(function, False)) for result in results]
        if not found:
            raise DataError("no curve has enough data for this model")
        return found

    def through(self, function: Callable[[Any], Iterable[Any]], task: str = "") -> "OnDask":
        made = zip(self.chunks, self._each(function, True), strict=True)
        return OnDask([replace(chunk, items=items) for chunk, items in made])

    def _each(self, function: Callable[[Any], Any], flatten: bool) -> list[Any]:
        apply = task(_applied, function)
        return [apply(chunk.items, flatten) for chunk in self.chunks]


def task(function: Callable[..., Any], first: Any) -> Any:
    """With its first argument inside. As a node that many tasks share, that would lead Dask to
    finish one result for all the chunks before the next, and to hold them all meanwhile."""
    from dask import delayed

    sealed = partial(function, first)
    return delayed(update_wrapper(sealed, function), traverse=False)


def _applied(function: Callable[[Any], Any], items: list[Observations], flatten: bool) -> list[Any]:
    try:
        results = list(map(function, items))
    except LfdaError as error:
        if error.curves:
            error.places["curve"] = f"curve {error.curves[0]}"
        raise
    return [one for several in results for one in several] if flatten else results


def _loaded(bare: Samples, y: Any, w: Any, merge: bool) -> Samples:
    samples = replace(bare, y=checked_values(y), w=bare.w if w is None else checked_weights(w))
    return without_copies(samples) if merge else samples


def _batches(samples: Samples, cycle: tuple[float, float] | None, least: int) -> list[Observations]:
    batches = long_enough(samples.batches(cycle), least)
    if short := left_out(samples, batches):
        warn_of_short(short, least)
    return batches


def _by_columns(samples: Samples) -> Iterator[tuple[Samples, Any, Any]]:
    """For each chunk: the samples without what is delayed, then y and any weights of its own."""
    from dask.array import asarray

    y, first = asarray(samples.y).rechunk({0: -1}), 0
    blocks = y.to_delayed()[0]
    own = asarray(samples.w).rechunk(y.chunks).to_delayed()[0] if samples.own_weights else None
    bare = replace(samples, y=np.empty(0), w=None if samples.own_weights else samples.w, axis=0)
    for j, count in enumerate(y.chunks[1]):
        yield (
            replace(bare, curve_shape=(count,), first=first),
            blocks[j],
            None if own is None else own[j],
        )
        first += count


def _by_rows(samples: Samples) -> Iterator[tuple[Samples, Any, Any]]:
    """A long table, cut between curves into as many chunks as it had; with a full W, into one."""
    lazy: Any = samples.y
    owner, pieces = np.asarray(samples.owner), 1 if samples.full_weights else lazy.numblocks[0]
    shares = np.cumsum(np.bincount(owner)) / len(owner)
    chunk_of = np.unique(np.ceil(shares * pieces), return_inverse=True)[1]
    order, sizes = np.argsort(chunk_of[owner], kind="stable"), np.bincount(chunk_of[owner])
    blocks = lazy[order].rechunk((tuple(sizes.tolist()), 1)).to_delayed()[:, 0]
    for j, rows in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
        first, end = np.searchsorted(chunk_of, [j, j + 1]).tolist()
        bare = replace(
            samples,
            t=samples.t[rows],
            y=np.empty(0),
            w=samples.w if samples.w is None or samples.full_weights else samples.w[rows],
            curve_shape=(end - first,),
            owner=owner[rows] - first,
            names=list(range(first, end)),
            by_row={name: values[rows] for name, values in samples.by_row.items()},
            first=first,
            origin=rows,
        )
        yield bare, blocks[j], None
