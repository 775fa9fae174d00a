"""Exact linear conditions and averages, as extra steps of no length in a chain.

An integral is a difference of X = ∫x. So the chain is *lifted*: its operator is L·D, and its state
gains X. A condition that reads several times has a free border column for each but the last, which
carries that time's share there. Averages need no columns: X is held at 0 at the end of each
interval, and then jumps freely, so that each datum reads X at its interval's start.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from lfda.data.observations import Observations
from lfda.data.values import Array, Indices
from lfda.errors import DataError, Option
from lfda.operators.numeric import Functions, NumericOperator
from lfda.solvers.contract import NumericTerm
from lfda.solvers.probes import Probe

_TOUCHING = 1e-5
"""Of an interval's width: a gap or an overlap that is only rounding."""
_ROUNDING_LEFT = 1e-9


@dataclass(frozen=True)
class Conditions:
    """Independent functionals that are 0, in which a derivative of order −1 is X."""

    probe: Probe
    absorbed: int
    """How many functions of the null space they fix."""

    @property
    def lifts(self) -> bool:
        return bool((self.probe.nu < 0).any())


def lifted(term: NumericTerm, pinned: bool) -> NumericTerm:
    """Unless something else holds it, X is `pinned` where the chain opens."""
    own = term.operator.coefficients
    if isinstance(own, Functions):
        own = replace(own, expressions=(sp.S.Zero, *own.expressions))
    else:
        own = np.append(0.0, own)
    operator = NumericOperator(own, term.operator.weight)
    return replace(term, operator=operator, shared=term.shared + pinned)


class Intervals(NamedTuple):
    starts: Array
    widths: Array
    ends: Array
    """The distinct ones."""

    @classmethod
    def of(cls, observed: Observations, period: float | None) -> "Intervals":
        widths = observed.by_row["widths"][:, 0, 0]
        starts, ends, slack = observed.t - widths / 2, observed.t + widths / 2, _TOUCHING * widths
        same = (np.abs(np.diff([starts, ends])) < slack[1:]).all(axis=0)
        firsts = np.flatnonzero(np.append(True, ~same))
        which = np.cumsum(np.append(False, ~same))
        starts, ends, slack = starts[firsts], ends[firsts], slack[firsts]
        following = np.append(starts[1:], starts[0] + period if period else np.inf)
        if (clash := ends - following > slack).any():
            middle = observed.times[firsts[clash.argmax()], 0]
            raise DataError(
                f"the interval about t = {middle:.10g} overlaps another",
                *([" once they are folded into one ", Option("period")] if period else []),
                "; intervals must be apart, or the same",
            )
        ends = np.where(following - ends < slack, following, ends)
        return cls(starts[which], (ends - starts)[which], ends)

    @property
    def marks(self) -> Array:
        """The times of the pins, then those of the jumps."""
        return np.append(self.ends, self.ends[:-1])


class Shares(NamedTuple):
    """The conditions, with one share for each time that one of them reads."""

    times: Array
    owners: Indices
    of_entry: Indices

    @classmethod
    def of(cls, probe: Probe, nodes: Array, order: int, unit: float) -> "Shares":
        """A share that would lie a hair before a node is read from there: walking back over a gap
        h to an exact row divides rounding by a power of h, and the curve strays by a higher one."""
        nodes, t = np.union1d(nodes, probe.t), probe.t
        gaps, powers = np.diff(nodes, append=np.inf), np.maximum(order - 1 - probe.nu, 1)
        reaches = t + unit * _ROUNDING_LEFT ** (1 / powers)
        ranges = zip(nodes.searchsorted(t), nodes.searchsorted(reaches, "right"), strict=True)
        t = nodes[[first + gaps[first:end].argmax() for first, end in ranges]]
        (owners, times), which = np.unique([probe.owner, t], axis=1, return_inverse=True)
        return cls(times, owners.astype(np.intp), which.ravel())

    @property
    def lasts(self) -> Indices:
        return np.flatnonzero(np.diff(self.owners, append=-1))

    @property
    def columns(self) -> Array:
        """A row for each share."""
        carried = np.delete(np.arange(len(self.times)), self.lasts)
        table = -np.eye(len(self.times))[:, carried]
        table[self.lasts[self.owners[carried]], range(len(carried))] = 1
        return table
