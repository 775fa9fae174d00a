"""Do the data lie in the operator's null space? A restricted likelihood ratio test of λ = ∞.

Under the model the statistic depends on neither σ nor the null-space coefficients, so simulating
it from pure noise gives an exact p-value (Crainiceanu and Ruppert, 2004).
"""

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
from lfda.learning.parameters import Bounds, learn
from lfda.learning.ranking import fit_with
from lfda.progress import counted
from lfda.samples import Array, Group
from lfda.selection.criteria import Case
from lfda.smoothing.model import Model
from lfda.smoothing.request import Request, prepare
from lfda.smoothing.run import checked_case, run, settled
from lfda.smoothing.tuning import Knobs, tune
from lfda.smoothing.unpenalized import FreeColumns

_CELLS = 4_000_000


@dataclass(frozen=True)
class ModelCheck:
    """A small `pvalue` says that the data depart from the null space by more than noise.

    `fit` is the smooth fit, and `fit.applied(t)` shows where Lx departs from the model.
    """

    statistic: float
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
            f"The data {verdict} the null space of {self.fit.operator:.6}.",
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
    statistics = _statistics(null, tested, simulations, np.random.default_rng(rng))
    pvalue = float(np.mean(statistics >= statistics[0] - 1e-9))
    return ModelCheck(
        float(statistics[0]),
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

    def null_fit(point: Array, group: Group) -> Array:
        case = estimate.surface.model(point).case(group)
        return case.evidence.solve(np.full(case.y.shape[1], np.inf)).fitted + (group.y - case.y)

    tested = []
    for group in groups:
        shifts = 1e-3 * np.diag(estimate.steps)[: len(estimate.values)]
        slopes = np.array(
            [
                null_fit(estimate.point + s, group) - null_fit(estimate.point - s, group)
                for s in shifts
            ]
        )
        for j in range(len(group.curves)):
            one = group.only(np.array([j]))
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


def _statistics(
    request: Request, tested: list[tuple[Model, Group]], count: int, rng: np.random.Generator
) -> Array:
    """The statistic of the data, then of each simulation; all on one lattice, so they compare."""
    cases = [checked_case(request, model, group) for model, group in tested]
    if any(case.problem.n <= case.problem.nullity + 1 for case in cases):
        raise DataError("there are too few points beyond the null space's dimension to test it")
    reach = np.array([case.problem.reach for case in cases])
    rhos = np.append(np.linspace(reach.min() - 2, reach.max() + 3, 23), 700)
    knobs = Knobs.of(request, tested[0][0], request.groups)
    settings = np.linspace(knobs.grids[0][0], 3, 21)[:, None] if knobs.grids else np.empty((1, 0))
    total = np.zeros((len(settings), count + 1, len(rhos)))
    for (model, group), case in zip(tested, cases, strict=True):
        problems = [knobs.set(model, setting).problem(group) for setting in settings]
        k, size = case.y.shape[1], max(1, _CELLS // case.y.size)
        for start in counted([-1, *range(0, count, size)], "Simulating", request.progress):
            number = 1 if start < 0 else min(size, count - start)
            y = (
                case.y
                if start < 0
                else case.problem.noise.colour(rng.standard_normal((len(case.y), number * k)))
            )
            for table, problem in zip(total, problems, strict=True):
                drawn = Case(problem, group, y)
                values = drawn.reml(*drawn.scores(rhos, np.arange(y.shape[1])))
                if start < 0:
                    values[np.setdiff1d(np.arange(k), case.misfits)] = 0
                table[start + 1 : start + 1 + number] += values.reshape(number, k, -1).sum(axis=1)
    return np.asarray(total[:, :, -1].min(axis=0) - total.min(axis=(0, 2)))
