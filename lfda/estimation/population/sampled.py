"""From batches of subjects to their population.

The variances come from a bounded random sample of the subjects, and the mean from one pass over
all of them. So the cost is linear in their number, in memory or on Dask.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lfda.batches import Batches, InMemory
from lfda.data.observations import Observations
from lfda.data.values import Array, Indices
from lfda.errors import DataError, Option
from lfda.estimation.population.eigenmodes import Modes
from lfda.estimation.population.mixed import Likelihood, Mean, Rows
from lfda.estimation.population.subjects import Columns, Population, PopulationModel
from lfda.estimation.population.variation import Family, best
from lfda.estimation.totals import one_curve, totals
from lfda.lazy import cached_property
from lfda.model.assembly import Model
from lfda.solvers.contract import UNIDENTIFIED

MOST_BREAKS = 256
_LEAST_BREAKS, _BREAKS_PER_DF, _GUIDES = 28, 2, 5
_FEWEST_SUBJECTS, _TYPICAL = 60, 16
_LEAST_FREEDOM = 8
"""A linear estimate of fewer overstates the doubt."""
_HELD = 1e-11
"""A column is held by those before it, if they leave less than this of its sum of squares."""


@dataclass(frozen=True)
class Sample:
    """Of `count` subjects with `rows` in all, as many as have about `most` rows that matter."""

    model: Model
    batches: Batches[Observations]
    count: int
    rows: int
    most: int = 60_000

    @cached_property
    def _ranks(self) -> Indices:
        return np.random.default_rng(0).permutation(self.count)

    def _thinned(self, batches: Batches[Observations], breaks: int) -> list[Observations]:
        """A subject's rows beyond the number of breaks cost nothing, but each break costs more."""
        cost = min(self.rows / self.count, breaks) * breaks / _LEAST_BREAKS
        chosen = self._ranks < max(self.most / cost, _FEWEST_SUBJECTS)
        return [one for own in batches.map(partial(_chosen, chosen)) for one in own]

    @cached_property
    def _drawn(self) -> list[Observations]:
        if not (drawn := self._thinned(self.batches, _LEAST_BREAKS)):
            raise DataError("nearly all of these subjects have no data")
        return drawn

    @cached_property
    def _pooled(self) -> Array:
        """The distinct times, and at each the weighted sum, the total weight and the count."""
        return totals(InMemory(self._drawn), _summands, "times")

    @cached_property
    def breaks(self) -> int:
        """As many as exact smooths of the pooled data and of the longest subjects call for."""
        times, total, weight, _ = self._pooled
        if len(times) <= 1.5 * _LEAST_BREAKS:
            return len(times) + 2
        guides = [(times, total / weight, weight)]
        shortness = self._ranks / self.count
        for batch in self._drawn:
            shortness[batch.curves] -= batch.spacing.distinct
        for batch in _first(self._drawn, shortness, _GUIDES):
            chosen = (one for one in batch.singly() if one.spacing.distinct > 2 * _LEAST_BREAKS)
            guides += [(one.times[:, 0], one.y[:, 0], one.w) for one in chosen]
        df = max(one_curve(self.model.terms[0], *guide).df[0] for guide in guides)
        return max(int(_BREAKS_PER_DF * df), _LEAST_BREAKS)

    def learned(self, lam: float | None = None) -> PopulationModel:
        model, term, breaks = self.model, self.model.terms[0], min(self.breaks, MOST_BREAKS)
        if len(self._pooled[0]) < 2:
            raise DataError("a mean curve needs data at 2 or more distinct times")
        modes = Modes.at(term, model.extent, self._pooled[0], breaks)
        columns, drawn = (
            Columns(modes, model.unpenalized),
            self._thinned(InMemory(self._drawn), breaks),
        )
        known = model.sigma[0] ** 2 or None
        if not known and max(one.n.max() for one in drawn) < 2:
            raise DataError(
                "with one point for each subject, the errors cannot be told from the differences "
                "between subjects; give ",
                Option("sigma"),
                ", or smooth the points as one curve",
            )
        rows = [own for one in drawn for own in _rows(columns, one)]
        kept = _told_apart(modes, sum(one.normal_equations() for one in rows))
        rows = [replace(one, design=one.design * kept) for one in rows]
        n = sum(int((one.n + 0 * one.curves).sum()) for one in drawn)
        if n <= np.count_nonzero(kept) - modes.size + modes.nullity + 1:
            raise DataError(f"{n} points are too few for a mean curve and the variation about it")

        def likelihood(root: Array, penalty: Array) -> Likelihood:
            return Likelihood.at(rows, n, _padded(columns, root), _with_ridge(penalty, kept), known)

        family = Family(modes, float(np.median(self._pooled[2] / self._pooled[3])), lam)
        point, found, covariance = best(family, likelihood)
        root = _padded(columns, family.root(point))
        if sum(len(one.curves) for one in drawn) < self.count:
            equations = sum(self.batches.map(partial(_normal_equations, columns, root)))
            kept = _told_apart(modes, equations)
        else:
            equations = sum(one.normal_equations() for one in found.white)
        equations = equations * np.append(kept, True) * kept[:, None]
        m, doubt = Mean.of(equations, _with_ridge(family.mean_penalty(point), kept))
        df = np.sum(doubt * (equations[:, :-1] @ doubt))
        population = Population(
            columns,
            Mean(m, doubt * kept),
            root,
            family.doubts(point, covariance),
            float(np.sqrt(found.variance)),
            found.freedom,
            self.count,
            family.mean_lam(point),
            float(df),
        )
        return PopulationModel.like(
            model,
            replace(population, freedom=_freedom(population, _first(drawn, self._ranks, _TYPICAL))),
        )


