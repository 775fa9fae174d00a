"""The errors' covariance, from the weights and any AR(1) correlation."""

from typing import Any

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.model.settings import Settings
from lfda.solvers.noise import AnyNoise, FoldedNoise, FullNoise, Noise

_FEW_TIES = 0.05
_AR1 = Option('noise="ar1"')


def noise_of(observed: Observations, settings: Settings) -> AnyNoise:
    if not settings.correlation.size:
        given = observed.covariance
        return Noise(observed.weights) if given is None else FullNoise(given)
    steps, correlation = (
        (_serial_lags if settings.serial else lags)(observed),
        settings.correlation.item(),
    )
    links = np.pad(np.where(steps > 0, _power(correlation, steps), 0), ((1, 0), (0, 0)))
    if observed.in_order:
        return Noise(observed.weights, links, settings.white)
    order = observed.time_order.squeeze(1)
    return FoldedNoise(Noise(observed.weights[order], links * (np.abs(links) > 1e-16)), order)


def can_correlate(observed: Observations, tied: float = _FEW_TIES) -> Any:
    """For each design: have at most this share of its rows been `tied`? A full W says all."""
    if observed.phases is observed.times:
        distinct = observed.spacing.distinct
    else:
        distinct = np.count_nonzero(observed.lags, axis=0) + 1
    return (distinct >= np.maximum(observed.n * (1 - tied), 3)) & (observed.covariance is None)


def lags(observed: Observations) -> Array:
    """The gaps between the times, in units of their median; 0 for a short curve's padding."""
    if not can_correlate(observed, 0).all():
        raise DataError(
            _AR1,
            " needs at least 3 times, all different, as errors at the same time would "
            "be identical; average the tied points and give the averages weights",
        )
    return np.asarray(observed.lags / observed.median_lag)


def _serial_lags(observed: Observations) -> Array:
    """At least 1, as errors at close times are seldom nearly identical. Tied rows have no order,
    so they get 0, which cuts them off from their neighbours too."""
    steps = observed.lags / observed.median_lag
    tied = np.pad(
        (steps == 0) & (np.arange(1, len(steps) + 1)[:, None] < observed.n), ((1, 1), (0, 0))
    )
    return np.where((steps > 0) & ~tied[2:] & ~tied[:-2], np.maximum(steps, 1), 0)


def _power(correlation: float, lags: Array) -> Array:
    sign = np.cos(np.pi * np.round(lags)) if correlation < 0 else 1
    return np.asarray(sign * abs(correlation) ** lags)
