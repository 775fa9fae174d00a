"""What many curves can tell that one cannot: their mean, and the variance at each time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from lfda.errors import DataError
from lfda.fit.parts import Part
from lfda.operators.operator import D
from lfda.samples import Array, Group
from lfda.selection.search import Panel, choose
from lfda.smoothing.forcing import MeanCurve
from lfda.smoothing.model import Model
from lfda.smoothing.request import Request
from lfda.solvers.chain import Term

Fitter = Callable[[Request], list[Part]]


def _one_curve(model: Model, t: Array, y: Array, w: Array) -> Part:
    case = model.case(Group(np.arange(len(t)), np.zeros(1, np.intp), t, y[:, None], w))
    choice = choose(Panel(case), "auto")
    return Part(case, choice.lam, case.evidence.solve(choice.lam), choice.by_gcv)


def _totals(times: Array, terms: list[tuple[Array, Array]]) -> Array:
    """Sums by time, over each group's curves."""
    return np.sum(
        [np.bincount(np.searchsorted(times, t), values, len(times)) for t, values in terms], axis=0
    )


def _require_curves(request: Request, least: int, option: str) -> None:
    if request.labels.samples.count < least:
        raise DataError(f"{option} learns from many curves, and needs at least {least}")


def mean_curve(request: Request, fit: Fitter) -> MeanCurve:
    """The mean has far less noise than any one curve, so it gets a λ of its own and two more
    orders, which spares it most of the bias at the ends."""
    _require_curves(request, 2, 'forcing="mean"')
    model, groups = request.model, request.groups
    times = np.unique(np.concatenate([group.t for group in groups]))
    weights = [group.point_weights for group in groups]
    total = _totals(times, [(g.t, w * len(g.curves)) for g, w in zip(groups, weights, strict=True)])
    alone = Model(model.terms[:1], times, model.period, model.basis, workers=model.workers)
    if (
        model.basis is None
        and not request.parameters
        and len(times) > model.terms[0].operator.order + 6
    ):
        (operator,) = request.description.operators.values()
        alone = alone.with_operators([(D**2 * operator).numeric()])
    terms = [(g.t, w * g.y.sum(axis=1)) for g, w in zip(groups, weights, strict=True)]
    mean = MeanCurve(_one_curve(alone, times, _totals(times, terms) / total, total))
    # Where curves are missing, the average jumps with who is left; their own departures mend that.
    for _ in range(3 if len(groups) > 1 else 0):
        parts = fit(replace(request, model=replace(model, offset=mean)))
        terms = [
            (
                p.case.group.t,
                p.case.group.point_weights * (p.case.group.y - p.solution.fitted).sum(axis=1),
            )
            for p in parts
        ]
        mean = MeanCurve(_one_curve(alone, times, _totals(times, terms) / total, total))
    return mean


def with_weights_by_time(request: Request, fit: Fitter) -> Request:
    """Fit, weight each time by the inverse of its residual variance, and repeat."""
    _require_curves(request, 3, 'noise="by_time"')
    samples = request.labels.samples
    for _ in range(5):
        parts = [part for part in fit(request) if np.all(part.sse > part.case.rounding)]
        if not parts:
            break
        times = np.unique(np.concatenate([part.case.group.t for part in parts]))
        groups = [part.case.group for part in parts]
        squares = _totals(
            times,
            [
                (g.t, g.point_weights * (p.residuals**2).sum(axis=1))
                for g, p in zip(groups, parts, strict=True)
            ],
        )
        freedom = _totals(
            times, [(g.t, p.slack.sum(axis=1)) for g, p in zip(groups, parts, strict=True)]
        )
        known = np.ones(len(samples.t)) if samples.w is None else samples.w
        base = _totals(times, [(g.t, np.log(g.point_weights)) for g in groups]) / _totals(
            times, [(g.t, np.ones(len(g.t))) for g in groups]
        )
        logs = _steadied(times, np.log(squares / freedom + 1e-300) - base, freedom) + base
        factor = np.exp(-np.interp(samples.phases(request.model.period), times, logs))
        weights = known * (factor[:, None] if samples.own_weights else factor)
        samples = replace(samples, w=weights / weights[weights > 0].mean())
        request = request.with_samples(samples)
    return request


def _steadied(times: Array, logs: Array, freedom: Array) -> Array:
    """Log variances shrunk toward a smooth curve, by as much as their own noise explains."""
    half = np.maximum(freedom, 0.5) / 2
    logs, precision = (
        logs + np.log(half) - scipy.special.digamma(half),
        1 / scipy.special.polygamma(1, half),
    )
    trend = _one_curve(Model((Term(D.numeric()),), times), times, logs, precision)
    excess = max(float(np.nan_to_num(trend.sigma[0])) ** 2 - 1, 0) / precision.mean()
    return np.asarray(
        trend.fitted[:, 0] + excess / (excess + 1 / precision) * trend.residuals[:, 0]
    )
