"""A finished fit of a system: its variance, what it leaves open, and its parameters' limits."""

from dataclasses import dataclass, field

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.estimation.odes.choice import Found
from lfda.estimation.odes.diagnosis import lag_one, leverages
from lfda.estimation.odes.newton import RIDGE, DivergedError, Guess
from lfda.estimation.odes.tuning import Tuner
from lfda.lazy import cached_property

_QUADRATIC = 0.01
"""A parameter that is known to this share of itself has symmetric limits."""
_MOST_TRIALS = 12


@dataclass(frozen=True, eq=False)
class Run:
    guess: Guess
    tuner: Tuner
    open_ones: list[str]
    """The states and parameters that the data do not determine."""
    swaps: list[tuple[str, str]]
    correlation: float
    """Of residuals that the equations, held exactly, leave correlated. Limits allow for it."""
    neighbours: list[tuple[Array, Array]] = field(default_factory=list)

    @classmethod
    def of(cls, found: Found, open_noise: bool) -> "Run":
        guess, (lag, pairs) = found.guess, lag_one(found.guess)
        for one, misfit in zip(guess.experiments, guess.misfits, strict=True):
            sizes = np.abs(one.seen.rows) @ guess.sizes[: guess.d] + np.abs(one.seen.y)
            if (np.abs(misfit) > 1e-6 * sizes)[~one.is_data].any():
                raise DataError(
                    "the ", Option("constraints"), " contradict one another, or the equations"
                )
        clear = open_noise and np.isinf(guess.lams).all() and lag > 2.5 / np.sqrt(pairs)
        lag = min(lag + (guess.d + len(guess.parameters)) * (1 + lag) / pairs, 1 - 4 / (pairs + 4))
        return cls(
            guess,
            found.tuner,
            _left_open(found.rigid or guess),
            found.swaps,
            float(lag) if clear else 0.0,
        )

    @property
    def names(self) -> list[str]:
        return self.guess.experiments[0].dynamics.names

    @cached_property
    def leverages(self) -> list[Array]:
        return leverages(self.guess)

    @cached_property
    def spare(self) -> float:
        """The residual df."""
        pairs = zip(self.guess.experiments, self.leverages, strict=True)
        return float(sum((1 - own)[one.is_data].sum() for one, own in pairs))

    @property
    def df(self) -> float:
        return sum(one.n for one in self.guess.experiments) - self.spare

    @cached_property
    def sigma(self) -> float:
        if self.tuner.sigma or self.spare < 1e-6:
            return self.tuner.sigma or np.nan
        return float(np.sqrt(self.guess.sse / self.spare))

    @property
    def inflation(self) -> float:
        return (1 + self.correlation) / (1 - self.correlation)

    @property
    def freedom(self) -> float:
        """For Student's quantile."""
        own = self.tuner.freedom(self.guess) - len(self.names)
        return np.inf if self.tuner.sigma else max(own / self.inflation, 1)

    @cached_property
    def threshold(self) -> float:
        """The rise in deviance at the 95% limits."""
        square = scipy.special.stdtrit(self.freedom, 0.975) ** 2 * self.inflation
        count = self.tuner.freedom(self.guess)
        return float(
            square
            if self.tuner.sigma
            else count * np.log1p(square / max(count - len(self.names), 1))
        )

    @cached_property
    def gauge(self) -> list[int]:
        """The fewest parameters that, if they are held, leave the others determined."""
        guess, held = self.guess, list[int]()
        both = [
            guess.shared([guess.triangle(one.rows, k * RIDGE) for one in guess.sweeps])
            for k in (10, 100)
        ]
        for j in (j for j, name in enumerate(self.names) if name in self.open_ones):
            loose, tight = (_covariance(one, held)[j, j] for one in both)
            held += [j] * bool(loose > 3 * tight)
        return held

    @cached_property
    def covariance(self) -> Array:
        """Of the parameters, as the linearised model has it."""
        return _covariance(self.guess.information, self.gauge) * self.tuner.variance(self.guess)

    def profiled(self, axis: int, value: float, start: Guess) -> tuple[Guess, float]:
        """The best fit with one parameter held, and its rise in deviance; inf if there is none."""
        row, held = (
            self.covariance[axis],
            [axis, *self.gauge * (self.names[axis] not in self.open_ones)],
        )
        change = row / (row[axis] or 1) * (value - start.parameters[axis])
        change = np.clip(start.parameters + change, *start.bounds.T) - start.parameters
        change[axis] = value - start.parameters[axis]
        try:
            with np.errstate(all="ignore"):
                moved = start.stepped(change)[0]
                moved = moved if moved.is_finite else start.changed(parameters=moved.parameters)
                if np.isinf(start.lams).all():
                    found, settled = moved.mended().converged(1e-6, held, most=40)
                else:
                    found, settled = self.tuner.tuned(moved, held), True
                rise = self.tuner.tilted(found) - self.tuner.tilted(self.guess)
        except DivergedError:
            return start, np.inf
        return (found, rise) if settled else (start, np.inf)

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Profile limits at λ = ∞; otherwise from the curvature of the deviance."""
        guess, rigid, found = self.guess, np.isinf(self.guess.lams).all(), {}
        errors = np.sqrt(np.diag(self.covariance))
        if self.names and not rigid:
            with np.errstate(all="ignore"):
                errors = np.fmax(errors, self.tuner.surface(guess).errors())
        reaches = errors * scipy.special.stdtrit(self.freedom, 0.975) * self.inflation**0.5
        for axis, (name, value) in enumerate(zip(self.names, guess.parameters, strict=True)):
            ends = value + reaches[axis] * np.array([-1, 1])
            if name in self.open_ones or np.isnan(self.sigma):
                ends = np.array([-np.inf, np.inf])
            elif rigid and errors[axis] > _QUADRATIC * abs(value) and not guess.meets_the_data:
                ends = np.array([self._limit(axis, end - value) for end in ends])
            low, high = np.clip(ends, *guess.bounds[axis]).tolist()
            found[name] = low, high
        return found

    def _limit(self, axis: int, step: float) -> float:
        """By false position on the root of the rise, which is nearly straight."""
        centre, target, start = self.guess.parameters[axis], np.sqrt(self.threshold), self.guess
        size = max(abs(centre), self.guess.sizes[self.guess.d + axis] / 10)
        edge, inner, outer = self.guess.bounds[axis, int(step > 0)] - centre, (0.0, 0.0), None
        step = float(np.clip(step, -size / 2, size))
        for _ in range(_MOST_TRIALS):
            step = min(step, edge, key=abs)
            found, rise = self.profiled(axis, centre + step, start)
            if rise == np.inf:  # no fit was found, which does not show that there is none
                step = (inner[0] + step) / 2
                continue
            if (root := np.sqrt(min(max(rise, 0), 9 * target**2))) < target:
                if step == edge:
                    break
                start, inner = found, (step, root)
            else:
                outer = step, root
            if abs(root - target) < 0.02 * target:
                return float(centre + step * target / root)
            if outer is None:
                step *= min(1.01 * target / max(root, 1e-9), 3) * (
                    1 if root > 0.9 * target else 1.2
                )
            else:
                step = inner[0] + (outer[0] - inner[0]) * np.clip(
                    (target - inner[1]) / (outer[1] - inner[1]), 0.1, 0.9
                )
        return float(centre + (step if outer else edge))

    @property
    def undetermined(self) -> list[str]:
        """With the parameters that have no limit on a side, or lie at one of their bounds."""
        pairs = zip(self.intervals.items(), self.guess.parameters, strict=True)
        loose = (
            name
            for (name, ends), value in pairs
            if np.isinf(ends).any() or (value in ends and ends[0] < ends[1])
        )
        return sorted({*self.open_ones, *loose})


def _covariance(information: Array, held: list[int]) -> Array:
    free = np.delete(np.eye(len(information) - 1), held, axis=1)
    root = free @ np.linalg.inv(np.linalg.qr(information[:-1, :-1] @ free, "r"))
    return np.asarray(root @ root.T)


def _left_open(guess: Guess) -> list[str]:
    """The names whose variance hangs on the ridge."""
    guess = guess.changed(lams=np.maximum(guess.lams, guess.units))

    def variances(ridge: float) -> Array:
        roots, dynamics, each = guess.roots(ridge), guess.experiments[0].dynamics, []
        for sweep, root, path in zip(guess.sweeps, roots, guess.paths, strict=True):
            times = path.mesh[np.linspace(0, len(path.mesh) - 1, 7).astype(int)]
            each.append(
                [sweep.variances(*sweep.loads(times, j, 0), root).sum() for j in dynamics.firsts]
            )
        return np.append(np.sum(each, axis=0), (roots[0][guess.d :] ** 2).sum(axis=1))

    system, hangs = (
        guess.experiments[0].dynamics.system,
        variances(10 * RIDGE) > 3 * variances(100 * RIDGE),
    )
    hangs[[state for one in guess.experiments for state in one.curves]] = False
    return [
        name for name, own in zip([*system.states, *system.parameters], hangs, strict=True) if own
    ]
