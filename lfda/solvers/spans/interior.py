"""Banded least squares under many inequalities, by Mehrotra's interior-point method."""

from typing import Any

import numpy as np

from lfda.data.values import Array
from lfda.solvers.spans.banded import Rows, Triangle

_ROUNDS, _GAP = 100, 1e-11


def nearest_feasible(triangle: Triangle, G: Any, needed: Array) -> tuple[Array, Triangle]:
    """The step s with G·s ≥ needed and the least |R·s|, each round in time linear in its length.

    Also R with the binding rows held fast, whose inverse is the spread that they leave.
    """
    (banded, width), border, own = triangle.band.shape, triangle.border, triangle.rows()
    rows = Rows.of(G, banded, width)
    stacked = Rows(
        np.append(own.start, rows.start),
        np.append(own.band, rows.band, axis=0),
        np.append(own.dense[:, :border], rows.dense, axis=0),
    )

    def stiffened(weights: Array) -> Triangle:
        return Triangle.of(
            stacked, banded, border, np.append(np.ones(len(own.start)), weights**0.5)
        )

    R, spread = triangle.matrix(), np.sqrt(triangle.forms(G, G)) + 1e-300
    # The way in from too far out is short, and the other way is not: so start at the data's size.
    size, step = max((needed / spread).max(), np.linalg.norm(triangle.sides)), np.zeros(G.shape[1])
    slack = np.abs(needed) + np.minimum(size * spread, np.abs(needed).max())
    dual = size**2 / slack
    for _ in range(_ROUNDS):
        held, short = stiffened(dual / slack), needed + slack - G @ step
        pull, target = -(R.T @ (R @ step)), np.zeros(len(slack))
        for corrected in (False, True):
            sides = (pull + G.T @ ((target + dual * short) / slack))[:, None]
            move = held.solve(held.solve(sides, transposed=True))[:, 0]
            widen = G @ move - short
            raise_by = (target - dual * widen) / slack - dual
            reach = 1 / max((-widen / slack).max(), (-raise_by / dual).max(), 0.99)
            if not corrected:
                then = (slack + min(reach, 1) * widen) @ (dual + min(reach, 1) * raise_by)
                target = (then / (slack @ dual)) ** 3 * (slack @ dual) / len(
                    slack
                ) - widen * raise_by
        length = min(0.99 * reach, 1)
        step, slack, dual = step + length * move, slack + length * widen, dual + length * raise_by
        if (
            slack @ dual < _GAP * np.sum((R @ step) ** 2)
            and (np.abs(short) <= 1e-9 * np.abs(needed).max()).all()
        ):
            break
    return step, stiffened(dual / slack)
