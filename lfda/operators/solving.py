"""Closed forms of null spaces and factors."""

from collections.abc import Callable
from functools import partial, reduce

import sympy as sp
from sympy.functions.special.bessel import BesselBase

from lfda.operators import algebra, exponentials
from lfda.operators.algebra import Coefficients
from lfda.operators.dependence import relations
from lfda.operators.expressions import derivative, parameters_of, t, vanishes
from lfda.operators.integrals import antiderivative
from lfda.operators.limits import attempt
from lfda.operators.responses import combination, impulse_weights
from lfda.operators.simplifying import Tower, tidy
from lfda.operators.targets import by_cramer

Solutions = list[sp.Expr]

_LARGEST_TRIAL_DEGREE = 8
_WAVES = (sp.sin, sp.cos, sp.besselj, sp.bessely, sp.airyai, sp.airybi)


def null_space(operator: Coefficients) -> Solutions | None:
    """A real basis of the solutions of Lx = 0, or None where no closed form can be verified."""
    if len(operator) == 1:
        return []
    operator = tuple(map(tidy, algebra.monic(operator)))
    if algebra.is_constant(operator):
        return exponentials.solutions(exponentials.characteristic_roots(operator))
    for method in (_euler, _by_integration, _bessel, _by_reduction, _by_dsolve):
        found = attempt(partial(_solved_by, method, operator), 2)
        if found:
            return found
    return None


def _solved_by(
    method: Callable[[Coefficients], Solutions | None], operator: Coefficients
) -> Solutions | None:
    return checked(operator, method(operator))


def checked(operator: Coefficients, functions: Solutions | None) -> Solutions | None:
    """sympy sometimes returns too many solutions, truncated series or unevaluated integrals."""
    if not functions or len(functions) != len(operator) - 1:
        return None
    if any(f.has(sp.Integral, sp.Order, sp.I, sp.Piecewise) for f in functions):
        return None
    solved = all(vanishes(algebra.apply(operator, f)) for f in functions)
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
        return [_bare(sp.simplify(sp.exp(-antiderivative(operator[0]))))]
    slopes = null_space(operator[1:]) if operator[0] == 0 else None
    return slopes and [sp.S.One, *(_bare(tidy(_real_antiderivative(slope))) for slope in slopes)]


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


def _by_reduction(operator: Coefficients) -> Solutions | None:
    """Find exponential or polynomial solutions, and lower the order by them."""
    basis = _exponential_solutions(operator) or _polynomial_solutions(operator)
    if len(basis) in (0, len(operator) - 1):
        return basis
    inner = tuple(map(tidy, by_cramer(basis)))
    images = null_space(algebra.right_quotient(operator, inner))
    return images and through(inner, basis, images)


def _conditions(expression: sp.Expr) -> list[sp.Expr]:
    """Constants that must all vanish for the expression to vanish at every t."""
    tower = Tower([expression])
    numerator = sp.together(tower.flatten(expression)).as_numer_denom()[0]
    varying = [symbol for symbol in numerator.free_symbols if tower.restore(symbol).has(t)]
    return [tower.restore(c) for c in sp.Poly(numerator, *(varying or [t])).coeffs()]


def _exponential_solutions(operator: Coefficients) -> Solutions:
    rate = sp.Dummy("rate")
    conditions = _conditions(combination(operator, [rate**k for k in range(len(operator))]))
    common = tuple(reversed(sp.Poly(reduce(sp.gcd, conditions), rate).all_coeffs()))
    return null_space(common) or []


def _polynomial_solutions(operator: Coefficients) -> Solutions:
    powers = [t**k for k in range(_LARGEST_TRIAL_DEGREE + 1)]
    weights = [sp.Dummy() for _ in powers]
    conditions = _conditions(algebra.apply(operator, combination(weights, powers)))
    system, _ = sp.linear_eq_to_matrix(conditions, weights)
    return [_bare(combination(vector, powers)) for vector in system.nullspace()]


def _by_dsolve(operator: Coefficients) -> Solutions:
    x = sp.Function("_x")(t)
    general = sp.dsolve(algebra.apply(operator, x), x).rhs
    constants = general.free_symbols - {t, *parameters_of(operator)}
    return [_bare(_elementary(general.diff(c))) for c in sorted(constants, key=str)]


def _elementary(function: sp.Expr) -> sp.Expr:
    """Bessel functions of half an odd order are sines and cosines in disguise."""
    if not any(part.order.is_Rational and part.order.q == 2 for part in function.atoms(BesselBase)):
        return function
    positive = sp.Dummy(positive=True)
    return sp.besselsimp(function.subs(t, positive)).subs(positive, t)


def _real_antiderivative(function: sp.Expr) -> sp.Expr:
    """sympy writes log(t − 1) where t < 1 may be meant; log((t − 1)²)/2 is real on both sides."""

    def real_log(inner: sp.Expr) -> sp.Expr:
        plain = inner == t or inner.is_nonnegative or not inner.is_polynomial(t)
        return sp.log(inner) if plain or not inner.has(t) else sp.log(inner**2) / 2

    return antiderivative(function).replace(sp.log, real_log)


def _bare(function: sp.Expr) -> sp.Expr:
    return sp.factor_terms(function).as_independent(t, as_Add=False)[1]


def through(inner: Coefficients, basis: Solutions, images: Solutions) -> Solutions:
    """`basis` solves inner(x) = 0; variation of parameters adds solutions of inner(x) = image."""
    if not basis:
        return [image / inner[0] for image in images]
    weights = impulse_weights(inner, basis)
    amounts = (
        [_real_antiderivative(tidy(weight * image)) for weight in weights] for image in images
    )
    return [*basis, *(_bare(tidy(combination(amount, basis))) for amount in amounts)]


def factors(operator: Coefficients, basis: Solutions | None) -> list[Coefficients]:
    """Factors whose composition, left to right, is the operator."""
    leading = [] if operator[-1] == 1 and len(operator) > 1 else [operator[-1:]]
    if len(operator) == 1:
        return leading
    if algebra.is_constant(operator):
        return leading + exponentials.real_factors(operator)
    if basis is None:
        return [operator]
    found: list[Coefficients] = []
    while basis:
        # Waves stay in pairs: the factor of one alone has a pole at each of its zeros.
        count = 2 if basis[0].has(*_WAVES) else 1
        found.insert(0, tuple(map(tidy, by_cramer(basis[:count]))))
        basis = [tidy(algebra.apply(found[0], function)) for function in basis[count:]]
    return leading + found
