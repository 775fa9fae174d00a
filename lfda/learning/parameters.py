"""Estimating the free parameters of an operator together with λ, from no starting values."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from lfda.errors import DataError, OperatorError
from lfda.learning.estimates import Estimate, Surface
from lfda.learning.families import SymbolicFamily
from lfda.learning.matching import matched_values
from lfda.learning.spectrum import Sampling, prominent_frequencies
from lfda.learning.starts import Axis
from lfda.samples import Array, Group
from lfda.smoothing.model import Model
from lfda.smoothing.request import Request
from lfda.smoothing.tuning import Knobs, fixed_lam

MAX_PARAMETERS = 8

Bounds = Mapping[Any, tuple[float | None, float | None]] | None


def learn(
    request: Request, groups: Sequence[Group], bounds: Bounds = None
) -> tuple[Model, Estimate]:
    """The parameters that these curves share, and the model that has them."""
    family, operators = SymbolicFamily.of(request), request.description.operators.values()
    count, order = len(family.names), sum(operator.order for operator in operators)
    if count > MAX_PARAMETERS:
        raise OperatorError(
            f"at most {MAX_PARAMETERS} parameters can be estimated; give the rest values"
        )
    distinct = [len(np.unique(group.t)) for group in groups]
    if min(distinct) < order or max(distinct) <= order + count:
        raise DataError(
            f"an operator of order {order} with {count} to estimate needs more than "
            f"{order + count} distinct times with data, but a curve has {min(distinct)}"
        )
    # At λ = 0 the noise would count as signal, so the parameters are learned with λ free.
    estimate = _Search(family, groups, _ranges(family, bounds), fixed_lam(request) or None).run()
    for operator in operators if not all(family.constant) else ():
        values = {symbol: estimate.values[symbol.name] for symbol in operator.parameters}
        operator.subs(values).numeric(request.domain)
    return estimate.surface.model(estimate.point), estimate


def check_bounds(bounds: Bounds, requests: Sequence[Request]) -> None:
    if not (bounds is None or isinstance(bounds, Mapping)):
        raise DataError('bounds must be a dict such as {"w": (low, high)}')
    names = sorted({symbol.name for request in requests for symbol in request.parameters})
    for name in set(map(str, bounds or ())) - set(names):
        raise DataError(
            f"bounds names {name}, but the free parameters are: {', '.join(names) or 'none'}"
        )


def _ranges(family: SymbolicFamily, bounds: Bounds) -> Array:
    ranges = np.tile([-np.inf, np.inf], (len(family.names), 1))
    for axis, symbol in enumerate(family.request.parameters):
        if symbol.is_nonpositive:
            ranges[axis, 1] = 0
        elif symbol.is_nonnegative or family.is_even(axis):
            ranges[axis, 0] = 0
    check_bounds(bounds, [family.request])
    for name, given in (bounds or {}).items():
        pair = (
            isinstance(given, (tuple, list, np.ndarray))
            and len(given) == 2
            and all(end is None or isinstance(end, Real) for end in given)
        )
        ends = (
            [
                open_ if end is None else end
                for end, open_ in zip(given, (-np.inf, np.inf), strict=True)
            ]
            if pair
            else [0, 0]
        )
        if not ends[0] < ends[1]:
            raise DataError(
                f"the bounds of {name} must be (low, high) with low < high, not {given!r}"
            )
        ranges[family.names.index(str(name))] = ends
    return ranges


class _Start(NamedTuple):
    value: float
    point: Array
    steps: Array


class _Search:
    """Each parameter in turn tries its starting values; then the best few points are refined."""

    def __init__(
        self, family: SymbolicFamily, groups: Sequence[Group], ranges: Array, lam: float | None
    ) -> None:
        self.family, self.groups, self.count = family, groups, len(ranges)
        sampling = Sampling.of(groups, beyond_nyquist=True)
        frequencies = prominent_frequencies(groups, sampling, 6)
        free = (index for index in range(self.count) if index not in family.linear)
        self.axes = [Axis(family, index, ranges[index], sampling, frequencies) for index in free]
        values = np.clip(np.full(self.count, 1 / sampling.span), *ranges.T)
        for axis in self.axes * (2 if len(self.axes) > 1 else 0):
            values[axis.index] = axis.trials(values).mild
        knobs = Knobs.of(family.request, family.request.model, groups)
        self.surface = Surface.of(family, knobs, groups, lam, ranges)
        steps = np.append(np.abs(values) / 2, [grid[1] - grid[0] for grid in knobs.grids])
        self.best = _Start(math.inf, np.append(values, knobs.start), steps)
        self.starts: list[_Start] = []
        self.rivals: dict[int, tuple[Array, Array]] = {}

    def _try(self, base: _Start, settings: Mapping[int, tuple[float, float]]) -> float:
        """Screen the base with some entries set to new values and steps."""
        point, steps, linear = base.point.copy(), base.steps.copy(), self.family.linear
        for index, setting in settings.items():
            point[index], steps[index] = setting
        try:
            point[: self.count] = self.family.with_linear_fitted(point[: self.count], self.groups)
        except (DataError, OperatorError, np.linalg.LinAlgError):
            return math.inf
        point, steps[linear] = (
            np.clip(point, *self.surface.bounds.T),
            np.abs(point[linear]) / 10 + 1e-100,
        )
        self.starts.append(_Start(self.surface(point, rough=True), point, steps))
        self.best = min(self.best, self.starts[-1], key=lambda start: start.value)
        return self.starts[-1].value

    def _one_by_one(self) -> None:
        for axis in self.axes:
            base, tried = self.best, axis.trials(self.best.point[: self.count])
            values = np.array(
                [
                    self._try(base, {axis.index: pair})
                    for pair in zip(tried.values, tried.steps, strict=True)
                ]
            )
            if tried.is_frequency:
                self.rivals[axis.index] = tried.values[values < math.inf], values[values < math.inf]
        for index, grid in enumerate(self.surface.knobs.grids, self.count):
            base = self.best
            for setting in grid:
                self._try(base, {index: (setting, grid[1] - grid[0])})

    def _together(self) -> None:
        """Parameters that only work together, such as a place and a rate, are drawn jointly."""
        base, rng = self.best, np.random.default_rng(0)
        options = {axis.index: axis.trials(base.point[: self.count]) for axis in self.axes}
        picks = {
            index: rng.integers(len(tried.values), size=40) for index, tried in options.items()
        }
        for turn in range(40):
            drawn = ((index, options[index], own[turn]) for index, own in picks.items())
            self._try(base, {index: (tried.values[j], tried.steps[j]) for index, tried, j in drawn})
        if len(options) < self.count:
            return
        drawn_values = np.transpose(
            [options[index].values[own[:5]] for index, own in picks.items()]
        )
        for values in matched_values(
            self.family, self.groups, np.abs([base.point[: self.count], *drawn_values])
        ):
            values = np.where(self.surface.bounds[: self.count, 0] == 0, np.abs(values), values)
            self._try(
                base,
                {
                    axis.index: (values[axis.index], axis.steps(values, values[[axis.index]])[0])
                    for axis in self.axes
                },
            )

    def run(self) -> Estimate:
        self._try(self.best, {})
        self._one_by_one()
        if len(self.axes) > 1:
            self._together()
        if len(self.axes) + len(self.surface.knobs.grids) > 1:
            self._one_by_one()
        found = [self._refined(start) for start in self._promising()]
        best = min(found, key=lambda start: start.value, default=self.best)
        if not best.value < 1e300:
            raise OperatorError(
                f"no values of {', '.join(self.family.names)} give an operator that suits these "
                "times; check it for singular points, or give bounds="
            )
        if len(self.axes) > 1:  # a weak component may show only once the strong ones fit well
            self.best, self.starts = best, []
            self._one_by_one()
            best = self._refined(self.best) if self.best.value < best.value - 0.5 else best
        redundant = self.family.redundant(best.point[: self.count])
        return Estimate.at(
            self.surface,
            best.point,
            best.value,
            best.steps,
            rivals=self.rivals,
            redundant=redundant,
        )

    def _refined(self, start: _Start) -> _Start:
        point, value = self.surface.minimum(start.point, start.steps)
        return _Start(value, point, start.steps)

    def _promising(self) -> list[_Start]:
        """The best start, and up to two others that are nearly as good but lie elsewhere."""
        ranked = sorted(self.starts, key=lambda start: start.value)
        distinct = list({start.point.tobytes(): start for start in ranked}.values())[:8]
        exact = sorted(
            (start._replace(value=self.surface(start.point)) for start in distinct),
            key=lambda start: start.value,
        )
        # Far from the minimum of several parameters, a start's value says little.
        margin = 8 if len(self.axes) < 2 else 8 + self.surface.count / 2
        chosen: list[_Start] = []
        for start in (start for start in exact if start.value < exact[0].value + margin):
            moved = [axis.index for axis in self.axes]
            if len(chosen) < 3 and all(
                (np.abs(start.point - other.point) > 3 * np.maximum(start.steps, other.steps))[
                    moved
                ].any()
                for other in chosen
            ):
                chosen.append(start)
        return chosen
