"""Data that name a system's states and inputs, as one table of curves."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp

from lfda.data.alignment import axes_of
from lfda.data.labels import Labels
from lfda.data.values import as_numbers, library
from lfda.errors import DataError, Option
from lfda.operators.system import System


@dataclass(frozen=True)
class StateTable:
    """With a curve for each observed state and subject, one state after another."""

    system: System
    """With its inputs named, and those that are formulas put in."""
    observed: list[str]
    t: Any
    y: Any
    w: Any
    sigma: Any
    group: Any
    inputs: dict[str, Any]
    names: list[str] | None = None
    """Of the curves, where y does not have them."""

    @classmethod
    def of(
        cls, t: Any, y: Any, system: System, w: Any, sigma: Any, group: Any, inputs: Any
    ) -> "StateTable":
        t, y = (None, t) if y is None else (t, y)
        if not (inputs is None or isinstance(inputs, Mapping)):
            raise DataError(Option("inputs"), ' must be a dict such as {"u": values}')
        inputs, columns = (
            {str(name): one for name, one in (inputs or {}).items()},
            _columns(y, system),
        )
        inputs = {
            name: columns.pop(name)
            for name in {*system.inputs, *system.parameters} & columns.keys()
        } | inputs
        system = _driven(system, inputs)
        for name in columns.keys() - {*system.states}:
            raise DataError(
                f"the data name {name:.40}, but the states are {', '.join(system.states)}"
            )
        observed, values = list(columns), list(columns.values())
        if not observed:
            raise DataError(f"the data name none of the states {', '.join(system.states)}")
        weights, times = _by_state(w, observed, "w"), _by_state(t, observed, "t")
        if isinstance(sigma, Mapping):
            pairs = zip(weights, _by_state(sigma, observed, "sigma"), values, strict=True)
            weights, sigma = [_over_square(*one) for one in pairs], 1.0
        own = system, observed
        if len(observed) == 1:
            return cls(*own, times[0], values[0], weights[0], sigma, group, inputs)
        if any(np.ndim(one) != 1 for one in values):
            raise DataError(
                "with several states, each is one column; for many subjects give ", Option("group")
            )
        if any(one is not None for one in weights):
            pairs_ = zip(weights, values, strict=True)
            weights = [
                np.ones(len(v)) * (1 if one is None else as_numbers(one, "w")) for one, v in pairs_
            ]
        if group is not None or isinstance(t, Mapping):
            t, y, w, group = _stacked(observed, times, values, weights, group)
            return cls(*own, t, y, w, sigma, group, inputs)
        if len({len(one) for one in values}) > 1 and not all(map(library, values)):
            raise DataError("the states differ in length; give t as a dict with the times of each")
        w = None if weights[0] is None else np.column_stack(weights)
        if all(map(library, values)):
            from pandas import DataFrame

            table = DataFrame(
                {
                    name: one.to_series() if library(one) == "xarray" else one
                    for name, one in columns.items()
                }
            )
            return cls(*own, None if isinstance(t, str) else t, table, w, sigma, None, inputs)
        return cls(
            *own,
            t,
            np.column_stack([as_numbers(one, "y") for one in values]),
            w,
            sigma,
            None,
            inputs,
            observed,
        )

    def cells(self, names: list[Any]) -> list[dict[int, int]]:
        """For each subject, the number of each observed state's curve."""
        numbers = np.arange(len(names)).reshape(len(self.observed), -1).T.tolist()
        return [
            dict(zip(map(self.system.place, self.observed), own, strict=True)) for own in numbers
        ]

    def by_row(self, name: str, labels: Labels) -> tuple[Any, bool]:
        """An input, and whether it is now a table with the rows of the data."""
        given, samples, layout = self.inputs[name], labels.samples, labels.layout
        if callable(given) or (isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0])):
            return given, False
        axes, stacked = axes_of(given), len(self.observed) if samples.owner is not None else 1
        # Labels that are times say when it was measured; whole numbers may only number rows.
        labelled = len(axes) == 1 and axes[0].labels is not None
        if labelled and (
            self.t is None
            or (stacked == 1 and samples.owner is None and axes[0].labels.dtype.kind in "fMm")
        ):
            return (axes[0].labels, given), False
        values = np.atleast_1d(as_numbers(layout.weights(given, name) if layout else given, name))
        values = (
            np.tile(values, stacked) if values.ndim == 1 else np.moveaxis(values, samples.axis, 0)
        )
        if len(values) != len(samples.t) or values.size not in (len(values), samples.y.size):
            raise DataError(
                f"the input {name} must have a value for each time, not shape {np.shape(given)}; "
                "or give a pair (times, values), a function or a fit"
            )
        return values.reshape(len(values), -1), True


