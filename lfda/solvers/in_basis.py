"""The fit in a basis, ĉ = (Φ'WΦ + λR)⁻¹Φ'Wy, by orthogonal factorization.

The null space is split out as border columns with no penalty at all, and as many coefficients are
pinned at zero in exchange. Rounding in R then cannot leak into the null space at any λ.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from lfda.bases.basis import Basis
from lfda.errors import DataError
from lfda.operators.numeric import NumericOperator
from lfda.penalties.rows import gauss_rule, null_coefficients, penalty_rows
from lfda.quadrature import repeated, within
from lfda.samples import MAX_DENSE_POINTS, Array, Indices, fold
from lfda.solvers.banded import Rows, Triangle, extent
from lfda.solvers.contract import (
    UNIDENTIFIED,
    Probe,
    Residuals,
    Unpenalized,
    log_lams,
    residuals_of,
)
from lfda.solvers.noise import Noise
from lfda.solvers.scales import distinct_times, log_lam_range

_UNDETERMINED = 1e-10


class BasisProblem:
    """See `contract.Problem`. `pins` overrides the split: these coefficients are zero, and the
    unpenalized columns hold the null space."""

    smoothness = np.inf

    def __init__(
        self,
        t: Array,
        noise: Noise,
        operator: NumericOperator,
        basis: Basis,
        period: float | None = None,
        unpenalized: Unpenalized | None = None,
        pins: Indices | None = None,
    ) -> None:
        self.t, self.n, self.basis, self.period, self.unpenalized = (
            t,
            len(t),
            basis,
            period,
            unpenalized,
        )
        self.operator, self.noise = operator, noise
        null = null_coefficients(operator, basis) if pins is None else np.zeros((basis.size, 0))
        distinct = distinct_times(t, null.shape[1])
        self._split(null, pivots(null) if pins is None else pins)
        free = unpenalized.columns if unpenalized else np.zeros((self.n, 0))
        self.nullity = null.shape[1] + free.shape[1]
        self.border = self.expand.shape[1] - self.banded + free.shape[1]
        self.Phi = _beside(self.own_design(t, 0), free)
        self.U = noise.whitening
        self.rule = gauss_rule(operator, basis)
        self.penalized = (
            penalty_rows(operator, basis, self.rule)
            @ self.expand[:, : self.banded + self.border - self.nullity]
        )
        self.penalized = _beside(self.penalized, np.zeros((len(self.rule[0]), self.nullity)))
        whitened = self.U @ self.Phi
        self.width = max(
            extent(m[:, : self.banded].tocsr())[1].max(initial=1)
            for m in (whitened, self.penalized)
        )
        self.data = Rows.of(whitened, self.banded, self.width)
        self._penalty_rows = Rows.of(self.penalized, self.banded, self.width)
        self.E = Triangle.of(self._penalty_rows, self.banded, self.border)
        self._seen = np.sqrt(whitened.multiply(whitened).sum(axis=0))
        self._set_range(distinct)

    def _split(self, null: Array, pins: Indices) -> None:
        """`expand` takes (banded, wrapped, null) unknowns to the basis's coefficients."""
        kept = np.setdiff1d(np.arange(self.basis.size), pins)
        wrapped = kept < self.basis.wrapped
        self.banded = int((~wrapped).sum())
        identity = scipy.sparse.eye_array(self.basis.size, format="csc")
        self.expand = _beside(identity[:, np.append(kept[~wrapped], kept[wrapped])], null)

    def _set_range(self, distinct: Array) -> None:
        weight = self.noise.weights.sum() / len(distinct)
        low, high = log_lam_range(self.operator, distinct, weight, self.period)
        rough = np.sqrt(self.penalized.multiply(self.penalized).sum(axis=0))
        both = (rough > 0) & (self._seen > 0)
        if both.any():
            low = max(low, 2 * np.log(np.quantile(self._seen[both] / rough[both], 0.1)) - 2)
        self.reach = min(low, high), high
        self._data_only = Triangle.of(self.data, self.banded, self.border)
        self._determined = bool(
            (np.abs(self._data_only.diagonal) > _UNDETERMINED * self._seen).all()
        )
        self.limits = self.reach[0] - (180 if self._determined else 40), high + 150

    def own_design(self, t: Array, nu: int) -> Any:
        folded = fold(t, self.basis.domain[0], self.period) if self.period else t
        return self.basis.design(self.basis.inside(folded), nu) @ self.expand

    def design(self, t: Array, nu: int) -> Any:
        """Sparse rows on the unknowns that give D^nu x."""
        own = self.own_design(t, nu)
        return _beside(own, self.unpenalized.evaluate(t, nu)) if self.unpenalized else own

    def given(self, y: Array) -> "BasisEvidence":
        rows = Rows(self.data.start, self.data.band, np.append(self.data.dense, self.U @ y, axis=1))
        return BasisEvidence(self, Triangle.of(rows, self.banded, self.border))

    def factor(self, lam: float, data: Triangle) -> Triangle:
        first, second = data.rows(), self.E.rows()
        dense = np.zeros((2, *first.dense.shape))
        dense[0], dense[1, :, : self.border] = first.dense, second.dense
        rows = Rows(
            np.tile(first.start, 2),
            np.append(first.band, second.band, axis=0),
            np.concatenate(dense),
        )
        scale = np.repeat([1, np.exp(log_lams(self, np.array(lam)) / 2)], len(first.start))
        return Triangle.of(rows, self.banded, self.border, scale)

    def at(self, lam: float) -> "BasisSmoother":
        return BasisSmoother(self, self.factor(lam, self._data_only))

    def residuals(self, lams: Array, y: Array) -> Iterator[Residuals]:
        return (residuals_of(self.noise, self.at(lam), y) for lam in lams)

    def reweighted(self, weight: Callable[[Array], Array]) -> "BasisProblem":
        problem = copy.copy(self)
        scale = np.sqrt(weight(self.rule[0] + self.rule[1]))
        problem.E = Triangle.of(self._penalty_rows, self.banded, self.border, scale)
        return problem

    def check_identified(self, lam: float | None = None) -> None:
        if self.nullity:
            null = (self.U @ self.Phi[:, -self.nullity :]).toarray()
            sizes = np.sqrt(self.noise.weights.sum()) * np.abs(
                self.design(np.linspace(*self.basis.domain, 37), 0)[:, -self.nullity :].toarray()
            ).max(axis=0)
            scaled = null / np.maximum(sizes, self._seen[-self.nullity :])
            if (
                self.n < self.nullity
                or not np.linalg.svd(scaled, compute_uv=False).min() > _UNDETERMINED
            ):
                raise DataError(UNIDENTIFIED)
        if lam == 0 and not self._determined and not self.unpenalized:
            edges = within(self.t, *self.basis.domain)
            widest = np.diff(edges).argmax()
            raise DataError(
                f"with lam=0 the data do not determine all {self.basis.size} coefficients: there "
                f"are {self.n} points, and none between t = {edges[widest]:.6g} and "
                f"{edges[widest + 1]:.6g}; use lam > 0 or a smaller basis"
            )


