"""A model's operators and forcing in numbers, for any values of their parameters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np
import sympy as sp

from lfda.data.values import Array
from lfda.errors import OperatorError
from lfda.lazy import cached_property
from lfda.model.overlap import shared_counts
from lfda.model.terms import Term
from lfda.operators import algebra
from lfda.operators.expressions import Domain, parameters_of, rename
from lfda.operators.numeric import Functions, NumericOperator, root_sizes
from lfda.solvers.spans.particular import Forcing, Offset, Particular, PlainFunction

_MAX_STEPS = 10_000


@dataclass(frozen=True)
class Equations:
    """For each term: its operator, how many null functions it shares with the terms before it in
    the chain, and how to find the offset that any forcing makes."""

    operators: Sequence[NumericOperator]
    shared: Mapping[int, int] = field(default_factory=dict)
    responses: Mapping[int, Callable[[], Offset]] = field(default_factory=dict)

    @cached_property
    def offsets(self) -> dict[int, Offset]:
        return {j: response() for j, response in self.responses.items()}


class Family(Protocol):
    @property
    def names(self) -> list[str]: ...

    def at(self, values: Array) -> Equations: ...


def chained(terms: Sequence[Term]) -> list[int]:
    """The terms that the exact solver takes as states, along t or else around one period."""
    return [j for j, term in enumerate(terms) if not term.period] or [0]


def python_forcings(terms: Sequence[Term], t: Array, extent: Domain) -> dict[int, PlainFunction]:
    """Such a function's steps are sought between the data's times, and on a fine grid."""
    return {
        j: PlainFunction(term.forcing).with_steps(
            np.union1d(t, np.linspace(*term.domain(extent), 2**17 + 1))
        )
        for j, term in enumerate(terms)
        if callable(term.forcing) and not isinstance(term.forcing, sp.Basic)
    }


@dataclass(frozen=True)
class SymbolicFamily:
    """See `Family`. No sympy runs in `at`."""

    terms: Sequence[Term]
    extent: Domain
    in_python: Mapping[int, PlainFunction]
    unpenalized: tuple[sp.Expr, ...] = ()
    """The functions that have parameters."""
    _latest: dict[bytes, Equations] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return SymbolicFamily, (self.terms, self.extent, self.in_python, self.unpenalized)

    @cached_property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        found = [symbol for term in self.terms for symbol in term.operator.parameters]
        found += parameters_of(self.unpenalized)
        if forcings := [term.forcing for term in self.terms if isinstance(term.forcing, sp.Expr)]:
            found += parameters_of(forcings)
        return tuple({symbol.name: symbol for symbol in sorted(found, key=str)}.values())

    @property
    def names(self) -> list[str]:
        return [symbol.name for symbol in self.symbols]

    def _functions(self, expressions: Sequence[sp.Expr]) -> Functions:
        named = dict(zip(self.names, self.symbols, strict=True))
        return Functions(tuple(rename(f, named) for f in expressions), self.symbols)

    @cached_property
    def coefficients(self) -> list[Functions]:
        return [self._functions(term.operator.coefficients) for term in self.terms]

    @cached_property
    def forcings(self) -> dict[int, Functions]:
        given = enumerate(term.forcing for term in self.terms)
        return {j: self._functions([u]) for j, u in given if isinstance(u, sp.Expr)}

    @cached_property
    def free(self) -> Functions:
        return self._functions(self.unpenalized)

    @cached_property
    def constant(self) -> list[bool]:
        return [algebra.is_constant(term.operator.coefficients) for term in self.terms]

    @cached_property
    def _denominators(self) -> list[Functions]:
        powers = [sp.Tuple(*betas.expressions).atoms(sp.Pow) for betas in self.coefficients]
        bases = ({power.base for power in own if power.exp.is_negative} for own in powers)
        return [self._functions(sorted(own, key=str)) for own in bases]

    def at(self, values: Array) -> Equations:
        """The latest are kept, as every batch asks for them in turn."""
        if (found := self._latest.get(key := values.tobytes())) is None:
            operators = self.operators(values)
            forcings = {j: u.bound(values) for j, u in self.forcings.items()} | {**self.in_python}
            responses = {j: partial(self.response, j, operators[j], u) for j, u in forcings.items()}
            found = Equations(operators, self._shared(values, operators), responses)
            self._latest.clear()
            self._latest[key] = found
        return found

    def response(self, j: int, operator: NumericOperator, u: Forcing) -> Particular:
        term = self.terms[j]
        return Particular(operator, u, term.domain(self.extent), term.period, term.basis)

    def _shared(self, values: Array, operators: list[NumericOperator]) -> dict[int, int]:
        """An overlap that holds only at special values of the parameters does not count."""
        if len(places := chained(self.terms)) == 1:
            return {}
        if len(values):
            nudge = 1e-3 * np.sqrt(2 + np.arange(len(values)))
            operators = self.operators(values + nudge * np.where(values, values, 1))
        counts = shared_counts([operators[j] for j in places], self.extent)
        return dict(zip(places, counts, strict=True))

    def operators(self, values: Array) -> list[NumericOperator]:
        return [
            self._with_values(j, values) if term.operator.parameters else term.operator.numeric()
            for j, term in enumerate(self.terms)
        ]

    def _with_values(self, j: int, values: Array) -> NumericOperator:
        bound, domain = self.coefficients[j].bound(values), self.terms[j].domain(self.extent)
        times = np.zeros(1) if self.constant[j] else np.linspace(*domain, 65)
        beta = bound.unchecked(times)
        if not (np.isfinite(beta).all() and np.abs(np.sign(beta[:, -1]).sum()) == len(beta)):
            raise OperatorError("the operator is singular at these values of its parameters")
        if self.constant[j]:
            return NumericOperator(beta[0])
        signs = np.sign(self._denominators[j].bound(values).unchecked(times))
        if (signs != signs[0]).any():
            raise OperatorError("the operator has a pole at these values of its parameters")
        operator, span = NumericOperator(bound), domain[1] - domain[0]
        stiff = 2 * root_sizes(beta).mean() * span > _MAX_STEPS
        if stiff and 2 * operator.frequencies(times).mean() * span > _MAX_STEPS:
            raise OperatorError("the operator cycles too fast at these values of its parameters")
        return operator