def _columns(y: Any, system: System) -> dict[str, Any]:
    """Plain curves are those of the only state."""
    if isinstance(y, Mapping) or (
        library(y) == "pandas" and y.ndim == 2 and {*map(str, y)} & {*system.states}
    ):
        return {str(name): y[name] for name in y}
    if (name := str(getattr(y, "name", ""))) in system.states or len(system.states) == 1:
        return {name if name in system.states else system.states[0]: y}
    raise DataError(
        f"say which of the states {', '.join(system.states)} were observed, "
        f'as in {{"{system.states[-1]}": y}}'
    )


def _driven(system: System, inputs: dict[str, Any]) -> System:
    system = system.with_inputs(inputs)
    for name in inputs.keys() - {*system.inputs}:
        raise DataError(Option("inputs"), f" names {name:.40}, which is no input of {system}")
    for name in {*system.inputs} - inputs.keys():
        raise DataError(
            f"{name}(t) has no values; give them in ",
            Option("inputs"),
            f", or for a product write {name}*t",
        )
    formulas = {name: one for name, one in inputs.items() if isinstance(one, (str, Real, sp.Basic))}
    for name in formulas:
        del inputs[name]
    return system.subs(formulas) if formulas else system


def _by_state(given: Any, observed: list[str], name: str) -> list[Any]:
    if not isinstance(given, Mapping):
        wide = name == "w" and observed[1:] and np.ndim(given) == 2
        given = (
            dict(
                zip(
                    getattr(given, "columns", observed),
                    np.transpose(np.asarray(given)),
                    strict=False,
                )
            )
            if wide
            else dict.fromkeys(observed, given)
        )
    if {*map(str, given)} != {*observed}:
        raise DataError(
            Option(name), f" must have an entry for each observed state: {', '.join(observed)}"
        )
    named = {str(state): one for state, one in given.items()}
    return [named[state] for state in observed]


def _over_square(w: Any, sigma: Any, values: Any) -> Any:
    if not (isinstance(sigma, Real) and 1e-100 < float(sigma) < 1e100):
        raise DataError(
            Option("sigma"), f" must have a positive number for each state, not {sigma!r:.60}"
        )
    return (np.ones(np.shape(values)) if w is None else w) / float(sigma) ** 2


def _stacked(
    observed: list[str],
    times: list[Any],
    values: list[Any],
    weights: list[Any],
    group: Any,
) -> tuple[Any, ...]:
    """One state's rows below another's. A curve is named by its state, and then any subject."""
    if any(
        np.shape(t) != np.shape(y) or np.shape(y if group is None else group) != np.shape(y)
        for t, y in zip(times, values, strict=True)
    ):
        raise DataError(
            "each state needs as many values as it has times, and as any group has rows"
        )
    subjects = None if group is None else np.asarray(group, object).tolist()
    names = [
        [state] * len(y) if subjects is None else [(state, one) for one in subjects]
        for state, y in zip(observed, values, strict=True)
    ]
    w = None if weights[0] is None else np.concatenate(weights)
    y = np.concatenate([as_numbers(one, "y") for one in values])
    return (
        np.concatenate(times),
        y,
        w,
        np.fromiter((one for own in names for one in own), object),
    )
