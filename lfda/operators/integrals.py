"""Integrals of sympy expressions: closed forms, and where quadrature must look."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from lfda.data.values import Array
from lfda.operators import exponentials
from lfda.operators.expressions import Domain, expand_if_small, lines_in, t
from lfda.operators.limits import attempt, remembered
from lfda.operators.numeric import Functions
from lfda.quadrature import within

_UNREAL = (sp.I, sp.exp_polar, sp.nan, sp.oo, -sp.oo, sp.zoo)
_SWITCHES = (sp.Piecewise, sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min)


def antiderivative(function: sp.Expr) -> sp.Expr:
    """sympy's antiderivative, about the function's centre: it knows only centred Gaussians."""
    function = sp.powsimp(function)
    exponents = [part.args[0] for part in function.atoms(sp.exp)]
    slopes = [sp.exp(exponent.diff(t)) for exponent in exponents]
    lines = [line for f in (*slopes, *map(sp.exp, exponents)) for line in lines_in(f)]
    centre = lines[0][0] if lines else 0
    centred = sp.expand(function.subs(t, t + centre)) if centre else function
    return sp.integrate(centred, t, conds="none").subs(t, t - centre)


@remembered
def _primitive(function: sp.Expr) -> sp.Expr | None:
    """An antiderivative that does not jump, so that it serves on any interval."""
    found = exponentials.antiderivative(function)
    if found is not None or function.has(*_SWITCHES):
        return found
    found = attempt(lambda: antiderivative(function), 1)
    unsafe = (sp.Integral, sp.Piecewise, sp.tan, sp.floor, sp.I, sp.exp_polar)
    return None if found is None or found.has(*unsafe) else found


def definite_integral(integrand: sp.Expr, start: sp.Expr, end: sp.Expr) -> sp.Expr | None:
    """The integral over t of a function with no pole between the ends, or None."""
    primitive = _primitive(integrand)
    if primitive is not None:
        closed = expand_if_small(primitive.xreplace({t: end}) - primitive.xreplace({t: start}))
        if any(power.base == 0 for power in closed.atoms(sp.Pow)):
            return None  # 0^a: whether the integral is finite depends on the parameter
        if not closed.has(*_UNREAL):
            return closed
    terms = sp.Add.make_args(expand_if_small(integrand.rewrite(sp.Heaviside, sp.Piecewise)))
    closed = attempt(
        lambda: sp.Add(*(sp.integrate(f, (t, start, end), conds="none") for f in terms)), 1
    )
    return None if closed is None or closed.has(sp.Integral, *_UNREAL) else closed


def first_breaks(functions: Sequence[sp.Expr], domain: Domain) -> Array:
    """Pieces from which to refine a rule. No narrow peak lies unseen within one."""
    points = [np.linspace(*domain, 17), Functions(tuple(functions)).breaks(domain)]
    return within(np.concatenate(points), *domain)
