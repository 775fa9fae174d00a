"""Checking, sorting and shaping the data, once."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lfda.errors import DataError

Array = NDArray[np.float64]
Indices = NDArray[np.intp]

MAX_DENSE_POINTS = 4000

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64("1970-01-01")
_LARGEST_VALUE = 1e140


def as_times(t: Any, name: str = "t") -> Array:
    """Finite float64 times. Dates count in days from 1970-01-01 UTC, and durations in days."""
    values = _plain_times(t)
    if values.dtype.kind in "Mm":
        if np.datetime_data(values.dtype)[0] in ("Y", "M") and values.dtype.kind == "M":
            values = values.astype("datetime64[D]")
        values = (values - _EPOCH if values.dtype.kind == "M" else values) / _DAY
    times = as_numbers(values, name)
    if not np.isfinite(times).all():
        raise DataError(f"{name}{_first(~np.isfinite(times))} is missing or infinite")
    return times


def is_dated(t: Any) -> bool:
    return bool(_plain_times(t).dtype.kind == "M")


def _plain_times(t: Any) -> NDArray[Any]:
    dtype = getattr(t, "dtype", None)
    if getattr(dtype, "tz", None) is not None:  # pandas would box each zoned time as an object
        return np.asarray(t.to_numpy(dtype=f"datetime64[{dtype.unit}]"))  # type: ignore[union-attr]
    values = np.asarray(t)
    if values.dtype.kind == "O" and values.size:
        first = values.flat[0]
        if isinstance(first, timedelta):
            return values.astype("timedelta64[us]")
        if isinstance(first, (date, np.datetime64)) or hasattr(first, "to_timestamp"):
            return np.array([_instant(v) for v in values.flat], "datetime64[us]").reshape(values.shape)
    return values


def _instant(value: Any) -> Any:
    if value is None or value != value:
        return None
    value = value.to_timestamp() if hasattr(value, "to_timestamp") else value
    zoned = isinstance(value, datetime) and value.tzinfo
    return value.astimezone(UTC).replace(tzinfo=None) if zoned else value


def as_duration(value: Any, name: str = "period") -> float:
    """A positive number, or a duration in days."""
    length = as_times(value, name)
    if length.ndim or length <= 0 or is_dated(value):
        raise DataError(f"{name} must be one positive number or duration, not {value!r}")
    return float(length)


def as_numbers(values: Any, name: str) -> Array:
    """A float64 array in which masked and missing entries are NaN."""
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.nan, as_numbers(values.data, name))
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O" and hasattr(values, "isna"):
            array = np.where(values.isna(), np.nan, array)
        if array.dtype.kind not in "biufO":
            raise TypeError({"c": "complex numbers", "M": "dates"}.get(array.dtype.kind, "text"))
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be a regular array of real numbers; found: {error}") from None


def as_derivative_order(nu: Any) -> int:
    if not isinstance(nu, Integral) or not 0 <= int(nu) <= 64:
        raise DataError(f"nu is the order of a derivative, a whole number from 0 to 64, not {nu!r}")
    return int(nu)


def _first(bad: Any) -> str:
    return str([int(i) for i in np.argwhere(bad)[0]]) if np.ndim(bad) else ""


@dataclass(frozen=True)
class Group:
    """Curves that are observed at the same rows."""

    rows: Indices
    """The caller's rows, in order of time."""
    curves: Indices
    t: Array
    """Sorted, and folded into one period if there is one."""
    y: Array
    w: Array
    """A weight for each row, or the full inverse covariance of these rows."""


