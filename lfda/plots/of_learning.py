"""What the data say about an operator."""

from statistics import NormalDist
from typing import Any

import numpy as np

from lfda.data.values import as_derivative_order
from lfda.errors import DataError
from lfda.learning.checking import ModelCheck
from lfda.learning.pca import PCA
from lfda.learning.pda import PDA
from lfda.learning.profiles import Profile
from lfda.learning.ranking import Ranking
from lfda.plots import canvas
from lfda.plots.of_curves import draw_lines
from lfda.plots.of_systems import draw_residuals
from lfda.plots.selection import Layout
from lfda.results.fit import Fit
from lfda.results.functionals import at
from lfda.results.systems import SystemFit

_CLOSE_SCORE = 4
_MOST_ROWS = 12
_MOST_VALUES = 20_000
"""Each point of a check's limits costs a pass over the data."""


def draw_profile(ax: Any, profile: Profile) -> None:
    order = np.argsort(profile.values)
    values = profile.values[order]
    colour = canvas.line(ax, values, profile.criterion[order], None, 1)
    canvas.reference(ax, profile.threshold)
    low, high = profile.interval
    ax.axvspan(
        *np.clip(profile.interval, values[0], values[-1]),
        color=colour,
        alpha=0.2,
        linewidth=0,
        label=f"95% limits {low:.4g} to {high:.4g}",
    )
    ax.plot(profile.estimate, 0, "o", color=colour, label=f"estimate {profile.estimate:.4g}")
    ax.set(xlabel=canvas.literal(profile.name), ylabel="−2 ln likelihood, above its least")
    canvas.legend(ax)


def draw_ranking(ax: Any, ranking: Ranking) -> None:
    rows = ranking[:_MOST_ROWS]
    behind = np.array([row.score - rows[0].score for row in rows])
    # An infinite score gets a label but no bar.
    widths, places = np.where(np.isfinite(behind), behind, 0), np.arange(len(rows))
    bars = ax.barh(places, widths, height=0.6)
    ax.bar_label(bars, ["best", *(f"{gap:.1f}" for gap in behind[1:])], padding=3)
    ax.axvspan(0, _CLOSE_SCORE, color="0.9", zorder=0, label="too close to tell")
    ax.set_yticks(places, [canvas.literal(row.description, 40) for row in rows], fontsize="small")
    if widths.max() > 100:
        ax.set_xscale("symlog", linthresh=10)
    end = max(widths.max(), _CLOSE_SCORE) * (3 if widths.max() > 100 else 1.15)
    ax.set(xlim=(0, end), ylim=(len(rows) - 0.4, -0.6), xlabel="score behind the best")
    if len(rows) < len(ranking):
        ax.set_title(f"the best {len(rows)} of {len(ranking)}")
    ax.legend(fontsize="small", loc="upper right")


def draw_check(ax: Any, check: ModelCheck, *, curves: Any = None) -> None:
    verdict = f"{'rejected' if check.pvalue <= 0.05 else 'not rejected'}, p = {check.pvalue:.3g}"
    if isinstance(check.fit, SystemFit):
        draw_residuals(ax, check.fit, curves)
        ax.set_title(f"{ax.get_title()}\n{verdict}")
        return
    layout = Layout.of(check.fit, curves, None)
    fit = layout.curve
    forced = fit.model.terms[0].forcing is not None
    # At λ = ∞ what is left is rounding, which the axes would magnify; but a basis or a period
    # may leave a forced equation with no solution.
    solved = np.isinf(fit.lam).all() and not (forced and (fit.basis or fit.period))
    draw_lines(ax, layout, fit.applied(layout.times) * (not solved))
    canvas.reference(ax, label="the model")
    noisy = not solved and np.all(fit.sigma > 0)
    if len(layout.chosen) == 1 and noisy and fit.samples.y.size <= _MOST_VALUES:
        _draw_noise(ax, fit, layout)
    ax.set_ylabel("Lx − u" if forced else "Lx")
    ax.set_title(
        canvas.typeset(fit.operator) + f"\n{verdict}" + (f"; {layout.note}" if layout.note else "")
    )
    canvas.legend(ax)


