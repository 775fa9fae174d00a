"""What an operator's null space and its parameters cost, where operators are compared."""

import math
from collections.abc import Sequence

import numpy as np

from lfda.data.observations import Observations


class Charges:
    """What turns a deviance into a score that compares operators with different null spaces.

    The contrasts leave out as many of the n values as the null space has dimensions. Those get
    normal densities: two on the scale of the data's spread, and any more on the scale of their
    spread about a line. So every score is −2 ln of a density of all n values. A parameter costs
    ln n, and a frequency, which is sought among some n candidates, twice that.
    """

    def __init__(self, groups: Sequence[Observations]) -> None:
        self.groups = groups
        self.spreads = [_log_spreads(group) for group in groups]

    def __call__(self, nullities: Sequence[int], parameters: int, frequencies: int) -> float:
        total = (parameters + frequencies) * math.log(max(len(group.t) for group in self.groups))
        total += parameters * math.log(sum(len(group.curves) for group in self.groups))
        for group, nullity, spreads in zip(self.groups, nullities, self.spreads, strict=True):
            n, k = group.y.shape
            for count, spread in zip((min(nullity, 2), max(nullity - 2, 0)), spreads, strict=True):
                total += count * (spread - k * math.log(max(count, 1)))
            total += k * (
                n * (1 + math.log(2 * math.pi)) - (n - nullity) * math.log(max(n - nullity, 1))
            )
        return total


def _log_spreads(group: Observations) -> list[float]:
    """ln of the sums of squares about the mean and about a line, summed over the curves."""
    w = group.w
    y, t = (values - w @ values / w.sum() for values in (group.y, group.t))
    about_line = y - np.outer(t, w * t @ y / (w @ t**2 or 1))
    floor = 1e-23 * (w @ y**2) + 1e-29 * (w @ group.y**2) + 1e-300
    return [float(np.log(np.maximum(w @ rest**2, floor)).sum()) for rest in (y, about_line)]
