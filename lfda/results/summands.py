"""A curve as a sum of views of fits, or of their means; and the error of such a sum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from lfda.batches import InMemory
from lfda.data.labels import Labels
from lfda.data.values import Array, Indices
from lfda.errors import DataError, Option
from lfda.estimation.parts import Part
from lfda.estimation.population.subjects import PopulationModel, Subjects
from lfda.model.assembly import Model
from lfda.model.unpenalized import FreeFunctions
from lfda.operators.expressions import Domain
from lfda.results import variances
from lfda.results.bands import Spread
from lfda.results.gathering import Gatherer
from lfda.results.subject_errors import rows_of
from lfda.results.uncertainty import Errors, largest_error
from lfda.results.views import Points, Target, View
from lfda.solvers.contract import UNPENALIZED

_NO_SUBJECT = np.array([-1])


@dataclass(frozen=True)
class Summand:
    gatherer: Gatherer
    model: Model
    view: View
    mean: object = None
    """If it is averaged over the curves, a token that it shares with what was averaged with it."""

    @property
    def count(self) -> int:
        return 1 if self.mean else self.gatherer.samples.count

    @property
    def population(self) -> PopulationModel | None:
        """If it is all the subjects of one."""
        whole = self.gatherer.numbers is None
        return self.model if whole and isinstance(self.model, PopulationModel) else None

    def averaged(self, token: object, labels: Labels) -> "Summand":
        if self.population:
            part = Subjects.mean(self.population, self.gatherer.samples)
            return replace(self, gatherer=Gatherer(InMemory([part]), labels.samples, _NO_SUBJECT))
        return replace(self, mean=token) if self.count > 1 else self

    @property
    def domain(self) -> Domain:
        return self.model.reach(self.gatherer.samples.domain)

    @property
    def periods(self) -> set[float | None]:
        """Those of the terms in view."""
        terms: dict[Any, float | None] = dict(enumerate(one.period for one in self.model.terms))
        terms |= {UNPENALIZED: None} if isinstance(self.model.unpenalized, FreeFunctions) else {}
        return {period for j, period in terms.items() if self.view.terms & {None, j}}

    def changed(self, nu: int = 0, factor: float = 1) -> "Summand":
        return replace(self, view=self.view.changed(nu, factor)) if nu or factor != 1 else self

    def only(self, curves: Indices) -> "Summand":
        return self if self.count == 1 else replace(self, gatherer=self.gatherer.only(curves))

    def of_each(self, target: Target, sharper: float = 1) -> Array:
        """Its values before any averaging, with λ divided by `sharper`."""

        def read(part: Part) -> Array:
            return target.values(self.view, part if sharper == 1 else part.sharper(sharper))

        return self.gatherer.by_curve(read, target.size, alike=target.needs_one_design(self.view))

    def values(self, target: Target, sharper: float = 1) -> Array:
        table = self.of_each(target, sharper)
        return np.asarray(np.nanmean(table, axis=1, keepdims=True)) if self.mean else table

    def variances(self, target: Target, errors: Errors) -> tuple[Array, Array]:
        read = partial(variances.of_target, errors, self.view, target)
        alike = target.needs_one_design(self.view) or not self.view.is_whole
        table = self.gatherer.by_curve(read, target.size + 1, alike=alike)
        return table[:-1], table[-1]


def merged(summands: Sequence[Summand]) -> tuple[Summand, ...]:
    """With one view of the same curves of a fit, since their errors are not independent."""
    found: dict[Any, Summand] = {}
    for one in summands:
        key = id(one.model), one.gatherer.origins.tobytes(), one.view.link, bool(one.mean)
        found[key] = replace(found[key], view=found[key].view + one.view) if key in found else one
    return tuple(found.values())


def values(summands: Sequence[Summand], target: Target, sharper: float = 1) -> Array:
    first, *rest = (one.values(target, sharper) for one in summands)
    return sum(rest, first)


def between_subjects(summands: Sequence[Summand], t: Array) -> Array | None:
    """If they are a whole population, give or take single curves: a root of its covariance."""
    many = [one for one in summands if one.count > 1]
    if len(many) != 1 or not (model := many[0].population):
        return None
    rows = rows_of(many[0].view, Points(t), Subjects.mean(model))[0]
    return np.asarray(model.population.sigma * rows @ model.population.root)


def spread(summands: Sequence[Summand], target: Target, errors: Errors) -> Spread:
    """Summands are independent. Their half-widths add as their standard errors do, which is a
    little cautious where each has few degrees of freedom (Banerjee 1961)."""
    estimate, found = values(summands, target), list(_variances(summands, target, errors))
    if len(found) == 1:
        return Spread.about(estimate, *found[0])
    variance = sum(np.maximum(own, 0) for own, _ in found) + 0 * estimate
    half = np.sqrt(sum(np.maximum(own, 0) * factor**2 for own, factor in found))
    whole = Spread(estimate, np.sqrt(variance), estimate - half, estimate + half)
    for place in _taken_twice(summands) if isinstance(estimate, np.ndarray) else ():
        own = spread(merged([one.only(np.array([place])) for one in summands]), target, errors)
        for table, column in zip(whole, own, strict=True):
            table[:, place] = column[:, 0]
    return whole


def _taken_twice(summands: Sequence[Summand]) -> set[int]:
    """The places of curves that are also there alone, as a control is in ``fit - fit[control]``."""
    return {
        place
        for many, one in permutations((one for one in summands if not one.mean), 2)
        if many.model is one.model and one.count == 1 < many.count
        for place in np.flatnonzero(many.gatherer.origins == one.gatherer.origins).tolist()
    }


def _variances(
    summands: Sequence[Summand], target: Target, errors: Errors
) -> Iterator[tuple[Array, Any]]:
    yield from (one.variances(target, errors) for one in summands if not one.mean)
    for one in (one for one in summands if one.mean and one.model.mean):
        # Curves that are shrunk toward their mean share its error, which no spread would show.
        read = partial(variances.inherited, errors, one.view, target)
        table = one.gatherer.by_curve(read, target.size, alike=target.needs_one_design(one.view))
        yield (
            np.nanmean(table, axis=1, keepdims=True),
            errors.factor(np.array(one.gatherer.samples.count - 1)),
        )
    for mean in dict.fromkeys(one.mean for one in summands if one.mean):
        yield _of_mean([one for one in summands if one.mean is mean], target, errors)


def _of_mean(summands: list[Summand], target: Target, errors: Errors) -> tuple[Array, Any]:
    """As an estimate of the population's mean, from the spread between the curves.

    The bias of smoothing is common to all N curves, and does not average out. So the spread is
    that of fits at λ/N, which is the λ that suits their mean, and the distance to their mean counts
    as error too.
    """
    if errors.cov is not None:
        raise DataError(Option("cov="), " is not for a mean, whose limits come from the curves")
    table = np.asarray(sum(one.of_each(target) for one in summands))
    fitted, bias = ~np.isnan(table).any(axis=0), np.zeros(1)
    if (count := int(fitted.sum())) < 2:
        raise DataError("the limits of a mean need at least 2 curves")
    if errors.kind == "posterior":
        sharper = np.asarray(sum(one.of_each(target, count) for one in summands))
        bias, table = (sharper - table)[:, fitted].mean(axis=1), sharper
    root = table[:, fitted] - table[:, fitted].mean(axis=1, keepdims=True)
    root /= np.sqrt(count * (count - 1))
    factor = errors.factor(np.array(count - 1))
    if errors.simultaneous and len(root):
        few = root[np.unique(np.linspace(0, len(root) - 1, 400).round().astype(int))]
        factor = np.fmax(factor, largest_error(few @ few.T, count - 1, errors.level))
    return ((root**2).sum(axis=1) + bias**2)[:, None], factor
