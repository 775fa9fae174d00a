"""Curves whose explanations by a λ and a correlation can be scored: each for itself, or pooled.

A correlation is written z, its inverse hyperbolic tangent; at 0 the errors are independent.
"""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lfda.batches import Batches
from lfda.data.observations import of_curves
from lfda.data.values import Array, Indices
from lfda.estimation.lam_search import Choice, choose
from lfda.estimation.panels import Panel, Pool
from lfda.estimation.residuals import Pattern, lacks_noise, log_noise_floor, pattern, swell
from lfda.estimation.tables import Table, least, table
from lfda.model.cases import Case, cases
from lfda.model.correlation import can_correlate, noise_of
from lfda.model.settings import Settings

_LOPSIDED, _COARSER = 0.22, 4


def z_of(settings: Settings) -> float:
    return math.atanh(settings.correlation.item()) if settings.correlation.size else 0.0


def with_z(settings: Settings, z: float) -> Settings:
    return replace(settings, correlation=np.array([[math.tanh(z)]]) if z else np.empty((0, 1)))


def recast(case: Case, z: float, curves: Indices) -> Case:
    """Some of a case's curves, under another correlation."""
    whole = len(curves) == len(case.curves)
    if whole and z == z_of(case.settings) and not case.settings.white:
        return case
    observed = case.observed if whole else case.observed.only(curves)
    settings = with_z(case.settings, z)
    return Case(case.model, settings, case.model.problem(observed, settings))


def partly_white(case: Case, share: float) -> Case:
    """A case to `recast`, so that this share of its errors is independent."""
    return replace(case, settings=replace(case.settings, white=share)) if share else case


def _may_be_partly_white(case: Case) -> bool:
    return case.observed.in_order and not case.model.terms[0].basis


def innovations(case: Case, fitted: Array) -> Array:
    """The whitened residuals, in order of time."""
    observed = case.observed
    if observed.in_order:
        return case.problem.noise.whiten(case.y - fitted)
    white = noise_of(observed, case.settings).whiten(case.y - fitted)
    return np.take_along_axis(white, observed.time_order, 0)


def residual_pattern(case: Case, fitted: Array) -> Pattern:
    white = innovations(case, fitted)
    beyond_rounding = np.einsum("ij,ij->j", white, white) > case.observed.rounding
    return Pattern(*np.array(pattern(white, case.observed)) * beyond_rounding)


def _pattern_at(lams: Array, case: Case) -> Pattern:
    return residual_pattern(case, case.evidence.solve(lams * np.ones(len(case.curves))).fitted)


def _swell_at(lams: Array, case: Case) -> Array:
    return swell(
        case.y - case.evidence.solve(lams * np.ones(len(case.curves))).fitted, case.observed
    )


