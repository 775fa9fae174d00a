"""A gap's transition for any coefficients, by collocation at Gauss nodes."""

import math
from functools import lru_cache

import numpy as np

from lfda.data.values import Array
from lfda.jit.caching import jit
from lfda.quadrature import gauss


@lru_cache(maxsize=128)
def collocation_rule(m: int, count: int) -> tuple[Array, Array, Array, Array]:
    """Nodes, root weights, and repeated integration from 1: to each node, and to 0."""
    nodes, weights = gauss(count)
    legendre = np.polynomial.legendre
    lagrange = np.linalg.inv(legendre.legvander(2 * nodes - 1, count - 1))
    repeated = (legendre.legint(lagrange, m - k, lbnd=1, scl=0.5) for k in range(m))
    to_nodes = np.array([legendre.legval(2 * nodes - 1, series).T for series in repeated])
    to_start = np.array([-weights * (-nodes) ** k / math.factorial(k) for k in reversed(range(m))])
    return nodes, np.sqrt(weights), np.ascontiguousarray(to_nodes), to_start


@jit
def collocate(
    beta: Array, gaps: Array, nodes: Array, roots: Array, to_nodes: Array, to_start: Array
) -> Array:
    """Drift and spread: P[k] = Taylor's row + h^(m−k) drift[k], and C[k] = h^(m−k−½) spread[k].

    D^m x is a polynomial through the Gauss nodes, where M·D^m x + N·z_b equals Lx.
    """
    m, q = to_start.shape
    result = np.zeros((len(gaps), 2, m, m))
    system, N = np.empty((q, q + m)), np.empty((q, m))
    for g in range(len(gaps)):
        h = gaps[g]
        for i in range(q):
            running, inverse = 1.0, 1 / beta[g, i, m]
            for j in range(q):
                system[j, i] = 1.0 if i == j else 0.0
            for k in range(m - 1, -1, -1):
                running *= h
                term = beta[g, i, k] * inverse
                for j in range(q):
                    system[j, i] += term * running * to_nodes[k, i, j]
                system[i, q + k], N[i, k] = to_start[k, i], 0.0
                for j in range(k, m):
                    N[i, j] += term
                    term *= h * (nodes[i] - 1) / (j - k + 1)
        _eliminate(system)
        for i in range(q):
            scale = 1 / (beta[g, i, m] * roots[i])
            for k in range(m):
                for j in range(m):
                    result[g, 0, k, j] -= system[i, q + k] * N[i, j]
                system[i, q + k] *= scale
        for k in range(m - 1, -1, -1):  # Gram-Schmidt, from the last row up
            length = 0.0
            for j in range(k, -1, -1):
                overlap = 0.0
                for i in range(q):
                    overlap += system[i, q + j] * system[i, q + k]
                length = math.sqrt(overlap) if j == k else length
                result[g, 1, j, k] = overlap / length
                for i in range(q if j < k else 0):
                    system[i, q + j] -= overlap / length**2 * system[i, q + k]
    return result


@jit
def _eliminate(system: Array) -> None:
    """Solve in place for the columns beyond the square. LAPACK's overhead would dominate here."""
    q, width = system.shape
    for k in range(q):
        best = k
        for i in range(k + 1, q):
            best = i if abs(system[i, k]) > abs(system[best, k]) else best
        inverse = 1 / system[best, k]
        for j in range(k, width):
            system[best, j], system[k, j] = system[k, j], system[best, j] * inverse
        for i in range(k + 1, q):
            for j in range(k + 1, width):
                system[i, j] -= system[i, k] * system[k, j]
    for k in range(q - 1, 0, -1):
        for i in range(k):
            for j in range(q, width):
                system[i, j] -= system[i, k] * system[k, j]
