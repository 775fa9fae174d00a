"""Where a criterion is least, from its values on a lattice of ln λ or in a window.

Values are compared as they are under REML, and otherwise by their logarithms.
"""

import math
from typing import NamedTuple

import numpy as np

from lfda.data.values import Array, Indices
from lfda.estimation.criteria import WINDOW, Sheet
from lfda.jit.caching import jit_in_place

_SETTLED = 2e-3
"""In df. Any less from the end of its range, a λ is as good as 0."""
_QUARTIC = np.linalg.inv(np.vander(np.arange(-2, 3), increasing=True))


class Lead(NamedTuple):
    """A node for each curve. Its ρ is infinite where it is as good as λ = 0 or ∞."""

    rho: Array
    value: Array
    inner: Array
    """Is there a minimum beside it to refine?"""


class Leads(NamedTuple):
    best: Lead
    rival: Lead
    hope: Array
    """A generous guess at how low the criterion may dip beside the rival."""
    beyond: Array
    """1 or −1 where the minimum may lie above or below the lattice."""
    df: Array
    df_slope: Array
    """At the best node: df above the nullity, and the slope of its logarithm."""


def read_lattice(sheet: Sheet, name: str, rhos: Array, reach: Array, n: Indices) -> Leads:
    found, values = np.empty((10, len(sheet.misfit))), _comparable(sheet.value, name)
    _read(values, *sheet[1:], rhos, reach, n, name == "reml", name == "gcv", found)
    rows = list(found)
    return Leads(Lead(*rows[:3]), Lead(*rows[3:6]), *rows[6:])


def _comparable(values: Array, name: str) -> Array:
    return values if name == "reml" else np.log(values + 1e-300)


@jit_in_place
def _read(
    values: Array,
    misfit: Array,
    df: Array,
    support: Array,
    rhos: Array,
    reach: Array,
    n: Indices,
    reml: bool,
    needs_support: bool,
    found: Array,
) -> None:
    last = rhos.shape[1] - 1
    for curve in range(len(misfit)):
        row = curve % len(rhos)
        tilt = 1e-6 if reml else 1e-6 / n[row]  # on a flat criterion the smoothest fit wins
        best, rival, trusted = -1, -1, False
        for j in range(last + 1):
            here = values[curve, j] - j * tilt
            before = values[curve, j - 1] - (j - 1) * tilt if j else np.inf
            after = values[curve, j + 1] - (j + 1) * tilt if j < last else np.inf
            supported = support[row, j] >= 0
            if here > before or here >= after or here != here or (trusted and not supported):
                continue
            if needs_support and supported and not trusted:
                best, rival, trusted = -1, -1, True
            if best < 0 or here < values[curve, best] - best * tilt:
                best, rival = j, best
            elif rival < 0 or here < values[curve, rival] - rival * tilt:
                rival = j
        if best < 0 or not misfit[curve]:
            best, rival = last, -1
        settled = df[row, 0] - df[row, 1] < _SETTLED * math.expm1(rhos[row, 1] - rhos[row, 0])
        settled |= rhos[row, 0] < reach[0, row] - 150
        for lead in range(2):
            j = max(rival, 0) if lead else best
            rho = np.inf if j == last else rhos[row, j]
            if settled and df[row, 0] - df[row, j] < _SETTLED and j < last:
                rho = -np.inf
            found[3 * lead, curve], found[3 * lead + 1, curve] = rho, values[curve, j]
            found[3 * lead + 2, curve] = j > 0 and abs(rho) < np.inf
        sides = max(values[curve, max(rival - 1, 0)], values[curve, min(rival + 1, last)])
        dip = (sides - values[curve, rival]) / 4 if sides < np.inf else 0.0
        found[6, curve] = values[curve, rival] - rival * tilt - dip if rival >= 0 else np.inf
        higher = df[row, last - 1] > 0.05 and rhos[row, last - 1] < reach[1, row] + 100
        found[7, curve] = 1 if higher else -1 if best == 0 and not settled else 0
        j = min(max(best, 1), last - 2)
        ratio = max(df[row, j + 1], 1e-9) / max(df[row, j - 1], 1e-9)
        found[8, curve] = df[row, best]
        found[9, curve] = math.log(ratio) / (rhos[row, j + 1] - rhos[row, j - 1])


def lowest(values: Array, name: str) -> tuple[Array, Array]:
    """Where on `WINDOW` each row is least, and its value there."""
    place, least = np.empty((2, len(values)))
    _lowest(_comparable(values, name), _QUARTIC, place, least)
    return place, least


@jit_in_place
def _lowest(values: Array, quartic: Array, place: Array, least: Array) -> None:
    """By a quartic through the five nearest values."""
    for row in range(len(values)):
        node, x, dip = 0, 0.0, 0.0
        for j in range(len(WINDOW)):
            node = j if values[row, j] < values[row, node] else node
        if 2 <= node < len(WINDOW) - 2:
            b = c = d = e = 0.0
            for j in range(5):
                rise = values[row, node + j - 2] - values[row, node]
                b, c = b + quartic[1, j] * rise, c + quartic[2, j] * rise
                d, e = d + quartic[3, j] * rise, e + quartic[4, j] * rise
            x = -b / (2 * c)
            x -= x * x * (3 * d + 4 * e * x) / (2 * c + x * (6 * d + 12 * e * x))
            x, dip = (x, x * (b + x * (c + x * (d + x * e)))) if abs(x) < 1 else (0.0, 0.0)
        place[row], least[row] = WINDOW[node] + x * (WINDOW[1] - WINDOW[0]), values[row, node] + dip
