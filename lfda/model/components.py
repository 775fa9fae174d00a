"""A fit's terms as they are reported: what two could both carry goes to one of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.model.assembly import Model
from lfda.model.overlap import Combined, Transfer, transfers
from lfda.model.settings import Settings
from lfda.model.unpenalized import FreeFunctions
from lfda.solvers.contract import UNPENALIZED, null_fit

Reader = Callable[[Array, int, int], Array]
"""D^nu of one term, as a solver left it."""


@dataclass(frozen=True)
class Components:
    """A function goes to the unpenalized part if that names it, else to the first term with a
    shape that holds it, else to the first term. It is for one design."""

    times: Array
    transfers: list[Transfer]

    @classmethod
    def of(cls, model: Model, settings: Settings, observed: Observations) -> "Components":
        found, terms = [], model.terms
        if len(terms) > 1:
            operators = model.equations(settings).operators
            ranked = sorted(range(len(terms)), key=lambda j: terms[j].shape is None)
            periods = [term.period for term in terms]
            found = transfers({j: operators[j] for j in ranked}, periods, model.extent)
        if isinstance(model.unpenalized, FreeFunctions):
            found += _named_outright(model, model.unpenalized, settings, observed)
        return cls(observed.times[:, 0], found)

    def read(self, raw: Reader, term: int, t: Array, nu: int) -> Array:
        return self._after(len(self.transfers), raw, term, t, nu)

    def _after(self, done: int, raw: Reader, term: int, t: Array, nu: int) -> Array:
        if not done:
            return raw(t, nu, term)
        values, last = self._after(done - 1, raw, term, t, nu), self.transfers[done - 1]
        if term != last.donor and term not in last.parts:
            return values
        held = self._after(done - 1, raw, last.donor, self.times, 0)
        functions = last.functions(self.times, 0)
        sizes = np.linalg.norm(functions, axis=0) + 1e-300
        amounts = np.linalg.lstsq(functions / sizes, held)[0] / sizes[:, None]
        moved = -last.functions(t, nu) if term == last.donor else last.parts[term](t, nu)
        return np.asarray(values + moved @ amounts)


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
