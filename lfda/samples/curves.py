"""The caller's data as curves, gathered into groups that can share one problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from lfda.errors import DataError
from lfda.samples.values import (
    Array,
    Indices,
    as_numbers,
    as_times,
    checked_matrix,
    first_index,
    fold,
    is_dated,
)

_LARGEST_VALUE = 1e140


@dataclass(frozen=True)
class Group:
    """Curves that are observed at the same times with the same weights."""

    rows: Indices
    """The caller's rows, in order of time; in a long table, a column of them for each curve."""
    curves: Indices
    t: Array
    """Sorted, and folded into one period if there is one."""
    y: Array
    w: Array
    """A weight for each row, or the full inverse covariance of these rows."""

    @property
    def first_rows(self) -> Indices:
        return self.rows if self.rows.ndim == 1 else self.rows[:, 0]

    @cached_property
    def point_weights(self) -> Array:
        """The inverse of each error's own variance."""
        return self.w if self.w.ndim == 1 else 1 / np.diag(self.covariance)

    @cached_property
    def covariance(self) -> Array:
        """The inverse of a full `w`."""
        inverse = np.linalg.inv(self.w)
        return np.asarray((inverse + inverse.T) / 2)

    def only(self, curves: Indices) -> "Group":
        rows = self.rows if self.rows.ndim == 1 else self.rows[:, curves]
        return replace(self, rows=rows, curves=self.curves[curves], y=self.y[:, curves])

    def singly(self) -> list["Group"]:
        return [self.only(np.array([j])) for j in range(len(self.curves))]

    def at_rows(self, kept: Indices) -> "Group":
        return Group(
            self.rows[kept], self.curves, self.t[kept], self.y[kept], _weights_at(self.w, kept)
        )


def _weights_at(w: Array, rows: Indices) -> Array:
    if w.ndim == 1:
        return w.take(rows)
    if len(rows) == len(w):
        return w[np.ix_(rows, rows)]
    # The errors that remain keep their covariance, not their block of W.
    return np.asarray(np.linalg.inv(np.linalg.inv(w)[np.ix_(rows, rows)]))


