"""The test and the score of a system of equations."""

import math

import numpy as np

from lfda.data.values import Array
from lfda.errors import DataError
from lfda.estimation.odes.newton import Guess
from lfda.estimation.odes.runs import Run
from lfda.estimation.starts.charges import Charges
from lfda.model.system_request import SystemRequest
from lfda.progress import counted

_MULTIPLES = [10 ** (power / 2) for power in range(-10, 14)]
_AT_ONCE = 100


def likelihood_ratios(
    run: Run, loose: Array, count: int, rng: np.random.Generator, shown: bool
) -> Array:
    """Of a finite λ for the `loose` equations against λ = ∞: for the data, and then for simulated
    errors. The model is linearised about the fit, so neither depends on the curves or on σ."""
    rigid, spare = run.guess, run.tuner.freedom(run.guess) - len(run.names)
    if spare < 2:
        raise DataError("there are too few points beyond the states and parameters to test them")
    if rigid.meets_the_data:
        return np.zeros(count + 1)
    errors = [
        np.c_[misfit, rng.standard_normal((len(misfit), count)) / np.sqrt(seen.w)[:, None]]
        for seen, misfit in zip(rigid.seen, rigid.misfits, strict=True)
    ]

    def deviances(guess: Guess) -> Array:
        found, q = [], len(run.names)
        for first in range(0, count + 1, _AT_ONCE):
            pairs = zip(guess.sweeps, errors, strict=True)
            rows = guess.shared(
                [guess.triangle(one.rows_for(y[:, first : first + _AT_ONCE])) for one, y in pairs]
            )
            found.append((rows[q:, q:] ** 2).sum(axis=0))
        squares, sigma = np.concatenate(found), run.tuner.sigma
        if sigma:
            squares[0] /= sigma**2
        volume = guess.logdet + np.log(np.diag(guess.information)[:-1] ** 2).sum()
        return np.asarray(volume + (squares if sigma else spare * np.log(squares)))

    each = (
        rigid.changed(lams=np.where(loose, one * rigid.units, np.inf))
        for one in counted(_MULTIPLES, "Simulating", shown)
    )
    return np.asarray(np.maximum(deviances(rigid) - np.min(list(map(deviances, each)), axis=0), 0))


def score(given: SystemRequest, run: Run) -> float:
    """As `compare` has it for an operator, with the first states shared out among the curves."""
    guess, groups = run.guess, list(given.curves.values())
    n, freedom = np.array([len(one.y) for one in groups]), run.tuner.freedom(guess)
    spare, count = n * freedom / n.sum(), len(run.names) + max(np.isfinite(guess.lams).sum() - 1, 0)
    value = run.tuner.deviance(guess) + Charges(groups)((n - spare).tolist(), count, 0)
    return float(
        value + (0 if run.tuner.sigma else spare @ np.log(spare) - freedom * math.log(freedom))
    )
