"""A full weight matrix, on top of either solver.

Let the base problem have the diagonal Σ₀ of Σ = W⁻¹, and A = W₀(I − S₀). The fit under W is the
base fit, at the same λ, of the pseudo-data (I + (Σ − Σ₀)A)⁻¹y. So all of the base solver's accuracy
carries over, at O(n³) for each λ.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from lfda.data.values import Array, Indices
from lfda.lazy import cached_property
from lfda.solvers.contract import (
    PenaltyWeights,
    Problem,
    Residuals,
    Smoother,
    Solution,
    log_lams,
    posterior_of,
    residuals_of,
)
from lfda.solvers.noise import FullNoise
from lfda.solvers.probes import Probe, Readings

_SPACING = 16
"""In ln λ between spectra. Each serves 8 to either side, which costs about 3 of the 16 digits."""
_BLOCK = 500


@dataclass(frozen=True)
class _Spectrum:
    slack: Array
    """The eigenvalues of I − S that are not zero."""
    projection: Array
    logdet: float


class CorrelatedProblem:
    """See `contract.Problem`."""

    def __init__(self, base: Problem, covariance: Array) -> None:
        self.base, self.noise = base, FullNoise(covariance)
        self.observed, self.n = base.observed, len(covariance)
        self.nullity, self.smoothness = base.nullity, base.smoothness
        self.reach, self.limits = base.reach, base.limits
        self.excess = covariance - np.diag(np.diag(covariance))
        self._spectra: dict[float, _Spectrum] = {}

    def given(self, y: Array) -> "CorrelatedEvidence":
        return CorrelatedEvidence(self, y)

    def at(self, lam: float) -> "CorrelatedSmoother":
        return CorrelatedSmoother(self, self.base.at(lam))

    def check_identified(self, lam: float | None = None) -> None:
        self.base.check_identified(lam)

    def reweighted(self, weights: PenaltyWeights) -> "CorrelatedProblem":
        return CorrelatedProblem(self.base.reweighted(weights), self.noise.covariance)

    def spectrum(self, log_lam: float) -> _Spectrum:
        if log_lam not in self._spectra:
            smoother = self.at(np.exp(log_lam))
            slack, vectors = np.linalg.eigh(
                self.noise.root.T @ smoother.residual_weights(self.noise.root)
            )
            projection = scipy.linalg.solve_triangular(
                self.noise.root, vectors[:, self.nullity :], lower=True, trans="T"
            )
            logdet, _ = self.base.given(np.zeros((self.n, 1))).scores(
                np.exp([[log_lam]]), np.zeros((1, 1), np.intp)
            )
            extra = np.log(np.abs(np.diag(smoother.factors[0]))).sum()
            self._spectra[log_lam] = _Spectrum(
                np.clip(slack[self.nullity :], 0, 1), projection.T, logdet.item() + extra
            )
        return self._spectra[log_lam]


@dataclass(frozen=True)
class CorrelatedEvidence:
    """See `contract.Evidence`."""

    problem: CorrelatedProblem
    y: Array

    def scores(self, lams: Array, curves: Indices) -> tuple[Array, Array]:
        problem, logs = self.problem, log_lams(self.problem, lams)
        middle = problem.reach.mean()
        # A narrow stencil must not straddle two spectra, or its differences would be noise.
        narrow = np.ptp(logs, axis=1, keepdims=True) < 7
        placed = np.where(
            narrow, logs.mean(axis=1, keepdims=True), np.round(logs - middle, 1) + middle
        )
        anchors = np.clip(
            middle + _SPACING * np.round((placed - middle) / _SPACING), *problem.limits
        )
        logdet, squares = np.empty(lams.shape), np.empty((*curves.shape, lams.shape[1]))
        for job in range(len(lams)):
            for anchor in np.unique(anchors[job]):
                spectrum, near = problem.spectrum(anchor), anchors[job] == anchor
                slack, ratio = spectrum.slack[:, None], np.exp(logs[job, near] - anchor)
                inflation = (1 - slack) / ratio + slack
                logdet[job, near] = spectrum.logdet + np.log(inflation).sum(axis=0)
                contrasts = spectrum.projection @ self.y[:, curves[job]]
                squares[job][:, near] = (contrasts**2).T @ (slack / inflation)
        return logdet, squares

    def solve(self, lams: Array) -> Solution:
        pseudo = np.empty_like(self.y)
        for lam in np.unique(lams):
            pseudo[:, lams == lam] = self.problem.at(lam).pseudo_data(self.y[:, lams == lam])
        return self.problem.base.given(pseudo).solve(lams)

    def posterior(self, lams: Array, curves: Indices, t: Array, nu: int) -> tuple[Array, Array]:
        return posterior_of(self.problem, self.y[:, curves], lams, t, nu)

    def residuals(self, lams: Array, curves: Indices) -> Iterator[Residuals]:
        return residuals_of(self.problem, lams, self.y[:, curves])


@dataclass(frozen=True)
class CorrelatedSmoother:
    """See `contract.Smoother`."""

    problem: CorrelatedProblem
    base: Smoother

    @cached_property
    def A(self) -> Array:
        return self.base.residual_weights(np.eye(self.problem.n))

    @cached_property
    def factors(self) -> tuple[Array, Indices]:
        lu, pivots = scipy.linalg.lu_factor(np.eye(self.problem.n) + self.problem.excess @ self.A)
        return lu, pivots

    def pseudo_data(self, y: Array, transposed: bool = False) -> Array:
        return np.asarray(scipy.linalg.lu_solve(self.factors, y, int(transposed)))

    def residual_weights(self, y: Array) -> Array:
        return self.A @ self.pseudo_data(y)

    @cached_property
    def _residual_matrix(self) -> Array:
        return self.pseudo_data(self.A, transposed=True)

    def residual_diagonal(self) -> Array:
        return np.diag(self._residual_matrix)

    def slack(self) -> Array:
        return np.asarray((self.problem.noise.covariance * self._residual_matrix).sum(axis=1))

    def _excess(self, readings: Readings) -> Array:
        weights, excess = readings.influences(self.base.influence, _BLOCK), self.problem.excess
        return np.concatenate([(a * self.pseudo_data(excess @ a)).sum(axis=0) for a in weights])

    def posterior_variance(self, t: Array, nu: int) -> Array:
        return self.base.posterior_variance(t, nu) + self._excess(Readings.at(t, nu))

    def variances(self, readings: Readings) -> Array:
        return self.base.variances(readings) + self._excess(readings)

    def sampling_variance(self, t: Array, nu: int, variances: Array) -> Array:
        weights = Readings.at(t, nu).influences(self.influence, _BLOCK)
        return np.concatenate([variances @ a**2 for a in weights])

    def covariance(self, probe: Probe) -> Array:
        weights = self.base.influence(probe)
        return self.base.covariance(probe) + weights.T @ self.pseudo_data(
            self.problem.excess @ weights
        )

    def influence(self, probe: Probe) -> Array:
        return self.pseudo_data(self.base.influence(probe), transposed=True)
