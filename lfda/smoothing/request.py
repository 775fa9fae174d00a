"""The options of `smooth`, checked once and turned into a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import sympy as sp

from lfda.bases.basis import Basis
from lfda.bases.symbolic import SymbolicBasis
from lfda.errors import DataError, OperatorError
from lfda.fit.description import Description
from lfda.fit.labels import Labels, library
from lfda.operators.expressions import Domain, parameters_of
from lfda.operators.numeric import NumericOperator
from lfda.operators.operator import Operator, as_operator, equation
from lfda.operators.parsing import as_function, as_period
from lfda.penalties.single import blows_up
from lfda.samples import Group, Samples, as_duration
from lfda.selection.search import CRITERIA
from lfda.smoothing.folds import Splits
from lfda.smoothing.model import Model
from lfda.smoothing.overlap import shared_null_spaces, transfers
from lfda.smoothing.unpenalized import FreeColumns
from lfda.solvers.chain import Term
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


@dataclass(frozen=True)
class Request:
    labels: Labels
    groups: list[Group]
    model: Model
    description: Description
    lam: float | tuple[float, ...] | None
    df: float | None
    domain: Domain
    progress: bool

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        forcing = self.description.forcing
        extra = parameters_of([forcing]) if isinstance(forcing, sp.Expr) else ()
        found = [*(p for L in self.description.operators.values() for p in L.parameters), *extra]
        return tuple({symbol.name: symbol for symbol in sorted(found, key=str)}.values())

    def domain_of(self, groups: Sequence[Group]) -> Domain:
        """Curves of a long table have their own range of t."""
        if self.labels.samples.owner is None or self.model.period or self.model.basis:
            return self.domain
        return min(group.t[0] for group in groups), max(group.t[-1] for group in groups)

    def with_samples(self, samples: Samples) -> "Request":
        return replace(
            self,
            labels=replace(self.labels, samples=samples),
            groups=samples.groups(self.model.period),
        )


def prepare(
    t: Any,
    y: Any,
    L: Any,
    *,
    lam: Any = "auto",
    df: float | None = None,
    folds: Any = None,
    pooled: bool = False,
    w: Any = None,
    noise: str | None = None,
    period: Any = None,
    basis: Basis | None = None,
    unpenalized: Any = None,
    forcing: Any = None,
    shape: str | None = None,
    adaptive: bool = False,
    axis: int = 0,
    group: Any = None,
    workers: int | None = None,
    progress: bool = False,
) -> Request:
    t, y, axis = times_of(t, y, axis)
    samples = Samples.of(t, y, w, axis, group)
    operators, forcing = _operators(L, forcing)
    summed = isinstance(L, Mapping)
    _one_of("noise", noise, ("ar1", "by_time"))
    _one_of("shape", shape, tuple(SHAPES))
    used = {
        "basis=": basis,
        "period=": period,
        "shape=": shape,
        "forcing=": forcing,
        "df=": df,
        "noise=": noise,
        "group=": group,
    }
    used |= {
        "a sum of terms": len(operators) > 1 or None,
        "a full matrix w": samples.full_weights or None,
    }
    for (first, second), remedy in _CONFLICTS.items():
        if used[first] is not None and used[second] is not None:
            raise DataError(f"{first} cannot be combined with {second}: {remedy}")
    if workers is not None and not (
        isinstance(workers, Integral) and (workers >= 1 or workers == -1)
    ):
        raise DataError(
            f"workers must be a positive whole number, or None for all cores, not {workers!r}"
        )
    if period is not None:
        period = _period(period)
    criterion, fixed = _criterion(lam, df, folds, list(operators))
    groups = samples.groups(period)
    start, end = float(samples.t.min()), float(samples.t.max())
    domain = (start, start + period if period else max(end, np.nextafter(start, np.inf)))
    if basis is not None:
        domain = _checked_basis(basis, next(iter(operators.values())), period)
    shared = shared_null_spaces(tuple(operators.values()), domain) if len(operators) > 1 else [[]]
    terms = tuple(
        Term(_numbers(operator, domain), 0.0, len(held))
        for operator, held in zip(operators.values(), shared, strict=True)
    )
    model = Model(
        terms,
        samples.t,
        period,
        basis,
        None if unpenalized is None else FreeColumns.given(unpenalized, len(samples.t)),
        splits=None if folds is None else Splits.given(folds, samples.t),
        workers=None if workers == -1 else workers,
    )
    if model.free or (model.splits and model.splits.masks):
        groups = samples.unmerged(groups)
    overlap = partial(transfers, list(operators.values()), domain, model, groups[0])
    description = Description(
        operators,
        summed,
        criterion,
        bool(pooled),
        period,
        basis,
        noise,
        shape,
        forcing,
        bool(adaptive),
        overlap,
    )
    return Request(Labels.of(samples, y), groups, model, description, fixed, df, domain, progress)


def times_of(t: Any, y: Any, axis: int) -> tuple[Any, Any, int]:
    """Let labelled data supply their own times, and an xarray coordinate its axis."""
    if y is None:
        t, y = None, t
    elif library(t) and isinstance(y, (str, Integral, Operator)):
        raise DataError("when the data carry their own times, name the operator: smooth(y, L=...)")
    if library(y) == "xarray":
        if t is None or isinstance(t, str):
            if t not in (None, *y.coords, *y.dims):
                raise DataError(
                    f"y has no coordinate {t!r}; it has {', '.join(map(str, y.coords))}"
                )
            t = y[y.dims[axis] if t is None else t]
        along = getattr(t, "dims", None) or (getattr(t, "name", None),)
        axis = y.dims.index(along[0]) if along[0] in y.dims else axis
    elif t is None:
        if library(y) != "pandas":
            raise DataError("give both t and y; only pandas and xarray data carry their own times")
        t = y.axes[axis]
    return t, y, axis


def _operators(L: Any, forcing: Any) -> tuple[dict[str, Operator], Any]:
    if forcing is not None and not (isinstance(forcing, str) and forcing == "mean"):
        forcing = (
            as_function(forcing)
            if isinstance(forcing, (str, sp.Basic, Real)) or not callable(forcing)
            else forcing
        )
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


def _numbers(operator: Operator, domain: Domain) -> NumericOperator:
    """An operator with free parameters stands as D^m until they are learned."""
    return (as_operator(operator.order) if operator.parameters else operator).numeric(domain)


def _period(given: Any) -> float:
    if not isinstance(given, (str, sp.Basic)):
        return as_duration(given)
    period = as_period(given)
    if not period.is_number:
        raise DataError(f'period must be a number; to estimate one, use L=harmonic("{given}")')
    return float(period)


def _one_of(name: str, value: Any, allowed: tuple[str, ...]) -> None:
    if value is not None and not (isinstance(value, str) and value in allowed):
        raise DataError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r:.60}")


def _criterion(lam: Any, df: Any, folds: Any, names: list[str]) -> tuple[str, Any]:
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
    if isinstance(lam, Mapping):
        if set(lam) != set(names):
            raise DataError(f"lam must have a number for each term: {', '.join(map(str, names))}")
        return "fixed", tuple(_number(lam[name]) for name in names) if len(names) > 1 else _number(
            lam[names[0]]
        )
    return "fixed", _number(lam) if len(names) == 1 else (_number(lam),) * len(names)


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


def _checked_basis(basis: Any, operator: Operator, period: float | None) -> Domain:
    if not isinstance(basis, Basis):
        raise DataError(f"basis must be a basis such as BSplineBasis(...), not {basis!r:.60}")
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
