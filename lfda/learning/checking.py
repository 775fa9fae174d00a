"""Do the data lie in the operator's null space?"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np

from lfda.errors import DataError
from lfda.fit.result import Fit
from lfda.learning.estimates import Estimate
from lfda.learning.null_distribution import simulated_test
from lfda.learning.parameters import Bounds, check_bounds, learn
from lfda.learning.ranking import fit_with
from lfda.samples import Array, Group, as_generator
from lfda.smoothing.model import Model
from lfda.smoothing.request import Request, prepare
from lfda.smoothing.run import run, settled
from lfda.smoothing.tuning import tune
from lfda.smoothing.unpenalized import FreeColumns
from lfda.solvers.contract import null_fit


@dataclass(frozen=True)
class ModelCheck:
    """A small `pvalue` says that the data depart from the null space by more than noise.

    `fit` is the smooth fit, and `fit.applied(t)` shows where Lx departs from the model.
    """

    model: str
    """The model in words."""
    statistic: float
    """The restricted likelihood ratio. The p-value also heeds fast departures that it misses."""
    pvalue: float
    simulations: int
    parameters: dict[str, float]
    """Estimated under the model."""
    caveats: tuple[str, ...]
    """Why the p-value is only approximate; empty if it is exact."""
    _fit: Callable[[], Fit]

    @property
    def exact(self) -> bool:
        """Is the p-value free of any approximation?"""
        return not self.caveats

    @cached_property
    def fit(self) -> Fit:
        """The fit with λ free."""
        return self._fit()

    def summary(self) -> str:
        """The verdict in words."""
        verdict = (
            "reject the model: they depart from" if self.pvalue <= 0.05 else "are consistent with"
        )
        least = " (the least possible)" * (self.pvalue * (self.simulations + 1) < 1.5)
        lines = [
            f"The data {verdict} {self.model}.",
            f"Likelihood ratio {self.statistic:.4g}, p = {self.pvalue:.3g}{least}, "
            f"from {self.simulations} simulations.",
            *(
                f"{name} = {value:.6g}, estimated under the model"
                for name, value in self.parameters.items()
            ),
            *(f"The p-value is approximate: {caveat}." for caveat in self.caveats),
        ]
        return "\n".join(lines)

    __repr__ = summary


def check_model(
    t: Any,
    y: Any,
    L: Any,
    rng: Any = None,
    *,
    simulations: int = 1999,
    bounds: Bounds = None,
    **options: Any,
) -> ModelCheck:
    """Test whether every curve solves Lx = 0 (or Lx = u) but for noise.

    `rng` is a seed or a numpy generator. The options are those of `smooth` that state the model,
    such as `w`, `noise`, `period`, `unpenalized` and `forcing`.
    """
    for name in {"lam", "df", "folds", "shape", "adaptive"} & options.keys():
        raise DataError(f"check_model cannot take {name}=; it tests λ = ∞ against all other λ")
    if not (isinstance(simulations, Integral) and 19 <= simulations <= 10**6):
        raise DataError(
            f"simulations must be a whole number from 19 to 1000000, not {simulations!r}"
        )
    request = prepare(t, y, L, **options | {"pooled": True})
    if len(request.model.terms) > 1 or isinstance(request.description.forcing, str):
        raise DataError(
            'check_model tests one operator: multiply the terms, and leave out forcing="mean"'
        )
    check_bounds(bounds, [request])
    null = settled(replace(request, lam=math.inf), learn if request.parameters else None)
    estimate, refit = None, partial(run, request)
    if request.parameters:
        model, estimate = learn(null, null.groups, bounds)
        refit = partial(fit_with, request, estimate)
    else:
        model = tune(null, null.model, null.groups)
    tested = (
        _linearised(model, null.groups, estimate)
        if estimate
        else [(model, group) for group in null.groups]
    )
    statistic, pvalue = simulated_test(null, tested, simulations, as_generator(rng))
    (operator,) = request.description.operators.values()
    forcing = request.description.forcing
    named = (
        f"the null space of {operator:.6}"
        if forcing is None
        else f"the solutions of ({operator:.6})x = {forcing}"
    )
    return ModelCheck(
        named,
        statistic,
        pvalue,
        simulations,
        estimate.values if estimate else {},
        _caveats(request),
        refit,
    )


def _caveats(request: Request) -> tuple[str, ...]:
    noise = {
        "ar1": "the errors were simulated with their estimated correlation",
        "by_time": "it treats the weights by time as known",
    }.get(request.description.noise or "")
    estimated = (
        "it allows for the estimated parameters to first order" if request.parameters else None
    )
    return tuple(filter(None, (estimated, noise)))


def _linearised(
    model: Model, groups: Sequence[Group], estimate: Estimate
) -> list[tuple[Model, Group]]:
    """Each curve's model, with the fit's slope in each parameter as an unpenalized covariate."""

    def fitted_at(point: Array, group: Group) -> Array:
        case = estimate.surface.model(point).case(group)
        return null_fit(case.problem, case.y).fitted + (group.y - case.y)

    tested = []
    for group in groups:
        shifts = 1e-3 * np.diag(estimate.steps)[: len(estimate.values)]
        slopes = np.array(
            [
                fitted_at(estimate.point + s, group) - fitted_at(estimate.point - s, group)
                for s in shifts
            ]
        )
        for j, one in enumerate(group.singly()):
            rows = one.first_rows
            own = (
                model.free.at_rows(rows, model.times[rows])
                if model.free
                else np.zeros((len(rows), 0))
            )
            columns = np.zeros((len(model.times), own.shape[1] + len(slopes)))
            columns[rows] = np.append(own, slopes[:, :, j].T, axis=1)
            tested.append((replace(model, free=FreeColumns(None, columns)), one))
    return tested
