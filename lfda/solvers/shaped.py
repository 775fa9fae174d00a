"""The fit in a basis under a constraint on the sign of one derivative.

On each piece the derivative is a polynomial, which lies within the range of its Bernstein
coefficients. Constraining those makes the shape hold between the data points too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import scipy

from lfda.errors import DataError
from lfda.samples import Array
from lfda.solvers.banded import Triangle
from lfda.solvers.in_basis import BasisEvidence, BasisSmoother, BasisSolution

SHAPES = {
    "increasing": (1, 1),
    "decreasing": (1, -1),
    "convex": (2, 1),
    "concave": (2, -1),
    "nonnegative": (0, 1),
}
"""The derivative that each shape concerns, and its sign."""

_PARTS = 8
"""Each piece is cut in this many, which brings the coefficients 64 times nearer the curve."""
_ROUNDING = 5e-14


@dataclass(frozen=True)
class Hull:
    """Points at which to sample a piecewise polynomial, to get its Bernstein coefficients."""

    breaks: Array
    degree: int

    @property
    def points(self) -> Array:
        return (
            self.breaks[:-1, None] + np.diff(self.breaks)[:, None] * _bernstein(self.degree)[0]
        ).ravel()

    def blocks(self, curves: int) -> list["Hull"]:
        """Stretches that are short enough to hold for this many curves at once."""
        size = max(1, 100_000 // curves)
        return [
            Hull(self.breaks[j : j + size + 1], self.degree)
            for j in range(0, len(self.breaks) - 1, size)
        ]

    def __call__(self, values: Array) -> Array:
        pieces = values.reshape(len(self.breaks) - 1, self.degree + 1, -1)
        return (_bernstein(self.degree)[1] @ pieces).reshape(-1, values.shape[1])

    def row(self, index: int, design: Any) -> Any:
        """The row that gives one coefficient, from the sparse rows that give the samples."""
        matrix = _bernstein(self.degree)[1]
        piece, which = divmod(index, len(matrix))
        cells = slice(*design.indptr[[piece * (self.degree + 1), (piece + 1) * (self.degree + 1)]])
        counts = np.diff(
            design.indptr[piece * (self.degree + 1) : (piece + 1) * (self.degree + 1) + 1]
        )
        return np.bincount(
            design.indices[cells],
            np.repeat(matrix[which], counts) * design.data[cells],
            design.shape[1],
        )


@lru_cache(maxsize=32)
def _bernstein(degree: int) -> tuple[Array, Array]:
    chebyshev = np.polynomial.chebyshev
    nodes, k = (chebyshev.chebpts1(degree + 1) + 1) / 2, np.arange(degree + 1)
    to_series = np.linalg.inv(chebyshev.chebvander(2 * nodes - 1, degree))
    binomials = [math.comb(degree, j) for j in k]
    shapes = binomials * nodes[:, None] ** k * (1 - nodes[:, None]) ** (degree - k)
    parts = (
        chebyshev.chebvander(2 * (j + nodes) / _PARTS - 1, degree) @ to_series
        for j in range(_PARTS)
    )
    return nodes, np.concatenate([np.linalg.solve(shapes, part) for part in parts])


@dataclass(frozen=True)
class ShapedSmoother(BasisSmoother):
    """The residuals and leverage of a fit whose binding constraints are held fixed."""

    blocked: Array
    """Directions that the constraints remove, with unit posterior covariance."""

    def residual_weights(self, y: Array) -> Array:
        held = self.weighted @ self.blocked
        return super().residual_weights(y) + held @ (held.T @ y)

    def residual_diagonal(self) -> Array:
        return np.asarray(
            super().residual_diagonal() + ((self.weighted @ self.blocked) ** 2).sum(axis=1)
        )

    def slack(self) -> Array:
        lost = (self.problem.Phi @ self.blocked) * (self.weighted @ self.blocked)
        return np.asarray(super().slack() + lost.sum(axis=1))


class Constraint:
    """sign·D^nu (x + offset) ≥ 0 over the pieces of a hull."""

    def __init__(
        self,
        evidence: BasisEvidence,
        shape: str,
        hull: Hull,
        offset: Callable[[Array, int], Array] | None,
    ) -> None:
        nu, sign = SHAPES[shape]
        problem, points = evidence.problem, hull.points
        self.evidence, self.hull, self.shape = evidence, hull, shape
        self.design = (sign * problem.design(points, nu)).tocsr()
        self.offset = sign * offset(points, nu) if offset else 0.0
        self._per_piece = _PARTS * (hull.degree + 1)
        self._sizes = np.repeat(np.diff(hull.breaks) ** -float(nu), self._per_piece)

    def solve(self, curve: int, lam: float, scale: float) -> tuple[BasisSolution, ShapedSmoother]:
        """With more coefficients than data, a λ near 0 can leave the rest of them too loose to
        constrain; it is then raised, though never so far that it smooths the data."""
        low = self.evidence.problem.reach[0]
        for floor in (0.0, *np.exp(low - np.arange(32, 7, -4))):
            if (floor == 0 or floor > lam) and (
                found := self._attempt(curve, max(lam, floor), scale)
            ):
                return found
        raise DataError(f"no {self.shape} curve could be found at λ = {lam:.3g}; try a larger λ")

    def _attempt(
        self, curve: int, lam: float, scale: float
    ) -> tuple[BasisSolution, ShapedSmoother] | None:
        """Add the worst violations to a least-distance problem until none is left."""
        problem = self.evidence.problem
        triangle = self.evidence.factor(lam, np.array([curve]))
        free = unknowns = triangle.solve(triangle.sides)
        tolerance = _ROUNDING * scale * self._sizes
        start = self._margins(free) + tolerance / 2
        chosen: list[int] = []
        normals, binding = np.zeros((len(free), 0)), np.zeros(0, bool)
        for _ in range(200):
            margins = (self._margins(unknowns) + tolerance).reshape(-1, self._per_piece)
            worst = margins.argmin(axis=1) + self._per_piece * np.arange(len(margins))
            new = [int(index) for index in worst[margins.min(axis=1) < 0] if index not in chosen]
            if not new:
                break
            rows = np.column_stack([self.hull.row(index, self.design) for index in new])
            chosen += new
            normals = np.append(normals, triangle.solve(rows, transposed=True), axis=1)
            step, binding = _least_distance(normals, -start[chosen])
            unknowns = free + triangle.solve(step[:, None])
        if not (self._margins(unknowns) > -1e5 * tolerance).all():
            return None
        return BasisSolution(problem, np.array([lam]), unknowns), ShapedSmoother(
            problem, triangle, _blocked(triangle, normals[:, binding])
        )

    def _margins(self, unknowns: Array) -> Array:
        return self.hull(self.design @ unknowns + self.offset)[:, 0]


def _blocked(triangle: Triangle, normals: Array) -> Array:
    return triangle.solve(np.linalg.qr(normals).Q)


def _least_distance(normals: Array, needed: Array) -> tuple[Array, Any]:
    """The shortest v with normals'v ≥ needed, as non-negative least squares (Lawson and Hanson)."""
    lengths = np.linalg.norm(normals, axis=0)
    normals, needed = normals / lengths, needed / lengths
    scale = needed.max()
    system = np.append(normals, needed[None] / scale, axis=0)
    weights, _ = scipy.optimize.nnls(
        system, np.eye(len(system))[-1], maxiter=50 * len(needed) + 100
    )
    binding = weights > 0
    # Solving on the binding set meets the constraints more exactly than the dual's residual does.
    step = scipy.linalg.lstsq(
        normals[:, binding].T, needed[binding], 1e-14, lapack_driver="gelsy", check_finite=False
    )[0]
    return step, binding
