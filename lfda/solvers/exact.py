"""The exact minimiser over all functions, in O(n) time and memory."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lfda.errors import DataError
from lfda.quadrature import repeated, subdivide, within
from lfda.samples import Array, Indices, fold
from lfda.solvers import sweeps
from lfda.solvers.chain import Chain, Term
from lfda.solvers.contract import UNIDENTIFIED, Residuals, Unpenalized, log_lams, residuals_of
from lfda.solvers.exact_smoother import ExactSmoother
from lfda.solvers.noise import Noise
from lfda.solvers.scales import distinct_times, log_lam_range, periodic_nullity

MAX_ORDER = 16
"""Beyond this, derivatives make so ill-conditioned a state that fits keep under seven digits."""
MAX_STATE = 20

_BLOCK = 4_000_000


class ExactProblem:
    """See `contract.Problem`."""

    def __init__(
        self,
        t: Array,
        noise: Noise,
        terms: Sequence[Term],
        period: float | None = None,
        unpenalized: Unpenalized | None = None,
        workers: int | None = None,
    ) -> None:
        self.t, self.noise, self.terms, self.period = t, noise, terms, period
        self.unpenalized, self.workers, self.n = unpenalized, workers, len(t)
        orders = [term.operator.order for term in terms]
        if max(orders) > MAX_ORDER or sum(orders) > MAX_STATE:
            raise DataError(
                f"the order of L may be at most {MAX_ORDER}, "
                f"and that of all terms together {MAX_STATE}"
            )
        self.smoothness: float = min(orders)
        if period:
            self.nullity = periodic_nullity(terms[0].operator, t[0], period)
        else:
            self.nullity = sum(orders) - sum(term.shared for term in terms)
        distinct = distinct_times(t, self.nullity)
        self.chain = self.chain_with(np.empty(0))
        density = self.chain.typical_weight * self.n / len(distinct)
        ranges = [
            [
                end - term.log_ratio
                for end in log_lam_range(term.operator, distinct, density, period)
            ]
            for term in terms
        ]
        self.reach = min(low for low, _ in ranges), max(high for _, high in ranges)
        # Rounding in tied columns, or in rows tied to the border, would swamp wider limits.
        least = max(self.chain.log_stiffness - 680, -480) - self.chain.log_price
        lowest = max(self.reach[0] - (40 if unpenalized else 180), least)
        self.limits = lowest, self.reach[1] + (30 if period else 36 if self.chain.ties else 90)
        self.periodic_nullity = self.nullity if period else 0
        self._obviously_identified = not unpenalized and _disconjugate(terms, distinct, period)
        self.nullity += unpenalized.columns.shape[1] if unpenalized else 0

    def chain_with(self, extra: Array) -> Chain:
        columns = self.unpenalized.columns if self.unpenalized else None
        return Chain(self.t, self.noise, self.terms, self.period, columns, extra)

    def chain_through(self, t: Array) -> Chain:
        """The chain with a node at each time and a short gap beside it."""
        beside = min(dynamics.longest for dynamics in self.chain.dynamics) / 2
        if self.chain.is_long.any():
            start, end = self.chain.domain
            t = np.concatenate(
                [t, np.clip(t + beside, start, end), np.clip(t - beside, start, end)]
            )
        return self.chain_with(t)

    def folded(self, t: Array) -> Array:
        return fold(t, self.chain.domain[0], self.period) if self.period else t

    def kernel_lams(self, lams: Array, chain: Chain) -> Array:
        """λ in a chain's units."""
        return np.exp(log_lams(self, lams) + chain.log_price)

    def given(self, y: Array) -> "ExactEvidence":
        return ExactEvidence(self, y)

    def at(self, lam: float) -> ExactSmoother:
        return ExactSmoother(self, lam)

    def residuals(self, lams: Array, y: Array) -> Iterator[Residuals]:
        chain, observed = self.chain, self.chain.mesh.observed
        if not self.noise.independent:
            yield from (residuals_of(self.noise, self.at(lam), y) for lam in lams)
            return
        y, scaled = chain.mesh.spread_out(y), self.kernel_lams(lams, chain)
        size = sweeps.LANES if len(y) * ((chain.m + 1) ** 2 + 2 * y.shape[1]) < _BLOCK else 1
        for start in range(0, len(lams), size):
            found = sweeps.residue(chain, scaled[start : start + size], y)
            weights = chain.weight[observed]
            values, slack = (
                found.weights[:, observed] / weights[:, None],
                found.diagonal[:, observed] / weights,
            )
            yield from map(Residuals.of_independent, values, slack)

    def reweighted(self, weight: Callable[[Array], Array]) -> "ExactProblem":
        problem = copy.copy(self)
        problem.chain = self.chain.reweighted(weight)
        return problem

    def check_identified(self, lam: float | None = None) -> None:
        """Refuse times at which some function of the null space is invisible."""
        if self._obviously_identified or self.nullity == 0:
            return
        noise = np.random.default_rng(0).standard_normal((self.n, 1))
        states = self.given(noise).solve(np.array([np.inf])).z
        if not np.abs(states).max() < 1e9:
            raise DataError(UNIDENTIFIED)

    @cached_property
    def logdet_shift(self) -> float:
        scale = (self.n - self.nullity) * math.log(self.chain.typical_weight)
        return -self.chain.log_row_weights - scale


def _disconjugate(terms: Sequence[Term], distinct: Array, period: float | None) -> bool:
    """No solution of Lx = 0 has m zeros in a short enough stretch (de la Vallée Poussin)."""
    operator, m = terms[0].operator, terms[0].operator.order
    if len(terms) > 1 or operator.constant is None or len(distinct) < m:
        return False
    if operator.is_power or m == 1:
        return True
    return bool((distinct[m - 1 :] - distinct[: 1 - m]).min() * np.abs(operator.roots).max() < 1)


