"""Labelled data in, and results in the same kind of object. No optional library is imported."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lfda.data.alignment import Layout
from lfda.data.samples import Samples
from lfda.data.times import DURATION
from lfda.data.values import Array, is_lazy, library
from lfda.errors import LfdaError
from lfda.lazy import cached_property

_PACKING = re.compile(
    "scale_factor|add_offset|_FillValue|missing_value|_Unsigned|(valid|actual)_.*"
)


class Titles(NamedTuple):
    """What the caller's times, values and curves are called, if anything; and the time zone."""

    time: Any = None
    value: Any = None
    curve: Any = None
    zone: Any = None

    @classmethod
    def of(cls, t: Any, y: Any, group: Any) -> "Titles":
        time, value, curve = (one.name if _is_named(one) else None for one in (t, y, group))
        return cls(time, value, curve, getattr(getattr(t, "dtype", None), "tz", None))


def _is_named(data: Any) -> bool:
    return library(data) == "xarray" or (library(data) == "pandas" and data.ndim == 1)


@dataclass(frozen=True)
class Labels:
    """`source` is the caller's y, if it has labels. `chosen` names curves that were taken from
    more."""

    samples: Samples
    source: Any = None
    layout: Layout | None = None
    titles: Titles = Titles()  # noqa: RUF009
    chosen: list[Any] | None = None

    @classmethod
    def of(cls, samples: Samples, y: Any, layout: Layout | None, titles: Titles) -> "Labels":
        return cls(samples, y.copy(deep=False) if library(y) else None, layout, titles)

    @cached_property
    def names(self) -> list[Any]:
        source, other = self.source, 1 - self.samples.axis
        if given := self.chosen or self.samples.names:
            return given
        if library(source) == "pandas":
            return list(source.axes[other]) if source.ndim == 2 else [source.name or 0]
        if library(source) == "xarray" and source.ndim == 2:
            return list(source[source.dims[other]].values.tolist())
        return list(range(self.samples.count))

    @cached_property
    def numbers(self) -> dict[Any, list[int]]:
        """The curves that have each name."""
        found: dict[Any, list[int]] = {}
        for place, name in enumerate(self.names):
            found.setdefault(name, []).append(place)
        return found

    def outward(self, t: Array) -> Any:
        """Times as the caller writes them."""
        times = self.samples.clock.as_given(t)
        if self.samples.clock.kind == DURATION and times.dtype.kind == "f":
            times = t * np.timedelta64(86_400_000_000, "us")
        if self.titles.zone is None:
            return times
        from pandas import to_datetime

        return to_datetime(times, utc=True).tz_convert(self.titles.zone)

    @contextmanager
    def naming_curves(self) -> Iterator[None]:
        """Say which curve a refusal concerns, unless it concerns all."""
        try:
            yield
        except LfdaError as error:
            if 0 < len(error.curves) < self.samples.count:
                error.places["curve"] = f"curve {self.names[error.curves[0]]!r}"
            raise

    def like_y(self, table: Array) -> Any:
        values, source = self.samples.like_y(table), self.source
        if library(source) == "xarray":
            return _unpacked(source.copy(data=values))
        if library(source) == "pandas":
            rest = {"columns": source.columns} if source.ndim == 2 else {"name": source.name}
            return type(source)(values, index=source.index, **rest)
        return values

    def per_curve(self, values: Array) -> Any:
        shape, source = self.samples.curve_shape, self.source
        if not (shape or is_lazy(values)):
            return values[0] if values.dtype.kind in "Mm" else values.item()
        if library(source) == "pandas":
            from pandas import Series

            return Series(values, self._columns)
        values = (np.asarray(values, object) if library(values) else values).reshape(shape)
        return self._on_dims(values) if library(source) else values

    def along(
        self, table: Array, shape: tuple[int, ...], rows: Any = None, name: Any = None
    ) -> Any:
        """Values at times of this shape, with those times on y's own axis, as scipy has them.
        Labelled y gives labelled values: by `rows`, which are times unless they have a `name`."""
        axis, source = self.samples.axis, self.source
        values = table.reshape(shape + self.samples.curve_shape)
        values = np.moveaxis(values, range(len(shape)), range(axis, axis + len(shape)))[()]
        if source is None or len(shape) > 1 or (shape and rows is None):
            return values
        if not shape:
            return self.per_curve(table[0])
        from pandas import DataFrame, Index, Series

        index = Index(np.asarray(rows) if library(rows) == "xarray" else rows)
        if library(source) == "xarray":
            return self._on_dims(values, name or source.dims[axis], index)
        index = index.rename(name or self.titles.time)
        if values.ndim == 1:
            return Series(values, index, name=source.name)
        return DataFrame(values, *(index, self._columns)[:: 1 - 2 * axis])

    def square(self, table: Array, rows: Any, columns: Any) -> Any:
        """A table with times along both axes."""
        if self.source is None or (np.ndim(rows), np.ndim(columns)) != (1, 1):
            return table
        from pandas import DataFrame, Index

        found = DataFrame(
            table,
            *(
                Index(np.asarray(own) if library(own) == "xarray" else own)
                for own in (rows, columns)
            ),
        )
        return (
            found if library(self.source) == "pandas" else type(self.source)(found, dims=("s", "t"))
        )

    @cached_property
    def _columns(self) -> Any:
        """The curves, as a pandas Index."""
        from pandas import Index

        if self.source.ndim == 2:
            return self.source.axes[1 - self.samples.axis]
        return Index(self.names, name=self.titles.curve)

    def _on_dims(self, values: Any, dim: Any = None, index: Any = None) -> Any:
        """A DataArray with `dim` in the place of time. A long table's curves lie along "group"."""
        source, along = self.source, self.source.dims[self.samples.axis]
        coords = {name: one for name, one in source.coords.items() if along not in one.dims}
        dims = [dim if own == along else own for own in source.dims if dim or own != along]
        if dim:
            coords[dim] = index.rename(dim)
        if self.samples.names is not None:
            dims, coords = [*dims, "group"], coords | {"group": self.samples.names}
        return type(source)(values, coords, dims, source.name)


def _unpacked(array: Any) -> Any:
    """Without what says how y is stored in netCDF, as results have another range."""
    array.encoding = {}
    array.attrs = {key: v for key, v in array.attrs.items() if not _PACKING.fullmatch(str(key))}
    return array
