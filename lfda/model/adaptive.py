"""A smooth weight v(t) on a term's penalty."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from lfda.bases.bspline import BSplineBasis
from lfda.data.values import Array

_ROUGHNESS = 0.04
"""The price, in −2 ln likelihood, of a unit step between neighbouring coefficients of ln v."""


@dataclass(frozen=True)
class PenaltyWeight:
    """v = exp(g), with g a cubic spline that stays level beyond its domain."""

    basis: BSplineBasis
    coefficients: Array

    def __call__(self, t: Array) -> Array:
        return np.asarray(np.exp(self._log(t, 0)))

    def _log(self, t: Array, nu: int) -> Array:
        basis = self.basis
        coefficients = np.append(self.coefficients, self.coefficients[: basis.wrapped])
        inside = basis.inside(t) if basis.periodic else np.clip(t, *basis.domain)
        values = (
            scipy.interpolate.BSpline.construct_fast(basis.knots, coefficients, 3)(inside, nu)
            if nu < 4
            else 0 * t
        )
        return np.asarray(values if basis.periodic or nu == 0 else values * (inside == t))

    def roots(self, t: Array, nu: int) -> list[Array]:
        """√v and its derivatives up to order nu."""
        slopes = [self._log(t, k) / 2 for k in range(nu + 1)]
        roots = [np.exp(slopes[0])]
        for k in range(nu):
            roots.append(
                np.sum(
                    [math.comb(k, j) * slopes[j + 1] * roots[k - j] for j in range(k + 1)], axis=0
                )
            )
        return roots

    @property
    def breaks(self) -> Array:
        return self.basis.breaks

    @property
    def price(self) -> float:
        """−2 ln of its prior density."""
        logs = self.coefficients
        steps = (logs - np.append(logs[-1], logs[:-1]))[1 - self.basis.periodic :]
        return float(_ROUGHNESS * len(logs) / 8 * steps @ steps)
