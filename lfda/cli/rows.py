"""A text file or a workbook as rows of text, each with its line number."""

import csv
import io
import sys
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from lfda.cli.cells import looks_like_value
from lfda.cli.numbers import is_ambiguous
from lfda.errors import DataError

Row = tuple[str, ...]

SAMPLE_ROWS = 200
_DELIMITERS = "\t;,|"


@dataclass(frozen=True)
class Rows:
    """The rows that are not blank. A workbook has no delimiter."""

    cells: list[Row]
    lines: list[int]
    delimiter: str | None = None


def read_rows(
    source: str | Path, *, encoding: str, delimiter: str | None, sheet: str | None, notes: list[str]
) -> Rows:
    try:
        content = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {source}: {error.strerror}.") from None
    suffix = Path(source).suffix.lower()
    if suffix in {".xls", ".ods", ".numbers"}:
        raise DataError(f"Cannot read {suffix} files. Save {source} as .xlsx or .csv.")
    if suffix == ".xlsx" or content.startswith(b"PK\x03\x04"):
        return _workbook_rows(content, sheet, notes)
    if sheet is not None:
        raise DataError(f"--sheet is for .xlsx workbooks, and {source} is not one.")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise DataError(f"--encoding {encoding} is unknown. Try cp1252 or utf-16.") from None
    except UnicodeError:
        raise DataError(
            f"The input is not {encoding} text. Give its encoding, such as --encoding cp1252 "
            "or --encoding utf-16."
        ) from None
    return _text_rows(text, delimiter)


def import_openpyxl() -> ModuleType:
    try:
        import openpyxl
    except ImportError:
        raise DataError("Workbooks need openpyxl: pip install 'lfda[xlsx]'") from None
    return openpyxl


def _text_rows(text: str, delimiter: str | None) -> Rows:
    stream = io.StringIO(text, newline="")
    if delimiter is None:
        delimiter = _find_delimiter(list(islice(filter(str.strip, stream), SAMPLE_ROWS)))
        stream.seek(0)
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter, delimiter)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise DataError(f"--delimiter takes one character, 'tab' or 'space', not {delimiter!r}.")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    rows = Rows([], [], delimiter)
    line = 1
    try:
        for row in reader:
            if "".join(row).strip():
                rows.cells.append(tuple(row))  # the garbage collector skips tuples of text
                rows.lines.append(line)
            previous, line = line, reader.line_num + 1
            if line - previous > 1:
                _refuse_swallowed_rows(row, previous, delimiter)
    except csv.Error as error:
        raise DataError(f"Line {line}: {error}. Look for a quote that is not closed.") from None
    return rows


def _refuse_swallowed_rows(row: list[str], line: int, delimiter: str) -> None:
    """A stray quote turns the rows below it into one cell, where they would be lost."""
    for cell in row:
        for later_line in cell.splitlines()[1:]:
            if sum(map(looks_like_value, later_line.split(delimiter))) > 1:
                raise DataError(f"Line {line} has a quote that is not closed. Close or remove it.")


def _find_delimiter(lines: list[str]) -> str:
    """The delimiter that leaves the largest share of whole numbers and dates."""

    def share_of_values(delimiter: str) -> float:
        try:
            rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            return 0
        cells = [cell for row in rows for cell in row if cell.strip()]
        values = sum(looks_like_value(cell) for row in rows if len(row) > 1 for cell in row)
        return values / max(len(cells), 1)

    best = max(_DELIMITERS, key=share_of_values)
    if share_of_values(best) > 0:
        return best
    return " " if share_of_values(" ") > 0 else ","


def _workbook_rows(content: bytes, sheet: str | None, notes: list[str]) -> Rows:
    load = import_openpyxl().load_workbook
    try:
        results = load(io.BytesIO(content), read_only=True, data_only=True)
        formulas = load(io.BytesIO(content), read_only=True)
        titles = [worksheet.title for worksheet in results.worksheets]
        wanted = [title for title in titles if sheet is None or title.lower() == sheet.lower()]
        if not wanted:
            raise DataError(f"There is no sheet {sheet!r}. --sheet takes: {', '.join(titles)}.")
        for title in wanted:
            rows = _sheet_rows(results[title], formulas[title])
            if rows.cells:
                break
    except (BadZipFile, KeyError, OSError, ParseError):
        raise DataError("The input is not a whole .xlsx workbook. Save it again.") from None
    if sheet is None and len(titles) > 1:
        notes.append(f"Read sheet {title!r} of {', '.join(titles)}; --sheet chooses another.")
    return rows


def _sheet_rows(results: Any, formulas: Any) -> Rows:
    rows = Rows([], [])
    for worksheet in (results, formulas):
        worksheet.reset_dimensions()  # some programs record a range smaller than the data
    for line, (cells, sources) in enumerate(zip(results.rows, formulas.rows, strict=True), 1):
        for cell, source in zip(cells, sources, strict=True):
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise DataError(
                    f"The formula in {source.coordinate} has no saved result. "
                    "Open the workbook in a spreadsheet and save it."
                )
        row = tuple(_cell_text(cell.value) for cell in cells)
        if "".join(row).strip():
            rows.cells.append(row)
            rows.lines.append(line)
    return rows


def _cell_text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    text = "" if value is None else str(value)
    # A stored 1.234 is certain, and the extra zero keeps it so.
    return text + "0" if isinstance(value, float) and is_ambiguous(text) else text
