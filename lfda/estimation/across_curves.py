"""What is learned from all the curves at once: their mean, and the variance at each time."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from lfda.batches import Batches
from lfda.data.observations import Observations
from lfda.data.samples import phases
from lfda.data.values import Array
from lfda.estimation.mean_curve import mean_curve
from lfda.estimation.parts import Part
from lfda.estimation.run import smooth_mean, solve
from lfda.estimation.totals import one_curve, totals
from lfda.model.request import Request
from lfda.model.terms import Term


def settled(request: Request) -> Request:
    """With the mean curve in its model and the weights by time in its data, if it asks for them."""
    if any(term.toward_mean for term in request.model.terms):
        request = request.changed(model=replace(request.model, mean=mean_curve(request)))
    return _with_weights_by_time(request) if request.model.noise == "by_time" else request


def _trial(request: Request) -> Batches[Part]:
    """A pooled fit without shapes or an adaptive weight."""
    model, settings = request.model, request.settings
    own = settings.lam.size * settings.ratios.shape[1] > 1
    settings = replace(settings if own else settings.pooling(), adaptive=np.empty((0, 1)))
    return solve(request.changed(model=model.without_shapes(), settings=settings))


def _with_weights_by_time(request: Request) -> Request:
    """Fit, weight each time by the inverse of its residual variance, and repeat."""
    samples, model = request.labels.samples, request.model
    places = phases(samples.t, model.extent[0], model.period) if model.period else samples.t
    for _ in range(5):
        sums = totals(_trial(request), _spreads, "phases")
        times, squares, freedom, log_weights, count = sums[:, sums[-1] > 0]
        if not len(times):
            break
        base = log_weights / count
        steadied = _steadied if samples.count > 2 else _smoothed
        logs = steadied(times, np.log(squares / freedom + 1e-300) - base, freedom) + base
        factor = np.exp(-np.interp(places, times, logs))
        weights = (1 if samples.w is None else samples.w) * (
            factor[:, None] if samples.own_weights else factor
        )
        samples = replace(samples, w=weights / float(weights.sum() / (weights > 0).sum()))
        request = replace(request, labels=replace(request.labels, samples=samples))
    return request


def _spreads(part: Part) -> list[Any]:
    """A curve that is fitted exactly has no say."""
    batch = part.observed
    counts = part.sse > batch.rounding
    logs = np.log(np.where(batch.weights, batch.weights, 1))
    summands = batch.weights * part.residuals**2, part.slack, logs, 1
    return [batch, *(counts * summand for summand in summands)]


def _smoothed(times: Array, logs: Array, freedom: Array) -> Array:
    """A square or two say too little of one time, and their logarithms waste much of that."""
    squares = np.exp(logs - logs.max())[:, None]
    means = smooth_mean(Observations.of(times, squares, np.maximum(freedom, 1e-3) / 2))
    return np.asarray(np.log(means[:, 0]) + logs.max())


def _steadied(times: Array, logs: Array, freedom: Array) -> Array:
    """Log variances shrunk toward a smooth curve, by as much as their own noise explains."""
    half = np.maximum(freedom, 0.5) / 2
    logs, precision = (
        logs + np.log(half) - scipy.special.digamma(half),
        1 / scipy.special.polygamma(1, half),
    )
    trend = one_curve(Term(1), times, logs, precision)
    excess = max(float(np.nan_to_num(trend.sigma[0])) ** 2 - 1, 0) / precision.mean()
    return np.asarray(
        trend.fitted[:, 0] + excess / (excess + 1 / precision) * trend.residuals[:, 0]
    )
