"""Closed forms: null spaces, factors, Green's functions and reproducing kernels."""

from collections.abc import Sequence

import sympy as sp

from lfda.operators import algebra, exponentials
from lfda.operators.algebra import Coefficients
from lfda.operators.dependence import relations
from lfda.operators.expressions import derivative, expand_if_small, parameters_of, t, vanishes
from lfda.operators.limits import attempt
from lfda.operators.simplifying import tidy

Solutions = list[sp.Expr]


def null_space(operator: Coefficients) -> Solutions | None:
    """A real basis of the solutions of Lx = 0, or None where no closed form can be verified."""
    if len(operator) == 1:
        return []
    operator = tuple(map(tidy, algebra.monic(operator)))
    if algebra.is_constant(operator):
        return exponentials.solutions(exponentials.characteristic_roots(operator))
    for method in (_euler, _by_integration, _bessel, _by_dsolve):
        found = attempt(lambda: checked(operator, method(operator)), 2)  # noqa: B023
        if found:
            return found
    return None


def checked(operator: Coefficients, functions: Solutions | None) -> Solutions | None:
    """sympy sometimes returns too many solutions, truncated series or unevaluated integrals."""
    if not functions or len(functions) != len(operator) - 1:
        return None
    if any(f.has(sp.Integral, sp.Order, sp.I, sp.Piecewise) for f in functions):
        return None
    solved = all(vanishes(algebra.apply(operator, f), (0.2, 3.0)) for f in functions)
    return functions if solved and not any(relations(functions, None)) else None


def _euler(operator: Coefficients) -> Solutions | None:
    """Σ c_k (t − a)^k D^k has constant coefficients in log(t − a)."""
    m = len(operator) - 1
    lowest, beta = next((k, beta) for k, beta in enumerate(operator) if beta != 0)
    shifted = tidy((lowest - m) * beta / derivative(beta))
    weights = [tidy(beta * shifted ** (m - k)) for k, beta in enumerate(operator)]
    if derivative(shifted) != 1 or not algebra.is_constant(tuple(weights)):
        return None
    indicial, falling = (sp.S.Zero,), algebra.IDENTITY
    for k, weight in enumerate(weights):
        indicial = algebra.add(indicial, algebra.compose((weight,), falling))
        falling = algebra.compose((sp.Integer(-k), sp.S.One), falling)
    x = sp.Dummy(positive=True)
    functions = exponentials.solutions(exponentials.characteristic_roots(indicial), sp.log(x))
    return [sp.powdenest(function).subs(x, shifted) for function in functions]


def _by_integration(operator: Coefficients) -> Solutions | None:
    if len(operator) == 2:
        return [_bare(sp.simplify(sp.exp(-_antiderivative(operator[0]))))]
    slopes = null_space(operator[1:]) if operator[0] == 0 else None
    return slopes and [sp.S.One, *(_bare(_antiderivative(slope)) for slope in slopes)]


def _bessel(operator: Coefficients) -> Solutions | None:
    """D² + D/t + k² − ν²/t², which `dsolve` often answers with a series."""
    if len(operator) != 3 or operator[1] != 1 / t:
        return None
    square, _, order = sp.Poly(sp.cancel(operator[0] * t**2), t).all_coeffs()
    kinds = (
        (sp.besseli, sp.besselk) if square.could_extract_minus_sign() else (sp.besselj, sp.bessely)
    )
    rate = sp.sqrt(-square if square.could_extract_minus_sign() else square)
    return [kind(sp.sqrt(-order), rate * t) for kind in kinds]


def _by_dsolve(operator: Coefficients) -> Solutions:
    x = sp.Function("_x")(t)
    general = sp.dsolve(algebra.apply(operator, x), x).rhs
    constants = general.free_symbols - {t, *parameters_of(operator)}
    return [_bare(general.diff(constant)) for constant in sorted(constants, key=str)]


def _antiderivative(function: sp.Expr) -> sp.Expr:
    # sympy knows the integral of a Gaussian only when it is centred.
    function = sp.powsimp(function)
    slopes = (derivative(part.args[0]) for part in function.atoms(sp.exp))
    lines = [slope for slope in slopes if slope.has(t) and not derivative(slope).has(t)]
    centre = -lines[0].subs(t, 0) / derivative(lines[0]) if len(lines) == 1 else 0
    centred = sp.expand(function.subs(t, t + centre)) if centre else function
    return sp.integrate(centred, t, conds="none").subs(t, t - centre)


