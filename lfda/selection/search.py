"""The search for λ: a lattice over its whole range, then a window on each promising minimum.

The lattice hangs on the problem's own scale, so a change of units changes nothing.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from lfda.errors import DataError
from lfda.samples import Array, Indices
from lfda.selection.criteria import WINDOW, Case, Sheet, coarse, fine

CRITERIA = ("auto", "gcv", "reml", "cv")

_FAR = 700.0
_GCV_MUST_GAIN = 4
_SETTLED = 2e-3
"""In df. Any less from the end of its range, a λ is as good as 0."""
_FIVE = np.arange(-2, 3)
_QUARTIC = np.linalg.inv(np.vander(_FIVE, increasing=True)).T
_INNER = np.abs(WINDOW) < WINDOW[-2] - 1e-9


class Panel:
    """Curves that each get a λ of their own, from one case."""

    def __init__(self, case: Case) -> None:
        self.case, self.count = case, case.y.shape[1]
        self.reach, self.n = case.problem.reach, case.problem.n

    def sheet(self, name: str, rhos: Array, curves: Indices) -> Sheet:
        return coarse(self.case, name, rhos, curves)

    def window(self, name: str, centre: float, half: float, curves: Indices) -> Array:
        return fine(self.case, name, centre, half, curves)

    def df(self, lam: float) -> float:
        return float(self.case.df(np.array([lam]))[0])


class Pool(Panel):
    """Curves that share one λ. `apply` maps a function over the cases, wherever they are."""

    def __init__(self, apply: Callable[[Callable[[Case], Any]], Sequence[Any]]) -> None:
        self.apply, self.count = apply, 1
        low, high, sizes, counts = zip(*apply(_extent), strict=True)
        self.reach, self.n, self.curves = (min(low), max(high)), max(sizes), sum(counts)
        self._all_count = self.curves == 1  # else a curve in the null space may have to be left out

    @classmethod
    def of(cls, cases: Sequence[Case]) -> "Pool":
        return cls(lambda function: [function(case) for case in cases])

    def sheet(self, name: str, rhos: Array, curves: Indices) -> Sheet:
        def total(case: Case) -> Sheet:
            k = case.y.shape[1]
            one = coarse(case, name, rhos, np.arange(k))
            return Sheet(
                *(part.sum(axis=0, keepdims=True) for part in one[:3]), k * one.df, k * one.support
            )  # type: ignore[call-arg]

        summed = Sheet(*(np.sum(parts, axis=0) for parts in zip(*self.apply(total), strict=True)))
        self._all_count = bool(summed.misfit == self.curves)
        return summed._replace(df=summed.df / self.curves)

    def window(self, name: str, centre: float, half: float, curves: Indices) -> Array:
        all_count = self._all_count

        def total(case: Case) -> Array:
            counted = np.arange(case.y.shape[1]) if all_count else case.misfits
            return (
                fine(case, name, centre, half, counted).sum(axis=0) if len(counted) else 0 * WINDOW
            )

        return np.asarray(np.sum(self.apply(total), axis=0))[None]

    def df(self, lam: float) -> float:
        return float(
            sum(self.apply(lambda case: case.df(np.array([lam]))[0] * case.y.shape[1]))
            / self.curves
        )


def _extent(case: Case) -> tuple[float, float, int, int]:
    return (*case.problem.reach, case.problem.n, case.y.shape[1])


class Choice(NamedTuple):
    """For each curve: λ, the criterion there (its logarithm, unless REML), and whether `"auto"`
    fell back on GCV."""

    lam: Array
    value: Array
    by_gcv: Any


class Lattice(NamedTuple):
    top: float
    step: float
    nodes: int

    @classmethod
    def over(cls, panel: Panel, criterion: str) -> "Lattice":
        width = panel.reach[1] - panel.reach[0] + 8
        # With many points the criteria vary slowly in df, and each node costs more.
        # With few, leaving one out has narrow dips.
        step, most = (0.5, 255) if criterion == "cv" and panel.n <= 60 else (2.2, 63)
        count = min(4 * math.ceil(width / step / 4 + 0.5) - 1, most if panel.n <= 500 else 15)
        return cls(panel.reach[1] + 4, width / (count - 1), count)

    @property
    def rhos(self) -> Array:
        return np.array([*(self.top - self.step * k for k in range(self.nodes - 1, -1, -1)), _FAR])

    def extended(self, up: int, down: int) -> "Lattice":
        up, down = (count * math.ceil(2 / self.step) for count in (up, down))
        return Lattice(self.top + up * self.step, self.step, self.nodes + up + down)


def choose(panel: Panel, criterion: str) -> Choice:
    return _search(panel, criterion, Lattice.over(panel, criterion), np.arange(panel.count))


def _search(panel: Panel, criterion: str, lattice: Lattice, curves: Indices) -> Choice:
    name, rhos = "reml" if criterion == "auto" else criterion, lattice.rhos
    sheet = panel.sheet(name, rhos, curves)
    if sheet.df[-2] > 0.05 and lattice.top < panel.reach[1] + 100:
        return _search(panel, criterion, lattice.extended(8, 0), curves)
    settled = (
        sheet.df[0] - sheet.df[1] < _SETTLED * math.expm1(lattice.step)
        or rhos[0] < panel.reach[0] - 150
    )
    supported = sheet.support >= 0
    values = _comparable(sheet.value, name)
    # On a flat criterion the smoothest fit wins.
    tilted = values - np.arange(len(rhos)) * (1e-6 if name == "reml" else 1e-6 / panel.n)
    minima = _local_minima(tilted)
    if name == "gcv":
        trusted = minima & supported
        minima = np.where(trusted.any(axis=1, keepdims=True), trusted, minima)
    ranked = np.where(minima, tilted, np.inf)
    best = np.where(sheet.misfit > 0, ranked.argmin(axis=1), len(rhos) - 1)
    refine = _Refiner(panel, rhos, curves, sheet.df if settled else None)
    rho, value = refine(name, values, np.arange(len(curves)), best)
    ranked[np.arange(len(curves)), best] = np.inf
    if np.isfinite(ranked).any():
        rival = ranked.argmin(axis=1)
        hopeful = np.flatnonzero((_hope(ranked, values, rival) < value) & (sheet.misfit > 0))
        other_rho, other_value = refine(name, values, hopeful, rival[hopeful])
        wins = other_value < value[hopeful]
        rho[hopeful[wins]], value[hopeful[wins]] = other_rho[wins], other_value[wins]
    by_gcv = np.zeros(len(curves), bool)
    if criterion == "auto":
        scores = _comparable(sheet.gcv, "gcv")
        trusted = np.where(supported, scores, np.inf)
        gain = _interpolated(scores, (rho - rhos[0]) / lattice.step) - trusted.min(axis=1)
        by_gcv = (gain > math.log(_GCV_MUST_GAIN)) & (sheet.misfit > 0)
        if by_gcv.any():
            node = trusted.argmin(axis=1)
            best[by_gcv], rho[by_gcv] = node[by_gcv], rhos[node[by_gcv]]
            inner = np.flatnonzero(by_gcv & _local_minima(scores)[np.arange(len(curves)), node])
            rho[inner], _ = refine("gcv", scores, inner, node[inner])
    choice = Choice(np.exp(rho), value, by_gcv)
    (deeper,) = ((best == 0) & (not settled)).nonzero()
    if len(deeper):
        for whole, part in zip(
            choice, _search(panel, criterion, lattice.extended(0, 8), curves[deeper]), strict=True
        ):
            whole[deeper] = part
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
    curves: Indices
    settled_df: Array | None

    def __call__(
        self, name: str, values: Array, rows: Indices, nodes: Indices
    ) -> tuple[Array, Array]:
        """The minimum near a node, for some rows of the lattice's values."""
        rhos, step = self.rhos, round(self.rhos[1] - self.rhos[0], 9)
        rho, value = rhos[nodes], values[rows, nodes]
        if self.settled_df is not None:
            rho[self.settled_df[0] - self.settled_df[nodes] < _SETTLED] = -np.inf
        rho[nodes == len(rhos) - 1] = np.inf
        (inner,) = (np.isfinite(rho) & (nodes > 0)).nonzero()
        if len(inner):
            rho[inner], value[inner] = polish(
                self.panel, name, rho[inner], min(step, 3), self.curves[rows[inner]], step
            )
        return rho, value


