"""The options of `smooth`, checked once and turned into a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from lfda.bases.basis import Basis
from lfda.errors import DataError
from lfda.fit.description import Description
from lfda.fit.labels import Labels, times_of
from lfda.operators.expressions import Domain, parameters_of
from lfda.operators.numeric import NumericOperator
from lfda.operators.operator import Operator, as_operator
from lfda.samples import Array, Group, Samples
from lfda.smoothing import options
from lfda.smoothing.folds import Splits
from lfda.smoothing.model import Model
from lfda.smoothing.overlap import shared_null_spaces, transfers
from lfda.smoothing.unpenalized import FreeColumns
from lfda.solvers.chain import Term


@dataclass(frozen=True)
class Request:
    labels: Labels
    groups: list[Group]
    model: Model
    description: Description
    lam: float | tuple[float, ...] | Array | None
    """If given: one number, one for each term, or one for each curve."""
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
    operators, forcing = options.operators_and_forcing(L, forcing)
    options.check_together(
        len(operators) > 1,
        samples.full_weights,
        basis=basis,
        period=period,
        shape=shape,
        forcing=forcing,
        df=df,
        noise=noise,
        group=group,
    )
    period = None if period is None else options.as_cycle_length(period)
    criterion, fixed = options.choice_of_lam(lam, df, folds, list(operators), samples.curve_shape)
    if pooled and isinstance(fixed, np.ndarray):
        raise DataError("pooled=True gives all curves one λ, but lam has several")
    groups = samples.groups(period)
    start, end = float(samples.t.min()), float(samples.t.max())
    domain = (start, start + period if period else max(end, np.nextafter(start, np.inf)))
    if basis is not None:
        domain = options.basis_domain(basis, next(iter(operators.values())), period)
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
        workers=options.thread_count(workers),
    )
    if model.free or (model.splits and model.splits.masks):
        groups = samples.unmerged(groups)
    overlap = partial(transfers, list(operators.values()), domain, model, groups[0])
    description = Description(
        operators,
        isinstance(L, Mapping),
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


def _numbers(operator: Operator, domain: Domain) -> NumericOperator:
    """An operator with free parameters stands as D^m until they are learned."""
    return (as_operator(operator.order) if operator.parameters else operator).numeric(domain)
