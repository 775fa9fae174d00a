"""Standard errors and confidence limits, as functions of the solvers' contract."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import scipy

from lfda.data.values import Array, Indices, as_numbers, checked_matrix
from lfda.errors import DataError, Option
from lfda.lazy import cached_property
from lfda.solvers.contract import Probe, Problem, Smoother
from lfda.solvers.noise import AnyNoise
from lfda.solvers.spans.shaped import SHAPES

_DRAWS, _SIMULATIONS = 12_000, 512
_CELLS = 2e7
"""The most entries in an array of points by functionals."""


@dataclass(frozen=True, repr=False)
class Band:
    """An estimate with its standard error and limits."""

    estimate: Any
    se: Any
    lower: Any
    upper: Any
    level: float
    kind: str
    t: Any = None
    nu: int = 0
    simultaneous: bool = False

    @classmethod
    def about(
        cls,
        estimate: Array,
        variance: Array,
        factor: Any,
        errors: "Errors",
        shaped: Callable[[Array], Any],
        obeying: Callable[[Array], Array] = lambda limits: limits,
    ) -> "Band":
        se = np.sqrt(np.maximum(variance, 0))
        lower, upper = obeying(estimate - factor * se), obeying(estimate + factor * se)
        return cls(
            shaped(estimate), shaped(se), shaped(lower), shaped(upper), errors.level, errors.kind
        )

    def __repr__(self) -> str:
        title = f"{self.level:.4g} {'simultaneous ' * self.simultaneous}{self.kind} limits"
        rows = {"t": self.t} if self.t is not None else {}
        rows |= {name: getattr(self, name) for name in ("estimate", "se", "lower", "upper")}
        with np.printoptions(precision=4, threshold=8):
            lines = (
                f"{name:>9}: {np.array2string(np.asarray(values), prefix=' ' * 11)}"
                for name, values in rows.items()
            )
            return "\n".join([title + f" of derivative {self.nu}" * bool(self.nu), *lines])


@dataclass(frozen=True, repr=False)
class Effects(Band):
    """Of the unpenalized functions or covariates, which lie along y's time axis."""

    names: Sequence[Any] = ()

    def __repr__(self) -> str:
        return f"Effects of {', '.join(map(str, self.names))}: {super().__repr__()}"


def obeying(shapes: list[str], t: Array, nu: int, limits: Array) -> Array:
    """The nearest limits that have the sign, or run the way, that the shapes give derivative nu.
    Where t is NaN they stay."""
    limits = limits.copy() if shapes else limits
    for order, sign in sorted(SHAPES[shape] for shape in shapes)[::-1]:
        rows = np.argsort(sign * t, kind="stable")[: np.count_nonzero(t == t)]
        if order == nu:
            limits[rows] = sign * np.maximum(sign * limits[rows], 0)
        elif order == nu + 1:
            for column in (one for one in limits.T if not np.isnan(one).any()):
                column[rows] = scipy.optimize.isotonic_regression(column[rows]).x
    return limits


