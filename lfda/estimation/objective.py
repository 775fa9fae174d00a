"""The one score of a model's settings: −2 ln of the restricted likelihood, with λ at its best.

Where operators differ, as between values of a parameter, it is the likelihood of orthonormal
contrasts. That is REML less log det T'WT, so it does not depend on how the null space T is written.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lfda.batches import Batches
from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.errors import LfdaError
from lfda.estimation.lam_search import FAR, choose, polish
from lfda.estimation.panels import Pool
from lfda.lazy import cached_property
from lfda.model.adaptive import PenaltyWeight
from lfda.model.assembly import Model
from lfda.model.cases import Case, cases
from lfda.model.settings import Settings

_LATTICE = np.linspace(0, 1, 15)
_ONE = np.zeros(1, np.intp)
_SAMPLE = 256
"""Starting values come from the first curves, as all may not fit in memory."""


class Score(NamedTuple):
    """Up to a constant that depends only on the numbers of points and the nullity."""

    value: float
    lam: float


_UNFIT = Score(math.inf, math.nan)


@dataclass(frozen=True)
class Objective:
    """Of curves that share all of the free `settings`."""

    model: Model
    batches: Batches[Observations]
    settings: Settings
    contrasts: bool = False

    @cached_property
    def _census(self) -> tuple[int, int, list[Observations]]:
        values, curves, samples = zip(*self.batches.map(_counted), strict=True)
        sample = [group for several in samples for group in several]
        if sum(curves) == 1:
            sample = self.batches.map(lambda batch: batch)
        return sum(values), sum(curves), sorted(sample, key=lambda group: group.curves[0])

    @property
    def values(self) -> int:
        """How many data there are."""
        return self._census[0]

    @property
    def curves(self) -> int:
        return self._census[1]

    @property
    def sample(self) -> list[Observations]:
        return self._census[2]

    def cases(self, settings: Settings, check: bool = False) -> Batches[Case]:
        return self.batches.through(partial(cases, self.model, settings, sketch=True, check=check))

    def score(
        self, settings: Settings, rough: bool = False, built: Batches[Case] | None = None
    ) -> Score:
        """A `rough` value is an upper bound from one coarse sweep, to screen starting points.
        Cases that are `built` already need only the adaptive weights put in."""
        built, weights = built or self.cases(settings), self.model.penalty_weights(settings)
        if weights:
            built = built.through(partial(_reweighted, weights))
        price, lam = sum(weight.price for weight in weights.values()), settings.common_lam
        if lam is not None:
            rhos = np.array([min(math.log(max(lam, 1e-320)), FAR), FAR])
            each = built.map(partial(_summed_reml, self.contrasts, rhos))
            return Score(sum(float(one[0]) for one in each) + price, lam)
        pool = Pool(built)
        if self._predicts:
            choice = choose(pool, settings.criterion)
            return Score(float(choice.value[0]) * self.values, float(choice.lam[0]))
        low, high = pool.reach[0, 0] - 3, pool.reach[1, 0] + 4
        rhos = np.append(low + (high - low) * _LATTICE, FAR)
        totals = np.sum(built.map(partial(_summed_reml, self.contrasts, rhos)), axis=0)
        values, volume, best = totals[:-1] + price, totals[-1], int(totals[:-1].argmin())
        if values[-1] <= values[best] + 1e-6:
            return Score(float(values[-1]), math.inf)
        if rough:
            return Score(float(values[best]), math.exp(rhos[best]))
        rho, value = polish(pool, "reml", rhos[best : best + 1], rhos[1:2] - low, _ONE)
        return Score(float(min(value[0] - volume + price, values[best])), math.exp(rho[0]))

    @cached_property
    def _predicts(self) -> bool:
        """GCV or cross-validation can choose between the terms' λ, but can judge nothing else."""
        only_ratios = self.settings.free(["parameters", "ratios", "correlation"]) == ["ratios"]
        return only_ratios and not self.contrasts and self.settings.criterion in ("gcv", "cv")

    def __call__(self, point: Array, rough: bool = False) -> float:
        return self.score_at(point, rough).value

    def score_at(self, point: Array, rough: bool = False) -> Score:
        """At a point of the free settings; infinite where the model cannot be fitted."""
        settings = self.settings.filled(point)
        try:
            with np.errstate(all="ignore"):
                built = self.cases(settings, check=bool(self.settings.parameters.size))
                found = self.score(settings, rough, built)
        except (LfdaError, ArithmeticError, np.linalg.LinAlgError):
            return _UNFIT
        return found if math.isfinite(found.value) else _UNFIT


def _counted(batch: Observations) -> tuple[int, int, list[Observations]]:
    (early,) = (batch.curves < _SAMPLE).nonzero()
    values = int(batch.n.sum()) * len(batch.curves) // len(batch.n)
    first = batch if len(early) == len(batch.curves) else batch.only(early) if len(early) else None
    return values, len(batch.curves), first.alike() if first else []


def _reweighted(weights: Mapping[int, PenaltyWeight], case: Case) -> list[Case]:
    return [Case(case.model, case.settings, case.problem.reweighted(weights), case.y)]


def _summed_reml(contrasts: bool, rhos: Array, case: Case) -> Array:
    """At each ρ, of which the last is `FAR`; then the volume that has been taken from them."""
    logdet, squares = case.scores(rhos[None], case.curves)
    floor = np.log(case.observed.rounding)[:, None]
    values = case.reml(logdet, np.where(squares[:, -1:] <= floor, floor, squares)).sum(axis=0)
    if contrasts and case.settings.correlation.size:  # they must not change with the correlation
        plain = replace(case.settings, correlation=np.empty((0, 1)))
        other = replace(case, problem=case.model.problem(case.observed, plain, True), data=case.y)
        logdet, _ = other.scores(rhos[None, -1:], case.curves)
    volume = logdet[:, -1].sum() * len(case.curves) / len(logdet) if contrasts else 0
    return np.concatenate([values - volume, [volume]])
