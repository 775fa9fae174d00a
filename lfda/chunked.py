"""Collections of curves that are larger than memory, as xarray DataArrays backed by Dask."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from lfda.errors import DataError
from lfda.fit.labels import library, times_of
from lfda.inference.limits import Band
from lfda.samples import as_times
from lfda.selection.criteria import Case
from lfda.selection.search import Pool, choose, lam_for_df
from lfda.smoothing.request import prepare
from lfda.smoothing.run import checked_case, settled

_LIKE_Y = ("fitted", "residuals", "leverage")
_PER_CURVE = ("lam", "df", "sse", "gcv", "cv", "sigma", "penalty")


def is_chunked(y: Any) -> bool:
    return library(y) == "xarray" and getattr(y, "chunks", None) is not None


class ChunkedFit:
    """A lazy fit. `fitted`, `residuals`, `leverage`, `lam`, `df`, `sse`, `gcv`, `cv`, `sigma` and
    `penalty` are labelled DataArrays; compute them together, and each chunk is fitted once."""

    def __init__(self, y: Any, axis: int, fits: Any) -> None:
        self._y, self._axis, self._fits = y, axis, fits
        along = y.dims[axis]
        self._curves = y.drop_vars([name for name, c in y.coords.items() if along in c.dims]).isel(
            {along: 0}
        )

    def _read(self, reader: Callable[[Any], Any], length: int | None) -> Any:
        """With `length` values along the time axis, or None for one value for each curve."""
        chunks = list(self._y.chunks)
        chunks[self._axis] = (length or 1,)
        values = self._fits.map_blocks(
            partial(_from_fit, reader, None if length else self._axis),
            chunks=tuple(chunks),
            meta=np.empty((0,) * len(chunks)),
        )
        return values if length else values.squeeze(self._axis)

    def __getattr__(self, name: str) -> Any:
        if name in _LIKE_Y:
            return self._y.copy(data=self._read(attrgetter(name), self._y.shape[self._axis]))
        if name in _PER_CURVE:
            return self._per_curve(attrgetter(name)).rename(name)
        raise AttributeError(
            f"a lazy fit has no {name}; load the curves of interest and smooth those"
        )

    def _per_curve(self, reader: Callable[[Any], Any]) -> Any:
        return self._curves.copy(data=self._read(reader, None)).drop_attrs()

    def _along(self, reader: Callable[[Any], Any], t: Any) -> Any:
        along = self._y.dims[self._axis]
        coords = {**self._curves.coords, along: np.atleast_1d(t)}
        values = type(self._y)(self._read(reader, np.size(t)), coords, self._y.dims, self._y.name)
        return values if np.ndim(t) else values.isel({along: 0})

    def __call__(self, t: Any, nu: int = 0) -> Any:
        return self._along(methodcaller("__call__", np.atleast_1d(as_times(t)), nu), t)

    def integrate(self, a: Any, b: Any) -> Any:
        return self._per_curve(methodcaller("integrate", a, b))

    def band(
        self, t: Any, nu: int = 0, level: float = 0.95, kind: str = "posterior", **options: Any
    ) -> Band:
        band = methodcaller("band", np.atleast_1d(as_times(t)), nu, level, kind, **options)
        bands = ChunkedFit(
            self._y,
            self._axis,
            self._fits.map_blocks(partial(_wrapped, band), meta=self._fits._meta),
        )
        values = (bands._along(attrgetter(field.name), t) for field in fields(Band)[:4])
        return Band(*values, level, kind, t, nu, options.get("simultaneous", False))  # type: ignore[call-arg]

    def __repr__(self) -> str:
        return f"ChunkedFit({self._curves.size} curves in {self._fits.npartitions} lazy chunks)"


def _boxed(item: Any, ndim: int) -> Any:
    box = np.empty(1, object)
    box[0] = item
    return box.reshape((1,) * ndim)


def _wrapped(function: Callable[[Any], Any], box: Any) -> Any:
    return _boxed(function(box.item()), box.ndim)


def _from_fit(reader: Callable[[Any], Any], new_axis: int | None, box: Any) -> Any:
    values = np.asarray(reader(box.item()), float)
    return values if new_axis is None else np.expand_dims(values, new_axis)


def _fit_chunk(
    smooth: Callable[..., Any], t: Any, L: Any, options: dict[str, Any], chunk: Any
) -> Any:
    return _boxed(smooth(t, chunk, L, **options), chunk.ndim)


def _on_cases(
    function: Callable[[Case], Any], t: Any, L: Any, options: dict[str, Any], chunk: Any
) -> Any:
    request = settled(prepare(t, chunk, L, **options))
    return _boxed(
        [function(checked_case(request, request.model, group)) for group in request.groups],
        chunk.ndim,
    )


def smooth_chunks(
    smooth: Callable[..., Any], t: Any, y: Any, L: Any, options: dict[str, Any]
) -> ChunkedFit:
    """Nothing is read now, unless a pooled λ must be chosen: that takes a few passes over y."""
    t, y, axis = times_of(t, y, options["axis"])
    axis %= y.ndim
    y, t = y.chunk({y.dims[axis]: -1}), np.array(as_times(t))
    # Dask brings the threads.
    options = options | {"axis": axis, "workers": options["workers"] or 1, "progress": False}
    plain = {name: value for name, value in options.items() if name != "bounds"}
    if np.ndim(options["w"]) > 1 and np.shape(options["w"]) != (len(t),) * 2:
        raise DataError("with Dask, w must be the same for all curves")
    one_curve: dict[str, Any] = plain | {"axis": 0}
    request = prepare(t, np.zeros(y.shape[axis]), L, **one_curve)
    description = request.description
    tuned = request.parameters or description.adaptive or description.noise
    if (
        options["group"] is not None
        or description.summed
        or description.noise == "by_time"
        or isinstance(description.forcing, str)
        or (description.pooled and tuned)
    ):
        raise DataError(
            'with Dask only λ can be pooled; for group=, a sum of terms, noise="by_time", '
            'forcing="mean" or other pooled estimates, load the data first'
        )

    def each_chunk(function: Callable[..., Any]) -> Any:
        ones = tuple((1,) * count for count in y.data.numblocks)
        return y.data.map_blocks(function, chunks=ones, meta=np.empty((0,) * y.ndim, object))

    if description.pooled and request.lam is None:

        def apply(function: Callable[[Case], Any]) -> list[Any]:
            boxes = each_chunk(partial(_on_cases, function, t, L, plain)).compute()
            return [result for results in boxes.ravel() for result in results]

        pool = Pool(apply)
        lam = (
            choose(pool, description.criterion).lam[0]
            if request.df is None
            else lam_for_df(pool, request.df)
        )
        options |= {"lam": float(lam), "df": None, "folds": None}
    return ChunkedFit(y, axis, each_chunk(partial(_fit_chunk, smooth, t, L, options)))
