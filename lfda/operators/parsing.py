"""Text to operators and functions, by walking a whitelist of syntax. Nothing is executed."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import sympy as sp

from lfda.data.times import as_duration
from lfda.errors import NotOneOperatorError, OperatorError
from lfda.operators import algebra, limits
from lfda.operators.algebra import Coefficients
from lfda.operators.equations import split_equation
from lfda.operators.expressions import Domain, as_domain, decimal_digits, exact, precise, t

_FUNCTIONS: dict[str, Any] = {
    name: getattr(sp, name)
    for family in (
        "sin cos tan cot sec csc asin acos atan sinh cosh tanh coth sech csch asinh acosh atanh",
        "exp log sqrt cbrt erf erfc erfi Ei Si Ci sinc re im LambertW",
        "besselj bessely besseli besselk airyai airybi airyaiprime airybiprime",
        "Abs sign Heaviside Max Min",
    )
    for name in family.split()
} | {
    "ln": sp.log,
    "log10": lambda x: sp.log(x, 10),
    "abs": sp.Abs,
    "max": sp.Max,
    "min": sp.Min,
    "arcsin": sp.asin,
    "arccos": sp.acos,
    "arctan": sp.atan,
    "step": lambda x: sp.Heaviside(x, 1),
}
_COMPARISONS = {ast.Lt: sp.Lt, ast.LtE: sp.Le, ast.Gt: sp.Gt, ast.GtE: sp.Ge}
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_TYPOGRAPHY = str.maketrans({"−": "-", "·": "*", "×": "*", "′": "'", "’": "'", "″": "''"})
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_WORD = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[^\W\d_]\w*'*")
_EQUALS = re.compile(r"(?<![<>=])==?(?!=)")
NAMED = [
    "damped_oscillation",
    "exponential_approach",
    "gompertz",
    "harmonic",
    "logistic",
    "polynomial",
    "power_law",
    "seasonal",
    "trend_and_cycle",
]

Value: TypeAlias = sp.Expr | Coefficients
Products: TypeAlias = dict[Coefficients, tuple[Coefficients, Coefficients]]


class Parsed(NamedTuple):
    coefficients: Coefficients
    forcing: sp.Expr
    """The right-hand side of an equation, or zero."""
    products: Products
    """The outer and inner factor of each product of operators in the text."""
    named: dict[Coefficients, Any]
    """The named operators in the text, which know their null spaces."""


def as_function(value: Any) -> sp.Expr:
    """A function of t from a number, a sympy expression or text."""
    if not isinstance(value, str):
        return exact(value)
    coefficients, forcing, *_ = parse(value)
    if len(coefficients) > 1 or forcing != 0:
        raise OperatorError(f"expected a function of t, but {value!r:.60} is an operator")
    return coefficients[0]


def as_period(value: Any) -> sp.Expr:
    """A positive constant, where a duration counts in days."""
    lasts = isinstance(value, (timedelta, np.timedelta64))
    period = as_function(as_duration(value) if lasts else value)
    if period.has(t) or period.is_positive is False:
        raise OperatorError(f"a period must be a positive constant, not {value}")
    return period


def as_interval(domain: Any) -> Domain:
    """A domain whose ends may be text, such as "2*pi"."""
    if isinstance(domain, (tuple, list)):
        domain = tuple(as_function(end) if isinstance(end, str) else end for end in domain)
    return as_domain(domain)


def as_functions(values: Any) -> tuple[sp.Expr, ...]:
    """Functions from a list of them, or from one text with commas between them."""
    if isinstance(values, str):
        values = split_list(values)
    elif not hasattr(values, "__iter__"):
        values = [values]
    return tuple(as_function(value) for value in values)


def split_list(text: str) -> list[str]:
    """At the commas that lie outside all brackets."""
    _check_size(text)
    depths = accumulate((c in "([") - (c in ")]") for c in text)
    return "".join(
        "\0" if c == "," and not d else c for c, d in zip(text, depths, strict=True)
    ).split("\0")


@lru_cache(maxsize=256)
@limits.time_limit("the text", 2)
def parse(text: str) -> Parsed:
    _check_size(text)
    several = sum(
        "=" in one and "'" in one for line in text.splitlines() for one in split_list(line)
    )
    if several > 1 or ("=" in text and re.search(r"/ ?dt\b|/dt\d|'.*;", text[:2000])):
        raise NotOneOperatorError("these equations are not one operator; use System")
    with _reading(text):
        reader = _Reader(text)
        return Parsed(*reader.read(), reader.products, reader.named)


def sides_of(equations: list[str]) -> list[tuple[sp.Expr, sp.Expr]]:
    """Of equations that share their unknowns. Any other name in f(t) is an unknown function too."""
    readers, found = [], []
    for text in equations:
        with _reading(text):
            readers.append(_Reader(text))
    unknowns = set().union(*(reader.unknowns for reader in readers))
    called = {
        name for text in equations for name in re.findall(r"([^\W\d_]\w*)\s*\(\s*t\s*\)", text)
    }
    for text, reader in zip(equations, readers, strict=True):
        reader.unknowns = unknowns | (called - _FUNCTIONS.keys())
        with _reading(text):
            left, *right = map(_function, reader.values())
        found.append((left, right[0] if right else sp.S.Zero))
    return found


@contextmanager
def _reading(text: str) -> Iterator[None]:
    _check_size(text)
    try:
        yield
        return
    except OperatorError:
        raise
    except SyntaxError:
        hint = "write products with *, as in 2*t*D, and close every bracket"
    except (ArithmeticError, AttributeError, MemoryError, TypeError, ValueError) as error:
        hint = f"it is not a valid real expression ({str(error).strip():.80})"
    raise OperatorError(f"cannot read {text!r:.80}: {hint}") from None


def _check_size(text: str) -> None:
    if len(text) > limits.MAX_TEXT_LENGTH:
        raise OperatorError(f"the text is longer than {limits.MAX_TEXT_LENGTH} characters")
    if max(accumulate((c == "(") - (c == ")") for c in text), default=0) > limits.MAX_NESTING:
        raise OperatorError(f"brackets may be nested at most {limits.MAX_NESTING} deep")


class _Reader:
    """Words are swapped for placeholders first, so that keywords and decimals keep their text."""

    def __init__(self, text: str) -> None:
        text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda m: "^" + m[0].translate(_SUPERSCRIPTS), text)
        text = " ".join(text.translate(_TYPOGRAPHY).replace("^", "**").split())
        stray = re.search(r"[^-+*/(),<>=& ]", _WORD.sub(" ", text))
        if stray:
            raise OperatorError(f"cannot read {text!r:.80}: {stray[0]!r} has no meaning there")
        self.words: list[str] = _WORD.findall(text)
        places = iter(range(len(self.words)))
        marked = _WORD.sub(lambda _: f" _{next(places)} ", text)
        outer = (
            m.span()
            for m in _EQUALS.finditer(marked)
            if marked.count("(", 0, m.end()) == marked.count(")", 0, m.end())
        )
        cuts = [0, *(end for span in outer for end in span), len(marked)]
        self.sides = [marked[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)]
        self.named: dict[Coefficients, Any] = {}
        self.products: Products = {}
        self.unknowns = {word.rstrip("'") for word in self.words if word.endswith("'")}

    def values(self) -> list[Value]:
        if len(self.sides) > 2:
            raise OperatorError("an equation has one equals sign")
        return [self.value(ast.parse(side.strip(), mode="eval").body) for side in self.sides]

    def read(self) -> tuple[Coefficients, sp.Expr]:
        left, *right = self.values()
        if self.unknowns:
            return split_equation(_function(left) - _function(right[0] if right else sp.S.Zero))
        if right and not isinstance(left, tuple):
            raise OperatorError("an equation needs derivatives, written as in x'' + x = 0")
        coefficients = algebra.normal(exact(beta) for beta in _operator(left))
        return coefficients, _function(right[0]) if right else sp.S.Zero

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name():
                return self.word(self.text(node))
            case ast.UnaryOp(op=ast.UAdd()):
                return self.value(node.operand)
            case ast.UnaryOp(op=ast.USub()):
                return _combine(ast.Mult, sp.S.NegativeOne, self.value(node.operand))
            case ast.BinOp(op=ast.Pow()):
                return _power(self.value(node.left), _function(self.value(node.right)))
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                left, right = self.value(node.left), self.value(node.right)
                result = _combine(type(node.op), left, right)
                if (
                    isinstance(node.op, ast.Mult)
                    and min(map(len, map(_operator, (left, right)))) > 1
                ):
                    self.products[result] = left, right
                return result
            case ast.Call(func=ast.Name() as name) if self.text(name) in NAMED:
                return self.named_operator(self.text(name), node)
            case ast.Call(func=ast.Name() as name, keywords=[]):
                return self.call(self.text(name), node.args)
        raise SyntaxError

    def text(self, node: ast.Name) -> str:
        return self.words[int(node.id[1:])]

    def word(self, word: str) -> Value:
        if word[0] in ".0123456789":
            if len(word) > limits.MAX_DIGITS or abs(int(word.lower().partition("e")[2] or 0)) > 308:
                raise OperatorError(f"the number {word:.30} is too long, too large or too small")
            return sp.Rational(word)
        name = word.rstrip("'")
        if name in _FUNCTIONS and name not in self.unknowns:
            raise OperatorError(f"{name} is a function: write {name}(t)")
        if name in self.unknowns:
            limits.check_order(len(word) - len(name))
            return sp.Function(name)(t).diff(t, len(word) - len(name))
        fixed = {"D": algebra.DERIVATIVE, "pi": sp.pi, "π": sp.pi}
        return fixed.get(name, sp.Symbol(name, real=True))

    def call(self, name: str, nodes: list[ast.expr]) -> Value:
        if name == "Piecewise":
            return sp.Piecewise(*map(self.piece, nodes))
        arguments = [_function(self.value(node)) for node in nodes]
        if name.rstrip("'") in self.unknowns and arguments == [t]:
            return self.word(name)
        if name.rstrip("'") in self.unknowns:
            raise OperatorError(
                f"{name:.40} is taken at t alone; give a first value as a constraint"
            )
        if name == "CRootOf":
            polynomial = sp.Poly(arguments[0])
            limits.check_order(polynomial.degree())
            return sp.CRootOf(polynomial, *arguments[1:])
        if name not in _FUNCTIONS and self.unknowns and arguments == [t]:
            raise NotOneOperatorError(
                f"unknown function {name!r:.40}; for a product write {name:.40}*t, or else it is "
                "the input of a System"
            )
        if name not in _FUNCTIONS:
            raise OperatorError(
                f"unknown function {name!r:.40}; for a product write {name:.40}*(...). "
                f"Known functions: {', '.join(_FUNCTIONS)}, Piecewise; "
                f"and the operators {', '.join(NAMED)}"
            )
        if name == "exp" and len(arguments) == 1:
            return _power(sp.E, arguments[0])
        if name.startswith("bessel") and any(
            order.is_number and abs(order) > limits.MAX_EXPONENT for order in arguments[:1]
        ):
            raise OperatorError(f"a Bessel function's order may reach {limits.MAX_EXPONENT}")
        return _bounded(_FUNCTIONS[name](*arguments))

    def named_operator(self, name: str, call: ast.Call) -> Coefficients:
        from lfda.operators import named  # which is built on this module

        given = [_function(self.value(node)) for node in call.args]
        by_name = {
            self.words[int(str(one.arg)[1:])]: _function(self.value(one.value))
            for one in call.keywords
        }
        made = getattr(named, name)(*given, **by_name)
        self.named[made.coefficients] = made
        return tuple(made.coefficients)

    def piece(self, node: ast.expr) -> tuple[sp.Expr, Any]:
        if not isinstance(node, ast.Tuple) or len(node.elts) != 2:
            raise OperatorError("write Piecewise((value, t < 1), (other, True))")
        return _function(self.value(node.elts[0])), self.condition(node.elts[1])

    def condition(self, node: ast.expr) -> Any:
        match node:
            case ast.Name() if self.text(node) == "True":
                return sp.true
            case ast.BinOp(op=ast.BitAnd()):
                return self.condition(node.left) & self.condition(node.right)
            case ast.Compare(ops=[sign], comparators=[right]) if type(sign) in _COMPARISONS:
                sides = (_function(self.value(side)) for side in (node.left, right))
                return _COMPARISONS[type(sign)](*sides)
        raise OperatorError("a condition is a comparison such as t < 1, or True")


def _operator(value: Value) -> Coefficients:
    return value if isinstance(value, tuple) else (value,)


def _function(value: Value) -> sp.Expr:
    if isinstance(value, tuple):
        raise OperatorError("D cannot stand inside a function, an exponent, a divisor or an ODE")
    return value


def _combine(sign: type, left: Value, right: Value) -> Value:
    if not isinstance(left, tuple) and not isinstance(right, tuple):
        return _bounded(_ARITHMETIC[sign](left, right))
    if sign is ast.Div:
        return tuple(_bounded(beta) for beta in divide(_operator(left), _function(right)))
    if sign is ast.Mult:
        return tuple(map(_bounded, algebra.compose(_operator(left), _operator(right))))
    addend = algebra.negate(_operator(right)) if sign is ast.Sub else _operator(right)
    return algebra.add(_operator(left), addend)


def divide(coefficients: Coefficients, divisor: sp.Expr) -> Coefficients:
    if divisor.has(t):
        raise OperatorError(
            f"dividing an operator by {divisor} is ambiguous: write 1/({divisor})*D"
        )
    return algebra.normal(exact(beta / divisor) for beta in coefficients)


def _power(base: Value, exponent: sp.Expr) -> Value:
    if isinstance(base, tuple):
        if not (exponent.is_Integer and 0 <= exponent <= limits.MAX_EXPONENT):
            raise OperatorError(
                f"an operator's power must be a whole number from 0 to {limits.MAX_ORDER}"
            )
        return tuple(map(_bounded, algebra.power(base, int(exponent))))
    # sympy works out 9^n and exp(n*log(9)) at once, so the size is checked beforehand.
    terms = [
        term
        for term in sp.Add.make_args(exponent)
        if term.has(sp.log) or (term.is_number and base != sp.E)
    ]
    size = max((abs(term.as_coeff_Mul()[0]) for term in terms), default=0)
    if size > limits.MAX_EXPONENT or size * decimal_digits(base) > limits.MAX_DIGITS:
        raise OperatorError(
            f"a power is too large: exponents may reach {limits.MAX_EXPONENT}, "
            f"and numbers {limits.MAX_DIGITS} digits"
        )
    result = base**exponent
    if any(abs(p.exp) > limits.MAX_EXPONENT for p in result.atoms(sp.Pow) if p.exp.is_Rational):
        raise OperatorError(f"a power is too large: exponents may reach {limits.MAX_EXPONENT}")
    return _bounded(result)


def _bounded(expression: sp.Expr) -> sp.Expr:
    if expression.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise OperatorError("the text divides by zero, or is otherwise not finite")
    if decimal_digits(expression) > limits.MAX_DIGITS:
        raise OperatorError(f"a number has more than {limits.MAX_DIGITS} digits")
    if expression.is_Rational and abs(expression.p) < 10**300:
        return expression
    if expression.is_number and not expression.has(sp.CRootOf):
        value = precise(expression, digits=15)
        if not (value.is_real and abs(value) < 1e308):
            raise OperatorError(f"{expression!s:.60} is not a real number of ordinary size")
    return expression
