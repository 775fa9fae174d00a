"""The errors of a population's curves: a subject's own, the mean's, and those of the variances."""

from typing import Any

import numpy as np

from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.estimation.population.subjects import Subjects
from lfda.results.uncertainty import Errors, largest_error
from lfda.results.views import Points, Target, View

_MOST_AT_ONCE = 200
"""Times that stand for all, in simultaneous limits."""


def of_subjects(errors: Errors, view: View, target: Target, part: Subjects, fresh: Any) -> Array:
    """See `variances.of_target`. `fresh` times σ² is added."""
    if errors.cov is not None:
        raise DataError(Option("cov="), " is not for a population, which estimates its own")
    kind, own = "posterior" if errors.of_the_truth else errors.kind, part.population
    if kind == "posterior" and not part.model.has_posterior(view.nu):
        raise DataError(
            f"the posterior variance of derivative {view.nu} is infinite in this population; use ",
            Option('kind="sampling"'),
            f", or an operator of order {view.nu - 1} or more",
        )
    kind = "prediction" if errors.fresh and part.typical else kind
    rows, freedom = rows_of(view, target, part), np.array(part.freedom)
    variances = part.over_errors(rows, _variances, kind) + fresh
    factors = np.full(variances.shape[1], errors.factor(freedom))
    if errors.simultaneous and errors.fresh:
        factors[:] = errors.factor_for_all(target.size, freedom)
    elif errors.simultaneous and isinstance(target, Points):
        order = np.argsort(target.t[:, 0] if target.t.ndim > 1 else target.t)
        few = order[np.unique(np.linspace(0, len(order) - 1, _MOST_AT_ONCE).round().astype(int))]

        def largest(roots: list[Array]) -> Array:
            each: Any = sum(one @ one.mT for one in roots)
            return np.array([[largest_error(one, part.freedom, errors.level)] for one in each])

        factors = np.fmax(factors, part.over_errors(rows[:, few], largest, kind)[0])
    return np.append(variances * own.sigma**2, [factors], axis=0)


def _variances(roots: list[Array]) -> Any:
    return sum(np.einsum("ijk,ijk->ij", one, one) for one in roots)


def rows_of(view: View, target: Target, part: Subjects) -> Array:
    """The functionals applied to each column: (1 or subjects, functionals, columns)."""
    flat = Points(target.t.T.ravel()) if isinstance(target, Points) else target
    columns = part.population.columns
    return flat.readings(view, part)[0](columns).reshape(
        -1 if target.size else 1, target.size, columns.size
    )
