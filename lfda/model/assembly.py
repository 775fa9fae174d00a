"""The model, and how it turns observations and settings into a solver's problem."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from lfda.bases.bspline import BSplineBasis
from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.errors import DataError, blame
from lfda.lazy import cached_property
from lfda.model.adaptive import PenaltyWeight
from lfda.model.constraints import Anchor, Constraints
from lfda.model.correlation import noise_of
from lfda.model.family import Equations, Family, SymbolicFamily, chained
from lfda.model.losses import Loss
from lfda.model.overlap import independent_columns
from lfda.model.settings import Settings
from lfda.model.terms import Shape, Term, listed
from lfda.model.unpenalized import Covariates, FreeFunctions
from lfda.operators.expressions import Domain
from lfda.penalties.assembler import null_coefficients
from lfda.solvers.contract import NumericTerm, Problem, null_fit
from lfda.solvers.correlated import CorrelatedProblem
from lfda.solvers.noise import FoldedNoise, FullNoise, Noise
from lfda.solvers.scales import check_enough, log_lam_range, periodic_states
from lfda.solvers.spans.columns import Columns
from lfda.solvers.spans.in_basis import BasisProblem
from lfda.solvers.spans.particular import Offset
from lfda.solvers.spans.span import BasisSpan
from lfda.solvers.stand_ins import stand_in
from lfda.solvers.statespace.exact import ExactProblem
from lfda.solvers.statespace.marks import Conditions
from lfda.solvers.statespace.mesh import cut_open

_PHASES, _PHASES_IN_A_SEARCH = 400, 48
"""The most breaks of a periodic term in a sum. A fit costs their square for each point."""
_MOST_DENSE = 150
"""Points over several periods whose correlated errors are solved exactly, at their cube in cost."""
_RATIO_MARGIN = 50
"""A given λ is as good as 0 or ∞ this far, in its logarithm, beyond the term's range."""


