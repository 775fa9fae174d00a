"""From target functions to the monic operator whose null space is their span."""

import contextlib
from collections.abc import Sequence
from itertools import combinations

import sympy as sp
from sympy.polys.fields import sfield
from sympy.polys.matrices import DomainMatrix

from lfda.errors import DependentTargetsError, OperatorError, SingularOperatorError
from lfda.operators import algebra, exponentials
from lfda.operators.algebra import Coefficients
from lfda.operators.dependence import relations, require_independent
from lfda.operators.expressions import Domain, derivative, parameters_of, precise, t
from lfda.operators.limits import attempt
from lfda.operators.printing import function_text
from lfda.operators.simplifying import Tower, tidy
from lfda.operators.singularities import function_troubles, operator_troubles

_MOST_ADDITIONS = 6


_MOST_TO_CANCEL = 48
"""Targets times the special functions and parameters in them."""


def derive(targets: Sequence[sp.Expr], domain: Domain | None) -> Coefficients:
    if domain:
        check_smooth(targets, domain)
        targets = [_branch_on(target, domain) for target in targets]
    require_independent(targets, domain, "the targets")
    inner, others = _constant_part(targets)
    if not others:
        return inner
    images = [tidy(algebra.apply(inner, target)) for target in others]
    outer = _by_cancellation(images) or by_cramer(images)
    if sp.Tuple(*outer).has(sp.nan, sp.zoo):
        raise DependentTargetsError(
            "the targets are linearly dependent between their steps; give a domain to see how"
        )
    return algebra.normal(map(tidy, algebra.compose(outer, inner)))


def check_smooth(targets: Sequence[sp.Expr], domain: Domain) -> None:
    for target in targets:
        if parameters_of([target]) or exponentials.spectrum(target) is not None:
            continue
        for at, trouble in function_troubles(target, len(targets), domain):
            raise SingularOperatorError(
                f"the target {function_text(target)} {trouble} at t = {at:.10g}, so no operator "
                "has it in its null space there; use a domain that avoids this place",
                at,
            )


def remedy(targets: Sequence[sp.Expr], domain: Domain) -> str:
    """Advice for targets whose Wronskian vanishes in the domain."""
    additions = _completion(targets) or attempt(lambda: _search(targets, domain), 1)
    advice = "use a domain that avoids this place"
    if not additions or len(additions) > _MOST_ADDITIONS:
        return advice
    return f"add {' and '.join(map(function_text, additions))} to the targets, or {advice}"


def _completion(targets: Sequence[sp.Expr]) -> list[sp.Expr]:
    """What exponential polynomials lack to have constant coefficients, which are never singular."""
    spectra = [exponentials.spectrum(target) for target in targets]
    if None in spectra:
        return []
    closure = exponentials.solutions(exponentials.merge(one for one in spectra if one))
    known = {index - len(targets) for index, _ in relations([*targets, *closure], None)}
    return [function for index, function in enumerate(closure) if index not in known]


def _search(targets: Sequence[sp.Expr], domain: Domain) -> list[sp.Expr]:
    swap = {sp.sin: sp.cos, sp.cos: sp.sin, sp.besselj: sp.bessely, sp.airyai: sp.airybi}
    partners = [f.replace(old, new) for f in targets for old, new in swap.items() if f.has(old)]
    candidates = [f for f in (*partners, sp.S.One, t, t**2) if f not in targets]
    for additions in (pick for size in (1, 2) for pick in combinations(candidates, size)):
        try:
            if not any(operator_troubles(derive([*targets, *additions], domain), domain)):
                return list(additions)
        except OperatorError:
            continue
    return []


def _branch_on(target: sp.Expr, domain: Domain) -> sp.Expr:
    """|t| is t on a domain to the right of its kink."""

    def unsigned(inner: sp.Expr) -> sp.Expr:
        crosses = parameters_of([inner]) or any(function_troubles(sp.Abs(inner), 1, domain))
        return sp.Abs(inner) if crosses else sp.sign(precise(inner, sum(domain) / 2)) * inner

    return target.replace(sp.Abs, unsigned)


def _constant_part(targets: Sequence[sp.Expr]) -> tuple[Coefficients, list[sp.Expr]]:
    """The operator of the targets that constant coefficients fit exactly, and the other targets."""
    spectra = {f: found for f in targets if (found := exponentials.spectrum(f)) is not None}

    def within(roots: exponentials.Spectrum) -> list[sp.Expr]:
        return [f for f, own in spectra.items() if exponentials.merge([roots, own]) == roots]

    candidates = [exponentials.merge(spectra.values()), *spectra.values()]
    closed = exponentials.merge(
        roots for roots in candidates if len(within(roots)) == exponentials.dimension(roots)
    )
    covered = within(closed)
    return exponentials.operator_with(closed), [f for f in targets if f not in covered]


def _by_cancellation(functions: Sequence[sp.Expr]) -> Coefficients | None:
    """None if there are too many special functions for that, or ones that it cannot handle."""
    with contextlib.suppress(Exception):  # sympy gives up with errors of every kind
        tower = Tower(functions)
        symbols = sp.Tuple(*map(tower.flatten, functions)).free_symbols
        if len(functions) * len(symbols) <= _MOST_TO_CANCEL:
            return _cancelled(tower, functions)
    return None


def _cancelled(tower: Tower, functions: Sequence[sp.Expr]) -> Coefficients:
    m = len(functions)
    columns = [[tower.flatten(function) for function in functions]]
    for _ in range(m):
        columns.append([sfield(tower.derivative(f))[1].as_expr() for f in columns[-1]])
    field, entries = sfield([column[i] for i in range(m) for column in columns])
    rows = [entries[i * (m + 1) : (i + 1) * (m + 1)] for i in range(m)]
    system = DomainMatrix(rows, (m, m + 1), field.to_domain())
    solution = system[:, :m].lu_solve(-system[:, m]).to_Matrix()
    return (*(tidy(tower.restore(beta)) for beta in solution), sp.S.One)


def by_cramer(functions: Sequence[sp.Expr]) -> Coefficients:
    m = len(functions)
    table = sp.Matrix([[derivative(f, k) for k in range(m + 1)] for f in functions])
    minors = [table[:, [j for j in range(m + 1) if j != k]].det("laplace") for k in range(m + 1)]
    return tuple((-1) ** (m - k) * minor / minors[m] for k, minor in enumerate(minors))
