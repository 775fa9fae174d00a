"""Times as float64: dates count in days from 1970-01-01 UTC, and durations in days."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lfda.data.values import Array, as_numbers, first_index, library
from lfda.errors import DataError, InPython, Option

NUMBER, DATE, DURATION = "number", "date", "duration"

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64("1970-01-01")
_MIDNIGHT = dict.fromkeys(("hour", "minute", "second", "microsecond"), 0)
_ORDINARY_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")
_BLURRED, _MERGING = 1e-6, 1e-2
"""The rounding of times, in gaps: beyond which they get an origin, and must have one."""


class _Times(NamedTuple):
    values: NDArray[Any]
    kind: str
    zoned: bool | None = None
    """None for numpy's dates, which stand for both sorts."""


@dataclass(frozen=True)
class Clock:
    """What a fit's times mean. They count from an `origin` only where float64 would blur them."""

    kind: str = NUMBER
    zoned: bool | None = None
    origin: Any = None

    @classmethod
    def of(cls, t: Any, movable: bool = True) -> tuple["Clock", Array]:
        """The clock of some data, and their times by it. Unless their model is `movable` along t,
        it can have no origin."""
        given = _plain(t, "t")
        clock, times = cls(given.kind, given.zoned), _in_days(given.values, "t")
        if given.values.dtype.kind not in "Mmiu" or times.ndim != 1 or len(times) < 2:
            return clock, times
        rounding = np.spacing(np.abs(times).max())
        if rounding <= (1 if given.kind == NUMBER else 0):  # such whole numbers are exact
            return clock, times
        first = given.values.min()
        origin = int(first) if given.kind == NUMBER else first.astype(f"{first.dtype.kind}8[s]")
        finer = replace(clock, origin=origin)
        gaps = np.abs(np.diff(precise := finer._counted(given, "t")))
        blur = rounding / np.quantile(gaps[gaps > 0], 0.1) if gaps.any() else 0
        if blur > _MERGING and not movable:
            raise DataError(
                "the times are too close together to be told apart so far from 0, and this model "
                "depends on t itself; subtract the first time from t"
            )
        return (finer, precise) if blur > _BLURRED and movable else (clock, times)

    @property
    def dated(self) -> bool:
        return self.kind == DATE

    def read(self, t: Any, name: str = "t") -> Array:
        """Times of this kind, or plain numbers."""
        given = _plain(t, name)
        if given.kind not in (NUMBER, self.kind):
            raise DataError(f"{name} is a {given.kind}, but the data's times are {self.kind}s")
        if {given.zoned, self.zoned} == {True, False}:
            has, lacks = (name, "the data") if given.zoned else ("the data", name)
            raise DataError(f"the dates of {has} have a time zone, but those of {lacks} have none")
        return self._counted(given, name)

    def _counted(self, given: _Times, name: str) -> Array:
        values, origin = given.values, self.origin
        if origin is None:
            return _in_days(values, name)
        if values.dtype.kind in "Mm":
            return _in_days(values - origin, name)
        if values.dtype.kind in "iu" and self.kind == NUMBER:
            since = np.subtract(values.astype(np.uint64), np.uint64(origin % 2**64))
            return _in_days(since.astype(np.int64), name)
        return _in_days(values, name) - self.offset

    @property
    def offset(self) -> float:
        """The origin as a number."""
        return 0.0 if self.origin is None else float(as_times(self.origin))

    def as_given(self, t: Array) -> Any:
        """Back as dates in UTC, or as numbers that `read` takes."""
        if self.origin is None:
            return np.rint(t * 86_400e6).astype(np.int64).astype("M8[us]") if self.dated else t
        if self.kind == NUMBER:
            return (np.rint(t).astype(np.int64).astype(object) + self.origin).astype(
                np.int64 if self.origin < 2**63 else np.uint64
            )
        return self.origin + np.rint(t * 86_400e9).astype(np.int64).astype("m8[ns]")

    def outward(self, t: Array) -> Any:
        """What `read` turns into these times."""
        return t if self.origin is None else self.as_given(t)


def as_times(t: Any, name: str = "t") -> Array:
    """Finite times of any kind, with no origin."""
    return _in_days(_plain(t, name).values, name)


def kind_of(t: Any) -> str:
    """Anything but dates and durations counts as numbers."""
    try:
        return _plain(t, "t").kind
    except DataError:
        return NUMBER


