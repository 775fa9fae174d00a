"""The caller's data as a table, and that table cut into batches."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from lfda.data.observations import Observations, as_range, of_curves, padded
from lfda.data.times import Clock
from lfda.data.values import Array, Indices, as_numbers, checked_matrix, first_index, fold, is_lazy
from lfda.errors import DataError, Option
from lfda.lazy import cached_property

_LARGEST_VALUE = 1e140
_HEAVIEST = 1e20
"""Beside the other weights. It pins a curve to its last digit; more would only weigh rounding."""
_SAME_PHASE = 1e-6
_BATCH = 2**19
"""Values in a batch. It does not depend on the number of workers, so neither do results."""
_TWINS = 8
"""This many curves of one design are quicker through one filter than through one each."""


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
    clock: Clock
    owner: Indices | None = None
    names: list[Any] | None = None
    by_row: Mapping[str, Any] = field(default_factory=dict)
    """Further columns, such as covariates."""
    first: int = 0
    origin: Indices | None = None
    """Where these are one chunk of many: the number of their first curve and, in a long table,
    the numbers of their rows."""

    @classmethod
    def of(cls, t: Any, y: Any, w: Any, axis: int, group: Any, movable: bool) -> "Samples":
        """Arrays are copied, so that lazy results cannot change when the caller reuses one.
        A Dask array stays as it is, to be checked chunk by chunk. See `Clock` for `movable`."""
        (clock, times), values = Clock.of(t, movable), y if is_lazy(y) else checked_values(y)
        _check_shapes(times, values, axis)
        weights, own = (None, False) if w is None else _weights(w, values, axis)
        columns = np.moveaxis(values, axis, 0) if axis else values
        table = columns.reshape(len(times), -1).copy()
        samples = cls(
            times.copy(), table, weights, own, columns.shape[1:], axis % values.ndim, clock
        )
        if group is None:
            return samples
        if values.ndim != 1 or np.shape(group) != times.shape:
            raise DataError(
                "with ", Option("group="), ", t, y and group are three columns of one length"
            )
        owner, names = _codes(group)
        return replace(samples, curve_shape=(len(names),), owner=owner, names=names)

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @property
    def count(self) -> int:
        return self.y.shape[1] if self.names is None else len(self.names)

    @property
    def lazy(self) -> bool:
        return is_lazy(self.y)

    def loaded(self) -> "Samples":
        if not self.lazy:
            return self
        return replace(
            self, y=checked_values(self.y), w=None if self.w is None else np.asarray(self.w)
        )

    @property
    def domain(self) -> tuple[float, float]:
        return as_range(self._extent)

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

    def like_y(self, table: Array) -> Array:
        """Rows by curves, back in the layout of the caller's y."""
        shaped = table.reshape(len(table), *(self.curve_shape if self.owner is None else ()))
        return np.moveaxis(shaped, 0, self.axis) if self.axis else shaped

    def table(self, filled: list[tuple[Observations, Array]], elsewhere: float) -> Array:
        """Values at the batches' rows, laid out as `y` is. Later ones overwrite earlier, and
        a curve that is in none is NaN."""
        if len(filled) == 1 and filled[0][0].y.base is self.y:  # nothing was sorted or left out
            return filled[0][1].copy()
        sparse = self.any_missing or elsewhere == 0
        table = np.full(self.y.shape, elsewhere) if sparse else np.empty(self.y.shape)
        unfit = np.ones(self.count, bool)
        for batch, _ in filled:
            unfit[batch.curves - self.first] = False
        table[(slice(None), unfit) if self.owner is None else unfit[self.owner]] = np.nan
        for batch, values in filled:
            columns = batch.curves - self.first if self.owner is None else 0 * batch.curves
            rows = batch.rows if self.origin is None else np.searchsorted(self.origin, batch.rows)
            if rows.size > len(rows):
                real = np.broadcast_to(batch.weights > 0, values.shape)
                table.put((rows * self.y.shape[1] + columns)[real], values[real])
            elif len(columns) == 1:
                table[:, columns[0]][rows[:, 0]] = values[:, 0]
            elif columns[-1] - columns[0] == len(columns) - 1:
                table[rows[:, 0], columns[0] : columns[-1] + 1] = values
            else:
                table[rows, columns] = values
        return table

    def skipped(self, curves: Indices) -> Observations:
        """The missing rows of some curves."""
        rows, counts, starts = self._skipped
        counts, starts = counts[curves - self.first], starts[curves - self.first]
        return self._gathered(self.t, curves - self.first, padded(rows, counts, starts), counts)

    def every_row(self, curves: Indices) -> Observations:
        """Of some curves, whether they are missing or not."""
        own = curves - self.first
        if self.owner is None:
            return self._gathered(
                self.t, own, np.arange(len(self.t))[:, None], len(self.t) + 0 * own
            )
        rows, counts, starts = self._every_row
        return self._gathered(self.t, own, padded(rows, counts[own], starts[own]), counts[own])

    @cached_property
    def _every_row(self) -> tuple[Indices, Indices, Indices]:
        return self._by_curve(np.ones(self.y.shape, bool), np.arange(len(self.t)))

    @cached_property
    def _skipped(self) -> tuple[Indices, Indices, Indices]:
        return self._by_curve(self.missing, np.arange(len(self.t)))

    def _by_curve(self, cells: Any, order: Indices) -> tuple[Indices, Indices, Indices]:
        """The rows of some cells, by curve and in this order; and each curve's run of them."""
        if self.owner is None:
            curves, places = np.nonzero(cells[order].T)
            rows = order[places]
        else:
            rows = order[cells[order, 0]]
            rows = rows[np.argsort(self.owner[rows], kind="stable")]
            curves = self.owner[rows]
        counts = np.bincount(curves, minlength=self.count)
        return rows, counts, np.cumsum(counts) - counts

    def _by_row(self, rows: Indices) -> dict[str, Any]:
        return {name: values[rows].swapaxes(1, 2) for name, values in self.by_row.items()}

    def batches(self, cycle: tuple[float, float] | None = None) -> list[Observations]:
        """The curves without their missing rows. `cycle` is the start and length of a period."""
        t = self.t if cycle is None else phases(self.t, *cycle)
        order = _sorting_order(t) if np.count_nonzero(t[1:] < t[:-1]) else None
        if self.owner is None and not self.any_missing:
            wholes: Iterable[Observations] = [self._complete(t, order)]
        else:
            wholes = self._ragged(t, np.arange(len(t)) if order is None else order)
        if not self.full_weights:
            return [batch for whole in wholes for batch in _cut(whole)]
        # The errors that remain keep their covariance, not their block of W.
        inverse = np.linalg.inv(np.asarray(self.w))
        covariance = (inverse + inverse.T) / 2
        return [batch for whole in wholes for batch in _with_covariance(whole, covariance)]

    def _complete(self, t: Array, order: Indices | None) -> Observations:
        def ordered(values: Array) -> Array:
            return (values if order is None else values.take(order, axis=0)).reshape(len(t), -1)

        rows, times = (np.arange(len(t)) if order is None else order)[:, None], ordered(self.t)
        plain = self.w is None or self.full_weights
        return Observations(
            self.first + np.arange(self.count),
            rows,
            times,
            times if t is self.t else ordered(t),
            np.ones((len(t), 1)) if plain else ordered(self.w),  # type: ignore[arg-type]
            ordered(self.y),
            self._extent,
            self._by_row(rows),
        )

    def _ragged(self, t: Array, order: Indices) -> Iterator[Observations]:
        """Curves of like length and range together, which bounds the padding and the scales."""
        kept, counts, starts = self._by_curve(~self.missing, order)
        if not len(kept):
            return
        first, last = (t[kept.take(at, mode="clip")] for at in (starts, starts + counts - 1))
        sizes = np.frexp(counts)[1] * 1000 + np.frexp(last - first)[1] // 2
        for size in np.unique(sizes):
            (curves,) = (sizes == size).nonzero()
            yield self._gathered(
                t, curves, padded(kept, counts[curves], starts[curves]), counts[curves]
            )

    def _gathered(self, t: Array, curves: Indices, rows: Indices, counts: Indices) -> Observations:
        cells = rows if self.owner is not None else rows * self.count + curves
        real, times = np.arange(len(rows))[:, None] < counts, self.t[rows]
        weights = real.astype(float)
        if self.w is not None and not self.full_weights:
            given = self.w.take(cells if self.own_weights else rows)
            weights *= np.where(given, given, 1)  # a skipped row is no padding
        return Observations(
            self.first + curves,
            rows if self.origin is None else self.origin[rows],
            times,
            times if t is self.t else t[rows],
            weights,
            np.where(real, self.y.take(cells), 0),
            of_curves(self._extent, curves),
            self._by_row(rows),
        )

    @cached_property
    def _extent(self) -> Array:
        low = high = self.t
        if "widths" in self.by_row:
            low, high = (self.t + side * self.by_row["widths"][:, 0] for side in (-0.5, 0.5))
        if self.owner is None:
            return np.array([[low[low.argmin()]], [high[high.argmax()]]])
        extent = np.array([[np.inf], [-np.inf]]).repeat(self.count, axis=1)
        np.minimum.at(extent[0], self.owner, low)
        np.maximum.at(extent[1], self.owner, high)
        return extent


