"""The fit of one observed state as a `Part`, through which all the states can be read."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from lfda.batches import InMemory
from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.errors import DataError, blame
from lfda.estimation.lam_search import Choice
from lfda.estimation.odes.beyond import continued
from lfda.estimation.odes.choice import Wishes, fitted
from lfda.estimation.odes.runs import Run
from lfda.estimation.parts import GivenPart, Part
from lfda.lazy import cached_property
from lfda.model.experiments import Experiment
from lfda.model.settings import Settings
from lfda.model.system_request import SystemModel, SystemRequest
from lfda.quadrature import within
from lfda.solvers.statespace.paths import Path

_DIED = 1e-13


@dataclass(frozen=True, eq=False)
class _States:
    """See `contract.Solution`. A term is a state, and the whole curve is the observed one."""

    run: Run
    number: int
    state: int
    _widest: list[Path] = field(default_factory=list)

    @property
    def experiment(self) -> Experiment:
        return self.run.guess.experiments[self.number]

    def path(self, t: Array) -> Path:
        """One that reaches these times."""
        for path in (self.run.guess.paths[self.number], *self._widest):
            start, end = t.min(initial=path.mesh[0]), t.max(initial=path.mesh[-1])
            if (start, end) == (path.mesh[0], path.mesh[-1]):
                return path
        self._widest[:] = [
            path := continued(self.experiment, path, self.run.guess.parameters, start, end)
        ]
        return path

    def __call__(self, t: Array, nu: int, term: int | None = None) -> Array:
        state, dynamics = self.state if term is None else term, self.experiment.dynamics
        entry, beyond = dynamics.entry(state, nu)
        values = self.path(t)(t.ravel(), beyond)[:, entry, None]
        return values + (np.nan if dynamics.system.states[state] in self.run.open_ones else 0)

    def residuals(self, t: Array) -> Array:
        """A column for each equation."""
        path, own = self.path(t), self.experiment
        table = own.jacobian(t, path(t, 0), path(t, 1), self.run.guess.parameters)
        return np.where(np.isinf(self.run.guess.lams), 0, table[:, own.dynamics.tops, -1])

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        path = self.path(np.array([start, end]))
        return within(path.mesh, start, end), path.stages // 2 + 1

    @property
    def fitted(self) -> Array:
        return self(self.experiment.seen.t[self.experiment.states == self.state], 0)

    @property
    def penalties(self) -> dict[int, Array]:
        guess = self.run.guess
        return dict(
            enumerate(np.where(np.isinf(guess.lams), 0, guess.penalties[self.number])[:, None])
        )


@dataclass(frozen=True, eq=False)
class Course(GivenPart):
    """Of one `state` in experiment `number` of a run."""

    run: Run = field(kw_only=True)
    number: int = field(kw_only=True)
    state: int = field(kw_only=True)

    @classmethod
    def of(
        cls, model: SystemModel, observed: Observations, run: Run, number: int, state: int
    ) -> "Course":
        estimate: Any = run  # it has the limits of one
        guess = run.guess
        settings = replace(
            Settings.given(1.0), ratios=guess.lams[:, None], parameters=guess.parameters[:, None]
        )
        return cls(
            model,
            observed,
            settings,
            Choice.given(np.ones(1)),
            estimate,
            run=run,
            number=number,
            state=state,
        )

    @cached_property
    def solution(self) -> Any:
        return _States(self.run, self.number, self.state)

    def sharper(self, factor: float) -> Part:
        return self

    @cached_property
    def slack(self) -> Array:
        own = self.solution.experiment.states == self.state
        return np.asarray(np.maximum(1 - self.run.leverages[self.number][own, None], 0))

    @property
    def sigma(self) -> Array:
        return np.asarray(self.run.sigma / np.sqrt(self.run.guess.weights[[self.state]]))

    def finite(self, end: float, term: int | None) -> float:
        """A time by which the curve has died away."""
        if np.isfinite(end):
            return end
        mesh = self.run.guess.paths[self.number].mesh
        size, edge = np.abs(self(mesh, 0, term)).max(), mesh[0 if end < 0 else -1]
        for reach in np.sign(end) * np.ptp(mesh) * 4.0 ** np.arange(6):
            if (
                not np.abs(self(edge + reach * np.linspace(0.7, 1, 11), 0, term)).max()
                > _DIED * size
            ):
                return float(edge + reach)
        raise DataError("this curve does not die away, so its integral to infinity has no value")


def courses(given: SystemRequest, run: Run) -> Iterator[Course]:
    for number, experiment in enumerate(run.guess.experiments):
        for state, curve in experiment.curves.items():
            yield Course.of(given.model, given.curves[curve], run, number, state)


def runs(given: SystemRequest) -> list[Run]:
    """One for all the experiments if they are pooled, and otherwise one for each."""
    groups = [given.experiments] if given.pooled else [[one] for one in given.experiments]
    return InMemory(groups, progress=given.request.progress).map(partial(_run, given), "Fitting")


def _run(given: SystemRequest, experiments: list[Experiment]) -> Run:
    dynamics, n = experiments[0].dynamics, sum(len(one.states) for one in experiments)
    wishes = Wishes(given.lams, given.own_noise, given.model.sigma[0] or None, given.bounds)
    try:
        if dynamics.names and n <= (count := dynamics.d * len(experiments) + len(dynamics.names)):
            raise DataError(f"{count} parameters and first values need more than {n} points")
        return Run.of(fitted(experiments, wishes), given.model.noise == "auto")
    except DataError as error:
        blame(error, [curve for one in experiments for curve in one.curves.values()])
        raise
