"""Transitions of an operator whose time constants differ so much that (x, Dx, …) is no fit state:
a fast mode's derivatives would round away those of the slow ones."""

import math

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.errors import DataError
from lfda.operators.numeric import NumericOperator
from lfda.quadrature import subdivide
from lfda.solvers.statespace.modes import Modes, upper_root
from lfda.solvers.statespace.transitions import Dynamics

_LOST = 1e5
"""The most by which a state of derivatives may magnify rounding."""
_LOST_TO_A_CYCLE = 1e11
"""A measure of that loss, at which about eight digits are left."""
_STIFFEST = 3e5
"""Time constants in a gap. Such a mode only frees the first or last point: a slip in units."""


def dynamics_of(
    operator: NumericOperator, domain: tuple[float, float], unit: float, widest: float, gap: float
) -> Dynamics:
    """`gap` is a typical one."""
    if operator.constant is None or operator.is_power or operator.order < 3:
        return Dynamics(operator, domain, unit, widest)
    sizes = np.maximum(np.abs(operator.roots) * gap, 1)
    if (sizes.max() / np.sort(sizes)[1:]).prod() <= _LOST:
        return Dynamics(operator, domain, unit, widest)
    # Even so, a fast cycle that lasts rounds away some of the slow modes' noise.
    cycle = sizes[np.abs(operator.roots.real) * gap < 36].max(initial=1)
    lost = np.maximum(cycle / sizes, 1).prod() / cycle**1.5
    if sizes.max() > min(_STIFFEST, 1e50 ** (1 / len(sizes))) or lost > _LOST_TO_A_CYCLE:
        raise DataError(
            f"the operator has a time constant of {gap / sizes.max():.3g}, which is too short "
            f"for gaps of {gap:.3g}; leave that factor out, or check the units of t"
        )
    return StiffDynamics(operator, domain, unit, widest, gap)


class StiffDynamics(Dynamics):
    """The state holds each mode's share of x and of its derivatives."""

    def __init__(
        self,
        operator: NumericOperator,
        domain: tuple[float, float],
        unit: float,
        widest: float,
        gap: float,
    ) -> None:
        super().__init__(operator, domain, math.inf, math.inf)
        self.reads_nodes = True
        self.widest, self.modes = widest, Modes.of(operator.roots * self.unit, gap / self.unit)
        shares = [mode.from_share for mode in self.modes.each]
        self.to_modes = scipy.linalg.block_diag(*shares)
        self.from_modes = scipy.linalg.block_diag(*map(np.linalg.inv, shares))
        self._total = np.hstack([np.eye(len(share))[0] for share in shares])
        speeds = [
            (max(-mode.centre.real, self.unit / gap), abs(mode.centre))
            for mode in self.modes.each
            for _ in mode.J
        ]
        self.slowest_first = sorted(range(self.m), key=speeds.__getitem__)
        # Within a mode nothing may grow much across a gap.
        width = max(mode.width for mode in self.modes.each) / self.unit
        count = np.ceil([(domain[1] - domain[0]) * width / 2])
        self.cells = subdivide(np.array(domain), count)

    def across(self, ends: Array, gaps: Array) -> tuple[Array, Array]:
        steps, which = np.unique(gaps / self.unit, return_inverse=True)
        change, spread = self.modes.short(steps, np.ones(self.m, bool))
        P = np.eye(self.m) + self.from_modes @ change @ self.to_modes
        C = upper_root(self.from_modes @ spread)
        P, C = (np.moveaxis(one[which.reshape(gaps.shape)], (-2, -1), (1, 2)) for one in (P, C))
        return P, C

    def _roughness(self, gaps: Array, doublings: int) -> Array:
        return self.modes.roughness(self.to_modes, gaps, doublings)

    def _in_modes(self, nu: int) -> Array:
        if nu >= self.m:
            raise DataError(
                f"under so stiff an operator, derivative {nu} would be mere rounding; those below "
                f"{self.m} can be had"
            )
        return np.asarray(
            self._total @ self.from_modes @ np.linalg.matrix_power(self.modes.J / self.unit, nu)
        )

    def at_node(self, nu: int) -> Array:
        return self._in_modes(nu) @ self.to_modes if nu else self._total

    def inside(self, start: Array, t: Array, end: Array, nu: int) -> Array:
        """Every time that is asked for becomes a node, so only too high a derivative gets here."""
        return self._in_modes(nu)

    def beyond(self, end: Array, t: Array, nu: int) -> Array:
        steps = ((t - end) / self.unit)[:, None, None]
        with np.errstate(over="ignore", invalid="ignore"):  # a growing mode may be infinite
            flows = [scipy.linalg.expm(mode.J * steps) for mode in self.modes.each]
            rows = np.split(
                self._in_modes(nu), np.cumsum([len(mode.J) for mode in self.modes.each])
            )
            return np.asarray(np.hstack(list(map(np.matmul, rows, flows))) @ self.to_modes)
