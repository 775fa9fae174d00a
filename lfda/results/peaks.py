"""The highest points and the roots of curves."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lfda.data.values import Array
from lfda.operators.expressions import Domain
from lfda.results import summands
from lfda.results.bands import Band, Features, Spread, dated
from lfda.results.pieces import Pieces
from lfda.results.uncertainty import Errors
from lfda.results.views import Points

if TYPE_CHECKING:
    from lfda.results.curves import Curve

_GRID = 201
_SHARPER = (10.0, 3.0)
"""What λ is divided by to see the bias of the height, and that of the slope."""
_TINY = 1e-300


@dataclass(frozen=True, repr=False)
class Peak(Features):
    """The highest point of each curve, or the lowest."""

    time: Band
    height: Band


def _pieces(curve: "Curve", domain: Domain) -> Pieces:
    return Pieces.of(lambda t: summands.values(curve.summands, Points(t)), *curve.pieces(*domain))


def roots(curve: "Curve", level: float, domain: Domain) -> Array:
    """Of a single curve. The ends count, unless the penalty itself makes it zero there."""
    start, end = domain
    nu = max(one.view.nu for one in curve.summands)
    plain = [one.changed(-min(k for _, k in one.view.weights)) for one in curve.summands]
    size = sum(np.abs(one.values(Points(np.linspace(start, end, 9)))).max() for one in plain)
    inner, ends = _pieces(curve, domain).crossings(level, 1e-13 * size / (end - start) ** nu)
    if curve.period and len(ends) == 2 and np.isclose(end - start, curve.period):
        ends = ends[:1]
    return np.union1d(inner, ends) if curve.has_posterior(0) or curve.period else inner


def peak(curve: "Curve", domain: Domain | None, sign: int, level: float) -> Peak:
    found = np.full((2, 4, len(curve.names)), np.nan)
    for curves, block in curve.blocks():
        found[..., curves] = _highest(block * sign, domain, level)
    time, height = Spread(*found[0]), Spread(*found[1])
    if sign < 0:
        height = Spread(-height.estimate, height.se, -height.upper, -height.lower)
    how = level, _kind(curve), curve.labels
    return Peak(dated(time, *how), Band.per_curve(height, *how))


def _kind(curve: "Curve") -> str:
    return "posterior" if curve.has_posterior(0) else "sampling"


def _highest(curve: "Curve", given: Domain | None, level: float) -> Array:
    """The time and the height, as spreads, of curves that share their times."""
    period = None if given else curve.period
    domain = given or curve.domain(one_period=True)
    pieces = _pieces(curve, domain)
    times, heights = np.transpose([pieces.highest(j) for j in range(len(curve.names))])
    grid = np.unique([*pieces.breaks, *np.linspace(*domain, _GRID), *times[times == times]])
    value, slope = (_banded(curve, nu, grid, level) for nu in (0, 1))
    found = np.full((2, 4, len(times)), np.nan)
    for j in np.flatnonzero(times == times):
        top, own = np.searchsorted(grid, times[j]), value.each(lambda table: table[:, j])  # noqa: B023
        margin = _implausibility(own, slope.each(lambda table: table[:, j]), top)  # noqa: B023
        low, high = _hull(*_about(grid, margin, top, period))
        factor = (own.upper - own.lower)[top] / max(own.se[top], _TINY)
        lower, upper = own.lower[top], own.upper[margin <= 1].max()
        found[0, :, j] = times[j], (high - low) / max(factor, 1), low, high
        found[1, :, j] = heights[j], own.se[top], min(lower, heights[j]), max(upper, heights[j])
    found[:, 1:, np.isnan(value.se).all(axis=0)] = np.nan
    return found


def _banded(curve: "Curve", nu: int, grid: Array, level: float) -> Spread:
    """Limits that hold even at a peak. The bias of smoothing is largest just there, so they reach
    out further by as much as a smaller λ moves the estimate. For the slope they start from sampling
    limits, as posterior ones make the time's twice as wide as they need be."""
    terms, points = [one.changed(nu) for one in curve.summands], Points(grid)
    errors = Errors("sampling" if nu else _kind(curve), level, of_the_truth=True)
    found = summands.spread(terms, points, errors).each(np.asarray)
    shift = np.asarray(summands.values(terms, points, _SHARPER[nu])) - found.estimate
    return found._replace(
        lower=found.lower + np.minimum(shift, 0), upper=found.upper + np.maximum(shift, 0)
    )


def _implausibility(value: Spread, slope: Spread, top: Any) -> Array:
    """At most 1 where the peak could be: the slope may be 0, and the curve may be as high."""
    reach = np.where(slope.estimate > 0, slope.estimate - slope.lower, slope.upper - slope.estimate)
    tilt = np.abs(slope.estimate) / np.maximum(reach, 1e-12 * np.abs(slope.estimate) + _TINY)
    heights = np.pad(value.estimate, 1, constant_values=-np.inf)
    tilt[(heights[1:-1] >= heights[:-2]) & (heights[1:-1] >= heights[2:])] = 0
    room = np.hypot(value.upper - value.estimate, (value.estimate - value.lower)[top])
    drop = value.estimate[top] - value.estimate
    margin = np.maximum(tilt, drop / np.maximum(room, 1e-12 * np.abs(drop) + _TINY))
    margin[top] = 0
    return np.asarray(margin)


def _about(grid: Array, margin: Array, top: Any, period: float | None) -> tuple[Array, Array]:
    """A period is turned so that the peak lies in its middle."""
    if not period:
        return grid, margin
    turned = (grid[1:-1] - grid[top] + period / 2) % period + grid[top] - period / 2
    order = np.argsort(turned := np.append(turned, grid[top]))
    return turned[order], np.append(margin[1:-1], 0)[order]


def _hull(grid: Array, margin: Array) -> tuple[float, float]:
    """The first and the last time at which the margin is 1."""
    first, last = np.flatnonzero(margin <= 1)[[0, -1]]
    pairs = [first, max(first - 1, 0)], [last, min(last + 1, len(grid) - 1)]
    low, high = (float(np.interp(1, margin[pair], grid[pair])) for pair in pairs)
    return low, high
