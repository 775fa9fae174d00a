"""Exponential polynomials Σ c t^k e^(rt), and the constant-coefficient operators they solve."""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache, reduce

import sympy as sp

from lfda.errors import InPython, OperatorError
from lfda.operators import algebra
from lfda.operators.algebra import Coefficients
from lfda.operators.expressions import precise, t, vanishes
from lfda.operators.limits import MAX_ORDER, attempt, remembered

Rate = tuple[sp.Expr, sp.Expr]  # growth and angular frequency
Spectrum = dict[Rate, int]  # multiplicities; a conjugate pair stands once
_Terms = dict[tuple[sp.Expr, sp.Expr, int], sp.Expr]

_ZERO = sp.S.Zero
_LONGEST_FACTORS = 40


class _NotExponentialError(Exception):
    pass


@lru_cache(maxsize=512)
def spectrum(function: sp.Expr) -> Spectrum | None:
    """The roots of the least constant-coefficient operator that annihilates `function`."""
    try:
        terms = _terms(function)
    except _NotExponentialError:
        return None
    found: Spectrum = {}
    for (growth, frequency, degree), weight in terms.items():
        if not vanishes(weight):
            rate = (growth, -frequency if frequency.could_extract_minus_sign() else frequency)
            found[rate] = max(found.get(rate, 0), degree + 1)
    return found


def antiderivative(function: sp.Expr) -> sp.Expr | None:
    """A real antiderivative of an exponential polynomial; None for any other function."""
    try:
        terms = _terms(function)
    except _NotExponentialError:
        return None
    total = _ZERO
    for (growth, frequency, degree), weight in terms.items():
        if vanishes(growth) and vanishes(frequency):
            shape = t ** (degree + 1) / (degree + 1)
        else:
            inverse = (growth - sp.I * frequency) / (growth**2 + frequency**2)
            parts = (
                sp.ff(degree, k) * (-inverse) ** k * t ** (degree - k) for k in range(degree + 1)
            )
            shape = inverse * sp.Add(*parts) * sp.exp(growth * t) * _turn(frequency * t)
        total += sp.expand(weight * shape, deep=False, power_exp=False)
    # Conjugate terms come in pairs, so the imaginary parts cancel.
    return sp.expand(total, power_exp=False).subs(sp.I, 0)


def _turn(angle: sp.Expr) -> sp.Expr:
    return sp.cos(angle) + sp.I * sp.sin(angle)


def merge(spectra: Iterable[Spectrum]) -> Spectrum:
    merged: Spectrum = {}
    for rate, count in (item for one in spectra for item in one.items()):
        merged[rate] = max(merged.get(rate, 0), count)
    return merged


def dimension(roots: Spectrum) -> int:
    return sum(count * (1 if frequency == 0 else 2) for (_, frequency), count in roots.items())


def solutions(roots: Spectrum, variable: sp.Expr = t) -> list[sp.Expr]:
    functions = []
    for (growth, frequency), count in sorted(roots.items(), key=lambda item: _size(item[0])):
        waves = (
            [1] if frequency == 0 else [sp.sin(frequency * variable), sp.cos(frequency * variable)]
        )
        envelope = sp.exp(growth * variable)
        functions += [variable**k * envelope * wave for k in range(count) for wave in waves]
    return functions


def operator_with(roots: Spectrum) -> Coefficients:
    factors = [algebra.power(_real_factor(*rate), count) for rate, count in roots.items()]
    return tuple(map(_recognised, reduce(algebra.compose, factors, algebra.IDENTITY)))


def _real_factor(growth: sp.Expr, frequency: sp.Expr) -> Coefficients:
    if frequency == 0:
        return (-growth, sp.S.One)
    return (growth**2 + frequency**2, -2 * growth, sp.S.One)


def _recognised(beta: sp.Expr) -> sp.Expr:
    """Symmetric functions of algebraic roots are rational, though sympy does not see it."""
    if beta.is_number and beta.has(sp.CRootOf, sp.Pow) and (value := precise(beta)).is_real:
        guess = sp.Rational(Fraction(str(value)).limit_denominator(10**20))
        if abs(value - guess) < 1e-90 * (1 + abs(value)) and vanishes(beta - guess):
            return guess
    return beta


