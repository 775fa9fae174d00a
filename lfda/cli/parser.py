"""An argument parser with short errors, which takes "-t" and "-1e3" as values."""

import argparse
from functools import partial
from typing import Any, NoReturn


class UsageError(Exception):
    """The command line itself is wrong."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = partial(argparse.RawDescriptionHelpFormatter, max_help_position=28)
        super().__init__(formatter_class=formatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{' '.join(message.split())}\nSee '{self.prog} --help'.")

    def _parse_optional(self, text: str) -> Any:
        """None marks a value. argparse has no public way to allow a leading minus sign."""
        if text.startswith("--") or text[:2] in self._option_string_actions:
            return super()._parse_optional(text)
        return None


class Once(argparse.Action):
    """Refuse a second use, which would silently replace the first."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} is given twice")
        setattr(namespace, self.dest, value)


def operator_or_order(text: str) -> str | int:
    """A whole number m stands for D^m."""
    return int(text) if text.strip().isdecimal() else text


def whole_number(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def delimiter(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(mark) != 1 or mark in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, tab or space")
    return mark


def named_value(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise argparse.ArgumentTypeError(f"{text!r} needs a name, then =, then its value")
    return name, value


def named_range(text: str) -> tuple[str, list[str]]:
    name, value = named_value(text)
    ends = value.replace(":", ",").split(",")
    if len(ends) != 2:
        raise argparse.ArgumentTypeError(f"write {name}=LOW,HIGH, not {text!r}")
    return name, ends


def lam_choice(text: str) -> str | float | dict[str, float]:
    """A criterion, a number, or a number for each term of a sum."""
    if text.lower() in ("auto", "gcv", "reml", "cv"):
        return text.lower()
    try:
        if "=" in text:
            return {name: float(value) for name, value in map(named_value, text.split(","))}
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number, auto, gcv, reml, cv or NAME=NUMBER,NAME=NUMBER"
        ) from None


def confidence_level(text: str) -> float:
    try:
        level = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        level = 0
    if not 0 < level < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a level such as 0.95 or 95%")
    return level
