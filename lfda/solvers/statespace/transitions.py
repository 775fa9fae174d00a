"""How an operator carries the state z = (x, Dx, …) across a gap.

Backwards over a gap, z_a = P z_b − C u, and the least roughness there is |u|². C is the triangular
factor of Gauss-quadrature rows: forming the Gramian CC' would lose half the digits. Time is counted
in the term's `unit`, and the operator is divided by its leading coefficient's typical size.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from lfda.data.values import Array
from lfda.jit.caching import jit
from lfda.jit.tracer import Code, Memory, run
from lfda.operators.fundamental import derivative_rows, free_rows
from lfda.operators.numeric import NumericOperator
from lfda.quadrature import gauss, resolve, subdivide, within
from lfda.solvers.statespace.collocation import collocate, collocation_rule
from lfda.solvers.statespace.modes import Modes

SHORT = 1.0
"""A gap is short while its length times the largest root stays below this."""

_BLOCK = 50_000
_FEW_CELLS, _RIGID = 300, 1e30


class Dynamics:
    """One operator's transitions, for gaps up to `widest` within the domain."""

    reads_nodes = False
    """Can the curve be read only at nodes, even beside short gaps?"""

    def __init__(
        self, operator: NumericOperator, domain: tuple[float, float], unit: float, widest: float
    ) -> None:
        self.operator, self.m, self.widest = operator, operator.order, widest
        self.slowest_first = list(range(self.m))
        """The entries of the state, with those last in which dying modes stand out."""
        domain = domain[0], max(domain[1], domain[0] + 1e-12 * (abs(domain[0]) or 1))
        if operator.constant is None:
            self.cells, self.reads_nodes = _cells(operator, domain)
            rate = float(np.median(SHORT / np.diff(self.cells))) if len(self.cells) > 2 else 0.0
            leading = np.exp(np.log(np.abs(operator(np.linspace(*domain, 33))[:, -1])).mean())
            self.longest = math.inf
        else:
            self.cells = np.empty(0)
            rate = 0.0 if operator.is_power else float(np.abs(operator.roots).max())
            leading = abs(operator.constant[-1])
            self.longest = SHORT / rate if rate else math.inf
        self.unit = min(unit, 1 / rate) if rate else unit
        self.leading = float(leading)
        self.log_price = 2 * math.log(leading) - (2 * self.m - 1) * math.log(self.unit)
        """ln of the penalty that |u|² = 1 stands for."""
        if operator.constant is not None:
            self._widest = min(widest, self.longest) / self.unit
            self._series = self._fit_series(operator.constant, rate * self.unit * self._widest)

    def dying(self, span: float) -> int:
        """How many modes shrink by more than e⁵ over the span."""
        if self.operator.is_power:
            return 0
        if self.operator.constant is not None:
            return int((self.operator.roots.real * span < -5).sum())
        cells = self.cells[:: len(self.cells) // 64 + 1]
        roots = np.linalg.eigvals(self.operator.companion((cells[1:] + cells[:-1]) / 2))
        return int((np.diff(cells) @ np.sort(roots.real) < -5).sum())

    def _fit_series(self, constant: Array, reach: float) -> Array:
        """With constant coefficients, drift and spread are smooth in the gap: fit them once."""
        if self.operator.is_power:
            return _power_series(self.m)
        least = max(3, math.ceil(37 / math.log(7 / max(reach, 1e-30))))
        for count in (least, least + 6, least + 12):
            nodes, to_chebyshev, to_powers = _chebyshev(count)
            values = self._collocated(np.zeros(count), self._widest * (nodes + 1) / 2, 8)
            series = to_chebyshev @ values.reshape(count, -1)
            if np.abs(series[-1]).max() < 1e-14 * np.abs(series[0]).max():
                break
        return np.ascontiguousarray(to_powers @ series)[None]

    def _collocated(self, starts: Array, gaps: Array, extra: int) -> Array:
        rule = collocation_rule(self.m, self.m + extra)
        beta = self.operator(starts[:, None] + self.unit * gaps[:, None] * rule[0])
        beta = beta * (self.unit ** np.arange(self.m, -1, -1) / self.leading)
        if self.reads_nodes:  # as good as rigid, and within range
            sizes = np.abs(beta[..., :-1]).max(axis=-1, keepdims=True)
            beta[..., :-1] *= np.minimum(_RIGID * np.abs(beta[..., -1:]) / (sizes + 1e-300), 1)
        return np.asarray(collocate(beta, gaps, *rule))

    def across(self, ends: Array, gaps: Array) -> tuple[Array, Array]:
        """P and C of short gaps. If those have a column for each design, so have P and C."""
        m, table = self.m, np.ascontiguousarray(gaps if gaps.ndim == 2 else gaps[:, None])
        P, C = np.empty((2, len(table), m * m, table.shape[1]))
        if self.operator.constant is not None:
            scales = np.array([[1 / self.unit, 2 / self._widest]])
            run(_assemble, (m, False, table.shape[1] > 1), 1, table, scales, self._series, P, C)
        else:
            size, scales = _BLOCK // table.shape[1] + 1, np.array([[1 / self.unit, 0]])
            for part in (slice(begin, begin + size) for begin in range(0, len(table), size)):
                series = self._each_gap(ends[part].ravel(), table[part].ravel())
                run(
                    _assemble,
                    (m, True, table.shape[1] > 1),
                    1,
                    table[part],
                    scales,
                    series,
                    P[part],
                    C[part],
                )
        shape = (len(table), m, m, *gaps.shape[1:])
        return P.reshape(shape), C.reshape(shape)

    def _each_gap(self, ends: Array, gaps: Array) -> Array:
        starts = ends - gaps
        cell = np.clip(np.searchsorted(self.cells, ends) - 1, 0, len(self.cells) - 2)
        # A gap far shorter than its cell needs fewer nodes.
        tier = np.searchsorted([2e-4, 3e-3, 0.05], gaps / np.diff(self.cells)[cell])
        if self.reads_nodes:
            tier[gaps * self.operator.rates(ends - gaps / 2) > 1e-3] = 3
        most = 9 + self.reads_nodes * (1 - self.m % 2)  # an odd count has a real pole
        series = np.empty((len(gaps), 1, 2 * self.m**2))
        for level in np.unique(tier):
            chosen = tier == level
            values = self._collocated(
                starts[chosen], gaps[chosen] / self.unit, (1, 2, 4, most)[level]
            )
            series[chosen, 0] = values.reshape(len(values), -1)
        return series

    def long_gaps(self, gaps: Array) -> tuple[Array, Array]:
        """The roughness over long gaps as weighted rows on (z_a, z_b), with a unit diagonal."""
        gaps, back = np.unique(gaps / self.longest, return_inverse=True)
        m, doublings = self.m, np.maximum(np.frexp(gaps)[1], 1)
        rows = np.empty((len(gaps), m, 2 * m))
        for count in np.unique(doublings).tolist():
            rows[doublings == count] = self._roughness(gaps[doublings == count], count)
        # A mode that dies out leaves no trace of the earlier state, and so no pivot.
        sizes, pivots = np.linalg.norm(rows, axis=1), np.einsum("gii->gi", rows[:, :, :m])
        least = 1e-17 * np.where(sizes[:, :m], sizes[:, :m], sizes[:, m:])
        pivots[:] = np.where(np.abs(pivots) < least, least, pivots)
        return (rows / pivots[:, :, None])[back], (pivots**2)[back]

    def _roughness(self, gaps: Array, doublings: int) -> Array:
        modes, stretch = (
            Modes.of(self.operator.roots * self.longest, 2.0**doublings),
            self.longest / self.unit,
        )
        state = modes.from_derivatives * stretch ** (np.arange(self.m) + 0.5 - self.m)
        return modes.roughness(state, gaps, doublings)

    def at_node(self, nu: int) -> Array:
        """The row on the state that gives D^nu x, for nu below m."""
        return np.asarray(np.eye(self.m)[nu] / self.unit**nu)

    def beyond(self, end: Array, t: Array, nu: int) -> Array:
        """Rows on the state at `end` that give D^nu x at t, along Lx = 0."""
        return np.asarray(free_rows(self.operator, end, t, nu) / self.unit ** np.arange(self.m))

    def inside(self, start: Array, t: Array, end: Array, nu: int) -> Array:
        """Rows on (u, z_b) that give D^nu x at t, for short gaps from `start` to `end`."""
        m = self.m
        wanted = derivative_rows(self.operator, t if self.operator.constant is None else t[:1], nu)
        powers = self.unit ** np.arange(m)
        wanted = wanted * np.append(1 / powers, powers * math.exp(self.log_price))
        ends, gaps = np.concatenate([t, end, end]), [t - start, end - t, end - start]
        P, C = (part.reshape(3, -1, m, m) for part in self.across(ends, np.concatenate(gaps)))
        return np.asarray(_bridge(wanted, P[0], P[1], C[1], C[2]))


def _cells(operator: NumericOperator, domain: tuple[float, float]) -> tuple[Array, bool]:
    """Breaks between which coefficients are nearly polynomials, and whether they are stiff.

    Unless they are, every gap is short. If they are, only cycles are followed: a fast rate acts
    within thin layers beside the data, which the mesh resolves.
    """

    def shape(times: Array) -> Array:
        beta = operator(times)
        return np.append(beta[..., :-1], np.ones_like(beta[..., :1]), axis=-1) / beta[..., -1:]

    cells = resolve(
        shape, within(np.append(operator.breaks(domain), np.linspace(*domain, 9)), *domain)
    )
    widths = np.diff(cells)
    rates = operator.rates(cells[:-1, None] + widths[:, None] * gauss(8)[0]).max(axis=1)
    if stiff := bool(2 * rates @ widths > _FEW_CELLS * SHORT):
        rates = operator.frequencies(cells[:-1, None] + widths[:, None] * gauss(4)[0]).max(axis=1)
    return np.union1d(cells, subdivide(cells, np.ceil(2 * rates * widths / SHORT))), stiff


@lru_cache(maxsize=64)
def _chebyshev(count: int) -> tuple[Array, Any, Array]:
    """Nodes, and two maps to powers, highest first. Merged into one they would lose digits."""
    chebyshev = np.polynomial.chebyshev
    nodes = chebyshev.chebpts1(count)
    powers = [
        np.pad(chebyshev.cheb2poly(np.eye(k + 1)[k]), (0, count - k - 1)) for k in range(count)
    ]
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, count - 1)), np.array(powers).T[::-1]


