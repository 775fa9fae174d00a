"""Minimising over the few settings that are chosen together with λ."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import scipy

from lfda.samples import Array

Objective = Callable[[Array], float]


def descend(objective: Objective, grids: Sequence[Array], start: Array) -> Array:
    """Try each setting along its grid, then refine them all within the grids' ends."""
    best, lowest = start.copy(), np.inf
    for _ in range(1 if len(grids) == 1 else 2):
        for axis, grid in enumerate(grids):
            for setting in grid:
                trial = np.where(np.arange(len(best)) == axis, setting, best)
                if (value := objective(trial)) < lowest - 1e-6:
                    best, lowest = trial, value
    steps = np.array([grid[1] - grid[0] for grid in grids])
    return refine(objective, best, steps, np.array([grid[[0, -1]] for grid in grids]))[0]


def refine(
    objective: Objective,
    start: Array,
    steps: Array,
    bounds: Array,
    precision: float = 1e-3,
) -> tuple[Array, float]:
    """The local minimum near `start`, to a `precision` in units of `steps`."""
    low, high = (bounds.T - start) / steps

    def scaled(x: Array) -> float:
        return min(objective(start + steps * x), 1e300)

    if len(start) > 1:
        inward = np.where(high >= -low, 0.5, -0.5)
        simplex = np.vstack([np.zeros(len(start)), np.diag(inward)])
        options = {
            "initial_simplex": simplex,
            "xatol": 10 * precision,
            "fatol": 10 * precision,
            "maxfev": 150 * len(start),
        }
        result = scipy.optimize.minimize(
            scaled, simplex[0], method="Nelder-Mead", bounds=np.c_[low, high], options=options
        )
        return start + steps * result.x, float(result.fun)
    along = cache(lambda x: scaled(np.array([x])))
    left, centre, right = max(-0.5, low[0]), 0.0, min(0.5, high[0])
    for _ in range(12):  # walk downhill, ever faster, until both neighbours are higher
        if along(left) < along(centre) and along(left) <= along(right):
            left, centre, right = max(left - 2 * (centre - left), low[0]), left, centre
        elif along(right) < along(centre):
            left, centre, right = centre, right, min(right + 2 * (right - centre), high[0])
        else:
            break
    found = scipy.optimize.minimize_scalar(
        along, bounds=(left, right), method="bounded", options={"xatol": precision}
    )
    best = min(centre, found.x, key=along)
    return start + steps * best, along(best)
