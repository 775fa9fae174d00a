"""The fit in a basis under constraints on the signs of derivatives.

On each piece the derivative is a polynomial, which lies within the range of its Bernstein
coefficients. Constraining those makes the shape hold between the data points too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.errors import DataError
from lfda.lazy import cached_property
from lfda.solvers.probes import Probe
from lfda.solvers.spans.banded import Triangle, extent
from lfda.solvers.spans.in_basis import BasisEvidence, BasisSmoother, BasisSolution
from lfda.solvers.spans.interior import nearest_feasible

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
_FEW, _WIDEST = 250, 40
"""More violations than this, in a band no wider, are quicker to mend all at once."""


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

    def influence(self, probe: Probe) -> Array:
        lost = self.weighted @ self.blocked @ (self.blocked.T @ self._loads(probe))
        return np.asarray(super().influence(probe) - lost)


class Bound:
    """sign·(design·unknowns + offset) ≥ 0, for a derivative sampled at the points of a hull."""

    def __init__(self, shape: str, hull: Hull, design: Any, offset: Array) -> None:
        nu, sign = SHAPES[shape]
        self.shape, self.hull, self.per_piece = shape, hull, _PARTS * (hull.degree + 1)
        self.design, self.offset = scipy.sparse.csr_array(sign * design), sign * offset
        self.rounding = _ROUNDING * np.repeat(np.diff(hull.breaks) ** -float(nu), self.per_piece)

    def margins(self, unknowns: Array, scale: float, leeway: float = 1) -> Array:
        """The Bernstein coefficients, raised by this many times their rounding."""
        coefficients = self.hull(self.design @ unknowns + self.offset)[:, 0]
        return coefficients + leeway * scale * self.rounding

    def rows(self) -> Any:
        """Sparse, on the unknowns: one for each coefficient."""
        pieces = scipy.sparse.eye_array(len(self.hull.breaks) - 1)
        return scipy.sparse.kron(pieces, _bernstein(self.hull.degree)[1], "csr") @ self.design

    def broken(self, unknowns: Array, scale: float) -> list[int]:
        """The worst coefficient of each piece that has a negative one."""
        margins = self.margins(unknowns, scale).reshape(-1, self.per_piece)
        worst = margins.argmin(axis=1) + self.per_piece * np.arange(len(margins))
        return list(map(int, worst[margins.min(axis=1) < 0]))


@dataclass(frozen=True)
class Constraint:
    evidence: BasisEvidence
    bounds: Sequence[Bound]
    fixed: Array
    """Columns on the unknowns, to which they must be orthogonal."""

    def solve(self, curve: int, lam: float, scale: float) -> tuple[BasisSolution, BasisSmoother]:
        """With more coefficients than data, a λ near 0 can leave the rest of them too loose to
        constrain; it is then raised, though never so far that it smooths the data."""
        low = self.evidence.problem.reach.min()
        for floor in (0.0, *np.exp(low - np.arange(32, 7, -4))):
            if (floor == 0 or floor > lam) and (
                found := self._attempt(curve, max(lam, floor), scale)
            ):
                return found
        shapes = " and ".join(bound.shape for bound in self.bounds)
        raise DataError(
            f"no {shapes} curve could be found at λ = {lam:.3g}; try a larger λ, "
            "unless constraints forbid the shape"
        )

    def _attempt(
        self, curve: int, lam: float, scale: float
    ) -> tuple[BasisSolution, BasisSmoother] | None:
        """Add the worst violations to a least-distance problem until none is left."""
        problem = self.evidence.problem
        triangle = self.evidence.factor(lam, np.array([curve]))
        held = (
            np.linalg.qr(triangle.solve(self.fixed, transposed=True)).Q
            if self.fixed.size
            else self.fixed
        )
        free = unknowns = triangle.solve(triangle.sides - held @ (held.T @ triangle.sides))
        start = {bound: bound.margins(free, scale, 0.5) for bound in self.bounds}
        needed: dict[tuple[Bound, int], float] = {}
        normals, binding = np.zeros((len(free), 0)), np.zeros(0, bool)
        for _ in range(200):
            broken = ((bound, j) for bound in self.bounds for j in bound.broken(unknowns, scale))
            if not (new := [one for one in broken if one not in needed]):
                break
            if (
                len(needed) + len(new) > _FEW
                and not held.size
                and (G := self._banded_rows) is not None
            ):
                step, stiff = nearest_feasible(triangle, G, -np.concatenate([*start.values()]))
                return self._checked(
                    free + step[:, None], BasisSmoother(problem, stiff), lam, scale
                )
            rows = np.column_stack([bound.hull.row(j, bound.design) for bound, j in new])
            needed |= {(bound, j): -start[bound][j] for bound, j in new}
            own = triangle.solve(rows, transposed=True)
            normals = np.append(normals, own - held @ (held.T @ own), axis=1)
            step, binding = _least_distance(normals, np.array(list(needed.values())))
            unknowns = free + triangle.solve(step[:, None])
        smoother = ShapedSmoother(
            problem, triangle, _blocked(triangle, np.c_[held, normals[:, binding]])
        )
        return self._checked(unknowns, smoother, lam, scale)

    def _checked(
        self, unknowns: Array, smoother: BasisSmoother, lam: float, scale: float
    ) -> tuple[BasisSolution, BasisSmoother] | None:
        if not all((bound.margins(unknowns, scale, 1e5) > 0).all() for bound in self.bounds):
            return None
        return self.evidence.problem.solution(np.array([lam]), unknowns), smoother

    @cached_property
    def _banded_rows(self) -> Any:
        """Of all the bounds, or None if they are wider than the problem's band."""
        (banded, width), designs = (
            self.evidence.data.band.shape,
            (bound.design for bound in self.bounds),
        )
        if width > _WIDEST or any(
            extent(one[:, :banded].tocsr())[1].max() > width for one in designs
        ):
            return None
        return scipy.sparse.vstack([bound.rows() for bound in self.bounds], "csr")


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
