"""B-splines."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy
import sympy as sp
from numpy.polynomial import Legendre, Polynomial
from numpy.typing import ArrayLike

from lfda.bases.basis import Basis, Piece, checked_size
from lfda.bases.legendre import PolynomialBasis
from lfda.data.times import as_times
from lfda.data.values import Array
from lfda.errors import DataError, OperatorError, Option
from lfda.operators.expressions import exact
from lfda.operators.expressions import t as variable

_MAX_SIZE = 2_000_000
_MAX_ORDER = 40


class BSplineBasis(Basis):
    """B-splines of an order (degree + 1): `size` of them on even breaks, or on given `breaks`.

    The size is the order plus the number of interior breaks; a periodic basis has one function
    for each interval. Each repeat of a break removes one continuous derivative there.
    """

    def __init__(
        self,
        domain: Any = None,
        size: int | None = None,
        order: int = 4,
        breaks: ArrayLike | None = None,
        periodic: bool = False,
    ) -> None:
        self.order = checked_size(order, 1, _MAX_ORDER, "order")
        self.degree, self.periodic = self.order - 1, periodic
        self.wrapped = self.order - 1 if periodic else 0
        self._even = breaks is None
        if breaks is None:
            super().__init__((0, 1) if domain is None else domain)
            count = checked_size(size, self.order, _MAX_SIZE) + (1 if periodic else 2 - self.order)
            self.breaks = np.linspace(*self.domain, count)
        else:
            self.breaks = _checked_breaks(breaks)
            super().__init__(self.breaks[[0, -1]] if domain is None else domain)
            if self.domain != tuple(self.breaks[[0, -1]]):
                raise DataError(f"the breaks must start and end with the domain {self.domain}")
        self.size = checked_size(
            len(self.breaks) + self.order - 2 - self.wrapped, self.order, _MAX_SIZE
        )
        if size not in (None, self.size):
            raise DataError(f"these breaks give {self.size} B-splines of order {order}, not {size}")
        self._repeats = int(np.unique(self.breaks, return_counts=True)[1].max())
        if self._repeats > self.order:
            raise DataError(f"a break may be repeated at most {order} times, the order")
        self.knots = np.array(self._knots(self.breaks.tolist()))

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, order={self.order}{', periodic=True' * self.periodic})"

    def _knots(self, breaks: list[Any]) -> list[Any]:
        spare, length = self.order - 1, breaks[-1] - breaks[0]
        if not self.periodic:
            return [breaks[0]] * spare + breaks + [breaks[-1]] * spare
        before = [at - length for at in breaks[-1 - spare : -1]]
        return before + breaks + [at + length for at in breaks[1 : 1 + spare]]

    def check_order(self, order: int) -> None:
        least = order + self._repeats
        if self.order < least:
            raise OperatorError(
                f"B-splines of order {self.order} are too rough for an operator of order {order}: "
                f"use order {least} or more (",
                Option(f"order={least + 1}"),
                " is usual)",
            )

    def _values(self, t: Array, nu: int, offset: Array | float) -> Any:
        if nu >= self.order or len(t) == 0:
            return scipy.sparse.csr_array((len(t), self.size))
        order, knots = self.order, self.knots
        left = np.searchsorted(knots, t + offset, "right") - 1
        left = np.clip(left, order - 1, len(knots) - order - 1)
        near = knots[left + np.arange(2 - order, order)[:, None]]
        # Distances from nearby knots keep the offsets' digits.
        since = (t - near) + offset
        values = np.ones((1, len(t)))
        for degree in range(1, order):  # the Cox-de Boor recursion; its last nu steps differentiate
            low, high = slice(order - 1 - degree, order - 1), slice(order - 1, order - 1 + degree)
            shares = values / (near[high] - near[low])
            rising, falling = (since[low], since[high]) if degree < order - nu else (degree, degree)
            values = np.zeros((degree + 1, len(t)))
            values[1:] = rising * shares
            values[:-1] -= falling * shares
        columns = (left[:, None] + np.arange(1 - order, 1)) % self.size
        starts = np.arange(0, columns.size + 1, order)
        design = scipy.sparse.csr_array(
            (values.T.ravel(), columns.ravel(), starts), (len(t), self.size)
        )
        return design.sorted_indices() if self.periodic else design

    def resolution(self) -> tuple[Array, int]:
        return np.unique(self.breaks), self.order - 1

    def analytic_part(self) -> tuple[Basis, Array]:
        if self.periodic:
            return PolynomialBasis(self.domain, 1), np.ones((self.size, 1))
        # Marsden's identity: a power's coefficients are symmetric means of the knots.
        knots = 2 * (self.knots - self.domain[0]) / (self.domain[1] - self.domain[0]) - 1
        means = np.zeros((self.size, self.order))
        means[:, 0] = 1
        for count in range(1, self.order):
            share = np.arange(1, count + 1) / count
            knot = knots[count : count + self.size, None]
            means[:, 1 : count + 1] = (1 - share) * means[:, 1 : count + 1] + share * knot * means[
                :, :count
            ]
        powers = [Legendre.basis(k).convert(kind=Polynomial).coef for k in range(self.order)]
        columns = [means[:, : len(series)] @ np.asarray(series, float) for series in powers]
        return PolynomialBasis(self.domain, self.order), np.column_stack(columns)

    def pieces(self) -> Iterator[Piece]:
        # Even breaks are rational as shares of the domain, even where its ends are not.
        (start, end), last = self.exact_domain, len(self.breaks) - 1
        if self._even:
            origin, unit = start, end - start
            knots = self._knots([sp.Rational(j, last) for j in range(last + 1)])
        else:
            origin, unit = sp.S.Zero, sp.S.One
            knots = self._knots([exact(float(at)) for at in self.breaks])
        ring, x = sp.ring("x", sp.QQ)
        for left in range(self.order - 1, len(knots) - self.order):
            if knots[left] == knots[left + 1]:
                continue
            splines = [ring.one]
            for degree in range(1, self.order):  # the Cox-de Boor recursion
                raised = [ring.zero] * (degree + 1)
                for j, spline in enumerate(splines):
                    low, high = knots[left - degree + 1 + j], knots[left + 1 + j]
                    rising = spline * (x - low) * (1 / (high - low))
                    raised[j] += spline - rising
                    raised[j + 1] += rising
                splines = raised
            functions = [
                ((left - self.order + 1 + j) % self.size, f.as_expr((variable - origin) / unit))
                for j, f in enumerate(splines)
            ]
            yield Piece(origin + unit * knots[left], origin + unit * knots[left + 1], functions)


def _checked_breaks(breaks: ArrayLike) -> Array:
    """Repeats of the two ends are dropped, as the knots there are repeated anyway."""
    points = as_times(breaks, "breaks")
    if (
        points.ndim != 1
        or len(points) < 2
        or (np.diff(points) < 0).any()
        or points[0] == points[-1]
    ):
        raise DataError("breaks must be at least two different numbers, in increasing order")
    inner = points[(points > points[0]) & (points < points[-1])]
    return np.concatenate([points[:1], inner, points[-1:]])
