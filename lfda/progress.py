"""Progress of long runs, on standard error."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def counted(items: Sequence[Item], task: str, shown: bool) -> Iterator[Item]:
    """The items, with a line that counts them off."""
    last = -1.0
    for done, item in enumerate(items):
        if shown and time.monotonic() - last > 0.2:
            print(f"\r{task}: {done} of {len(items)}", end="", file=sys.stderr, flush=True)
            last = time.monotonic()
        yield item
    if shown:
        print(f"\r{task}: {len(items)} of {len(items)}", file=sys.stderr)
