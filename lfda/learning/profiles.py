"""The criterion along one parameter."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lfda.data import frames
from lfda.data.values import Array, as_numbers
from lfda.errors import DataError, Option
from lfda.estimation.across_curves import settled
from lfda.estimation.settings_search import search
from lfda.estimation.starts.spectrum import Sampling
from lfda.model.request import Bounds, check_bounds, prepare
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
    request = prepare(t, y, L, bounds=bounds, **options)
    check_bounds(bounds, names := request.model.family.names)
    if str(name) not in names:
        raise DataError(
            f"{name} is not a free parameter; the model has {', '.join(names) or 'none'}"
        )
    request = settled(request)
    _, estimate = search(request.model, request.batches, request.settings, bounds)
    assert estimate
    axis, interval = names.index(str(name)), estimate.intervals[str(name)]
    best = estimate.point[axis]
    if values is None:
        reach = 4 * np.abs(np.subtract(interval, best))
        reach = np.where(
            np.isfinite(reach), reach, max(2 * abs(best), 1 / Sampling.of(request.groups).span)
        )
        ends = np.clip(best + np.array([-1, 1]) * reach, *estimate.bounds[axis])
        values = np.union1d(
            np.linspace(ends[0], ends[1], 82 if len(estimate.point) == 1 else 32)[1:-1], [best]
        )
    grid = np.array(as_numbers(values, "values"), ndmin=1)
    if grid.ndim != 1 or not np.isfinite(grid).all():
        raise DataError(Option("values"), " must be a list of finite numbers")
    criterion = np.empty(len(grid))
    starts = {False: estimate.point, True: estimate.point}
    for j in counted(np.argsort(np.abs(grid - best)).tolist(), "Profiling", request.progress):
        side = bool(grid[j] > best)
        starts[side], criterion[j] = estimate.profiled(axis, grid[j], starts[side], estimate.steps)
    return Profile(
        str(name), grid, criterion - estimate.value, float(best), interval, estimate.threshold
    )
