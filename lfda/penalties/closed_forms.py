"""Penalty matrices that have a closed form."""

from itertools import combinations_with_replacement

import numpy as np
import sympy as sp

from lfda.bases.basis import Basis
from lfda.bases.fourier import FourierBasis
from lfda.errors import OperatorError
from lfda.operators import algebra
from lfda.operators.expressions import expand_if_small, t
from lfda.operators.limits import time_limit
from lfda.operators.operator import Operator
from lfda.operators.solving import definite_integral
from lfda.samples import Array


def symbolic_matrix(L: Operator, basis: Basis) -> sp.Matrix:
    """R in sympy, with rationals and free parameters kept."""
    with time_limit("the symbolic penalty matrix", 30):
        R = sp.zeros(basis.size)
        for start, end, functions in basis.pieces():
            images = [(j, algebra.apply(L.coefficients, f)) for j, f in functions]
            for (j, first), (k, second) in combinations_with_replacement(images, 2):
                entry = definite_integral(first * second, t, start, end)
                if entry.has(sp.Integral):
                    raise OperatorError(
                        f"the penalty of {L} has no closed form in this basis; "
                        'method="gauss" gives it in numbers, to full precision'
                    )
                R[j, k] = R[k, j] = expand_if_small(R[j, k] + entry)
        return R


def fourier_matrix(beta: Array, basis: FourierBasis) -> Array:
    """With constant coefficients, Lφ_j is again a wave: the real part of c_j·exp(iω_j t)."""
    omega, (start, end) = basis.frequencies, basis.domain
    c = basis.amplitudes * np.polyval(beta[::-1], 1j * omega)
    periods = (end - start) / basis.period
    if abs(periods - round(periods)) < 1e-15 * periods:
        return np.diag((end - start) * np.where(omega > 0, np.abs(c) ** 2 / 2, c.real**2))

    def mean(frequency: Array) -> Array:
        phase = np.exp(1j * frequency * (((start + end) / 2) % basis.period))
        return np.asarray(phase * np.sinc(frequency * (end - start) / (2 * np.pi)))

    total = np.outer(c, c) * mean(omega[:, None] + omega)
    total += np.outer(c, c.conj()) * mean(omega[:, None] - omega)
    return np.asarray((end - start) / 2 * total.real)
