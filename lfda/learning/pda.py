"""Principal differential analysis: the operator that comes nearest to annihilating the curves."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from statistics import NormalDist
from typing import Any

import numpy as np
import sympy as sp

from lfda.bases.basis import Basis
from lfda.data import frames
from lfda.data.times import Clock, as_times
from lfda.data.values import Array
from lfda.errors import DataError
from lfda.estimation.parts import Part
from lfda.learning.coupling import CoupledPDA, coupled
from lfda.operators.expressions import exact
from lfda.operators.expressions import t as variable
from lfda.operators.operator import Operator
from lfda.quadrature import gauss_on, within
from lfda.results.bands import Spread
from lfda.results.fit import Fit
from lfda.results.populations import PopulationFit
from lfda.results.systems import SystemFit
from lfda.results.uncertainty import Errors, Uncertainty
from lfda.solvers.probes import Probe, Readings
from lfda.spelling import printable

_ENOUGH_CURVES = 5


@dataclass(frozen=True, repr=False)
class PDA(frames.Tabular):
    """L = D^m + Σ β_j(t) D^j. `r2` is the share of ∫(D^m x)² that the lower derivatives explain."""

    order: int
    basis: Basis | None
    coefficients: Array
    """A row for each β_j: its coefficients in the basis, or its one value."""
    covariance: Array
    r2: float
    clock: Clock = Clock()  # noqa: RUF009
    time: Any = None
    """What the times are called."""

    def beta(self, t: Any = 0) -> Array:
        """β_0 … β_(m−1) along a last axis."""
        return _shapes(self.basis, as_times(t)) @ self.coefficients.T

    def se(self, t: Any = 0) -> Array:
        """The standard errors of `beta`: from the spread between curves if there are five or more,
        and otherwise from the noise in the data. Neither allows for the bias of smoothing."""
        shapes, size = _shapes(self.basis, as_times(t)), self.coefficients.shape[1]
        blocks = np.einsum("jajb->jab", self.covariance.reshape(self.order, size, self.order, size))
        return np.asarray(np.sqrt(np.einsum("...a,jab,...b->...j", shapes, blocks, shapes)))

    @cached_property
    def operator(self) -> Operator:
        return Operator([*(_expression(self.basis, row) for row in self.coefficients), 1])

    def to_frame(self, t: Any = None) -> Any:
        """A row for each coefficient β_nu, with 95% limits; if they vary, at t or 101 times."""
        if t is None:
            t = np.linspace(*self.basis.domain, 101) if self.basis else np.zeros(1)
        t = np.ravel(t)
        found = Spread.about(
            self.beta(t).T.ravel(), self.se(t).T.ravel() ** 2, NormalDist().inv_cdf(0.975)
        )
        times = [("t", np.tile(t, self.order))] if self.basis else []
        return frames.frame(
            [("nu", np.arange(self.order).repeat(len(t))), *times, *found._asdict().items()]
        )

    def __repr__(self) -> str:
        if self.basis:
            return printable(
                f"PDA of order {self.order}, coefficients in {self.basis}; R² = {self.r2:.4f}"
            )
        terms = (
            f"β{j} = {b:.6g} ± {e:.2g}"
            for j, (b, e) in enumerate(zip(self.beta(), self.se(), strict=True))
        )
        return printable(f"PDA of order {self.order}: {', '.join(terms)}; R² = {self.r2:.4f}")


def _shapes(basis: Basis | None, t: Array) -> Array:
    return np.ones((*t.shape, 1)) if basis is None else basis(t)


def _expression(basis: Basis | None, coefficients: Array) -> sp.Expr:
    if basis is None:
        return exact(float(coefficients[0]))
    if basis.degree is None:
        (piece,) = basis.pieces()
        return sp.Add(
            *(exact(float(coefficients[j])) * function for j, function in piece.functions)
        )
    # Powers of t itself would cancel, so each piece is a series about its middle.
    breaks, _ = basis.resolution()
    middles = (breaks[1:] + breaks[:-1]) / 2
    series = np.array(
        [basis(middles, k) @ coefficients / math.factorial(k) for k in range(basis.degree + 1)]
    )
    pieces = [
        (
            sp.Add(*(exact(c) * (variable - exact(middle)) ** k for k, c in enumerate(terms))),
            variable <= exact(end),
        )
        for terms, middle, end in zip(
            series.T.tolist(), middles.tolist(), breaks[1:].tolist(), strict=True
        )
    ]
    return sp.Piecewise(*pieces, (exact(float(basis(breaks[-1]) @ coefficients)), True))


class _Regression:
    """−D^m x on the lower derivatives times the basis, for one part's curves, at Gauss nodes."""

    def __init__(self, part: Part, order: int, basis: Basis | None, period: float | None) -> None:
        times = part.observed.t
        start, end = times[0], times[0] + period if period else times[-1]
        if basis:
            start, end = max(start, basis.domain[0]), min(end, basis.domain[1])
            if start >= end:
                raise DataError(
                    f"the basis's domain {basis.domain} does not overlap a curve's times"
                )
        breaks, count = part.pieces(start, end)
        own, degree = basis.resolution() if basis else (breaks, 0)
        starts, offsets, self.weights = gauss_on(
            within(np.append(breaks, own), start, end), 2 * count + degree
        )
        self.part, self.t = part, starts + offsets
        self.shapes = _shapes(basis, self.t)
        self.derivatives = np.array([part(self.t, nu) for nu in range(order + 1)])

    def moments(self) -> Array:
        """∫ D^j x D^k x φ_a φ_b summed over the curves, with φ = 1 for j = m."""
        products = (
            np.einsum("jgc,kgc->gjk", self.derivatives, self.derivatives)
            * self.weights[:, None, None]
        )
        m, size = len(self.derivatives) - 1, self.shapes.shape[1]
        shapes = [self.shapes] * m + [np.ones((len(self.t), 1))]
        blocks = [
            [shapes[j].T @ (products[:, j, k, None] * shapes[k]) for k in range(m + 1)]
            for j in range(m + 1)
        ]
        return np.block(blocks).reshape(m * size + 1, -1)

    def images(self, coefficients: Array) -> tuple[Array, Array]:
        """β_0 … β_m at the nodes, and Lx."""
        betas = np.append(coefficients @ self.shapes.T, np.ones((1, len(self.t))), axis=0)
        return betas, np.einsum("jg,jgc->gc", betas, self.derivatives)

    def scores(self, coefficients: Array) -> Array:
        """Each curve's share of the normal equations."""
        weighted = self.weights[:, None] * self.images(coefficients)[1]
        return np.concatenate(
            [self.shapes.T @ (lower * weighted) for lower in self.derivatives[:-1]]
        )

    def noise_covariance(self, coefficients: Array) -> Array:
        """Of the normal equations, to first order in the errors of the data."""
        shifts = [
            np.subtract(*(self._for(part).scores(coefficients).sum(axis=1) for part in pair)) / 2
            for pair in self.part.neighbours()
        ]
        return self._direct_covariance(coefficients) + sum(
            np.outer(shift, shift) for shift in shifts
        )

    def _for(self, part: Part) -> "_Regression":
        other = copy.copy(self)
        other.derivatives = np.array([part(self.t, nu) for nu in range(len(self.derivatives))])
        return other

    def _direct_covariance(self, coefficients: Array) -> Array:
        (betas, images), part, m = self.images(coefficients), self.part, len(coefficients)
        total, problem = np.zeros((coefficients.size,) * 2), part.case().problem
        for curve, lam in enumerate(part.lams):
            loads = (
                np.einsum("ng,jg->njg", betas, self.derivatives[:-1, :, curve])
                + np.eye(m + 1, m)[:, :, None] * images[:, curve]
            )
            loads = (loads[:, :, None] * self.weights * self.shapes.T).reshape(
                m + 1, coefficients.size, -1
            )
            nu, owner, node = np.nonzero(loads)
            weights = {"weight": loads[nu, owner, node], "owner": owner}
            probe = replace(Probe.at(self.t[node], nu), **weights, count=coefficients.size)
            uncertainty = Uncertainty(problem, lam, Errors("sampling", 0.95, None))
            total += uncertainty.covariance(Readings.of(probe)) * part.sigma[curve] ** 2
        return total


