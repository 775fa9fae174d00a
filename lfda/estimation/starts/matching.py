"""Joint starting values: fit the roots freely, then find parameters that have those roots."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.estimation.starts.anatomy import Anatomy
from lfda.estimation.starts.proposals import Proposer
from lfda.operators.numeric import Functions

_PROPOSALS = 3


def matched_values(
    anatomy: Anatomy, groups: Sequence[Observations], guesses: Array
) -> Iterator[Array]:
    """For one operator with constant coefficients. Each row of `guesses` starts a match."""
    if anatomy.forced or anatomy.constant != [True]:
        return
    (functions,) = anatomy.operators
    order = len(functions.expressions) - 1
    proposer = Proposer(groups, order)
    met = proposer.search(next(k for k, beta in enumerate(functions.expressions) if beta != 0))
    whole = (
        proposal for proposal in met if proposal.structure.order == order and proposal.residuals
    )
    for proposal in sorted(whole, key=lambda proposal: proposal.score)[:_PROPOSALS]:
        target = proposal.structure.numeric(proposal.values)
        # Each coefficient counts against the size that it would have without cancellation.
        sizes = np.poly(-np.abs(target.roots) - 1 / proposer.sampling.span)[::-1]

        wanted = target(np.zeros(()))
        best, least = guesses[0], np.inf
        for guess in guesses:
            found = scipy.optimize.least_squares(
                _mismatch,
                np.ones(len(guess)),
                x_scale="jac",
                max_nfev=40,
                args=(functions, guess, wanted, sizes),
            )
            if found.cost < least:
                best, least = found.x * guess, found.cost
            if least < 1e-10:
                break
        yield best


def _mismatch(shares: Array, betas: Functions, guess: Array, wanted: Array, sizes: Array) -> Array:
    beta = betas.bound(shares * guess).unchecked(np.zeros(()))
    with np.errstate(all="ignore"):
        gaps = np.arcsinh((beta / beta[-1] - wanted) / sizes)
    return np.asarray(np.nan_to_num(gaps, nan=50, posinf=50, neginf=-50))
