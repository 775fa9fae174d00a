"""The search for λ: a lattice over its whole range, then a window on each promising minimum.

The lattice hangs on the design's own scale, so neither units nor other curves change anything.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from lfda.data.observations import of_curves
from lfda.data.values import Array, Indices
from lfda.errors import DataError, Option
from lfda.estimation.criteria import WINDOW
from lfda.estimation.panels import Panel

FAR = 700.0
"""The ln λ that asks any solver for λ = ∞."""

_GCV_MUST_GAIN = 4
_SETTLED = 2e-3
"""In df. Any less from the end of its range, a λ is as good as 0."""
_FIVE = np.arange(-2, 3)
_QUARTIC = np.linalg.inv(np.vander(_FIVE, increasing=True)).T
_INNER = np.abs(WINDOW) < WINDOW[-2] - 1e-9


class Choice(NamedTuple):
    """For each curve: λ, the criterion there (its logarithm, unless REML), whether `"auto"` fell
    back on GCV, and by how much GCV's own best is lower, as a logarithm."""

    lam: Array
    value: Array
    by_gcv: Any
    gcv_gain: Array

    @classmethod
    def given(cls, lams: Array) -> "Choice":
        return cls(lams, np.zeros(len(lams)), np.zeros(len(lams), bool), np.zeros(len(lams)))


class Lattice(NamedTuple):
    """`top` and `step` have an entry for each design."""

    top: Array
    step: Array
    nodes: int

    def rhos(self, curves: Indices) -> Array:
        top, step = of_curves(self.top, curves), of_curves(self.step, curves)
        rhos = top[:, None] + step[:, None] * np.arange(1 - self.nodes, 2)
        rhos[:, -1] = FAR
        return rhos

    def extended(self, up: int, down: int) -> "Lattice":
        more = math.ceil(2 / self.step.min())
        return Lattice(self.top + up * more * self.step, self.step, self.nodes + (up + down) * more)


def choose(panel: Panel, criterion: str) -> Choice:
    top, width = panel.reach[1] + 4, panel.reach[1] - panel.reach[0] + 8
    counts = [
        _node_count(*one, criterion) for one in zip(width.tolist(), panel.n.tolist(), strict=True)
    ]
    if len(set(counts)) == 1:
        lattice = Lattice(top, width / (counts[0] - 1), counts[0])
        return _search(panel, criterion, lattice, np.arange(panel.count))
    choice = Choice.given(np.empty(panel.count))
    for count in set(counts):
        lattice, curves = (
            Lattice(top, width / (count - 1), count),
            np.flatnonzero(np.equal(counts, count)),
        )
        _overwrite(choice, curves, _search(panel, criterion, lattice, curves))
    return choice


def _node_count(width: float, n: int, criterion: str) -> int:
    """With many points the criteria vary slowly in df, and each node costs more. With few,
    leaving one out has narrow dips."""
    step, most = (0.5, 255) if criterion == "cv" and n <= 60 else (2.2, 63)
    return min(4 * math.ceil(width / step / 4 + 0.5) - 1, most if n <= 500 else 15)


def _overwrite(choice: Choice, rows: Indices, others: Choice) -> None:
    for whole, part in zip(choice, others, strict=True):
        whole[rows] = part


