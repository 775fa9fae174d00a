"""Where a function has features so narrow that samples of it would miss them.

Those of exp(−((t − c)/0.001)²) or step(sin(t) − 0.9999) show in the argument, which is gentle.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy as sp

from lfda.data.values import Array
from lfda.errors import OperatorError
from lfda.operators.expressions import Domain, t
from lfda.quadrature import resolve, subdivide

_SATURATING = sp.exp, sp.tanh, sp.cosh, sp.sech, sp.erf, sp.erfc
_LEVELS = np.array([-36, -16, -4, -1, 1, 4, 16, 36.0])
"""Arguments between which those functions are well resolved; beyond, they have all but settled."""
_ZOOM, _MOST_SAMPLES = 16, 4_000_000


@lru_cache(maxsize=256)
def arguments(expressions: tuple[sp.Expr, ...]) -> list[tuple[sp.Expr, bool, bool]]:
    """Each with whether it switches the function as it passes 0, and whether it is a line."""
    whole = sp.Tuple(*expressions)
    switches = [part.args[0] for part in whole.atoms(sp.Abs, sp.sign, sp.Heaviside)]
    switches += [part.lhs - part.rhs for part in whole.atoms(sp.core.relational.Relational)]
    switches += [part.args[0] - part.args[1] for part in whole.atoms(sp.Max, sp.Min)]
    smooth = [part.args[0] for part in whole.atoms(*_SATURATING)]
    smooth += [p.exp * sp.log(sp.Abs(p.base)) for p in whole.atoms(sp.Pow) if _is_steep(p)]
    # `breakpoints` has the zeros of lines without parameters exactly.
    found = {(g, False) for g in smooth} | {
        (g, True) for g in switches if g.free_symbols != {t} or not _is_line(g)
    }
    ordered = sorted((one for one in found if one[0].has(t)), key=sp.default_sort_key)
    return [(g, switch, _is_line(g)) for g, switch in ordered]


def _is_steep(power: sp.Pow) -> bool:
    return bool(power.exp.has(t) or (power.exp.is_number and abs(power.exp) > 20))


def _is_line(g: sp.Expr) -> bool:
    return bool(g.is_polynomial(t) and not g.diff(t).has(t))


def landmarks(g: Callable[[Array], Array], switch: bool, line: bool, domain: Domain) -> Array:
    """Where the argument g passes 0 if it is a `switch`, and else the levels that it passes
    quickly. It is sampled ever more finely there, and wherever it turns."""

    def finite(times: Array) -> Array:
        return np.clip(np.nan_to_num(g(times)), -1e100, 1e100)

    times, levels = np.linspace(*domain, 257), np.zeros(1) if switch else _LEVELS
    if line:
        (low, high), span = finite(times[[0, -1]])[:, 0], domain[1] - domain[0]
        quick = low != high and (switch or abs(high - low) > len(times))
        return domain[0] + (levels - low) / (high - low) * span if quick else np.empty(0)
    pieces = resolve(lambda at: np.arcsinh(finite(at)), times[::8], 8)
    times = np.union1d(pieces, subdivide(pieces, np.full(len(pieces) - 1, 8)))
    values, coarse = finite(times)[:, 0], (domain[1] - domain[0]) / 257
    for _ in range(14):
        rises, crossed = np.diff(values), np.diff(np.searchsorted(levels, values)) != 0
        turns = np.pad(rises[1:] * rises[:-1] <= 0, 1)
        away = np.abs(values[:-1, None] - levels).min(axis=1)
        reach = np.abs(np.pad(rises, 1))
        near = away < 2 * np.max([reach[:-2], reach[1:-1], reach[2:]], axis=0)
        rough = (crossed | ((turns[1:] | turns[:-1]) & near)) & (
            switch | (np.abs(rises) > 0.5) | (reach[:-2] + reach[2:] > 1)
        )
        rough &= np.diff(times) > 2 * np.spacing(np.abs(times[1:]))
        (cells,) = rough.nonzero()
        if not len(cells):
            break
        if len(times) + _ZOOM * len(cells) > _MOST_SAMPLES:
            raise OperatorError(
                f"a function changes too often to follow, as at t = {times[cells[0]]:.6g}"
            )
        times = np.union1d(times, subdivide(times, np.where(rough, _ZOOM, 1)))
        values = finite(times)[:, 0]
    crossed = np.diff(np.searchsorted(levels, values)) != 0
    quick = switch | (np.abs(np.diff(values)) * coarse > np.diff(times))
    return times[1:][crossed & quick]
