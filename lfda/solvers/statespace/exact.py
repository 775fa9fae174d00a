"""The exact minimiser over all functions, in O(n) time and memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lfda.data.observations import Observations, of_curves
from lfda.data.values import Array, Indices, fold
from lfda.errors import DataError
from lfda.lazy import cached_property
from lfda.quadrature import layers, repeated, subdivide, within
from lfda.solvers.contract import (
    UNIDENTIFIED,
    NumericTerm,
    PenaltyWeights,
    Residuals,
    log_lams,
    null_fit,
    residuals_of,
)
from lfda.solvers.noise import Noise
from lfda.solvers.scales import check_enough, log_lam_range, periodic_states
from lfda.solvers.spans.columns import Columns, Combination
from lfda.solvers.statespace.chain import Chain
from lfda.solvers.statespace.exact_smoother import ExactSmoother
from lfda.solvers.statespace.marks import Conditions
from lfda.solvers.statespace.space import FAINT, LANES, StateSpace, combined

MAX_TERM_ORDER = 16
"""Beyond this, derivatives make so ill-conditioned a state that fits keep under seven digits."""
MAX_STATE = 20

_MANY_PIECES = 20_000
_BLOCK = 4_000_000
_CACHED = 500_000
"""Numbers in a scratch array: at most, and where it should stay in the cache."""

# The ln λ that stand for 0 and ∞ lie this far beyond the reach. Rounding in border columns, or in
# the rows that tie the state to them, would swamp the wider margins.
_BELOW, _BELOW_WITH_COLUMNS = 180, 40
_ABOVE, _ABOVE_WITH_TIES, _ABOVE_WITH_PERIOD = 90, 36, 30
_LEAST_LOG_PRICE, _WIDEST_LOG_RANGE = -480, 680
"""What float64 leaves room for in the kernels: of λ, and between λ and the ties' weight."""
_LARGEST_NULL_STATE = 1e9
"""A fit of unit noise that is larger than this comes from a null function that the data miss."""