def _search(panel: Panel, criterion: str, lattice: Lattice, curves: Indices) -> Choice:
    name, rhos = "reml" if criterion == "auto" else criterion, lattice.rhos(curves)
    sheet, (low, high) = panel.sheet(name, rhos, curves), of_curves(panel.reach, curves)
    higher = (sheet.df[:, -2] > 0.05) & (rhos[:, -2] < high + 100)
    if higher.all():
        return _search(panel, criterion, lattice.extended(8, 0), curves)
    step, rows, misfit = of_curves(lattice.step, curves), np.arange(len(curves)), sheet.misfit > 0
    settled = (sheet.df[:, 0] - sheet.df[:, 1] < _SETTLED * np.expm1(step)) | (
        rhos[:, 0] < low - 150
    )
    supported, values = sheet.support >= 0, _comparable(sheet.value, name)
    # On a flat criterion the smoothest fit wins.
    tilt = 1e-6 if name == "reml" else 1e-6 / of_curves(panel.n, curves)[:, None]
    tilted = values - np.arange(rhos.shape[1]) * tilt
    minima = _local_minima(tilted)
    if name == "gcv":
        trusted = minima & supported
        minima = np.where(trusted.any(axis=1, keepdims=True), trusted, minima)
    ranked = np.where(minima, tilted, np.inf)
    best = np.where(misfit, ranked.argmin(axis=1), rhos.shape[1] - 1)
    stands_for = np.where(settled[:, None] & (sheet.df[:, :1] - sheet.df < _SETTLED), -np.inf, rhos)
    stands_for[:, -1] = np.inf
    refine = _Refiner(panel, stands_for, step, curves)
    rho, value = refine(name, values, rows, best)
    ranked[rows, best] = np.inf
    if np.isfinite(ranked).any():
        rival = ranked.argmin(axis=1)
        hopeful = np.flatnonzero((_hope(ranked, values, rival) < value) & misfit)
        other_rho, other_value = refine(name, values, hopeful, rival[hopeful])
        wins = other_value < value[hopeful]
        rho[hopeful[wins]], value[hopeful[wins]] = other_rho[wins], other_value[wins]
    by_gcv, gain = np.zeros(len(curves), bool), np.zeros(len(curves))
    if name == "reml":
        scores = _comparable(sheet.gcv, "gcv")
        trusted = np.where(supported, scores, np.inf)
        gain = _interpolated(scores, (rho - rhos[:, 0]) / step) - trusted.min(axis=1)
        if criterion == "auto" and (by_gcv := (gain > math.log(_GCV_MUST_GAIN)) & misfit).any():
            node = trusted.argmin(axis=1)
            best[by_gcv], rho[by_gcv] = node[by_gcv], rhos[rows % len(rhos), node][by_gcv]
            inner = np.flatnonzero(by_gcv & _local_minima(scores)[rows, node])
            rho[inner], _ = refine("gcv", scores, inner, node[inner])
    choice, deeper = Choice(np.exp(rho), value, by_gcv, gain), (best == 0) & ~(settled | higher)
    for (again,), direction in ((higher.nonzero(), (8, 0)), (deeper.nonzero(), (0, 8))):
        if len(again):
            further = lattice.extended(*direction)
            _overwrite(choice, again, _search(panel, criterion, further, curves[again]))
    return choice


def _comparable(values: Array, name: str) -> Array:
    return np.fmin(values if name == "reml" else np.log(values + 1e-300), 1e300)


def _local_minima(values: Array) -> Any:
    minima = np.ones(values.shape, bool)
    minima[:, 1:] = values[:, 1:] <= values[:, :-1]
    minima[:, :-1] &= values[:, :-1] < values[:, 1:]
    return minima


def _hope(ranked: Array, values: Array, node: Indices) -> Array:
    """A generous guess at how low the criterion may dip beside a node."""
    rows = np.arange(len(node))
    sides = np.maximum(
        values[rows, np.maximum(node - 1, 0)],
        values[rows, np.minimum(node + 1, values.shape[1] - 1)],
    )
    return np.asarray(ranked[rows, node] - np.nan_to_num(sides - values[rows, node], posinf=0) / 4)


def _interpolated(values: Array, place: Array) -> Array:
    place = np.minimum(np.maximum(place, 0), values.shape[1] - 1.000001)
    rows, left = np.arange(len(values)), place.astype(np.intp)
    return np.asarray(
        values[rows, left] + (place - left) * (values[rows, left + 1] - values[rows, left])
    )


