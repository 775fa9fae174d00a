"""Text for people and for scripts."""

import io
import json
import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO

from lfda.spelling import SPELL

_PATIENCE_SECONDS = 1.0


def tell(message: str) -> None:
    """Print beside the results, where a pipe does not carry it along."""
    print(message, file=sys.stderr)


def labelled(rows: Sequence[tuple[str, str]]) -> str:
    """Labels, with texts of one or more lines aligned beside them."""
    width = max(len(label) for label, _ in rows) + 2
    return "\n".join(
        f"{label + ':':<{width}}" + text.replace("\n", "\n" + " " * width) for label, text in rows
    )


def tabulated(columns: Sequence[Sequence[str]]) -> str:
    """A column of names, then columns of numbers."""
    names, *numbers = columns
    padded = [[name.ljust(max(map(len, names))) for name in names]]
    padded += [[cell.rjust(max(map(len, column))) for cell in column] for column in numbers]
    return "\n".join("  ".join(row) for row in zip(*padded, strict=True))


def as_json(results: Mapping[str, Any]) -> str:
    """Strict JSON, a key on each line. NaN is null, and infinities are "inf" and "-inf"."""
    lines = (
        f"  {json.dumps(key)}: {json.dumps(_plain(value), allow_nan=False)}"
        for key, value in results.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}"


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, (int, float)) else str(value)


def spell_what_cannot_be_encoded() -> None:
    """Print "lambda" where a stream's encoding has no λ."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=SPELL)


@contextmanager
def progress_shown(asked: bool) -> Iterator[bool]:
    """Whether to count off the work: if asked, or in a terminal once the run proves long."""
    if asked or not sys.stderr.isatty():
        yield asked
        return
    stream = _LateProgress(sys.stderr)
    try:
        with redirect_stderr(stream):
            yield True
    finally:
        stream.erase()


class _LateProgress(io.StringIO):
    """Keeps counts, which begin with a carriage return, on one line and out of short runs."""

    def __init__(self, terminal: TextIO) -> None:
        super().__init__()
        self._terminal, self._due = terminal, time.monotonic() + _PATIENCE_SECONDS
        self._counting, self._width = False, 0

    def write(self, text: str) -> int:
        is_count = text.startswith("\r")
        if is_count and time.monotonic() >= self._due:
            self._terminal.write(text.ljust(self._width))
            self._width = max(self._width, len(text))
        elif not is_count and text and not (self._counting and text == "\n"):
            self.erase()
            self._terminal.write(text)
        self._counting = is_count
        self._terminal.flush()
        return len(text)

    def erase(self) -> None:
        if self._width:
            self._terminal.write("\r".ljust(self._width) + "\r")
        self._width = 0
