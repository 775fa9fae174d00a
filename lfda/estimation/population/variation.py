"""How smooth the mean is, and how subjects vary about it: a family of both, and its best member.

Each has the penalty ∫ v(t) [a (Lx)² + b (D²Lx)²], with its own a, b and v. That of the departures
also charges their size, which gives a covariance RR'. Theirs is then R·exp(X)·R', in which the
symmetric X turns and scales the leading modes. A prior draws X to 0, so that a small sample keeps
the penalty's own covariance and a large one learns its principal components.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from lfda.data.values import Array
from lfda.errors import DataError
from lfda.estimation.population.eigenmodes import Modes
from lfda.estimation.population.mixed import Changes, Likelihood, inverse_root
from lfda.lazy import cached_property
from lfda.quadrature import gauss_on

_LEARNED, _WAVES = 12, 4
"""The modes that X acts on, and the cosines in ln v."""
_SD_OF_X, _SD_OF_LEVELS, _SD_OF_MEAN_WAVES, _SD_OF_OWN_WAVES = 0.3, 10.0, 4.0, 2.0
"""Of the priors. Sparse samples of five real data sets were predicted about as well with X's
anywhere from 0.3 to 0.5."""
_TAIL = 1.5
"""The square of an eigenvalue of X beyond which its prior gives way."""
_DOUBTED = 20
"""The modes in which limits allow for the error of the covariance."""
_FARTHEST, _LONGEST_STEP, _MOST_STEPS, _SETTLED = 25, 2, 200, 0.02


@dataclass(frozen=True)
class Family:
    """A point holds the departures' ln sizes (one for each null function, and one for the rest),
    their penalty, X, and the mean's penalty unless its `lam` is given."""

    modes: Modes
    weight: float
    """That of a typical observation."""
    lam: float | None

    @cached_property
    def _rule(self) -> tuple[Array, Array, Array]:
        """Rows for Lx, rows for D²Lx in units of a twentieth of the domain, and the waves."""
        modes, (span, count) = self.modes, (self.modes.span, self.modes.span.basis.degree or 0)
        breaks = span.basis.resolution()[0]
        count += 1 if span.null else 1 - span.operator.order
        starts, offsets, weights = gauss_on(breaks, count)
        t, root = starts + offsets, np.sqrt(weights / modes.roughness[modes.nullity])[:, None]
        plain: Any = sum(beta[:, None] * modes(t, nu) for nu, beta in enumerate(span.operator(t).T))
        plain[:, : modes.nullity] = 0
        nodes = legendre.leggauss(count)[0]
        second = legendre.legval(nodes, legendre.legder(np.eye(count), 2)).T
        second = second @ np.linalg.inv(legendre.legvander(nodes, count - 1))
        # Among crowded breaks the unit shrinks too, or their rounding would swamp the rest.
        widths = np.maximum(np.diff(breaks) * 10 / np.ptp(breaks), 0.05)[:, None, None]
        stiff = (second / widths**2 @ plain.reshape(len(widths), count, -1)).reshape(plain.shape)
        # v varies as quickly as the data are dense.
        angles, k = np.pi * np.interp(t, breaks, np.linspace(0, 1, len(breaks))), np.arange(_WAVES)
        pace, shift = (k // 2 * 2 + 2, k % 2 * np.pi / 2) if span.period else (k + 1, 0)
        return plain * root, stiff * root, np.cos(angles[:, None] * pace + shift) / pace

    def _penalty(self, point: Array, slopes: bool = False) -> Array:
        """At ln a, ln b and the waves' sizes; or its derivative by each."""
        *rows, waves = self._rule
        v = np.exp(point[:2, None] + waves @ point[2:])

        def weighted(weights: Array) -> Array:
            return np.array([(R.T * own) @ R for R, own in zip(rows, weights, strict=True)])

        if not slopes:
            return np.asarray(weighted(v).sum(axis=0))
        return np.array([*weighted(v), *(weighted(v * wave).sum(axis=0) for wave in waves.T)])

    @cached_property
    def _symmetric(self) -> Array:
        """An orthonormal basis for X."""
        size = min(_LEARNED, self.modes.size)
        i, j = np.tril_indices(size)
        basis, each = np.zeros((len(i), size, size)), np.arange(len(i))
        basis[each, i, j] = basis[each, j, i] = np.where(i == j, 1, np.sqrt(0.5))
        return basis

    @cached_property
    def _sizes(self) -> Array:
        """For each ln size, the modes that it charges."""
        nullity = self.modes.nullity
        return np.eye(nullity + 1)[:, np.minimum(np.arange(self.modes.size), nullity)]

    @cached_property
    def prior(self) -> tuple[Array, Array]:
        """Its centre and its standard deviations."""
        level = np.log(self.weight / np.ptp(self.modes.domain))
        blocks = [
            ([level - 1] * (len(self._sizes) + 1) + [level - 5], _SD_OF_LEVELS),
            ([0] * _WAVES, _SD_OF_OWN_WAVES),
            ([0] * len(self._symmetric), _SD_OF_X),
            *[([level - 4] * 2, _SD_OF_LEVELS), ([0] * _WAVES, _SD_OF_MEAN_WAVES)]
            * (self.lam is None),
        ]
        centre = np.concatenate([own for own, _ in blocks])
        return centre, np.concatenate([np.full(len(own), sd) for own, sd in blocks])

    def charge(self, point: Array) -> tuple[float, Array, Array]:
        """−2 ln of the prior, its gradient, and a curvature that is never negative. X's eigenvalues
        have a heavy upper tail, so that one large component is not held back."""
        centre, sd = self.prior
        gaps, curvature, X = point - centre, np.diag(2 / sd**2), self._split(point)[2]
        values, axes = np.linalg.eigh(np.tensordot(X, self._symmetric, 1))
        values = np.maximum(values, 0)
        ease = 1 / (1 + values**2 / _TAIL)
        turned = (axes.T @ self._symmetric @ axes).reshape(len(X), -1)
        own = slice(first := len(self._sizes) + 2 + _WAVES, first + len(X))
        curvature[own, own] = turned * (ease + ease[:, None]).ravel() @ turned.T / _SD_OF_X**2
        excess = (values**2 + _TAIL * np.log(ease)).sum() / _SD_OF_X**2
        return float(((gaps / sd) ** 2).sum() - excess), curvature @ gaps, curvature

    def _split(self, point: Array) -> list[Array]:
        return np.split(point, np.cumsum([len(self._sizes), 2 + _WAVES, len(self._symmetric)]))

    def _roots(self, point: Array) -> tuple[Array, Array, Array]:
        """R, which is lower triangular; a root of exp(X); and X's eigenvalues."""
        sizes, penalty, X, _ = self._split(point)
        precision = self._penalty(penalty) + np.diag(np.exp(sizes) @ self._sizes)
        values, axes = np.linalg.eigh(np.tensordot(X, self._symmetric, 1))
        turn = np.eye(self.modes.size)
        turn[: len(axes), : len(axes)] = axes * np.exp(values / 2)
        return inverse_root(precision[::-1, ::-1])[::-1, ::-1], turn, values

    def root(self, point: Array) -> Array:
        """Of the departures' covariance, for σ = 1."""
        R, turn, _ = self._roots(point)
        return np.asarray(R @ turn)

    def mean_lam(self, point: Array) -> float:
        if self.lam is not None:
            return self.lam
        return float(np.exp(self._split(point)[3][0]) / self.modes.roughness[self.modes.nullity])

    def mean_penalty(self, point: Array) -> Array:
        if self.lam is None:
            return self._penalty(self._split(point)[3])
        roughness, density = self.modes.roughness, self.weight / np.ptp(self.modes.domain)
        least, most = (
            1e-10 * density / roughness[-1],
            1e25 * density / roughness[self.modes.nullity],
        )
        return np.diag(np.clip(self.lam, least, most) * roughness)

    def changes(self, point: Array) -> tuple[list[Changes], Array]:
        """The derivatives of the covariance, each as root·C·root', and of the mean's penalty."""
        (sizes, penalty, _, mean), (R, turn, values) = self._split(point), self._roots(point)
        charges = (np.exp(sizes)[:, None] * self._sizes)[:, :, None] * np.eye(len(R))
        inner = R.T @ np.concatenate([charges, self._penalty(penalty, slopes=True)]) @ R
        by_penalty = (
            np.linalg.inv(turn) @ (np.triu(inner, 1) + inner * np.eye(len(R)) / 2).mT @ turn
        )
        axes = turn[: len(values), : len(values)] * np.exp(-values / 2)
        halves = np.maximum(np.abs(values[:, None] - values) / 2, 1e-8)
        by_X = axes.T @ self._symmetric @ axes * (np.sinh(halves) / halves)
        of_mean = self._penalty(mean, slopes=True) if len(mean) else np.empty((0, *R.shape))
        root = R @ turn
        return [
            Changes(root, -by_penalty - by_penalty.mT),
            Changes(root[:, : len(values)], by_X),
        ], of_mean

    def doubts(self, point: Array, covariance: Array) -> Array:
        """Independent errors of the covariance, each as C in root·C·root', of leading modes."""
        size, blocks = min(_DOUBTED, self.modes.size), []
        for _, own in self.changes(point)[0]:
            short = max(size - own.shape[1], 0)
            blocks.append(np.pad(own[:, :size, :size], ((0, 0), (0, short), (0, short))))
        stack = np.concatenate(blocks)
        values, axes = np.linalg.eigh(covariance[: len(stack), : len(stack)])
        # Where the data say nothing of a size it is vague, but it cannot move the fit that far.
        return np.tensordot((axes * np.sqrt(np.clip(values, 0, 2))).T, stack, 1)


def best(
    family: Family, likelihood: Callable[[Array, Array], Likelihood]
) -> tuple[Array, Likelihood, Array]:
    """The posterior's mode by Newton's method, the likelihood there, and the point's covariance."""
    point = centre = family.prior[0]

    def at(point: Array) -> tuple[float, Likelihood]:
        found = likelihood(family.root(point), family.mean_penalty(point))
        return found.value + family.charge(point)[0], found

    value, found = at(point)
    for _ in range(_MOST_STEPS):
        gradient, information = found.slopes(*family.changes(point))
        _, pull, curvature = family.charge(point)
        gradient += pull
        sizes, axes = np.linalg.eigh(information)  # rounding can make some negative
        information = (axes * np.abs(sizes)) @ axes.T + curvature
        free = (np.abs(point - centre) < _FARTHEST) | (gradient * (point - centre) > 0)
        step = np.zeros(len(point))
        step[free] = -np.linalg.solve(information[np.ix_(free, free)], gradient[free])
        if -step @ gradient / 2 < _SETTLED:
            break
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        for share in 3.0 ** -np.arange(6):
            trial = np.clip(point + share * step, centre - _FARTHEST, centre + _FARTHEST)
            with suppress(np.linalg.LinAlgError):
                if (new := at(trial))[0] < value:
                    break
        else:  # what is left to gain is lost in rounding
            break
        point, gain, (value, found) = trial, value - new[0], new
        if gain < _SETTLED / 10:
            break
    else:
        if gain > 1:
            raise DataError("the variation between these subjects could not be settled")
    return point, found, 2 * np.linalg.inv(information)
