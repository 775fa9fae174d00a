"""Numeric solutions of Lx = 0, and their derivatives of any order."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from lfda.data.values import Array
from lfda.operators.expressions import Domain
from lfda.operators.numeric import NumericOperator


def derivative_rows(operator: NumericOperator, times: Array, nu: int) -> Array:
    """Rows that give D^nu x from the state z and costate p of a solution of L*Lx = 0.

    With A the companion matrix, z' = Az + e p_m/β_m² and p' = −A'p; so Lx = p_m/β_m, and p = 0
    on solutions of Lx = 0. The row is differentiated along this system as a Taylor series in t.
    """
    m = operator.order
    rows = np.zeros((len(times), 2 * m))
    rows[:, min(nu, m - 1)] = 1
    if nu < m:
        return rows
    terms = nu - m + 1
    beta = [operator(times, k) / math.factorial(k) for k in range(terms)]
    inverse = [1 / beta[0][:, -1:]]
    for k in range(1, terms):
        inverse.append(-inverse[0] * sum(beta[j][:, -1:] * inverse[k - j] for j in range(1, k + 1)))
    monic, forcing = _product(beta, inverse), _product(inverse, inverse)
    series = [rows] + [np.zeros_like(rows)] * terms
    for _ in range(terms):
        highest = [row[:, m - 1 : m] for row in series[:-1]]
        feedback, driven = _product(highest, monic), _product(highest, forcing)
        adjoint = _product([row[:, m:] for row in series[:-1]], [a[:, :m] for a in monic])
        slopes = []
        for k, row in enumerate(series[:-1]):
            slope = (k + 1) * series[k + 1]
            slope[:, 1:m] += row[:, : m - 1]
            slope[:, :m] -= feedback[k][:, :m]
            slope[:, m:-1] -= row[:, m + 1 :]
            slope[:, -1] += driven[k][:, 0] + adjoint[k].sum(axis=1)
            slopes.append(slope)
        series = slopes
    return series[0]


def _product(left: list[Array], right: list[Array]) -> list[Array]:
    return [
        np.sum([left[j] * right[k - j] for j in range(k + 1)], axis=0) for k in range(len(left))
    ]


def free_rows(operator: NumericOperator, origin: float | Array, times: Array, nu: int) -> Array:
    """Rows that give D^nu x at each time from the state at its `origin`, along Lx = 0."""
    rows = derivative_rows(operator, times, nu)[:, : operator.order]
    if operator.constant is not None:
        flows = operator.flow(0, times - origin)
    else:
        origins, flows = origin + 0 * times, np.empty((*rows.shape, operator.order))
        for start in np.unique(origins):
            flows[origins == start] = operator.flow(start, times[origins == start])
    return np.asarray(np.einsum("gi,gij->gj", rows, flows))


@dataclass(frozen=True)
class Fundamental:
    """A basis of the null space. Call it for a column for each function, or index it for one."""

    operator: NumericOperator
    domain: Domain

    def __call__(self, t: ArrayLike, nu: int = 0) -> Array:
        times = np.asarray(t, float)
        rows = free_rows(self.operator, self.domain[0], times.ravel(), nu)
        return rows.reshape(*times.shape, len(self))

    def __len__(self) -> int:
        return self.operator.order

    def __getitem__(self, index: int) -> Callable[..., Array]:
        return partial(self._column, range(len(self))[index])

    def __iter__(self) -> Iterator[Callable[..., Array]]:
        return (self[index] for index in range(len(self)))

    def _column(self, index: int, t: ArrayLike, nu: int = 0) -> Array:
        return self(t, nu)[..., index]
