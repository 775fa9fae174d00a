"""The unknown time of a jump. The likelihood is flat between data, so gaps are tried in turn."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from lfda.data.values import Array, Indices
from lfda.errors import DataError, Option
from lfda.estimation.objective import Objective
from lfda.lazy import cached_property
from lfda.model.cases import cases

_ALL, _EVEN, _SUSPECTS = 150, 40, 6
_STRIDES = np.unique(np.geomspace(1, 1e8, 100).astype(int))
_THRESHOLD = -2 * math.log(1 - math.sqrt(0.95))
"""The 95% point of a change point's deviance (Siegmund 1988), which is not χ²."""


@dataclass(frozen=True)
class Jump:
    """One parameter, which lies in one of the gaps between these times."""

    index: int
    edges: Array

    @classmethod
    def of(cls, objective: Objective, index: int, bounds: Array) -> "Jump":
        times = np.concatenate([group.times.ravel() for group in objective.sample])
        if len(edges := np.unique(np.clip(times, *bounds))) < 2:
            name = objective.model.family.names[index]
            raise DataError("the ", Option("bounds"), f" of {name} lie outside the data's times")
        return cls(index, edges)

    @cached_property
    def middles(self) -> Array:
        return (self.edges[1:] + self.edges[:-1]) / 2

    def _deviances(self, surface: Objective, point: Array) -> Callable[[int], float]:
        others, middles = np.delete(point, self.index), self.middles
        return cache(lambda gap: surface(np.insert(others, self.index, middles[gap])))

    def _gap(self, time: float) -> int:
        return int(np.abs(self.middles - time).argmin())

    def _spread(self) -> list[int]:
        count = len(self.middles)
        return list(map(int, np.linspace(0, count - 1, count if count <= _ALL else _EVEN).round()))

    def _around(self, gap: int, strides: Indices) -> list[int]:
        return list(np.unique(np.clip(gap + np.r_[-strides, 0, strides], 0, len(self.middles) - 1)))

    def sought(self, objective: Objective, point: Array) -> float:
        """The best place, with the other settings held."""
        deviance = self._deviances(objective, point)
        best, last = min([self._gap(point[self.index]), *self._spread()], key=deviance), -1
        while best != last and len(self.middles) > _ALL and deviance(best) < math.inf:
            moved = np.where(np.arange(len(point)) == self.index, self.middles[best], point)
            near = self._around(best, np.r_[1:6, 2 ** np.arange(3, 12)])
            last, best = best, min([best, *near, *self._suspects(objective, moved)], key=deviance)
        return float(self.middles[best])

    def _suspects(self, objective: Objective, point: Array) -> list[int]:
        """A jump that the fit has smoothed over leaves a peak in the running sum of residuals."""
        settings, lam = objective.settings.filled(point), objective.score_at(point).lam
        squares = np.zeros(len(self.middles))
        for group in objective.sample:
            for case in cases(objective.model, settings, group, sketch=True):
                own, fit = case.observed, case.evidence.solve(np.full(len(case.curves), lam))
                order = own.time_order[:, 0]
                sums = np.cumsum((own.weights * (case.y - fit.fitted))[order], axis=0)
                rows = np.searchsorted(own.times[order, 0], self.middles) - 1
                squares += (sums**2).sum(axis=1)[rows]
        stretches = np.array_split(np.arange(len(squares)), _EVEN)
        peaks = sorted((one[squares[one].argmax()] for one in stretches), key=squares.__getitem__)
        return peaks[-_SUSPECTS:]

    def limits(self, surface: Objective, point: Array) -> tuple[float, float]:
        """They take in every gap that is nearly as good, up to the next that is known not to be."""
        deviance, best = self._deviances(surface, point), self._gap(point[self.index])
        tried = np.union1d(self._spread(), self._around(best, _STRIDES))
        (close,) = np.nonzero([deviance(gap) <= deviance(best) + _THRESHOLD for gap in tried])
        beyond = np.r_[-1, tried, len(self.middles)][[close[0], close[-1] + 2]]
        return float(self.edges[beyond[0] + 1]), float(self.edges[beyond[1]])
