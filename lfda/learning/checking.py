"""Do the data lie in the operator's null space?"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np

from lfda.data import frames
from lfda.data.observations import Observations
from lfda.data.values import Array, as_generator
from lfda.errors import DataError, Option
from lfda.estimation.across_curves import settled
from lfda.estimation.estimates import Estimate
from lfda.estimation.objective import Objective
from lfda.estimation.odes.courses import runs
from lfda.estimation.run import solve
from lfda.estimation.settings_search import grids, search, with_free_correlation
from lfda.learning.null_distribution import simulated_test
from lfda.learning.ranking import fit_with
from lfda.learning.system_scores import likelihood_ratios
from lfda.model.assembly import Model
from lfda.model.cases import Case, cases
from lfda.model.request import Bounds, Request, check_bounds, prepare
from lfda.model.settings import Settings
from lfda.model.system_request import SystemRequest, as_system, prepare_system
from lfda.model.unpenalized import Covariates
from lfda.results.fit import Fit
from lfda.results.systems import SystemFit
from lfda.solvers.contract import null_fit


@dataclass(frozen=True)
class ModelCheck(frames.Tabular):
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
        return self._fit().completed()

    def to_frame(self) -> Any:
        """One row, with a column for each parameter too."""
        own = {
            name: getattr(self, name)
            for name in ("model", "statistic", "pvalue", "simulations", "exact")
        }
        return frames.frame(
            (name, [value]) for name, value in [*self.parameters.items(), *own.items()]
        )

    def _caption(self) -> str:
        return self.summary()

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
        raise DataError(
            "check_model cannot take ", Option(f"{name}="), "; it tests λ = ∞ against all other λ"
        )
    if not (isinstance(simulations, Integral) and 19 <= simulations <= 10**6):
        raise DataError(
            Option("simulations"),
            f" must be a whole number from 19 to 1000000, not {simulations!r}",
        )
    options |= {"pooled": True, "bounds": bounds}
    if system := as_system(L, y, options.get("inputs")):
        return _of_system(prepare_system(t, y, system, **options), simulations, as_generator(rng))
    request = prepare(t, y, L, **options)
    term, *others = request.model.terms
    if others or term.toward_mean or term.shape or term.adaptive:
        raise DataError(
            "check_model tests one plain operator: multiply the terms, and leave out ",
            Option('forcing="mean"'),
        )
    if (
        request.model.sigma[0]
        or request.model.constraints
        or "widths" in request.labels.samples.by_row
    ):
        raise DataError(
            "check_model takes values at points, and neither ",
            Option("sigma="),
            " nor ",
            Option("constraints="),
        )
    check_bounds(bounds, request.model.family.names)
    with request.labels.naming_curves():
        null = settled(request.changed(settings=request.settings.with_lam(math.inf)))
        if null.settings.open_noise and _chance_of_correlation(request) > 0.5:
            null = null.changed(settings=with_free_correlation(null.settings))
        model = null.model
        settings, estimate = search(model, null.batches, null.settings, bounds)
        tested = [
            case for group in null.groups for case in _tested(model, settings, group, estimate)
        ]
    correlations = [
        grid.values if null.settings.open_noise else np.linspace(grid.values[0], 3, 21)
        for grid in grids(Objective(model, null.batches, null.settings))
    ]
    draws = simulations, as_generator(rng), request.progress
    statistic, pvalue = simulated_test(tested, correlations, *draws)
    operator, forcing = term.operator, term.forcing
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
        _caveats(null),
        partial(_refit, request, estimate),
    )


def _of_system(given: SystemRequest, simulations: int, rng: np.random.Generator) -> ModelCheck:
    system, own_noise = given.model.system, given.own_noise and given.model.noise is not None
    (run,) = runs(replace(given, lams=np.full(len(given.lams), np.inf), own_noise=own_noise))
    ratios = likelihood_ratios(run, np.isnan(given.lams), simulations, rng, given.request.progress)
    caveats = {
        "the equations are linearised about their fit": run.names or not system.is_linear,
        "it treats each state's noise as known": run.tuner.states,
        "it takes the errors for independent": given.model.noise,
    }
    return ModelCheck(
        f"the solutions of {system:.6}",
        float(ratios[0]),
        float(np.mean(ratios >= ratios[0] - 1e-9)),
        simulations,
        dict(zip(run.names, run.guess.parameters.tolist(), strict=True)),
        tuple(filter(caveats.get, caveats)),
        partial(SystemFit.fitting, given),
    )


def _chance_of_correlation(request: Request) -> float:
    """With λ free, so that a departure from the model need not pass for noise."""
    nodes, *_ = solve(settled(request)).map(lambda part: part.nodes)
    plain = [(one.z, float(one.weights[0].sum())) for one in nodes if not one.white]
    return sum(share for z, share in plain if z) / sum(share for _, share in plain) if plain else 1


def _caveats(request: Request) -> tuple[str, ...]:
    noise = "it treats the weights by time as known" * (request.model.noise == "by_time")
    if request.settings.correlation.size:
        noise = "the errors were simulated with their estimated correlation"
    estimated = (
        "it allows for the estimated parameters to first order"
        if request.settings.parameters.size
        else None
    )
    return tuple(filter(None, (estimated, noise)))


def _refit(request: Request, estimate: Estimate | None) -> Fit:
    return fit_with(settled(request), estimate)


def _tested(
    model: Model, settings: Settings, group: Observations, estimate: Estimate | None
) -> list[Case]:
    """With parameters, the fit's slope in each becomes an unpenalized covariate of each curve."""
    if estimate is None:
        return cases(model, settings, group, check=True)

    def fitted_at(point: Array) -> Array:
        (case,) = cases(model, estimate.objective.settings.filled(point), group)
        return null_fit(case.problem, case.y).fitted + (group.y - case.y)

    shifts = 1e-3 * np.diag(estimate.steps)[: len(estimate.values)]
    slopes = [fitted_at(estimate.point + s) - fitted_at(estimate.point - s) for s in shifts]
    columns = np.stack(slopes, axis=1)
    if free := model.bound(settings).unpenalized:
        own = free.at_data(group).repeat(len(group.curves), axis=2)
        columns = np.append(own, columns, axis=1)
    linear = replace(model, unpenalized=Covariates(columns.shape[1]))
    curves = replace(group, by_row={"covariates": columns}).singly()
    return [case for one in curves for case in cases(linear, settings, one, check=True)]
