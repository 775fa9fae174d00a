"""Curves that can be evaluated, differentiated and integrated."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lfda.data.labels import Labels
from lfda.data.samples import Samples
from lfda.data.values import Array, as_derivative_order
from lfda.estimation.parts import Part
from lfda.results.functionals import Functional, evaluate, integral
from lfda.results.gathering import Gatherer
from lfda.results.own_rows import at_own_rows


class Curve:
    """One or many smooth curves, called as in `scipy.interpolate`."""

    def __init__(
        self, gatherer: Gatherer, labels: Labels, term: int | None = None, nu: int = 0
    ) -> None:
        self._gatherer, self._labels, self._term, self._nu = gatherer, labels, term, nu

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
        nu, term = as_derivative_order(nu) + self._nu, self._term
        return self._along(t, lambda part, times: _read(term, part, times, nu), term is not None)

    def at_rows(self, nu: int = 0) -> Any:
        """Each curve's values at its own rows, shaped like y."""
        nu, term = as_derivative_order(nu) + self._nu, self._term
        (table,) = at_own_rows(
            self._gatherer, lambda part, t: _read(term, part, t, nu)[None], term is not None
        )
        return self._labels.like_y(table)

    def derivative(self, nu: int = 1) -> "Curve":
        """The derivative, as a curve of its own."""
        return Curve(self._gatherer, self._labels, self._term, self._nu + as_derivative_order(nu))

    def integrate(self, a: Any, b: Any) -> Any:
        """The integral from a to b."""
        return self._labels.per_curve(self._apply(integral(a, b, self._nu).by(self.samples.clock)))

    def __repr__(self) -> str:
        count, what = self.samples.count, f"derivative {self._nu} of " * bool(self._nu)
        return f"Curve({what}{count} fitted curve{'s' * (count > 1)}; call it with times)"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """The values at the data's times."""
        return np.asarray(self(self.samples.clock.outward(self.samples.t)), dtype)

    def _along(self, t: Any, read: Callable[[Part, Array], Any], alike: bool = False) -> Any:
        times = self.samples.clock.read(t)
        flat = times.ravel()
        table = self._gatherer.by_curve(lambda part: read(part, flat), len(flat), alike=alike)
        return self._labels.along(table, times.shape, t)

    def _apply(self, functional: Functional) -> Array:
        read = partial(_read, self._term)
        return self._gatherer.by_curve(
            lambda part: evaluate(functional.probe(part.pieces), partial(read, part)), alike=True
        )


def _read(term: int | None, part: Part, t: Array, nu: int) -> Array:
    return part(t, nu) if term is None else part.components.read(part, term, t, nu)
