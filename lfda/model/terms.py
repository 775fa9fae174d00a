"""One penalized curve of a model, and all that is particular to it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import lru_cache
from itertools import pairwise
from numbers import Integral
from typing import Any

import sympy as sp

from lfda.bases.basis import Basis, check_is_basis
from lfda.bases.symbolic import SymbolicBasis
from lfda.data.times import as_duration
from lfda.errors import DataError, OperatorError, Option
from lfda.operators.algebra import is_constant
from lfda.operators.expressions import Domain, parameters_of
from lfda.operators.numeric import NumericOperator
from lfda.operators.operator import Operator, as_operator, equation
from lfda.operators.parsing import as_function, as_period
from lfda.penalties.single import blows_up
from lfda.solvers.spans.shaped import SHAPES

Shape = str | tuple[str, ...] | None


@dataclass(frozen=True, repr=False)
class Term:
    """A term of a sum, with options of its own. Each means what it does in `smooth`.

    >>> Term(2, period=1)
    Term(D^2, period=1.0)
    """

    operator: Any = 2
    """An operator, its text, an ODE, or a whole number m for D^m."""
    _: KW_ONLY
    period: Any = None
    forcing: Any = None
    shape: Any = None
    adaptive: bool = False
    basis: Basis | None = None

    def __post_init__(self) -> None:
        given, forcing = self.operator, self.forcing
        operator, side = (as_operator(given), 0) if isinstance(given, Integral) else equation(given)
        if operator.order == 0:
            raise OperatorError(f"the operator {operator} has no derivative; write one such as D^2")
        if side != 0 and forcing is not None:
            raise DataError(
                "the equation has a right-hand side, so ",
                Option("forcing="),
                " would give it twice",
            )
        in_python = callable(forcing) and not isinstance(forcing, sp.Basic)
        if not (forcing is None or self.toward_mean or in_python):
            forcing = as_function(forcing)
        period = None if self.period is None else _as_length(self.period)
        vars(self).update(operator=operator, forcing=side if side != 0 else forcing, period=period)
        vars(self).update(shape=as_shape(self.shape))
        if self.basis is not None:
            self._check_basis(self.basis)

    @property
    def toward_mean(self) -> bool:
        return isinstance(self.forcing, str) and self.forcing == "mean"

    @property
    def is_of_time(self) -> bool:
        """Does it matter where t is 0?"""
        forced = self.forcing is not None and not self.toward_mean
        return forced or self.basis is not None or not is_constant(self.operator.coefficients)

    def domain(self, extent: Domain) -> Domain:
        """Where its penalty is taken, for data in this range of t."""
        if self.basis is not None:
            return self.basis.domain
        return (extent[0], extent[0] + self.period) if self.period else extent

    def operator_at(self, values: Mapping[str, float]) -> Operator:
        """With these values for its parameters."""
        own = tuple((symbol.name, values[symbol.name]) for symbol in self.operator.parameters)
        return _with_values(self.operator, own) if own else self.operator

    def check_regular(self, values: Mapping[str, float], extent: Domain) -> None:
        """Refuse an operator that is singular where the penalty is taken."""
        if not (self.operator.parameters and is_constant(self.operator.coefficients)):
            self.operator_at(values).numeric(self.domain(extent))

    @property
    def stand_in_operator(self) -> NumericOperator:
        """In numbers; while it has free parameters, D^m."""
        operator = as_operator(self.operator.order) if self.operator.parameters else self.operator
        return operator.numeric()

    def _check_basis(self, basis: Basis) -> None:
        check_is_basis(basis)
        basis.check_order(self.operator.order)
        basis.check_conditioning()
        if isinstance(basis, SymbolicBasis) and not self.operator.parameters:
            for f in basis.functions:
                if not parameters_of([f]) and blows_up(self.operator(f), basis.domain):
                    raise DataError(f"L applied to the basis's {f} is unbounded; narrow the domain")
        if self.period and not basis.has_period(self.period):
            raise DataError(
                Option(f"period={self.period:g}"),
                " needs a Fourier or periodic B-spline basis of that period, on a ",
                Option("domain"),
                " of that length",
            )

    def __repr__(self) -> str:
        given = ((field.name, getattr(self, field.name), field.default) for field in fields(self))
        options = [f", {name}={value!r}" for name, value, usual in given if value is not usual]
        return f"Term({self.operator}{''.join(options[1:])})"


@lru_cache(maxsize=64)
def _with_values(operator: Operator, values: tuple[tuple[str, float], ...]) -> Operator:
    return operator.subs(dict(values))


def check_choice(name: str, value: Any, allowed: Sequence[str]) -> None:
    if value is not None and not (isinstance(value, str) and value in allowed):
        choices = ", ".join(map(repr, allowed))
        raise DataError(Option(name), f" must be one of {choices}, not {value!r:.60}")


def as_shape(given: Any) -> Shape:
    """One, several or none."""
    shapes = list(given) if isinstance(given, (list, tuple, set)) else [given] * (given is not None)
    for shape in shapes:
        check_choice("shape", "" if shape is None else shape, tuple(SHAPES))
    shapes = [shape for shape in SHAPES if shape in shapes]
    for first, second in pairwise(shapes):
        if SHAPES[first][0] == SHAPES[second][0]:
            raise DataError(Option("shape"), f" cannot be both {first} and {second}")
    return tuple(shapes) if shapes[1:] else next(iter(shapes), None)


def listed(shape: Shape) -> tuple[str, ...]:
    return (shape,) if isinstance(shape, str) else shape or ()


def _as_length(given: Any) -> float:
    if not isinstance(given, (str, sp.Basic)):
        return as_duration(given)
    period = as_period(given)
    if not period.is_number:
        raise DataError(
            Option("period"), f' must be a number; to estimate one, use L=harmonic("{given}")'
        )
    return float(period)
