"""Frequencies that stand out in data at even or uneven times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.operators.numeric import NumericOperator
from lfda.solvers.contract import NumericTerm
from lfda.solvers.noise import Noise
from lfda.solvers.statespace.exact import ExactProblem

_MAX_BINS = 2**19


@dataclass(frozen=True)
class Sampling:
    """The range of the times, their typical gap, and the highest frequency to be sought."""

    start: float
    span: float
    gap: float
    highest: float

    @classmethod
    def of(cls, groups: Sequence[Observations], beyond_nyquist: bool = False) -> "Sampling":
        """Times that lie on no grid have no aliases, so they can show faster cycles."""
        start, end = min(group.t[0] for group in groups), max(group.t[-1] for group in groups)
        gaps = np.concatenate([np.diff(group.t) for group in groups])
        gap = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
        off_grid = np.mean(np.abs(gaps / gap - np.round(gaps / gap)) > 0.15) > 0.4
        highest = min(
            math.pi / gap * (2 if beyond_nyquist and off_grid else 1),
            math.pi * _MAX_BINS / 4 / (end - start or 1),
        )
        return cls(float(start), float(end - start) or 1.0, gap, highest)

    def periodogram(self, series: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
        """Angular frequencies, and the power summed over every (t, columns) with equal shares."""
        width = math.pi / self.highest / 4
        size = 2 ** math.ceil(math.log2(6 * (self.span / width + 1)))
        power = np.zeros(size // 8 + 1)
        for t, columns in series:
            bins = np.rint((t - self.start) / width).astype(np.intp)
            for column in columns.T[:: len(columns.T) // 50 + 1]:
                transform = np.fft.rfft(np.bincount(bins, column, size))[: len(power)]
                power += np.abs(transform) ** 2 / (column @ column + 1e-300)
        return np.linspace(0, self.highest, len(power)), power


def peaks(frequencies: Array, power: Array, count: int) -> list[float]:
    tops = np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:])) + 1
    tops = tops[np.argsort(-power[tops])[:count]]
    before, here, after = power[tops - 1], power[tops], power[tops + 1]
    shift = (before - after) / (2 * (before + after - 2 * here))
    return list(frequencies[tops] + shift * frequencies[1])


def prominent_frequencies(
    groups: Sequence[Observations], sampling: Sampling, count: int
) -> list[float]:
    """The highest peaks, once trends of several stiffnesses are taken out."""
    found = []
    groups = [group for group in groups[:50] if len(np.unique(group.t)) > 2]
    groups = [group.only(slice(50)) for group in groups]
    line = [NumericTerm(NumericOperator(np.array([0.0, 0, 1])))]
    fits = [ExactProblem(group, Noise(group.weights), line).given(group.y) for group in groups]
    cutoffs = [
        0,
        8 * math.pi / sampling.span,
        math.sqrt(8 * math.pi / sampling.span * sampling.highest),
    ]
    for cutoff, share in zip(cutoffs, (count, count, count // 2), strict=True):
        series = []
        for group, fit in zip(groups, fits, strict=True):
            lam = group.w.sum() / sampling.span / cutoff**4 if cutoff else np.inf
            trend = fit.solve(np.full(len(group.curves), lam)).fitted
            series.append((group.t, (group.y - trend) * np.sqrt(group.weights)))
        found += list(enumerate(peaks(*sampling.periodogram(series), share)))
    distinct: list[float] = []
    for _, frequency in sorted(found):
        if all(abs(frequency - other) * sampling.span > 1 for other in distinct):
            distinct.append(frequency)
    return distinct
