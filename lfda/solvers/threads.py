"""Spreading independent jobs over threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_SLICE = 3e7
"""Operations in one call of a kernel: enough to repay a thread, few enough to heed Ctrl-C."""


def spread(work: Callable[[slice], None], jobs: int, cost: float, workers: int | None) -> None:
    """Call `work` on slices that cover the jobs, each of which costs about `cost` operations.

    The pool lives only for the call, so that it is safe under fork and inside other pools.
    """
    size = max(1, int(_SLICE / cost))
    if jobs <= size:
        return work(slice(0, jobs))
    slices = [slice(start, min(start + size, jobs)) for start in range(0, jobs, size)]
    pool = ThreadPoolExecutor(workers or _cores()) if workers != 1 else None
    try:
        for _ in (pool.map if pool else map)(work, slices):
            pass
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
