"""Checking the options of `smooth`, singly and in pairs."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import sympy as sp

from lfda.bases.basis import check_is_basis
from lfda.bases.symbolic import SymbolicBasis
from lfda.errors import DataError, OperatorError
from lfda.operators.expressions import Domain, parameters_of
from lfda.operators.operator import Operator, as_operator, equation
from lfda.operators.parsing import as_function, as_period
from lfda.penalties.single import blows_up
from lfda.samples import as_count, as_duration
from lfda.selection.search import CRITERIA
from lfda.solvers.shaped import SHAPES

_CONFLICTS = {
    ("a sum of terms", "basis="): "fit the terms without a basis, or use unpenalized=",
    ("a sum of terms", "period="): "give the seasonal term a harmonic operator instead",
    ("a sum of terms", "shape="): "a shape needs a single operator",
    ("a sum of terms", "forcing="): "forcing needs a single operator",
    ("a sum of terms", "df="): "one df cannot fix several λ; give lam as a dict",
    ("shape=", "df="): "df jumps as constraints bind; give lam instead",
    ("shape=", "a full matrix w"): 'give a vector of weights, or noise="ar1"',
    ("noise=", "a full matrix w"): "W states the errors' covariance already",
    ("group=", "a full matrix w"): "give one weight for each row",
}
_CHOICES = {"noise": ("ar1", "by_time"), "shape": tuple(SHAPES)}


def check_together(summed: bool, full_weights: bool, **options: Any) -> None:
    for name, allowed in _CHOICES.items():
        value = options[name]
        if value is not None and not (isinstance(value, str) and value in allowed):
            raise DataError(
                f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r:.60}"
            )
    used = {f"{name}=" for name, value in options.items() if value is not None}
    used.update(["a sum of terms"] * summed, ["a full matrix w"] * full_weights)
    for (first, second), remedy in _CONFLICTS.items():
        if first in used and second in used:
            raise DataError(f"{first} cannot be combined with {second}: {remedy}")


def thread_count(workers: Any) -> int | None:
    if workers is None or (isinstance(workers, Integral) and workers == -1):
        return None
    return as_count(workers, "workers, unless it is None for all cores,")


def operators_and_forcing(L: Any, forcing: Any) -> tuple[dict[str, Operator], Any]:
    """The terms by name; and the forcing in sympy, unless it is "mean" or a Python function."""
    in_python = callable(forcing) and not isinstance(forcing, sp.Basic)
    if (
        forcing is not None
        and not in_python
        and not (isinstance(forcing, str) and forcing == "mean")
    ):
        forcing = as_function(forcing)
    if isinstance(L, Mapping):
        operators = {name: as_operator(operator) for name, operator in L.items()}
    else:
        operator, side = (as_operator(L), 0) if isinstance(L, Integral) else equation(L)
        if side != 0 and forcing is not None:
            raise DataError("the equation has a right-hand side, so forcing= would give it twice")
        operators, forcing = {"penalized": operator}, side if side != 0 else forcing
    if not operators:
        raise OperatorError("a sum of terms needs at least one term")
    for operator in operators.values():
        if operator.order == 0:
            raise OperatorError(f"the operator {operator} has no derivative; write one such as D^2")
    return operators, forcing


def as_cycle_length(given: Any) -> float:
    if not isinstance(given, (str, sp.Basic)):
        return as_duration(given)
    period = as_period(given)
    if not period.is_number:
        raise DataError(f'period must be a number; to estimate one, use L=harmonic("{given}")')
    return float(period)


def choice_of_lam(
    lam: Any, df: Any, folds: Any, terms: list[str], curves: tuple[int, ...]
) -> tuple[str, Any]:
    """The criterion and, if λ is given, its value: a number, a tuple with one for each term, or an
    array with one for each curve."""
    named = isinstance(lam, str) and lam.lower()
    if folds is not None and named not in ("cv", "auto"):
        raise DataError('folds= is for lam="cv"')
    if df is not None:
        if named != "auto" or folds is not None:
            raise DataError(
                "df= chooses λ itself: give either lam (with any folds) or df, not both"
            )
        if not isinstance(df, Real):
            raise DataError(f"df must be a number, not {df!r:.60}")
        return "df", None
    if named in CRITERIA:
        return "cv" if folds is not None else str(named), None
    if len(terms) == 1 and curves and not isinstance(lam, Mapping) and np.shape(lam) == curves:
        own = np.array([_number(one) for one in np.ravel(lam)])
        return "fixed", own if len(set(own)) > 1 else float(own[0])
    if isinstance(lam, Mapping) and set(lam) != set(terms):
        raise DataError(f"lam must have a number for each term: {', '.join(map(str, terms))}")
    values = tuple(_number(lam[term] if isinstance(lam, Mapping) else lam) for term in terms)
    return "fixed", values if len(values) > 1 else values[0]


def _number(lam: Any) -> float:
    plain = isinstance(lam, (Real, sp.Number)) or (
        np.shape(lam) == () and hasattr(lam, "item") and not isinstance(lam, str)
    )
    if not (plain and float(lam) >= 0):
        raise DataError(
            f"lam must be a number from 0 to inf, or one of {', '.join(map(repr, CRITERIA))}; "
            f"not {lam!r:.60}"
        )
    return float(lam)


def basis_domain(basis: Any, operator: Operator, period: float | None) -> Domain:
    check_is_basis(basis)
    basis.check_order(operator.order)
    if isinstance(basis, SymbolicBasis) and not operator.parameters:
        for function in basis.functions:
            if not parameters_of([function]) and blows_up(operator(function), basis.domain):
                raise DataError(
                    f"L applied to the basis's {function} is unbounded; narrow the domain"
                )
    if period and not basis.has_period(period):
        raise DataError(
            f"period={period:g} needs a basis of that period on a domain of that length: "
            "a FourierBasis, or BSplineBasis(..., periodic=True)"
        )
    return basis.domain
