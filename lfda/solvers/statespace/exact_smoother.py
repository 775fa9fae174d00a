"""Leverage and variances of the exact fit, from the filter's steps written out as matrices.

Times of interest are added to the chain as nodes, so the uncertainty between data points needs no
formula of its own.
"""

from typing import TYPE_CHECKING

import numpy as np

from lfda.data.values import Array, Indices
from lfda.lazy import cached_property
from lfda.solvers.probes import Probe, Readings
from lfda.solvers.statespace.recording import Recording
from lfda.solvers.statespace.recursions import accumulate, earlier, later, sandwich, unit_solve
from lfda.solvers.statespace.space import FAINT

if TYPE_CHECKING:
    from lfda.solvers.statespace.exact import ExactProblem


class _Recording(Recording):
    """One chain at one λ, without its border unless a name says so."""

    def __init__(self, problem: "ExactProblem", lam: float) -> None:
        # After the last datum the filter's word is final. Walking back from there would cancel.
        tail = int(np.flatnonzero(problem.space.weight > FAINT)[-1])
        super().__init__(problem.space, problem.kernel_lams(np.array([[lam]])), tail)
        self.chain, self.columns = problem.chain, problem.space.border[..., 0]
        self._final_inverse = unit_solve(
            self.triangles.copy(), np.zeros_like(self.triangles) + np.eye(self.chain.m)
        )

    def pull_back(self, loads: Array, final: Array) -> Array:
        """Weights on y, from `loads` on each step's (r_(i−1), y_i) and `final` on the last r."""
        terms = earlier(loads[:, :-1])
        terms[-1] = final
        on_state = accumulate(self.carry.mT, terms, backwards=True)
        return np.asarray(np.einsum("ij,ijk->ik", self.intake[..., 0], on_state) + loads[:, -1])

    @cached_property
    def border(self) -> tuple[Array, Array]:
        """See `Precision`."""
        found = self.space.precision(self.lam, self.columns[:, :0], np.zeros((1, 0), np.intp))
        return found.border_root[0, 0], found.border_weights[0, 0]

    def solved(self, y: Array) -> Array:
        z, u = self.space.states(np.full(y.shape[1], self.lam.item()), y)
        return np.append(u, z, axis=1)

    def _walk_back(self, terms: Array, right: Array) -> Array:
        end = self.tail + 1
        terms[:end] = sandwich(self.G[:end], terms[:end], right[:end], backwards=True)
        return terms

    @cached_property
    def from_past(self) -> Array:
        """F in z_i = F_i r_i + b_i, where b_i depends only on later data."""
        terms = earlier(-self.C @ self.inward[:, :, :-1])
        terms[self.tail :] = self._final_inverse
        return self._walk_back(terms, self.carry.mT)

    def sampling_variance(self, steps: Indices, rows: Array, variances: Array) -> Array:
        m, scale = self.chain.m, variances[:, None, None]
        past = later(sandwich(self.carry, scale * self.intake * self.intake.mT, self.carry))[steps]
        leak = self.G @ (self.from_past @ self.intake) - self.C @ self.inward[:, :, m:]
        future = self._walk_back(earlier(scale * leak * leak.mT), self.G)[steps]
        on_u = rows[:, None, :m]
        on_z = rows[:, None, m:] + on_u @ self.K[steps]
        direct = (
            on_u @ self.inward[steps] + on_z @ self.from_past[steps] @ self.forward[steps, :m]
        )[:, 0]
        return (
            _quadratic(direct[:, :m], past)
            + direct[:, m] ** 2 * variances[steps]
            + _quadratic(on_z[:, 0], future)
        )

    def push_forward(self, loads: Array) -> tuple[Array, Array]:
        """Loads on each step's (u, z), as loads on each g and on the last r."""
        m = self.chain.m
        on_z = accumulate(self.G.mT, loads[:, m:] + self.K.mT @ loads[:, :m])
        return loads[:, :m] - self.C.mT @ later(on_z), self._final_inverse[-1].T @ on_z[-1]

    def covariance(self, loads: Array) -> Array:
        on_g, on_last = self.push_forward(loads)
        root = (self.inverse.mT @ on_g / np.sqrt(self.weights[:, :, None])).reshape(
            -1, loads.shape[2]
        )
        return np.asarray(root.T @ root + on_last.T / self.sizes[-1] @ on_last)

    def spread(self, loads: Array) -> Array:
        """The covariance of each step's (u, z) with the functionals that have these loads."""
        on_g, on_last = self.push_forward(loads)
        g = self.inverse @ (self.inverse.mT @ on_g / self.weights[:, :, None])
        terms = earlier(-self.C @ g)
        terms[-1] = self._final_inverse[-1] / self.sizes[-1] @ on_last
        z = accumulate(self.G, terms, backwards=True)
        return np.append(g + self.K @ z, z, axis=1)

    def posterior_variance(self, steps: Indices, rows: Array) -> Array:
        of_g = self.inverse / self.weights[:, None] @ self.inverse.mT
        terms = earlier(self.C @ of_g @ self.C.mT)
        terms[self.tail :] = self._final_inverse / self.sizes @ self._final_inverse.mT
        on_u = rows[:, : self.chain.m]
        on_z = rows[:, self.chain.m :] + np.einsum("gi,gij->gj", on_u, self.K[steps])
        of_z = self._walk_back(terms, self.G)
        return _quadratic(on_u, of_g[steps]) + _quadratic(on_z, of_z[steps])


def _quadratic(rows: Array, matrices: Array) -> Array:
    return np.asarray(np.einsum("gi,gij,gj->g", rows, matrices, rows))


