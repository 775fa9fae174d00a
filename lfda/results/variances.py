"""The variances of one part's curves, with σ and any estimated parameters allowed for."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from lfda.data.values import Array, Indices
from lfda.estimation.parts import Part
from lfda.results.functionals import Functional, evaluate
from lfda.results.uncertainty import Errors, Uncertainty


def pointwise(errors: Errors, t: Array, nu: int, simultaneous: bool, part: Part) -> Array:
    """A row of variances for each time, then the factor that turns a standard error into limits."""
    table = np.full((len(t) + 1, len(part.lams)), errors.pointwise_factor)
    for curves, uncertainty, scale in _uncertainties(part, errors) if len(t) else ():
        table[:-1, curves] = uncertainty.pointwise(t, nu)[:, None] * scale
        if simultaneous:
            table[-1, curves] = uncertainty.simultaneous_factor(t, nu)
    table[:-1] += _from_parameters(part, lambda other: other(t, nu))
    return table


def of_functional(errors: Errors, functional: Functional, part: Part) -> Array:
    probe, variances = functional.probe(part.pieces, rough=True), np.empty(len(part.lams))
    for curves, uncertainty, scale in _uncertainties(part, errors):
        variances[curves] = uncertainty.covariance(probe).item() * scale
    return np.asarray(variances + _from_parameters(part, partial(evaluate, probe)))


def _uncertainties(part: Part, errors: Errors) -> Iterator[tuple[Indices, Uncertainty, Any]]:
    """Curves that share a variance, with the σ² that scales it.

    A shape is left out: holding its constraints would claim certainty wherever the curve is flat.
    """
    problem, rows = part.case().problem, part.observed.rows
    for lam, curves in part.by_lam():
        if errors.cov is None:
            yield curves, Uncertainty(problem, lam, errors), part.sigma[curves] ** 2
            continue
        for own in [curves] if rows.shape[1] == 1 else curves[:, None]:
            yield own, Uncertainty(problem, lam, errors.at_rows(rows[:, own[0] % rows.shape[1]])), 1


def _from_parameters(part: Part, read: Callable[[Part], Array]) -> Any:
    return sum((read(above) - read(below)) ** 2 / 4 for below, above in part.neighbours())
