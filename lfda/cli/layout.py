"""Find the table among a file's rows: its header, its body, and the remarks around them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from lfda.cli.cells import clean_label, is_missing, is_text, looks_like_number, looks_like_value
from lfda.cli.numbers import decimal_mark_shown
from lfda.cli.rows import SAMPLE_ROWS, Row, Rows
from lfda.errors import DataError


@dataclass(frozen=True)
class Column:
    """The cells of one column, with the line of each. `position` counts from 1."""

    name: str
    position: int
    named: bool
    cells: list[str]
    lines: list[int]


def find_columns(
    rows: Rows, header_line: int | None, wanted: Sequence[str], notes: list[str]
) -> list[Column]:
    """Split rows into columns. `wanted` names help to tell the header from a row of units."""
    if header_line is None:
        header_index, start = _find_header(rows, wanted)
    elif header_line == 0:
        header_index, start = None, 0
    elif header_line in rows.lines:
        header_index = rows.lines.index(header_line)
        start = header_index + 1
    else:
        raise DataError(f"--header {header_line} points to a line that is empty or past the end.")
    header = () if header_index is None else rows.cells[header_index]
    if header and header[0].startswith("# "):  # as numpy.savetxt writes it
        header = (header[0][2:], *header[1:])
    if header[:1] == ("#",) and rows.delimiter == " ":
        header = header[1:]
    if not header and header_line is None:
        notes.append("Found no header, so columns are numbered; --header LINE names one.")
    elif header_line is None and any(map(looks_like_value, header)):
        notes.append("Some names in the header are numbers; give --header 0 if that line is data.")

    remarks = {index for index in range(start) if index != header_index}
    remarks |= _find_remarks(rows.cells, start, header)
    if remarks:
        skipped = [rows.lines[index] for index in sorted(remarks)]
        notes.append(f"Skipped {describe_lines(skipped)}: not data ({_excerpt(rows, remarks)}).")
    body, lines = rows.cells[start:], rows.lines[start:]
    if max(remarks, default=-1) >= start:
        kept = [index for index in range(start, len(rows.cells)) if index not in remarks]
        body, lines = [rows.cells[index] for index in kept], [rows.lines[index] for index in kept]
    if not body:
        raise DataError("The input has no rows of data.")
    return _split_columns(header, body, lines, rows.delimiter, notes)


def describe_lines(lines: Sequence[int]) -> str:
    listed = ", ".join(map(str, lines[:5]))
    more = f" and {len(lines) - 5} more" if len(lines) > 5 else ""
    return f"line{'s' * (len(lines) > 1)} {listed}{more}"


def name_key(name: str) -> str:
    """What is left of a name when case, spaces and underscores do not count."""
    return "".join(clean_label(name).casefold().replace("_", " ").split())


def spread_sample(cells: Sequence[str]) -> Sequence[str]:
    return cells[:: max(len(cells) // SAMPLE_ROWS, 1)]


def mostly_numbers(cells: Sequence[str]) -> bool:
    # The dots of 31.03.2020 are not thousands separators.
    return len(cells) <= 2 * sum(
        looks_like_number(cell) and (cell.count(".") < 2 or bool(decimal_mark_shown([cell])))
        for cell in cells
    )


def _excerpt(rows: Rows, indices: set[int]) -> str:
    text = clean_label(" ".join(rows.cells[min(indices)]))
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _find_header(rows: Rows, wanted: Sequence[str]) -> tuple[int | None, int]:
    """The index of the header, if there is one, and of the first row of data."""
    sample = rows.cells[:SAMPLE_ROWS]
    # The later half is clear of titles, so it shows which columns hold numbers or dates.
    positions = [
        position
        for position, cells in enumerate(zip_longest(*sample[len(sample) // 2 :], fillvalue=""))
        if sum(map(looks_like_value, cells)) >= max(sum(map(is_text, cells)), 1)
    ]
    if not positions:
        raise DataError(
            "The input has no rows of numbers or dates. If it should, check --delimiter, "
            "--encoding and --header."
        )
    probed = [[row[position] for position in positions if position < len(row)] for row in sample]
    texts = [sum(map(is_text, cells)) for cells in probed]
    values = [sum(map(looks_like_value, cells)) for cells in probed]
    clean = (index for index, count in enumerate(values) if count > 1 and not texts[index])
    start = next(clean, next(index for index, count in enumerate(values) if count))

    keys = set(map(name_key, wanted))
    candidates = [index for index in range(start) if texts[index] and any(sample[index][1:])]
    header = max(
        candidates,
        key=lambda index: (len(keys & set(map(name_key, sample[index]))), texts[index], index),
        default=None,
    )
    if header is not None and looks_like_value(probed[header][0]):
        raise DataError(
            f"Line {rows.lines[header]} could be the header, or data with a slip: "
            f"{_excerpt(rows, {header})}. Correct it, or give --header {rows.lines[header]}."
        )
    # Rows with a slip or a gap come before the first clean one, and are data all the same.
    after_header = 0 if header is None else header + 1
    return header, next(index for index in range(after_header, start + 1) if values[index])


def _find_remarks(cells: list[Row], start: int, header: Row) -> set[int]:
    """Comments, repeats of the header and footnotes."""
    remarks = {
        index
        for index, row in enumerate(cells[start:], start)
        if row == header or ("#" in row[0] and _is_comment(row))
    }
    for index in reversed(range(start, len(cells))):
        if any(map(looks_like_value, cells[index])):
            break
        remarks.add(index)
    return remarks


def _is_comment(row: Row) -> bool:
    """#N/A and a label such as #1 also begin with a hash, but have values beside them."""
    return row[0].startswith("#") and not any(map(looks_like_value, row))


def _split_columns(
    header: Row, body: list[Row], lines: list[int], delimiter: str | None, notes: list[str]
) -> list[Column]:
    widths = Counter(map(len, body))
    width = len(header) or widths.most_common(1)[0][0]
    if delimiter is None:  # a workbook's cells cannot slip into the wrong column
        width = max(width, *widths)
    if set(widths) != {width}:
        if delimiter is not None:
            _check_widths(body, lines, width, delimiter, notes)
        body = [row + ("",) * (width - len(row)) for row in body]

    columns = []
    taken: set[str] = set()
    for index in range(width):
        label = clean_label(header[index]) if index < len(header) else ""
        name = label or f"column {index + 1}"
        while name in taken:
            name = f"{name} ({index + 1})"
        if label and name != label:
            notes.append(f"Two columns are named {label!r}; column {index + 1} is now {name!r}.")
        taken.add(name)
        columns.append(Column(name, index + 1, bool(label), [row[index] for row in body], lines))
    return [column for column in columns if column.named or not all(map(is_missing, column.cells))]


def _check_widths(
    body: list[Row], lines: list[int], width: int, delimiter: str, notes: list[str]
) -> None:
    short = []
    for row, line in zip(body, lines, strict=True):
        if len(row) > width and "".join(row[width:]).strip():
            raise DataError(
                f"Line {line} has {len(row)} cells, but the table has {width} columns. Quote any "
                f"cell that contains {delimiter!r}, or check --delimiter and --header."
            )
        if len(row) < width:
            short.append(line)
    if short:
        notes.append(f"Too few cells on {describe_lines(short)}; the last ones count as missing.")
