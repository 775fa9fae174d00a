"""Sines and cosines."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from lfda.bases.basis import MAX_DENSE_SIZE, Basis, Piece, checked_size
from lfda.data.values import Array
from lfda.errors import DataError
from lfda.operators.expressions import t as variable
from lfda.operators.parsing import as_period


class FourierBasis(Basis):
    """1/√T, then √(2/T) sin(kωt) and √(2/T) cos(kωt) for k = 1, 2, …, with ω = 2π/T.

    The period T is the domain's length unless it is given, and the phase counts from t = 0.
    """

    def __init__(self, domain: Any = (0, 1), size: int = 3, period: Any = None) -> None:
        super().__init__(domain)
        self.size = checked_size(size, 1, MAX_DENSE_SIZE)
        start, end = self.exact_domain
        self.exact_period = end - start if period is None else as_period(period)
        if not self.exact_period.is_number:
            raise DataError(f"the basis's period must be a number, not {period}")
        self.period = float(self.exact_period)
        index = np.arange(self.size)
        self.harmonics = (index + 1) // 2
        self.frequencies = 2 * np.pi / self.period * self.harmonics
        self.amplitudes = np.where(index % 2, -1j, 1) * np.sqrt(np.where(index, 2, 1) / self.period)
        """Function j is the real part of amplitudes[j]·exp(i·frequencies[j]·t)."""

    def _values(self, t: Array, nu: int, offset: Array | float) -> Array:
        turns = np.exp(1j * np.outer(t % self.period + offset, np.unique(self.frequencies)))
        return np.asarray(
            (turns[:, self.harmonics] * (self.amplitudes * (1j * self.frequencies) ** nu)).real
        )

    def resolution(self) -> tuple[Array, int]:
        radians = self.frequencies[-1] * (self.domain[1] - self.domain[0])
        return np.linspace(*self.domain, int(radians / 4) + 2), 18

    @property
    def is_orthogonal(self) -> bool:
        """Is the domain exactly a whole number of periods?"""
        start, end = self.exact_domain
        return bool(((end - start) / self.exact_period).is_Integer)

    def pieces(self) -> Iterator[Piece]:
        period = self.exact_period
        waves = [
            sp.sqrt(2 / period)
            * (sp.sin if j % 2 else sp.cos)(2 * sp.pi * int(k) * variable / period)
            for j, k in enumerate(self.harmonics)
        ]
        yield Piece(*self.exact_domain, list(enumerate([1 / sp.sqrt(period), *waves[1:]])))

    def has_period(self, period: float) -> bool:
        lengths = [self.period, self.domain[1] - self.domain[0]]
        return bool(np.allclose(lengths, period, 1e-12, 0))
