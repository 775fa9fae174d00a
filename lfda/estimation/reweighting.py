"""The one loop behind every loss.

Each round estimates the settings from working data, as if the loss were squared error, then
minimises the loss itself at those settings by Newton's method, then renews the loss's scales.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array, Indices
from lfda.errors import DataError, Option, blame
from lfda.estimation.parts import Part
from lfda.estimation.working import FAINT, Fits, Working, started
from lfda.model.losses import Loss
from lfda.model.settings import CRITERIA

Estimator = Callable[[Observations], list[Part]]
Refit = Callable[[Part, Observations], list[Part]]
"""With a part's settings, for other data of its curves."""

_ROUNDS, _STEPS, _HALVINGS = 8, 150, 40
_SETTLED, _ROUGHLY, _EXACTLY = 0.1, 0.1, 1e-5
"""Changes in the fit, in standard errors: between rounds, within one, and at the end."""
_LARGEST_LINK = 250
_SHARPER, _BUSY = 30, 0.3


def reweighted(
    loss: Loss,
    raw: Observations,
    estimate: Estimator,
    refit: Refit,
    smooth_mean: Callable[[Observations], Array],
) -> list[Part]:
    """Parts that hold working data, whose fit by squared error is the loss's minimiser. Each curve
    stops when it has settled, so it gets what it would alone."""
    done: list[Part] = []
    working, x = started(loss, raw)
    for turn in range(_ROUNDS):
        parts = estimate(working.data(x, working.information(x)).compacted())
        new, (df, settled) = x.copy(), np.zeros((2, x.shape[1]))
        for part in parts:
            own = np.searchsorted(working.raw.curves, part.observed.curves)
            some = working.only(own)
            old = x[: len(some.raw.y), own]
            found, pull = _descend(some, _Solver(part, refit), old, None, _ROUGHLY)
            new[: len(found), own] = found
            df[own] = _rough_df(part)
            moved = _size(some, found, old) / np.sqrt(df[own])
            settled[own] = ends = ((moved < _SETTLED) & (turn > 0)) | (turn == _ROUNDS - 1)
            if ends.any():
                done += _finished(some, part, refit, found, pull, np.flatnonzero(ends))
        if not len(rest := np.flatnonzero(settled == 0)):
            break
        working = working.only(rest)
        x = new[: len(working.raw.y), rest]
        working, x = working.renewed(
            x, df[rest], Fits(partial(_left_out, parts, refit), smooth_mean)
        )
    return done


def _rough_df(part: Part) -> Array:
    sought = part.settings.criterion in CRITERIA
    return np.asarray(np.maximum(part.nullity + part.choice.df if sought else part.df, 1))


def _finished(
    working: Working, part: Part, refit: Refit, x: Array, pull: Array, curves: Indices
) -> list[Part]:
    some = working.only(curves)
    x, pull = (own[: len(some.raw.y), curves] for own in (x, pull))
    x, _ = _descend(some, _Solver(part, refit), x, pull, _EXACTLY)
    return refit(part, some.data(x, some.information(x)).compacted())


class _Solver:
    """Fits by squared error at a part's settings, but with independent errors. Correlated ones are
    worth fewer, so λ grows to smooth as much."""

    def __init__(self, part: Part, refit: Refit, sharper: bool = False) -> None:
        rho = float(part.settings.correlation.sum())
        lams = part.lams
        if sharper:  # but not so far that it could follow two wild neighbours
            lams = part.sharper_lams(
                np.clip((_BUSY * part.observed.n / _rough_df(part)) ** 4, 1, _SHARPER)
            )
        lams = lams * (1 + rho) / (1 - rho)
        settings = replace(part.settings, correlation=np.empty((0, 1)), open_noise=False)
        self.part, self.refit = (
            replace(part, settings=settings, choice=part.choice._replace(lam=lams)),
            refit,
        )

    def __call__(self, data: Observations) -> Array:
        return gathered(self.refit(self.part, data), data, lambda part: part.fitted)


