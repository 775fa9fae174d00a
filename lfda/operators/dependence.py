"""Linear dependence among functions, decided at 100 digits."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import sympy as sp

from lfda.errors import OperatorError
from lfda.operators.expressions import Domain, breakpoints, precise, sample_points, vanishes

_NOISE = 1e-70
_TRIAL_DOMAINS = ((0.2, 3.0), (0.05, 0.95), (3.0, 30.0), (-3.0, -0.2), (100.0, 3000.0), (3e3, 1e5))


def relations(functions: Sequence[sp.Expr], domain: Domain | None) -> Iterator[tuple[int, sp.Expr]]:
    """Each function that depends on those before it: its index, and the combination it equals."""
    points = _points(functions, domain)
    count = len(functions)
    pivots: list[tuple[int, list[sp.Expr]]] = []
    for index, function in enumerate(functions):
        function = sp.S.Zero if vanishes(function, domain) else function
        values = [precise(function, at) for at in points]
        # The tail records the combination. An entry is zero if cancellation leaves only noise.
        row = values + [sp.Integer(j == index) for j in range(count)]
        for place, pivot in pivots:
            share = row[place] / pivot[place]
            pairs = ((a - share * b, a) for a, b in zip(row, pivot, strict=True))
            row = [sp.S.Zero if abs(new) <= _NOISE * abs(old) else new for new, old in pairs]
        place = max(range(len(points)), key=lambda i: abs(row[i]))
        if row[place].is_zero:
            terms = zip(row[len(points) :], functions[:index], strict=False)
            yield index, sp.Add(*(_recognised(-weight) * other for weight, other in terms))
        else:
            pivots.append((place, row))


def _points(functions: Sequence[sp.Expr], domain: Domain | None) -> list[float]:
    edges = [at for function in functions for at in breakpoints(function)]
    around = [(min(edges) - 2, max(edges) + 2)] if edges else []
    for trial in [domain] if domain else [*around, *_TRIAL_DOMAINS]:
        cuts = sorted({*trial, *(at for at in edges if trial[0] < at < trial[1])})
        pieces = zip(cuts, cuts[1:], strict=False)
        points = [at for piece in pieces for at in sample_points(piece, len(functions) + 2)]
        if all(precise(f, at, 20).is_real for f in functions for at in points):
            return points
    raise OperatorError("the functions are not all real and finite; give a domain where they are")


def _recognised(weight: sp.Expr) -> sp.Expr:
    """A simple fraction, multiple of π or logarithm where the number is one; else 8 digits."""
    forms = [(weight, lambda x: x), (weight / sp.pi.evalf(50), lambda x: x * sp.pi)]
    forms += [(sp.exp(weight), sp.log)] if abs(weight) < 10 else []
    for value, rebuild in forms if 1e-12 < abs(weight) < 1e12 else []:
        guess = sp.Rational(Fraction(str(value)).limit_denominator(10_000))
        if abs(value - guess) < 1e-30:
            return rebuild(guess)
    return sp.Float(weight, 8) if weight else sp.S.Zero
