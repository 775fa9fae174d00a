"""Null spaces built from a polynomial, real rates and cycles."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import sympy as sp

from lfda.data.values import Array
from lfda.model.family import Equations
from lfda.operators.numeric import NumericOperator
from lfda.operators.operator import D, Operator

_TRENDS = ("", "a level", "a line", "a parabola", "a cubic")


class Atom(NamedTuple):
    """exp(−decay·t), times a cycle with this many harmonics if that is not 0."""

    harmonics: int
    damped: bool

    @property
    def order(self) -> int:
        return 2 * self.harmonics or 1

    @property
    def size(self) -> int:
        """Its parameters: a frequency if it cycles, then a decay if it is damped."""
        return bool(self.harmonics) + self.damped


RATE, CYCLE, DAMPED_CYCLE = Atom(0, True), Atom(1, False), Atom(1, True)


@dataclass(frozen=True)
class Structure:
    """D^trend times the operator of each atom. It is a `family.Family` that needs no sympy."""

    trend: int
    atoms: tuple[Atom, ...] = ()

    @property
    def order(self) -> int:
        return self.trend + sum(atom.order for atom in self.atoms)

    @property
    def kind(self) -> "Structure":
        """The same for structures that differ only in the order of their atoms."""
        return replace(self, atoms=tuple(sorted(self.atoms)))

    @property
    def names(self) -> list[str]:
        kinds = [
            kind for atom in self.atoms for kind in "w" * bool(atom.harmonics) + "a" * atom.damped
        ]
        return [
            kind + (str(kinds[: j + 1].count(kind)) if kinds.count(kind) > 1 else "")
            for j, kind in enumerate(kinds)
        ]

    @property
    def is_frequency(self) -> Array:
        return np.array([name[0] == "w" for name in self.names], bool)

    def unpack(self, values: "Array | list[sp.Symbol]") -> list[tuple[Atom, float, float]]:
        """Each atom with its frequency and its decay."""
        rest = iter(values)
        return [
            (atom, next(rest) if atom.harmonics else 0, next(rest) if atom.damped else 0)
            for atom in self.atoms
        ]

    def _factors(self, values: "Array | list[sp.Symbol]") -> list[list[float]]:
        factors: list[list[float]] = [[*[0] * self.trend, 1]]
        for atom, w, a in self.unpack(values):
            factors += [[a**2 + (k * w) ** 2, 2 * a, 1] for k in range(1, atom.harmonics + 1)] or [
                [a, 1]
            ]
        return factors

    def numeric(self, values: Array) -> NumericOperator:
        return NumericOperator(np.array(reduce(np.convolve, self._factors(values)), float))  # type: ignore[arg-type]

    def at(self, values: Array) -> Equations:
        return Equations([self.numeric(values)])

    def operator(self) -> Operator:
        symbols = [sp.Symbol(name, real=True) for name in self.names]
        return math.prod(map(Operator, self._factors(symbols)), start=D**0)

    def with_atom(self, atom: Atom) -> "Structure":
        return replace(self, atoms=(*self.atoms, atom))

    def is_distinct(self, values: Array, span: float) -> bool:
        """Can each atom be told from a simpler one, and from a mere way of drawing a bump?"""
        for atom, w, a in self.unpack(values):
            too_slow = atom.damped and abs(a) * span < 0.2
            too_brief = atom.harmonics and len(self.atoms) > 1 and abs(a) > w / 3
            unrepeated = atom.harmonics > 1 and w * span < 4 * math.pi
            if too_slow or too_brief or unrepeated:
                return False
        lines = [k * w for atom, w, _ in self.unpack(values) for k in range(1, atom.harmonics + 1)]
        return bool((np.diff(np.sort(lines)) * span > 0.5).all())

    def in_words(self, values: Array) -> str:
        if not self.atoms:
            return f"a smooth curve with no special structure ({D**self.trend})"
        parts = [_TRENDS[self.trend]] if self.trend else []
        for atom, w, a in self.unpack(values):
            change = (
                f"{'halves' if a > 0 else 'doubles'} every {math.log(2) / abs(a):.3g}" if a else ""
            )
            if not atom.harmonics:
                parts.append(f"an exponential that {change or 'stays level'}")
                continue
            kind = "a cycle" if not a else "a damped cycle" if a > 0 else "a growing cycle"
            extras = [f"with {atom.harmonics} harmonics"] * (atom.harmonics > 1) + [
                f"that {change}"
            ] * bool(a)
            parts.append(" ".join([f"{kind} of period {_period(w)}", *extras]))
        return " plus ".join(parts)


def _period(w: float) -> str:
    period = 2 * math.pi / abs(w) if w else math.inf
    return f"{period:.1f}" if 100 <= period < 1e6 else f"{period:#.3g}".rstrip(".")
