"""The functions in which a population lies: orthonormal ones, in order of their roughness."""

from dataclasses import dataclass

import numpy as np
import scipy

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.model.terms import Term
from lfda.operators.expressions import Domain
from lfda.quadrature import gauss_on
from lfda.solvers.spans.span import BasisSpan
from lfda.solvers.stand_ins import stand_in


@dataclass(frozen=True, eq=False)
class Modes:
    """The eigenfunctions of L's penalty within some splines. The null space comes first."""

    span: BasisSpan
    rotation: Array
    roughness: Array
    """∫(Lφ)² of each."""

    @classmethod
    def at(cls, term: Term, extent: Domain, times: Array, most: int) -> "Modes":
        """With about `most` of the times as breaks, and more in wide gaps."""
        operator, domain = term.operator.numeric(), term.domain(extent)
        # Breaks that are closer would leave the smooth modes no digits in Lφ.
        cells = (times - domain[0]) // (np.ptp(domain) * min(1e-10 ** (1 / operator.order), 1e-3))
        times = times[np.unique(cells, return_index=True)[1]]
        observed = Observations.of(times, times[:, None])
        # D²Lx is penalized too, and is then continuous.
        nu = operator.order + 2
        return cls.of(stand_in(operator, observed, domain, term.period, most, nu, coarse=True))

    @classmethod
    def of(cls, span: BasisSpan) -> "Modes":
        t, weights = _rule(span)
        root = np.sqrt(weights)[:, None]
        nullity = span.size - span.penalized
        order = np.roll(np.arange(span.size), nullity)
        plain = span.design(t, 0).toarray()[:, order] * root
        inverse = np.linalg.inv(np.linalg.qr(plain, "r"))
        _, sizes, axes = np.linalg.svd(span.triangle @ inverse[nullity:, nullity:])
        slopes = span.design(t, 1).toarray()[:, order[:nullity]] @ inverse[:nullity, :nullity]
        by_slope = np.linalg.svd(slopes * root, full_matrices=False)[2]
        rotation = inverse @ scipy.linalg.block_diag(by_slope[::-1].T, axes[::-1].T)
        # Rounding can leave nothing of the smoothest, where the breaks are very uneven.
        roughness = np.maximum(sizes[::-1], 1e-15 * sizes[0]) ** 2
        return cls(span, rotation[np.argsort(order)], np.append(np.zeros(nullity), roughness))

    @property
    def size(self) -> int:
        return self.span.size

    @property
    def nullity(self) -> int:
        return self.span.size - self.span.penalized

    @property
    def domain(self) -> tuple[float, float]:
        return self.span.basis.domain

    @property
    def rule(self) -> tuple[Array, Array]:
        """Nodes and weights that integrate the product of two modes."""
        return _rule(self.span)

    def __call__(self, t: Array, nu: int) -> Array:
        return np.asarray(self.span.design(t, nu) @ self.rotation)

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        return self.span.pieces(start, end)


def _rule(span: BasisSpan) -> tuple[Array, Array]:
    breaks, count = span.pieces(*span.basis.domain)
    starts, offsets, weights = gauss_on(breaks, 2 * count)
    return starts + offsets, weights
