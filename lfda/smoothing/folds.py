"""Training and validation sets for cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from lfda.errors import DataError
from lfda.samples import Array, Group, Indices


@dataclass(frozen=True)
class Splits:
    """A count of interleaved folds, or (train, validation) masks over the caller's rows."""

    count: int = 0
    masks: tuple[tuple[Any, Any], ...] = ()

    @classmethod
    def given(cls, folds: Any, t: Array) -> "Splits":
        if isinstance(folds, Integral):
            if not 2 <= int(folds) <= len(t):
                raise DataError(
                    f"folds must be from 2 to the number of points, {len(t)}, not {folds}"
                )
            return cls(int(folds))
        try:
            pairs = list(folds.split(t[:, None]) if hasattr(folds, "get_n_splits") else folds)
            if len(pairs) == 2 and np.ndim(pairs[0][0]) == 0:
                pairs = [pairs]
            masks = tuple((_mask(train, len(t)), _mask(held, len(t))) for train, held in pairs)
        except (TypeError, ValueError, IndexError) as error:
            raise DataError(
                "folds must be a count, a list of (train, validation) indices, or a scikit-learn "
                f"splitter: {error}"
            ) from None
        if not masks or any((train & held).any() or not held.any() for train, held in masks):
            raise DataError(
                "each fold needs validation points that are not among its training points"
            )
        return cls(masks=masks)

    def of(self, group: Group) -> Iterator[tuple[Indices, Indices]]:
        """Positions within the group."""
        turn = np.arange(len(group.t)) % max(self.count, 1)
        own = [(turn != k, turn == k) for k in range(self.count)]
        own += [(train[group.first_rows], held[group.first_rows]) for train, held in self.masks]
        if not any(held.any() for _, held in own):
            raise DataError("a curve has no observed value among the validation points")
        return ((np.flatnonzero(train), np.flatnonzero(held)) for train, held in own if held.any())


def _mask(indices: Any, n: int) -> Any:
    mask = np.zeros(n, bool)
    mask[np.asarray(indices)] = True
    return mask
