"""The variances of one part's curves, with σ and any estimated parameters allowed for."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from lfda.fit.parts import Part
from lfda.inference.functionals import Functional, evaluate
from lfda.inference.limits import Errors, Uncertainty
from lfda.samples import Array, Indices


def pointwise(part: Part, errors: Errors, t: Array, nu: int, simultaneous: bool) -> Array:
    """A row of variances for each time, then the factor that turns a standard error into limits."""
    table = np.full((len(t) + 1, len(part.lams)), errors.pointwise_factor)
    for curves, uncertainty, scale in _uncertainties(part, errors) if len(t) else ():
        table[:-1, curves] = uncertainty.pointwise(t, nu)[:, None] * scale
        if simultaneous:
            table[-1, curves] = uncertainty.simultaneous_factor(t, nu)
    table[:-1] += _from_parameters(part, lambda other: other(t, nu))
    return table


def of_functional(part: Part, errors: Errors, functional: Functional) -> Array:
    probe, variances = functional.probe(part.pieces, rough=True), np.empty(len(part.lams))
    for curves, uncertainty, scale in _uncertainties(part, errors):
        variances[curves] = uncertainty.covariance(probe).item() * scale
    return np.asarray(variances + _from_parameters(part, partial(evaluate, probe)))


def _uncertainties(part: Part, errors: Errors) -> Iterator[tuple[Indices, Uncertainty, Any]]:
    """Curves that share a variance, with the σ² that scales it.

    A shape is left out: holding its constraints would claim certainty wherever the curve is flat.
    """
    problem, rows = part.case.problem, part.case.group.rows
    for lam, curves in part.by_lam():
        if errors.cov is None:
            yield curves, Uncertainty(problem, lam, errors), part.sigma[curves] ** 2
        elif rows.ndim == 1:
            yield curves, Uncertainty(problem, lam, errors.at_rows(rows)), 1
        else:
            for curve in curves[:, None]:
                yield curve, Uncertainty(problem, lam, errors.at_rows(rows[:, curve[0]])), 1


def _from_parameters(part: Part, read: Callable[[Part], Array]) -> Any:
    pairs = part.settings.estimates.neighbours(part) if part.settings.estimates else []
    return sum((read(above) - read(below)) ** 2 / 4 for below, above in pairs)
