"""Where the table lies among a file's rows, and what its columns are called."""

import re
from collections import Counter
from itertools import chain, compress, dropwhile, islice, zip_longest
from random import Random
from typing import Any

import numpy as np
import pandas as pd

from lfda.cli.cells import is_missing, is_text, is_value, label
from lfda.cli.rows import Rows
from lfda.errors import DataError

TIME_NAME = re.compile(
    r"(?:t|age|doy|yr|timestamp|datetime|(?:time|date|year|month|week|day|hour|minute|second)s?)"
    r"(?![^\W_]).*|.*[ _](?:time|date)|decimal[ _]?(?:year|date)",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"\s*[#%;]+(?=\s|$|[^\W\d])(?!N/A)")


def key(name: str) -> str:
    """What is left of a name when case, spaces and underscores do not count."""
    return re.sub(r"[\s_]", "", label(name).casefold())


def transposed(rows: Rows) -> Rows:
    """From the first row that is mostly numbers, as titles are not."""
    least = max(map(len, rows)) / 2
    kept = dropwhile(lambda row: sum(map(is_value, row)) < least, rows)
    return [(), *zip_longest(*(row for row in kept if "".join(row[1:]).strip()), fillvalue="")]


def find_table(rows: Rows, header: int | None, wanted: set[str], notes: list[str]) -> pd.DataFrame:
    """Its cells, by line and name. `attrs` has the "aliases" of each name, and the lines that
    are "short". The `wanted` names tell the header from a row of units."""
    start = (header or 0) + 1
    # Random places, as every other line may be blank.
    places = sorted(Random(0).sample(range(len(rows)), min(len(rows), 800)))
    drawn = islice(filter(any, rows[start:]), 20) if header else map(rows.__getitem__, places)
    sample = [row for row in drawn if any(map(is_value, row)) and not _COMMENT.match(row[0])]
    columns = enumerate(zip_longest(*sample[len(sample) // 2 :], fillvalue=""))
    places = [j for j, own in columns if sum(map(is_value, own)) >= max(sum(map(is_text, own)), 1)]
    if not places or (header and not "".join(rows[header]).strip()):
        raise DataError("There are no rows of data. Check --delimiter, --encoding and --header.")
    lead, width = places[0], Counter(map(len, sample)).most_common(1)[0][0]
    others = [line for line in _unsure(rows, lead) if not _is_data(rows[line], lead)]
    body = np.delete(np.arange(len(rows)), [*range(start), *others])
    blanks = [line for line in others if not "".join(rows[line]).strip()]
    titles = [line for line in sorted({*others} - {*blanks}) if _names(rows[line], width)]
    above = [header] if header else []
    if header is None and len(body):
        above = _headers(rows, body, titles, width, wanted)
    heads, top = [rows[line] for line in above], max(above, default=0)
    # What else looks like a header starts another table, or is a slip that its column will name.
    strays = [line for line in titles if line > top and rows[line] not in heads and len(body)]
    strays = [line for line in strays if not rows[line][0].lstrip().startswith((*"#%;",))]
    slips = {one for one in strays if len(rows[one]) <= width and any(map(is_value, rows[one]))}
    strays = [line for line in strays if body[0] < line < body[-1] or line in slips]
    starts = (one for one in strays if one > body[0] and not rows[one][0].strip()[:1].isdigit())
    end = min(starts, default=len(rows)) if header else len(rows)
    body = np.insert(body, body.searchsorted(strays), strays)
    body = body[(top < body) & (body < end)]
    if len(skipped := np.delete(np.arange(len(rows)), np.r_[body, blanks, above[:1]].astype(int))):
        text, more = label(" ".join(rows[skipped[0]]))[:40], f", and {len(skipped) - 1} more"
        notes.append(f"Skipped line {skipped[0]}: not data ({text!r}){more * (len(skipped) > 1)}.")
    return _named(rows, body, [_names(row, width) for row in heads], width, notes)


def _unsure(rows: Rows, lead: int) -> list[int]:
    """Lines that fail a quick test, which most rows of data pass."""
    return [
        line
        for line, row in enumerate(rows)
        if len(row) <= lead
        or not ("0" <= (cell := row[lead]) < ":" and "0" <= cell[-1] <= "9")
        or (lead and _COMMENT.match(row[0]))
    ]


def _is_data(row: tuple[str, ...], lead: int) -> bool:
    own = row[lead:] or ("",)
    lacks_time = is_missing(own[0]) and any(map(is_value, own)) and not any(map(is_text, own))
    return (is_value(own[0]) or lacks_time) and not _COMMENT.match(row[0])


def _names(row: tuple[str, ...], width: int) -> list[str]:
    """As a header; or none, if it has too few, or is a comment with another number of them."""
    counter = row[0] == "#" and len(row) == width and any(map(TIME_NAME.fullmatch, row))
    mark = None if counter else _COMMENT.match(row[0])
    names = [label(cell).rstrip(",") for cell in (row[0][mark.end() if mark else 0 :], *row[1:])]
    names = names[not names[0] and any(names[width:]) :]
    count = sum(not is_missing(name) for name in names)
    return names if (count == width if mark else any(names[1:]) and count) else []


def _headers(rows: Rows, body: Any, titles: list[int], width: int, wanted: set[str]) -> list[int]:
    """The lines just above the data that name its columns, the likeliest first."""
    worded = [
        one for one in titles if one < body[len(body) // 2] and not _COMMENT.match(rows[one][0])
    ]
    worded = [one for one in worded if not any(map(is_value, rows[one]))]
    # Settings put a few lines of numbers above a header, and many lines are another table.
    last = next((one for one in titles if worded and rows[one] == rows[worded[-1]]), 0)
    start = int(body[(body > last).argmax()])
    if sum(len(rows[line]) == width for line in body[body < start]) > 2:
        raise DataError(f"There is more than one table. Choose one, as with --header {last}.")
    if not any(titles[:1]) or titles[0] > start:
        if is_missing(rows[start][0]) and not is_missing(rows[body[-1]][0]):
            return [start]
        return []

    def merit(line: int) -> tuple[object, ...]:
        names = _names(rows[line], width)
        lacking, timed = max(width - len({*names} - {""}), 0), any(map(TIME_NAME.fullmatch, names))
        return len(wanted & {*map(key, names)}), timed, -lacking, names[-1][:1] not in "([", line

    near = [line for line in titles if line < start][-4:]
    near = [line for line in near if len(rows[line]) >= width] or near  # else it may be shifted
    best = max(near, key=merit)
    return [best, *(line for line in near if line > best or line == best - 1)]


def _named(
    rows: Rows, body: Any, headers: list[list[str]], width: int, notes: list[str]
) -> pd.DataFrame:
    """A name that is blank or shared takes in those above and below it."""
    own = list(compress(rows, np.bincount(body).tolist()))
    width = max(map(len, headers), default=width)
    sizes = np.fromiter(map(len, own), int)
    size = sizes.max(initial=0)
    for short in np.flatnonzero(sizes < size):
        own[short] += ("",) * (size - sizes[short])
    cells = np.fromiter(chain.from_iterable(own), object).reshape(len(own), size)
    table = pd.DataFrame(cells, body, dtype=object, copy=False)
    for line in (shorts := body[sizes < min(width, size)].tolist())[:1]:
        notes.append(f"Too few cells on line {line}; the last ones count as missing.")
    for line in table.index[(table.iloc[:, width:] != "").any(axis=1)][:1]:
        raise DataError(
            f"Line {line} has {len(rows[line])} cells, not {width}. See --delimiter, --header."
        )
    if not headers or any(map(is_value, headers[0])):
        notes.append(
            f"The header is {'numbers' if headers else 'lacking'}; see --header 0 or LINE."
        )
    stacks, aliases = list(zip_longest(*headers, [""] * width, fillvalue=""))[: table.shape[1]], {}
    uses = Counter(stack[0] for stack in stacks)
    for j, stack in enumerate(stacks, 1):
        name = (stack[0] * (uses[stack[0]] == 1)) or label(" ".join(stack)) or f"column {j}"
        aliases[f"{name} ({j})" if name in aliases else name] = [*stack, str(j)]
    table = table.iloc[:, : len(aliases)].set_axis(list(aliases), axis=1)
    table.attrs.update(aliases=aliases, short=shorts[:2])
    return table
