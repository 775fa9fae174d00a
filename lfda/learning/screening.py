"""Scoring proposed structures with λ free, and keeping those that the data bear out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from lfda.data.values import Array
from lfda.estimation.criteria import exact_terms
from lfda.estimation.descent import refine
from lfda.estimation.estimates import Estimate
from lfda.estimation.lam_search import choose
from lfda.estimation.objective import Objective
from lfda.estimation.panels import Pool
from lfda.estimation.settings_search import grids, search
from lfda.estimation.starts.proposals import Proposal, Proposer
from lfda.estimation.starts.spectrum import Spectrum
from lfda.estimation.starts.structures import CYCLE, Atom, Structure
from lfda.learning.ranking import Candidate, fit_with
from lfda.model.assembly import Model
from lfda.model.cases import Case
from lfda.model.family import SymbolicFamily
from lfda.model.request import Request
from lfda.model.settings import Settings
from lfda.model.terms import Term
from lfda.progress import counted
from lfda.results.fit import Fit

_SCREENED, _SHOWN = 16, 5


@dataclass(frozen=True)
class Found:
    objective: Objective
    structure: Structure
    point: Array
    bounds: Array
    score: float
    lam: float
    extra: float


class Finder:
    def __init__(self, request: Request, bar: float) -> None:
        self.request, self.bar = request, bar
        self.proposer = Proposer(request.groups)
        model, batches = request.model, request.batches
        self.settings = request.settings.with_lam(np.nan)
        cubic = Objective(model, batches, self.settings)
        self.grids, (settings, _) = grids(cubic), search(model, batches, request.settings)
        lam = choose(Pool(cubic.cases(settings)), "gcv").lam[0]
        self.cubic_df, self.cubic_gcv = _prediction(self._cases(model, settings), lam, 0)

    def _cases(self, model: Model, settings: Settings) -> list[Case]:
        return [Case(model, settings, model.problem(one, settings)) for one in self.request.groups]

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        about_parabola = self.proposer.fitted(Structure(3), np.empty(0))
        return self.proposer.sampling.periodogram(self.proposer.series(about_parabola))

    def screened(self, progress: bool) -> list[Found]:
        """The most promising structures, scored with λ free."""
        met = [
            p
            for trend in counted(range(4), "Proposing", progress)
            for p in self.proposer.search(trend)
        ]
        best: dict[Structure, Proposal] = {}
        for proposal in sorted(
            (p for p in met if p.structure.atoms and p.residuals), key=lambda p: p.score
        ):
            best.setdefault(proposal.structure.kind, proposal)
        simplest = [p for p in best.values() if len(p.structure.atoms) == 1]
        chosen = {id(p): p for p in [*list(best.values())[:_SCREENED], *simplest]}.values()
        scored = [self._scored(p.structure, p.values) for p in chosen] + list(
            self._cycles_on_a_free_trend()
        )
        found: dict[Structure, Found] = {}
        for one in sorted((one for one in scored if one), key=lambda one: one.score):
            if len(found) < _SHOWN and self._explains(one):
                found.setdefault(one.structure.kind, one)
        return list(found.values())

    def _cycles_on_a_free_trend(self) -> Iterator[Found | None]:
        """Least squares misses a cycle under a trend that no polynomial follows."""
        frequencies = Spectrum(self.request.groups, self.proposer.sampling).prominent(4)
        for trend in (1, 2):
            base, values, lowest = Structure(trend), np.empty(0), math.inf
            while True:
                moves = [
                    (base.with_atom(CYCLE), np.append(values, w))
                    for w in frequencies
                    if not np.any(np.abs(values - w) * self.proposer.sampling.span < 3)
                ]
                for j, atom in enumerate(base.atoms):
                    richer = (
                        *base.atoms[:j],
                        Atom(atom.harmonics + 1, False),
                        *base.atoms[j + 1 :],
                    )
                    moves.append((replace(base, atoms=richer), values))
                tried = [one for move in moves if (one := self._scored(*move))]
                best = min(tried, key=lambda one: one.score, default=None)
                if best is None or best.score >= lowest:
                    break
                yield best
                base, values, lowest = (
                    best.structure,
                    best.point[: len(best.structure.names)],
                    best.score,
                )

    def _scored(self, structure: Structure, values: Array) -> Found | None:
        groups, ranges = self.request.groups, self.proposer.bounds(structure)
        if structure.order > self.proposer.largest or not (ranges[:, 0] < ranges[:, 1]).all():
            return None
        model = replace(self.request.model, family=structure)
        settings = replace(self.settings, parameters=np.full((len(values), 1), np.nan))
        objective = Objective(model, self.request.batches, settings, contrasts=True)
        point = np.clip(values, *ranges.T)
        for grid in self.grids:  # the errors' correlation
            ranges, trials = np.append(ranges, [grid.values[[0, -1]]], axis=0), grid.values[::3]
            along = partial(_with_last, objective, point)
            start = min(trials[:, None], key=along)
            point = np.append(
                point, refine(along, start, np.array([3 * grid.step]), ranges[-1:])[0]
            )
        found = objective.score_at(point)
        if found.value == math.inf:
            return None
        extra = self.proposer.charges(
            [structure.order] * len(groups), len(values), int(structure.is_frequency.sum())
        )
        return Found(objective, structure, point, ranges, found.value + extra, found.lam, extra)

    def _explains(self, found: Found) -> bool:
        """An operator can beat D^m in likelihood merely as a description of an irregular curve.

        A real structure needs fewer df than a cubic spline, and predicts about as well or better:
        the more parameters it has, the more it must gain.
        """
        structure, count = found.structure, len(found.structure.names)
        if found.score > self.bar or not structure.is_distinct(
            found.point, self.proposer.sampling.span
        ):
            return False
        cases = self._cases(found.objective.model, found.objective.settings.filled(found.point))
        df, gcv = _prediction(cases, found.lam, count)
        growing = sum(a < 0 for _, _, a in structure.unpack(found.point))
        # GCV cannot be compared between different correlations.
        if not self.grids and gcv - self.cubic_gcv > 10 - 3 * count - 3 * growing:
            return False
        if df - structure.order < 0.5:
            return True
        if not structure.is_frequency.any():
            return df - structure.order < 0.5 * self.cubic_df
        return df + count < 0.9 * self.cubic_df and self._cycles_stand_apart(found)

    def _cycles_stand_apart(self, found: Found) -> bool:
        """A cycle is a sharp line in the spectrum, or else the smoother blocks some frequencies
        below it. With neither, the operator is just a low-pass filter."""
        density = self.request.groups[0].w.sum() / self.proposer.sampling.span
        edges = np.append(0, np.sort(found.point[np.flatnonzero(found.structure.is_frequency)]))
        between = np.linspace(edges[:-1], edges[1:], 20, endpoint=False)
        damping = found.lam * found.structure.numeric(found.point).power(between) / density
        frequencies, power = self.spectrum
        around = (power[np.abs(frequencies - w) < 0.4 * w] for w in edges[1:])
        sharp = [
            np.interp(w, frequencies, power) > 30 * np.median(near)
            for w, near in zip(edges[1:], around, strict=True)
        ]
        return bool(((damping.max(axis=0) > 1) | sharp).all())

    def candidate(self, found: Found, refined: bool) -> Candidate:
        structure, point, value = found.structure, found.point, found.score - found.extra
        steps = np.full(len(point), 0.5)
        steps[: len(structure.names)] = 0.5 / self.proposer.sampling.span
        if refined and (found.lam < math.inf or self.grids):
            point, value = refine(
                found.objective, point, steps, found.bounds, found.objective.values
            )
        elif found.lam == math.inf and not self.grids:
            polished = self.proposer.fitted(structure, point, 1e-8).values
            point, value = min(
                (point, value), (polished, found.objective(polished)), key=lambda one: one[1]
            )
        # The ranges that screening keeps to are no limits of the parameters.
        bounds, count = found.bounds.copy(), len(structure.names)
        cycles = structure.is_frequency[:, None]
        bounds[:count] = np.where(cycles, (0, self.proposer.sampling.highest), (-np.inf, np.inf))
        if np.isclose(point[:count, None], found.bounds[:count], 1e-3, 0).any():
            point, value = refine(found.objective, point, steps, bounds, found.objective.values)
        estimate = Estimate(found.objective, point, value, steps, bounds)
        return Candidate(
            value + found.extra,
            structure.in_words(point),
            partial(_fit, self.request, structure, estimate),
        )


def _with_last(objective: Objective, point: Array, last: Array) -> float:
    return objective(np.append(point, last), rough=True)


def _prediction(cases: Sequence[Case], lam: float, parameters: int) -> tuple[float, float]:
    """The mean df, and Σ n ln GCV with the parameters counted among the df."""
    dfs, total, curves = [], 0.0, sum(case.y.shape[1] for case in cases)
    for case in cases:
        (df,), sse, _ = exact_terms(
            case, np.array([max(lam, math.exp(case.problem.reach.min() - 4))])
        )
        n = case.n()
        spare = max(n - df - parameters / curves, 1e-3)
        total += n * np.log(np.maximum(sse[:, 0], case.observed.rounding) / spare**2).sum()
        dfs.append(df)
    return float(np.mean(dfs)), float(total)


def _fit(request: Request, structure: Structure, estimate: Estimate) -> Fit:
    """With the operator in sympy, whose parameters are in alphabetical order."""
    term, order = Term(structure.operator()), np.argsort(structure.names)
    family = SymbolicFamily([term], request.model.extent, {})
    model = replace(request.model, named={"penalized": term}, family=family)
    order = np.append(order, np.arange(len(order), len(estimate.point)))
    objective = replace(estimate.objective, model=model)
    point, steps, bounds = estimate.point[order], estimate.steps[order], estimate.bounds[order]
    settings = replace(request.settings, parameters=objective.settings.parameters)
    reordered = Estimate(objective, point, estimate.value, steps, bounds)
    return fit_with(request.changed(model=model, settings=settings), reordered)
