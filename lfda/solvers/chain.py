"""The exact problem laid out as steps for the filter: a move across a gap, then one row.

Every option is more of the same. Ties are moves of length zero, a sum of terms stacks its states,
AR(1) errors are one more state, and a period ties both ends to border columns.
"""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from lfda.operators.fundamental import free_rows
from lfda.operators.numeric import NumericOperator
from lfda.samples import Array, Indices
from lfda.solvers.filtering import Structure
from lfda.solvers.mesh import Mesh, extent
from lfda.solvers.noise import Noise
from lfda.solvers.transitions import Dynamics

FAINT = 1e-230
"""The weight of a step without data. At zero, a growing mode's forecast would overflow."""

_EXACT = 1e20
"""The weight of data whose error is all in the state, relative to their own."""
_UNUSED = np.zeros((1, 1))
_NO_TIMES = np.empty(0)


@dataclass(frozen=True)
class Term:
    """An operator with its λ relative to the problem's, and the size of the null space that it
    shares with the terms before it."""

    operator: NumericOperator
    log_ratio: float = 0.0
    shared: int = 0


class Chain:
    """Steps for sorted times, with `extra` nodes where something is to be read off."""

    def __init__(
        self,
        t: Array,
        noise: Noise,
        terms: Sequence[Term],
        period: float | None,
        columns: Array | None,
        extra: Array = _NO_TIMES,
    ) -> None:
        self.period, self.terms, linked = period, terms, noise.links is not None
        ends = extent(t, period)
        self.domain = float(extra.min(initial=ends[0])), float(extra.max(initial=ends[1]))
        self.span = ends[1] - ends[0] or 1.0
        widest = max((t[1:] - t[:-1]).max(initial=0), t[0] - self.domain[0], self.domain[1] - t[-1])
        unit = self.span / math.sqrt(len(t))
        self.dynamics = [
            Dynamics(term.operator, self.domain, unit, widest or 1.0) for term in terms
        ]
        orders = [dynamics.m for dynamics in self.dynamics] + [1] * linked
        self.blocks = [
            slice(end - m, end) for m, end in zip(orders, accumulate(orders), strict=True)
        ]
        self.m = sum(orders)
        self.typical_weight = float(noise.weights.sum()) / len(t)
        self.log_price = self.log_term_price(0) - math.log(self.typical_weight)
        """Add this to ln λ for the λ that the kernels take."""

        pins, anchors = self._opening_entries()
        self.ties = len(anchors)
        closing = (self.ties if period else 0) + linked
        self.mesh = Mesh(t, ends, extra, self.dynamics, len(pins) + self.ties, closing)
        self._set_moves()
        self.log_stiffness = self._log_stiffness(len(t)) if anchors else 0
        self._set_rows(noise, pins, anchors, columns)
        self.structure = Structure(
            tuple(orders),
            tuple(term.operator.is_power for term in terms) + (False,) * linked,
            linked,
            self.row is not _UNUSED,
            self.price is not _UNUSED,
            self.coupling is not _UNUSED,
        )

    def log_term_price(self, term: int) -> float:
        return self.dynamics[term].log_price + self.terms[term].log_ratio

    def _opening_entries(self) -> tuple[list[int], list[int]]:
        """Entries of the first state that are pinned at zero, and those tied to border columns.

        A pin removes a null function that an earlier term holds. Without a period there is a tie
        for each mode that dies out beside a slower one, as rounding would grow into it on the way
        back. Those hold the highest derivatives, in which such modes stand out.
        """
        pins, anchors = [], []
        for term, dynamics, block in zip(self.terms, self.dynamics, self.blocks, strict=False):
            entries = list(range(block.start, block.stop))
            count = dynamics.m if self.period else min(dynamics.dying(self.span), dynamics.m - 1)
            pins += entries[: term.shared]
            anchors += entries[term.shared :][::-1][:count]
        return pins, anchors

    def _log_stiffness(self, n: int) -> float:
        """Of the rows that tie the state to the border: above the penalty's at any λ in use."""
        smoothest = max(2 * one.m * math.log(self.span / one.unit) for one in self.dynamics)
        ratios = max(abs(term.log_ratio - self.terms[0].log_ratio) for term in self.terms)
        return min(140 + math.log(n) + smoothest + ratios, 500)

    def _set_moves(self) -> None:
        starts, m = self.mesh.starts, self.m
        gaps = self.mesh.nodes - starts
        self.price = self.coupling = _UNUSED
        self.is_long = gaps > min(dynamics.longest for dynamics in self.dynamics)
        if len(self.blocks) == 1 and not self.is_long.any():
            self.P, self.C = self.dynamics[0].across(starts, gaps)
            return
        self.P, self.C = np.zeros((2, len(gaps), m, m))
        self.price = np.ones((len(gaps), m))
        if self.is_long.any():
            self.coupling = np.zeros((len(gaps), m, 2 * m))
        for term, (dynamics, block) in enumerate(zip(self.dynamics, self.blocks, strict=False)):
            long = gaps > dynamics.longest
            P, C = dynamics.across(starts, np.where(long, 0, gaps))
            if long.any():  # u is then the earlier state itself
                P[long], C[long] = 0, -np.eye(dynamics.m)
                rows, self.price[long, block] = dynamics.long_gaps(gaps[long])
                on_u, on_z = np.split(rows, 2, axis=2)
                self.coupling[long, block, block] = on_u
                self.coupling[long, block, m + block.start : m + block.stop] = on_z
            self.P[:, block, block], self.C[:, block, block] = P, C
            self.price[:, block] *= math.exp(self.log_term_price(term) - self.log_term_price(0))

    def _set_rows(
        self, noise: Noise, pins: list[int], anchors: list[int], columns: Array | None
    ) -> None:
        mesh, linked = self.mesh, noise.links is not None
        weights, count = noise.weights / self.typical_weight, len(mesh.nodes)
        observed = np.full(len(weights), _EXACT * weights.max()) if linked else weights
        self.weight, self.row = mesh.spread_out(observed, FAINT), _UNUSED
        self.border = np.zeros((count, 0)) if columns is None else mesh.spread_out(columns)
        if not (pins or anchors or linked):
            return
        self.row = np.zeros((count, self.m))
        self.row[:, [block.start for block in self.blocks]] = 1
        self.row[mesh.opening], self.weight[mesh.opening] = np.eye(self.m)[pins + anchors], 1
        ties = np.zeros((count, self.ties))
        tied = [mesh.opening[len(pins) :]]
        tied += [count - 1 - linked - np.arange(self.ties)] if self.period else []
        for steps in tied:
            self.row[steps], ties[steps] = np.eye(self.m)[anchors], -np.eye(self.ties)
            self.weight[steps] = math.exp(self.log_stiffness)
        self.border = np.append(ties, self.border, axis=1)
        if noise.links is not None:  # a stationary AR(1) process runs as well backwards
            deviation, later = weights**-0.5, np.arange(count)[mesh.observed][1:]
            self.P[:, -1, -1] = 1
            self.P[later, -1, -1] = noise.links[1:] * deviation[:-1] / deviation[1:]
            self.C[later, -1, -1] = deviation[:-1] * np.sqrt(1 - noise.links[1:] ** 2)
            self.row[-1], self.weight[-1] = np.eye(self.m)[-1], weights[-1]

    @property
    def log_row_weights(self) -> float:
        if self.weight.min() == self.weight.max() == 1:
            return 0.0
        return float(np.log(self.weight[self.weight != FAINT]).sum())

    def reweighted(self, weight: Callable[[Array], Array]) -> "Chain":
        """With the penalty on each gap weighted as at its middle."""
        chain, middles = copy.copy(self), (self.mesh.starts + self.mesh.nodes) / 2
        factors = np.repeat(weight(middles)[:, None], self.m, axis=1)
        factors[:, self.m - self.structure.noise_state :] = 1
        chain.price = factors * (self.price if self.structure.own_prices else 1)
        chain.structure = self.structure._replace(own_prices=True)
        return chain

    def design(self, t: Array, nu: int, term: int | None = None) -> tuple[Indices, Array]:
        """For each time, a step and the row on its (u, z) that gives D^nu x. No gap may be long."""
        nodes, starts = self.mesh.nodes, self.mesh.starts
        steps, rows = self.mesh.locate(t), np.zeros((len(t), 2, self.m))
        if nu < min(dynamics.m for dynamics in self.dynamics):  # a node's state is read directly
            steps -= (t == starts[steps]) & (steps > 0)
        at_node = t == nodes[steps]
        beyond = (t < nodes[0]) | (t > nodes[-1]) | (nodes[0] == nodes[-1])
        for index in range(len(self.dynamics)) if term is None else [term]:
            dynamics, block = self.dynamics[index], self.blocks[index]
            inside = ~beyond
            if nu < dynamics.m:
                inside &= ~at_node
                rows[at_node, 1, block.start + nu] = dynamics.unit**-nu
            if inside.any():
                chosen = slice(None) if inside.all() else np.flatnonzero(inside)
                held, C = steps[chosen], np.ascontiguousarray(self.C[:, block, block])
                found = dynamics.inside(starts[held], t[chosen], nodes[held], C, held, nu)
                rows[chosen, :, block] = found.reshape(-1, 2, dynamics.m)
            for step in np.unique(steps[beyond]):
                side = beyond & (steps == step)
                free = free_rows(dynamics.operator, float(nodes[step]), t[side], nu)
                rows[side, 1, block] = dynamics.scaled_rows(free)
        return steps, rows.reshape(len(t), 2 * self.m)
