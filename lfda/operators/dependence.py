"""Linear dependence among functions, decided at 100 digits."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

import mpmath
import sympy as sp

from lfda.errors import DependentTargetsError, OperatorError
from lfda.operators.expressions import (
    DIGITS,
    Domain,
    breakpoints,
    derivative,
    landmarks,
    parameters_of,
    precise,
    sample_points,
    vanishes,
)
from lfda.operators.printing import function_text
from lfda.operators.simplifying import cancel

_NOISE = 1e-70
_TRIAL_DOMAINS = (
    (0.2, 3.0),
    (0.05, 0.95),
    (3.0, 30.0),
    (-3.0, -0.2),
    (100.0, 3000.0),
    (3e3, 1e5),
    (-1e5, -3e3),
)
_NUMBERS = mpmath.mp.clone()
_NUMBERS.dps = DIGITS

_Samples = dict[float, list[sp.Expr]]


def require_independent(functions: Sequence[sp.Expr], domain: Domain | None, noun: str) -> None:
    for index, combination in relations(functions, domain):
        name, equal = function_text(functions[index]), function_text(combination)
        relation = f"{name} = {equal}"
        if name == equal:  # 2*t = 2*t would explain nothing
            earlier = ", ".join(map(function_text, functions[:index]))
            relation = f"{name} is a combination of {earlier}" if index else "one of them is zero"
        raise DependentTargetsError(f"{noun} are linearly dependent: {relation}; drop {name}")


def relations(functions: Sequence[sp.Expr], domain: Domain | None) -> Iterator[tuple[int, sp.Expr]]:
    """Each function that depends on those before it: its index, and the combination it equals."""
    samples = _samples(functions, domain)
    live = [sp.S.Zero if vanishes(function, domain) else function for function in functions]
    if not any(_eliminate(live, list(samples.values()))):
        return
    samples |= _real_values(functions, landmarks(functions, domain, 4))
    columns = list(samples.values())
    # A function that has levelled off, as erf does, differs from a constant only in its slope.
    rates = [cancel(derivative(f)) if f.has(sp.tanh, sp.coth) else derivative(f) for f in live]
    slopes = ([precise(rate, at) for rate in rates] for at in samples)
    columns += [column for column in slopes if all(value.is_real for value in column)]
    for index, weights in _eliminate(live, columns):
        known = [_recognised(weight) for weight in weights]
        if parameters_of(functions):  # a plain number would hold for one value of them only
            known = [sp.Symbol(f"c{j + 1}") if w.is_Float else w for j, w in enumerate(known)]
        yield index, sp.Add(*(w * other for w, other in zip(known, functions, strict=False)))


def _eliminate(
    functions: Sequence[sp.Expr], columns: list[list[sp.Expr]]
) -> Iterator[tuple[int, list[sp.Expr]]]:
    pivots: list[tuple[int, list[Any]]] = []
    for index, function in enumerate(functions):
        # The tail records the combination. An entry is zero if cancellation leaves only noise.
        row = [_NUMBERS.convert(column[index] if function != 0 else 0) for column in columns]
        row += [_NUMBERS.mpf(j == index) for j in range(len(functions))]
        for place, pivot in pivots:
            share = row[place] / pivot[place]
            pairs = ((a - share * b, a) for a, b in zip(row, pivot, strict=True))
            row = [_NUMBERS.zero if abs(new) <= _NOISE * abs(old) else new for new, old in pairs]
        place = max(range(len(columns)), key=lambda i: abs(row[i]))
        if row[place]:
            pivots.append((place, row))
        else:
            yield index, [sp.Float(-weight, DIGITS) for weight in row[len(columns) :][:index]]


def _real_values(functions: Sequence[sp.Expr], points: list[float]) -> _Samples:
    found = ((at, [precise(f, at) for f in functions]) for at in points)
    return {at: values for at, values in found if all(value.is_real for value in values)}


def _samples(functions: Sequence[sp.Expr], domain: Domain | None) -> _Samples:
    """The functions' values at enough points where all are real."""
    count = len(functions) + 2
    edges = [at for function in functions for at in breakpoints(function)]
    around = [(min(edges) - 2, max(edges) + 2)] if edges else []
    trials = [domain] if domain else [*around, *_TRIAL_DOMAINS]
    for trial in trials:
        cuts = sorted({*trial, *(at for at in edges if trial[0] < at < trial[1])})
        points = [at for piece in pairwise(cuts) for at in sample_points(piece, count)]
        samples = _real_values(functions, points)
        if len(samples) >= count:
            return samples
    samples |= _real_values(functions, landmarks(functions, domain, count))
    if len(samples) < count:
        raise OperatorError(
            "the functions are not all real and finite; give a domain where they are"
        )
    return samples


def _recognised(weight: sp.Expr) -> sp.Expr:
    """A simple fraction, multiple of π or logarithm where the number is one; else 8 digits."""
    forms = [(weight, lambda x: x), (weight / sp.pi.evalf(50), lambda x: x * sp.pi)]
    forms += [(sp.exp(weight), sp.log)] if abs(weight) < 10 else []
    for value, rebuild in forms if 1e-12 < abs(weight) < 1e12 else []:
        guess = sp.Rational(Fraction(str(value)).limit_denominator(10_000))
        if abs(value - guess) < 1e-30:
            return rebuild(guess)
    return sp.Float(weight, 8) if weight else sp.S.Zero
