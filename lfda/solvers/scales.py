"""What both solvers need to know of an operator before they start."""

import math
from typing import Any

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.errors import DataError, OperatorError, Option
from lfda.operators.numeric import NumericOperator

_MAX_LOG_LAM = 600


def check_enough(observed: Observations, nullity: int) -> None:
    least, needed = int(observed.distinct.min()), max(nullity, 1)
    if least < needed:
        raise DataError(
            f"this operator needs at least {needed} distinct times with data, "
            f"but there {'is' if least == 1 else 'are'} {least}"
        )


def log_lam_range(operator: NumericOperator, observed: Observations, period: float | None) -> Array:
    """For each design, the ln λ at which the roughest and the smoothest wave is halved.

    A wave of frequency ω is halved where λ|L(iω)|² equals the weight per unit of time.
    """
    t = observed.phases
    widths = np.empty((2, len(observed.n)))
    widths[0], widths[1] = observed.gap, period or t[-1] - t[0]
    if not widths.all():
        widths = np.where(widths, widths, period or 1.0)
    frequencies = math.pi / widths
    if operator.is_power:
        leading = math.log(abs(operator.coefficients[-1]))  # type: ignore[index]
        sizes = leading + operator.order * np.log(frequencies)
    else:
        sizes = _log_sizes(operator, observed, frequencies[..., None])
        if period and operator.constant is not None:
            harmonics, null = _harmonic_sizes(operator, period)
            sizes[1] = math.log(harmonics[~null].min())
    widths[0] *= observed.distinct
    ends = np.log(observed.total_weight / widths) - 2 * sizes
    ends.sort(axis=0)
    if not np.abs(ends).max() < _MAX_LOG_LAM:
        raise DataError("λ would be beyond floating point in these units: rescale t or the weights")
    return ends


def _log_sizes(operator: NumericOperator, observed: Observations, frequencies: Array) -> Array:
    """ln |L| at its largest for the rough frequency, and at its least for the gentle one."""
    if operator.constant is not None:
        roots, leadings = operator.roots[None, None], math.log(abs(operator.constant[-1]))
    else:
        rows = np.minimum(np.arange(8)[:, None] * (observed.n // 8 + 1), observed.n - 1)
        places = np.take_along_axis(observed.phases, rows, 0)
        roots = np.linalg.eigvals(operator.companion(places))
        leadings = np.log(np.abs(operator(places)[..., -1]))
    rough = leadings + np.log(np.hypot(np.abs(roots), frequencies[0])).sum(axis=-1)
    distances = np.abs(1j * roots.imag[..., None] - roots[..., None, :])
    gentle = np.log(np.hypot(distances, frequencies[1, ..., None])).sum(axis=-1).min(axis=-1)
    return np.array([rough.max(axis=0), (leadings + gentle).min(axis=0)])


def _harmonics(operator: NumericOperator, period: float) -> Any:
    """The powers of iω, at the harmonics of the period that lie near a root."""
    nearest = np.round(operator.roots.imag * period / (2 * math.pi))
    harmonics = np.unique(nearest[:, None] + np.arange(-1, 2))
    return (2j * math.pi / period * harmonics[:, None]) ** np.arange(operator.order + 1)


def _harmonic_sizes(operator: NumericOperator, period: float) -> tuple[Array, Any]:
    """|L(iω)| at those harmonics, and which of them are roots."""
    powers = _harmonics(operator, period)
    sizes = np.abs(powers @ operator.constant)
    return sizes, sizes <= 1e-13 * (np.abs(powers) @ np.abs(operator(np.zeros(()))))


def periodic_states(operator: NumericOperator, start: float, period: float) -> Array:
    """A column for each independent solution of Lx = 0 with this period: its state at `start`."""
    if operator.constant is not None:
        states = _harmonics(operator, period)[_harmonic_sizes(operator, period)[1], :-1]
        return np.asarray(states.real + states.imag).T
    times = start + period * np.linspace(0.013, 0.987, 17)
    beta = operator(times)
    if (np.abs(operator(times + period) - beta) > 1e-8 * np.abs(beta).max(axis=0)).any():
        raise OperatorError(
            "with ",
            Option(f"period={period:g}"),
            " the operator's coefficients must have that period",
        )
    scale = (period / (1 + period * operator.rates(times).max())) ** np.arange(operator.order)
    around = operator.flow(start, np.array([start + period]))[0] * scale[:, None] / scale
    _, sizes, directions = np.linalg.svd(around - np.eye(operator.order))
    return np.asarray(directions[sizes < 1e-9] / scale).T
