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
from lfda.estimation.minima import Lead, lowest, read_lattice
from lfda.estimation.panels import Panel

FAR = 700.0
"""The ln λ that asks any solver for λ = ∞."""


class Choice(NamedTuple):
    """For each curve: λ, the criterion there (its logarithm, unless REML), roughly the df above
    the nullity, and the df between which `"auto"` was held; 0 for no limit."""

    lam: Array
    value: Array
    df: Array
    least_df: Array
    most_df: Array

    @classmethod
    def given(cls, lams: Array) -> "Choice":
        return cls(lams, *np.zeros((4, len(lams))))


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

    def extended(self, up: bool) -> "Lattice":
        more = 8 * math.ceil(2 / self.step.min())
        return Lattice(self.top + up * more * self.step, self.step, self.nodes + more)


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
    name, rhos = criterion, lattice.rhos(curves)
    sheet, step = panel.sheet(name, rhos, curves), of_curves(lattice.step, curves)
    leads = read_lattice(
        sheet, name, rhos, of_curves(panel.reach, curves), of_curves(panel.n, curves)
    )

    def refined(lead: Lead, rows: Any) -> tuple[Array, Array]:
        rho, value = lead.rho[rows], lead.value[rows]
        if len(inner := lead.inner[rows].nonzero()[0]):
            chosen = np.arange(len(curves))[rows][inner]
            steps = of_curves(step, chosen)
            rho[inner], value[inner] = polish(panel, name, rho[inner], steps, curves[chosen])
        return rho, value

    start = leads.best.rho.copy()
    rho, value = refined(leads.best, slice(None))
    with np.errstate(invalid="ignore"):
        df = leads.df * np.exp(np.fmin(leads.df_slope * (rho - start), 1) * leads.best.inner)
    if len(hopeful := (leads.hope < value).nonzero()[0]):
        other_rho, other_value = refined(leads.rival, hopeful)
        wins = hopeful[better := other_value < value[hopeful]]
        rho[wins], value[wins] = other_rho[better], other_value[better]
        df[wins] = panel.df(np.exp(rho[wins]), curves[wins]) - panel.nullity if len(wins) else 0
    choice = Choice(np.exp(rho), value, df, *np.zeros((2, len(curves))))
    for way in set(leads.beyond.tolist()) - {0}:
        again, further = np.flatnonzero(leads.beyond == way), lattice.extended(way > 0)
        found = _search(panel, criterion, further, curves[again])
        _overwrite(choice, again, found)
    return choice


def polish(
    panel: Panel, name: str, starts: Array, step: Array, curves: Indices, slid: int = 0
) -> tuple[Array, Array]:
    """The minimum near each start. A window whose edge is lowest slides about a step that way."""
    half = np.minimum(step, 3)
    place, value = lowest(panel.window(name, starts, half, curves), name)
    rho = starts + half * place
    (edge,) = ((np.abs(place) > 0.95) & (step > slid * half)).nonzero()
    if len(edge):
        moved = (starts + 1.5 * half * np.sign(place))[edge]
        further = of_curves(step, edge)
        rho[edge], value[edge] = polish(panel, name, moved, further, curves[edge], slid + 1)
    return rho, value


def lams_for_df(panel: Panel, df: float) -> Array:
    """For each design, the λ that gives this df."""
    designs, option = np.arange(len(panel.n)), Option(f"df={df:.12g}")
    both = np.append(designs, designs)
    least, most = panel.df(np.repeat([np.inf, 0], len(designs)), both).reshape(2, -1)
    ends = f"from {least.max():g} to {most.min():g}"
    if not least.max() - 1e-9 <= df <= most.min() + 1e-9:
        raise DataError(option, f" cannot be reached: here df runs {ends}")
    lams = np.where(df - least <= 1e-9, np.inf, 0.0)
    (inner,) = (np.minimum(df - least, most - df) > 1e-9).nonzero()

    def excess(rhos: Array, own: Indices) -> Array:  # nearly linear in ρ
        now, low, high = panel.df(np.exp(rhos), own), least[own], most[own]
        odds = np.maximum(now - low, 1e-13) / np.maximum(high - now, 1e-13)
        return np.asarray(np.log(odds * (high - df) / (df - low)))

    bracket = panel.reach[:, inner] + np.array([[-5], [5]])
    for _ in range(9 if len(inner) else 0):
        above, below = excess(bracket.ravel(), np.append(inner, inner)).reshape(2, -1)
        if above.min() >= 0 >= below.max():
            lams[inner] = np.exp(_roots(excess, bracket, np.append(above, below), inner))
            return lams
        bracket += np.array([[-20], [20]])
    if len(inner):
        raise DataError(option, f" is too near the end of its range, {ends}")
    return lams


def _roots(
    function: Callable[[Array, Indices], Array], bracket: Array, values: Array, own: Indices
) -> Any:
    """One for each design, given the function's values at the ends of their brackets."""
    if len(own) > 1:
        from scipy.optimize.elementwise import find_root

        found = find_root(
            lambda x, rows: function(x, rows.astype(np.intp)),
            tuple(bracket),
            args=(own,),
            tolerances={"xatol": 1e-11},
        )
        return found.x
    known = dict(zip(bracket[:, 0].tolist(), values, strict=True))  # find_root is slow for one
    return scipy.optimize.brentq(
        lambda x: known[x] if x in known else function(np.array([x]), own)[0], *known, xtol=1e-11
    )
