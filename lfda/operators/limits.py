"""Limits that keep symbolic work from hanging."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from lfda.errors import OperatorError

MAX_ORDER = 32
MAX_TEXT_LENGTH = 50_000
MAX_NESTING = 40
MAX_EXPONENT = 1000
MAX_DIGITS = 2000
MAX_SECONDS = 10.0

Result = TypeVar("Result")


class _Expired(BaseException):
    """Not an Exception, which sympy would swallow."""


@contextmanager
def time_limit(task: str, seconds: float = MAX_SECONDS) -> Iterator[None]:
    """Refuse `task` once it has run for `seconds`. Unlike an alarm, this works in any thread."""

    class Expired(_Expired):
        """One class for each use, so that limits nest."""

    thread = ctypes.c_ulong(threading.get_ident())
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    running = threading.Lock()

    def expire() -> None:
        if running.acquire(blocking=False):
            interrupt(thread, ctypes.py_object(Expired))

    timer = threading.Timer(seconds, expire)
    timer.daemon = True
    try:
        try:
            timer.start()
            yield
        finally:
            running.acquire(blocking=False)
            timer.cancel()
    except (Expired, RecursionError):
        raise OperatorError(
            f"{task} is too complex to finish within {seconds:g} seconds; simplify the input"
        ) from None


def attempt(work: Callable[[], Result], seconds: float) -> Result | None:
    """The result of an optional piece of sympy work, or None if it fails or takes too long."""
    try:
        with time_limit("this step", seconds):
            return work()
    except Exception:  # sympy's heuristics give up with errors of every kind
        return None


def check_order(order: int) -> None:
    if order > MAX_ORDER:
        raise OperatorError(f"an operator's order may be at most {MAX_ORDER}, not {order}")
