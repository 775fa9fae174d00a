"""A system's residuals and their Jacobian in numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import sympy as sp

from lfda.data.values import Array, Indices
from lfda.errors import OperatorError
from lfda.lazy import cached_property
from lfda.operators.expressions import Domain, t
from lfda.operators.numeric import Functions
from lfda.operators.system import System, named


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The first-order form E(t, z, z', parameters, inputs) = 0. Each state's highest entry has its
    equation, and a lower one only says that its slope is the next."""

    system: System

    @property
    def names(self) -> list[str]:
        return list(self.system.parameters)

    @cached_property
    def firsts(self) -> Indices:
        """Each state's own entry."""
        return np.cumsum([0, *self.system.orders[:-1]])

    @cached_property
    def tops(self) -> Indices:
        return self.firsts + self.system.orders - 1

    @property
    def d(self) -> int:
        return len(self.system.entries)

    def entry(self, state: int, nu: int) -> tuple[int, int]:
        """The entry, and its derivative, that is this derivative of a state."""
        held = min(nu, self.system.orders[state] - 1)
        return int(self.firsts[state]) + held, nu - held

    @cached_property
    def _numbers(self) -> tuple[Functions, Indices]:
        """The entries of the Jacobian that are not zero, and their places in it."""
        system, own = self.system, dict(zip(self.tops.tolist(), self.system.residuals, strict=True))
        slopes = [
            named(x.name, 1) if j in own else sp.Dummy(real=True)
            for j, x in enumerate(system.entries)
        ]
        rows = [own[j] if j in own else slopes[j] - system.entries[j + 1] for j in range(self.d)]
        unknowns = [*slopes, *system.entries, *map(named, system.parameters)]
        table = [one for row in rows for one in (*(_slope(row, x) for x in unknowns), row)]
        places = [j for j, one in enumerate(table) if one != 0]
        arguments = (*unknowns, *map(named, system.inputs))
        return Functions(tuple(table[j] for j in places), arguments), np.array(places)

    def __call__(
        self, times: Array, z: Array, slopes: Array, parameters: Array, inputs: Sequence[Array]
    ) -> Array:
        """For each time a row for each equation: by the slopes, z and the parameters; then E."""
        functions, places = self._numbers
        values = *np.moveaxis(slopes, -1, 0), *np.moveaxis(z, -1, 0), *parameters, *inputs
        table = np.zeros((*times.shape, self.d * (2 * self.d + len(parameters) + 1)))
        table[..., places] = replace(functions, values=values).unchecked(times)
        return table.reshape(*times.shape, self.d, -1)

    def breaks(self, domain: Domain) -> Array:
        """Where the formulas in t alone have steps, kinks or narrow features."""
        return Functions(self._formulas).breaks(domain) if self._formulas else np.empty(0)

    @cached_property
    def _formulas(self) -> tuple[sp.Expr, ...]:
        whole = sp.Tuple(*self.system.residuals)
        switches = [
            sp.Heaviside(one.lhs - one.rhs) for one in whole.atoms(sp.core.relational.Relational)
        ]
        found = [*whole.atoms(sp.Function, sp.Max, sp.Min), *switches]
        parameters = set(map(named, self.names))
        for one in (one for one in found if isinstance(one, (sp.Heaviside, sp.sign))):
            if one.has(t) and one.free_symbols & parameters:
                raise OperatorError(
                    f"in a system the time of a step must be a number, unlike in {one!s:.60}"
                )
        return tuple(sorted((one for one in found if one.free_symbols == {t}), key=str))


@lru_cache(maxsize=32)
def dynamics_of(system: System) -> Dynamics:
    return Dynamics(system)


def _slope(expression: sp.Expr, by: sp.Symbol) -> sp.Expr:
    """Away from steps."""
    slope = expression.diff(by) if expression.has(by) else sp.S.Zero
    slope = slope.replace(sp.DiracDelta, lambda *_: sp.S.Zero)
    # x^n·n/x has no value at 0.
    return sp.powsimp(slope, combine="exp") if slope.has(sp.Pow) else slope
