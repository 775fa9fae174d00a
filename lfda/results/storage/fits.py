"""A saved fit is its model, its data and its settings. Loading solves it again, with no search."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lfda.batches import InMemory
from lfda.data.samples import Samples, checked_weights
from lfda.data.sifting import without_copies
from lfda.errors import DataError, LfdaError
from lfda.estimation.mean_curve import MeanCurve, model_of_mean
from lfda.estimation.parts import Part
from lfda.estimation.population.subjects import Subjects
from lfda.files import write_whole
from lfda.model.assembly import Model
from lfda.model.request import Request
from lfda.model.settings import Settings
from lfda.results.fit import Fit
from lfda.results.gathering import Gatherer
from lfda.results.populations import PopulationFit
from lfda.results.storage.archive import Record, packed, unpacked
from lfda.results.storage.data_records import data_record, labels_of, labels_record, samples_of
from lfda.results.storage.estimate_records import asked_of, described, estimates_record, parts_of
from lfda.results.storage.model_records import model_of, model_record
from lfda.results.storage.population_records import population_of, population_record
from lfda.results.storage.system_records import system_fit, system_record
from lfda.results.systems import SystemFit


def as_bytes(fit: Fit) -> bytes:
    model, samples = model_record(fit.model), fit.samples.loaded()
    if fit.samples.lazy and fit.asked.counts_rows and fit.model.merges_copies:  # as each chunk has
        samples = without_copies(samples)
    common = Record(model=model, data=data_record(samples), labels=labels_record(fit.labels))
    if isinstance(fit, SystemFit):
        return packed(Record(common, system=system_record(fit)))
    if isinstance(fit, PopulationFit):
        own = Record(
            population_record(fit.model.population),
            criterion=fit.asked.criterion,
            whole=fit.gatherer.numbers is None,
        )
        return packed(Record(common, population=own))
    return packed(
        Record(
            common,
            estimates=estimates_record(fit.gatherer.parts.map(described), samples.count),
            working=_working_record(fit) if fit.model.loss else None,
            shared_parameters=fit.shares_parameters,
            mean=_mean_record(fit.model.mean.part)
            if isinstance(fit.model.mean, MeanCurve)
            else None,
        )
    )


def _working_record(fit: Fit) -> Record:
    """Under a loss, the data and weights whose fit by squared error is its minimiser."""

    def table(name: str) -> Any:
        def of_part(_: Any, part: Part) -> list[Any]:
            own = part.observed
            return [(own, np.broadcast_to(getattr(own, name), own.y.shape))]

        return np.asarray(fit.gatherer.by_row(of_part, 0.0))

    return Record(y=table("y"), w=table("weights"))


def _mean_record(part: Part) -> Record:
    if isinstance(part, Subjects):
        return Record(population=population_record(part.population))
    observed = part.observed
    samples = Samples.of(observed.times[:, 0], observed.y[:, 0], observed.w, 0, None, False)
    estimates = estimates_record([described(part)], 1)
    return Record(model=model_record(part.model), data=data_record(samples), estimates=estimates)


def save(fit: Fit, path: str | PathLike[str]) -> None:
    write_whole(Path(path), as_bytes(fit))


def load(path: str | PathLike[str]) -> Fit:
    """The fit that `Fit.save` wrote, from this version of lfda or an earlier one. The file holds no
    pickle, and nothing in it is run. One that is damaged, or from a later version, is refused."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        return _fit_of(unpacked(content))
    except LfdaError as error:
        raise DataError(f"Cannot load {path}: ", *error.parts) from None
    except ImportError as error:
        raise DataError(f"Cannot load {path}: its labels need {error.name}; install that") from None
    except Exception as error:  # damage can take any form
        raise DataError(f"Cannot load {path}: it is damaged ({error!r:.100})") from error


def _fit_of(document: dict[str, Any]) -> Fit:
    if "system" in document:
        labels = labels_of(document["labels"], samples_of(document["data"]))
        return system_fit(document["system"], model_of(document["model"], None), labels)
    if "population" in document:
        return _population_of(document)
    model, samples, parts = _solved(document)
    asked = asked_of(document["estimates"], model, bool(document["shared_parameters"]))
    gatherer = Gatherer(InMemory(parts, samples.y.size, None), samples)
    return Fit(gatherer, labels_of(document["labels"], samples), model, asked)


def _population_of(document: dict[str, Any]) -> Fit:
    samples, record = samples_of(document["data"]), document["population"]
    plain = model_of(document["model"], samples.by_row.get("covariates"))
    model, labels = population_of(record, plain), labels_of(document["labels"], samples)
    asked = Settings.given(model.population.lam, str(record["criterion"]))
    fit = PopulationFit.predicting(Request(labels, model, asked), model)
    return fit if record["whole"] else fit.only(fit.gatherer.origins, not samples.curve_shape)


def _mean_of(record: dict[str, Any], model: Model) -> Part:
    if "population" in record:
        return Subjects.mean(population_of(record["population"], model_of_mean(model)))
    (mean,) = _solved(record)[2]
    return mean


def _solved(record: dict[str, Any]) -> tuple[Model, Samples, list[Part]]:
    samples = samples_of(record["data"])
    model = model_of(record["model"], samples.by_row.get("covariates"))
    if any(term.toward_mean for term in model.terms):
        model = replace(model, mean=MeanCurve(_mean_of(record["mean"], model)))
    solved = samples
    if model.loss:
        y, w = (np.reshape(record["working"][name], samples.y.shape) for name in "yw")
        solved = replace(
            samples, y=np.asarray_chkfinite(y, float), w=checked_weights(w), own_weights=True
        )
    parts = list(parts_of(record["estimates"], model, solved))
    if not sum(part.fitted.size for part in parts):  # which also shows now if they can be solved
        raise ValueError("no curve is fitted")
    return model, samples, parts
