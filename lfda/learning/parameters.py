"""Estimating the free parameters of an operator together with λ, from no starting values."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lfda.errors import DataError, OperatorError
from lfda.learning.estimates import Estimate, Surface
from lfda.learning.families import SymbolicFamily
from lfda.learning.spectrum import Sampling, prominent_frequencies
from lfda.learning.starts import Trials, trials
from lfda.samples import Array, Group
from lfda.smoothing.model import Model
from lfda.smoothing.request import Request
from lfda.smoothing.run import checked_case
from lfda.smoothing.tuning import Knobs, fixed_lam

MAX_PARAMETERS = 8

Bounds = Mapping[Any, tuple[float, float]] | None


def learn(
    request: Request, groups: Sequence[Group], bounds: Bounds = None
) -> tuple[Model, Estimate]:
    """The parameters that these curves share, and the model that has them."""
    family = SymbolicFamily.of(request)
    if len(family.names) > MAX_PARAMETERS:
        raise OperatorError(
            f"at most {MAX_PARAMETERS} parameters can be estimated; give the rest values"
        )
    for group in groups:
        checked_case(request, request.model, group)
    search = _Search(family, groups, _ranges(family, bounds or {}), fixed_lam(request))
    estimate = search.run()
    values = estimate.values
    for operator in request.description.operators.values():
        if not all(family.constant):
            operator.subs({p: values[p.name] for p in operator.parameters}).numeric(request.domain)
    return estimate.surface.model(estimate.point), estimate


def _ranges(family: SymbolicFamily, bounds: Mapping[Any, Any]) -> Array:
    ranges = np.tile([-np.inf, np.inf], (len(family.names), 1))
    for axis, symbol in enumerate(family.request.parameters):
        if symbol.is_nonpositive:
            ranges[axis, 1] = 0
        elif symbol.is_nonnegative or family.is_even(axis):
            ranges[axis, 0] = 0
    for name, given in bounds.items():
        if str(name) not in family.names:
            raise DataError(
                f"bounds names {name}, but the parameters are {', '.join(family.names)}"
            )
        if np.shape(given) != (2,) or None in given or not float(given[0]) < float(given[1]):
            raise DataError(
                f"the bounds of {name} must be (low, high) with low < high, not {given!r}"
            )
        ranges[family.names.index(str(name))] = given
    return ranges


class _Search:
    """Each parameter in turn tries its starting values; then the best few points are refined."""

    def __init__(
        self, family: SymbolicFamily, groups: Sequence[Group], ranges: Array, lam: float | None
    ) -> None:
        self.family, self.groups, self.ranges = family, groups, ranges
        self.sampling, self.frequencies = Sampling.of(groups), prominent_frequencies(groups, 6)
        self.axes = [axis for axis in range(len(ranges)) if axis not in family.linear]
        values = np.clip(np.full(len(ranges), 1 / self.sampling.span), *ranges.T)
        for axis in self.axes * (2 if len(self.axes) > 1 else 0):
            values[axis] = self._trials(values, axis).slowest
        knobs = Knobs.of(family.request, family.request.model, groups)
        bounds = np.array([*ranges, *([grid[0], grid[-1]] for grid in knobs.grids)])
        self.surface = Surface(family, knobs, groups, lam, bounds)
        self.point = np.append(values, knobs.start)
        self.steps = np.append(np.abs(values) / 2, [grid[1] - grid[0] for grid in knobs.grids])

    def _trials(self, values: Array, axis: int) -> Trials:
        low, high = self.ranges[axis]
        return trials(
            self.family,
            values[: len(self.ranges)],
            axis,
            (low, high),
            self.sampling,
            self.frequencies,
        )

    def _placed(self, axis: int | None, value: float) -> Array:
        point, count = self.point.copy(), len(self.ranges)
        if axis is not None:
            point[axis] = value
        try:
            point[:count] = np.clip(
                self.family.with_linear_fitted(point[:count], self.groups), *self.ranges.T
            )
        except (DataError, OperatorError, np.linalg.LinAlgError):
            return point
        return point

    def run(self) -> Estimate:
        count, knobs = len(self.ranges), self.surface.knobs
        self.point = self._placed(None, 0)
        starts, rivals, lowest = [(math.inf, self.point, self.steps)], {}, math.inf
        for _ in range(1 if len(self.axes) + len(knobs.grids) < 2 else 2):
            for axis in self.axes:
                tried = self._trials(self.point, axis)
                points = [self._placed(axis, value) for value in tried.values]
                values = np.array([self.surface(point, rough=True) for point in points])
                steps = [
                    np.where(np.arange(len(self.steps)) == axis, step, self.steps)
                    for step in tried.steps
                ]
                starts += zip(values, points, steps, strict=True)
                if tried.is_frequency:
                    rivals[axis] = tried.values[np.isfinite(values)], values[np.isfinite(values)]
                best = int(values.argmin())
                if values[best] < lowest:
                    lowest, self.point, self.steps = values[best], points[best], steps[best]
            for axis, grid in enumerate(knobs.grids, count):
                for point in (self._placed(axis, value) for value in grid):
                    if (value := self.surface(point, rough=True)) < lowest:
                        lowest, self.point = value, point
                        starts.append((value, point, self.steps))
        found = [
            (*self.surface.minimum(point, steps), steps) for point, steps in self._promising(starts)
        ]
        point, value, scales = min(found, key=lambda one: one[1])
        if not value < 1e300:
            raise OperatorError(
                f"no values of {', '.join(self.family.names)} give an operator that suits these "
                "times; check it for singular points, or give bounds="
            )
        return Estimate(
            self.surface, point, value, scales, rivals, self.family.redundant(point[:count])
        )

    def _promising(self, starts: list[tuple[float, Array, Array]]) -> list[tuple[Array, Array]]:
        """The best start, and up to two others that are nearly as good but lie elsewhere."""
        screened = {
            point.tobytes(): (point, steps)
            for _, point, steps in sorted(starts, key=lambda start: start[0])
        }
        starts = [
            (self.surface(point), point, steps) for point, steps in list(screened.values())[:6]
        ]
        starts.sort(key=lambda start: start[0])
        chosen: list[tuple[Array, Array]] = []
        for value, point, steps in starts:
            steps = steps.copy()
            steps[self.family.linear] = np.abs(point[self.family.linear]) / 10 + 1e-300
            elsewhere = all(
                (np.abs(point - other) > 3 * np.maximum(steps, own))[self.axes].any()
                for other, own in chosen
            )
            if not chosen or (value < starts[0][0] + 8 and elsewhere and len(chosen) < 3):
                chosen.append((point, steps))
        return chosen
