"""The fit of one batch of curves, and its statistics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array, Indices
from lfda.errors import LfdaError
from lfda.estimation.estimates import Estimate, Limits
from lfda.estimation.explanations import Explanations, z_of
from lfda.estimation.lam_search import Choice
from lfda.estimation.nuisances import neighbouring
from lfda.estimation.posterior import Nodes, posterior
from lfda.lazy import cached_property
from lfda.model.assembly import Model
from lfda.model.cases import Case, predicted
from lfda.model.components import Components
from lfda.model.correlation import noise_of
from lfda.model.settings import Settings
from lfda.solvers.contract import Residuals, Smoother, Solution
from lfda.solvers.noise import AnyNoise
from lfda.solvers.spans.columns import joined
from lfda.solvers.spans.particular import Offset

_NEAR_INTERPOLATION = 1e-2
"""With fewer residual df than this, y − x and n − df have lost digits to cancellation."""


@dataclass(frozen=True, eq=False)
class Part:
    """A model, its data and its settings. All else follows from them: it is kept once it has been
    asked for, but not pickled, and a solver is built anew each time that one is needed."""

    model: Model
    observed: Observations
    settings: Settings
    choice: Choice
    estimate: Estimate | Limits | None = None
    pooled_nodes: list[Nodes] | None = None
    constrain: "Callable[[Part], tuple[Solution, Smoother]] | None" = None
    """For a single curve on which a shape binds."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def knowing(self, **results: Any) -> "Part":
        """Itself, given results that it would otherwise work out."""
        vars(self).update(results)
        return self

    def case(self) -> Case:
        outline = vars(self).get("outline")  # an exact problem without its large arrays
        problem = (
            outline.unloaded() if outline else self.model.problem(self.observed, self.settings)
        )
        return Case(self.model, self.settings, problem)

    @property
    def lams(self) -> Array:
        return self.choice.lam

    @cached_property
    def constrained(self) -> tuple[Solution, Smoother] | None:
        return self.constrain(self) if self.constrain else None

    @cached_property
    def solution(self) -> Solution:
        return self.constrained[0] if self.constrained else self.case().evidence.solve(self.lams)

    @cached_property
    def offsets(self) -> dict[int, Offset]:
        return self.model.offsets(self.settings)

    @cached_property
    def components(self) -> Components:
        return Components.of(self.model, self.settings, self.observed)

    @cached_property
    def parameters(self) -> dict[str, float]:
        values = self.settings.parameters[:, 0].tolist()
        return dict(zip(self.model.family.names, values, strict=True))

    def only(self, curves: Indices, observed: Observations | None = None) -> "Part":
        if len(curves) == len(self.lams) and observed is None:
            return self
        observed = observed or self.observed.only(curves)
        settings, choice = self.settings.only(observed.curves), (one[curves] for one in self.choice)
        return replace(self, observed=observed, settings=settings, choice=Choice(*choice))

    def renumbered(self, curves: Indices, rows: Indices) -> "Part":
        """As a part of another table, in which its curves and rows have these numbers."""
        observed = replace(self.observed, curves=curves, rows=rows)
        return replace(self, observed=observed, settings=replace(self.settings, curves=curves))

    def sharper(self, factor: float) -> "Part":
        """With λ divided by a factor, which leaves about that much less bias."""
        return self._refitted(replace(self.settings, lam=self.sharper_lams(factor)[None]))

    def sharper_lams(self, factor: Any) -> Array:
        if self.settings.criterion == "fixed":
            return np.asarray(self.lams / factor)
        # An estimate of ∞ may have missed a little.
        return np.asarray(np.minimum(self.lams, np.exp(self.case().problem.reach[1])) / factor)

    @cached_property
    def _apart(self) -> list["Part"]:
        return [self.only(twins, self.observed.sharing(twins)) for twins in self.observed.twins]

    def alike(self) -> list["Part"]:
        """Parts of one design each, for what the solvers do for one at a time."""
        return [self] if self.observed.shared else self._apart

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        """See `Solution`."""
        if t.ndim == 2 and self.observed.times.shape[1] == 1:
            times, which = np.unique(t, return_inverse=True)
            return np.take_along_axis(self(times, nu, term), which.reshape(t.shape), 0)
        self.check_reach(t)
        values = self.solution(t, nu, term)
        return values + self.offset(t, nu, term) if self.offsets else values

    def predicted(self, rows: Observations) -> Array:
        """At other rows of its curves, with the covariates there."""
        times = np.where(rows.weights, rows.times, self.observed.times[0])
        return predicted(self.solution, replace(rows, times=times).read_own(self), rows)

    def offset(self, t: Array, nu: int, term: int | None = None) -> Any:
        own = (offset for j, offset in self.offsets.items() if term in (None, j))
        return sum(offset(t.ravel(), nu).reshape(len(t), t.size // (len(t) or 1)) for offset in own)

    def check_reach(self, t: Array) -> None:
        """An exact fit cannot be continued past a singular point."""
        start, end = self.model.extent
        if t.size and not start <= t.flat[t.argmin()] <= t.flat[t.argmax()] <= end:
            reach = float(t.min(initial=start)), float(t.max(initial=end))
            for term in self.model.terms:
                term.check_regular(self.parameters, (start, end) if term.period else reach)

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        offsets = (offset.pieces(start, end) for offset in self.offsets.values())
        breaks, count = joined([self.solution.pieces(start, end), *offsets])
        if self.model.link:  # on the data's scale it is no polynomial
            return np.union1d(breaks, np.linspace(start, end, 65)), count + 6
        return breaks, count

    def finite(self, end: float, term: int | None) -> float:
        """For an integral. An infinite end stays so where the tail has a closed form."""
        return end

    def by_lam(self) -> Iterator[tuple[float, Indices]]:
        values, which = np.unique(self.lams, return_inverse=True)
        order = np.argsort(which, kind="stable")
        return zip(values, np.split(order, np.cumsum(np.bincount(which))[:-1]), strict=True)

    @cached_property
    def nodes(self) -> list[Nodes]:
        """The posterior of what ``lam="auto"`` chose."""
        if self.pooled_nodes is None:
            z, open_noise = z_of(self.settings), self.model.noise == "auto"
            return posterior(Explanations(self.case()), self.choice, z, open_noise)
        rows = np.arange(len(self.lams))
        return [
            one._replace(rows=rows, lams=one.lams[0 * rows], weights=one.weights[0 * rows])
            for one in self.pooled_nodes
        ]

    def neighbours(self) -> Iterator[tuple["Part", "Part"]]:
        """For each direction of its parameters, ratios and adaptive weights, the fits one standard
        error to either side."""
        for pair in self._neighbouring:
            below, above = map(self._refitted, pair)
            yield below, above

    @cached_property
    def _neighbouring(self) -> list[list[Settings]]:
        own, ends = self.settings, self.estimate.neighbours if self.estimate else []
        found = [[replace(own, parameters=values[:, None]) for values in pair] for pair in ends]
        alone = own.criterion == "auto" and not own.pooled and 0 < self.lams[0] < np.inf
        if alone and len(own.ratios) + own.adaptive.size > 1:
            found += map(list, neighbouring(self.model, self.observed, own))
        return found

    def _refitted(self, settings: Settings) -> "Part":
        choice = self.choice._replace(lam=np.broadcast_to(settings.lam[0], self.lams.shape))
        other = Part(self.model, self.observed, settings, choice)
        try:
            return other.knowing(solution=other.solution)
        except LfdaError:
            return self

    @cached_property
    def noise(self) -> AnyNoise:
        return noise_of(self.observed, self.settings)

    @cached_property
    def fitted(self) -> Array:
        offsets = (self.observed.read(offset)[:, 0] for offset in self.offsets.values())
        return sum(offsets, self.solution.fitted)

    def _left(self, case: Case, curves: Indices) -> Iterator[tuple[Indices, Residuals]]:
        """Some curves' precise residuals, a few curves at a time."""
        if self.observed.shared:
            for lam, own in self.by_lam():
                if len(own := np.intersect1d(own, curves)):
                    yield own, next(case.evidence.residuals(np.array([[lam]]), own))
        elif self.noise.independent:
            yield curves, next(case.evidence.residuals(self.lams[curves, None], curves))
        else:
            for twins, part in zip(self.observed.twins, self._apart, strict=True):
                (own,) = np.isin(twins, curves).nonzero()
                short = ((0, len(self.observed.y) - len(part.observed.y)), (0, 0))
                for places, found in part._left(part.case(), own) if len(own) else ():
                    yield twins[places], Residuals(*(np.pad(one, short) for one in found))

    @cached_property
    def slack(self) -> Array:
        if self.constrained:
            return self.constrained[1].slack()[:, None]
        case = self.case()
        if self.observed.shared:
            values, which = np.unique(self.lams, return_inverse=True)
            found = case.evidence.residuals(values[None], case.curves[:0])
            return np.hstack([one.slack for one in found])[:, which]
        slack = np.empty(case.y.shape)
        for curves, one in self._left(case, case.curves):
            slack[:, curves] = one.slack
        return slack * (self.observed.weights > 0)

    @cached_property
    def df(self) -> Array:
        if self.constrained:
            return np.asarray(self.observed.n - self.slack.sum(axis=0))
        lams, case = self.lams, self.case()
        common = self.observed.shared and len(set(lams.tolist())) == 1
        return case.df(lams[:1]).repeat(len(lams)) if common else case.df(lams)

    @cached_property
    def nullity(self) -> int:
        return self.case().problem.nullity

    @cached_property
    def _precise(self) -> tuple[Array, Array]:
        """Residuals and residual df, whose ratios stay meaningful down to λ = 0."""
        residuals, spare = self.observed.y - self.fitted, self.observed.n - self.df
        (close,) = ((spare < _NEAR_INTERPOLATION) & (self.observed.n > self.nullity)).nonzero()
        for curves, one in self._left(self.case(), close) if len(close) else ():
            real = self.observed.only(curves).weights > 0
            residuals[:, curves], spare[curves] = one.values, (one.slack[: len(real)] * real).sum(0)
        return residuals, np.where(spare > 0, spare, np.nan)

    @property
    def spare_df(self) -> Array:
        return self._precise[1]

    @property
    def residuals(self) -> Array:
        return self._precise[0]

    @cached_property
    def sse(self) -> Array:
        return np.asarray(np.einsum("ij,ij->j", self.residuals, self.noise.weigh(self.residuals)))

    @property
    def sigma(self) -> Array:
        low, high = self.model.sigma
        return np.asarray(
            np.clip(np.sqrt(self.sse / self._precise[1]), low, high)
            if low < high
            else low + 0 * self.sse
        )

    def reported(self, size: Array) -> Array:
        """Interpolation leaves exactly nothing; inside, a vanishing λ stands in for 0."""
        return size * ~((self.lams == 0) & (self._precise[1] < _NEAR_INTERPOLATION))

    @property
    def gcv(self) -> Array:
        return np.asarray(self.observed.n * self.sse / self._precise[1] ** 2)

    @cached_property
    def cv(self) -> Array:
        case, cv = self.case(), np.empty(len(self.lams))
        if self.constrained:
            return case.left_out(Residuals.of_independent(self.residuals, self.slack), case.curves)
        for curves, one in self._left(case, case.curves):
            cv[curves] = case.left_out(one, curves)
        return cv

    @cached_property
    def penalties(self) -> dict[int, Array]:
        own = self.solution.penalties
        return {**own, **{j: own[j] + offset.penalty for j, offset in self.offsets.items()}}


@dataclass(frozen=True, eq=False)
class GivenPart(Part):
    """One whose solution, slack and σ come from a model with no solver for each curve."""

    @cached_property
    def components(self) -> Components:
        return Components(self.observed.times[:, 0], [])

    @cached_property
    def offsets(self) -> dict[int, Offset]:
        return {}

    def alike(self) -> list[Part]:
        return [self]

    @cached_property
    def df(self) -> Array:
        return np.asarray(self.observed.n - self.slack.sum(axis=0))

    @cached_property
    def _precise(self) -> tuple[Array, Array]:
        spare = self.slack.sum(axis=0)
        return self.residuals, np.where(spare > 0, spare, np.nan)

    @property
    def residuals(self) -> Array:
        return np.asarray(self.observed.y - self.fitted)

    def reported(self, size: Array) -> Array:
        return size

    @cached_property
    def cv(self) -> Array:
        left_out = self.residuals / np.where(self.slack > 0, self.slack, np.inf)
        return np.asarray((self.observed.weights * left_out**2).sum(axis=0) / self.observed.n)
