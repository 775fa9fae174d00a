"""What was learned of a population, and the fit of a batch of its subjects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, NoReturn

import numpy as np

from lfda.data.observations import Observations
from lfda.data.samples import Samples
from lfda.data.values import Array
from lfda.errors import DataError
from lfda.estimation.lam_search import Choice
from lfda.estimation.parts import GivenPart, Part
from lfda.estimation.population.eigenmodes import Modes
from lfda.estimation.population.mixed import Mean, Rows, times
from lfda.lazy import cached_property
from lfda.model.assembly import Model
from lfda.model.settings import Settings
from lfda.model.unpenalized import Covariates, FreeFunctions
from lfda.operators.expressions import Domain
from lfda.solvers.contract import UNPENALIZED
from lfda.solvers.spans.columns import joined

_CELLS = 2_000_000
"""In the largest array that is made for a block of subjects."""
_MOST_WEIGHTS = 1000


@dataclass(frozen=True)
class PopulationModel(Model):
    """A subject needs one point, and its curve holds wherever the population has data."""

    learned: "Population | None" = None

    @classmethod
    def like(cls, model: Model, learned: "Population | None" = None) -> "PopulationModel":
        given = {one.name: getattr(model, one.name) for one in fields(Model)}
        return cls(**given, learned=learned)

    @property
    def population(self) -> "Population":
        assert self.learned
        return self.learned

    def least_times(self, settings: Settings) -> int:
        return 1

    def has_posterior(self, nu: int) -> bool:
        return nu < self.terms[0].operator.order + 2

    def reach(self, own: Domain) -> Domain:
        return self.extent

    def problem(self, *_: Any, **__: Any) -> NoReturn:
        raise DataError(
            "this needs a smoother of each curve's own, but a population's subjects all bear on "
            "one another"
        )


@dataclass(frozen=True)
class Columns:
    """The modes, and then the mean's unpenalized functions or covariates."""

    modes: Modes
    free: FreeFunctions | Covariates | None

    @property
    def size(self) -> int:
        return self.modes.size + (self.free.size if self.free else 0)

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        own = self.modes(t, nu) * (term != UNPENALIZED)
        return np.c_[own, self.free.design(t, nu) * (term != 0)] if self.free else own

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        return joined([one.pieces(start, end) for one in (self.modes, self.free) if one])

    def at_data(self, observed: Observations) -> Array:
        """(designs, rows, columns)."""
        tables = [observed.read(self.modes), *([self.free.at_data(observed)] if self.free else [])]
        shape = observed.weights.shape[::-1]
        return np.concatenate(
            [np.broadcast_to(one.transpose(2, 0, 1), (*shape, one.shape[1])) for one in tables], 2
        )

    def rows(self, observed: Observations) -> Rows:
        root = np.sqrt(observed.weights)
        y = observed.y * root
        design = self.at_data(observed) * root.T[..., None]
        return Rows(design, y[None] if observed.shared else y.T[..., None])

    def blocks(self, observed: Observations, each: int = 0) -> Iterator[tuple[slice, Observations]]:
        """A few subjects at a time, given the cells that each needs beside its design."""
        count, n = len(observed.curves), len(observed.y)
        size = max(_CELLS // (each + n * (1 if observed.shared else self.size)), 1)
        for first in range(0, count, size):
            own = slice(first, first + size)
            yield own, observed if count <= size else observed.only(own)


@dataclass(frozen=True)
class Population:
    """Variances are for σ = 1."""

    columns: Columns
    mean: Mean
    root: Array
    """Of the covariance between subjects, with a row for each column."""
    doubts: Array
    """See `Family.doubts`."""
    sigma: float
    freedom: float
    """For Student's quantile."""
    subjects: float
    lam: float
    df: float
    """Of the mean."""

    def coefficients(self, observed: Observations) -> Array:
        """A column for each subject."""
        blocks = (self.columns.rows(own).compressed() for _, own in self.columns.blocks(observed))
        found = [self._given(one)[1] for one in blocks]
        pulls = np.concatenate([one.reshape(-1, self.columns.size) for one in found])
        return np.asarray(self.mean.coefficients[:, None] + self.root @ (pulls @ self.root).T)

    def _given(self, rows: Rows) -> tuple[Array, Array]:
        """Whitened designs B, and B' times each subject's whitened departure from the mean."""
        white = rows.whitened(self.root)[0]
        return white.design, white.residuals(self.mean.coefficients).mT @ white.design

    def errors(
        self, observed: Observations, rows: Array, kind: str, doubts: bool = True
    ) -> list[Array]:
        """Roots of the covariances of the independent parts of some functionals' errors. They and
        the `rows` of those functionals have a first axis for each subject, or one for all."""
        plain = self.columns.rows(observed).compressed()
        B, pulls = self._given(plain)
        left = rows - times(rows, self.root) @ times(B, self.root).mT @ B
        # Joseph's form of the posterior: the noise let in, and what is left of the departure.
        own = times(left, self.root)
        roots = [own @ times(plain.design, self.root).mT, times(left, self.mean.root)]
        roots += [own] * (kind == "posterior")
        if doubts:
            count, size, _ = self.doubts.shape
            # Twice their variance, as the rest is too small by as much (Prasad and Rao 1990).
            leading = self.root[:, :size] * np.sqrt(2) / self.sigma
            moves = pulls.reshape(-1, len(leading)) @ leading @ self.doubts.reshape(-1, size).T
            roots.append(own[..., :size] @ moves.reshape(-1, count, size).mT)
        return roots


@dataclass(frozen=True)
class _Curves:
    """See `contract.Solution`."""

    columns: Columns
    values: Array
    observed: Observations

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        rows = self.columns(t.ravel(), nu, term)
        if t.ndim == 1 or t.shape[1] == 1:
            return np.asarray(rows @ self.values)
        return np.asarray(np.einsum("ijk,kj->ij", rows.reshape(*t.shape, -1), self.values))

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        return self.columns.pieces(start, end)

    @cached_property
    def fitted(self) -> Array:
        table = np.zeros(self.observed.y.shape)
        for own, block in self.columns.blocks(self.observed):
            X, values = self.columns.at_data(block), self.values[:, own]
            table[: len(block.y), own] = (
                X[0] @ values if block.shared else np.einsum("jik,kj->ij", X, values)
            )
        return table

    @property
    def penalties(self) -> dict[int, Array]:
        modes = self.columns.modes
        return {0: modes.roughness @ self.values[: modes.size] ** 2}

    @property
    def coefficients(self) -> dict[int, Array]:
        return {UNPENALIZED: self.values[self.columns.modes.size :]} if self.columns.free else {}


@dataclass(frozen=True, eq=False)
class Subjects(GivenPart):
    """A `Part` whose curves are predicted from a population. A `typical` one has no data of its
    own, so it is the mean."""

    model: PopulationModel
    typical: bool = False

    @classmethod
    def of(cls, model: PopulationModel, observed: Observations) -> "Subjects":
        lam = model.population.lam
        choice = Choice.given(np.full(len(observed.curves), lam))
        return cls(model, observed, Settings.given(lam), choice)

    @classmethod
    def mean(cls, model: PopulationModel, samples: Samples | None = None) -> "Subjects":
        """It keeps the samples' weights along t, for a new observation."""
        t, w = np.array(model.extent), np.ones(2)
        if samples and samples.w is not None:
            given = np.asarray(samples.w).reshape(len(samples.t), -1)
            times, which = np.unique(samples.t, return_inverse=True)
            tables = given > 0, 1 / np.where(given, given, np.inf), (given > 0) * samples.t[:, None]
            bins = which // (len(times) // _MOST_WEIGHTS + 1)
            sums = np.array([np.bincount(bins, one.sum(axis=1)) for one in tables])
            counts, variances, total = sums[:, sums[0] > 0]
            t, w = total / counts, counts / variances
        return replace(cls.of(model, Observations.of(t, 0 * t[:, None], w)), typical=True)

    @property
    def population(self) -> Population:
        return self.model.population

    def within(self, **changes: Any) -> "Subjects":
        """A population that differs so."""
        return replace(self, model=replace(self.model, learned=replace(self.population, **changes)))

    @cached_property
    def solution(self) -> Any:
        own = self.population
        values = own.mean.coefficients[:, None] if self.typical else own.coefficients(self.observed)
        return _Curves(own.columns, values, self.observed)

    def sharper(self, factor: float) -> Part:
        return self.within(root=self.population.root * np.sqrt(factor))

    @property
    def freedom(self) -> float:
        """For limits. The mean's error comes mostly from which subjects were drawn."""
        own = self.population
        return own.subjects - 1 if self.typical else own.freedom

    def over_errors(self, rows: Array, reduce: Callable[[list[Array]], Array], kind: str) -> Array:
        """A column for each subject, which `reduce` makes of `Population.errors`. The mean's
        "prediction" is for a new subject."""
        own, found = self.population, []
        if self.typical:
            return reduce([rows @ own.mean.root, *[rows @ own.root] * (kind == "prediction")]).T
        each = rows.shape[1] * (own.columns.size + len(own.doubts))
        for places, block in own.columns.blocks(self.observed, each):
            found.append(reduce(own.errors(block, rows[places] if rows[1:].size else rows, kind)))
        return np.concatenate(found).T

    @cached_property
    def slack(self) -> Array:
        own, table = self.population, np.ones_like(self.observed.weights)
        blocks = own.columns.blocks(
            self.observed.only(slice(table.shape[1])), len(table) * 4 * own.columns.size
        )
        for places, block in blocks:
            roots = own.errors(block, own.columns.rows(block).design, "posterior", doubts=False)
            table[: len(block.y), places] -= sum((one**2).sum(axis=2).T for one in roots)
        return np.asarray(np.maximum(table, 0) * (self.observed.weights > 0) + 0 * self.observed.y)

    @property
    def sigma(self) -> Array:
        return np.full(len(self.lams), self.population.sigma)