def _draw_noise(ax: Any, fit: Fit, layout: Layout) -> None:
    """How far noise alone would take Lx from the model, at this λ."""
    (curve,) = layout.chosen
    own = layout.grid[layout.reach(curve)]
    times = np.linspace(own[0], own[-1], 60)
    limits = (
        fit.interval(at(time, L=fit.operator), kind="sampling")
        for time in fit.samples.clock.outward(times)
    )
    half = np.array([np.ravel(band.upper - band.estimate)[curve] for band in limits])
    x = canvas.time_axis(ax, times, fit.samples.clock, fit.labels.titles.time)
    canvas.shade(ax, x, -half, half, canvas.GREY, "noise alone, 95% at each t")


def draw_pda(ax: Any, pda: PDA, *, nu: int | None = None, panels: bool | None = None) -> None:
    if nu is not None and as_derivative_order(nu) >= pda.order:
        raise DataError(f"nu picks the coefficient of D^nu, from 0 to {pda.order - 1}, not {nu}")
    orders = list(range(pda.order)) if nu is None else [nu]
    names = [f"β{j}" for j in orders]
    times = np.linspace(*pda.basis.domain, canvas.POINTS) if pda.basis else np.zeros(1)
    beta = pda.beta(times).T[orders]
    margin = NormalDist().inv_cdf(0.975) * pda.se(times).T[orders]
    axes = canvas.panels(ax, len(orders) if pda.basis and panels is not False else 1)
    for j, (name, values, half) in enumerate(
        zip(names, beta, margin, strict=True) if pda.basis else ()
    ):
        own = axes[j % len(axes)]
        x = canvas.time_axis(own, times, pda.clock, pda.time)
        colour = canvas.line(own, x, values, None if axes[1:] else name, len(orders))
        canvas.shade(own, x, values - half, values + half, colour, None)
    if not pda.basis:
        ax.errorbar(names, beta[:, 0], margin[:, 0], fmt="o", capsize=3)
        ax.margins(x=0.5)
    for j, own in zip(orders, axes, strict=False):
        canvas.reference(own)
        own.set_ylabel(
            f"$\\beta_{{{j}}}$, of {canvas.derivative_label(j)}"
            if axes[1:]
            else "coefficient, with 95% limits"
        )
        own.label_outer() if axes[1:] else canvas.legend(own)
    ax.set_title(f"order {pda.order}, R² = {pda.r2:.3f}" + ", with 95% limits" * (len(axes) > 1))


def draw_pca(ax: Any, found: PCA, *, nu: int = 0, show: str = "mean") -> None:
    names = [f"{name}, {share:.1%}" for name, share in zip(found.names, found.share, strict=True)]
    if canvas.one_of(show, ["mean", "functions", "scores"]) == "scores":
        _draw_scores(ax, found, names)
        return
    labels, grid = found.labels, np.linspace(*found.modes.domain, canvas.POINTS)
    times = labels.samples.clock.outward(grid)
    mean, table = np.asarray(found.mean(times, nu)), np.asarray(found.functions(times, nu)).T
    axes = canvas.panels(ax, len(names) if show == "mean" else 1, shared=True)
    for j, values in enumerate(table):
        own = axes[j % len(axes)]
        x = canvas.time_axis(own, grid, labels.samples.clock, labels.titles.time)
        if show == "functions":
            canvas.line(own, x, values, names[j], len(names))
            own.set_ylabel(canvas.derivative_label(nu, "φ"))
            continue
        own.plot(x, mean, color=canvas.GREY, label="mean")
        for sign, word in ((2, "plus"), (-2, "minus")):
            own.plot(x, mean + sign * np.sqrt(found.values[j]) * values, label=f"{word} 2 sd")
        own.set(ylabel=canvas.value_label(labels, nu), title=names[j] * (len(axes) == 1))
    canvas.legend(ax)
    if axes[1:]:
        canvas.name_panels(axes, names)


def _draw_scores(ax: Any, found: PCA, names: list[str]) -> None:
    if len(names) < 2:
        raise DataError("the plot of scores needs 2 components")
    points = found.table[:, :2]
    ax.plot(*points.T, ".", rasterized=len(points) > 10_000)
    for name, point in zip(found.labels.names, points, strict=True) if len(points) <= 60 else ():
        ax.annotate(canvas.literal(name, 20), point, (2, 2), textcoords="offset points", fontsize=7)
    ax.set(xlabel=names[0], ylabel=names[1])
