"""Principal differential analysis of coupled curves: the linear system that they nearly obey."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from statistics import NormalDist
from typing import Any

import numpy as np
import sympy as sp

from lfda.data import frames
from lfda.data.values import Array
from lfda.errors import DataError
from lfda.operators.expressions import t as variable
from lfda.operators.system import MAX_ENTRIES, System
from lfda.quadrature import gauss_on
from lfda.results import summands
from lfda.results.bands import Spread
from lfda.results.curves import Curve
from lfda.results.views import Points
from lfda.solvers.spans.columns import joined
from lfda.spelling import printable

_ENOUGH_CURVES, _STRETCHES = 5, 10


@dataclass(frozen=True, repr=False)
class CoupledPDA(frames.Tabular):
    """D^m x = Σ A_j D^j x, for the vector x of the `states`. `coefficients[j]` is A_j, and `r2` has
    for each state the share of ∫(D^m x)² that this explains.

    `se` comes from the spread between five or more subjects, and otherwise from that between ten
    stretches of time. It does not allow for the bias of smoothing.
    """

    states: tuple[str, ...]
    coefficients: Array
    se: Array
    r2: dict[str, float]

    @property
    def system(self) -> System:
        x, order = sp.Matrix([sp.Function(name)(variable) for name in self.states]), len(self.se)
        terms = (sp.Matrix(A) * x.diff(variable, nu) for nu, A in enumerate(self.coefficients))
        return System(list(map(sp.Eq, x.diff(variable, order), sum(terms, 0 * x))))

    def to_frame(self) -> Any:
        """A row for each coefficient: in which equation, of which state's derivative nu."""
        nu, row, column = np.indices(self.se.shape).reshape(3, -1)
        found = Spread.about(
            self.coefficients.ravel(), self.se.ravel() ** 2, NormalDist().inv_cdf(0.975)
        )
        names = np.array(self.states, object)
        return frames.frame(
            [
                ("equation", names[row]),
                ("state", names[column]),
                ("nu", nu),
                *found._asdict().items(),
            ]
        )

    def _caption(self) -> str:
        return f"PDA of {', '.join(self.states)}"

    def __repr__(self) -> str:
        rows = zip(self.system.equations(4), self.r2.values(), strict=True)
        return printable(
            "\n".join([self._caption(), *(f"{text};  R² = {r2:.4f}" for text, r2 in rows)])
        )


def coupled(given: Mapping[Any, Curve], order: int) -> CoupledPDA:
    names, curves = tuple(map(str, given)), list(given.values())
    if not (
        curves
        and all(isinstance(one, Curve) for one in curves)
        and all(map(str.isidentifier, names))
    ):
        raise DataError(
            'pda takes a dict of curves with plain names, such as {"hip": fit["hip"], ...}'
        )
    if not (isinstance(order, Integral) and 1 <= order * len(curves) <= MAX_ENTRIES):
        raise DataError(
            f"order must be a whole number from 1 to {MAX_ENTRIES // len(curves)}, not {order!r}"
        )
    if len({tuple(one.names) if one.names[1:] else () for one in curves}) > 1:
        raise DataError("each state needs a curve for the same subjects, in the same order")
    if not all(one.has_posterior(order - 1) for one in curves):
        raise DataError(
            f"these curves have no reliable derivative {order}; smooth with order {order + 2}"
        )
    t, weights = _rule(curves)
    table = np.array(
        [
            [summands.values(one.derivative(nu).summands, Points(t)) for one in curves]
            for nu in range(order + 1)
        ]
    )
    kept = np.isfinite(table).all(axis=(0, 1, 2))
    table = (table * np.sqrt(weights)[..., None])[..., kept]
    lower, highest = table[:-1].reshape(order * len(curves), *table.shape[2:]), table[-1]
    moments = np.tensordot(lower, lower, ((1, 2), (1, 2)))
    sizes = np.sqrt(np.diag(moments))
    if not (sizes.all() and np.linalg.eigvalsh(moments / sizes / sizes[:, None]).min() > 1e-13):
        raise DataError(
            "these curves do not determine a system: they are missing, zero or dependent"
        )
    loads = np.tensordot(np.linalg.inv(moments), lower, 1)
    found = np.tensordot(highest, loads, ((1, 2), (1, 2)))
    left = highest - np.tensordot(found, lower, 1)
    shares = (left[:, None] * loads).sum(axis=2 if kept.sum() >= _ENOUGH_CURVES else 3)
    if kept.sum() < _ENOUGH_CURVES:
        shares = np.add.reduceat(
            shares, np.searchsorted(t, np.linspace(t[0], t[-1], _STRETCHES, False)), axis=2
        )
    se = np.sqrt((shares**2).sum(axis=2) * shares.shape[2] / (shares.shape[2] - 1))
    r2 = 1 - (left**2).sum(axis=(1, 2)) / (highest**2).sum(axis=(1, 2))
    by_order = (one.reshape(len(curves), order, -1).swapaxes(0, 1) for one in (found, se))
    return CoupledPDA(
        names, next(by_order), next(by_order), dict(zip(names, r2.tolist(), strict=True))
    )


def _rule(curves: list[Curve]) -> tuple[Array, Array]:
    """Over the times that all have."""
    starts, ends = zip(*(one.domain(one_period=True) for one in curves), strict=True)
    if max(starts) >= min(ends):
        raise DataError("these curves have no range of times in common")
    breaks, count = joined([one.pieces(max(starts), min(ends)) for one in curves])
    firsts, offsets, weights = gauss_on(breaks, 2 * count)
    return firsts + offsets, weights
