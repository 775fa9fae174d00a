"""The linear mixed model y = B(m + c) + ε, where each subject's c has a covariance σ²Σ.

Given Σ the subjects are independent, so all that concerns m is a sum over them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lfda.data.values import Array

_FOR_NOISE = 10
"""A prior on σ, as its power. What could be either noise or a rough departure is then noise."""


@dataclass(frozen=True)
class Rows:
    """Of some subjects, scaled so that the errors have one variance."""

    design: Array
    """(designs, rows, columns)."""
    y: Array
    """(designs, rows, subjects of each design)."""
    rest: float = 0.0
    """The sum of squares that no coefficients can explain."""

    def compressed(self) -> "Rows":
        """With no more rows than columns."""
        if self.design.shape[1] <= self.design.shape[2]:
            return self
        Q, R = np.linalg.qr(self.design)
        y = Q.mT @ self.y
        return Rows(R, y, self.rest + float(((self.y - Q @ y) ** 2).sum()))

    def whitened(self, root: Array) -> tuple["Rows", float]:
        """Free of the subjects' own variation Σ = root·root'; and the log determinant of that."""
        loads = times(self.design, root)
        factor = np.linalg.cholesky(loads @ loads.mT + np.eye(loads.shape[1]))
        inverse, diagonal = np.linalg.inv(factor), np.diagonal(factor, axis1=1, axis2=2)
        logdet = 2 * self.y.shape[2] * float(np.log(diagonal).sum())
        return Rows(inverse @ self.design, inverse @ self.y, self.rest), logdet

    def normal_equations(self) -> Array:
        """B'B, with B'y as a last column."""
        flat = self.design.reshape(-1, self.design.shape[2])
        return np.c_[self.y.shape[2] * (flat.T @ flat), flat.T @ self.y.sum(axis=2).ravel()]

    def residuals(self, mean: Array) -> Array:
        return np.asarray(self.y - times(self.design, mean[:, None]))


def times(stack: Array, matrix: Array) -> Array:
    """As one product, which is far quicker than one for each of a stack of small matrices."""
    return (stack.reshape(-1, stack.shape[-1]) @ matrix).reshape(*stack.shape[:-1], matrix.shape[1])


class Changes(NamedTuple):
    """Of Σ: frame·C·frame' for each C in a stack."""

    frame: Array
    inner: Array

    def moved(self, design: Array, pulls: Array) -> Array:
        """design·change·pull, as (designs, subjects of each, rows, changes)."""
        (count, size, _), (designs, each, _) = self.inner.shape, pulls.shape
        turned = times(times(pulls, self.frame), self.inner.reshape(-1, size).T)
        found = turned.reshape(designs, each * count, size) @ times(design, self.frame).mT
        return np.asarray(found.reshape(designs, each, count, -1).mT)


class Mean(NamedTuple):
    coefficients: Array
    root: Array
    """Of their posterior covariance, for σ = 1."""

    @classmethod
    def of(cls, normal_equations: Array, penalty: Array) -> "Mean":
        root = inverse_root(normal_equations[:, :-1] + penalty)
        return cls(root @ (root.T @ normal_equations[:, -1]), root)


def inverse_root(matrix: Array) -> Array:
    """An upper triangle R with RR' the inverse."""
    sizes = np.sqrt(np.diag(matrix))
    factor = np.linalg.cholesky(matrix / sizes / sizes[:, None] + 1e-14 * np.eye(len(sizes)))
    return np.triu(np.linalg.inv(factor).T) / sizes[:, None]


@dataclass(frozen=True)
class Likelihood:
    """−2 ln of the restricted likelihood, at one Σ and one penalty matrix for m."""

    value: float
    variance: float
    """σ²."""
    mean: Mean
    white: list[Rows]
    prior: Array
    """The penalty's pseudo-inverse."""
    freedom: float
    """What the estimate of σ² has; inf if it is known."""

    @classmethod
    def at(
        cls, rows: Sequence[Rows], n: int, root: Array, penalty: Array, variance: float | None
    ) -> "Likelihood":
        white, logdets = zip(*(one.whitened(root) for one in rows), strict=True)
        mean = Mean.of(np.sum([one.normal_equations() for one in white], axis=0), penalty)
        squares = mean.coefficients @ penalty @ mean.coefficients
        squares += sum(one.rest + (one.residuals(mean.coefficients) ** 2).sum() for one in white)
        bent, prior = np.ix_(*[np.diag(penalty) > 0] * 2), np.zeros(penalty.shape)
        own = inverse_root(penalty[bent])
        prior[bent], freedom = own @ own.T, float(n - len(penalty) + len(own))
        freedom -= min(_FOR_NOISE, freedom / 4)
        scale = variance or max(float(squares / freedom), 1e-280)
        logdet = sum(logdets) + 2 * (np.log(np.diag(own)).sum() - np.log(np.diag(mean.root)).sum())
        value = logdet + freedom * np.log(scale) + squares / scale
        return cls(value, scale, mean, list(white), prior, np.inf if variance else freedom)

    def slopes(self, of_sigma: Sequence[Changes], of_penalty: Array) -> tuple[Array, Array]:
        """The gradient and the average information (Gilmour, Thompson and Cullis 1995), for some
        changes of Σ and then a stack of changes of the penalty."""
        (m, root), size = self.mean, len(of_sigma[0].frame)
        count = sum(len(one.inner) for one in of_sigma) + len(of_penalty)
        shifts = -self.prior[:, :size] @ (of_penalty @ m[:size]).T
        by_sigma, information = np.zeros((size, size)), np.zeros((count, count))
        with_mean, with_y = np.zeros((len(m), count)), np.zeros(count)
        for one in self.white:
            B, left = one.design, one.residuals(m)
            own, (designs, n, each) = np.ascontiguousarray(B[..., :size]), left.shape
            pulls, doubts = left.mT @ own, times(B, root)
            unexplained = own - doubts @ (doubts.mT @ own)
            by_sigma += each * _gram(own, unexplained) - _gram(pulls, pulls) / self.variance
            by_mean = np.broadcast_to(
                times(B, shifts)[:, None], (designs, each, n, len(of_penalty))
            )
            moved = np.concatenate([*(one.moved(own, pulls) for one in of_sigma), by_mean], axis=3)
            information += _gram(moved, moved)
            with_mean += _gram(B, moved.sum(axis=1))
            with_y += left.mT.ravel() @ moved.reshape(-1, count)
        information -= _gram(root.T @ with_mean, root.T @ with_mean)
        information -= np.outer(with_y, with_y) / (self.variance * self.freedom)
        by_penalty = (np.outer(m, m) / self.variance + root @ root.T - self.prior)[:size, :size]
        slopes = [np.tensordot(inner, frame.T @ by_sigma @ frame) for frame, inner in of_sigma]
        gradient = np.concatenate([*slopes, np.tensordot(of_penalty, by_penalty)])
        return gradient, information / self.variance


def _gram(left: Array, right: Array) -> Array:
    return np.asarray(left.reshape(-1, left.shape[-1]).T @ right.reshape(-1, right.shape[-1]))
