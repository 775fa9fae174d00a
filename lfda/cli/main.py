"""The `lfda` program: run one command, and turn any failure into a short message."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from pkgutil import resolve_name

from lfda.cli.commands import build_parser
from lfda.cli.console import spell_what_cannot_be_encoded, tell
from lfda.cli.parser import UsageError
from lfda.cli.wording import in_flags
from lfda.errors import LfdaError

_FAILED, _MISUSED, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default this process's own, and return its exit status."""
    spell_what_cannot_be_encoded()
    if arguments is not None:
        return _reporting_failure(arguments)
    # sympy and numba load many lasting objects, which the collector would scan again and again,
    # and once more at exit.
    gc.set_threshold(200_000)
    status = _reporting_failure(sys.argv[1:])
    gc.freeze()
    _drop_unwritable_output()
    return status


def _reporting_failure(arguments: Sequence[str]) -> int:
    try:
        _run(arguments)
        sys.stdout.flush()
    except UsageError as error:
        tell(f"lfda: {error}")
        return _MISUSED
    except LfdaError as error:
        return _fail(error.prefix + in_flags(error.parts))
    except KeyboardInterrupt:
        return _fail("interrupted", _INTERRUPTED)
    except BrokenPipeError:  # the reader has all that it wants, as with `| head`
        return _PIPE_CLOSED
    except OSError as error:
        return _fail(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
    except MemoryError:
        return _fail("out of memory; use fewer curves, points or basis functions at a time")
    except Exception as error:
        if os.environ.get("LFDA_TRACEBACK"):
            raise
        return _fail(f"internal error, {error!r:.200}; set LFDA_TRACEBACK=1 to see where")
    return 0


def _run(arguments: Sequence[str]) -> None:
    try:
        options = build_parser().parse_args(arguments)
    except SystemExit:  # --help and --version have printed their text
        return
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: tell(f"Warning: {message}")
        # Commands are imported only now, so that --help need not wait for the library.
        resolve_name(options.command)(options)


def _fail(message: str, status: int = _FAILED) -> int:
    tell("lfda: " + " ".join(message.split()))
    return status


def _drop_unwritable_output() -> None:
    """Python flushes once more at exit, and would report the same failure in its own words."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
