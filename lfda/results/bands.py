"""Estimates with their limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy

from lfda.data import frames
from lfda.data.labels import Labels
from lfda.data.values import Array
from lfda.solvers.spans.shaped import SHAPES

if TYPE_CHECKING:
    from pandas import DataFrame


class Spread(NamedTuple):
    """Plain tables, with a column for each curve."""

    estimate: Any
    se: Any
    lower: Any
    upper: Any

    @classmethod
    def about(cls, estimate: Array, variance: Array, factor: Any) -> "Spread":
        se = np.sqrt(np.maximum(variance, 0))
        return cls(estimate, se, estimate - factor * se, estimate + factor * se)

    def each(self, change: Callable[[Any], Any]) -> "Spread":
        return Spread(*map(change, self))

    def within(self, change: Callable[[Any], Any]) -> "Spread":
        """With other limits."""
        return self._replace(lower=change(self.lower), upper=change(self.upper))


@dataclass(frozen=True, repr=False)
class Band(frames.Tabular):
    """An estimate with its standard error and limits."""

    estimate: Any
    se: Any
    lower: Any
    upper: Any
    level: float
    kind: str
    t: Any = None
    nu: int = 0
    simultaneous: bool = False
    labels: Any = field(default=None, compare=False, kw_only=True)
    at_rows: bool = field(default=False, compare=False, kw_only=True)

    @classmethod
    def per_curve(cls, spread: Spread, level: float, kind: str, labels: Labels) -> "Band":
        return cls(*spread.each(labels.per_curve), level, kind, labels=labels)

    @property
    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Spread._fields}

    def to_frame(self) -> "DataFrame":
        """A row for each curve and time."""
        if self.at_rows:
            return frames.by_row(self.labels, **self.columns)
        if self.t is None:
            return frames.by_curve(self.labels, [], (), **self.columns)
        return frames.by_time(self.labels, self.t, **self.columns)

    def _caption(self) -> str:
        title = f"{self.level:.4g} {'simultaneous ' * self.simultaneous}{self.kind} limits"
        return title + f" of derivative {self.nu}" * bool(self.nu)

    def __repr__(self) -> str:
        rows = ({"t": self.t} if self.t is not None else {}) | self.columns
        show = partial(np.array2string, prefix=" " * 11, precision=4, threshold=8)
        lines = (f"{name:>9}: {show(np.asarray(values))}" for name, values in rows.items())
        return "\n".join([self._caption(), *lines])


@dataclass(frozen=True, repr=False)
class Effects(Band):
    """Of the unpenalized functions or covariates, which lie along y's time axis. One that the rest
    of the model holds already is 0, with no limits."""

    names: Sequence[Any] = ()

    def to_frame(self) -> "DataFrame":
        """A row for each curve and effect."""
        keys = [("effect", np.fromiter(self.names, object))]
        return frames.by_curve(self.labels, keys, (len(self.names),), **self.columns)

    def _caption(self) -> str:
        return f"Effects, with {super()._caption()}"

    def __repr__(self) -> str:
        return frames.text(self)


class Features(frames.Tabular):
    """A few named quantities of each curve, each a `Band`."""

    @property
    def bands(self) -> dict[str, Band]:
        return {name: one for name, one in vars(self).items() if isinstance(one, Band)}

    def to_frame(self) -> "DataFrame":
        """A row for each curve, with four columns for each quantity."""
        columns = {
            name if part == "estimate" else f"{name}_{part}": values
            for name, band in self.bands.items()
            for part, values in band.columns.items()
        }
        return frames.by_curve(next(iter(self.bands.values())).labels, [], (), **columns)

    def _caption(self) -> str:
        return f"{type(self).__name__}, with {next(iter(self.bands.values()))._caption()}"

    def __repr__(self) -> str:
        return frames.text(self)


def dated(spread: Spread, level: float, kind: str, labels: Labels) -> Band:
    """Of a time for each curve, as the caller writes times. The standard error stays a number."""
    estimate, lower, upper = map(labels.outward, (spread.estimate, spread.lower, spread.upper))
    return Band.per_curve(Spread(estimate, spread.se, lower, upper), level, kind, labels)


def obeying(shapes: list[str], t: Array, nu: int, limits: Array) -> Array:
    """The nearest limits that have the sign, or run the way, that the shapes give derivative nu.
    Where t is NaN they stay."""
    limits = limits.copy() if shapes else limits
    for order, sign in sorted(SHAPES[shape] for shape in shapes)[::-1]:
        rows = np.argsort(sign * t, kind="stable")[: np.count_nonzero(t == t)]
        if order == nu:
            limits[rows] = sign * np.maximum(sign * limits[rows], 0)
        elif order == nu + 1:
            for column in (one for one in limits.T if not np.isnan(one).any()):
                column[rows] = scipy.optimize.isotonic_regression(column[rows]).x
    return limits
