"""Arithmetic on operators held as tuples of coefficients β_0 … β_m."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import zip_longest

import sympy as sp

from lfda.errors import OperatorError
from lfda.operators.expressions import (
    derivative,
    expand_if_small,
    parameters_of,
    rename,
    t,
    vanishes,
)
from lfda.operators.limits import check_order

Coefficients = tuple[sp.Expr, ...]

IDENTITY: Coefficients = (sp.S.One,)
DERIVATIVE: Coefficients = (sp.S.Zero, sp.S.One)

_MAX_NODES = 20_000


def normal(coefficients: Iterable[sp.Expr]) -> Coefficients:
    """One symbol for each name, polynomials expanded, and no vanishing leading coefficient."""
    return _normal(tuple(coefficients))


@lru_cache(maxsize=1024)
def _normal(coefficients: Coefficients) -> Coefficients:
    betas = list(coefficients)
    symbols = {symbol.name: symbol for symbol in parameters_of(betas)}
    if sum(1 for beta in betas for _ in sp.preorder_traversal(beta)) > _MAX_NODES:
        raise OperatorError(f"the coefficients have more than {_MAX_NODES} parts; simplify them")
    for name in symbols.keys() & {"D", "pi"}:
        raise OperatorError(f"a parameter cannot be named {name}; use lfda.D and sympy.pi")
    betas = [rename(beta, symbols) for beta in betas]
    betas = [expand_if_small(beta) if beta.is_polynomial() else beta for beta in betas]
    while len(betas) > 1 and vanishes(betas[-1]):
        betas.pop()
    check_order(len(betas) - 1)
    return tuple(betas)


@lru_cache(maxsize=512)
def add(left: Coefficients, right: Coefficients) -> Coefficients:
    return normal(a + b for a, b in zip_longest(left, right, fillvalue=sp.S.Zero))


@lru_cache(maxsize=512)
def compose(outer: Coefficients, inner: Coefficients) -> Coefficients:
    """The product by Leibniz's rule."""
    check_order(len(outer) + len(inner) - 2)
    product = [sp.S.Zero] * (len(outer) + len(inner) - 1)
    for j, beta in enumerate(inner):
        for taken in range(len(outer)):
            for i in range(taken, len(outer)):
                product[i - taken + j] += math.comb(i, taken) * outer[i] * beta
            if taken == len(outer) - 1 or not beta.has(t):
                break
            (beta,) = normal([derivative(beta)])
    return normal(product)


def right_quotient(operator: Coefficients, factor: Coefficients) -> Coefficients:
    """Q in Q·factor = operator, for a monic right factor."""
    quotient, rest = [sp.S.Zero] * (len(operator) - len(factor) + 1), list(operator)
    for k in reversed(range(len(quotient))):
        quotient[k] = rest[k + len(factor) - 1]
        for j, beta in enumerate(compose(power(DERIVATIVE, k), factor)):
            rest[j] -= quotient[k] * beta
    return tuple(quotient)


def negate(operator: Coefficients) -> Coefficients:
    return tuple(-beta for beta in operator)


def power(operator: Coefficients, exponent: int) -> Coefficients:
    check_order((len(operator) - 1) * exponent)
    if len(operator) == 1:
        return normal([operator[0] ** exponent])
    result = IDENTITY
    for _ in range(exponent):
        result = compose(operator, result)
    return result


def adjoint(operator: Coefficients) -> Coefficients:
    """Σ (−D)^j β_j, by Horner's rule."""
    result = operator[-1:]
    for beta in reversed(operator[:-1]):
        result = add(compose(negate(DERIVATIVE), result), (beta,))
    return result


def monic(operator: Coefficients) -> Coefficients:
    if operator[-1] == 0:
        raise OperatorError("the zero operator has no leading coefficient to divide by")
    return normal(beta / operator[-1] for beta in operator)


def apply(operator: Coefficients, function: sp.Expr) -> sp.Expr:
    function = rename(function, {symbol.name: symbol for symbol in parameters_of(operator)})
    terms = [operator[0] * function]
    for beta in operator[1:]:
        function = derivative(function)
        terms.append(beta * function)
    return sp.Add(*terms)


def is_constant(operator: Coefficients) -> bool:
    return not any(beta.has(t) for beta in operator)
