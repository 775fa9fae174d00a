"""How far a fit's whitened residuals are from looking like noise."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lfda.data.observations import Observations
from lfda.data.values import Array, Indices
from lfda.jit.caching import jit_in_place

_CHANCE = 4.0
"""Beyond 2 ln n, what the best of all the features gains on pure noise about one time in ten."""
_SPENT = 4
"""The df that a feature and a low trend take from the residuals."""
_HIGHEST_ORDER, _VANISHING, _FEW = 7, 0.02, 500
_FILLED = 0.62
"""The share of the Fourier transform's length that the data's range takes."""


class Pattern(NamedTuple):
    lag: Array
    """The correlation of neighbours."""
    oddity: Array
    """What one more feature would gain in −2 ln likelihood, beyond chance: the best sine wave, or
    the best raised stretch of any width."""
    cycles: Array
    """How many the best sine wave has in the data's range."""
    cycle_squares: Array
    """The squares that it takes, beyond chance, in units of the variance that it leaves."""


def pattern(white: Array, observed: Observations) -> Pattern:
    """Of residuals in the order of the batch's rows."""
    white, times = np.ascontiguousarray(white), observed.times
    folded = observed.phases is not times and (np.diff(times, axis=0) < 0).any(axis=0)
    if np.any(folded):
        order = np.argsort(np.where(observed.weights[:, : times.shape[1]], times, np.inf), 0)
        white, times = np.take_along_axis(white, order, 0), np.take_along_axis(times, order, 0)
    size = 2 ** (len(white).bit_length() + 1)
    binned, found = np.zeros((white.shape[1], size), np.float32), np.empty((2, white.shape[1]))
    _scan(white, np.ascontiguousarray(times), observed.n, np.empty(len(white) + 1), binned, found)
    sizes, n = np.abs(np.fft.rfft(binned)), observed.n
    wave, chance = np.minimum(2 * sizes.max(axis=1) ** 2 / n, 0.95), 2 * np.log(n) + _CHANCE
    spare = np.maximum(n - _SPENT, 0)
    oddity = -spare * np.log1p(-np.clip(found[1], wave, 0.95)) - chance
    cycles = sizes.argmax(axis=1) * _FILLED * np.logical_not(folded)  # a period forbids most
    return Pattern(found[0], np.maximum(oddity, 0), cycles, spare * wave / (1 - wave) - chance)


@jit_in_place
def _scan(white: Array, times: Array, n: Indices, sums: Array, binned: Array, found: Array) -> None:
    """For each curve: its lag, the share of its squares in the best stretch, and its bins."""
    for curve in range(white.shape[1]):
        count, own = n[curve % len(n)], curve % times.shape[1]
        squares, products, before, best = 1e-300, 0.0, 0.0, 0.0
        sums[0] = 0.0
        for i in range(count):
            value = white[i, curve]
            squares, products, before = squares + value * value, products + value * before, value
            sums[i + 1] = sums[i] + value
        width = 1
        while 2 * width <= count:
            for start in range(0, count - width + 1, (width + 3) // 4):
                best = max(best, (sums[start + width] - sums[start]) ** 2 / width)
            width *= 2
        found[0, curve], found[1, curve] = products / squares, best / squares
        rate = _FILLED * binned.shape[1] / (times[count - 1, own] - times[0, own] + 1e-300)
        scale = squares**-0.5
        for i in range(count):
            place = (times[i, own] - times[0, own]) * rate
            cell = int(place)
            binned[curve, cell] += (cell + 1 - place) * scale * white[i, curve]
            binned[curve, cell + 1] += (place - cell) * scale * white[i, curve]


def lacks_noise(observed: Observations) -> Any:
    """Do differences of a high order all but vanish? Noise would keep them up."""
    orders, found = np.minimum(observed.n - 3, _HIGHEST_ORDER), np.zeros(len(observed.curves), bool)
    for order in np.unique(orders[(orders > 3) & (observed.n <= _FEW)]).tolist():
        vanish = _differences(observed, order) < _VANISHING**2 * _differences(observed, 2)
        found |= vanish & (orders == order) & (observed.n <= _FEW)
    return found


def _differences(observed: Observations, order: int) -> Array:
    """The mean square of divided differences, scaled to keep the size of noise. NaN for ties."""
    t, y, w = (
        sliding_window_view(one, order + 1, axis=0)
        for one in (observed.phases, observed.y, observed.weights)
    )
    real = (w > 0).all(axis=2)
    with np.errstate(all="ignore"):
        gaps = (t[..., None] - t[..., None, :]) / (t[..., -1] - t[..., 0])[..., None, None]
        shares = 1 / (gaps + np.eye(order + 1)).prod(axis=3)
        squares = (shares * y).sum(axis=2) ** 2 / (shares**2).sum(axis=2)
        return np.asarray(np.where(real, squares, 0).sum(axis=0) / real.sum(axis=0))
