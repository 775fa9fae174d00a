"""Scoring proposed structures with λ free, and keeping those that the data bear out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from lfda.fit.result import Fit
from lfda.learning.estimates import Estimate, Surface
from lfda.learning.likelihood import deviance
from lfda.learning.proposals import Proposal, Proposer
from lfda.learning.ranking import Candidate, fit_with
from lfda.learning.spectrum import prominent_frequencies
from lfda.learning.structures import CYCLE, Atom, Structure, StructureFamily
from lfda.progress import counted
from lfda.samples import Array
from lfda.selection.criteria import Case, exact_terms
from lfda.selection.descent import descend
from lfda.selection.search import Pool, choose
from lfda.smoothing.request import Request
from lfda.smoothing.tuning import Knobs, tune

_SCREENED, _SHOWN = 16, 5


@dataclass(frozen=True)
class Found:
    surface: Surface
    structure: Structure
    point: Array
    score: float
    lam: float
    extra: float


class Finder:
    def __init__(self, request: Request, bar: float) -> None:
        self.request, self.bar = request, bar
        self.proposer = Proposer(request.groups)
        self.knobs = Knobs.of(request, request.model, request.groups)
        cubic = tune(request, request.model, request.groups)
        cases = [cubic.case(group) for group in request.groups]
        self.cubic_df, self.cubic_gcv = _prediction(cases, choose(Pool.of(cases), "gcv").lam[0], 0)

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
        frequencies = prominent_frequencies(self.request.groups, self.proposer.sampling, 4)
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
        family = StructureFamily(structure, self.request.model)
        surface = Surface.of(family, self.knobs, groups, None, ranges)
        values, settings = np.clip(values, *ranges.T), self.knobs.start
        if self.knobs.grids:
            settings = descend(
                lambda x: surface(np.append(values, x), True),
                [grid[::3] for grid in self.knobs.grids],
                settings,
            )
        point = np.append(values, settings)
        if not math.isfinite(surface(point, rough=True)):
            return None
        found = deviance(surface.model(point), groups)
        extra = self.proposer.charges(
            [structure.order] * len(groups), len(values), int(structure.is_frequency.sum())
        )
        return Found(surface, structure, point, found.value + extra, found.lam, extra)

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
        model = found.surface.model(found.point)
        df, gcv = _prediction([model.case(g) for g in self.request.groups], found.lam, count)
        growing = sum(a < 0 for _, _, a in structure.unpack(found.point))
        # GCV cannot be compared between different correlations.
        if not self.knobs.linked and gcv - self.cubic_gcv > 10 - 3 * count - 3 * growing:
            return False
        if df - structure.order < 0.5:
            return True
        if not structure.is_frequency.any():
            return df - structure.order < 0.5 * self.cubic_df
        return df + count < 0.9 * self.cubic_df and self._cycles_stand_apart(found)

    def _cycles_stand_apart(self, found: Found) -> bool:
        """A cycle is a sharp line in the spectrum, or else the smoother blocks some frequencies
        below it. With neither, the operator is just a low-pass filter."""
        density = self.request.groups[0].point_weights.sum() / self.proposer.sampling.span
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
        if refined and (found.lam < math.inf or self.knobs.grids):
            point, value = found.surface.minimum(point, steps)
        elif found.lam == math.inf and not self.knobs.grids:
            polished = self.proposer.fitted(structure, point, 1e-8).values
            point, value = min(
                (point, value), (polished, found.surface(polished)), key=lambda one: one[1]
            )
        estimate = Estimate.at(found.surface, point, value, steps)
        return Candidate(
            value + found.extra,
            structure.in_words(point),
            partial(_fit, self.request, structure, estimate),
        )


def _prediction(cases: Sequence[Case], lam: float, parameters: int) -> tuple[float, float]:
    """The mean df, and Σ n ln GCV with the parameters counted among the df."""
    dfs, total, curves = [], 0.0, sum(case.y.shape[1] for case in cases)
    for case in cases:
        (df,), sse, _ = exact_terms(case, np.array([max(lam, math.exp(case.problem.reach[0] - 4))]))
        n = case.problem.n
        spare = max(n - df - parameters / curves, 1e-3)
        total += n * np.log(np.maximum(sse[:, 0], case.rounding) / spare**2).sum()
        dfs.append(df)
    return float(np.mean(dfs)), float(total)


def _fit(request: Request, structure: Structure, estimate: Estimate) -> Fit:
    description = replace(request.description, operators={"penalized": structure.operator()})
    return fit_with(replace(request, description=description), estimate)
