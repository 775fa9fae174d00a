"""Exact cancellation in expressions built from t and special functions.

`sympy.simplify` takes minutes on a Wronskian. Here each special function becomes a new symbol
with a known derivative, so that all the algebra is on rational functions.
"""

import contextlib
from collections.abc import Sequence
from functools import reduce

import sympy as sp
from sympy.polys.fields import sfield

from lfda.operators.expressions import derivative, expand_if_small, is_small, lines_in, t
from lfda.operators.limits import attempt

_HYPERBOLIC = (sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech, sp.csch)
_RATIOS = {
    sp.tan: lambda x: sp.sin(x) / sp.cos(x),
    sp.cot: lambda x: sp.cos(x) / sp.sin(x),
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.csc: lambda x: 1 / sp.sin(x),
}
# The signs (a, b) in Z(v+1) = a (2v/z) Z(v) + b Z(v-1).
_RECURRENCES = {sp.besselj: (1, -1), sp.bessely: (1, -1), sp.besseli: (-1, 1), sp.besselk: (1, 1)}
_LARGEST_POWER = 12
_TO_FACTOR, _TO_TRIGSIMP = 1500, 70
"""The most parts in an expression that is given to each."""


class Tower:
    """Symbols that stand for the special functions in some expressions."""

    def __init__(self, expressions: Sequence[sp.Expr]) -> None:
        self._symbols: dict[sp.Expr, sp.Dummy] = {}
        self._meanings: dict[sp.Dummy, sp.Expr] = {}
        self._base_orders: dict[tuple[sp.Expr, sp.Expr], sp.Expr] = {}
        multiples: dict[sp.Expr, list[sp.Rational]] = {}
        growing = sp.Tuple(*expressions).atoms(sp.exp, *_HYPERBOLIC)
        # Exponents count from a centre: split, exp(1600 − 0.8t) would overflow in floats.
        centres = [centre for f in growing for centre, _ in lines_in(f) if centre.is_Rational]
        self._centre = max(centres, key=lambda centre: (abs(centre), centre), default=0)
        for function in growing:
            for term in self._centred_terms(function.args[0]):
                multiple, rest = term.as_coeff_Mul(rational=True)
                multiples.setdefault(rest, []).append(multiple)
        self._units = {rest: abs(reduce(sp.gcd, found)) for rest, found in multiples.items()}

    def flatten(self, expression: sp.Expr) -> sp.Expr:
        """The expression as a rational function of t, parameters and new symbols."""
        if expression.is_Rational or expression.is_Symbol:
            return expression
        if expression.is_Add or expression.is_Mul:
            return expression.func(*map(self.flatten, expression.args))
        if expression.is_Pow:
            whole = sp.floor(expression.exp.as_coeff_Add()[0])
            rest = self._symbol(expression.base ** (expression.exp - whole))
            return self.flatten(expression.base) ** whole * rest if whole else rest
        if isinstance(expression, sp.exp):
            return sp.Mul(*map(self._exponential, self._centred_terms(expression.args[0])))
        if isinstance(expression, _HYPERBOLIC):
            return self.flatten(expression.rewrite(_HYPERBOLIC, sp.exp))
        if expression.func in _RATIOS:
            return self.flatten(_RATIOS[expression.func](*expression.args))
        if expression.func in _RECURRENCES:
            return self._bessel(expression.func, *expression.args)
        return self._symbol(expression)

    def derivative(self, flat: sp.Expr) -> sp.Expr:
        total = flat.diff(t)
        for symbol in flat.free_symbols & self._meanings.keys():
            meaning = self._meanings[symbol]
            if isinstance(meaning, sp.exp) or meaning.is_Pow:
                base, exponent = meaning.as_base_exp()
                slope = symbol * self.flatten(derivative(exponent * sp.log(base)))
            else:
                slope = self.flatten(derivative(meaning))
            total += flat.diff(symbol) * slope
        return total

    def restore(self, flat: sp.Expr) -> sp.Expr:
        return flat.xreplace(self._meanings)

    def _symbol(self, meaning: sp.Expr) -> sp.Expr:
        if meaning.is_Rational or meaning.is_Symbol:
            return meaning
        if meaning not in self._symbols:
            self._symbols[meaning] = sp.Dummy(real=True)
            self._meanings[self._symbols[meaning]] = meaning
        return self._symbols[meaning]

    def _centred_terms(self, exponent: sp.Expr) -> tuple[sp.Expr, ...]:
        return tuple(sp.Add.make_args(expand_if_small(exponent.xreplace({t: t + self._centre}))))

    def _exponential(self, term: sp.Expr) -> sp.Expr:
        multiple, rest = term.as_coeff_Mul(rational=True)
        unit = self._units.get(rest, abs(multiple))
        if not (multiple / unit).is_Integer or abs(multiple / unit) > _LARGEST_POWER:
            unit = abs(multiple)
        return self._symbol(sp.exp(unit * rest.xreplace({t: t - self._centre}))) ** (
            multiple / unit
        )

    def _bessel(self, kind: sp.FunctionClass, order: sp.Expr, z: sp.Expr) -> sp.Expr:
        base = self._base_orders.setdefault((order - sp.floor(order.as_coeff_Add()[0]), z), order)
        a, b = _RECURRENCES[kind]
        if order - base in (0, 1) or abs(order - base) > _LARGEST_POWER:
            return (
                self.flatten(kind(order, z))
                if kind(order, z).func != kind
                else self._symbol(kind(order, z))
            )
        step = 1 if order > base else -1
        near, far = (self._bessel(kind, order - k * step, z) for k in (1, 2))
        ratio = 2 * a * (order - step) / self.flatten(z)
        return ratio * near + b * far if step > 0 else b * (far - ratio * near)


