"""Columns of dates, clocks and elapsed times. One order of day and month holds for a column."""

import re
from typing import Any

import numpy as np
import pandas as pd

from lfda.cli.cells import refuse, stripped

_YEAR, _MONTH = r"(?:1[89]|2[01])\d\d", r"(?:0[1-9]|1[0-2])"
_DAY = r"(?:0[1-9]|[12]\d|3[01])"
_STAMP = rf"((?:19|20)\d\d{_MONTH}{_DAY})([01]\d|2[0-4])([0-5]\d)?([0-5]\d)?"
COMPACT = rf"{_YEAR}{_MONTH}{_DAY}?|{_MONTH}\.{_YEAR}|{_STAMP}"

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(Z|[-+]\d\d:\d\d)?)?")
_CLOCK = re.compile(
    r"(?:^|[T, ]+|(?<=^\d)\.|(?<=-\d\d)(?=[-+]\d\d:))"
    r"([-+]?\d+:\d.*|(?<=[-/.\d]{6}.)\d\d?\.\d\d(?!\d).*)"
)
_ZONE = r"(?i)Z$|UTC|GMT|[-+]"
_FORMATS = {"dmy": "%d %m %Y|%d %m %y", "mdy": "%m %d %Y|%m %d %y", "ymd": "%y %m %d"}
_IN_ANY_ORDER = "%Y %m %d|%Y %m|%m %Y|%Y d%j|%G W%V %u"
_ADVICE = "Write it like 2020-03-31 or 2020-03-31 14:30+01:00, or see --time and --transpose."


def joined(first: pd.Series, *rest: pd.Series) -> pd.Series:
    """A date and a clock, or their parts from the year down, as one column."""
    if not rest:
        return stripped(first)
    name = " ".join(str(one.name) for one in (first, *rest))
    parts = [one.str.strip() for one in rest]
    if re.match("(?i)milli|ms$", str(rest[-1].name)):
        return (joined(first, *rest[:-1]) + "." + parts[-1].str.zfill(3)).rename(name)
    if re.fullmatch("(?i)h(ou)?r|hh", str(first.name)):
        return _clock([first.str.strip(), *parts]).rename(name)
    count = 2 if re.fullmatch(r"\d{1,4}", first.iloc[0].strip()) else 0
    if count and (
        unit := re.match("(?i)q|w|d(?=oy|ay)|j", str(rest[0].name) * (len(first.iloc[0]) == 4))
    ):
        parts[0], count = {"q": "Q", "w": "W"}.get(unit[0].lower(), "d") + parts[0], 1
    day = first.str.strip().str.cat(parts[:count], "-") if count else first.str.strip()
    return (day + " " + _clock(parts[count:]) if parts[count:] else day).rename(name)


def _clock(parts: list[pd.Series]) -> pd.Series:
    first, *rest = parts
    if not first.iloc[0].isdigit():
        return first.str.cat(rest, " ") if rest else first
    if first.str.len().max() > 2:  # HHMM
        first, rest = first.str.zfill(4).str[:2], [first.str[-2:], *rest]
    return first.str.cat([one.str.zfill(2) for one in rest or [pd.Series("0", first.index)]], ":")


def spelled_out(cells: pd.Series, order: str | None) -> pd.Series:
    """Clocks and dates that were written as one number, with marks between their fields."""
    if order == "clock" and cells.str.fullmatch(r"\d+").all() and cells.str.len().max() > 2:
        return _clock([cells])
    if order == "clock":
        return cells.str.replace(r"(\d+)[.,]?(\d*)", lambda m: f"{m[1]}:{m[2]:0<2}", regex=True)
    changes = {rf"^{_STAMP}$": r"\1 \2:\3:\4", "::$": ":00", ":$": "", r"^(\d{4})\.1$": r"\1.10"}
    if order and not cells.str.fullmatch(COMPACT).all():
        changes[r"^(\d\d)(\d\d)(\d\d)$"] = r"\1-\2-\3"
    return cells if len(cells.iloc[0]) == 8 else _rewritten(cells, changes)


def times(cells: pd.Series, order: str | None, notes: list[str], runs: bool = False) -> Any:
    """Instants in UTC, as they stand if they have no zone; or durations, if they have no date.
    If they are one record that `runs` on, a clock must not turn back."""
    if len(set(map(len, cells))) == 1 and all(map(_ISO.fullmatch, cells[::97])):
        instants = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
        if instants.notna().all():
            return instants.dt.tz_localize(None).to_numpy()
    parts = zip(*((*_CLOCK.split(cell, 1), "0:00")[:2] for cell in cells), strict=True)
    (day_of, days), (clock_of, clocks) = (pd.factorize(np.array(one, object)) for one in parts)
    days, clocks = pd.Series(days), pd.Series(clocks)
    if days.str.fullmatch(r"\d?|\d+ days?").all():
        elapsed = _elapsed(cells, days, clocks, day_of, clock_of, notes)
        steps = np.diff(hours := elapsed / np.timedelta64(1, "h"), prepend=0) * (hours.max() < 24)
        advice = "Give its date too, as in --time DATE --time CLOCK"
        refuse(cells, steps < -12, f"is past midnight. {advice}.")
        turns = (steps < 0) & (runs and order != "clock" and np.mean(steps < 0) < 0.45)
        refuse(cells, turns, f"turns back. {advice}, or --dates clock to take it as it stands.")
        return elapsed
    decimal = (
        order != "clock" and len(clocks) > 1 and clocks.str.fullmatch(r"\d+\.(00|25|50)").all()
    )
    refuse(cells, decimal, "could have decimal hours. Write a colon, or give --dates clock.")
    zoned = clocks.str.contains(_ZONE).to_numpy()[clock_of]
    refuse(
        cells, zoned != zoned[0], f"has {'no' if zoned[0] else 'a'} time zone, unlike the first."
    )
    # dateutil would reverse the sign of GMT+1, and overlook a zone that it does not know.
    clocks = _rewritten(clocks, {"^(?=[-+])": "0:00", "(GMT|UTC)(?=[-+])": "", r"^(\d+)\.": r"\1:"})
    clocks = _rewritten(clocks, {r"^(\d+:\d\d)\.(\d\d)$": r"\1:\2", r":(\d{3})$": r".\1"})
    late = clocks.str.match("24:").to_numpy()[clock_of] * np.timedelta64(1, "D")
    clocks = _rewritten(clocks, {"^24:": "0:"})
    clocks = clocks.mask(clocks.str.contains(r"(?i)\b(?!UTC|GMT)[a-z]{3}|\b[a-z]t\b"), "unknown")
    since = _parsed("2000-01-01 " + clocks)[clock_of] - np.datetime64("2000-01-01")
    refuse(cells, np.isnat(since), f"has no time of day that can be read. {_ADVICE}")
    return _days(cells, days, day_of, order, notes) + since + late


