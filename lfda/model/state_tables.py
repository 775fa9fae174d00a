"""Data that name a system's states and inputs, as one table of curves."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from lfda.data.alignment import aligned, axes_of
from lfda.data.values import as_numbers, library
from lfda.errors import DataError, Option
from lfda.model.driving import driven
from lfda.operators.system import System


class _Column(NamedTuple):
    t: Any
    y: Any
    w: Any


@dataclass(frozen=True)
class StateTable:
    """With a curve for each observed state and subject, one state after another."""

    system: System
    observed: list[str]
    inputs: dict[str, Any]
    data: _Column
    sigma: Any
    group: Any
    names: list[str] | None = None
    """Of the curves, where y does not have them."""

    @classmethod
    def of(
        cls, t: Any, y: Any, system: System, w: Any, sigma: Any, group: Any, inputs: Any
    ) -> "StateTable":
        t, y = (None, t) if y is None else (t, y)
        if not (inputs is None or isinstance(inputs, Mapping)):
            raise DataError(Option("inputs"), ' must be a dict such as {"u": values}')
        named, others = _named(y, system), {*system.inputs, *system.parameters}
        given = {name: named.pop(name) for name in others & named.keys()}
        given |= {str(name): one for name, one in (inputs or {}).items()}
        system, observed = driven(system, given), list(named)
        for name in sorted(named.keys() - {*system.states}) if named else ["no state"]:
            raise DataError(
                f"the data name {name:.40}, but the states are {', '.join(system.states)}"
            )
        if observed[1:] and np.ndim(w) == 2:
            w = (
                {name: w[name] for name in w}
                if library(w) == "pandas"
                else dict(zip(observed, np.transpose(w), strict=False))
            )
        columns = list(
            map(_Column, _by_state(t, observed, "t"), named.values(), _by_state(w, observed, "w"))
        )
        if isinstance(sigma, Mapping):
            columns, sigma = (
                list(map(_over_square, columns, _by_state(sigma, observed, "sigma"))),
                1.0,
            )
        table = cls(
            system,
            observed,
            {name: given[name] for name in system.inputs},
            columns[0],
            sigma,
            group,
        )
        if len(columns) == 1:
            return table
        if any(np.ndim(one.y) != 1 for one in columns):
            raise DataError(
                "with several states, each is one column; for many subjects give ", Option("group")
            )
        if any(one.w is not None for one in columns):
            columns = [_over_square(one, 1) for one in columns]
        if group is None and not isinstance(t, Mapping):
            return table._side_by_side(columns)
        return table._stacked(columns)

    def _side_by_side(self, columns: list[_Column]) -> "StateTable":
        (t, *_), values, weights = zip(*columns, strict=True)
        if all(map(library, values)):
            from pandas import DataFrame, Series

            series = [one.to_series() if library(one) == "xarray" else one for one in values]
            y = DataFrame(dict(zip(self.observed, series, strict=True)))
            each = (Series(w, one.index) for w, one in zip(weights, series, strict=True))
            w = (
                None
                if weights[0] is None
                else DataFrame(dict(zip(self.observed, each, strict=True))).fillna(0)
            )
            return replace(self, data=_Column(None if isinstance(t, str) else t, y, w))
        if len(set(map(len, values))) > 1:
            raise DataError("the states differ in length; give t as a dict with the times of each")
        y = np.column_stack([as_numbers(one, "y") for one in values])
        w = None if weights[0] is None else np.column_stack(weights)
        return replace(self, data=_Column(t, y, w), names=self.observed)

    def _stacked(self, columns: list[_Column]) -> "StateTable":
        """One state's rows below another's. A curve is named by its state, and then any subject."""
        times, names = [], list[Any]()
        for state, (t, y, _) in zip(self.observed, columns, strict=True):
            group = y if self.group is None else aligned(self.group, "group", axes_of(y))
            if not np.shape(t) == np.shape(y) == np.shape(group):
                raise DataError(
                    f"{state} needs as many values as it has times, and any group has rows"
                )
            times.append(aligned(t, "t", axes_of(y)))
            names += [
                state if self.group is None else (state, one) for one in np.asarray(group, object)
            ]
        y = np.concatenate([as_numbers(one.y, "y") for one in columns])
        w = None if columns[0].w is None else np.concatenate([one.w for one in columns])
        inputs = {
            name: np.concatenate(
                [as_numbers(aligned(given, name, axes_of(one.y)), name) for one in columns]
            )
            if self.group is not None
            and not (callable(given) or isinstance(given, tuple))
            and np.ndim(given) == 1
            else given
            for name, given in self.inputs.items()
        }
        data = _Column(np.concatenate(times), y, w)
        return replace(self, data=data, group=np.fromiter(names, object), inputs=inputs)

    def cells(self, count: int) -> list[dict[int, int]]:
        """For each subject, the number of each observed state's curve."""
        states = list(map(self.system.place, self.observed))
        numbers = np.arange(count).reshape(len(states), -1).T.tolist()
        return [dict(zip(states, own, strict=True)) for own in numbers]


def _named(y: Any, system: System) -> dict[str, Any]:
    """Plain curves are those of the only state."""
    framed = library(y) == "pandas" and y.ndim == 2
    if isinstance(y, Mapping) or (framed and {*map(str, y)} & {*system.states}):
        return {str(name): y[name] for name in y}
    if (name := str(getattr(y, "name", ""))) in system.states or len(system.states) == 1:
        return {name if name in system.states else system.states[0]: y}
    raise DataError(
        f"say which of the states {', '.join(system.states)} were observed, "
        f'as in {{"{system.states[-1]}": y}}'
    )


def _by_state(given: Any, observed: list[str], name: str) -> list[Any]:
    if not isinstance(given, Mapping):
        return [given] * len(observed)
    named = {str(state): one for state, one in given.items()}
    if named.keys() != {*observed}:
        raise DataError(
            Option(name), f" must have an entry for each observed state: {', '.join(observed)}"
        )
    return [named[state] for state in observed]


def _over_square(column: _Column, sigma: Any) -> _Column:
    """With plain weights in the order of its values, divided by σ²."""
    if not (isinstance(sigma, Real) and 1e-100 < float(sigma) < 1e100):
        raise DataError(
            Option("sigma"), f" must have a positive number for each state, not {sigma!r:.60}"
        )
    shape = np.shape(column.y)
    w = (
        np.ones(shape)
        if column.w is None
        else as_numbers(aligned(column.w, "w", axes_of(column.y)), "w")
    )
    if len(shape) == 1 and w.shape not in (shape, ()):
        raise DataError(Option("w"), f" must have shape {shape}, not {w.shape}")
    return column._replace(w=(w if w.ndim else np.full(shape, w)) / float(sigma) ** 2)
