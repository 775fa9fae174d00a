"""Text for people and for scripts."""

import io
import json
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from lfda.progress import patience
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
    """Whether to count off the work: if asked, or in a terminal once a step proves long."""
    token = patience.set(0 if asked else _PATIENCE_SECONDS)
    try:
        yield asked or sys.stderr.isatty()
    finally:
        patience.reset(token)
