"""The linear differential operator L = Σ β_j(t) D^j."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from sympy.core.function import AppliedUndef

from lfda.data.values import Array
from lfda.errors import InPython, OperatorError, Option, SingularOperatorError
from lfda.lazy import cached_property
from lfda.operators import algebra, parsing, printing, responses, solving, targets
from lfda.operators.algebra import Coefficients
from lfda.operators.equations import split_equation
from lfda.operators.expressions import (
    Domain,
    exact,
    parameters_of,
    precise,
    rename,
    t,
    vanishes,
)
from lfda.operators.fundamental import Fundamental
from lfda.operators.limits import attempt, check_order, time_limit
from lfda.operators.numeric import Functions, NumericOperator
from lfda.operators.simplifying import tidy
from lfda.operators.singularities import distinct_places, operator_troubles
from lfda.operators.verification import Verification, verify

_MAX_SINGULARITIES = 1000


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Operator:
    """A linear differential operator. Products compose, so ``D*t == t*D + 1``.

    >>> Operator("D^3 + w^2*D") == Operator("x''' + w^2*x' = 0") == Operator([0, "w^2", 0, 1])
    True

    A sympy ODE serves too. Operators are immutable, hashable and picklable.
    """

    coefficients: Coefficients
    """β_0 … β_m, in sympy."""

    # How the operator was made, which is the shortest way to its null space.
    _targets: tuple[sp.Expr, ...] = ()
    _parts: tuple["Operator", ...] = ()

    _op_priority = 100.0  # sympy and numpy leave `t * D` and `float64 * D` to this class
    __array_ufunc__ = None

    def __init__(self, definition: Any) -> None:
        operator, forcing = equation(definition)
        if forcing != 0:
            raise OperatorError(
                f"the equation has the right-hand side {printing.function_text(forcing)}, which an "
                "operator cannot hold; give the equation to smooth, or pass that side as ",
                Option("forcing="),
            )
        self.__dict__.update(operator.__dict__)

    @property
    def order(self) -> int:
        """m, the highest derivative."""
        return len(self.coefficients) - 1

    @property
    def has_ready_null_space(self) -> bool:
        """Can `null_space` answer without solving a differential equation?"""
        return bool(self._targets) or algebra.is_constant(self.coefficients)

    @property
    def targets(self) -> tuple[sp.Expr, ...]:
        """The functions that it was derived from, if it was."""
        return self._targets

    @cached_property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        """The free symbols other than t, sorted by name."""
        return parameters_of(self.coefficients)

    @time_limit("the function")
    def __call__(self, function: Any) -> sp.Expr:
        """Lf, for a sympy expression or text."""
        image = algebra.apply(self.coefficients, parsing.as_function(function))
        own = {symbol.name: symbol for symbol in getattr(function, "free_symbols", ())}
        return rename(tidy(image), own)

    @time_limit("the substitution")
    def subs(self, values: Mapping[Any, Any] | None = None, /, **named: Any) -> "Operator":
        """The operator with values for parameters, as in ``L.subs(w=0.65)``."""
        given = {
            str(name): parsing.as_function(v) for name, v in {**(values or {}), **named}.items()
        }
        names = [symbol.name for symbol in self.parameters]
        for name in given.keys() - names:
            raise OperatorError(
                f"{self} has no parameter {name}; it has {', '.join(names) or 'none'}"
            )
        coefficients = algebra.normal(exact(rename(beta, given)) for beta in self.coefficients)
        # Targets can collapse at special values, as exp(g*t) does into 1 at g = 0.
        return with_null_space(_make(coefficients), [rename(f, given) for f in self._targets])

    @time_limit("the adjoint")
    def adjoint(self) -> "Operator":
        """The formal adjoint Σ (−D)^j β_j."""
        return _make(algebra.adjoint(self.coefficients))

    @time_limit("the operator")
    def monic(self) -> "Operator":
        """L over its leading coefficient: the same null space, but another penalty."""
        return _make(tuple(map(tidy, algebra.monic(self.coefficients))), self._targets, self._parts)

    @time_limit("the factorization")
    def factor(self) -> "Factors":
        """Real factors whose product, left to right, is L."""
        basis = None if algebra.is_constant(self.coefficients) else self._solutions()
        if basis is None and self._parts:
            return Factors(factor for part in self._parts for factor in part.factor())
        return Factors(map(_make, solving.factors(self.coefficients, basis)))

    @time_limit("the null space")
    def null_space(self) -> list[sp.Expr]:
        """Real sympy functions that span the solutions of Lx = 0."""
        if self.coefficients == (0,):
            raise OperatorError("every function is in the null space of the zero operator")
        basis = self._solutions()
        if basis is None:
            raise OperatorError(
                f"no closed form was found for the null space of {self}",
                InPython("; L.fundamental(domain) gives it in numbers"),
            )
        return basis

    def _solutions(self) -> list[sp.Expr] | None:
        if self._targets:
            return list(self._targets)
        if self._parts:
            outer, inner = self._parts
            images, basis = outer._solutions(), inner._solutions()
            if images is not None and basis is not None:
                found = attempt(lambda: solving.through(inner.coefficients, basis, images), 3)
                if solving.checked(self.coefficients, found):
                    return found
        return solving.null_space(self.coefficients)

    def fundamental(self, domain: Any) -> Fundamental:
        """Numeric solutions of Lx = 0. Their derivatives at the start form the identity."""
        domain = parsing.as_interval(domain)
        return Fundamental(self.numeric(domain), domain)

    @time_limit("the verification")
    def verify(self, functions: Any, domain: Any = None) -> Verification:
        """A report that is true when L annihilates every function."""
        domain = None if domain is None else parsing.as_interval(domain)
        return verify(self.coefficients, parsing.as_functions(functions), domain)

    @time_limit("the search for singular points")
    def singularities(self, domain: Any) -> list[float]:
        """Where in the domain the leading coefficient vanishes or a coefficient blows up."""
        domain = parsing.as_interval(domain)
        if not algebra.is_constant(self.coefficients):
            self._require_values()
        troubles = list(islice(operator_troubles(self.coefficients, domain), _MAX_SINGULARITIES))
        if len(troubles) == _MAX_SINGULARITIES:
            raise OperatorError(
                "the operator has too many singular points to list; narrow the domain"
            )
        return distinct_places(troubles, domain)

    @time_limit("Green's function")
    def green(self) -> sp.Expr:
        """Green's function G(t, s): x(t) = ∫ G(t, s) u(s) ds solves Lx = u from rest."""
        response, s = self.impulse_response()
        return sp.Piecewise((response, t >= s), (0, True))

    @time_limit("the kernel")
    def kernel(self, origin: Any = 0) -> sp.Expr:
        """The reproducing kernel K(t, s) of the norm ∫(Lx)², for t, s ≥ origin.

        It belongs to the functions whose first m derivatives, from the 0th, vanish at the origin.
        """
        response, s = self.impulse_response()
        start = parsing.as_function(origin)
        # Counted from the origin, the terms neither overflow nor cancel when it is far from 0.
        shift = start if algebra.is_constant(self.coefficients) else 0
        below = responses.kernel_below(response, s, start - shift)
        below = below.xreplace({t: t - shift, s: s - shift})
        return sp.Piecewise((below, s <= t), (below.xreplace({s: t, t: s}), True))

    def impulse_response(self) -> tuple[sp.Expr, sp.Symbol]:
        """`green` for t ≥ s, and the symbol s."""
        if self.order == 0:
            raise OperatorError("an operator of order 0 has no Green's function")
        taken = "s" in map(str, self.parameters)
        s = sp.Symbol("s_" if taken else "s", real=True)
        return responses.impulse_response(self.coefficients, self.null_space(), s), s

    def gain(self, frequency: ArrayLike, lam: ArrayLike, density: ArrayLike = 1.0) -> Array:
        """The share of sin(ωt) that smoothing lets through: 1 / (1 + λ|L(iω)|² / density).

        `frequency` is ω, in radians per unit of t. `density` is the total weight of the data
        per unit of t: with unit weights, the number of points per unit.
        """
        if not algebra.is_constant(self.coefficients):
            raise OperatorError("only an operator with constant coefficients has a gain")
        try:
            omega, lams, densities = np.broadcast_arrays(
                *(np.asarray(value, float) for value in (frequency, lam, density))
            )
        except (TypeError, ValueError):
            raise OperatorError("the gain needs numbers, or arrays of matching shapes") from None
        if not ((lams >= 0) & (densities > 0)).all():
            raise OperatorError("the gain needs lam >= 0 and density > 0")
        size = self.numeric().power(omega)
        return np.asarray(1 / (1 + np.where(size > 0, lams, 0) * size / densities))[()]

    def numeric(self, domain: Domain | None = None) -> NumericOperator:
        """The operator in float64, refused if it is singular in the domain."""
        self._require_values()
        numbers = _numeric(self.coefficients)
        if domain and (numbers.constant is None or self._targets):
            _check_regular(self.coefficients, self._targets, domain)
        return numbers

    def _require_values(self) -> None:
        if self.parameters:
            name = self.parameters[0]
            raise OperatorError(
                f"the parameter {name} needs a value: write a number in its place",
                InPython(f", or use L.subs({name}=...)"),
            )

    def __add__(self, other: Any) -> "Operator":
        return _make(algebra.add(self.coefficients, _operand(other).coefficients))

    __radd__ = __add__

    def __neg__(self) -> "Operator":
        return _make(algebra.negate(self.coefficients), self._targets, self._parts)

    def __pos__(self) -> "Operator":
        return self

    def __sub__(self, other: Any) -> "Operator":
        return self + -_operand(other)

    def __rsub__(self, other: Any) -> "Operator":
        return -self + other

    @time_limit("the product")
    def __mul__(self, other: Any) -> "Operator":
        inner = _operand(other)
        product = algebra.compose(self.coefficients, inner.coefficients)
        if algebra.is_constant(product) or product == (0,):
            return _make(product)
        return _make(product, inner._targets if self.order == 0 else (), (self, inner))

    def __rmul__(self, other: Any) -> "Operator":
        return _operand(other) * self

    def __truediv__(self, other: Any) -> "Operator":
        return _make(parsing.divide(self.coefficients, parsing.as_function(other)), self._targets)

    def __pow__(self, exponent: int) -> "Operator":
        if not isinstance(exponent, Integral) or exponent < 0:
            raise OperatorError(f"an operator's power must be a whole number, not {exponent}")
        check_order(int(exponent) * max(self.order, 1))
        if exponent < 2 or algebra.is_constant(self.coefficients):
            return self if exponent == 1 else _make(algebra.power(self.coefficients, int(exponent)))
        return self * self ** (exponent - 1)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Operator):
            return self.order == 0 and not isinstance(other, str) and self.coefficients[0] == other
        if self.order != other.order:
            return False
        pairs = zip(self.coefficients, other.coefficients, strict=True)
        return all(a == b or bool(vanishes(a - b)) for a, b in pairs)

    def __hash__(self) -> int:
        if self.order == 0 and self.coefficients[0].is_Rational:
            return hash(self.coefficients[0])
        # Equal operators may be written differently, so only their values can be hashed.
        leading = abs(precise(self.coefficients[-1], 0.7310586, 30))
        return hash((self.order, f"{float(leading):.6g}"))

    def __repr__(self) -> str:
        return printing.operator_text(self.coefficients)

    def __format__(self, spec: str) -> str:
        """``f"{L:.6}"`` rounds long decimals to 6 digits."""
        digits = int(spec.strip(".g") or 0)
        if not digits or not re.search(r"(?<![.\d])\d{10}", text := str(self)):
            return printing.with_digits(str(self), digits) if digits else str(self)
        betas = (printing.rounded(beta, digits) for beta in self.coefficients)  # long fractions
        return min(text, printing.operator_text(tuple(betas)), key=len)

    def _latex(self, _printer: object = None) -> str:
        return printing.operator_latex(self.coefficients)

    def _repr_latex_(self) -> str:
        return f"${self._latex()}$"


