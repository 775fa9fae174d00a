"""Standard errors and confidence limits, as functions of the solvers' contract."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import scipy

from lfda.data.values import Array, Indices, as_numbers, checked_matrix
from lfda.errors import DataError, Option
from lfda.lazy import cached_property
from lfda.solvers.contract import Problem, Smoother
from lfda.solvers.noise import AnyNoise
from lfda.solvers.probes import Readings

_DRAWS, _SIMULATIONS = 12_000, 512
_CELLS = 2e7
"""The most entries in an array of points by functionals."""


@dataclass(frozen=True)
class Errors:
    """Which kind of variance is wanted and, for the sampling kind, the errors' covariance."""

    kind: str
    level: float
    cov: Array | None = None
    simultaneous: bool = False
    fresh: bool = False
    """Whether to add the error of a new observation."""
    of_the_truth: bool = False
    """Sampling limits are to hold the true curve, which those of a sparse subject do not."""

    @classmethod
    def of(cls, kind: str, level: float, cov: Any, n: int, simultaneous: bool = False) -> "Errors":
        if kind not in ("posterior", "sampling", "prediction"):
            raise DataError(
                Option("kind"), f' must be "posterior", "sampling" or "prediction", not {kind!r}'
            )
        if not (isinstance(level, Real) and 0 < level < 1):
            raise DataError(
                Option("level"), f" must lie between 0 and 1, such as 0.95, not {level!r}"
            )
        if cov is None:
            fresh = kind == "prediction"
            return cls("posterior" if fresh else kind, level, None, simultaneous, fresh)
        if kind != "sampling":
            raise DataError(
                Option("cov="),
                ' is for kind="sampling"; for the posterior give smooth w= or noise=',
            )
        given = as_numbers(cov, "cov")
        if given.shape == (n, n):
            return cls(kind, level, checked_matrix(given, "cov", definite=False), simultaneous)
        if given.shape not in ((), (n,)) or not ((given >= 0) & (given < np.inf)).all():
            raise DataError(
                Option("cov"),
                f" must be a variance, {n} variances, or a matrix of shape ({n}, {n})",
            )
        return cls(kind, level, given * np.ones(n), simultaneous)

    def at_rows(self, rows: Indices) -> "Errors":
        if self.cov is None:
            return self
        return replace(self, cov=self.cov[np.ix_(*[rows] * self.cov.ndim)])

    def factor(self, freedom: Array) -> Array:
        """Student's quantile, which turns a standard error into limits."""
        return np.asarray(scipy.special.stdtrit(np.fmax(freedom, 1), (1 + self.level) / 2))

    def factor_for_all(self, count: int, freedom: Array) -> Array:
        """Šidák's bound for so many new observations, as their errors are nearly independent."""
        return replace(self, level=self.level ** (1 / count)).factor(freedom)


