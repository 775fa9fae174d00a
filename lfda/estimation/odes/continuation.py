"""From guesses to a fit. λ rises step by step from a close fit of the data, which avoids the local
optima of shooting (Ramsay, Hooker, Campbell and Cao 2007)."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.estimation.odes.guesses import Guesser
from lfda.estimation.odes.meshing import finished, refined, with_all_data
from lfda.estimation.odes.newton import DivergedError, Guess
from lfda.estimation.odes.symmetries import in_usual_order
from lfda.estimation.odes.tuning import Tuner
from lfda.model.experiments import Experiment

_MULTIPLES = 0.1, 1, 10, 100, 1e3, 1e4, 1e6, np.inf
_ROUGH, _SAME = 1e-3, 0.02
_BATCHES, _FENCE, _STEPS_IN_A_SEARCH = 12, 100, 400
_ENOUGH = 6
"""Residual df, with fewer of which a state's noise leans on that of the rest."""
_TELLING = 30
"""Residuals, with fewer of which a false optimum can pass for a good one."""
_PRICE_OF_A_LAM = 4
"""What a finite λ must gain in deviance. Under true equations it seldom does."""


@dataclass(frozen=True)
class Wishes:
    lams: Array
    """NaN where one is to be chosen."""
    own_noise: bool
    sigma: float | None
    bounds: Array


@dataclass(frozen=True)
class Found:
    guess: Guess
    tuner: Tuner
    rigid: Guess | None
    """The fit with all the chosen λ at ∞, if there is one."""
    swaps: list[tuple[str, str]]


def _resized(guess: Guess, observed: list[int]) -> Guess:
    """With hidden states at their present sizes, so that to shrink one eases no equation."""
    dynamics, sizes = guess.experiments[0].dynamics, guess.sizes.copy()
    now = np.sqrt(np.mean([np.mean(path.states**2, axis=0) for path in guess.paths], axis=0))
    for state in np.setdiff1d(range(len(dynamics.firsts)), observed):
        first = dynamics.firsts[state]
        sizes[first : dynamics.tops[state] + 1] *= np.clip(now[first] / sizes[first], 0.03, 30)
    return guess.changed(sizes=sizes)


def _rising(guess: Guess, observed: list[int], exact: Array, fenced: bool) -> Iterator[Guess]:
    """It skips to λ = ∞ once the equations all but hold, and stops if they cannot be made to. Until
    then `fenced` parameters keep their signs, and stay within reach of their sizes."""
    held, bounds = False, guess.bounds
    fence = np.sort(guess.parameters[:, None] * [1 / _FENCE, _FENCE]).T.clip(*bounds.T).T
    with suppress(DivergedError):
        for multiple in _MULTIPLES:
            if held and multiple < np.inf:
                continue
            first, last = multiple == _MULTIPLES[0], multiple == np.inf
            guess = guess if first else _resized(guess, observed)
            lams = np.where(exact, np.inf, multiple * guess.units)
            guess = guess.changed(lams=lams, bounds=fence if fenced and not last else bounds)
            if first:
                guess = guess.mended()
            elif multiple >= 10:
                guess = refined(guess, 0.03, 3, _STEPS_IN_A_SEARCH)
            guess, settled = guess.converged(_ROUGH, most=20 if first or last else 10)
            if last and not (settled and is_rigid(guess)):
                return
            held = multiple > 1 and _strain(guess) < 0.03 * guess.sse + 1e-9 * guess.scale
            yield guess.changed(bounds=bounds)


def is_rigid(guess: Guess) -> bool:
    """Near a pole, or through a vast gain, even the stand-in for λ = ∞ lets curves follow noise."""
    pairs = zip(guess.experiments, leverages(guess), strict=True)
    df = sum(own[one.is_data].sum() for one, own in pairs)
    return bool(df < guess.d * len(guess.paths) + len(guess.parameters) + 0.5)


def _strain(guess: Guess) -> float:
    return float(np.where(guess.lams < np.inf, guess.lams, 0) @ guess.penalties.sum(axis=0))


def _cost(stages: list[Guess]) -> float:
    return stages[-1].sse + _strain(stages[-1]) + stages[-1].rounding


