"""What all the pictures share: literal text, the time axis, lines with limits."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from lfda.data.times import NUMBER, Clock
from lfda.data.values import Array
from lfda.errors import DataError

FEW = 10
"""As many lines as have a colour of their own, and so a place in a legend."""
POINTS = 500
_SHORTEST = 1e-8
"""In days: matplotlib keeps dates to about a microsecond."""
GREY = "0.45"


def literal(name: Any, width: int = 60) -> str:
    """Text that matplotlib neither typesets (for a $) nor leaves out of a legend (for a _)."""
    lines = textwrap.wrap(str(name), width, max_lines=2, placeholder=" …")
    text = "\n".join(lines).replace("$", r"\$")
    return " " * text.startswith("_") + text


def derivative_label(nu: int, of: str = "x") -> str:
    return ("" if nu == 0 else "D" if nu == 1 else f"$\\mathrm{{D}}^{{{nu}}}$") + of


def time_axis(ax: Any, times: Array, clock: Clock) -> Any:
    """Label the axis, and give the times as it takes them: days since 1970 become dates."""
    if not clock.dated or (clock.origin is not None and np.ptp(times) < _SHORTEST):
        ax.set_xlabel(
            "t"
            if clock.origin is None
            else f"{'days' * (clock.kind != NUMBER) or 't'} since {clock.origin}"
        )
        return times
    from matplotlib import dates

    locator = dates.AutoDateLocator()
    ax.xaxis_date()
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    return clock.as_given(times)


def line(ax: Any, x: Any, y: Array, name: Any, count: int) -> Any:
    """One of `count` lines; in a crowd they are thin and unnamed. Returns its colour."""
    style = {"linewidth": 0.7, "alpha": 0.7} if count > FEW else {}
    label = None if name is None or count > FEW else literal(name, 40)
    return ax.plot(x, y, label=label, **style)[0].get_color()


def shade(ax: Any, x: Any, lower: Array, upper: Array, colour: Any, label: str | None) -> None:
    ax.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0, label=label)


def reference(ax: Any, height: float = 0, label: str | None = None) -> None:
    ax.axhline(height, color=GREY, linewidth=0.8, linestyle="--", label=label, zorder=1)


def legend(ax: Any) -> None:
    if ax.get_legend_handles_labels()[0]:
        # The search for the best place visits every point.
        crowded = sum(len(drawn.get_xdata()) for drawn in ax.lines) > 50_000
        ax.legend(fontsize="small", loc="upper right" if crowded else "best")


def one_of(show: Any, allowed: Sequence[str]) -> str:
    if show not in allowed:
        raise DataError(f"show must be one of {', '.join(map(repr, allowed))}, not {show!r}")
    return str(show)