class ExactEvidence:
    """See `contract.Evidence`."""

    def __init__(self, problem: ExactProblem, y: Array) -> None:
        self.problem = problem
        # A large common level would cost digits, and passes through unchanged if L ignores it.
        constant = problem.terms[0].operator.constant
        self.level = y[len(y) // 2] * (constant is not None and constant[0] == 0)
        self.y = problem.chain.mesh.spread_out(y - self.level)

    def scores(self, lams: Array, curves: Indices) -> tuple[Array, Array]:
        problem, chain = self.problem, self.problem.chain
        scaled = problem.kernel_lams(lams, chain)
        logdet, squares, _ = sweeps.score(chain, scaled, self.y, curves, problem.workers)
        if problem.period:  # the closure takes the place of the null space among the unknowns
            logdet += problem.periodic_nullity * np.log(scaled)
        return logdet + problem.logdet_shift, squares * chain.typical_weight

    def solve(self, lams: Array) -> "ExactSolution":
        return self.solve_on(self.problem.chain, lams)

    def solve_on(self, chain: Chain, lams: Array) -> "ExactSolution":
        own, workers = self.problem.chain, self.problem.workers
        y = self.y if chain is own else chain.mesh.spread_out(self.y[own.mesh.observed])
        scaled = self.problem.kernel_lams(lams, chain)
        beta = np.zeros((0, len(lams)))
        if chain.border.size:
            beta = sweeps.border_coefficients(chain, scaled, y, workers)
            y = y - chain.border @ beta
        z, u = sweeps.solve(chain, scaled, y, workers)
        if not chain.structure.long_gaps and lams.max() == np.inf:
            u[:, : chain.m - chain.structure.noise_state, lams == np.inf] = 0
        return ExactSolution(self, chain, lams, z, u, beta[chain.ties :])


@dataclass(frozen=True)
class ExactSolution:
    """See `contract.Solution`."""

    evidence: ExactEvidence
    chain: Chain
    lams: Array
    z: Array
    u: Array
    coefficients: Array

    @property
    def fitted(self) -> Array:
        chain, free = self.chain, self.evidence.problem.unpenalized
        total = self.evidence.level + (free.columns @ self.coefficients if free else 0)
        for block in chain.blocks[: len(chain.dynamics)]:
            total = total + self.z[chain.mesh.observed, block.start]
        return total

    @property
    def penalty(self) -> Array:
        if not self.chain.period:
            return self._roughness()
        # At a large λ the rounding of the null part around the period would swamp the rest.
        null = self.evidence.solve(np.full(len(self.lams), np.inf)).fitted
        rest = self.evidence.y[self.chain.mesh.observed] + self.evidence.level - null
        return self.evidence.problem.given(rest).solve(self.lams)._roughness()

    def _roughness(self) -> Array:
        chain, u = self.chain, self.u
        if chain.structure.long_gaps:
            u = u + np.triu(chain.coupling, 1) @ np.append(u, self.z, axis=1)
        squares = u * u * (chain.price[:, :, None] if chain.structure.own_prices else 1)
        terms = self.evidence.problem.terms
        base = chain.log_term_price(0)
        totals = [
            squares[:, block].sum(axis=(0, 1)) * math.exp(base - term.log_ratio)
            for term, block in zip(terms, chain.blocks, strict=False)
        ]
        return np.where(self.lams == np.inf, 0, totals)

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        problem, solution = self.evidence.problem, self
        folded = problem.folded(t)
        if self.chain.structure.long_gaps:
            inside = folded[(folded >= self.chain.domain[0]) & (folded <= self.chain.domain[1])]
            if self.chain.is_long[self.chain.mesh.locate(inside)].any():
                solution = self.evidence.solve_on(problem.chain_through(inside), self.lams)
        values = solution.read(folded, nu, term)
        if nu == 0 and not term:
            values += self.evidence.level
        if problem.unpenalized and term is None:
            values += problem.unpenalized.evaluate(t, nu) @ self.coefficients
        return values

    def read(self, t: Array, nu: int, term: int | None) -> Array:
        m, k = self.z.shape[1:]
        values = np.empty((len(t), k))
        size = max(1, _BLOCK // (m * max(k, 16 * m)))
        for part in (slice(start, start + size) for start in range(0, len(t), size)):
            steps, rows = self.chain.design(t[part], nu, term)
            values[part] = np.einsum("gj,gjk->gk", rows[:, :m], self.u[steps])
            values[part] += np.einsum("gj,gjk->gk", rows[:, m:], self.z[steps])
        return values

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        chain = self.chain
        nodes = (
            repeated(chain.mesh.nodes, chain.period, start, end)
            if chain.period
            else chain.mesh.nodes
        )
        breaks = within(nodes, start, end)
        operators = [dynamics.operator for dynamics in chain.dynamics]
        highest = max(operator.order for operator in operators)
        if (
            all(operator.is_power for operator in operators)
            and not self.evidence.problem.unpenalized
        ):
            return breaks, highest
        free = self.evidence.problem.unpenalized
        more = np.append(np.linspace(start, end, 33), free.breaks(start, end) if free else [])
        breaks = within(np.append(breaks, more), start, end)
        middles, widths = (breaks[1:] + breaks[:-1]) / 2, np.diff(breaks)
        rates = np.max([operator.rates(middles) for operator in operators], axis=0)
        return np.union1d(breaks, subdivide(breaks, np.ceil(rates * widths))), highest + 8
