"""Arguments that carry labels are matched to y by them, never by position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from lfda.data.times import DURATION, NUMBER, kind_of
from lfda.data.values import library
from lfda.errors import DataError, Option

_TIME_NAMES = ("time", "t")


class Axis(NamedTuple):
    size: int
    labels: Any = None
    """A pandas Index."""
    dim: Any = None
    """xarray's name for it."""


def axes_of(data: Any) -> list[Axis]:
    """None unless it is pandas or xarray data. A pandas Index is values, not labels."""
    if library(data) == "xarray":
        return [Axis(size, data.indexes.get(dim), dim) for dim, size in data.sizes.items()]
    return [Axis(len(one), one) for one in getattr(data, "axes", ())] if library(data) else []


@dataclass(frozen=True)
class Layout:
    """The axes of y, of which one runs along t. Rows that y does not label are labelled by the
    first other argument that does; they are then `firm`, as y could not follow a new order."""

    axes: list[Axis]
    along: int
    firm: bool = False

    @classmethod
    def of(cls, y: Any, along: int, others: Sequence[Any]) -> "Layout | None":
        """None if nothing has labels, or if y has no such axis."""
        lent = [axes[0] for other in others if len(axes := axes_of(other)) == 1]
        axes = axes_of(y) or ([Axis(size) for size in _shape(y)] if lent else [])
        if not (isinstance(along, Integral) and -len(axes) <= along < len(axes)):
            return None
        lent = [one for one in lent if one.labels is not None and one.size == axes[along].size]
        if firm := bool(lent) and axes[along].labels is None:
            axes[along] = axes[along]._replace(labels=lent[0].labels)
        return cls(axes, along % len(axes), firm)

    @property
    def rows(self) -> Axis:
        return self.axes[self.along]

    def times(self, t: Any) -> Any:
        """A column of times may have any labels if y is labelled by those very times."""
        own = self.rows.labels
        if own is not None and len(axes_of(t)) == 1 and not own.equals(axes_of(t)[0].labels):
            series = t if library(t) == "pandas" else t.to_series()
            if own.equals(series.to_frame(0).set_index(0).index) and not _is_range(own):
                return t
        return self.by_row(t, "t")

    def by_row(self, value: Any, name: str) -> Any:
        """A column, a table of columns, or a list of columns."""
        if isinstance(value, (list, tuple)) and value and library(value[0]):
            return [self.by_row(column, name) for column in value]
        columns = [Axis(one.size) for one in axes_of(value)]
        return aligned(
            value, name, [self.rows], *([self.rows, one] for one in columns), firm=self.firm
        )

    def weights(self, value: Any, name: str) -> Any:
        """A column, an array like y, or a square matrix."""
        square = [self.rows._replace(dim=None)] * 2
        return aligned(value, name, [self.rows], self.axes, square, firm=self.firm)


def by_curve(value: Any, name: str, layout: Layout | None, groups: list[Any] | None) -> Any:
    """A value for each curve, or a dict of such."""
    if isinstance(value, Mapping):
        return {key: by_curve(one, name, layout, groups) for key, one in value.items()}
    if groups is not None and axes_of(value):
        from pandas import Index

        return aligned(value, name, [Axis(len(groups), Index(groups))])
    axes = [one for j, one in enumerate(layout.axes) if j != layout.along] if layout else []
    return aligned(value, name, axes)


def aligned(value: Any, name: str, *layouts: Sequence[Axis], firm: bool = False) -> Any:
    """With its axes and labels in the order of the first layout that has the same ones. A mere
    mismatch of shapes is left for the caller to refuse."""
    own, trouble = axes_of(value), None
    for layout in (one for one in layouts if own and len(one) == len(own)):
        for order in permutations(range(len(own))):
            found = [_places(own[j], wanted, firm) for j, wanted in zip(order, layout, strict=True)]
            if troubles := [one for one in found if isinstance(one, str)]:
                trouble = trouble or troubles[0]
            elif all(own[j].size == one.size for j, one in zip(order, layout, strict=True)):
                return _rearranged(value, order, found)
    if trouble:
        raise DataError(
            Option(name), f" {trouble}; give it the labels of y or, to match by position, none"
        )
    return value


