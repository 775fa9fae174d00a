"""Read a table of curves: choose the time, value, weight and group columns, and convert them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lfda.cli.cells import CellError, clean_label, is_missing, looks_like_value
from lfda.cli.dates import DateOrder, numbers_spell_dates, parse_dates
from lfda.cli.layout import (
    Column,
    describe_lines,
    find_columns,
    mostly_numbers,
    name_key,
    spread_sample,
)
from lfda.cli.numbers import decimal_mark_shown, parse_numbers
from lfda.cli.rows import read_rows
from lfda.cli.time_column import check_default_time
from lfda.errors import DataError

Times = NDArray[np.float64] | NDArray[np.datetime64]


@dataclass(frozen=True, eq=False)
class Table:
    """The curves of a file, in its row order.

    `values` has shape (n, k), with one of `names` for each column and NaN where a value is
    missing. `time` holds numbers, or dates in UTC. `notes` tell the user what was left out or
    assumed, and should be shown.
    """

    time_name: str
    time: Times
    time_text: tuple[str, ...]
    names: tuple[str, ...]
    values: NDArray[np.float64]
    weights: NDArray[np.float64] | None
    group_name: str | None
    groups: tuple[str, ...] | None
    covariate_names: tuple[str, ...]
    covariates: NDArray[np.float64] | None
    notes: tuple[str, ...]

    @property
    def dated(self) -> bool:
        return self.time.dtype.kind == "M"

    @cached_property
    def group_labels(self) -> list[str]:
        """Each group once, in the order in which they first appear."""
        return list(dict.fromkeys(self.groups or ()))

    @cached_property
    def group_numbers(self) -> NDArray[np.intp]:
        """Each row's place among `group_labels`; 0 if there are no groups."""
        if self.groups is None:
            return np.zeros(len(self.time), np.intp)
        numbers = {label: number for number, label in enumerate(self.group_labels)}
        return np.array([numbers[label] for label in self.groups], np.intp)


def read_table(
    source: str | Path,
    *,
    time: str | None = None,
    values: Sequence[str] = (),
    weights: str | None = None,
    group: str | None = None,
    covariates: Sequence[str] = (),
    header: int | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    dates: DateOrder | Literal["none"] | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
) -> Table:
    """Read delimited text or an .xlsx workbook from a path, or from standard input if "-".

    Each option is the flag of the same name (`values` is --value, repeated). Columns are given
    by name, or by number from 1. By default time is the first column that has no other role,
    and every other numeric column is a curve. `header` is the header's line, or 0 for none.
    `dates="none"` keeps times such as 20200131 as numbers. Whatever could be read in two ways
    raises a `DataError` that names the flag to settle it.
    """
    notes: list[str] = []
    rows = read_rows(source, encoding=encoding, delimiter=delimiter, sheet=sheet, notes=notes)
    wanted = [name for name in (time, *values, weights, group, *covariates) if name is not None]
    columns = _drop_empty_rows(find_columns(rows, header, wanted, notes), notes)

    group_column = None if group is None else _find(columns, group, "--group")
    weight_column = None if weights is None else _find(columns, weights, "--weights")
    curves = [_find(columns, name, "--value") for name in values]
    regressors = [_find(columns, name, "--covariate") for name in covariates]
    chosen = [column for column in (group_column, weight_column, *curves, *regressors) if column]
    others = [column for column in columns if column not in chosen]
    time_column = _first_column(others) if time is None else _find(columns, time, "--time")
    _refuse_double_use([time_column, *chosen])
    if time is None:
        check_default_time(time_column, others[1:], notes)
    curves = curves or _numeric_columns([c for c in others if c is not time_column], notes)
    if not curves:
        raise DataError(
            " ".join([f"There is no column of numbers beside {time_column.name!r}.", *notes])
            + " Check --time, --delimiter and --header."
        )

    numeric = [time_column, *curves, *regressors, *([weight_column] if weight_column else [])]
    marks = _decimal_marks(numeric, decimal, rows.delimiter)
    time_text = tuple(map(str.strip, time_column.cells))
    with _locating_errors(time_column):
        times = _parse_times(time_text, marks[time_column.name], dates, notes)
    if dates != "none" and _looks_like_day_numbers(time_column.name, times):
        notes.append(
            f"Read column {time_column.name!r} as plain numbers. If they are a spreadsheet's day "
            "numbers, format it as dates and save again."
        )
    measured = np.column_stack([_numbers(curve, marks[curve.name]) for curve in curves])
    return Table(
        time_name=time_column.name,
        time=times,
        time_text=time_text,
        names=tuple(curve.name for curve in curves),
        values=measured,
        weights=(
            _weights(weight_column, marks[weight_column.name], measured) if weight_column else None
        ),
        group_name=group_column.name if group_column else None,
        groups=_groups(group_column, notes) if group_column else None,
        covariate_names=tuple(column.name for column in regressors),
        covariates=(
            np.column_stack([_covariate(column, marks[column.name]) for column in regressors])
            if regressors
            else None
        ),
        notes=tuple(notes),
    )


