"""A file and its flags, as arguments for the library."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from lfda.cli import quantities
from lfda.cli.console import tell
from lfda.cli.plotting import check_plot
from lfda.cli.reading import Table, read_table
from lfda.errors import DataError

_SAME_IN_THE_LIBRARY = "lam df folds pooled adaptive noise shape unpenalized forcing workers"


def load(options: Namespace) -> Table:
    """Read the file and show its notes."""
    if options.plot is not None:
        check_plot(options.plot, options.file)
    table = read_table(
        options.file,
        time=options.time,
        values=options.value,
        weights=options.weights,
        group=options.group,
        covariates=vars(options).get("covariate") or (),
        header=options.header,
        delimiter=options.delimiter,
        decimal=options.decimal,
        dates=options.dates,
        sheet=options.sheet,
        encoding=options.encoding,
    )
    for note in table.notes:
        tell(f"Note: {note}")
    return table


def curve_names(table: Table) -> list[str]:
    """In the library's order: in a long table, each group of each value column."""
    if table.groups is None:
        return list(table.names)
    if len(table.names) == 1:
        return table.group_labels
    return [f"{name}, {label}" for name in table.names for label in table.group_labels]


@contextmanager
def naming_curves(table: Table) -> Iterator[None]:
    """The library's refusals number the columns of an array from 0; give them their names."""
    try:
        yield
    except DataError as error:
        if "curve" in error.places and table.groups is None:
            error.places["curve"] = f"column {table.names[error.curves[0]]!r}"
        raise


def describe_time(table: Table) -> str:
    first, last = (table.time_text[row] for row in (table.time.argmin(), table.time.argmax()))
    unit = "; t is in days since 1970-01-01" * table.dated
    return f"column {table.time_name!r}, from {first} to {last}{unit}"


def library_arguments(options: Namespace, table: Table) -> dict[str, Any]:
    """t, y, and those keywords that the command has and the user gave."""
    flags = vars(options)
    arguments = {name: flags.get(name) for name in _SAME_IN_THE_LIBRARY.split()}
    if flags.get("period") is not None:
        arguments["period"] = quantities.period(options.period, table.dated)
    if flags.get("bounds"):
        arguments["bounds"] = {
            name: tuple(quantities.constant(end, "--bounds") for end in ends)
            for name, ends in options.bounds
        }
    by_row = {"t": table.time, "w": table.weights, "unpenalized": table.covariates}
    by_row = {name: rows for name, rows in by_row.items() if rows is not None}
    if table.groups is None:
        arguments |= by_row | {"y": table.values[:, 0] if len(table.names) == 1 else table.values}
    else:
        arguments |= _stacked(table, by_row)
    given = {name: value for name, value in arguments.items() if value is not None}
    return given | {"noise": None} if given.get("noise") == "none" else given


def _stacked(table: Table, by_row: dict[str, Any]) -> dict[str, Any]:
    """The library's long tables have one value column, so each is put below the last."""
    count = len(table.names)
    curves = np.array(curve_names(table), object).reshape(count, -1)[:, table.group_numbers]
    stacked = {name: np.concatenate([rows] * count) for name, rows in by_row.items()}
    return stacked | {"y": table.values.T.ravel(), "group": curves.ravel()}
