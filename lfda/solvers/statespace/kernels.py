"""Whole passes of the filter, as kernels for `compiling.run`.

The first arrays of each are the `STEPS` of a state space.
"""

import math
from typing import Any

from lfda.jit.tracer import Code, Index, Lanes, Memory, is_known, is_literal
from lfda.solvers.statespace.filtering import (
    STEPS,
    Filter,
    Rotation,
    Step,
    Structure,
    dot,
    rotation,
    times,
)

_OWN = len(STEPS)
"""Where a kernel's own arrays begin."""


class _Product:
    """A long product, with its binary exponent kept apart so that it cannot overflow."""

    def __init__(self, code: Code) -> None:
        self.mantissa, self.exponent = code.carried(1), code.carried(0)

    def include(self, factor: Any) -> None:
        mantissa, exponent = (self.mantissa.get() * factor).split()
        self.mantissa.set(mantissa)
        self.exponent.set(self.exponent.get() + exponent)


def score(code: Code, structure: Structure, *arrays: Memory) -> None:
    """Determinants and least sums of squares. The lanes are λ; each job has its own curves.

    The border columns' innovations go into `border`, a triangle with a weight on its diagonal,
    followed by the curves' right-hand sides. It starts as those columns' own penalty.
    """
    lams, curves, Y, past, turns, determinant, squares, border = arrays[_OWN:]
    q, k = border.shape[1], curves.shape[1]
    with code.loop(0, lams.shape[0]) as job:
        design = curves.integer(job, 0) if structure.own else 0
        state = Filter(code, structure, arrays[:_OWN], lams[job, 0], design)
        m, product = state.m, _Product(code)
        surprise, innovation = code.carried(0), code.carried(0)
        inverse_lam = 1 / state.lam
        with code.loop(0, q + k) as column:
            for j in range(m):
                past[column, j] = 0

        def innovate(step: Step, column: Index, before: Index, observed: Any) -> Lanes:
            future, new, _ = step.carry([past[column, j] for j in range(m)], observed)
            for j in range(m):
                past[column, j] = future[j]
            innovation.set(new)
            with code.loop(0, before) as j_:
                turn = Rotation(0, 0, turns[j_, 0], turns[j_, 1], turns[j_, 2])
                new, border[job, j_, column] = turn.apply(innovation.get(), border[job, j_, column])
                innovation.set(new)
            return innovation.get()

        with state.sweep() as (i, step):
            pairs = zip(step.weights, step.prices, strict=False)
            gains = [
                total * (inverse_lam if price is state.lam else 1 / price) for total, price in pairs
            ]
            # Only tied rows and long gaps can make one step's product overflow.
            wild = m > 4 or {"row", "coupling"} & {*structure.given}
            for gain in gains if wild else [math.prod(gains)]:
                product.include(gain)
            surprise.set(step.surprise)
            with code.loop(0, q) as column:
                lead = innovate(step, column, column, state.read("border", i, column))
                turn, left, border[job, column, column] = rotation(
                    0, 0, lead, surprise.get(), border[job, column, column], False
                )
                turns[column, 0], turns[column, 1], turns[column, 2] = turn[2:]
                surprise.set(left)
            with code.loop(0, k) as curve:
                observed = Y.shared(i, curves.integer(job, curve))
                residual = innovate(step, q + curve, q, observed)
                squares[job, curve] += surprise.get() * residual * residual
        for weight in state.weights:
            product.include(weight.get())
        with code.loop(0, q) as column:
            product.include(border[job, column, column])
        determinant[job, 0], determinant[job, 1] = product.mantissa.get(), product.exponent.get()


def solve(code: Code, structure: Structure, *arrays: Memory) -> None:
    """The states z and disturbances u that minimise. The lanes are curves, each with its λ."""
    jobs, lams, Y, tape, z, u = arrays[_OWN:]
    with code.loop(0, jobs.shape[0]) as turn:
        job = jobs.integer(turn, 0)
        state = Filter(code, structure, arrays[:_OWN], lams[job, 0], job, across=True)
        m = state.m
        carried = [code.carried(0) for _ in range(m)]
        with state.sweep() as (i, step):
            past = [entry.get() for entry in carried]
            future, _, sides = step.carry(past, Y[i, job])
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
                carried[j].set(dot(P[j], now) - dot(C[j], push))


def _substitute(rows: list[list[Any]], sides: list[Any], known: list[Any]) -> list[Any]:
    values = list(known)
    for j in reversed(range(len(sides))):
        values.insert(0, sides[j] - dot(rows[j][:j:-1], values[::-1]))
    return values[: len(sides)]


