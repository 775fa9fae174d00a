"""Times that are intervals, over which each value is a mean."""

from dataclasses import dataclass
from typing import Any

from lfda.data.times import Clock
from lfda.data.values import Array, first_index, library
from lfda.errors import DataError


@dataclass(frozen=True)
class Averages:
    starts: Any
    ends: Any

    def __len__(self) -> int:
        return len(self.starts)

    def widths(self, clock: Clock, starts: Array) -> Array:
        ends = clock.read(self.ends, "ends")
        if ends.shape != starts.shape:
            raise DataError(f"there are {starts.size} starts, but {ends.size} ends")
        if (ends <= starts).any():
            raise DataError(f"interval {first_index(ends <= starts)} does not end after it starts")
        return ends - starts


def averages(starts: Any, ends: Any) -> Averages:
    """In place of t: each value of y is the curve's mean from its start to its end. The intervals
    may have gaps between them or be repeated, but may not otherwise overlap. A pandas IntervalIndex
    means the same."""
    return Averages(starts, ends)


def as_averages(t: Any) -> Averages | None:
    if library(t) and hasattr(getattr(t, "dtype", None), "closed"):
        intervals = t.to_index() if library(t) == "xarray" else t.array
        return Averages(intervals.left.rename(t.name), intervals.right)
    return t if isinstance(t, Averages) else None