def pivots(null: Array) -> Indices:
    """The rows in which the columns are most independent."""
    if null.size == 0:
        return np.zeros(0, np.intp)
    return np.asarray(scipy.linalg.qr(null.T, mode="r", pivoting=True)[1][: null.shape[1]], np.intp)


def _beside(matrix: Any, columns: Array) -> Any:
    if columns.shape[1] == 0:
        return matrix.tocsr()
    return scipy.sparse.hstack([matrix.tocsr(), scipy.sparse.csr_array(columns)], format="csr")


@dataclass(frozen=True)
class BasisEvidence:
    """See `contract.Evidence`. The data are reduced to a triangle once, for all λ."""

    problem: BasisProblem
    data: Triangle

    def factor(self, lam: float, curves: Indices) -> Triangle:
        data, q = self.data, self.problem.border
        chosen = np.append(np.arange(q), q + curves)
        return self.problem.factor(
            lam, Triangle(data.band, data.dense[:, chosen], data.leftover[curves])
        )

    def scores(self, lams: Array, curves: Indices) -> tuple[Array, Array]:
        problem = self.problem
        logdet, squares = np.empty(lams.shape), np.empty((*curves.shape, lams.shape[1]))
        for job, g in np.ndindex(lams.shape):
            triangle = self.factor(float(lams[job, g]), curves[job])
            logdet[job, g] = 2 * np.log(np.abs(triangle.diagonal)).sum()
            squares[job, :, g] = triangle.leftover + self.data.leftover[curves[job]]
        rank = problem.banded + problem.border - problem.nullity
        noise = -2 * np.log(problem.U.diagonal()).sum()
        return logdet - rank * log_lams(problem, lams) + noise, squares

    def solve(self, lams: Array) -> "BasisSolution":
        unknowns = np.empty(self.data.sides.shape)
        values, which = np.unique(lams, return_inverse=True)
        for index, lam in enumerate(values):
            curves = np.flatnonzero(which == index)
            triangle = self.factor(lam, curves)
            unknowns[:, curves] = triangle.solve(triangle.sides)
        return BasisSolution(self.problem, lams, unknowns)


