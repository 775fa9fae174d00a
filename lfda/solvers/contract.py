"""What every solver supplies. Selection, statistics and limits are written once above it.

A `Problem` holds all that depends on neither y nor λ. Its rows are in order of time, and y has a
column for each curve. Variances are for σ = 1. The exact solver also takes curves that each have a
design of their own; a `Smoother` is always that of one design.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from lfda.data.observations import Observations, of_curves
from lfda.data.values import Array, Indices
from lfda.operators.numeric import NumericOperator
from lfda.solvers.noise import AnyNoise
from lfda.solvers.probes import Probe, Readings

UNIDENTIFIED = (
    "these times cannot tell the functions in the operator's null space apart, as when a cycle "
    "is sampled once or twice per period; check the period and the units of t"
)
UNPENALIZED = -1
"""Stands for the unpenalized part where terms are numbered."""

PenaltyWeights = Mapping[int, Callable[[Array], Array]]


@dataclass(frozen=True)
class NumericTerm:
    """Term number `index`, with its λ relative to the problem's, and the size of the null space
    that it shares with the terms before it."""

    operator: NumericOperator
    index: int = 0
    log_ratio: float = 0.0
    shared: int = 0
    sketch: bool = False
    """For a search, which can do with fewer digits."""


class Solution(Protocol):
    """The minimisers for some curves, each at its own λ. It does not keep the solver alive."""

    @property
    def fitted(self) -> Array: ...

    @property
    def penalties(self) -> Mapping[int, Array]:
        """Each term's ∫(Lx)², for each curve."""

    @property
    def coefficients(self) -> Mapping[int, Array]:
        """Those of each term that lies in a basis, and those of the unpenalized part."""

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        """D^nu of the whole curves, or of one term. With designs of their own, t may have a
        column for each curve."""

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        """Breaks, and a number of Gauss nodes that integrates the curves between them."""


class Residuals(NamedTuple):
    """At one λ, with no cancellation as it goes to 0."""

    values: Array
    slack: Array
    """The diagonal of I − S, with a column for each design."""
    left_out: Array
    """Each y less its prediction from all the others."""

    @classmethod
    def of_independent(cls, values: Array, slack: Array) -> "Residuals":
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(values, slack, values / slack)


class Evidence(Protocol):
    """A problem with its data."""

    def scores(self, lams: Array, curves: Indices) -> tuple[Array, Array]:
        """The two parts of the restricted likelihood, for jobs of several λ and several curves.

        `lams` is (jobs, g) and `curves` is (jobs, k); a job's curves have one design. The result
        is log|Σ| + log|T'Σ⁻¹T| of shape (jobs, g), with Σ the covariance of y and T the null space
        at the data, and Q = min SSE + λ·penalty of shape (jobs, k, g).
        """

    def solve(self, lams: Array) -> Solution:
        """The fits, given one λ for each curve."""

    def posterior(self, lams: Array, curves: Indices, t: Array, nu: int) -> tuple[Array, Array]:
        """The mean and variance of D^nu x as (curves, λ, times), for a row of up to 8 λ each."""

    def residuals(self, lams: Array, curves: Indices) -> Iterator[Residuals]:
        """For each column of `lams`, which has a row for each of these curves' designs."""


class Smoother(Protocol):
    """The linear map S from y to the fit, at one λ."""

    def residual_weights(self, y: Array) -> Array:
        """W(I − S)y."""

    def residual_diagonal(self) -> Array:
        """The diagonal of W(I − S)."""

    def slack(self) -> Array:
        """The diagonal of I − S."""

    def posterior_variance(self, t: Array, nu: int) -> Array: ...

    def sampling_variance(self, t: Array, nu: int, variances: Array) -> Array:
        """Pointwise, for independent errors with these variances."""

    def covariance(self, probe: Probe) -> Array:
        """The posterior covariance of the functionals."""

    def variances(self, readings: Readings) -> Array:
        """The diagonal of that, for any number of them."""

    def influence(self, probe: Probe) -> Array:
        """A column for each functional: the weights that its estimate puts on y."""


class Problem(Protocol):
    observed: Observations
    nullity: int
    """The df at λ = ∞."""
    smoothness: float
    """The posterior variance of D^nu x is finite for nu below this."""
    reach: Array
    """For each design, a guess at the two ln λ between which df falls through its range."""
    limits: Array
    """For each design, the two ln λ that stand for λ = 0 and λ = ∞."""

    @property
    def noise(self) -> AnyNoise: ...

    def given(self, y: Array) -> Evidence: ...

    def at(self, lam: float) -> Smoother: ...

    def check_identified(self, lam: float | None = None) -> None:
        """Refuse data that leave the fit undetermined, at any λ or at this one."""

    def reweighted(self, weights: PenaltyWeights) -> "Problem":
        """A quick approximation to the problem with penalties ∫ weight·(Lx)², for searches."""


def log_lams(problem: Problem, lams: Any, curves: Any = slice(None), margin: float = 0) -> Array:
    """ln λ, held within the problem's limits. `lams` has a row for each curve, or one for all."""
    limits = of_curves(problem.limits, curves)
    lowest, highest = limits[..., None] if limits.size > 2 else limits.ravel().tolist()
    logs = np.log(np.maximum(lams, 1e-320))
    return np.asarray(np.minimum(np.maximum(logs, lowest + margin), highest - margin))


def null_fit(problem: Problem, y: Array) -> Solution:
    """Least squares in the null space: the fit of every column at λ = ∞."""
    return problem.given(y).solve(np.full(y.shape[1], np.inf))


def moments_of(
    problem: Problem,
    y: Array,
    lams: Array,
    mean: Callable[[Solution], Array],
    variance: Callable[[Smoother], Array],
) -> tuple[Array, Array]:
    """`Evidence.posterior` for one design and any functionals, by way of its smoothers."""
    values, which = np.unique(lams, return_inverse=True)
    variances = np.array([variance(problem.at(lam)) for lam in values])[which.reshape(lams.shape)]
    solution = problem.given(y.repeat(lams.shape[1], axis=1)).solve(lams.ravel())
    return mean(solution).T.reshape(variances.shape), variances


def posterior_of(problem: Problem, y: Array, lams: Array, t: Array, nu: int) -> tuple[Array, Array]:
    return moments_of(problem, y, lams, lambda x: x(t, nu), lambda S: S.posterior_variance(t, nu))


def residuals_of(problem: Problem, lams: Array, y: Array) -> Iterator[Residuals]:
    """`Evidence.residuals` for one design, by way of its smoothers."""
    for smoother in map(problem.at, lams.ravel()):
        weights, slack = smoother.residual_weights(y), smoother.slack()[:, None]
        values = problem.noise.unweigh(weights)
        if problem.noise.independent:
            yield Residuals.of_independent(values, slack)
        else:  # leaving a point out is giving it a free coefficient, which the fit then sheds
            shed = (1 - slack) / np.maximum(smoother.residual_diagonal()[:, None], 1e-300)
            yield Residuals(values, slack, values + shed * weights)
