"""What the text of a cell looks like, and columns of it as numbers."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from lfda.errors import DataError

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
SPELLED = rf"(?:[a-z]+,? )?(?:\d+[a-z]*[-/. ]*{MONTH}|{MONTH}[-/. ]*\d+[a-z]*)(?:[-/., ]+\d+)?"
FORMULA = ("=", "+", "-", "@", "\t", "\r")

_MISSING = re.compile(r"[-*–—.?]*|#?n[/.]?a\.?|-?nan|nat|null|none|missing|<na>|\\n", re.I)
_GROUPED = r"[1-9]\d{0,2}(?:[,\s'’]\d\d)*(?:[,\s'’]\d{3})+"
_NUMBER = re.compile(rf"[-+−]?(?:(?:(?:{_GROUPED}|\d+)(?:\.\d*)?|\.\d+)(?:e[-+−]?\d+)?|inf)", re.I)
_DATE = rf"\d+[-/.]\d+[-/.]?\d*|\d{{8}}|\d{{4}}.?[qwm]\d[-\d]*|q\d.\d{{4}}|{SPELLED}|\d+ days?"
_CLOCK = r"\d[\d:., ]*(?:[ap]m)? ?[a-z]{0,4}(?:[-+][\d:]+)?"
_TIME = re.compile(rf"(?:{_DATE})(?:(?:t|,? +|,? at ){_CLOCK})?|(?=[\d.]+:){_CLOCK}", re.I)
_AS_POINT = {".": {}, ",": str.maketrans(",.", ".,")}


def marks(cell: str) -> list[str]:
    """The decimal marks under which it is a number."""
    return [mark for mark in ".," if _NUMBER.fullmatch(cell.strip().translate(_AS_POINT[mark]))]


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell.strip()))


def is_value(cell: str) -> bool:
    return bool(marks(cell) or _TIME.fullmatch(cell.strip()))


def is_text(cell: str) -> bool:
    return not (is_missing(cell) or is_value(cell))


def label(cell: str) -> str:
    """A name without stray spaces, or the apostrophe that keeps a spreadsheet from running it."""
    name = " ".join(cell.split())
    return name[1:] if name.startswith("'") and name.startswith(FORMULA, 1) else name


def refuse(cells: pd.Series, bad: Any, problem: str) -> None:
    """Name the first cell that is `bad`, if one is. A column is indexed by its lines."""
    if np.any(bad):
        line, cell = cells.index[place := np.argmax(bad)], cells.iloc[place].strip()[:60]
        raise DataError(f"Line {line}, column {cells.name!r}: {cell!r} {problem}")


def mark_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first number that can be read in only one way."""
    found = (marks(cell) for cell in cells if "." in cell or "," in cell)
    return next((own[0] for own in found if len(own) == 1), None)


def numbers(cells: pd.Series, mark: str | None) -> Any:
    """NaN where they are missing. With no known mark, 1,234 is refused."""
    either = mark is None and cells.str.fullmatch(r"\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*")
    refuse(cells, either, "may have a decimal or a thousands mark. Give --decimal . or --decimal ,")
    own = cells.tolist()
    if "_" in (text := "\0".join(own)) or mark == ",":  # float would overlook a _
        own = text.replace("_", "!").translate(_AS_POINT[mark or "."]).split("\0")
    values = np.fromiter(map(_number, own), float, len(own))
    advice = "Correct it, or see --missing, --decimal and --header."
    refuse(cells, np.isinf(values), f"is not a number, or not finite. {advice}")
    whole = (np.abs(values[:1]) > 2**53).any() and re.fullmatch(r"[-\d\s\0]*", text)
    return pd.to_numeric(cells).to_numpy() if whole else values  # nanoseconds need every digit


def _number(cell: str) -> float:
    """Infinite if it is none."""
    try:
        return float(cell)
    except ValueError:
        bare = re.sub(r"[,\s'’]", "", cell).replace("−", "-")
        return np.nan if is_missing(cell) else float(bare) if "." in marks(cell) else np.inf


def stripped(cells: pd.Series) -> pd.Series:
    own = np.fromiter(map(str.strip, cells.to_numpy()), object, len(cells))
    return pd.Series(own, cells.index, object, cells.name, copy=False)
