"""B-splines."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import scipy
import sympy as sp
from numpy.polynomial import Legendre, Polynomial
from numpy.typing import ArrayLike

from lfda.bases.basis import Basis, Piece, checked_size
from lfda.bases.legendre import PolynomialBasis
from lfda.errors import DataError, OperatorError
from lfda.operators.expressions import exact
from lfda.operators.expressions import t as variable
from lfda.samples import Array, as_times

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
        self.knots = np.array(self._knots(list(self.breaks)))

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, order={self.order}{', periodic=True' * self.periodic})"

    def _knots(self, breaks: list[Any]) -> list[Any]:
        spare, length = self.order - 1, breaks[-1] - breaks[0]
        if not self.periodic:
            return [breaks[0]] * spare + breaks + [breaks[-1]] * spare
        before = [at - length for at in breaks[-1 - spare : -1]]
        return before + breaks + [at + length for at in breaks[1 : 1 + spare]]

    def check_order(self, order: int) -> None:
        if self.order - self._repeats < order:
            raise OperatorError(
                f"B-splines of order {self.order} are too rough for an operator of order {order}: "
                f"use order {order + self._repeats} or more (order={order + self._repeats + 1} is usual)"
            )

    def _values(self, t: Array, nu: int, offset: Array | float) -> Any:
        if nu >= self.order or len(t) == 0:
            return scipy.sparse.csr_array((len(t), self.size))
        # Counting from the domain's start keeps the offsets' digits.
        knots, degree = self.knots - self.domain[0], self.order - 1 - nu
        x = np.clip(t - self.domain[0] + offset, 0, knots[-self.order])
        values = scipy.interpolate.BSpline.design_matrix(
            x, knots[nu : len(knots) - nu], degree, True
        )
        return values @ self._lowering[nu] if nu or self.periodic else values

    @cached_property
    def _lowering(self) -> list[Any]:
        """For each nu, the map from coefficients to those of the derivative's B-splines."""
        count = self.size + self.wrapped
        index = np.arange(count)
        maps = [scipy.sparse.csr_array((np.ones(count), (index, index % self.size)))]
        for nu in range(1, self.order):
            widths = self.knots[self.order : count + self.order - nu] - self.knots[nu:count]
            slopes = (self.order - nu) / np.where(widths > 0, widths, np.inf)
            maps.append((maps[-1][1:] - maps[-1][:-1]).multiply(slopes[:, None]).tocsr())
        return maps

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
        columns = [means[:, : len(series)] @ series for series in powers]
        return PolynomialBasis(self.domain, self.order), np.column_stack(columns)

    def pieces(self) -> Iterator[Piece]:
        (start, end), last = self.exact_domain, len(self.breaks) - 1
        even = [start + (end - start) * j / last for j in range(last + 1)]
        knots = self._knots(even if self._even else [exact(float(at)) for at in self.breaks])
        for left in range(self.order - 1, len(knots) - self.order):
            if knots[left] == knots[left + 1]:
                continue
            splines = [sp.S.One]
            for degree in range(1, self.order):  # the Cox-de Boor recursion
                raised = [sp.S.Zero] * (degree + 1)
                for j, spline in enumerate(splines):
                    low, high = knots[left - degree + 1 + j], knots[left + 1 + j]
                    raised[j] += spline * (high - variable) / (high - low)
                    raised[j + 1] += spline * (variable - low) / (high - low)
                splines = [sp.expand(spline) for spline in raised]
            indices = ((left - self.order + 1 + j) % self.size for j in range(self.order))
            yield Piece(knots[left], knots[left + 1], list(zip(indices, splines, strict=True)))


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