class ExactSmoother:
    """See `contract.Smoother`."""

    def __init__(self, problem: "ExactProblem", lam: float) -> None:
        self.problem, self.lam = problem, lam

    def _precision(self, y: Array) -> tuple[Array, Array]:
        problem, mesh = self.problem, self.problem.chain.mesh
        lam, curves = problem.kernel_lams(np.array([[self.lam]])), np.arange(y.shape[1])[None]
        found, scale = problem.space.precision(lam, mesh.spread_out(y), curves), self._unit
        return mesh.at_data(found.weights[0, 0]) * scale, mesh.at_data(found.diagonal[0, 0]) * scale

    @property
    def _unit(self) -> float:
        return float(self.problem.chain.typical_weight.item())

    def residual_weights(self, y: Array) -> Array:
        return self._precision(y)[0]

    def residual_diagonal(self) -> Array:
        return self._precision(self.problem.observed.y[:, :0])[1]

    def slack(self) -> Array:
        if self.problem.noise.independent:
            return self.residual_diagonal() / self.problem.observed.w
        recording = _Recording(self.problem, self.lam)
        # The residual is the estimate of the noise state.
        own = (recording.from_past @ recording.intake)[:, -1, 0]
        if recording.columns.size:
            root, weights = recording.border
            own -= (recording.solved(recording.columns @ root)[:, -1] * weights).sum(axis=1)
        return np.asarray(recording.chain.mesh.at_data(own))

    def _read(self, probe: Probe) -> tuple[_Recording, Indices, Array, Array]:
        """A recording with nodes at the probe; each point's step, its row, and its border row."""
        t, beside = self.problem.folded(probe.t), self.problem.columns
        recording = _Recording(self.problem.through(t, int(probe.nu.max(initial=0))), self.lam)
        chain = recording.chain
        steps, rows = np.empty(len(t), np.intp), np.empty((len(t), 2 * chain.m))
        on_border = np.zeros((len(t), recording.columns.shape[1]))
        for chosen, nu, term in probe.kinds():
            steps[chosen], rows[chosen] = (part[:, 0] for part in chain.design(t[chosen], nu, term))
            if beside:
                on_border[chosen, chain.ties :] = beside.dense(probe.t[chosen], nu, term)
        if on_border.size:
            on_border -= np.einsum("gj,gjq->gq", rows, recording.solved(recording.columns)[steps])
            on_border = on_border @ recording.border[0]
        return recording, steps, rows, on_border

    def posterior_variance(self, t: Array, nu: int) -> Array:
        nothing = self.problem.given(np.zeros((len(self.problem.observed.y), 1)))
        return nothing.posterior(np.array([[self.lam]]), np.zeros(1, np.intp), t, nu)[1][0, 0]

    def sampling_variance(self, t: Array, nu: int, variances: Array) -> Array:
        recording, steps, rows, on_border = self._read(Probe.at(t, nu))
        variances = recording.chain.mesh.spread_out(variances[:, None])[:, 0]
        variance = recording.sampling_variance(steps, rows, variances)
        if on_border.size:
            weights = recording.border[1]
            cross = np.einsum(
                "gj,gjq->gq", rows, recording.solved(variances[:, None] * weights)[steps]
            )
            variance += (
                (2 * cross + on_border @ (weights.T * variances @ weights)) * on_border
            ).sum(axis=1)
        return variance

    def _loads(self, probe: Probe) -> tuple[_Recording, Array, Array]:
        recording, steps, rows, on_border = self._read(probe)
        return recording, *_gathered(probe, recording, steps, rows, on_border)

    def variances(self, readings: Readings) -> Array:
        local, common = readings.local, readings.common
        if not local.t.size:
            return np.diag(readings.covariance(self.covariance))
        recording, *entries = self._read(Probe.listed([local, common]))
        own, others = zip(*(np.split(one, [len(local.t)]) for one in entries), strict=True)
        loads, border = _gathered(common, recording, *others)
        steps = np.zeros(local.count, np.intp)
        steps[local.owner] = own[0]
        rows, on_border = (_by_owner(local, one) for one in own[1:])
        variances = recording.posterior_variance(steps, rows) + (on_border**2).sum(axis=1)
        if not common.count:
            return variances / self._unit
        cross = np.einsum("gj,gjq->gq", rows, recording.spread(loads)[steps]) + on_border @ border.T
        among = recording.covariance(loads) + border @ border.T
        return readings.variances(variances, cross, among) / self._unit

    def covariance(self, probe: Probe) -> Array:
        recording, loads, border = self._loads(probe)
        return np.asarray((recording.covariance(loads) + border @ border.T) / self._unit)

    def influence(self, probe: Probe) -> Array:
        recording, loads, border = self._loads(probe)
        on_g, on_last = recording.push_forward(loads)
        weights = recording.pull_back(recording.inward.mT @ on_g, on_last)
        if border.size:
            weights += recording.border[1] @ border.T
        return np.asarray(recording.chain.mesh.at_data(weights))


def _gathered(
    probe: Probe, recording: _Recording, steps: Indices, rows: Array, on_border: Array
) -> tuple[Array, Array]:
    """Each functional's loads on every step's (u, z), and on the border."""
    loads = np.zeros((len(recording.chain.mesh.nodes), rows.shape[1], probe.count))
    np.add.at(loads.mT, (steps, probe.owner), probe.weight[:, None] * rows)
    return loads, _by_owner(probe, on_border)


def _by_owner(probe: Probe, rows: Array) -> Array:
    totals = np.zeros((probe.count, rows.shape[1]))
    np.add.at(totals, probe.owner, probe.weight[:, None] * rows)
    return totals
