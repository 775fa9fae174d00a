"""The square-root information filter, one step at a time, on symbolic lanes.

Step i links the state to the one before by z_(i−1) = P z_i − C u_i at the price λ|u_i|²,
then observes one row. What the past says about the state is held as weighted rows with a unit
diagonal, so the rotations need no square roots (Gentleman, 1973). The filter starts with no
information at all, which leaves the null space exactly unpenalized.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lfda.jit.tracer import Code, Index, Lanes, Memory, is_known, is_literal

_LEAST_PIVOT = 1e-30
_SEED = 1e-270


STEPS = ("P", "C", "weight", "row", "price", "coupling", "border")
"""The arrays that every kernel takes first; see `StateSpace`."""


class Structure(NamedTuple):
    """What is known of a state space when its kernels are compiled."""

    orders: tuple[int, ...]
    powers: tuple[bool, ...]
    noise_state: bool
    given: tuple[str, ...]
    """Those of the optional arrays that it has."""
    own: tuple[str, ...]
    """The arrays that differ between designs."""


class Rotation(NamedTuple):
    """A row meets a pivot row: source −= lead·slot, and slot = keep·slot + take·source."""

    source: int
    slot: int
    lead: Any
    keep: Any
    take: Any

    def apply(self, source: Any, slot: Any) -> tuple[Any, Any]:
        return source - self.lead * slot, self.keep * slot + self.take * source


def rotation(
    source: int, slot: int, lead: Any, weight: Any, held: Any, never_empty: bool
) -> tuple[Rotation, Any, Any]:
    """The rotation, and the new weights of the two rows."""
    pull = weight * lead
    total = held + pull * lead
    inverse = 1 / total
    keep, take = held * inverse, pull * inverse
    if not never_empty:
        keep, take = total.if_above(1e-300, keep, 1), total.if_above(1e-300, take, 0)
    return Rotation(source, slot, lead, keep, take), weight * keep, total


@dataclass
class Step:
    """One step's triangle over (u, z), and the rotations that made it."""

    m: int
    rows: list[list[Any]]
    weights: list[Any]
    prices: list[Any]
    seeded: bool
    rotations: list[Rotation] = field(default_factory=list)
    surprise: Any = 0
    """The weight of what the observation adds to the sum of squares."""

    def absorb(self, source: int, row: list[Any], weight: Any, slots: range) -> Any:
        for slot in slots:
            if is_literal(row[slot], 0):
                continue
            turn, weight, self.weights[slot] = rotation(
                source, slot, row[slot], weight, self.weights[slot], self.seeded or slot < self.m
            )
            self.rotations.append(turn)
            for j in range(slot + 1, 2 * self.m):
                row[j], self.rows[slot][j] = turn.apply(row[j], self.rows[slot][j])
        return weight

    def settle(self, source: int, row: list[Any], weight: Any) -> None:
        """Make the row the pivot row of its own, still empty, slot."""
        slot = self.m + source
        lead = row[slot]
        if not is_known(lead):
            lead = (lead * lead).if_above(_LEAST_PIVOT**2, lead, _LEAST_PIVOT)
        inverse = 1 / lead
        self.rows[slot][slot + 1 :] = [inverse * entry for entry in row[slot + 1 :]]
        self.weights[slot] = weight * lead * lead
        self.rotations.append(Rotation(source, slot, 0, 0, inverse))

    def carry(self, past: list[Any], observed: Any) -> tuple[list[Any], Any, list[Any]]:
        """Take one right-hand side through the step: the state's, the innovation, and u's."""
        sources, slots = [*past, observed], [0] * (2 * self.m)
        for turn in self.rotations:
            sources[turn.source], slots[turn.slot] = turn.apply(
                sources[turn.source], slots[turn.slot]
            )
        return slots[self.m :], sources[self.m], slots[: self.m]


