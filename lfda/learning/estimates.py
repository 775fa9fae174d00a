"""The likelihood surface about an estimate: its minimum, curvature and profile limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from lfda.errors import DataError, OperatorError
from lfda.fit.parts import Part
from lfda.learning.families import Family
from lfda.learning.likelihood import deviance
from lfda.samples import Array, Group
from lfda.selection.descent import curvature, refine
from lfda.smoothing.model import Model
from lfda.smoothing.tuning import Knobs


@dataclass(frozen=True)
class Surface:
    """The deviance as a function of the parameters, followed by the knobs' settings."""

    family: Family
    knobs: Knobs
    groups: Sequence[Group]
    lam: float | None
    bounds: Array

    @classmethod
    def of(
        cls, family: Family, knobs: Knobs, groups: Sequence[Group], lam: float | None, ranges: Array
    ) -> "Surface":
        return cls(
            family, knobs, groups, lam, np.array([*ranges, *(g[[0, -1]] for g in knobs.grids)])
        )

    @property
    def count(self) -> int:
        return sum(group.y.size for group in self.groups)

    def model(self, point: Array) -> Model:
        count = len(self.family.names)
        return self.knobs.set(self.family.model(point[:count]), point[count:])

    def __call__(self, point: Array, rough: bool = False) -> float:
        try:
            with np.errstate(all="ignore"):
                value, _, cases = deviance(self.model(point), self.groups, self.lam, rough)
                cases[0].problem.check_identified()
        except (DataError, OperatorError, ArithmeticError, np.linalg.LinAlgError):
            return math.inf
        return value if math.isfinite(value) else math.inf

    def minimum(self, start: Array, steps: Array) -> tuple[Array, float]:
        return refine(self, start, steps, self.bounds, self.count)

    def profiled(
        self, axis: int, setting: float, start: Array, steps: Array
    ) -> tuple[Array, float]:
        """The least deviance with one entry held, and where it is."""
        free = np.arange(len(start)) != axis

        def full(rest: Array) -> Array:
            return np.insert(rest, axis, setting)

        if not free.any():
            return full(start[free]), self(full(start[free]))
        begin = np.clip(start[free], *self.bounds[free].T)
        rest, value = refine(
            lambda x: self(full(x)), begin, steps[free], self.bounds[free], self.count
        )
        return full(rest), value


