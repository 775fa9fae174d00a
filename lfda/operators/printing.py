"""Operators and functions as text that reads back the same, and as LaTeX."""

import re
from collections.abc import Callable
from decimal import Context, Decimal
from functools import lru_cache, reduce

import numpy as np
import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from lfda.operators.algebra import Coefficients

_SHORT = 7
"""The most digits that a number may have before a shorter form is sought."""
_MOST_FACTORED = 18


def _decimal(number: sp.Rational) -> str | None:
    """The exact decimal of a fraction, if it has one."""
    places = number.q.bit_length()
    if number.q == 1 or 10**places % number.q:
        return None
    context = Context(prec=places + number.p.bit_length())
    return format(context.divide(Decimal(number.p), Decimal(number.q)), "g")


def _with_decimals(expression: sp.Expr) -> sp.Expr:
    """For display only. Inside an expression, small halves, quarters and eighths stay fractions."""
    shown = {}
    for number in expression.atoms(sp.Rational):
        digits = _decimal(number)
        if digits and (number.q not in (2, 4, 8) or number == expression or abs(number) > 10):
            shown[number] = sp.sign(number) * _Digits(digits.lstrip("-"), positive=True)
    return expression if expression.has(sp.CRootOf) else expression.xreplace(shown)


class _Digits(sp.Symbol):
    """A decimal that sympy carries along unchanged."""

    def sort_key(self, order: str | None = None) -> tuple[object, ...]:
        return sp.Float(self.name).sort_key(order)


class _Square(sp.Symbol):
    """(a·b/c)², which sympy carries along unchanged."""

    def __new__(cls, a: sp.Expr, b: sp.Expr, c: sp.Expr) -> "_Square":
        top, bottom = function_text(a * b), function_text(c)
        text = top if c == 1 else f"{top}/{bottom}"
        square = super().__new__(cls, f"{text}^2" if b == 1 else f"({text})^2", positive=True)
        square.parts = a * b, c
        return square


