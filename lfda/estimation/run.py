"""From a model and its batches to fitted parts: what is pooled first, then each batch's own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lfda.batches import Batches, InMemory
from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.errors import DataError, blame
from lfda.estimation.default import decide, decide_pooled
from lfda.estimation.estimates import Estimate, Limits
from lfda.estimation.explanations import (
    Explanations,
    PooledExplanations,
    recast,
    residual_pattern,
    z_of,
)
from lfda.estimation.lam_search import Choice, choose, lams_for_df
from lfda.estimation.panels import Panel, Pool
from lfda.estimation.parts import Part
from lfda.estimation.posterior import Nodes, posterior
from lfda.estimation.reweighting import Estimator, gathered, reweighted
from lfda.estimation.settings_search import search
from lfda.estimation.shaping import shaped
from lfda.estimation.working import started
from lfda.model.assembly import Model
from lfda.model.cases import Case, cases
from lfda.model.family import SymbolicFamily
from lfda.model.losses import Loss
from lfda.model.request import Bounds, Request
from lfda.model.settings import KINDS, Settings
from lfda.model.terms import Term
from lfda.solvers.contract import Solution
from lfda.solvers.statespace.exact import ExactProblem

_SOUGHT = [kind for kind in KINDS if kind != "lam"]
_POOLED_ROUNDS, _POOLED_DF = 6, 0.05


def solve(request: Request, estimate: Estimate | Limits | None = None) -> Batches[Part]:
    """`estimate` is that of parameters which the settings hold already."""
    model, batches, settings = request.model, request.batches, request.settings
    squared = partial(_by_squares, model, settings, request.bounds, estimate)
    if model.loss is None:
        return squared(batches)
    if not (settings.pooled and settings.free()):
        return batches.through(
            partial(_under_loss, model.loss, partial(_in_memory, squared)), "Smoothing"
        )
    working, last = batches.through(partial(_first_working, model.loss)), np.full(1, np.inf)
    for _ in range(_POOLED_ROUNDS):
        one = squared(working).map(lambda part: part.only(np.zeros(1, np.intp)))[0]
        one = replace(one, estimate=getattr(one.estimate, "limits", one.estimate), constrain=None)
        parts = batches.through(partial(_under_loss, model.loss, partial(_refit, one)), "Smoothing")
        if abs(one.df - last) < _POOLED_DF:
            break
        working, last = parts.through(lambda part: [part.observed]), one.df
    return parts


def _in_memory(squared: Callable[[Any], Batches[Part]], observed: Observations) -> list[Part]:
    return squared(InMemory([observed])).map(lambda part: part)


def _under_loss(loss: Loss, estimate: Estimator, raw: Observations) -> list[Part]:
    return reweighted(loss, raw, estimate, _refit, smooth_mean)


def _first_working(loss: Loss, raw: Observations) -> list[Observations]:
    working, x = started(loss, raw)
    return [working.data(x, working.information(x)).compacted()]


def _refit(part: Part, observed: Observations) -> list[Part]:
    """With a part's settings. It has these curves among its own, or one that stands for all."""
    choice, parts = part.choice, []
    for case in cases(part.model, part.settings, observed):
        curves = case.observed.curves
        places = np.searchsorted(part.observed.curves, curves) * (len(part.lams) > 1)
        own = Choice(*(one[places] for one in choice))
        case = replace(case, settings=replace(part.settings, lam=own.lam[None], curves=curves))
        parts += _parts(own, part.estimate, case, nodes=part.pooled_nodes, retune=False)
    return parts


def smooth_mean(positive: Observations) -> Array:
    """Of values whose spread goes with their mean, as that of squares does."""
    terms, loss = {"": Term(1)}, Loss("variance")
    family = SymbolicFamily(list(terms.values()), positive.domain, {})
    settings = Settings.given(np.nan, "reml")
    squared = partial(_by_squares, Model(terms, family, positive.domain), settings, None, None)
    plain = replace(positive, times=positive.phases, by_row={})
    parts = _under_loss(loss, partial(_in_memory, squared), plain)
    return gathered(parts, positive, lambda part: np.exp(part.fitted))


