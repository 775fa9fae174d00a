"""Checking, sorting and shaping the data, once."""

from lfda.samples.curves import Group, Samples
from lfda.samples.values import (
    MAX_DENSE_POINTS,
    Array,
    Indices,
    as_count,
    as_derivative_order,
    as_duration,
    as_generator,
    as_numbers,
    as_times,
    checked_matrix,
    fold,
    is_dated,
)

__all__ = [
    "MAX_DENSE_POINTS",
    "Array",
    "Group",
    "Indices",
    "Samples",
    "as_count",
    "as_derivative_order",
    "as_duration",
    "as_generator",
    "as_numbers",
    "as_times",
    "checked_matrix",
    "fold",
    "is_dated",
]
