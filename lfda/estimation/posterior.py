"""The posterior of λ and the errors' correlation, as a few weighted nodes for each curve."""

from typing import NamedTuple

import numpy as np

from lfda.data.values import Array, Indices
from lfda.estimation.default import ODDITY, Z_FINER, Z_STEP, along_z, largest_z
from lfda.estimation.explanations import Explanations
from lfda.estimation.lam_search import Choice
from lfda.estimation.residuals import Pattern
from lfda.estimation.tables import Table, quantiles

_EDGES = np.array([0, 0.02, 0.1, 0.28, 0.5, 0.72, 0.9, 0.98, 1])
"""The strata of λ's distribution. Each is represented by its median."""
_SHARES, _MASSES = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)
_Z_SHARES, _Z_MASSES = np.array([0.1, 0.5, 0.9]), np.array([0.3, 0.4, 0.3])
_NEGLIGIBLE = 0.02
_HOPELESS = 25.0
_GRAIN = 8
"""Nodes lie on a lattice this fine in ln λ, so that curves can share them."""


class Nodes(NamedTuple):
    """Some rows' nodes at one correlation: a row of λ and of their weights for each."""

    z: float
    rows: Indices
    lams: Array
    weights: Array


def posterior(curves: Explanations, choice: Choice, z: float, open_noise: bool) -> list[Nodes]:
    """About a fit that was made at `choice` and z. With `open_noise` the errors are as likely
    independent as not; else they are correlated if z says so."""
    everyone, curves.least_df = np.arange(curves.count), choice.least_df
    if z and not open_noise:  # it was asked for, so it may have any size and sign
        tried = z + np.linspace(-1, 1, 7) * min(4 / np.sqrt(curves.n.max() * curves.curves), 0.9)
        tried = tried if z < 0 else np.unique(np.maximum(tried, min(z, 0.01)))
        logs = np.array([_log_total(curves.table(one, everyone)) for one in tried.tolist()])
        shares = np.exp(logs - logs.max(axis=0))
        pairs = zip(tried.tolist(), shares / shares.sum(axis=0), strict=True)
        return [_nodes(curves, one, everyone, share) for one, share in pairs]
    first = curves.table(0, everyone)
    linked, found = np.zeros(curves.count), list[Nodes]()
    (rows,) = (open_noise & (largest_z(curves.n) > 0.1) & curves.can_correlate).nonzero()
    if len(rows):
        linked[rows], found = _correlated(curves, rows, Table(*(one[rows] for one in first)), z)
    (rows,) = (linked < 1).nonzero()
    if len(rows):
        found.append(
            _nodes(curves, 0, rows, 1 - linked[rows], Table(*(one[rows] for one in first)))
        )
    return found


def _correlated(
    curves: Explanations, rows: Indices, first: Table, z: float
) -> tuple[Array, list[Nodes]]:
    """The chance that each row's errors are correlated, and the nodes for that case."""
    wiggly = z or (first.df[np.arange(len(rows)), first.deviance.argmin(axis=1)] > 12).any()
    scores = along_z(
        curves, rows, lambda table: -2 * _log_total(table), np.inf if wiggly else _HOPELESS
    )
    largest = largest_z(curves.n[rows])[:, None]
    places = (0.5 + np.arange((scores.shape[1] - 2) * Z_FINER)) * Z_STEP / Z_FINER + 0 * largest
    density = np.where(places < largest, -_between(scores, places[0] / Z_STEP) / 2, -np.inf)
    nodes, total = quantiles(places, density, _Z_SHARES)
    nodes = np.maximum(np.round(nodes * Z_FINER / Z_STEP), 1) * Z_STEP / Z_FINER
    odds = total + np.log(Z_STEP / Z_FINER / largest[:, 0]) - _log_total(first)
    (some,) = (odds > np.log(_NEGLIGIBLE) - 10).nonzero()
    if len(some):
        typical = Table(*curves.by_z(nodes[some, 1], rows[some], curves.table))
        left = Pattern(*curves.by_z(nodes[some, 1], rows[some], curves.pattern, _mode(typical)))
        plain = curves.pattern(0, rows[some], _mode(first)[some])
        odds[some] -= ODDITY * (left.oddity - plain.oddity) / 2
    chance = 1 / (1 + np.exp(-np.clip(odds, -50, 50)))
    chance = np.where(np.abs(chance - 0.5) > 0.5 - _NEGLIGIBLE, np.round(chance), chance)
    found = []
    for one in np.unique(nodes[chance > 0]).tolist():
        share = chance * ((nodes == one) @ _Z_MASSES)
        found.append(_nodes(curves, one, rows[share > 0], share[share > 0]))
    return chance, found


def _between(values: Array, places: Array) -> Array:
    """Rows that end in infinities, between their columns, by local parabolas."""
    last = np.isfinite(values).sum(axis=1, keepdims=True) - 1
    middle = np.clip(np.round(places).astype(np.intp), 1, np.maximum(last - 1, 1))
    finite = np.where(np.isfinite(values), values, np.take_along_axis(values, last, 1))
    before, here, after = (np.take_along_axis(finite, middle + k, 1) for k in (-1, 0, 1))
    x = places - middle
    found = here + x * (after - before + x * (before + after - 2 * here)) / 2
    return np.where(places <= np.maximum(last, 1), found, np.inf)


def _log_total(table: Table) -> Array:
    density = table.log_density
    peak = density.max(axis=1)
    return np.asarray(peak + np.log(np.exp(density - peak[:, None]).sum(axis=1)))


def _mode(table: Table) -> Array:
    return np.exp(table.rhos[np.arange(len(table.rhos)), table.log_density.argmax(axis=1)])


def _nodes(
    curves: Explanations, z: float, rows: Indices, shares: Array, table: Table | None = None
) -> Nodes:
    table = table or curves.table(z, rows)
    rhos, _ = quantiles(table.rhos, table.log_density, _SHARES)
    rhos = table.rhos[:, :1] + np.round((rhos - table.rhos[:, :1]) * _GRAIN) / _GRAIN
    return Nodes(z, rows, np.exp(rhos), shares[:, None] * _MASSES)
