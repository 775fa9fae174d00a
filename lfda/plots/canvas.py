"""What all the pictures share: literal text, the time axis, lines with limits."""

import math
import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lfda.data.labels import Labels
from lfda.data.times import NUMBER, Clock
from lfda.data.values import Array
from lfda.errors import DataError
from lfda.operators.operator import Operator
from lfda.operators.printing import operator_latex, with_digits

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


def value_label(labels: Labels, nu: int) -> str:
    """In the data's own words, if they have any."""
    if labels.titles.value is None:
        return derivative_label(nu)
    value, time = (literal(name, 40) for name in (labels.titles.value, labels.titles.time or "t"))
    power = str(nu).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")) * (nu > 1)
    time = "day" if labels.samples.clock.kind != NUMBER else time
    return f"d{power} {value} / d {time}{power}" if nu else value


def typeset(operator: Operator) -> str:
    """As a formula, if it is short and matplotlib can set it."""
    from matplotlib.mathtext import MathTextParser

    if len(text := f"L = {operator:.5}") <= 72:
        formula = f"$L = {with_digits(operator_latex(operator.coefficients), 5)}$"
        formula = re.sub(r"\\frac\{([^{}]*)\}\{([\w.]*)\}\\right", r"\1/\2\\right", formula)
        formula = re.sub(r"(?<=\w) (?=[A-Za-z])", r"\\,", formula)  # ka ke is no kake
        with suppress(ValueError):
            MathTextParser("path").parse(formula)
            return formula
    return literal(text)


def panels(ax: Any, count: int, shared: bool = False) -> list[Any]:
    """So many axes in the place of one, which becomes the first. `shared` ones form a grid with
    the same scales; others a column with the same times."""
    if count == 1:
        return [ax]
    if ax.get_subplotspec() is None:
        raise DataError("panels need axes that are a subplot")
    columns = math.ceil(math.sqrt(count)) if shared else 1
    grid = ax.get_subplotspec().subgridspec(math.ceil(count / columns), columns)
    ax.set_subplotspec(grid[0])
    links = {"sharex": ax, "sharey": ax if shared else None}
    return [ax, *(ax.figure.add_subplot(grid[j], **links) for j in range(1, count))]


def name_panels(axes: list[Any], names: list[Any]) -> None:
    """Only the outer ones keep their scales, and the first one's title goes above all."""
    columns = axes[0].get_subplotspec().get_gridspec().ncols
    if len(axes[0].figure.axes) == len(axes):
        axes[0].figure.suptitle(axes[0].get_title())
    for j, (ax, name) in enumerate(zip(axes, names, strict=True)):
        ax.set_title(literal(name, 24), fontsize="small")
        ax.tick_params(
            labelsize="small", labelleft=j % columns == 0, labelbottom=j + columns >= len(axes)
        )
        ax.set_ylabel(ax.get_ylabel() * (j % columns == 0), fontsize="small")
        ax.set_xlabel(ax.get_xlabel() * (j + columns >= len(axes)), fontsize="small")


def time_axis(ax: Any, times: Array, clock: Clock, name: Any = None) -> Any:
    """Label the axis, and give the times as it takes them: days since 1970 become dates."""
    if not clock.dated or (clock.origin is not None and np.ptp(times) < _SHORTEST):
        ax.set_xlabel(
            literal(name or "t") + " (days)" * (clock.kind != NUMBER)
            if clock.origin is None
            else f"{'days' * (clock.kind != NUMBER) or 't'} since {clock.origin}"
        )
        return times
    from matplotlib import dates

    locator = dates.AutoDateLocator()
    ax.xaxis_date()
    ax.set_xlabel(literal(name or ""))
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
