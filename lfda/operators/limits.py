"""Limits that keep symbolic work from hanging."""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from traceback import walk_stack
from typing import ParamSpec, TypeVar

from lfda.errors import OperatorError

MAX_ORDER = 32
MAX_TEXT_LENGTH = 50_000
MAX_NESTING = 40
MAX_EXPONENT = 1000
MAX_DIGITS = 2000
MAX_SECONDS = 10.0

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_POLL_SECONDS = 0.05
_RETRY_SECONDS = 0.25


class _Expired(BaseException):
    """Not an Exception, which sympy would swallow."""


@dataclass
class _Deadline:
    clock: Callable[[], float]
    due: float


def _own_clock() -> Callable[[], float]:
    """This thread's CPU time where others can read it, so that a busy machine changes no result."""
    if not hasattr(time, "pthread_getcpuclockid"):
        return time.monotonic
    return partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))


class _Watchdog:
    """Interrupts threads that pass their deadlines. Unlike an alarm, it works in any thread."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.deadlines: dict[int, _Deadline] = {}
        self._lock = threading.Lock()
        self._watching = False

    def assign(self, thread: int, deadline: _Deadline | None) -> None:
        with self._lock:
            if deadline is None:
                self.deadlines.pop(thread, None)
                return
            self.deadlines[thread] = deadline
            if not self._watching:
                threading.Thread(target=self._watch, name="lfda time limits", daemon=True).start()
                self._watching = True

    def _watch(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with self._lock:
                if not self.deadlines:
                    self._watching = False
                    return
                for thread, deadline in self.deadlines.items():
                    if deadline.clock() > deadline.due and not _is_importing(thread):
                        # Code that swallows the interruption gets another.
                        deadline.due = deadline.clock() + _RETRY_SECONDS
                        ctypes.pythonapi.PyThreadState_SetAsyncExc(
                            ctypes.c_ulong(thread), ctypes.py_object(_Expired)
                        )


def _is_importing(thread: int) -> bool:
    """An import that limited work began must finish, or its module stays half made."""
    for frame, _ in walk_stack(sys._current_frames()[thread]):
        if frame.f_code is _run.__code__:
            break
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
    return False


_WATCHDOG = _Watchdog()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_WATCHDOG.reset)


def _run(work: Callable[[], Result], task: str, seconds: float) -> Result:
    # Not a context manager: an interruption could arrive between its block and its exit.
    thread, clock = threading.get_ident(), _own_clock()
    outer, due = _WATCHDOG.deadlines.get(thread), clock() + seconds
    inherited = outer is not None and outer.due <= due
    try:
        try:
            _WATCHDOG.assign(thread, outer if inherited else _Deadline(clock, due))
            return work()
        finally:
            _WATCHDOG.assign(thread, outer)
    except _Expired:
        _WATCHDOG.assign(thread, outer)  # the interruption may have cut the first one short
        if inherited or clock() < due:
            raise
        reason = f"too complex to finish within {seconds:g} seconds"
    except RecursionError:
        reason = "too long or too deeply nested"
    raise OperatorError(f"{task} is {reason}; simplify the input")


def time_limit(
    task: str, seconds: float = MAX_SECONDS
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """A decorator that refuses `task` once it has computed for `seconds`. Limits nest."""

    def decorate(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(work)
        def limited(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            return _run(lambda: work(*args, **kwargs), task, seconds)

        return limited

    return decorate


def attempt(work: Callable[[], Result], seconds: float) -> Result | None:
    """The result of an optional piece of sympy work, or None if it fails or takes too long."""
    try:
        return _run(work, "this step", seconds)
    except Exception:  # sympy's heuristics give up with errors of every kind
        return None


def check_order(order: int) -> None:
    if order > MAX_ORDER:
        raise OperatorError(f"an operator's order may be at most {MAX_ORDER}, not {order}")