def _size(rate: Rate) -> tuple[float, ...]:
    growth, frequency = (complex(precise(part, digits=15)) for part in rate)
    return abs(frequency), abs(growth), growth.real


def _terms(function: sp.Expr) -> _Terms:
    if not function.has(t):
        return {(_ZERO, _ZERO, 0): function}
    if function == t:
        return {(_ZERO, _ZERO, 1): sp.S.One}
    if function.is_Add:
        return _sum(item for part in function.args for item in _terms(part).items())
    if function.is_Mul:
        return reduce(_product, map(_terms, function.args))
    if function.is_Pow and function.exp.is_Integer and 0 < function.exp <= MAX_ORDER:
        return reduce(_product, [_terms(function.base)] * int(function.exp))
    if function.is_Pow and not function.base.has(t):
        return _exponential(function.exp * sp.log(function.base), 1, 0)
    if isinstance(function, sp.exp):
        return _exponential(function.args[0], 1, 0)
    if isinstance(function, (sp.sin, sp.cos, sp.sinh, sp.cosh)):
        real, imaginary = (0, 1) if isinstance(function, (sp.sin, sp.cos)) else (1, 0)
        odd = isinstance(function, (sp.sin, sp.sinh))
        half = 1 / (2 * (real + sp.I * imaginary)) if odd else sp.S.Half
        return _sum(
            (key, weight * half * (sign if odd else 1))
            for sign in (1, -1)
            for key, weight in _exponential(sign * function.args[0], real, imaginary).items()
        )
    raise _NotExponentialError


def _exponential(argument: sp.Expr, real: int, imaginary: int) -> _Terms:
    slope = sp.expand(argument.diff(t))
    if slope.has(t, sp.I):
        raise _NotExponentialError
    start = argument.subs(t, 0)
    phase = sp.exp(real * start) * _turn(imaginary * start)
    return {(real * slope, imaginary * slope, 0): phase}


def _sum(items: Iterable[tuple[tuple[sp.Expr, sp.Expr, int], sp.Expr]]) -> _Terms:
    total: _Terms = defaultdict(lambda: _ZERO)
    for key, weight in items:
        total[key] += weight
    if len(total) > 8 * MAX_ORDER:
        raise _NotExponentialError
    return total


def _product(left: _Terms, right: _Terms) -> _Terms:
    return _sum(
        ((a + c, b + d, j + k), u * v)
        for (a, b, j), u in left.items()
        for (c, d, k), v in right.items()
    )


def irreducible_factors(coefficients: Coefficients) -> list[Coefficients]:
    """Monic factors of a constant-coefficient operator, as far as exact algebra splits it."""
    x = sp.Dummy("x")
    polynomial = sp.Add(*(beta * x**k for k, beta in enumerate(algebra.monic(coefficients))))
    # Constants such as sqrt(2) or log(3) factor as symbols do.
    opaque = {part: sp.Dummy() for part in polynomial.atoms(sp.Function, sp.CRootOf)}
    numerator = sp.together(polynomial.xreplace(opaque)).as_numer_denom()[0]
    algebraic = any(power.is_number and power.is_algebraic for power in numerator.atoms(sp.Pow))
    _, found = sp.factor_list(numerator, **({"extension": True} if algebraic else {}))
    restore = {dummy: part for part, dummy in opaque.items()}
    factors = [
        algebra.monic(tuple(c.xreplace(restore) for c in reversed(sp.Poly(factor, x).all_coeffs())))
        for factor, count in found
        if factor.has(x)
        for _ in range(count)
    ]
    return sorted(factors, key=lambda factor: (len(factor), factor[0] != 0))


def real_factors(coefficients: Coefficients) -> list[Coefficients]:
    """Monic factors of order 1 or 2, as far as radicals of numbers give them."""
    factors: list[Coefficients] = []
    for factor in irreducible_factors(coefficients):
        splits = len(factor) > 2 and all(beta.is_number for beta in factor)
        parts = [_real_factor(*rate) for rate in _rates(factor)] if splits else []
        plain = len(parts) > 1 and not sp.Tuple(*parts).has(sp.CRootOf, sp.Float)
        plain = plain and sp.count_ops(parts) < _LONGEST_FACTORS
        factors += map(algebra.normal, parts) if plain else [factor]
    return factors


