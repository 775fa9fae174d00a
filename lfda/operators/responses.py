"""Green's functions and reproducing kernels, from a basis of the null space."""

from collections.abc import Sequence

import sympy as sp
from sympy.polys.fields import sfield
from sympy.polys.matrices import DomainMatrix
from sympy.simplify.fu import TR8

from lfda.operators import algebra, exponentials
from lfda.operators.algebra import Coefficients
from lfda.operators.expressions import derivative, t
from lfda.operators.integrals import definite_integral
from lfda.operators.limits import attempt
from lfda.operators.simplifying import tidy


def combination(weights: Sequence[sp.Expr], functions: Sequence[sp.Expr]) -> sp.Expr:
    return sp.Add(*(a * b for a, b in zip(weights, functions, strict=True)))


def impulse_weights(operator: Coefficients, basis: Sequence[sp.Expr]) -> list[sp.Expr]:
    """The combination of `basis` that starts from rest at t with a unit impulse in Lx."""
    m = len(basis)
    wronskian = sp.Matrix(m, m, lambda k, j: derivative(basis[j], k))
    cofactors = [
        tidy(wronskian.cofactor(m - 1, j, "berkowitz")) if m > 1 else sp.S.One for j in range(m)
    ]
    determinant = tidy(combination(wronskian[-1, :], cofactors))
    return [tidy(cofactor / determinant / operator[-1]) for cofactor in cofactors]


def _weights_at_zero(basis: Sequence[sp.Expr]) -> list[sp.Expr]:
    """The same for a monic operator at t = 0, where elimination is far quicker than cofactors."""
    m = len(basis)
    entries = sp.Tuple(*(derivative(f, k).subs(t, 0) for k in range(m) for f in basis))
    opaque = {part: sp.Dummy() for part in entries.atoms(sp.Function, sp.CRootOf)}
    field, flat = sfield(list(entries.xreplace(opaque)))
    domain = field.to_domain()
    wronskian = DomainMatrix([flat[k * m : (k + 1) * m] for k in range(m)], (m, m), domain)
    weights = wronskian.lu_solve(DomainMatrix.eye(m, domain).to_dense()[:, -1]).to_Matrix()
    meanings = {symbol: part for part, symbol in opaque.items()}
    return [sp.factor(weight).xreplace(meanings) for weight in weights]


def impulse_response(operator: Coefficients, basis: Sequence[sp.Expr], s: sp.Symbol) -> sp.Expr:
    """Green's function G(t, s) for t ≥ s."""
    if algebra.is_constant(operator):
        basis = exponentials.solutions(exponentials.characteristic_roots(operator))
        return combination(_weights_at_zero(basis), basis).subs(t, t - s) / operator[-1]
    return tidy(combination([w.subs(t, s) for w in impulse_weights(operator, basis)], basis))


def kernel_below(response: sp.Expr, s: sp.Symbol, origin: sp.Expr) -> sp.Expr:
    """K(t, s) = ∫ G(t, u) G(s, u) du from the origin to s, for s ≤ t."""
    later = sp.Dummy("t", real=True)
    # Expanding weights that are long in algebraic roots takes minutes and gains nothing.
    weights = (part for part in response.atoms(sp.Pow) if part.is_number and part.has(sp.CRootOf))
    opaque = {weight: sp.Dummy(real=True) for weight in weights}
    meanings = {later: t} | {symbol: weight for weight, symbol in opaque.items()}
    response = response.xreplace(opaque)
    integrand = response.xreplace({t: later, s: t}) * response.xreplace({t: s, s: t})
    closed = definite_integral(integrand, origin, s)
    if closed is None:
        u = sp.Dummy("u", real=True)
        return sp.Integral(integrand.xreplace({t: u} | meanings), (u, origin, s))
    summed = attempt(lambda: _waves_as_sums(closed), 3) or closed
    return min(summed, closed, key=sp.count_ops).xreplace(meanings)


def _waves_as_sums(expression: sp.Expr) -> sp.Expr:
    """Products of waves mostly cancel once they are written as sums."""
    terms = sp.Add.make_args(sp.expand(TR8(expression), power_exp=False))
    return sp.Add(*(sp.powsimp(sp.factor_terms(term), combine="exp") for term in terms))
