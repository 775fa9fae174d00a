"""Starting values for parameters whose meaning is unknown.

A parameter is judged by what it does to the characteristic roots. Worth a try are the values that
put a root on a peak of the periodogram, and a ladder across the range in which the data could
notice the roots at all.
"""

from dataclasses import dataclass

import numpy as np

from lfda.learning.families import SymbolicFamily
from lfda.learning.spectrum import Sampling
from lfda.samples import Array, Indices

_RUNGS = 10


@dataclass(frozen=True)
class Trials:
    values: Array
    steps: Array
    """For each value, a change that the data could just notice."""
    is_frequency: bool
    slowest: float


def trials(
    family: SymbolicFamily,
    values: Array,
    axis: int,
    bounds: tuple[float, float],
    sampling: Sampling,
    frequencies: list[float],
) -> Trials:
    sizes = _sizes(family, values, axis, sampling)
    ladders, matched, slowest = [], [], []
    for sign in (1, -1):
        grid = np.clip(sign * sizes, *bounds)
        grid = grid[np.append(True, np.diff(grid) != 0) & (grid * sign > 0)]
        if len(grid) > 1:
            roots = family.roots(values, axis, grid)
            useful = _useful(roots, grid, sampling)
            ladders += list(
                grid[useful[np.unique(np.linspace(0, len(useful) - 1, _RUNGS).astype(int))]]
                if len(useful)
                else []
            )
            slowest += list(grid[useful[np.abs(roots[useful]).sum(axis=(1, 2)).argsort()[:1]]])
            matched += _matches(family, values, axis, grid, roots, frequencies)
    if np.isfinite(bounds).all():
        ladders += list(np.linspace(*bounds, _RUNGS + 1))
    if (
        not all(family.constant) or not ladders
    ):  # it may be a place, a power, or part of the forcing
        generic = np.append([0.5, 1, 2, 3], np.array([1, 3, 10, 30]) / sampling.span)
        ladders += [
            *generic,
            *-generic,
            *(sampling.start + sampling.span * np.linspace(0.04, 0.96, 13)),
        ]
        ladders += frequencies if family.forcing and not slowest else []
    found = np.array(
        [value for value in dict.fromkeys([*matched, *ladders]) if bounds[0] <= value <= bounds[1]]
    )
    found = found if len(found) else np.clip([1.0], *bounds)
    return Trials(
        found,
        steps(family, values, axis, found, sampling),
        bool(matched),
        slowest[0] if slowest else found[0],
    )


def _sizes(family: SymbolicFamily, values: Array, axis: int, sampling: Sampling) -> Array:
    """A fine geometric grid over the decades in which the parameter matters."""
    decades: Array = np.logspace(-60, 60, 121)
    roots = family.roots(values, axis, decades)
    sizes, moves = np.abs(roots).max(axis=(1, 2)), np.append(_movement(roots), 0)
    near = (sizes < 100 * sampling.nyquist) & (moves * sampling.span > 0.01)
    if not near.any():
        return decades[55:66]
    first, last = np.flatnonzero(near)[[0, -1]]
    return np.geomspace(
        decades[first], decades[min(last + 1, 120)], min(16 * (last + 1 - first), 160)
    )


def _movement(roots: Array) -> Array:
    """How far the roots move from each trial to the next."""
    distances = np.abs(roots[1:, :, :, None] - roots[:-1, :, None, :])
    return np.asarray(
        np.nan_to_num(np.maximum(distances.min(axis=3), distances.min(axis=2)).max(axis=(1, 2)))
    )


def _useful(roots: Array, grid: Array, sampling: Sampling) -> Indices:
    noticed = _movement(roots) / np.abs(np.diff(np.log(np.abs(grid)))) * sampling.span > 0.3
    resolved = (np.abs(roots.imag) < sampling.nyquist) & (np.abs(roots.real) < 2 / sampling.gap)
    return np.flatnonzero(noticed & resolved[:-1].all(axis=(1, 2)))


def _matches(
    family: SymbolicFamily,
    values: Array,
    axis: int,
    grid: Array,
    roots: Array,
    frequencies: list[float],
) -> list[float]:
    """Values at which a root's frequency is one of those given, by two rounds of false position."""
    middle = roots.shape[1] // 2
    excess = roots[:, middle, :, None].imag - np.array(frequencies)
    cell, root, target = np.nonzero(excess[:-1] * excess[1:] < 0)
    if len(cell) == 0:
        return []
    left, right = grid[cell], grid[cell + 1]
    low, high = excess[cell, root, target], excess[cell + 1, root, target]
    for _ in range(3):
        guess = left - low * (right - left) / (high - low)
        miss = (
            family.roots(values, axis, guess)[np.arange(len(guess)), middle, root].imag
            - np.array(frequencies)[target]
        )
        beyond = miss * low > 0
        left, low, right, high = np.where(
            beyond, [guess, miss, right, high], [left, low, guess, miss]
        )
    return list(guess[np.isfinite(guess)])


def steps(family: SymbolicFamily, values: Array, axis: int, at: Array, sampling: Sampling) -> Array:
    """A change in the parameter that moves the roots by about one radian over the span."""
    size = np.where(at == 0, 1 / sampling.span, np.abs(at))
    pairs = family.roots(values, axis, np.column_stack([at, at + 1e-4 * size]).ravel())
    speed = _movement(pairs)[::2] / (1e-4 * size) * sampling.span
    cap = np.where(
        np.abs(at - sampling.start - sampling.span / 2) < sampling.span / 2,
        np.minimum(size, sampling.span / 5),
        size,
    )
    return np.asarray(
        np.minimum(
            1 / np.maximum(speed, 1e-300),
            0.5 * (size if all(family.constant) and speed.any() else cap),
        )
    )
