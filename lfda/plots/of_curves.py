"""Fitted curves, with their data and limits."""

from typing import Any

import numpy as np

from lfda.data.values import Array, as_derivative_order
from lfda.plots import canvas
from lfda.plots.of_bands import band_label
from lfda.plots.selection import Layout
from lfda.results.curves import Curve
from lfda.results.fit import Fit


def draw_fit(
    ax: Any,
    fit: Fit,
    *,
    nu: int = 0,
    curves: Any = None,
    domain: Any = None,
    data: bool | None = None,
    band: bool | None = None,
    level: float = 0.95,
    kind: str | None = None,
    simultaneous: bool = False,
) -> None:
    nu = as_derivative_order(nu)
    cycles = max(1, np.ptp(fit.samples.t) / fit.period) if fit.period else 1
    layout = Layout.of(fit, curves, domain, float(np.nanmax(fit.df)) * cycles)
    few = len(layout.chosen) <= canvas.FEW
    colours = draw_lines(ax, layout, fit(layout.times, nu))
    if nu == 0 and (few if data is None else data):
        _draw_data(ax, fit, layout, colours)
    if few if band is None else band:
        limits = fit.band(
            layout.times, nu, level, kind or _finite_kind(fit, nu), None, simultaneous
        )
        lower, upper = layout.columns(limits.lower), layout.columns(limits.upper)
        x = canvas.time_axis(ax, layout.grid, fit.samples.clock)
        for j, colour in colours.items():
            reach, label = layout.reach(j), band_label(limits) if j == layout.chosen[-1] else None
            canvas.shade(ax, x[reach], lower[reach, j], upper[reach, j], colour, label)
    ax.set_ylabel(canvas.derivative_label(nu))
    ax.set_title(layout.note or _title(fit))
    canvas.legend(ax)


def draw_curve(
    ax: Any, curve: Curve, *, nu: int = 0, curves: Any = None, domain: Any = None
) -> None:
    layout = Layout.of(curve, curves, domain)
    draw_lines(ax, layout, curve(layout.times, nu))
    ax.set_title(layout.note)
    canvas.legend(ax)


def draw_lines(ax: Any, layout: Layout, values: Any) -> dict[int, Any]:
    """The chosen curves, given the values of all on the grid. Returns each one's colour."""
    table, x = layout.columns(values), canvas.time_axis(ax, layout.grid, layout.samples.clock)
    colours = {}
    for j in layout.chosen:
        reach = layout.reach(j)
        colours[j] = canvas.line(ax, x[reach], table[reach, j], layout.name(j), len(layout.chosen))
    return colours


def _draw_data(ax: Any, fit: Fit, layout: Layout, colours: dict[int, Any]) -> None:
    effects = _covariate_effects(fit)
    for j, colour in colours.items():
        rows, y = layout.observed(j)
        times, y = (
            fit.samples.t[rows],
            y if effects is None else y - effects[0][rows] @ effects[1][:, j],
        )
        shown = (times >= layout.grid[0]) & (times <= layout.grid[-1])
        alone = len(colours) == 1
        ax.plot(
            canvas.time_axis(ax, times[shown], fit.samples.clock),
            y[shown],
            linestyle="none",
            marker=".",
            markersize=np.clip(70 / np.sqrt(1 + len(rows) * len(colours)), 1, 7),
            color=canvas.GREY if alone else colour,
            alpha=0.7,
            zorder=0.9,
            rasterized=len(rows) > 10_000,
            label="data less covariates" if effects and j == layout.chosen[-1] else None,
        )


def _covariate_effects(fit: Fit) -> tuple[Array, Array] | None:
    """The covariates and each curve's coefficients: the curve leaves them out, so the data must."""
    covariates, coefficients = fit.samples.by_row.get("covariates"), fit.unpenalized_coefficients
    if covariates is None or coefficients is None:
        return None
    return covariates, np.moveaxis(coefficients, fit.samples.axis, 0).reshape(-1, fit.samples.count)


def _finite_kind(fit: Fit, nu: int) -> str:
    return "posterior" if fit.has_posterior(nu) else "sampling"


def _title(fit: Fit) -> str:
    if isinstance(fit.operator, dict):
        return canvas.literal(" + ".join(map(str, fit.operator)))
    return canvas.literal(f"L = {fit.operator:.4}")