@contextmanager
def _locating_errors(column: Column) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        line, cell = column.lines[error.index], column.cells[error.index].strip()
        raise DataError(f"Line {line}, column {column.name!r}: {cell[:60]!r} {error}") from None


def _drop_empty_rows(columns: list[Column], notes: list[str]) -> list[Column]:
    """Leave out rows such as NA,NA, which have neither a time nor a value."""
    if not columns:
        raise DataError("The input has no rows of data.")
    lines = columns[0].lines
    empty: Sequence[int] = range(len(lines))
    for column in columns:
        cells = column.cells
        # A last digit rules out most cells at little cost.
        empty = [i for i in empty if not cells[i][-1:].isdigit() and is_missing(cells[i])]
    if not empty:
        return columns
    notes.append(f"Skipped {describe_lines([lines[i] for i in empty])}: every cell is missing.")
    kept = np.ones(len(lines), dtype=bool)
    kept[list(empty)] = False
    lines = list(compress(lines, kept))
    return [replace(c, cells=list(compress(c.cells, kept)), lines=lines) for c in columns]


def _find(columns: list[Column], name: str, flag: str) -> Column:
    matches = (
        [column for column in columns if column.name == name]
        or [column for column in columns if name_key(column.name) == name_key(name)]
        or [column for column in columns if str(column.position) == name]
    )
    if len(matches) == 1:
        return matches[0]
    problem = "matches several columns" if matches else "matches no column"
    choices = ", ".join(repr(column.name) for column in (matches or columns)[:12])
    more = ", ..." if len(matches or columns) > 12 else ""
    raise DataError(f"{flag} {name!r} {problem}. Give its number, or one of {choices}{more}.")


def _first_column(columns: list[Column]) -> Column:
    if not columns:
        raise DataError("No column is left for time. Choose it with --time.")
    if len(columns) > 2 and columns[1].named and _holds_row_numbers(columns[0]):
        raise DataError(
            f"The first column has no name and only counts the rows. Give --time "
            f"{columns[1].name!r}, or --time {columns[0].position} if the count is the time."
        )
    return columns[0]


def _holds_row_numbers(column: Column) -> bool:
    """R and pandas write these, unnamed, before the data."""
    if column.named or column.position != 1 or column.cells[0] not in {"0", "1"}:
        return False
    return all(cell == str(n) for n, cell in enumerate(column.cells, int(column.cells[0])))


def _refuse_double_use(columns: list[Column]) -> None:
    names = [column.name for column in columns]
    for name in names:
        if names.count(name) > 1:
            raise DataError(
                f"Column {name!r} is given twice among --time, --value, --weights, --group "
                "and --covariate."
            )


