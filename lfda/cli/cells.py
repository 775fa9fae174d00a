"""What the text of one cell looks like, before its column says what it means."""

import re

_MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "missing", "<na>", "#n/a"}
    | {"\\n", "-", "--", ".", "?", "\N{EN DASH}", "\N{EM DASH}"}
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?(?:[.,]?\d(?:[\d.,'\u2019]|\s(?=\d{3}))*"
    r"(?:e[-+\N{MINUS SIGN}]?\d+)?|inf(?:inity)?)",
    re.IGNORECASE,
)
_DATE = re.compile(
    r"(?:\d{1,4}[-/.]\d{1,4}(?:[-/.]\d{1,4})?|\d{8}|\d{4}[- ]?[qw]\d[-\d]*|q\d[- ]\d{4}"
    rf"|(?:[a-z]+,? )?(?:\d+[a-z]*[-/. ]*{_MONTH}|{_MONTH}[-/. ]*\d+[a-z]*)(?:[-/., ]+\d+)?)"
    r"(?:(?:t|,? +|,? at )\d[\d:., ]*(?:[ap]m)? ?[a-z]{0,4}(?:[-+][\d:]+)?)?",
    re.IGNORECASE,
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class CellError(ValueError):
    """A cell that cannot be read. The caller knows its line and column, and adds them."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING


def looks_like_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def looks_like_value(cell: str) -> bool:
    """Whether a cell holds a number or a date, in any spelling."""
    return looks_like_number(cell) or _DATE.fullmatch(cell.strip()) is not None


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not looks_like_value(cell)


def escape_formula(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if cell.startswith(_FORMULA_STARTS) and not looks_like_number(cell):
        return "'" + cell
    return cell


def clean_label(cell: str) -> str:
    """A name without stray spaces, line breaks or the apostrophe of `escape_formula`."""
    label = " ".join(cell.split())
    return label[1:] if label.startswith("'") and label.startswith(_FORMULA_STARTS, 1) else label
