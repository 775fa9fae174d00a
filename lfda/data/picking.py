"""Some of the curves of a table, by name or by place, as a table of their own."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from lfda.data.alignment import Layout, by_curve
from lfda.data.labels import Labels
from lfda.data.samples import Samples
from lfda.data.values import Indices, library
from lfda.errors import DataError, NoSuchCurveError


def places(labels: Labels, key: Any) -> tuple[Indices, bool]:
    """The curves' numbers, and whether the key names one alone. It is a name, a place, a list of
    either, a mask or a slice of places."""
    every = np.arange(labels.samples.count)
    if isinstance(key, slice):
        chosen = every[key]
    elif isinstance(key, (str, tuple)) or not np.iterable(key):
        return np.array([_place(labels, key)]), True
    elif np.asarray(key, object).size and all(isinstance(one, (bool, np.bool_)) for one in key):
        mask = np.ravel(by_curve(key, "the mask", labels.layout, labels.samples.names))
        if len(mask) != len(every):
            raise DataError(f"the mask has {len(mask)} entries, but there are {len(every)} curves")
        chosen = every[mask]
    else:
        chosen = np.array([_place(labels, one) for one in np.asarray(key, object).tolist()], int)
    if not 0 < len(chosen) == len(np.unique(chosen)):
        raise DataError("choose at least one curve, and none twice")
    return chosen, False


def _place(labels: Labels, key: Any) -> int:
    names, shape = labels.names, labels.samples.curve_shape
    key = tuple(key) if isinstance(key, list) else key
    if len(found := labels.numbers.get(key, [])) == 1:
        return found[0]
    if found:
        raise DataError(f"{len(found)} curves are named {key!r}; take one by place, as in fit[2:3]")
    index = key if isinstance(key, tuple) else (key,)
    lengths = shape if isinstance(key, tuple) else (len(names),)
    # Where the names are whole numbers too, a place among them would pass for a name.
    numbered = isinstance(names[0], Integral) and names != list(range(len(names)))
    whole = len(index) == len(lengths) and all(isinstance(j, Integral) for j in index)
    inside = whole and all(-n <= j < n for j, n in zip(index, lengths, strict=True))
    if inside and (not numbered or min(index) < 0):
        return int(np.ravel_multi_index(index, lengths, "wrap"))
    listed = ", ".join(map(repr, names[:5])) + ", …" * (len(names) > 5)
    raise NoSuchCurveError(f"there is no curve {key!r}; the fit has {listed}")


def picked(labels: Labels, curves: Indices, alone: bool) -> Labels:
    """With the data in memory."""
    samples, source, names = labels.samples, labels.source, [labels.names[j] for j in curves]
    chosen = subset(samples, curves, alone)
    if source is not None and samples.owner is not None:
        (rows,) = np.isin(samples.owner, curves).nonzero()
        source = source.iloc[rows] if library(source) == "pandas" else source[rows].compute()
    elif library(source) == "pandas" and source.ndim == 2:
        source = source.take(curves, 1 - samples.axis)
        source = source.squeeze(1 - samples.axis) if alone else source
        chosen = replace(chosen, axis=samples.axis * (not alone))
    elif library(source) == "xarray" and source.ndim > 1:
        source = _of_xarray(source, samples.axis, curves[0] if alone else curves)
    elif source is not None and not alone:  # a slice of one labelled curve is that curve
        chosen = replace(chosen, curve_shape=())
    return Labels(
        chosen,
        source,
        None if source is None else Layout.of(source, chosen.axis, ()),
        labels.titles,
        names,
    )


def subset(samples: Samples, curves: Indices, alone: bool) -> Samples:
    """In memory, with time along the first axis."""
    w, shape = samples.w, () if alone else (len(curves),)
    if samples.owner is None:
        own = samples.own_weights and not alone
        w = w[:, curves if own else curves[0]] if samples.own_weights and w is not None else w
        changes: dict[str, Any] = {"y": samples.y[:, curves], "axis": 0, "own_weights": own}
        return replace(samples, w=w, curve_shape=shape, **changes).loaded()
    numbers = np.full(samples.count, -1)
    numbers[curves] = np.arange(len(curves))
    (rows,) = (numbers[samples.owner] >= 0).nonzero()
    if w is not None:  # the errors that remain keep their covariance, not their block of W
        w = np.linalg.inv(np.linalg.inv(w)[np.ix_(rows, rows)]) if samples.full_weights else w[rows]
    return replace(
        samples,
        t=samples.t[rows],
        y=samples.y[rows],
        w=w,
        curve_shape=shape,
        owner=None if alone else numbers[samples.owner[rows]],
        names=None if alone or not samples.names else [samples.names[j] for j in curves],
        by_row={name: values[rows] for name, values in samples.by_row.items()},
    ).loaded()


def _of_xarray(source: Any, axis: int, curves: Any) -> Any:
    """With time first, and several curves along one dimension."""
    time = source.dims[axis]
    others = [dim for dim in source.dims if dim != time]
    at = np.unravel_index(curves, [source.sizes[dim] for dim in others])
    if np.ndim(curves) and others[1:]:
        at = tuple(type(source)(one, dims="curve") for one in at)
    return source.isel(dict(zip(others, at, strict=True))).transpose(time, ...).compute()


def derived(name: Any, *among: Labels) -> Labels:
    """Of one curve that is made from others, and has no data of its own."""
    first = among[0]
    t = np.unique(np.concatenate([one.samples.t for one in among]))
    samples = Samples(t, np.full((len(t), 1), np.nan), None, False, (), 0, first.samples.clock)
    source = None
    if first.source is not None:
        from pandas import Index, Series

        source = Series(np.nan, Index(first.outward(t), name=first.titles.time), name=name)
        if library(first.source) == "xarray":
            source = source.rename_axis(first.source.dims[first.samples.axis]).to_xarray()
    return Labels(samples, source, None, first.titles, [name or 0])
