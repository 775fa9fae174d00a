"""Estimates with their limits."""

from typing import Any

import numpy as np

from lfda.data.times import Clock
from lfda.errors import DataError
from lfda.plots import canvas
from lfda.plots.selection import choose
from lfda.results.bands import Band, Effects, Features


def band_label(band: Band) -> str:
    return f"{100 * band.level:g}% {'simultaneous ' * band.simultaneous}{band.kind} limits"


def draw_band(ax: Any, band: Band, *, axis: int | None = None) -> None:
    if band.at_rows:
        _draw_at_rows(ax, band)
        return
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
    x = canvas.time_axis(ax, times[order], clock, band.labels.titles.time)
    for j, values in enumerate(estimate):
        colour = canvas.line(ax, x, values, _name(band, j), len(estimate))
        canvas.shade(ax, x, lower[j], upper[j], colour, None if j else band_label(band))
    ax.set_ylabel(canvas.value_label(band.labels, band.nu))
    canvas.legend(ax)


def _name(band: Band, curve: int) -> Any:
    named = band.labels.names != list(range(len(band.labels.names)))
    return band.labels.names[curve] if named and band.labels.names[1:] else None


def _draw_at_rows(ax: Any, band: Band) -> None:
    samples, parts = band.labels.samples, (band.estimate, band.lower, band.upper)
    tables = [
        np.moveaxis(np.asarray(one), samples.axis, 0).reshape(len(samples.t), -1) for one in parts
    ]
    order, chosen = np.argsort(samples.t), choose(band.labels, None)
    for j in chosen:
        rows, column = (
            (order, j) if samples.owner is None else (order[samples.owner[order] == j], 0)
        )
        x = canvas.time_axis(ax, samples.t[rows], samples.clock, band.labels.titles.time)
        estimate, lower, upper = (table[rows, column] for table in tables)
        colour = canvas.line(ax, x, estimate, _name(band, j), len(chosen))
        canvas.shade(ax, x, lower, upper, colour, None if j else band_label(band))
    ax.set_ylabel(canvas.value_label(band.labels, band.nu))
    canvas.legend(ax)


def draw_effects(ax: Any, effects: Effects) -> None:
    samples, places = effects.labels.samples, np.arange(len(effects.names))
    parts = effects.estimate, effects.lower, effects.upper
    estimate, lower, upper = (
        np.moveaxis(np.asarray(one), samples.axis, 0).reshape(len(places), -1) for one in parts
    )
    chosen = choose(effects.labels, None)
    for j, shift in zip(chosen, np.linspace(-0.4, 0.4, len(chosen) + 2)[1:], strict=False):
        name = _name(effects, j) if len(chosen) <= canvas.FEW else None
        reach = [estimate[:, j] - lower[:, j], upper[:, j] - estimate[:, j]]
        ax.errorbar(
            estimate[:, j], places + shift, xerr=reach, fmt="o", label=name and canvas.literal(name)
        )
    ax.axvline(0, color=canvas.GREY, linewidth=0.8, linestyle="--", zorder=1)
    ax.set_yticks(places, [canvas.literal(name, 30) for name in effects.names])
    ax.set(xlabel=f"effect, with {band_label(effects)}", ylim=(len(places) - 0.5, -0.5))
    canvas.legend(ax)


def draw_features(ax: Any, features: Features) -> None:
    """A peak's height, or a cycle's amplitude, against its time."""
    when, (name, size) = (
        features.bands["time"],
        next(one for one in features.bands.items() if one[0] != "time"),
    )
    labels, heights = (
        when.labels,
        np.array([np.ravel(one) for one in (size.estimate, size.lower, size.upper)]),
    )
    clock, found = labels.samples.clock, ~np.isnan(heights).any(axis=0)
    x, early, late = (
        canvas.time_axis(ax, clock.read(np.ravel(one)[found]), clock, labels.titles.time)
        for one in (when.estimate, when.lower, when.upper)
    )
    y, low, high = heights[:, found]
    colour = ax.plot(x, y, "o", markersize=4)[0].get_color()
    ax.hlines(y, early, late, colour, alpha=0.35)
    ax.vlines(x, low, high, colour, alpha=0.35)
    for j, *place in zip(np.flatnonzero(found), x, y, strict=True) if 1 < len(y) <= 12 else ():
        ax.annotate(
            canvas.literal(labels.names[j]), place, (4, 4), textcoords="offset points", size="small"
        )
    ax.set(ylabel=name, title=f"{type(features).__name__}s, with {band_label(size)}")


def _draw_intervals(ax: Any, band: Band) -> None:
    """One number for each curve."""
    estimate, lower, upper = map(np.ravel, (band.estimate, band.lower, band.upper))
    places = np.arange(len(estimate))
    ax.errorbar(places, estimate, [estimate - lower, upper - estimate], fmt="o", capsize=3)
    if len(places) <= 4 * canvas.FEW:
        names = band.labels.names
        upright = sum(len(str(name)) + 1 for name in names) > 60
        ax.set_xticks(places, [canvas.literal(name, 20) for name in names], rotation=90 * upright)
    ax.set(xlabel="curve", ylabel="estimate", title=band_label(band))
