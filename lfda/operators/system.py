"""Differential equations as people write them: several, driven by inputs, linear or not."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import scipy
import sympy as sp
from sympy.core.function import AppliedUndef

from lfda.errors import OperatorError
from lfda.lazy import cached_property
from lfda.operators import parsing, printing, system_solutions
from lfda.operators.equations import switches_on
from lfda.operators.expressions import exact, parameters_of, rename, t
from lfda.operators.limits import time_limit
from lfda.operators.operator import Operator

MAX_ENTRIES, MAX_PARAMETERS = 16, 24
_LEIBNIZ = re.compile(r"\bd(?:\^?([1-9]))?([^\W\d_]\w*?)\s*/\s*dt(?:\^?\1)?\b")


def named(name: str, nu: int = 0) -> sp.Symbol:
    """The symbol for a parameter, an input, or a state's derivative."""
    return sp.Symbol(name + "'" * nu, real=True)


@dataclass(frozen=True, init=False, repr=False)
class System:
    """Ordinary differential equations of any order, one for each state.

    >>> S = System("g' = -ka*g; c' = ka*g - ke*c")
    >>> S.states, S.parameters, S.operator("g")
    (('g', 'c'), ('ka', 'ke'), D + ka)

    Give text, with semicolons or lines between the equations, or a list of texts or of sympy
    equations. A name that has a derivative is a state, and any other in ``u(t)`` is an input.
    """

    sides: tuple[tuple[sp.Expr, sp.Expr], ...]
    """Of each state's equation. A derivative is a symbol, such as x'."""
    states: tuple[str, ...]
    orders: tuple[int, ...]
    inputs: tuple[str, ...]

    def __init__(self, definition: Any) -> None:
        if not isinstance(definition, System):
            listed = definition if isinstance(definition, (list, tuple)) else [definition]
            if not (listed and all(isinstance(one, (str, sp.Eq, sp.Expr)) for one in listed)):
                raise OperatorError("a system is text, or a list of texts or of sympy equations")
            definition = _read(tuple(listed))
        vars(self).update(vars(definition))

    @property
    def residuals(self) -> list[sp.Expr]:
        """Each left side less its right side."""
        return [left - right for left, right in self.sides]

    @cached_property
    def entries(self) -> tuple[sp.Symbol, ...]:
        """Of the first-order form: each state, and its derivatives below its order."""
        pairs = zip(self.states, self.orders, strict=True)
        return tuple(named(name, nu) for name, order in pairs for nu in range(order))

    @property
    def highest(self) -> list[sp.Symbol]:
        return list(map(named, self.states, self.orders))

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        known = {*self.entries, *self.highest, *map(named, self.inputs)}
        return tuple(one.name for one in parameters_of(self.residuals) if one not in known)

    @cached_property
    def is_linear(self) -> bool:
        """In the states. Their coefficients may hold t, parameters and inputs."""
        unknowns = [*self.entries, *self.highest]
        slopes = (one.diff(x) for one in self.residuals for x in unknowns if one.has(x))
        bent = any(slope.has(*unknowns) for slope in slopes)
        return not (bent or switches_on(sp.Tuple(*self.residuals), unknowns))

    @time_limit("the first-order form")
    def first_order(self) -> dict[sp.Symbol, sp.Expr]:
        """The derivative of each entry, in terms of the entries."""
        matrix, rest = sp.linear_eq_to_matrix(self.residuals, self.highest)
        solved = dict(zip(self.highest, matrix.LUsolve(rest), strict=True))
        slopes = (named(entry.name, 1) for entry in self.entries)
        return {x: solved.get(slope, slope) for x, slope in zip(self.entries, slopes, strict=True)}

    def _matrix(self) -> sp.Matrix:
        if not self.is_linear:
            raise OperatorError("only a linear system has an operator and a space of solutions")
        matrix = sp.Matrix(list(self.first_order().values())).jacobian(self.entries)
        if driven := [name for name in self.inputs if matrix.has(named(name))]:
            raise OperatorError(f"the input {driven[0]} multiplies a state, so it is no forcing")
        return matrix

    def place(self, state: Any) -> int:
        if str(state) not in self.states:
            raise OperatorError(f"{state!s:.40} is not among the states {', '.join(self.states)}")
        return self.states.index(str(state))

    def operator(self, state: str) -> Operator:
        """The monic operator of least order that this state obeys, apart from any forcing."""
        entry = sum(self.orders[: self.place(state)])
        return system_solutions.eliminated(self._matrix(), entry)[0]

    def null_space(self) -> list[dict[str, sp.Expr]]:
        """Independent solutions without the forcing, verified, as a function for each state."""
        firsts = np.cumsum([0, *self.orders[:-1]]).tolist()
        return [
            {name: one[first] for name, first in zip(self.states, firsts, strict=True)}
            for one in system_solutions.solutions(self._matrix())
        ]

    def subs(self, values: Mapping[Any, Any]) -> "System":
        """With numbers or functions of t for some parameters or inputs."""
        given = {str(name): parsing.as_function(value) for name, value in values.items()}
        for name in given.keys() - {*self.parameters, *self.inputs}:
            raise OperatorError(f"{name:.40} is neither a parameter nor an input of {self}")
        sides = [(_plain(rename(a, given)), _plain(rename(b, given))) for a, b in self.sides]
        return _arranged(sides, set(self.inputs) - given.keys())

    def with_inputs(self, names: Iterable[str]) -> "System":
        """With these of its parameters taken for inputs."""
        inputs = {*self.inputs, *set(names).intersection(self.parameters)}
        return self if len(inputs) == len(self.inputs) else _arranged(list(self.sides), inputs)

    def equations(self, digits: int | None = None) -> list[str]:
        """As text."""
        return [" = ".join(self._text(side, digits) for side in pair) for pair in self.sides]

    def _text(self, side: sp.Expr, digits: int | None) -> str:
        """With the highest derivatives first, and the states after their coefficients."""
        calls, texts = {named(name): sp.Function(name)(t) for name in self.inputs}, []
        terms = sp.Add(printing.rounded(side, digits) if digits else side).as_ordered_terms()
        for term in sorted(terms, key=lambda one: -str(one).count("'")):
            factor, states = term.xreplace(calls).as_independent(
                *self.entries, *self.highest, as_Add=False
            )
            plain = states.is_polynomial() and not (states == 1 or states.is_Add or factor.is_Add)
            own = sp.Mul(factor, states) if not plain or factor.is_number else None
            texts.append(
                "*".join(map(printing.function_text, [factor, states] if own is None else [own]))
            )
        return " + ".join(texts).replace("+ -", "- ")

    def __repr__(self) -> str:
        return f'System("{self}")'

    def __str__(self) -> str:
        """Estimates that have been put in are rounded."""
        numbers = sp.Tuple(*self.residuals).atoms(sp.Rational)
        return "; ".join(self.equations(10 if any(one.q > 10**10 for one in numbers) else None))

    def __format__(self, spec: str) -> str:
        return "; ".join(self.equations(int(spec.strip(".g")) if spec else None))