def _numeric_columns(columns: list[Column], notes: list[str]) -> list[Column]:
    """Columns that are mostly numbers, so that a slip in one is reported and not skipped."""
    numeric = []
    for column in columns:
        present = [cell for cell in spread_sample(column.cells) if not is_missing(cell)]
        present = present or [cell for cell in column.cells if not is_missing(cell)]
        if not present:
            notes.append(f"Skipped column {column.name!r}: it is empty.")
        elif _holds_row_numbers(column):
            notes.append("Skipped the first column: it only counts the rows.")
        elif mostly_numbers(present):
            numeric.append(column)
        else:
            example = next(cell for cell in present if not mostly_numbers([cell]))
            kind, flag = ("dates", "--time") if looks_like_value(example) else ("text", "--group")
            notes.append(
                f"Skipped column {column.name!r}: it holds {kind}, like {example[:40]!r}. "
                f"{flag} can use it."
            )
    return numeric


def _decimal_marks(
    columns: list[Column], decimal: str | None, delimiter: str | None
) -> dict[str, str | None]:
    """Each column's mark: as given, as its cells show, or as the rest of the file shows."""
    shown = {column.name: decimal or decimal_mark_shown(column.cells) for column in columns}
    in_file = set(filter(None, shown.values()))
    for column in columns:
        if shown[column.name]:
            continue
        if len(in_file) == 1:
            shown[column.name] = min(in_file)
        elif not in_file and delimiter != ";" and "," not in "".join(column.cells):
            shown[column.name] = "."  # nothing hints at decimal commas
    return shown


def _parse_times(
    cells: Sequence[str],
    decimal: str | None,
    dates: DateOrder | Literal["none"] | None,
    notes: list[str],
) -> Times:
    missing = "is not a time. Fill it in, or check --time and --header."
    if dates != "none" and numbers_spell_dates(cells):
        notes.append(f"Read times like {cells[0]} as dates; --dates none keeps them as numbers.")
    elif dates == "none" or mostly_numbers(spread_sample(cells)):
        times = parse_numbers(cells, decimal)
        if np.isnan(times).any():
            raise CellError(int(np.isnan(times).argmax()), missing)
        return times
    try:
        return parse_dates(cells, dates, notes)
    except CellError as error:
        if is_missing(cells[error.index]):
            raise CellError(error.index, missing) from None
        raise


def _looks_like_day_numbers(name: str, times: Times) -> bool:
    """Spreadsheets count days from 1900, so these are the years 1927 to 2119."""
    if times.dtype.kind == "M" or "date" not in name_key(name):
        return False
    return bool(times.min() > 10_000 and times.max() < 80_000)


def _numbers(column: Column, decimal: str | None) -> NDArray[np.float64]:
    with _locating_errors(column):
        return parse_numbers(column.cells, decimal)


def _covariate(column: Column, decimal: str | None) -> NDArray[np.float64]:
    numbers = _numbers(column, decimal)
    with _locating_errors(column):
        if np.isnan(numbers).any():
            raise CellError(int(np.isnan(numbers).argmax()), "is a missing covariate. Fill it in.")
    return numbers


def _weights(
    column: Column, decimal: str | None, values: NDArray[np.float64]
) -> NDArray[np.float64]:
    weights = _numbers(column, decimal)
    weights[np.isnan(weights) & np.isnan(values).all(axis=1)] = 0
    with _locating_errors(column):
        if not (weights >= 0).all():
            raise CellError(
                int((weights >= 0).argmin()),
                "is not a weight. Give a positive number, or 0 to leave the row out.",
            )
    return weights


def _groups(column: Column, notes: list[str]) -> tuple[str, ...]:
    labels = {cell: clean_label(cell) for cell in dict.fromkeys(column.cells)}
    spellings: dict[str, str] = {}
    with _locating_errors(column):
        for cell, label in labels.items():
            if not label:  # NA is a fair name for a group, so only a blank is missing
                raise CellError(column.cells.index(cell), "names no group. Fill it in.")
            if (first := spellings.setdefault(label.casefold(), label)) != label:
                notes.append(f"Groups {first!r} and {label!r} differ only in case; kept apart.")
    return tuple(labels[cell] for cell in column.cells)
