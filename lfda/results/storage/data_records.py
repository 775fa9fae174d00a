"""A fit's data and their labels as records, and back."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lfda.data.alignment import Layout
from lfda.data.labels import Labels, Titles
from lfda.data.samples import Samples, checked_weights
from lfda.data.times import Clock
from lfda.data.values import as_numbers, library
from lfda.results.storage.archive import Record


def data_record(samples: Samples) -> Record:
    clock = samples.clock
    return Record(
        t=samples.t,
        y=samples.like_y(samples.y),
        axis=int(samples.axis),
        w=samples.w,
        own_weights=samples.own_weights,
        owner=samples.owner,
        groups=samples.names,
        covariates=samples.by_row.get("covariates"),
        widths=samples.by_row.get("widths"),
        clock=Record(kind=clock.kind, zoned=clock.zoned, origin=clock.origin),
    )


def samples_of(record: dict[str, Any]) -> Samples:
    """They pass the checks that all data pass."""
    w, own, owner = record["w"], bool(record["own_weights"]), record["owner"]
    samples = Samples.of(record["t"], record["y"], None if own else w, record["axis"], owner, False)
    if own:
        samples = replace(samples, w=checked_weights(w.reshape(samples.y.shape)), own_weights=True)
    if owner is not None:
        names = list(record["groups"])
        if sorted(samples.names or []) != list(range(len(names))):
            raise ValueError("the rows and the groups do not match")
        samples = replace(samples, owner=owner.astype(np.intp), names=names)
    if record["covariates"] is not None:
        covariates = as_numbers(record["covariates"], "covariates").reshape(len(samples.t), -1)
        samples = replace(samples, by_row={"covariates": np.asarray_chkfinite(covariates)})
    if record["widths"] is not None:
        widths = np.asarray_chkfinite(record["widths"], float).reshape(len(samples.t), 1)
        if widths.min() <= 0:
            raise ValueError("an interval has no width")
        samples = replace(samples, by_row={**samples.by_row, "widths": widths})
    clock = Clock(**record["clock"])
    clock.read(clock.outward(samples.t[:1]))
    return replace(samples, clock=clock)


def labels_record(labels: Labels) -> Record:
    source, kept = labels.source, None
    if library(source) == "pandas":
        name = source.name if source.ndim == 1 else None
        kept = Record(library="pandas", name=name, axes=list(source.axes))
    elif source is not None:
        stacked = {
            dim: list(one.names)
            for dim, one in source.indexes.items()
            if one.nlevels > 1 and dim in source.dims
        }
        plain = source.reset_index(list(stacked))
        coords = [
            Record(name=name, dims=list(one.dims), attrs=dict(one.attrs), values=_values(one))
            for name, one in plain.coords.items()
        ]
        kept = Record(library="xarray", name=source.name, dims=list(source.dims), coords=coords)
        kept.update(attrs=dict(source.attrs), stacked=stacked)
    return Record(titles=Record(labels.titles._asdict()), names=labels.chosen, source=kept)


def _values(coordinate: Any) -> Any:
    zoned = getattr(coordinate.dtype, "tz", None) is not None
    return coordinate.to_index() if zoned else coordinate.values


def labels_of(record: dict[str, Any], samples: Samples) -> Labels:
    kept, y, source = record["source"], samples.like_y(samples.y), None
    if kept and kept["library"] == "pandas":
        source = (
            pd.Series(y, *kept["axes"], name=kept["name"])
            if y.ndim == 1
            else pd.DataFrame(y, *kept["axes"])
        )
    elif kept:
        from xarray import DataArray

        coords = {one["name"]: (one["dims"], one["values"], one["attrs"]) for one in kept["coords"]}
        source = DataArray(y, coords, kept["dims"], kept["name"], kept["attrs"]).set_index(
            kept["stacked"]
        )
    layout = None if source is None else Layout.of(source, samples.axis, ())
    labels = Labels(samples, source, layout, Titles(**record["titles"]), record["names"])
    if sum(map(len, labels.numbers.values())) != samples.count:
        raise ValueError("the curves and their names do not match")
    labels.outward(samples.t[:1])
    return labels
