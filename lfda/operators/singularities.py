"""Places where an operator or a function breaks down.

Trouble can only lie at a zero of some part of an expression, such as a denominator. Those zeros
are found on a grid, refined at high precision, and kept if the trouble is real.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial

import numpy as np
import scipy
import sympy as sp

from lfda.data.values import Array
from lfda.operators.algebra import Coefficients
from lfda.operators.expressions import Domain, derivative, expand_if_small, lines_in, precise, t
from lfda.operators.numeric import Functions
from lfda.quadrature import within

Trouble = tuple[float, str]

_DIGITS = 40
_LARGEST_EXACT_DEGREE = 60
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
            value = precise(expression, inside, _DIGITS)
            if value is not sp.nan and not value.is_real:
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
        elif isinstance(node, (sp.gamma, sp.polygamma)):
            parts.append(sp.sin(sp.pi * node.args[-1]))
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
    polynomial = _square_free(expression)
    if polynomial is None:
        yield from _scanned_zeros(expression, domain)
    elif polynomial.domain in (sp.ZZ, sp.QQ):
        roots = (float(root.evalf(30)) for root in polynomial.real_roots(radicals=False))
        slack = 4 * np.spacing(np.abs(domain))
        inside = (at for at in roots if domain[0] - slack[0] <= at <= domain[1] + slack[1])
        yield from (min(max(at, domain[0]), domain[1]) for at in inside)
    else:
        yield from _scanned_zeros(polynomial.as_expr(), domain)


def _square_free(expression: sp.Expr) -> sp.Poly | None:
    """Rounding hides the repeated zeros of an expanded polynomial, so they are made simple."""
    if not expression.is_polynomial(t):
        return None
    expanded = expand_if_small(expression)
    powers = [power for power in expanded.atoms(sp.Pow) if power.has(t)]
    small = all(power.base == t and power.exp <= _LARGEST_EXACT_DEGREE for power in powers)
    return sp.Poly(expanded, t).sqf_part() if small else None


def _vanishes_at_end(expression: sp.Expr, end: float, other: float) -> bool:
    """Is there a zero within rounding of this end?"""
    step = np.copysign(1e-12 * abs(end) + 1e-30 * abs(other - end), other - end)
    at, beside = (precise(expression, x, 2 * _DIGITS) for x in (end, float(end + step)))
    return not _exceeds(at, beside / 10, 0)


def _scanned_zeros(expression: sp.Expr, domain: Domain) -> Iterator[float]:
    function = Functions((expression,))
    # A narrow peak can fall between the points of an even grid, but not miss its own centre.
    centres = [float(centre) for centre, _ in lines_in(expression)]
    grid = within(np.append(_resolving_grid(function, domain), centres), *domain)
    values, slopes = (function.unchecked(grid, nu)[:, 0] for nu in (0, 1))
    size, signs = np.abs(values), np.sign(values)
    if _vanishes_at_end(expression, *domain):
        yield domain[0]
    for i in np.flatnonzero((size[1:-1] == 0) & ((size[:-2] > 0) | (size[2:] > 0))):
        yield float(grid[i + 1])
    crossing, growth = signs[:-1] * signs[1:] < 0, np.sign(slopes) * signs
    turning = (growth[:-1] < 0) & (growth[1:] >= 0)
    # A tangent that stays clear of zero over the cell rules a touch out.
    with np.errstate(over="ignore"):
        turning &= size[:-1] <= 2 * np.abs(slopes[:-1]) * np.diff(grid)
    cells = np.flatnonzero(turning & ~crossing)
    if len(cells):
        # High precision is slow, so floats first dismiss the dips that plainly stop short of zero.
        depths = _turning_values(function, grid[cells], grid[cells + 1]) * signs[cells]
        noise = 1e-10 * np.median(size[np.isfinite(size)]) + 1e-6 * size[cells]
        turning[cells[depths > noise]] = False
    for i in np.flatnonzero(crossing | turning):
        yield from _zeros_near(expression, grid, int(i))
    if _vanishes_at_end(expression, domain[1], domain[0]):
        yield domain[1]


def _turning_values(function: Functions, left: Array, right: Array) -> Array:
    """The value where the slope changes sign in each cell, by bisection."""
    initial = np.sign(function.unchecked(left, 1)[:, 0])
    for _ in range(44):
        middle = (left + right) / 2
        before = np.sign(function.unchecked(middle, 1)[:, 0]) == initial
        left, right = np.where(before, middle, left), np.where(before, right, middle)
    return function.unchecked(left)[:, 0]


def _zeros_near(expression: sp.Expr, grid: Array, cell: int) -> list[float]:
    """Around a flat zero, floats are noise for many cells, so the bracket may have to widen."""
    slope = derivative(expression)
    for reach in (0, 1, 8, 64):
        left, right = grid[max(cell - reach, 0)], grid[min(cell + 1 + reach, len(grid) - 1)]
        if _changes_sign(expression, left, right):
            return [_root(expression, left, right)]
        if _changes_sign(slope, left, right):
            lowest = _root(slope, left, right)
            ends = [end for end in (left, right) if _changes_sign(expression, end, lowest)]
            return [_root(expression, end, lowest) for end in ends] or [lowest]
    return []


def _resolving_grid(function: Functions, domain: Domain) -> Array:
    for size in (4096, 65_536, 1_048_576):
        grid = np.linspace(*domain, size + 1)
        probes = np.append(grid[:-1] + 0.382 * (grid[1] - grid[0]), grid)
        slopes = np.sign(function.unchecked(np.sort(probes), 1)[:, 0])
        if np.count_nonzero(slopes[:-1] * slopes[1:] < 0) < size / 16:
            break
    return grid


@lru_cache(maxsize=256)
def _value(expression: sp.Expr, at: float) -> float:
    result = precise(expression, at, _DIGITS)
    if result.is_real and abs(result) < 1e-30:  # perhaps rounding error, beside a flat zero
        result = precise(expression, at, 5 * _DIGITS)
    return float(result) if result.is_real else 0.0


def _changes_sign(expression: sp.Expr, left: float, right: float) -> bool:
    return bool(np.sign(_value(expression, left)) != np.sign(_value(expression, right)))


def _root(expression: sp.Expr, left: float, right: float) -> float:
    value = partial(_value, expression)
    tolerance = 1e-16 * abs(right - left)
    root = scipy.optimize.brentq(value, left, right, xtol=tolerance, maxiter=200, disp=False)
    return 0.0 if abs(root) < 1e3 * tolerance else float(root)


def _beside(expression: sp.Expr, at: float, domain: Domain, closeness: float) -> list[sp.Expr]:
    step = closeness * max(1e-13 * (domain[1] - domain[0]), 1e-14 * abs(at))
    points = (x for x in (at - step, at + step) if domain[0] <= x <= domain[1])
    return [precise(expression, x, 3 * _DIGITS) for x in points]


def _not_real(expression: sp.Expr, at: float, domain: Domain) -> bool:
    return not all(value.is_real for value in _beside(expression, at, domain, 1))


def _blows_up(expression: sp.Expr, at: float, domain: Domain) -> bool:
    near, far = (_beside(expression, at, domain, closeness) for closeness in (1, 1e3))
    return any(_exceeds(a, 1.05 * b) or a is sp.nan for a, b in zip(near, far, strict=False))


def _jumps(expression: sp.Expr, at: float, domain: Domain) -> bool:
    near, far = (_beside(expression, at, domain, closeness) for closeness in (1, 1e3))
    if not len(near) == len(far) == 2:
        return False
    return _exceeds(near[0] - near[1], abs(near[0] - far[0]) + abs(near[1] - far[1]), 1e-60)


def _exceeds(a: sp.Expr, b: sp.Expr, floor: float = 1e-40) -> bool:
    return sp.nan not in (a, b) and bool(abs(a) > abs(b) + floor)


def distinct_places(troubles: Iterable[Trouble], domain: Domain) -> list[float]:
    places = sorted(at for at, _ in troubles)
    apart = 1e-10 * (domain[1] - domain[0])
    return [at for i, at in enumerate(places) if i == 0 or at - places[i - 1] > apart]
