"""A system of equations, linearised about a path, as a chain for the filter.

Gauss collocation turns each step into z ← Φz − Cu + b, where |u|² is the step's penalty, and the
drift b has a column for the change in each parameter and a last one for the path's own defects.
The filter runs against time, so that a fast decay loses information rather than digits.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lfda.data.values import Array, Indices
from lfda.lazy import cached_property
from lfda.solvers.statespace.paths import Path, rises
from lfda.solvers.statespace.recording import Recording
from lfda.solvers.statespace.recursions import accumulate, later, sandwich
from lfda.solvers.statespace.space import FAINT, StateSpace

_TRACE = 1e-100


class Seen(NamedTuple):
    """Observations of row·z, in order of time."""

    t: Array
    rows: Array
    y: Array
    w: Array


@dataclass(frozen=True, eq=False)
class Linearised:
    """Of d equations in the states z, their slopes and q parameters."""

    path: Path
    jacobian: Array
    """(steps, stages, d, 2d + q + 1): by the slopes, z and the parameters; then the residuals."""
    penalized: Indices
    """The equations that may have a residual. The others only name derivatives."""

    @property
    def d(self) -> int:
        return self.jacobian.shape[2]

    @cached_property
    def responses(self) -> tuple[Any, Any]:
        """The changes in a step's slopes: by its first state, the parameters and 1; and by the
        penalized residuals at its stages."""
        (count, s, d, _), J = self.jacobian.shape, self.jacobian
        climbs = self.path.widths[:, None, None] * rises(s)
        matrix = climbs[:, :, None, :, None] * J[:, :, :, None, d : 2 * d]
        matrix[:, range(s), :, range(s)] += J[..., :d].swapaxes(0, 1)
        inverse = np.linalg.inv(matrix.reshape(count, s * d, s * d))
        forced = inverse.reshape(count, s * d, s, d)[..., self.penalized]
        return -inverse @ J[..., d:].reshape(count, s * d, -1), forced.reshape(count, s * d, -1)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The same for the state at a step's end."""
        path, d = self.path, self.d
        weights = path.rule[1][:, None]
        free, forced = (
            (weights @ one.reshape(len(one), path.stages, -1)).reshape(len(one), d, -1)
            for one in self.responses
        )
        free[..., :d] += np.eye(d)
        free[..., -1] += path.states[:-1] + (weights @ path.slopes)[:, 0] - path.states[1:]
        return free, forced


