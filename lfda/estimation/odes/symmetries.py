"""Of fits that the data cannot tell apart, the usual one: even parameters are positive, and rates
that can change places come largest first."""

from collections.abc import Callable
from contextlib import suppress
from itertools import combinations

import numpy as np

from lfda.data.values import Array
from lfda.estimation.odes.newton import DivergedError, Guess


def in_usual_order(stages: list[Guess]) -> tuple[list[Guess], list[tuple[str, str]]]:
    """Also the pairs that can change places."""
    dynamics, count, swaps = stages[-1].experiments[0].dynamics, len(stages[-1].parameters), []
    for j in np.flatnonzero(stages[-1].parameters < 0).tolist():
        signs = np.where(np.arange(count) == j, -1, 1)
        stages = _if_as_good(stages, signs.__mul__) or stages
    for i, j in combinations(range(count * dynamics.system.is_linear), 2):
        order = np.arange(count)
        order[[i, j]] = j, i
        if swapped := _if_as_good(stages, lambda values, order=order: values[order]):  # type: ignore[misc]
            swaps.append((dynamics.names[i], dynamics.names[j]))
            stages = swapped if stages[-1].parameters[i] < stages[-1].parameters[j] else stages
    return stages, swaps


def _if_as_good(stages: list[Guess], change: Callable[[Array], Array]) -> list[Guess]:
    last = stages[-1]
    other, (low, high) = last.changed(parameters=change(last.parameters)), last.bounds.T
    with suppress(DivergedError, np.linalg.LinAlgError):
        inside = ((low <= other.parameters) & (other.parameters <= high)).all()
        if inside and np.allclose(_characteristic(other), _characteristic(last), 1e-9, 0):
            held = range(len(low))
            if other.mended().converged(1e-6, held)[0].sse < 1.001 * last.sse + 1e4 * last.rounding:
                return [one.changed(parameters=change(one.parameters)).mended() for one in stages]
    return []


def _characteristic(guess: Guess) -> Array:
    """The polynomial whose roots are the rates, in the middle of the data."""
    middle, d = guess.linear[0].jacobian[len(guess.paths[0].widths) // 2, 0], guess.d
    return np.asarray(np.poly(np.linalg.solve(middle[:, :d], middle[:, d : 2 * d])))
