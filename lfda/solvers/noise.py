"""The errors' covariance Σ = W⁻¹.

`weigh` multiplies by W and `unweigh` by Σ; `whiten` and `colour` multiply by their roots.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from lfda.data.values import Array, Indices
from lfda.jit.caching import jit_in_place
from lfda.lazy import cached_property


@dataclass(frozen=True)
class Noise:
    """Inverse variances and, for AR(1) errors, each error's correlation with the one before.
    Both have a column for each design; `whitening` and `colour` are for one."""

    weights: Array
    links: Array | None = None
    white: float = 0.0
    """The share of the variance that is independent even so. Such noise serves only to score
    and to `whiten`, in the exact solver."""

    @property
    def independent(self) -> bool:
        return self.links is None

    @cached_property
    def _bands(self) -> tuple[Array, Array]:
        """The diagonal of U, with U'U = W, and the entries below it."""
        root, links = np.sqrt(self.weights), 0 * self.weights if self.links is None else self.links
        stretch = 1 / np.sqrt(1 - links**2)
        return root * stretch, -(links * stretch)[1:] * root[:-1]

    @cached_property
    def whitening(self) -> Any:
        """U, as a sparse matrix."""
        bands = [band.squeeze(1) for band in self._bands[: 2 - self.independent]]
        return scipy.sparse.diags_array(bands, offsets=[0, -1][: len(bands)], format="csr")

    def weigh(self, y: Array) -> Array:
        if self.links is None:
            return self.weights * y
        white, (diagonal, below) = self.whiten(y), self._bands
        weighed = diagonal * white
        weighed[:-1] += below * white[1:]
        return weighed

    def unweigh(self, y: Array) -> Array:
        return y / self.weights if self.links is None else self.colour(self.colour(y, "T"))

    def whiten(self, y: Array) -> Array:
        if self.links is None:
            return np.asarray(np.sqrt(self.weights) * y)
        if self.white:
            white = np.ascontiguousarray(np.sqrt(self.weights) * y)
            _innovations(white, np.ascontiguousarray(self.links), self.white)
            return np.asarray(white * (self.weights > 0))
        white = self._bands[0] * y
        white[1:] += self._bands[1] * y[:-1]
        return white

    def colour(self, white: Array, transpose: str = "N") -> Array:
        if self.links is None or not white.size:  # LAPACK's wrapper overruns an empty array
            return white / np.sqrt(self.weights)
        band = np.array([self._bands[0].squeeze(1), np.append(self._bands[1], 0)])
        return np.asarray(scipy.linalg.lapack.dtbtrs(band, white, "L", transpose)[0])


@jit_in_place
def _innovations(errors: Array, links: Array, white: float) -> None:
    """Standardises errors of unit variance, each given those before it, by a Kalman filter."""
    for curve in range(errors.shape[1]):
        mean, variance = 0.0, 0.0
        for i in range(len(errors)):
            link = links[i, curve % links.shape[1]]
            mean, variance = link * mean, link**2 * variance + (1 - link**2) * (1 - white)
            news, total = errors[i, curve] - mean, variance + white
            errors[i, curve] = news / math.sqrt(total)
            mean, variance = mean + variance / total * news, variance * white / total


@dataclass(frozen=True)
class FoldedNoise:
    """AR(1) errors of one design, whose rows a period has taken out of their `order` in time."""

    in_time: Noise
    order: Indices
    independent = False

    @cached_property
    def _back(self) -> Indices:
        return np.argsort(self.order)

    @cached_property
    def whitening(self) -> Any:
        return self.in_time.whitening[self._back][:, self._back]

    def weigh(self, y: Array) -> Array:
        return self.in_time.weigh(y[self.order])[self._back]

    def unweigh(self, y: Array) -> Array:
        return self.in_time.unweigh(y[self.order])[self._back]

    def whiten(self, y: Array) -> Array:
        return self.in_time.whiten(y[self.order])[self._back]

    def colour(self, white: Array) -> Array:
        return self.in_time.colour(white[self.order])[self._back]


@dataclass(frozen=True)
class FullNoise:
    covariance: Array
    independent = False

    @cached_property
    def root(self) -> Array:
        return np.asarray(np.linalg.cholesky(self.covariance), float)

    @cached_property
    def whitening(self) -> Any:
        return scipy.sparse.csr_array(self.whiten(np.eye(len(self.root))))

    def weigh(self, y: Array) -> Array:
        return np.asarray(scipy.linalg.cho_solve((self.root, True), y))

    def unweigh(self, y: Array) -> Array:
        return self.covariance @ y

    def whiten(self, y: Array) -> Array:
        return np.asarray(scipy.linalg.solve_triangular(self.root, y, lower=True))

    def colour(self, white: Array) -> Array:
        return self.root @ white


AnyNoise = Noise | FoldedNoise | FullNoise