def pda(fit: Any, order: int | None = None, basis: Basis | None = None) -> PDA | CoupledPDA:
    """The monic operator of this order that minimises Σ ∫(Lx)² over the fitted curves.

    Its coefficients are constants, or functions in `basis`. The curves should be smoothed with an
    operator of order at least `order` + 2, so that their derivatives are reliable. That is 2
    unless it is given.

    A dict of curves by name gives the linear system that couples them, by default of order 1.
    """
    if isinstance(fit, SystemFit):
        fit = fit.components
    if isinstance(fit, Mapping):
        if basis is not None:
            raise DataError("the coefficients of coupled curves are constants, so give no basis")
        return coupled(fit, 1 if order is None else order)
    order = 2 if order is None else order
    if not isinstance(fit, Fit) or not (basis is None or isinstance(basis, Basis)):
        raise DataError("pda takes the result of smooth and, for varying coefficients, a basis")
    if not (isinstance(order, Integral) and 1 <= order <= 12):
        raise DataError(f"order must be a whole number from 1 to 12, not {order!r}")
    if fit.model.link and fit.linear is not fit:
        raise DataError("under a link, pda learns the operator of fit.linear; pass that")
    if isinstance(fit, PopulationFit):
        raise DataError("pda needs each curve's own derivatives; smooth dense curves for it")
    parts = fit.parts
    if not fit.has_posterior(order - 1):
        smoothness = min(term.operator.order for term in fit.model.terms)
        raise DataError(
            f"curves smoothed with an operator of order {smoothness} have no reliable derivative "
            f"{order}; smooth with order {order + 2}"
        )
    regressions = [_Regression(part, order, basis, fit.period) for part in parts]
    moments = np.sum([regression.moments() for regression in regressions], axis=0)
    scale = np.sqrt(np.diag(moments))
    balanced = moments / np.outer(scale, scale) if scale.all() else 0 * moments
    if not np.linalg.eigvalsh(balanced[:-1, :-1]).min() > 1e-13:
        raise DataError(
            f"these curves do not determine an operator of order {order}: their derivatives are "
            "zero or dependent. Lower the order, use a smaller basis, or smooth with a higher order"
        )
    inverse = np.linalg.inv(balanced[:-1, :-1]) / np.outer(scale[:-1], scale[:-1])
    coefficients = -(inverse @ moments[:-1, -1]).reshape(order, -1)
    count = sum(len(part.lams) for part in parts)
    if count >= _ENOUGH_CURVES:
        scores = np.concatenate(
            [regression.scores(coefficients) for regression in regressions], axis=1
        )
        spread = scores @ scores.T * count / (count - 1)
    else:
        spread = np.sum(
            [regression.noise_covariance(coefficients) for regression in regressions], axis=0
        )
    r2 = -coefficients.ravel() @ moments[:-1, -1] / moments[-1, -1]
    covariance = inverse @ spread @ inverse
    return PDA(
        int(order),
        basis,
        coefficients,
        covariance,
        float(r2),
        fit.samples.clock,
        fit.labels.titles.time,
    )
