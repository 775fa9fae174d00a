"""What both solvers need to know of an operator before they start."""

import math
from typing import Any

import numpy as np

from lfda.errors import DataError, OperatorError
from lfda.operators.numeric import NumericOperator
from lfda.samples import Array

_MAX_LOG_LAM = 600


def distinct_times(t: Array, nullity: int) -> Array:
    rising = t[1:] > t[:-1]
    distinct = t if rising.all() else t[np.append(True, rising)]
    if len(distinct) < max(nullity, 1):
        raise DataError(
            f"this operator needs at least {max(nullity, 1)} distinct times with data, "
            f"but there {'is' if len(distinct) == 1 else 'are'} {len(distinct)}"
        )
    return distinct


def log_lam_range(
    operator: NumericOperator, times: Array, weight: float, period: float | None
) -> tuple[float, float]:
    """The ln λ at which the roughest and the smoothest wave over distinct times is halved.

    A wave of frequency ω is halved where λ|L(iω)|² equals the weight per unit of time.
    """
    span = period or times[-1] - times[0] or 1.0
    stride = len(times) // 200 + 1
    gaps = np.sort(times[1::stride] - times[:-1:stride]) if len(times) > 1 else np.array([span])
    gap = gaps[len(gaps) // 2]
    log_density = math.log(weight * len(times) / span)
    if operator.is_power:
        leading = math.log(abs(operator.coefficients[-1]))  # type: ignore[index]
        rough, gentle = (
            leading + operator.order * math.log(math.pi / width) for width in (gap, span)
        )
    else:
        places = times[:1] if operator.constant is not None else times[:: len(times) // 8 + 1]
        roots = (
            operator.roots[None]
            if operator.constant is not None
            else np.linalg.eigvals(operator.companion(places))
        )
        leadings = np.log(np.abs(operator(places)[:, -1]))
        rough = (leadings + np.log(np.hypot(np.abs(roots), math.pi / gap)).sum(axis=1)).max()
        distances = np.abs(1j * roots.imag[:, :, None] - roots[:, None, :])
        gentle = (leadings[:, None] + np.log(np.hypot(distances, math.pi / span)).sum(axis=2)).min()
        if period and operator.constant is not None:
            sizes, null = _harmonic_sizes(operator, period)
            gentle = math.log(sizes[~null].min())
    low, high = math.log(weight / gap) - 2 * rough, log_density - 2 * gentle
    if not -_MAX_LOG_LAM < min(low, high) <= max(low, high) < _MAX_LOG_LAM:
        raise DataError("λ would be beyond floating point in these units: rescale t or the weights")
    return min(low, high), max(low, high)


def _harmonic_sizes(operator: NumericOperator, period: float) -> tuple[Array, Any]:
    """|L(iω)| at the harmonics of the period that lie near a root, and which of them are roots."""
    nearest = np.round(operator.roots.imag * period / (2 * math.pi))
    harmonics = np.unique(nearest[:, None] + np.arange(-1, 2))
    powers = (2j * math.pi / period * harmonics[:, None]) ** np.arange(operator.order + 1)
    sizes = np.abs(powers @ operator.constant)
    return sizes, sizes <= 1e-13 * (np.abs(powers) @ np.abs(operator(np.zeros(()))))


def periodic_nullity(operator: NumericOperator, start: float, period: float) -> int:
    """How many independent solutions of Lx = 0 have this period."""
    if operator.constant is not None:
        return int(_harmonic_sizes(operator, period)[1].sum())
    times = start + period * np.linspace(0.013, 0.987, 17)
    beta = operator(times)
    if (np.abs(operator(times + period) - beta) > 1e-8 * np.abs(beta).max(axis=0)).any():
        raise OperatorError(
            f"with period={period:g} the operator's coefficients must have that period"
        )
    scale = (period / (1 + period * operator.rates(times).max())) ** np.arange(operator.order)
    around = operator.flow(start, np.array([start + period]))[0] * scale[:, None] / scale
    return int((np.linalg.svd(around - np.eye(operator.order), compute_uv=False) < 1e-9).sum())
