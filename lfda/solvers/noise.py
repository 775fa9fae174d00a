"""The errors' covariance Σ = W⁻¹.

`weigh` multiplies by W and `unweigh` by Σ; `whiten` and `colour` multiply by their roots.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.lazy import cached_property


@dataclass(frozen=True)
class Noise:
    """Inverse variances and, for AR(1) errors, each error's correlation with the one before.
    Both have a column for each design; `whitening` and `colour` are for one."""

    weights: Array
    links: Array | None = None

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
        white = self._bands[0] * y
        white[1:] += self._bands[1] * y[:-1]
        return white

    def colour(self, white: Array, transpose: str = "N") -> Array:
        if self.links is None or not white.size:  # LAPACK's wrapper overruns an empty array
            return white / np.sqrt(self.weights)
        band = np.array([self._bands[0].squeeze(1), np.append(self._bands[1], 0)])
        return np.asarray(scipy.linalg.lapack.dtbtrs(band, white, "L", transpose)[0])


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