def polish(
    panel: Panel, name: str, starts: Array, half: float, curves: Indices, reach: float
) -> tuple[Array, Array]:
    """The minimum near each start. A window whose edge is lowest slides that way, up to `reach`."""
    rho, value = starts.copy(), np.empty(len(starts))
    for centre in set(starts.tolist()):
        (members,) = (starts == centre).nonzero()
        place, value[members] = _lowest(
            _comparable(panel.window(name, centre, half, curves[members]), name)
        )
        rho[members] = centre + half * place
        (edge,) = (np.abs(place) > 0.95).nonzero()
        if len(edge) and reach > 0:
            moved, sliding = centre + 1.5 * half * np.sign(place[edge]), members[edge]
            rho[sliding], value[sliding] = polish(
                panel, name, moved, half, curves[sliding], reach - half
            )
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


def lam_for_df(panel: Panel, df: float) -> float:
    least, most = panel.df(np.inf), panel.df(0)
    if not least - 1e-9 <= df <= most + 1e-9:
        raise DataError(f"df={df:g} cannot be reached: here df runs from {least:g} to {most:g}")
    if min(df - least, most - df) <= 1e-9:
        return np.inf if df - least <= 1e-9 else 0.0

    def excess(rho: float) -> float:  # nearly linear in ρ
        now = panel.df(math.exp(rho))
        return math.log(
            max(now - least, 1e-13) / max(most - now, 1e-13) * (most - df) / (df - least)
        )

    low, high = panel.reach[0] - 5, panel.reach[1] + 5
    for _ in range(9):
        if excess(low) >= 0 >= excess(high):
            return math.exp(scipy.optimize.brentq(excess, low, high, xtol=1e-11))
        low, high = low - 20, high + 20
    raise DataError(f"df={df:.12g} is too near the end of its range, from {least:g} to {most:g}")
