"""The fit among finitely many functions, ĉ = (Φ'WΦ + λR)⁻¹Φ'Wy, by orthogonal factorization."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from lfda.data.observations import Observations
from lfda.data.values import MAX_DENSE_POINTS, Array, Indices
from lfda.errors import DataError, Option
from lfda.lazy import cached_property
from lfda.quadrature import within
from lfda.solvers.contract import (
    UNIDENTIFIED,
    UNPENALIZED,
    PenaltyWeights,
    Problem,
    Residuals,
    log_lams,
    posterior_of,
    residuals_of,
)
from lfda.solvers.noise import AnyNoise
from lfda.solvers.probes import Probe, Readings
from lfda.solvers.scales import check_enough
from lfda.solvers.spans.banded import Rows, Triangle, narrowest_band
from lfda.solvers.spans.columns import Columns, Combination

_UNDETERMINED = 1e-10


class BasisProblem:
    """See `contract.Problem`. It takes one design."""

    smoothness = np.inf

    def __init__(self, observed: Observations, noise: AnyNoise, columns: Columns) -> None:
        self.observed, self.noise, self.columns = observed, noise, columns
        self.first = next(iter(columns.bases.values()))
        check_enough(observed, self.first.size - self.first.penalized)
        self.Phi, self.U, rough = columns.sparse_at_data(observed), noise.whitening, columns.rough()
        whitened, self.nullity, self._volume = self.U @ self.Phi, columns.nullity, 0.0
        self.banded, width = narrowest_band([whitened, rough], columns.banded)
        self.border = len(columns.order) - self.banded
        self.data = Rows.of(whitened, self.banded, width)
        self._penalty_rows = Rows.of(rough, self.banded, width)
        self.E = Triangle.of(self._penalty_rows, self.banded, self.border)
        self._seen = np.sqrt(whitened.multiply(whitened).sum(axis=0))
        self._set_range(np.sqrt(rough.multiply(rough).sum(axis=0)))

    def _set_range(self, rough: Array) -> None:
        ranges = np.array(self.columns.ranges(self.observed))
        low, high, both = ranges.min(), ranges.max(), (rough > 0) & (self._seen > 0)
        if both.any():
            low = max(low, 2 * np.log(np.quantile(self._seen[both] / rough[both], 0.1)) - 2)
        self.reach = np.array([[min(low, high)], [high]])
        self._data_only = Triangle.of(self.data, self.banded, self.border)
        self._determined = (np.abs(self._data_only.diagonal) > _UNDETERMINED * self._seen).all()
        self.limits = self.reach + np.array([[-180 if self._determined else -40], [150]])

    def given(self, y: Array) -> "BasisEvidence":
        rows = Rows(self.data.start, self.data.band, np.append(self.data.dense, self.U @ y, axis=1))
        return BasisEvidence(self, y, Triangle.of(rows, self.banded, self.border))

    def factor(self, lam: float, data: Triangle) -> Triangle:
        first, second = data.rows(), self.E.rows()
        dense = np.zeros((2, *first.dense.shape))
        dense[0], dense[1, :, : self.border] = first.dense, second.dense
        rows = Rows(
            np.tile(first.start, 2),
            np.append(first.band, second.band, axis=0),
            np.concatenate(dense),
        )
        scale = np.repeat([1, np.exp(log_lams(self, lam) / 2)], len(first.start))
        return Triangle.of(rows, self.banded, self.border, scale)

    def at(self, lam: float) -> "BasisSmoother":
        return BasisSmoother(self, self.factor(lam, self._data_only))

    def solution(self, lams: Array, unknowns: Array) -> "BasisSolution":
        return BasisSolution(
            **vars(self.columns.combination(unknowns, lams)), fitted=self.Phi @ unknowns
        )

    def reweighted(self, weights: PenaltyWeights) -> "BasisProblem":
        problem = copy.copy(self)
        problem.columns = replace(self.columns, weights=weights)
        scale = np.concatenate([problem.columns.root_weights(term) for term in self.columns.bases])
        problem.E = Triangle.of(self._penalty_rows, self.banded, self.border, scale)
        vars(problem).pop("logdet_shift", None)
        return problem

    @cached_property
    def logdet_shift(self) -> float:
        pivots = np.maximum(np.abs(self.E.diagonal[: self.columns.rank]), 1e-300)
        return float(self._volume - 2 * np.log(self.U.diagonal()).sum() - 2 * np.log(pivots).sum())

    def comparable_with(self, plain: Problem) -> "BasisProblem":
        """Itself, with a likelihood on the scale of another solver's for independent errors. They
        differ by how each writes the null space."""
        w, null = self.observed.weights, self.Phi[:, self.columns.rank :].toarray()
        own = np.linalg.slogdet(null.T @ (w * null))[1] - np.log(w).sum()
        logdet, _ = plain.given(0 * w).scores(np.array([[np.inf]]), np.zeros((1, 1), np.intp))
        self._volume = logdet.item() - own
        return self

    def check_identified(self, lam: float | None = None) -> None:
        basis, t = self.first.basis, self.observed.t
        if self.nullity:
            null = (self.U @ self.Phi[:, -self.nullity :]).toarray()
            anywhere = self.columns.dense(np.linspace(*basis.domain, 37), 0)[:, -self.nullity :]
            sizes = np.sqrt(self.observed.w.sum()) * np.abs(anywhere).max(axis=0)
            scaled = null / np.maximum(sizes, self._seen[-self.nullity :])
            if len(t) < self.nullity or not np.linalg.svdvals(scaled).min() > _UNDETERMINED:
                raise DataError(UNIDENTIFIED)
        if lam == 0 and not self._determined and UNPENALIZED not in self.columns.spans:
            edges = within(t, *basis.domain)
            widest = np.diff(edges).argmax()
            raise DataError(
                "with ",
                Option("lam=0"),
                f" the data do not determine all {basis.size} coefficients: there "
                f"are {len(t)} points, and none between t = {edges[widest]:.6g} and "
                f"{edges[widest + 1]:.6g}; use lam > 0 or a smaller basis",
            )


@dataclass(frozen=True)
class BasisEvidence:
    """See `contract.Evidence`. The data are reduced to a triangle once, for all λ."""

    problem: BasisProblem
    y: Array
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
        logdet -= problem.columns.rank * log_lams(problem, lams)
        return logdet + problem.logdet_shift, squares

    def solve(self, lams: Array) -> "BasisSolution":
        unknowns = np.empty(self.data.sides.shape)
        values, which = np.unique(lams, return_inverse=True)
        for index, lam in enumerate(values):
            curves = np.flatnonzero(which == index)
            triangle = self.factor(lam, curves)
            unknowns[:, curves] = triangle.solve(triangle.sides)
        return self.problem.solution(lams, unknowns)

    def posterior(self, lams: Array, curves: Indices, t: Array, nu: int) -> tuple[Array, Array]:
        return posterior_of(self.problem, self.y[:, curves], lams, t, nu)

    def residuals(self, lams: Array, curves: Indices) -> Iterator[Residuals]:
        return residuals_of(self.problem, lams, self.y[:, curves])


@dataclass(frozen=True)
class BasisSolution(Combination):
    """See `contract.Solution`."""

    fitted: Array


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
        rows = self.problem.columns.sparse(t, nu)
        return self.triangle.forms(rows, rows)

    def sampling_variance(self, t: Array, nu: int, variances: Array) -> Array:
        if self.weighted.shape[1] > MAX_DENSE_POINTS:
            raise DataError(
                Option('kind="sampling"'), f" needs a basis of at most {MAX_DENSE_POINTS} functions"
            )
        middle = (self.weighted.T @ scipy.sparse.diags_array(variances) @ self.weighted).toarray()
        covariance, rows = self.spread(self.spread(middle).T), self.problem.columns.sparse(t, nu)
        blocks = (rows[start : start + 2000] for start in range(0, len(t), 2000))
        return np.concatenate([block.multiply(block @ covariance).sum(axis=1) for block in blocks])

    def _loads(self, probe: Probe) -> Array:
        return np.asarray(probe(self.problem.columns.sparse).T.toarray())

    def variances(self, readings: Readings) -> Array:
        if not readings.local.t.size:
            return np.diag(readings.covariance(self.covariance))
        rows = readings.local(self.problem.columns.sparse).tocsr()
        if not readings.common.count:
            return self.triangle.forms(rows, rows)
        spread = self.spread(loads := self._loads(readings.common))
        return readings.variances(self.triangle.forms(rows, rows), rows @ spread, loads.T @ spread)

    def covariance(self, probe: Probe) -> Array:
        root = self.triangle.solve(self._loads(probe), transposed=True)
        return root.T @ root

    def influence(self, probe: Probe) -> Array:
        return np.asarray(self.weighted @ self.spread(self._loads(probe)))
