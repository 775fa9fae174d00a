"""Where to start, with no help from the user.

The observed states start as smooths of their data. The parameters and the hidden states start at
the sizes that balance the terms of the equations, and at random multiples of those.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from lfda.data.values import Array
from lfda.estimation.odes.newton import Guess
from lfda.estimation.totals import one_curve
from lfda.model.experiments import Experiment
from lfda.model.terms import Term
from lfda.operators.expressions import t
from lfda.operators.system import System, named
from lfda.quadrature import subdivide
from lfda.solvers.statespace.paths import Path

_STAGES, _LEAST_STEPS, _ROWS, _ROWS_PER_DF = 3, 60, 200, 4
_SPREADS = 1.2, 0.6, 2
"""Of the logarithms of the random multiples."""


class Guesser:
    def __init__(self, experiments: Sequence[Experiment], bounds: Array) -> None:
        self.dynamics, self.bounds = experiments[0].dynamics, bounds
        smooths = [{j: _smooth(one, j) for j in one.curves} for one in experiments]
        most = max(_ROWS, *(int(_ROWS_PER_DF * df) for own in smooths for _, df in own.values()))
        self.experiments = [one.thinned(most) for one in experiments]
        self.paths = list(map(self._path, self.experiments, smooths))
        self.observed = sorted({state for one in experiments for state in one.curves})
        firsts, span = self.dynamics.firsts[self.observed], np.ptp(self.paths[0].mesh)
        data = [
            np.concatenate([one.seen.y[one.states == j] for one in experiments])
            for j in self.observed
        ]
        self.levels = np.array([np.sqrt(np.mean(y**2)) or 1 for y in data])
        self.spreads = np.fmax(
            [y.std() for y in data], [1e-6 if y[3:].size else 0.5 for y in data] * self.levels
        )
        slopes = np.concatenate([np.diff(path.states, axis=0) for path in self.paths])[:, firsts]
        self.rate = (
            max(float(np.max(np.abs(slopes).sum(axis=0) / self.spreads)) / len(self.paths), 2)
            / span
        )

    def _path(self, experiment: Experiment, smooths: dict[int, Any]) -> Path:
        breaks, orders = experiment.breaks(experiment.domain), self.dynamics.system.orders
        counts = np.ceil(np.diff(breaks) / np.ptp(breaks) * _LEAST_STEPS - 1e-9)

        def read(times: Array, nu: int) -> Array:
            table = np.zeros((len(times), self.dynamics.d))
            for state, (curve, _) in smooths.items():
                for k in range(orders[state]):
                    table[:, self.dynamics.firsts[state] + k] = curve(times, nu + k)[:, 0]
            return table

        return Path.of(read, np.union1d(breaks, subdivide(breaks, counts)), max(_STAGES, *orders))

    def _balanced(self) -> Array:
        """The sizes of the states, and then of the parameters."""
        system, first = self.dynamics.system, self.experiments[0]
        inputs = [np.sqrt(np.mean(one(self.paths[0].rule[0]) ** 2)) or 1 for one in first.inputs]
        count = len(system.states) + len(system.parameters)
        logs = np.log([*np.ones(count), *inputs, np.abs(first.domain).max(), self.rate])
        logs[self.observed] = np.log(self.levels)
        free, rows = np.setdiff1d(np.arange(count), self.observed), _balances(system)
        # What the equations leave open is 1 for a parameter, and like the data for a state.
        usual = np.where(free < len(system.states), np.log(self.levels).mean(), 0)
        logs[free] = usual
        weights = np.where(free < len(system.states), 1e-3, 1e-2)
        matrix = np.append(rows[:, free], np.diag(weights), axis=0)
        logs[free] -= np.linalg.lstsq(matrix, np.append(rows @ np.append(logs, 1), 0 * usual))[0]
        return np.exp(logs[:count])

    def __iter__(self) -> Iterator[Guess]:
        system, rng, balanced = self.dynamics.system, np.random.default_rng(0), self._balanced()
        p, firsts = len(system.states), self.dynamics.firsts
        hidden, weights = np.setdiff1d(np.arange(p), self.observed), np.ones(p)
        weights[self.observed], of_states = self.spreads**-2, balanced[:p].copy()
        of_states[self.observed] = self.spreads
        entries = np.concatenate(
            [
                size * self.rate ** np.arange(m)
                for size, m in zip(of_states, system.orders, strict=True)
            ]
        )
        sizes, drawn = np.append(entries, balanced[p:]), balanced
        for turn in range(10**6):
            values = _within(self.bounds, drawn[p:], rng if turn else None)
            levels = np.zeros(self.dynamics.d)
            levels[firsts[hidden]] = drawn[hidden]
            paths = [path.moved(levels, np.zeros(1)) for path in self.paths]
            guess = Guess(
                self.experiments, paths, values, weights, np.zeros(p), sizes, self.rate, self.bounds
            )
            yield guess if guess.is_finite else guess.changed(paths=list(map(_positive, paths)))
            signs = np.where(rng.random(len(balanced)) < 0.3 * (turn > 3 and turn % 4 == 0), -1, 1)
            drawn = (
                balanced * signs * np.exp(_SPREADS[turn % 3] * rng.standard_normal(len(balanced)))
            )


def _within(bounds: Array, values: Array, rng: np.random.Generator | None) -> Array:
    """Between two finite bounds, the middle or a random point. Else the value, moved inside."""
    low, high = bounds.T
    values = np.where(high <= 0, -values, values)
    with np.errstate(invalid="ignore"):
        between = low + (high - low) * (rng.uniform(0.05, 0.95, len(low)) if rng else 0.5)
    moved = np.where(values < low, low + np.abs(values), high - np.abs(values))
    kept = np.where((low < values) & (values < high), values, moved)
    return np.where(np.isfinite(between), between, kept)


def _positive(path: Path) -> Path:
    """For equations that take a logarithm or a root, where noise has led the smooth below 0."""
    states = np.fmax(path.states, np.abs(path.states).max(axis=0) / 100)
    slopes = np.diff(states, axis=0) / path.widths[:, None]
    return Path(path.mesh, states, slopes[:, None].repeat(path.stages, axis=1))


def _smooth(experiment: Experiment, state: int) -> tuple[Any, float]:
    """A curve, and its df."""
    t, _, y, w = (one[experiment.states == state] for one in experiment.seen)
    order = min(experiment.dynamics.system.orders[state] + 1, 3)
    if len(np.unique(t)) <= order + 1:
        return lambda times, nu: np.interp(times, t, y)[:, None] * (nu == 0), 1
    part = one_curve(Term(order), t, y, w)
    return lambda times, nu: part(np.clip(times, t[0], t[-1]), nu), float(part.df[0])


@lru_cache(maxsize=32)
def _balances(system: System) -> Array:
    """Rows that are 0 where the terms of each sum have one size, and each function's argument is
    about 1. They are over the ln sizes of states, parameters, inputs, t and the rate; then 1."""
    names = [*map(named, (*system.states, *system.parameters, *system.inputs)), t]
    units, rows = np.eye(len(names) + 2), []

    def size(part: Any) -> Array:
        if part.is_number:
            return np.log(abs(complex(part))) * units[-1] if part else 0 * units[-1]
        if part.is_Symbol:
            plain = part if part == t else named(part.name.rstrip("'"))
            return np.asarray(units[names.index(plain)] + part.name.count("'") * units[-2])
        if part.is_Pow:
            if not part.exp.is_number:
                rows.append(size(part.exp))
            return size(part.base) * (float(part.exp) if part.exp.is_number else 1)
        if isinstance(part, sp.Piecewise):
            return size(next((one for one, _ in part.args if one != 0), sp.S.One))
        each = [size(one) for one in part.args if one != 0]
        if part.is_Mul:
            return np.asarray(np.sum(each, axis=0))
        if isinstance(part, (sp.Add, sp.Max, sp.Min, sp.Abs)):
            rows.extend(each - np.mean(each, axis=0))
            return np.asarray(np.mean(each, axis=0))
        rows.extend(each[:1] * (not isinstance(part, (sp.Heaviside, sp.sign))))
        return 0 * units[-1]

    for residual in system.residuals:
        size(residual)
    return np.reshape(rows, (-1, len(units)))
