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

_CALENDAR = re.compile(r"y(ea)?r|yy+|mo(n|nth)?|mm|da?y|dd|doy|h(ou)?r|hh|quarter|week|time", re.I)
_COUNTER = re.compile(r"#|(frame|sample|scan|record|row|cycle|index|idx|n[or]?)(\b|_).*", re.I)
_CODE = re.compile(r"-?(99+\.?9*0*|3276[78]|65535|.*e\+[23]\d)|-([129]0*|7{3,}|8{3,}|9\.9+)")


class Glance:
    """What the first of a column's cells show."""

    def __init__(self, column: pd.Series) -> None:
        present = (cell.strip() for cell in column.to_numpy() if not is_missing(cell))
        self.name, self.cells = str(column.name), list(islice(present, 200))
        own = [cell.replace(",", ".") for cell in self.cells if marks(cell)]
        self.numeric = bool(own) and 2 * len(own) >= len(self.cells)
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
    if others and not grouped and _is_split(first, others[0]):
        more = takewhile(lambda one: _CALENDAR.fullmatch(one.name), others[1:])
        both = " ".join(f"--time {one.name!r}" for one in (first, others[0], *more))
        raise DataError(f"Time seems split over columns. Join them, as in {both}, or choose one.")
    others = others if first.numeric and not first.dated else []
    for other in others:
        doubts = {
            "holds dates": other.dated and not (first.timed and first.ordered and all(first.steps)),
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


def check_clock(cells: pd.Series, values: Any) -> None:
    """10.30 may be a clock if, over more than an hour, the fractions never reach 0.6."""
    fractions, few = set(np.round(values[:5000] % 1, 6).tolist()), len(set(values[:5000])) < 8
    if max(fractions) < 0.6 and not (few or fractions <= {0, 0.25, 0.5}) and np.ptp(values // 1):
        clocks = cells.str.fullmatch(r"[012]?\d([.,][0-5]\d?)?").all()
        refuse(cells, clocks, "could be a clock or a number. Give --dates clock, or --dates none.")


def check_codes(cells: pd.Series, values: Any) -> None:
    """Refuse values beyond a wide gap at either end, if they look like codes or are repeated."""
    distinct, counts = np.unique(values[values == values], return_counts=True)
    for j, inner in ((0, 1), (1, 2), (-1, -2), (-2, -3)) if len(distinct) > 5 else ():
        gap, spread = abs(distinct[j] - distinct[inner]), np.ptp(distinct[2:-2])
        if distinct[j] < 0 <= distinct[inner] and (counts[j] > 1 or distinct[j] < -9):
            spread = min(spread, 4 * (np.quantile(distinct[inner:], 0.1) - distinct[inner]))
        coded = _CODE.fullmatch(f"{distinct[j]:.7g}") and gap > spread
        if coded or (counts[j] > 2 and gap > 5 * np.ptp(distinct[2:-2])):
            flags = f"--missing {distinct[j]:.12g} if it means missing, or else --missing none"
            refuse(cells, values == distinct[j], f"stands far from the rest. Give {flags}.")
