"""The area under a curve beyond its data, where it follows its equation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from lfda.data.values import Array
from lfda.errors import DataError, OperatorError
from lfda.estimation.parts import Part
from lfda.model.unpenalized import FreeFunctions
from lfda.operators.fundamental import derivative_rows, free_rows
from lfda.operators.numeric import NumericOperator
from lfda.quadrature import gauss_on
from lfda.solvers.contract import UNPENALIZED
from lfda.solvers.probes import NOTHING, Probe

_DOUBLINGS, _PIECES, _NODES = 50, 64, 12
_NEGLIGIBLE = 1e-12


def tail(part: Part, term: int | None, nu: int, edge: float, side: int) -> tuple[Probe, float]:
    """∫ D^nu x between `edge` and infinity on one `side`: a probe, and what any forcing adds.

    It is a functional of the state at the edge. So its limits take the equation to hold out
    there; under the prior, a curve would wander for ever and its area would be unknown.
    """
    model, probes, known, at = part.model.bound(part.settings), [NOTHING], 0.0, np.array([edge])
    rules = partial(_rules, edge, side * (model.extent[1] - model.extent[0]))
    if model.link:
        raise _lasting("is a mean of counts or shares")
    for j, operator in enumerate(model.equations(part.settings).operators):
        if term not in (None, j):
            continue
        if model.terms[j].period or model.terms[j].basis:
            raise _lasting("is periodic" if model.terms[j].period else "ends with its basis")
        weights = _on_state(operator, nu, edge, side, rules)
        probes.append(
            Probe.weighing(weights[None], at.repeat(len(weights)), np.arange(len(weights)), j)
        )
        if offset := part.offsets.get(j):
            state = np.ravel([offset(at, k) for k in range(len(weights))])
            t, rule = _until_gone(partial(offset, nu=nu), rules(), "a forcing")
            known += float(rule @ offset(t, nu)[:, 0] - weights @ state)
    if isinstance(free := model.unpenalized, FreeFunctions) and term in (None, UNPENALIZED):
        t, rule = _until_gone(lambda t: free.design(t, nu), rules(), "an unpenalized part")
        probes.append(Probe.weighing(rule[None], t, nu, UNPENALIZED))
    return Probe.total(probes), known


def _lasting(reason: str) -> DataError:
    return DataError(f"the curve {reason}, so it has no area to infinity; give a finite end")


def _on_state(operator: NumericOperator, nu: int, edge: float, side: int, rules: Any) -> Array:
    plain = NumericOperator(operator.coefficients)  # an adaptive weight changes no solution
    if plain.constant is None:
        solutions = partial(free_rows, plain, edge, nu=nu)
        t, rule = _until_gone(solutions, rules(), "a null space")
        return np.asarray(rule @ solutions(t))
    beta = np.trim_zeros(plain.constant, "f")
    lost, roots = plain.order + 1 - len(beta), np.roots(beta[::-1])
    if nu < lost or (side * roots.real >= -1e-12 * np.abs(roots)).any():
        raise _lasting("need not die away under this operator")
    # The integral of the equation for D^nu x leaves its own area, and values at the edge.
    rows = [derivative_rows(plain, np.array([edge]), nu + j)[0] for j in range(len(beta) - 1)]
    return np.asarray(side * beta[1:] @ np.reshape(rows, (-1, 2 * plain.order)) / beta[0])[
        : plain.order
    ]


def _rules(edge: float, span: float) -> Iterator[tuple[Array, Array]]:
    """Gauss rules on ever longer stretches."""
    for k in range(_DOUBLINGS):
        low, high = sorted(edge + span / 8 * (2.0**j - 1) for j in (k, k + 1))
        starts, offsets, weights = gauss_on(np.linspace(low, high, _PIECES + 1), _NODES)
        yield starts + offsets, weights


def _until_gone(
    read: Callable[[Array], Array], rules: Iterator[tuple[Array, Array]], what: str
) -> tuple[Array, Array]:
    """Nodes and weights, as far as any column of `read` counts."""
    used, sizes = [], []
    try:
        for t, weights in rules:
            used.append((t, weights))
            sizes.append(weights @ np.abs(read(t)))
            if len(sizes) > 3 and (sizes[-1] <= _NEGLIGIBLE * np.sum(sizes, axis=0)).all():
                nodes, rule = np.concatenate(used, axis=1)
                return nodes, rule
            if len(sizes) > 10 and (sizes[-1] > sizes[-2]).any():
                break
    except (DataError, OperatorError):
        pass  # it grew, or went on cycling, for further than can be followed
    raise _lasting(f"has {what} that does not die away")