class ExactProblem:
    """See `contract.Problem`. The `terms` form the chain, and `columns` lie on its border."""

    def __init__(
        self,
        observed: Observations,
        noise: Noise,
        terms: Sequence[NumericTerm],
        period: float | None = None,
        columns: Columns | None = None,
        conditions: Conditions | None = None,
    ) -> None:
        self.observed, self.noise, self.terms = observed, noise, terms
        self.period, self.columns, self.conditions = period, columns, conditions
        orders = [term.operator.order for term in terms]
        if max(orders) > MAX_TERM_ORDER or sum(orders) > MAX_STATE:
            raise DataError(
                f"the order of L may be at most {MAX_TERM_ORDER}, "
                f"and that of all terms together {MAX_STATE}"
            )
        self.smoothness: float = min(orders)
        if observed.nu is not None and (observed.nu.max() >= min(orders) or not observed.shared):
            raise DataError("only derivatives below the order of L can be observed")
        self.own_nullity = sum(orders) - sum(term.shared for term in terms)
        if period:
            start = observed.phases.flat[0] if observed.phases.size else 0.0
            self.own_nullity = periodic_states(terms[0].operator, start, period).shape[1]
        # The closure of a period takes the place of the null space among the unknowns.
        self.excess = self.own_nullity if period else 0
        """The exact rows that bear on the penalized part, so that their share goes with λ."""
        if conditions:
            self.own_nullity -= conditions.absorbed
            self.excess += conditions.probe.count - conditions.absorbed
        check_enough(observed, self.own_nullity)
        self.nullity = self.own_nullity + (columns.nullity if columns else 0)
        self.chain = Chain(observed, noise, terms, period, None, conditions)
        ranges = [log_lam_range(one.operator, observed, period) - one.log_ratio for one in terms]
        ranges += columns.ranges(observed) if columns else []
        self.reach = ranges[0]
        if ranges[1:]:
            self.reach = np.array([np.min(ranges, axis=0)[0], np.max(ranges, axis=0)[1]])
        tied, marked = self.chain.log_stiffness, len(self.chain.mesh.marks)
        above = _ABOVE_WITH_PERIOD if period else _ABOVE_WITH_TIES if tied else _ABOVE
        below = _BELOW_WITH_COLUMNS if columns or marked else _BELOW
        least = max(self.chain.log_stiffness - _WIDEST_LOG_RANGE, _LEAST_LOG_PRICE)
        lowest = np.maximum(self.reach[0] - below, least - self.chain.log_price)
        self.limits = np.array([lowest, self.reach[1] + above])

    @cached_property
    def space(self) -> StateSpace:
        if self.columns is None:
            return self.chain.space()
        return self.chain.space(self.columns.at_data(self.observed), self.columns.prior())

    def unloaded(self) -> "ExactProblem":
        """A copy that has yet to build its large arrays."""
        problem = object.__new__(ExactProblem)
        vars(problem).update(vars(self))
        vars(problem).pop("space", None)
        return problem

    def through(self, t: Array, nu: int) -> "ExactProblem":
        """The same problem with a node at each time and, if derivative nu is no part of the state,
        a short gap beside it."""
        if self.chain.has_long_gaps and nu >= self.smoothness:
            ends, beside = self.chain.mesh.nodes[[0, -1]], self.chain.longest / 2
            t = np.concatenate([t, np.clip(t + beside, *ends), np.clip(t - beside, *ends)])
        problem = self.unloaded()
        problem.chain = Chain(
            self.observed, self.noise, self.terms, self.period, t, self.conditions
        )
        return problem

    def folded(self, t: Array) -> Array:
        """Times with a column for each design, within its period if there is one."""
        nodes = self.chain.mesh.nodes
        t = t[:, None] if t.ndim == 1 else t
        t = t if t.shape[1] >= nodes.shape[1] else t.repeat(nodes.shape[1], axis=1)
        return fold(t, nodes[0], self.period) if self.period else t

    def kernel_lams(self, lams: Array, curves: Any = slice(None)) -> Array:
        """λ in the chain's units, with rows as in `log_lams`."""
        log_price = of_curves(self.chain.log_price, curves)[:, None]
        return np.asarray(np.exp(log_lams(self, lams, curves) + log_price))

    def given(self, y: Array) -> "ExactEvidence":
        return ExactEvidence(self, y)

    def smoothest(self, values: Array) -> "ExactSolution":
        """A curve of the least penalty that gives the conditions these values."""
        evidence = self.given(np.zeros((len(self.observed.y), 1)))
        evidence.y = self.chain.meeting(values)
        return replace(evidence.solve(np.exp(self.limits[1])), values=values)

    def at(self, lam: float) -> ExactSmoother:
        return ExactSmoother(self, lam)

    def reweighted(self, weights: PenaltyWeights) -> "ExactProblem":
        problem = self.unloaded()
        problem.space = self.chain.reweighted(self.space, weights)
        if self.columns and self.columns.rank:
            problem.columns = replace(self.columns, weights=weights)
            prior = self.chain.scaled_prior(problem.columns.prior())
            problem.space = replace(problem.space, prior=prior)
        return problem

    def check_identified(self, lam: float | None = None) -> None:
        """Refuse times at which some function of the null space is invisible."""
        if self.nullity == 0 or self._is_disconjugate():
            return
        noise = np.random.default_rng(0).standard_normal((len(self.observed.y), 1))
        states = self.given(noise.repeat(len(self.observed.n), axis=1))
        z = states.solve(np.full(len(self.observed.n), np.inf)).z
        largest = np.abs(z).max() / (max(self.chain.span, 1) if self.chain.lift else 1)
        if not largest < _LARGEST_NULL_STATE:
            raise DataError(UNIDENTIFIED)

    def _is_disconjugate(self) -> bool:
        """No solution of Lx = 0 has m zeros in a short enough stretch (de la Vallée Poussin)."""
        operator, t = self.terms[0].operator, self.observed.phases
        m, simple = operator.order, len(self.terms) == 1 and self.observed.nu is None
        if self.columns or self.conditions or not simple or operator.constant is None:
            return False
        spacing, rate = (
            self.observed.spacing,
            0 if operator.is_power else np.abs(operator.roots).max(),
        )
        if (m - 1) * spacing.widest_gap * rate < 1:
            return spacing.fewest_distinct >= m
        rises = np.cumsum(np.diff(t, axis=0, prepend=t[:1]) > 0, axis=0)
        distinct: Any = rises[m - 1 :] - rises[: 1 - m] == m - 1
        short = (t[m - 1 :] - t[: 1 - m]) * rate < 1
        return bool((distinct & short).any(axis=0).all())

    @cached_property
    def logdet_shift(self) -> Array:
        """For each design, what takes the kernels' determinant to the data's units."""
        weight = self.space.weight[:, 0]
        shift = (self.observed.n - self.nullity) * np.log(self.chain.typical_weight)
        if not weight.min() == weight.max() == 1:
            shift = shift + np.log(np.where(weight == FAINT, 1, weight)).sum(axis=0)
        return np.asarray(-shift)


