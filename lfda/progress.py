"""Progress of long runs, on standard error."""

from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

patience: ContextVar[float] = ContextVar("patience", default=0)
"""Seconds before a count shows. One that has waited is erased when it ends."""


def counted(items: Sequence[Item], task: str, shown: bool) -> Iterable[Item]:
    """The items, with a line that counts them off."""
    if not shown:
        return items
    from tqdm import tqdm

    counts: Iterable[Item] = tqdm(items, task, delay=patience.get(), leave=not patience.get())
    return counts
