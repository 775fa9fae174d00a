"""Meshes on which the polynomials are as good as the exact curves."""

from collections.abc import Collection

import numpy as np

from lfda.data.values import Array
from lfda.estimation.odes.newton import DivergedError, Guess
from lfda.model.experiments import Experiment
from lfda.quadrature import subdivide
from lfda.solvers.statespace.linearised import Linearised
from lfda.solvers.statespace.paths import Path

LONGEST, _TOLERANCE, _NONLINEAR = 0.5, 3e-8, 30
"""A step in time constants, and its last term in the state's size; which a nonlinear system may
exceed so many times. Errors at the mesh itself are about the square of that."""
_MOST_FOR_RATES = 5000
"""Steps beside the data's. Past these, a stiff system is divided only where its curves bend."""
_SETTLED = 1e-13


def _rates(linear: Linearised) -> Array:
    middle, d = linear.jacobian[:, linear.path.stages // 2], linear.d
    try:
        roots = np.linalg.eigvals(np.linalg.solve(middle[..., :d], middle[..., d : 2 * d]))
    except np.linalg.LinAlgError:
        raise DivergedError from None
    return np.asarray(np.abs(roots).max(axis=1))


def refined(guess: Guess, tolerance: float, longest: float, most: int = _MOST_FOR_RATES) -> Guess:
    """Itself, if its meshes will do."""
    if not guess.is_finite:
        raise DivergedError
    paths = []
    for experiment, path, linear in zip(guess.experiments, guess.paths, guess.linear, strict=True):
        sizes = np.fmax(guess.sizes[: guess.d], np.ptp(path.states, axis=0) / 3)
        excess = (path.errors() / sizes).max(axis=1) / tolerance
        by_rate = _rates(linear) * path.widths / longest
        spare = max(most + experiment.n - len(excess), 0) / by_rate.sum().clip(1)
        by_error = np.where(excess > 1, 1.2 * excess ** (1 / path.stages), 1).clip(1, 4)
        counts = np.ceil(np.fmax(by_error, np.where(by_rate > 1, 1.2 * by_rate, 1) * min(spare, 1)))
        counts[path.widths < 1e-9 * np.ptp(path.mesh)] = 1
        if counts.sum() > 10 * most + 4 * experiment.n:
            raise DivergedError
        mesh = np.union1d(path.mesh, subdivide(path.mesh, counts))
        paths.append(path if len(mesh) == len(path.mesh) else Path.of(path, mesh, path.stages))
    return guess if paths == list(guess.paths) else guess.changed(paths=paths).mended()


def with_all_data(guess: Guess, experiments: list[Experiment]) -> Guess:
    """Of a guess from a search, with the stages that a final fit has."""
    stages = max(min(2 * guess.d + 2, 8), 6, 2 * max(experiments[0].dynamics.system.orders))
    pairs = zip(experiments, guess.paths, strict=True)
    paths = [
        Path.of(path, np.union1d(path.mesh, one.breaks(one.domain)), stages) for one, path in pairs
    ]
    return guess.changed(experiments=experiments, paths=paths).mended()


def finished(guess: Guess, held: Collection[int] = ()) -> Guess:
    """Converged, on meshes that need no more steps."""
    ease = 1 if guess.experiments[0].dynamics.system.is_linear else _NONLINEAR
    for _ in range(30):
        guess = refined(guess, _TOLERANCE * ease, LONGEST * ease**0.25)
        guess, settled = guess.converged(_SETTLED * ease**2, held)
        if not settled:
            break
        if (finer := refined(guess, 3 * _TOLERANCE * ease, 1.5 * LONGEST * ease**0.25)) is guess:
            return guess
        guess = finer
    raise DivergedError
