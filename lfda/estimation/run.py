"""From a model and its batches to fitted parts: what is pooled first, then each batch's own."""

from dataclasses import replace
from functools import partial

from lfda.batches import Batches, InMemory
from lfda.data.observations import Observations
from lfda.errors import DataError, blame
from lfda.estimation.estimates import Estimate, Limits
from lfda.estimation.lam_search import Choice, choose, lams_for_df
from lfda.estimation.panels import Panel, Pool
from lfda.estimation.parts import Part
from lfda.estimation.settings_search import search
from lfda.estimation.shaping import shaped
from lfda.model.assembly import Model
from lfda.model.cases import Case, cases
from lfda.model.request import Bounds, Request
from lfda.model.settings import KINDS, Settings
from lfda.solvers.statespace.exact import ExactProblem

_SOUGHT = [kind for kind in KINDS if kind != "lam"]


def solve(request: Request, estimate: Estimate | Limits | None = None) -> Batches[Part]:
    """`estimate` is that of parameters which the settings hold already."""
    model, batches, settings = request.model, request.batches, request.settings
    if settings.pooled.intersection(free := settings.free(_SOUGHT)):
        found, pooled_estimate = search(model, batches, settings, request.bounds)
        own = {kind: getattr(settings, kind) for kind in free if kind not in settings.pooled}
        settings = replace(found, **own)
        if pooled_estimate and "parameters" in settings.pooled:
            estimate = pooled_estimate.limits  # no batch could work them out from its own data
    if settings.free(_SOUGHT) or settings.ratios.shape[1] > 1:
        each = partial(_fit_alone, model, settings, request.bounds, estimate)
        return batches.through(Observations.singly).through(each, "Smoothing")
    if "lam" not in settings.pooled or not settings.free(["lam"]):
        return batches.through(partial(_fit_batch, model, settings, estimate), "Smoothing")
    built = batches.through(partial(cases, model, settings, check=True))
    return built.through(partial(_parts, _choose(Pool(built), settings), estimate), "Smoothing")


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
            choice = Choice.given(settings.only(case.observed.curves).lam[0])
        else:
            choice = _choose_for(case)
        parts += _parts(choice, estimate, case)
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


def _parts(choice: Choice, estimate: Estimate | Limits | None, case: Case) -> list[Part]:
    observed, problem, settings = case.observed, case.problem, case.settings
    if len(choice.lam) < len(observed.curves):
        choice = Choice(*(one.repeat(len(observed.curves)) for one in choice))
    if settings.free(["lam"]):
        settings = replace(settings, lam=choice.lam[None], curves=observed.curves)
    part = Part(case.model, observed, settings.only(observed.curves), choice, estimate)
    part.knowing(solution=case.evidence.solve(choice.lam), nullity=problem.nullity)
    if case.y is not observed.y:
        part.knowing(fitted=part.solution.fitted + (observed.y - case.y))
    if isinstance(problem, ExactProblem):
        part.knowing(outline=problem.unloaded())
    if not case.model.shapes:
        return [part]
    return [one for alike in part.alike() for one in shaped(alike)]
