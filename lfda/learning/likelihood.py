"""The likelihood of orthonormal contrasts, by which operators are estimated and ranked.

It is REML less log det T'WT, so it does not depend on how the null space T is parametrised.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfda.samples import Group
from lfda.selection.criteria import Case
from lfda.selection.search import Pool, polish
from lfda.smoothing.model import Model
from lfda.solvers.contract import log_lams

_LATTICE = np.linspace(0, 1, 15)
_ONE = np.zeros(1, np.intp)


class Deviance(NamedTuple):
    """−2 ln likelihood up to a constant that depends only on n and the nullity, at the best λ."""

    value: float
    lam: float
    cases: list[Case]


def deviance(
    model: Model, groups: Sequence[Group], lam: float | None = None, rough: bool = False
) -> Deviance:
    """A `rough` value is an upper bound from one coarse sweep, to screen starting points."""
    cases = [model.case(group) for group in groups]
    pool = Pool.of(cases)
    low, high = pool.reach[0] - 3, pool.reach[1] + 4
    rhos = (
        low + (high - low) * _LATTICE
        if lam is None
        else log_lams(cases[0].problem, np.array([lam]))
    )
    rhos, values, volume = np.append(rhos, 700), 0.0, 0.0
    for case in cases:
        logdet, squares = case.scores(rhos, np.arange(case.y.shape[1]))
        floor = np.log(case.rounding)[:, None]
        squares = np.where(squares[:, -1:] > floor, squares, floor)
        values = values + case.reml(logdet, squares).sum(axis=0)
        if model.correlation is not None:  # the contrasts must not change with the correlation
            logdet = np.array([replace(model, correlation=None).case(case.group).at_infinity[0]])
        volume += logdet[-1] * case.y.shape[1]
    assert isinstance(values, np.ndarray)
    best = int(values.argmin()) if lam is None else 0
    if lam is not None or values[-1] <= values[best] + 1e-6:
        return Deviance(
            float(values[0 if lam is not None else -1] - volume),
            math.inf if lam is None else lam,
            cases,
        )
    if rough:
        return Deviance(float(values[best] - volume), math.exp(rhos[best]), cases)
    step = rhos[1] - rhos[0]
    rho, value = polish(pool, "reml", rhos[best : best + 1], min(step, 3), _ONE, step)
    return Deviance(float(min(value[0], values[best]) - volume), math.exp(rho[0]), cases)


class Charges:
    """What turns a deviance into a score that compares operators with different null spaces.

    The contrasts leave out as many of the n values as the null space has dimensions. Those get
    normal densities: two on the scale of the data's spread, and any more on the scale of their
    spread about a line. So every score is −2 ln of a density of all n values. A parameter costs
    ln n, and a frequency, which is sought among some n candidates, twice that.
    """

    def __init__(self, groups: Sequence[Group]) -> None:
        self.groups = groups
        self.spreads = [_log_spreads(group) for group in groups]

    def __call__(self, nullities: Sequence[int], parameters: int, frequencies: int) -> float:
        total = (parameters + frequencies) * math.log(max(len(group.t) for group in self.groups))
        total += parameters * math.log(sum(len(group.curves) for group in self.groups))
        for group, nullity, spreads in zip(self.groups, nullities, self.spreads, strict=True):
            n, k = group.y.shape
            for count, spread in zip((min(nullity, 2), max(nullity - 2, 0)), spreads, strict=True):
                total += count * (spread - k * math.log(max(count, 1)))
            total += k * (
                n * (1 + math.log(2 * math.pi)) - (n - nullity) * math.log(max(n - nullity, 1))
            )
        return total


def _log_spreads(group: Group) -> list[float]:
    """ln of the sums of squares about the mean and about a line, summed over the curves."""
    w = group.point_weights
    y, t = (values - w @ values / w.sum() for values in (group.y, group.t))
    about_line = y - np.outer(t, w * t @ y / (w @ t**2 or 1))
    floor = 1e-23 * (w @ y**2) + 1e-29 * (w @ group.y**2) + 1e-300
    return [float(np.log(np.maximum(w @ rest**2, floor)).sum()) for rest in (y, about_line)]
