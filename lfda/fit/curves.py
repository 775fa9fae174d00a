"""Curves that can be evaluated, differentiated and integrated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lfda.fit.labels import Labels
from lfda.fit.parts import Part
from lfda.inference.functionals import Functional, evaluate, integral
from lfda.samples import Array, Samples, as_derivative_order, as_times

Reader = Callable[[Part, Array, int], Array]


class Curve:
    """One or many smooth curves, called as in `scipy.interpolate`."""

    def __init__(self, parts: Sequence[Part], labels: Labels, read: Reader, nu: int = 0) -> None:
        self._parts, self._labels, self._read, self._nu = parts, labels, read, nu

    @property
    def samples(self) -> Samples:
        """The data in float64: `.t`, and `.y` with a column for each curve or one long column."""
        return self._labels.samples

    @property
    def names(self) -> list[Any]:
        """The curves' labels, or their numbers."""
        return self._labels.names

    def __call__(self, t: Any, nu: int = 0) -> Any:
        """The values of the derivative of order `nu` at times or dates."""
        times, nu = as_times(t), as_derivative_order(nu) + self._nu
        table = self._gather(lambda part: self._read(part, times.ravel(), nu))
        return self._labels.along(table, times.shape)

    def derivative(self, nu: int = 1) -> "Curve":
        """The derivative, as a curve of its own."""
        return Curve(self._parts, self._labels, self._read, self._nu + as_derivative_order(nu))

    def integrate(self, a: Any, b: Any) -> Any:
        """The integral from a to b."""
        return self._labels.per_curve(self._apply(integral(a, b, self._nu)))

    def __repr__(self) -> str:
        count, what = self.samples.count, f"derivative {self._nu} of " * bool(self._nu)
        return f"Curve({what}{count} fitted curve{'s' * (count > 1)}; call it with times)"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """The values at the data's times."""
        return np.asarray(self(self._labels.samples.t), dtype)

    def _apply(self, functional: Functional) -> Array:
        return self._gather(
            lambda part: evaluate(functional.probe(part.pieces), partial(self._read, part))
        )

    def _gather(self, values: Callable[[Part], Any]) -> Array:
        """Each part's values, with the curves along the last axis."""
        if len(self._parts) == 1:
            return np.asarray(values(self._parts[0]))
        found = np.concatenate([values(part) for part in self._parts], axis=-1)
        order = np.concatenate([part.case.group.curves for part in self._parts])
        return np.asarray(found[..., np.argsort(order)])


@dataclass(frozen=True)
class Shared:
    """Functions that two components both hold. The donor gives up its least-squares share."""

    donor: int
    receiver: int
    functions: Callable[[Array, int], Array]


@dataclass(frozen=True)
class Component:
    """Reads one penalized term or, at index `terms`, the unpenalized part."""

    index: int
    terms: int
    shared: tuple[Shared, ...]
    read: Callable[..., Array]

    def __call__(self, part: Part, t: Array, nu: int) -> Array:
        values = self._raw(self.index, part, t, nu)
        for shared in self.shared:
            if self.index in (shared.donor, shared.receiver):
                times = part.case.group.t
                amounts = np.linalg.lstsq(
                    shared.functions(times, 0), self._raw(shared.donor, part, times, 0)
                )[0]
                values += (
                    (1 if self.index == shared.receiver else -1) * shared.functions(t, nu) @ amounts
                )
        return values

    def _raw(self, index: int, part: Part, t: Array, nu: int) -> Array:
        if index < self.terms:
            return self.read(part, t, nu, index)
        return self.read(part, t, nu) - sum(
            self.read(part, t, nu, term) for term in range(self.terms)
        )
