"""Fine splines that stand in for all functions, where no chain of states can.

That is so for a periodic term in a sum, which ties together times a period apart, and for a fit on
which a shape binds. The splines have order 2m or more and a break at each distinct time, so under
D^m they hold the unconstrained minimiser exactly, unless the times are too many and are thinned.
"""

import math
from functools import lru_cache

import numpy as np

from lfda.bases.bspline import BSplineBasis
from lfda.data.observations import Observations
from lfda.data.values import Array, Indices, fold
from lfda.operators.expressions import Domain
from lfda.operators.numeric import NumericOperator
from lfda.quadrature import subdivide, within
from lfda.solvers.contract import NumericTerm, null_fit
from lfda.solvers.noise import Noise
from lfda.solvers.spans.span import BasisSpan
from lfda.solvers.statespace.exact import ExactProblem

MAX_BREAKS = 1800
_BREAKS_PER_CYCLE = 8


def stand_in(
    operator: NumericOperator,
    observed: Observations,
    domain: Domain,
    period: float | None,
    most: int,
    nu: int = 0,
    coarse: bool = False,
) -> BasisSpan:
    """With at most about `most` of the times as breaks, and a continuous derivative nu. Unless it
    is `coarse`, few times are divided further."""
    order, times = max(2 * operator.order, nu + 2), observed.times.ravel()
    least = 4 * order if coarse else max(1200 // order**2, 48)
    if operator.constant is not None:
        cycles = np.abs(operator.roots.imag).max() * (domain[1] - domain[0]) / (2 * math.pi)
        least = max(least, min(int(_BREAKS_PER_CYCLE * cycles), MAX_BREAKS // 2))
    breaks = _thinned(fold(times, domain[0], period) if period else times, domain, most)
    counts = np.ceil(np.diff(breaks) / (domain[1] - domain[0]) * least)
    counts = np.maximum(counts, 1 if coarse else min(4, 1200 // order**2 // len(breaks)))
    breaks = np.union1d(breaks, subdivide(breaks, counts))
    return spline_span(operator, tuple(breaks.tolist()), order, period)


def _thinned(times: Array, domain: Domain, most: int) -> Array:
    breaks, slack = within(times, *domain), 1e-10 * (domain[1] - domain[0])
    breaks = breaks[np.diff(breaks, prepend=-np.inf) > slack]
    chosen: Indices = np.unique(np.linspace(0, len(breaks) - 1, most).round().astype(np.intp))
    gaps = np.diff(breaks[chosen])
    beside = np.minimum(np.append(gaps[1:], np.inf), np.append(np.inf, gaps[:-1]))
    apart = (gaps > 1e-3 * beside) | (len(gaps) == 1)
    return np.append(breaks[chosen][np.append(True, apart)][:-1], domain[1])


@lru_cache(maxsize=8)  # a search asks for the same one again and again
def spline_span(
    operator: NumericOperator, breaks: tuple[float, ...], order: int, period: float | None
) -> BasisSpan:
    basis = BSplineBasis(breaks=breaks, order=order, periodic=bool(period))
    centres = np.convolve(basis.knots[1:-1], np.ones(order - 1) / (order - 1), "valid")
    null = None
    if not operator.is_power:  # splines lack its null space
        draws = np.random.default_rng(0).standard_normal((len(breaks) - 1, operator.order))
        grid = Observations.of(np.array(breaks[:-1]), draws)
        problem = ExactProblem(grid, Noise(grid.weights), [NumericTerm(operator)], period)
        null = null_fit(problem, draws[:, : problem.nullity]) if problem.nullity else None
    return BasisSpan(operator, basis, period, centres[: basis.size], null)
