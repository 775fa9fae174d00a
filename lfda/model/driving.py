"""The inputs of a system, from the ways in which users give them."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp

from lfda.data.alignment import axes_of
from lfda.data.labels import Labels
from lfda.data.samples import Samples
from lfda.data.values import Array, as_numbers
from lfda.errors import DataError, Option
from lfda.operators.system import System
from lfda.solvers.spans.particular import PlainFunction

_SHORT = 0.05
"""Of the data's range: an input may end this much, or one of its own gaps, before they do."""


@dataclass(frozen=True)
class Input:
    """A function of flat times, and where it has kinks or steps."""

    function: Callable[[Array], Any]
    breaks: Array

    def __call__(self, times: Array) -> Array:
        return np.reshape(self.function(times.ravel()), times.shape)


@dataclass(frozen=True)
class Lines:
    """Measured values joined by lines, and held beyond the ends."""

    t: Array
    values: Array

    def __call__(self, times: Array) -> Array:
        return np.interp(times, self.t, self.values)


def driven(system: System, inputs: dict[str, Any]) -> System:
    """With these for its inputs, and those that are formulas put in."""
    system = system.with_inputs(inputs)
    for name in sorted(inputs.keys() - {*system.inputs}):
        raise DataError(Option("inputs"), f" names {name:.40}, which is no input of {system}")
    for name in sorted({*system.inputs} - inputs.keys()):
        raise DataError(
            f"{name}(t) has no values; give them in ",
            Option("inputs"),
            f", or for a product write {name}*t",
        )
    formulas = {name: one for name, one in inputs.items() if isinstance(one, (str, Real, sp.Basic))}
    return system.subs(formulas) if formulas else system


def by_subject(name: str, given: Any, labels: Labels, timed: bool) -> Callable[[int], Input]:
    """The input of the subject that has a curve. If the data are `timed`, they have their times
    for labels."""
    samples, axes = labels.samples, axes_of(given)
    index = axes[0].labels if len(axes) == 1 else None
    # Labels that are times say when it was measured; whole numbers may only number rows.
    if index is not None and (timed or (samples.owner is None and index.dtype.kind in "fMm")):
        given = index, given
    if callable(given):
        one = _of_function(name, given, samples)
        return lambda _: one
    if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]):
        t, values = samples.clock.read(given[0], name), as_numbers(given[1], name)
        return lambda curve: _joined(name, t, values, samples.t[_rows(samples, curve)])
    table = _like_data(name, given, labels)

    def own(curve: int) -> Input:
        t = samples.t[rows := _rows(samples, curve)]
        return _joined(name, t, table[rows, curve % table.shape[1]], t)

    return own


def _rows(samples: Samples, curve: int) -> Any:
    return slice(None) if samples.owner is None else samples.owner == curve


def _like_data(name: str, given: Any, labels: Labels) -> Array:
    samples, layout = labels.samples, labels.layout
    values = np.atleast_1d(as_numbers(layout.weights(given, name) if layout else given, name))
    values = np.moveaxis(values, samples.axis % values.ndim, 0)
    if len(values) != len(samples.t) or values.size not in (len(values), samples.y.size):
        raise DataError(
            f"the input {name} must have a value for each time, not shape {np.shape(given)}; "
            "or give a pair (times, values), a function or a fit"
        )
    return values.reshape(len(values), -1)


def _of_function(name: str, given: Any, samples: Samples) -> Input:
    if hasattr(given, "pieces"):
        if len(given) > 1:
            raise DataError(f"the input {name} must be one curve, not {len(given)}")
        return Input(given, given.pieces(*samples.domain)[0])
    grid = np.union1d(samples.t, np.linspace(*samples.domain, 2**15 + 1))
    function = PlainFunction(given, option="inputs").with_steps(grid)
    return Input(function, function.steps)


def _joined(name: str, t: Array, values: Array, needed: Array) -> Input:
    if t.ndim != 1 or t.shape != values.shape or np.isinf(values).any() or np.isnan(values).all():
        raise DataError(f"the input {name} needs a finite value for each time, or NaN for a few")
    (known,) = np.isfinite(values).nonzero()
    order = known[np.argsort(t[known], kind="stable")]
    t, values = t[order], values[order]
    slack = max(np.diff(t).max(initial=0), _SHORT * np.ptp(needed))
    if needed.min() < t[0] - slack or t[-1] + slack < needed.max():
        raise DataError(f"the input {name} has values over only a part of the data's times")
    turns = np.diff(values, prepend=np.nan, append=np.nan) != 0
    return Input(Lines(t, values), t[turns[1:] | turns[:-1]])
