"""How far a fit's whitened residuals are from looking like noise."""

from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from lfda.data.observations import Observations
from lfda.data.values import Array, Indices
from lfda.jit.caching import jit_in_place

DF_PRICE = 0.5
"""The squared error, in σ², that following a cycle must save for each df that it adds."""

_DF_PER_CYCLE = 2.8
"""A fit with this many passes about three quarters of a wave."""
_CHANCE = 4.0
"""Beyond 2 ln n, what the best of all the features gains on pure noise about one time in ten."""
_SPENT = 4
"""The df that a feature and a low trend take from the residuals."""
_HIGHEST_ORDER, _VANISHING, _FEW = 7, 0.02, 500
_FEW_BINS = 2**15
_LAGS, _LEVEL = 8, 0.75
_FILLED = 0.62
"""The share of the Fourier transform's length that the data's range takes."""


class Pattern(NamedTuple):
    lag: Array
    """The correlation of neighbours."""
    oddity: Array
    """What one more feature would gain in −2 ln likelihood, beyond chance: the best sine wave, or
    the best raised stretch of any width."""
    cycle_df: Array
    """What it takes to follow the sine wave that is most worth it."""
    cycle_squares: Array
    """The squares of that wave, beyond chance, in units of the variance that it leaves."""


def pattern(white: Array, observed: Observations) -> Pattern:
    """Of residuals in order of time."""
    times = observed.times
    folded: Any = False
    if not observed.in_order:
        folded = (np.diff(times, axis=0) < 0).any(axis=0)
        times = np.take_along_axis(times, observed.time_order, 0)
    n, count = observed.n, white.shape[1]
    sizes = 2 ** (np.frexp(n)[1].astype(np.intp) + 1)  # each curve's own, as if it were alone
    binned, found = np.zeros((count, sizes.max()), np.float32), np.empty((5, count))
    columns = np.ascontiguousarray(white.T), np.ascontiguousarray(times.T)
    _scan(*columns, n, sizes, np.empty(len(white) + 1), binned, found)
    chance, spare = 2 * np.log(n) + _CHANCE + np.zeros(count), np.maximum(n - _SPENT, 0)
    for size in (different := set(sizes.tolist())):
        own = sizes == size if len(different) > 1 else slice(None)
        found[2:, own] = _waves(binned[own, :size], chance[own])
    stretch, (wave, cycle) = found[1], np.minimum(found[2:4] / n, 0.95)
    oddity = -spare * np.log1p(-np.clip(stretch, wave, 0.95)) - chance
    needed = found[4] * np.logical_not(folded)  # a period forbids most waves
    return Pattern(found[0], np.maximum(oddity, 0), needed, spare * cycle / (1 - cycle) - chance)


def _waves(binned: Array, chance: Array) -> Array:
    """The squares of the strongest wave; then the squares and df of that most worth following."""
    rfft = (np.fft if binned.size < _FEW_BINS else scipy.fft).rfft  # quicker, but slow to load
    heights, found = np.abs(rfft(binned)), np.zeros((3, len(binned)))
    found[0] = 2 * heights.max(axis=1) ** 2
    if len(rows := (found[0] > chance / 2).nonzero()[0]):
        squares = 2 * heights[rows] ** 2
        df = np.arange(heights.shape[1], dtype=np.float32) * (_FILLED * _DF_PER_CYCLE)
        strong = squares >= np.minimum(chance[rows], found[0, rows] * 0.999)[:, None]
        best = np.where(strong, squares - DF_PRICE * df, -np.inf).argmax(axis=1)
        found[1:, rows] = squares[np.arange(len(rows)), best], df[best]
    return found


