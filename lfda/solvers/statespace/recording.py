"""The filter's steps, written out as matrices.

Forwards, the right-hand side r_i is linear in (r_(i−1), y_i). Backwards, u_i = g_i + K_i z_i and
z_(i−1) = G_i z_i − C_i g_i, where g_i is linear in (r_(i−1), y_i) too.
"""

import numpy as np

from lfda.data.values import Array
from lfda.lazy import cached_property
from lfda.solvers.statespace import kernels
from lfda.solvers.statespace.recursions import unit_solve
from lfda.solvers.statespace.space import StateSpace


class Recording:
    """One design at one λ, without its border. From step `tail` on, it keeps the state's unit
    `triangles`, and their weights as `sizes`."""

    def __init__(self, space: StateSpace, lam: Array, tail: int) -> None:
        self.space, self.lam, self.tail, count, m = space, lam, tail, len(space.weight), space.m
        self.P, self.C = space.P.reshape(count, m, m), space.C.reshape(count, m, m)
        self.forward, self._inward = np.empty((count, m + 1, m + 1)), np.empty((count, m, m + 1))
        self._triangle, weights = np.empty((count, m, 2 * m)), np.empty((count, m + 1))
        slots, final = (
            np.maximum(np.arange(count) - tail, 0)[:, None],
            np.empty((count - tail, m + 1, m)),
        )
        steps = self.forward, self._inward, self._triangle, weights
        space.sweep(kernels.record, 1, lam, *steps, slots, final)
        self.triangles, self.sizes = final[:, :m], final[:, m:]
        self.weights, self.surprise = weights[:, :m], weights[:, m]
        self.carry, self.intake = self.forward[:, :m, :m], self.forward[:, :m, m:]

    @cached_property
    def inverse(self) -> Array:
        return np.asarray(unit_solve(self._triangle, np.zeros_like(self.P) + np.eye(self.space.m)))

    @cached_property
    def K(self) -> Array:
        return np.asarray(unit_solve(self._triangle, -self._triangle[:, :, self.space.m :]))

    @cached_property
    def G(self) -> Array:
        return self.P - self.C @ self.K

    @cached_property
    def inward(self) -> Array:
        return np.asarray(unit_solve(self._triangle, self._inward))
