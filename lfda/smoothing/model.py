"""Everything that turns a group of curves into a solver's problem."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lfda.bases.basis import Basis
from lfda.errors import DataError
from lfda.fit.parts import Offset
from lfda.operators.numeric import NumericOperator, Weight
from lfda.samples import MAX_DENSE_POINTS, Array, Group
from lfda.selection.criteria import Case, Fold
from lfda.smoothing.folds import Splits
from lfda.smoothing.unpenalized import FreeColumns, independent_columns
from lfda.solvers.chain import Term
from lfda.solvers.contract import Problem, Unpenalized, null_fit
from lfda.solvers.correlated import CorrelatedProblem
from lfda.solvers.exact import ExactProblem
from lfda.solvers.in_basis import BasisProblem
from lfda.solvers.noise import Noise


@dataclass(frozen=True)
class Model:
    terms: tuple[Term, ...]
    times: Array
    """Of the caller's rows, not folded."""
    period: float | None = None
    basis: Basis | None = None
    free: FreeColumns | None = None
    correlation: float | None = None
    offset: Offset | None = None
    splits: Splits | None = None
    workers: int | None = None

    def with_operators(self, operators: list[NumericOperator]) -> "Model":
        pairs = zip(self.terms, operators, strict=True)
        return replace(
            self, terms=tuple(replace(term, operator=operator) for term, operator in pairs)
        )

    def with_weight(self, weight: Weight) -> "Model":
        return self.with_operators([replace(term.operator, weight=weight) for term in self.terms])

    def with_ratios(self, log_ratios: Any) -> "Model":
        pairs = zip(self.terms, log_ratios, strict=True)
        return replace(self, terms=tuple(replace(term, log_ratio=float(r)) for term, r in pairs))

    def case(self, group: Group) -> Case:
        y = group.y - self.offset(group.t, 0) if self.offset else group.y
        return Case(
            self.problem(group), group, y, partial(self._folds, group, y) if self.splits else None
        )

    def problem(self, group: Group) -> Problem:
        noise, covariance = self.noise(group)
        problem = self._solver(group, noise, self.unpenalized(group)[0])
        return problem if covariance is None else CorrelatedProblem(problem, covariance)

    def _solver(self, group: Group, noise: Noise, unpenalized: Unpenalized | None) -> Problem:
        if self.basis is None:
            return ExactProblem(group.t, noise, self.terms, self.period, unpenalized, self.workers)
        return BasisProblem(
            group.t, noise, self.terms[0].operator, self.basis, self.period, unpenalized
        )

    def unpenalized(self, group: Group) -> tuple[Unpenalized | None, Any]:
        """The unpenalized columns that the null space does not hold already, and which they are."""
        if self.free is None:
            return None, None
        rows = group.first_rows
        columns = self.free.at_rows(rows, self.times[rows])
        plain = self._solver(group, Noise(np.ones(len(rows))), None)
        kept = independent_columns(columns, null_fit(plain, columns).fitted)
        return Unpenalized(
            columns[:, kept], partial(self.free.evaluate, kept), self.free.breaks
        ) if kept.any() else None, kept

    def noise(self, group: Group) -> tuple[Noise, Array | None]:
        """The noise that a solver takes itself, and the full covariance if there is more."""
        if group.w.ndim == 2:
            return Noise(group.point_weights), group.covariance
        if self.correlation is None:
            return Noise(group.w), None
        times = self.times[group.first_rows]
        step = typical_gap(times)
        if (times[1:] > times[:-1]).all():
            return Noise(
                group.w, np.append(0, _power(self.correlation, np.diff(times) / step))
            ), None
        if len(times) > MAX_DENSE_POINTS:
            raise DataError(
                f'noise="ar1" over several periods takes at most {MAX_DENSE_POINTS} points'
            )
        pattern = _power(self.correlation, np.abs(times[:, None] - times) / step)
        return Noise(group.w), pattern / np.sqrt(np.outer(group.w, group.w))

    def _folds(self, group: Group, y: Array) -> list[Fold]:
        assert self.splits
        folds = []
        for train, held in self.splits.of(group):
            training = group.at_rows(train)
            try:
                problem = self.problem(training)
                problem.check_identified()
            except DataError as error:
                raise DataError(f"a training set of the folds is too small: {error}") from None
            rows, columns = group.first_rows[held], None
            if (
                self.free
                and self.free.covariates is not None
                and (kept := self.unpenalized(training)[1]).any()
            ):
                columns = self.free.covariates[rows][:, kept]
            weights = group.point_weights[held]
            folds.append(Fold(problem, y[train], self.times[rows], y[held], weights, columns))
        return folds


def typical_gap(times: Array) -> float:
    gaps = np.diff(np.sort(times))
    if not gaps.all() or len(gaps) < 2:
        raise DataError(
            'noise="ar1" needs at least 3 times, all different, as errors at the same time would '
            "be identical; average the tied points and give the averages weights"
        )
    return float(np.sort(gaps)[len(gaps) // 2])


def _power(correlation: float, lags: Array) -> Array:
    sign = np.cos(np.pi * np.round(lags)) if correlation < 0 else 1
    return np.asarray(sign * abs(correlation) ** lags)
