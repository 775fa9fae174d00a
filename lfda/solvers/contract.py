"""What every solver supplies. Selection, statistics and limits are written once above it.

A `Problem` holds all that depends on neither y nor λ. Its rows are in order of time, and y has a
column for each curve. Variances are for σ = 1.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from lfda.samples import Array, Indices
from lfda.solvers.noise import FullNoise, Noise

UNIDENTIFIED = (
    "these times cannot tell the functions in the operator's null space apart, as when a cycle "
    "is sampled once or twice per period; check the period and the units of t"
)


@dataclass(frozen=True)
class Unpenalized:
    """Columns free of penalty: their values at the rows, and as functions of t and nu."""

    columns: Array
    evaluate: Callable[[Array, int], Array]
    breaks: Callable[[float, float], Array]
    """Points between which the functions are nearly polynomials."""


@dataclass(frozen=True)
class Probe:
    """Linear functionals: number `owner[j]` includes `weight[j]` times D^nu[j] x at `t[j]`."""

    t: Array
    nu: Indices
    weight: Array
    owner: Indices
    count: int

    @classmethod
    def at(cls, t: Array, nu: int) -> "Probe":
        return cls(t, np.full(len(t), nu), np.ones(len(t)), np.arange(len(t)), len(t))


class Solution(Protocol):
    """The minimisers for some curves, each at its own λ."""

    @property
    def fitted(self) -> Array: ...

    @property
    def penalty(self) -> Array:
        """∫(Lx)² of each term (rows) and curve (columns)."""

    @property
    def coefficients(self) -> Array:
        """Those of the basis, if there is one, then those of the unpenalized columns."""

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        """D^nu of the whole curves, or of one penalized term."""

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        """Breaks, and a number of Gauss nodes that integrates the curves between them."""


class Evidence(Protocol):
    """A problem with its data."""

    def scores(self, lams: Array, curves: Indices) -> tuple[Array, Array]:
        """The two parts of the restricted likelihood, for jobs of several λ and several curves.

        `lams` is (jobs, g) and `curves` is (jobs, k). The result is log|Σ| + log|T'Σ⁻¹T| of
        shape (jobs, g), with Σ the covariance of y and T the null space at the data, and
        Q = min SSE + λ·penalty of shape (jobs, k, g).
        """

    def solve(self, lams: Array) -> Solution:
        """The fits, given one λ for each curve."""


class Residuals(NamedTuple):
    """At one λ, with no cancellation as it goes to 0."""

    values: Array
    slack: Array
    """The diagonal of I − S."""
    left_out: Array
    """Each y less its prediction from all the others."""

    @classmethod
    def of_independent(cls, values: Array, slack: Array) -> "Residuals":
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(values, slack, values / slack[:, None])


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

    def influence(self, probe: Probe) -> Array:
        """A column for each functional: the weights that its estimate puts on y."""


class Problem(Protocol):
    n: int
    nullity: int
    """The df at λ = ∞."""
    smoothness: float
    """The posterior variance of D^nu x is finite for nu below this."""
    reach: tuple[float, float]
    """A guess at the ln λ between which df falls from its largest to its least."""
    limits: tuple[float, float]
    """The ln λ that stand for λ = 0 and λ = ∞."""

    @property
    def noise(self) -> Noise | FullNoise: ...

    def given(self, y: Array) -> Evidence: ...

    def at(self, lam: float) -> Smoother: ...

    def residuals(self, lams: Array, y: Array) -> Iterator[Residuals]: ...

    def check_identified(self, lam: float | None = None) -> None:
        """Refuse data that leave the fit undetermined, at any λ or at this one."""

    def reweighted(self, weight: Callable[[Array], Array]) -> "Problem":
        """A quick approximation to the problem with penalty ∫ weight·(Lx)², for searches."""


def log_lams(problem: Problem, lams: Array, margin: float = 0) -> Array:
    """ln λ, held within the problem's limits."""
    lowest, highest = problem.limits
    logs = np.log(np.maximum(lams, 1e-320))
    return np.minimum(np.maximum(logs, lowest + margin), highest - margin)


def null_fit(problem: Problem, y: Array) -> Solution:
    """Least squares in the null space: the fit of every column at λ = ∞."""
    return problem.given(y).solve(np.full(y.shape[1], np.inf))


def residuals_of(noise: Noise | FullNoise, smoother: Smoother, y: Array) -> Residuals:
    weights, slack = smoother.residual_weights(y), smoother.slack()
    values = noise.unweigh(weights)
    if noise.independent:
        return Residuals.of_independent(values, slack)
    # Leaving a point out is giving it a free coefficient, whose estimate the fit then sheds.
    shed = (1 - slack) / np.maximum(smoother.residual_diagonal(), 1e-300)
    return Residuals(values, slack, values + shed[:, None] * weights)
