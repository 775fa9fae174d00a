"""Eigenfunctions, Green's functions and equivalent kernels."""

from typing import Any

import numpy as np
import sympy as sp

from lfda.bases.basis import exact_ends
from lfda.data.values import as_derivative_order, as_numbers
from lfda.errors import DataError
from lfda.operators.expressions import as_domain, parameters_of
from lfda.operators.numeric import Functions
from lfda.plots import canvas
from lfda.plots.selection import choose
from lfda.research.eigen import Eigenfunctions
from lfda.results.influence import EquivalentKernel


def draw_eigenfunctions(
    ax: Any, found: Eigenfunctions, *, nu: int = 0, panels: bool | None = None
) -> None:
    count = len(found.values)
    times = np.linspace(*found.domain, max(canvas.POINTS, 20 * count))
    table = found.functions(times, as_derivative_order(nu)).T
    names = [f"value {value:.4g}" for value in found.values]
    ax.set_title(canvas.typeset(found.operator))
    axes = canvas.panels(ax, count if (4 < count <= 24 if panels is None else panels) else 1, True)
    for j, values in enumerate(table):
        own = axes[j % len(axes)]
        canvas.line(own, times, values, names[j], count // len(axes))
        own.set(xlabel="t", ylabel=canvas.derivative_label(nu, "φ"))
    for own in axes:
        canvas.reference(own)
    canvas.name_panels(axes, names) if axes[1:] else canvas.legend(ax)


def draw_green(ax: Any, G: sp.Expr, *, domain: Any = (0, 1), s: Any = None) -> None:
    names = [symbol.name for symbol in parameters_of([G])]
    if names not in (["s"], ["s_"]):
        raise DataError(
            f"a formula is drawn as a function of t and s, but this has "
            f"{', '.join(names) or 'no s'}; give parameters their values"
        )
    start, end = as_domain(exact_ends(domain))
    places = np.linspace(start, end, 7)[1:-1] if s is None else as_numbers(s, "s").ravel()
    for place in places:
        times = np.union1d(np.linspace(start, end, canvas.POINTS), np.clip(place, start, end))
        values = Functions((G,), parameters_of([G]), (place,))(times)[:, 0]
        canvas.line(ax, times, values, f"s = {place:.4g}", len(places))
    canvas.reference(ax)
    ax.set(xlabel="t", ylabel="G(t, s)")
    canvas.legend(ax)


def draw_kernel(ax: Any, kernel: EquivalentKernel, *, curves: Any = None) -> None:
    if not hasattr(kernel, "labels"):
        raise DataError("this array was made from a kernel, and no longer knows its times")
    labels, samples = kernel.labels, kernel.labels.samples
    table = np.moveaxis(np.asarray(kernel), samples.axis, 0).reshape(len(samples.t), -1)
    chosen, order = choose(labels, curves), np.argsort(samples.t, kind="stable")
    for j in chosen:
        column, own = (j, True) if samples.owner is None else (0, samples.owner[order] == j)
        rows = order[~samples.missing[order, column] & own]
        x = canvas.time_axis(ax, samples.t[rows], samples.clock, labels.titles.time)
        name = labels.names[j] if len(labels.names) > 1 else None
        canvas.line(ax, x, table[rows, column], name, len(chosen))
        ax.lines[-1].set(marker="." if len(rows) <= 200 else "")
    canvas.reference(ax)
    at = canvas.time_axis(
        ax, samples.clock.read(kernel.t0)[None], samples.clock, labels.titles.time
    )
    ax.axvline(at[0], color=canvas.GREY, linewidth=0.8, linestyle=":", zorder=1)
    estimate = canvas.value_label(labels, kernel.nu)
    ax.set(
        ylabel="weight", title=f"The equivalent kernel of {estimate} at {canvas.literal(kernel.t0)}"
    )
    canvas.legend(ax)
