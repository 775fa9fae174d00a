"""The container: a zip file with one JSON document, and an .npy file for each array in it."""

import io
import json
import math
import zipfile
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Any, cast
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from lfda.errors import DataError

VERSION = 1
_NAME, _DOCUMENT = "lfda fit", "fit.json"
_MOST_INFLATED, _SMALL = 200, 2**26
"""A file may unpack to this many times its size, or to this many bytes."""


class Record(dict[str, Any]):
    """A part of the document itself, unlike a dict among the caller's labels."""


def packed(document: Record) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:

        def keep(array: Any) -> str:
            name = f"{len(archive.namelist())}.npy"
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as file:
                np.save(file, array, allow_pickle=False)
            return name

        whole = {"format": _NAME, "version": VERSION}
        text = json.dumps(whole | _encoded(document, keep), indent=1, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
    return content.getvalue()


def unpacked(content: bytes) -> dict[str, Any]:
    if not content.startswith(b"PK"):
        raise DataError("it is not a saved fit")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > max(_MOST_INFLATED * len(content), _SMALL) or _DOCUMENT not in archive.namelist():
            raise DataError("it is not a saved fit, or is damaged")
        head = json.loads(text := archive.read(_DOCUMENT))
        if head["format"] != _NAME or head["version"] < 1:
            raise DataError("it is not a saved fit")
        if head["version"] != VERSION:
            raise DataError(
                f"it has format version {head['version']}, from a later lfda than this one, which "
                f"reads version {VERSION}; upgrade lfda"
            )
        unread = set(archive.namelist())

        def array(name: str) -> Any:
            unread.remove(name)  # one that was read many times could fill the memory
            return np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)

        readers: dict[str, Any] = _READERS | {"array": array}

        def decoded(one: dict[str, Any]) -> Any:
            return readers[one["$"]](*one["of"]) if "$" in one else one

        return dict(json.loads(text, object_hook=decoded))


def _encoded(value: Any, keep: Callable[[Any], str]) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind not in "Mm":
        value = value.item()
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, Record):
        return {key: _encoded(own, keep) for key, own in value.items()}
    if isinstance(value, list):
        return [_encoded(own, keep) for own in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufMm":
        return {"$": "array", "of": [keep(value)]}
    kind, *parts = _tagged(value)
    return {"$": kind, "of": _encoded(parts, keep)}


def _tagged(value: Any) -> tuple[Any, ...]:
    """The name of its reader, and that reader's arguments."""
    match value:
        case float():
            return "float", str(value)
        case tuple():
            return "tuple", *value
        case dict():
            return "dict", *map(list, value.items())
        case np.generic():
            return "scalar", np.array(value)
        case np.ndarray():
            return "objects", list(value.shape), value.ravel().tolist()
        case pd.Index():
            return _tagged_index(value)
        case _ if value is pd.NA or value is pd.NaT:
            return "missing", value is pd.NaT
        case datetime():
            return "instant", pd.Timestamp(value).asm8, value.tzinfo
        case date():
            return "date", value.isoformat()
        case timedelta():
            return "duration", pd.Timedelta(value).asm8
        case tzinfo():
            key = getattr(value, "key", None) or getattr(value, "zone", None)
            return "zone", key or (value.utcoffset(None) or timedelta()).total_seconds()
        case pd.Period():
            return "period", value.ordinal, value.freqstr
        case pd.Interval():
            return "interval", value.left, value.right, value.closed
        case _ if hasattr(value, "calendar"):
            return "cftime", value.calendar, *cast(Any, value).timetuple()[:6], value.microsecond
    raise DataError(f"a label such as {value!r:.60} cannot be stored; use text, numbers or dates")


def _tagged_index(index: pd.Index) -> tuple[Any, ...]:
    if isinstance(index, pd.MultiIndex):
        return "levels", *map(index.get_level_values, range(index.nlevels))
    if isinstance(index, pd.RangeIndex):
        return "range", index.name, index.start, index.stop, index.step
    if isinstance(index, pd.CategoricalIndex):
        return "categories", index.name, index.codes, index.categories, index.ordered
    if isinstance(index, (pd.DatetimeIndex, pd.TimedeltaIndex)):
        zone = getattr(index, "tz", None)
        values = (index if zone is None else index.tz_convert(None)).to_numpy()
        return "times", index.name, values, zone, index.freq is not None
    return "index", index.name, np.asarray(index)


def _zoned(naive: Any, zone: tzinfo | None) -> Any:
    return naive if zone is None else naive.tz_localize(UTC).tz_convert(_checked(zone, tzinfo))


def _checked(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value


def _times(name: Any, values: Any, zone: tzinfo | None, regular: bool) -> Any:
    index = _zoned(pd.Index(values, name=name), zone)
    return type(index)(index, freq="infer") if regular else index


def _cftime(calendar: str, *fields: int) -> Any:
    import cftime

    (instant,) = cftime.num2date([0], "days since 1970-01-01", calendar)  # of that calendar's class
    return type(instant)(*fields)


def _zone(key: str | float) -> Any:
    """Of the class that this version of pandas gives a name, once it is known to be one."""
    if isinstance(key, str):
        return pd.DatetimeTZDtype(tz=ZoneInfo(key).key).tz
    return timezone(timedelta(seconds=key))


_READERS: dict[str, Callable[..., Any]] = {
    "float": float,
    "tuple": lambda *items: items,
    "dict": lambda *pairs: dict(pairs),
    "scalar": lambda array: array[()],
    "objects": lambda shape, items: np.fromiter(items, object).reshape(shape),
    "missing": lambda timed: pd.NaT if timed else pd.NA,
    "instant": lambda value, zone: _zoned(pd.Timestamp(value), zone),
    "date": date.fromisoformat,
    "duration": pd.Timedelta,
    "zone": _zone,
    "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    "interval": pd.Interval,
    "cftime": _cftime,
    "levels": lambda *levels: pd.MultiIndex.from_arrays(levels),
    "range": lambda name, *ends: pd.RangeIndex(*ends, name=name),
    "categories": lambda name, *rest: pd.CategoricalIndex(
        pd.Categorical.from_codes(*rest), name=name
    ),
    "times": _times,
    "index": lambda name, values: pd.Index(
        values.tolist() if values.dtype == object else values, name=name, tupleize_cols=False
    ),
}
