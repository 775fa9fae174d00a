"""The penalty of one function."""

from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from lfda.bases.basis import exact_ends
from lfda.data.values import Array
from lfda.errors import OperatorError, SingularOperatorError
from lfda.operators import exponentials
from lfda.operators.expressions import (
    Domain,
    as_domain,
    exact,
    expand_if_small,
    parameters_of,
    precise,
    t,
    vanishes,
)
from lfda.operators.integrals import definite_integral, first_breaks
from lfda.operators.limits import time_limit
from lfda.operators.numeric import Functions
from lfda.operators.operator import as_operator
from lfda.operators.parsing import as_function
from lfda.operators.simplifying import tidy
from lfda.operators.singularities import function_troubles
from lfda.penalties.assembler import RESOLVED_DEGREE
from lfda.quadrature import gauss_on, resolve

_HALVINGS = 160


@time_limit("the penalty")
def penalty(L: Any, f: Any, domain: Any) -> sp.Expr:
    """∫(Lf)² dt over the domain: in closed form where there is one, and otherwise a sympy Float.

    Lf may blow up, as long as its square is integrable.
    """
    operator, function, (start, end) = as_operator(L), as_function(f), exact_ends(domain)
    image = operator(function)
    numbers = None if parameters_of([start, end]) else as_domain((start, end))
    if numbers and not parameters_of([function]):
        _check_smooth(function, operator.order, numbers)
    if vanishes(image, numbers) and not image.has(sp.Piecewise, sp.Heaviside):
        return sp.S.Zero
    if not numbers or parameters_of([image]) or exponentials.spectrum(image**2) is not None:
        shape = image.as_independent(*parameters_of([image]), as_Add=False)[0]
        if numbers and blows_up(shape, numbers):
            squared_norm(shape, start, end)  # refuses a pole that no parameter moves
        closed = definite_integral(image**2, start, end)
        return sp.Integral(image**2, (t, start, end)) if closed is None else closed
    total = sp.Float(squared_norm(image, start, end))
    # sympy's antiderivatives sometimes jump at a branch cut.
    closed = definite_integral(image**2, start, end)
    value = sp.nan if closed is None else precise(closed)
    return tidy(closed) if value.is_real and abs(value - total) <= 1e-8 * total else total


def _check_smooth(function: sp.Expr, order: int, domain: Domain) -> None:
    """At the ends only Lf matters, and the quadrature judges that."""
    for at, trouble in function_troubles(function, order - 1, domain):
        if domain[0] < at < domain[1]:
            raise OperatorError(f"the penalty is infinite: the function {trouble} at t = {at:.10g}")


def blows_up(function: sp.Expr, domain: Domain) -> bool:
    return any(trouble == "blows up" for _, trouble in function_troubles(function, 0, domain))


def squared_norm(image: sp.Expr, start: sp.Expr, end: sp.Expr) -> float:
    """∫image² by quadrature, across integrable poles."""
    domain = as_domain((start, end))
    ends = dict(zip(domain, (start, end), strict=True))
    poles = set()
    for at, trouble in function_troubles(image, 0, domain):
        if trouble == "stops being real":
            raise SingularOperatorError(f"Lf {trouble} at t = {at:.10g}; narrow the domain", at)
        if trouble == "blows up":
            poles.add(ends.get(at, exact(at)))
    if not poles:
        return float(_squares(image, first_breaks([image], domain)).sum())
    total = 0.0
    for left, right in pairwise(sorted({start, end, *poles})):
        half = float(right - left) / 2
        for edge, side in ((left, 1), (right, -1)):
            # Distances count from the edge, so that they keep their digits next to it.
            outward = expand_if_small(image.xreplace({t: edge + side * t}))
            if edge in poles:
                total += _from_pole(outward, half, float(edge))
            else:
                total += _squares(outward, first_breaks([outward], (0, half))).sum()
    return total


def _from_pole(outward: sp.Expr, length: float, at: float) -> float:
    """Toward a pole like t^p, the integrals over ever halved pieces form a geometric series."""
    parts = _squares(outward, length * 2.0 ** np.arange(-_HALVINGS, 1))
    ratio = parts[0] / parts[1] if parts[1] else 0
    if not ratio < 1 - 1e-9:
        raise SingularOperatorError(
            f"the penalty is infinite: Lf blows up at t = {at:.10g}; use a domain that avoids it",
            at,
        )
    return float(parts.sum() + parts[0] * ratio / (1 - ratio))


def _squares(image: sp.Expr, breaks: Array) -> Array:
    """The integral of the square over each piece."""
    values = Functions((image,))
    starts, offsets, weights = gauss_on(resolve(values, breaks), RESOLVED_DEGREE + 3)
    piece = np.searchsorted(breaks, starts, "right") - 1
    return np.asarray(np.bincount(piece, weights * values(starts + offsets)[:, 0] ** 2), float)