def _rank(stages: list[Guess]) -> tuple[int, float]:
    """First by how far short of λ = ∞ they stopped."""
    short = 0 if np.isinf(stages[-1].lams).all() else len(_MULTIPLES) - len(stages)
    return short, float(np.log(_cost(stages)))


def _searched(guesser: Guesser, exact: Any) -> list[Guess]:
    """The stages of the best start. Starts come in batches, of which the best after a few stages
    goes on. The search ends when the residuals look like noise; or, if every state is observed,
    when three batches have agreed."""
    guesses, hidden = iter(guesser), ~np.isin(range(len(exact)), guesser.observed)
    batch, trial, patience = (3, 3, _BATCHES) if hidden.any() else (2, 2, 2)
    best: list[Guess] = []
    agreed = 0
    for turn in range(_BATCHES):
        # With an equation of its own to ease, a hidden state can shrink as its gain grows; but an
        # exact one may find no solution from a poor start. So they take turns.
        how = (
            guesser.observed,
            exact | hidden * (turn % 2 == 0),
            bool(hidden.any()) and turn % 4 < 3,
        )
        runs = [_rising(one, *how) for one in islice(guesses, batch)]
        begun = [(stages, run) for run in runs if len(stages := list(islice(run, trial))) == trial]
        if not begun:
            continue
        stages, run = min(begun, key=lambda pair: _cost(pair[0]))
        stages += run
        same = bool(best) and _rank(stages)[0] == _rank(best)[0]
        if same and abs(_rank(stages)[1] - _rank(best)[1]) < _SAME:
            agreed += 1
        elif not best or _rank(stages) < _rank(best):
            best, agreed = stages, 0
        clean = np.isinf(best[-1].lams).all() and _is_noise(best[-1])
        if agreed >= patience or (clean and (agreed or lag_one(best[-1])[1] >= _TELLING)):
            break
    return best


def _is_noise(guess: Guess) -> bool:
    """By the correlation of neighbouring residuals."""
    lag, count = lag_one(guess)
    return bool(lag < max(2.5 / np.sqrt(count), 0.05) or guess.sse < 1e-8 * guess.scale)


def lag_one(guess: Guess) -> tuple[float, int]:
    """The correlation of neighbouring residuals, and the number of pairs."""
    total, count = 0.0, 1
    for one, seen, misfit in zip(guess.experiments, guess.seen, guess.misfits, strict=True):
        for own in ((np.sqrt(seen.w) * misfit)[one.states == state] for state in one.curves):
            total, count = total + own[1:] @ own[:-1], count + len(own) - 1
    return float(total / (guess.sse + 1e6 * guess.rounding)), count


def leverages(guess: Guess) -> list[Array]:
    found = []
    for sweep, root in zip(guess.sweeps, guess.roots(), strict=True):
        loads = np.pad(sweep.seen.rows, ((0, 0), (0, len(root))))
        found.append(sweep.seen.w * sweep.variances(sweep.at_data, loads, root))
    return found


def _with_own_noise(guess: Guess, observed: list[int]) -> Guess:
    """These states are weighted by the inverses of their variances, with a mean ln weight of 0."""
    guess = guess.converged(1e-5)[0] if observed else guess
    states = np.concatenate([one.states for one in guess.experiments])
    given = np.concatenate([one.seen.w for one in guess.experiments])
    for _ in range(8 * bool(observed)):
        squares, slack = (
            given * np.concatenate(guess.misfits) ** 2,
            1 - np.concatenate(leverages(guess)),
        )
        sums, spare = np.array(
            [[one[states == j].sum() for j in observed] for one in (squares, slack)]
        )
        sizes = guess.sizes[guess.experiments[0].dynamics.firsts[observed]] ** 2
        usual = sizes * (sums / sizes).sum() / max(spare.sum(), 1)
        lent = np.maximum(_ENOUGH - spare, 0)
        logs = -np.log((sums + lent * usual) / (spare + lent) + 1e-16 * sizes * given.mean())
        weights = np.ones(len(guess.weights))
        weights[observed] = np.exp(logs - logs.mean())
        settled = np.abs(np.log(weights / guess.weights)).max() < 0.02
        guess = guess.changed(weights=weights).converged(1e-5)[0]
        if settled:
            break
    return guess


