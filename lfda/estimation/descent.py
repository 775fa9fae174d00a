"""The local minimum of a deviance over a few settings."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations

import numpy as np
import scipy

from lfda.data.values import Array

Function = Callable[[Array], float]

_HUGE = 1e300


def refine(
    objective: Function, start: Array, steps: Array, bounds: Array, count: float = 1e6
) -> tuple[Array, float]:
    """The local minimum near `start`. `steps` are changes that matter, and `count` is the number
    of data: the deviance is about count·ln SSE, and SSE is the nearer to a parabola."""

    def bounded(point: Array) -> float:
        return min(objective(np.clip(point, *bounds.T)), _HUGE)

    if len(start) > 1:
        return _newton(bounded, start, np.diag(steps) / 2, bounds, count)
    for _ in range(6):  # again at a finer scale, while the minimum proves sharper than the step
        start, value, rise = _along_line(bounded, start, steps, bounds)
        if rise < 1:
            break
        steps = steps / 100
    return start, value


def _along_line(
    objective: Function, start: Array, step: Array, bounds: Array
) -> tuple[Array, float, float]:
    """The minimum, its value, and the rise a hundredth of a step away."""
    low, high = (bounds[0] - start) / step
    along = cache(lambda x: objective(start + step * x))
    left, centre, right = max(-0.5, low), 0.0, min(0.5, high)
    for _ in range(12):  # walk downhill, ever faster, until both neighbours are higher
        if along(left) < along(centre) and along(left) <= along(right):
            left, centre, right = max(left - 2 * (centre - left), low), left, centre
        elif along(right) < along(centre):
            left, centre, right = centre, right, min(right + 2 * (right - centre), high)
        else:
            break
    with np.errstate(all="ignore"):
        found = scipy.optimize.minimize_scalar(
            along, bounds=(left, right), method="bounded", options={"xatol": 5e-4}
        )
    best = min(centre, found.x, key=along)
    return (
        start + step * best,
        along(best),
        min(along(best - 0.01), along(best + 0.01)) - along(best),
    )


def curvature(rise: Function, frame: Array) -> tuple[Array, Array]:
    """The gradient and Hessian, in the frame's coordinates, of a function that is 0 at 0."""
    ahead, behind = (np.array([rise(sign * column) for column in frame.T]) for sign in (1, -1))
    hessian = np.diag(ahead + behind)
    for j, k in combinations(range(len(ahead)), 2):
        both = rise(frame[:, j] + frame[:, k]) + rise(-frame[:, j] - frame[:, k])
        hessian[j, k] = hessian[k, j] = (both - hessian[j, j] - hessian[k, k]) / 2
    return (ahead - behind) / 2, hessian


def _newton(
    objective: Function, point: Array, frame: Array, bounds: Array, count: float
) -> tuple[Array, float]:
    """Newton's method by differences. The frame follows the curvature, so that each of its
    columns is a fraction of a standard error along an axis of the valley."""
    value, stalls = objective(point), 0
    for _ in range(60 if value < _HUGE else 0):

        def rise(shift: Array, point: Array = point, value: float = value) -> float:
            return count * math.expm1(min((objective(point + shift) - value) / count, 10))

        gradient, hessian = curvature(rise, frame)
        sizes, axes = np.linalg.eigh(hessian)
        slopes = axes.T @ gradient
        # Down a ridge or a saddle, the way is whichever falls.
        moves = np.where(
            sizes > 0,
            -slopes / np.maximum(sizes, 1e-4),
            -np.copysign(2 + np.abs(slopes), slopes) * (sizes < -1e-3),
        )
        step, lowest, length = frame @ axes @ moves, value, 0.0
        for trial in (1, 0.4, 0.1, 0.02, 0.003):
            if (found := objective(point + trial * step)) < lowest:
                lowest, length = found, trial
                break
        while (
            length >= 1
            and length < 100
            and (found := objective(point + 2 * length * step)) < lowest
        ):
            lowest, length = found, 2 * length
        gain, point, value = value - lowest, np.clip(point + length * step, *bounds.T), lowest
        frame = frame @ axes / np.sqrt(np.clip(10 * np.abs(sizes), 0.1, 1e6))
        if gain < 1e-3:
            stalls += 1
            if stalls > 2 or (sizes.max() < 1 and -slopes @ moves < 2e-3):
                break
            frame = frame / (1 if sizes.max() > 1 else 4)
    return point, value


def refine_rest(
    held: Sequence[int],
    objective: Function,
    start: Array,
    steps: Array,
    bounds: Array,
    count: float,
) -> tuple[Array, float]:
    """As `refine`, with some entries held."""
    free = np.delete(np.arange(len(start)), list(held))

    def full(rest: Array) -> Array:
        point = start.copy()
        point[free] = rest
        return point

    if not len(free):
        return start, objective(start)
    rest, value = refine(
        lambda x: objective(full(x)), start[free], steps[free], bounds[free], count
    )
    return full(rest), value
