"""Operators for common kinds of data. Any argument may be a number, a symbol or text."""

from numbers import Integral
from typing import Any

import sympy as sp

from lfda.errors import OperatorError
from lfda.operators.expressions import t
from lfda.operators.limits import check_order
from lfda.operators.operator import D, Operator, with_null_space
from lfda.operators.parsing import as_function, as_period


def polynomial(degree: int = 1) -> Operator:
    """D^(degree + 1), which leaves polynomials of this degree unpenalized."""
    return D ** (_count(degree, "degree", 0) + 1)


def harmonic(period: Any = 1, harmonics: int = 1) -> Operator:
    """Harmonic acceleration D·∏(D² + (kω)²): a level, and a cycle with its harmonics."""
    return trend_and_cycle(period, 0, harmonics)


def trend_and_cycle(period: Any, degree: int = 1, harmonics: int = 1) -> Operator:
    """A polynomial trend plus a cycle with its harmonics."""
    return polynomial(degree) * seasonal(period, harmonics)


def seasonal(period: Any, harmonics: int = 1) -> Operator:
    """∏(D² + (kω)²): a cycle with its harmonics, and no level. It suits a season in a sum."""
    omega = _angular_frequency(period)
    operator = D**2 + omega**2
    for k in range(2, _count(harmonics, "harmonics", 1) + 1):
        operator *= D**2 + (k * omega) ** 2
    return operator


def damped_oscillation(period: Any, decay: Any) -> Operator:
    """(D + decay)² + ω²: a cycle about zero whose size falls as exp(−decay·t)."""
    return (D + as_function(decay)) ** 2 + _angular_frequency(period) ** 2


def exponential_approach(rate: Any) -> Operator:
    """D(D + rate): a level that is approached as exp(−rate·t)."""
    return D * (D + as_function(rate))


def power_law(exponent: Any) -> Operator:
    """A level plus t^exponent, for t > 0; at exponent 0 it is a level plus log t."""
    return D**2 + (1 - as_function(exponent)) / t * D


def logistic(rate: Any, midpoint: Any = 0) -> Operator:
    """A level plus the logistic curve 1/(1 + exp(−rate·(t − midpoint)))."""
    rate, since = as_function(rate), t - as_function(midpoint)
    return with_null_space(
        D**2 + rate * sp.tanh(rate * since / 2) * D, [1, 1 / (1 + sp.exp(-rate * since))]
    )


def gompertz(rate: Any, midpoint: Any = 0) -> Operator:
    """A level plus the Gompertz curve exp(−exp(−rate·(t − midpoint)))."""
    rate = as_function(rate)
    fading = sp.exp(-rate * (t - as_function(midpoint)))
    return with_null_space(D**2 + rate * (1 - fading) * D, [1, sp.exp(-fading)])


def _angular_frequency(period: Any) -> sp.Expr:
    return 2 * sp.pi / as_period(period)


def _count(value: Any, name: str, least: int) -> int:
    if not isinstance(value, Integral) or value < least:
        raise OperatorError(f"{name} must be a whole number of at least {least}, not {value!r}")
    check_order(int(value))
    return int(value)
