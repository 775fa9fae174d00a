"""A solver's problem with its data, and the criteria that it gives at any λ.

With ρ = ln λ, df = nullity − d(logdet)/dρ and SSE = Q − dQ/dρ, so a solver's forward pass gives
them all. An array of λ has a row for each of the curves' designs, or one for all.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from lfda.data.observations import Observations, of_curves
from lfda.data.values import Array, Indices
from lfda.errors import DataError
from lfda.lazy import cached_property
from lfda.model.assembly import Model
from lfda.model.folds import splits
from lfda.model.settings import Settings
from lfda.solvers.contract import UNPENALIZED, Evidence, Problem, Residuals, Solution, log_lams
from lfda.solvers.statespace.space import combined

NODES = chebyshev.chebpts1(16)
SERIES = np.linalg.inv(chebyshev.chebvander(NODES, 15))
STENCIL = 0.07 * (np.arange(8) - 3.5)
CENTRE, CENTRAL_SLOPE = np.linalg.inv(np.vander(STENCIL, increasing=True))[:2]


def cases(model: Model, settings: Settings, observed: Observations, **how: bool) -> list["Case"]:
    """See `Model.problems`."""
    return [Case(model, settings, one) for one in model.problems(observed, settings, **how)]


def predicted(solution: Solution, values: Array, elsewhere: Observations) -> Array:
    """The curves' values at other rows, with the covariates there."""
    if "covariates" not in elsewhere.by_row:
        return values
    return values + combined(elsewhere.by_row["covariates"], solution.coefficients[UNPENALIZED])


