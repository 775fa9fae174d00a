"""Numbers and matrices from whatever the caller holds them in."""

from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lfda.errors import DataError, Option

Array = NDArray[np.float64]
Indices = NDArray[np.intp]

MAX_DENSE_POINTS = 4000


def library(data: Any) -> str:
    """ "pandas" or "xarray" for their objects, without importing either."""
    return _library_of(data.__class__)


@cache
def _library_of(kind: type) -> str:
    homes = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((home for home in homes if home in ("pandas", "xarray")), "")


def as_numbers(values: Any, name: str) -> Array:
    """A float64 array in which masked and missing entries are NaN."""
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.nan, as_numbers(values.data, name))
    if is_lazy(values):  # its chunks may be masked
        return as_numbers(values.compute(), name)
    if _holds_masks(values):
        values = [as_numbers(one, name) for one in values]
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O" and hasattr(values, "isna"):
            array = np.where(values.isna(), np.nan, array)
        if array.dtype.kind not in "biufO":
            raise TypeError({"c": "complex numbers", "M": "dates"}.get(array.dtype.kind, "text"))
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be a regular array of real numbers; found: {error}") from None


def is_lazy(values: Any) -> bool:
    return type(values).__module__.startswith("dask.array")


def _holds_masks(values: Any) -> bool:
    if not isinstance(values, (list, tuple)):
        return False
    kinds = set(map(type, values))
    nested = not kinds.isdisjoint((list, tuple)) and any(map(_holds_masks, values))
    return nested or any(issubclass(kind, np.ma.MaskedArray) for kind in kinds)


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
