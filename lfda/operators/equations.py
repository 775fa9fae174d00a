"""Linear differential equations in sympy, read as an operator and a right-hand side."""

import sympy as sp
from sympy.core.function import AppliedUndef

from lfda.errors import NotOneOperatorError, OperatorError
from lfda.operators.algebra import Coefficients, normal
from lfda.operators.expressions import exact, expand_if_small, t
from lfda.operators.limits import check_order


def split_equation(equation: sp.Basic) -> tuple[Coefficients, sp.Expr]:
    """L and u of Lx = u, given as an `Eq` or as an expression that equals zero."""
    difference = equation.lhs - equation.rhs if isinstance(equation, sp.Eq) else equation
    difference = exact(difference).doit()
    unknowns = difference.atoms(AppliedUndef)
    if len(unknowns) != 1 or next(iter(unknowns)).args != (t,):
        found = ", ".join(sorted(map(str, unknowns))) or "none"
        raise (NotOneOperatorError if len(unknowns) > 1 else OperatorError)(
            f"an equation needs one unknown function of t, as in x(t): found {found}"
            + "; for several, or for an input, use System" * (len(unknowns) > 1)
        )
    (unknown,) = unknowns
    order = max((part.derivative_count for part in difference.atoms(sp.Derivative)), default=0)
    check_order(order)
    slots = [sp.Dummy(unknown.name + "'" * k, real=True) for k in range(order + 1)]
    linear = difference.xreplace({unknown.diff(t, k): slot for k, slot in enumerate(slots)})
    betas = [linear.diff(slot) for slot in slots]
    if any(beta.has(*slots) for beta in betas) or switches_on(linear, slots):
        raise NotOneOperatorError(
            f"the equation is not linear in {unknown.name}, because of the term "
            f"{_nonlinear_term(linear, slots)}; an operator must be linear, but a System need not"
        )
    return normal(betas), -linear.xreplace(dict.fromkeys(slots, sp.S.Zero))


def switches_on(expression: sp.Expr, slots: list[sp.Dummy]) -> bool:
    return any(part.has(*slots) for part in expression.atoms(sp.core.relational.Relational))


def _nonlinear_term(expression: sp.Expr, slots: list[sp.Dummy]) -> sp.Expr:
    terms = sp.Add.make_args(expand_if_small(expression))
    bent = (term for term in terms if any(term.diff(slot).has(*slots) for slot in slots))
    return next(bent, expression).xreplace({slot: sp.Symbol(slot.name) for slot in slots})
