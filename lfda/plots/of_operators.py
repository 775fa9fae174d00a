"""What an operator leaves alone: its null space, and its gain at each frequency."""

from typing import Any

import numpy as np

from lfda.bases.basis import exact_ends
from lfda.data.values import Array, as_derivative_order, as_numbers
from lfda.errors import DataError, OperatorError
from lfda.operators.expressions import Domain, as_domain
from lfda.operators.numeric import Functions, NumericOperator
from lfda.operators.operator import Operator, as_operator
from lfda.operators.printing import function_text, rounded
from lfda.plots import canvas


def draw_operator(
    ax: Any,
    L: Operator | str,
    *,
    domain: Any = None,
    nu: int = 0,
    lam: Any = None,
    density: float | None = None,
) -> None:
    operator = as_operator(L)
    if operator.order == 0:
        raise OperatorError(f"the operator {operator} has no derivative; write one such as D^2")
    ends = None if domain is None else as_domain(exact_ends(domain))
    if lam is not None:
        lams = as_numbers(lam, "lam").ravel()
        _draw_gain(ax, operator, lams, 1.0 if density is None else density, ends)
    elif density is not None:
        raise DataError("density= is for the gain curve, which needs lam= too")
    else:
        ends = ends or _natural_domain(operator.numeric())
        _draw_null_space(ax, operator, ends, as_derivative_order(nu))
    ax.set_title(canvas.typeset(operator))
    canvas.legend(ax)


def _draw_null_space(ax: Any, operator: Operator, domain: Domain, nu: int) -> None:
    turns = operator.numeric(domain).rates(np.array(domain)).max() * (domain[1] - domain[0])
    times = np.linspace(*domain, int(np.clip(8 * turns, canvas.POINTS, 20_000)))
    try:
        functions = operator.null_space()
        table = Functions(tuple(functions))(times, nu)
        names = [function_text(rounded(function, 4)) for function in functions]
    except OperatorError:
        table = operator.fundamental(domain)(times, nu)
        names = [f"numeric solution {j + 1}" for j in range(operator.order)]
    for name, values in zip(names, table.T, strict=True):
        canvas.line(ax, times, values / (np.abs(values).max() or 1), name, len(names))
    ax.set(xlabel="t", ylabel=f"{canvas.derivative_label(nu)} with Lx = 0, scaled to a peak of 1")


def _natural_domain(numbers: NumericOperator) -> Domain:
    """Long enough to show the slowest cycle twice, or the slowest decay."""
    if numbers.constant is None:
        raise DataError("the coefficients vary with t, so give domain=(start, end)")
    roots = _nonzero_roots(numbers)
    if len(roots) == 0:
        return 0.0, 1.0
    lengths = np.minimum(4 * np.pi / np.abs(roots), 5 / np.maximum(np.abs(roots.real), 1e-300))
    return 0.0, float(min(lengths.max(), 5 / max(roots.real.max(), 1e-300)))


def _nonzero_roots(numbers: NumericOperator) -> Any:
    return np.roots(np.trim_zeros(numbers(np.zeros(())))[::-1])


def _draw_gain(
    ax: Any, operator: Operator, lams: Array, density: float, domain: Domain | None
) -> None:
    for lam in lams:
        operator.gain(0, lam, density)  # refuses what has no gain
    numbers = operator.numeric()
    roots = _nonzero_roots(numbers)
    start, end = domain or (0.0, _highest_frequency(numbers, roots, lams, density))
    # At a large λ the peaks at the roots are too narrow for an even grid to find.
    near = np.geomspace(1e-6, 0.02, 30) * (end - start)
    peaks = np.append(roots.imag, 0)[:, None] + np.concatenate([-near, [0], near])
    frequencies = np.union1d(np.linspace(start, end, canvas.POINTS), np.clip(peaks, start, end))
    for lam in lams:
        canvas.line(ax, frequencies, operator.gain(frequencies, lam, density), f"λ = {lam:g}", 1)
    ax.set(xlabel="frequency, in radians per unit of t", ylabel="gain", ylim=(-0.03, 1.03))


def _highest_frequency(numbers: NumericOperator, roots: Any, lams: Array, density: float) -> float:
    """Past the roots, and past where the leading term alone would halve the gain."""
    size = np.abs(numbers(np.zeros(()))[-1])
    cutoffs = (np.sqrt(density / lams[lams > 0]) / size) ** (1 / numbers.order)
    return float(2.5 * np.append(cutoffs, np.abs(roots)).max(initial=0)) or np.pi * density
