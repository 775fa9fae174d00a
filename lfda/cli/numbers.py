"""Columns of numbers, with either decimal mark and with thousands separators."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lfda.cli.cells import CellError, is_missing

_EITHER_MARK = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}")


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    separator = rf"[{thousands}\s'\u2019]"
    grouped = (
        rf"[1-9]\d{{0,2}}(?:{separator}\d{{3}})+|[1-9]\d?(?:{separator}\d\d)+{separator}\d{{3}}"
    )
    digits = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    sign = r"[-+\N{MINUS SIGN}]?"
    return re.compile(rf"{sign}(?:{digits})(?:[eE]{sign}\d+)?")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_GROUPING_SPACE = re.compile(r"[\s'\u2019]")


def is_ambiguous(cell: str) -> bool:
    """Whether the one mark in a number such as 1,234 could be of either kind."""
    return _EITHER_MARK.fullmatch(cell.strip()) is not None


def decimal_mark_shown(cells: Sequence[str]) -> str | None:
    """The decimal mark of the first number that can be read in only one way."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark, form in _SPELLINGS.items() if form.fullmatch(cell.strip())]
            if len(marks) == 1:
                return marks[0]
    return None


def parse_numbers(cells: Sequence[str], decimal: str | None) -> NDArray[np.float64]:
    """Read a column, with NaN for missing cells. With no known mark, 1,234 is refused."""
    if decimal is None:
        _refuse_ambiguous(cells)
        decimal = "."
    values = _parse_plain(cells, decimal)
    if values is None:
        values = np.array([_parse_cell(cell, decimal, index) for index, cell in enumerate(cells)])
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise CellError(int(infinite[0]), "is not finite. Correct it, or leave the cell empty.")
    return values


def _refuse_ambiguous(cells: Sequence[str]) -> None:
    for index, cell in enumerate(cells):
        if ("." in cell or "," in cell) and is_ambiguous(cell):
            raise CellError(
                index,
                "could have a decimal mark or a thousands separator. "
                "Give the decimal mark: --decimal . or --decimal ,",
            )


def _parse_plain(cells: Sequence[str], decimal: str) -> NDArray[np.float64] | None:
    """The fast route, for a column that `float` reads as it was meant."""
    text = "".join(cells)
    if "_" in text or (decimal == "," and "." in text):
        return None
    if decimal == ",":
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        return np.array([float(cell) if cell and cell != "NA" else np.nan for cell in cells])
    except ValueError:
        return None


def _parse_cell(cell: str, decimal: str, index: int) -> float:
    cell = cell.strip()
    if _SPELLINGS[decimal].fullmatch(cell):
        cell = cell.replace(",", "") if decimal == "." else cell.replace(".", "").replace(",", ".")
        return float(_GROUPING_SPACE.sub("", cell).replace("\N{MINUS SIGN}", "-"))
    if is_missing(cell):
        return np.nan
    if decimal_mark_shown([cell]):
        raise CellError(
            index,
            f"does not use the decimal mark {decimal!r}. Use one mark throughout, "
            "and give it with --decimal.",
        )
    raise CellError(index, "is not a number. Correct it, or leave the cell empty.")