def _cut(whole: Observations) -> Iterator[Observations]:
    """Into batches of a bounded size, with many curves of one design apart from the rest."""
    if len(whole.curves) == 1:
        yield whole
        return
    every = [] if whole.all_differ else whole.twins
    common = [twins for twins in every if len(twins) >= _TWINS or len(every) == 1]
    pieces = [whole.sharing(twins) for twins in common]
    if (rest := [twins for twins in every if len(twins) < _TWINS and len(every) > 1]) or not every:
        pieces.append(whole.only(np.sort(np.concatenate(rest))) if common else whole)
    for piece in pieces:
        n, count = piece.y.shape
        size = max(_BATCH // (n or 1), 64) if piece.shared else _BATCH // 4 // (n or 1)
        size = size // 8 * 8 or 1
        if count <= size:
            yield piece
        else:
            yield from (piece.only(slice(j, j + size)) for j in range(0, count, size))


def _with_covariance(whole: Observations, covariance: Array) -> Iterator[Observations]:
    """Only curves that have the same rows have the same block of it."""
    for batch in replace(whole, by_row={**whole.by_row, "rows": whole.rows[:, None]}).alike():
        rows = batch.rows[:, :1]
        block = covariance[rows, rows.T]
        yield replace(batch, rows=rows, weights=1 / np.diag(block)[:, None], covariance=block)


def phases(t: Array, start: float, period: float) -> Array:
    """Folded times, in which those that differ only by rounding are made to tie."""
    folded, rounding = fold(t, start, period), 16 * np.spacing(np.abs(t).max())
    gaps = np.diff(np.unique(folded), append=start + period)
    if np.ptp(t) > period:  # times that were written in decimals repeat their phases only nearly
        rounding = max(rounding, _SAME_PHASE * (gaps @ gaps) / period)
    folded[folded > start + period - rounding] = start
    distinct = np.unique(folded)
    kept = distinct[np.diff(distinct, prepend=-np.inf) > rounding]
    return kept[np.searchsorted(kept, folded, "right") - 1]


def _codes(group: Any) -> tuple[Indices, list[Any]]:
    """Curves are numbered in the order in which they first appear."""
    numbers: dict[Any, int] = {}
    labels = np.asanyarray(group, object if isinstance(group, (list, tuple)) else None).tolist()
    owner = np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.intp)
    for label, number in numbers.items():
        if label is None or str(label) in ("<NA>", "NaT") or label != label:
            raise DataError(Option("group"), f"{first_index(owner == number)} is missing")
    return owner, list(numbers)


