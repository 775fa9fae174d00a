"""Read a table of curves: choose the time, value, weight and group columns, and convert them."""

import re
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lfda.cli import dates
from lfda.cli.cells import is_missing, label, mark_shown, marks, numbers, refuse
from lfda.cli.doubts import Glance, check_codes, check_default_time, check_plain
from lfda.cli.layout import find_table, key, transposed
from lfda.cli.rows import read_rows
from lfda.cli.written_equations import names_in_equations
from lfda.errors import DataError

_ROLES = "time", "value", "covariate", "weights", "group", "until"
_CLOCK = re.compile(r"\d\d?(:.*|\.\d\d\.\d\d)")


class Table(NamedTuple):
    """A file's columns by their roles, in its row order. Times are numbers, dates or durations."""

    time: Any
    time_text: pd.Series
    values: pd.DataFrame
    covariates: pd.DataFrame
    weights: Any
    groups: pd.Series | None
    ends: Any = None
    inputs: dict[str, Any] | None = None


def read_table(flags: Namespace, notes: list[str]) -> Table:
    """`notes` gains what was left out or assumed. What can be read in two ways is refused."""
    rows, delimiter = read_rows(flags, notes)
    given = {role: np.ravel(vars(flags).get(role) or []).tolist() for role in _ROLES}
    wanted = {key(name) for names in given.values() for name in names}
    cells = find_table(transposed(rows) if flags.transpose else rows, flags.header, wanted, notes)
    shorts, aliases = cells.attrs.pop("short"), cells.attrs.pop("aliases")
    roles = {role: [_find(aliases, name, role) for name in names] for role, names in given.items()}
    states, others = names_in_equations(flags)
    taken = {name for names in roles.values() for name in names}
    roles["input"] = [
        name
        for name in cells
        if name in others - taken and (roles["time"] or name != cells.columns[0])
    ]
    roles["value"] = roles["value"] or [
        name for name in states if name in cells and name not in taken
    ]
    _fill_roles(roles, cells, notes)
    if delimiter == " " and not flags.delimiter and shorts and shorts[0] < cells.index[-1]:
        advice = "Write NA for each, or give --delimiter space if they are the last ones."
        raise DataError(f"Line {shorts[0]} lacks cells, and spaces do not show which. {advice}")
    text = dates.joined(*(cells[name] for name in roles["time"]))
    if not roles["group"] and (later := _later_blocks(text)).any():
        again = f"The times start again at line {text.index[later][0]}"
        if flags.header is None:
            raise DataError(f"{again}. Choose a block by its --header LINE.")
        notes.append(f"{again}; the rest is left out.")
        cells, text = cells[~later], text[~later]

    numeric = [name for role in (*_ROLES[:4], "input") for name in roles[role]]
    numeric = [name for name in numeric if name in roles["value"] or marks(cells[name].iloc[0])]
    shown = {name: flags.decimal or mark_shown(cells[name].to_numpy()) for name in numeric}
    hints = (delimiter == ";" or "," in "".join(cells[name].tolist()) for name in numeric)
    usual = next(filter(None, shown.values()), None) or (None if any(hints) else ".")
    codes = [float(code.replace(",", ".")) for code in flags.missing if marks(code)]

    def read(name: str) -> Any:
        own = cells[name]
        if flags.missing:
            own = own.mask(own.str.strip().isin(flags.missing), "")
        found = numbers(own, shown.get(name) or usual)
        values = np.where(np.isin(found, codes), np.nan, found)
        if "none" not in flags.missing and name not in roles["weights"]:
            check_codes(own, values)
        return values

    time = _times(text, shown.get(text.name) or usual, flags.dates, notes, not roles["group"])
    weights = groups = None
    values, covariates = (
        pd.DataFrame({name: read(name) for name in roles[role]}, cells.index)
        for role in _ROLES[1:3]
    )
    for name in covariates:
        refuse(cells[name], covariates[name].isna(), "is a missing covariate. Fill it in.")
    for name in roles["weights"]:
        weights = np.where(values.isna().all(axis=1), 0, read(name))
        refuse(cells[name], ~(weights >= 0), "is not a weight. Give 0 to leave the row out.")
    for name in roles["group"]:  # NA is a fair name for a group, so only a blank is missing
        groups = cells[name].map({cell: label(cell) for cell in cells[name].unique()})
        refuse(cells[name], groups == "", "names no group. Fill it in.")
    ends = None
    for name in roles["until"]:
        ends = _times(cells[name], flags.decimal or usual, flags.dates, [], False)
    inputs = {name: read(name) for name in roles["input"]}
    if text.name in others and time.dtype.kind in "fi":
        inputs[text.name] = "t"
    return Table(time, text, values, covariates, weights, groups, ends, inputs)


