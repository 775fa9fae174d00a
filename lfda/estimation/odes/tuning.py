"""The likelihood of a system's parameters, λ and weights, and its maximum at a finite λ.

As for one operator, it is that of the contrasts which the first states leave. So at λ = ∞ it is
least squares, and at a finite λ an equation gains nothing by being written on a smaller scale.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.estimation.descent import curvature
from lfda.estimation.odes.meshing import finished
from lfda.estimation.odes.newton import DivergedError, Guess

LOOSEST, TIGHTEST = 1e-8, 1e13
"""The range in which λ is sought, in an equation's units."""
_ROUNDS, _REACH, _FOR_NOISE = 12, 4, 3


@dataclass(frozen=True)
class Tuner:
    """`equations` have a λ to choose, and `states` a weight."""

    sigma: float | None
    equations: list[int]
    states: list[int]

    def freedom(self, guess: Guess) -> int:
        """The number of contrasts."""
        own = (one.n - max(guess.d - (len(one.states) - one.n), 0) for one in guess.experiments)
        return max(sum(own), 1)

    def variance(self, guess: Guess) -> float:
        if self.sigma:
            return self.sigma**2
        squares = guess.information[:, -1] @ guess.information[:, -1]
        return float(squares / max(self.freedom(guess) - len(guess.parameters), 1))

    def deviance(self, guess: Guess, rigid: float | None = None, free: bool = False) -> float:
        """Of the model as it is linearised; with the parameters at their best, if they are `free`.
        `rigid` is its `logdet` at λ = ∞."""
        left = guess.information[-1 if free else 0 :, -1]
        squares = left @ left + guess.rounding
        value = squares / self.sigma**2 if self.sigma else self.freedom(guess) * np.log(squares)
        if np.isfinite(guess.lams).any():
            value += guess.logdet - (rigid_logdet(guess) if rigid is None else rigid)
        # The contrasts' density in the data's own units; the first states take equal shares.
        counts = sum(
            np.bincount(one.states[one.is_data], minlength=len(guess.weights))
            for one in guess.experiments
        )
        return float(value - counts @ np.log(guess.weights) * self.freedom(guess) / np.sum(counts))

    def tilted(self, guess: Guess, rigid: float | None = None) -> float:
        """With a prior against σ = 0, as a small λ can mimic noise at no cost in deviance."""
        left, chosen = guess.information[:, -1], np.isfinite(guess.lams[self.equations]).any()
        tilt = _FOR_NOISE * np.log(left @ left + guess.rounding) * (chosen and not self.sigma)
        return float(self.deviance(guess, rigid) - tilt)

    def scanned(self, guess: Guess) -> tuple[float, Array]:
        """The least deviance where the free λ are one multiple of their units, and those λ."""
        rigid, free = rigid_logdet(guess), np.isin(range(len(guess.lams)), self.equations)
        each = [np.where(free, 10.0**power * guess.units, guess.lams) for power in range(-4, 8)]
        values = [self.deviance(guess.changed(lams=lams), rigid, free=True) for lams in each]
        return min(values), each[np.argmin(values)]

    def surface(self, guess: Guess, held: Collection[int] = ()) -> "Surface":
        return Surface(self, guess, [j for j in range(len(guess.parameters)) if j not in held])

    def tuned(self, guess: Guess, held: Collection[int] = ()) -> Guess:
        """Each round minimises the deviance about the present curves, and then moves those."""
        every, linear = range(len(guess.parameters)), guess.experiments[0].dynamics.system.is_linear
        guess, share = finished(guess, every), 1.0
        value = self.tilted(guess)
        for _ in range(_ROUNDS):
            surface = self.surface(guess, held)
            if not surface.size:
                break
            limits = (
                surface.limits
                * np.where(
                    np.arange(surface.size) < len(surface.free), share * (5 if linear else 1), share
                )[:, None]
            )
            found = scipy.optimize.minimize(
                surface, np.zeros(surface.size), method="L-BFGS-B", bounds=limits,
                options={"eps": 1e-5, "ftol": 1e-12, "gtol": 3e-3, "maxiter": 25},
            )  # fmt: skip
            try:
                trial = finished(surface.at(found.x).mended(), every)
                gain = value - self.tilted(trial)
            except DivergedError:
                gain = -np.inf
            if gain > 0:
                guess, value = trial, value - gain
            if -found.fun < 0.01 or abs(gain) < 0.01:
                break
            share /= 1 if gain > 0 else 4
        return guess


class Surface:
    """The deviance about a guess, less its own. A point holds the `free` parameters in units of
    their errors, and then changes of ln λ and of the ln weights."""

    def __init__(self, tuner: Tuner, guess: Guess, free: list[int]) -> None:
        self.tuner, self.guess, self.free = tuner, guess, free
        self.equations = [j for j in tuner.equations if guess.lams[j] < np.inf]
        self.size = len(free) + len(self.equations) + len(tuner.states)
        sizes = np.fmax(guess.sizes[guess.d :], np.abs(guess.parameters))[free]
        rows = guess.information[:, free] / np.sqrt(tuner.variance(guess) + guess.rounding)
        self.root = np.linalg.inv(np.linalg.qr(np.append(rows, np.diag(4 / sizes), axis=0), "r"))
        self._known: dict[bytes, tuple[Guess, float]] = {}
        self._own = 0.0
        self._own = self(np.zeros(self.size))

    @property
    def limits(self) -> Array:
        limits = np.tile([-_REACH, _REACH], (self.size, 1)) * 1.0
        ratios = (self.guess.units / self.guess.prices)[self.equations, None] * [LOOSEST, TIGHTEST]
        own = slice(len(self.free), len(self.free) + len(self.equations))
        limits[own] = np.clip(np.log(ratios), [-2 * _REACH, 0], [0, 2 * _REACH])
        return limits

    def _rigid(self, point: Array) -> tuple[Guess, float]:
        """With the point's parameters and weights."""
        guess, (moves, _, logs) = self.guess, self._split(point)
        if (key := moves.tobytes() + logs.tobytes()) not in self._known:
            parameters, weights = guess.parameters.copy(), guess.weights.copy()
            parameters[self.free] += self.root @ moves
            weights[self.tuner.states] *= np.exp(logs)
            other = guess.changed(parameters=np.clip(parameters, *guess.bounds.T), weights=weights)
            self._known = dict(list(self._known.items())[-self.size :])
            self._known[key] = other, rigid_logdet(other)
        return self._known[key]

    def _split(self, point: Array) -> list[Array]:
        return np.split(point, np.cumsum([len(self.free), len(self.equations)]))

    def at(self, point: Array) -> Guess:
        lams = self.guess.lams.copy()
        lams[self.equations] *= np.exp(self._split(point)[1])
        return self._rigid(point)[0].changed(lams=lams)

    def __call__(self, point: Array) -> float:
        try:
            return self.tuner.tilted(self.at(point), self._rigid(point)[1]) - self._own
        except DivergedError:
            return 1e6

    def errors(self) -> Array:
        """Of the free parameters, from the curvature."""
        _, hessian = curvature(self, np.eye(self.size) / 2)
        sizes, axes = np.linalg.eigh(2 * hessian)
        root = self.root @ axes[: len(self.free)] / np.sqrt(np.fmax(sizes, 0.02))
        return np.asarray(np.linalg.norm(root, axis=1))


def rigid_logdet(guess: Guess) -> float:
    return guess.changed(lams=guess.lams + np.inf).logdet