def cancel(expression: sp.Expr) -> sp.Expr:
    tower = Tower([expression])
    return tower.restore(sfield(tower.flatten(expression))[1].as_expr())


def tidy(expression: sp.Expr) -> sp.Expr:
    """The shortest form that a few quick rewrites find. Sizes decide which are tried, never time,
    as the form can become an operator's coefficient."""
    if expression.is_Atom or expression.has(sp.Piecewise, sp.CRootOf):
        return expression
    forms = [expression]

    with contextlib.suppress(Exception):  # sympy's heuristics give up with errors of every kind
        tower = Tower([expression])
        if not is_small(flat := tower.flatten(expression)):
            return expression
        flat = sfield(flat)[1].as_expr()
        forms.append(tower.restore(sp.factor(flat) if _length(flat) <= _TO_FACTOR else flat))
        forms.append(tower.restore(expand_if_small(flat)))
        forms.append(expand_if_small(forms[-1]))
        forms.append(sp.powsimp(min(forms, key=_length), deep=True))
        forms.extend(_as_tanh(flat, tower))
        waves = expression.has(sp.sin, sp.cos) and _length(forms[1]) <= _TO_TRIGSIMP
        if waves and _length(min(forms, key=_length)) > 3:
            # tan would hide which factor vanishes, and is infinite where its inverse is harmless
            short = sp.trigsimp(forms[1])
            forms.append(short.replace(sp.tan, _RATIOS[sp.tan]))
    return min(forms, key=_length)


def _length(expression: sp.Expr) -> int:
    return sum(1 for _ in sp.preorder_traversal(expression))


def _as_tanh(flat: sp.Expr, tower: Tower) -> list[sp.Expr]:
    """c (X − k)/(X + k), with X an exponential, is a hyperbolic tangent."""
    growing = [x for x in flat.free_symbols if tower.restore(x).has(t)]
    if len(growing) != 1 or not isinstance(tower.restore(growing[0]), sp.exp):
        return []
    top, bottom = (sp.Poly(part, growing[0]) for part in sp.fraction(flat))
    if bottom.length() != 2 or top.monoms() != bottom.monoms() or bottom.TC() == 0:
        return []
    k = tower.restore(bottom.TC() / bottom.LC())
    if sp.expand(top.LC() * bottom.TC() + top.TC() * bottom.LC()) != 0 or not k.is_positive:
        return []
    argument = bottom.degree() * tower.restore(growing[0]).args[0] - sp.expand_log(sp.log(k))
    return [
        tower.restore(sp.cancel(top.LC() / bottom.LC())) * sp.tanh(sp.factor_terms(argument / 2))
    ]


def proved_zero(expression: sp.Expr, seconds: float = 1.0) -> bool:
    """True only where exact algebra reduces the expression to zero."""
    rewrites = (expand_if_small, cancel, lambda f: cancel(f.rewrite(sp.exp)), sp.simplify)
    return bool(attempt(lambda: any(rewrite(expression) == 0 for rewrite in rewrites), seconds))