def gathered(parts: list[Part], data: Observations, read: Callable[[Part], Array]) -> Array:
    if len(parts) == 1 and parts[0].observed.y.shape == data.y.shape:
        return read(parts[0])
    table = np.ones(data.y.shape)
    for part in parts:
        table[: len(part.observed.y), np.searchsorted(data.curves, part.observed.curves)] = read(
            part
        )
    return table


def _left_out(
    parts: list[Part], refit: Refit, data: Observations, sharper: bool
) -> tuple[Array, Array]:
    fits = [
        one
        for part, own in _shares(parts, data)
        for one in refit(_Solver(part, refit, sharper).part, own)
    ]
    residuals, slack = (gathered(fits, data, attrgetter(name)) for name in ("residuals", "slack"))
    slack = np.clip(slack, 1e-200, 1)
    return data.y - residuals / slack, (1 - slack) / slack / np.where(data.weights, data.weights, 1)


def _shares(parts: list[Part], data: Observations) -> Iterator[tuple[Part, Observations]]:
    for part in parts:
        if len(own := np.flatnonzero(np.isin(data.curves, part.observed.curves))):
            yield part, data if len(own) == len(data.curves) else data.only(own)


def _size(working: Working, x: Array, other: Array) -> Array:
    """The distance between two fits, in units of the noise; 0 if it is rounding."""
    weights, score = working.information(x), working.score(x)
    noise = (score**2 / np.where(weights, weights, 1)).sum(axis=0) / working.raw.n
    squares = (weights * (x - other) ** 2).sum(axis=0)
    rounding = 1e-20 * (weights * x**2).sum(axis=0)
    return np.sqrt(
        np.maximum(squares - rounding, 0)
        / (np.maximum(noise, working.loss.link is not None) + 1e-300)
    )


def _descend(
    working: Working, solve: _Solver, x: Array, pull: Array | None, tolerance: float
) -> tuple[Array, Array]:
    """Newton's method, with steps cut short where the objective would rise again.

    `pull` is half the penalty's slope at the data, which balances any fit's weighted residuals and
    is linear in the fit. So the objective's slope along a step needs no further solve.
    """
    raw, real = working.raw, working.raw.weights > 0
    open_ = np.ones(x.shape[1], bool)
    for _ in range(_STEPS):
        weights = working.curvature(x) if pull is not None else working.information(x)
        data = working.data(x, np.where(weights, weights, FAINT * raw.weights))
        target = solve(data)
        step, new_pull = real * (target - x), data.weights * (data.y - target)
        length = np.ones(x.shape[1])
        if pull is None:
            x, pull = x + step, new_pull
            continue
        first = (step * (pull - working.score(x))).sum(axis=0)
        for _ in range(_HALVINGS):
            slope = step * (pull + length * (new_pull - pull) - working.score(x + length * step))
            if not (long := (slope.sum(axis=0) > -first / 2) & (first < 0)).any():
                break
            length[long] /= 2
        open_ = _size(working, x, x + step) > tolerance
        x, pull = x + length * step, pull + length * (new_pull - pull)
        if working.loss.link:  # a fit that runs off has ever less weight, so its steps look small
            open_ |= np.abs(step).max(axis=0) > 0.3
            if (lost := np.abs(x * real).max(axis=0) > _LARGEST_LINK).any() and lost[open_].any():
                raise _failure(working.loss, raw.curves[lost])
        if not open_.any():
            return x, pull
    raise _failure(working.loss, raw.curves[open_])


def _failure(loss: Loss, curves: Indices) -> DataError:
    cause = {
        "poisson": "the counts may all be 0 wherever the curve is free to fall",
        "binomial": "the outcomes may be separated, so that the log odds have no finite fit",
    }.get(loss.name, "the data may be too few for so free a curve")
    error = DataError(
        f"the {loss!r} fit did not converge: {cause}. Try a larger ",
        Option("lam"),
        " or a lower order of L",
    )
    blame(error, curves)
    return error
