"""Limits that keep symbolic work from hanging.

Sizes decide all that a number can depend on. Time only ends a call, or a search for a closed form,
and then the caller is told and nothing is remembered. sympy cannot be asked to stop, so a watchdog
raises an exception in its thread, as the libraries for time-outs do; unlike them it counts CPU
time, nests, and spares imports.
"""

import ctypes
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial, wraps
from traceback import walk_stack
from typing import Any, ParamSpec, TypeVar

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


class _LateError(OperatorError):
    """The work ran out of its own time."""


class _ForgetError(Exception):
    """Carries a result past a cache."""


class _Skipped(threading.local):
    steps = 0
    """How many optional steps have run out of time in this thread."""


_SKIPPED = _Skipped()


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
    kind: type[OperatorError]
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
        kind, reason = _LateError, f"too complex to finish within {seconds:g} seconds"
    except RecursionError:
        kind, reason = OperatorError, "too long or too deeply nested"
    raise kind(f"{task} is {reason}; simplify the input")


def time_limit(
    task: str, seconds: float = MAX_SECONDS
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """A decorator that refuses `task` once it has computed for `seconds`. Limits nest."""

    def decorate(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(work)
        def limited(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            outermost, before = threading.get_ident() not in _WATCHDOG.deadlines, _SKIPPED.steps
            try:
                result = _run(lambda: work(*args, **kwargs), task, seconds)
            except OperatorError as error:
                if outermost and _SKIPPED.steps > before:
                    error.places["time"] = "a search for a closed form ran out of time"
                raise
            if outermost and _SKIPPED.steps > before:
                message = f"a step ran out of time, so {task} may have a simpler form or a proof"
                warnings.warn(message, stacklevel=2)
            return result

        return limited

    return decorate


def attempt(work: Callable[[], Result], seconds: float) -> Result | None:
    """The result of an optional piece of sympy work, or None if it fails or takes too long."""
    try:
        return _run(work, "this step", seconds)
    except Exception as error:  # sympy's heuristics give up with errors of every kind
        _SKIPPED.steps += isinstance(error, _LateError)
        return None


def remembered(work: Callable[..., Result]) -> Callable[..., Result]:
    """A cache for work that makes an `attempt`. It keeps nothing that ran out of time."""

    @lru_cache(maxsize=4096)
    def on_time(*args: Any) -> Result:
        before, result = _SKIPPED.steps, work(*args)
        if _SKIPPED.steps > before:
            raise _ForgetError(result)
        return result

    @wraps(work)
    def cached(*args: Any) -> Result:
        try:
            return on_time(*args)
        except _ForgetError as late:
            return late.args[0]

    return cached


def check_order(order: int) -> None:
    if order > MAX_ORDER:
        raise OperatorError(f"an operator's order may be at most {MAX_ORDER}, not {order}")