class _Refiner(NamedTuple):
    panel: Panel
    rhos: Array
    """The lattice, infinite where a node is as good as λ = 0 or ∞."""
    step: Array
    curves: Indices

    def __call__(
        self, name: str, values: Array, rows: Indices, nodes: Indices
    ) -> tuple[Array, Array]:
        """The minimum near a node, for some rows of the lattice's values."""
        rho, value = self.rhos[rows % len(self.rhos), nodes], values[rows, nodes]
        (inner,) = (np.isfinite(rho) & (nodes > 0)).nonzero()
        if len(inner):
            step, curves = of_curves(self.step, rows[inner]), self.curves[rows[inner]]
            rho[inner], value[inner] = polish(self.panel, name, rho[inner], step, curves)
        return rho, value


def polish(
    panel: Panel, name: str, starts: Array, step: Array, curves: Indices, slid: int = 0
) -> tuple[Array, Array]:
    """The minimum near each start. A window whose edge is lowest slides about a step that way."""
    half = np.minimum(step, 3)
    place, value = _lowest(_comparable(panel.window(name, starts, half, curves), name))
    rho = starts + half * place
    (edge,) = ((np.abs(place) > 0.95) & (step > slid * half)).nonzero()
    if len(edge):
        moved = (starts + 1.5 * half * np.sign(place))[edge]
        further = of_curves(step, edge)
        rho[edge], value[edge] = polish(panel, name, moved, further, curves[edge], slid + 1)
    return rho, value


def _lowest(values: Array) -> tuple[Array, Array]:
    """Where on `WINDOW` each row is least, by a quartic through the five nearest values."""
    rows, node = np.arange(len(values)), values.argmin(axis=1)
    least = values[rows, node]
    near = values.take((node + rows * len(WINDOW))[:, None] + _FIVE, mode="clip")
    _, b, c, d, e = ((near - least[:, None]) @ _QUARTIC).T.squeeze()  # scalars are far quicker
    with np.errstate(all="ignore"):
        x = -b / (2 * c)
        x -= x * x * (3 * d + 4 * e * x) / (2 * c + x * (6 * d + 12 * e * x))
        dip = x * (b + x * (c + x * (d + x * e)))
    x, dip = np.where(_INNER[node] & (abs(x) < 1), np.array([x, dip]).reshape(2, -1), 0)
    return WINDOW[node] + x * (WINDOW[1] - WINDOW[0]), least + dip


def lams_for_df(panel: Panel, df: float) -> Array:
    """For each design, the λ that gives this df."""
    designs, option = np.arange(len(panel.n)), Option(f"df={df:.12g}")
    least, most = (panel.df(np.full(len(designs), end), designs) for end in (np.inf, 0.0))
    ends = f"from {least.max():g} to {most.min():g}"
    if not least.max() - 1e-9 <= df <= most.min() + 1e-9:
        raise DataError(option, f" cannot be reached: here df runs {ends}")
    lams = np.where(df - least <= 1e-9, np.inf, 0.0)
    (inner,) = (np.minimum(df - least, most - df) > 1e-9).nonzero()

    def excess(rhos: Array, own: Indices) -> Array:  # nearly linear in ρ
        now, low, high = panel.df(np.exp(rhos), own), least[own], most[own]
        odds = np.maximum(now - low, 1e-13) / np.maximum(high - now, 1e-13)
        return np.asarray(np.log(odds * (high - df) / (df - low)))

    low, high = panel.reach[:, inner] + np.array([[-5], [5]])
    for _ in range(9 if len(inner) else 0):
        if (excess(low, inner) >= 0).all() and (excess(high, inner) <= 0).all():
            lams[inner] = np.exp(_roots(excess, low, high, inner))
            return lams
        low, high = low - 20, high + 20
    if len(inner):
        raise DataError(option, f" is too near the end of its range, {ends}")
    return lams


def _roots(
    function: Callable[[Array, Indices], Array], low: Array, high: Array, own: Indices
) -> Any:
    if len(own) == 1:  # scipy's search for many roots at once is slow for one
        scalar = scipy.optimize.brentq
        return scalar(lambda x: function(np.array([x]), own)[0], low[0], high[0], xtol=1e-11)
    from scipy.optimize.elementwise import find_root

    return find_root(
        lambda x, rows: function(x, rows.astype(np.intp)),
        (low, high),
        args=(own,),
        tolerances={"xatol": 1e-11},
    ).x
