"""What is read from a fit: a view of its curves, at some times or through some functionals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lfda.data.values import Array
from lfda.estimation.parts import Part
from lfda.solvers.probes import Probe, Readings


@dataclass(frozen=True)
class View:
    """A weight for each (term, order of derivative). The term None is the whole curve."""

    weights: Mapping[tuple[int | None, int], float]

    @classmethod
    def of(cls, term: int | None = None) -> "View":
        return cls({(term, 0): 1.0})

    @property
    def terms(self) -> set[int | None]:
        return {term for term, _ in self.weights}

    @property
    def nu(self) -> int:
        """The highest derivative."""
        return max(nu for _, nu in self.weights)

    @property
    def is_whole(self) -> bool:
        """Is it just a derivative of the whole curve?"""
        return self.weights == {(None, self.nu): 1}

    def changed(self, nu: int = 0, factor: float = 1) -> "View":
        return View({(term, own + nu): w * factor for (term, own), w in self.weights.items()})

    def __add__(self, other: "View") -> "View":
        keys = {**self.weights, **other.weights}
        return View({key: self.weights.get(key, 0) + other.weights.get(key, 0) for key in keys})


@dataclass(frozen=True)
class Points:
    """The same times for all curves or, in a view of the whole, a column of them for each."""

    t: Array

    @property
    def size(self) -> int:
        return len(self.t)

    def needs_one_design(self, view: View) -> bool:
        return view.terms != {None}

    def values(self, view: View, part: Part) -> Array:
        if view.is_whole:
            return part(self.t, view.nu)
        read = part.components.read if self.needs_one_design(view) else None
        return np.sum(
            [
                w
                * (read(part, term, self.t, nu) if read and term is not None else part(self.t, nu))
                for (term, nu), w in view.weights.items()
            ],
            axis=0,
        )

    def readings(self, view: View, part: Part) -> tuple[Readings, Any]:
        each = [Probe.at(self.t, nu, term).times(w) for (term, nu), w in view.weights.items()]
        return part.components.readings(Probe.total(each), local=True), 0


Builder = Callable[[Part, int | None, int, bool], tuple[Probe, Any]]
"""The functionals of one term's derivative, as a probe plus a known amount. The last argument asks
for a rule that integrates rough paths too, as a variance must."""


@dataclass(frozen=True)
class Functionals:
    """A few of them. They may depend on the part, as on its parameters."""

    build: Builder
    size: int = 1

    def needs_one_design(self, view: View) -> bool:
        return True

    def values(self, view: View, part: Part) -> Array:
        readings, known = self.readings(view, part, rough=False)
        return np.asarray(readings(part) + known)

    def readings(self, view: View, part: Part, rough: bool = True) -> tuple[Readings, Any]:
        built = [(*self.build(part, *key, rough), w) for key, w in view.weights.items()]
        probe = Probe.total([own.times(w) for own, _, w in built])
        known = sum(amount * w for _, amount, w in built)
        if view.terms == {None}:
            return Readings.of(probe), known
        return part.components.readings(probe, local=False), known


Target = Points | Functionals
