"""The errors' covariance Σ = W⁻¹.

`weigh` multiplies by W and `unweigh` by Σ; `whiten` and `colour` multiply by their roots.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from lfda.samples import Array


@dataclass(frozen=True)
class Noise:
    """Inverse variances and, for AR(1) errors, each error's correlation with the one before."""

    weights: Array
    links: Array | None = None

    @property
    def independent(self) -> bool:
        return self.links is None

    @cached_property
    def whitening(self) -> Any:
        """The sparse U with U'U = W."""
        root = np.sqrt(self.weights)
        if self.links is None:
            return scipy.sparse.diags_array(root, format="csr")
        stretch = 1 / np.sqrt(1 - self.links**2)
        below = -(self.links * stretch)[1:] * root[:-1]
        return scipy.sparse.diags_array([root * stretch, below], offsets=[0, -1], format="csr")

    def weigh(self, y: Array) -> Array:
        if self.links is None:
            return self.weights[:, None] * y
        return np.asarray(self.whitening.T @ (self.whitening @ y))

    def unweigh(self, y: Array) -> Array:
        return y / self.weights[:, None] if self.links is None else self.colour(self.colour(y, "T"))

    def whiten(self, y: Array) -> Array:
        return np.asarray(self.whitening @ y)

    def colour(self, white: Array, transpose: str = "N") -> Array:
        if self.links is None or not white.size:  # LAPACK's wrapper overruns an empty array
            return white / np.sqrt(self.weights)[:, None]
        band = np.array([self.whitening.diagonal(), np.append(self.whitening.diagonal(-1), 0)])
        return np.asarray(scipy.linalg.lapack.dtbtrs(band, white, "L", transpose)[0])


@dataclass(frozen=True)
class FullNoise:
    covariance: Array
    independent = False

    @cached_property
    def root(self) -> Array:
        return np.asarray(np.linalg.cholesky(self.covariance), float)

    def weigh(self, y: Array) -> Array:
        return np.asarray(scipy.linalg.cho_solve((self.root, True), y))

    def unweigh(self, y: Array) -> Array:
        return self.covariance @ y

    def whiten(self, y: Array) -> Array:
        return np.asarray(scipy.linalg.solve_triangular(self.root, y, lower=True))

    def colour(self, white: Array) -> Array:
        return self.root @ white
