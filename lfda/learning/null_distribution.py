"""Two statistics of departure from the null space, for the data and for simulations of the model.

Under the model neither depends on σ or on the null-space coefficients, so simulating them from pure
noise gives an exact p-value. One is the restricted likelihood ratio for λ = ∞. It is blind to
fast departures, which it takes for noise; so the other is Fisher's g, the share of the residuals in
their strongest frequency.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.errors import DataError
from lfda.estimation.lam_search import FAR
from lfda.model.cases import Case
from lfda.progress import counted
from lfda.solvers.contract import null_fit

_CELLS = 2_000_000


def simulated_test(
    cases: Sequence[Case],
    correlations: Sequence[Array],
    count: int,
    rng: np.random.Generator,
    progress: bool,
) -> tuple[float, float]:
    """The data's likelihood ratio, and the p-value of the two statistics together."""
    if any(case.n() <= case.problem.nullity + 1 for case in cases):
        raise DataError("there are too few points beyond the null space's dimension to test it")
    if not any(len(case.misfits) for case in cases):
        return 0.0, 1.0
    # The data come first, and share one lattice of λ and of correlations with the simulations.
    reach = np.array([case.problem.reach for case in cases])
    rhos = np.append(np.linspace(reach.min() - 2, reach.max() + 3, 23), FAR)[None]
    links = np.tanh(correlations[0]) if correlations else [np.empty(0)]
    reml, peaks = np.zeros((len(links), count + 1, rhos.size)), np.zeros(count + 1)
    for case in cases:
        settings = (replace(case.settings, correlation=np.reshape(one, (-1, 1))) for one in links)
        problems = [case.model.problem(case.observed, one) for one in settings]
        for rows, y in _draws(case, count, rng, progress):
            shape = -1, len(case.misfits)
            peaks[rows] += _strongest_shares(replace(case, data=y)).reshape(shape).sum(axis=1)
            for table, problem in zip(reml, problems, strict=True):
                drawn = replace(case, problem=problem, data=y)
                values = drawn.reml(*drawn.scores(rhos, drawn.curves))
                table[rows] += values.reshape(*shape, rhos.size).sum(axis=1)
    ratios = reml[:, :, -1].min(axis=0) - reml.min(axis=(0, 2))
    ranks = np.minimum(_rank_from_top(ratios), 2 * _rank_from_top(peaks) - 1)
    return float(ratios[0]), float(np.mean(ranks <= ranks[0]))


def _draws(
    case: Case, count: int, rng: np.random.Generator, shown: bool
) -> Iterator[tuple[slice, Array]]:
    """The data, then blocks of simulations. A curve that lies in the null space has no say."""
    y = case.y[:, case.misfits]
    if y.size == 0:
        return
    yield slice(0, 1), y
    size = max(1, _CELLS // y.size)
    for start in counted(range(0, count, size), "Simulating", shown):
        number = min(size, count - start)
        white = rng.standard_normal((len(y), number * y.shape[1]))
        yield slice(start + 1, start + 1 + number), case.problem.noise.colour(white)


def _strongest_shares(case: Case) -> Array:
    t, n = case.observed.t, len(case.y)
    null = null_fit(case.problem, case.y).fitted
    residuals = case.problem.noise.whiten(case.y - null)
    residuals /= np.linalg.norm(residuals, axis=0)
    # Short series can afford the finer bins that uneven times need.
    width = (t[-1] - t[0]) / (n - 1) / (3 if n < 5000 else 1)
    bins = np.rint((t - t[0]) / width).astype(np.intp)
    binned = scipy.sparse.csr_array((np.ones(n), (bins, np.arange(n)))) @ residuals
    size = scipy.fft.next_fast_len(2 * len(binned), real=True)
    return np.asarray(
        np.abs(scipy.fft.rfft(binned.T.astype(np.float32, "C"), size)).max(axis=1) ** 2
    )


def _rank_from_top(values: Array) -> Array:
    return np.asarray(len(values) - np.searchsorted(np.sort(values), values - 1e-9))