class _NumbersLast:
    def _as_ordered_terms(self, expression: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        """Where a sum would otherwise open with a minus sign, as in −0.1 + t."""
        terms = expression.as_ordered_terms(order=order)
        return list(terms[1:] + terms[:1] if isinstance(-terms[0], _Digits) else terms)


class _Text(_NumbersLast, StrPrinter):
    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"  # a bare E would read back as a parameter

    def _print_Heaviside(self, step: sp.Expr) -> str:
        argument, at_zero = step.args
        return (
            f"step({self._print(argument)})"
            if at_zero == 1
            else str(super()._print_Heaviside(step))
        )

    def _print_ImaginaryUnit(self, _: sp.Expr) -> str:
        return "sqrt(-1)"


class _Latex(_NumbersLast, LatexPrinter):
    def _print__Square(self, square: _Square) -> str:
        top, bottom = map(function_latex, square.parts)
        text = top if bottom == "1" else rf"\frac{{{top}}}{{{bottom}}}"
        return f"{text}^{{2}}" if re.fullmatch(r"[\d.]+", text) else rf"\left({text}\right)^{{2}}"

    def _print__Digits(self, number: _Digits) -> str:
        mantissa, _, exponent = number.name.partition("e")
        return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa


def rounded(expression: sp.Expr, digits: int) -> sp.Expr:
    """For display: long decimals, and the roots of long numbers, with fewer digits."""
    for kind in (sp.Pow, sp.Mul, sp.Rational):
        long = {
            part: sp.Rational(f"{float(part):.{digits}g}")
            for part in expression.atoms(kind)
            if part.is_number and any(abs(n.p) > 10**digits for n in part.atoms(sp.Rational))
        }
        expression = expression.xreplace(long)
    return expression


def with_digits(text: str, digits: int) -> str:
    """For display: text or LaTeX whose decimals have at most so many digits."""
    return re.sub(
        r"\d+\.\d+",
        lambda m: np.format_float_positional(float(m[0]), digits, fractional=False, trim="-"),
        text,
    )


def function_text(function: sp.Expr) -> str:
    return str(_Text().doprint(_with_decimals(function))).replace("**", "^")


def function_latex(function: sp.Expr) -> str:
    return str(_Latex().doprint(_with_decimals(function)))


def operator_text(coefficients: Coefficients) -> str:
    return _shortest(coefficients, function_text, "({})", "{}*{}", "{}^{}")


def operator_latex(coefficients: Coefficients) -> str:
    return _shortest(coefficients, function_latex, r"\left({}\right)", "{} {}", "{}^{{{}}}")


def _shortest(
    coefficients: Coefficients,
    show: Callable[[sp.Expr], str],
    bracket: str,
    product: str,
    power: str,
) -> str:
    """Multiplied out, unless that has long numbers which its factors lack."""
    style = show, bracket, product, power
    factors = _factors(coefficients)
    if not factors:
        return _join(coefficients, *style)
    texts = []
    for factor, count in factors:
        text = _join(factor, *style)
        text = text if text == "D" else bracket.format(text)
        texts.append(power.format(text, count) if count > 1 else text)
    return reduce(product.format, texts)


def _digits(coefficients: Coefficients) -> int:
    """Of its longest number, as it is shown."""
    text = _join(coefficients, function_text, "({})", "{}*{}", "{}^{}")
    return max(
        (len(one.replace(".", "").strip("0")) for one in re.findall(r"[\d.]+", text)), default=0
    )


@lru_cache(maxsize=256)
def _factors(coefficients: Coefficients) -> list[tuple[Coefficients, int]]:
    """Where they are shorter: for cycles, whose periods then show, and for estimates."""
    whole = sp.Tuple(*coefficients)
    plain = (
        not (whole.free_symbols or whole.atoms(sp.Function, sp.CRootOf)) and coefficients[-1] == 1
    )
    if not plain or any(not one.exp.is_Integer for one in whole.atoms(sp.Pow)):
        return []
    cycles = any(one.base == sp.pi and one.exp > 2 for one in whole.atoms(sp.Pow))
    if len(coefficients) > _MOST_FACTORED or not (cycles or _SHORT < _digits(coefficients) < 100):
        return []
    x = sp.Dummy()
    _, found = sp.factor_list(sum(beta * x**j for j, beta in enumerate(coefficients)), x)
    factors = [
        (tuple(map(sp.expand, sp.Poly(f, x).monic().all_coeffs()[::-1])), n) for f, n in found
    ]
    factors.sort(key=lambda one: (len(one[0]), abs(float(one[0][0]))))
    shorter = cycles or max(_digits(factor) for factor, _ in factors) < _digits(coefficients)
    return factors if shorter and sum(count for _, count in factors) > 1 else []


def _with_squares(beta: sp.Expr) -> sp.Expr:
    """For display only: (2π/365)² is not multiplied out, and nor is the square of an estimate."""
    terms = []
    for term in sp.Add.make_args(beta):
        number, rest = term.as_coeff_Mul()
        root = sp.sqrt(abs(number)) if number.is_Rational else sp.E
        powers, shown = rest.as_powers_dict(), None
        if root.is_Rational and powers.get(sp.pi) == 2 and number != 1:
            rest, shown = rest / sp.pi**2, _frequency(root)
            over = [base for base, exponent in powers.items() if exponent == -2 and base.is_Symbol]
            if root == 2 and len(over) == 1:
                rest, shown = rest * over[0] ** 2, _Square(sp.Integer(2), sp.pi, over[0])
        elif root.is_Rational and len((_decimal(abs(number)) or "").strip("0.")) > _SHORT:
            shown = _Square(root, sp.S.One, sp.S.One)
        terms.append(term if shown is None else sp.sign(number) * shown * rest)
    return sp.Add(*terms)


def _frequency(root: sp.Rational) -> sp.Expr:
    """(root·π)², as (2π/period)² if the period is a short decimal."""
    period = 2 / root
    if period.is_Integer or 0 < len((_decimal(period) or "").strip("0.")) <= 18:
        return (
            _Square(sp.Integer(2), sp.pi, period)
            if root < 2 or root.q > 1
            else _Square(root, sp.pi, sp.S.One)
        )
    return _Square(sp.Integer(root.p), sp.pi, sp.Integer(root.q))


def _join(
    coefficients: Coefficients,
    show: Callable[[sp.Expr], str],
    bracket: str,
    product: str,
    power: str,
) -> str:
    text = ""
    for order, beta in reversed(list(enumerate(coefficients))):
        if beta == 0:
            continue
        negative = not beta.is_Add and beta.could_extract_minus_sign()
        size = -beta if negative else beta
        size = _with_squares(size)
        term = show(size)
        if order:
            symbol = "D" if order == 1 else power.format("D", order)
            loose = size.is_Add or (
                product == "{}*{}" and "/" in term and not (size.is_Function or size.is_Symbol)
            )
            term = bracket.format(term) if loose else term
            term = symbol if size == 1 else product.format(term, symbol)
        elif term.startswith("-"):
            negative, term = True, term[1:]
        text += ((" - " if negative else " + ") if text else "-" * negative) + term
    return text or "0"
