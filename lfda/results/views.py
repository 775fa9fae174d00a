"""What is read from a fit: a view of its curves, at some times or through some functionals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.estimation.parts import Part
from lfda.model.losses import unlinked_series
from lfda.solvers.probes import Probe, Readings


@dataclass(frozen=True)
class View:
    """A weight for each (term, order of derivative). The term None is the whole curve."""

    weights: Mapping[tuple[int | None, int], float]
    link: str | None = None
    """If it is given, the whole curve is taken back through it to the data's scale."""

    @classmethod
    def of(cls, term: int | None = None, link: str | None = None) -> "View":
        return cls({(term, 0): 1.0}, link)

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
        return self.weights == {(None, self.nu): 1} and not self.link

    def changed(self, nu: int = 0, factor: float = 1) -> "View":
        return View(
            {(term, own + nu): w * factor for (term, own), w in self.weights.items()}, self.link
        )

    def __add__(self, other: "View") -> "View":
        keys = {**self.weights, **other.weights}
        return View(
            {key: self.weights.get(key, 0) + other.weights.get(key, 0) for key in keys}, self.link
        )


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
        if view.link:
            return np.asarray(
                sum(
                    w * _unlinked(view.link, part, self.t, nu)
                    for (_, nu), w in view.weights.items()
                )
            )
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
        probe, known = _linearised(view.link, part, Probe.total(each))
        return part.components.readings(probe, local=True), known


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
        if view.link:
            return np.asarray(
                self._probe(view, part, False)[0](partial(_unlinked, view.link, part))
            )
        readings, known = self.readings(view, part, rough=False)
        return np.asarray(readings(part) + known)

    def _probe(self, view: View, part: Part, rough: bool) -> tuple[Probe, Any]:
        built = [(*self.build(part, *key, rough), w) for key, w in view.weights.items()]
        probe = Probe.total([own.times(w) for own, _, w in built])
        known = sum(amount * w for _, amount, w in built)
        return probe, known

    def readings(self, view: View, part: Part, rough: bool = True) -> tuple[Readings, Any]:
        probe, known = self._probe(view, part, rough)
        if view.link:
            probe, known = _linearised(view.link, part, probe)
        if all(term is None for *_, term in probe.kinds()):
            return Readings.of(probe), known
        return part.components.readings(probe, local=False), known


def _unlinked(link: str, part: Part, t: Array, nu: int, _: Any = None) -> Array:
    return unlinked_series(link, [part(t, k) for k in range(nu + 1)])[0][nu]


def _linearised(link: str | None, part: Part, probe: Probe) -> tuple[Probe, Any]:
    """A probe of one curve on the data's scale, to first order as one of the curve that L
    penalizes, plus a known amount."""
    if not link:
        return probe, 0
    highest = int(probe.nu.max(initial=0))
    slopes = np.array(
        unlinked_series(link, [part(probe.t, k)[:, 0] for k in range(highest + 1)])[1]
    )
    places, each = np.arange(len(probe.t)), []
    for k in range(highest + 1):
        shares = scipy.special.comb(probe.nu, k) * slopes[np.maximum(probe.nu - k, 0), places]
        each.append(replace(probe, nu=np.minimum(probe.nu, k), weight=probe.weight * shares))
    linear = Probe.total(each)
    return linear, probe(partial(_unlinked, link, part)) - linear(part)


Target = Points | Functionals
