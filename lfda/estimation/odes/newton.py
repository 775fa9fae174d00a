"""Gauss–Newton on the curves and the parameters together, at given λ and weights."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Any

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.lazy import cached_property
from lfda.model.experiments import Experiment
from lfda.solvers.statespace.linearised import Linearised, Seen, Sweep
from lfda.solvers.statespace.paths import Path

RIGID, SLACK = 1e22, 1e-16
"""The multiples of an equation's unit that stand for λ = ∞ and λ = 0."""
RIDGE = 1e-7
"""On a step, relative to the sizes. It holds what nothing else determines, and biases nothing."""
_EXACT = 1e22
_MEMORY = 3


class DivergedError(ArithmeticError):
    pass


@dataclass(frozen=True, eq=False)
class Guess:
    """Curves and parameters, with the criterion that they are to minimise."""

    experiments: Sequence[Experiment]
    paths: Sequence[Path]
    parameters: Array
    weights: Array
    """A factor for each state's data."""
    lams: Array
    """For each equation, from 0 to ∞."""
    sizes: Array
    """Typical of the entries, and then of the parameters."""
    rate: float
    """Typical of the curves' changes."""
    bounds: Array

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    def changed(self, **changes: Any) -> "Guess":
        other = replace(self, **changes)
        if "linear" in vars(self) and changes.keys() <= {"weights", "lams", "sizes", "bounds"}:
            vars(other)["linear"] = self.linear
        return other

    @property
    def d(self) -> int:
        return self.experiments[0].dynamics.d

    @cached_property
    def linear(self) -> list[Linearised]:
        pairs = zip(self.experiments, self.paths, strict=True)
        return [one.linearised(path, self.parameters) for one, path in pairs]

    @cached_property
    def scale(self) -> float:
        """The weighted sum of squares of an experiment whose states are off by their sizes."""
        sizes = self.sizes[self.experiments[0].dynamics.firsts] ** 2 * self.weights
        own = (one.seen.w[one.is_data] @ sizes[one.states[one.is_data]] for one in self.experiments)
        return float(sum(own) / len(self.experiments))

    @cached_property
    def units(self) -> Array:
        """For each equation, the λ at which to ignore it costs as much as to ignore the data."""
        first, d = self.linear[0], self.d
        slopes = np.abs(first.jacobian[:, 0, first.penalized, : 2 * d]).mean(axis=0)
        terms = slopes * np.append(self.sizes[:d] * self.rate, self.sizes[:d])
        sizes = np.fmax(terms.max(axis=1), 1e-100)
        return np.asarray(self.scale / np.ptp(first.path.mesh) / sizes**2)

    @cached_property
    def prices(self) -> Array:
        finite = np.where(self.lams == np.inf, RIGID * self.units, self.lams)
        return np.asarray(np.clip(finite, SLACK * self.units, RIGID * self.units))

    @cached_property
    def seen(self) -> list[Seen]:
        def weighted(one: Experiment) -> Seen:
            w, exact = one.seen.w * self.weights[one.states], ~one.is_data
            w[exact] = (
                _EXACT * self.scale / (np.abs(one.seen.rows[exact]) @ self.sizes[: self.d]) ** 2
            )
            return one.seen._replace(w=w)

        return list(map(weighted, self.experiments))

    @cached_property
    def misfits(self) -> list[Array]:
        return [
            seen.y - np.vecdot(seen.rows, path.states[np.searchsorted(path.mesh, seen.t)])
            for seen, path in zip(self.seen, self.paths, strict=True)
        ]

    @cached_property
    def sse(self) -> float:
        each = zip(self.experiments, self.seen, self.misfits, strict=True)
        return float(sum(seen.w * one.is_data @ misfit**2 for one, seen, misfit in each))

    @cached_property
    def rounding(self) -> float:
        each = zip(self.experiments, self.seen, strict=True)
        return float(
            1e-27 * sum(seen.w * one.is_data @ seen.y**2 for one, seen in each) + 1e-23 * self.scale
        )

    @property
    def meets_the_data(self) -> bool:
        """To rounding, so that they show no noise."""
        return self.sse < 1e4 * self.rounding

    @cached_property
    def penalties(self) -> Array:
        """Of each equation in each experiment."""
        return self.squares([one.jacobian[:, :, one.penalized, -1] for one in self.linear])

    def squares(self, residuals: Sequence[Array]) -> Array:
        pairs = zip(self.paths, residuals, strict=True)
        return np.array([np.tensordot(path.rule[1], one**2) for path, one in pairs])

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(one.jacobian).all() for one in self.linear)

    @cached_property
    def sweeps(self) -> list[Sweep]:
        if not self.is_finite:
            raise DivergedError
        try:
            return [Sweep(*one, self.prices) for one in zip(self.linear, self.seen, strict=True)]
        except np.linalg.LinAlgError:
            raise DivergedError from None

    def triangle(self, rows: Array, ridge: float = RIDGE) -> Array:
        """Of a sweep's rows, with the ridge on its first state and its share of the parameters'."""
        ridge *= min(1, 1e8 * (self.prices / self.units).min()) ** 0.5  # it must yield to any λ
        sizes = self.sizes.copy()
        sizes[self.d :] = np.fmax(sizes[self.d :], np.abs(self.parameters))
        rows = np.append(
            rows,
            np.eye(len(sizes) + 1, rows.shape[1])[:-1] * (ridge * self.scale**0.5 / sizes[:, None]),
            0,
        )
        if not np.isfinite(rows).all():
            raise DivergedError
        heaviest_first = np.argsort(-(np.abs(rows[:, : len(sizes)]) @ sizes))
        return np.asarray(np.linalg.qr(rows[heaviest_first], "r"))

    @cached_property
    def triangles(self) -> list[Array]:
        return [self.triangle(one.rows) for one in self.sweeps]

    def shared(self, triangles: Sequence[Array]) -> Array:
        """Their rows on the parameters, with the first states at their best."""
        own = [one[self.d :, self.d :] for one in triangles]
        return np.asarray(np.linalg.qr(np.concatenate(own), "r") if own[1:] else own[0])

    @cached_property
    def information(self) -> Array:
        return self.shared(self.triangles)

    @cached_property
    def logdet(self) -> float:
        """Of the information on the curves, given the parameters."""
        own = (np.log(np.diag(one)[: self.d] ** 2).sum() for one in self.triangles)
        return float(sum(own) + sum(one.logdet for one in self.sweeps))

    def roots(self, ridge: float = RIDGE, shared: Array | None = None) -> list[Array]:
        """For each experiment, one of the covariance of its first state and the parameters."""
        own = [self.triangle(one.rows, ridge) for one in self.sweeps]
        rows = np.pad(
            (self.shared(own) if shared is None else shared)[:-1, :-1], ((0, 0), (self.d, 0))
        )
        return [np.linalg.inv(np.append(one[: self.d, :-1], rows, axis=0)) for one in own]

    def _change_of_parameters(self, free: Any, damping: float) -> Array:
        """Within their bounds, and by less than their sizes: at 0 one can switch others off."""
        change, rows = np.zeros(len(free)), self.information
        if not free.any():
            return change
        reach = np.fmax(np.abs(self.parameters), self.sizes[self.d :] / 2)
        low, high = np.clip((self.bounds.T - self.parameters) / reach, -0.8, 0.8)[:, free]
        # Undamped, a direction that the data leave open would follow the path's defects.
        held = damping * self.scale**0.5 * np.eye(len(low))
        rows, side = np.r_[(rows[:, :-1] * reach)[:, free], held], np.r_[-rows[:, -1], 0 * low]
        found = np.linalg.lstsq(rows, side)[0]
        if ((found < low) | (found > high)).any():
            size = np.abs(rows).max()
            found = scipy.optimize.lsq_linear(rows / size, side / size, (low, high), "bvls").x
        change[free] = found * reach[free]
        return change

    def stepped(self, change: Array) -> tuple["Guess", Array]:
        """The linear model's minimiser for this change of the parameters, and its penalties."""
        paths, residuals, given, d = [], [], np.append(change, 1), self.d
        for path, sweep, rows in zip(self.paths, self.sweeps, self.triangles, strict=True):
            first = -np.linalg.solve(rows[:d, :d], rows[:d, d:] @ given)
            states, slopes, left = sweep.change(np.append(first, given))
            paths.append(path.moved(states, slopes))
            residuals.append(left)
        return replace(self, paths=paths, parameters=self.parameters + change), self.squares(
            residuals
        )

    def toward(self, other: "Guess", share: float) -> "Guess":
        paths = [
            own.moved(share * (one.states - own.states), share * (one.slopes - own.slopes))
            for own, one in zip(self.paths, other.paths, strict=True)
        ]
        parameters = self.parameters + share * (other.parameters - self.parameters)
        return replace(self, paths=paths, parameters=parameters)

    def mended(self) -> "Guess":
        """One whole step with the parameters held. It meets the constraints and joins the path."""
        whole = self.stepped(0 * self.parameters)[0]
        shorter = (self.toward(whole, share) for share in 3.0 ** -np.arange(1, 6))
        return next((one for one in chain([whole], shorter) if one.is_finite), self)

    def _trials(self, whole: "Guess") -> Iterator[tuple[float, "Guess"]]:
        """Ever shorter shares of a step, each as it is and then brought back to the equations."""
        for share in 3.0 ** -np.arange(9):
            yield share, (trial := whole if share == 1 else self.toward(whole, share))
            if share > 0.01 and np.isinf(self.lams).any():
                with suppress(DivergedError):
                    yield share, trial.mended()

    def converged(
        self, tolerance: float, held: Collection[int] = (), most: int = 100
    ) -> tuple["Guess", bool]:
        """And whether the gain that was left fell below this share of the criterion."""
        past: list[tuple[float, Array]] = []
        guess, free = self, ~np.isin(np.arange(len(self.parameters)), list(held))
        for _ in range(most):
            defect = guess.units @ guess.penalties.sum(axis=0) if np.isinf(guess.lams).any() else 0
            damping = min(max(tolerance, defect / guess.scale) ** 0.5 / 10, 0.01) + RIDGE
            whole, expected = guess.stepped(guess._change_of_parameters(free, damping))
            merit = _Merit(guess.prices, expected.sum(axis=0))
            past = [*past[1 - _MEMORY :], (guess.sse, guess.penalties.sum(axis=0))]
            now, least = merit(*past[-1]), merit(whole.sse, merit.expected)
            gain, enough = now - least, tolerance * least + guess.rounding
            if not np.isfinite(gain):
                raise DivergedError
            if gain <= enough:
                close = merit(whole.sse, whole.penalties.sum(axis=0)) <= now + enough
                return whole if close else guess, True
            # A full step bends off the equations, and the next mends that; so it may lose a little.
            worst = max(merit(*one) for one in past)
            for share, trial in guess._trials(whole):
                if merit(trial.sse, trial.penalties.sum(axis=0)) <= worst - share * gain / 10:
                    break
            else:
                return guess, gain <= 1e-6 * least + 1e4 * guess.rounding
            guess = trial
        return guess, gain <= 1e-6 * least


@dataclass(frozen=True)
class _Merit:
    """The criterion; but beyond twice its `expected` norm, an equation's residual counts only
    linearly. At λ = ∞ that is an exact penalty, of twice the multiplier."""

    prices: Array
    expected: Array

    def __call__(self, sse: float, penalties: Array) -> float:
        knee, norms = 2 * np.sqrt(self.expected), np.sqrt(penalties)
        with np.errstate(all="ignore"):
            return float(
                sse + self.prices @ np.where(norms <= knee, penalties, knee * (2 * norms - knee))
            )