def _bare(function: sp.Expr) -> sp.Expr:
    return sp.factor_terms(function).as_independent(t, as_Add=False)[1]


def through(inner: Coefficients, basis: Solutions, images: Solutions) -> Solutions:
    """`basis` solves inner(x) = 0; add solutions of inner(x) = image, by variation of parameters."""
    if not basis:
        return [image / inner[0] for image in images]
    weights = _impulse_weights(inner, basis)
    amounts = ([_antiderivative(tidy(weight * image)) for weight in weights] for image in images)
    return [*basis, *(_bare(tidy(_dot(amount, basis))) for amount in amounts)]


def _impulse_weights(operator: Coefficients, basis: Solutions, at: sp.Expr = t) -> Solutions:
    """The combination of `basis` that starts from rest at `at` with a unit impulse in Lx."""
    m = len(basis)
    wronskian = sp.Matrix(m, m, lambda k, j: derivative(basis[j], k).subs(t, at))
    cofactors = [
        tidy(wronskian.cofactor(m - 1, j, "berkowitz")) if m > 1 else sp.S.One for j in range(m)
    ]
    determinant = tidy(_dot(wronskian[-1, :], cofactors))
    return [tidy(cofactor / determinant / operator[-1]) for cofactor in cofactors]


def factors(operator: Coefficients, basis: Solutions | None) -> list[Coefficients]:
    """Factors whose composition, left to right, is the operator."""
    leading = [] if operator[-1] == 1 and len(operator) > 1 else [operator[-1:]]
    if len(operator) == 1:
        return leading
    if algebra.is_constant(operator):
        return leading + exponentials.irreducible_factors(operator)
    if basis is None:
        return [operator]
    found: list[Coefficients] = []
    while basis:
        found.insert(0, (tidy(-derivative(basis[0]) / basis[0]), sp.S.One))
        basis = [tidy(algebra.apply(found[0], function)) for function in basis[1:]]
    return leading + found


def impulse_response(operator: Coefficients, basis: Solutions, s: sp.Symbol) -> sp.Expr:
    """Green's function G(t, s) for t ≥ s."""
    if algebra.is_constant(operator):
        basis = exponentials.solutions(exponentials.characteristic_roots(operator))
        weights = _impulse_weights(operator, basis, sp.S.Zero)
        return tidy(_dot(weights, basis)).subs(t, t - s)
    return tidy(_dot([weight.subs(t, s) for weight in _impulse_weights(operator, basis)], basis))


def _dot(weights: Sequence[sp.Expr], functions: Sequence[sp.Expr]) -> sp.Expr:
    return sp.Add(*(a * b for a, b in zip(weights, functions, strict=True)))


def kernel_below(response: sp.Expr, s: sp.Symbol, origin: sp.Expr) -> sp.Expr:
    """K(t, s) = ∫ G(t, u) G(s, u) du from the origin to s, for s ≤ t."""
    u = sp.Dummy("u", real=True)
    integrand = response.subs(s, u) * response.subs(s, u).subs(t, s)
    return definite_integral(integrand, u, origin, s)


def definite_integral(integrand: sp.Expr, x: sp.Symbol, start: sp.Expr, end: sp.Expr) -> sp.Expr:
    """In closed form where there is one; else left as a sympy `Integral`."""
    held = sp.Dummy("t", real=True)
    swapped = integrand if x == t else integrand.xreplace({t: held, x: t})
    primitive = exponentials.antiderivative(swapped)
    if primitive is not None:
        ends = [edge.xreplace({t: held}) for edge in (start, end)]
        return expand_if_small(primitive.subs(t, ends[1]) - primitive.subs(t, ends[0])).xreplace(
            {held: t}
        )
    whole = sp.Integral(integrand, (x, start, end))
    terms = sp.Add.make_args(expand_if_small(integrand))
    closed = attempt(
        lambda: sp.Add(*(sp.integrate(f, (x, start, end), conds="none") for f in terms)), 2
    )
    return (
        whole
        if closed is None or closed.has(sp.nan, sp.oo, -sp.oo, sp.zoo, sp.Integral)
        else closed
    )
