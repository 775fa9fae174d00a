"""The restricted likelihood along the whole range of λ, finely enough to integrate over it."""

from typing import NamedTuple

import numpy as np

from lfda.data.values import Array, Indices
from lfda.model.cases import Case

_NODES, _FINER = 24, 6
_BELOW, _ABOVE = 4, 5
_WALL = 30


def _interpolation() -> tuple[Array, Array]:
    """From the nodes to the finer lattice, by local quintics: values, and slopes."""
    places = np.arange((_NODES - 1) * _FINER + 1) / _FINER
    first = np.clip(places.astype(int) - 2, 0, _NODES - 6)
    basis = np.linalg.inv(np.vander(np.arange(6), increasing=True))
    powers = np.vander(places - first, 6, increasing=True)
    local = powers @ basis, (powers[:, :-1] * np.arange(1, 6)) @ basis[1:]
    tables = np.zeros((2, _NODES, len(places)))
    tables[:, first[:, None] + np.arange(6), np.arange(len(places))[:, None]] = local
    return tables[0], tables[1]


_VALUES, _SLOPES = _interpolation()


class Table(NamedTuple):
    """A row for each curve, or one for a pool of them."""

    rhos: Array
    deviance: Array
    log_squares: Array
    """ln Q, summed over a pool."""
    df: Array
    """Above the nullity."""
    free: Array
    """The most that df can be."""

    @property
    def step(self) -> Array:
        return self.rhos[:, 1] - self.rhos[:, 0]

    @property
    def log_density(self) -> Array:
        """Of the posterior of ln λ, under about Jeffreys' prior, which vanishes at 0 and ∞."""
        size = np.maximum(self.df * (1 - self.df / np.maximum(self.free, 1)), 1e-3)
        prior = size / np.sqrt(1 + size)
        return np.asarray(np.log(prior / prior.sum(axis=1, keepdims=True)) - self.deviance / 2)

    def between(self, least_df: Array, most_df: Array) -> "Table":
        """With walls against fewer df than each row's least, where that many can be had, and
        against more than its most. A limit of 0 is none."""
        if not (least_df.any() or most_df.any()):
            return self
        least, df = (least_df * (least_df < self.df[:, 0]))[:, None], np.maximum(self.df, 1e-3)
        spare = (self.free - most_df[:, None]) * (most_df[:, None] > 0)
        short = np.log(np.maximum(least / df, 1))
        over = np.log(np.maximum(spare / np.maximum(self.free - df, 1e-3), 1))
        walls = (1 + least) * short**2 + (1 + spare) * over**2
        return self._replace(deviance=self.deviance + _WALL * walls)

    def at(self, values: Array, rhos: Array) -> Array:
        """One of its fields, between the nodes; `rhos` has a row for each of its own."""
        place = np.clip((rhos - self.rhos[:, :1]) / self.step[:, None], 0, values.shape[1] - 1.001)
        left = place.astype(np.intp)
        low, high = (np.take_along_axis(values, left + k, 1) for k in (0, 1))
        return np.asarray(low + (place - left) * (high - low))


def table(case: Case, curves: Indices, reach: Array) -> Table:
    """`reach` has a column for each of these curves, or one for all."""
    low, high = reach[0, :, None] - _BELOW, reach[1, :, None] + _ABOVE
    logdet, squares = case.scores(low + (high - low) * np.linspace(0, 1, _NODES), curves)
    floor = np.log(case.observed.rounding[curves, None])
    squares = np.maximum(squares, floor)
    free, step = case.n(curves) - case.problem.nullity, (high - low) / (_NODES - 1)
    df = np.clip((logdet[:, -1:] - logdet) @ _SLOPES / step, 0, free)
    rhos = low + step * np.arange(_VALUES.shape[1]) / _FINER
    # A curve in the null space has no say in a pool.
    deviance = case.reml(logdet, squares, curves) * (squares[:, -1:] > floor)
    fields = rhos, deviance @ _VALUES, squares @ _VALUES, df, free
    return Table(*np.broadcast_arrays(*fields))


def least(places: Array, values: Array) -> tuple[Array, Array]:
    """Where each row of values on even places is least, by a parabola; and its value there."""
    rows, node = np.arange(len(values)), values.argmin(axis=1)
    middle = np.clip(node, 1, values.shape[1] - 2)
    before, here, after = (values[rows, middle + k] for k in (-1, 0, 1))
    bend = np.maximum(before + after - 2 * here, 1e-300 * (1 + np.abs(before - after)))
    shift = np.where(node == middle, np.clip((before - after) / bend / 2, -1, 1), 0)
    found = places[rows, node] + shift * (places[:, 1] - places[:, 0])
    return found, values[rows, node] - bend * shift**2 / 2


def quantiles(places: Array, log_density: Array, shares: Array) -> tuple[Array, Array]:
    """Of each row's distribution over even places; and ln of its total."""
    peak = log_density.max(axis=1, keepdims=True)
    mass = np.exp(log_density - peak)
    totals = np.cumsum(mass, axis=1)
    wanted = shares * totals[:, -1:]
    cell = (totals[:, None] < wanted[..., None]).sum(axis=2)
    own, upto = (np.take_along_axis(values, cell, 1) for values in (mass, totals))
    found = places[:, :1] + (cell + 0.5 - (upto - wanted) / own) * (places[:, 1:2] - places[:, :1])
    return found, peak[:, 0] + np.log(totals[:, -1])
