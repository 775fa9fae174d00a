"""The finitely many functions of a fit, side by side: its bases, and its unpenalized part."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import scipy

from lfda.data.observations import Observations
from lfda.data.values import Array, Indices
from lfda.lazy import cached_property
from lfda.solvers.contract import UNPENALIZED, PenaltyWeights
from lfda.solvers.scales import log_lam_range
from lfda.solvers.spans.span import BasisSpan, beside


class Unpenalized(Protocol):
    @property
    def size(self) -> int: ...

    def design(self, t: Array, nu: int) -> Array: ...

    def at_data(self, observed: Observations) -> Array:
        """(rows, size, designs)."""

    def pieces(self, start: float, end: float) -> tuple[Array, int]: ...


@dataclass(frozen=True)
class Columns:
    """The unknowns are the banded functions in order of time, then the other penalized ones, and
    last those that are free of penalty, if they are `kept`."""

    bases: Mapping[int, BasisSpan]
    log_ratios: Mapping[int, float]
    unpenalized: Unpenalized | None = None
    kept: Any = ...
    weights: PenaltyWeights = field(default_factory=dict)

    @cached_property
    def spans(self) -> dict[int, BasisSpan | Unpenalized]:
        return {**self.bases, **({UNPENALIZED: self.unpenalized} if self.unpenalized else {})}

    @cached_property
    def _places(self) -> Array:
        """For each function: its time if it is banded, else NaN; or infinity if it is free."""
        places = [np.empty(0)]
        for span in self.bases.values():
            places.append(np.full(span.size, np.inf))
            places[-1][: span.penalized] = np.nan
            if not span.period or len(self.bases) == 1:
                places[-1][: span.banded] = span.centres
        return np.append(np.concatenate(places), np.full(self.size_of(UNPENALIZED), np.inf))

    def size_of(self, term: int) -> int:
        return self.spans[term].size if term in self.spans else 0

    @cached_property
    def order(self) -> Indices:
        """The function that each unknown multiplies, counting through the spans."""
        penalized, free = (np.flatnonzero(np.isinf(self._places) == k) for k in (False, True))
        in_time = penalized[np.argsort(self._places[penalized], kind="stable")]
        return np.append(in_time, free[self.kept])

    @cached_property
    def rank(self) -> int:
        return sum(span.penalized for span in self.bases.values())

    @property
    def nullity(self) -> int:
        return len(self.order) - self.rank

    @property
    def banded(self) -> int:
        return int(np.isfinite(self._places).sum())

    def _ordered(self, matrix: Any) -> Any:
        natural = np.array_equal(self.order, np.arange(matrix.shape[1]))
        return matrix if natural else matrix[:, self.order]

    def sparse(self, t: Array, nu: int, term: int | None = None) -> Any:
        """Rows on the unknowns that give D^nu of the whole curve, or of one term."""
        blocks = [
            span.design(t, nu)
            if term in (None, own)
            else scipy.sparse.csr_array((len(t), span.size))
            for own, span in self.spans.items()
        ]
        return self._ordered(beside(blocks))

    def dense(self, t: Array, nu: int, term: int | None = None) -> Array:
        blocks = [
            _dense(span.design(t, nu)) if term in (None, own) else np.zeros((len(t), span.size))
            for own, span in self.spans.items()
        ]
        return np.asarray(self._ordered(np.concatenate(blocks, axis=1)))

    def sparse_at_data(self, observed: Observations) -> Any:
        blocks = (span.at_data(observed) for span in self.spans.values())
        return self._ordered(beside([one[..., 0] if one.ndim == 3 else one for one in blocks]))

    def at_data(self, observed: Observations) -> Array:
        """(rows, unknowns, designs)."""
        blocks = [np.atleast_3d(_dense(span.at_data(observed))) for span in self.spans.values()]
        return np.asarray(self._ordered(np.concatenate(blocks, axis=1)))

    def root_weights(self, term: int) -> Array:
        nodes = self.bases[term].nodes
        return np.sqrt(self.weights[term](nodes)) if term in self.weights else np.ones(len(nodes))

    def rough(self) -> Any:
        """Sparse rows E on the unknowns: the penalty is λ|Ec|². `weights` are left out."""
        blocks = [
            beside([span.rough, np.zeros((len(span.nodes), span.size - span.penalized))])
            * math.exp(self.log_ratios[term] / 2)
            for term, span in self.bases.items()
        ]
        rows = scipy.sparse.block_diag(blocks, format="csr") if blocks[1:] else blocks[0]
        rows.resize((rows.shape[0], len(self._places)))
        return self._ordered(rows)

    def prior(self) -> Array | None:
        """The same as a dense upper triangle, with `weights`; for periodic spans."""
        if not self.bases:
            return None
        blocks = [
            np.linalg.qr(self.root_weights(term)[:, None] * span.rough.toarray(), "r")
            if term in self.weights
            else span.triangle
            for term, span in self.bases.items()
        ]
        scales = (math.exp(self.log_ratios[term] / 2) for term in self.bases)
        triangle = scipy.linalg.block_diag(*map(np.multiply, blocks, scales))
        return np.asarray(np.pad(triangle, (0, self.nullity)))

    def ranges(self, observed: Observations) -> list[Array]:
        return [
            log_lam_range(span.operator, observed, span.period) - self.log_ratios[term]
            for term, span in self.bases.items()
        ]

    def combination(self, unknowns: Array, lams: Array) -> "Combination":
        amounts = np.zeros((len(self._places), unknowns.shape[1]))
        amounts[self.order] = unknowns
        ends = np.cumsum([span.size for span in self.spans.values()])
        return Combination(self, dict(zip(self.spans, np.split(amounts, ends), strict=False)), lams)


@dataclass(frozen=True)
class Combination:
    """Curves made of the columns, with the `amounts` of each span's functions."""

    columns: Columns
    amounts: dict[int, Array]
    lams: Array

    @property
    def coefficients(self) -> dict[int, Array]:
        bases = self.columns.bases.items()
        return self.amounts | {term: span.coefficients(self.amounts[term]) for term, span in bases}

    @property
    def penalties(self) -> dict[int, Array]:
        return {
            term: ((span.rough @ self.amounts[term][: span.penalized]) ** 2).sum(axis=0)
            * (self.lams < np.inf)
            for term, span in self.columns.bases.items()
        }

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        values = np.zeros((len(t), len(self.lams)))
        for own, span in self.columns.spans.items():
            if term in (None, own) and t.ndim == 1:
                values += span.design(t, nu) @ self.amounts[own]
            elif term in (None, own):
                rows = _dense(span.design(t.ravel(), nu)).reshape(*t.shape, span.size)
                values += np.vecdot(rows, self.amounts[own].T)
        return values

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        return joined([span.pieces(start, end) for span in self.columns.spans.values()])


def joined(pieces: list[tuple[Array, int]]) -> tuple[Array, int]:
    """Breaks and a number of Gauss nodes that serve for several curves at once."""
    breaks, counts = zip(*pieces, strict=True)
    return np.unique(np.concatenate(breaks)) if breaks[1:] else breaks[0], max(counts)


def _dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)
