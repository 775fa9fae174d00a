"""The fit of curves that share one problem, and its statistics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from lfda.samples import Array, Indices
from lfda.selection.criteria import Case
from lfda.solvers.contract import Probe, Residuals, Smoother, Solution

_NEAR_INTERPOLATION = 1e-2
"""With fewer residual df than this, y − x and n − df have lost digits to cancellation."""


class Offset(Protocol):
    """A known curve that the fit is shrunk toward: one whose Lx is nearest to the forcing."""

    @property
    def penalty(self) -> float: ...

    @property
    def coefficients(self) -> Array: ...

    def __call__(self, t: Array, nu: int) -> Array:
        """One column."""

    def misfit(self, t: Array) -> Array:
        """Lp − u, where no curve p can meet the forcing."""

    def pieces(self, start: float, end: float) -> tuple[Array, int]: ...


class Estimates(Protocol):
    """Parameters of the operator that were learned from some curves."""

    @property
    def values(self) -> dict[str, float]: ...

    @property
    def intervals(self) -> dict[str, tuple[float, float]]: ...

    @property
    def undetermined(self) -> list[str]: ...

    def neighbours(self, part: "Part") -> list[tuple["Part", "Part"]]:
        """For each independent direction, the fits one standard error to either side."""


@dataclass(frozen=True)
class Settings:
    """What was chosen besides λ, and how the fit is made up."""

    log_ratios: tuple[float, ...] = (0.0,)
    given_lams: tuple[float, ...] | None = None
    correlation: float | None = None
    weight: Callable[[Array], Array] | None = None
    offset: Offset | None = None
    covariates: Array | None = None
    """For each of the caller's rows."""
    kept: Any = None
    """Which unpenalized columns the null space does not hold already."""
    estimates: Estimates | None = None


@dataclass(frozen=True)
class Part:
    case: Case
    lams: Array
    solution: Solution
    by_gcv: Any
    settings: Settings = field(default_factory=Settings)
    constrained: Smoother | None = None
    """The smoother of a single curve on which a shape binds."""

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        values = self.solution(t, nu, term)
        return values + self.settings.offset(t, nu) if self.settings.offset and not term else values

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        breaks, count = self.solution.pieces(start, end)
        if self.settings.offset is None:
            return breaks, count
        more, needed = self.settings.offset.pieces(start, end)
        return np.union1d(breaks, more), max(count, needed)

    def only(self, curves: Indices) -> "Part":
        if len(curves) == len(self.lams):
            return self
        case = Case(self.case.problem, self.case.group.only(curves), self.case.y[:, curves])
        lams = self.lams[curves]
        return Part(case, lams, case.evidence.solve(lams), self.by_gcv[curves], self.settings)

    @property
    def term_lams(self) -> Array:
        if self.settings.given_lams:
            return np.outer(self.settings.given_lams, np.ones(len(self.lams)))
        return np.outer(np.exp(self.settings.log_ratios), self.lams)

    def smoother_matrix(self, lam: float, times: Array) -> Array:
        """Over all of the caller's rows: a missing one has a row of weights, and a zero column."""
        smoother, rows = self.smoother(lam), self.case.group.rows
        S, identity = np.zeros((len(times), len(times))), np.eye(len(rows))
        S[np.ix_(rows, rows)] = identity - self.case.problem.noise.unweigh(
            smoother.residual_weights(identity)
        )
        missing = np.setdiff1d(np.arange(len(times)), rows)
        if len(missing) and self.constrained:
            S[np.ix_(missing, rows)] = smoother.influence(Probe.at(times[missing], 0)).T
        elif len(missing):
            units = self.case.problem.given(identity).solve(np.full(len(rows), lam))
            S[np.ix_(missing, rows)] = units(times[missing], 0)
            if self.settings.covariates is not None and (kept := self.settings.kept).any():
                known = self.settings.covariates[missing][:, kept]
                S[np.ix_(missing, rows)] += known @ units.coefficients[-kept.sum() :]
        return S

    def by_lam(self) -> Iterator[tuple[float, Indices]]:
        values, which = np.unique(self.lams, return_inverse=True)
        order = np.argsort(which, kind="stable")
        return zip(values, np.split(order, np.cumsum(np.bincount(which))[:-1]), strict=True)

    def smoother(self, lam: float) -> Smoother:
        return self.constrained or self.case.problem.at(lam)

    @cached_property
    def fitted(self) -> Array:
        fitted = self.solution.fitted
        return fitted + (self.case.group.y - self.case.y) if self.settings.offset else fitted

    @cached_property
    def free_coefficients(self) -> Array:
        kept = self.settings.kept
        coefficients = np.zeros((len(kept), len(self.lams)))
        coefficients[kept] = self.solution.coefficients[
            len(self.solution.coefficients) - kept.sum() :
        ]
        return coefficients

    @cached_property
    def slack(self) -> Array:
        if self.constrained:
            return self.constrained.slack()[:, None]
        values, which = np.unique(self.lams, return_inverse=True)
        found = self.case.problem.residuals(values, self.case.y[:, :0])
        return np.array([one.slack for one in found])[which].T

    @cached_property
    def df(self) -> Array:
        if self.constrained:
            return np.asarray(self.case.problem.n - self.slack.sum(axis=0))
        common = (self.lams == self.lams[0]).all()
        return (
            self.case.df(self.lams[:1]).repeat(len(self.lams))
            if common
            else self.case.df(self.lams)
        )

    @cached_property
    def _precise(self) -> tuple[Array, Array]:
        """Residuals and residual df, whose ratios stay meaningful down to λ = 0."""
        problem = self.case.problem
        residuals, spare = self.case.group.y - self.fitted, problem.n - self.df
        close = spare < _NEAR_INTERPOLATION
        for lam, curves in self.by_lam() if close.any() and problem.n > problem.nullity else ():
            if close[curves[0]]:
                residuals[:, curves], slack, _ = self.case.residuals(lam, curves)
                spare[curves] = slack.sum()
        return residuals, np.where(spare > 0, spare, np.nan)

    @property
    def residuals(self) -> Array:
        return self._precise[0]

    @cached_property
    def sse(self) -> Array:
        return np.asarray(
            np.einsum("ij,ij->j", self.residuals, self.case.problem.noise.weigh(self.residuals))
        )

    @property
    def sigma(self) -> Array:
        return np.asarray(np.sqrt(self.sse / self._precise[1]))

    def reported(self, size: Array) -> Array:
        """Interpolation leaves exactly nothing; inside, a vanishing λ stands in for 0."""
        return size * ~((self.lams == 0) & (self._precise[1] < _NEAR_INTERPOLATION))

    @property
    def gcv(self) -> Array:
        return np.asarray(self.case.problem.n * self.sse / self._precise[1] ** 2)

    @cached_property
    def cv(self) -> Array:
        cv = np.empty(len(self.lams))
        for lam, curves in self.by_lam():
            if self.constrained:
                cv[curves] = self.case.left_out(
                    Residuals.of_independent(self.residuals, self.slack[:, 0])
                )
            else:
                cv[curves] = self.case.left_out(self.case.residuals(lam, curves))
        return cv

    @property
    def penalty(self) -> Array:
        return self.solution.penalty + (self.settings.offset.penalty if self.settings.offset else 0)