@dataclass(frozen=True)
class Errors:
    """Which kind of variance is wanted and, for the sampling kind, the errors' covariance."""

    kind: str
    level: float
    cov: Array | None

    @classmethod
    def of(cls, kind: str, level: float, cov: Any, n: int) -> "Errors":
        if kind not in ("posterior", "sampling"):
            raise DataError(Option("kind"), f' must be "posterior" or "sampling", not {kind!r}')
        if not (isinstance(level, Real) and 0 < level < 1):
            raise DataError(
                Option("level"), f" must lie between 0 and 1, such as 0.95, not {level!r}"
            )
        if cov is None:
            return cls(kind, level, None)
        if kind != "sampling":
            raise DataError(
                Option("cov="),
                ' is for kind="sampling"; for the posterior give smooth w= or noise=',
            )
        given = as_numbers(cov, "cov")
        if given.shape == (n, n):
            return cls(kind, level, checked_matrix(given, "cov", definite=False))
        if given.shape not in ((), (n,)) or not ((given >= 0) & (given < np.inf)).all():
            raise DataError(
                Option("cov"),
                f" must be a variance, {n} variances, or a matrix of shape ({n}, {n})",
            )
        return cls(kind, level, given * np.ones(n))

    def at_rows(self, rows: Indices) -> "Errors":
        if self.cov is None:
            return self
        return Errors(self.kind, self.level, self.cov[np.ix_(*[rows] * self.cov.ndim)])

    def factor(self, freedom: Array) -> Array:
        """Student's quantile, which turns a standard error into limits."""
        return np.asarray(scipy.special.stdtrit(np.fmax(freedom, 1), (1 + self.level) / 2))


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
        problem, cov = self.problem, self.errors.cov
        if self._is_posterior(nu):
            return self.smoother.posterior_variance(t, nu)
        if self.noise and len(t) * len(problem.observed.y) > _CELLS:
            return self._simulated(self.noise, t, nu)
        if cov is None and problem.noise.independent and not self.noise:
            cov = problem.noise.unweigh(np.ones((len(problem.observed.y), 1)))[:, 0]
        if cov is not None and cov.ndim == 1:
            return self.smoother.sampling_variance(t, nu, cov)
        if (
            cov is None
            and len(t) * len(problem.observed.y) > _CELLS
            and nu < problem.smoothness
            and self.lam > 0
        ):
            # The sampling variance is v + dv/d(ln λ), with v the posterior's.
            lower, upper = (
                problem.at(self.lam * np.exp(step)).posterior_variance(t, nu)
                for step in (-1e-3, 1e-3)
            )
            return np.asarray((upper * np.exp(1e-3) - lower * np.exp(-1e-3)) / (2 * np.sinh(1e-3)))
        blocks = np.array_split(t, int(len(t) * len(problem.observed.y) / _CELLS) + 1)
        weights = (self.smoother.influence(Probe.at(block, nu)) for block in blocks if len(block))
        return np.concatenate([(a * self._errors_times(a)).sum(axis=0) for a in weights])

    def _simulated(self, noise: AnyNoise, t: Array, nu: int) -> Array:
        """From seeded errors, so that the cost stays linear. A standard error is good to 3%."""
        rng, total, n = np.random.default_rng(0), np.zeros(len(t)), len(self.problem.observed.y)
        for _ in range(_SIMULATIONS // 8):
            evidence = self.problem.given(noise.colour(rng.standard_normal((n, 8))))
            total += (evidence.solve(np.full(8, self.lam))(t, nu) ** 2).sum(axis=1)
        return total / _SIMULATIONS

    def covariance(self, probe: Probe) -> Array:
        if self._is_posterior(int(probe.nu.max())):
            return self.smoother.covariance(probe)
        weights = self.smoother.influence(probe)
        return weights.T @ self._errors_times(weights)

    def _errors_times(self, weights: Array) -> Array:
        cov = self.errors.cov
        if cov is None:
            return (self.noise or self.problem.noise).unweigh(weights)
        return cov @ weights if cov.ndim == 2 else cov[:, None] * weights

    def simultaneous_factor(self, t: Array, nu: int, freedom: float) -> float:
        """For limits that hold at all of t at once, from seeded draws of the errors and of σ."""
        t = np.unique(t)
        most = int(np.clip(_CELLS / len(self.problem.observed.y), 60, 400))
        covariance = self.covariance(
            Probe.at(t[np.unique(np.linspace(0, len(t) - 1, most).round().astype(int))], nu)
        )
        size = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        values, vectors = np.linalg.eigh(covariance / np.outer(size, size))
        root = (vectors * np.sqrt(np.abs(values)))[:, values > 1e-4].astype(np.float32)
        rng = np.random.default_rng(0)
        largest = np.abs(root @ rng.standard_normal((root.shape[1], _DRAWS), np.float32)).max(0)
        if freedom < np.inf:
            largest = largest / np.sqrt(rng.chisquare(max(freedom, 1), _DRAWS) / max(freedom, 1))
        return float(np.quantile(largest, self.errors.level))