@dataclass(frozen=True)
class BasisSolution:
    """See `contract.Solution`."""

    problem: BasisProblem
    lams: Array
    unknowns: Array

    @property
    def fitted(self) -> Array:
        return np.asarray(self.problem.Phi @ self.unknowns)

    @property
    def penalty(self) -> Array:
        squares = (self.problem.E.times(self.unknowns) ** 2).sum(axis=0)
        return np.where(self.lams == np.inf, 0, squares)[None]

    @property
    def coefficients(self) -> Array:
        own = self.problem.expand.shape[1]
        return np.append(self.problem.expand @ self.unknowns[:own], self.unknowns[own:], axis=0)

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        rows = self.problem.design(t, nu) if term is None else self.problem.own_design(t, nu)
        return np.asarray(rows @ self.unknowns[: rows.shape[1]])

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        basis = self.problem.basis
        breaks, degree = basis.resolution()
        if basis.periodic or self.problem.period:
            breaks = repeated(breaks, basis.domain[1] - basis.domain[0], start, end)
        else:
            basis.inside(np.array([start, end]))
        if self.problem.unpenalized:
            breaks, degree = (
                np.append(breaks, self.problem.unpenalized.breaks(start, end)),
                max(degree, 18),
            )
        return within(breaks, start, end), degree // 2 + 1


@dataclass(frozen=True)
class BasisSmoother:
    """See `contract.Smoother`."""

    problem: BasisProblem
    triangle: Triangle

    def spread(self, loads: Array) -> Array:
        """The unknowns' posterior covariance times `loads`."""
        return self.triangle.solve(self.triangle.solve(loads, transposed=True))

    @cached_property
    def weighted(self) -> Any:
        return (self.problem.U.T @ (self.problem.U @ self.problem.Phi)).tocsr()

    def residual_weights(self, y: Array) -> Array:
        fitted = self.problem.Phi @ self.spread(self.weighted.T @ y)
        return np.asarray(self.problem.noise.weigh(y - fitted))

    def residual_diagonal(self) -> Array:
        U = self.problem.U
        return np.asarray(
            U.multiply(U).sum(axis=0) - self.triangle.forms(self.weighted, self.weighted)
        )

    def slack(self) -> Array:
        return 1 - self.triangle.forms(self.problem.Phi, self.weighted)

    def posterior_variance(self, t: Array, nu: int) -> Array:
        rows = self.problem.design(t, nu)
        return self.triangle.forms(rows, rows)

    def sampling_variance(self, t: Array, nu: int, variances: Array) -> Array:
        if self.weighted.shape[1] > MAX_DENSE_POINTS:
            raise DataError(
                f'kind="sampling" needs a basis of at most {MAX_DENSE_POINTS} functions'
            )
        middle = (self.weighted.T @ scipy.sparse.diags_array(variances) @ self.weighted).toarray()
        covariance, rows = self.spread(self.spread(middle).T), self.problem.design(t, nu)
        blocks = (rows[start : start + 2000] for start in range(0, len(t), 2000))
        return np.concatenate([block.multiply(block @ covariance).sum(axis=1) for block in blocks])

    def _loads(self, probe: Probe) -> Array:
        loads = np.zeros((self.problem.Phi.shape[1], probe.count))
        for nu in np.unique(probe.nu):
            chosen = np.flatnonzero(probe.nu == nu)
            places = (np.arange(len(chosen)), probe.owner[chosen])
            weights = scipy.sparse.csr_array(
                (probe.weight[chosen], places), (len(chosen), probe.count)
            )
            loads += (self.problem.design(probe.t[chosen], int(nu)).T @ weights).toarray()
        return loads

    def covariance(self, probe: Probe) -> Array:
        root = self.triangle.solve(self._loads(probe), transposed=True)
        return root.T @ root

    def influence(self, probe: Probe) -> Array:
        return np.asarray(self.weighted @ self.spread(self._loads(probe)))
