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
from lfda.solvers.contract import Noise
from lfda.solvers.threads import spread
from lfda.solvers.transitions import Dynamics

_EXACT = 1e20
"""The weight of data whose error is all in the state, relative to their own."""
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
        self.domain = min(ends[0], added.min(initial=np.inf)), max(ends[1], added.max(initial=-np.inf))
        span = ends[1] - ends[0] or 1.0
        widest = max(np.diff(t).max(initial=0), t[0] - self.domain[0], self.domain[1] - t[-1]) or span
        padded = (self.domain[0], self.domain[1] if self.domain[1] > self.domain[0] else self.domain[0] + 1e-6 * (abs(t[0]) or 1))
        self.dynamics = [Dynamics(term.operator, padded, span / math.sqrt(len(t)), widest) for term in terms]
        orders = [dynamics.m for dynamics in self.dynamics] + [1] * (noise.links is not None)
        self.blocks = [slice(end - m, end) for m, end in zip(orders, accumulate(orders), strict=True)]
        self.m = sum(orders)
        self.typical_weight = float(noise.weights.mean())
        self.log_price = self.dynamics[0].log_price + terms[0].log_ratio - math.log(self.typical_weight)
        """Add this to ln λ for the λ that the kernels take."""

        pins = [block.start + k for term, block in zip(terms, self.blocks, strict=False) for k in range(term.shared)]
        closure = list(range(sum(orders[: len(terms)]))) if period else []
        self._place_nodes(t, added, widest, len(pins + closure), len(closure) + (noise.links is not None))
        self._set_moves(terms)
        self._set_rows(noise, pins, closure, columns)
        self.structure = filtering.Structure(
            tuple(orders),
            tuple(term.operator.is_power for term in terms) + (False,) * (noise.links is not None),
            noise.links is not None,
            self.row is not _UNUSED,
            self.price is not _UNUSED,
            self.coupling is not _UNUSED,
        )

    def _place_nodes(self, t: Array, added: Array, widest: float, leading: int, trailing: int) -> None:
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
        if len(added) or leading or trailing:
            added = np.setdiff1d(added, t)
            inner = np.insert(t, np.searchsorted(t, added), added)
            self.nodes = np.concatenate([np.full(leading, inner[0]), inner, np.full(trailing, inner[-1])])
            self.observed = leading + np.arange(len(t)) + np.searchsorted(added, t)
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
                self.coupling[long, block, m + block.start : m + block.stop] = rows[:, :, dynamics.m :]
            self.P[:, block, block], self.C[:, block, block] = P, C
            self.price[:, block] *= math.exp(dynamics.log_price + term.log_ratio - base)

    def _set_rows(self, noise: Noise, pins: list[int], closure: list[int], columns: Array | None) -> None:
        weights = noise.weights / self.typical_weight
        count, linked = len(self.nodes), noise.links is not None
        self.weight = self.spread_out(np.full(len(weights), _EXACT * weights.max()) if linked else weights)
        self.row = _UNUSED
        self.border = np.zeros((count, 0)) if columns is None else self.spread_out(columns)
        self.closure = len(closure)
        if not (pins or closure or linked):
            return
        self.row = np.zeros((count, self.m))
        self.row[self.observed[:, None], [block.start for block in self.blocks]] = 1  # type: ignore[index]
        opening, closing = np.arange(len(closure)), count - 1 - linked - np.arange(len(closure))
        self.row[len(closure) + np.arange(len(pins)), pins] = self.weight[len(closure) : len(closure + pins)] = 1
        ties = np.zeros((count, len(closure)))
        # Stiffer than the penalty at any λ that the problem will use.
        stiffness = 1e50 * float(len(weights)) ** (self.m + 1)
        for steps in (opening, closing):
            self.row[steps, closure], ties[steps, closure], self.weight[steps] = 1, -1, stiffness
        self.border = np.append(ties, self.border, axis=1)
        if noise.links is not None:  # a stationary AR(1) process runs as well backwards
            deviation, later = weights**-0.5, self.observed[1:]  # type: ignore[index]
            self.P[:, -1, -1] = 1
            self.P[later, -1, -1] = noise.links[1:] * deviation[:-1] / deviation[1:]
            self.C[later, -1, -1] = deviation[:-1] * np.sqrt(1 - noise.links[1:] ** 2)
            self.row[-1, -1], self.weight[-1] = 1, weights[-1]

    def spread_out(self, values: Array) -> Array:
        """Values at the data, with zeros at the other steps."""
        if isinstance(self.observed, slice):
            return values
        everywhere = np.zeros((len(self.nodes), *values.shape[1:]))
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
        width = 16 if self.m <= 3 and g > 8 else 8
        packs, groups = -(-g // width), -(-k // _CURVES_PER_JOB)
        size = -(-k // groups)
        count = jobs * packs * groups
        lanes, columns = np.empty((jobs, packs, groups, width)), np.empty((jobs, packs, groups, size), np.intp)
        lanes[:] = lams.take(np.arange(packs * width), axis=1, mode="clip").reshape(jobs, packs, 1, width)
        columns[:] = curves.take(np.arange(groups * size), axis=1, mode="clip").reshape(jobs, 1, groups, size)
        lanes, columns = lanes.reshape(count, width), columns.reshape(count, size)
        determinant, squares = np.empty((count, 2, width)), np.zeros((count, size, width))
        border = np.zeros((count, q, q + size, width))

        def work(part: slice) -> None:
            scratch = np.empty((q + size, self.m * width)), np.empty((q, 3 * width))
            outputs = determinant[part], squares[part], border[part]
            self.run(filtering.score, width, lanes[part], columns[part], self.border, y, *scratch, *outputs)

        spread(work, count, len(y) * width * (self.m + 1) ** 2 * (self.m + q + size), self.workers)
        determinant = determinant.reshape(jobs, packs, groups, 2, width)[:, :, 0]
        logdet = np.log(determinant[:, :, 0]) + math.log(2) * determinant[:, :, 1]
        squares = squares.reshape(jobs, packs, groups * size, width).transpose(0, 2, 1, 3)
        border = border.reshape(jobs, packs, groups, q, q + size, width)[:, 0, ..., 0]
        return logdet.reshape(jobs, -1)[:, :g], squares.reshape(jobs, groups * size, -1)[:, :k, :g], border

    def border_coefficients(self, lams: Array, y: Array) -> Array:
        k, q = y.shape[1], self.border.shape[1]
        common = bool((lams == lams[0]).all())
        curves = np.arange(k).reshape((1, k) if common else (k, 1))
        *_, border = self.score(lams[: len(curves), None], y, curves)
        beta = border[..., q:].copy()
        for j in reversed(range(q - 1)):
            beta[..., j, :] -= np.einsum("...i,...ik->...k", border[..., j, j + 1 : q], beta[..., j + 1 :, :])
        return np.moveaxis(beta, 2, 0).reshape(q, -1)[:, :k]

    def solve(self, lams: Array, y: Array) -> tuple[Array, Array]:
        """z and u, each of shape (steps, m, curves), with no border."""
        k = y.shape[1]
        width = 1 if k < 3 else 8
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
        at_node, beyond = t == self.nodes[steps], (t < self.nodes[0]) | (t > self.nodes[-1]) | (self.nodes[0] == self.nodes[-1])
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
