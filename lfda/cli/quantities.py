"""Numbers, times and durations as they are typed in flags."""

import re
from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from lfda.cli.cells import CellError
from lfda.cli.dates import parse_dates
from lfda.cli.reading import Times
from lfda.errors import DataError, OperatorError
from lfda.operators.parsing import as_function

_DAYS = {
    "s|secs?|seconds?": "1/86400",
    "mins?|minutes?": "1/1440",
    "h|hrs?|hours?": "1/24",
    "d|days?": "1",
    "w|weeks?": "7",
    "mo|months?": "365.25/12",
    "y|yrs?|years?": "365.25",
}


def constant(text: str, flag: str) -> float:
    """A number, or a formula for one such as 2*pi."""
    try:
        return float(as_function(text))
    except (OperatorError, TypeError):
        raise DataError(f"{flag} takes numbers such as 1.5 or 2*pi, not {text!r:.60}") from None


def times(texts: Sequence[str], flag: str, options: Namespace, dated: bool = False) -> Times:
    """Times with spaces or commas between them; dates if the file has dates."""
    cells = [cell.strip() for text in texts for cell in text.split(",")]
    if not dated:
        return np.array([constant(cell, flag) for cell in cells])
    try:
        return parse_dates(cells, options.dates, [])
    except CellError as error:
        raise DataError(
            f"the file has dates, so {flag} takes dates such as 2020-03-31, "
            f"not {cells[error.index]!r:.60}"
        ) from None


def period(text: str, dated: bool = False) -> str:
    """A period as a formula in the file's unit of time, which for dates is the day."""
    for unit, days in _DAYS.items():
        if match := re.fullmatch(rf"(\d+\.?\d*|\.\d+)? *(?:{unit})", text.strip(), re.IGNORECASE):
            if not dated:
                raise DataError(f"--period {text} needs dates; give a number in the unit of t")
            text = f"{match[1] or 1}*{days}"
    try:
        positive = constant(text, "--period") > 0
    except DataError:
        positive = False
    if not positive:
        durations = ", or a duration such as 30min, 24h, 7d or 1y" * dated
        raise DataError(f"--period takes a positive number{durations}, not {text!r:.60}")
    return text
