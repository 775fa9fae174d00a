"""Text that a stream can take, whatever its encoding."""

import codecs
import sys
import unicodedata
from typing import Any

SPELL = "lfda.spell"
"""As a codec's `errors`, it writes "lambda" where the encoding has no λ."""


def printable(text: str) -> str:
    """As standard output can encode it; on Windows a pipe is not in UTF-8."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, SPELL).decode(encoding)


def _spell(error: Any) -> tuple[str, int]:
    character = error.object[error.start]
    name = unicodedata.name(character, "")
    if name.startswith("GREEK"):
        spelled = name.split()[-1].lower().replace("lamda", "lambda")
    else:
        spelled = {"−": "-", "∞": "inf"}.get(character) or ascii(character)[1:-1]
    return spelled, error.start + 1


codecs.register_error(SPELL, _spell)
