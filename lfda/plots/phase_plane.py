"""One derivative against the next. A pure cycle is an ellipse, and its size is its energy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lfda.plots import canvas
from lfda.plots.selection import Layout


def draw_phase_plane(ax: Any, layout: Layout, nu: int, marks: Any) -> None:
    labels, count = layout.curve.labels, len(layout.chosen)
    x, y = (layout.columns(layout.values(order)) for order in (nu, nu + 1))
    times, texts = _marks(layout, marks) if marks is not None or count <= 3 else ([], [])
    marked = [layout.columns(layout.curve(times, order), len(texts)) for order in (nu, nu + 1)]
    for j in layout.chosen:
        path = np.c_[x[:, j], y[:, j]][layout.reach(j)]
        colour = canvas.line(ax, path[:, 0], path[:, 1], layout.name(j), count)
        arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
        if count <= canvas.FEW and len(path) > 1:
            ax.annotate("", path[-1], path[-2], arrowprops=arrow)
        ax.plot(marked[0][:, j], marked[1][:, j], ".", color=colour)
        for text, *place in zip(texts, marked[0][:, j], marked[1][:, j], strict=True):
            ax.annotate(
                canvas.literal(text), place, (4, 4), textcoords="offset points", size="small"
            )
    canvas.reference(ax)
    if x[:, layout.chosen].min() < 0 < x[:, layout.chosen].max():
        ax.axvline(0, color=canvas.GREY, linewidth=0.8, linestyle="--", zorder=1)
    ax.set(xlabel=canvas.value_label(labels, nu), ylabel=canvas.value_label(labels, nu + 1))
    canvas.legend(ax)


def _marks(layout: Layout, marks: Any) -> tuple[Any, list[Any]]:
    """Times with their texts; unless they are given, about ten round ones."""
    from matplotlib import dates, ticker

    if marks is not None:
        return list(marks), list(marks.values() if isinstance(marks, Mapping) else marks)
    clock, (start, end) = layout.samples.clock, layout.grid[[0, -1]]
    if clock.dated and clock.origin is None:
        locator = dates.AutoDateLocator()
        ticks = np.asarray(locator.tick_values(dates.num2date(start), dates.num2date(end)))
        ticks = ticks[(start <= ticks) & (ticks <= end)]
        return ticks, dates.ConciseDateFormatter(locator).format_ticks(ticks)
    ticks = np.asarray(ticker.MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(start, end))
    ticks = ticks[(start <= ticks) & (ticks <= end)]
    return clock.outward(ticks), [f"{tick:.10g}" for tick in ticks]