@dataclass(frozen=True)
class Model:
    """A sum of terms and an unpenalized part, observed with noise."""

    named: Mapping[str, Term]
    family: Family
    extent: Domain
    summed: bool = False
    """L was given as a dict, so what each term has is reported in one."""
    unpenalized: FreeFunctions | Covariates | None = None
    noise: str | None = None
    shape: Shape = None
    """Of the whole curve."""
    folds: int = 0
    mean: Offset | None = None
    """Of all the curves, for the term that is shrunk toward it."""
    loss: Loss | None = None
    sigma: tuple[float, float] = (0.0, math.inf)
    """The range in which σ is known to lie."""
    constraints: Constraints | None = None

    @cached_property
    def terms(self) -> list[Term]:
        return list(self.named.values())

    @cached_property
    def period(self) -> float | None:
        """Into which the times are folded."""
        return self.terms[chained(self.terms)[0]].period

    @cached_property
    def shapes(self) -> list[tuple[int | None, str]]:
        own = [(j, term.shape) for j, term in enumerate(self.terms)]
        return [(j, one) for j, shape in [(None, self.shape), *own] for one in listed(shape)]

    @property
    def link(self) -> str | None:
        return self.loss.link if self.loss else None

    @property
    def merges_copies(self) -> bool:
        """Rows that agree would show that there is no noise, unless σ is known to be more."""
        return not self.sigma[0]

    def has_posterior(self, nu: int) -> bool:
        """Is the posterior variance of this derivative finite at every λ?"""
        return bool(self.terms[0].basis) or all(nu < term.operator.order for term in self.terms)

    def reach(self, own: Domain) -> Domain:
        """Where curves hold whose data have this range."""
        return own

    def least_times(self, settings: Settings) -> int:
        """The distinct times with data without which a curve cannot be fitted."""
        orders = [term.operator.order for term in self.terms]
        if settings.parameters.size:
            own = settings.free(["parameters"]) and "parameters" not in settings.pooled
            least = sum(orders) + bool(own) * (len(settings.parameters) + 1)
        elif self.terms[0].basis:
            least = null_coefficients(self.terms[0].operator.numeric(), self.terms[0].basis).shape[
                1
            ]
        elif self.period:
            least = periodic_states(
                self.terms[0].operator.numeric(), self.extent[0], self.period
            ).shape[1]
        else:
            shared = self.equations(settings).shared
            least = sum(orders[j] - shared.get(j, 0) for j in chained(self.terms))
        least = max(least - (self.constraints.probe.count if self.constraints else 0), 0)
        least += math.ceil(max(least, 1) / max(self.folds - 1, 1)) * bool(self.folds)
        asked = settings.df if settings.df and "lam" not in settings.pooled else 0
        return max(least, math.ceil(min(asked, 1e9)), 3 * (self.noise == "ar1"), 1)

    def without_shapes(self) -> "Model":
        if not self.shapes:
            return self
        named = {name: replace(term, shape=None) for name, term in self.named.items()}
        return replace(self, named=named, shape=None)

    def within(self, extent: Domain) -> "Model":
        """For curves whose times have a narrower range."""
        if extent == self.extent or not isinstance(self.family, SymbolicFamily):
            return self
        return replace(self, extent=extent, family=replace(self.family, extent=extent))

    def bound(self, settings: Settings) -> "Model":
        """With values for any parameters of the unpenalized functions."""
        if not (isinstance(free := self.unpenalized, FreeFunctions) and free.parameters):
            return self
        values = dict(zip(self.family.names, settings.parameters[:, 0], strict=True))
        return replace(self, unpenalized=free.at(values))

    def equations(self, settings: Settings) -> Equations:
        return self.family.at(settings.parameters[:, 0])

    def offsets(self, settings: Settings) -> dict[int, Offset]:
        means = {
            j: self.mean for j, term in enumerate(self.terms) if term.toward_mean and self.mean
        }
        offsets = self.equations(settings).offsets | means
        if not self.constraints or not (offsets or self.constraints.values.any()):
            return offsets
        kinds = settings.parameters, settings.ratios, settings.adaptive
        if (key := b"".join(kind[:, :1].tobytes() for kind in kinds)) not in (
            latest := self._anchors
        ):
            latest = {key: self._anchored(settings, offsets, self.constraints)}
            vars(self)["_anchors"] = latest
        return latest[key]

    @cached_property
    def _anchors(self) -> dict[bytes, dict[int, Offset]]:
        """The latest, as every batch asks for them in turn."""
        return {}

    def _anchored(
        self, settings: Settings, forced: dict[int, Offset], constraints: Constraints
    ) -> dict[int, Offset]:
        grid, operators = self._grid, self.equations(settings).operators
        terms = self.numeric_terms(grid, settings)
        problem = ExactProblem(
            grid, Noise(grid.weights), terms, self.period, None, self._conditions(grid, terms)
        )
        left = constraints.values - sum(constraints.applied(one)[:, 0] for one in forced.values())
        solution = problem.smoothest(left)
        return {j: Anchor(solution, j, one, forced.get(j)) for j, one in enumerate(operators)}

    @cached_property
    def _grid(self) -> Observations:
        """Uneven times with seeded noise, which any null space can be told from."""
        start, end = self.terms[0].domain(self.extent)
        reach = np.r_[
            start, end, self.constraints.probe.t if self.constraints and not self.period else []
        ]
        rng, order = np.random.default_rng(0), sum(term.operator.order for term in self.terms)
        shares = np.r_[0, np.sort(rng.random(8 * order)), [] if self.period else 1]
        return Observations.of(
            reach.min() + np.ptp(reach) * shares, rng.standard_normal((len(shares), order))
        )

    def _conditions(self, observed: Observations, terms: list[NumericTerm]) -> Conditions | None:
        if not self.constraints:
            return None
        grid, probe = self._grid, self.constraints.probe
        free = ExactProblem(grid, Noise(grid.weights), terms, self.period)
        absorbed = free.nullity and self.constraints.absorbed(
            null_fit(free, grid.y[:, : free.nullity]), grid.t
        )
        if self.period:
            probe = self.constraints.folded(cut_open(observed, self.period)[0].item(), self.period)
        return Conditions(probe, absorbed)

    def penalty_weights(self, settings: Settings) -> dict[int, PenaltyWeight]:
        if not settings.adaptive.size or settings.free(["adaptive"]):
            return {}
        adaptive = {j: term for j, term in enumerate(self.terms) if term.adaptive}
        rows = settings.adaptive.reshape(len(adaptive), -1)
        return {
            j: PenaltyWeight(_splines(term.domain(self.extent), len(row), bool(term.period)), row)
            for (j, term), row in zip(adaptive.items(), rows, strict=True)
        }

    def numeric_terms(
        self, observed: Observations, settings: Settings, sketch: bool = False
    ) -> list[NumericTerm]:
        equations = self.equations(settings)
        operators, shared = equations.operators, equations.shared
        weights = self.penalty_weights(settings) if not sketch else {}
        terms = []
        for j, (operator, ratio) in enumerate(
            zip(operators, settings.ratios[:, 0].tolist(), strict=True)
        ):
            log_ratio = math.log(max(ratio, 1e-320))
            if operators[1:] and settings.criterion == "fixed":
                check_enough(observed, 1)
                ends = log_lam_range(operator, observed, self.terms[j].period)
                low, high = ends.min() - _RATIO_MARGIN, ends.max() + _RATIO_MARGIN
                log_ratio = min(max(log_ratio, low), high)
            operator = replace(operator, weight=weights[j]) if j in weights else operator
            terms.append(NumericTerm(operator, j, log_ratio, shared.get(j, 0), sketch))
        return terms

    def finite_ratios(self, observed: Observations, settings: Settings) -> Array:
        """Of each term's λ to the first's, even where those were given as 0 or ∞."""
        terms = self.numeric_terms(observed, settings, sketch=True)
        return np.exp([[term.log_ratio - terms[0].log_ratio] for term in terms])

    def problems(
        self, observed: Observations, settings: Settings, sketch: bool = False, check: bool = False
    ) -> list[Problem]:
        """One for all the curves if the solver takes them together, else one for each design."""

        def built(batch: Observations) -> Problem:
            problem = self.problem(batch, settings, sketch)
            if check:
                problem.check_identified(min(settings.only(batch.curves).lam[0].tolist()))
            return problem

        if not observed.shared and self._takes_many_designs(observed, settings):
            with contextlib.suppress(DataError):  # apart, they succeed or show which is at fault
                return [built(observed)]
        problems = []
        for batch in observed.alike():
            try:
                problems.append(built(batch))
            except DataError as error:
                blame(error, batch.curves)
                raise
        return problems

    def _takes_many_designs(self, observed: Observations, settings: Settings) -> bool:
        in_chain = len(chained(self.terms)) == len(self.terms) and not self.terms[0].basis
        left_out = settings.criterion == "cv" and (self.folds or settings.correlation.size)
        may_correlate = settings.open_noise or settings.correlation.size
        marked = self.constraints or "widths" in observed.by_row
        return in_chain and not (left_out or marked) and (observed.in_order or not may_correlate)

    def problem(self, observed: Observations, settings: Settings, sketch: bool = False) -> Problem:
        """A `sketch` is for searches: it has no adaptive weight, and coarser periodic terms."""
        if (model := self.bound(settings)) is not self:
            return model.problem(observed, settings, sketch)
        terms = self.numeric_terms(observed, settings, sketch)
        noise, basis = noise_of(observed, settings), self.terms[0].basis
        if isinstance(noise, FoldedNoise) and len(observed.y) <= _MOST_DENSE:
            covariance = noise.unweigh(np.eye(len(observed.y)))
            noise = FullNoise((covariance + covariance.T) / 2)
        own = Noise(observed.weights) if isinstance(noise, FullNoise) else noise
        problem: Problem
        if basis is not None:
            spans = {0: BasisSpan(terms[0].operator, basis, self.period)}
            problem = BasisProblem(observed, own, self.columns(observed, terms, spans))
        elif isinstance(own, FoldedNoise):  # no chain runs in time and in phase at once
            columns = self.columns(observed, terms, self._stand_ins(observed, terms, sketch))
            plain = self._exact(observed, Noise(observed.weights), terms, sketch)
            problem = BasisProblem(observed, own, columns).comparable_with(plain)
        else:
            problem = self._exact(observed, own, terms, sketch)
        return (
            CorrelatedProblem(problem, noise.covariance)
            if isinstance(noise, FullNoise)
            else problem
        )

    def _exact(
        self, observed: Observations, noise: Noise, terms: list[NumericTerm], sketch: bool
    ) -> ExactProblem:
        chain = [terms[j] for j in chained(self.terms)]
        spans = self._stand_ins(observed, [one for one in terms if one not in chain], sketch)
        beside = self.columns(observed, terms, spans, chain) if spans or self.unpenalized else None
        return ExactProblem(
            observed, noise, chain, self.period, beside, self._conditions(observed, chain)
        )

    def _stand_ins(
        self, observed: Observations, terms: list[NumericTerm], sketch: bool
    ) -> dict[int, BasisSpan]:
        most, spans = _PHASES_IN_A_SEARCH if sketch else _PHASES, {}
        for own in terms:
            term = self.terms[own.index]
            spans[own.index] = stand_in(
                own.operator,
                observed,
                term.domain(observed.domain),
                term.period,
                most,
                coarse=sketch,
            )
        return spans

    def columns(
        self,
        observed: Observations,
        terms: list[NumericTerm],
        spans: dict[int, BasisSpan],
        chain: list[NumericTerm] | None = None,
    ) -> Columns:
        """Without the free functions that the chain's null space, or earlier ones, hold already."""
        columns = Columns(spans, {j: terms[j].log_ratio for j in spans}, self.unpenalized)
        if not columns.nullity or (not chain and len(columns.spans) == 1):
            return columns
        values = columns.at_data(observed)[:, columns.rank :]
        real = np.sign(observed.weights[:, : values.shape[2]])
        held = np.zeros_like(values)
        if chain:
            bare, conditions = replace(observed, weights=real), self._conditions(observed, chain)
            plain = ExactProblem(bare, Noise(real), chain, self.period, None, conditions)
            held = _null_parts(plain, values)
        kept = independent_columns(values * real[:, None], held * real[:, None])
        if not chain:  # a basis's own null space must be told apart by the data
            first = next(iter(spans.values()))
            kept[: first.size - first.penalized] = True
        if (kept != kept[:, :1]).any():
            raise DataError("these curves need different unpenalized columns")
        return replace(columns, kept=kept[:, 0])


def _null_parts(problem: Problem, values: Array) -> Array:
    if values.shape[2] == 1:
        return null_fit(problem, values[..., 0]).fitted[..., None]
    return np.stack([null_fit(problem, column).fitted for column in values.swapaxes(0, 1)], axis=1)


@lru_cache(maxsize=16)
def _splines(domain: Domain, size: int, periodic: bool) -> BSplineBasis:
    return BSplineBasis(domain, size, periodic=periodic)