@dataclass(frozen=True)
class Uncertainty:
    """Variances at one λ: for σ = 1, unless the errors' covariance is given."""

    problem: Problem
    lam: float
    errors: Errors
    noise: AnyNoise | None = None
    """The errors' own, where the fit took them for independent."""

    @cached_property
    def smoother(self) -> Smoother:
        return self.problem.at(self.lam)

    def _check(self, nu: int) -> None:
        if self.errors.kind == "posterior" and nu >= self.problem.smoothness and self.lam < np.inf:
            raise DataError(
                f"the posterior variance of derivative {nu} is infinite under an operator of order "
                f"{self.problem.smoothness}; use ",
                Option('kind="sampling"'),
                f", or an operator of order {nu + 1} or more ({nu + 2} is usual)",
            )

    def _is_posterior(self, nu: int) -> bool:
        """At λ = ∞ the two kinds agree."""
        self._check(nu)
        return self.errors.kind == "posterior" and nu < self.problem.smoothness

    def pointwise(self, t: Array, nu: int) -> Array:
        """Of the whole curve, for which the solvers have quicker ways than `variances`."""
        problem, cov = self.problem, self.errors.cov
        if self._is_posterior(nu):
            return self.smoother.posterior_variance(t, nu)
        if cov is None and problem.noise.independent and not self.noise:
            cov = problem.noise.unweigh(np.ones((len(problem.observed.y), 1)))[:, 0]
        if cov is not None and cov.ndim == 1:
            return self.smoother.sampling_variance(t, nu, cov)
        return self.variances(Readings.at(t, nu))

    def variances(self, readings: Readings) -> Array:
        problem, n = self.problem, len(self.problem.observed.y)
        if self._is_posterior(readings.nu):
            return self.smoother.variances(readings)
        if self.errors.cov is not None or len(readings.amounts) * n <= _CELLS:
            weights = readings.influences(self.smoother.influence, int(_CELLS / n) + 1)
            return np.concatenate([(a * self._errors_times(a)).sum(axis=0) for a in weights])
        if self.noise or readings.nu >= problem.smoothness or self.lam == 0:
            return self._simulated(self.noise or problem.noise, readings)
        # The sampling variance is v + dv/d(ln λ), with v the posterior's.
        lower, upper = (
            problem.at(self.lam * np.exp(step)).variances(readings) for step in (-1e-3, 1e-3)
        )
        return np.asarray((upper * np.exp(1e-3) - lower * np.exp(-1e-3)) / (2 * np.sinh(1e-3)))

    def _simulated(self, noise: AnyNoise, readings: Readings) -> Array:
        """From seeded errors, so that the cost stays linear. A standard error is good to 3%."""
        rng, n = np.random.default_rng(0), len(self.problem.observed.y)
        total = np.zeros(len(readings.amounts))
        for _ in range(_SIMULATIONS // 8):
            evidence = self.problem.given(noise.colour(rng.standard_normal((n, 8))))
            total += (readings(evidence.solve(np.full(8, self.lam))) ** 2).sum(axis=1)
        return total / _SIMULATIONS

    def covariance(self, readings: Readings) -> Array:
        if self._is_posterior(readings.nu):
            return readings.covariance(self.smoother.covariance)
        (weights,) = readings.influences(self.smoother.influence, len(readings.amounts))
        return weights.T @ self._errors_times(weights)

    def _errors_times(self, weights: Array) -> Array:
        cov = self.errors.cov
        if cov is None:
            return (self.noise or self.problem.noise).unweigh(weights)
        return cov @ weights if cov.ndim == 2 else cov[:, None] * weights

    def simultaneous_factor(
        self, t: Array, readings_at: Callable[[Array], Readings], freedom: float
    ) -> float:
        """For limits that hold at all of t at once."""
        t = np.unique(t)
        most = int(np.clip(_CELLS / len(self.problem.observed.y), 60, 400))
        few = t[np.unique(np.linspace(0, len(t) - 1, most).round().astype(int))]
        return largest_error(self.covariance(readings_at(few)), freedom, self.errors.level)


def largest_error(covariance: Array, freedom: float, level: float) -> float:
    """A quantile of the largest standardized error, from seeded draws of the errors and of σ."""
    size = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    values, vectors = np.linalg.eigh(covariance / np.outer(size, size))
    count = np.count_nonzero(np.cumsum(np.abs(values)) > 1e-4 * len(values))
    root = (vectors * np.sqrt(np.abs(values)))[:, : -count - 1 : -1].astype(np.float32)
    draws, largest = _draws(-(-count // 64) * 64), []
    for block in draws:
        errors = root @ block[:count]
        largest.append(np.maximum(errors.max(axis=0), -errors.min(axis=0)))
    spreads: Any = 1
    if freedom < np.inf:
        spreads = np.sqrt(
            np.random.default_rng(1).chisquare(max(freedom, 1), _DRAWS) / max(freedom, 1)
        )
    return float(np.quantile(np.concatenate(largest) / spreads, level))


@lru_cache(maxsize=2)
def _draws(count: int) -> Any:
    """In blocks that stay in the cache. The first rows do not depend on the count."""
    table = np.random.default_rng(0).standard_normal((count, _DRAWS // 250, 250), np.float32)
    return table.swapaxes(0, 1).copy()
