"""Curves as values, which can be evaluated, differentiated, combined and given limits."""

import operator
from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lfda.bases.basis import exact_ends
from lfda.data import frames
from lfda.data.labels import Labels
from lfda.data.picking import derived, picked, places
from lfda.data.samples import Samples
from lfda.data.times import as_duration
from lfda.data.values import Array, Indices, as_derivative_order, as_numbers
from lfda.errors import DataError, Option
from lfda.operators.expressions import Domain, as_domain
from lfda.results import cycles, peaks, summands
from lfda.results.bands import Band, Spread
from lfda.results.functionals import Functional, integral
from lfda.results.own_rows import at_own_rows
from lfda.results.summands import Summand
from lfda.results.uncertainty import Errors
from lfda.results.views import Functionals, Points
from lfda.solvers.spans.columns import joined

if TYPE_CHECKING:
    from pandas import DataFrame


class Curve(frames.Tabular):
    """One or many smooth curves, called as in `scipy.interpolate`. They add, subtract and scale,
    and ``curves[name]`` takes one."""

    __array_priority__ = 100

    def __init__(self, labels: Labels, terms: Sequence[Summand]) -> None:
        self.labels, self.summands = labels, tuple(terms)

    @property
    def samples(self) -> Samples:
        """The data in float64: `.t`, and `.y` with a column for each curve or one long column."""
        return self.labels.samples

    @property
    def names(self) -> list[Any]:
        """The curves' labels, or their numbers."""
        return list(self.labels.names)

    @property
    def period(self) -> float | None:
        """If all of its terms have the same."""
        periods = set().union(*(one.periods for one in self.summands))
        return periods.pop() if len(periods) == 1 else None

    def has_posterior(self, nu: int) -> bool:
        """Is the posterior variance of this derivative finite at every λ?"""
        return all(one.mean or one.model.has_posterior(one.view.nu + nu) for one in self.summands)

    def __call__(self, t: Any, nu: int = 0) -> Any:
        """The values of the derivative of order `nu` at times or dates, with y's labels."""
        times = self.samples.clock.read(t)
        table = summands.values(self._derived(nu), Points(times.ravel()))
        return self.labels.along(table, times.shape, t)

    def _derived(self, nu: int) -> list[Summand]:
        return [one.changed(as_derivative_order(nu)) for one in self.summands]

    def at_rows(self, nu: int = 0) -> Any:
        """Each curve's values at its own rows, shaped like y."""
        first, *rest = (self._at_rows(one) for one in self._derived(nu))
        return self.labels.like_y(sum(rest, first))

    def _at_rows(self, one: Summand) -> Array:
        samples, view = self.samples, one.view
        if one.gatherer.samples is samples and not one.mean:
            read = lambda part, t: Points(t).values(view, part)[None]  # noqa: E731
            return at_own_rows(one.gatherer, read, view.terms != {None})[0]
        times, which = np.unique(samples.t, return_inverse=True)
        table = np.asarray(one.values(Points(times)))
        if samples.owner is None:
            return table[which] + np.zeros(samples.y.shape)
        return table[which, samples.owner % one.count, None]

    def derivative(self, nu: int = 1) -> "Curve":
        """The derivative, as a curve of its own."""
        return Curve(self.labels, self._derived(nu))

    def integrate(self, a: Any, b: Any) -> Any:
        """The integral from a to b, which may be infinite if the curve dies away."""
        return self.labels.per_curve(
            summands.values(self.summands, self._target(integral(a, b)))[0]
        )

    def _target(self, functional: Functional) -> Functionals:
        if not isinstance(functional, Functional):
            raise DataError(
                "interval takes a functional, such as lfda.at(12) or lfda.integral(0, 90)"
            )
        return Functionals(functional.by(self.samples.clock).probe)

    def band(
        self,
        t: Any = None,
        nu: int = 0,
        level: float = 0.95,
        kind: str = "posterior",
        cov: Any = None,
        simultaneous: bool = False,
    ) -> Band:
        """Confidence limits for D^nu x at times t, by default those of the data.

        ``kind="posterior"`` allows for the bias of smoothing. ``kind="sampling"`` is M S Σe S' M',
        with Σe from `cov` (a variance, a vector or a matrix) if that is given. ``"prediction"``
        gives limits for a new observation. Simultaneous limits hold at all of t at once.
        """
        times = self.samples.t if t is None else self.samples.clock.read(t)
        errors, given = self._errors(kind, level, cov, simultaneous, nu), t
        found = summands.spread(self._derived(nu), Points(times.ravel()), errors)
        found = found if errors.fresh else self._obeying(found, times.ravel(), nu)
        given = self.labels.outward(times) if t is None else t
        found = found.each(partial(self.labels.along, shape=times.shape, rows=given))
        return Band(*found, level, kind, given, int(nu), simultaneous, labels=self.labels)

    def interval(
        self, functional: Functional, level: float = 0.95, kind: str = "posterior", cov: Any = None
    ) -> Band:
        """Limits for a linear functional, such as ``at(12, nu=1) - at(8, nu=1)``; see `band`."""
        errors = self._errors(kind, level, cov, nu=None)
        found = summands.spread(self.summands, self._target(functional), errors)
        return Band.per_curve(found.each(operator.itemgetter(0)), level, kind, self.labels)

    def _errors(
        self, kind: str, level: float, cov: Any, simultaneous: bool = False, nu: int | None = 0
    ) -> Errors:
        (first, *rest), layout = self.summands, self.labels.layout
        cov = layout.weights(cov, "cov") if layout else cov
        errors = Errors.of(kind, level, cov, len(self.samples.t), simultaneous)
        if errors.fresh and (rest or nu != 0 or first.mean or first.view.weights != {(None, 0): 1}):
            raise DataError(
                Option('kind="prediction"'),
                " is for the band of a fit's own values, or of a whole population's mean",
            )
        if errors.fresh and first.model.loss and first.model.loss.name != "robust":
            raise DataError(
                Option('kind="prediction"'),
                f" takes errors for normal, so it is not for {first.model.loss!r}",
            )
        if cov is not None and any(
            len(one.gatherer.samples.t) != len(self.samples.t) for one in rest
        ):
            raise DataError(Option("cov="), " needs curves that have the same rows")
        return errors

    def _obeying(self, found: Spread, t: Array, nu: int) -> Spread:
        return found

    def roots(self, nu: int = 0, level: float = 0, domain: Any = None) -> Any:
        """The times at which D^nu x crosses a level, in order; by default within the data's range,
        or a whole period. A curve that only touches the level does not cross it."""
        if len(self) > 1:
            raise DataError(
                f"roots are for one curve, not {len(self)}: take one, as in fit[{self.names[0]!r}]"
            )
        if not (isinstance(level, Real) and np.isfinite(as_numbers(level, "level"))):
            raise DataError(Option("level"), f" must be a finite number, not {level!r:.60}")
        ends = self.read_domain(domain) or self.domain()
        return self.labels.outward(peaks.roots(self.derivative(nu), float(level), ends))

    def peak(
        self, nu: int = 0, domain: Any = None, lowest: bool = False, level: float = 0.95
    ) -> peaks.Peak:
        """The `time` and `height` of the highest point of each curve's D^nu x, with limits; by
        default within its data's range, or one period. It may lie at an end."""
        self._errors("posterior", level, None)
        return peaks.peak(
            self.derivative(nu), self.read_domain(domain), 1 - 2 * bool(lowest), level
        )

    def cycle(self, period: Any = None, level: float = 0.95) -> cycles.Cycle:
        """The amplitude and phase of a cycle in the null space, with limits: that nearest to this
        period, or else the slowest."""
        self._errors("posterior", level, None)
        return cycles.cycle(self, None if period is None else as_duration(period), level)

    def read_domain(self, domain: Any) -> Domain | None:
        """Two times, dates or formulas, as numbers."""
        if domain is None:
            return None
        pairs, read = zip(domain, exact_ends(domain), strict=True), self.samples.clock.read
        return as_domain(
            [float(read(float(x) if isinstance(e, str) else e, "domain")) for e, x in pairs]
        )

    def domain(self, one_period: bool = False) -> Domain:
        """Where all its terms have data, in numbers; but at least one period."""
        starts, ends = zip(*(one.domain for one in self.summands), strict=True)
        start, end = max(starts), min(ends)
        if self.period:
            return start, max(start + self.period, start if one_period else end)
        if start >= end:
            raise DataError(
                "these curves have no range of times in common; give ", Option("domain")
            )
        return start, end

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        """Breaks, and a number of Gauss nodes that integrates the curves between them."""
        each = (
            one.gatherer.parts.map(lambda part: part.pieces(start, end)) for one in self.summands
        )
        return joined([own for several in each for own in several])

    def blocks(self) -> Iterator[tuple[Indices, "Curve"]]:
        """The curves in groups that share their times and fit in memory, with their places."""
        gatherer = max(self.summands, key=lambda one: one.count).gatherer
        for curves in gatherer.groups() if len(self) > 1 else [np.zeros(1, np.intp)]:
            if len(curves) == len(self) and (len(self) == 1 or not self.samples.lazy):
                yield curves, self
            else:
                yield from ((curves[own], one) for own, one in self.only(curves, False).blocks())

    def __len__(self) -> int:
        return self.samples.count

    def __getitem__(self, key: Any) -> Self:
        """One curve by name or place; or several, by a list of those, a mask or a slice of places.
        If the names are whole numbers, a number is a name."""
        return self.only(*places(self.labels, key))

    def __iter__(self) -> Iterator[Self]:
        return (self.only(np.array([j]), True) for j in range(len(self)))

    def __contains__(self, name: Any) -> bool:
        return name in self.labels.numbers

    def only(self, curves: Indices, alone: bool) -> Any:
        """By place. A curve that is taken `alone` has no axis of curves."""
        return Curve(
            picked(self.labels, curves, alone), [one.only(curves) for one in self.summands]
        )

    def mean(self) -> "Curve":
        """The mean of the curves. Its limits are for the mean of their population, so they take in
        the spread between them."""
        token, labels = object(), derived("mean", self.labels)
        return Curve(
            labels, summands.merged([one.averaged(token, labels) for one in self.summands])
        )

    def covariance(self, s: Any, t: Any = None) -> Any:
        """Between the curves, of their values at s and at t, which is s unless it is given."""
        t = s if t is None else t
        times = [self.samples.clock.read(own) for own in (s, t)]
        left, right = (self._root_of_covariance(own.ravel()) for own in times)
        return self.labels.square(
            (left @ right.T).reshape(times[0].shape + times[1].shape)[()], s, t
        )

    def _root_of_covariance(self, t: Array) -> Array:
        if (root := summands.between_subjects(self.summands, t)) is not None:
            return root
        table = np.asarray(summands.values(self.summands, Points(t)))
        table = table[:, ~np.isnan(table).any(axis=0)]
        if (count := table.shape[1]) < 2:
            raise DataError("a covariance between curves needs at least 2 of them")
        return np.asarray((table - table.mean(axis=1, keepdims=True)) / np.sqrt(count - 1))

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Curve):  # sum() starts from 0
            if isinstance(other, Real):
                return self if other == 0 else NotImplemented
            return np.asarray(self) + other
        return Curve(_common(self, other), summands.merged([*self.summands, *other.summands]))

    __radd__ = __add__

    def __mul__(self, factor: Any) -> Any:
        if isinstance(factor, Curve):
            return NotImplemented
        if not isinstance(factor, Real):
            return np.asarray(self) * factor
        return Curve(self.labels, [one.changed(factor=float(factor)) for one in self.summands])

    __rmul__ = __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, divisor: Any) -> Any:
        return self * (1 / divisor)

    def to_frame(self, t: Any = None, nu: int = 0) -> "DataFrame":
        """A row for each curve and time, by default those of its data. `band` adds limits."""
        if t is None:
            return frames.by_row(self.labels, estimate=self.at_rows(nu))
        return frames.by_time(self.labels, t, estimate=self(t, nu))

    def __repr__(self) -> str:
        first, *rest = self.summands
        what = f"derivative {first.view.nu} of " * bool(first.view.nu and not rest)
        return f"Curve({what}{len(self)} fitted curve{'s' * (len(self) > 1)}; call it with times)"

    def _repr_html_(self) -> Any:
        return None if self.samples.y.size > frames.SHOWN_CELLS else super()._repr_html_()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """The values at the data's times."""
        return np.asarray(self(self.samples.clock.outward(self.samples.t)), dtype)


def _common(left: Curve, right: Curve) -> Labels:
    """Many curves combine with one, or with as many of the same names."""
    clocks = [one.samples.clock for one in (left, right)]
    if len({(one.kind, one.origin) for one in clocks}) > 1 or {one.zoned for one in clocks} == {
        True,
        False,
    }:
        raise DataError("these curves count their times in different ways, so they cannot combine")
    if left.labels is right.labels or len(right) == 1 < len(left):
        return left.labels
    if len(left) == 1:
        return right.labels if len(right) > 1 else derived(None, left.labels, right.labels)
    if left.labels.names != right.labels.names:
        raise DataError("only curves of the same names, in the same order, combine one by one")
    return left.labels
