"""Numbers, times and durations as they are typed in flags."""

import re
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from lfda.cli import dates
from lfda.data.times import DATE, NUMBER, kind_of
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


def times(texts: Sequence[str], flag: str, options: Namespace, kind: str = NUMBER) -> Any:
    """Times of the file's kind, with spaces or commas between them."""
    cells = [cell.strip() for text in texts for cell in text.split(",")]
    if kind == NUMBER:
        whole = all(re.fullmatch(r"-?\d{1,19}", cell) for cell in cells)
        return np.array([int(cell) if whole else constant(cell, flag) for cell in cells])
    with suppress(DataError):
        if kind_of(found := dates.times(pd.Series(cells), options.dates, [])) == kind:
            return found
    example = "2020-03-31" if kind == DATE else "26:14:16"
    raise DataError(f"the file has {kind}s, so {flag} takes {kind}s such as {example}")


def period(text: str, kind: str = NUMBER) -> str:
    """A period as a formula in the file's unit of time, which for dates is the day."""
    dated = kind != NUMBER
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
