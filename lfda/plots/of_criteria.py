"""Measures of merit: the criteria along λ, and a study's errors along t."""

from typing import Any

import numpy as np

from lfda.errors import DataError
from lfda.plots import canvas
from lfda.results.scanning import Scan
from lfda.simulation.study import Study

_SCANNED = {
    "gcv": "GCV",
    "cv": "CV",
    "reml": "−2 ln restricted likelihood",
    "df": "df",
    "sse": "SSE",
}
_STUDIED = {"rmse": "RMSE", "bias": "bias", "se": "standard error", "coverage": "coverage"}


def draw_scan(ax: Any, scan: Scan, *, show: str = "gcv") -> None:
    show = canvas.one_of(show, list(_SCANNED))
    order = np.argsort(scan.lam)
    order = order[(scan.lam[order] > 0) & (scan.lam[order] < np.inf)]
    if len(order) == 0:
        raise DataError("the λ axis is logarithmic, so the scan needs a λ between 0 and inf")
    lams = scan.lam[order]
    table, df = (getattr(scan, name)[order].reshape(len(order), -1).T for name in (show, "df"))
    for j, values in enumerate(table):
        colour = canvas.line(ax, lams, values, j if len(table) > 1 else None, len(table))
        if show not in ("df", "sse") and np.isfinite(values).any():
            best = np.nanargmin(values)
            label = f"least at λ = {lams[best]:.3g}, df = {df[j, best]:.3g}"
            ax.plot(lams[best], values[best], "o", color=colour, label=label * (len(table) == 1))
    # Far from its minimum a criterion can be so large that the minimum would not show.
    if 0 < 20 * np.nanmin(table, initial=np.inf) < np.nanmax(table, initial=0) and show != "reml":
        ax.set_yscale("log")
    ax.set(xscale="log", xlabel="λ", ylabel=_SCANNED[show])
    canvas.legend(ax)


def draw_study(ax: Any, study: Study, *, show: str = "rmse") -> None:
    show, order = canvas.one_of(show, list(_STUDIED)), np.argsort(study.t)
    for name, values in getattr(study, show).items():
        ax.plot(study.t[order], values[order], label=canvas.literal(name, 40))
    if show == "bias":
        canvas.reference(ax)
    elif show != "coverage":
        ax.set_ylim(bottom=0)
    ax.set(xlabel="t", ylabel=f"{_STUDIED[show]} of {canvas.derivative_label(study.nu)}")
    canvas.legend(ax)
