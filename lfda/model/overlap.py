"""Functions that two parts of a fit can both carry free of penalty, found in numbers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lfda.data.values import Array
from lfda.operators.expressions import Domain
from lfda.operators.fundamental import free_rows
from lfda.operators.numeric import NumericOperator
from lfda.solvers.scales import periodic_states

Functions = Callable[[Array, int], Array]

_DEPENDENT = 1e-9


@dataclass(frozen=True)
class Combined:
    functions: Functions
    weights: Array

    def __call__(self, t: Array, nu: int) -> Array:
        return self.functions(t, nu) @ self.weights


@dataclass(frozen=True)
class Transfer:
    """The donor gives up its least-squares share of some functions. Each receiver's part of them
    is in its own null space, and the parts add up to the functions."""

    donor: int
    parts: dict[int, Functions]

    def functions(self, t: Array, nu: int) -> Array:
        return np.sum([part(t, nu) for part in self.parts.values()], axis=0)


@dataclass(frozen=True)
class _Solutions:
    operator: NumericOperator
    origin: float

    def __call__(self, t: Array, nu: int) -> Array:
        return free_rows(self.operator, self.origin, t, nu)


def shared_counts(operators: Sequence[NumericOperator], domain: Domain) -> list[int]:
    """How many null functions each operator shares with those before it."""
    return [count for count, _ in _overlaps(operators, [None] * len(operators), domain)]


def transfers(
    operators: dict[int, NumericOperator], periods: Sequence[float | None], domain: Domain
) -> list[Transfer]:
    """What terms share goes to the earliest of them, in the order of `operators`."""
    terms = list(operators)
    found = _overlaps(list(operators.values()), [periods[term] for term in terms], domain)
    return [
        Transfer(term, dict(zip(terms, parts, strict=False)))
        for term, (count, parts) in zip(terms, found, strict=True)
        if count
    ][::-1]


def _overlaps(
    operators: Sequence[NumericOperator], periods: Sequence[float | None], domain: Domain
) -> Iterator[tuple[int, list[Functions]]]:
    """For each operator, the number of functions that it shares and each earlier one's part."""
    origin, probes = _probes(operators, domain)
    held: list[Combined] = []
    sampled = np.zeros((len(probes), 0))
    for operator, period in zip(operators, periods, strict=True):
        states = periodic_states(operator, domain[0], period) if period else np.eye(operator.order)
        own = _Solutions(operator, origin)(probes, 0) @ states
        table, sizes = _balanced(np.append(sampled, own, axis=1))
        _, values, vectors = np.linalg.svd(table, full_matrices=False)
        relations = vectors[values < _DEPENDENT][::-1].T
        earlier = sampled.shape[1]
        count = min(relations.shape[1], own.shape[1], earlier)
        amounts = (relations / sizes[:, None])[:earlier, :count]
        ends = np.cumsum([one.weights.shape[1] for one in held], dtype=int)
        solutions = _Solutions(operator, domain[0])
        yield count, [Combined(*pair) for pair in zip(held, np.split(amounts, ends), strict=False)]
        rest = np.linalg.qr(relations[earlier:, :count], "complete").Q[:, count:]
        held.append(Combined(solutions, states @ (rest / sizes[earlier:, None])))
        sampled = np.append(sampled, own @ (rest / sizes[earlier:, None]), axis=1)


def _probes(operators: Sequence[NumericOperator], domain: Domain) -> tuple[float, Array]:
    """Times at every scale on which the solutions differ, but not so far that they overflow.

    With constant coefficients neither the place nor the length of the domain matters.
    """
    origin, span = domain[0], domain[1] - domain[0]
    if all(operator.constant is not None for operator in operators):
        roots = np.concatenate([operator.roots for operator in operators])
        rates = np.abs(roots[np.abs(roots) > 1e-7 * np.abs(roots).max()])
        origin, fastest = 0.0, rates.max(initial=1 / span)
        span = min(30 / rates.min(initial=fastest), 1e5 / fastest)
    else:
        places = np.linspace(*domain, 9)
        roots = np.hstack([np.linalg.eigvals(operator.companion(places)) for operator in operators])
        fastest = max(np.abs(roots).max(), 1 / span)
        span = min(span, 1e3 / fastest)
    span = min(span, 200 / max(roots.real.max(), 1e-300))
    count = 16 + 6 * sum(operator.order for operator in operators)
    return origin, origin + np.geomspace(min(0.3 / fastest, span / 30), span, count)


def _balanced(table: Array) -> tuple[Array, Array]:
    """With rows and columns of like size, which changes no relation; and the columns' old sizes."""
    sizes = np.ones(table.shape[1])
    for _ in range(3):
        norms = np.linalg.norm(table, axis=0) + 1e-300
        table, sizes = table / norms, sizes * norms
        table /= np.linalg.norm(table, axis=1, keepdims=True) + 1e-300
    return table, sizes


def independent_columns(columns: Array, in_null_space: Array) -> Any:
    """Which of the (rows, columns, designs) add something to the null space and to those before."""
    kept, rests = np.zeros(columns.shape[1:], bool), columns - in_null_space
    found, spreads = np.zeros_like(columns), np.linalg.norm(columns - columns.mean(axis=0), axis=0)
    least = _DEPENDENT * spreads + 1e-13 * np.linalg.norm(columns, axis=0)
    for j in range(columns.shape[1]):
        rest, before = rests[:, j].T[..., None], found[:, :j].transpose(2, 0, 1)
        for _ in range(2):
            rest = rest - before @ (before.mT @ rest)
        size = np.linalg.norm(rest[..., 0], axis=1)
        kept[j] = size > least[j]
        found[:, j] = rest[..., 0].T * kept[j] / np.where(kept[j], size, 1)
    return kept