def record(code: Code, structure: Structure, *arrays: Memory) -> None:
    """Each step as matrices, for one λ.

    `forward` takes (the past's right-hand side, y) to (the new one, the innovation), and `inward`
    takes it to u's right-hand side. `triangle` holds u's rows and `weights` their weights, then
    the innovation's.
    `final[slots[i]]` holds the state's rows after step i, then their weights.
    """
    lam, forward, inward, triangle, weights, slots, final = arrays[_OWN:]
    state = Filter(code, structure, arrays[:_OWN], lam[0, 0])
    m = state.m
    with state.sweep() as (i, step):
        for memory, matrix in zip((forward, inward), _forward_map(step), strict=True):
            for place, value in enumerate(value for row in matrix for value in row):
                memory[i, place] = value
        for j in range(m):
            for k in range(2 * m):
                triangle[i, j * 2 * m + k] = 1 if j == k else step.rows[j][k]
        for j, value in enumerate([*step.weights[:m], step.surprise]):
            weights[i, j] = value
        for j, row in enumerate([*state.triangle(), step.weights[m:]]):
            for k, value in enumerate(row):
                final[slots.integer(i, 0), j, k] = value


def _forward_map(step: Step) -> tuple[list[list[Any]], list[list[Any]]]:
    """What (the past's right-hand side, y) gives: (the new one, the innovation), and u's."""
    m = step.m
    images = [step.carry([int(j == k) for j in range(m)], int(k == m)) for k in range(m + 1)]
    forward = zip(*([*future, innovation] for future, innovation, _ in images), strict=True)
    return list(map(list, forward)), list(
        map(list, zip(*(image[2] for image in images), strict=True))
    )


def precision(code: Code, structure: Structure, *arrays: Memory) -> None:
    """W(I − S) times the border's columns and then each job's curves, and its diagonal, as if there
    were no border. The lanes are λ."""
    lams, curves, Y, tape, past, innovations, surprise, weights, diagonal = arrays[_OWN:]
    count, columns, k = Y.shape[0], past.shape[0], curves.shape[1]
    with code.loop(0, lams.shape[0]) as job:
        design = curves.integer(job, 0) if structure.own else 0
        state = Filter(code, structure, arrays[:_OWN], lams[job, 0], design)
        m, q = state.m, columns - k

        def clear() -> None:
            with code.loop(0, columns) as column:
                for j in range(m):
                    past[column, j] = 0

        def advance(column: Index, observed: Lanes) -> None:
            inputs = [*(past[column, j] for j in range(m)), observed]
            for j in range(m):
                past[column, j] = dot(T[j], inputs)
            innovations[job, i, column] = dot(T[m], inputs)

        clear()
        with state.sweep() as (i, step):
            T, _ = _forward_map(step)
            kept = [(a, b) for a in range(m + 1) for b in range(m + 1) if not is_known(T[a][b])]
            for place, (a, b) in enumerate(kept):
                tape[i, place] = T[a][b]
            surprise[job, i, 0] = step.surprise
            with code.loop(0, q) as column:
                advance(column, state.read("border", i, column))
            with code.loop(0, k) as curve:
                advance(q + curve, Y.shared(i, curves.integer(job, curve)))
        clear()
        future = {(a, b): code.carried(0) for a in range(m) for b in range(a, m)}
        with code.loop(0, count) as done:
            i = count - 1 - done
            for place, (a, b) in enumerate(kept):
                T[a][b] = tape[i, place]
            N = [[future[min(a, b), max(a, b)].get() for b in range(m)] + [0] for a in range(m)]
            N.append([0] * m + [surprise[job, i, 0]])
            across = list(zip(*T, strict=True))
            half = [times(list(column), N) for column in across]
            for (a, b), entry in future.items():
                entry.set(dot(half[a], across[b]))
            diagonal[job, i, 0] = dot(half[m], across[m])
            with code.loop(0, columns) as column:
                loads = [past[column, j] for j in range(m)]
                loads.append(surprise[job, i, 0] * innovations[job, i, column])
                for j in range(m):
                    past[column, j] = dot(across[j], loads)
                weights[job, i, column] = dot(across[m], loads)


