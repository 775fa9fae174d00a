"""Sums over all curves at each time, and the smooth of such a series."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lfda.batches import Batches
from lfda.data.values import Array
from lfda.estimation.parts import Part
from lfda.estimation.run import solve
from lfda.model.request import prepare
from lfda.model.terms import Term


def one_curve(term: Term, t: Array, y: Array, w: Array) -> Part:
    return solve(prepare(t, y, term, w=w, noise=None)).map(lambda part: part)[0]


def totals(batches: Batches[Any], summands: Callable[[Any], list[Any]], at: str) -> Array:
    """The distinct times, then the sum of each summand over the curves at each of them."""

    def of_batch(item: Any) -> Array:
        observed, *values = summands(item)
        *tables, real = np.broadcast_arrays(getattr(observed, at), *values, observed.weights > 0)
        return _by_time(np.array([table[real] for table in tables]))

    return _by_time(np.concatenate(batches.map(of_batch), axis=1))


def _by_time(table: Array) -> Array:
    times, which = np.unique(table[0], return_inverse=True)
    return np.array([times, *(np.bincount(which, row, len(times)) for row in table[1:])])