class Factors(tuple[Operator, ...]):
    """The factors of an operator, left to right. It prints as their product."""

    def __repr__(self) -> str:
        runs: list[list[Operator]] = []
        for factor in self:
            runs.append([*runs.pop(), factor] if runs and runs[-1][0] == factor else [factor])
        texts = [str(run[0]) if str(run[0]).isalnum() else f"({run[0]})" for run in runs]
        return "*".join(
            text + f"^{len(run)}" * (len(run) > 1) for text, run in zip(texts, runs, strict=True)
        )


def _make(
    coefficients: Coefficients,
    known: tuple[sp.Expr, ...] = (),
    parts: tuple[Operator, ...] = (),
) -> Operator:
    operator = object.__new__(Operator)
    operator.__dict__.update(coefficients=coefficients, _targets=known, _parts=parts)
    return operator


def _operand(value: Any) -> Operator:
    if isinstance(value, (Operator, str)):
        return as_operator(value)
    return _make(algebra.normal([exact(value)]))


def equation(definition: Any) -> tuple[Operator, sp.Expr]:
    """The operator and the right-hand side of anything that defines an operator."""
    if isinstance(definition, Operator):
        return definition, sp.S.Zero
    if isinstance(definition, str):
        coefficients, forcing, products, named = parsing.parse(definition)
        return named.get(coefficients) or _with_parts(coefficients, products), forcing
    return _from_sympy(definition)