@jit_in_place
def _scan(
    white: Array, times: Array, n: Indices, sizes: Indices, sums: Array, binned: Array, found: Array
) -> None:
    """For each curve: its lag, the share of its squares in the best stretch, and its bins."""
    for curve in range(len(white)):
        count, own = n[curve % len(n)], curve % len(times)
        squares, products, before, best = 1e-300, 0.0, 0.0, 0.0
        sums[0] = 0.0
        for i in range(count):
            value = white[curve, i]
            squares, products, before = squares + value * value, products + value * before, value
            sums[i + 1] = sums[i] + value
        width = 1
        while 2 * width <= count:
            most = 0.0
            for start in range(0, count - width + 1, (width + 3) // 4):
                most = max(most, abs(sums[start + width] - sums[start]))
            best, width = max(best, most * most / width), 2 * width
        found[0, curve], found[1, curve] = products / squares, best / squares
        rate = _FILLED * sizes[curve % len(n)] / (times[own, count - 1] - times[own, 0] + 1e-300)
        scale = squares**-0.5
        for i in range(count):
            place = (times[own, i] - times[own, 0]) * rate
            cell = int(place)
            binned[curve, cell] += (cell + 1 - place) * scale * white[curve, i]
            binned[curve, cell + 1] += (place - cell) * scale * white[curve, i]


def swell(residuals: Array, observed: Observations) -> Array:
    """The most that three neighbours all stand off on one side, in robust standard deviations.
    Whitening hides a smooth peak that correlated errors have explained away; this does not."""
    own = residuals * np.sqrt(observed.weights)
    sizes = np.sort(np.abs(own), axis=0)[len(own) - 1 - observed.n // 2, np.arange(own.shape[1])]
    runs = own[:-2], own[1:-1], own[2:]
    most = np.maximum(np.minimum.reduce(runs), -np.maximum.reduce(runs)).max(axis=0)
    return np.asarray(most / (1.4826 * sizes + 1e-300))


def lacks_noise(observed: Observations) -> Any:
    """Do differences of a high order all but vanish? Noise would keep them up."""
    orders, found = np.minimum(observed.n - 3, _HIGHEST_ORDER), np.zeros(len(observed.curves), bool)
    for order in np.unique(orders[(orders > 3) & (observed.n <= _FEW)]).tolist():
        vanish = _differences(observed, order) < _VANISHING**2 * _differences(observed, 2)
        found |= vanish & (orders == order) & (observed.n <= _FEW)
    return found


def log_noise_floor(observed: Observations) -> Array:
    """ln of the noise's variance, where differences of a high order level off at it; else −∞."""
    lower, higher = (
        _differences(observed, order) for order in (_HIGHEST_ORDER - 2, _HIGHEST_ORDER)
    )
    return np.where(higher > _LEVEL * lower, np.log(higher + 1e-300), -np.inf)


def _differences(observed: Observations, order: int) -> Array:
    """The mean square of divided differences, scaled to keep σ². NaN for ties."""
    t, y, w = (
        sliding_window_view(one, order + 1, axis=0)[:: len(one) // (4 * _FEW) + 1]
        for one in (observed.phases, observed.y, observed.weights)
    )
    real = (w > 0).all(axis=2)
    with np.errstate(all="ignore"):
        gaps = (t[..., None] - t[..., None, :]) / (t[..., -1] - t[..., 0])[..., None, None]
        shares = 1 / (gaps + np.eye(order + 1)).prod(axis=3)
        squares = (shares * y).sum(axis=2) ** 2 / (shares**2 / w).sum(axis=2)
        return np.asarray(np.where(real, squares, 0).sum(axis=0) / real.sum(axis=0))


def lost_to_smoothing(df: Array, n: Any) -> Array:
    """What a fit takes from its residuals' correlation, at lags short beside its own scale."""
    return np.asarray(1.4 * df / n)


def memory(white: Array, n: Indices, df: Array) -> Array:
    """The variance of a local mean of whitened residuals, over what white noise would give.

    It exceeds 1 where the errors remember longer than their model, as AR(1) plus white noise does.
    """
    total, squares = np.ones(white.shape[1]), np.einsum("ij,ij->j", white, white) + 1e-300
    for lag in range(1, min(_LAGS + 1, len(white))):
        found = np.einsum("ij,ij->j", white[lag:], white[:-lag]) / squares + lost_to_smoothing(
            df, n
        )
        total += 2 * found * (2 * lag * df < n)
    return total