def _check_shapes(times: Array, values: Array, axis: int) -> None:
    if times.ndim != 1:
        raise DataError(f"t must be one-dimensional, not of shape {times.shape}")
    if not isinstance(axis, Integral) or not -values.ndim <= axis < values.ndim:
        raise DataError(
            f"y of shape {values.shape} has no ", Option("axis"), f" {axis!r} to run along t"
        )
    if values.shape[axis] != len(times):
        other = [i for i, length in enumerate(values.shape) if length == len(times)]
        raise DataError(
            f"t has {len(times)} values but y has {values.shape[axis]} along axis {axis}",
            *(("; pass ", Option(f"axis={other[0]}")) if other else ()),
        )
    if values.size == 0:
        raise DataError("there are no data: y is empty")


def checked_values(y: Any) -> Array:
    values = as_numbers(y, "y")
    largest = values.size and max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None))
    if 0 < largest < 1e-100:
        raise DataError("y is below 1e-100 in size, so its squares would vanish; rescale it")
    if largest > _LARGEST_VALUE:
        raise DataError(
            f"y{first_index(np.abs(values) > _LARGEST_VALUE)} is infinite or beyond "
            f"{_LARGEST_VALUE:g}; use NaN for a missing value"
        )
    return values


def checked_weights(given: Any) -> Array:
    w = as_numbers(given, "w")
    bad = ~((w >= 0) & (w < np.inf))
    if bad.any():
        raise DataError(
            Option("w"),
            f"{first_index(bad)} is negative, missing or infinite; a weight of 0 skips a point",
        )
    if w.max(initial=0) / _HEAVIEST > w.min(initial=np.inf, where=w > 0):
        ranked = np.sort(w[w > 0])
        return np.asarray(np.minimum(w, _HEAVIEST * float(ranked[-1 - min(8, len(ranked) // 3)])))
    return w


def _weights(given: Any, values: Array, axis: int) -> tuple[Array, bool]:
    """The weights, and whether each curve has its own. With as many curves as times, an array
    that can be the matrix W is taken for it."""
    n = values.shape[axis]
    own = values.ndim > 1 and np.shape(given) == values.shape
    lazy = own and is_lazy(given) and is_lazy(values) and values.shape != (n, n)
    w = given if lazy else as_numbers(given, "w")
    if w.shape == (n, n) and n > 1:
        if np.count_nonzero(w) == np.count_nonzero(np.diag(w) > 0) == n:
            w, own = np.diag(w), False
        else:
            try:
                return checked_matrix(w, "w"), False
            except DataError:
                if not own or (w < 0).any():
                    raise
    if not own and w.shape != (n,):
        raise DataError(
            Option("w"), f" must have shape ({n},), ({n}, {n}) or that of y, not {w.shape}"
        )
    w = w if lazy else checked_weights(w)
    return (np.moveaxis(w, axis, 0).copy().reshape(n, -1) if own else w.copy()), own


def _sorting_order(t: Array) -> Indices:
    """A stable order. numpy's unstable sort is several times faster, and the same without ties."""
    order = np.argsort(t)
    ordered = t.take(order)
    return np.argsort(t, kind="stable") if (ordered[1:] == ordered[:-1]).any() else order
