"""The result of `population`."""

from functools import partial
from typing import Any

import numpy as np

from lfda.data.labels import Labels
from lfda.data.observations import Observations
from lfda.data.picking import derived
from lfda.data.values import Array, Indices
from lfda.estimation.parts import Part
from lfda.estimation.population.sampled import MOST_BREAKS
from lfda.estimation.population.subjects import PopulationModel, Subjects
from lfda.lazy import cached_property
from lfda.model.request import Request
from lfda.results.bands import Effects, Spread
from lfda.results.fit import Fit
from lfda.results.summary import Summary, Words, described_terms, ranged, wild_notes, wild_times
from lfda.results.uncertainty import Errors


class PopulationFit(Fit):
    """A `Fit` with a curve for each subject. λ is that of their mean, and σ is common to them.
    `mean()` and `covariance` are the population's, but the mean of some subjects is their own."""

    model: PopulationModel

    @classmethod
    def predicting(cls, request: Request, model: PopulationModel) -> "PopulationFit":
        parts, labels = (
            request.batches.through(partial(_predicted, model), "Predicting"),
            request.labels,
        )
        return cls(cls._gathered(parts, labels.samples), labels, model, request.settings)

    def _some(self, curves: Indices, labels: Labels) -> Fit:
        return PopulationFit(
            self.gatherer.only(curves, labels.samples), labels, self.model, self.asked
        )

    @property
    def lam(self) -> Any:
        return self.model.population.lam

    @property
    def sigma(self) -> Any:
        return self.model.population.sigma

    @cached_property
    def effects(self) -> Effects | None:
        """The coefficients of the covariates or unpenalized functions, which all subjects share."""
        if not (free := self.model.unpenalized):
            return None
        own, labels, errors = (
            self.model.population,
            derived(None, self.labels),
            Errors("posterior", 0.95),
        )
        estimate, root = (one[own.columns.modes.size :] for one in own.mean)
        variances = own.sigma**2 * (root**2).sum(axis=1)
        factor = errors.factor(np.array(own.subjects - 1))
        found = Spread.about(estimate, np.where(variances, variances, np.nan), factor)
        along = partial(labels.along, shape=(free.size,), rows=free.names, name="effect")
        return Effects(
            *found.each(along), errors.level, errors.kind, names=free.names, labels=labels
        )

    @property
    def unpenalized_coefficients(self) -> Array | None:
        return self.effects.estimate if self.effects else None

    def report(self) -> Summary:
        own, model = self.model.population, self.model
        n, df, wild = map(np.concatenate, zip(*self.gatherer.parts.map(_facts), strict=True))
        modes, how = (
            own.columns.modes,
            "as given" if self.criterion == "fixed" else "chosen by REML",
        )
        grid = np.linspace(*modes.domain, 101)
        between = own.sigma * np.linalg.norm(own.columns(grid, 0) @ own.root, axis=1)
        period = f"; period {self.period:.10g}" if self.period else ""
        rows: list[Words] = [
            *described_terms(model, modes.nullity),
            ("Population", f"{len(n)} subject{'s' * (len(n) > 1)} of {ranged(n)} points{period}"),
            ("Mean curve", f"df {own.df:.4g}; λ {own.lam:.4g}, {how}"),
            ("Between subjects", f"standard deviation {ranged(between)}"),
            ("df of a subject", ranged(df)),
            ("σ", f"{own.sigma:.4g}" + ", as given" * bool(model.sigma[0])),
        ]
        if effects := self.effects:
            each = zip(effects.names, *map(np.asarray, effects.columns.values()), strict=True)
            rows += [_effect(*one) for one in each]
        notes = list(wild_notes(wild, self.samples.clock, robust=False))
        if max(own.df, np.median(df)) > 0.6 * MOST_BREAKS:
            notes.append(("these curves have more detail than a population holds; see smooth.",))
        if short := self.samples.count - len(n):
            notes.append((f"{short} more subject{'s have' if short > 1 else ' has'} no data.",))
        return Summary(rows, notes)


def _predicted(model: PopulationModel, observed: Observations) -> list[Part]:
    part = Subjects.of(model, observed)
    return [part.knowing(solution=part.solution)]


def _facts(part: Part) -> tuple[Array, Array, Array]:
    return part.observed.n + 0 * part.df, part.df, wild_times(part)


def _effect(name: Any, *spread: float) -> Words:
    held = "none of its own, as the rest of the model holds it"
    text = "{:.4g} (se {:.4g}, 95% limits {:.4g} to {:.4g})".format(*spread)
    return f"Effect of {name!s:.40}", held if np.isnan(spread[1]) else text
