"""One run of a system: what was observed of its states, its constraints and its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lfda.data.values import Array, Indices
from lfda.lazy import cached_property
from lfda.model.driving import Input
from lfda.model.dynamics import Dynamics
from lfda.operators.expressions import Domain
from lfda.quadrature import within
from lfda.solvers.statespace.linearised import Linearised, Seen
from lfda.solvers.statespace.paths import Path

CONSTRAINT = -1


@dataclass(frozen=True, eq=False)
class Experiment:
    dynamics: Dynamics
    seen: Seen
    states: Indices
    """That each row observes, or `CONSTRAINT`."""
    inputs: Sequence[Input]
    domain: Domain
    curves: dict[int, int]
    """The number of each observed state's curve."""
    _latest: list[Any] = field(default_factory=list, init=False)

    @cached_property
    def is_data(self) -> Any:
        return self.states != CONSTRAINT

    @cached_property
    def n(self) -> int:
        return int(self.is_data.sum())

    def breaks(self, domain: Domain) -> Array:
        """The times that any mesh must hold."""
        own = [self.seen.t, self.dynamics.breaks(domain), *(one.breaks for one in self.inputs)]
        return within(np.concatenate(own), *domain)

    def jacobian(self, t: Array, z: Array, slopes: Array, parameters: Array) -> Array:
        if not (self._latest and (latest := self._latest[0])[0] is t):
            self._latest[:] = [latest := (t, [one(t) for one in self.inputs])]
        return self.dynamics(t, z, slopes, parameters, latest[1])

    def linearised(self, path: Path, parameters: Array) -> Linearised:
        table = self.jacobian(path.rule[0], path.at_stages, path.slopes, parameters)
        return Linearised(path, table, self.dynamics.tops)

    def thinned(self, most: int) -> "Experiment":
        """With about so many rows of each state, for a search."""
        kept = ~self.is_data
        for state in self.curves:
            (rows,) = (self.states == state).nonzero()
            kept[rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]] = (
                True
            )
        inputs = [
            replace(one, breaks=one.breaks[:: len(one.breaks) // most + 1]) for one in self.inputs
        ]
        seen = Seen(*(one[kept] for one in self.seen))
        return replace(self, seen=seen, states=self.states[kept], inputs=inputs)
