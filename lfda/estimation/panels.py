"""The curves for which λ is sought: each for itself, or all together."""

from functools import partial

import numpy as np

from lfda.batches import Batches
from lfda.data.values import Array, Indices
from lfda.estimation.criteria import WINDOW, Sheet, coarse, fine
from lfda.model.cases import Case


class Panel:
    """Curves that each get a λ of their own, from one case. `reach` and `n` are by design."""

    def __init__(self, case: Case) -> None:
        self.case, self.count = case, case.y.shape[1]
        self.reach, self.n = case.problem.reach, case.observed.n
        self.nullity = case.problem.nullity

    def sheet(self, name: str, rhos: Array, curves: Indices) -> Sheet:
        return coarse(self.case, name, rhos, curves)

    def window(self, name: str, centres: Array, half: Array, curves: Indices) -> Array:
        if len(curves) == 1 or not self.case.observed.shared:
            return fine(self.case, name, centres[:, None], half[:, None], curves)
        values = np.empty((len(curves), len(WINDOW)))
        for centre in set(centres.tolist()):  # the curves about one centre share a filter
            near = centres == centre
            values[near] = fine(self.case, name, np.array([[centre]]), half[:1, None], curves[near])
        return values

    def df(self, lams: Array, designs: Indices) -> Array:
        return self.case.df(lams, designs)


class Pool(Panel):
    """Curves that share one λ, wherever their cases are."""

    def __init__(self, cases: Batches[Case]) -> None:
        self.cases, self.count = cases, 1
        low, high, sizes, counts, nullities, known = zip(*cases.map(_extent), strict=True)
        self.reach, self.n = np.array([[min(low)], [max(high)]]), np.array([max(sizes)])
        self.curves, self.nullity = sum(counts), max(nullities)
        self.knows_sigma = any(known)
        self._all_count = self.curves == 1  # else a curve in the null space may have to be left out

    def sheet(self, name: str, rhos: Array, curves: Indices) -> Sheet:
        totals = zip(*self.cases.map(partial(_summed_sheet, name, rhos)), strict=True)
        summed = Sheet(*(sum(parts[1:], parts[0]) for parts in totals))
        self._all_count = bool(summed.misfit == self.curves)
        return summed._replace(df=summed.df / self.curves)

    def window(self, name: str, centres: Array, half: Array, curves: Indices) -> Array:
        summed = partial(_summed_window, name, centres[:, None], half[:, None], self._all_count)
        return np.asarray(sum(self.cases.map(summed)))[None]

    def df(self, lams: Array, designs: Indices) -> Array:
        return np.asarray(sum(self.cases.map(partial(_summed_df, lams)))) / self.curves


def _extent(case: Case) -> tuple[float, float, int, int, int, bool]:
    (low, high), (n, count) = case.problem.reach.tolist(), case.y.shape
    return min(low), max(high), n, count, case.problem.nullity, bool(case.model.sigma[0])


def _summed_sheet(name: str, rhos: Array, case: Case) -> Sheet:
    sheet, count = coarse(case, name, rhos, case.curves), len(case.curves)
    return Sheet(*(part.sum(axis=0, keepdims=True) * (count // len(part)) for part in sheet))


def _summed_window(name: str, centres: Array, half: Array, all_count: bool, case: Case) -> Array:
    counted = case.curves if all_count else case.misfits
    return fine(case, name, centres, half, counted).sum(axis=0) if len(counted) else 0 * WINDOW


def _summed_df(lams: Array, case: Case) -> Array:
    designs = np.arange(len(case.observed.n))
    table = case.df(lams.repeat(len(designs)), np.tile(designs, len(lams))).reshape(len(lams), -1)
    return np.asarray(table.mean(axis=1) * len(case.curves))
