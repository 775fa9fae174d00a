"""Starting values for parameters whose meaning is unknown.

A parameter is judged by what it does to the characteristic roots. Worth a try are the values that
put a root on a peak of the periodogram, and a ladder across the range in which the data could
notice the roots at all. Where coefficients vary with t, its units say what else it may be.
"""

from dataclasses import dataclass, replace

import numpy as np

from lfda.data.values import Array, Indices
from lfda.estimation.starts.anatomy import Anatomy
from lfda.estimation.starts.spectrum import Sampling, Spectrum

_RUNGS = 10


@dataclass(frozen=True)
class Trials:
    values: Array
    steps: Array
    """For each value, a change that the data could just notice."""
    is_frequency: bool
    mild: float
    """A value to hold while the other parameters are tried."""


@dataclass(frozen=True)
class Axis:
    """One parameter, with its bounds."""

    anatomy: Anatomy
    index: int
    bounds: Array
    sampling: Sampling
    frequencies: list[float]

    def _roots(self, values: Array, trials: Array) -> Array:
        return self.anatomy.roots(values, self.index, trials)

    def with_band(self, spectrum: Spectrum, values: Array) -> "Axis":
        """If it sets a frequency: with the peaks between its bounds, or beyond the gaps, too."""
        ends = np.clip(self.bounds, -1e30, 1e30)
        ends = np.where(ends, ends, 1e-30) if ends[0] * ends[1] >= 0 else np.array([1e-30, 1e30])
        cycles = np.abs(self._roots(values, ends).imag)[:, 0]
        if (
            np.allclose(cycles[0], cycles[1], equal_nan=True)
            and self.index not in self.anatomy.forced_cycles
        ):
            return self
        moving = cycles[:, ~np.isclose(*cycles)]
        low, high = (moving.min(), moving.max()) if moving.size else (0, np.inf)
        slowest, fastest = 1 / self.sampling.span, 1e6 * self.sampling.highest
        found = spectrum.within(low if low > slowest else 0, high if high < fastest else np.inf, 4)
        reach = max([self.sampling.highest, *(frequency / 50 for frequency in found)])
        sampling = replace(self.sampling, highest=reach)
        return replace(self, frequencies=[*self.frequencies, *found], sampling=sampling)

    def trials(self, values: Array) -> Trials:
        sampling, (low, high) = self.sampling, self.bounds
        if self.anatomy.is_place(self.index):
            low, high = max(low, sampling.start), min(high, sampling.start + sampling.span)
            places = np.clip(low + (high - low) * np.linspace(0.04, 0.96, 13), *self.bounds)
            return Trials(places, np.full(len(places), sampling.span / 20), False, places[6])
        constant = all(self.anatomy.constant)
        ladder, matched, mild = self._by_roots(values)
        if not constant or not ladder:
            by_units = self._by_units()
            ladder, mild = (
                [*by_units, *([] if len(by_units) < 25 else ladder)],
                [*by_units[2:], *mild],
            )
        if np.isfinite(self.bounds).all():
            ladder += list(np.linspace(low, high, _RUNGS + 1))
        found = [value for value in dict.fromkeys([*matched, *ladder]) if low <= value <= high]
        tried = np.array(found or np.clip([1.0], low, high))
        mildest = next((value for value in mild if low <= value <= high), tried[0])
        return Trials(tried, self.steps(values, tried), bool(matched), mildest)

    def _by_units(self) -> list[float]:
        span, power = self.sampling.span, self.anatomy.power_of_time(self.index)
        sizes = [0.5, 1, 1.5, 2, 3, 5] if not power else []
        for own in [power] if power else [-1, 1] if power is None else []:
            sizes += list((span / np.array([1, 2.5, 5, 10, 20, 40])) ** own)
        sizes += self.frequencies if self.anatomy.forced and power in (None, -1) else []
        return [*sizes, *(-size for size in sizes)]

    def _by_roots(self, values: Array) -> tuple[list[float], list[float], list[float]]:
        """The ladder, the values that match a frequency, and those whose roots are the slowest."""
        ladder, matched, slowest = [], [], []
        sizes = self._sizes(values)
        for sign in (1, -1):
            grid = np.clip(sign * sizes, *self.bounds)
            grid = grid[np.append(True, np.diff(grid) != 0) & (grid * sign > 0)]
            if len(grid) > 1:
                roots = self._roots(values, grid)
                useful = self._useful(roots, grid)
                ladder += list(grid[useful[:: len(useful) // _RUNGS + 1]])
                slowest += list(grid[useful[np.abs(roots[useful]).sum(axis=(1, 2)).argsort()[:1]]])
                matched += self._matches(values, grid, roots)
        return ladder, matched, slowest

    def _sizes(self, values: Array) -> Array:
        """A fine geometric grid over the decades in which the parameter matters."""
        decades: Array = np.logspace(-60, 60, 121)
        roots = self._roots(values, decades)
        sizes, moves = np.abs(roots).max(axis=(1, 2)), np.append(_movement(roots), 0)
        near = (sizes < 100 * self.sampling.highest) & (moves * self.sampling.span > 0.01)
        if not near.any():
            return np.empty(0)
        first, last = np.flatnonzero(near)[[0, -1]]
        count = min(16 * (last + 1 - first), 160)
        return np.geomspace(decades[first], decades[min(last + 1, 120)], count)

    def _useful(self, roots: Array, grid: Array) -> Indices:
        sampling = self.sampling
        noticed = _movement(roots) / np.abs(np.diff(np.log(np.abs(grid)))) * sampling.span > 0.3
        resolved = (np.abs(roots.imag) < sampling.highest) & (
            np.abs(roots.real) < 2 / sampling.first_gap
        )
        return np.flatnonzero(noticed & resolved[:-1].all(axis=(1, 2)))

    def _matches(self, values: Array, grid: Array, roots: Array) -> list[float]:
        """Values at which a root has one of the prominent frequencies, by false position."""
        middle, wanted = roots.shape[1] // 2, np.array(self.frequencies)
        excess = roots[:, middle, :, None].imag - wanted
        cell, root, target = np.nonzero(excess[:-1] * excess[1:] < 0)
        if len(cell) == 0:
            return []
        left, right = grid[cell], grid[cell + 1]
        low, high = excess[cell, root, target], excess[cell + 1, root, target]
        for _ in range(3):
            guess = left - low * (right - left) / np.where(high == low, np.inf, high - low)
            miss = (
                self._roots(values, guess)[np.arange(len(guess)), middle, root].imag
                - wanted[target]
            )
            left, low, right, high = np.where(
                miss * low > 0, [guess, miss, right, high], [left, low, guess, miss]
            )
        return list(guess[np.isfinite(guess)])

    def steps(self, values: Array, at: Array) -> Array:
        """A change in the parameter that moves the roots by about one radian over the span."""
        size = np.where(at == 0, np.abs(at).max() / 10 or 1, np.abs(at))
        pairs = self._roots(values, np.column_stack([at, at + 1e-4 * size]).ravel())
        speed = _movement(pairs)[::2] / (1e-4 * size) * self.sampling.span
        return np.asarray(np.minimum(1 / np.maximum(speed, 1e-300), size / 2))


def _movement(roots: Array) -> Array:
    """How far the roots move from each trial to the next."""
    distances = np.abs(roots[1:, :, :, None] - roots[:-1, :, None, :])
    farthest = np.maximum(distances.min(axis=3), distances.min(axis=2)).max(axis=(1, 2))
    return np.asarray(np.nan_to_num(farthest))
