"""The likelihood about an estimate of some parameters: its curvature, and their profile limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.estimation.descent import curvature, refine_rest
from lfda.estimation.jumps import Jump
from lfda.estimation.objective import Objective
from lfda.lazy import cached_property
from lfda.model.settings import Settings


class Limits(NamedTuple):
    """All that a fit needs of an estimate. It holds no data."""

    intervals: dict[str, tuple[float, float]]
    undetermined: list[str]
    neighbours: list[tuple[Array, Array]]
    """For each independent direction, the parameters one standard error to either side."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """The objective's minimum. `rivals` holds, for each frequency, values that were tried and their
    deviances, since its likelihood has many local minima."""

    objective: Objective
    point: Array
    value: float
    steps: Array
    bounds: Array
    rivals: dict[int, tuple[Array, Array]] = field(default_factory=dict)
    redundant: Sequence[int] = ()
    jumps: dict[int, Jump] = field(default_factory=dict)
    correlated: "Estimate | None" = None
    """Under the correlated errors that this one ignores. Its limits are taken in."""

    @property
    def values(self) -> dict[str, float]:
        return dict(zip(self.objective.model.family.names, self.point.tolist(), strict=False))

    @property
    def settings(self) -> Settings:
        return self.objective.settings.filled(self.point)

    @cached_property
    def _surface(self) -> Objective:
        """Where the data lie in the null space, λ stays infinite for the limits. Left free, it
        would excuse wrong values, and 95% limits would cover up to 99% of the time."""
        objective = self.objective
        if objective.settings.free(["lam"]) and objective.score(self.settings).lam == math.inf:
            return replace(objective, settings=objective.settings.with_lam(math.inf))
        return objective

    def profiled(
        self, axis: int, setting: float, start: Array, steps: Array
    ) -> tuple[Array, float]:
        """The least deviance with one entry held, and where it is."""
        begin, held = np.clip(start, *self.bounds.T), [axis, *self.jumps]
        begin[axis] = setting
        return refine_rest(held, self._surface, begin, steps, self.bounds, self.objective.values)

    @cached_property
    def threshold(self) -> float:
        """The rise in deviance at the 95% limits, allowing for the estimate of σ."""
        groups, model = self.objective.sample[:20], self.objective.model
        free = np.mean([len(g.y) - model.problem(g, self.settings, True).nullity for g in groups])
        spare = max(free - len(self.values), 1)
        return float(free * math.log1p(scipy.special.stdtrit(spare, 0.975) ** 2 / spare))

    @cached_property
    def _axis_scales(self) -> Array:
        """Along each axis, a step that raises the deviance by about 1."""
        scales = self.steps.copy()
        for axis, unit in enumerate(np.eye(len(scales))):
            for _ in range(12 * (axis not in self.jumps)):
                rise = (self._rise(scales * unit) + self._rise(-scales * unit)) / 2
                if 0.4 < rise < 2.5 or scales[axis] > 30 * self.steps[axis]:
                    break
                scales[axis] *= np.clip(1 / math.sqrt(max(rise, 1e-9)), 0.03, 4)
        return scales

    @cached_property
    def _root(self) -> Array:
        """Columns whose outer products sum to the covariance of the parameters."""
        smooth = [axis for axis in range(len(self.values)) if axis not in self.jumps]
        root = np.diag(self._axis_scales)[:, smooth]
        for _ in range(min(len(smooth), 2)):  # the second round runs along the valley
            _, hessian = curvature(self._rise, root / 2)
            sizes, directions = np.linalg.eigh(2 * hessian)
            root = root @ directions / np.sqrt(np.clip(sizes, 0.02, None))
        return root

    def _moved(self, shift: Array) -> Array:
        return np.asarray(np.clip(self.point + shift, *self.bounds.T))

    def _rise(self, shift: Array) -> float:
        return min(self._surface(self._moved(shift)) - self.value, 1e3)

    @cached_property
    def neighbours(self) -> list[tuple[Array, Array]]:
        count = len(self.values)
        shifts = [(-way, way) for way in self._root.T]
        for axis in self.jumps:  # half way to its limits
            reaches = np.array(list(self.intervals.values())[axis]) - self.point[axis]
            low, high = reaches[:, None] / 2 * np.eye(len(self.point))[axis]
            shifts.append((low, high))
        return [(self._moved(low)[:count], self._moved(high)[:count]) for low, high in shifts]

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        own = {name: self._interval(axis) for axis, name in enumerate(self.values)}
        for name, (low, high) in self.correlated.intervals.items() if self.correlated else ():
            own[name] = min(low, own[name][0]), max(high, own[name][1])
        return own

    @property
    def undetermined(self) -> list[str]:
        """Those with no limit on a side, or at an edge of their range: beyond may be better."""
        found = []
        for (name, limits), value, whole in zip(
            self.intervals.items(), self.point, self.bounds, strict=False
        ):
            unlimited = np.isinf(limits).any() or tuple(whole) == limits
            if jump := self.jumps.get(list(self.values).index(name)):
                unlimited |= np.ptp(limits) > 0.9 * np.ptp(jump.edges)
            if unlimited or np.abs(whole - value).min() <= 0.01 * (limits[1] - limits[0]):
                found.append(name)
        return found

    @property
    def limits(self) -> Limits:
        return Limits(self.intervals, self.undetermined, self.neighbours)

    def _interval(self, axis: int) -> tuple[float, float]:
        whole = float(self.bounds[axis, 0]), float(self.bounds[axis, 1])
        if axis in self.jumps:
            return self.jumps[axis].limits(self._surface, self.point)
        if axis in self.redundant:
            return whole
        low, high = self._limit(axis, -1), self._limit(axis, 1)
        if axis in self.rivals:
            tried, deviances = self.rivals[axis]
            far = (tried < low) | (tried > high)
            n = max(len(group.y) for group in self.objective.sample)
            # The highest of some 2n peaks of pure noise stands about 2 ln 2n above the rest.
            if far.any() and np.median(deviances[far]) - self.value < 2 * math.log(2 * n) + 6:
                return whole
            close = tried[deviances < self.value + self.threshold]
            low, high = min(low, close.min(initial=np.inf)), max(high, close.max(initial=-np.inf))
        return float(low), float(high)

    def _limit(self, axis: int, sign: int) -> float:
        """Where the root of the profile's rise, which is nearly straight, reaches its target."""
        centre, edge = self.point[axis], float(self.bounds[axis, (sign + 1) // 2])
        row, target, start = self._root[axis], math.sqrt(self.threshold), self.point
        slope, farthest = self._root @ row / (row @ row), abs(edge - centre) * (1 - 1e-9)

        @cache
        def excess(distance: float) -> float:
            nonlocal start
            if not distance:
                return -target
            setting = centre + sign * distance
            guess = start + slope * (setting - start[axis])
            found, value = self.profiled(axis, setting, guess, self._axis_scales)
            over = math.sqrt(min(max(value - self.value, 0), 1e4)) - target
            start = found if over < 0 else start
            return over if abs(over) > 2e-3 else 0

        inner, outer = 0.0, min(target * float(np.linalg.norm(row)), farthest)
        for turn in range(14):
            if excess(outer) >= 0:
                found = scipy.optimize.brentq(excess, inner, outer, xtol=1e-4 * outer)
                return float(centre + sign * found)
            if outer >= farthest:
                break
            ratio = target / max(target + excess(outer), 1e-9)
            # Without noise the rise is all rounding, and the steps would dwindle.
            growth = min(1.02 * ratio, 2 * ratio - 1, 3) if turn < 8 else 3
            inner, outer = outer, min(outer * growth, farthest)
        return edge
