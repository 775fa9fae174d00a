"""How far the ratios of a sum's λ and its adaptive weights may be from their estimates."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lfda.batches import InMemory
from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.estimation.descent import curvature
from lfda.estimation.objective import Objective
from lfda.model.assembly import Model
from lfda.model.settings import Settings

_PROBE, _WIDEST = 0.5, 2.5
"""Steps in their logarithms: that which measures the curvature, and the largest standard error."""


def neighbouring(
    model: Model, observed: Observations, settings: Settings
) -> Iterator[tuple[Settings, Settings]]:
    """For each independent direction, the settings one standard error to either side, with λ at
    its best there."""
    ratios, free = len(settings.ratios) - 1, settings.with_lam(np.nan)
    objective = Objective(model, InMemory([observed]), free)
    built = objective.cases(free)

    def moved(shift: Array) -> tuple[float, Settings]:
        factors = np.exp(np.append(0, shift[:ratios]))[:, None]
        there = replace(
            free, ratios=free.ratios * factors, adaptive=free.adaptive + shift[ratios:, None]
        )
        value, lam = objective.score(there, built=None if shift[:ratios].any() else built)
        return value, there.with_lam(lam)

    frame = _PROBE * np.eye(ratios + len(settings.adaptive))
    least = moved(0 * frame[0])[0]
    sizes, directions = np.linalg.eigh(curvature(lambda shift: moved(shift)[0] - least, frame)[1])
    for way in (frame @ directions / np.sqrt(np.maximum(sizes / 2, (_PROBE / _WIDEST) ** 2))).T:
        yield moved(-way)[1], moved(way)[1]
