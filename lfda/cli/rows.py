"""A text file or a workbook as rows of text."""

import csv
import io
import re
import sys
from argparse import Namespace
from datetime import date, datetime
from pathlib import Path
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook

from lfda.cli.cells import SPELLED, is_value, marks
from lfda.errors import DataError

Rows = list[tuple[str, ...]]
"""Each stands at the number of its last line, from 1."""

_FORMULA = re.compile(r'<c r="(\w+)"(?![^>]*"str")[^>]*><f\b[^<]*(?:</f>)?(?:<v>([^<]*))?')


def read_rows(flags: Namespace, notes: list[str]) -> tuple[Rows, str | None]:
    """With the delimiter; a workbook has none."""
    try:
        content = sys.stdin.buffer.read() if flags.file == "-" else Path(flags.file).read_bytes()
        if flags.sheet or content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _sheet(content, flags.sheet, notes), None
        text = content.decode(flags.encoding)
    except OSError as error:
        raise DataError(f"Cannot read {flags.file}: {error.strerror}.") from None
    except CalamineError as error:
        raise DataError(f"The input is not a whole workbook, as --sheet needs: {error}") from None
    except (LookupError, UnicodeError):
        raise DataError(f"--encoding {flags.encoding} fails. Try cp1252 or utf-16.") from None
    if "\0" in text:
        raise DataError("The input is not text, or needs --encoding utf-16.")
    mark = flags.delimiter or _delimiter(text)
    csv.field_size_limit(2**31 - 1)
    content = (text.replace("\t", " ") if mark == " " else text).encode()
    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8")  # a StringIO is four times the size
    reader = csv.reader(stream, delimiter=mark, skipinitialspace=True)
    # The garbage collector skips tuples of text, but would scan a million lists again and again.
    found, rows = [(), *map(tuple, reader)], Rows()
    if len(found) > reader.line_num:  # no quoted cell spans lines
        return found, mark
    for row in found:
        _, *swallowed = mark.join(row).split("\n")
        if swallowed and sum(map(is_value, swallowed[0].split(mark))) > 1:
            raise DataError(f"Line {len(rows)} has a quote that is not closed.")
        rows += [*[()] * len(swallowed), row]
    return rows, mark


def _delimiter(text: str) -> str:
    """From the last rows of data. CleverCSV is slow to load, so it only decides between rivals."""
    lines = [one for one in text[-(10**6) :].splitlines() if re.match(r"(?!\s*[#%]|; ).*\d", one)]
    lines = lines[-40:][len(lines[-40:]) // 4 :]
    found = [mark for mark in "\t;,|" if 2 * sum(mark in line for line in lines) > len(lines)]
    words = [line.split() for line in lines]
    if found == [","] and all(w[1:] and all(marks(c) and c[-1] != "," for c in w) for w in words):
        return " "  # the commas are decimal marks
    if len(found) < 2:
        return found[0] if found else " "
    from clevercsv import Detector

    sample = re.sub(SPELLED, "0", "\n".join(lines), flags=re.I)
    dialect = Detector().detect(sample, found, method="consistency")
    return getattr(dialect, "delimiter", "") or found[0]


def _sheet(content: bytes, wanted: str | None, notes: list[str]) -> Rows:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    titles = [title for title in book.sheet_names if (wanted or title).lower() == title.lower()]
    if not titles:
        raise DataError(f"--sheet takes {', '.join(book.sheet_names)}; not {wanted!r}.")
    for title in titles:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        if cells := sheet.to_python(skip_empty_area=False):
            break
    notes += [f"Read sheet {title!r}; --sheet takes {', '.join(titles)}."] * (len(titles) > 1)
    if (part := f"xl/worksheets/sheet{book.sheet_names.index(title) + 1}.xml").encode() in content:
        # Programs leave a formula's result out, or store 0 and ask the spreadsheet to work it out.
        archive = ZipFile(io.BytesIO(content))
        results = dict(_FORMULA.findall(archive.read(part).decode()))
        asks = b"fullCalcOnLoad" in archive.read("xl/workbook.xml")
        stale = asks and {*results.values()} <= {"0"}
        for cell in (cell for cell, result in results.items() if stale or not result):
            raise DataError(f"The formula in {cell} has no result. Open and save the workbook.")
    return [(), *(tuple(map(_text, row)) for row in cells)]


def _text(value: object) -> str:
    if isinstance(value, date) and f"{value}".startswith("1900-01"):  # a clock past its first day
        value = datetime.fromisoformat(f"{value}") - datetime(1899, 12, 31)
    text = str(value).removesuffix(".0" * isinstance(value, float))
    # A stored 1.234 is certain, and the extra zero keeps it so.
    return text + "0" * (isinstance(value, float) and text[-4:-3] == ".")
