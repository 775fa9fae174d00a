"""Estimates with their limits."""

from typing import Any

import numpy as np

from lfda.data.times import Clock
from lfda.errors import DataError
from lfda.plots import canvas
from lfda.results.uncertainty import Band


def band_label(band: Band) -> str:
    return f"{100 * band.level:g}% {'simultaneous ' * band.simultaneous}{band.kind} limits"


def draw_band(ax: Any, band: Band, *, axis: int | None = None) -> None:
    if band.t is None or np.size(band.t) == 1:
        _draw_intervals(ax, band)
        return
    (clock, times), shape = Clock.of(band.t), np.shape(band.estimate)
    along = [j for j, length in enumerate(shape) if (length,) == times.shape]
    along = [j for j in along if axis in (None, j, j - len(shape))]
    if not along:
        raise DataError(f"a band of shape {shape} has no such axis along t of shape {times.shape}")
    order = np.argsort(times)
    estimate, lower, upper = (
        np.moveaxis(np.asarray(values), along[0], 0).reshape(len(times), -1)[order].T
        for values in (band.estimate, band.lower, band.upper)
    )
    x = canvas.time_axis(ax, times[order], clock)
    for j, values in enumerate(estimate):
        colour = canvas.line(ax, x, values, None, len(estimate))
        canvas.shade(ax, x, lower[j], upper[j], colour, None if j else band_label(band))
    ax.set_ylabel(canvas.derivative_label(band.nu))
    canvas.legend(ax)


def _draw_intervals(ax: Any, band: Band) -> None:
    """One number for each curve."""
    estimate, lower, upper = map(np.ravel, (band.estimate, band.lower, band.upper))
    places = np.arange(len(estimate))
    ax.errorbar(places, estimate, [estimate - lower, upper - estimate], fmt="o", capsize=3)
    if len(places) <= 4 * canvas.FEW:
        names = getattr(band.estimate, "index", places)
        upright = sum(len(str(name)) + 1 for name in names) > 60
        ax.set_xticks(places, [canvas.literal(name, 20) for name in names], rotation=90 * upright)
    ax.set(xlabel="curve", ylabel="estimate", title=band_label(band))
