"""Two statistics of departure from the null space, for the data and for simulations of the model.

Under the model neither depends on σ or on the null-space coefficients, so simulating them from pure
noise gives an exact p-value. One is the restricted likelihood ratio for λ = ∞. It is blind to
fast departures, which it takes for noise; so the other is Fisher's g, the share of the residuals in
their strongest frequency.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from lfda.errors import DataError
from lfda.progress import counted
from lfda.samples import Array, Group
from lfda.selection.criteria import Case
from lfda.smoothing.model import Model
from lfda.smoothing.request import Request
from lfda.smoothing.run import checked_case
from lfda.smoothing.tuning import Knobs
from lfda.solvers.contract import null_fit

_CELLS = 2_000_000


def simulated_test(
    request: Request, tested: Sequence[tuple[Model, Group]], count: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The data's likelihood ratio, and the p-value of the two statistics together."""
    cases = [checked_case(request, model, group) for model, group in tested]
    if any(case.problem.n <= case.problem.nullity + 1 for case in cases):
        raise DataError("there are too few points beyond the null space's dimension to test it")
    if not any(len(case.misfits) for case in cases):
        return 0.0, 1.0
    # The data come first, and share one lattice of λ and of correlations with the simulations.
    reach = np.array([case.problem.reach for case in cases])
    rhos = np.append(np.linspace(reach.min() - 2, reach.max() + 3, 23), 700)
    knobs = Knobs.of(request, tested[0][0], request.groups)
    settings = np.linspace(knobs.grids[0][0], 3, 21)[:, None] if knobs.grids else np.empty((1, 0))
    reml, peaks = np.zeros((len(settings), count + 1, len(rhos))), np.zeros(count + 1)
    for (model, group), case in zip(tested, cases, strict=True):
        problems = [knobs.set(model, setting).problem(group) for setting in settings]
        for rows, y in _draws(case, count, rng, request.progress):
            shape = -1, len(case.misfits)
            peaks[rows] += (
                _strongest_shares(Case(case.problem, group, y)).reshape(shape).sum(axis=1)
            )
            for table, problem in zip(reml, problems, strict=True):
                drawn = Case(problem, group, y)
                values = drawn.reml(*drawn.scores(rhos, np.arange(y.shape[1])))
                table[rows] += values.reshape(*shape, len(rhos)).sum(axis=1)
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
    t, n = case.group.t, len(case.y)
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
