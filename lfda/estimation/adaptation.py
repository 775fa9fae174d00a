"""Minimising the objective over the many coefficients of adaptive weights."""

from dataclasses import replace

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.estimation.objective import Objective
from lfda.estimation.panels import Pool
from lfda.model.settings import Settings
from lfda.solvers.scales import log_lam_range

_EVIDENCE_NEEDED = 9.0
"""What the weights must gain, in −2 ln likelihood."""
_LARGEST_LOG = 14
_STEP = 1e-4


def adapted(objective: Objective) -> Settings:
    """With weights whose geometric mean is about 1, or with none if the data show no need.

    Unless λ is given, each term's λ moves with the weights: as the level of its coefficients if it
    is adaptive, and otherwise as one more unknown.
    """
    settings, given = objective.settings, objective.settings.common_lam is not None
    adaptive = np.array([bool(term.adaptive) for term in objective.model.terms])
    built = objective.cases(settings, check=True)
    uniform, pool = objective.score(settings, built=built), Pool(built)
    size = int(np.clip(pool.n[0] * min(pool.curves, 4) // 8, 8, 20))
    count, scale = size * adaptive.sum(), 1 + objective.values**0.5 / 30

    def trial(start: Settings, point: Array) -> Settings:
        logs, ratios = point[:count].reshape(-1, size), start.ratios.copy()
        if given:
            logs = logs - logs.mean(axis=1, keepdims=True)
        else:
            ratios[~adaptive, 0] *= np.exp(point[count:])
        return replace(start, ratios=ratios, adaptive=logs.reshape(-1, 1))

    def descend(start: Settings) -> tuple[float, Settings]:
        fixed = built if start.ratios is settings.ratios else objective.cases(start)

        def with_slopes(point: Array) -> tuple[float, Array]:
            points = point + _STEP * np.eye(len(point) + 1, len(point), -1)
            cases = objective.cases(trial(start, point)) if len(point) > count else fixed
            own = [cases] * (count + 1) + [None] * (len(point) - count)
            scores = (
                objective.score(trial(start, x), built=b) for x, b in zip(points, own, strict=True)
            )
            gains = (np.array([score.value for score in scores]) - uniform.value) / scale
            return gains[0], (gains[1:] - gains[0]) / _STEP

        found = scipy.optimize.minimize(
            with_slopes,
            np.zeros(count + (not given) * (~adaptive).sum()),
            method="L-BFGS-B",
            jac=True,
            bounds=scipy.optimize.Bounds(-_LARGEST_LOG, _LARGEST_LOG),
            options={"ftol": 1e-5, "gtol": 1e-2, "maxiter": 100},
        )
        return found.fun * scale, trial(start, found.x)

    starts = [settings] if given else _starts(objective, uniform.lam, pool, adaptive)
    change, best = min(map(descend, starts), key=lambda found: found[0])
    if -change < _EVIDENCE_NEEDED:
        return replace(settings, adaptive=np.empty((0, 1)))
    logs, ratios = best.adaptive.reshape(-1, size), best.ratios.copy()
    levels = logs.mean(axis=1, keepdims=True)
    if not given:
        ratios[adaptive] *= np.exp(levels)
        ratios /= ratios[0]
    return replace(settings, ratios=ratios, adaptive=(logs - levels).reshape(-1, 1))


def _starts(objective: Objective, lam: float, pool: Pool, adaptive: Array) -> list[Settings]:
    """Finite λ, as a weight can do nothing for a term at λ = 0 or ∞."""
    settings = objective.settings
    if len(adaptive) == 1:
        return [settings.with_lam(np.clip(lam, *np.exp(pool.reach[:, 0] - (2, 0))))]
    pairs = zip(objective.model.equations(settings).operators, objective.model.terms, strict=True)
    ranges = [log_lam_range(one, objective.sample[0], term.period) for one, term in pairs]
    low, high = np.hstack(ranges)
    found = np.clip(np.log(np.maximum(lam * settings.ratios[:, 0], 1e-300)), low - 2, high)
    # Another term may have taken up what only an adaptive one can follow well.
    rival = np.where(adaptive, (2 * low + high) / 3, np.maximum(found, (low + high) / 2))
    return [
        replace(settings.with_lam(np.exp(logs[0])), ratios=np.exp(logs - logs[0])[:, None])
        for logs in (found, rival)
    ]
