"""What is learned from all the curves at once: their mean, and the variance at each time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from lfda.batches import Batches
from lfda.data.observations import Observations
from lfda.data.samples import phases
from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.estimation.parts import Part
from lfda.estimation.run import smooth_mean, solve
from lfda.model.request import Request, prepare
from lfda.model.terms import Term
from lfda.operators.operator import D


def settled(request: Request) -> Request:
    """With the mean curve in its model and the weights by time in its data, if it asks for them."""
    if any(term.toward_mean for term in request.model.terms):
        request = _with_mean(request)
    return _with_weights_by_time(request) if request.model.noise == "by_time" else request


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


def _trial(request: Request) -> Batches[Part]:
    """A pooled fit without shapes or an adaptive weight."""
    model, settings = request.model, request.settings
    own = settings.lam.size * settings.ratios.shape[1] > 1
    settings = replace(settings if own else settings.pooling(), adaptive=np.empty((0, 1)))
    return solve(request.changed(model=model.without_shapes(), settings=settings))


def _one_curve(term: Term, t: Array, y: Array, w: Array) -> Part:
    return solve(prepare(t, y, term, w=w, noise=None)).map(lambda part: part)[0]


def _totals(batches: Batches[Any], summands: Callable[[Any], list[Any]], at: str) -> Array:
    """The distinct times, then the sum of each summand over the curves at each of them."""

    def of_batch(item: Any) -> Array:
        observed, *values = summands(item)
        *tables, real = np.broadcast_arrays(getattr(observed, at), *values, observed.weights > 0)
        return _by_time(np.array([table[real] for table in tables]))

    return _by_time(np.concatenate(batches.map(of_batch), axis=1))


def _by_time(table: Array) -> Array:
    times, which = np.unique(table[0], return_inverse=True)
    return np.array([times, *(np.bincount(which, row, len(times)) for row in table[1:])])


def _with_mean(request: Request) -> Request:
    """The mean has far less noise than any one curve, so it gets a λ of its own and two more
    orders, which spares it most of the bias at the ends."""
    if request.labels.samples.count < 2:
        raise DataError(Option('forcing="mean"'), " learns from many curves, and needs at least 2")
    term = next(term for term in request.model.terms if term.toward_mean)
    times, total, weight, squares, count = _totals(request.batches, _weighted_values, "times")
    operator = term.operator.order if term.operator.parameters else term.operator
    distinct = len(np.unique(phases(times, times[0], term.period) if term.period else times))
    if not (term.basis or term.operator.parameters) and distinct > term.operator.order + 6:
        operator = D**2 * operator
    alone = Term(operator, period=term.period, basis=term.basis)
    # Where curves are missing, the average jumps with who is left; their own departures mend that.
    curves = sum(request.batches.map(lambda batch: len(batch.curves)))
    balanced = np.allclose(count * squares / weight**2, 1)
    for turn in range(1 if balanced and not (count % curves).any() else 4):
        if turn:
            _, total = _totals(_trial(request), _less_departures, "times")
        mean = MeanCurve(_one_curve(alone, times, total / weight, weight))
        request = request.changed(model=replace(request.model, mean=mean))
    return request


def _weighted_values(batch: Observations) -> list[Any]:
    return [batch, batch.weights * batch.y, batch.weights, batch.weights**2, 1]


def _less_departures(part: Part) -> list[Any]:
    batch, mean = part.observed, part.model.mean
    assert mean
    return [batch, batch.weights * (part.residuals + batch.read(mean)[:, 0])]


def _with_weights_by_time(request: Request) -> Request:
    """Fit, weight each time by the inverse of its residual variance, and repeat."""
    samples, model = request.labels.samples, request.model
    places = phases(samples.t, model.extent[0], model.period) if model.period else samples.t
    for _ in range(5):
        totals = _totals(_trial(request), _spreads, "phases")
        times, squares, freedom, log_weights, count = totals[:, totals[-1] > 0]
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
    trend = _one_curve(Term(1), times, logs, precision)
    excess = max(float(np.nan_to_num(trend.sigma[0])) ** 2 - 1, 0) / precision.mean()
    return np.asarray(
        trend.fitted[:, 0] + excess / (excess + 1 / precision) * trend.residuals[:, 0]
    )
