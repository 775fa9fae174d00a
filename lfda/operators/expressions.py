"""The variable t, and exact or high-precision questions about sympy expressions."""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from sympy.functions.special.bessel import BesselBase

from lfda.errors import OperatorError

t = sp.Symbol("t", real=True)

Domain = tuple[float, float]

DIGITS = 100
_LARGEST_ARGUMENT = 1e18
_LARGEST_BESSEL_ORDER = 1000
_LARGEST_EXPANSION = 500
_ANALYTIC = sp.exp, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh, sp.erf
_PROBES = (0.7310586, 1.6180341, 3.3166249, 0.2113249, -0.5772157, -2.2360681, 11.090171)


def exact(value: Any) -> sp.Expr:
    """A number or expression with floats as exact decimals and every symbol named t as `t`."""
    if isinstance(value, (np.float32, np.float16)):
        value = float(str(value))  # float32(0.1) means 0.1
    try:
        expression = sp.sympify(value, strict=True)
    except sp.SympifyError:
        expression = None
    if not isinstance(expression, sp.Expr):
        raise OperatorError(f"expected a number, a sympy expression or text, not {value!r:.60}")
    if expression.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise OperatorError(f"{expression} is not finite")
    if expression.has(sp.I):
        raise OperatorError(f"{expression} is not real; write complex exponentials as sin and cos")
    changes = {symbol: t for symbol in expression.free_symbols if symbol.name == "t"}
    for number in expression.atoms(sp.Float):
        changes[number] = sp.Rational(repr(float(number)) if number._prec <= 53 else str(number))
    return expression.xreplace(changes)


def as_domain(domain: Any) -> Domain:
    try:
        start, end = (float(edge) for edge in domain)
    except (TypeError, ValueError):
        raise OperatorError(f"a domain is two numbers (start, end), not {domain!r}") from None
    if not -math.inf < start < end < math.inf:
        raise OperatorError(f"a domain needs finite ends with start < end, not {domain!r}")
    return start, end


def parameters_of(expressions: Iterable[sp.Expr]) -> tuple[sp.Symbol, ...]:
    symbols = set().union(*(expression.free_symbols for expression in expressions)) - {t}
    return tuple(sorted(symbols, key=sp.default_sort_key))


def rename(expression: sp.Expr, values: Mapping[str, sp.Expr]) -> sp.Expr:
    """Replace symbols by name, whatever their assumptions."""
    named = {symbol: values.get(symbol.name, symbol) for symbol in expression.free_symbols}
    return expression.xreplace(named)


@lru_cache(maxsize=1024)
def derivative(expression: sp.Expr, order: int = 1) -> sp.Expr:
    """The derivative in t away from kinks and steps."""
    if order and expression.has(sp.floor, sp.ceiling, sp.frac, sp.Mod):
        raise OperatorError(f"cannot differentiate {expression}; write its steps with Piecewise")
    for _ in range(order):
        expression = expression.diff(t)
        if not expression.has(sp.DiracDelta, sp.Derivative):
            continue
        expression = expression.replace(sp.DiracDelta, lambda *_: sp.S.Zero)
        expression = expression.replace(
            lambda part: isinstance(part, sp.Derivative) and isinstance(part.expr, sp.sign),
            lambda _: sp.S.Zero,
        )
    return expression


def is_small(expression: sp.Expr) -> bool:
    """Can it be multiplied out in reasonable time?"""
    return _expanded_terms(expression) <= _LARGEST_EXPANSION


def expand_if_small(expression: sp.Expr) -> sp.Expr:
    if expression.is_Atom or not is_small(expression):
        return expression
    return sp.expand(expression, power_exp=False, power_base=False, log=False)


def _expanded_terms(expression: sp.Basic) -> int:
    counts = [_expanded_terms(part) for part in expression.args]
    if expression.is_Add:
        total = sum(counts)
    elif expression.is_Pow and expression.exp.is_Rational:
        total = math.comb(min(int(abs(expression.exp)), 1000) + counts[0] - 1, counts[0] - 1)
    else:
        total = math.prod(counts)
    return min(total, _LARGEST_EXPANSION + 1)


def precise(
    expression: sp.Expr,
    at: float = 1.0,
    digits: int = DIGITS,
    factors: Mapping[sp.Symbol, float] | None = None,
) -> sp.Expr:
    """The value at t = `at`, or NaN. Each parameter takes a generic value near 1, fixed by its
    name, times any factor. With `factors` it is NaN wherever a part is not real."""
    known: dict[sp.Basic, Any] = {t: sp.Float(at, digits)}

    def value(part: Any) -> Any:
        if part not in known:
            known[part] = found = compute(part)
            if factors and isinstance(found, sp.Expr) and found.is_real is False:
                raise ValueError
        return known[part]

    def compute(part: Any) -> Any:
        if part.is_Symbol:
            size = (0.4 + zlib.crc32(part.name.encode()) / 2**32) * (factors or {}).get(part, 1)
            return sp.Float(size * (-1 if part.is_nonpositive else 1), digits)
        if isinstance(part, sp.CRootOf):
            return _root_value(part, digits)
        if part.is_Atom:
            return part.evalf(digits) if isinstance(part, sp.Expr) else part
        if isinstance(part, sp.Piecewise):
            return next((value(piece) for piece, when in part.args if value(when)), sp.nan)
        if isinstance(part, (sp.Integral, sp.Derivative, sp.Subs, sp.hyper, sp.meijerg)):
            return part.subs({s: value(s) for s in part.free_symbols}).evalf(digits)
        arguments = [value(argument) for argument in part.args]
        if part.is_Pow and part.exp.is_Integer:
            arguments[1] = part.exp
        growing = arguments[1:] if part.is_Pow else arguments if part.is_Function else []
        if any(abs(complex(size)) > _LARGEST_ARGUMENT for size in growing) and part.func != sp.log:
            raise OverflowError
        # mpmath spends hours in one multiplication on a huge order, beyond any interruption.
        if isinstance(part, BesselBase) and abs(arguments[0]) > _LARGEST_BESSEL_ORDER:
            raise OverflowError
        result = part.func(*arguments)
        return result.evalf(digits) if isinstance(result, sp.Expr) else result

    try:
        result = value(expression)
    except (ArithmeticError, TypeError, ValueError):
        return sp.nan
    return result if result.is_number and result.is_finite else sp.nan


