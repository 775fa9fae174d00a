"""The terms of a sum as curves, each with its degrees of freedom."""

from dataclasses import replace
from typing import Any

import numpy as np

from lfda.data.labels import Labels
from lfda.data.picking import picked
from lfda.data.values import Array, Indices
from lfda.estimation.parts import Part
from lfda.model.assembly import Model
from lfda.model.cases import Case
from lfda.model.unpenalized import FreeFunctions
from lfda.results.curves import Curve
from lfda.results.gathering import Gatherer
from lfda.results.summands import Summand
from lfda.results.views import View
from lfda.solvers.contract import UNPENALIZED, log_lams
from lfda.solvers.scales import periodic_states

_STEP = 0.02
_SLOPE = {-2: 1 / 12, -1: -2 / 3, 1: 2 / 3, 2: -1 / 12}


class Component(Curve):
    """One term of a fit, or its unpenalized functions."""

    def __init__(self, labels: Labels, gatherer: Gatherer, model: Model, term: int) -> None:
        alone = len(model.terms) == 1 and not isinstance(model.unpenalized, FreeFunctions)
        super().__init__(labels, [Summand(gatherer, model, View.of(None if alone else term))])
        self._term = term
        self.term = "unpenalized" if term == UNPENALIZED else list(model.named)[term]

    @property
    def df(self) -> Any:
        """The trace of the map from y to this term. With one for each covariate, the terms' add up
        to the fit's."""
        gather = self.summands[0].gatherer.by_curve
        return self.labels.per_curve(gather(lambda part: term_dfs(part)[self._term], alike=True))

    def only(self, curves: Indices, alone: bool) -> Any:
        labels, (whole,) = picked(self.labels, curves, alone), self.summands
        return Component(labels, whole.gatherer.only(curves), whole.model, self._term)


def term_dfs(part: Part) -> dict[int, Array]:
    """For one design. A term has one for each null function that it keeps, and the rest is the
    fall of the log determinant along its own ln λ. A shape takes from all terms in proportion."""
    model, free = part.model, replace(part, constrain=None) if part.constrain else part
    operators, ones = model.equations(part.settings).operators, np.ones(len(part.lams))
    nullities = {
        j: periodic_states(operator, model.extent[0], term.period).shape[1]
        if term.period
        else operator.order
        for j, (term, operator) in enumerate(zip(model.terms, operators, strict=True))
    }
    plain = replace(part, model=replace(model, unpenalized=None)) if model.unpenalized else part
    nullities[UNPENALIZED] = part.nullity - plain.nullity
    for one in part.components.transfers:
        count = one.functions(part.components.times[:1], 0).shape[1]
        nullities[one.donor] -= count
        nullities[UNPENALIZED] += count * (UNPENALIZED in one.parts)
    bent = {j: _penalized_df(free, j) for j in range(1, len(model.terms))}
    share = np.maximum(part.df - part.nullity, 0) / np.maximum(free.df - part.nullity, 1e-12)
    found = {j: nullities[j] + own * np.minimum(share, 1) for j, own in bent.items()}
    found[UNPENALIZED] = nullities[UNPENALIZED] * ones
    return found | {0: part.df - sum(found.values())}


def _penalized_df(part: Part, term: int) -> Array:
    model, settings, slope = part.model, part.settings, np.zeros(len(part.lams))
    ratios = model.finite_ratios(part.observed, settings)
    ratios *= np.exp(model.numeric_terms(part.observed, settings, sketch=True)[0].log_ratio)
    rhos = log_lams(part.case().problem, part.lams[None], margin=2)
    own = np.arange(len(ratios))[:, None] == term
    for steps, weight in _SLOPE.items():
        moved = replace(settings, ratios=ratios * np.exp(steps * _STEP * own))
        case = Case(model, moved, model.problem(part.observed, moved))
        slope += weight / _STEP * case.scores(rhos, case.curves[:1])[0][0]
    return np.maximum(-slope, 0) * (part.lams < np.inf)
