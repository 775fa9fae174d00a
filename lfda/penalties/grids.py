"""The trapezoid rule and Simpson's rule, on a grid that the user chooses."""

from numbers import Integral
from typing import Any

import numpy as np

from lfda.bases.basis import Basis
from lfda.data.times import as_times
from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.operators.numeric import NumericOperator
from lfda.penalties.assembler import Rule
from lfda.quadrature import simpson_weights, trapezoid_weights, within

GRID_RULES = {"trapezoid": trapezoid_weights, "simpson": simpson_weights}

_MAX_POINTS = 10_000_001


def grid_rule(operator: NumericOperator, basis: Basis, method: str, points: Any) -> Rule:
    """Lφ may jump at a break, so a node there is taken from each side with that side's weight."""
    grid, weigh = _grid(basis, points), GRID_RULES[method]
    weights, offsets = weigh(grid), np.zeros(len(grid))
    hair = 2 * np.spacing(np.abs(basis.domain).max())
    breaks = within(np.append(basis.resolution()[0], operator.breaks(basis.domain)), *basis.domain)[
        1:-1
    ]
    nodes, first = np.unique(np.searchsorted(grid, breaks - 2 * hair), return_index=True)
    met = (nodes > 0) & (nodes < len(grid) - 1)
    nodes, breaks = nodes[met], breaks[first][met]
    met = grid[nodes] <= breaks + 2 * hair
    nodes, breaks = nodes[met], breaks[met]
    span = 2 if method == "simpson" else 1
    left = np.array(
        [weights[i] / 2 if i % span else weigh(grid[i - span : i + 1])[-1] for i in nodes]
    )
    grid[nodes], offsets[nodes] = breaks, hair
    weights[nodes] -= left
    return np.append(grid, breaks), np.append(offsets, -offsets[nodes]), np.append(weights, left)


def _grid(basis: Basis, points: Any) -> Array:
    if points is None or isinstance(points, Integral):
        count = 1001 if points is None else int(points)
        if not 2 <= count <= _MAX_POINTS:
            raise DataError(Option("points"), f" must be from 2 to {_MAX_POINTS}, not {count}")
        return np.linspace(*basis.domain, count)
    grid = as_times(points, "points")
    reaches_ends = (
        grid.ndim == 1
        and len(grid) > 1
        and np.allclose(grid[[0, -1]], basis.domain, 1e-12, 1e-12 * np.ptp(basis.domain))
    )
    if not reaches_ends or (np.diff(grid) <= 0).any():
        raise DataError(
            Option("points"), f" must rise from one end of the domain {basis.domain} to the other"
        )
    return grid.copy()
