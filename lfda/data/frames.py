"""Results as tidy tables: a row for each curve and time, and a column for each quantity."""

import html
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from lfda.data.labels import Labels
from lfda.data.values import library
from lfda.spelling import printable

if TYPE_CHECKING:
    from pandas import DataFrame

Columns = Iterable[tuple[Any, Any]]

SHOWN_CELLS = 100_000
"""The most values that are worked out only to be displayed."""


class Tabular:
    """A result that a notebook shows as its first line of text, above its table."""

    def to_frame(self) -> "DataFrame":
        """A tidy pandas table."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(index=False, max_rows=12, float_format="{:.6g}".format)
        return f"<p>{html.escape(self._caption())}</p>{table}"

    def _caption(self) -> str:
        return repr(self).partition("\n")[0]


def text(result: Tabular) -> str:
    """The same as a notebook shows."""
    return printable(f"{result._caption()}\n{as_text(result.to_frame())}")


def as_text(table: "DataFrame", rows: int | None = 12) -> str:
    text = table.to_string(index=False, max_rows=rows, float_format="{:.6g}".format)
    return str(text) if len(table) else "none"


def frame(columns: Columns) -> "DataFrame":
    """Where the data's names meet ours, the earlier gains an underscore."""
    from pandas import DataFrame

    table: dict[Any, Any] = {}
    for name, values in reversed(list(columns)):
        while name in table:
            name = f"{name}_"
        table[name] = values
    return DataFrame(dict(reversed(table.items())))


def by_curve(labels: Labels, keys: Columns, shape: tuple[int, ...], **results: Any) -> "DataFrame":
    """Of results that `Labels.along` laid out. The `keys` run along them, as the times do."""
    count, size, axis = labels.samples.count, int(np.prod(shape)), labels.samples.axis
    places = np.arange(count).repeat(size)
    repeated = [(name, _taken(own, np.tile(np.arange(size), count))) for name, own in keys]
    along, last = range(axis, axis + len(shape)), range(-len(shape), 0)
    values = [
        (name, np.moveaxis(np.asarray(v), along, last).ravel()) for name, v in results.items()
    ]
    return frame([*_curves(labels, places), *repeated, *values])


def of_curves(labels: Labels, results: Columns) -> "DataFrame":
    """Of a number for each curve, or one for all."""
    count = labels.samples.count
    values = [(name, np.broadcast_to(np.asarray(own).ravel(), count)) for name, own in results]
    return frame([*_curves(labels, np.arange(count)), *values])


def by_time(labels: Labels, t: Any, **results: Any) -> "DataFrame":
    return by_curve(labels, [(labels.titles.time or "t", t)], np.shape(t), **results)


def by_row(labels: Labels, **results: Any) -> "DataFrame":
    """Of results that are shaped like y. A long table keeps its order."""
    times, owner = labels.outward(labels.samples.t), labels.samples.owner
    if owner is None:
        return by_time(labels, times, **results)
    values = [(name, np.asarray(own)) for name, own in results.items()]
    return frame([*_curves(labels, owner), (labels.titles.time or "t", times), *values])


def _taken(values: Any, places: Any) -> Any:
    """Dates keep their zone."""
    return values.array.take(places) if library(values) == "pandas" else np.ravel(values)[places]


def _curves(labels: Labels, places: Any) -> Columns:
    """The columns that name each row's curve; none for a lone one."""
    from pandas import Index

    samples, source = labels.samples, labels.source
    if not samples.curve_shape:
        return []
    if library(source) == "xarray" and samples.owner is None:
        dims = [dim for j, dim in enumerate(source.dims) if j != samples.axis]
        at = np.unravel_index(places, samples.curve_shape)
        return [(dim, source[dim].values[own]) for dim, own in zip(dims, at, strict=True)]
    wide = library(source) == "pandas" and source.ndim == 2
    index = source.axes[1 - samples.axis] if wide else Index(labels.names, name=labels.titles.curve)
    return [
        ("curve" if name is None else name, index.get_level_values(level).array.take(places))
        for level, name in enumerate(index.names)
    ]
