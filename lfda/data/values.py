"""Times, numbers and matrices from whatever the caller holds them in."""

from datetime import UTC, date, datetime, timedelta
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lfda.errors import DataError, Option

Array = NDArray[np.float64]
Indices = NDArray[np.intp]

MAX_DENSE_POINTS = 4000

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64("1970-01-01")


def as_times(t: Any, name: str = "t") -> Array:
    """Finite float64 times. Dates count in days from 1970-01-01 UTC, and durations in days."""
    values = _plain_times(t)
    if values.dtype.kind in "Mm":
        if np.datetime_data(values.dtype)[0] in ("Y", "M") and values.dtype.kind == "M":
            values = values.astype("datetime64[D]")
        values = (values - _EPOCH if values.dtype.kind == "M" else values) / _DAY
    times = as_numbers(values, name)
    if np.count_nonzero(np.isfinite(times)) < times.size:
        raise DataError(f"{name}{first_index(~np.isfinite(times))} is missing or infinite")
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
            return np.array([_instant(v) for v in values.flat], "datetime64[us]").reshape(
                values.shape
            )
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
        raise DataError(Option(name), f" must be one positive number or duration, not {value!r}")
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


def first_index(bad: Any) -> str:
    return str([int(i) for i in np.argwhere(bad)[0]]) if np.ndim(bad) else ""


def fold(t: Array, start: float | Array, period: float) -> Array:
    """Times moved by whole periods into the period that begins at `start`."""
    return np.where((t < start) | (t >= start + period), start + (t - start) % period, t)


def checked_matrix(matrix: Array, name: str, definite: bool = True) -> Array:
    """A symmetric matrix that is positive definite or, if not `definite`, semi-definite."""
    if len(matrix) > MAX_DENSE_POINTS:
        raise DataError(
            f"a full matrix {name} may have at most {MAX_DENSE_POINTS} rows, not {len(matrix)}; "
            "for serially correlated errors use ",
            Option('noise="ar1"'),
        )
    if not np.isfinite(matrix).all():
        raise DataError(f"{name}{first_index(~np.isfinite(matrix))} is missing or infinite")
    size = np.sqrt(np.abs(np.diag(matrix)))
    lopsided = np.abs(matrix - matrix.T) > 1e-8 * np.outer(size, size)
    if lopsided.any():
        raise DataError(f"the matrix {name} is not symmetric, as at {name}{first_index(lopsided)}")
    try:
        np.linalg.cholesky(matrix if definite else matrix + np.diag(1e-9 * size**2 + 1e-300))
    except np.linalg.LinAlgError:
        kind = "definite" if definite else "semi-definite"
        raise DataError(f"the matrix {name} is not positive {kind}") from None
    return (matrix + matrix.T) / 2


def as_generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise DataError(
            f"rng must be a whole number or a numpy generator, not {rng!r:.60}"
        ) from None


def as_count(value: Any, name: str) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise DataError(Option(name), f" must be a positive whole number, not {value!r:.60}")
    return int(value)
