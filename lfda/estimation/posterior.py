"""The posterior of λ and the errors' correlation, as a few weighted nodes for each curve."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from lfda.data.values import Array, Indices
from lfda.estimation.default import Z_FINER, Z_STEP, along_z, largest_z
from lfda.estimation.explanations import Explanations
from lfda.estimation.lam_search import Choice
from lfda.estimation.residuals import Pattern
from lfda.estimation.tables import Table, quantiles

_EDGES = np.array([0, 0.02, 0.1, 0.28, 0.5, 0.72, 0.9, 0.98, 1])
"""The strata of λ's distribution. Each is represented by its median."""
_SHARES, _MASSES = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)
_Z_SHARES, _Z_MASSES = np.array([0.1, 0.5, 0.9]), np.array([0.3, 0.4, 0.3])
_WHITE = {0.0: 1.0, 0.5: 0.5}
"""Shares of correlated errors that may be independent, with prior odds against no correlation."""
_NEGLIGIBLE = 0.02
_WORTH_ANOTHER_KIND = -3.0
"""Below these log odds on plain AR(1) errors, no other correlation is tried."""
_GRAIN = 8
"""Nodes lie on a lattice this fine in ln λ, so that curves can share them."""


class Nodes(NamedTuple):
    """Some rows' nodes at one correlation: a row of λ and of their weights for each."""

    z: float
    rows: Indices
    lams: Array
    weights: Array
    white: float = 0.0


def posterior(curves: Explanations, choice: Choice, z: float, open_noise: bool) -> list[Nodes]:
    """About a fit that was made at `choice` and z. With `open_noise` the errors are as likely
    independent as not; else they are correlated if z says so."""
    everyone, curves.least_df, curves.most_df = (
        np.arange(curves.count),
        choice.least_df,
        choice.most_df,
    )
    # One that was asked for may have any size and sign; a larger one ousted an interpolating fit.
    if z and (not open_noise or z > largest_z(curves.n).max() + Z_STEP / 2):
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
    kinds = {white: curves.partly_white(white) if white else curves for white in _WHITE}
    odds, places = np.full((1 + len(kinds), len(rows)), -np.inf), {}
    odds[0], open_ = 0, np.arange(len(rows))
    for j, (white, kind) in enumerate(kinds.items(), 1):
        if kind and len(open_):
            own = Table(*(one[open_] for one in first))
            places[white] = np.zeros((len(rows), len(_Z_SHARES)))
            odds[j, open_], places[white][open_] = _odds(kind, rows[open_], own, z)
            (open_,) = (odds[j] > _WORTH_ANOTHER_KIND).nonzero()
            odds[j] += math.log(_WHITE[white])
    chances = scipy.special.softmax(odds, axis=0)
    chances[chances < _NEGLIGIBLE] = 0
    chances /= chances.sum(axis=0)
    found = []
    for (white, kind), chance in zip(kinds.items(), chances[1:], strict=True):
        for one in np.unique(places[white][chance > 0]).tolist() if chance.any() else ():
            share = chance * ((places[white] == one) @ _Z_MASSES)
            assert kind
            nodes = _nodes(kind, one, rows[share > 0], share[share > 0])
            found.append(nodes._replace(white=white))
    return 1 - chances[0], found


def _odds(curves: Explanations, rows: Indices, first: Table, z: float) -> tuple[Array, Array]:
    """ln of the odds on these correlated errors against independent ones, and quantiles of z."""
    df = first.df[np.arange(len(rows)), first.deviance.argmin(axis=1)]
    scores = along_z(curves, rows, lambda table: -2 * _log_total(table), df + (np.inf if z else 0))
    largest = largest_z(curves.n[rows], curves.white)[:, None]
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
        odds[some] -= (left.oddity - plain.oddity) / 2
    return odds, nodes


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
