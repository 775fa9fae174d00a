"""A term that lies in the span of a basis.

Its null space is split out as functions with no penalty at all, and as many coefficients are pinned
at zero in exchange. Rounding in R then cannot leak into the null space at any λ.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from lfda.bases.basis import Basis
from lfda.data.observations import Observations
from lfda.data.values import Array, Indices, fold
from lfda.lazy import cached_property
from lfda.operators.fundamental import free_rows
from lfda.operators.numeric import NumericOperator
from lfda.penalties.assembler import gauss_rule, null_coefficients, penalty_rows
from lfda.quadrature import repeated, within


class BasisSpan:
    """Its functions are the `banded` ones, the rest of the `penalized`, and the null space.

    A span that stands in for all functions has `centres`, the times at which its B-splines peak.
    It continues beyond its domain along Lx = 0, and `null` gives it L's true null space.
    """

    def __init__(
        self,
        operator: NumericOperator,
        basis: Basis,
        period: float | None,
        centres: Array | None = None,
        null: Callable[[Array, int], Array] | None = None,
    ) -> None:
        self.operator, self.basis, self.period, self.null = operator, basis, period, null
        self.continues = centres is not None and not period
        times = np.zeros(basis.size) if centres is None else centres
        held = null(times, 0) if null else null_coefficients(operator, basis)
        kept = np.setdiff1d(np.arange(basis.size), _pivots(held))
        wrapped = kept < basis.wrapped
        self.size, self.penalized, self.banded = basis.size, len(kept), int((~wrapped).sum())
        self.centres = times[kept[~wrapped]]
        identity = scipy.sparse.eye_array(basis.size, format="csc")
        own = identity[:, np.append(kept[~wrapped], kept[wrapped])]
        self.expand = own.tocsr() if null else beside([own, held])
        """Takes the unknowns that lie in the basis to its coefficients."""
        rule = gauss_rule(operator, basis)
        self.nodes, self.rough = rule[0] + rule[1], penalty_rows(operator, basis, rule) @ own

    @cached_property
    def triangle(self) -> Array:
        return np.asarray(np.linalg.qr(self.rough.toarray(), "r"))

    def design(self, t: Array, nu: int) -> Any:
        """Sparse rows that give D^nu x."""
        start, end = self.basis.domain
        if not self.continues or start <= t.min(initial=start) <= t.max(initial=end) <= end:
            return self._within(t, nu)
        edges = np.clip(t, start, end)
        rows = self._within(edges, nu).multiply((t == edges)[:, None])
        steps = np.zeros((len(t), self.operator.order))
        steps[t != edges] = free_rows(self.operator, edges[t != edges], t[t != edges], nu)
        states = (self._within(edges, k).multiply(step[:, None]) for k, step in enumerate(steps.T))
        return sum(states, rows).tocsr()

    def _within(self, t: Array, nu: int) -> Any:
        folded = fold(t, self.basis.domain[0], self.period) if self.period else t
        own = self.basis.design(self.basis.inside(folded), nu) @ self.expand
        return beside([own, self.null(t, nu)]) if self.null else own

    def at_data(self, observed: Observations) -> Any:
        t = observed.times.squeeze(1)
        if "widths" in observed.by_row:
            nodes, matrix = observed.averaging(*self.pieces(*observed.domain))
            return matrix @ self.design(nodes, 0)
        if observed.nu is None:
            return self.design(t, 0)
        orders = np.unique(observed.nu).tolist()
        return sum(self.design(t, nu).multiply((observed.nu == nu)[:, None]) for nu in orders)

    def coefficients(self, unknowns: Array) -> Array:
        return np.asarray(self.expand @ unknowns[: self.expand.shape[1]])

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        (breaks, degree), (low, high) = self.basis.resolution(), self.basis.domain
        if self.basis.periodic or self.period:
            breaks = repeated(breaks, high - low, start, end)
        elif not self.continues:
            self.basis.inside(np.array([start, end]))
        elif start < low or end > high:
            breaks, degree = np.append(breaks, np.linspace(start, end, 257)), degree + 8
        return within(breaks, start, end), max(degree, 18 if self.null else 0) // 2 + 1


def _pivots(null: Array) -> Indices:
    """The rows in which the columns are most independent."""
    if null.size == 0:
        return np.zeros(0, np.intp)
    return np.asarray(scipy.linalg.qr(null.T, mode="r", pivoting=True)[1][: null.shape[1]], np.intp)


def beside(blocks: list[Any]) -> Any:
    """Sparse or dense blocks of columns, as one sparse matrix."""
    filled = [scipy.sparse.csr_array(block) for block in blocks if block.shape[1]]
    if len(filled) > 1:
        return scipy.sparse.hstack(filled, format="csr")
    return filled[0] if filled else scipy.sparse.csr_array(blocks[0].shape)
