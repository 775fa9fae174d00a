"""A fit's terms as they are reported: what two could both carry goes to one of them."""

from dataclasses import dataclass, replace

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.lazy import cached_property
from lfda.model.assembly import Model
from lfda.model.overlap import Combined, Transfer, transfers
from lfda.model.settings import Settings
from lfda.model.unpenalized import FreeFunctions
from lfda.solvers.contract import UNPENALIZED, null_fit
from lfda.solvers.probes import NOTHING, Probe, Reader, Readings


@dataclass(frozen=True)
class Components:
    """A function goes to the unpenalized part if that names it, else to the first term with a
    shape that holds it, else to the first term. It is for one design.

    A term is then as the solver left it, plus a combination of the donors' `shares`."""

    times: Array
    transfers: list[Transfer]

    @classmethod
    def of(cls, model: Model, settings: Settings, observed: Observations) -> "Components":
        found, terms, model = [], model.terms, model.bound(settings)
        if len(terms) > 1:
            operators = model.equations(settings).operators
            ranked = sorted(range(len(terms)), key=lambda j: terms[j].shape is None)
            periods = [term.period for term in terms]
            found = transfers({j: operators[j] for j in ranked}, periods, model.extent)
        if isinstance(model.unpenalized, FreeFunctions):
            found += _named_outright(model, model.unpenalized, settings, observed)
        return cls(observed.times[:, 0], found)

    def read(self, raw: Reader, term: int, t: Array, nu: int) -> Array:
        if not self._touches(term):
            return np.asarray(raw(t, nu, term))
        return np.asarray(raw(t, nu, term) + self._moved(t, nu, term) @ self.shares(raw))

    def readings(self, probe: Probe, local: bool) -> Readings:
        """A probe of the reported terms, as one of the solver's. It is `local` if each of its
        functionals reads a single time."""
        shares, amounts = NOTHING, np.zeros((probe.count, 0))
        if any(self._touches(term) for *_, term in probe.kinds()):
            shares, amounts = self.shares, probe(self._moved)
        if local:
            return Readings(probe, shares, amounts)
        return Readings.of(Probe.listed([probe, shares]), np.c_[np.eye(probe.count), amounts])

    def _touches(self, term: int | None) -> bool:
        return any(term == one.donor or term in one.parts for one in self.transfers)

    @cached_property
    def _projections(self) -> list[Array]:
        tables = [one.functions(self.times, 0) for one in self.transfers]
        sizes = [np.linalg.norm(table, axis=0) + 1e-300 for table in tables]
        return [np.linalg.pinv(F / s) / s[:, None] for F, s in zip(tables, sizes, strict=True)]

    @cached_property
    def shares(self) -> Probe:
        """Each donor's least-squares coefficients, as the solver left it."""
        pairs = zip(self._projections, self.transfers, strict=True)
        return Probe.listed([Probe.weighing(P, self.times, 0, one.donor) for P, one in pairs])

    def _moved(self, t: Array, nu: int, term: int | None, done: int | None = None) -> Array:
        """What a term has gained for a unit of each share, once some transfers are `done`."""
        sizes = [len(P) for P in self._projections]
        moved, units = np.zeros((len(t), sum(sizes))), np.eye(sum(sizes))
        for k, one in enumerate(self.transfers[:done]):
            if term == one.donor or term in one.parts:
                amounts = units[sum(sizes[:k]) :][: sizes[k]]
                amounts = amounts + self._projections[k] @ self._moved(self.times, 0, one.donor, k)
                gain = -one.functions(t, nu) if term == one.donor else one.parts[term](t, nu)
                moved += gain @ amounts
        return moved


def _named_outright(
    model: Model, free: FreeFunctions, settings: Settings, observed: Observations
) -> list[Transfer]:
    """The combinations of the unpenalized functions that the null space holds."""
    columns = free.at_data(observed)[..., 0]
    without = replace(model, unpenalized=None).problem(observed, settings, sketch=True)
    sizes, null = np.linalg.norm(columns, axis=0) + 1e-300, null_fit(without, columns).fitted
    _, spreads, axes = np.linalg.svd(columns / sizes, full_matrices=False)
    orthonormal = (axes[spreads > 1e-12] / spreads[spreads > 1e-12, None] / sizes).T
    _, rests, axes = np.linalg.svd((columns - null) @ orthonormal, full_matrices=False)
    held = orthonormal @ axes[rests < 1e-8].T
    return [Transfer(0, {UNPENALIZED: Combined(free.design, held)})] if held.size else []
