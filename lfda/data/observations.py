"""A batch of curves, as the solvers take it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from lfda.data.spacing import Spacing, spacing_of
from lfda.data.values import Array, Indices
from lfda.lazy import cached_property


@dataclass(frozen=True, eq=False)
class Observations:
    """Functionals of some curves, with their values and weights.

    Row i observes D^nu x at `times[i]`. Every array has a last axis with an entry for each curve,
    or with one that they share. All but `rows` and `y` make up a curve's *design*. Where designs
    differ, a short curve repeats its last row with a weight of 0.
    """

    curves: Indices
    rows: Indices
    """The caller's."""
    times: Array
    phases: Array
    """The times, folded into the period if there is one. They ascend."""
    weights: Array
    """The inverse of each error's own variance, with an entry for each design."""
    y: Array
    extent: Array
    """The first and the last time of each curve's rows, the missing ones included."""
    by_row: Mapping[str, Any] = field(default_factory=dict)
    """What else the caller gave for each row, such as covariates, along a middle axis."""
    covariance: Array | None = None
    """Of the errors, where a full W was given."""
    nu: Indices | None = None
    """For each row, unless all are values of x itself."""

    @classmethod
    def of(cls, t: Array, y: Array, w: Array | None = None) -> "Observations":
        """Columns of y at the same ascending times."""
        times, weights = t[:, None], np.ones((len(t), 1)) if w is None else w[:, None]
        curves, rows = np.arange(y.shape[1]), np.arange(len(t))[:, None]
        return cls(curves, rows, times, times, weights, y, times[[0, -1]])

    @cached_property
    def shared(self) -> bool:
        """Do all the curves have one design?"""
        return self.weights.shape[1] == 1

    @property
    def t(self) -> Array:
        """The phases of a shared design."""
        return self.phases.squeeze(1)

    @property
    def w(self) -> Array:
        """The weights of a shared design."""
        return self.weights.squeeze(1)

    @property
    def domain(self) -> tuple[float, float]:
        return as_range(self.extent)

    @cached_property
    def notes(self) -> dict[Any, Any]:
        """What a solver has found of the times alone, as a search builds it again and again."""
        return {}

    @cached_property
    def spacing(self) -> Spacing:
        found = spacing_of(self.phases, self.weights)
        if self.nu is None:
            return found
        changes = (np.diff(self.phases, axis=0) > 0) | (np.diff(self.nu)[:, None] != 0)
        return found._replace(distinct=1 + changes.sum(axis=0))

    @property
    def n(self) -> Indices:
        return self.spacing.n

    @cached_property
    def rounding(self) -> Array:
        """For each curve, a sum of squares below this is rounding error."""
        squares = np.einsum("ij,ij->j", self.y, self.y)
        spread = np.maximum(squares - self.y.sum(axis=0) ** 2 / self.n, 0)
        return np.asarray(self.spacing.mean_weight * (1e-23 * spread + 1e-29 * squares) + 1e-290)

    @cached_property
    def in_order(self) -> bool:
        """Do the rows ascend in time as well as in phase?"""
        return self.phases is self.times or bool((self.times[1:] >= self.times[:-1]).all())

    @property
    def time_order(self) -> Indices:
        """For each design, the rows in order of time, and then any padding."""
        real = self.weights[:, : self.times.shape[1]] > 0
        return np.argsort(np.where(real, self.times, np.inf), axis=0)

    @property
    def lags(self) -> Array:
        """The gaps between the unfolded times."""
        return np.diff(self.times if self.times is self.phases else np.sort(self.times, 0), axis=0)

    @cached_property
    def median_lag(self) -> Array:
        """The upper median, for times that are all different."""
        lags = np.sort(self.lags, axis=0)
        positive = np.count_nonzero(lags, axis=0)
        return np.asarray(lags[positive // 2 - positive, range(lags.shape[1])])

    def read(self, function: Callable[[Array, int], Array]) -> Array:
        """The functionals applied to functions of flat times and nu: (rows, functions, designs)."""
        if "widths" in self.by_row:
            return self._averaged(function)
        values = function(self.times.ravel(), 0)
        values = values.reshape(*self.times.shape, values.shape[1])
        for nu in () if self.nu is None else np.unique(self.nu[self.nu > 0]).tolist():
            times = self.times[self.nu == nu]
            values[self.nu == nu] = function(times.ravel(), nu).reshape(*times.shape, -1)
        return values.mT

    def averaging(self, breaks: Array, count: int) -> tuple[Array, Any]:
        """Times, and a sparse matrix that takes values there to the mean over each row's interval,
        by Gauss rules between the breaks."""
        times, widths = (
            one.ravel() for one in np.broadcast_arrays(self.times, self.by_row["widths"][:, 0])
        )
        low, high = times - widths / 2, times + widths / 2
        edges = np.union1d([low, high], breaks)
        first, end = np.searchsorted(edges, [low, high])
        rows = np.repeat(np.arange(len(times)), end - first)
        pieces = np.arange(len(rows)) + (end - np.cumsum(end - first))[rows]
        nodes, weights = np.polynomial.legendre.leggauss(count)
        sizes = (edges[pieces + 1] - edges[pieces])[:, None] / 2
        shares = (sizes * weights / (high - low)[rows, None]).ravel()
        matrix = scipy.sparse.csr_array((shares, (rows.repeat(count), np.arange(len(shares)))))
        return (edges[pieces, None] + sizes * (nodes + 1)).ravel(), matrix

    def _averaged(self, function: Any) -> Array:
        reach = self.by_row["widths"].max() / 2
        ends = self.times.min() - reach, self.times.max() + reach
        t, matrix = self.averaging(*function.pieces(*ends))
        values = matrix @ function(t, 0)
        return np.asarray(values.reshape(len(self.times), -1, values.shape[1]).mT)

    def read_own(self, curves: Callable[[Array, int], Array]) -> Array:
        """The values of each curve at its own rows."""
        if "widths" in self.by_row:
            table = self._averaged(curves)
            return table[..., 0] if table.shape[2] == 1 else np.diagonal(table, axis1=1, axis2=2)
        return curves(self.times[:, 0] if self.times.shape[1] == 1 else self.times, 0)

    def only(self, curves: Any) -> "Observations":
        """Some of the curves, by their places in this batch."""
        pick = partial(of_curves, curves=curves)
        chosen = self._each(pick, self.curves[curves], pick(self.extent))
        return chosen if self.shared else chosen.at_rows(slice(self.n[curves].max()))

    def at_rows(self, kept: Any) -> "Observations":
        def pick(values: Any) -> Any:
            return values[kept] if isinstance(kept, slice) else values.take(kept, axis=0)

        chosen = self._each(pick, self.curves, self.extent)
        if self.covariance is None and self.nu is None:
            return chosen
        return replace(
            chosen,
            covariance=None if self.covariance is None else self.covariance[kept][:, kept],
            nu=None if self.nu is None else self.nu[kept],
        )

    def compacted(self) -> "Observations":
        """With the rows that have no weight turned into padding."""
        real = self.weights > 0
        if not (real[1:] > real[:-1]).any():
            count = int(real.sum(axis=0).max())
            if real[:count].all():
                return self if count == len(real) else self.at_rows(slice(count))
        counts = real.sum(axis=0)
        rows = padded(np.nonzero(real.T)[1], counts, np.cumsum(counts) - counts)

        def pick(values: Any) -> Any:
            return np.take_along_axis(values, rows[:, None] if values.ndim > 2 else rows, 0)

        chosen, kept = (
            self._each(pick, self.curves, self.extent),
            np.arange(len(rows))[:, None] < counts,
        )
        return replace(chosen, weights=chosen.weights * kept, y=chosen.y * kept)

    def singly(self) -> list["Observations"]:
        count = len(self.curves)
        return [self] if count == 1 else [self.only(slice(j, j + 1)) for j in range(count)]

    @property
    def _own_designs(self) -> list[Array]:
        design = self.times, self.weights, self.extent, *self.by_row.values()
        return [one.reshape(-1, len(self.curves)) for one in design if one.shape[-1] > 1]

    @property
    def all_differ(self) -> bool:
        """Quickly, and only if it is sure."""
        sums = (np.einsum("i,ij->j", np.cos(np.arange(len(one))), one) for one in self._own_designs)
        ordered = np.sort(sum(sums, np.zeros(len(self.curves))))
        return bool((np.diff(ordered) > 1e-13 * np.abs(ordered[1:])).all())

    @cached_property
    def twins(self) -> list[Indices]:
        """The places of the curves, gathered by design."""
        if self.shared:
            return [np.arange(len(self.curves))]
        keys = np.concatenate(self._own_designs).T
        found: dict[bytes, list[int]] = {}
        for place, key in enumerate(np.ascontiguousarray(keys)):
            found.setdefault(key.tobytes(), []).append(place)
        return [np.array(places) for places in found.values()]

    def sharing(self, twins: Indices) -> "Observations":
        """Curves of one design, with that design held once."""
        if self.shared:
            return self
        n = self.n[twins[0]]
        rows, y = (of_curves(values[:n], twins) for values in (self.rows, self.y))
        return replace(self.only(twins[:1]), curves=self.curves[twins], rows=rows, y=y)

    def alike(self) -> list["Observations"]:
        """Batches that each have one design."""
        return [self] if self.shared else [self.sharing(twins) for twins in self.twins]

    def _each(self, change: Callable[[Any], Any], curves: Indices, extent: Array) -> "Observations":
        times = change(self.times)
        return Observations(
            curves,
            change(self.rows),
            times,
            times if self.phases is self.times else change(self.phases),
            change(self.weights),
            change(self.y),
            extent,
            {name: change(values) for name, values in self.by_row.items()},
            self.covariance,
            self.nu,
        )


def of_curves(values: Any, curves: Any) -> Any:
    """Some curves' entries along the last axis, or the one entry that all share."""
    return values if values.shape[-1] == 1 else np.ascontiguousarray(values[..., curves])


def as_range(extent: Array) -> tuple[float, float]:
    """From the first of these times to the last, and never empty."""
    start, end = extent.ravel().tolist() if extent.size == 2 else (extent.min(), extent.max())
    return float(start), max(float(end), math.nextafter(start, math.inf))


def padded(values: Any, counts: Indices, starts: Indices, blank: Any = 0) -> Any:
    """Runs of a flat array as columns: a short one repeats its end, an empty one `blank`."""
    places = starts + np.minimum(np.arange(counts.max(initial=0))[:, None], counts - 1)
    return np.where(counts > 0, values.take(places, mode="clip"), blank)
