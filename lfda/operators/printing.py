"""Operators and functions as text that reads back the same, and as LaTeX."""

from collections.abc import Callable
from decimal import Context, Decimal

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from lfda.operators.algebra import Coefficients


def _decimal(number: sp.Rational) -> str | None:
    """The exact decimal of a fraction, if it has one."""
    places = number.q.bit_length()
    if number.q == 1 or 10**places % number.q:
        return None
    context = Context(prec=places + number.p.bit_length())
    return format(context.divide(Decimal(number.p), Decimal(number.q)), "g")


def _with_decimals(expression: sp.Expr) -> sp.Expr:
    """For display only. Inside an expression, halves, quarters and eighths stay fractions."""
    shown = {}
    for number in expression.atoms(sp.Rational):
        digits = _decimal(number)
        if digits and (number.q not in (2, 4, 8) or number == expression):
            shown[number] = sp.sign(number) * _Digits(digits.lstrip("-"), positive=True)
    return expression if expression.has(sp.CRootOf) else expression.xreplace(shown)


class _Digits(sp.Symbol):
    """A decimal that sympy carries along unchanged."""

    def sort_key(self, order: str | None = None) -> tuple[object, ...]:
        return sp.Float(self.name).sort_key(order)


class _Text(StrPrinter):
    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"  # a bare E would read back as a parameter

    def _print_ImaginaryUnit(self, _: sp.Expr) -> str:
        return "sqrt(-1)"


class _Latex(LatexPrinter):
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


def function_text(function: sp.Expr) -> str:
    return str(_Text().doprint(_with_decimals(function))).replace("**", "^")


def function_latex(function: sp.Expr) -> str:
    return str(_Latex().doprint(_with_decimals(function)))


def operator_text(coefficients: Coefficients) -> str:
    return _join(coefficients, function_text, "({})", "{}*{}", "D^{}")


def operator_latex(coefficients: Coefficients) -> str:
    return _join(coefficients, function_latex, r"\left({}\right)", "{} {}", "D^{{{}}}")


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
        term = show(size)
        if order:
            symbol = "D" if order == 1 else power.format(order)
            loose = size.is_Add or (product == "{}*{}" and "/" in term and not size.is_Function)
            term = bracket.format(term) if loose else term
            term = symbol if size == 1 else product.format(term, symbol)
        elif term.startswith("-"):
            negative, term = True, term[1:]
        text += ((" - " if negative else " + ") if text else "-" * negative) + term
    return text or "0"