@lru_cache(maxsize=64)
def _power_series(m: int) -> Array:
    """Under D^m there is no drift, and the spread is that of powers in Legendre's polynomials."""
    series = np.zeros((2, m, m))
    for k, j in zip(*np.triu_indices(m), strict=True):
        power, degree = m - 1 - int(k), m - 1 - int(j)
        overlap = math.factorial(power) / (
            math.factorial(power - degree) * math.factorial(power + degree + 1)
        )
        series[1, k, j] = (-1) ** (power - degree) * math.sqrt(2 * degree + 1) * overlap
    return series.reshape(1, 1, -1)


def _assemble(
    code: Code,
    structure: tuple[int, bool, bool],
    gaps: Memory,
    scales: Memory,
    series: Memory,
    P: Memory,
    C: Memory,
) -> None:
    """P and C from polynomials for drift and spread, which the gaps share or have one each of."""
    m, own, several = structure
    designs = gaps.shape[1] if several else 1
    with code.loop(0, gaps.shape[0]) as g, code.loop(0, designs) as design:
        h, mine = gaps[g, design] * scales[0, 0], (g * designs + design) * int(own)
        x = h * scales[0, 1] - 1
        sums = [code.carried(series[mine, 0, entry]) for entry in range(2 * m * m)]
        with code.loop(1, series.shape[1]) as power:
            for entry, total in enumerate(sums):
                total.set(total.get() * x + series[mine, power, entry])
        powers: list[Any] = [1]
        for _ in range(m):
            powers.append(powers[-1] * h)
        root = h.sqrt()
        for k, j in np.ndindex(m, m):
            taylor = powers[j - k] * ((-1) ** (j - k) / math.factorial(j - k)) if j >= k else 0
            P[g, design + designs * (k * m + j)] = taylor + powers[m - k] * sums[k * m + j].get()
            C[g, design + designs * (k * m + j)] = (
                powers[m - k - 1] * root * sums[(m + k) * m + j].get() if j >= k else 0
            )


@jit
def _bridge(wanted: Array, before: Array, after: Array, spread: Array, C: Array) -> Array:
    """The costate at t is p = before'·C⁻ᵀu, and the state is after·z_b − spread·spread'·p."""
    m = C.shape[1]
    rows = np.zeros((len(C), 2 * m))
    on_costate = np.empty(m)
    for g in range(len(C)):
        w = g if len(wanted) > 1 else 0
        for k in range(m):
            on_costate[k] = wanted[w, m + k]
        for j in range(m):
            through = 0.0
            for k in range(m):
                through += wanted[w, k] * spread[g, k, j]
                rows[g, m + j] += wanted[w, k] * after[g, k, j]
            for k in range(j + 1):
                on_costate[k] -= through * spread[g, k, j]
        for k in range(m - 1, -1, -1):
            total = 0.0
            for j in range(m):
                total += before[g, k, j] * on_costate[j]
            for j in range(k + 1, m):
                total -= C[g, k, j] * rows[g, j]
            rows[g, k] = total / C[g, k, k]
    return rows
