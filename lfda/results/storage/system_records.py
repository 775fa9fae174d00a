"""The fit of a system as a record, and back. It holds the curves, so loading runs no search."""

from typing import Any

import numpy as np

from lfda.batches import InMemory
from lfda.data.labels import Labels
from lfda.errors import DataError
from lfda.estimation.odes.courses import Course
from lfda.estimation.odes.newton import Guess
from lfda.estimation.odes.runs import Run
from lfda.estimation.odes.tuning import Tuner
from lfda.estimation.parts import Part
from lfda.model.assembly import Model
from lfda.model.driving import Input, Lines
from lfda.model.dynamics import Dynamics, dynamics_of
from lfda.model.experiments import Experiment
from lfda.model.settings import Settings
from lfda.model.system_request import SystemModel
from lfda.operators.expressions import vanishes
from lfda.operators.system import System
from lfda.results.gathering import Gatherer
from lfda.results.storage.archive import Record
from lfda.results.systems import SystemFit
from lfda.solvers.statespace.linearised import Seen
from lfda.solvers.statespace.paths import Path

_OF_A_GUESS = ("parameters", "weights", "lams", "sizes", "bounds")
_OF_A_PATH = ("mesh", "states", "slopes")


def system_record(fit: SystemFit) -> Record:
    system, runs, parts = fit.model.system, fit.runs, list[Any](fit.parts)
    if any(
        vanishes(again - own) is False
        for again, own in zip(System(system.equations()).residuals, system.residuals, strict=True)
    ):
        raise DataError(f"{system:.6} cannot be stored, as its text would mean something else")
    curves = [
        [part.observed.curves[0], runs.index(part.run), part.number, part.state] for part in parts
    ]
    return Record(
        equations=system.equations(),
        observed=list(fit.model.observed),
        criterion=fit.asked.criterion,
        curves=np.array(curves),
        runs=list(map(_run_record, runs)),
    )


def _run_record(run: Run) -> Record:
    guess = run.guess
    return Record(
        {name: getattr(guess, name) for name in _OF_A_GUESS},
        rate=float(guess.rate),
        experiments=list(map(_experiment_record, guess.experiments, guess.paths)),
        chosen_lams=run.tuner.equations,
        chosen_weights=run.tuner.states,
        undetermined=run.open_ones,
        swaps=list(map(list, run.swaps)),
        correlation=run.correlation,
    )


def _experiment_record(experiment: Experiment, path: Path) -> Record:
    lines = [one.function for one in experiment.inputs if isinstance(one.function, Lines)]
    if len(lines) < len(experiment.inputs):
        raise DataError("an input that is a function or a fit cannot be stored; give its values")
    return Record(
        experiment.seen._asdict() | {name: getattr(path, name) for name in _OF_A_PATH},
        observes=experiment.states,
        inputs=[np.array([one.t, one.values]) for one in lines],
    )


def system_fit(record: dict[str, Any], plain: Model, labels: Labels) -> SystemFit:
    model = SystemModel.of(System(list(map(str, record["equations"]))), record["observed"], plain)
    runs = [
        _run_of(one, dynamics_of(model.system), plain.sigma[0] or None) for one in record["runs"]
    ]
    data = {int(one.curves[0]): one for batch in labels.samples.batches() for one in batch.singly()}
    parts: list[Part] = [
        Course.of(model, data[curve], runs[run], number, state)
        for curve, run, number, state in record["curves"].tolist()
    ]
    if not sum(part.residuals.size for part in parts):  # which also shows now if they agree
        raise ValueError("no curve is fitted")
    asked = Settings.given(1.0, str(record["criterion"]))
    return SystemFit(Gatherer(InMemory(parts), labels.samples), labels, model, asked)


def _run_of(record: dict[str, Any], dynamics: Dynamics, sigma: float | None) -> Run:
    experiments, paths = [], []
    for one in record["experiments"]:
        paths.append(path := Path(*(np.asarray_chkfinite(one[name], float) for name in _OF_A_PATH)))
        seen, states = (
            Seen(*(np.asarray_chkfinite(one[name], float) for name in Seen._fields)),
            one["observes"],
        )
        if (
            (np.diff(seen.t) < 0).any()
            or (path.widths <= 0).any()
            or not np.isin(seen.t, path.mesh).all()
        ):
            raise ValueError("the times are out of order")
        inputs = [Input(Lines(*own), own[0]) for own in one["inputs"]]
        curves = dict.fromkeys(np.unique(states[states >= 0]).tolist(), 0)
        experiments.append(
            Experiment(dynamics, seen, states, inputs, (path.mesh[0], path.mesh[-1]), curves)
        )
    arrays: dict[str, Any] = {name: np.asarray(record[name], float) for name in _OF_A_GUESS}
    guess = Guess(experiments, paths, rate=float(record["rate"]), **arrays)
    tuner = Tuner(sigma, list(record["chosen_lams"]), list(record["chosen_weights"]))
    return Run(
        guess,
        tuner,
        list(record["undetermined"]),
        [(a, b) for a, b in record["swaps"]],
        float(record["correlation"]),
    )
