"""The square-root information filter, as kernels for `compiling.run`.

Step i links the state to the one before by z_(i−1) = P z_i − C u_i at the price λ|u_i|², then
observes one row. What the past says about the state is held as weighted rows with a unit
diagonal, so the rotations need no square roots (Gentleman, 1973). The filter starts with no
information at all, which leaves the null space exactly unpenalized.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lfda.solvers.compiling import Carried, Code, Index, Lanes, Memory, is_literal

_LEAST_PIVOT = 1e-30


class Structure(NamedTuple):
    """What is known of a chain when its kernels are compiled."""

    orders: tuple[int, ...]
    powers: tuple[bool, ...]
    """Terms whose operator is D^m, and whose P is therefore unit upper triangular."""
    noise_state: bool
    """The last block is an AR(1) error, whose price does not scale with λ."""
    own_rows: bool
    own_prices: bool
    long_gaps: bool


class _Steps(NamedTuple):
    P: Memory
    C: Memory
    weight: Memory
    row: Memory
    price: Memory
    coupling: Memory


class _Rotation(NamedTuple):
    """Row `source` meets pivot row `slot`: source −= lead·slot, and slot = keep·slot + take·source."""

    source: int
    slot: int
    lead: Any
    keep: Any
    take: Any

    def apply(self, source: Any, slot: Any) -> tuple[Any, Any]:
        return source - self.lead * slot, self.keep * slot + self.take * source


def _rotation(
    source: int, slot: int, lead: Any, weight: Any, held: Any, priced: bool
) -> tuple[_Rotation, Any, Any]:
    """The rotation, and the new weights of the two rows."""
    pull = weight * lead
    total = held + pull * lead
    inverse = 1 / total
    keep, take = held * inverse, pull * inverse
    if not priced:  # both rows may still be empty
        keep, take = total.if_above(1e-300, keep, 1), total.if_above(1e-300, take, 0)
    return _Rotation(source, slot, lead, keep, take), weight * keep, total


@dataclass
class _Step:
    """One step's triangle over (u, z), and the rotations that made it."""

    m: int
    rows: list[list[Any]]
    weights: list[Any]
    prices: list[Any]
    rotations: list[_Rotation] = field(default_factory=list)
    surprise: Any = 0
    """The weight of what the observation adds to the sum of squares."""

    def absorb(self, source: int, row: list[Any], weight: Any, slots: range) -> Any:
        for slot in slots:
            if is_literal(row[slot], 0):
                continue
            turn, weight, self.weights[slot] = _rotation(
                source, slot, row[slot], weight, self.weights[slot], slot < self.m
            )
            self.rotations.append(turn)
            for j in range(slot + 1, 2 * self.m):
                row[j], self.rows[slot][j] = turn.apply(row[j], self.rows[slot][j])
        return weight

    def settle(self, source: int, row: list[Any], weight: Any) -> None:
        """Make the row the pivot row of its own, still empty, slot."""
        slot = self.m + source
        lead = row[slot]
        if isinstance(lead, Lanes):
            lead = (lead * lead).if_above(_LEAST_PIVOT**2, lead, _LEAST_PIVOT)
        inverse = 1 / lead
        self.rows[slot][slot + 1 :] = [inverse * entry for entry in row[slot + 1 :]]
        self.weights[slot] = weight * lead * lead
        self.rotations.append(_Rotation(source, slot, 0, 0, inverse))

    def carry(self, past: list[Any], observed: Any) -> tuple[list[Any], Any, list[Any]]:
        """Take one right-hand side through the step: the state's, the innovation, and u's."""
        sources, slots = [*past, observed], [0] * (2 * self.m)
        for turn in self.rotations:
            sources[turn.source], slots[turn.slot] = turn.apply(
                sources[turn.source], slots[turn.slot]
            )
        return slots[self.m :], sources[self.m], slots[: self.m]


