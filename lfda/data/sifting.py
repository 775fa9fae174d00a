"""Rows that are mere copies, and curves that are too short to fit."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lfda.data.observations import Observations
from lfda.data.samples import Samples

_SAME = 1e-6
"""Of a curve's range: values that differ by less are one value, rounded in two ways."""
_NAMED = 5


def without_copies(samples: Samples) -> Samples:
    """Where a curve's tied rows all agree, each set becomes one row with their total weight.

    That changes no fit at any λ. But as replicates they would show that there is no noise.
    """
    t, owner = samples.t, np.zeros(1, np.intp) if samples.owner is None else samples.owner
    turns = np.diff(owner) if len(owner) > 1 else 0
    if samples.full_weights or np.all(np.where(turns, turns > 0, t[1:] > t[:-1])):
        return samples
    if len(owner) == 1 and np.diff(np.sort(t)).all():
        return samples
    owner = np.broadcast_to(owner, t.shape)
    order = np.lexsort((t, owner))
    opens = np.append(True, (np.diff(t[order]) > 0) | (np.diff(owner[order]) > 0))
    if opens.all():
        return samples
    starts, run = np.flatnonzero(opens), np.cumsum(opens) - 1
    real = ~samples.missing[order]
    y, firsts = (
        np.where(real, samples.y[order], np.nan),
        np.searchsorted(owner[order], range(owner.max() + 1)),
    )
    differs = _ranges(y, starts) > _SAME * _ranges(y, firsts)[owner[order[starts]]]
    for values in samples.by_row.values():
        differs |= _ranges(values[order], starts).any(axis=1, keepdims=True)
    agrees = ~np.logical_or.reduceat(differs, run[firsts])[owner[order]]
    before = np.cumsum(real, axis=0) - real
    copy = agrees & real & (before > before[starts][run])
    if not copy.any():
        return samples
    given = real * (1.0 if samples.w is None else samples.w.reshape(len(t), -1)[order])
    merged = np.empty(given.shape)
    merged[order] = np.where(agrees, np.add.reduceat(given, starts)[run] * real * ~copy, given)
    own = not (merged == merged[:, :1]).all()
    return replace(samples, w=merged if own else merged[:, 0], own_weights=own)


def _ranges(values: Any, starts: Any) -> Any:
    return np.fmax.reduceat(values, starts) - np.fmin.reduceat(values, starts)


def long_enough(batches: list[Observations], least: int) -> list[Observations]:
    """The curves that have data at this many distinct times."""
    kept = []
    for batch in batches:
        if batch.spacing.fewest_distinct >= least:
            kept.append(batch)
        elif (enough := batch.spacing.distinct >= least).any():
            kept.append(batch.only(np.flatnonzero(enough)))
    return kept


def left_out(samples: Samples, batches: list[Observations]) -> list[int]:
    if sum(len(batch.curves) for batch in batches) == samples.count:
        return []
    held = {curve for batch in batches for curve in batch.curves.tolist()}
    return sorted(set(range(samples.first, samples.first + samples.count)) - held)


def warn_of_short(names: Sequence[Any], least: int) -> None:
    listed = ", ".join(map(repr, names[:_NAMED]))
    more = f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
    has = f"curves {listed}{more} have" if names[1:] else f"curve {listed} has"
    lack = f"data at fewer than {least} times, which this model needs" if least > 1 else "no data"
    warnings.warn(f"{has} {lack}; the results there are NaN", stacklevel=5)
