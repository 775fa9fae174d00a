"""Orthogonal factorization of rows that are a short band followed by a few dense columns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from lfda.data.values import Array, Indices
from lfda.jit.caching import jit


@dataclass(frozen=True)
class Rows:
    """Row i has `band[i]` from column `start[i]` on, and `dense[i]` after the banded columns."""

    start: Indices
    band: Array
    dense: Array

    @classmethod
    def of(cls, matrix: Any, banded: int, width: int, start: Indices | None = None) -> "Rows":
        local = matrix[:, :banded].tocsr()
        start = extent(local)[0] if start is None else start
        band = np.zeros((matrix.shape[0], width))
        row = np.repeat(np.arange(len(start)), np.diff(local.indptr))
        band[row, local.indices - start[row]] = local.data
        return cls(start, band, matrix[:, banded:].toarray())


def extent(matrix: Any) -> tuple[Indices, Indices]:
    """The first column of each sparse row, and how many columns the row spans."""
    filled = np.diff(matrix.indptr) > 0
    first, span = np.zeros((2, matrix.shape[0]), np.intp)
    if filled.any():
        first[filled] = np.minimum.reduceat(matrix.indices, matrix.indptr[:-1][filled])
        span[filled] = (
            np.maximum.reduceat(matrix.indices, matrix.indptr[:-1][filled]) - first[filled] + 1
        )
    return first, span


def narrowest_band(matrices: list[Any], banded: int) -> tuple[int, int]:
    """How many of the first `banded` columns to keep so, and their band's width. Rows that wrap
    round a period would make it as wide as they are many, unless the last go to the border."""
    best, moved = (math.inf, 0, 0), 0
    while moved < min(best[0], banded + 1):
        width = max(extent(one[:, : banded - moved].tocsr())[1].max(initial=1) for one in matrices)
        best, moved = min(best, (width + moved, -(banded - moved), width)), 2 * moved or 16
    return -best[1], best[2]


@dataclass(frozen=True)
class Triangle:
    """An upper triangle R, its right-hand sides, and the squares that they leave unexplained."""

    band: Array
    dense: Array
    """For every row: the border's columns, then the right-hand sides."""
    leftover: Array

    @classmethod
    def of(cls, rows: Rows, banded: int, border: int, scale: Array | None = None) -> "Triangle":
        order = np.argsort(rows.start, kind="stable")
        scale = np.ones(len(order)) if scale is None else scale
        dense = np.ascontiguousarray(rows.dense)
        return cls(*_triangularize(order, rows.start, rows.band, dense, scale, banded, border))

    @property
    def border(self) -> int:
        return len(self.dense) - len(self.band)

    @property
    def diagonal(self) -> Array:
        return np.append(self.band[:, 0], np.diagonal(self.dense[len(self.band) :]))

    @property
    def sides(self) -> Array:
        return self.dense[:, self.border :]

    def rows(self) -> Rows:
        p = len(self.band)
        band = np.append(self.band, np.zeros((self.border, self.band.shape[1])), axis=0)
        return Rows(np.minimum(np.arange(len(self.dense)), p), band, self.dense)

    def solve(self, sides: Array, transposed: bool = False) -> Array:
        """R⁻¹·sides, or R⁻ᵀ·sides."""
        return np.asarray(
            _substitute(self.band, self.dense, np.array(sides, order="C"), transposed)
        )

    def matrix(self) -> Any:
        """R, sparse."""
        (p, width), size = self.band.shape, len(self.dense)
        offsets = np.arange(min(width, p))
        band = scipy.sparse.dia_array((self.band.T[offsets], -offsets), shape=(p, p)).T.tocsr()
        band.resize((size, p))
        return scipy.sparse.hstack(
            [band, scipy.sparse.csr_array(self.dense[:, : self.border])], "csr"
        )

    def forms(self, left: Any, right: Any) -> Array:
        """left_i (R'R)⁻¹ right_i' for each pair of sparse rows that lie within one band."""
        p, width = self.band.shape
        start, span = extent((abs(left) + abs(right))[:, :p].tocsr())
        width = max(width, span.max(initial=0))
        first, second = (Rows.of(side, p, width, start).band for side in (left, right))
        band = np.pad(self.band, ((0, 0), (0, width - self.band.shape[1])))
        through_border = self.solve(np.eye(len(self.dense), self.border, -p))
        local = _window_forms(band, np.argsort(start), start, first, second)
        return np.asarray(local + ((left @ through_border) * (right @ through_border)).sum(axis=1))