@lru_cache(maxsize=256)
def _root_value(root: sp.CRootOf, digits: int) -> sp.Expr:
    return root.eval_approx(digits)


def breakpoints(expression: sp.Expr) -> list[float]:
    """Where the linear conditions of steps, kinks and pieces switch."""
    switches = [part.args[0] for part in expression.atoms(sp.Abs, sp.sign, sp.Heaviside)]
    switches += [part.lhs - part.rhs for part in expression.atoms(sp.core.relational.Relational)]
    switches += [part.args[0] - part.args[1] for part in expression.atoms(sp.Max, sp.Min)]
    lines = [line for line in switches if line.free_symbols == {t} and line.diff(t).is_number]
    return sorted({float(-line.subs(t, 0) / line.diff(t)) for line in lines})


@lru_cache(maxsize=1024)
def lines_in(expression: sp.Expr) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
    """The zero and the slope of each a·t + b inside a function or a power: its centre and rate."""
    lines = set()
    for node in expression.atoms(sp.Function, sp.Pow):
        for part in node.args:
            if isinstance(part, sp.Expr) and part.free_symbols == {t} and part.is_polynomial(t):
                slope = derivative(part)
                if slope.is_number and slope != 0:
                    lines.add((-part.subs(t, 0) / slope, slope))
    return tuple(sorted(lines, key=sp.default_sort_key))


def landmarks(expressions: Iterable[sp.Expr], domain: Domain | None, count: int = 2) -> list[float]:
    """Points where the expressions are active, which fixed probes miss for tanh(t − 2000)."""
    points = []
    for centre, slope in dict.fromkeys(line for f in expressions for line in lines_in(f)):
        start, width = float(centre), float(3 / abs(slope))
        if domain or abs(start) > 3 or not 0.3 < width < 30:
            points += sample_points((start, start + width), count)
    low, high = domain or (-math.inf, math.inf)
    return [at for at in points if low < at < high]


def sample_points(domain: Domain, count: int) -> list[float]:
    """One point in each equal part of the domain, placed so as to resonate with no period."""
    index = np.arange(count)
    shares = (index + 0.05 + 0.9 * (np.e * (index + 1) ** 1.5 % 1)) / count
    return [domain[0] + (domain[1] - domain[0]) * float(share) for share in shares]


def decimal_digits(expression: sp.Expr) -> float:
    """The length of the longest numerator or denominator."""
    sizes = (max(abs(number.p), number.q) for number in expression.atoms(sp.Rational))
    return math.log10(max(sizes, default=1))


def _other_values(expression: sp.Expr) -> Iterator[dict[sp.Symbol, float]]:
    """Factors for the parameters, where what holds for values near 1 need not hold for all."""
    branching = (
        part
        for part in expression.atoms(sp.Function, sp.Pow, sp.Max, sp.Min)
        if not (isinstance(part, _ANALYTIC) or (part.is_Pow and part.exp.is_Integer))
    )
    if not (symbols := parameters_of(branching)):
        return
    sizes = {1.0, 1e-3, 1e3} | {
        30 * float(abs(n)) for n in expression.atoms(sp.Rational) if 30 < abs(n) < 1e15
    }
    for size, flipped in product(
        sorted(sizes)[:6], [(), symbols, *zip(symbols[len(symbols) == 1 :])]
    ):
        for only in symbols if len(symbols) > 1 and not flipped and size != 1 else [None]:
            yield {
                symbol: (size if only in (None, symbol) else 1)
                * (
                    -1
                    if symbol in flipped and not (symbol.is_nonnegative or symbol.is_nonpositive)
                    else 1
                )
                for symbol in symbols
            }


@lru_cache(maxsize=2048)
def vanishes(expression: sp.Expr, domain: Domain | None = None) -> bool | None:
    """Is the expression zero at every probe? None where it could be evaluated at none.

    A value that is only rounding error shrinks when the precision doubles, whatever the scale.
    """
    if expression.is_Rational or expression.is_Symbol:
        return bool(expression == 0)
    points = list(_PROBES) if domain is None else sample_points(domain, 7)
    points += landmarks([expression], domain)
    for edge in breakpoints(expression):
        beside = [edge - 1e-7 * (1 + abs(edge)), edge + 1e-7 * (1 + abs(edge))]
        points += [at for at in beside if domain is None or domain[0] < at < domain[1]]
    # A long number can hide a difference in its last digit, or in that digit's square.
    digits = DIGITS // 2 + min(2 * int(decimal_digits(expression)), 1000)
    decided = None
    points = points if expression.has(t) else points[:1]
    others = product(points[::4], _other_values(expression))
    for at, factors in [*((at, None) for at in points), *others]:
        coarse, fine = (abs(precise(expression, at, k * digits, factors)) for k in (1, 2))
        if sp.nan in (coarse, fine):
            continue
        if not fine.is_zero and abs(fine - coarse) < fine * 1e-5:
            return False
        decided = True
    return decided