@dataclass(frozen=True)
class Samples:
    """The caller's data as float64, with a column for each curve, in the caller's row order."""

    t: Array
    y: Array
    w: Array | None
    """None, a vector, a full matrix; or, if `own_weights`, a column for each curve."""
    own_weights: bool
    curve_shape: tuple[int, ...]
    axis: int

    @classmethod
    def of(cls, t: Any, y: Any, w: Any = None, axis: int = 0) -> "Samples":
        times, values = as_times(t), as_numbers(y, "y")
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
        if np.fmax.reduce(values, None) > _LARGEST_VALUE or np.fmin.reduce(values, None) < -_LARGEST_VALUE:
            raise DataError(
                f"y{_first(np.abs(values) > _LARGEST_VALUE)} is infinite or beyond "
                f"{_LARGEST_VALUE:g}; use NaN for a missing value"
            )
        weights = None if w is None else as_numbers(w, "w")
        full = weights is not None and weights.shape == (len(times),) * 2
        own = weights is not None and values.ndim > 1 and weights.shape == values.shape and not full
        if weights is not None:
            weights = checked_matrix(weights, "w") if full else _checked_weights(weights, own, len(times))
            weights = np.moveaxis(weights, axis, 0).reshape(len(times), -1) if own else weights
        columns = np.moveaxis(values, axis, 0) if axis else values
        # Copies, so that lazy results cannot change when the caller reuses an array.
        table = np.array(columns, order="C").reshape(len(times), -1)
        return cls(times.copy(), table, weights, own, columns.shape[1:], axis % values.ndim)

    def like_y(self, table: Array) -> Array:
        """Rows by curves, back in the layout of the caller's y."""
        return np.moveaxis(table.reshape(len(table), *self.curve_shape), 0, self.axis)

    def groups(self, period: float | None = None) -> list[Group]:
        """Curves gathered by their missing values and weights, with the missing rows left out."""
        t = self.t if period is None else _phases(self.t, period)
        order = np.arange(len(t)) if (t[1:] >= t[:-1]).all() else sorting_order(t)
        missing = np.isnan(self.y)
        if self.w is not None and (self.own_weights or self.w.ndim == 1):
            missing |= self.w.reshape(len(t), -1) == 0
        if not self.own_weights and not missing.any():
            return [self._group(t, order, np.arange(self.y.shape[1]))]
        patterns: dict[bytes, list[int]] = {}
        keys = np.where(missing, 0, self.w) if self.own_weights else np.packbits(missing, axis=0)  # type: ignore[arg-type]
        for curve, key in enumerate(np.ascontiguousarray(keys.T)):
            patterns.setdefault(key.tobytes(), []).append(curve)
        return [self._group(t, order[~missing[order, c[0]]], np.array(c)) for c in patterns.values()]

    def _group(self, t: Array, rows: Indices, curves: Indices) -> Group:
        y = self.y if len(curves) == self.y.shape[1] else self.y[:, curves]
        if self.w is None:
            w = np.ones(len(rows))
        elif self.own_weights or self.w.ndim == 1:
            w = self.w[rows, curves[0]] if self.own_weights else self.w[rows]
        elif len(rows) == len(self.t):
            w = self.w[np.ix_(rows, rows)]
        else:  # the errors that remain keep their covariance, not their block of W
            w = np.linalg.inv(np.linalg.inv(self.w)[np.ix_(rows, rows)])
        return Group(rows, curves, t.take(rows), y.take(rows, axis=0), w)


def fold(t: Array, start: float, period: float) -> Array:
    """Times moved by whole periods into the period that begins at `start`."""
    return np.where((t < start) | (t >= start + period), start + (t - start) % period, t)


def _phases(t: Array, period: float) -> Array:
    """Folded times, in which those that differ only by rounding are made to tie."""
    start, rounding = t.min(), 16 * np.spacing(np.abs(t).max())
    folded = fold(t, start, period)
    folded[folded > start + period - rounding] = start
    distinct = np.unique(folded)
    kept = distinct[np.diff(distinct, prepend=-np.inf) > rounding]
    return kept[np.searchsorted(kept, folded, "right") - 1]


def sorting_order(t: Array) -> Indices:
    """A stable order. numpy's unstable sort is several times faster, and the same without ties."""
    order = np.argsort(t)
    ordered = t.take(order)
    return np.argsort(t, kind="stable") if (ordered[1:] == ordered[:-1]).any() else order


def _checked_weights(w: Array, own: bool, n: int) -> Array:
    if not own and w.shape != (n,):
        raise DataError(f"w must have shape ({n},), ({n}, {n}) or that of y, not {w.shape}")
    bad = ~((w >= 0) & (w < np.inf))
    if bad.any():
        raise DataError(f"w{_first(bad)} is negative, missing or infinite; a weight of 0 skips a point")
    return w.copy()


def checked_matrix(matrix: Array, name: str, definite: bool = True) -> Array:
    """A symmetric matrix that is positive definite or, if not `definite`, semi-definite."""
    if len(matrix) > MAX_DENSE_POINTS:
        raise DataError(
            f"a full matrix {name} may have at most {MAX_DENSE_POINTS} rows, not {len(matrix)}; "
            'for serially correlated errors use noise="ar1"'
        )
    if not np.isfinite(matrix).all():
        raise DataError(f"{name}{_first(~np.isfinite(matrix))} is missing or infinite")
    size = np.sqrt(np.abs(np.diag(matrix)))
    lopsided = np.abs(matrix - matrix.T) > 1e-8 * np.outer(size, size)
    if lopsided.any():
        raise DataError(f"the matrix {name} is not symmetric, as at {name}{_first(lopsided)}")
    try:
        np.linalg.cholesky(matrix if definite else matrix + np.diag(1e-9 * size**2 + 1e-300))
    except np.linalg.LinAlgError:
        kind = "definite" if definite else "semi-definite"
        raise DataError(f"the matrix {name} is not positive {kind}") from None
    return (matrix + matrix.T) / 2
