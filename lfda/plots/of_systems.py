"""The states of a system, and how far they depart from its equations."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from lfda.plots import canvas
from lfda.plots.of_curves import draw_curve, draw_lines
from lfda.plots.selection import Layout
from lfda.results.systems import SystemFit


def draw_system(
    ax: Any,
    fit: SystemFit,
    *,
    nu: int | None = None,
    curves: Any = None,
    domain: Any = None,
    data: bool | None = None,
    band: bool | None = None,
    level: float = 0.95,
    kind: str | None = None,
    simultaneous: bool = False,
    show: str | None = None,
    marks: Any = None,
    panels: bool | None = None,
) -> None:
    options = {name: value for name, value in locals().items() if name not in ("ax", "fit", "show")}
    states = {
        name: one
        for name, one in fit.components.items()
        if not np.isnan(one(fit.labels.outward(fit.samples.t[:1]))).all(axis=None)
    }
    lone = len(next(iter(states.values()))) == 1
    whole = lone and len(fit) == len(fit.model.observed) and curves is None
    usual = "states" if whole and len(states) > 1 and panels is not False else "curve"
    show = canvas.one_of(show or usual, ["curve", "states", "residuals", "phase"])
    if show == "residuals":
        draw_residuals(ax, fit, curves, domain)
    elif show != "states":
        draw_curve(ax, fit, show=show, **options)
    else:
        axes, options["panels"] = canvas.panels(ax, len(states)), False
        for own, (name, curve) in zip(axes, states.items(), strict=True):
            places = [
                part.observed.curves[0]
                for part in fit.courses
                if fit.model.system.states[part.state] == name
            ]
            draw_curve(
                own, fit.only(np.array(places), False) if places and lone else curve, **options
            )
            own.set(title="", ylabel=canvas.derivative_label(nu or 0, canvas.literal(name)))
            own.set_xlabel(own.get_xlabel() * (own is axes[-1]))
            if own is not ax and own.get_legend():
                own.get_legend().remove()


def draw_residuals(ax: Any, fit: SystemFit, curves: Any = None, domain: Any = None) -> None:
    """A panel for each equation that need not hold exactly; or else for the first."""
    layout = Layout.of(fit, curves, domain)
    found, names = layout.curve.applied(layout.times), fit.model.system.states
    tables = list(found.values()) if isinstance(found, dict) else [found]
    loose = [
        j for j in range(len(names)) if any(run.guess.lams[j] < np.inf for run in fit.runs)
    ] or [0]
    subjects = Layout.of(layout.curve.components[names[0]], None, domain)
    whole = layout.given_domain or len(subjects.chosen) == 1
    subjects = replace(subjects, grid=layout.grid, given_domain=whole)
    for own, j in zip(canvas.panels(ax, len(loose)), loose, strict=True):
        colours = draw_lines(own, subjects, tables[j])
        if len(colours) == 1 and np.any(values := np.ravel(tables[j])):
            # The residual of a fit that follows the data is mostly their noise.
            own.lines[-1].set(linewidth=0.6, alpha=0.5)
            x, width = subjects.axis(own), len(values) / 60
            own.plot(
                x,
                scipy.ndimage.gaussian_filter1d(values, width),
                color=colours[0],
                label="local mean",
            )
            canvas.legend(own)
        canvas.reference(own)
        own.set(title=canvas.literal(fit.model.system.equations(5)[j]), ylabel="left − right")