def fitted(experiments: Sequence[Experiment], wishes: Wishes) -> Found:
    try:
        with np.errstate(all="ignore"):
            return _fitted(list(experiments), wishes)
    except DivergedError:
        raise DataError(
            "the fit of these equations did not converge. Check them and their units, give or "
            "change the ",
            Option("bounds"),
            ", or give a smaller ",
            Option("lam"),
        ) from None


def _fitted(experiments: list[Experiment], wishes: Wishes) -> Found:
    guesser, free = Guesser(experiments, wishes.bounds), np.isnan(wishes.lams)
    system, observed, ones = guesser.dynamics.system, guesser.observed, np.ones(len(free))
    weighed = observed * (wishes.own_noise and len(observed) > 1)
    telling = [j for j in weighed if sum((one.states == j).sum() for one in experiments) > _ENOUGH]
    tuner = Tuner(wishes.sigma, np.flatnonzero(free).tolist(), telling[1:])
    if system.is_linear and not system.parameters:
        stages = [next(iter(guesser)).changed(lams=ones * np.inf)]
    elif not (stages := _searched(guesser, np.isinf(wishes.lams) & (wishes.lams != np.inf).any())):
        raise DivergedError
    stages, swaps = in_usual_order(stages)
    weights, lams = stages[-1].weights if weighed else ones, np.where(free, np.inf, wishes.lams)

    def near(lams: Array) -> Guess:
        """The stage that is nearest to these λ, moved to them."""
        wanted = _tightness(stages[0].changed(lams=lams, weights=weights))
        nearest = min(stages, key=lambda stage: abs(_tightness(stage) - wanted))
        return with_all_data(nearest.changed(lams=lams, weights=weights), experiments)

    rigid = None
    with suppress(DivergedError):
        if np.isfinite(lams).any():
            rigid = replace(tuner, equations=[]).tuned(near(lams).converged(_ROUGH)[0])
        else:
            found = finished(_with_own_noise(near(lams), weighed))
            rigid = found if is_rigid(found) else None
    if rigid is None and not free.any():
        raise DivergedError
    bases, bar = [], np.inf
    if rigid:
        if not free.any() or rigid.sse < 1e4 * rigid.rounding:
            return Found(rigid, tuner, rigid, swaps)
        bases, bar, weights = [rigid], tuner.deviance(rigid) - _PRICE_OF_A_LAM, rigid.weights
    if not (rigid and _is_noise(rigid)):  # then it may be far from any fit at a finite λ
        bases.append(near(np.where(free, stages[0].changed(weights=weights).units, lams)))
    (value, lams), base = min(
        ((tuner.scanned(one), one) for one in bases), key=lambda pair: pair[0][0]
    )
    if value < bar:
        with suppress(*[DivergedError] * bool(rigid)):
            loose = _loosened(
                tuner, near(lams) if base is rigid else base.changed(lams=lams), weighed
            )
            if tuner.deviance(loose) < bar:
                return Found(loose, tuner, rigid, swaps)
    if rigid is None:
        raise DivergedError
    return Found(rigid, tuner, rigid, swaps)


def _tightness(guess: Guess) -> float:
    return float(np.log(np.clip((guess.lams / guess.units).min(), 1e-3, 1e7)))


def _loosened(tuner: Tuner, start: Guess, weighed: list[int]) -> Guess:
    """With a λ for each equation. One that the data do not break is held exactly."""
    guess = tuner.tuned(start.converged(_ROUGH, most=20)[0])
    for j in tuner.equations:
        tight = guess.changed(lams=np.where(np.arange(len(guess.lams)) == j, np.inf, guess.lams))
        if tuner.deviance(tight) < tuner.deviance(guess) + 1:
            with suppress(DivergedError):
                guess = tuner.tuned(tight.mended())
    factor = np.exp(-np.log(guess.weights[weighed]).mean()) if weighed else 1
    return guess.changed(weights=guess.weights * factor, lams=guess.lams * factor)
