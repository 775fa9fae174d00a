"""The library's messages, with a flag wherever they name an argument."""

from collections.abc import Iterable

from lfda.errors import InPython, Option

_FLAGS = {
    "kind": "--band-kind",
    "level": "--band",
    "w": "--weights",
    "constraints": "--constraint",
    "averages": "--until",
    "sparse": "-o R.mtx",
}
"""Where a flag is not named as its argument is."""


def in_flags(parts: Iterable[str]) -> str:
    shown = (part for part in parts if not isinstance(part, InPython))
    return "".join(_flag(part) if isinstance(part, Option) else part for part in shown)


def _flag(option: Option) -> str:
    flag = _FLAGS.get(option.name, f"--{option.name}")
    return flag if option.value in ("", "True") else f"{flag} {option.value}"
