"""Training and validation sets for cross-validation."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.errors import DataError, Option

_TRAINING, _HELD_OUT = 1, 2


def as_folds(folds: Any, t: Array) -> tuple[int, dict[str, Any]]:
    """How many there are and, unless they are interleaved, each row's part in each."""
    if folds is None:
        return 0, {}
    if isinstance(folds, Integral):
        if not 2 <= int(folds) <= len(t):
            raise DataError(
                Option("folds"), f" must be from 2 to the number of points, {len(t)}, not {folds}"
            )
        return int(folds), {}
    try:
        pairs = list(folds.split(t[:, None]) if hasattr(folds, "get_n_splits") else folds)
        pairs = [pairs] if len(pairs) == 2 and np.ndim(pairs[0][0]) == 0 else pairs
        roles = np.zeros((len(t), len(pairs)), np.int8)
        for role, (train, held) in zip(roles.T, pairs, strict=True):
            role[np.asarray(train)] = _TRAINING
            role[np.asarray(held)] |= _HELD_OUT
    except (TypeError, ValueError, IndexError) as error:
        raise DataError(
            Option("folds"),
            " must be a count, a list of (train, validation) indices, or a scikit-learn "
            f"splitter: {error}",
        ) from None
    if not pairs or (roles.max(axis=0) != _HELD_OUT).any():
        raise DataError("each fold needs validation points that are not among its training points")
    return len(pairs), {"folds": roles}


def splits(observed: Observations, count: int) -> Iterator[tuple[Any, Any]]:
    """Which rows each fold trains on, and which it holds out."""
    turn = np.arange(len(observed.y))[:, None] % count
    roles = np.where(turn == range(count), _HELD_OUT, _TRAINING)
    roles = observed.by_row["folds"][..., 0] if "folds" in observed.by_row else roles
    if not (roles == _HELD_OUT).any():
        raise DataError("a curve has no observed value among the validation points")
    used = (role for role in np.ascontiguousarray(roles.T) if _HELD_OUT in role)
    return ((np.flatnonzero(role == _TRAINING), np.flatnonzero(role == _HELD_OUT)) for role in used)
