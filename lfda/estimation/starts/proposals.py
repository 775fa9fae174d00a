"""Structures that fit the data by least squares, found by adding one atom at a time.

At λ = ∞ the deviance is that of plain least squares, so Gauss-Newton can screen many structures
for the price of a few smooths.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.estimation.starts.charges import Charges
from lfda.estimation.starts.spectrum import Sampling, peaks, root_weights
from lfda.estimation.starts.structures import CYCLE, DAMPED_CYCLE, RATE, Atom, Structure

MAX_PROPOSED_ORDER = 10


@dataclass(frozen=True)
class Proposal:
    structure: Structure
    values: Array
    score: float = math.inf
    residuals: tuple[Array, ...] = ()


class Proposer:
    def __init__(self, groups: Sequence[Observations], largest: int = MAX_PROPOSED_ORDER) -> None:
        self.groups, self.sampling, self.charges = groups, Sampling.of(groups), Charges(groups)
        self.roots = list(map(root_weights, groups))
        self.floors = [
            1e-26 * ((g.y * root) ** 2).sum(axis=0) + 1e-300
            for g, root in zip(groups, self.roots, strict=True)
        ]
        self.largest = min(largest, min(len(np.unique(group.t)) for group in groups) // 3)

    def bounds(self, structure: Structure) -> Array:
        """A cycle must come round about once, and nothing may vanish between two points."""
        span, gap, ranges = self.sampling.span, self.sampling.gap, []
        for atom in structure.atoms:
            ranges += (
                [(5.5 / span, 0.98 * self.sampling.highest / atom.harmonics)]
                if atom.harmonics
                else []
            )
            fastest = 0.7 / (gap if atom.harmonics else self.sampling.first_gap / 2)
            ranges += [(-min(0.7 / gap, 25 / span), fastest)] * atom.damped
        return np.array(ranges).reshape(-1, 2)

    def _columns(
        self, structure: Structure, values: Array, t: Array
    ) -> tuple[Array, list[tuple[slice, Array]]]:
        """The null space at t, and for each parameter the slopes of the columns that it moves."""
        x = t - self.sampling.start
        columns, slopes = [np.vander(2 * x / self.sampling.span - 1, structure.trend)], []
        for atom, w, a in structure.unpack(values):
            since = (x if a >= 0 else x - self.sampling.span)[:, None]
            k = np.arange(1, atom.harmonics + 1)
            block = np.exp((1j * w * k - a) * since) if atom.harmonics else np.exp(-a * since)
            used = sum(part.shape[1] for part in columns)
            place = slice(used, used + atom.order)
            slopes += [(place, (1j * k * since * block).view(float))] if atom.harmonics else []
            slopes += [(place, (-since * block).view(float))] * atom.damped
            columns.append(block.view(float))
        return np.concatenate(columns, axis=1), slopes

    def _linearised(
        self, structure: Structure, values: Array
    ) -> tuple[float, Array, tuple[Array, ...]]:
        """The deviance, the Gauss-Newton step with amplitudes projected out, the residuals."""
        total, curvature, gradient, residuals = (
            0.0,
            np.zeros((len(values),) * 2),
            np.zeros(len(values)),
            [],
        )
        for group, root, floor in zip(self.groups, self.roots, self.floors, strict=True):
            columns, slopes = self._columns(structure, values, group.t)
            U, sizes, V = np.linalg.svd(root * columns, full_matrices=False)
            if len(sizes) and not sizes[-1] > 1e-7 * sizes[0]:
                return math.inf, 0 * values, ()
            loads = U.T @ (root * group.y)
            left = root * group.y - U @ loads
            squares = np.maximum((left * left).sum(axis=0), floor)
            total += (len(left) - structure.order) * np.log(squares).sum()
            residuals.append(left)
            if slopes:
                amplitudes = V.T @ (loads / sizes[:, None]) / np.sqrt(squares)
                J = np.array([root * slope @ amplitudes[place] for place, slope in slopes])
                J = (J - U @ (U.T @ J)).reshape(len(values), -1)
                curvature += J @ J.T
                gradient += J @ (left / np.sqrt(squares)).ravel()
        scale = np.sqrt(np.diag(curvature)) + 1e-150
        step = (
            np.linalg.solve(
                curvature / np.outer(scale, scale) + 1e-9 * np.eye(len(values)), gradient / scale
            )
            / scale
        )
        return total, step, tuple(residuals)

    def fitted(self, structure: Structure, start: Array, precision: float = 1e-3) -> Proposal:
        bounds = self.bounds(structure)
        values = np.clip(start, *bounds.T)
        lowest, step, residuals = self._linearised(structure, values)
        for _ in range(25 if len(values) and residuals else 0):
            trial = np.clip(values + step, *bounds.T)
            value, next_step, left = self._linearised(structure, trial)
            if value < lowest:
                gain, lowest, values, step, residuals = (
                    lowest - value,
                    value,
                    trial,
                    next_step,
                    left,
                )
                if gain < precision:
                    break
            elif value - lowest < precision:
                break
            else:
                step = step / 4
        count = len(self.groups)
        extra = self.charges(
            [structure.order] * count, len(values), int(structure.is_frequency.sum())
        )
        return Proposal(structure, values, lowest + extra, residuals)

    def series(self, proposal: Proposal) -> list[tuple[Array, Array]]:
        """Each group's times, and its weighted residuals."""
        parts = zip(self.groups, self.roots, proposal.residuals, strict=True)
        return [(group.t, root * left) for group, root, left in parts]

    def _extensions(self, base: Proposal) -> Iterator[tuple[Structure, Array]]:
        structure, sampling = base.structure, self.sampling
        series = self.series(base)
        for decay in (0, 4 / sampling.span):
            faded = [
                (t, left * np.exp(-decay * (t - sampling.start))[:, None]) for t, left in series
            ]
            for w in peaks(*sampling.periodogram(faded), 1 if decay else 2):
                start = np.append(base.values, [w, decay / 2] if decay else [w])
                yield structure.with_atom(DAMPED_CYCLE if decay else CYCLE), start
        early = 0.5 * sampling.span / sampling.first_gap
        for rate in (3, 20, -3, *[early] * (sampling.first_gap < sampling.gap / 2)):
            yield structure.with_atom(RATE), np.append(base.values, rate / sampling.span)
        place = 0
        for j, atom in enumerate(structure.atoms):
            for changed in (Atom(atom.harmonics + 1, False), DAMPED_CYCLE)[
                : 2 if atom == CYCLE else int(not atom.damped)
            ]:
                atoms = (*structure.atoms[:j], changed, *structure.atoms[j + 1 :])
                yield (
                    replace(structure, atoms=atoms),
                    np.insert(base.values, place + 1, [0.0] * changed.damped),
                )
            place += atom.size

    def _simplifications(self, base: Proposal) -> Iterator[tuple[Structure, Array]]:
        """An atom that came early may have stood in for something that is now there itself."""
        structure, place = base.structure, 0
        for trend in {structure.trend - 1, structure.trend + 1} & {0, 1, 2, 3}:
            yield replace(structure, trend=trend), base.values
        for j, atom in enumerate(structure.atoms):
            before, after = structure.atoms[:j], structure.atoms[j + 1 :]
            if before or after:
                yield (
                    replace(structure, atoms=before + after),
                    np.delete(base.values, slice(place, place + atom.size)),
                )
            if atom == DAMPED_CYCLE:
                yield (
                    replace(structure, atoms=(*before, CYCLE, *after)),
                    np.delete(base.values, place + 1),
                )
            place += atom.size

    def search(self, trend: int) -> list[Proposal]:
        """Every proposal met while climbing from a polynomial, with one step's patience."""
        current = best = self.fitted(Structure(trend), np.empty(0))
        met: list[Proposal] = []
        while current.residuals:
            moves = [
                *self._extensions(current),
                *(
                    self._simplifications(current)
                    if current is best and current.structure.atoms
                    else ()
                ),
            ]
            tried = [
                self.fitted(*move)
                for move in moves
                if move[0].order <= self.largest and len(move[1]) <= 6
            ]
            if not tried:
                break
            met += tried
            patient, current = current is best, min(tried, key=lambda proposal: proposal.score)
            if current.score < best.score - 0.01:
                best = current
            elif not patient or current.score > best.score + 12:
                break
        return met
