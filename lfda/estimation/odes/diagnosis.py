"""What a guess's residuals and leverages say about it, and about the noise."""

import numpy as np

from lfda.data.values import Array
from lfda.estimation.odes.newton import Guess

ENOUGH = 6
"""Residual df, with fewer of which a state's noise leans on that of the rest."""


def is_rigid(guess: Guess) -> bool:
    """Near a pole, or through a vast gain, even the stand-in for λ = ∞ lets curves follow noise."""
    pairs = zip(guess.experiments, leverages(guess), strict=True)
    df = sum(own[one.is_data].sum() for one, own in pairs)
    return bool(df < guess.d * len(guess.paths) + len(guess.parameters) + 0.5)


def is_noise(guess: Guess) -> bool:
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


def with_own_noise(guess: Guess, observed: list[int]) -> Guess:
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
        lent = np.maximum(ENOUGH - spare, 0)
        logs = -np.log((sums + lent * usual) / (spare + lent) + 1e-16 * sizes * given.mean())
        weights = np.ones(len(guess.weights))
        weights[observed] = np.exp(logs - logs.mean())
        settled = np.abs(np.log(weights / guess.weights)).max() < 0.02
        guess = guess.changed(weights=weights).converged(1e-5)[0]
        if settled:
            break
    return guess
