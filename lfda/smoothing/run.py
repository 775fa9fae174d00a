"""From a request to a fit."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from lfda.errors import DataError
from lfda.fit.parts import Estimates, Part, Settings
from lfda.fit.result import Fit
from lfda.operators.numeric import Functions
from lfda.progress import counted
from lfda.samples import Group
from lfda.selection.criteria import Case
from lfda.smoothing.across_curves import mean_curve, with_weights_by_time
from lfda.smoothing.adaptive import learn_weight
from lfda.smoothing.forcing import Forcing, Particular, PlainFunction
from lfda.smoothing.model import Model
from lfda.smoothing.request import Request
from lfda.smoothing.shapes import constrain
from lfda.smoothing.tuning import choose_lams, fixed_lam, tune

Learner = Callable[[Request, Sequence[Group]], tuple[Model, Estimates]]


def run(request: Request, learn: Learner | None = None) -> Fit:
    """`learn` gives the model for curves whose operator has free parameters."""
    request = settled(request, learn)
    return Fit(fit_parts(request, learn), request.labels, request.description)


def settled(request: Request, learn: Learner | None = None) -> Request:
    """The request with its forcing as an offset, and with weights by time if it asks for them."""
    description = request.description

    def trial(other: Request) -> list[Part]:
        plain = replace(description, shape=None, adaptive=False, pooled=True)
        return fit_parts(replace(other, description=plain, progress=False), learn)

    forcing = description.forcing
    if callable(forcing) and not isinstance(forcing, sp.Expr) and learn:
        raise DataError(
            "with free parameters, give forcing as text or sympy, not as a Python function"
        )
    if forcing is not None and not isinstance(forcing, str) and not learn:
        u: Forcing
        if isinstance(forcing, sp.Expr):
            u = Functions((forcing,))
        else:
            probes = np.union1d(request.model.times, np.linspace(*request.domain, 4099))
            u = PlainFunction(forcing).with_steps(probes)
        request = replace(request, model=forced(request, request.model, u))
    if isinstance(description.forcing, str):
        request = replace(request, model=replace(request.model, offset=mean_curve(request, trial)))
    return with_weights_by_time(request, trial) if description.noise == "by_time" else request


def forced(request: Request, model: Model, u: Forcing) -> Model:
    offset = Particular(model.terms[0].operator, u, request.domain, model.period, model.basis)
    return replace(model, offset=offset)


def fit_parts(request: Request, learn: Learner | None = None) -> list[Part]:
    description = request.description
    tuned = (
        learn
        or description.adaptive
        or description.noise == "ar1"
        or (description.summed and request.lam is None)
    )
    if description.pooled:
        batches = [request.groups]
    elif tuned:
        batches = [[one] for group in request.groups for one in group.singly()]
    else:
        batches = [[group] for group in request.groups]
    return [
        part
        for batch in counted(batches, "Smoothing", request.progress)
        for part in _fit_batch(request, batch, learn)
    ]


def checked_case(request: Request, model: Model, group: Group) -> Case:
    try:
        case = model.case(group)
        case.problem.check_identified(fixed_lam(request))
    except DataError as error:
        if len(request.groups) == 1:
            raise
        raise DataError(f"curve {request.labels.names[group.curves[0]]!r}: {error}") from None
    return case


def _fit_batch(request: Request, groups: Sequence[Group], learn: Learner | None) -> list[Part]:
    description, estimates = request.description, None
    if learn:
        model, estimates = learn(request, groups)
    else:
        model = tune(request, request.model, groups)
    cases = [checked_case(request, model, group) for group in groups]
    weight = (
        learn_weight(cases, request.domain_of(groups), bool(model.period), fixed_lam(request))
        if description.adaptive
        else None
    )
    if weight:
        model = model.with_weight(weight)
        cases = [model.case(group) for group in groups]
    parts: list[Part] = []
    for case, choice in zip(cases, choose_lams(request, cases), strict=True):
        settings = Settings(
            tuple(term.log_ratio for term in model.terms),
            request.lam if isinstance(request.lam, tuple) else None,
            model.correlation,
            weight,
            model.offset,
            model.free.covariates if model.free else None,
            model.unpenalized(case.group)[1],
            estimates,
        )
        part = Part(case, choice.lam, case.evidence.solve(choice.lam), choice.by_gcv, settings)
        parts += (
            constrain(part, model, description.shape, request.domain_of([case.group]))
            if description.shape
            else [part]
        )
    return parts
