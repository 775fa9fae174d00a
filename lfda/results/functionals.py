"""Linear functionals of a curve: values, derivatives, integrals and Lx, and their combinations."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp

from lfda.data.times import Clock, as_times
from lfda.data.values import Array, as_derivative_order
from lfda.errors import DataError, Option
from lfda.estimation.parts import Part
from lfda.operators.operator import as_operator
from lfda.quadrature import gauss_on
from lfda.results.tails import tail
from lfda.solvers.probes import NOTHING, Probe


@dataclass(frozen=True)
class Entry:
    weight: float
    nu: int
    start: Any
    end: Any = None
    """If given, the term is an integral from `start` to here. Both are as the caller gave them."""
    of: str | None = None
    """The state or term that it reads, in place of the whole curve."""


@dataclass(frozen=True)
class Functional:
    """Made by `at` and `integral`. Functionals add, subtract and scale."""

    terms: tuple[Entry, ...]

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
            return time if time is None or _is_infinite(time) else float(clock.read(time))

        terms = (replace(term, start=read(term.start), end=read(term.end)) for term in self.terms)
        return Functional(tuple(terms))

    def probe(self, part: Part, viewed: int | None, nu: int, rough: bool) -> tuple[Probe, float]:
        """See `views.Builder`."""
        probes, known = [replace(NOTHING, count=1)], 0.0
        for one in self.terms:
            order, weight = one.nu + nu, one.weight
            term = viewed if one.of is None else _place(one.of, list(part.model.named))
            if one.end is None:
                probes.append(Probe.at(np.array([one.start]), order, term).times(weight))
                continue
            (low, high), weight = (
                sorted(part.finite(end, term) for end in (one.start, one.end)),
                weight * (-1) ** (one.start > one.end),
            )
            finite = [*part.model.extent, *(end for end in (low, high) if math.isfinite(end))]
            start, end = max(low, min(finite)), min(high, max(finite))
            for edge, side in [(start, -1)] * (low < start) + [(end, 1)] * (high > end):
                beyond, forced = tail(part, term, order, edge, side)
                probes.append(beyond.times(weight * (low < high)))
                known += weight * forced
            if start < end and order:
                ends = np.array([start, end])
                probes.append(Probe.weighing(np.array([[-weight, weight]]), ends, order - 1, term))
            elif start < end:
                t, weights = rule(part, start, end, rough)
                probes.append(Probe.weighing(weight * weights[None], t, 0, term))
        return Probe.total(probes), known


def _place(name: str, names: list[Any]) -> int:
    if name not in names:
        raise DataError(
            Option("of"), f" must be one of {', '.join(map(repr, names))}, not {name!r:.40}"
        )
    return names.index(name)


def rule(part: Part, start: float, end: float, rough: bool, more: int = 0) -> tuple[Array, Array]:
    """Nodes and weights that integrate the part's curves. A variance integrates `rough` paths,
    which takes more nodes; but one that is averaged over λ needs few digits."""
    breaks, count = part.pieces(start, end)
    if rough and part.settings.criterion == "auto":
        breaks, count, more = np.union1d(breaks, np.linspace(start, end, 65)), 2, 0
    elif rough and len(breaks) < 2000:
        breaks, more = np.union1d(breaks, np.linspace(start, end, 513)), 8
    starts, offsets, weights = gauss_on(breaks, count + more)
    return starts + offsets, weights


def at(t: Any, nu: int = 0, L: Any = None, of: str | None = None) -> Functional:
    """The value of D^nu x at one time or, given an operator, that of Lx. x is the whole curve, or
    the state or term that `of` names."""
    time, nu = _one_time(t), as_derivative_order(nu)
    if L is None:
        return Functional((Entry(1.0, nu, time, of=of),))
    operator = as_operator(nu) * as_operator(L)
    betas = operator.numeric()(as_times(time))
    return Functional(
        tuple(Entry(float(beta), k, time, of=of) for k, beta in enumerate(betas) if beta or k == 0)
    )


def integral(a: Any, b: Any, nu: int = 0, of: str | None = None) -> Functional:
    """The integral of D^nu x from a to b. An end may be infinite, where the curve dies away."""
    ends = [float(end) if _is_infinite(end) else _one_time(end) for end in (a, b)]
    if as_derivative_order(nu) and not any(map(_is_infinite, ends)):
        return at(b, nu - 1, of=of) - at(a, nu - 1, of=of)
    return Functional((Entry(1.0, nu, ends[0], ends[1], of),))


def _is_infinite(time: Any) -> bool:
    return isinstance(time, (float, sp.Number)) and math.isinf(time)


def _one_time(t: Any) -> Any:
    if as_times(t).ndim:
        raise DataError("a functional takes single times; for many at once use fit.band(t)")
    return t
