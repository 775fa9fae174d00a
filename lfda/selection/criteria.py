"""GCV, REML and cross-validation of some curves, over many λ at once.

With ρ = ln λ, df = nullity − d(logdet)/dρ and SSE = Q − dQ/dρ. So the forward pass of a solver
gives GCV and REML alike, by differences on a coarse lattice or from a Chebyshev window.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from lfda.samples import Array, Group, Indices
from lfda.solvers.contract import Evidence, Problem, Residuals, log_lams

WINDOW = np.linspace(-1, 1, 49)

_NODES = chebyshev.chebpts1(16)
_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, 15))
_VALUES = chebyshev.chebval(WINDOW, _SERIES)
_SLOPES = chebyshev.chebval(WINDOW, chebyshev.chebder(_SERIES))
_PAIR = 2e-3
_STENCIL = 0.07 * (np.arange(8) - 3.5)
_CENTRE, _CENTRAL_SLOPE = np.linalg.inv(np.vander(_STENCIL, increasing=True))[:2]


@dataclass(frozen=True)
class Fold:
    """A training problem with its data, and the points that it must predict."""

    problem: Problem
    y: Array
    t: Array
    held_out: Array
    weights: Array
    columns: Array | None
    """Covariates of the held-out points."""


@dataclass(frozen=True)
class Case:
    """Curves that share one problem. `y` is what is left to smooth after any forcing."""

    problem: Problem
    group: Group
    y: Array
    make_folds: Callable[[], list[Fold]] | None = None

    @cached_property
    def evidence(self) -> Evidence:
        return self.problem.given(self.y)

    @cached_property
    def folds(self) -> list[Fold] | None:
        return self.make_folds() if self.make_folds else None

    @cached_property
    def rounding(self) -> Array:
        """A sum of squares below this is rounding error."""
        y, n = self.group.y, len(self.y)
        squares = np.einsum("ij,ij->j", y, y)
        spread = np.maximum(squares - y.sum(axis=0) ** 2 / n, 0)
        return np.asarray(
            self.group.point_weights.sum() / n * (1e-23 * spread + 1e-29 * squares) + 1e-290
        )

    @cached_property
    def at_infinity(self) -> tuple[float, Array]:
        """log det T'WT in the solver's own scale, and ln SSE of the fit in the null space."""
        logdet, squares = self.scores(np.array(self.problem.limits[1:]), np.arange(self.y.shape[1]))
        return float(logdet[0]), squares[:, 0]

    @property
    def misfits(self) -> Indices:
        """The curves that do not lie in the null space."""
        return np.flatnonzero(np.exp(self.at_infinity[1]) > self.rounding)

    def scores(self, rhos: Array, curves: Indices) -> tuple[Array, Array]:
        logdet, squares = self.evidence.scores(np.exp(rhos)[None], curves[None])
        return logdet[0], np.log(np.maximum(squares[0], 1e-300))

    def df(self, lams: Array) -> Array:
        """tr S at each λ, good to about 1e-12·√n."""
        rhos = log_lams(self.problem, lams, margin=2)
        if len(lams) <= len(_NODES):
            slopes = self._logdets(rhos[:, None] + _STENCIL) @ _CENTRAL_SLOPE
        else:  # one narrow window serves all the λ in it
            centres, which = np.unique(2 * np.round(rhos / 2), return_inverse=True)
            series = chebyshev.chebder(_SERIES @ self._logdets(centres[:, None] + _NODES).T)
            slopes = chebyshev.chebval(rhos - centres[which], series[:, which], tensor=False)
        df = self.problem.nullity - slopes
        df = np.where((lams == 0) | (lams == np.inf), np.rint(df), df)
        return np.minimum(np.maximum(df, self.problem.nullity), self.problem.n)

    def _logdets(self, rhos: Array) -> Array:
        logdet, _ = self.evidence.scores(np.exp(rhos), np.zeros((len(rhos), 1), np.intp))
        return logdet - logdet[:, :1]

    def reml(self, logdet: Array, log_squares: Array) -> Array:
        """−2 ln of the restricted likelihood with σ at its best, up to a constant."""
        return (self.problem.n - self.problem.nullity) * log_squares + logdet

    def reml_at(self, lams: Array) -> Array:
        return self.reml(*self.scores(log_lams(self.problem, lams), np.arange(self.y.shape[1])))

    def gcv(self, df: Array, log_squares: Array, slope: Array) -> Array:
        n = self.problem.n
        return np.asarray(
            np.exp(log_squares)
            * np.maximum(1 - slope, 1e-300)
            * (n / np.maximum(n - df, 1e-9) ** 2)
        )

    def residuals(self, lam: float, curves: Indices) -> Residuals:
        return next(self.problem.residuals(np.array([lam]), self.y[:, curves]))

    def cv(self, lams: Array, curves: Indices) -> Array:
        """The mean weighted squared error of prediction, for curves (rows) and λ (columns)."""
        if self.folds is None:
            return np.column_stack(
                list(map(self.left_out, self.problem.residuals(lams, self.y[:, curves])))
            )
        total = np.zeros((len(curves), len(lams)))
        size = max(1, 2_000_000 // (len(self.y) * len(curves)))
        for fold in self.folds:
            for part in (slice(start, start + size) for start in range(0, len(lams), size)):
                count = len(lams[part])
                evidence = fold.problem.given(np.repeat(fold.y[:, curves], count, axis=1))
                solution = evidence.solve(np.tile(lams[part], len(curves)))
                predicted = solution(fold.t, 0)
                if fold.columns is not None:
                    predicted += fold.columns @ solution.coefficients[-fold.columns.shape[1] :]
                errors = predicted - np.repeat(fold.held_out[:, curves], count, axis=1)
                total[:, part] += (fold.weights @ errors**2).reshape(len(curves), count)
        return total / sum(len(fold.t) for fold in self.folds)

    def left_out(self, residuals: Residuals) -> Array:
        return self.group.point_weights @ residuals.left_out**2 / self.problem.n


class Sheet(NamedTuple):
    """Values on a lattice of ρ whose last node stands for λ = ∞. Sheets add up under pooling."""

    value: Array
    gcv: Array
    misfit: Array
    """For each curve, 1 unless it lies in the null space."""
    df: Array
    """Above the nullity."""
    support: Array


def coarse(case: Case, name: str, rhos: Array, curves: Indices) -> Sheet:
    problem = case.problem
    rhos = np.minimum(np.maximum(rhos, problem.limits[0] + 1), problem.limits[1] - 1)
    logdet, squares = case.scores((rhos[:, None] + (-_PAIR, _PAIR)).ravel(), curves)
    df = problem.nullity - (logdet[1::2] - logdet[::2]) / (2 * _PAIR)
    below, above = squares[:, ::2], squares[:, 1::2]
    log_squares = (below + above) / 2
    gcv = case.gcv(df, log_squares, (above - below) / (2 * _PAIR))
    slack = problem.n - df
    noisy = np.count_nonzero(slack < 1e-4)  # there GCV has reached its limit, but as 0/0
    if 0 < noisy < len(rhos):
        gcv[:, :noisy] = gcv[:, noisy, None]
    misfit = (np.exp(log_squares[:, -1]) > case.rounding[curves]) & (problem.n > problem.nullity)
    if name == "reml":
        value = case.reml((logdet[1::2] + logdet[::2]) / 2, log_squares)
    else:
        value = gcv if name == "gcv" else case.cv(np.exp(rhos), curves)
    support = _effective_count(rhos, slack) - (problem.n - problem.nullity) / 3
    keep = misfit[:, None]
    return Sheet(
        np.where(keep, value, 0),
        np.where(keep, gcv, 0),
        misfit.astype(float),
        df - problem.nullity,
        support,
    )


def _effective_count(rhos: Array, slack: Array) -> Array:
    """(tr(I − S))² / tr((I − S)²): how many residuals GCV rests on.

    Its inverse is the slope of λ/tr(I − S) against λ, which secants give well at both ends.
    """
    inverse = 1 / np.maximum(slack[:-1], 1e-4)
    growth = np.exp(np.maximum(rhos[1:-1] - rhos[:-2], 1e-3))
    secants = (growth - 1) / np.maximum(growth * inverse[1:] - inverse[:-1], 1e-300)
    noisy = min(np.count_nonzero(slack < 1e-2), len(secants) - 1)  # the limit is reached by then
    secants[:noisy] = secants[noisy]
    padded = np.concatenate([secants[:1], secants, secants[-1:], secants[-1:]])
    return np.asarray(np.maximum(np.sqrt(padded[:-1] * padded[1:]), slack))


def fine(case: Case, name: str, centre: float, half: float, curves: Indices) -> Array:
    """The criterion on `WINDOW` about a centre."""
    rhos = centre + half * _NODES
    if name == "cv":
        return np.asarray(
            np.exp(np.log(np.maximum(case.cv(np.exp(rhos), curves), 1e-300)) @ _VALUES)
        )
    logdet, squares = case.scores(rhos, curves)
    if name == "reml":
        value = case.reml(logdet, squares)
        return np.asarray((value - value[:, :1]) @ _VALUES + value[:, :1])
    df = case.problem.nullity - (logdet - logdet[0]) @ _SLOPES / half
    level, squares = squares[:, :1], squares - squares[:, :1]
    return case.gcv(df, squares @ _VALUES + level, squares @ _SLOPES / half)


def exact_terms(case: Case, lams: Array) -> tuple[Array, Array, Array]:
    """df, SSE and the likelihood of orthonormal contrasts at each λ, to full accuracy."""
    problem, curves = case.problem, np.arange(case.y.shape[1])
    rhos = log_lams(problem, np.append(lams, np.inf), margin=1)
    logdet, squares = case.scores((rhos[:, None] + _STENCIL).ravel(), curves)
    logdet, squares = logdet.reshape(-1, 8) @ _CENTRE, squares.reshape(len(curves), -1, 8)[:, :-1]
    slope, log_squares = (squares - squares[..., :1]) @ _CENTRAL_SLOPE, squares @ _CENTRE
    free = problem.n - problem.nullity
    reml = case.reml(logdet[:-1] - logdet[-1], log_squares) + free * (
        1 + np.log(2 * np.pi / max(free, 1))
    )
    return case.df(lams), np.exp(log_squares) * np.maximum(1 - slope, 0), reml
