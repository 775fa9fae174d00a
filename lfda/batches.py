"""The one map over batches of curves: in this thread, in a pool, or (in `chunked`) on Dask."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from lfda.progress import counted

Item = TypeVar("Item")
Held = TypeVar("Held", covariant=True)
Result = TypeVar("Result")

_WORTH_A_THREAD = 20_000
"""Values in a batch. With fewer, the time goes to Python, and threads only contend."""

_workers: ContextVar[int | None] = ContextVar("workers", default=1)


class Batches(Protocol[Held]):
    def map(self, function: Callable[[Held], Result], task: str = "") -> list[Result]:
        """The function's results, in order."""

    def through(
        self, function: Callable[[Held], Iterable[Result]], task: str = ""
    ) -> "Batches[Result]":
        """Each batch replaced by those that the function makes of it; on Dask, lazily."""


@dataclass(frozen=True)
class InMemory(Generic[Held]):
    """See `Batches`. `values` counts the data in all of them."""

    items: Sequence[Held]
    values: int = 0
    workers: int | None = 1
    progress: bool = False

    def map(self, function: Callable[[Held], Result], task: str = "") -> list[Result]:
        token = _workers.set(self.workers)
        try:
            heavy = self.values >= _WORTH_A_THREAD * len(self.items)
            results = (spread if heavy else map)(function, self.items)
            if not (task and self.progress):
                return list(results)
            return [one for _, one in zip(counted(self.items, task, True), results, strict=True)]
        finally:
            _workers.reset(token)

    def through(
        self, function: Callable[[Held], Iterable[Result]], task: str = ""
    ) -> Batches[Result]:
        made = [one for several in self.map(function, task) for one in several]
        result: Any = InMemory(made, self.values, self.workers, self.progress)
        return result


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map`, on the threads that the enclosing map has left unused.

    The pool lives only for the call, so that it is safe under fork and inside other pools.
    """
    workers = _workers.get()
    if workers == 1 or len(items) == 1:
        yield from map(function, items)
        return
    context = copy_context()  # it holds numpy's error state too
    context.run(_workers.set, 1)
    pool = ThreadPoolExecutor(workers or _cores(), "lfda")
    try:
        yield from pool.map(lambda item: context.copy().run(function, item), items)
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
