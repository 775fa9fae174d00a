"""The equivalent kernel: the weight that an estimate gives each observation."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lfda.data import frames
from lfda.data.labels import Labels
from lfda.data.observations import Observations
from lfda.data.samples import Samples
from lfda.data.values import Array
from lfda.errors import DataError
from lfda.estimation.parts import Part
from lfda.results.gathering import Gatherer
from lfda.solvers.probes import Probe

if TYPE_CHECKING:
    from pandas import DataFrame


class EquivalentKernel(np.ndarray, frames.Tabular):
    """An array shaped like y, which remembers the time `t0` and the derivative `nu` for its plot.
    The estimate is its sum with y, at the fit's λ and apart from any forcing."""

    labels: Labels
    t0: Any
    nu: int

    def to_frame(self) -> "DataFrame":
        """A row for each observation, with y's labels."""
        return frames.by_row(self.labels, weight=np.asarray(self))

    def _repr_html_(self) -> Any:
        return super()._repr_html_() if hasattr(self, "labels") else None

    def _caption(self) -> str:
        return f"The equivalent kernel at {self.t0}" + f", for derivative {self.nu}" * bool(self.nu)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False) -> Any:
        """What is worked out from it is no kernel."""
        return np.asarray(array)[()]


def equivalent_kernel(gatherer: Gatherer, labels: Labels, t0: Any, nu: int) -> EquivalentKernel:
    if (time := labels.samples.clock.read(t0, "t0")).ndim:
        raise DataError("an equivalent kernel is that of a single time t0")
    probe = Probe.at(time[None], nu)

    def weights(_: Samples, part: Part) -> list[tuple[Observations, Array]]:
        part.check_reach(probe.t)
        return [(one.observed, _influence(one, probe)) for one in part.alike()]

    table = np.array(gatherer.by_row(weights, 0.0))
    kernel = labels.samples.like_y(table).view(EquivalentKernel)
    kernel.labels, kernel.t0, kernel.nu = labels, t0, nu
    return kernel


def _influence(part: Part, probe: Probe) -> Array:
    if part.constrained:
        return part.constrained[1].influence(probe)
    problem, table = part.case().problem, np.empty(part.observed.y.shape)
    for lam, curves in part.by_lam():
        table[:, curves] = problem.at(lam).influence(probe)
    return table
