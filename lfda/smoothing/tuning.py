"""Choosing λ for a request, and with it the errors' correlation and the ratios between terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lfda.samples import Array, Group
from lfda.selection.criteria import Case
from lfda.selection.descent import descend
from lfda.selection.search import Choice, Panel, Pool, choose, lam_for_df
from lfda.smoothing.model import Model, typical_gap
from lfda.smoothing.request import Request
from lfda.solvers.scales import distinct_times, log_lam_range

_CORRELATIONS = np.arange(-2, 4.6, 0.5)
"""As inverse hyperbolic tangents."""


def choose_lams(request: Request, cases: Sequence[Case]) -> list[Choice]:
    """For each case, its curves' λ."""
    if isinstance(request.lam, np.ndarray):
        return [_given(request.lam[case.group.curves]) for case in cases]
    if request.description.pooled:
        shared = _choose(request, Pool.of(cases))
        return [Choice(*(np.repeat(part, case.y.shape[1]) for part in shared)) for case in cases]
    return [_choose(request, Panel(case)) for case in cases]


def _choose(request: Request, panel: Panel) -> Choice:
    if request.lam is None and request.df is None:
        return choose(panel, request.description.criterion)
    lam = fixed_lam(request) if request.df is None else lam_for_df(panel, request.df)
    return _given(np.full(panel.count, lam))


def _given(lams: Array) -> Choice:
    return Choice(lams, np.full(len(lams), np.nan), np.zeros(len(lams), bool))


def fixed_lam(request: Request) -> float | None:
    """The one λ of all curves, if it is given. Those of several terms are all in the ratios."""
    if isinstance(request.lam, np.ndarray):
        return None
    return 1.0 if isinstance(request.lam, tuple) else request.lam


def least_reml(cases: Sequence[Case], lam: float | None) -> float:
    """The pooled REML score at a given λ, or at its best."""
    if lam is None:
        return float(choose(Pool.of(cases), "reml").value[0])
    return float(sum(case.reml_at(np.array([lam])).sum() for case in cases))


@dataclass(frozen=True)
class Knobs:
    """The ratios between the terms' λ, then the errors' correlation: those to be chosen."""

    grids: list[Array]
    linked: bool
    given_ratios: Array | None

    @classmethod
    def of(cls, request: Request, model: Model, groups: Sequence[Group]) -> "Knobs":
        given, linked = None, request.description.noise == "ar1"
        if isinstance(request.lam, tuple):
            low, high = _ranges(model, groups[0]).T
            given = np.clip(np.log(np.maximum(request.lam, 1e-320)), low - 50, high + 50)
        ratios = _ratio_grids(model, groups[0]) if request.lam is None else []
        return cls(ratios + ([_correlation_grid(model, groups)] if linked else []), linked, given)

    @property
    def start(self) -> Array:
        ratios = [grid[len(grid) // 2] for grid in self.grids[: len(self.grids) - self.linked]]
        return np.array(ratios + [0.0] * self.linked)

    def set(self, model: Model, settings: Array) -> Model:
        if self.given_ratios is not None:
            model = model.with_ratios(self.given_ratios)
        elif len(settings) > self.linked:
            model = model.with_ratios([0, *settings[: len(settings) - self.linked]])
        return replace(model, correlation=math.tanh(settings[-1])) if self.linked else model


def tune(request: Request, model: Model, groups: Sequence[Group]) -> Model:
    """The model with the correlation and ratios that suit these curves best."""
    knobs, criterion = Knobs.of(request, model, groups), request.description.criterion

    def objective(settings: Array) -> float:
        cases = [knobs.set(model, settings).case(group) for group in groups]
        if knobs.linked or criterion not in ("gcv", "cv"):
            return least_reml(cases, fixed_lam(request))
        return float(choose(Pool.of(cases), criterion).value[0]) * sum(c.y.size for c in cases)

    return knobs.set(
        model, descend(objective, knobs.grids, knobs.start) if knobs.grids else knobs.start
    )


def _ranges(model: Model, group: Group) -> Array:
    times, weight = distinct_times(group.t, 1), float(group.point_weights.mean())
    return np.array([log_lam_range(term.operator, times, weight, None) for term in model.terms])


def _ratio_grids(model: Model, group: Group) -> list[Array]:
    if len(model.terms) == 1:
        return []
    (first_low, first_high), *others = _ranges(model, group)
    return [np.linspace(low - first_high - 10, high - first_low + 10, 19) for low, high in others]


def _correlation_grid(model: Model, groups: Sequence[Group]) -> Array:
    """A negative correlation has a meaning only on an even grid."""
    times = [np.sort(model.times[group.first_rows]) for group in groups]
    lags = np.concatenate([np.diff(own) / typical_gap(own) for own in times])
    even = np.abs(lags - np.round(lags)).max() < 1e-3 and lags.min() > 0.5
    return _CORRELATIONS if even else _CORRELATIONS[_CORRELATIONS >= 0]
