"""Time is the first column by default. Catch the files in which it plainly is not."""

import re
from collections.abc import Sequence

import numpy as np

from lfda.cli.cells import CellError, is_missing, looks_like_value
from lfda.cli.dates import numbers_spell_dates
from lfda.cli.layout import Column, mostly_numbers, spread_sample
from lfda.cli.numbers import decimal_mark_shown, parse_numbers
from lfda.errors import DataError

_TIME_NAME = re.compile(
    r"(?:t|age|doy|timestamp|datetime|(?:time|date|year|month|week|day|hour|minute|second)s?)"
    r"(?![^\W_]).*|.*[ _](?:time|date)|decimal[ _]year",
    re.IGNORECASE,
)


def check_default_time(first: Column, others: Sequence[Column], notes: list[str]) -> None:
    """Refuse the first column as time if another has the better claim, or note a weaker one."""
    if _holds_dates(first) or not mostly_numbers(spread_sample(first.cells)):
        return
    named, steps = _named_as_time(first), _steps(first)
    ordered = _one_way(steps)
    for other in others:
        if _holds_dates(other) and not (named and ordered and steps.all()):
            raise _doubt(first, other, "holds dates")
    rivals = [other for other in others if _named_as_time(other) and len(_steps(other))]
    for other in () if ordered else rivals:
        if _strictly_one_way(_steps(other)):
            raise _doubt(first, other, "runs in order while the first does not")
        if not named and first.name.lower() != "x":
            raise _doubt(first, other, "is named like a time")
    if not (named or ordered):
        rivals += [other for other in others if _strictly_one_way(_steps(other))]
    if rivals:
        notes.append(
            f"Took the first column, {first.name!r}, as time, and not {rivals[0].name!r}; "
            "--time chooses."
        )


def _doubt(first: Column, other: Column, reason: str) -> DataError:
    return DataError(
        f"Time is the first column unless you choose, but {other.name!r} {reason}. "
        f"Give --time {other.name!r}, or --time {first.name!r}."
    )


def _named_as_time(column: Column) -> bool:
    return _TIME_NAME.fullmatch(column.name) is not None


def _present(column: Column) -> list[str]:
    return [cell.strip() for cell in spread_sample(column.cells) if not is_missing(cell)]


def _holds_dates(column: Column) -> bool:
    cells = _present(column)[:10]
    if not cells or not all(map(looks_like_value, cells)):
        return False
    return numbers_spell_dates(_present(column)) or not mostly_numbers(cells)


def _steps(column: Column) -> np.ndarray:
    """From each number to the next; none if the column holds anything else."""
    cells = _present(column)
    try:
        return np.diff(parse_numbers(cells, decimal_mark_shown(cells) or "."))
    except CellError:
        return np.empty(0)


def _one_way(steps: np.ndarray) -> bool:
    return bool((steps >= 0).all() or (steps <= 0).all())


def _strictly_one_way(steps: np.ndarray) -> bool:
    return len(steps) > 2 and _one_way(steps) and bool(steps.all())
