"""Linear recursions along the steps of a chain. Each overwrites and returns its `terms`."""

import numpy as np

from lfda.data.values import Array
from lfda.jit.caching import jit


def accumulate(factors: Array, terms: Array, backwards: bool = False) -> Array:
    """x_i = A_i x_(i−1) + b_i, or x_i = A_(i+1) x_(i+1) + b_i if `backwards`."""
    terms = np.ascontiguousarray(terms)
    _accumulate(np.ascontiguousarray(factors), terms, backwards)
    return terms


def sandwich(left: Array, terms: Array, right: Array, backwards: bool = False) -> Array:
    """As `accumulate`, for X_i = A_i X_(i−1) B_i' + terms_i."""
    terms = np.ascontiguousarray(terms)
    _sandwich(np.ascontiguousarray(left), terms, np.ascontiguousarray(right), backwards)
    return terms


def earlier(values: Array) -> Array:
    """Each step's value moved to the step before it."""
    return np.concatenate([values[1:], np.zeros_like(values[:1])])


def later(values: Array) -> Array:
    return np.concatenate([np.zeros_like(values[:1]), values[:-1]])


@jit
def _accumulate(A: Array, x: Array, backwards: bool) -> None:
    count, m, k = x.shape
    for done in range(1, count):
        step = count - done if backwards else done
        old, new = (step, step - 1) if backwards else (step - 1, step)
        for i in range(m):
            for j in range(m):
                factor = A[step, i, j]
                for column in range(k):
                    x[new, i, column] += factor * x[old, j, column]


@jit
def _sandwich(A: Array, X: Array, B: Array, backwards: bool) -> None:
    count, m, _ = X.shape
    half = np.empty(m)
    for done in range(1, count):
        step = count - done if backwards else done
        old, new = (step, step - 1) if backwards else (step - 1, step)
        for i in range(m):
            for k in range(m):
                total = 0.0
                for j in range(m):
                    total += A[step, i, j] * X[old, j, k]
                half[k] = total
            for j in range(m):
                total = 0.0
                for k in range(m):
                    total += half[k] * B[step, j, k]
                X[new, i, j] += total


@jit
def unit_solve(triangles: Array, sides: Array) -> Array:
    """Back-substitution in the leading square of each unit upper triangle."""
    x = sides.copy()
    for step in range(len(x)):
        for i in range(x.shape[1] - 2, -1, -1):
            for j in range(i + 1, x.shape[1]):
                for column in range(x.shape[2]):
                    x[step, i, column] -= triangles[step, i, j] * x[step, j, column]
    return x