class _Filter:
    def __init__(self, code: Code, structure: Structure, steps: _Steps, lam: Lanes) -> None:
        self.code, self.structure, self.steps, self.lam = code, structure, steps, lam
        self.m = m = sum(structure.orders)
        self.block = [b for b, order in enumerate(structure.orders) for _ in range(order)]
        self.upper = {(i, j): Carried(code, 0) for i in range(m) for j in range(i + 1, m)}
        self.weights = [Carried(code, 0) for _ in range(m)]

    def transition(self, i: Index) -> tuple[list[list[Any]], list[list[Any]]]:
        m = self.m
        P, C = [[0] * m for _ in range(m)], [[0] * m for _ in range(m)]
        for j, k in ((j, k) for j in range(m) for k in range(m) if self.block[j] == self.block[k]):
            known = self.structure.powers[self.block[j]] and k <= j
            P[j][k] = int(j == k) if known else self.steps.P.shared(i, j * m + k)
            C[j][k] = self.steps.C.shared(i, j * m + k) if k >= j else 0
        return P, C

    def triangle(self) -> list[list[Any]]:
        m = self.m
        return [
            [self.upper[i, j].get() if j > i else int(i == j) for j in range(m)] for i in range(m)
        ]

    def _priced(self, i: Index) -> _Step:
        m, structure = self.m, self.structure
        prices: list[Any] = [self.lam] * (m - structure.noise_state) + [1] * structure.noise_state
        if structure.own_prices:
            prices = [price * self.steps.price.shared(i, j) for j, price in enumerate(prices)]
        rows: list[list[Any]] = [[0] * (2 * m) for _ in range(2 * m)]
        for j in range(m if structure.long_gaps else 0):
            for k in range(j + 1, 2 * m):
                if self.block[j] == self.block[k % m]:
                    rows[j][k] = self.steps.coupling.shared(i, 2 * m * j + k)
        return _Step(m, rows, [*prices, *[0] * m], prices)

    @contextmanager
    def sweep(self) -> Iterator[tuple[Index, _Step]]:
        m = self.m
        with self.code.loop(0, self.steps.weight.shape[0]) as i:
            step = self._priced(i)
            P, C = self.transition(i)
            moved = [[-x for x in _times(row, C)] + _times(row, P) for row in self.triangle()]
            weights = [weight.get() for weight in self.weights]
            # Last row first, so that a triangular P stays triangular.
            for j in reversed(range(m)):
                weights[j] = step.absorb(j, moved[j], weights[j], range(m))
            for j in range(m):
                step.settle(j, moved[j], step.absorb(j, moved[j], weights[j], range(m, m + j)))
            row = [int(j == 0 or self.block[j] != self.block[j - 1]) for j in range(m)]
            if self.structure.own_rows:
                row = [self.steps.row.shared(i, j) for j in range(m)]
            step.surprise = step.absorb(
                m, [0] * m + row, self.steps.weight.shared(i, 0), range(m, 2 * m)
            )
            for (j, k), entry in self.upper.items():
                entry.set(step.rows[m + j][m + k])
            for j, weight in enumerate(self.weights):
                weight.set(step.weights[m + j])
            yield i, step


def _times(row: list[Any], matrix: list[list[Any]]) -> list[Any]:
    return [_dot(row, column) for column in zip(*matrix, strict=True)]


def _dot(left: Any, right: Any) -> Any:
    return sum(a * b for a, b in zip(left, right, strict=True))


class _Product:
    """A long product, with its binary exponent kept apart so that it cannot overflow."""

    def __init__(self, code: Code) -> None:
        self.mantissa, self.exponent = Carried(code, 1), Carried(code, 0)

    def include(self, factor: Any) -> None:
        mantissa, exponent = (self.mantissa.get() * factor).split()
        self.mantissa.set(mantissa)
        self.exponent.set(self.exponent.get() + exponent)


def score(code: Code, structure: Structure, *arrays: Memory) -> None:
    """Determinants and least sums of squares. The lanes are λ; each job has its own curves.

    Border columns X are free of penalty. Their innovations go into `border`, a triangle with a
    weight on its diagonal, followed by the curves' right-hand sides.
    """
    lams, curves, X, Y, past, turns, determinant, squares, border = arrays[6:]
    q, k = X.shape[1], curves.shape[1]
    with code.loop(0, lams.shape[0]) as job:
        state = _Filter(code, structure, _Steps(*arrays[:6]), lams[job, 0])
        m, product, surprise, innovation = (
            state.m,
            _Product(code),
            Carried(code, 0),
            Carried(code, 0),
        )
        inverse_lam = 1 / state.lam
        with code.loop(0, q + k) as column:
            for j in range(m):
                past[column, j] = 0

        def innovate(step: _Step, column: Index, observed: Lanes, before: Index) -> Lanes:
            future, new, _ = step.carry([past[column, j] for j in range(m)], observed)
            for j in range(m):
                past[column, j] = future[j]
            innovation.set(new)
            with code.loop(0, before) as j_:
                turn = _Rotation(0, 0, turns[j_, 0], turns[j_, 1], turns[j_, 2])
                new, border[job, j_, column] = turn.apply(innovation.get(), border[job, j_, column])
                innovation.set(new)
            return innovation.get()

        with state.sweep() as (i, step):
            for total, price in zip(step.weights, step.prices, strict=False):
                product.include(total * (inverse_lam if price is state.lam else 1 / price))
            surprise.set(step.surprise)
            with code.loop(0, q) as column:
                lead = innovate(step, column, X.shared(i, column), column)
                turn, left, border[job, column, column] = _rotation(
                    0, 0, lead, surprise.get(), border[job, column, column], False
                )
                turns[column, 0], turns[column, 1], turns[column, 2] = turn[2:]
                surprise.set(left)
            with code.loop(0, k) as curve:
                residual = innovate(step, q + curve, Y.shared(i, curves.integer(job, curve)), q)
                squares[job, curve] += surprise.get() * residual * residual
        for weight in state.weights:
            product.include(weight.get())
        with code.loop(0, q) as column:
            product.include(border[job, column, column])
        determinant[job, 0], determinant[job, 1] = product.mantissa.get(), product.exponent.get()


