"""What was learned of a population as a record, and back."""

from typing import Any

import numpy as np

from lfda.estimation.population.eigenmodes import Modes
from lfda.estimation.population.mixed import Mean
from lfda.estimation.population.sampled import MOST_BREAKS
from lfda.estimation.population.subjects import Columns, Population, PopulationModel
from lfda.model.assembly import Model
from lfda.quadrature import gauss_on
from lfda.results.storage.archive import Record
from lfda.solvers.stand_ins import spline_span

_NUMBERS = ("sigma", "freedom", "subjects", "lam", "df")


def population_record(found: Population) -> Record:
    """The modes are kept by their values, as their signs could differ on another machine."""
    modes, basis = found.columns.modes, found.columns.modes.span.basis
    breaks, degree = basis.resolution()
    nodes = np.add(*gauss_on(breaks, 3)[:2])
    return Record(
        {name: float(getattr(found, name)) for name in _NUMBERS},
        breaks=breaks,
        order=degree + 1,
        nodes=nodes,
        modes=modes(nodes, 0),
        roughness=modes.roughness,
        mean=found.mean.coefficients,
        mean_root=found.mean.root,
        root=found.root,
        doubts=found.doubts,
    )


def population_of(record: dict[str, Any], model: Model) -> PopulationModel:
    names = ["breaks", "nodes", "modes", "roughness", "mean", "mean_root", "root", "doubts"]
    breaks, nodes, values, roughness, mean, mean_root, root, doubts = (
        np.asarray_chkfinite(record[name], float) for name in names
    )
    if len(breaks) > 8 * MOST_BREAKS:
        raise ValueError("there are too many breaks")
    term = model.terms[0]
    span = spline_span(term.operator.numeric(), tuple(breaks), int(record["order"]), term.period)
    rotation = np.linalg.lstsq(span.design(nodes, 0).toarray(), values)[0]
    columns = Columns(Modes(span, rotation, roughness), model.unpenalized)
    size = columns.size
    shapes = rotation.shape, roughness.shape, mean.shape, mean_root.shape, root.shape
    if shapes != ((span.size,) * 2, (span.size,), (size,), (size, size), (size, span.size)):
        raise ValueError("the population's tables are out of shape")
    numbers = [float(record[name]) for name in _NUMBERS]
    return PopulationModel.like(
        model, Population(columns, Mean(mean, mean_root), root, doubts, *numbers)
    )
