"""From guesses to a fit. λ rises step by step from a close fit of the data, which avoids the local
optima of shooting (Ramsay, Hooker, Campbell and Cao 2007)."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from lfda.data.values import Array
from lfda.estimation.odes.diagnosis import is_noise, is_rigid, lag_one
from lfda.estimation.odes.guesses import Guesser
from lfda.estimation.odes.meshing import refined
from lfda.estimation.odes.newton import DivergedError, Guess

_MULTIPLES = 0.1, 1, 10, 100, 1e3, 1e4, 1e6, np.inf
ROUGH, _SAME = 1e-3, 0.02
_BATCHES, _FENCE, _STEPS_IN_A_SEARCH = 12, 100, 400
_TELLING = 30
"""Residuals, with fewer of which a false optimum can pass for a good one."""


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
            guess, settled = guess.converged(ROUGH, most=20 if first or last else 10)
            if last and not (settled and is_rigid(guess)):
                return
            held = multiple > 1 and _strain(guess) < 0.03 * guess.sse + 1e-9 * guess.scale
            yield guess.changed(bounds=bounds)


def _strain(guess: Guess) -> float:
    return float(np.where(guess.lams < np.inf, guess.lams, 0) @ guess.penalties.sum(axis=0))


def _cost(stages: list[Guess]) -> float:
    return stages[-1].sse + _strain(stages[-1]) + stages[-1].rounding


def _rank(stages: list[Guess]) -> tuple[int, float]:
    """First by how far short of λ = ∞ they stopped."""
    short = 0 if np.isinf(stages[-1].lams).all() else len(_MULTIPLES) - len(stages)
    return short, float(np.log(_cost(stages)))


def searched(guesser: Guesser, exact: Any) -> list[Guess]:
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
        clean = np.isinf(best[-1].lams).all() and is_noise(best[-1])
        if agreed >= patience or (clean and (agreed or lag_one(best[-1])[1] >= _TELLING)):
            break
    return best
