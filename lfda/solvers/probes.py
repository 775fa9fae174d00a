"""Linear functionals in numbers, as weighted values of the derivatives of a fit's terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from lfda.data.values import Array, Indices

Reader = Callable[[Array, int, int | None], Any]
"""D^nu at some times, of one term or of the whole curves: a column for each."""

_WHOLE = -2


@dataclass(frozen=True)
class Probe:
    """Number `owner[j]` of `count` functionals includes `weight[j]` times D^nu[j] of `term[j]` at
    `t[j]`."""

    t: Array
    nu: Indices
    weight: Array
    owner: Indices
    count: int
    term: Indices

    @classmethod
    def at(cls, t: Array, nu: Any, term: int | None = None) -> "Probe":
        """A functional for each time."""
        terms = np.full(len(t), _WHOLE if term is None else term)
        return cls(t, nu + 0 * terms, np.ones(len(t)), np.arange(len(t)), len(t), terms)

    @classmethod
    def weighing(cls, weights: Array, t: Array, nu: Any, term: int | None = None) -> "Probe":
        """A functional for each row of weights, which has a column for each time."""
        owner, place = np.indices(weights.shape).reshape(2, -1)
        points = cls.at(t[place], np.broadcast_to(nu, t.shape)[place], term)
        return replace(points, weight=weights.ravel(), owner=owner, count=len(weights))

    @classmethod
    def total(cls, probes: Sequence["Probe"]) -> "Probe":
        """The sum of their first functionals, that of their second, and so on."""
        columns = {
            name: np.concatenate([getattr(one, name) for one in probes])
            for name in ("t", "nu", "weight", "owner", "term")
        }
        return cls(**columns, count=max(one.count for one in probes))

    @classmethod
    def listed(cls, probes: Sequence["Probe"]) -> "Probe":
        """All their functionals, one after another."""
        ends = np.cumsum([one.count for one in probes]).tolist()
        moved = (
            replace(one, owner=one.owner + end - one.count, count=end)
            for one, end in zip(probes, ends, strict=True)
        )
        return cls.total(list(moved))

    def times(self, factor: float) -> "Probe":
        return replace(self, weight=self.weight * factor)

    def between(self, first: int, end: int) -> "Probe":
        """Some of the functionals."""
        own = (first <= self.owner) & (self.owner < end)
        columns = self.t[own], self.nu[own], self.weight[own], self.owner[own] - first
        return Probe(*columns, min(end, self.count) - first, self.term[own])

    def kinds(self) -> Iterator[tuple[Indices, int, int | None]]:
        """The entries that read one derivative of one term."""
        for term in np.unique(self.term).tolist():
            for nu in np.unique(self.nu[self.term == term]).tolist():
                chosen = np.flatnonzero((self.term == term) & (self.nu == nu))
                yield chosen, nu, None if term == _WHOLE else term

    def __call__(self, read: Reader) -> Any:
        """A row for each functional."""
        total: Any = None
        for chosen, nu, term in self.kinds():
            times, which = np.unique(self.t[chosen], return_inverse=True)
            entries = self.weight[chosen], (self.owner[chosen], which)
            own = scipy.sparse.csr_array(entries, (self.count, len(times))) @ read(times, nu, term)
            total = own if total is None else total + own
        return np.zeros((self.count, 1)) if total is None else total


@dataclass(frozen=True)
class Readings:
    """Any number of functionals, in a form whose variances cost O(n) in all: each is one of the
    `local` ones, which read a single time, plus its row of `amounts` of a few `common` ones."""

    local: Probe
    common: Probe
    amounts: Array

    @classmethod
    def of(cls, common: Probe, amounts: Array | None = None) -> "Readings":
        """Without a local part."""
        amounts = np.eye(common.count) if amounts is None else amounts
        return cls(replace(NOTHING, count=len(amounts)), common, amounts)

    @classmethod
    def at(cls, t: Array, nu: int) -> "Readings":
        return cls(Probe.at(t, nu), NOTHING, np.zeros((len(t), 0)))

    @property
    def nu(self) -> int:
        """The highest derivative."""
        return int(max(self.local.nu.max(initial=0), self.common.nu.max(initial=0)))

    def __call__(self, read: Reader) -> Array:
        return np.asarray(self.local(read) + self.amounts @ self.common(read))

    def covariance(self, of_probe: Callable[[Probe], Array]) -> Array:
        if not self.local.t.size:
            return np.asarray(self.amounts @ of_probe(self.common) @ self.amounts.T)
        mixing = np.append(np.eye(self.local.count), self.amounts, axis=1)
        return np.asarray(mixing @ of_probe(Probe.listed([self.local, self.common])) @ mixing.T)

    def variances(self, local: Array, cross: Array, common: Array) -> Array:
        """From those of the local parts, their covariances with the common ones, and theirs."""
        return np.asarray(local + ((2 * cross + self.amounts @ common) * self.amounts).sum(axis=1))

    def influences(self, influence: Callable[[Probe], Array], size: int) -> Iterator[Array]:
        """The weights that the estimates put on y, in blocks of `size` columns."""
        common = influence(self.common) if self.common.count else None
        for first in range(0, self.local.count, size):
            own = self.local.between(first, first + size)
            weights = influence(own) if own.t.size else np.zeros(1)
            shared = 0 if common is None else common @ self.amounts[first : first + size].T
            yield weights + shared


NOTHING = Probe.at(np.empty(0), 0)
