"""Write results whole or not at all, and never over the input."""

import csv
import io
import math
import os
import secrets
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lfda.cli.cells import escape_formula
from lfda.cli.rows import import_openpyxl
from lfda.errors import DataError

Cells = Sequence[str] | NDArray[Any]

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384


def write_table(
    destination: str | Path,
    columns: Sequence[tuple[str, Cells]],
    *,
    source: str | Path | None = None,
) -> None:
    """Write (name, cells) columns as CSV, or as a workbook if the name ends in .xlsx.

    Cells are text, or an array of numbers or dates. Numbers keep every digit, and NaN is an
    empty cell. In CSV, text that a spreadsheet would run gains a leading apostrophe.
    """
    is_workbook = Path(destination).suffix.lower() == ".xlsx"
    write_bytes(destination, _workbook(columns) if is_workbook else _csv(columns), source=source)


def write_bytes(
    destination: str | Path, content: bytes, *, source: str | Path | None = None
) -> None:
    """Put `content` at a path in one step, or on standard output if the path is "-"."""
    check_destination(destination, source=source)
    if destination == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    path = Path(destination)
    try:
        if path.exists() and not path.is_file():  # a pipe or device must not be replaced
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content)
    except OSError as error:
        raise DataError(f"Cannot write {destination}: {error.strerror}.") from None


def check_destination(destination: str | Path, *, source: str | Path | None = None) -> None:
    """Refuse a destination that cannot be used. Call it early, to spare a long computation."""
    if destination == "-":
        return
    path = Path(destination)
    if path.is_dir():
        raise DataError(f"Cannot write {destination}: it is a folder. Give a file name.")
    if not path.parent.is_dir():
        raise DataError(f"Cannot write {destination}: there is no folder {path.parent}.")
    if path.is_file() and source is not None and _is_source(path, source):
        raise DataError(f"{destination} is the input file. Choose another name for the output.")
    if path.exists() and not os.access(path, os.W_OK):
        raise DataError(f"Cannot write {destination}: it is read-only.")


def _is_source(path: Path, source: str | Path) -> bool:
    try:
        status = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
    except OSError:
        return False
    return os.path.samestat(path.stat(), status)


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".lfda-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _csv(columns: Sequence[tuple[str, Cells]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(escape_formula(name) for name, _ in columns)
    writer.writerows(zip(*(_csv_cells(cells) for _, cells in columns), strict=True))
    return text.getvalue().encode()


def _csv_cells(cells: Cells) -> list[str]:
    if not isinstance(cells, np.ndarray) or cells.dtype.kind in "UO":
        return [escape_formula(str(cell)) for cell in cells]
    if cells.dtype.kind == "M":
        unit = next((u for u in ("D", "s") if (cells.astype(f"M8[{u}]") == cells).all()), "us")
        return list(cells.astype(f"M8[{unit}]").astype(str))
    return ["" if math.isnan(x) else repr(x).removesuffix(".0") for x in cells.tolist()]


def _workbook(columns: Sequence[tuple[str, Cells]]) -> bytes:
    if len(columns) > _SHEET_COLUMNS or any(len(cells) >= _SHEET_ROWS for _, cells in columns):
        raise DataError("The result is too large for a worksheet. Write a .csv file instead.")
    openpyxl = import_openpyxl()
    workbook = openpyxl.Workbook()
    lists = ([name, *_python_values(cells)] for name, cells in columns)
    for line, row in enumerate(zip(*lists, strict=True), 1):
        for position, value in enumerate(row, 1):
            try:
                _fill(workbook.active.cell(line, position), value)
            except openpyxl.utils.exceptions.IllegalCharacterError:
                raise DataError(f"A worksheet cannot hold {value!r}. Write a .csv file.") from None
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def _python_values(cells: Cells) -> Sequence[object]:
    if not isinstance(cells, np.ndarray):
        return cells
    return list((cells.astype("M8[us]") if cells.dtype.kind == "M" else cells).tolist())


def _fill(cell: Any, value: object) -> None:
    if isinstance(value, float):
        if not math.isnan(value):
            cell.value = repr(value)  # openpyxl would round a float to 16 digits
            cell.data_type = "n" if math.isfinite(value) else "s"
        return
    cell.value = value
    if isinstance(value, str):
        cell.data_type = "s"  # or =A1 would become a formula
