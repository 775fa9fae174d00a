"""Refusals. Each message names the cause in the user's terms and says what to change.

A message comes in parts, so that the command line can name a flag where Python names an argument.
"""

from collections.abc import Sequence
from typing import Any

from lfda.spelling import printable


class Option(str):
    """An argument as Python spells it: `lam`, `df=` or `kind="sampling"`."""

    @property
    def name(self) -> str:
        return self.partition("=")[0]

    @property
    def value(self) -> str:
        return self.partition("=")[2].strip('"')


class InPython(str):
    """Advice that only a Python program can follow."""


class LfdaError(ValueError):
    """`parts` make up the message. `curves` numbers those at fault, if that is known."""

    curves: Sequence[int] = ()

    def __init__(self, *parts: str) -> None:
        super().__init__("".join(parts))
        self.parts, self.places = parts, dict[str, str]()

    @property
    def options(self) -> list[str]:
        """The arguments that the message names; the first is the one at fault."""
        return [part.name for part in self.parts if isinstance(part, Option)]

    @property
    def option(self) -> str | None:
        return next(iter(self.options), None)

    @property
    def prefix(self) -> str:
        """Where it arose, from the outside in, such as the candidate and then the curve."""
        return "".join(f"{place}: " for place in reversed(self.places.values()))

    def __str__(self) -> str:
        return printable(self.prefix + super().__str__())


class DataError(LfdaError):
    """The data or the options cannot be smoothed as given."""


class NoSuchCurveError(DataError, KeyError, IndexError):
    """A fit has no curve of that name, or at that place."""


class OperatorError(LfdaError):
    """An operator, a function of t or their text cannot be used."""


class NotOneOperatorError(OperatorError):
    """The equations need a `System`."""


class DependentTargetsError(OperatorError):
    """One target function is a combination of the others."""


class SingularOperatorError(OperatorError):
    """The operator breaks down at the place `at`."""

    def __init__(self, message: str, at: float | None = None) -> None:
        super().__init__(message)
        self.at = at


def blame(error: DataError, curves: Any) -> None:
    """Record these curves as the cause, unless fewer are known to be."""
    error.curves = error.curves or [int(curve) for curve in curves]