@dataclass(frozen=True)
class Case:
    model: Model
    settings: Settings
    problem: Problem
    data: Array | None = None
    """In place of the observed values, which then bring no offset."""

    @property
    def observed(self) -> Observations:
        return self.problem.observed

    @cached_property
    def y(self) -> Array:
        """What is left to smooth after any forcing."""
        if self.data is not None:
            return self.data
        offsets = self.model.offsets(self.settings).values()
        return sum((-self.observed.read(offset)[:, 0] for offset in offsets), self.observed.y)

    @cached_property
    def curves(self) -> Indices:
        return np.arange(self.y.shape[1])

    @cached_property
    def evidence(self) -> Evidence:
        return self.problem.given(self.y)

    def n(self, curves: Any = slice(None)) -> Any:
        """The numbers of points, as a column unless there is one design."""
        return len(self.y) if self.observed.shared else self.observed.n[curves, None]

    @cached_property
    def misfits(self) -> Indices:
        """The curves that do not lie in the null space."""
        _, squares = self.scores(self.problem.limits[1, :, None], self.curves)
        return np.flatnonzero(np.exp(squares[:, 0]) > self.observed.rounding)

    def scores(self, rhos: Array, curves: Indices) -> tuple[Array, Array]:
        """logdet with a row for each design, and ln Q with one for each curve."""
        lams = np.exp(rhos)
        if self.observed.shared:
            logdet, squares = self.evidence.scores(lams, curves[None])
        else:
            rows = np.broadcast_to(lams, (len(curves), lams.shape[1]))
            logdet, squares = self.evidence.scores(rows, curves[:, None])
        return logdet, np.log(np.maximum(squares.reshape(len(curves), -1), 1e-300))

    def df(self, lams: Array, curves: Indices | None = None) -> Array:
        """tr S, good to about 1e-12·√n: at any λ if there is one design, else at each curve's."""
        problem, shared = self.problem, self.observed.shared
        designs = (
            np.zeros(len(lams), np.intp) if shared else self.curves if curves is None else curves
        )
        rhos = log_lams(problem, lams[:, None], designs, margin=2)
        if len(lams) <= len(NODES) or not shared:
            slopes = self._logdets(rhos + STENCIL, designs) @ CENTRAL_SLOPE
        else:  # one narrow window serves all the λ in it
            centres, which = np.unique(2 * np.round(rhos[:, 0] / 2), return_inverse=True)
            logdets = self._logdets(centres[:, None] + NODES, designs[: len(centres)])
            series = chebyshev.chebder(SERIES @ logdets.T)[:, which]
            slopes = chebyshev.chebval(rhos[:, 0] - centres[which], series, tensor=False)
        df = problem.nullity - slopes
        if not {0, np.inf}.isdisjoint(lams.tolist()):
            df = np.where((lams == 0) | (lams == np.inf), np.rint(df), df)
        return np.minimum(np.maximum(df, problem.nullity), of_curves(self.observed.n, designs))

    def _logdets(self, rhos: Array, designs: Indices) -> Array:
        logdet, _ = self.evidence.scores(np.exp(rhos), designs[:, None])
        return logdet - logdet[:, :1]

    def reml(self, logdet: Array, log_squares: Array, curves: Any = slice(None)) -> Array:
        """−2 ln of the restricted likelihood with σ at its best, up to a constant."""
        free = self.n(curves) - self.problem.nullity
        if not self.model.sigma[0]:
            return np.asarray(free * log_squares + logdet)
        squares = np.exp(log_squares)
        total = np.maximum(free, 1) * self.variance(squares, curves)
        return np.asarray(free * (np.log(total) + squares / total - 1) + logdet)

    def variance(self, squares: Array, curves: Any = slice(None)) -> Array:
        """The σ² that suits the least sums of squares Q."""
        low, high = self.model.sigma
        return np.asarray(
            np.clip(squares / np.maximum(self.n(curves) - self.problem.nullity, 1), low**2, high**2)
        )

    def gcv(self, df: Array, log_squares: Array, slope: Array, curves: Indices) -> Array:
        n, sse = self.n(curves), np.exp(log_squares) * np.maximum(1 - slope, 1e-300)
        return np.asarray(sse * (n / np.maximum(n - df, 1e-9) ** 2))

    def left_out(self, residuals: Residuals, curves: Indices) -> Array:
        """The mean weighted squared error of leaving one out."""
        weights, n = (of_curves(v, curves) for v in (self.observed.weights, self.observed.n))
        return np.asarray(np.einsum("ij,ij->j", weights, residuals.left_out**2) / n)

    def cv(self, lams: Array, curves: Indices) -> Array:
        """The mean weighted squared error of prediction, for curves (rows) and λ (columns)."""
        if not self.model.folds:
            rows = np.broadcast_to(
                lams, (1 if self.observed.shared else len(curves), lams.shape[1])
            )
            found = self.evidence.residuals(rows, curves)
            return np.column_stack([self.left_out(one, curves) for one in found])
        total = np.zeros((len(curves), lams.size))
        size = max(1, 2_000_000 // (len(self.y) * len(curves)))
        for training, y, held in self._folds:
            for part in (slice(start, start + size) for start in range(0, lams.size, size)):
                count = lams[0, part].size
                evidence = training.given(np.repeat(y[:, curves], count, axis=1))
                solution = evidence.solve(np.tile(lams[0, part], len(curves)))
                guesses = predicted(solution, held.read(solution)[..., 0], held)
                errors = guesses - np.repeat(held.y[:, curves], count, axis=1)
                total[:, part] += (held.w @ errors**2).reshape(len(curves), count)
        return total / sum(len(held.y) for *_, held in self._folds)

    @cached_property
    def _folds(self) -> list[tuple[Problem, Array, Observations]]:
        """Each training problem with its data, and the rows that it must predict."""
        folds, observed = [], replace(self.observed, y=self.y)
        for train, held in splits(observed, self.model.folds):
            try:
                problem = self.model.problem(observed.at_rows(train), self.settings)
                problem.check_identified()
            except DataError as error:
                raise DataError(
                    "a training set of the folds is too small: ", *error.parts
                ) from None
            folds.append((problem, self.y[train], observed.at_rows(held)))
        return folds
