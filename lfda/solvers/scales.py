"""What both solvers need to know of an operator before they start."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array, Indices
from lfda.errors import DataError, OperatorError, Option
from lfda.jit.caching import jit_in_place
from lfda.operators.numeric import NumericOperator

_MAX_LOG_LAM, _RIGID = 600, 100


def check_enough(observed: Observations, nullity: int) -> None:
    least, needed = observed.spacing.fewest_distinct, max(nullity, 1)
    if least < needed:
        raise DataError(
            f"this operator needs at least {needed} distinct times with data, "
            f"but there {'is' if least == 1 else 'are'} {least}"
        )


def log_lam_range(operator: NumericOperator, observed: Observations, period: float | None) -> Array:
    """For each design, the ln λ at which the roughest and the smoothest wave is halved.

    A wave of frequency ω is halved where λ|L(iω)|² equals the weight per unit of time.
    """
    spacing, ends, least = observed.spacing, np.empty((2, len(observed.n))), math.nan
    if operator.constant is not None:
        roots, leadings = operator.roots[None, None], operator.constant[None, -1:]
        if period:
            sizes, null = _harmonic_sizes(operator, period)
            least = math.log(sizes[~null].min())
    else:
        rows = np.minimum(np.arange(8)[:, None] * (observed.n // 8 + 1), observed.n - 1)
        places = np.take_along_axis(observed.phases, rows, 0)
        roots = np.linalg.eigvals(operator.companion(places)).astype(complex)
        leadings = operator(places)[..., -1].copy()
        # Where it is far stiffer than the gaps the curve is rigid, at any λ that matters.
        roots /= np.maximum(np.abs(roots) * spacing.gap[:, None] / _RIGID, 1)
    if not _halving(roots, leadings, least, period or 0.0, *spacing[:5], ends) < _MAX_LOG_LAM:
        raise DataError("λ would be beyond floating point in these units: rescale t or the weights")
    return ends


@jit_in_place
def _halving(
    roots: Any,
    leadings: Array,
    least: float,
    period: float,
    n: Indices,
    distinct: Indices,
    mean_weight: Array,
    spans: Array,
    gaps: Array,
    ends: Array,
) -> float:
    """Fills `ends` from the roots at some places (first axis), and gives the largest in size.

    ln |L| is taken at its most for the roughest wave and, unless it is given, at its `least` for
    the smoothest.
    """
    largest = 0.0
    for design in range(len(n)):
        span = period if period else spans[design] if spans[design] else 1.0
        gap, own = gaps[design] if gaps[design] else span, design % roots.shape[1]
        rough, gentle = -np.inf, np.inf
        for place in range(len(roots)):
            leading = high = math.log(abs(leadings[place, own]))
            for j in range(roots.shape[2]):
                root, low = roots[place, own, j], leading
                high += math.log(math.hypot(abs(root), math.pi / gap))
                for k in range(roots.shape[2]):
                    distance = abs(1j * root.imag - roots[place, own, k])
                    low += math.log(math.hypot(distance, math.pi / span))
                gentle = min(gentle, low)
            rough = max(rough, high)
        total = mean_weight[design] * n[design]
        low = math.log(total / distinct[design] / gap) - 2 * rough
        high = math.log(total / span) - 2 * (gentle if math.isnan(least) else least)
        ends[0, design], ends[1, design] = min(low, high), max(low, high)
        size = max(abs(low), abs(high))
        largest = max(largest, size) if size == size else np.inf
    return largest


@lru_cache(maxsize=4)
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