def _with_parts(coefficients: Coefficients, products: parsing.Products) -> Operator:
    parts = () if algebra.is_constant(coefficients) else products.get(coefficients, ())
    return _make(coefficients, (), tuple(_with_parts(part, products) for part in parts))


@time_limit("the operator")
def _from_sympy(definition: Any) -> tuple[Operator, sp.Expr]:
    if isinstance(definition, sp.Basic) and definition.has(AppliedUndef, sp.Eq):
        coefficients, forcing = split_equation(definition)
        return _make(coefficients), forcing
    listed = definition.tolist() if isinstance(definition, np.ndarray) else definition
    listed = listed if isinstance(listed, (list, tuple)) else [listed]
    if not listed:
        raise OperatorError("an operator needs at least one coefficient")
    check_order(len(listed) - 1)
    return _make(algebra.normal(map(parsing.as_function, listed))), sp.S.Zero


def as_operator(value: Any) -> Operator:
    """An operator from its definition, where a whole number m means D^m."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        return D ** int(value)
    return value if isinstance(value, Operator) else Operator(value)


@time_limit("the set of targets")
def annihilator(functions: Any, domain: Any = None) -> Operator:
    """The monic operator whose null space is exactly the span of the functions.

    >>> annihilator([1, "t", "exp(g*t)"])
    D^3 - g*D^2

    Dependent functions are refused, and so are those that give a singular operator in the
    domain. Without a domain that check runs when the operator meets data or a basis.
    """
    chosen = parsing.as_functions(functions)
    if not chosen:
        raise OperatorError("give at least one target function")
    check_order(len(chosen))
    symbols = {symbol.name: symbol for symbol in parameters_of(chosen)}
    chosen = tuple(rename(function, symbols) for function in chosen)
    domain = None if domain is None else parsing.as_interval(domain)
    operator = _make(targets.derive(chosen, domain), chosen)
    if domain and not operator.parameters:
        operator.numeric(domain)
    return operator


def with_null_space(operator: Operator, functions: list[Any]) -> Operator:
    """The operator, remembering these functions if they do span its null space."""
    if not functions:
        return operator
    try:
        basis = solving.checked(operator.coefficients, list(parsing.as_functions(functions)))
    except OperatorError:
        basis = None
    return _make(operator.coefficients, tuple(basis or ()))


@lru_cache(maxsize=256)
def _numeric(coefficients: Coefficients) -> NumericOperator:
    if not algebra.is_constant(coefficients):
        return NumericOperator(Functions(coefficients))
    values = [beta if beta.is_Rational else precise(beta, digits=30) for beta in coefficients]
    if not all(
        value.is_real and (value.is_zero or 1e-300 < abs(value) < 1e300) for value in values
    ):
        raise OperatorError(
            "the coefficients must be real numbers between 1e-300 and 1e300 in size"
        )
    return NumericOperator(np.array(values, float))


@lru_cache(maxsize=256)
@time_limit("the search for singular points")
def _check_regular(coefficients: Coefficients, known: tuple[sp.Expr, ...], domain: Domain) -> None:
    targets.check_smooth(known, domain)
    for at, trouble in operator_troubles(coefficients, domain):
        place = f"t = {at:.10g}, within [{domain[0]:.10g}, {domain[1]:.10g}]"
        if known and trouble == "a coefficient blows up":
            advice = targets.remedy(known, domain)
            raise SingularOperatorError(f"the targets' Wronskian vanishes at {place}; {advice}", at)
        raise SingularOperatorError(
            f"the operator is singular at {place}: {trouble}; keep t to one side of this place", at
        )


D = _make(algebra.DERIVATIVE)
