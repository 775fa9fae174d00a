"""Each loss as working values and weights, for one batch of curves.

A loss may have scales, which are held while it is minimised and renewed between rounds.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from lfda.data.observations import Observations, of_curves
from lfda.data.values import Array, Indices
from lfda.errors import DataError, blame
from lfda.model.losses import Loss, unlinked


class Fits(NamedTuple):
    """What a loss may ask of the loop, to renew its scales."""

    left_out: Callable[[Observations, bool], tuple[Array, Array]]
    """At this λ, or a far smaller: each row's prediction from the others, and its variance."""
    smooth_mean: Callable[[Observations], Array]
    """Of positive values."""


FAINT = 1e-12
"""The share of its weight that a row keeps while it has no say."""

_WINDOW = 7
_WILD = 3.5
_TAILS, _REACHES = (1.0, 1.06), (2.0, 0.9)
"""Huber's corner, in standard deviations, by the errors' root mean square over their mean size,
which is 1 if they are normal."""
_MOST_WILD = 0.45


@dataclass(frozen=True)
class Working:
    """The fit x minimises a loss plus the penalty. Arrays have a column for each curve."""

    loss: Loss
    raw: Observations

    def score(self, x: Array) -> Array:
        """Minus half the loss's slope; for squared error, w(y − x)."""
        raise NotImplementedError

    def curvature(self, x: Array) -> Array:
        """Minus the score's slope, kept above 0."""
        raise NotImplementedError

    def information(self, x: Array) -> Array:
        """Its expectation: the working weights. It is 0 for a row that is left out."""
        return self.curvature(x)

    def renewed(self, x: Array, df: Array, fits: Fits) -> tuple["Working", Array]:
        """With new scales, and the curves to go on from."""
        return self, x

    def data(self, x: Array, weights: Array) -> Observations:
        """Squared error with these weights has the loss's slope at x."""
        real = weights > 0
        return replace(
            self.raw, y=real * (x + self.score(x) / np.where(real, weights, 1)), weights=weights
        )

    def only(self, curves: Indices) -> Self:
        if len(curves) == len(self.raw.curves):
            return self
        raw = self.raw.only(curves)
        arrays = {one.name: getattr(self, one.name) for one in fields(self)[2:]}
        return replace(
            self, raw=raw, **{k: of_curves(v[: len(raw.y)], curves) for k, v in arrays.items()}
        )


