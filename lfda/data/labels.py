"""Labelled data in, and results in the same kind of object. No optional library is imported."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from lfda.data.samples import Samples
from lfda.data.values import Array
from lfda.errors import DataError, LfdaError


def library(data: Any) -> str:
    return _library_of(data.__class__)


@cache
def _library_of(kind: type) -> str:
    homes = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((home for home in homes if home in ("pandas", "xarray")), "")


@dataclass(frozen=True)
class Labels:
    """`source` is the caller's y, if it has labels."""

    samples: Samples
    source: Any = None

    @classmethod
    def of(cls, samples: Samples, y: Any) -> "Labels":
        return cls(samples, y.copy(deep=False) if library(y) else None)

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
            return source.copy(data=values)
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
            return template.copy(data=values.reshape(shape)).drop_attrs()
        return values.reshape(shape)

    def along(self, table: Array, shape: tuple[int, ...], t: Any = None) -> Any:
        """Values at times of this shape, with those times on y's own axis, as scipy has them."""
        values = table.reshape(shape + self.samples.curve_shape)
        axis = self.samples.axis
        return np.moveaxis(values, range(len(shape)), range(axis, axis + len(shape)))[()]


def times_of(t: Any, y: Any, axis: int) -> tuple[Any, Any, int]:
    """Let labelled data supply their own times, and an xarray coordinate its axis."""
    if y is None:
        t, y = None, t
    elif library(t) and (isinstance(y, (str, Integral)) or type(y).__module__.startswith("lfda.")):
        raise DataError("when the data carry their own times, name the operator: smooth(y, L=...)")
    if t is None and hasattr(y, "data_matrix"):  # scikit-fda's FDataGrid, with a row for each curve
        if (y.dim_domain, y.dim_codomain) != (1, 1):
            raise DataError("an FDataGrid must hold real functions of one variable")
        return y.grid_points[0], y.data_matrix[..., 0], 1
    if library(y) == "xarray":
        if t is None or isinstance(t, str):
            if t not in (None, *y.coords, *y.dims):
                raise DataError(
                    f"y has no coordinate {t!r}; it has {', '.join(map(str, y.coords))}"
                )
            t = y[y.dims[axis] if t is None else t]
        along = getattr(t, "dims", None) or (getattr(t, "name", None),)
        axis = y.dims.index(along[0]) if along[0] in y.dims else axis
    elif t is None:
        if library(y) != "pandas":
            raise DataError("give both t and y; only labelled data carry their own times")
        t = y.axes[axis]
    return t, y, axis