@jit
def _rotate(row: Array, pivot: Array, cosine: float, sine: float) -> None:
    for k in range(len(row)):
        pivot[k], row[k] = cosine * pivot[k] + sine * row[k], cosine * row[k] - sine * pivot[k]


@jit
def _triangularize(
    order: Indices, start: Indices, band: Array, dense: Array, scale: Array, p: int, q: int
) -> tuple[Array, Array, Array]:
    width, columns = band.shape[1], dense.shape[1]
    R, beside, leftover = np.zeros((p, width)), np.zeros((p + q, columns)), np.zeros(columns - q)
    row, tail = np.empty(width), np.empty(columns)
    for i in order:
        for k in range(width):
            row[k] = scale[i] * band[i, k]
        for k in range(columns):
            tail[k] = scale[i] * dense[i, k]
        # Rows come in order of their start, so nothing lies beyond this row's band.
        for k in range(min(width, p - start[i])):
            j = start[i] + k
            length = math.sqrt(R[j, 0] ** 2 + row[k] ** 2)
            if row[k] != 0 and length > 0:
                cosine, sine = R[j, 0] / length, row[k] / length
                _rotate(row[k:], R[j], cosine, sine)
                _rotate(tail, beside[j], cosine, sine)
        for k in range(q):
            length = math.sqrt(beside[p + k, k] ** 2 + tail[k] ** 2)
            if tail[k] != 0 and length > 0:
                _rotate(tail[k:], beside[p + k, k:], beside[p + k, k] / length, tail[k] / length)
        for k in range(q, columns):
            leftover[k - q] += tail[k] ** 2
    return R, beside, leftover


@jit
def _substitute(R: Array, beside: Array, x: Array, transposed: bool) -> Array:
    (p, width), size = R.shape, len(x)
    for done in range(size):
        j = done if transposed else size - 1 - done
        inverse = 1 / (R[j, 0] if j < p else beside[j, j - p])
        for c in range(x.shape[1] if transposed else 0):
            x[j, c] *= inverse
        reach = max(0, min(width, p - j) - 1)
        for place in range(reach + size - max(p, j + 1)):
            k = j + 1 + place if place < reach else max(p, j + 1) + place - reach
            entry = R[j, k - j] if k < p else beside[j, k - p]
            source, target = (j, k) if transposed else (k, j)
            for c in range(x.shape[1]):
                x[target, c] -= entry * x[source, c]
        for c in range(0 if transposed else x.shape[1]):
            x[j, c] *= inverse
    return x


@jit
def _window_forms(R: Array, order: Indices, start: Indices, left: Array, right: Array) -> Array:
    """Walks up R with a triangular root F of the covariance of one band of coefficients.

    The same recursion on the covariance itself would lose twice as many digits.
    """
    p, width = R.shape
    F, forms, query = np.zeros((width + 1, width)), np.zeros(len(order)), len(order) - 1
    for j in range(p - 1, -1, -1):  # F holds the root's columns as rows
        for column in range(width, 0, -1):
            total = 0.0
            for k in range(width - 1, 0, -1):
                F[column, k] = F[column - 1, k - 1]
                total -= R[j, k] * F[column, k]
            F[column, 0] = total / R[j, 0]
        F[0, :] = 0.0
        F[0, 0] = 1 / R[j, 0]
        for k in range(width - 1, -1, -1):
            length = math.sqrt(F[k, k] ** 2 + F[width, k] ** 2)
            if length > 0:
                _rotate(F[width, : k + 1], F[k, : k + 1], F[k, k] / length, F[width, k] / length)
        while query >= 0 and start[order[query]] == j:
            i = order[query]
            for column in range(width):
                first, second = 0.0, 0.0
                for k in range(column + 1):
                    first += left[i, k] * F[column, k]
                    second += right[i, k] * F[column, k]
                forms[i] += first * second
            query -= 1
    return forms