@dataclass(frozen=True)
class Samples:
    """The data as float64 in the caller's row order, with a column of y for each curve. A long
    table has one column, and `owner` gives each row's curve."""

    t: Array
    y: Array
    w: Array | None
    """None, a vector, a full matrix; or, if `own_weights`, a column for each curve."""
    own_weights: bool
    curve_shape: tuple[int, ...]
    axis: int
    dated: bool
    owner: Indices | None = None
    names: list[Any] | None = None

    @classmethod
    def of(cls, t: Any, y: Any, w: Any = None, axis: int = 0, group: Any = None) -> "Samples":
        times, values = as_times(t), as_numbers(y, "y")
        _check_shapes(times, values, axis)
        weights, own = (None, False) if w is None else _weights(as_numbers(w, "w"), values, axis)
        columns = np.moveaxis(values, axis, 0) if axis else values
        # Copies, so that lazy results cannot change when the caller reuses an array.
        table = np.array(columns, order="C").reshape(len(times), -1)
        samples = cls(
            times.copy(), table, weights, own, columns.shape[1:], axis % values.ndim, is_dated(t)
        )
        if group is None:
            return samples
        if values.ndim != 1 or np.shape(group) != times.shape:
            raise DataError("with group=, t, y and group are three columns of one length")
        owner, names = _codes(group)
        return replace(samples, curve_shape=(len(names),), owner=owner, names=names)

    @property
    def count(self) -> int:
        return self.y.shape[1] if self.names is None else len(self.names)

    @property
    def full_weights(self) -> bool:
        return self.w is not None and self.w.ndim == 2 and not self.own_weights

    @cached_property
    def missing(self) -> Any:
        missing = np.isnan(self.y)
        if self.w is not None and not self.full_weights:
            missing |= self.w.reshape(len(self.t), -1) == 0
        return missing

    @cached_property
    def any_missing(self) -> bool:
        return bool(np.count_nonzero(self.missing))

    def as_given(self, t: Array) -> Any:
        """Times as dates in UTC, if the data's were dates."""
        return np.rint(t * 86_400e6).astype(np.int64).astype("datetime64[us]") if self.dated else t

    def like_y(self, table: Array) -> Array:
        """Rows by curves, back in the layout of the caller's y."""
        shaped = table.reshape(len(table), *(self.curve_shape if self.owner is None else ()))
        return np.moveaxis(shaped, 0, self.axis) if self.axis else shaped

    def table(self, filled: Sequence[tuple[Group, Array]], elsewhere: float) -> Array:
        """Values at the groups' rows, laid out as `y` is."""
        table = (
            np.full(self.y.shape, float(elsewhere)) if self.any_missing else np.empty(self.y.shape)
        )
        for group, values in filled:
            if self.owner is not None or self.count == 1:
                table[:, 0][group.rows.reshape(values.shape)] = values
            elif len(group.curves) == self.count:
                table[group.rows] = values
            else:
                table[np.ix_(group.rows, group.curves)] = values
        return table

    @cached_property
    def _skipped(self) -> tuple[Indices, Indices, Indices]:
        """The missing cells by curve, and where each curve's begin."""
        rows, columns = np.nonzero(self.missing)
        curves = self.curve_of(rows, columns)
        order = np.argsort(curves, kind="stable")
        return (
            rows[order],
            columns[order],
            np.searchsorted(curves[order], np.arange(self.count + 1)),
        )

    def skipped(self, group: Group) -> tuple[Indices, Indices]:
        """The row and column of each missing cell of the group's curves."""
        rows, columns, starts = self._skipped
        chosen = np.concatenate(
            [np.arange(starts[curve], starts[curve + 1]) for curve in group.curves]
        )
        return rows[chosen], columns[chosen]

    def curve_of(self, rows: Indices, columns: Indices) -> Indices:
        return columns if self.owner is None else self.owner[rows]

    def phases(self, period: float | None) -> Array:
        """Folded times, in which those that differ only by rounding are made to tie."""
        if period is None:
            return self.t
        start, rounding = self.t.min(), 16 * np.spacing(np.abs(self.t).max())
        folded = fold(self.t, start, period)
        folded[folded > start + period - rounding] = start
        distinct = np.unique(folded)
        kept = distinct[np.diff(distinct, prepend=-np.inf) > rounding]
        return kept[np.searchsorted(kept, folded, "right") - 1]

    def groups(self, period: float | None = None) -> list[Group]:
        """Curves gathered by their times and weights, with the missing rows left out."""
        t = self.phases(period)
        order = _sorting_order(t) if np.count_nonzero(t[1:] < t[:-1]) else np.arange(len(t))
        if self.owner is not None:
            return self._long_groups(t, order[~self.missing[order, 0]], self.owner)
        if not self.own_weights and not self.any_missing:
            return [self._group(t, order, np.arange(self.count))]
        keys = (
            np.where(self.missing, 0, np.asarray(self.w))
            if self.own_weights
            else np.packbits(self.missing, axis=0)
        )
        alike = _alike([key.tobytes() for key in np.ascontiguousarray(keys.T)])
        return [self._group(t, order[~self.missing[order, curves[0]]], curves) for curves in alike]

    def _group(self, t: Array, rows: Indices, curves: Indices) -> Group:
        y = self.y if len(curves) == self.count else self.y[:, curves]
        if self.w is None:
            w = np.ones(len(rows))
        else:
            w = _weights_at(self.w[:, curves[0]] if self.own_weights else self.w, rows)
        return Group(rows, curves, t.take(rows), y.take(rows, axis=0), w)

    def _long_groups(self, t: Array, order: Indices, owner: Indices) -> list[Group]:
        order = order[np.argsort(owner[order], kind="stable")]
        own_rows = np.split(order, np.searchsorted(owner[order], np.arange(1, self.count)))
        w = np.ones(len(t)) if self.w is None else self.w
        groups = []
        for curves in _alike([self.t[rows].tobytes() + w[rows].tobytes() for rows in own_rows]):
            rows = np.column_stack([own_rows[curve] for curve in curves])
            groups.append(Group(rows, curves, t[rows[:, 0]], self.y[rows, 0], w[rows[:, 0]]))
        return groups

    def unmerged(self, groups: list[Group]) -> list[Group]:
        """In a long table, what is given by row can differ between curves at the same times."""
        if self.owner is None:
            return groups
        return [one for group in groups for one in group.singly()]


