"""Green's functions under homogeneous conditions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from lfda.errors import DataError, OperatorError
from lfda.operators import algebra
from lfda.operators.expressions import derivative, exact, precise, t, vanishes
from lfda.operators.integrals import definite_integral
from lfda.operators.limits import attempt, time_limit
from lfda.operators.operator import Operator, as_operator
from lfda.operators.simplifying import tidy
from lfda.results.functionals import Entry, Functional

_DEPENDENT = 1e-13


@time_limit("Green's function", 30)
def green(L: Any, conditions: Sequence[Functional]) -> sp.Expr:
    """G(t, s), such that x(t) = ∫ G(t, s) u(s) ds solves Lx = u and makes each condition 0.

    There is one condition for each order of L, such as ``at(0)``, ``at(1, nu=1)``,
    ``at(0) - at(1)`` or ``integral(0, 1)``. s runs from the first of their times to the last. The
    result is verified against the equation, the conditions and the jump at t = s.

    >>> from lfda import at
    >>> green("D^2", [at(0), at(1)])
    Piecewise((s*(t - 1), s < t), (t*(s - 1), True))
    """
    operator = as_operator(L)
    entries = _checked(operator, conditions)
    times = sorted(
        {end for own in entries for one in own for end in (one.start, one.end) if end is not None}
    )
    if times[1:] and not operator.parameters:
        operator.numeric((float(times[0]), float(times[-1])))
    (response, s), null = operator.impulse_response(), operator.null_space()
    matrix = sp.Matrix([[_applied(own, f) for f in null] for own in entries])
    _check_determined(matrix, null, times)
    # The causal response, less the null function that meets what it does to each condition.
    cardinal = [
        tidy(f) for f in sp.Matrix([null]) * matrix.adjugate("berkowitz") / matrix.det("berkowitz")
    ]
    edges = [-sp.oo, *times, sp.oo] if len(times) == 1 else times
    pieces = []
    for low, high in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        loads = [_applied(own, response, s, low) for own in entries]
        before = -sum(f * load for f, load in zip(cardinal, loads, strict=True))
        before, after = _short(before), _short(before + response)
        _verify(operator, entries, before, after, s, low)
        within = sp.true if high == edges[-1] else s < high
        pieces += [(after, (s < t) & within), (before, within)]
    return sp.Piecewise(*pieces)


def _checked(operator: Operator, conditions: Any) -> list[list[Entry]]:
    conditions = list(conditions) if isinstance(conditions, (list, tuple)) else [conditions]
    if not all(isinstance(one, Functional) for one in conditions):
        raise DataError("conditions are functionals that are to be 0, such as [at(0), at(1, nu=1)]")
    if len(conditions) != operator.order or not conditions:
        trouble = (
            "leave part of the null space free"
            if len(conditions) < operator.order
            else "are too many"
        )
        raise OperatorError(
            f"these conditions {trouble}: an operator of order {operator.order} "
            f"needs {operator.order}, not {len(conditions)}"
        )
    if any(entry.nu >= operator.order for one in conditions for entry in one.terms):
        raise OperatorError(
            f"conditions may have derivatives below the order {operator.order} only"
        )
    return [
        [
            Entry(exact(e.weight), e.nu, exact(e.start), None if e.end is None else exact(e.end))
            for e in one.terms
        ]
        for one in conditions
    ]


def _applied(entries: list[Entry], f: sp.Expr, s: Any = None, low: Any = None) -> sp.Expr:
    """A condition's value for f or, given an s just above `low`, for f cut off where t < s."""
    total = sp.S.Zero
    for one in entries:
        if one.end is None:
            total += (
                one.weight
                * derivative(f, one.nu).subs(t, one.start)
                * int(s is None or bool(one.start > low))
            )
            continue
        start, end = (end if s is None or end > low else s for end in (one.start, one.end))
        area = definite_integral(f, start, end) if start != end else 0
        if area is None:
            raise OperatorError(f"no closed form was found for the integral of {f!s:.60}")
        total += one.weight * area
    return total


def _check_determined(matrix: sp.Matrix, null: list[sp.Expr], times: list[sp.Expr]) -> None:
    """In numbers too, since a float such as math.pi stands for a time at which a wave vanishes."""
    free = bool(vanishes(matrix.det("berkowitz")))
    if not (free or matrix.free_symbols) and times[1:]:
        probes = np.linspace(float(times[0]), float(times[-1]), 9)[1:-1] * (1 + 1e-9)
        shift = sp.Matrix([[precise(f, at) for f in null] for at in probes.tolist()])
        # How large a null function can be, between the times, for conditions of 1.
        reach = (shift * matrix.applyfunc(precise).inv()).applyfunc(abs)
        span = max(times[-1] - times[0], 1 / (times[-1] - times[0]))
        free = max(reach) * _DEPENDENT > span ** len(null)
    if free:
        raise OperatorError(
            "these conditions leave part of the null space free, so Lx = u has no single solution"
        )


def _short(expression: sp.Expr) -> sp.Expr:
    forms = [tidy(expression), attempt(lambda: sp.factor(sp.simplify(expression)), 1)]
    return min((one for one in forms[::-1] if one is not None), key=sp.count_ops)


def _verify(
    operator: Operator,
    entries: list[list[Entry]],
    before: sp.Expr,
    after: sp.Expr,
    s: sp.Symbol,
    low: Any,
) -> None:
    m, jump = operator.order, after - before
    residuals = [algebra.apply(operator.coefficients, side) for side in (before, after)]
    residuals += [
        derivative(jump, k).subs(s, t) - int(k == m - 1) / operator.coefficients[-1]
        for k in range(m)
    ]
    residuals += [_applied(own, before) + _applied(own, jump, s, low) for own in entries]
    if not all(one == 0 or vanishes(one) for one in residuals):
        raise OperatorError("the Green's function that was found could not be verified")