def is_dated(t: Any) -> bool:
    return kind_of(t) == DATE


def as_duration(value: Any, name: str = "period") -> float:
    """A positive number, or a duration in days."""
    length = as_times(value, name)
    if length.ndim or length <= 0 or kind_of(value) not in (NUMBER, DURATION):
        raise DataError(Option(name), f" must be one positive number or duration, not {value!r}")
    return float(length)


def _in_days(values: NDArray[Any], name: str) -> Array:
    if values.dtype.kind in "Mm":
        values = (values - _EPOCH if values.dtype.kind == "M" else values) / _DAY
    times = as_numbers(values, name)
    if np.count_nonzero(np.isfinite(times)) < times.size:
        raise DataError(f"{name}{first_index(~np.isfinite(times))} is missing or infinite")
    return times


def _plain(t: Any, name: str) -> _Times:
    if np.ma.is_masked(t):
        raise DataError(f"{name}{first_index(np.ma.getmaskarray(t))} is masked")
    # As an array, pandas would box each zoned time, and xarray may make it an integer.
    index: Any = t.to_index() if library(t) == "xarray" and np.ndim(t) == 1 else t
    if getattr(getattr(index, "dtype", None), "tz", None) is not None and np.ndim(t) == 1:
        return _Times(np.asarray(index.to_numpy(dtype=f"M8[{index.dtype.unit}]")), DATE, True)
    try:
        values = np.asarray(t)
    except ValueError:
        values = as_numbers(t, name)
    if values.dtype.kind in "OUST" and values.size:
        return _unboxed(values, name)
    if values.dtype.kind not in "Mm":
        return _Times(values, NUMBER)
    if np.datetime_data(values.dtype)[0] in ("Y", "M"):  # as durations, their mean lengths
        values = values.astype(f"{values.dtype.kind}8[s]")
    naive = False if library(t) == "pandas" and values.dtype.kind == "M" else None
    return _Times(values, DATE if values.dtype.kind == "M" else DURATION, naive)


def _unboxed(objects: NDArray[Any], name: str) -> _Times:
    values, kinds, zones = zip(*map(_unboxed_one, objects.flat), strict=True)
    found = set(kinds) - {None}
    if "text" in found:
        example = str(objects.flat[kinds.index("text")])
        raise DataError(
            f"{name} holds text, such as {example!r:.40}",
            InPython("; convert it to numbers or dates, as with pandas.to_datetime"),
        )
    if found <= {NUMBER}:
        return _Times(
            np.array([np.nan if v is None else v for v in values]).reshape(objects.shape), NUMBER
        )
    if len(found) > 1 or set(zones) >= {True, False}:
        mixed = " and ".join(sorted(f"{kind}s" for kind in found))
        raise DataError(
            f"{name} mixes {mixed}" + " with and without a time zone" * (len(found) == 1)
        )
    blank = np.timedelta64("NaT", "s") if found == {DURATION} else np.datetime64("NaT", "s")
    plain = np.array([blank if value is None else value for value in values])
    return _Times(plain.reshape(objects.shape), found.pop(), zones[0])


def _unboxed_one(value: Any) -> tuple[Any, str | None, bool | None]:
    if isinstance(value, (str, bytes, tuple)):
        return value, "text", None
    if value is None or type(value).__name__ in ("NAType", "NaTType") or value is np.nan:
        return None, None, None
    if isinstance(value, (timedelta, np.timedelta64)):
        return getattr(value, "asm8", np.timedelta64(value)), DURATION, None
    if hasattr(value, "calendar"):  # cftime
        since = value - value.replace(year=1970, month=1, day=1, **_MIDNIGHT)
        own = f"{value.calendar} date" * (value.calendar not in _ORDINARY_CALENDARS)
        return _EPOCH + np.timedelta64(since), own or DATE, None
    value = value.to_timestamp() if hasattr(value, "to_timestamp") else value
    if isinstance(value, datetime):
        zoned = value.tzinfo is not None
        value = value.astimezone(UTC).replace(tzinfo=None) if zoned else value
        return getattr(value, "asm8", np.datetime64(value)), DATE, zoned
    if isinstance(value, (date, np.datetime64)):
        return np.datetime64(value), DATE, None
    return value, NUMBER, None
