"""What was asked of a fit, in the user's terms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from lfda.bases.basis import Basis
from lfda.fit.curves import Shared
from lfda.fit.parts import Part
from lfda.operators.operator import Operator
from lfda.samples import Array


@dataclass(frozen=True)
class Description:
    operators: dict[str, Operator]
    summed: bool
    """L was given as a dict of terms."""
    criterion: str
    pooled: bool
    period: float | None
    basis: Basis | None
    noise: str | None
    shape: str | None
    forcing: sp.Expr | Callable[[Array], Array] | str | None
    adaptive: bool
    shared: Callable[[], tuple[Shared, ...]]

    def operators_of(self, part: Part) -> dict[str, Operator]:
        """The operators with this part's estimates put in."""
        values = part.settings.estimates.values if part.settings.estimates else {}
        return {
            name: _with_values(L, tuple(values.items())) if L.parameters else L
            for name, L in self.operators.items()
        }

    def read(self, part: Part, t: Array, nu: int, term: int | None = None) -> Array:
        self.check_reach(part, t)
        return part(t, nu, term)

    def check_reach(self, part: Part, t: Array) -> None:
        """An exact fit cannot be continued past a singular point."""
        times = part.case.group.t
        if self.period or self.basis or len(t) == 0 or times[0] <= t.min() <= t.max() <= times[-1]:
            return
        for operator in self.operators_of(part).values():
            operator.numeric((float(min(t.min(), times[0])), float(max(t.max(), times[-1]))))


@lru_cache(maxsize=64)
def _with_values(operator: Operator, values: tuple[tuple[str, float], ...]) -> Operator:
    own = set(map(str, operator.parameters))
    return operator.subs({name: value for name, value in values if name in own})