def started(loss: Loss, raw: Observations) -> tuple[Working, Array]:
    """With a first guess at the curves."""
    if loss.link:
        return _Linked(loss, raw), _linked_start(loss, raw)
    x, roots = _running_median(raw), np.sqrt(raw.weights)
    steps = np.abs(np.diff(raw.y, axis=0, prepend=raw.y[:2][-1:])) * roots
    scale = np.maximum(_quantiles(steps, raw, 0.5) / 0.954, _least_scale(raw))
    rows = np.arange(len(x))[:, None]  # near the ends, a running median lags behind a trend
    suspect = ((rows >= _WINDOW // 2) & (rows < raw.n - _WINDOW // 2)) | _abrupt(raw, 3)
    kept = _kept(suspect * np.abs(raw.y - x) * roots / scale, raw)
    first = _BeforeQuantile if loss.name == "quantile" else _Robust
    return first(loss, raw, kept, _WILD * scale / np.where(roots, roots, 1)), x


@dataclass(frozen=True)
class _Linked(Working):
    """The deviance of counts, of shares, or of squares about their variance."""

    def score(self, x: Array) -> Array:
        y, w = self.raw.y, self.raw.weights
        if self.loss.name == "binomial":  # which keeps its digits as the share nears 1
            return np.asarray(w * (y * unlinked("logit", -x) - (1 - y) * unlinked("logit", x)))
        return np.asarray(
            w
            * (
                y - unlinked("log", x)
                if self.loss.name == "poisson"
                else y * unlinked("log", -x) - 1
            )
        )

    def curvature(self, x: Array) -> Array:
        if self.loss.name == "variance":
            return np.asarray(self.raw.weights * np.maximum(self.raw.y * unlinked("log", -x), 0.05))
        own = (
            unlinked("log", x)
            if self.loss.name == "poisson"
            else unlinked("logit", x) * unlinked("logit", -x)
        )
        return np.asarray(self.raw.weights * np.maximum(own, FAINT * own.max(axis=0) + 1e-100))

    def information(self, x: Array) -> Array:
        return self.raw.weights + 0 * x if self.loss.name == "variance" else self.curvature(x)


def _linked_start(loss: Loss, raw: Observations) -> Array:
    """Each value, drawn toward the mean by as much as its own noise calls for."""
    loss.check(raw.y)
    y, w = raw.y, raw.weights
    mean = (w * y).sum(axis=0) / w.sum(axis=0)
    if loss.name == "variance":
        return np.asarray(np.log(mean + 1e-300) + 0 * y)
    if (flat := (mean == 0) | ((mean == 1) & (loss.name == "binomial"))).any():
        scale = "log mean" if loss.name == "poisson" else "log odds"
        error = DataError(f"every value is {mean[flat][0]:g}, so there is no finite {scale} to fit")
        blame(error, raw.curves[flat])
        raise error
    if loss.name == "poisson":
        return np.asarray(np.log((w * y + 1) / (w + 1 / mean)))
    prior = 1 / (mean * (1 - mean))
    return np.asarray(scipy.special.logit((w * y + prior * mean) / (w + prior)))


@dataclass(frozen=True)
class _Robust(Working):
    """Huber's loss on the rows that are `kept`: squared error up to each row's `reach`."""

    kept: Array
    reach: Array

    def score(self, x: Array) -> Array:
        return np.asarray(
            self.raw.weights * self.kept * np.clip(self.raw.y - x, -self.reach, self.reach)
        )

    def curvature(self, x: Array) -> Array:
        excess = np.abs(self.raw.y - x) / self.reach
        own = np.where(excess <= 1, 1, 0.02 / np.maximum(excess, 1))
        return np.asarray(self.raw.weights * np.maximum(self.kept * own, FAINT))

    def information(self, x: Array) -> Array:
        inside = (np.abs(self.raw.y - x) <= self.reach) * self.kept
        return np.asarray(
            self.raw.weights * self.kept * np.maximum(inside.sum(0) / self.kept.sum(0), 0.5)
        )

    def renewed(self, x: Array, df: Array, fits: Fits) -> tuple[Working, Array]:
        """A point is wild if the others predict it badly, even with far less smoothing. So a point
        at an end cannot hide by pulling the curve, and the top of a true peak is not blamed for
        the fit's own bias."""
        raw, w = self.raw, np.where(self.raw.weights, self.raw.weights, 1)
        near = x + np.clip(raw.y - x, -2 * self.reach, 2 * self.reach)
        data = replace(raw, y=near, weights=raw.weights * np.maximum(self.kept, 1e-6))
        found = (fits.left_out(data, sharper) for sharper in (False, True))
        usual, sharp = (
            np.abs(raw.y - mean) / np.sqrt(1 / w + variance) for mean, variance in found
        )
        scale = _scale(usual, self.kept, raw)
        allowance = np.maximum(usual / np.maximum(sharp, 2 * scale), 1)
        suspect = (df < raw.n / 2) | _abrupt(raw, 4.5) if (df >= raw.n / 2).any() else 1
        kept = _kept(suspect * np.minimum(usual, sharp) / scale, raw)
        moments = [(kept * np.minimum(usual, sharp) ** k).sum(axis=0) for k in range(3)]
        tails = np.sqrt(moments[0] * moments[2] * 2 / np.pi) / (moments[1] + 1e-300)
        reach = np.interp(tails, _TAILS, _REACHES) * scale
        return replace(self, kept=kept, reach=reach * allowance / np.sqrt(w)), x


def _abrupt(raw: Observations, factor: float) -> Any:
    """Is a point far from the line through its neighbours, as the others go? Precise data bend by
    more than their noise, so where a fit cannot show the noise, only such a point is wild."""
    if len(raw.y) < _WINDOW:
        return np.ones(raw.y.shape, bool)
    t, y = raw.phases, raw.y
    share = (t[1:-1] - t[:-2]) / np.maximum(t[2:] - t[:-2], 1e-300)
    bends = np.abs(y[1:-1] - y[:-2] - share * (y[2:] - y[:-2]))
    inner = np.clip(np.arange(len(y))[:, None], 1, np.maximum(raw.n - 2, 1)) - 1
    bends = np.take_along_axis(bends, inner, 0) * np.sqrt(raw.weights)
    return np.asarray(bends > factor * _quantiles(bends, raw, 0.6))


def _scale(sizes: Array, kept: Array, raw: Observations) -> Array:
    """The standard deviation, if the errors that are not large are normal."""
    scale = _quantiles(sizes, replace(raw, weights=kept), 0.5) / 0.6745
    for _ in range(2):
        small = (sizes <= 2.5 * scale) * kept
        scale = np.sqrt((small * sizes**2).sum(axis=0) / small.sum(axis=0) / 0.9112)
    return np.asarray(np.maximum(scale, _least_scale(raw)))


def _kept(sizes: Array, raw: Observations) -> Array:
    most = np.maximum(_quantiles(sizes, raw, 1 - _MOST_WILD * (raw.n >= _WINDOW)), _WILD)
    return np.asarray((sizes <= most) * (raw.weights > 0), float)


@dataclass(frozen=True)
class _Quantile(Working):
    """The check loss, over each row's `local` spread, with its corner rounded over a `width`. The
    corner is moved by a `shift` that undoes the bias of rounding. Both are in units of `sizes`."""

    local: Array
    width: Array
    shift: Array
    density: Array

    @property
    def sizes(self) -> Array:
        return np.asarray(self.local / np.sqrt(np.where(self.raw.weights, self.raw.weights, 1)))

    def _above(self, x: Array) -> Array:
        return np.asarray(
            scipy.special.expit(((self.raw.y - x) / self.sizes - self.shift) / self.width)
        )

    def score(self, x: Array) -> Array:
        return np.asarray(
            (self.raw.weights > 0) * (self.loss.level - 1 + self._above(x)) / self.sizes / 2
        )

    def curvature(self, x: Array) -> Array:
        above = self._above(x)
        return self._weights(np.maximum(above * (1 - above) / self.width, 1e-3 * self.density))

    def information(self, x: Array) -> Array:
        return self._weights(self.density)

    def _weights(self, density: Array) -> Array:
        return np.asarray((self.raw.weights > 0) * density / self.sizes**2 / 2)

    def renewed(self, x: Array, df: Array, fits: Fits) -> tuple[Working, Array]:
        raw, level, errors = self.raw, self.loss.level, (self.raw.y - x) / self.sizes
        reach = 0.8 * min(level, 1 - level)
        low, own, high, first, third = _quantiles(
            errors, raw, level - reach, level, level + reach, 0.25, 0.75
        )
        spread = np.maximum(high - low, 0.6 * (third - first))
        tied = spread <= np.maximum(1e-3 * _quantiles(np.abs(errors), raw, 0.8), _least_scale(raw))
        spread = np.where(tied, _mean(np.abs(errors), raw), spread)
        spread = spread / np.clip(2 * (1 - df / raw.n), 0.01, 1)  # a busy fit hides its errors
        width = np.maximum(0.3 * spread * np.minimum(40 * df / raw.n, 1) ** 0.2, _least_scale(raw))
        bounds = own + 12 * width * np.array([[-1], [1]])
        for _ in range(16):
            above = scipy.special.expit((errors - (centre := bounds.mean(axis=0))) / width)
            bounds = np.where(
                _mean(above, raw) > 1 - level, [centre, bounds[1]], [bounds[0], centre]
            )
        density = np.maximum(_mean(above * (1 - above), raw), 1e-3 * reach) / width
        return replace(
            self, width=width[None], shift=(centre - own)[None], density=density[None]
        ), x


@dataclass(frozen=True)
class _BeforeQuantile(_Robust):
    """A first round, whose residuals show how the spread varies and where the quantile lies."""

    def renewed(self, x: Array, df: Array, fits: Fits) -> tuple[Working, Array]:
        raw, errors = self.raw, (self.raw.y - x) * np.sqrt(self.raw.weights)
        sizes = np.abs(errors - _quantiles(errors, raw, 0.5))
        sizes = np.clip(sizes / np.maximum(_quantiles(sizes, raw, 0.9), _least_scale(raw)), 0.03, 2)
        local = fits.smooth_mean(replace(raw, y=sizes, weights=np.sign(raw.weights)))
        first = _Quantile(self.loss, raw, local / _mean(local, raw), *np.ones((3, 1, x.shape[1])))
        x = x + first.sizes * _quantiles((raw.y - x) / first.sizes, raw, self.loss.level)
        return first.renewed(x, df, fits)


def _running_median(raw: Observations) -> Array:
    width = min(_WINDOW, len(raw.y))
    starts = np.clip(np.arange(len(raw.y))[:, None] - width // 2, 0, np.maximum(raw.n - width, 0))
    windows = [
        np.take_along_axis(raw.y, np.minimum(starts + j, raw.n - 1), 0) for j in range(width)
    ]
    return np.asarray(np.sort(windows, axis=0)[width // 2])


def _quantiles(values: Array, raw: Observations, *levels: Any) -> Any:
    """Of each curve's rows that have weight; a row for each level, if there are several."""
    real = raw.weights > 0
    ordered, count = np.sort(np.where(real, values, np.inf), axis=0), real.sum(axis=0)
    shares = np.array([level + 0 * count for level in levels])
    places = np.clip(shares * count - 0.5, 0, count - 1)
    low, high = (
        np.take_along_axis(ordered, pick(places).astype(np.intp), 0) for pick in (np.floor, np.ceil)
    )
    found = low + (places % 1) * (high - low)
    return found if len(levels) > 1 else found[0]


def _mean(values: Array, raw: Observations) -> Array:
    return np.asarray((values * (raw.weights > 0)).sum(axis=0) / raw.n)


def _least_scale(raw: Observations) -> Array:
    """Below this, a residual is rounding."""
    return np.asarray(1e-9 * _quantiles(np.abs(raw.y) * np.sqrt(raw.weights), raw, 0.8) + 1e-100)