def posterior(code: Code, structure: Structure, *arrays: Memory) -> None:
    """The mean of probe·z at every step, for the border's columns and then each job's curves, and
    its variance; as if there were no border. The lanes are λ.

    `phases[job]` holds 0, the step after the last datum, and the number of steps. Beyond the data
    the filter's word is final, and walking back from there would cancel. The walk carries the
    covariance as weighted rows, which loses half as many digits as the matrix itself would.
    """
    lams, curves, phases, probe, Y, tape, past, pushes, saved, means, variances = arrays[_OWN:]
    columns, k = past.shape[0], curves.shape[1]
    with code.loop(0, lams.shape[0]) as job:
        design = curves.integer(job, 0) if structure.own else 0
        state = Filter(code, structure, arrays[:_OWN], lams[job, 0], design)
        m, q = state.m, columns - k
        units, wanted = (
            [[int(a == b) for b in range(m)] for a in range(m)],
            [probe.shared(0, j) for j in range(m)],
        )
        with code.loop(0, columns) as column:
            for j in range(m):
                past[column, j] = 0

        def advance(column: Index, observed: Any) -> None:
            future, _, sides = step.carry([past[column, j] for j in range(m)], observed)
            for j in range(m):
                past[column, j], pushes[i, column, j] = future[j], sides[j]
            means[job, i, column] = dot(loads, future)

        with code.loop(0, 2) as phase:
            with state.sweep(phases.integer(job, phase), phases.integer(job, phase + 1)) as (
                i,
                step,
            ):
                kept = [
                    (a, b)
                    for a in range(m)
                    for b in range(a + 1, 2 * m)
                    if not is_literal(step.rows[a][b], 0)
                ]
                for place, value in enumerate(
                    [*step.weights[:m], *(step.rows[a][b] for a, b in kept)]
                ):
                    tape[i, place] = value
                loads: list[Any] = []
                for b in range(m):  # the probe, times the inverse of the state's triangle
                    loads.append(
                        wanted[b] - dot(loads, [step.rows[m + a][m + b] for a in range(b)])
                    )
                variances[job, i, 0] = dot(
                    loads, [v * (1 / w) for v, w in zip(loads, step.weights[m:], strict=True)]
                )
                with code.loop(0, q) as column:
                    advance(column, state.read("border", i, column))
                with code.loop(0, k) as curve:
                    advance(q + curve, Y.shared(i, curves.integer(job, curve)))
            triangle = state.triangle()
            with code.loop(0, columns) as column:
                for j, value in enumerate(
                    _substitute(triangle, [past[column, j] for j in range(m)], [])
                ):
                    saved[phase, column, j] = value
            for a, unit in enumerate(units):
                for j, value in enumerate(
                    [*_substitute(triangle, unit, []), 1 / state.weights[a].get()]
                ):
                    saved[phase, columns + a, j] = value
        # The covariance is Σ spreads[a]·roots[a]·roots[a]', and roots[a] ends in a 1 at place a.
        roots = [[code.carried(saved[0, columns + a, j]) for j in range(a)] for a in range(m)]
        spreads = [code.carried(saved[0, columns + a, m]) for a in range(m)]
        with code.loop(1, phases.integer(job, 1)) as done:
            i = phases.integer(job, 1) - done
            rows: list[list[Any]] = [[0] * (2 * m) for _ in range(m)]
            for place, (a, b) in enumerate(kept):
                rows[a][b] = tape[i, m + place]
            P, C = state.transition(i)

            def earlier(sides: list[Any], z: list[Any]) -> list[Any]:
                push = _substitute(rows, sides, z)
                return [dot(P[j], z) - dot(C[j], push) for j in range(m)]

            with code.loop(0, columns) as column:
                sides = [pushes[i, column, j] for j in range(m)]
                z = earlier(sides, [saved[0, column, j] for j in range(m)])
                for j in range(m):
                    saved[0, column, j] = z[j]
                means[job, i - 1, column] = dot(wanted, z)
            now = [[*(entry.get() for entry in roots[a]), *units[a][a:]] for a in range(m)]
            moved = [(earlier([0] * m, now[a]), spreads[a].get()) for a in reversed(range(m))]
            moved += [(earlier(units[a], [0] * m), 1 / tape[i, a]) for a in reversed(range(m))]
            new, sizes = _triangular(moved, m)
            for a in range(m):
                spreads[a].set(sizes[a])
                for entry, value in zip(roots[a], new[a], strict=False):
                    entry.set(value)
            seen = [dot(wanted, row) for row in new]
            variances[job, i - 1, 0] = dot(sizes, [value * value for value in seen])


def _triangular(weighted: list[tuple[list[Any], Any]], m: int) -> tuple[list[list[Any]], list[Any]]:
    """m weighted rows with the same sum of outer products; row a ends in a 1 at place a."""
    rows, weights = [[int(a == j) for j in range(m)] for a in range(m)], [0] * m
    for row, weight in weighted:
        for a in reversed(range(m)):
            if not is_literal(row[a], 0):
                turn, weight, weights[a] = rotation(0, 0, row[a], weight, weights[a], False)
                for j in range(a):
                    row[j], rows[a][j] = turn.apply(row[j], rows[a][j])
    return rows, weights
