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
from lfda.quadrature import subdivide
from lfda.samples import Array, Indices
from lfda.solvers import filtering
from lfda.solvers.compiling import run
from lfda.solvers.noise import Noise
from lfda.solvers.threads import spread
from lfda.solvers.transitions import Dynamics

_EXACT = 1e20
"""The weight of data whose error is all in the state, relative to their own."""
FAINT = 1e-230
"""The weight of a step without data. At zero, a growing mode's forecast would overflow."""
_LANES = 8
_SPARE_NODES = 20_000
_CURVES_PER_JOB = 64
_UNUSED = np.zeros((1, 1))


@dataclass(frozen=True)
class Term:
    """An operator with its λ relative to the problem's, and the size of the null space that it
    shares with the terms before it."""

    operator: NumericOperator
    log_ratio: float = 0.0
    shared: int = 0


class Chain:
    """Steps for sorted times, with extra nodes where something is to be read off."""

    def __init__(
        self,
        t: Array,
        noise: Noise,
        terms: Sequence[Term],
        period: float | None,
        columns: Array | None,
        workers: int | None,
        extra: Array | None = None,
    ) -> None:
        self.period, self.workers = period, workers
        ends = np.array([t[0], t[-1] if period is None else t[0] + period])
        added = np.concatenate([ends[1:] if period else [], [] if extra is None else extra])
        self.domain = (
            min(ends[0], added.min(initial=np.inf)),
            max(ends[1], added.max(initial=-np.inf)),
        )
        span = ends[1] - ends[0] or 1.0
        widest = (
            max(np.diff(t).max(initial=0), t[0] - self.domain[0], self.domain[1] - t[-1]) or span
        )
        padded = (
            self.domain[0],
            self.domain[1]
            if self.domain[1] > self.domain[0]
            else self.domain[0] + 1e-6 * (abs(t[0]) or 1),
        )
        self.dynamics = [
            Dynamics(term.operator, padded, span / math.sqrt(len(t)), widest) for term in terms
        ]
        orders = [dynamics.m for dynamics in self.dynamics] + [1] * (noise.links is not None)
        self.blocks = [
            slice(end - m, end) for m, end in zip(orders, accumulate(orders), strict=True)
        ]
        self.m = sum(orders)
        self.typical_weight = float(noise.weights.mean())
        self.log_price = (
            self.dynamics[0].log_price + terms[0].log_ratio - math.log(self.typical_weight)
        )
        """Add this to ln λ for the λ that the kernels take."""

        pins, anchors = self._opening_rows(terms, span)
        closing = (len(anchors) if period else 0) + (noise.links is not None)
        self._place_nodes(t, added, widest, len(pins + anchors), closing)
        self._set_moves(terms)
        self.log_stiffness = min(140 + self._log_range(terms, span, len(t)), 500) if anchors else 0
        """Of the rows that tie the state to the border: above the penalty's at any λ in use."""
        self._set_rows(noise, pins, anchors, columns)
        self.structure = filtering.Structure(
            tuple(orders),
            tuple(term.operator.is_power for term in terms) + (False,) * (noise.links is not None),
            noise.links is not None,
            self.row is not _UNUSED,
            self.price is not _UNUSED,
            self.coupling is not _UNUSED,
        )

    def _opening_rows(self, terms: Sequence[Term], span: float) -> tuple[list[int], list[int]]:
        """Entries of the first state that are pinned at zero, and those tied to border columns.

        A pin removes a null function that an earlier term holds. Without a period, there is a
        tie for each mode that dies out: walking back, rounding would otherwise grow into it.
        """
        pins, anchors = [], []
        for term, dynamics, block in zip(terms, self.dynamics, self.blocks, strict=False):
            entries = list(range(block.start, block.stop))
            pins += entries[: term.shared]
            anchors += entries[term.shared :][: None if self.period else dynamics.dying(span)]
        return pins, anchors

    def _log_range(self, terms: Sequence[Term], span: float, n: int) -> float:
        """A bound on ln of the price at which the smoothest wave is halved."""
        return (
            math.log(n)
            + max(2 * d.m * math.log(span / d.unit) for d in self.dynamics)
            + max(abs(term.log_ratio - terms[0].log_ratio) for term in terms)
        )

    def _place_nodes(
        self, t: Array, added: Array, widest: float, opening: int, closing: int
    ) -> None:
        added = np.concatenate([added, *(dynamics.cells for dynamics in self.dynamics)])
        longest = min(dynamics.longest for dynamics in self.dynamics)
        if widest > longest:
            known = np.union1d(t, added)
            counts = np.ceil(np.diff(known) / longest * (1 + 1e-9))
            if counts.sum() > 5 * len(known) + _SPARE_NODES:
                counts[counts > 4] = 1  # these stay long
            added = np.append(added, subdivide(known, counts))
        self.observed: Indices | slice = slice(None)
        self.nodes = t
        if len(added) or opening or closing:
            added = np.setdiff1d(added, t)
            end = max(t[-1], added.max(initial=-np.inf))
            added = np.sort(np.concatenate([added, np.full(opening, t[0])]))
            self.nodes = np.append(
                np.insert(t, np.searchsorted(t, added), added), np.full(closing, end)
            )
            self.observed = np.arange(len(t)) + np.searchsorted(added, t, "right")
        self.starts = np.append(self.nodes[0], self.nodes[:-1])

    def _set_moves(self, terms: Sequence[Term]) -> None:
        gaps, m = self.nodes - self.starts, self.m
        self.price = self.coupling = _UNUSED
        self.is_long = gaps > min(dynamics.longest for dynamics in self.dynamics)
        if len(self.blocks) == 1 and not self.is_long.any():
            self.P, self.C = self.dynamics[0].across(self.starts, gaps)
            return
        self.P, self.C = np.zeros((2, len(gaps), m, m))
        self.price = np.ones((len(gaps), m))
        if self.is_long.any():
            self.coupling = np.zeros((len(gaps), m, 2 * m))
        base = self.dynamics[0].log_price + terms[0].log_ratio
        for term, dynamics, block in zip(terms, self.dynamics, self.blocks, strict=False):
            long = np.flatnonzero(gaps > dynamics.longest)
            P, C = dynamics.across(self.starts, np.where(gaps > dynamics.longest, 0, gaps))
            if len(long):  # u is then the earlier state itself
                P[long], C[long] = 0, -np.eye(dynamics.m)
                rows, self.price[long, block] = dynamics.long_gaps(gaps[long])
                self.coupling[long, block, block] = rows[:, :, : dynamics.m]
                self.coupling[long, block, m + block.start : m + block.stop] = rows[
                    :, :, dynamics.m :
                ]
            self.P[:, block, block], self.C[:, block, block] = P, C
            self.price[:, block] *= math.exp(dynamics.log_price + term.log_ratio - base)

    def _set_rows(
        self, noise: Noise, pins: list[int], anchors: list[int], columns: Array | None
    ) -> None:
        weights = noise.weights / self.typical_weight
        count, linked = len(self.nodes), noise.links is not None
        self.weight = self.spread_out(
            np.full(len(weights), _EXACT * weights.max()) if linked else weights, FAINT
        )
        self.row = _UNUSED
        self.border = np.zeros((count, 0)) if columns is None else self.spread_out(columns)
        self.ties = len(anchors)
        if isinstance(self.observed, slice) or not (pins or anchors or linked):
            return
        self.row = np.zeros((count, self.m))
        self.row[:, [block.start for block in self.blocks]] = 1
        opening = self.observed[0] - 1 - np.arange(len(anchors + pins))
        self.row[opening], self.weight[opening] = np.eye(self.m)[anchors + pins], 1
        ties = np.zeros((count, len(anchors)))
        for steps in [opening[: self.ties], count - 1 - linked - np.arange(self.ties)][
            : 1 + bool(self.period)
        ]:
            self.row[steps], ties[steps] = np.eye(self.m)[anchors], -np.eye(self.ties)
            self.weight[steps] = math.exp(self.log_stiffness)
        self.border = np.append(ties, self.border, axis=1)
        if noise.links is not None:  # a stationary AR(1) process runs as well backwards
            deviation, later = weights**-0.5, self.observed[1:]
            self.P[:, -1, -1] = 1
            self.P[later, -1, -1] = noise.links[1:] * deviation[:-1] / deviation[1:]
            self.C[later, -1, -1] = deviation[:-1] * np.sqrt(1 - noise.links[1:] ** 2)
            self.row[-1], self.weight[-1] = np.eye(self.m)[-1], weights[-1]

    @property
    def log_row_weights(self) -> float:
        return float(np.log(self.weight[self.weight != FAINT]).sum())

    def spread_out(self, values: Array, elsewhere: float = 0.0) -> Array:
        """Values at the data, laid out over all steps."""
        if isinstance(self.observed, slice):
            return values
        everywhere = np.full((len(self.nodes), *values.shape[1:]), elsewhere)
        everywhere[self.observed] = values
        return everywhere

    def reweighted(self, weight: Callable[[Array], Array]) -> "Chain":
        chain = copy.copy(self)
        factors = np.repeat(weight((self.starts + self.nodes) / 2)[:, None], self.m, axis=1)
        factors[:, self.m - self.structure.noise_state :] = 1
        chain.price = factors * (self.price if self.structure.own_prices else 1)
        chain.structure = self.structure._replace(own_prices=True)
        return chain

    def run(self, kernel: Callable[..., None], width: int, *arrays: Array | Indices) -> None:
        steps = (self.P, self.C, self.weight[:, None], self.row, self.price, self.coupling)
        run(kernel, self.structure, width, *steps, *arrays)

    def score(self, lams: Array, y: Array, curves: Indices) -> tuple[Array, Array, Array]:
        """Log-determinants, sums of squares and the border's triangle, in the kernels' units."""
        (jobs, g), k, q = lams.shape, curves.shape[1], self.border.shape[1]
        width = _LANES
        packs, groups = -(-g // width), -(-k // _CURVES_PER_JOB)
        size = -(-k // groups)
        count = jobs * packs * groups
        lanes, columns = (
            np.empty((jobs, packs, groups, width)),
            np.empty((jobs, packs, groups, size), np.intp),
        )
        lanes[:] = lams.take(np.arange(packs * width), axis=1, mode="clip").reshape(
            jobs, packs, 1, width
        )
        columns[:] = curves.take(np.arange(groups * size), axis=1, mode="clip").reshape(
            jobs, 1, groups, size
        )
        lanes, columns = lanes.reshape(count, width), columns.reshape(count, size)
        determinant, squares = np.empty((count, 2, width)), np.zeros((count, size, width))
        border = np.zeros((count, q, q + size, width))

        def work(part: slice) -> None:
            scratch = np.empty((q + size, self.m * width)), np.empty((q, 3 * width))
            outputs = determinant[part], squares[part], border[part]
            self.run(
                filtering.score,
                width,
                lanes[part],
                columns[part],
                self.border,
                y,
                *scratch,
                *outputs,
            )

        spread(work, count, len(y) * width * (self.m + 1) ** 2 * (self.m + q + size), self.workers)
        determinant = determinant.reshape(jobs, packs, groups, 2, width)[:, :, 0]
        logdet = np.log(determinant[:, :, 0]) + math.log(2) * determinant[:, :, 1]
        squares = squares.reshape(jobs, packs, groups * size, width).transpose(0, 2, 1, 3)
        border = border.reshape(jobs, packs, groups, q, q + size, width)[:, 0, ..., 0]
        return (
            logdet.reshape(jobs, -1)[:, :g],
            squares.reshape(jobs, groups * size, -1)[:, :k, :g],
            border,
        )

    def border_coefficients(self, lams: Array, y: Array) -> Array:
        k, q = y.shape[1], self.border.shape[1]
        common = bool((lams == lams[0]).all())
        curves = np.arange(k).reshape((1, k) if common else (k, 1))
        *_, border = self.score(lams[: len(curves), None], y, curves)
        beta = border[..., q:].copy()
        for j in reversed(range(q - 1)):
            beta[..., j, :] -= np.einsum(
                "...i,...ik->...k", border[..., j, j + 1 : q], beta[..., j + 1 :, :]
            )
        return np.moveaxis(beta, 2, 0).reshape(q, -1)[:, :k]

    def solve(self, lams: Array, y: Array) -> tuple[Array, Array]:
        """z and u, each of shape (steps, m, curves), with no border."""
        k = y.shape[1]
        width = 1 if k < 3 else _LANES
        jobs = -(-k // width)
        if k % width:
            y, lams = np.pad(y, ((0, 0), (0, -k % width))), np.pad(lams, (0, -k % width), "edge")
        z, u = np.empty((2, len(y), self.m, jobs * width))

        def work(part: slice) -> None:
            tape = np.empty((len(y), filtering.tape_length(self.structure) * width))
            chosen = np.arange(jobs)[part, None]
            self.run(filtering.solve, width, chosen, lams.reshape(jobs, width), y, tape, z, u)

        spread(work, jobs, len(y) * width * (self.m + 1) ** 3, self.workers)
        return z[..., :k], u[..., :k]

    def locate(self, t: Array) -> Indices:
        """The step whose gap holds each time; at a node, the gap to its right if there is one."""
        last = np.searchsorted(self.nodes, self.nodes[-1])
        return np.minimum(np.searchsorted(self.nodes, t, "right"), last)

    def design(self, t: Array, nu: int, term: int | None = None) -> tuple[Indices, Array]:
        """For each time, a step and the row on its (u, z) that gives D^nu x. No gap may be long."""
        steps, rows = self.locate(t), np.zeros((len(t), 2, self.m))
        # The state at a node is read directly.
        at_start = (t == self.starts[steps]) & (steps > 0) & (nu < min(d.m for d in self.dynamics))
        steps -= at_start
        at_node, beyond = (
            t == self.nodes[steps],
            (t < self.nodes[0]) | (t > self.nodes[-1]) | (self.nodes[0] == self.nodes[-1]),
        )
        for index in range(len(self.dynamics)) if term is None else [term]:
            dynamics, block = self.dynamics[index], self.blocks[index]
            inside = ~beyond
            if nu < dynamics.m:
                inside &= ~at_node
                rows[at_node, 1, block.start + nu] = dynamics.unit**-nu
            if inside.any():
                chosen = slice(None) if inside.all() else inside
                held = steps[chosen]
                C = np.ascontiguousarray(self.C[:, block, block])
                found = dynamics.inside(self.starts[held], t[chosen], self.nodes[held], C, held, nu)
                rows[chosen, :, block] = found.reshape(-1, 2, dynamics.m)
            for step in np.unique(steps[beyond]):
                chosen = beyond & (steps == step)
                free = free_rows(dynamics.operator, self.nodes[step], t[chosen], nu)
                rows[chosen, 1, block] = dynamics.scaled_rows(free)
        return steps, rows.reshape(len(t), 2 * self.m)