def _places(own: Axis, wanted: Axis, firm: bool) -> Any:
    """Where each wanted label is; None if they are in place; or in words why they are not there."""
    if None not in (own.dim, wanted.dim) and own.dim != wanted.dim:
        return f"runs along {own.dim!r}, not {wanted.dim!r}"
    if own.labels is None or wanted.labels is None or own.labels.equals(wanted.labels):
        return None
    for labels, others, verb in (
        (wanted.labels, own.labels, "lacks"),
        (own.labels, wanted.labels, "has the extra"),
    ):
        if not (shared := labels.isin(others)).all():
            return f"{verb} label {labels[~shared].tolist()[0]!r:.60}".replace(
                "lacks", "lacks the", 1
            )
    if not (own.labels.is_unique and wanted.labels.is_unique):
        return "has repeated labels in another order than y"
    if firm:
        return "has its labels in another order than the other arguments, and y has none"
    return own.labels.get_indexer(wanted.labels)


def _rearranged(value: Any, order: Sequence[int], places: list[Any]) -> Any:
    moved = {j: own for j, own in enumerate(places) if own is not None}
    if library(value) == "xarray":
        value = value.transpose(*(value.dims[j] for j in order))
        return value.isel({value.dims[j]: own for j, own in moved.items()})
    value = value.T if order[0] else value
    for j, own in moved.items():
        value = value.take(own, axis=j)
    return value


def _shape(y: Any) -> tuple[int, ...]:
    try:
        return tuple(np.shape(y))
    except ValueError:
        return ()


def _is_range(labels: Any) -> bool:
    return type(labels).__name__ == "RangeIndex"


def times_of(t: Any, y: Any, axis: Any) -> tuple[Any, Any, int]:
    """Let labelled data supply their own times, and say which axis those run along."""
    if y is None:
        t, y = None, t
    elif library(t) and (isinstance(y, (str, Integral)) or type(y).__module__.startswith("lfda.")):
        raise DataError("when the data carry their own times, name the operator: smooth(y, L=...)")
    if library(y) == "xarray":
        return _times_of_xarray(t, y, axis)
    if type(y).__module__.startswith("skfda."):
        return _times_of_skfda(t, y)
    if isinstance(y, (list, tuple)) and y and axes_of(y[0]):
        y = [aligned(curve, "y", axes_of(y[0])) for curve in y]
        t = aligned(t, "t", axes_of(y[0])) if axis else t
    axis = 0 if axis is None else axis
    if t is None:
        if not (axes := axes_of(y)):
            raise DataError("give both t and y; only labelled data carry their own times")
        t = axes[axis].labels if axis in range(-len(axes), len(axes)) else axes[0].labels
    return t, y, axis


def _times_of_skfda(t: Any, y: Any) -> tuple[Any, Any, int]:
    """An FDataGrid has a row for each curve."""
    if not hasattr(y, "data_matrix"):
        raise DataError(f"an {type(y).__name__} holds no data on a grid; smooth its to_grid(t)")
    if (y.dim_domain, y.dim_codomain) != (1, 1):
        raise DataError("an FDataGrid must hold real functions of one variable")
    return y.grid_points[0] if t is None else t, y.data_matrix[..., 0], 1


def _times_of_xarray(t: Any, y: Any, axis: Any) -> tuple[Any, Any, int]:
    if not hasattr(y, "dtype"):
        names = ", ".join(map(str, y.data_vars))
        raise DataError(f"smooth one variable of a Dataset ({names}), or its to_dataarray()")
    if not y.ndim:
        raise DataError("y is a single number, not a curve")
    if isinstance(t, str):
        if t not in (*y.coords, *y.dims):
            raise DataError(f"y has no coordinate {t!r}; it has {', '.join(map(str, y.coords))}")
        t = y[t]
    named = getattr(t, "dims", None) or (getattr(t, "name", None),)
    if named[0] in y.dims:
        axis = y.dims.index(named[0])
    elif axis is None:
        axis = y.dims.index(_time_dimension(y, _shape(t)[:1]))
    if axis not in range(-y.ndim, y.ndim):
        raise DataError(
            "y has no ", Option("axis"), f" {axis!r}; to name a dimension, give it as t"
        )
    return y[y.dims[axis]] if t is None else t, y, axis


def _time_dimension(y: Any, length: tuple[int, ...]) -> Any:
    """Of those with this length: the one of dates, or that named time, or that of durations."""
    dims = [dim for dim, size in y.sizes.items() if length in ((), (size,))] or y.dims
    kinds = {dim: kind_of(y[dim][:1]) for dim in dims}
    dated = [dim for dim in dims if kinds[dim] not in (NUMBER, DURATION)]
    named = [dim for dim in dated or dims if str(dim).lower() in _TIME_NAMES]
    if len(dated) > 1 and not named:
        raise DataError(f"y has dates along {dated[0]!r} and {dated[1]!r}; name one of them as t")
    return (named or dated or [dim for dim in dims if kinds[dim] == DURATION] or dims)[0]
