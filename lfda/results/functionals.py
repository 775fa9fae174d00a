"""Linear functionals of a curve: values, derivatives, integrals and Lx, and their combinations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from lfda.data.times import Clock, as_times
from lfda.data.values import Array, as_derivative_order
from lfda.errors import DataError
from lfda.operators.operator import as_operator
from lfda.quadrature import gauss_on
from lfda.solvers.contract import Probe

Pieces = Callable[[float, float], tuple[Array, int]]


@dataclass(frozen=True)
class _Term:
    weight: float
    nu: int
    start: Any
    end: Any = None
    """If given, the term is an integral from `start` to here. Both are as the caller gave them."""


@dataclass(frozen=True)
class Functional:
    """Made by `at` and `integral`. Functionals add, subtract and scale."""

    terms: tuple[_Term, ...]

    __array_ufunc__ = None

    def __add__(self, other: Any) -> "Functional":
        if isinstance(other, Functional):
            return Functional(self.terms + other.terms)
        return self if other == 0 else NotImplemented

    __radd__ = __add__

    def __mul__(self, factor: float) -> "Functional":
        if not isinstance(factor, Real):
            return NotImplemented
        return Functional(
            tuple(replace(term, weight=term.weight * float(factor)) for term in self.terms)
        )

    __rmul__ = __mul__

    def __neg__(self) -> "Functional":
        return self * -1

    def __sub__(self, other: "Functional") -> "Functional":
        return self + -other

    def __truediv__(self, divisor: float) -> "Functional":
        return self * (1 / divisor)

    def by(self, clock: Clock) -> "Functional":
        """With its times as numbers."""

        def read(time: Any) -> float | None:
            return None if time is None else float(clock.read(time))

        terms = (replace(term, start=read(term.start), end=read(term.end)) for term in self.terms)
        return Functional(tuple(terms))

    def probe(self, pieces: Pieces, rough: bool = False) -> Probe:
        """As weighted points. A variance integrates `rough` paths, which takes more nodes."""
        parts = []
        for term in self.terms:
            t, weights = np.array([term.start]), np.array([float(term.end is None)])
            if term.end not in (None, term.start):
                low, high = sorted((term.start, term.end))
                breaks, count = pieces(low, high)
                if rough and len(breaks) < 2000:
                    breaks, count = np.union1d(breaks, np.linspace(low, high, 513)), count + 8
                starts, offsets, weights = gauss_on(breaks, count)
                t, weights = starts + offsets, weights * (1 if high == term.end else -1)
            parts.append((t, np.full(len(t), term.nu), term.weight * weights))
        t, nu, weight = map(np.concatenate, zip(*parts, strict=True))
        return Probe(t, nu, weight, np.zeros(len(t), np.intp), 1)


def at(t: Any, nu: int = 0, L: Any = None) -> Functional:
    """The value of D^nu x at one time or, given an operator, that of Lx."""
    time, nu = _one_time(t), as_derivative_order(nu)
    if L is None:
        return Functional((_Term(1.0, nu, time),))
    operator = as_operator(nu) * as_operator(L)
    betas = operator.numeric()(as_times(time))
    return Functional(
        tuple(_Term(float(beta), k, time) for k, beta in enumerate(betas) if beta or k == 0)
    )


def integral(a: Any, b: Any, nu: int = 0) -> Functional:
    """The integral of D^nu x from a to b."""
    if as_derivative_order(nu):
        return at(b, nu - 1) - at(a, nu - 1)
    return Functional((_Term(1.0, 0, _one_time(a), _one_time(b)),))


def _one_time(t: Any) -> Any:
    if as_times(t).ndim:
        raise DataError("a functional takes single times; for many at once use fit.band(t)")
    return t


def evaluate(probe: Probe, curves: Callable[[Array, int], Array]) -> Array:
    """A probe of one functional, applied to each curve."""
    return np.sum(
        [
            probe.weight[probe.nu == nu] @ curves(probe.t[probe.nu == nu], int(nu))
            for nu in np.unique(probe.nu)
        ],
        axis=0,
    )
