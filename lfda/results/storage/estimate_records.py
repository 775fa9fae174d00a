"""What was estimated for each curve as a record, and the parts of a fit from it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lfda.data.samples import Samples
from lfda.data.values import Array
from lfda.estimation.estimates import Limits
from lfda.estimation.lam_search import Choice
from lfda.estimation.parts import Part
from lfda.estimation.posterior import Nodes
from lfda.estimation.shaping import Binding
from lfda.model.assembly import Model
from lfda.model.cases import cases
from lfda.model.settings import CRITERIA, KINDS, Settings, unknown
from lfda.model.terms import check_choice
from lfda.results.gathering import in_order
from lfda.results.storage.archive import Record
from lfda.solvers.stand_ins import MAX_BREAKS

_OWN = ("lam", "least_df", "most_df")
"""Curves that differ only in these are solved together."""


def described(part: Part) -> tuple[Any, dict[str, Array], Record]:
    """Its curves; tables with a column for each, or one for all; and what all parts share."""
    settings, estimate, names = part.settings, part.estimate, part.model.family.names
    limits = [estimate.intervals[name] for name in names] if estimate else []
    tables = {
        "lam": part.lams[None],
        "least_df": part.choice.least_df[None],
        "most_df": part.choice.most_df[None],
        "ratios": settings.ratios,
        "parameters": settings.parameters,
        "correlation": settings.correlation,
        "adaptive": settings.adaptive,
        "limits": np.reshape(limits, (-1, 1)),
        "undetermined": np.reshape(
            [name in estimate.undetermined for name in names] if estimate else [], (-1, 1)
        ),
        "neighbours": np.reshape(estimate.neighbours if estimate else [], (-1, 1)),
        "extent": np.reshape(part.model.extent, (2, 1)),
        "shape_breaks": np.array([[getattr(part.constrain, "breaks", 0)]]),
    }
    nodes = [
        Record(z=float(one.z), white=float(one.white), lams=one.lams[0], weights=one.weights[0])
        for one in part.pooled_nodes or ()
    ]
    common = Record(
        criterion=settings.criterion,
        df=settings.df and float(settings.df),
        pooled=bool(settings.pooled),
        serial=settings.serial,
        nodes=nodes,
    )
    return part.observed.curves, tables, common


def estimates_record(found: list[tuple[Any, dict[str, Array], Record]], count: int) -> Record:
    """A table is NaN where a curve has no such setting, or was not fitted."""
    record = Record(found[0][2])
    for name in found[0][1]:
        height = max(len(tables[name]) for _, tables, _ in found)
        padded = [
            (
                curves,
                np.pad(
                    tables[name] * 1.0,
                    ((0, height - len(tables[name])), (0, 0)),
                    constant_values=np.nan,
                ),
            )
            for curves, tables, _ in found
        ]
        record[name] = in_order(padded, (height,), count)
    return record


def asked_of(record: dict[str, Any], model: Model, shared: bool) -> Settings:
    check_choice("criterion", str(record["criterion"]), (*CRITERIA, "df", "fixed"))
    return Settings(
        unknown(1),
        unknown(len(model.terms)),
        unknown(len(model.family.names)),
        unknown(0),
        unknown(0),
        record["criterion"],
        record["df"],
        pooled=frozenset(KINDS if record["pooled"] else ["parameters"] if shared else []),
        serial=bool(record["serial"]),
    )


def parts_of(record: dict[str, Any], model: Model, samples: Samples) -> Iterator[Part]:
    tables, nodes = _checked(record, model, samples.count), list(map(_nodes, record["nodes"]))
    common = np.concatenate([table for name, table in tables.items() if name not in _OWN])
    keys = np.nan_to_num(common, nan=-1e300)
    keys = np.append(keys, [np.arange(samples.count) * (tables["shape_breaks"][0] > 0)], axis=0)
    kinds = np.unique(keys, axis=1, return_inverse=True)[1].ravel()
    kinds[np.isnan(tables["lam"][0])] = -1
    for batch in samples.batches((model.extent[0], model.period) if model.period else None):
        order = np.argsort(own := kinds[batch.curves], kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(own[order])) + 1):
            if own[places[0]] >= 0:
                yield from _alike(record, tables, model, batch.only(places), nodes or None)


def _alike(
    record: dict[str, Any], tables: dict[str, Array], model: Model, observed: Any, nodes: Any
) -> Iterator[Part]:
    first = {name: table[:, observed.curves[:1]] for name, table in tables.items()}
    held: dict[str, Any] = {
        kind: first[kind][~np.isnan(first[kind])][:, None] for kind in ("correlation", "adaptive")
    }
    settings = replace(
        asked_of(record, model, False),
        ratios=first["ratios"],
        parameters=first["parameters"],
        **held,
    )
    names, estimate = model.family.names, None
    if names:
        limits = [(low, high) for low, high in first["limits"].reshape(-1, 2).tolist()]
        undetermined = [
            name for name, flag in zip(names, first["undetermined"], strict=True) if flag
        ]
        pairs = first["neighbours"].reshape(-1, 2, len(names))
        estimate = Limits(
            dict(zip(names, limits, strict=True)), undetermined, [(a, b) for a, b in pairs]
        )
    breaks, model = (
        int(first["shape_breaks"].item()),
        model.within(tuple(first["extent"][:, 0].tolist())),
    )
    settings = replace(settings, lam=tables["lam"][:, observed.curves], curves=observed.curves)
    # Limits may try correlated errors, which not all designs can share a solver for.
    asked = replace(settings, open_noise=model.noise == "auto")
    for case in cases(model, asked, observed, check=True):
        curves = case.observed.curves
        lam, least, most = (tables[name][0, curves] for name in _OWN)
        choice = Choice.given(lam)._replace(least_df=least, most_df=most)
        yield Part(
            model,
            case.observed,
            settings.only(curves),
            choice,
            estimate,
            nodes,
            Binding(breaks) if breaks else None,
        )


def _checked(record: dict[str, Any], model: Model, count: int) -> dict[str, Array]:
    """The solvers' kernels trust what they are given."""
    p, most = len(model.family.names), np.finfo(float).max
    allowed = {
        "lam": ([1], 0, np.inf),
        "least_df": ([1], 0, most),
        "most_df": ([1], 0, most),
        "ratios": ([len(model.terms)], 0, np.inf),
        "parameters": ([p], -most, most),
        "correlation": ([0, 1], -1 + 1e-12, 1 - 1e-12),
        "adaptive": (range(1000), -500, 500),
        "limits": ([2 * p], -np.inf, np.inf),
        "undetermined": ([p], 0, 1),
        "neighbours": ([2 * p * p], -most, most),
        "extent": ([2], -most, most),
        "shape_breaks": ([1], 0, MAX_BREAKS * bool(model.shapes)),
    }
    tables = {name: np.array(record[name], float) for name in allowed}
    fitted = ~np.isnan(tables["lam"][0])
    for name, (heights, low, high) in allowed.items():
        height, width = (table := tables[name]).shape
        absent = np.isnan(table) & (name in ("correlation", "adaptive"))
        if (
            height not in heights
            or width != count
            or not (absent | ((low <= table) & (table <= high)))[:, fitted].all()
        ):
            raise ValueError(f"the table of {name} is out of shape or range")
    return tables


def _nodes(record: dict[str, Any]) -> Nodes:
    lams, weights = np.asarray_chkfinite([record["lams"], record["weights"]], float).reshape(
        2, 1, 8
    )
    if not (
        abs(record["z"]) < 20 and 0 <= record["white"] < 1 and min(lams.min(), weights.min()) >= 0
    ):
        raise ValueError("a node of the posterior is out of range")
    return Nodes(float(record["z"]), np.zeros(1, np.intp), lams, weights, float(record["white"]))
