"""The final fit: with the equations held exactly, unless the data call for a finite λ."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.estimation.odes.continuation import ROUGH, searched
from lfda.estimation.odes.diagnosis import ENOUGH, is_noise, is_rigid, with_own_noise
from lfda.estimation.odes.guesses import Guesser
from lfda.estimation.odes.meshing import finished, with_all_data
from lfda.estimation.odes.newton import DivergedError, Guess
from lfda.estimation.odes.symmetries import in_usual_order
from lfda.estimation.odes.tuning import Tuner
from lfda.model.experiments import Experiment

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
    telling = [j for j in weighed if sum((one.states == j).sum() for one in experiments) > ENOUGH]
    tuner = Tuner(wishes.sigma, np.flatnonzero(free).tolist(), telling[1:])
    if system.is_linear and not system.parameters:
        stages = [next(iter(guesser)).changed(lams=ones * np.inf)]
    elif not (stages := searched(guesser, np.isinf(wishes.lams) & (wishes.lams != np.inf).any())):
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
            rigid = replace(tuner, equations=[]).tuned(near(lams).converged(ROUGH)[0])
        else:
            found = finished(with_own_noise(near(lams), weighed))
            rigid = found if is_rigid(found) else None
    if rigid is None and not free.any():
        raise DivergedError
    bases, bar = [], np.inf
    if rigid:
        if not free.any() or rigid.meets_the_data:
            return Found(rigid, tuner, rigid, swaps)
        bases, bar, weights = [rigid], tuner.deviance(rigid) - _PRICE_OF_A_LAM, rigid.weights
    if not (rigid and is_noise(rigid)):  # then it may be far from any fit at a finite λ
        bases.append(near(np.where(free, stages[0].changed(weights=weights).units, lams)))
    (value, lams), base = min(
        ((tuner.scanned(one), one) for one in bases), key=lambda pair: pair[0][0]
    )
    if value < bar:
        with suppress(DivergedError):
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
    guess = tuner.tuned(start.converged(ROUGH, most=20)[0])
    for j in tuner.equations:
        tight = guess.changed(lams=np.where(np.arange(len(guess.lams)) == j, np.inf, guess.lams))
        if tuner.deviance(tight) < tuner.deviance(guess) + 1:
            with suppress(DivergedError):
                guess = tuner.tuned(tight.mended())
    factor = np.exp(-np.log(guess.weights[weighed]).mean()) if weighed else 1
    return guess.changed(weights=guess.weights * factor, lams=guess.lams * factor)
