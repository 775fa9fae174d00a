"""Penalty matrices that have a closed form."""

from collections import defaultdict
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp
from sympy.polys.rings import sring

from lfda.bases.basis import Basis, Piece
from lfda.bases.fourier import FourierBasis
from lfda.data.values import Array
from lfda.errors import OperatorError
from lfda.operators import algebra
from lfda.operators.expressions import t
from lfda.operators.integrals import definite_integral
from lfda.operators.limits import time_limit
from lfda.operators.operator import Operator

# For each entry of the upper triangle, the rational multiple of each of its terms.
_Entries = dict[tuple[int, int], dict[sp.Expr, sp.Rational]]


@time_limit("the symbolic penalty matrix", 30)
def symbolic_matrix(L: Operator, basis: Basis) -> sp.Matrix:
    """R in sympy, with rationals and free parameters kept."""
    pieces = list(basis.pieces())
    orthogonal = isinstance(basis, FourierBasis) and basis.is_orthogonal
    if orthogonal and algebra.is_constant(L.coefficients):
        pieces = [piece._replace(functions=[f]) for piece in pieces for f in piece.functions]
    entries: _Entries = defaultdict(lambda: defaultdict(int))
    for piece in pieces:
        _add_piece(entries, L, piece)
    R = sp.zeros(basis.size)
    for (j, k), terms in entries.items():
        R[j, k] = R[k, j] = sp.Add(*(multiple * term for term, multiple in terms.items()))
    return R


def _add_piece(entries: _Entries, L: Operator, piece: Piece) -> None:
    """The images are polynomials in a few expressions; each monomial is integrated once."""
    ring, images = sring(
        [algebra.apply(L.coefficients, f) for _, f in piece.functions], domain=sp.QQ
    )

    @cache
    def integral(shape: sp.Expr) -> sp.Expr:
        closed = definite_integral(shape, piece.start, piece.end)
        if closed is None:
            raise OperatorError(
                f"no closed form was found for the penalty of {L} in this basis; "
                'method="gauss" gives it in numbers, to full precision'
            )
        return closed

    @cache
    def moment(powers: tuple[int, ...]) -> dict[sp.Expr, sp.Rational]:
        monomial = sp.Mul(*map(pow, ring.symbols, powers))
        constant, shape = monomial.as_independent(t, as_Add=False)
        terms = (constant * term for term in sp.Add.make_args(integral(shape)))
        return dict(sp.Add(*terms).as_coefficients_dict())

    indexed = sorted(zip((j for j, _ in piece.functions), images, strict=True), key=lambda p: p[0])
    for (j, first), (k, second) in combinations_with_replacement(indexed, 2):
        for powers, weight in (first * second).items():
            for term, multiple in moment(powers).items():
                entries[j, k][term] += multiple * sp.QQ.to_sympy(weight)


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
