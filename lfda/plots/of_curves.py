"""Fitted curves, with their data and limits."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lfda.data.values import Array, as_derivative_order
from lfda.errors import DataError
from lfda.operators.system import System
from lfda.plots import canvas
from lfda.plots.of_bands import band_label
from lfda.plots.phase_plane import draw_phase_plane
from lfda.plots.selection import Layout
from lfda.results.curves import Curve
from lfda.results.fit import Fit
from lfda.results.term_curves import Component

_MOST_PANELS = 64


def draw_curve(
    ax: Any,
    curve: Curve,
    *,
    nu: int | None = None,
    curves: Any = None,
    domain: Any = None,
    data: bool | None = None,
    band: bool | None = None,
    level: float = 0.95,
    kind: str | None = None,
    simultaneous: bool = False,
    show: str = "curve",
    marks: Any = None,
    panels: bool | None = None,
) -> None:
    phase = canvas.one_of(show, ["curve", "phase"]) == "phase"
    order, layout = (
        as_derivative_order(int(phase) if nu is None else nu),
        Layout.of(curve, curves, domain),
    )
    ax.set_title(layout.note or _title(curve))
    if phase:
        draw_phase_plane(ax, layout, order, marks)
        return
    count = len(layout.chosen)
    if panels is None:  # a few curves with their own times, or too many to have a colour each
        panels = 3 < count <= 24 if curve.samples.owner is not None else canvas.FEW < count <= 16
    if panels and count > _MOST_PANELS:
        raise DataError(
            f"{count} panels are too many to see; choose up to {_MOST_PANELS} by curves="
        )
    few, values, limits = panels or count <= canvas.FEW, layout.values(order), None
    if few if band is None else band:
        kind = kind or ("posterior" if curve.has_posterior(order) else "sampling")
        limits = layout.curve.band(layout.times, order, level, kind, None, simultaneous)
    each = [replace(layout, chosen=[j]) for j in layout.chosen] if panels else [layout]
    for own, shown in zip(axes := canvas.panels(ax, len(each), shared=True), each, strict=True):
        colours = draw_lines(own, shown, values)
        if order == 0 and isinstance(layout.curve, Fit) and (few if data is None else data):
            _draw_data(own, layout.curve, shown, colours)
        for j, colour in colours.items() if limits else ():
            assert limits
            reach, label = shown.reach(j), band_label(limits) if j == layout.chosen[-1] else None
            lower, upper = (layout.columns(one)[reach, j] for one in (limits.lower, limits.upper))
            canvas.shade(own, shown.axis(own)[reach], lower, upper, colour, label)
        own.set_ylabel(canvas.value_label(curve.labels, order + _order(curve)))
    if len(axes) > 1:
        canvas.name_panels(axes, [layout.panel_name(j) for j in layout.chosen])
    else:
        canvas.legend(ax)


def draw_lines(ax: Any, layout: Layout, values: Any) -> dict[int, Any]:
    """The chosen curves, given the values of all on the grid. Returns each one's colour."""
    table, x, colours = layout.columns(values), layout.axis(ax), {}
    for j in layout.chosen:
        reach = layout.reach(j)
        colours[j] = canvas.line(ax, x[reach], table[reach, j], layout.name(j), len(layout.chosen))
    return colours


def _draw_data(ax: Any, fit: Fit, layout: Layout, colours: dict[int, Any]) -> None:
    effects = _covariate_effects(fit)
    place = partial(canvas.time_axis, ax, clock=fit.samples.clock, name=fit.labels.titles.time)
    for j, colour in colours.items():
        rows, y = layout.observed(j)
        times = fit.samples.t[rows]
        y = y if effects is None else y - effects[0][rows] @ effects[1][:, j]
        shown = (times >= layout.grid[0]) & (times <= layout.grid[-1])
        ax.plot(
            place(times[shown]),
            y[shown],
            linestyle="none",
            marker=".",
            markersize=np.clip(70 / np.sqrt(1 + len(rows) * len(colours)), 1, 7),
            color=canvas.GREY if len(colours) == 1 else colour,
            alpha=0.7,
            zorder=0.9,
            rasterized=len(rows) > 10_000,
            label="data less covariates" if effects and j == layout.chosen[-1] else None,
        )
        if "widths" in fit.samples.by_row:
            half = fit.samples.by_row["widths"][rows[shown], 0] / 2
            ends = place(times[shown] - half), place(times[shown] + half)
            ax.hlines(y[shown], *ends, color=canvas.GREY, linewidth=1, zorder=0.9)
        if fit.model.loss and (wild := shown & fit.left_out[rows, j % fit.left_out.shape[1]]).any():
            ax.plot(
                place(times[wild]),
                y[wild],
                "x",
                color=colour,
                label="left out" * (len(colours) == 1),
            )


def _covariate_effects(fit: Fit) -> tuple[Array, Array] | None:
    """The covariates and each curve's coefficients: the curve leaves them out, so the data must."""
    covariates, coefficients = fit.samples.by_row.get("covariates"), fit.unpenalized_coefficients
    if covariates is None or coefficients is None:
        return None
    table = np.moveaxis(np.asarray(coefficients), fit.samples.axis % np.ndim(coefficients), 0)
    return covariates, np.broadcast_to(table.reshape(len(table), -1), (len(table), len(fit)))


def _order(curve: Curve) -> int:
    """Of the derivative that it is already."""
    return min(nu for one in curve.summands for _, nu in one.view.weights)


def _title(curve: Curve) -> str:
    if not isinstance(curve, Fit):
        return canvas.literal(curve.term) if isinstance(curve, Component) else ""
    if isinstance(curve.operator, System):
        return canvas.literal(f"{curve.operator:.4}")
    if isinstance(curve.operator, dict):
        return canvas.literal(" + ".join(map(str, curve.operator)))
    return canvas.typeset(curve.operator)