class Filter:
    """The lanes take design number `design` or, if they run `across` designs, that pack of them."""

    def __init__(
        self,
        code: Code,
        structure: Structure,
        steps: tuple[Memory, ...],
        lam: Lanes,
        design: Index | int = 0,
        across: bool = False,
    ) -> None:
        self.code, self.structure, self.lam = code, structure, lam
        self.steps, self.design, self.across = dict(zip(STEPS, steps, strict=True)), design, across
        self.m = m = sum(structure.orders)
        self.block = [b for b, order in enumerate(structure.orders) for _ in range(order)]
        self.upper = {(i, j): code.carried(0) for i in range(m) for j in range(i + 1, m)}
        # Under D^m weights never die out, so a trace of weight at the start spares all tests for 0.
        self.seeded = all(structure.powers) and "row" not in structure.given
        self.weights = [code.carried(_SEED * self.seeded) for _ in range(m)]

    def read(self, name: str, i: Index, entry: Index | int) -> Lanes:
        memory = self.steps[name]
        if name not in self.structure.own:
            return memory.shared(i, entry)
        return (
            memory[i, entry, self.design] if self.across else memory.shared(i, entry, self.design)
        )

    def transition(self, i: Index) -> tuple[list[list[Any]], list[list[Any]]]:
        m = self.m
        P: list[list[Any]] = [[0] * m for _ in range(m)]
        C: list[list[Any]] = [[0] * m for _ in range(m)]
        for j, k in ((j, k) for j in range(m) for k in range(m) if self.block[j] == self.block[k]):
            known = self.structure.powers[self.block[j]] and k <= j
            P[j][k] = int(j == k) if known else self.read("P", i, j * m + k)
            C[j][k] = self.read("C", i, j * m + k) if k >= j else 0
        return P, C

    def triangle(self) -> list[list[Any]]:
        m = self.m
        return [
            [self.upper[i, j].get() if j > i else int(i == j) for j in range(m)] for i in range(m)
        ]

    def _priced(self, i: Index) -> Step:
        m, structure = self.m, self.structure
        prices: list[Any] = [self.lam] * (m - structure.noise_state) + [1] * structure.noise_state
        if "price" in structure.given:
            prices = [price * self.read("price", i, j) for j, price in enumerate(prices)]
        rows: list[list[Any]] = [[0] * (2 * m) for _ in range(2 * m)]
        for j in range(m if "coupling" in structure.given else 0):
            for k in range(j + 1, 2 * m):
                if self.block[j] == self.block[k % m]:
                    rows[j][k] = self.read("coupling", i, 2 * m * j + k)
        return Step(m, rows, [*prices, *[0] * m], prices, self.seeded)

    @contextmanager
    def sweep(
        self, start: Index | int = 0, stop: Index | None = None
    ) -> Iterator[tuple[Index, Step]]:
        m = self.m
        with self.code.loop(start, self.steps["weight"].shape[0] if stop is None else stop) as i:
            step = self._priced(i)
            P, C = self.transition(i)
            moved = [[-x for x in times(row, C)] + times(row, P) for row in self.triangle()]
            weights = [weight.get() for weight in self.weights]
            # Last row first, so that a triangular P stays triangular.
            for j in reversed(range(m)):
                weights[j] = step.absorb(j, moved[j], weights[j], range(m))
            for j in range(m):
                step.settle(j, moved[j], step.absorb(j, moved[j], weights[j], range(m, m + j)))
            row: list[Any] = [int(j == 0 or self.block[j] != self.block[j - 1]) for j in range(m)]
            if "row" in self.structure.given:
                row = [self.read("row", i, j) for j in range(m)]
            step.surprise = step.absorb(
                m, [0] * m + row, self.read("weight", i, 0), range(m, 2 * m)
            )
            for (j, k), entry in self.upper.items():
                entry.set(step.rows[m + j][m + k])
            for j, weight in enumerate(self.weights):
                weight.set(step.weights[m + j])
            yield i, step


def times(row: list[Any], matrix: list[list[Any]]) -> list[Any]:
    return [dot(row, column) for column in zip(*matrix, strict=True)]


def dot(left: Any, right: Any) -> Any:
    return sum(a * b for a, b in zip(left, right, strict=True))