class ExactEvidence:
    """See `contract.Evidence`."""

    def __init__(self, problem: ExactProblem, y: Array) -> None:
        self.problem, self.data, observed = problem, y, problem.observed
        # A large common level would cost digits, and passes through unchanged if L ignores it.
        constant = problem.terms[0].operator.constant
        middle = y[len(y) // 2] if observed.shared else y[observed.n // 2, range(y.shape[1])]
        passes = constant is not None and constant[0] == 0 and observed.nu is None
        self.level = middle * (passes and not problem.conditions)
        self.y = problem.chain.mesh.spread_out(y - self.level)

    def scores(self, lams: Array, curves: Indices) -> tuple[Array, Array]:
        problem, designs = self.problem, curves[:, 0]
        scaled = problem.kernel_lams(lams, designs)
        logdet, squares, _ = problem.space.score(scaled, self.y, curves)
        if count := problem.excess + problem.chain.jumps:
            logdet += count * np.log(scaled)
        return (
            logdet + of_curves(problem.logdet_shift, designs)[:, None],
            squares * of_curves(problem.chain.typical_weight, designs)[:, None, None],
        )

    def solve(self, lams: Array) -> "ExactSolution":
        problem, chain, columns = self.problem, self.problem.chain, self.problem.columns
        z, u, beta = problem.space.solve(problem.kernel_lams(lams[:, None])[:, 0], self.y)
        if not chain.has_long_gaps and np.inf in lams.tolist():
            u[:, : chain.m - chain.linked, lams == np.inf] = 0
        beside, own = None, beta[chain.ties :]
        at_data = self.level
        if columns:
            beside, border = columns.combination(own, lams), problem.space.border[:, chain.ties :]
            at_data = at_data + chain.mesh.at_data(combined(border, own))
        return ExactSolution(problem.unloaded(), self.data, self.level, lams, z, u, beside, at_data)

    def posterior(self, lams: Array, curves: Indices, t: Array, nu: int) -> tuple[Array, Array]:
        folded, columns = self.problem.folded(t), self.problem.columns
        problem = self.problem.through(folded, nu)
        chain, probe = problem.chain, problem.chain.at_node(nu)
        beside = np.pad(columns.dense(t, nu), ((0, 0), (chain.ties, 0))) if columns else np.zeros(1)
        y, steps = chain.mesh.spread_out(self.data - self.level), chain.mesh.last_at(folded)
        mean, variance = problem.space.posterior(
            problem.kernel_lams(lams, curves), y, curves, probe, steps, beside
        )
        mean += (nu == 0) * self.level[curves, None, None]
        return mean, variance / of_curves(chain.typical_weight, curves)[:, None, None]

    def residuals(self, lams: Array, curves: Indices) -> Iterator[Residuals]:
        problem, mesh = self.problem, self.problem.chain.mesh
        if not problem.noise.independent:
            yield from residuals_of(problem, lams, self.data[:, curves])
            return
        shared, scaled = problem.observed.shared, problem.kernel_lams(lams, curves)
        weight = of_curves(problem.space.weight, curves)
        size = (problem.chain.m + 1) ** 2 + (2 if shared else 4) * len(curves)
        width = LANES if len(weight) * size < _BLOCK else 1
        for start in range(0, lams.shape[1], width):
            jobs = curves[None] if shared else curves[:, None]
            found = problem.space.precision(scaled[:, start : start + width], self.y, jobs)
            values = found.weights[0].swapaxes(0, 1) if shared else found.weights[..., 0].T
            values, slack = (
                mesh.at_data(one / weight, curves) for one in (values, found.diagonal.T)
            )
            yield from map(Residuals.of_independent, values.swapaxes(0, 1), slack.swapaxes(0, 1))


@dataclass(frozen=True)
class ExactSolution:
    """See `contract.Solution`."""

    problem: ExactProblem
    y: Array
    level: Array
    lams: Array
    z: Array
    u: Array
    beside: Combination | None
    outside_states: Array
    """The level and the columns, at the data."""
    values: Array | None = None
    """Of the conditions, unless they are 0."""

    @property
    def fitted(self) -> Array:
        chain, fitted = self.problem.chain, self.outside_states
        if chain.has_data_rows:
            states = chain.mesh.at_data(self.z)[:, : chain.m - chain.linked]
            return np.asarray(fitted + np.einsum("ij,ijk->ik", chain.data_rows, states))
        for block in chain.blocks[: len(chain.dynamics)]:
            fitted = fitted + chain.mesh.at_data(self.z[:, block.start])
        return fitted

    @property
    def coefficients(self) -> dict[int, Array]:
        return self.beside.coefficients if self.beside else {}

    @property
    def penalties(self) -> dict[int, Array]:
        problem, solution = self.problem.unloaded(), self
        if (
            problem.period and self.values is None
        ):  # at a large λ, rounding of the null part would swamp the rest
            solution = problem.given(self.y - null_fit(problem, self.y).fitted).solve(self.lams)
        chain, u = problem.chain, solution.u
        if chain.has_long_gaps:
            coupling = np.asarray(problem.space.coupling).reshape(len(u), chain.m, 2 * chain.m, -1)
            above = np.triu(np.ones(coupling.shape[1:3]), 1)
            u = u + np.einsum("ij,sijk,sjk->sik", above, coupling, np.append(u, solution.z, axis=1))
        squares = (
            u
            * u
            * (
                np.asarray(problem.space.price)
                if chain.has_long_gaps or chain.orders[1:] or chain.jumps
                else 1
            )
        )
        finite, base = self.lams < np.inf, chain.log_term_price(0)
        totals = {
            term.index: finite
            * squares[:, block].sum(axis=(0, 1))
            * math.exp(base - term.log_ratio)
            for term, block in zip(chain.terms, chain.blocks, strict=False)
        }
        return totals | (self.beside.penalties if self.beside else {})

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        problem, chain, solution = self.problem, self.problem.chain, self
        folded = problem.folded(t)
        if chain.has_long_gaps or chain.reads_nodes:
            inside = np.clip(folded, *chain.mesh.nodes[[0, -1]])
            if (
                chain.reads_nodes
                or np.take_along_axis(chain.is_long, chain.mesh.locate(inside), 0).any()
            ):
                finer = problem.through(inside, nu)
                solution = (
                    finer.given(self.y).solve(self.lams)
                    if self.values is None
                    else finer.smoothest(self.values)
                )
        values = solution.read(folded, nu, term)
        if nu == 0 and term in (None, chain.terms[0].index):
            values += self.level
        return values + self.beside(t, nu, term) if self.beside else values

    def read(self, t: Array, nu: int, term: int | None) -> Array:
        m, k = self.z.shape[1:]
        values = np.empty((len(t), k))
        size = max(1, _CACHED // (m * max(k, 16 * m * t.shape[1])))
        for part in (slice(start, start + size) for start in range(0, len(t), size)):
            steps, rows = self.problem.chain.design(t[part], nu, term)
            if t.shape[1] == 1:
                values[part] = np.einsum("gj,gjk->gk", rows[:, 0, :m], self.u[steps[:, 0]])
                values[part] += np.einsum("gj,gjk->gk", rows[:, 0, m:], self.z[steps[:, 0]])
            else:
                values[part] = np.vecdot(rows[..., :m], self.u[steps, :, np.arange(k)])
                values[part] += np.vecdot(rows[..., m:], self.z[steps, :, np.arange(k)])
        return values

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        chain, nodes = self.problem.chain, np.unique(self.problem.chain.mesh.nodes)
        breaks = within(
            repeated(nodes, chain.period, start, end) if chain.period else nodes, start, end
        )
        operators = [dynamics.operator for dynamics in chain.dynamics]
        highest = max(operator.order for operator in operators)
        if all(operator.is_power for operator in operators) and not self.beside:
            return breaks, highest
        more, count = self.beside.pieces(start, end) if self.beside else (breaks, 0)
        breaks = within(np.concatenate([breaks, more, np.linspace(start, end, 33)]), start, end)
        middles, widths = (breaks[1:] + breaks[:-1]) / 2, np.diff(breaks)
        rates = np.max([operator.rates(middles) for operator in operators], axis=0)
        if rates @ widths > _MANY_PIECES:
            cycles = np.max([operator.frequencies(middles) for operator in operators], axis=0)
            more = np.append(layers(breaks, rates, 30), subdivide(breaks, np.ceil(cycles * widths)))
        else:
            more = subdivide(breaks, np.ceil(rates * widths))
        breaks = np.union1d(breaks, more)
        return breaks, max(highest + 8, count)
