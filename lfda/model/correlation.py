"""The errors' covariance, from the weights and any AR(1) correlation."""

from typing import Any

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import MAX_DENSE_POINTS, Array
from lfda.errors import DataError, Option
from lfda.model.settings import Settings
from lfda.solvers.noise import Noise

_AR1 = Option('noise="ar1"')
_DENSE_UNASKED = 1000


def noise_of(observed: Observations, settings: Settings) -> tuple[Noise, Array | None]:
    """The noise that a solver takes itself, and the full covariance if there is more."""
    if not settings.correlation.size:
        return Noise(observed.weights), observed.covariance
    times, steps, correlation = observed.times, lags(observed), settings.correlation.item()
    if observed.phases is times or (times[1:] >= times[:-1]).all():
        links = np.where(steps > 0, _power(correlation, steps), 0)
        return Noise(observed.weights, np.pad(links, ((1, 0), (0, 0)))), None
    if len(times) > MAX_DENSE_POINTS or not observed.shared:
        raise DataError(_AR1, f" over several periods takes at most {MAX_DENSE_POINTS} points")
    apart = np.abs(times - times.T) / observed.median_lag
    scales = np.sqrt(observed.weights * observed.weights.T)
    return Noise(observed.weights), _power(correlation, apart) / scales


def can_correlate(observed: Observations) -> Any:
    """For each design: errors at the same time would be identical, and a full W says all."""
    if observed.phases is observed.times:
        distinct = observed.spacing.distinct
    else:
        distinct = np.count_nonzero(observed.lags, axis=0) + 1
    return (distinct >= np.maximum(observed.n, 3)) & (observed.covariance is None)


def may_correlate(observed: Observations) -> Any:
    """Is a correlation sought unasked? Over several periods it takes a dense matrix."""
    times = observed.times
    in_order = observed.phases is times or (times[1:] >= times[:-1]).all()
    return can_correlate(observed) & (
        in_order or (observed.shared and len(times) <= _DENSE_UNASKED)
    )


def lags(observed: Observations) -> Array:
    """The gaps between the times, in units of their median; 0 for a short curve's padding."""
    if not can_correlate(observed).all():
        raise DataError(
            _AR1,
            " needs at least 3 times, all different, as errors at the same time would "
            "be identical; average the tied points and give the averages weights",
        )
    return np.asarray(observed.lags / observed.median_lag)


def _power(correlation: float, lags: Array) -> Array:
    sign = np.cos(np.pi * np.round(lags)) if correlation < 0 else 1
    return np.asarray(sign * abs(correlation) ** lags)