def _by_squares(
    model: Model,
    settings: Settings,
    bounds: Bounds,
    estimate: Estimate | Limits | None,
    batches: Batches[Observations],
) -> Batches[Part]:
    if settings.pooled.intersection(free := settings.free(_SOUGHT)):
        found, pooled_estimate = search(model, batches, settings, bounds)
        own = {kind: getattr(settings, kind) for kind in free if kind not in settings.pooled}
        if settings.open_noise and "lam" not in settings.pooled:
            own |= {"correlation": settings.correlation, "open_noise": True}
        settings = replace(found, **own)
        if pooled_estimate and "parameters" in settings.pooled:
            estimate = pooled_estimate.limits  # no batch could work them out from its own data
    if settings.free(_SOUGHT) or settings.ratios.shape[1] > 1:
        each = partial(_fit_alone, model, settings, bounds, estimate)
        return batches.through(Observations.singly).through(each, "Smoothing")
    if "lam" not in settings.pooled or not settings.free(["lam"]):
        return batches.through(partial(_fit_batch, model, settings, estimate), "Smoothing")
    built = batches.through(partial(cases, model, settings, check=True))
    if settings.criterion != "auto":
        return built.through(partial(_parts, _choose(Pool(built), settings), estimate), "Smoothing")
    curves = PooledExplanations(built)
    choice, (z,), _ = decide_pooled(curves, settings.open_noise, z_of(settings))
    nodes = posterior(curves, choice, z, model.noise == "auto")
    return curves.at(z).through(partial(_parts, choice, estimate, nodes=nodes), "Smoothing")


def _fit_alone(
    model: Model,
    settings: Settings,
    bounds: Bounds,
    estimate: Estimate | Limits | None,
    observed: Observations,
) -> list[Part]:
    model, settings = model.within(observed.domain), settings.only(observed.curves)
    try:
        settings, own = search(model, InMemory([observed]), settings, bounds)
    except DataError as error:
        blame(error, observed.curves)
        raise
    return _fit_batch(model, settings, own or estimate, observed)


def _fit_batch(
    model: Model, settings: Settings, estimate: Estimate | Limits | None, observed: Observations
) -> list[Part]:
    parts = []
    for case in cases(model, settings.only(observed.curves), observed, check=True):
        if not settings.free(["lam"]):
            given = Choice.given(settings.only(case.observed.curves).lam[0])
            parts += _parts(given, estimate, case)
        elif settings.criterion == "auto":
            parts += by_default(case, estimate)
        else:
            parts += _parts(_choose_for(case), estimate, case)
    return parts


def by_default(case: Case, estimate: Estimate | Limits | None = None) -> list[Part]:
    """Each curve's fit under ``lam="auto"``; those with one correlation are solved together."""
    first, z = choose(Panel(case), "reml"), z_of(case.settings)
    solution = case.evidence.solve(first.lam)
    seen = residual_pattern(case, solution.fitted)
    choice, found, _ = decide(Explanations(case), first, seen, case.settings.open_noise, z)
    if np.array_equal(choice.lam, first.lam) and not np.count_nonzero(found != z):
        return _parts(choice, estimate, case, solution)
    parts = []
    for own in np.unique(found).tolist():
        (rows,) = (found == own).nonzero()
        parts += _parts(Choice(*(one[rows] for one in choice)), estimate, recast(case, own, rows))
    return parts


def _choose_for(case: Case) -> Choice:
    try:
        return _choose(Panel(case), case.settings)
    except DataError as error:
        for one in [] if case.observed.shared else case.observed.alike():  # which is at fault?
            _choose_for(replace(case, problem=case.model.problem(one, case.settings)))
        blame(error, case.observed.curves)
        raise


def _choose(panel: Panel, settings: Settings) -> Choice:
    if settings.df is None:
        return choose(panel, settings.criterion)
    return Choice.given(lams_for_df(panel, settings.df))


def _parts(
    choice: Choice,
    estimate: Estimate | Limits | None,
    case: Case,
    solution: Solution | None = None,
    nodes: list[Nodes] | None = None,
    retune: bool = True,
) -> list[Part]:
    observed, problem, settings = case.observed, case.problem, case.settings
    if len(choice.lam) < len(observed.curves):
        choice = Choice(*(one.repeat(len(observed.curves)) for one in choice))
    if settings.free(["lam"]):
        settings = replace(settings, lam=choice.lam[None], curves=observed.curves)
    part = Part(case.model, observed, settings.only(observed.curves), choice, estimate, nodes)
    part.knowing(solution=solution or case.evidence.solve(choice.lam), nullity=problem.nullity)
    if case.y is not observed.y:
        part.knowing(fitted=part.solution.fitted + (observed.y - case.y))
    if isinstance(problem, ExactProblem):
        part.knowing(outline=problem.unloaded())
    if not case.model.shapes:
        return [part]
    return [one for alike in part.alike() for one in shaped(alike, retune)]
