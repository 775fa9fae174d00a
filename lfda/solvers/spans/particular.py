"""Forcing as an offset: if Lp is as near to u as can be, the fit is p plus the fit of y − p."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import scipy

from lfda.bases.basis import Basis
from lfda.bases.bspline import BSplineBasis
from lfda.data.values import Array, as_numbers, fold
from lfda.errors import DataError, Option
from lfda.operators.expressions import Domain
from lfda.operators.fundamental import free_rows
from lfda.operators.numeric import Functions, NumericOperator
from lfda.penalties.assembler import penalty_rows
from lfda.quadrature import gauss_on, repeated, resolve, subdivide, within
from lfda.solvers.spans.banded import Rows, Triangle, extent

_DEGREE = 11
"""Of Lp on each piece."""
_MAX_PIECES = 50_000
_SPIKE = 64
"""The half-width, in samples, of the widest feature that counts as a spike."""


class Offset(Protocol):
    """A known curve that a term is shrunk toward: one whose Lx is nearest to the forcing."""

    @property
    def penalty(self) -> float: ...

    @property
    def coefficients(self) -> Array: ...

    def __call__(self, t: Array, nu: int) -> Array:
        """One column."""

    def misfit(self, t: Array) -> Array:
        """Lp − u, where no curve p can meet the forcing."""

    def pieces(self, start: float, end: float) -> tuple[Array, int]: ...


@dataclass(frozen=True)
class PlainFunction:
    """A Python function of t, with the places of its steps."""

    function: Callable[[Array], Any]
    steps: Array = field(default_factory=lambda: np.empty(0))
    option: str = "forcing"

    def breaks(self, domain: Domain) -> Array:
        return self.steps

    def with_steps(self, t: Array) -> "PlainFunction":
        """Bisect every change between these times that dwarfs a neighbouring one. The times
        about a spike are breaks too."""
        values = self(t)[:, 0]
        changes = np.abs(np.diff(values)) / np.diff(t)
        beside = np.minimum(np.append(changes[1:], np.inf), np.append(np.inf, changes[:-1]))
        cells = np.flatnonzero(changes > 4 * beside + 1e-12 * np.abs(values).max() / np.diff(t))
        left, right, low, high = t[cells], t[cells + 1], values[cells], values[cells + 1]
        jump = np.abs(high - low)
        for _ in range(60 if len(cells) else 0):
            middle = (left + right) / 2
            value = self(middle)[:, 0]
            later = np.abs(value - low) < np.abs(high - value)
            left, right, low, high = np.where(
                later, [middle, right, value, high], [left, middle, low, value]
            )
        bends = np.abs(np.diff(np.diff(values) / np.diff(t)))
        around = np.maximum(np.roll(bends, _SPIKE), np.roll(bends, -_SPIKE))
        floor = 1e-9 * np.abs(values).max() / np.minimum(np.diff(t)[1:], np.diff(t)[:-1])
        steps, spikes = (
            right[np.abs(high - low) > 1e-3 * jump],
            t[1:-1][bends > 1e3 * around + floor],
        )
        return replace(self, steps=np.append(steps, spikes))

    def __call__(self, t: Array) -> Array:
        try:
            values = as_numbers(self.function(t.ravel()), self.option)
        except (TypeError, ValueError) as error:
            raise DataError(
                Option(self.option), f" must work on an array of times, as np.where does: {error}"
            ) from error
        if values.shape not in ((), (t.size,)) or not np.isfinite(values).all():
            raise DataError(
                Option(self.option), " must give one finite number for each time in an array"
            )
        return (values * np.ones(t.size)).reshape(*t.shape, 1)


Forcing = Functions | PlainFunction


class Particular:
    """The p that minimises ∫(Lp − u)², with a column for each u.

    Without a basis it is a spline of such high order that the equation holds to rounding.
    """

    def __init__(
        self,
        operator: NumericOperator,
        u: Forcing,
        domain: Domain,
        period: float | None,
        basis: Basis | None,
    ) -> None:
        self.operator, self.u, self.domain, self.period, self.exact = (
            operator,
            u,
            domain,
            period,
            basis is None,
        )
        breaks = _cells(operator, u, domain)
        self.basis = basis or _fine_basis(breaks, operator.order, period)
        own, degree = self.basis.resolution()
        rule = gauss_on(
            within(np.append(own, self._folded(breaks)), *self.basis.domain),
            max(degree, _DEGREE) + (2 if operator.constant is not None else 8),
        )
        nodes, roots = rule[0] + rule[1], np.sqrt(rule[2])[:, None]
        # A faint ridge picks the smallest p of those that differ by a null function.
        faint = (
            (1e-6 if self.exact else 1e-9)
            * np.abs(operator(nodes[:1])[0, -1])
            * (math.pi / (domain[1] - domain[0])) ** operator.order
        )
        ridge = self.basis.design(rule[0], 0, rule[1]).multiply(faint * roots)
        rows = scipy.sparse.vstack([penalty_rows(operator, self.basis, rule), ridge], format="csr")
        sides = roots * u(fold(nodes, domain[0], period) if period else nodes)
        wrapped, banded = self.basis.wrapped, self.basis.size - self.basis.wrapped
        rows = rows[:, np.roll(np.arange(self.basis.size), -wrapped)] if wrapped else rows
        laid = Rows.of(rows, banded, extent(rows[:, :banded].tocsr())[1].max())
        dense = np.append(laid.dense, np.append(sides, 0 * sides, axis=0), axis=1)
        triangle = Triangle.of(Rows(laid.start, laid.band, dense), banded, wrapped)
        self.coefficients = np.roll(triangle.solve(triangle.sides), wrapped, axis=0)
        self.penalty = float(triangle.leftover[0]) if basis or period else 0.0

    def _folded(self, t: Array) -> Array:
        return fold(t, self.basis.domain[0], self.period) if self.period else t

    def __call__(self, t: Array, nu: int) -> Array:
        if not self.exact or self.period:
            return self._within(self.basis.inside(self._folded(t)), nu)
        start, end = self.domain
        values = self._within(np.clip(t, start, end), nu)
        for edge, beyond in ((start, t < start), (end, t > end)):
            if beyond.any():
                values[beyond] = self._continued(edge, t[beyond], nu)
        return values

    def misfit(self, t: Array) -> Array:
        if self.exact and not self.period:
            return np.zeros((len(t), 1))
        terms = (beta[:, None] * self(t, nu) for nu, beta in enumerate(self.operator(t).T))
        return np.asarray(
            sum(terms) - self.u(fold(t, self.domain[0], self.period) if self.period else t)
        )

    def _within(self, t: Array, nu: int) -> Array:
        return np.asarray(self.basis.design(t, nu) @ self.coefficients)

    def _continued(self, edge: float, t: Array, nu: int) -> Array:
        """Along Lp = u: another solution out there, plus the null function that joins the two."""
        span = (min(edge, t.min()), max(edge, t.max()))
        outer, at = Particular(self.operator, self.u, span, None, None), np.array([edge])
        jump = np.concatenate(
            [self._within(at, k) - outer(at, k) for k in range(self.operator.order)]
        )
        return outer(t, nu) + free_rows(self.operator, edge, t, nu) @ jump

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        breaks, degree = self.basis.resolution()
        if self.period:
            breaks = repeated(breaks, self.period, start, end)
        elif self.exact:
            breaks = np.append(breaks, _cells(self.operator, self.u, (start, end)))
        return within(breaks, start, end), degree // 2 + 1


def _cells(operator: NumericOperator, u: Forcing, domain: Domain) -> Array:
    known = np.concatenate([u.breaks(domain), operator.breaks(domain), np.linspace(*domain, 5)])
    breaks = resolve(
        lambda t: np.append(u(t), operator(t), axis=-1), within(known, *domain), _DEGREE
    )
    widths = np.diff(breaks)
    counts = np.ceil(operator.rates(breaks[:-1] + widths / 2) * widths)
    if counts.sum() > _MAX_PIECES:
        raise DataError(
            f"with forcing, the range of t may be at most {_MAX_PIECES} "
            "of the operator's time constants"
        )
    graded = operator.constant is not None and counts.max() > _DEGREE + 2
    extra = _graded(breaks, operator.roots) if graded else subdivide(breaks, counts)
    breaks = np.union1d(breaks, extra)
    # Halving toward a step leaves slivers, of which one break is enough.
    keep = np.diff(breaks, prepend=-np.inf) > 1e-9 * (domain[1] - domain[0])
    shares = np.abs(u(breaks[:-1] + np.diff(breaks) / 2)) * np.diff(breaks)[:, None]
    if (shares[~keep[1:]].sum(axis=0) > 1e-6 * shares.sum(axis=0)).any():
        at = breaks[1:][~keep[1:]][shares[~keep[1:]].max(axis=1).argmax()]
        raise DataError(
            f"near t = {at:.10g} the ",
            Option("forcing"),
            " acts within a billionth of the range of t; widen it",
        )
    return np.append(breaks[keep][:-1], domain[1])


def _graded(breaks: Array, roots: Any) -> Array:
    """Cuts a time constant apart at the breaks, where transients start, and wider as they fade.
    The error on a piece goes as its width to the power _DEGREE + 2, times what is left of them."""
    halves, sizes = np.diff(breaks) / 2, np.abs(roots)
    depths = np.append(0, np.geomspace(1 / sizes.max(), halves.max(), 100))
    fading = np.exp(-np.abs(roots.real) * depths[:-1, None] / (_DEGREE + 2))
    density = np.fmax((sizes * fading).max(axis=1), 0.1 / halves.max())
    pieces = np.append(0, np.cumsum(density * np.diff(depths)))
    to_middle = np.interp(halves, depths, pieces)
    cuts = subdivide(np.arange(len(breaks), dtype=float), np.ceil(2 * to_middle))
    cell, share = cuts.astype(np.intp), cuts % 1
    depth = np.interp(2 * to_middle[cell] * np.minimum(share, 1 - share), pieces, depths)
    return np.where(share < 0.5, breaks[cell] + depth, breaks[cell + 1] - depth)


def _fine_basis(breaks: Array, order: int, period: float | None) -> BSplineBasis:
    """Joined in only m − 1 derivatives, so that Lp may have a step at any break."""
    if period:  # the basis wraps smoothly, so it starts in the middle of a piece
        start = (breaks[0] + breaks[1]) / 2
        breaks = np.concatenate([[start], breaks[1:], [start + period]])
    repeats = np.repeat(breaks, _DEGREE + 1)
    return BSplineBasis(breaks=repeats, order=order + _DEGREE + 1, periodic=bool(period))
