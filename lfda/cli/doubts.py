"""What a table may mean other than it seems to. Each refusal names the flag that settles it."""

import re
from itertools import islice, takewhile
from typing import Any

import numpy as np
import pandas as pd

from lfda.cli.cells import is_missing, is_value, marks, refuse
from lfda.cli.dates import COMPACT
from lfda.cli.layout import TIME_NAME
from lfda.errors import DataError

_CALENDAR = re.compile(
    r"y(ea)?r|yy+|mo(n|nth)?|mm|da?y|dd|doy|h(ou)?r|hh|quarter|week|time|minute|mn|second|ss|hhmm",
    re.I,
)
_COUNTER = re.compile(r"#|(frame|sample|scan|record|row|cycle|index|idx|n[or]?)(\b|_).*", re.I)
_CODE = re.compile(
    r"-?(99+\.?9*0*|\d?999+\d?(\.\d+)?|3276[78]|65535|.*e\+[23]\d)|-([129]0*|7{3,}|8{3,}|9\.9+)"
)


class Glance:
    """What the first of a column's cells show."""

    def __init__(self, column: pd.Series) -> None:
        present = (cell.strip() for cell in column.to_numpy() if not is_missing(cell))
        self.name, self.cells = str(column.name), list(islice(present, 200))
        own = [cell.replace(",", ".") for cell in self.cells if marks(cell)]
        self.numeric = bool(own) and any(
            2 * len(kind(own)) >= len(kind(self.cells)) for kind in (list, set)
        )
        compact = self.numeric and all(re.fullmatch(COMPACT, cell) for cell in own)
        self.compact = compact and ("." not in own[0] or min(own) < "1")
        self.dated = self.compact or (not self.numeric and any(map(is_value, self.cells[:1])))
        self.values = pd.to_numeric(np.array(own, object), errors="coerce").astype(float)
        self.steps, self.timed = np.diff(self.values), bool(TIME_NAME.fullmatch(self.name))
        self.ordered = self.numeric and ((self.steps >= 0).all() or (self.steps <= 0).all())
        self.strict = self.ordered and len(self.steps) > 2 and self.steps.all()
        self.counts = len(self.steps) > 0 and (self.steps == 1).all()
        self.row_numbers = self.counts and self.name == "column 1" and self.values[0] in (0, 1)


def check_default_time(
    first: Glance, others: list[Glance], grouped: bool, notes: list[str]
) -> None:
    """Refuse the first column as time if another reading has the better claim."""
    across = Glance(pd.Series([one.name for one in others], dtype=object))
    if across.strict and not (first.timed or first.dated or (first.strict and not first.counts)):
        raise DataError("The header looks like times. Give --transpose if it is, or else --time 1.")
    more = list(takewhile(lambda one: _CALENDAR.fullmatch(one.name), others[1:]))
    named = more and all(_CALENDAR.fullmatch(one.name) for one in (first, others[0]))
    if others and not grouped and (named or _is_split(first, others[0])):
        both = " ".join(f"--time {one.name!r}" for one in (first, others[0], *more))
        raise DataError(f"Time seems split over columns. Join them, as in {both}, or choose one.")
    others = others if first.numeric and not first.dated else []
    for other in others:
        doubts = {
            "holds dates": other.dated and not (first.timed and first.ordered and all(first.steps)),
            "varies, and it does not": first.cells[1:] and not grouped and not first.steps.any()
            and other.strict,
            "follows a count": first.row_numbers and others[1:] and "column " not in other.name,
            "rises with a count": first.counts and _COUNTER.fullmatch(first.name)
            and other.strict and other is others[0] and others[1:],
            "runs in order": other.timed and other.strict and not first.ordered,
            "is named like a time": other.timed and not first.timed and other.numeric
            and (other.ordered if first.counts else not first.ordered and first.name != "x"),
        }  # fmt: skip
        for reason in filter(doubts.get, doubts):
            both = f"--time {other.name!r}, or --time {first.name!r}"
            raise DataError(
                f"The first column may not be time, as {other.name!r} {reason}. Give {both}."
            )
    for other in others:
        if (other.timed and other.numeric) or (other.strict and not (first.timed or first.ordered)):
            notes.append(f"Took {first.name!r} as time, and not {other.name!r}; --time chooses.")
            return


def _is_split(first: Glance, second: Glance) -> bool:
    """Does the first repeat, while the second counts months, days or hours within it?"""
    named = _CALENDAR.fullmatch(second.name) and (first.dated or _CALENDAR.fullmatch(first.name))
    if len(set(first.cells)) == len(first.cells) or named or len(first.steps) != len(second.steps):
        return bool(named) and len(set(first.cells)) < len(first.cells)
    within, whole = second.steps[first.steps == 0], np.isin(second.values, range(367)).all()
    counts = np.isin(within, (0, 1, 3)).sum() > max(2, 0.9 * len(within))
    return bool(first.ordered and whole and counts)


def check_plain(cells: pd.Series, values: Any) -> None:
    """Refuse numbers whose last digits never run beyond a clock's minutes, or a year's months."""
    few, fractions = len(set(values[:5000])) < 8, set(np.round(values[:5000] % 1, 6).tolist())
    gapped = max(fractions) < 0.6 and not (few or fractions <= {0, 0.25, 0.5})
    padded = cells.iloc[:5000].str.match(r"0\d\d\d$").any() and np.ptp(values // 100)
    doubts = {
        (r"[012]?\d([.,][0-5]\d?)?", "a clock", "clock"): gapped and np.ptp(values // 1),
        (r"[012]\d[0-5]\d", "a clock", "clock"): padded,
        (r"\d{4}\.(0[1-9]|1[012]?)", "a month", "ymd"): gapped and np.ptp(values // 1),
        (r"\d\d[01]\d[0-3]\d", "a date", "ymd"): "date" in str(cells.name).lower(),
    }
    for pattern, what, order in filter(doubts.get, doubts):
        flags = f"--dates {order}, or --dates none"
        refuse(
            cells, cells.str.fullmatch(pattern).all(), f"could be {what} or a number. Give {flags}."
        )


def check_codes(cells: pd.Series, values: Any) -> None:
    """Refuse values beyond a wide gap at either end, if they look like codes or are repeated."""
    distinct, counts = np.unique(values[values == values], return_counts=True)
    ends = [(0, 1), (-1, -2), (1, 2), (-2, -3)][: 4 if len(distinct) > 5 else 2]
    for j, inner in ends if len(distinct) > 1 else ():
        gap, text = abs(distinct[j] - distinct[inner]), f"{distinct[j]:.7g}"
        if len(distinct) > 5:
            spread = middle = np.ptp(distinct[2:-2])
            if distinct[j] < 0 <= distinct[inner] and (counts[j] > 1 or distinct[j] < -9):
                spread = min(spread, 4 * (np.quantile(distinct[inner:], 0.1) - distinct[inner]))
        else:  # so few values say little of their spread
            rest, middle = np.abs(np.delete(distinct, j)).max(), np.inf
            spread = 3 * rest if "99" in text else np.inf
        if (_CODE.fullmatch(text) and gap > spread) or (counts[j] > 2 and gap > 5 * middle):
            flags = f"--missing {distinct[j]:.12g} if it means missing, or else --missing none"
            refuse(cells, values == distinct[j], f"stands far from the rest. Give {flags}.")
