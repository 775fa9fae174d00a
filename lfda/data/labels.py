"""Labelled data in, and results in the same kind of object. No optional library is imported."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from lfda.data.alignment import Layout
from lfda.data.samples import Samples
from lfda.data.values import Array, library
from lfda.errors import LfdaError

_PACKING = re.compile(
    "scale_factor|add_offset|_FillValue|missing_value|_Unsigned|(valid|actual)_.*"
)


@dataclass(frozen=True)
class Labels:
    """`source` is the caller's y, if it has labels."""

    samples: Samples
    source: Any = None
    layout: Layout | None = None

    @classmethod
    def of(cls, samples: Samples, y: Any, layout: Layout | None) -> "Labels":
        return cls(samples, y.copy(deep=False) if library(y) else None, layout)

    @property
    def names(self) -> list[Any]:
        if self.samples.names is not None:
            return list(self.samples.names)
        if library(self.source) == "pandas":
            return (
                list(self.source.axes[1 - self.samples.axis])
                if self.source.ndim == 2
                else [self.source.name or 0]
            )
        if library(self.source) == "xarray" and self.source.ndim == 2:
            return list(self.source[self.source.dims[1 - self.samples.axis]].values.tolist())
        return list(range(self.samples.count))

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
        shape, source, axis = self.samples.curve_shape, self.source, self.samples.axis
        if not shape:
            return values.item()
        if library(source) == "pandas":
            column = source if source.ndim == 1 else source.iloc[0]
            return type(column)(
                values, index=self.names if source.ndim == 1 else source.axes[1 - axis]
            )
        if library(source) == "xarray" and self.samples.names is None:
            along = source.dims[axis]
            template = source.drop_vars(
                [name for name, c in source.coords.items() if along in c.dims]
            ).isel({along: 0})
            return _unpacked(template.copy(data=values.reshape(shape)).drop_attrs())
        return values.reshape(shape)

    def along(self, table: Array, shape: tuple[int, ...], t: Any = None) -> Any:
        """Values at times of this shape, with those times on y's own axis, as scipy has them."""
        values = table.reshape(shape + self.samples.curve_shape)
        axis = self.samples.axis
        return np.moveaxis(values, range(len(shape)), range(axis, axis + len(shape)))[()]


def _unpacked(array: Any) -> Any:
    """Without what says how y is stored in netCDF, as results have another range."""
    array.encoding = {}
    array.attrs = {key: v for key, v in array.attrs.items() if not _PACKING.fullmatch(str(key))}
    return array
