"""The errors of a system's states, with its parameters and first states allowed for."""

from typing import Any

import numpy as np

from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.estimation.odes.courses import Course
from lfda.estimation.odes.meshing import LONGEST, refined
from lfda.estimation.odes.newton import Guess
from lfda.results.uncertainty import Errors, largest_error
from lfda.results.views import Points, Target, View
from lfda.solvers.probes import Probe
from lfda.solvers.statespace.paths import Path

_MOST_AT_ONCE, _STEP, _SHORT = 200, 1e-3, 1e-4


def of_states(errors: Errors, view: View, target: Target, part: Course, fresh: Any) -> Array:
    """See `variances.of_target`. `fresh` times σ² is added."""
    if errors.cov is not None:
        raise DataError(Option("cov="), " is not for a system")
    run, (readings, _) = part.run, target.readings(view, part)
    sampling, freedom = errors.kind == "sampling" and not errors.of_the_truth, np.array(run.freedom)
    if isinstance(target, Points):
        variances = _Reader(part, readings.local, False).of_kind(sampling)
    else:
        variances = np.diag(
            readings.covariance(lambda one: _Reader(part, one, True).of_kind(sampling))
        )
    factor = errors.factor(freedom)
    if errors.simultaneous and errors.fresh:
        factor = errors.factor_for_all(target.size, freedom)
    elif errors.simultaneous and isinstance(target, Points):
        t = np.unique(target.t)
        few = Points(t[:: len(t) // _MOST_AT_ONCE + 1]).readings(view, part)[0].local
        covariance = _Reader(part, few, True).of_kind(sampling)
        factor = np.fmax(factor, largest_error(covariance, run.freedom, errors.level))
    variances = variances[:, None] * run.sigma**2 * run.inflation + fresh * part.sigma**2
    return np.append(variances, [[factor]], axis=0)


class _Reader:
    """Variances of a probe for σ = 1; or, if they are wanted `together`, its covariance."""

    def __init__(self, part: Course, probe: Probe, together: bool) -> None:
        self.part, self.probe, self.together = part, probe, together
        experiment, path = part.solution.experiment, part.solution.path(probe.t)
        self.kinds: list[tuple[Any, ...]] = [
            (chosen, *experiment.dynamics.entry(part.state if term is None else term, nu))
            for chosen, nu, term in probe.kinds()
        ]
        # At a node the variance is exact, but a very short step would spoil a derivative's.
        mesh = np.union1d(path.mesh, probe.t)
        spoilt = mesh[:-1][np.diff(mesh) < _SHORT * np.ptp(mesh) / len(mesh)]
        plain = np.concatenate([path.mesh, *(probe.t[own] for own, _, nu in self.kinds if not nu)])
        mesh, whole = np.union1d(np.setdiff1d(mesh, spoilt), plain), part.run.guess
        self.guess = whole.changed(
            experiments=[experiment], paths=[Path.of(path, mesh, path.stages)]
        )
        if path is not whole.paths[part.number] and np.isfinite(whole.lams).any():
            self.guess = refined(self.guess, np.inf, LONGEST)

    def _posterior(self, guess: Guess, white: bool) -> Array:
        (sweep,), probe, whole = guess.sweeps, self.probe, self.part.run.guess
        root = guess.roots(shared=whole.information if whole.paths[1:] else None)[0]
        slots, loads = (
            np.empty(len(probe.t), np.intp),
            np.empty((len(probe.t), len(root) + guess.d)),
        )
        for chosen, entry, nu in self.kinds:
            slots[chosen], loads[chosen] = sweep.loads(probe.t[chosen], entry, nu, white or not nu)
        loads *= probe.weight[:, None]
        if self.together:
            return sweep.covariance(slots, loads, root, probe.owner)
        places, sums = np.zeros(probe.count, np.intp), np.zeros((probe.count, loads.shape[1]))
        places[probe.owner] = slots
        np.add.at(sums, probe.owner, loads)
        return sweep.variances(places, sums, root)

    def of_kind(self, sampling: bool) -> Array:
        """The sampling variance is v + dv/d(ln λ), with v the posterior's. From an equation's own
        order up v is infinite, so there it has only the sampling part of that equation's noise."""
        guess, rough = self.guess, any(nu for *_, nu in self.kinds)
        if np.isinf(guess.lams).all() or not (sampling or rough):
            return self._posterior(guess, True)
        lower, upper = (guess.changed(lams=guess.prices * np.exp(step)) for step in (-_STEP, _STEP))

        def of_errors(white: bool) -> Array:
            low, high = self._posterior(lower, white), self._posterior(upper, white)
            return np.asarray((high * np.exp(_STEP) - low * np.exp(-_STEP)) / (2 * np.sinh(_STEP)))

        return of_errors(True) + (
            0 if sampling else self._posterior(guess, False) - of_errors(False)
        )