def tape_length(structure: Structure) -> int:
    m = sum(structure.orders)
    return m * (m - 1) // 2 + m * m


def solve(code: Code, structure: Structure, *arrays: Memory) -> None:
    """The states z and disturbances u that minimise. The lanes are curves, each with its λ."""
    jobs, lams, Y, tape, z, u = arrays[6:]
    with code.loop(0, jobs.shape[0]) as turn:
        job = jobs.integer(turn, 0)
        state = _Filter(code, structure, _Steps(*arrays[:6]), lams[job, 0])
        m = state.m
        carried = [Carried(code, 0) for _ in range(m)]
        with state.sweep() as (i, step):
            future, _, sides = step.carry([entry.get() for entry in carried], Y[i, job])
            kept = [
                (j, k)
                for j in range(m)
                for k in range(j + 1, 2 * m)
                if not is_literal(step.rows[j][k], 0)
            ]
            for place, (j, k) in enumerate(kept):
                tape[i, place] = step.rows[j][k]
            for j in range(m):
                carried[j].set(future[j])
                u[i, j, job] = sides[j]
        last = _substitute(state.triangle(), [entry.get() for entry in carried], [])
        for entry, value in zip(carried, last, strict=True):
            entry.set(value)
        with code.loop(0, Y.shape[0]) as done:
            i = Y.shape[0] - 1 - done
            rows: list[list[Any]] = [[0] * (2 * m) for _ in range(m)]
            for place, (j, k) in enumerate(kept):
                rows[j][k] = tape[i, place]
            now = [entry.get() for entry in carried]
            push = _substitute(rows, [u[i, j, job] for j in range(m)], now)
            P, C = state.transition(i)
            for j in range(m):
                z[i, j, job], u[i, j, job] = now[j], push[j]
                carried[j].set(_dot(P[j], now) - _dot(C[j], push))


def _substitute(rows: list[list[Any]], sides: list[Any], known: list[Any]) -> list[Any]:
    values = list(known)
    for j in reversed(range(len(sides))):
        values.insert(0, sides[j] - _dot(rows[j][:j:-1], values[::-1]))
    return values[: len(sides)]


def record(code: Code, structure: Structure, *arrays: Memory) -> None:
    """Each step as matrices, for one λ.

    `forward` takes (the past's right-hand side, y) to (the new one, the innovation), and `inward`
    takes it to u's right-hand side. `triangle` holds u's rows and `weights` their weights, then
    the innovation's. `final[slots[i]]` holds the state's rows after step i, then their weights.
    """
    lam, forward, inward, triangle, weights, slots, final = arrays[6:]
    state = _Filter(code, structure, _Steps(*arrays[:6]), lam[0, 0])
    m = state.m
    with state.sweep() as (i, step):
        for k in range(m + 1):
            future, innovation, sides = step.carry([int(j == k) for j in range(m)], int(k == m))
            for j, value in enumerate([*future, innovation]):
                forward[i, j * (m + 1) + k] = value
            for j, value in enumerate(sides):
                inward[i, j * (m + 1) + k] = value
        for j in range(m):
            for k in range(2 * m):
                triangle[i, j * 2 * m + k] = 1 if j == k else step.rows[j][k]
        for j, value in enumerate([*step.weights[:m], step.surprise]):
            weights[i, j] = value
        for j, row in enumerate([*state.triangle(), step.weights[m:]]):
            for k, value in enumerate(row):
                final[slots.integer(i, 0), j, k] = value