class Sweep:
    """One pass of the filter, at a λ for each equation. It has a slot for each observation, and
    for each node without any; its arrays run over those from the last to the first."""

    def __init__(self, linear: Linearised, seen: Seen, lams: Array) -> None:
        self.linear, self.seen, path, d = linear, seen, linear.path, linear.d
        self.nodes = np.searchsorted(path.mesh, seen.t)
        sizes = np.maximum(np.bincount(self.nodes, minlength=len(path.mesh)), 1)
        count, firsts = int(sizes.sum()), np.cumsum(sizes) - sizes
        self.at_nodes = count - firsts - sizes
        ties = np.arange(len(self.nodes)) - np.searchsorted(self.nodes, self.nodes)
        self.at_data, moves = count - 1 - firsts[self.nodes] - ties, self.at_nodes[:-1]

        (free, forced), costs = (
            linear.ends,
            (path.rule[1][..., None] * lams).reshape(len(moves), -1),
        )
        self.spreads = 1 / np.sqrt(costs)
        axes, root = np.linalg.qr((forced * self.spreads[:, None])[:, ::-1].mT)
        self.axes = -axes[..., ::-1]
        P, C = np.zeros((2, count, d, d))
        P[:] = np.eye(d)
        P[moves], C[moves] = free[..., :d], root.mT[:, ::-1, ::-1]
        self.drift = np.zeros((count, d, free.shape[2] - d))
        self.drift[moves] = free[..., d:]
        # What a fast mode could explain only by being vast must become a residual before its weight
        # underflows. So a slot without data holds one entry, very faintly, where it is.
        weight = np.full((count, 1, 1), _TRACE * seen.w.min())
        row = np.eye(d)[np.arange(count) % d, :, None]
        weight[self.at_data, 0, 0], row[self.at_data, :, 0] = seen.w, seen.rows
        P, C = P.reshape(count, -1, 1), C.reshape(count, -1, 1)
        space = StateSpace((d,), (False,), False, P, C, weight, np.zeros((count, 0, 1)), row)
        self.steps = Recording(space, np.ones((1, 1)), 0)
        # A row that has lost all weight would carry a side that grows until it overflows.
        self.steps.forward[:, :d] *= self.steps.sizes.mT > FAINT

    @cached_property
    def misfit(self) -> Array:
        """y less the path."""
        return np.asarray(
            self.seen.y - np.vecdot(self.seen.rows, self.linear.path.states[self.nodes])
        )

    def _filtered(self, y: Array, drift: Array | None = None) -> tuple[Array, Array]:
        """For columns of data: what each step takes in, and the rows that are left. Those are over
        the first state, and then the columns."""
        steps, d = self.steps, self.linear.d
        inputs = np.zeros((len(steps.carry), d + 1, y.shape[1]))
        inputs[self.at_data, d] = y
        if drift is not None:
            inputs[1:, :d] = -steps.triangles[:-1] @ drift[1:]
        sides = accumulate(steps.carry, steps.forward[:, :d] @ inputs)
        inputs[:, :d] += later(sides)
        rows = np.zeros((d + len(inputs), d + y.shape[1]))
        rows[:d] = np.c_[steps.triangles[-1], -sides[-1]] * np.sqrt(steps.sizes[-1]).T
        rows[d:, d:] = (steps.forward[:, d:] @ inputs)[:, 0] * np.sqrt(steps.surprise[:, None])
        return inputs, rows

    @cached_property
    def _own(self) -> tuple[Array, Array]:
        y = np.zeros((len(self.misfit), self.drift.shape[2]))
        y[:, -1] = self.misfit
        return self._filtered(y, self.drift)

    @property
    def rows(self) -> Array:
        """With x the changes in the first state and the parameters, then 1: the least criterion
        given those is |rows·x|²."""
        return self._own[1]

    def rows_for(self, y: Array) -> Array:
        """For other data about the path, with a column for each in place of the last."""
        return np.c_[self.rows[:, :-1], self._filtered(y)[1][:, self.linear.d :]]

    @property
    def logdet(self) -> float:
        """Of the information on all the u, given the first state."""
        return float(np.log(self.steps.weights).sum())

    def _run(self, x: Array) -> tuple[Array, Array]:
        """z and u in each slot, for columns of x as in `rows`."""
        steps, d = self.steps, self.linear.d
        pulls = steps.inward @ (self._own[0] @ x[d:])
        terms = np.concatenate([(self.drift @ x[d:] - steps.C @ pulls)[1:], x[None, :d]])
        z = accumulate(steps.G, terms, backwards=True)
        return z, pulls + steps.K @ z

    def change(self, x: Array) -> tuple[Array, Array, Array]:
        """That of the path's states and slopes, and the residuals that are then expected."""
        (z, u), path, (free, forced) = (
            self._run(x[:, None]),
            self.linear.path,
            self.linear.responses,
        )
        z, u, shape = z[self.at_nodes], u[self.at_nodes[:-1]], (*path.slopes.shape[:2], -1)
        residuals, d = self.spreads[..., None] * (self.axes @ u), self.linear.d
        slopes = free[..., :d] @ z[:-1] + free[..., d:] @ x[d:, None] + forced @ residuals
        return z[..., 0], slopes.reshape(shape), residuals.reshape(shape)

    def loads(self, t: Array, entry: int, nu: int, white: bool = True) -> tuple[Indices, Array]:
        """For each time, a slot and the row on its z, its u and the parameters that gives
        derivative nu of an entry. Without `white`, the slot's own u is left out."""
        (steps, weights), d = self.linear.path.locate(t, nu), self.linear.d
        free, forced = (
            (weights[:, None] @ one[steps, entry::d])[:, 0] for one in self.linear.responses
        )
        on_u = ((forced * self.spreads[steps])[:, None] @ self.axes[steps])[:, 0]
        free[:, entry] += nu == 0
        return self.at_nodes[steps], np.c_[free[:, :d], on_u * white, free[:, d:-1]]

    def _split(self, slots: Indices, loads: Array, root: Array) -> tuple[Array, Array, Array]:
        """The loads on z and on the noise in u; and those on the errors whose root is given, of the
        first state and the parameters."""
        d = self.linear.d
        z, u = self._run(np.pad(root, ((0, 1), (0, 0))))
        on_z, on_u, on_parameters = loads[:, None, :d], loads[:, None, d : 2 * d], loads[:, 2 * d :]
        shared = (on_z @ z[slots] + on_u @ u[slots])[:, 0] + on_parameters @ root[d:]
        return (on_z + on_u @ self.steps.K[slots])[:, 0], on_u[:, 0], shared

    @cached_property
    def _noise(self) -> Array:
        """A root of the covariance of each u given its z."""
        return np.asarray(self.steps.inverse / np.sqrt(self.steps.weights[:, None]))

    def variances(self, slots: Indices, loads: Array, root: Array) -> Array:
        on_z, on_u, shared = self._split(slots, loads, root)
        steps, moved = self.steps, self.steps.C @ self._noise
        terms = np.concatenate([(moved @ moved.mT)[1:], 0 * moved[:1]])
        of_z = sandwich(steps.G, terms, steps.G, backwards=True)[slots]
        own = ((on_u[:, None] @ self._noise[slots]) ** 2).sum(axis=(1, 2))
        return np.asarray(
            np.einsum("gi,gij,gj->g", on_z, of_z, on_z) + own + (shared**2).sum(axis=1)
        )

    def covariance(self, slots: Indices, loads: Array, root: Array, owner: Indices) -> Array:
        """Of the sums of the loads that have one owner."""
        parts, steps, count = self._split(slots, loads, root), self.steps, owner.max() + 1
        on_z, on_u = np.zeros((2, len(steps.C), self.linear.d, count))
        shared = np.zeros((count, root.shape[1]))
        np.add.at(on_z.mT, (slots, owner), parts[0])
        np.add.at(on_u.mT, (slots, owner), parts[1])
        np.add.at(shared, owner, parts[2])
        on_noise = on_u - steps.C.mT @ later(accumulate(steps.G.mT, on_z))
        own = (self._noise.mT @ on_noise).reshape(-1, count)
        return np.asarray(own.T @ own + shared @ shared.T)
