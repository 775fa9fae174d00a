"""The curve toward which ``forcing="mean"`` shrinks many curves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.estimation.parts import Part
from lfda.estimation.population.mixed import Mean
from lfda.estimation.population.sampled import MOST_BREAKS, Sample
from lfda.estimation.population.subjects import PopulationModel, Subjects
from lfda.estimation.totals import one_curve, totals
from lfda.model.assembly import Model
from lfda.model.family import SymbolicFamily
from lfda.model.request import Request
from lfda.model.terms import Term
from lfda.operators.operator import D

_SAMPLED_ROWS = 6000
"""The variation between curves only weighs their data here, so it need not be known closely."""
_WIDEST_GAP = 3
"""In the lengths that one df spans. Across a wider gap a high order swings far out."""


@dataclass(frozen=True)
class MeanCurve:
    """See `particular.Offset`."""

    part: Part
    penalty: float = 0.0

    @property
    def coefficients(self) -> Array:
        return self.part.solution.coefficients[0]

    def __call__(self, t: Array, nu: int) -> Array:
        return self.part(t, nu)

    def misfit(self, t: Array) -> Array:
        return np.zeros((len(t), 1))

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        return self.part.pieces(start, end)

    def neighbours(self) -> Iterator["MeanCurve"]:
        """If it is a population's: itself moved by each of its independent standard errors."""
        if isinstance(part := self.part, Subjects):
            (m, root), own = part.population.mean, part.population
            for error in own.sigma * root.T:
                yield MeanCurve(part.within(mean=Mean(m + error, root)))


def model_of_mean(model: Model) -> PopulationModel:
    term = next(term for term in model.terms if term.toward_mean)
    operator = term.operator.order if term.operator.parameters else term.operator
    alone = Term(operator, period=term.period)
    return PopulationModel({"": alone}, SymbolicFamily([alone], model.extent, {}), model.extent)


def mean_curve(request: Request) -> MeanCurve:
    """That of the population. Where it needs more detail than one holds, or must lie in a basis, it
    is a smooth of the data less each curve's departure in the population."""
    if (samples := request.labels.samples).count < 2:
        raise DataError(Option('forcing="mean"'), " learns from many curves, and needs at least 2")
    model, basis = model_of_mean(request.model), request.model.terms[0].basis
    sample = Sample(model, request.batches, samples.count, samples.y.size, _SAMPLED_ROWS)
    if sample.breaks <= MOST_BREAKS and not basis:
        return MeanCurve(Subjects.mean(sample.learned()))
    times, total, weight, squares, count = totals(request.batches, _weighted_values, "times")
    curves = sum(request.batches.map(lambda batch: len(batch.curves)))
    if (count % curves).any() or not np.allclose(count * squares / weight**2, 1):
        # The average jumps with who is observed.
        _, total = totals(request.batches, partial(_less_own, sample.learned()), "times")
    (term,), data = model.terms, (times, total / weight, weight)
    if not basis:  # two more orders spare it most of the bias at the ends
        stiffer = one_curve(replace(term, operator=D**2 * term.operator), *data)
        if np.diff(stiffer.observed.t).max() * stiffer.df[0] < _WIDEST_GAP * np.ptp(
            stiffer.observed.t
        ):
            return MeanCurve(stiffer)
    return MeanCurve(one_curve(replace(term, basis=basis), *data))


def _weighted_values(batch: Observations) -> list[Any]:
    return [batch, batch.weights * batch.y, batch.weights, batch.weights**2, 1]


def _less_own(model: PopulationModel, batch: Observations) -> list[Any]:
    mean = batch.read(MeanCurve(Subjects.mean(model)))[:, 0]
    return [batch, batch.weights * (Subjects.of(model, batch).residuals + mean)]