def _alike(keys: list[bytes]) -> list[Indices]:
    found: dict[bytes, list[int]] = {}
    for curve, key in enumerate(keys):
        found.setdefault(key, []).append(curve)
    return [np.array(curves) for curves in found.values()]


def _codes(group: Any) -> tuple[Indices, list[Any]]:
    """Curves are numbered in the order in which they first appear."""
    numbers: dict[Any, int] = {}
    labels = (
        np.asarray(group, object).tolist()
        if isinstance(group, (list, tuple))
        else np.asarray(group).tolist()
    )
    owner = np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.intp)
    for label, number in numbers.items():
        if label is None or str(label) in ("<NA>", "NaT") or label != label:
            raise DataError(f"group{first_index(owner == number)} is missing")
    return owner, list(numbers)


def _check_shapes(times: Array, values: Array, axis: int) -> None:
    if times.ndim != 1:
        raise DataError(f"t must be one-dimensional, not of shape {times.shape}")
    if not isinstance(axis, Integral) or not -values.ndim <= axis < values.ndim:
        raise DataError(f"y of shape {values.shape} has no axis {axis!r} to run along t")
    if values.shape[axis] != len(times):
        other = [i for i, length in enumerate(values.shape) if length == len(times)]
        raise DataError(
            f"t has {len(times)} values but y has {values.shape[axis]} along axis {axis}"
            + (f"; pass axis={other[0]}" if other else "")
        )
    if values.size == 0:
        raise DataError("there are no data: y is empty")
    largest = max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None))
    if 0 < largest < 1e-100:
        raise DataError("y is below 1e-100 in size, so its squares would vanish; rescale it")
    if largest > _LARGEST_VALUE:
        raise DataError(
            f"y{first_index(np.abs(values) > _LARGEST_VALUE)} is infinite or beyond "
            f"{_LARGEST_VALUE:g}; use NaN for a missing value"
        )


def _weights(w: Array, values: Array, axis: int) -> tuple[Array, bool]:
    """The weights, and whether each curve has its own. An n × n array is always the matrix W."""
    n = values.shape[axis]
    if w.shape == (n, n) and n > 1:
        if np.count_nonzero(w) > np.count_nonzero(np.diag(w)) or not (np.diag(w) > 0).all():
            return checked_matrix(w, "w"), False
        w = np.diag(w)
    own = values.ndim > 1 and w.shape == values.shape
    if not own and w.shape != (n,):
        raise DataError(f"w must have shape ({n},), ({n}, {n}) or that of y, not {w.shape}")
    bad = ~((w >= 0) & (w < np.inf))
    if bad.any():
        raise DataError(
            f"w{first_index(bad)} is negative, missing or infinite; a weight of 0 skips a point"
        )
    return np.array(np.moveaxis(w, axis, 0).reshape(n, -1) if own else w), own


def _sorting_order(t: Array) -> Indices:
    """A stable order. numpy's unstable sort is several times faster, and the same without ties."""
    order = np.argsort(t)
    ordered = t.take(order)
    return np.argsort(t, kind="stable") if (ordered[1:] == ordered[:-1]).any() else order
