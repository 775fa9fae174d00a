"""Places where an operator or a function breaks down.

Trouble can only lie at a zero of some part of an expression, such as a denominator. Those zeros
are found on a grid, refined at high precision, and kept if the trouble is real.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
import scipy
import sympy as sp

from lfda.operators.algebra import Coefficients
from lfda.operators.expressions import Domain, derivative, precise, t
from lfda.operators.numeric import Functions
from lfda.samples import Array

Trouble = tuple[float, str]

_DIGITS = 40
_SWITCHES = (sp.Abs, sp.sign, sp.Heaviside)
_POLE_AT_ZERO = (
    sp.log,
    sp.Ei,
    sp.Ci,
    sp.coth,
    sp.csch,
    sp.besselj,
    sp.besseli,
    sp.bessely,
    sp.besselk,
)


def operator_troubles(coefficients: Coefficients, domain: Domain) -> Iterator[Trouble]:
    """Places where the leading coefficient vanishes or a coefficient blows up or is not real."""
    for beta in coefficients:
        for at in _suspects(beta, domain):
            if _blows_up(beta, at, domain):
                yield at, "a coefficient blows up"
            elif _not_real(beta, at, domain):
                yield at, "a coefficient stops being real"
    for at in _zeros(coefficients[-1], domain):
        if _blows_up(1 / coefficients[-1], at, domain):
            yield at, "the leading coefficient vanishes"


def function_troubles(function: sp.Expr, order: int, domain: Domain) -> Iterator[Trouble]:
    """Places where a function does not have `order` continuous derivatives."""
    for at in _suspects(function, domain):
        if _not_real(function, at, domain):
            yield at, "stops being real"
            continue
        current = function
        for nu in range(order + 1):
            if _blows_up(current, at, domain):
                yield at, "has an infinite derivative" if nu else "blows up"
                break
            if _jumps(current, at, domain):
                yield at, "has a kink" if nu else "has a step"
                break
            current = derivative(current)


def _suspects(expression: sp.Expr, domain: Domain) -> Iterator[float]:
    for part in _critical_parts(expression):
        yield from _zeros(part, domain)
    if expression.has(t):
        for inside in (domain[0] + 1e-9 * (domain[1] - domain[0]), sum(domain) / 2):
            if not precise(expression, inside, _DIGITS).is_real:
                yield domain[0] if inside < sum(domain) / 2 else inside


@lru_cache(maxsize=512)
def _critical_parts(expression: sp.Expr) -> tuple[sp.Expr, ...]:
    parts: list[sp.Expr] = []
    for node in sp.preorder_traversal(expression):
        if not node.has(t):
            continue
        if node.is_Pow and not (node.exp.is_Integer and node.exp > 0):
            parts.append(node.base)
        elif isinstance(node, _SWITCHES):
            parts.append(node.args[0])
        elif isinstance(node, _POLE_AT_ZERO):
            parts.append(node.args[-1])
        elif isinstance(node, (sp.tan, sp.sec)):
            parts.append(sp.cos(node.args[0]))
        elif isinstance(node, (sp.cot, sp.csc)):
            parts.append(sp.sin(node.args[0]))
        elif isinstance(node, (sp.asin, sp.acos, sp.acosh, sp.atanh)):
            parts.append(1 - node.args[0] ** 2)
        elif isinstance(node, (sp.Max, sp.Min, sp.core.relational.Relational)):
            parts.append(node.args[0] - node.args[1])
    return tuple(dict.fromkeys(parts))


def _zeros(expression: sp.Expr, domain: Domain) -> Iterator[float]:
    """Candidates for every zero, whether the expression crosses zero or only touches it."""
    if not expression.has(t) or isinstance(expression, sp.exp):
        return
    if expression.is_Mul or expression.is_Pow:
        for factor in expression.args if expression.is_Mul else [expression.base]:
            yield from _zeros(factor, domain)
        return
    function = Functions((expression,))
    grid = _resolving_grid(function, domain)
    values, slopes = (function.unchecked(grid, nu)[:, 0] for nu in (0, 1))
    size = np.abs(values)
    if size[0] < 1e-6 * size[1] or size[0] == 0:
        yield domain[0]
    for i in np.flatnonzero((size[1:-1] == 0) & ((size[:-2] > 0) | (size[2:] > 0))):
        yield float(grid[i + 1])
    crossing = np.sign(values[:-1]) * np.sign(values[1:]) < 0
    turning = (np.sign(slopes[:-1] * values[:-1]) < 0) & (np.sign(slopes[1:] * values[1:]) >= 0)
    # A tangent that stays clear of zero over the cell rules a touch out.
    turning &= size[:-1] <= 2 * np.abs(slopes[:-1]) * (grid[1] - grid[0])
    for i in np.flatnonzero(crossing | turning):
        left, right = grid[i], grid[i + 1]
        if crossing[i]:
            yield _root(expression, left, right)
            continue
        lowest = _root(derivative(expression), left, right)
        depth = precise(expression, lowest, _DIGITS)
        crosses = depth.is_real and depth * values[i] < 0
        yield from (
            (_root(expression, end, lowest) for end in (left, right)) if crosses else [lowest]
        )
    if size[-1] < 1e-6 * size[-2] or size[-1] == 0:
        yield domain[1]


def _resolving_grid(function: Functions, domain: Domain) -> Array:
    for size in (4096, 65_536, 1_048_576):
        grid = np.linspace(*domain, size + 1)
        probes = np.append(grid[:-1] + 0.382 * (grid[1] - grid[0]), grid)
        slopes = np.sign(function.unchecked(np.sort(probes), 1)[:, 0])
        if np.count_nonzero(slopes[:-1] * slopes[1:] < 0) < size / 16:
            break
    return grid


def _root(expression: sp.Expr, left: float, right: float) -> float:
    def value(at: float) -> float:
        result = precise(expression, at, _DIGITS)
        return float(result) if result.is_real else 0.0

    if np.sign(value(left)) == np.sign(value(right)):
        return float(min(left, right, key=lambda at: abs(value(at))))
    tolerance = 1e-16 * abs(right - left)
    root = scipy.optimize.brentq(value, left, right, xtol=tolerance, maxiter=200, disp=False)
    return 0.0 if abs(root) < 1e3 * tolerance else float(root)


def _beside(expression: sp.Expr, at: float, domain: Domain, closeness: float) -> list[sp.Expr]:
    step = closeness * max(1e-13 * (domain[1] - domain[0]), 1e-14 * abs(at))
    points = (x for x in (at - step, at + step) if domain[0] <= x <= domain[1])
    return [precise(expression, x, 2 * _DIGITS) for x in points]


def _not_real(expression: sp.Expr, at: float, domain: Domain) -> bool:
    return not all(value.is_real for value in _beside(expression, at, domain, 1))


def _blows_up(expression: sp.Expr, at: float, domain: Domain) -> bool:
    near, far = (_beside(expression, at, domain, closeness) for closeness in (1, 1e3))
    return any(_exceeds(a, 1.05 * b) or a is sp.nan for a, b in zip(near, far, strict=False))


def _jumps(expression: sp.Expr, at: float, domain: Domain) -> bool:
    near, far = (_beside(expression, at, domain, closeness) for closeness in (1, 1e3))
    return len(near) == len(far) == 2 and _exceeds(near[0] - near[1], (far[0] - far[1]) / 2, 1e-60)


def _exceeds(a: sp.Expr, b: sp.Expr, floor: float = 1e-40) -> bool:
    return sp.nan not in (a, b) and bool(abs(a) > abs(b) + floor)


def distinct_places(troubles: Iterable[Trouble], domain: Domain) -> list[float]:
    places = sorted(at for at, _ in troubles)
    apart = 1e-10 * (domain[1] - domain[0])
    return [at for i, at in enumerate(places) if i == 0 or at - places[i - 1] > apart]
