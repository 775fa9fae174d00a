"""Minimising over the few settings that are chosen together with λ."""

from collections.abc import Callable, Sequence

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
    return refine(objective, best, steps, [(grid[0], grid[-1]) for grid in grids])[0]


def refine(
    objective: Objective,
    start: Array,
    steps: Array,
    bounds: Sequence[tuple[float, float]],
    precision: float = 1e-3,
) -> tuple[Array, float]:
    """The local minimum near `start`, to a `precision` in units of `steps`."""
    low, high = (np.array(bounds).T - start) / steps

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
    centre, value = 0.0, scaled(np.zeros(1))
    for width in 2.0 ** np.arange(8):
        ends = max(centre - width, low[0]), min(centre + width, high[0])
        result = scipy.optimize.minimize_scalar(
            lambda x: scaled(np.array([x])),
            bounds=ends,
            method="bounded",
            options={"xatol": precision},
        )
        if result.fun >= value:
            break
        moved, centre, value = abs(result.x - centre), result.x, result.fun
        if moved < 0.98 * width:
            break
    return start + steps * centre, float(value)
