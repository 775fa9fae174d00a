"""Columns of dates. The order of day and month is settled once for the whole column."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from functools import cache
from typing import Literal

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from lfda.cli.cells import CellError

DateOrder = Literal["dmy", "mdy", "ymd"]

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_FIRST_SHORT_YEAR = 1969  # the POSIX rule for two-digit years
_WORDS = parser.parserinfo()
_CLOCK = re.compile(
    r"T?(?P<clock>(?<!\d)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\b\.?)?)"
    r"\s*(?P<utc>Z|UTC|GMT)?(?P<offset>[-+]\d\d?(?::?\d\d)?)?",
    re.IGNORECASE,
)
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])|Q([1-4])[- ](\d{4})", re.IGNORECASE)
_YEAR, _MONTH = r"(?:1[89]|2[01])\d\d", r"(?:0[1-9]|1[0-2])"
_COMPACT = re.compile(rf"{_YEAR}{_MONTH}(?:0[1-9]|[12]\d|3[01])?")
_MONTH_DOT_YEAR = re.compile(rf"{_MONTH}\.{_YEAR}")


def numbers_spell_dates(cells: Sequence[str]) -> bool:
    """Whether every cell is a date that would also pass for a number: 20200131, 01.2020."""
    return all(map(_COMPACT.fullmatch, cells)) or (
        all(map(_MONTH_DOT_YEAR.fullmatch, cells)) and any(cell[0] == "0" for cell in cells)
    )


def parse_dates(
    cells: Sequence[str], order: DateOrder | None, notes: list[str]
) -> NDArray[np.datetime64]:
    """Read a column as instants in UTC. Times with no zone are taken as they stand."""
    try:
        moments = list(map(datetime.fromisoformat, cells))
    except ValueError:
        moments = _parse_spelled(cells, order, notes)
    zoned = moments[0].tzinfo is not None
    for index, moment in enumerate(moments):
        if (moment.tzinfo is not None) != zoned:
            raise CellError(
                index,
                f"has {'no' if zoned else 'a'} time zone, unlike {cells[0]!r}. "
                "Give every time a zone, or none.",
            )
    epoch, tick = datetime(1970, 1, 1, tzinfo=UTC if zoned else None), timedelta(microseconds=1)
    return np.array([(moment - epoch) // tick for moment in moments]).astype("datetime64[us]")


def _parse_spelled(
    cells: Sequence[str], order: DateOrder | None, notes: list[str]
) -> list[datetime]:
    # Days and clock times repeat, so each is parsed only once.
    parse_clock = cache(_parse_clock)
    first_index: dict[str, int] = {}
    parts = []
    for index, cell in enumerate(cells):
        day, clock = cell, time()
        if match := _CLOCK.search(cell):
            day = f"{cell[: match.start()]} {cell[match.end() :]}"
            try:
                clock = parse_clock(*match.groups())
            except ValueError:
                raise CellError(index, "has an impossible time of day. Correct it.") from None
        first_index.setdefault(day, index)
        parts.append((day, clock))
    days = _parse_days(first_index, order)
    _check_short_years(days, first_index, notes)
    return [datetime.combine(days[day], clock) for day, clock in parts]


def _parse_clock(clock: str, utc: str | None, offset: str | None) -> time:
    # The name is dropped before an offset, as dateutil reverses the sign of GMT+1.
    zone = offset or ("+00:00" if utc else "")
    return parser.parse(f"{clock} {zone}").timetz()


def _parse_days(first_index: dict[str, int], order: DateOrder | None) -> dict[str, datetime]:
    """Each day under the only order that fits them all."""
    readings: list[tuple[DateOrder, dict[str, datetime]]] = []
    failures = []
    # Beside a month's name, a two-digit year comes last: 25-Mar-20.
    spelled = any(map(str.isalpha, next(iter(first_index))))
    likely = _ORDERS[:2] if spelled else _ORDERS
    for candidate in (order,) if order else likely:
        days = {}
        try:
            for text in first_index:
                days[text] = _parse_day(text, candidate)
        except (ValueError, OverflowError):
            failures.append(first_index[text])
        else:
            readings.append((candidate, days))
    if not readings:
        expected = f"a date in the order of --dates {order}" if order else "a date like the others"
        if max(failures) == 0 and not order:
            expected = "a number or a full date"
        raise CellError(
            max(failures),
            f"is not {expected}. Write it like 2020-03-31 or 2020-03-31 14:30+01:00, "
            "or choose another column with --time.",
        )
    for text, index in first_index.items():
        if len({days[text] for _, days in readings}) > 1:
            choices = (f"{days[text]:%Y-%m-%d} (--dates {name})" for name, days in readings)
            raise CellError(index, f"could be {' or '.join(choices)}. Say which.")
    return readings[0][1]


def _parse_day(text: str, order: DateOrder) -> datetime:
    """A day, or the first day of a month or quarter. `order` decides only what is in doubt."""
    text = text.strip()
    if quarter := _QUARTER.fullmatch(text):
        return datetime(int(quarter[1] or quarter[4]), 3 * int(quarter[2] or quarter[3]) - 2, 1)
    if _COMPACT.fullmatch(text):
        return datetime(int(text[:4]), int(text[4:6]), int(text[6:] or 1))
    numbers = re.findall(r"\d+", text)
    words = re.findall(r"[^\W\d]+", text)
    months = [month for word in words if (month := _WORDS.month(word))]
    fillers = [word for word in words if _WORDS.jump(word) or _WORDS.weekday(word) is not None]
    if len(months) > 1 or len(months) + len(fillers) < len(words):
        raise ValueError(text)

    fields: str = order
    if numbers and len(numbers[0]) == 4:
        fields = "ymd"
    elif len(numbers) + len(months) == 2 or (months and order == "mdy"):
        fields = "dmy"
    if months:
        fields = fields.replace("m", "")
    if len(numbers) + len(months) == 2:
        fields = fields.replace("d", "")
    parts = dict(zip(fields, numbers, strict=True))
    year = int(parts["y"])
    if len(parts["y"]) == 2 and "d" in parts:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    elif len(parts["y"]) != 4:  # Jan-20 may be a month or a day
        raise ValueError(text)
    return datetime(year, months[0] if months else int(parts["m"]), int(parts.get("d", 1)))


def _check_short_years(
    days: dict[str, datetime], first_index: dict[str, int], notes: list[str]
) -> None:
    years = {text: day.year for text, day in days.items() if f"{day.year:04}" not in text}
    if not years:
        return
    first, last = min(years.values()), max(years.values())
    # A record that runs through 1969 would be cut there, and its start moved on a century.
    if last - first > 70:
        latest = max(years, key=years.__getitem__)
        raise CellError(first_index[latest], "could be in either century. Write years in full.")
    notes.append(f"Read the two-digit years as {first} to {last}.")
