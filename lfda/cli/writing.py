"""Write results whole or not at all, and never over the input."""

import io
import math
import os
import sys
from pathlib import Path

import pandas as pd

from lfda.cli.cells import FORMULA, marks
from lfda.errors import DataError
from lfda.files import check_writable, write_whole


def write_table(destination: str, table: pd.DataFrame, source: str | None = None) -> None:
    """As CSV, or as a workbook if the name ends in .xlsx. Numbers keep every digit."""
    is_workbook = Path(destination).suffix.lower() == ".xlsx"
    write_bytes(destination, _workbook(table) if is_workbook else _csv(table), source)


def write_bytes(destination: str, content: bytes, source: str | None = None) -> None:
    """Put `content` at a path in one step, or on standard output if the path is "-"."""
    check_destination(destination, source)
    if destination == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    write_whole(Path(destination), content)


def check_destination(destination: str, source: str | None = None) -> None:
    """Refuse a destination that cannot be used. Call it early, to spare a long computation."""
    if destination == "-":
        return
    if (path := Path(destination)).is_file() and source is not None and _is_source(path, source):
        raise DataError(f"{destination} is the input file. Choose another name for the output.")
    check_writable(path)


def _is_source(path: Path, source: str) -> bool:
    try:
        status = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
    except OSError:
        return False
    return os.path.samestat(path.stat(), status)


def _csv(table: pd.DataFrame) -> bytes:
    def inert(cell: str) -> str:  # text that a spreadsheet would run gains an apostrophe
        return "'" * (cell.startswith(FORMULA) and not marks(cell)) + cell

    texts = {name: own.map(inert) for name, own in table.items() if own.dtype.kind == "O"}
    return str(
        pd.DataFrame({**table, **texts}).to_csv(None, header=[*map(inert, table)], index=False)
    ).encode()


def _workbook(table: pd.DataFrame) -> bytes:
    try:
        from openpyxl import Workbook
        from openpyxl.utils.exceptions import IllegalCharacterError
    except ImportError:
        raise DataError("Writing a workbook needs openpyxl: pip install 'lfda[xlsx]'") from None
    if len(table) >= 2**20 or table.shape[1] > 2**14:
        raise DataError("The result is too large for a worksheet. Write a .csv file instead.")
    book, content = Workbook(), io.BytesIO()
    for line, row in enumerate([table.columns, *table.itertuples(index=False)], 1):
        for place, value in ((j, value) for j, value in enumerate(row, 1) if value == value):
            try:  # openpyxl would round a float to 16 digits, and take =A1 for a formula
                cell = book.active.cell(line, place, repr(value) if type(value) is float else value)
            except IllegalCharacterError:
                raise DataError(f"A worksheet cannot hold {value!r}. Write a .csv file.") from None
            if isinstance(value, (str, float)):
                cell.data_type = "n" if type(value) is float and math.isfinite(value) else "s"
    book.save(content)
    return content.getvalue()