@lru_cache(maxsize=64)
@time_limit("the system")
def _read(given: tuple[Any, ...]) -> System:
    texts = [
        _LEIBNIZ.sub(lambda found: found[2] + "'" * int(found[1] or 1), piece)
        for one in given
        if isinstance(one, str)
        for line in re.split(r"[;\n]", one)
        for piece in parsing.split_list(line)
        if piece.strip()
    ]
    pairs = parsing.sides_of(texts)
    pairs += [
        one.args if isinstance(one, sp.Eq) else (one, 0)
        for one in given
        if not isinstance(one, str)
    ]
    sides = [(exact(left).doit(), exact(right).doit()) for left, right in pairs]
    whole, symbols = sp.Tuple(*(side for pair in sides for side in pair)), {}
    for function in whole.atoms(AppliedUndef):
        if function.args != (t,):
            raise OperatorError(f"{function} must be a function of t alone")
        symbols[function] = named(function.name)
    inputs = {one.name for one in symbols}
    for one in whole.atoms(sp.Derivative):
        symbols[one] = named(one.expr.name, one.derivative_count)
    return _arranged(
        [(_plain(a.xreplace(symbols)), _plain(b.xreplace(symbols))) for a, b in sides], inputs
    )


def _plain(expression: sp.Expr) -> sp.Expr:
    return rename(expression, {one.name: named(one.name) for one in parameters_of([expression])})


def _arranged(sides: list[tuple[sp.Expr, sp.Expr]], inputs: set[str]) -> System:
    """Each equation goes to a state whose highest derivative it holds."""
    residuals, orders = [left - right for left, right in sides], dict[str, int]()
    for symbol in (one for residual in residuals for one in parameters_of([residual])):
        if nu := symbol.name.count("'"):
            orders[symbol.name[:-nu]] = max(nu, orders.get(symbol.name[:-nu], 0))
    if not sides or len(orders) != len(sides):
        raise OperatorError(
            f"a system needs one equation for each state, but there are {len(sides)}, and "
            f"{', '.join(orders) or 'no names'} have derivatives; put a plain definition such as "
            "N = S + I into the others"
        )
    names, highest = list(orders), [named(name, order) for name, order in orders.items()]
    for slope in (residual.diff(one) for residual in residuals for one in highest):
        if slope.has(*highest):
            raise OperatorError("each equation must be linear in the highest derivatives")
    costs = [
        [2 - (a - b).has(x) - (a - b).has(x) * a.has(x) / 2 for x in highest] for a, b in sides
    ]
    rows, columns = scipy.optimize.linear_sum_assignment(costs)
    for row in (row for row, column in zip(rows, columns, strict=True) if costs[row][column] == 2):
        raise OperatorError(f"equation {row + 1} has no highest derivative of a state of its own")
    states = tuple(names[column] for column in columns)
    used = tuple(
        sorted(name for name in inputs - {*states} if sp.Tuple(*residuals).has(named(name)))
    )
    system = object.__new__(System)
    vars(system).update(
        sides=tuple(sides), states=states, orders=tuple(map(orders.get, states)), inputs=used
    )
    if sum(system.orders) > MAX_ENTRIES or len(system.parameters) > MAX_PARAMETERS:
        raise OperatorError(
            f"a system's orders may add up to {MAX_ENTRIES}, "
            f"and it may have {MAX_PARAMETERS} parameters"
        )
    return system