@dataclass(frozen=True, eq=False)
class Estimate:
    """See `fit.parts.Estimates`. `rivals` holds, for each frequency, values that were tried and
    their deviances, since its likelihood has many local minima."""

    surface: Surface
    point: Array
    value: float
    steps: Array
    rivals: dict[int, tuple[Array, Array]] = field(default_factory=dict)
    redundant: Sequence[int] = ()

    @classmethod
    def at(
        cls, surface: Surface, point: Array, value: float, steps: Array, **known: Any
    ) -> "Estimate":
        """Where the data lie in the null space, λ stays infinite for the limits. Left free, it
        would excuse wrong values, and 95% limits would cover up to 99% of the time."""
        if surface.lam is None and deviance(surface.model(point), surface.groups).lam == math.inf:
            surface = replace(surface, lam=math.inf)
        return cls(surface, point, value, steps, **known)

    @property
    def values(self) -> dict[str, float]:
        return dict(zip(self.surface.family.names, self.point.tolist(), strict=False))

    @cached_property
    def threshold(self) -> float:
        """The rise in deviance at the 95% limits, allowing for the estimate of σ."""
        model = self.surface.model(self.point)
        free = np.mean([len(g.t) - model.problem(g).nullity for g in self.surface.groups[:20]])
        spare = max(free - len(self.values), 1)
        return float(free * math.log1p(scipy.special.stdtrit(spare, 0.975) ** 2 / spare))

    @cached_property
    def _axis_scales(self) -> Array:
        """Along each axis, a step that raises the deviance by about 1."""
        scales = self.steps.copy()
        for axis, unit in enumerate(np.eye(len(scales))):
            for _ in range(12):
                rise = (self._rise(scales * unit) + self._rise(-scales * unit)) / 2
                if 0.4 < rise < 2.5 or scales[axis] > 30 * self.steps[axis]:
                    break
                scales[axis] *= np.clip(1 / math.sqrt(max(rise, 1e-9)), 0.03, 4)
        return scales

    @cached_property
    def root(self) -> Array:
        """Columns whose outer products sum to the covariance of the parameters."""
        count = len(self.values)
        root = np.diag(self._axis_scales)[:, :count]
        for _ in range(1 if count == 1 else 2):  # the second round runs along the valley
            _, hessian = curvature(self._rise, root / 2)
            sizes, directions = np.linalg.eigh(2 * hessian)
            root = root @ directions / np.sqrt(np.clip(sizes, 0.02, None))
        return root

    def _rise(self, shift: Array) -> float:
        moved = np.clip(self.point + shift, *self.surface.bounds.T)
        return min(self.surface(moved) - self.value, 1e3)

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        return {name: self._interval(axis) for axis, name in enumerate(self.values)}

    def _interval(self, axis: int) -> tuple[float, float]:
        whole = float(self.surface.bounds[axis, 0]), float(self.surface.bounds[axis, 1])
        if axis in self.redundant:
            return whole
        low, high = self._limit(axis, -1), self._limit(axis, 1)
        if axis in self.rivals:
            tried, deviances = self.rivals[axis]
            far = (tried < low) | (tried > high)
            n = max(len(group.t) for group in self.surface.groups)
            # The highest of some 2n peaks of pure noise stands about 2 ln 2n above the rest.
            if far.any() and np.median(deviances[far]) - self.value < 2 * math.log(2 * n) + 6:
                return whole
            close = tried[deviances < self.value + self.threshold]
            low, high = min(low, close.min(initial=np.inf)), max(high, close.max(initial=-np.inf))
        return float(low), float(high)

    def _limit(self, axis: int, sign: int) -> float:
        """By the secant method on the root of the profile's rise, which is nearly straight."""
        edge, target = float(self.surface.bounds[axis, (sign + 1) // 2]), math.sqrt(self.threshold)
        slope = self.root @ self.root[axis] / (self.root[axis] @ self.root[axis])
        distance = target * np.linalg.norm(self.root[axis])
        inner, outer, start = (0.0, 0.0), None, self.point
        for _ in range(12):
            distance = min(distance, abs(edge - self.point[axis]) * (1 - 1e-9))
            setting = self.point[axis] + sign * distance
            guess = start + slope * (setting - start[axis])
            found, value = self.surface.profiled(axis, setting, guess, self._axis_scales)
            height = math.sqrt(min(max(value - self.value, 0), 1e4))
            if abs(height - target) < 2e-3:
                return float(setting)
            if height < target and distance >= abs(edge - self.point[axis]) * (1 - 1e-8):
                return edge
            inner, outer, start = (
                ((distance, height), outer, found)
                if height < target
                else (inner, (distance, height), start)
            )
            if outer is None:
                distance *= (
                    min(1.02 * target / max(height, 1e-9), 3)
                    if height < 0.9 * target
                    else 1 + 2 * (target / height - 1)
                )
            else:
                distance = inner[0] + (outer[0] - inner[0]) * np.clip(
                    (target - inner[1]) / (outer[1] - inner[1]), 0.02, 0.98
                )
        return float(self.point[axis] + sign * distance) if outer else edge

    @property
    def undetermined(self) -> list[str]:
        ranges = self.surface.bounds
        return [
            name
            for (name, limits), whole in zip(self.intervals.items(), ranges, strict=False)
            if np.isinf(limits).any() or tuple(whole) == limits
        ]

    def neighbours(self, part: Part) -> list[tuple[Part, Part]]:
        def refit(shift: Array) -> Part:
            try:
                model = self.surface.model(np.clip(self.point + shift, *self.surface.bounds.T))
                case = model.case(part.case.group)
            except (DataError, OperatorError):
                return part
            settings = replace(part.settings, offset=model.offset, estimates=None)
            return replace(
                part, case=case, solution=case.evidence.solve(part.lams), settings=settings
            )

        return [(refit(-shift), refit(shift)) for shift in self.root.T]
