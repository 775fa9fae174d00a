"""Terms and observations laid out as a state space: each step moves across a gap, then has a row.

Every option is more of the same. Ties are moves of length zero, a sum of terms stacks its states,
AR(1) errors are one more state, and a period ties both ends to border columns.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array, Indices
from lfda.solvers.contract import NumericTerm, PenaltyWeights
from lfda.solvers.noise import Noise
from lfda.solvers.statespace.marks import Conditions, Intervals, Shares, lifted
from lfda.solvers.statespace.mesh import Mesh, cut_open
from lfda.solvers.statespace.space import FAINT, StateSpace
from lfda.solvers.statespace.stiff import StiffDynamics, dynamics_of

_EXACT = 1e20
"""The weight of data whose error is all in the state, relative to their own."""
_FREE = 60
"""ln of the price of a free jump, times the weight of an exact row."""


class Chain:
    """The steps, with `extra` nodes where something is to be read off. Only `space` is large."""

    def __init__(
        self,
        observed: Observations,
        noise: Noise,
        terms: Sequence[NumericTerm],
        period: float | None,
        extra: Array | None = None,
        conditions: Conditions | None = None,
    ) -> None:
        self.conditions, self.intervals, marks = conditions, None, np.empty(0)
        if "widths" in observed.by_row:
            self.intervals = Intervals.of(observed, period)
            starts, marks = self.intervals.starts[:, None], self.intervals.marks
            observed = replace(observed, times=starts, phases=starts)
        self.lift = int(bool(self.intervals or (conditions and conditions.lifts)))
        if self.lift:
            terms = [
                lifted(term, bool(j or period or not self.intervals))
                for j, term in enumerate(terms)
            ]
        self._shares = None
        if conditions:
            order = min(term.operator.order for term in terms) - self.lift
            unit = (period or observed.spacing.longest_span) / math.sqrt(len(observed.t))
            self._shares = Shares.of(conditions.probe, np.append(observed.t, marks), order, unit)
            marks = np.append(self._shares.times, marks)
        self.observed, self.noise, self.terms, self.period = observed, noise, terms, period
        t, spacing, self.linked = observed.phases, observed.spacing, noise.links is not None
        start, end, widest = spacing.start, spacing.end, spacing.widest_gap
        self.span = period or spacing.longest_span or 1.0
        if period or extra is not None or len(marks):
            edges = np.concatenate([cut_open(observed, period), t[:1] if extra is None else extra])
            edges = np.append(edges, marks)
            self.span = (
                period or (np.ptp(np.append(marks, [start, end])) if len(marks) else 0) or self.span
            )
            start, end = float(edges.min()), float(edges.max())
            widest = max(widest, t[0].max() - start, end - t[-1].min())
        unit = self.span / math.sqrt(len(t))
        self.dynamics = [
            dynamics_of(term.operator, (start, end), unit, widest or 1.0, self.span / len(t))
            for term in terms
        ]
        self.orders = tuple([dynamics.m for dynamics in self.dynamics] + [1] * self.linked)
        ends = zip(self.orders, accumulate(self.orders), strict=True)
        self.blocks, self.m = [slice(end - m, end) for m, end in ends], sum(self.orders)
        self.longest = min(dynamics.longest for dynamics in self.dynamics)
        self.typical_weight = spacing.mean_weight
        self.log_price = self.log_term_price(0) - np.log(self.typical_weight)
        """Add this to ln λ for the λ that the kernels take."""

        self._pins, self._anchors = self._opening_entries()
        self.ties = len(self._anchors) + (self._shares.columns.shape[1] if self._shares else 0)
        """The border columns that the chain itself needs."""
        closing = (len(self._anchors) if period else 0) + self.linked
        self.mesh = Mesh(
            observed,
            period,
            extra,
            self.dynamics,
            len(self._pins) + len(self._anchors),
            closing,
            terms[0].sketch,
            marks,
        )
        self.log_stiffness = self._log_stiffness(len(t)) if self.ties or len(marks) else 0
        self.has_long_gaps = widest > self.longest and bool(self.is_long.any())
        self.reads_nodes = any(dynamics.reads_nodes for dynamics in self.dynamics)

    @property
    def is_long(self) -> Any:
        return self.mesh.gaps > self.longest

    def log_term_price(self, term: int) -> float:
        return self.dynamics[term].log_price + self.terms[term].log_ratio

    def _opening_entries(self) -> tuple[list[int], list[int]]:
        """Entries of the first state that are pinned at zero, and those tied to border columns.

        A pin removes a null function that an earlier term holds. Without a period there is a tie
        for each mode that dies out beside a slower one, as rounding would grow into it on the way
        back.
        """
        pins, anchors = [], []
        for term, dynamics, block in zip(self.terms, self.dynamics, self.blocks, strict=False):
            entries = [block.start + j for j in dynamics.slowest_first]
            count = dynamics.m if self.period else min(dynamics.dying(self.span), dynamics.m - 1)
            pins += entries[: term.shared]
            anchors += entries[term.shared :][::-1][:count]
        held = bool(self.period and self.intervals)  # X need not repeat, and averages hold it
        return pins[held:], anchors

    def _log_stiffness(self, n: int) -> float:
        """Of the rows that tie the state to the border: above the penalty's at any λ in use."""
        smoothest = max(2 * one.m * math.log(self.span / one.unit) for one in self.dynamics)
        ratios = max(abs(term.log_ratio - self.terms[0].log_ratio) for term in self.terms)
        return min(140 + math.log(n) + smoothest + ratios, 500)

    def space(self, columns: Array | None = None, prior: Array | None = None) -> StateSpace:
        """With further border `columns` at the data, whose penalty is |prior β|²."""
        mesh, m, count = self.mesh, self.m, len(self.mesh.nodes)
        weights = self.noise.weights / self.typical_weight
        P, C, price, coupling = self._moves()
        if self.jumps:
            free, entry = mesh.marks[-self.jumps :], self.dynamics[0].slowest_first[0]
            price = np.ones((count, m, 1)) if price is None else price
            C[free, entry, entry], price[free, entry] = 1, math.exp(_FREE - self.log_stiffness)
        weight, white = weights, self.noise.white
        if self.linked:
            weight = (
                weights / white if white else np.where(weights, _EXACT * weights.max(axis=0), 0)
            )
        weight = mesh.spread_out(weight if self.observed.shared else weight + FAINT, FAINT)
        border = np.zeros((count, 0, 1)) if columns is None else mesh.spread_out(columns)
        row = None
        if self._pins or self.ties or self.linked or self.has_data_rows or self.conditions:
            row, ties = self._rows(weight)
            border = np.append(ties.repeat(border.shape[2], axis=2), border, axis=1)
        if self.noise.links is not None:
            steps = self._error_steps(weights / (1 - white), self.noise.links)
            P[:, -1, -1], C[:, -1, -1], weight[-1] = steps
        return StateSpace(
            self.orders,
            tuple(term.operator.is_power for term in self.terms) + (False,) * self.linked,
            self.linked,
            P.reshape(count, m * m, -1),
            C.reshape(count, m * m, -1),
            weight[:, None],
            border,
            row,
            price,
            coupling,
            prior=self.scaled_prior(prior),
            exact=np.flatnonzero(weight[:, 0] == math.exp(self.log_stiffness))
            if self.conditions
            else None,
        )

    def scaled_prior(self, prior: Array | None) -> Array | None:
        if prior is None:
            return None
        return np.pad(prior * math.exp(-self.log_term_price(0) / 2), (self.ties, 0))

    def _moves(self) -> tuple[Array, Array, Array | None, Array | None]:
        ends, gaps, m = self.mesh.nodes, self.mesh.gaps, self.m
        if len(self.blocks) == 1 and not self.has_long_gaps:
            return *self.dynamics[0].across(ends, gaps), None, None
        count, designs = gaps.shape
        P, C = np.zeros((2, count, m, m, len(self.typical_weight) if self.linked else designs))
        price = np.ones((count, m, designs if self.has_long_gaps else 1))
        coupling = np.zeros((count, m, 2 * m, designs)) if self.has_long_gaps else None
        for term, (dynamics, block) in enumerate(zip(self.dynamics, self.blocks, strict=False)):
            long = gaps > dynamics.longest
            own_P, own_C = dynamics.across(ends, np.where(long, 0, gaps))
            if coupling is not None and long.any():  # u is then the earlier state itself
                i, design = np.nonzero(long)
                own_P[i, ..., design], own_C[i, ..., design] = 0, -np.eye(dynamics.m)
                rows, price[i, block, design] = dynamics.long_gaps(gaps[long])
                on_u, on_z = np.split(rows, 2, axis=2)
                coupling[i, block, block, design] = on_u
                coupling[i, block, m + block.start : m + block.stop, design] = on_z
            P[:, block, block], C[:, block, block] = own_P, own_C
            price[:, block] *= math.exp(self.log_term_price(term) - self.log_term_price(0))
        return P, C, price, None if coupling is None else coupling.reshape(count, -1, designs)

    def _rows(self, weight: Array) -> tuple[Array, Array]:
        """Every step's row on the state and on the ties. It sets the weights of those it adds."""
        mesh, count, units = self.mesh, len(weight), np.eye(self.m)
        row = np.tile(units[[block.start for block in self.blocks]].sum(axis=0), (count, 1))
        if self.has_data_rows:
            rows = (
                slice(None)
                if self.observed.nu is None and not self.intervals
                else mesh.at_data(np.arange(count))
            )
            row[rows, : self.m - self.linked] = self.data_rows
        row[mesh.opening], weight[mesh.opening] = units[self._pins + self._anchors], 1
        ties, tied = np.zeros((count, self.ties)), [mesh.opening[len(self._pins) :]]
        anchored = len(self._anchors)
        tied += [count - 1 - self.linked - np.arange(anchored)] if self.period else []
        for steps in tied:
            row[steps], ties[steps] = units[self._anchors], -np.eye(anchored, self.ties)
            weight[steps] = math.exp(self.log_stiffness)
        exact = mesh.marks[: len(mesh.marks) - self.jumps]
        weight[exact] = math.exp(self.log_stiffness)
        if self.intervals:
            row[exact] = self.at_node(-1)
        if self._shares:
            steps = exact[: len(self._shares.times)]
            row[steps], ties[steps, anchored:] = self._condition_rows[0], self._shares.columns
        if self.linked:
            row[-1] = units[-1]
        return row[..., None], ties[..., None]

    @property
    def jumps(self) -> int:
        return len(self.intervals.ends) - 1 if self.intervals else 0

    @property
    def _condition_rows(self) -> tuple[Array, Array]:
        """Each share's row on the state, and what each condition was divided by to suit it."""
        assert self.conditions
        assert self._shares
        probe, rows = self.conditions.probe, np.zeros((len(self._shares.times), self.m))
        entries = np.array([self.at_node(nu) for nu in probe.nu.tolist()])
        nodes = self._shares.times[self._shares.of_entry]
        for j in np.flatnonzero(nodes != probe.t):
            moved = nodes[[j]], probe.t[[j]], int(probe.nu[j]) + self.lift
            entries[j, : self.m - self.linked] = np.hstack(
                [one.beyond(*moved) for one in self.dynamics]
            )
        entries *= probe.weight[:, None]
        sizes = np.zeros(probe.count)
        np.maximum.at(sizes, probe.owner, np.abs(entries).max(axis=1))
        np.add.at(rows, self._shares.of_entry, entries / sizes[probe.owner, None])
        return rows, sizes

    def meeting(self, values: Array) -> Array:
        """A right-hand side for all steps, with no data, that gives the conditions these values."""
        assert self._shares
        sides = np.zeros((len(self.mesh.nodes), 1))
        sides[self.mesh.marks[self._shares.lasts], 0] = values / self._condition_rows[1]
        return sides

    @property
    def has_data_rows(self) -> bool:
        """Are the data anything but the sum of each term's first entry?"""
        return (
            self.observed.nu is not None
            or bool(self.lift)
            or any(isinstance(one, StiffDynamics) for one in self.dynamics)
        )

    @property
    def data_rows(self) -> Array:
        """On the terms' states: one for each datum, or one for all."""
        if self.intervals:
            return -self.at_node(-1)[: self.m - self.linked] / self.intervals.widths[:, None]
        nu = np.zeros(1, np.intp) if self.observed.nu is None else self.observed.nu
        return np.array([self.at_node(k)[: self.m - self.linked] for k in range(nu.max() + 1)])[nu]

    def at_node(self, nu: int) -> Array:
        return np.hstack(
            [*(one.at_node(nu + self.lift) for one in self.dynamics), [0] * self.linked]
        )

    def _error_steps(self, weights: Array, links: Array) -> tuple[Array, Array, Array]:
        """P, C and the last error's weight. A stationary AR(1) process runs as well backwards."""
        moves = weights > 0
        deviation = np.where(moves, weights, 1) ** -0.5
        before, moves[0] = np.roll(deviation, 1, axis=0), False
        return (
            self.mesh.spread_out(np.where(moves, links * before / deviation, 1), 1),
            self.mesh.spread_out(np.where(moves, before * np.sqrt(1 - links**2), 0)),
            weights[self.observed.n - 1, range(weights.shape[1])],
        )

    def reweighted(self, space: StateSpace, weights: PenaltyWeights) -> StateSpace:
        """With the penalty on each gap weighted as at its middle."""
        middles = self.mesh.nodes - self.mesh.gaps / 2
        price = np.ones((len(middles), self.m, middles.shape[1]))
        for term, block in zip(self.terms, self.blocks, strict=False):
            if term.index in weights:
                price[:, block] = weights[term.index](middles)[:, None]
        return replace(space, price=price if space.price is None else price * space.price)

    def design(self, t: Array, nu: int, term: int | None = None) -> tuple[Indices, Array]:
        """For each time, a step and the row on its (u, z) that gives D^nu x. No gap may be long."""
        nodes, steps, nu = self.mesh.nodes, self.mesh.locate(t), nu + self.lift
        shape, designs = t.shape, np.arange(t.shape[1]) if t.shape[1] > 1 else 0
        start, end = nodes[np.maximum(steps - 1, 0), designs], nodes[steps, designs]
        if nu < min(dynamics.m for dynamics in self.dynamics):  # a node's state is read directly
            back = (t == start) & (steps > 0)
            steps, end = steps - back, np.where(back, start, end)
        beyond = ((t < nodes[0]) | (t > nodes[-1]) | (nodes[0] == nodes[-1])).ravel()
        t, start, end = t.ravel(), start.ravel(), end.ravel()
        at_node, rows = t == end, np.zeros((t.size, 2, self.m))
        for own, dynamics, block in zip(self.terms, self.dynamics, self.blocks, strict=False):
            if term not in (None, own.index):
                continue
            inside = ~beyond
            if nu < dynamics.m:
                inside &= ~at_node
                rows[at_node, 1, block] = dynamics.at_node(nu)
            if inside.any():
                chosen = slice(None) if inside.all() else np.flatnonzero(inside)
                found = dynamics.inside(start[chosen], t[chosen], end[chosen], nu)
                rows[chosen, :, block] = found.reshape(-1, 2, dynamics.m)
            if beyond.any():
                rows[beyond, 1, block] = dynamics.beyond(end[beyond], t[beyond], nu)
        return steps, rows.reshape(*shape, 2 * self.m)
