"""A fit that is a piecewise polynomial, as one of scipy's."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.interpolate import BSpline, PPoly, make_interp_spline

from lfda.bases.bspline import BSplineBasis
from lfda.data.values import Array
from lfda.errors import DataError
from lfda.model.unpenalized import FreeFunctions
from lfda.operators.expressions import t as variable
from lfda.results.fit import Fit
from lfda.results.populations import PopulationFit
from lfda.results.systems import SystemFit

_MAX_DEGREE = 39
_MAX_COEFFICIENTS = 200_000_000
_TOLERANCE = 1e-8


@dataclass(frozen=True)
class _Pieces:
    breaks: Array
    """Each is repeated as often as it is a knot; the two ends once."""
    degree: int
    periodic: bool
    outer_degree: int | None
    """Of the polynomials that continue the fit beyond its data, if any do."""


def to_ppoly(fit: Fit) -> PPoly:
    """The fit as a `scipy.interpolate.PPoly`, with the same values in the same shape.

    It must be an exact fit with D^m, or lie in a B-spline or polynomial basis. An exact fit gains
    a piece at each end, so that it still continues along Lx = 0. A periodic fit stays periodic,
    and any other is NaN outside its basis's domain.

    >>> from lfda import smooth
    >>> round(float(to_ppoly(smooth([0, 1, 2, 3], [1, 3, 5, 7]))(10)), 9)
    21.0
    """
    pieces = _pieces(fit)
    breaks, degree = np.unique(pieces.breaks), pieces.degree
    if len(breaks) == 2 and fit.basis:  # powers of a high degree would cancel over one long piece
        breaks = _chebyshev_points(breaks, degree + 2)
    if pieces.outer_degree is not None:
        span = breaks[-1] - breaks[0]
        breaks = np.concatenate([breaks[:1] - span, breaks, breaks[-1:] + span])
    # At a break a derivative has two values, so the series are taken about the middles.
    middles, axis = (breaks[:-1] + breaks[1:]) / 2, fit.samples.axis
    series = np.array(
        [
            np.moveaxis(np.asarray(fit(middles, k)), axis, -1) / math.factorial(k)
            for k in range(degree + 1)
        ]
    )
    if pieces.outer_degree is not None:
        series[pieces.outer_degree + 1 :, ..., [0, -1]] = 0
    for lowest in range(degree):  # Horner's shift to the left ends
        for k in range(degree - 1, lowest - 1, -1):
            series[k] += (breaks[:-1] - middles) * series[k + 1]
    coefficients = np.moveaxis(series[::-1], (0, -1), (axis, axis + 1))
    beyond = "periodic" if pieces.periodic else pieces.outer_degree is not None
    return _verified(PPoly(coefficients, breaks, beyond, axis), fit, breaks)


def to_bspline(fit: Fit) -> BSpline:
    """The fit as a `scipy.interpolate.BSpline`, with the same values in the same shape.

    It takes the fits that `to_ppoly` does. Unless it is periodic it is NaN beyond the data or the
    basis's domain, where scipy would continue another curve than the fit's.
    """
    pieces, axis = _pieces(fit), fit.samples.axis
    degree, breaks = pieces.degree, pieces.breaks
    knots = np.pad(breaks, degree, "edge")
    if isinstance(fit.basis, BSplineBasis) and not fit.basis.periodic:
        return BSpline(knots, fit.coefficients, degree, False, axis)
    if len(breaks) == 2:
        sites = _chebyshev_points(breaks, degree + 1)
    else:  # interpolation at the means of the knots is well conditioned
        means = np.lib.stride_tricks.sliding_window_view(knots[1:-1], degree).mean(axis=1)
        sites = np.clip(means, breaks[0], breaks[-1])
    if not (np.diff(sites) > 0).all():
        raise DataError("some times differ only by rounding, too little for knots; use to_ppoly")
    spline = make_interp_spline(sites, fit(sites), degree, knots, axis=axis, check_finite=False)
    spline.extrapolate = "periodic" if pieces.periodic else False
    return _verified(spline, fit, np.unique(breaks))


def adds_functions(fit: Fit) -> bool:
    """Do the curves hold unpenalized functions? Covariates are no part of a curve."""
    return isinstance(fit.model.unpenalized, FreeFunctions) and bool(
        np.any(fit.unpenalized_coefficients)
    )


def _pieces(fit: Fit) -> _Pieces:
    if not isinstance(fit, Fit):
        raise DataError(f"expected the result of smooth, not a {type(fit).__name__}")
    if obstacle := _obstacle(fit):
        raise DataError(f"the fit is not a piecewise polynomial, as {obstacle}")
    if fit.basis:
        breaks, degree = fit.basis.resolution()
        breaks = fit.basis.breaks if isinstance(fit.basis, BSplineBasis) else breaks
        pieces = _Pieces(breaks, degree, fit.basis.periodic, None)
    else:
        pieces = _exact_pieces(fit)
    breaks = pieces.breaks + fit.samples.clock.offset
    if len(np.unique(breaks)) < len(np.unique(pieces.breaks)):
        raise DataError("scipy's float64 would merge these times; subtract the first from t")
    pieces = replace(pieces, breaks=breaks)
    if pieces.degree > _MAX_DEGREE:
        raise DataError(f"degree {pieces.degree} is too high for scipy; the most is {_MAX_DEGREE}")
    if len(pieces.breaks) * (pieces.degree + 1) * fit.samples.count > _MAX_COEFFICIENTS:
        raise DataError(
            f"{fit.samples.count} curves on {len(pieces.breaks)} common breaks are too many to "
            "hold; convert fewer curves, or smooth in a BSplineBasis"
        )
    return pieces


def _operators(fit: Fit) -> list[Any]:
    return list(fit.operator.values()) if isinstance(fit.operator, dict) else [fit.operator]


def _obstacle(fit: Fit) -> str | None:
    remedy = "smooth with basis=BSplineBasis(...)"
    if isinstance(fit, SystemFit):
        return "it solves a system; evaluate it on a grid"
    if fit.linear is not fit:
        return "it has a link; convert fit.linear"
    if fit.model.constraints or "widths" in fit.samples.by_row:
        return "its constraints or averages add pieces that are not converted"
    if adds_functions(fit):
        return "it has unpenalized functions; leave them out"
    if fit.basis:
        kind = type(fit.basis).__name__
        return f"it lies in a {kind}; {remedy}" if fit.basis.degree is None else None
    for L in _operators(fit):
        if any(beta != 0 for beta in L.coefficients[:-1]) or L.coefficients[-1].has(variable):
            return f"{L:.4} is not a power of D; {remedy}"
    if not fit.period and any(term.period for term in fit.model.terms):
        return f"only some of its terms repeat; {remedy}"
    if any(part.settings.adaptive.size for part in fit.parts):
        return f"its penalty is adaptive; {remedy}"
    if any(term.forcing is not None for term in fit.model.terms):
        return f"it has forcing; {remedy}"
    return None


def _exact_pieces(fit: Fit) -> _Pieces:
    orders = [L.order for L in _operators(fit)]
    if isinstance(fit, PopulationFit):
        breaks, degree = fit.model.population.columns.modes.span.basis.resolution()
        return _Pieces(breaks, degree, bool(fit.period), None if fit.period else orders[0] - 1)
    start = float(fit.samples.t.min())
    end = start + fit.period if fit.period else float(fit.samples.t.max())
    end = end if end > start else start + 1
    breaks = np.unique(np.concatenate([part.pieces(start, end)[0] for part in fit.parts]))
    degree, continuous = 2 * max(orders) - 1, 2 * min(orders) - 2
    if any(part.constrain for part in fit.parts):  # a bound on D²x costs two derivatives
        continuous = max(continuous - 2, 0)
    inner = np.repeat(breaks[1:-1], degree - continuous)
    outer_degree = None if fit.period else max(orders) - 1
    return _Pieces(np.r_[start, inner, end], degree, bool(fit.period), outer_degree)


def _chebyshev_points(ends: Array, count: int) -> Array:
    return np.asarray(np.interp(-np.cos(np.linspace(0, np.pi, count)), [-1, 1], ends))


def _verified(converted: Any, fit: Fit, breaks: Array) -> Any:
    """scipy's forms are less stable than the fit's own, and must not fail in silence."""
    times = (breaks[:-1] + np.outer([0.19, 0.93], np.diff(breaks))).ravel()
    expected = np.asarray(fit(times))
    error, size = (
        np.abs(np.where(np.isnan(expected), 0, converted(times) - expected)).max(),
        np.nanmax(np.abs(expected)),
    )
    rounding = np.spacing(np.abs(breaks).max()) * np.nanmax(np.abs(np.asarray(fit(times, 1))))
    if not error <= _TOLERANCE * size + 16 * rounding:
        raise DataError(
            f"as a {type(converted).__name__} the fit would be off by {error:.2g}; "
            "smooth in a BSplineBasis of a lower order"
        )
    return converted