def _freedom(population: Population, few: list[Observations]) -> float:
    """Satterthwaite's, from the error in the variance of a subject's next observation."""
    columns, doubts, shares = population.columns, population.doubts, []
    rows = columns(columns.modes.span.basis.resolution()[0], 0)[None]
    for one in (one for batch in few for one in batch.singly()):
        roots = [root[0] for root in population.errors(one, rows, "posterior", doubts=False)]
        own = roots[-1][:, : doubts.shape[1]]
        variances = 1 / one.w[0] + sum((root**2).sum(axis=1) for root in roots)
        shares.append((((own @ doubts) * own).sum(axis=2) ** 2).sum(axis=0) / variances**2)
    return 1 / (1 / population.freedom + min(float(np.mean(shares)) / 2, 1 / _LEAST_FREEDOM))


def _first(batches: list[Observations], keys: Any, count: int) -> list[Observations]:
    """The subjects with the least keys, however they are batched."""
    curves, chosen = np.concatenate([one.curves for one in batches]), np.zeros(len(keys), bool)
    chosen[curves[np.argsort(keys[curves])[:count]]] = True
    return [one for batch in batches for one in _chosen(chosen, batch)]


def _summands(batch: Observations) -> list[Any]:
    return [batch, batch.weights * batch.y, batch.weights, 1]


def _chosen(chosen: Any, batch: Observations) -> list[Observations]:
    (places,) = chosen[batch.curves].nonzero()
    return (
        [batch if len(places) == len(batch.curves) else batch.only(places)] if len(places) else []
    )


def _rows(columns: Columns, batch: Observations) -> list[Rows]:
    each = 100 * min(len(batch.y), columns.size)
    return [columns.rows(own).compressed() for _, own in columns.blocks(batch, each)]


def _normal_equations(columns: Columns, root: Array, batch: Observations) -> Array:
    blocks = (columns.rows(own).compressed() for _, own in columns.blocks(batch))
    return np.asarray(sum(one.whitened(root)[0].normal_equations() for one in blocks))


def _padded(columns: Columns, root: Array) -> Array:
    """Subjects do not differ in the unpenalized columns."""
    return np.pad(root, ((0, columns.size - len(root)), (0, 0)))


def _with_ridge(penalty: Array, kept: Any) -> Array:
    """On all the columns. One that is not kept has been zeroed, and this holds it at 0."""
    return np.asarray(np.pad(penalty, (0, len(kept) - len(penalty))) + np.diag(~kept))


def _told_apart(modes: Modes, equations: Any) -> Any:
    """Which columns to keep: not the unpenalized ones that those before them hold."""
    free = np.r_[: modes.nullity, modes.size : len(equations)]
    left, kept = equations[np.ix_(free, free)], np.ones(len(equations), bool)
    for j, column in enumerate(free):
        if left[j, j] > _HELD * equations[column, column]:
            left = left - np.outer(left[j], left[j]) / left[j, j]
        elif j < modes.nullity:
            raise DataError(UNIDENTIFIED)
        else:
            kept[column] = False
    return kept
