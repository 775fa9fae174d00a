"""How the times of each design are spread, found in one compiled pass."""

from typing import NamedTuple

import numpy as np

from lfda.data.values import Array, Indices
from lfda.jit.caching import jit_in_place

_SAMPLED = 63
_PINS, _HEAVY = 8, 100


class Spacing(NamedTuple):
    """The arrays have an entry for each design; the numbers are extremes over them all."""

    n: Indices
    distinct: Indices
    """How many different functionals are observed."""
    mean_weight: Array
    """A few huge weights, which pin the curve and do not set its scale, count as merely large."""
    span: Array
    gap: Array
    """About the median gap between distinct times; 0 if there is none."""
    start: float
    end: float
    longest_span: float
    narrowest_gap: float
    widest_gap: float
    fewest_distinct: int


def spacing_of(t: Array, weights: Array) -> Spacing:
    counts, sizes = np.empty((2, weights.shape[1]), np.intp), np.empty((3, weights.shape[1]))
    t, weights = np.ascontiguousarray(t), np.ascontiguousarray(weights)
    extremes = _measure(t, weights, np.empty(_SAMPLED), counts, sizes)
    return Spacing(counts[0], counts[1], sizes[0], sizes[1], sizes[2], *extremes)


@jit_in_place
def _capped_total(weights: Array, largest: Array) -> float:
    largest[:] = 0.0
    for weight in weights:
        for j in range(len(largest) if weight > largest[-1] else 0):
            largest[j], weight = max(largest[j], weight), min(largest[j], weight)
    total = 0.0
    for weight in weights:
        total += min(weight, _HEAVY * largest[-1])
    return total


@jit_in_place
def _measure(
    t: Array, weights: Array, sample: Array, counts: Indices, sizes: Array
) -> tuple[float, float, float, float, float, int]:
    rows, designs = weights.shape
    start, end, longest, narrowest, widest, fewest = np.inf, -np.inf, 0.0, np.inf, 0.0, rows
    distinct, span, gap = 0, 0.0, 0.0
    for design in range(designs):
        n, total, heaviest = 0, 0.0, 0.0
        for i in range(rows):
            n += weights[i, design] > 0
            total, heaviest = total + weights[i, design], max(heaviest, weights[i, design])
        if heaviest * (_PINS + 1) > total:
            total = _capped_total(weights[:, design], sample[: min(_PINS, n // 3) + 1])
        if design < t.shape[1] and n > 0:
            distinct, span, kept = 1, t[n - 1, design] - t[0, design], 0
            for i in range(1, n):
                step = t[i, design] - t[i - 1, design]
                distinct += step > 0
                narrowest, widest = min(narrowest, step), max(widest, step)
            for i in range(1, n, n // len(sample) + 1):
                place, step = kept, t[i, design] - t[i - 1, design]
                if step > 0:  # an insertion sort
                    while place and sample[place - 1] > step:
                        sample[place] = sample[place - 1]
                        place -= 1
                    sample[place] = step
                    kept += 1
            gap = sample[kept // 2] if kept else span / distinct
            start, end = min(start, t[0, design]), max(end, t[n - 1, design])
        counts[0, design], counts[1, design] = n, min(n, distinct)
        sizes[0, design], sizes[1, design], sizes[2, design] = total / n, span, gap
        longest, fewest = max(longest, span), min(fewest, min(n, distinct))
    return start, end, longest, narrowest, widest, fewest
