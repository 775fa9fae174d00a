"""A file and its flags, as arguments for the library."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lfda.cli import quantities
from lfda.cli.conditions import condition
from lfda.cli.console import tell
from lfda.cli.plotting import check_plot
from lfda.cli.reading import Table, read_table
from lfda.cli.written_equations import names_in_equations
from lfda.data.averages import averages
from lfda.data.labels import Titles
from lfda.data.times import DATE, DURATION, kind_of

if TYPE_CHECKING:
    from lfda.results.curves import Curve

_SAME_IN_THE_LIBRARY = (
    "lam df folds pooled adaptive noise shape loss sigma unpenalized forcing workers"
)


def load(options: Namespace) -> tuple[Table, list[str]]:
    """Read the file and show its notes."""
    if options.plot is not None:
        check_plot(options.plot, options.file)
    notes: list[str] = []
    table = read_table(options, notes)
    for note in notes:
        tell(f"Note: {note}")
    return table, notes


def curve_names(table: Table) -> list[str]:
    """In the library's order: in a long table, each group of each value column."""
    if table.groups is None:
        return list(table.values)
    labels, several = table.groups.unique(), table.values.shape[1] > 1
    return [f"{name}, " * several + label for name in table.values for label in labels]


def titles(table: Table) -> Titles:
    value = table.values.columns[0] if table.values.shape[1] == 1 else None
    return Titles(table.time_text.name, value, None if table.groups is None else table.groups.name)


def table_of(curves: "Curve") -> Table:
    """As if the curves' data had been read from a file."""
    samples, (time_name, value, group, _) = curves.samples, curves.labels.titles
    time, names = np.asarray(curves.labels.outward(samples.t)), list(map(str, curves.names))
    time = samples.clock.as_given(samples.t) if time.dtype == object else time  # zoned, in UTC
    shown = (
        pd.Series(time).astype(str)
        if time.dtype.kind != "f"
        else pd.Series(time).map("{:.15g}".format)
    )
    lone = samples.owner is not None or names == ["0"]
    values = pd.DataFrame(samples.y, columns=[str(value or "y")] if lone else names)
    groups = (
        None
        if samples.owner is None
        else pd.Series(np.array(names, object)[samples.owner], name=str(group or "group"))
    )
    return Table(
        time, shown.rename(str(time_name or "t")), values, values.iloc[:, :0], None, groups
    )


def describe_time(table: Table) -> str:
    first, last = table.time_text.iloc[[table.time.argmin(), table.time.argmax()]]
    unit = {DATE: "; t is in days since 1970-01-01", DURATION: "; t is in days"}
    ends = f"column {table.time_text.name!r}, from {first} to {last}"
    return ends + unit.get(kind_of(table.time), "")


def library_arguments(options: Namespace, table: Table) -> dict[str, Any]:
    """t, y, and those keywords that the command has and the user gave."""
    flags = vars(options)
    arguments = {name: flags.get(name) for name in _SAME_IN_THE_LIBRARY.split()}
    if flags.get("period") is not None:
        arguments["period"] = quantities.period(options.period, kind_of(table.time))
    if flags.get("bounds"):
        arguments["bounds"] = {
            name: tuple(quantities.constant(end, "--bounds") for end in ends)
            for name, ends in options.bounds
        }
    by_row = {"t": table.time, "w": table.weights, "ends": table.ends}
    by_row |= {"unpenalized": table.covariates} if table.covariates.size else {}
    by_row = {name: rows for name, rows in by_row.items() if rows is not None}
    states = names_in_equations(options)[0]
    if table.inputs:
        arguments["inputs"] = table.inputs
    if table.groups is not None and set(table.values) <= set(states):
        columns = {name: own.to_numpy() for name, own in table.values.items()}
        arguments |= by_row | {"y": columns, "group": table.groups.to_numpy()}
    elif table.groups is None:
        arguments |= by_row | {"y": table.values.squeeze(axis=1)}
    else:
        arguments |= _stacked(table, table.groups, by_row)
    if table.ends is not None:
        arguments["t"] = averages(arguments["t"], arguments.pop("ends"))
    if flags.get("constraint"):

        def time(text: str) -> Any:
            return quantities.times([text], "--constraint", options, kind_of(table.time))[0]

        arguments["constraints"] = [condition(text, time, states) for text in options.constraint]
    given = {name: value for name, value in arguments.items() if value is not None}
    return given | {"noise": None} if given.get("noise") == "none" else given


def _stacked(table: Table, groups: pd.Series, by_row: dict[str, Any]) -> dict[str, Any]:
    """The library's long tables have one value column, so each is put below the last."""
    count = table.values.shape[1]
    curves = np.array(curve_names(table), object).reshape(count, -1)[:, groups.factorize()[0]]
    stacked: dict[str, Any] = {
        name: np.concatenate([rows] * count) for name, rows in by_row.items()
    }
    if "unpenalized" in stacked:
        stacked["unpenalized"] = pd.DataFrame(
            stacked["unpenalized"], columns=table.covariates.columns
        )
    return stacked | {"y": table.values.to_numpy().T.ravel(), "group": curves.ravel()}
