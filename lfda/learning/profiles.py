"""The criterion along one parameter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lfda.data import frames
from lfda.data.values import Array, as_numbers
from lfda.errors import DataError, Option
from lfda.estimation.across_curves import settled
from lfda.estimation.odes.courses import runs
from lfda.estimation.settings_search import search
from lfda.estimation.starts.spectrum import Sampling
from lfda.model.request import Bounds, check_bounds, prepare
from lfda.model.system_request import as_system, prepare_system
from lfda.progress import counted


@dataclass(frozen=True)
class Profile(frames.Tabular):
    """`criterion` is −2 ln likelihood above its minimum, with all else at its best for each of
    `values`; but if the best λ is infinite, it stays so. The 95% `interval` is where the criterion
    is below `threshold`."""

    name: str
    values: Array
    criterion: Array
    estimate: float
    interval: tuple[float, float]
    threshold: float

    def to_frame(self) -> Any:
        """A row for each value of the parameter."""
        return frames.frame([(self.name, self.values), ("criterion", self.criterion)])

    def __repr__(self) -> str:
        low, high = self.interval
        return f"Profile of {self.name}: {self.estimate:.6g}, 95% limits {low:.6g} to {high:.6g}"


def profile(
    t: Any, y: Any, L: Any, name: Any, values: Any = None, *, bounds: Bounds = None, **options: Any
) -> Profile:
    """The profile likelihood of a parameter that all curves share. It takes `smooth`'s options."""
    if system := as_system(L, y, options.get("inputs")):
        given = replace(prepare_system(t, y, system, bounds=bounds, **options), pooled=True)
        axis, (run,) = _axis(name, given.model.family.names), runs(given)
        best, interval = run.guess.parameters[axis], run.intervals[str(name)]
        grid = _grid(
            values, best, interval, run.guess.bounds[axis], run.guess.sizes[run.guess.d + axis], 22
        )
        criterion = _outwards(
            grid, best, run.guess, partial(run.profiled, axis), given.request.progress
        )
        return Profile(str(name), grid, criterion, float(best), interval, run.threshold)
    request = prepare(t, y, L, bounds=bounds, **options)
    check_bounds(bounds, request.model.family.names)
    axis, request = _axis(name, request.model.family.names), settled(request)
    _, estimate = search(request.model, request.batches, request.settings, bounds)
    assert estimate
    best, interval = estimate.point[axis], estimate.intervals[str(name)]
    size, count = 1 / Sampling.of(request.groups).span, 82 if len(estimate.point) == 1 else 32
    grid = _grid(values, best, interval, estimate.bounds[axis], size, count)
    step = partial(estimate.profiled, axis, steps=estimate.steps)
    criterion = _outwards(grid, best, estimate.point, step, request.progress) - estimate.value
    return Profile(str(name), grid, criterion, float(best), interval, estimate.threshold)


def _axis(name: Any, names: list[str]) -> int:
    if str(name) not in names:
        raise DataError(
            f"{name} is not a free parameter; the model has {', '.join(names) or 'none'}"
        )
    return names.index(str(name))


def _grid(values: Any, best: float, interval: Any, bounds: Array, size: float, count: int) -> Array:
    if values is None:
        reach = 4 * np.abs(np.subtract(interval, best))
        reach = np.where(np.isfinite(reach), reach, max(2 * abs(best), size))
        ends = np.clip(best + np.array([-1, 1]) * reach, *bounds)
        values = np.union1d(np.linspace(ends[0], ends[1], count)[1:-1], [best])
    grid = np.array(as_numbers(values, "values"), ndmin=1)
    if grid.ndim != 1 or not np.isfinite(grid).all():
        raise DataError(Option("values"), " must be a list of finite numbers")
    return grid


def _outwards(grid: Array, best: float, start: Any, step: Callable[..., Any], shown: bool) -> Array:
    """Each value starts from its neighbour on the side of the best."""
    criterion, starts = np.empty(len(grid)), {False: start, True: start}
    for j in counted(np.argsort(np.abs(grid - best)).tolist(), "Profiling", shown):
        side = bool(grid[j] > best)
        starts[side], criterion[j] = step(grid[j], starts[side])
    return criterion
