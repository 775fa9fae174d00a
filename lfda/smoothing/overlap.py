"""Functions that two components of a fit both hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy as sp

from lfda.fit.curves import Shared
from lfda.operators.dependence import relations
from lfda.operators.expressions import Domain
from lfda.operators.limits import attempt
from lfda.operators.numeric import Functions
from lfda.operators.operator import Operator
from lfda.samples import Array, Group
from lfda.smoothing.model import Model
from lfda.solvers.contract import null_fit


@lru_cache(maxsize=64)
def shared_null_spaces(
    operators: tuple[Operator, ...], domain: Domain
) -> list[list[tuple[int, sp.Expr]]]:
    """For each term, the null functions that the terms before it hold, with the first such term."""
    spaces = [attempt(operator.null_space, 3) or [] for operator in operators]
    shared = []
    for term, own in enumerate(spaces):
        holders: dict[int, int] = {}
        for holder in range(term):
            earlier = [function for space in spaces[: holder + 1] for function in space]
            for index, _ in relations([*earlier, *own], domain):
                if index >= len(earlier):
                    holders.setdefault(index - len(earlier), holder)
        shared.append([(holder, own[index]) for index, holder in holders.items()])
    return shared


@dataclass(frozen=True)
class _Combinations:
    functions: Callable[[Array, int], Array]
    weights: Array

    def __call__(self, t: Array, nu: int) -> Array:
        return self.functions(t, nu) @ self.weights


def transfers(
    operators: Sequence[Operator], domain: Domain, model: Model, group: Group
) -> tuple[Shared, ...]:
    """What is shared goes to the earlier term, or to the unpenalized part if that names it."""
    found = []
    if len(operators) > 1:
        for term, shared in enumerate(shared_null_spaces(tuple(operators), domain)):
            if shared:
                found.append(Shared(term, shared[0][0], Functions(tuple(f for _, f in shared))))
    if model.free and model.free.functions is not None:
        _, kept = model.unpenalized(group)
        if not kept.all():
            columns = model.free.functions(group.t, 0)
            solution = null_fit(model.problem(group), columns[:, ~kept])
            weights = np.eye(len(kept))[:, ~kept]
            weights[kept] = -solution.coefficients[len(solution.coefficients) - kept.sum() :]
            real = np.linalg.norm(columns @ weights, axis=0) > 1e-8 * np.linalg.norm(
                columns[:, ~kept], axis=0
            )
            found.append(
                Shared(0, len(operators), _Combinations(model.free.functions, weights[:, real]))
            )
    return tuple(found)
