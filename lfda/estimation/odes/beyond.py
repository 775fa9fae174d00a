"""Beyond the data a system's equations hold exactly."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.errors import DataError
from lfda.model.experiments import Experiment
from lfda.solvers.statespace.paths import Path

_MOST_CALLS = 200_000


def continued(
    experiment: Experiment, path: Path, parameters: Array, start: float, end: float
) -> Path:
    """So that it reaches these times."""
    follow = partial(_followed, experiment, path, parameters)
    paths = [*list(follow(0, start))[::-1], path, *follow(-1, end)]
    mesh, states = (
        np.concatenate([*(getattr(one, name)[:-1] for one in paths), getattr(paths[-1], name)[-1:]])
        for name in ("mesh", "states")
    )
    return Path(mesh, states, np.concatenate([one.slopes for one in paths]))


def _followed(
    experiment: Experiment, path: Path, parameters: Array, edge: int, until: float
) -> Iterator[Path]:
    """From the first or the last node outwards, a piece between each two breaks."""
    z, d, calls = path.states[edge], experiment.dynamics.d, iter(range(_MOST_CALLS))
    precision = {"rtol": 1e-12, "atol": 1e-15 * np.abs(path.states).max(axis=0) + 1e-100}

    def slopes(t: Array, z: Array) -> Array:
        table = experiment.jacobian(t, z, 0 * z, parameters)
        found = -np.linalg.solve(table[..., :d], table[..., -1:])[..., 0]
        if next(calls, None) is None or not (np.abs(found) < 1e200).all():
            raise DataError(f"the equations' solution cannot be followed to t = {until:.8g}")
        return np.asarray(found)

    def slope(t: float, z: Array, first: float, last: float) -> Array:
        inside = np.sort(np.nextafter([first, last], [last, first]))
        return np.asarray(slopes(np.clip([t], inside[0], inside[1]), z[None])[0])

    def read(solution: Any, t: Array, nu: int) -> Array:
        return slopes(t, solution(t).T) if nu else np.asarray(solution(t).T)

    low, high = sorted([float(path.mesh[edge]), until])
    for ends in pairwise(experiment.breaks((low, high))[:: 1 if edge else -1]):
        with np.errstate(all="ignore"):
            run = scipy.integrate.solve_ivp(
                slope, ends, z, "LSODA", dense_output=True, args=ends, **precision
            )
        if not run.success:
            raise DataError(f"the equations' solution cannot be followed past t = {run.t[-1]:.8g}")
        z = run.y[:, -1]
        yield Path.of(partial(read, run.sol), np.unique(run.t), path.stages)