def _later_blocks(text: pd.Series) -> Any:
    """The rows from the first break after which most times have been seen already."""
    breaks = np.diff(text.index, prepend=text.index[:1]) > 1
    later = np.cumsum(breaks & text.duplicated().to_numpy() if breaks.any() else breaks) > 0
    return later & (later.any() and text[later].isin(text[~later]).mean() > 0.5)


def _find(aliases: dict[str, list[str]], name: str, role: str) -> str:
    found = [name] if name in aliases else [own for own in aliases if key(own) == key(name)]
    found = found or [own for own, more in aliases.items() if key(name) in map(key, more)]
    if len(found) != 1:
        how, choices = "several columns" if found else "no column", str(found or [*aliases])[1:-1]
        raise DataError(
            f"--{role} {name!r} matches {how}. Give a number, or one of {choices:.200}."
        )
    return found[0]


def _fill_roles(roles: dict[str, list[str]], cells: pd.DataFrame, notes: list[str]) -> None:
    """By default time is the first column left, with any clock beside it. The rest are curves."""
    chosen = [name for names in roles.values() for name in names]
    for name in (name for name in chosen if chosen.count(name) > 1):
        raise DataError(f"Column {name!r} is given twice among --{', --'.join(_ROLES)}.")
    others = [Glance(cells[name]) for name in cells if name not in chosen]
    others = [one for one in others if one.cells or not one.name.startswith("column ")]
    if others and not roles["time"]:
        first, *others = others
        beside = "".join(others[0].cells[:1]) if others and first.dated else ""
        if beside and _CLOCK.fullmatch(first.cells[0]) and others[0].dated and ":" not in beside:
            first, others[0], beside = others[0], first, first.cells[0]
        clock = _CLOCK.fullmatch(beside) and ":" not in first.cells[0]
        roles["time"] = [first.name, *([others.pop(0).name] if clock else [])]
        check_default_time(first, others, bool(roles["group"] or clock), notes)
    for one in others[:] if roles["time"] else ():  # what is left of a clock
        follows = cells.columns.get_loc(one.name) == cells.columns.get_loc(roles["time"][-1]) + 1
        half = re.fullmatch("(?i)([ap]m)+", "".join(one.cells))
        small = re.fullmatch("(?i)millitm|milliseconds?", one.name)
        if follows and (half or small) and ":" in cells[roles["time"][-1]].iloc[0]:
            roles["time"].append(others.pop(others.index(one)).name)
    for one in [] if roles["value"] else others:
        if one.numeric and not one.row_numbers:  # a slip in it is then reported, not skipped
            roles["value"].append(one.name)
        else:
            kind = "row numbers" if one.numeric else "dates" if one.dated else "text"
            notes.append(
                f"Skipped column {one.name!r}: it holds {kind if one.cells else 'nothing'}."
            )
    if not (roles["time"] and roles["value"]):
        raise DataError(
            "There is no column of numbers beside the times. Check --time and --delimiter."
        )


def _times(
    text: pd.Series, mark: str | None, order: str | None, notes: list[str], runs: bool
) -> Any:
    blank = [cell for cell in text.to_numpy() if not "0" <= cell < ":" and is_missing(cell)]
    advice = "Fill it in, or check --time and --header."
    refuse(text, blank and text.isin(blank), f"is not a time. {advice}")
    glance = Glance(text)
    compact = glance.compact and text.str.fullmatch(dates.COMPACT).all()
    asked = order == "clock" or (order and re.fullmatch(r"\d{6,}|\d{4}\.\d\d?", text.iloc[0]))
    if order == "none" or (glance.numeric and not (asked or compact)):
        values = numbers(text, mark)
        if order != "none":
            check_plain(text, values)
        return values
    if glance.numeric and not order:
        notes.append(f"Read {text.iloc[0]} and the like as dates; --dates none keeps them numbers.")
    return dates.times(
        dates.spelled_out(text, order) if glance.numeric else text, order, notes, runs
    )
