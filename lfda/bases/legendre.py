"""Legendre polynomials."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp
from numpy.polynomial import legendre

from lfda.bases.basis import Basis, Piece, checked_size
from lfda.data.values import Array
from lfda.operators.expressions import t as variable

_MAX_SIZE = 300


class PolynomialBasis(Basis):
    """The Legendre polynomials P_0 … P_(size−1), with the domain mapped to [−1, 1]."""

    def __init__(self, domain: Any = (0, 1), size: int = 12) -> None:
        super().__init__(domain)
        self.size = checked_size(size, 1, _MAX_SIZE)
        self.degree = self.size - 1

    def _values(self, t: Array, nu: int, offset: Array | float) -> Array:
        stretch = 2 / (self.domain[1] - self.domain[0])
        series = legendre.legder(np.eye(self.size), nu, stretch)
        x = (t - self.domain[0] + offset) * stretch - 1
        return np.asarray(legendre.legvander(x, len(series) - 1) @ series)

    def resolution(self) -> tuple[Array, int]:
        return np.array(self.domain), self.size - 1

    def pieces(self) -> Iterator[Piece]:
        start, end = self.exact_domain
        x = (2 * variable - start - end) / (end - start)
        yield Piece(start, end, [(k, sp.expand(sp.legendre(k, x))) for k in range(self.size)])