def _rewritten(text: pd.Series, changes: dict[str, str]) -> pd.Series:
    for pattern, new in changes.items():
        text = text.str.replace(re.compile(pattern), new, regex=True)
    return text


def _parsed(text: pd.Series, form: str = "mixed") -> Any:
    return (
        pd.to_datetime(text, format=form, utc=True, errors="coerce").dt.tz_localize(None).to_numpy()
    )


def _elapsed(
    cells: pd.Series,
    days: pd.Series,
    clocks: pd.Series,
    day_of: Any,
    clock_of: Any,
    notes: list[str],
) -> Any:
    """Two fields are hours and minutes, unless they end in a fraction of a second, the header
    says otherwise, or three fields take over after an hour."""
    two, name = clocks.str.fullmatch(r"\d+:\d+"), str(cells.name).lower()
    grows = two.iloc[0] and clocks[~two].head(1).str.fullmatch(r"0?1:\d+:\d+").any()
    short = grows or re.search(r"(?<![:a-z])m(m|in)?:s", name)
    if two.any() and not short:
        notes.append(
            f"Read {clocks[two].iloc[-1]} as hours:minutes; a header with mm:ss changes that."
        )
    pair = r"0:\1" if short else r"\1:00"
    full = _rewritten(clocks, {",": ".", r"^(\d+:\d+)$": pair, r"^(\d+:\d+\.)": r"0:\1"})
    if full.str.contains("(?i)[ap]m").all():
        full = pd.to_datetime(full, format="mixed", errors="coerce").dt.strftime("%T.%f").fillna("")
    whole = pd.to_timedelta(("0" + days).str.extract(r"(\d+)")[0].astype(int), "D").to_numpy()
    full = full.where(full.str.fullmatch(r"\d+:\d+:[\d.]+"), "")
    elapsed = whole[day_of] + pd.to_timedelta(full, errors="coerce").to_numpy()[clock_of]
    refuse(cells, np.isnat(elapsed), f"is not an elapsed time such as 26:14:16. {_ADVICE}")
    return elapsed


def _days(
    cells: pd.Series, days: pd.Series, which: Any, order: str | None, notes: list[str]
) -> Any:
    """Under the only order that fits them all."""
    fields = _rewritten(days, {r"^(\d{4})(\d\d)(\d\d)?$": r"\1 \2 \3", r"(W\d+)$": r"\1 1"})
    quarters = {rf"(?i)^(\d+).?q{q}$|^q{q}.(\d+)$": rf"\1\2 {3 * q - 2}" for q in (1, 2, 3, 4)}
    fields = _rewritten(
        fields, {**quarters, r"(?<=\d{4})[- ]?M(?=\d)": " ", "[-/. ]+": " ", " $": ""}
    )
    # Jan-20 may be a month or a day.
    spelled = days.str.contains(r"(?i)[a-z]{3}") & days.str.contains(r"\d{4}|\d\D+\d")
    named = _parsed(days.where(spelled, ""))
    readings = {}
    for name in [order] if order in _FORMATS else _FORMATS:
        forms = f"{_IN_ANY_ORDER}|{_FORMATS[name]}".split("|")
        found = np.array([named, *(_parsed(fields, form) for form in forms)], "M8[s]")
        readings[name] = found[np.isnat(found).argmin(axis=0), range(len(days))][which]
    first = max(readings.values(), key=lambda own: np.append(np.isnat(own), True).argmax())
    refuse(cells, np.isnat(first), f"is not a number or a full date like the others. {_ADVICE}")
    readings = {name: own for name, own in readings.items() if not np.isnat(own).any()}
    differs = np.any([own != first for own in readings.values()], axis=0)
    choices = (f"{own[differs.argmax()]!s:.10} (--dates {name})" for name, own in readings.items())
    refuse(cells, differs, f"could be {' or '.join(choices)}. Say which.")
    if len(years := first[~days.str.contains(r"\d{4}").to_numpy()[which]].astype("M8[Y]")):
        # A record that runs through the turning year would be cut, and its start moved a century.
        cut = np.ptp(years.astype(int)) > 70 and first == first.max()
        refuse(cells, cut, "could be in either century. Write years in full.")
        notes.append(f"Read the two-digit years as {years.min()} to {years.max()}.")
    return first