@remembered
def characteristic_roots(coefficients: Coefficients) -> Spectrum:
    roots: Spectrum = defaultdict(int)
    for factor in irreducible_factors(coefficients):
        for rate in _rates(factor):
            roots[rate] += 1
    return roots


def _rates(factor: Coefficients) -> list[Rate]:
    if len(factor) == 2:
        return [(-factor[0], _ZERO)]
    if len(factor) == 3:
        centre = -factor[1] / 2
        square = sp.factor(centre**2 - factor[0])
        if vanishes(square):
            return [(centre, _ZERO)] * 2
        # With free parameters the form is the one that suits small damping.
        cycles = _oscillates(square, centre) if square.is_negative is None else square.is_negative
        root = _unsigned(sp.sqrt(-square if cycles else square))
        return [(centre, root)] if cycles else [(centre - root, _ZERO), (centre + root, _ZERO)]
    x = sp.Symbol("x", real=True)
    positive = {
        symbol: sp.Dummy(symbol.name, positive=True) for symbol in sp.Tuple(*factor).free_symbols
    }
    polynomial = sp.Poly([beta.xreplace(positive) for beta in reversed(factor)], x)
    parts = attempt(lambda: _radical_parts(polynomial), 1)
    if not parts:
        if positive:
            raise OperatorError(
                "the characteristic roots have no closed form in the parameters; give them values",
                InPython(" with L.subs(...)"),
            )
        rational = polynomial.domain in (sp.ZZ, sp.QQ)
        if not rational and polynomial.degree() == 3:
            return _cubic_rates(*factor[:3])
        roots = polynomial.all_roots() if rational else polynomial.nroots(60, maxsteps=500)
        parts = [
            (r, _ZERO)
            if r.is_real
            else (sp.re(r, evaluate=not rational), sp.im(r, evaluate=not rational))
            for r in roots
        ]
    back = {dummy: symbol for symbol, dummy in positive.items()}
    return [(a.xreplace(back), b.xreplace(back)) for a, b in parts if precise(b) >= 0]


def _cubic_rates(c: sp.Expr, b: sp.Expr, a: sp.Expr) -> list[Rate]:
    """The roots of x³ + ax² + bx + c in real terms, by the formulas of Viète and Cardano."""
    p, q = b / 3 - a**2 / 9, a**3 / 27 - a * b / 6 + c / 2
    if precise(q**2 + p**3) < 0:
        angle = sp.acos(-q / (-p) ** sp.Rational(3, 2))
        turns = (sp.cos((angle + 2 * sp.pi * k) / 3) for k in range(3))
        return [(2 * sp.sqrt(-p) * turn - a / 3, _ZERO) for turn in turns]
    sign = 1 if precise(q) < 0 else -1
    u = sp.cbrt(sp.sqrt(q**2 + p**3) - sign * q)
    real = sign * (u - p / u)
    return [(real - a / 3, _ZERO), (-real / 2 - a / 3, sp.sqrt(3) / 2 * (u + p / u))]


def _oscillates(square: sp.Expr, centre: sp.Expr) -> bool:
    undamped = square.subs(dict.fromkeys(centre.free_symbols, sp.Rational(1, 1000)))
    return bool(precise(undamped) < 0)


def _unsigned(root: sp.Expr) -> sp.Expr:
    """Either square root spans the same space, so sqrt(w^2) may be w."""
    return sp.powdenest(root, force=True).replace(sp.Abs, lambda inner: inner)


def _radical_parts(polynomial: sp.Poly) -> list[Rate] | None:
    roots = sp.roots(polynomial, cubics=False, quartics=False, multiple=True)
    parts = [root.as_real_imag() for root in roots]
    plain = not any(part.has(sp.re, sp.im, sp.arg, sp.atan2) for pair in parts for part in pair)
    return parts if plain and len(roots) == polynomial.degree() else None
