"""The states of a system along t, as polynomials on the steps of a mesh."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from lfda.data.values import Array, Indices
from lfda.lazy import cached_property
from lfda.quadrature import gauss


@cache
def _series(stages: int, nu: int) -> Array:
    """Derivative nu − 1 of the Lagrange polynomials at Gauss's nodes, in Legendre's on [0, 1]."""
    plain = np.linalg.inv(legendre.legvander(2 * gauss(stages)[0] - 1, stages - 1))
    return legendre.legder(plain, nu - 1, 2) if nu else legendre.legint(plain, lbnd=-1, scl=0.5)


def shapes(stages: int, shares: Array, nu: int) -> Array:
    """What takes a unit step's slopes to derivative nu at these shares of it, less its start."""
    series = _series(stages, nu)
    table = legendre.legvander(2 * shares - 1, len(series) - 1) @ series
    return np.asarray(table if nu else table * (shares[:, None] != 0))


@cache
def rises(stages: int) -> Array:
    """The Runge–Kutta matrix: `shapes` at the nodes themselves."""
    return shapes(stages, gauss(stages)[0], 0)


@dataclass(frozen=True, eq=False)
class Path:
    mesh: Array
    states: Array
    """At the mesh: (nodes, entries)."""
    slopes: Array
    """At each step's Gauss nodes: (steps, stages, entries)."""

    @classmethod
    def of(cls, read: Callable[[Array, int], Array], mesh: Array, stages: int) -> "Path":
        """From a function that gives derivative nu of all the entries."""
        t = mesh[:-1, None] + np.diff(mesh)[:, None] * gauss(stages)[0]
        return cls(mesh, read(mesh, 0), read(t.ravel(), 1).reshape(*t.shape, -1))

    @property
    def stages(self) -> int:
        return self.slopes.shape[1]

    @cached_property
    def widths(self) -> Array:
        return np.diff(self.mesh)

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        """The times and weights of the stages."""
        nodes, weights = gauss(self.stages)
        return self.mesh[:-1, None] + self.widths[:, None] * nodes, self.widths[:, None] * weights

    @cached_property
    def at_stages(self) -> Array:
        climbed = self.widths[:, None, None] * (rises(self.stages) @ self.slopes)
        return np.asarray(self.states[:-1, None] + climbed)

    def moved(self, states: Array, slopes: Array) -> "Path":
        other = Path(self.mesh, self.states + states, self.slopes + slopes)
        vars(other).update(widths=self.widths, rule=self.rule)
        return other

    def locate(self, t: Array, nu: int) -> tuple[Indices, Array]:
        """Each time's step, and the weights on that step's slopes."""
        steps = np.clip(np.searchsorted(self.mesh, t, "right") - 1, 0, len(self.widths) - 1)
        h = self.widths[steps]
        return steps, shapes(self.stages, (t - self.mesh[steps]) / h, nu) * h[:, None] ** (1.0 - nu)

    def __call__(self, t: Array, nu: int) -> Array:
        steps, weights = self.locate(t, nu)
        values = (weights[:, None] @ self.slopes[steps])[:, 0]
        return np.asarray(values if nu else values + self.states[steps])

    def errors(self) -> Array:
        """For each step and entry, about how much its polynomial leaves out."""
        last = np.abs(_series(self.stages, 1)[-1] @ self.slopes)
        return np.asarray(last * self.widths[:, None] / (2 * self.stages))