class Explanations:
    """Of each curve of a case. `rows` are places among those curves."""

    white = 0.0

    def __init__(self, case: Case) -> None:
        self.case, self.count, self.reach = case, len(case.curves), case.problem.reach
        self.n, self.nullity = case.observed.n * np.ones(self.count), case.problem.nullity
        self.curves, (self.least_df, self.most_df) = 1, np.zeros((2, self.count))
        self.knows_sigma = bool(case.model.sigma[0])

    @property
    def can_correlate(self) -> Any:
        return can_correlate(self.case.observed) & np.ones(self.count, bool)

    def partly_white(self, share: float) -> "Explanations | None":
        """The same, with this share of the errors independent; if their solver can take that."""
        other = copy(self)
        other.case, other.white = partly_white(self.case, share), share
        return other if _may_be_partly_white(self.case) else None

    def table(self, z: float, rows: Indices) -> Table:
        return self._table(z, rows).between(self.least_df[rows], self.most_df[rows])

    def choose(self, z: float, rows: Indices) -> Choice:
        """By REML. Either all of these rows have a wall, or none has."""
        if not (self.least_df[rows] + self.most_df[rows]).any():
            return choose(self._panel(z, rows), "reml")
        table = self.table(z, rows)
        rhos, values = least(table.rhos, table.deviance)
        df = table.at(table.df, rhos[:, None])[:, 0]
        return Choice(np.exp(rhos), values, df, self.least_df[rows], self.most_df[rows])

    def _table(self, z: float, rows: Indices) -> Table:
        case = recast(self.case, z, rows)
        return table(case, case.curves, of_curves(self.reach, rows))

    def pattern(self, z: float, rows: Indices, lams: Array) -> Pattern:
        return _pattern_at(lams, recast(self.case, z, rows))

    def swell(self, z: float, rows: Indices, lams: Array) -> tuple[Array]:
        """See `residuals.swell`."""
        return (_swell_at(lams, recast(self.case, z, rows)),)

    def _panel(self, z: float, rows: Indices) -> Panel:
        return Panel(recast(self.case, z, rows))

    def lack_noise(self, rows: Indices) -> Any:
        return lacks_noise(self.case.observed.only(rows))

    @property
    def lopsided(self) -> Any:
        """Does one gap take much of the range, as where samples crowd about a quick change?"""
        spacing, observed = self.case.observed.spacing, self.case.observed
        if spacing.widest_gap < _LOPSIDED * spacing.span.min():
            return False
        return np.diff(observed.phases, axis=0).max(axis=0, initial=0) > _LOPSIDED * spacing.span

    def left_out(self, rows: Indices) -> tuple[Array, Array]:
        """Along λ: the df, and the error of leaving one out."""
        case, table = recast(self.case, 0, rows), self._table(0, rows)
        rhos = table.rhos[: len(case.observed.n), ::_COARSER]
        return table.df[:, ::_COARSER], case.cv(np.exp(rhos), case.curves)

    def log_noise(self, rows: Indices) -> Array:
        """ln of the variance that the data's differences show, summed over a pool; or −∞."""
        return log_noise_floor(self.case.observed.only(rows))

    def by_z(self, z: Array, rows: Indices, read: Callable[..., Any], *more: Array) -> list[Array]:
        """The fields of `read(z, rows, *more)`, where each row has a z of its own."""
        found: list[Array] = []
        for value in np.unique(z).tolist():
            own = z == value
            fields = read(value, rows[own], *(one[own] for one in more))
            found = found or [np.empty((len(rows), *field.shape[1:])) for field in fields]
            for whole, field in zip(found, fields, strict=True):
                whole[own] = field
        return found


class PooledExplanations(Explanations):
    """Of all the curves of some cases together, as one row."""

    lopsided = False

    def __init__(self, built: Batches[Case]) -> None:
        pool = Pool(built)
        self.cases, self.count, self.reach, self.n = built, 1, pool.reach, pool.n.astype(float)
        self.curves, self.nullity = pool.curves, pool.nullity
        self.least_df, self.most_df = np.zeros((2, 1))
        self.knows_sigma = pool.knows_sigma

    @property
    def can_correlate(self) -> Any:
        return np.array([all(self.cases.map(lambda case: can_correlate(case.observed).all()))])

    def partly_white(self, share: float) -> "Explanations | None":
        other = copy(self)
        other.cases = self.cases.through(lambda case: [partly_white(case, share)])
        other.white = share
        return other if all(self.cases.map(_may_be_partly_white)) else None

    def at(self, z: float) -> Batches[Case]:
        return self.cases.through(partial(_recast_all, z))

    def _table(self, z: float, rows: Indices) -> Table:
        each = self.at(z).map(partial(_summed_table, self.reach))
        rhos, deviance, squares, df, free = np.sum(each, axis=0)
        return Table(rhos / self.curves, deviance, squares, df / self.curves, free / self.curves)

    def pattern(self, z: float, rows: Indices, lams: Array) -> Pattern:
        lag, oddity, *cycle = np.concatenate(self.at(z).map(partial(_pattern_at, lams)), axis=1)
        typical = np.median(cycle, axis=1, keepdims=True)
        return Pattern(lag.mean(keepdims=True), oddity.sum(keepdims=True), *typical)

    def lack_noise(self, rows: Indices) -> Any:
        return np.array([all(self.cases.map(lambda case: lacks_noise(case.observed).all()))])

    def log_noise(self, rows: Indices) -> Array:
        logs = np.concatenate(self.cases.map(lambda case: log_noise_floor(case.observed)))
        return np.asarray(len(logs) * np.median(logs, keepdims=True))

    def swell(self, z: float, rows: Indices, lams: Array) -> tuple[Array]:
        return (np.median(np.concatenate(self.at(z).map(partial(_swell_at, lams))), keepdims=True),)

    def _panel(self, z: float, rows: Indices) -> Panel:
        return Pool(self.at(z))


def _recast_all(z: float, case: Case) -> list[Case]:
    if z == z_of(case.settings) and not case.settings.white:
        return [case]
    return cases(case.model, with_z(case.settings, z), case.observed)


def _summed_table(reach: Array, case: Case) -> Any:
    return np.sum(table(case, case.curves, reach), axis=1, keepdims=True)
