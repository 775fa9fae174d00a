"""Frequencies that stand out in data at even or uneven times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.operators.numeric import NumericOperator
from lfda.solvers.contract import NumericTerm
from lfda.solvers.noise import Noise
from lfda.solvers.statespace.exact import ExactProblem

_MAX_BINS = 2**19
_FAST, _FAST_CYCLES = 32, 2**15
"""Unasked, uneven times are searched up to this multiple of the gaps' Nyquist frequency, and to
this many cycles in their span."""
_ALIAS, _EXACT_ALIAS = 0.95, 0.999
"""Frequencies are not told apart where the times' own spectrum is this high."""


@dataclass(frozen=True)
class Sampling:
    """The range of the times, their typical gap, and the highest frequency to be sought."""

    start: float
    span: float
    gap: float
    first_gap: float
    """At the start, where a fast decay shows; at most `gap`."""
    highest: float

    @classmethod
    def of(cls, groups: Sequence[Observations]) -> "Sampling":
        start, end = min(group.t[0] for group in groups), max(group.t[-1] for group in groups)
        gaps = np.concatenate([np.diff(group.t) for group in groups])
        gap = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
        first = np.median([np.ptp(np.unique(group.t)[:3]) / 2 for group in groups]) or gap
        span = float(end - start) or 1.0
        return cls(float(start), span, gap, float(min(first, gap)), math.pi / gap).up_to(
            math.pi / gap
        )

    def up_to(self, frequency: float) -> "Sampling":
        return replace(self, highest=min(frequency, math.pi * _MAX_BINS / 4 / self.span))

    def first_alias(self, groups: Sequence[Observations], height: float) -> float:
        """The least shift that leaves all frequencies looking alike, if it is at most `highest`."""
        gaps = np.concatenate([np.diff(group.t) for group in groups]) / self.gap
        if np.abs(gaps - np.round(gaps)).max(initial=0) < 1e-6:
            return 2 * math.pi / self.gap
        some = [(group.t, np.ones((len(group.t), 1))) for group in groups[:8]]
        frequencies, power = self.periodogram(some)
        beyond = np.maximum.accumulate(power < power[0] / 4)
        for shift in sorted(peaks(frequencies, power, 200, beyond & (power > 0.6 * power[0]))):
            if np.mean([abs(np.exp(1j * shift * t).mean()) for t, _ in some]) > height:
                return shift
        return math.inf

    def periodogram(self, series: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
        """Angular frequencies, and the power summed over every (t, columns) with equal shares."""
        width = math.pi / self.highest / 4
        size = 2 ** math.ceil(math.log2(6 * (self.span / width + 1)))
        power = np.zeros(size // 8 + 1)
        for t, columns in series:
            bins = np.rint((t - self.start) / width).astype(np.intp)
            some = columns.T[:: len(columns.T) // 50 + 1]
            for column in some / (np.linalg.norm(some, axis=1, keepdims=True) + 1e-150):
                transform = scipy.fft.rfft(np.bincount(bins, column, size).astype(np.float32))[
                    : len(power)
                ]
                power += np.abs(transform) ** 2
        return np.linspace(0, self.highest, len(power)), power


def peaks(frequencies: Array, power: Array, count: int, among: Any = True) -> list[float]:
    highs = np.pad((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]), 1)
    (tops,) = (highs & among).nonzero()
    tops = tops[np.argsort(-power[tops])[:count]]
    before, here, after = power[tops - 1], power[tops], power[tops + 1]
    shift = (before - after) / (2 * (before + after - 2 * here))
    return list(frequencies[tops] + shift * frequencies[1])


class Spectrum:
    """Of the first curves, once trends of several stiffnesses are taken out."""

    def __init__(self, groups: Sequence[Observations], sampling: Sampling) -> None:
        groups = [group.only(slice(50)) for group in groups[:50] if len(np.unique(group.t)) > 2]
        self.groups, self.sampling, slow = groups, sampling, 8 * math.pi / sampling.span
        line = [NumericTerm(NumericOperator(np.array([0.0, 0, 1])))]
        fits = [ExactProblem(group, Noise(group.weights), line).given(group.y) for group in groups]
        self.series: list[list[tuple[Array, Array]]] = []
        for cutoff in 0, slow, math.sqrt(slow * sampling.highest):
            self.series.append([])
            for group, fit in zip(groups, fits, strict=True):
                density = group.spacing.mean_weight[0] * len(group.t) / sampling.span
                trend = fit.solve(
                    np.full(len(group.curves), density / cutoff**4 if cutoff else np.inf)
                )
                self.series[-1].append((group.t, (group.y - trend.fitted) * root_weights(group)))

    def prominent(self, count: int) -> list[float]:
        """The highest peaks that the gaps resolve."""
        found = []
        for series, share in zip(self.series, (count, count, count // 2), strict=True):
            found += list(enumerate(peaks(*self.sampling.periodogram(series), share)))
        distinct: list[float] = []
        for _, frequency in sorted(found):
            if all(abs(frequency - other) * self.sampling.span > 1 for other in distinct):
                distinct.append(frequency)
        return distinct

    def within(self, low: float, high: float, count: int) -> list[float]:
        """The highest peaks in a band that may lie beyond the gaps, as uneven times have no
        aliases. If it has no upper end, only peaks that rival the slower ones count."""
        sampling, asked = self.sampling, high < math.inf
        most = min(_FAST * sampling.highest, 2 * math.pi * _FAST_CYCLES / sampling.span)
        high = high if asked else max(most, 2 * low)
        if not self.groups:
            return []
        alias = sampling.up_to(2 * high).first_alias(self.groups, _EXACT_ALIAS if asked else _ALIAS)
        high = min(high, alias / 2 if low < alias / 4 else low + alias)
        if high <= sampling.highest * 1.001 and not (asked or low):
            return []
        found = []
        for series in self.series[:2]:
            some = [(t, columns[:, : -(-8 // len(series))]) for t, columns in series[:8]]
            frequencies, power = sampling.up_to(high + 2 / sampling.span).periodogram(some)
            least = 0 if asked or low else 0.7 * power.max()
            if least and len(some) == some[0][1].shape[1] == 1:  # the highest of mere noise
                least = max(
                    least, min(math.log(len(power)) + 2, len(some[0][0]) / 6) * power.mean()
                )
            lowest = low if asked or low else sampling.highest
            tops = peaks(
                frequencies,
                power,
                count,
                (frequencies > lowest - 2 / sampling.span) & (power > least),
            )
            found += np.clip(tops, low, high).tolist()
        return found


def root_weights(group: Observations) -> Array:
    """With a huge weight taken as merely large, as starting values need no more."""
    return np.asarray(np.sqrt(np.minimum(group.weights, 100 * group.spacing.mean_weight)))
