"""Exact linear conditions on a curve.

The fit is the smoothest curve that meets them, plus the fit of what is left of the data under the
same conditions at 0. The penalties of the two add up, so the first is an offset, as a forcing's is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import scipy

from lfda.data.times import Clock
from lfda.data.values import Array, fold
from lfda.errors import DataError, Option
from lfda.operators.numeric import NumericOperator
from lfda.quadrature import gauss_on
from lfda.solvers.contract import Solution
from lfda.solvers.probes import Probe
from lfda.solvers.spans.columns import joined
from lfda.solvers.spans.particular import Offset

MAX_CONSTRAINTS = 200
_DEPENDENT = 1e-10
_OPTION = Option("constraints")


@dataclass(frozen=True)
class Constraints:
    """Functionals and their values. A derivative of order −1 stands for the antiderivative."""

    probe: Probe
    values: Array

    @classmethod
    def of(cls, given: Any, clock: Clock, order: int) -> "Constraints | None":
        pairs, rows = as_pairs(given), []
        for which, (functional, _) in enumerate(pairs):
            for one in functional.by(clock).terms:
                if one.of is not None:
                    raise DataError(
                        _OPTION, f" hold the whole curve, not {one.of!r:.40}; of= is for a system"
                    )
                ends = (
                    [(one.start, 0, 1)]
                    if one.end is None
                    else [(one.end, -1, 1), (one.start, -1, -1)]
                )
                rows += [
                    (time, one.nu + lift, sign * one.weight, which) for time, lift, sign in ends
                ]
        if not rows:
            return None
        t, nu, weight, owner = map(np.array, zip(*rows, strict=True))
        if not np.isfinite([t, weight]).all():
            raise DataError(_OPTION, " must have finite times and weights")
        if nu.max() >= order:
            raise DataError(
                _OPTION,
                f" may hold derivatives below the order of L, which is {order}; derivative "
                f"{nu.max()} can change at a point at no cost",
            )
        return cls.of_entries(t, nu, weight, owner, [value for _, value in pairs])

    @classmethod
    def of_entries(cls, t: Array, nu: Any, weight: Array, owner: Any, values: Any) -> "Constraints":
        probe = replace(
            Probe.at(t.astype(float), nu), weight=weight, owner=owner, count=len(values)
        )
        return cls(probe, np.asarray_chkfinite(values, float))

    def linked(self, link: str) -> "Constraints":
        """On the scale that L penalizes. Few conditions on a mean are linear there."""
        values = self.values.copy()
        for j, value in enumerate(self.values):
            own = self.probe.between(j, j + 1)
            if own.nu.tolist() == [0]:
                with np.errstate(all="ignore"):
                    linked = (np.log if link == "log" else scipy.special.logit)(
                        value / own.weight[0]
                    )
                    values[j] = linked * own.weight[0]
            elif value or not (
                own.nu.tolist() == [1] or (own.nu.tolist() == [0, 0] and not own.weight.sum())
            ):
                values[j] = np.nan
            if not np.isfinite(values[j]):
                raise DataError(
                    f"under a {link} link, ",
                    _OPTION,
                    " may give a value inside the mean's range, a slope of 0, or two equal values; "
                    f"not {self.text(j)}",
                )
        return replace(self, values=values)

    def independent(self, span: float, cycle: tuple[float, float] | None = None) -> "Constraints":
        """Without those that follow from the others; it refuses any that contradict them."""
        probe = self.probe if cycle is None else self.folded(*cycle)
        _, variables = np.unique([probe.t, probe.nu], axis=1, return_inverse=True)
        table = np.zeros((probe.count, variables.max() + 1))
        np.add.at(table, (probe.owner, variables.ravel()), sizes := probe.weight / span**probe.nu)
        norms = np.bincount(probe.owner, np.abs(sizes)) + 1e-300
        table, values, kept = table / norms[:, None], self.values / norms, list[int]()
        for j, row in enumerate(table):
            amounts = np.linalg.lstsq(table[kept].T, row)[0]
            if np.linalg.norm(row - amounts @ table[kept]) > _DEPENDENT:
                kept.append(j)
            elif (
                abs(values[j] - amounts @ values[kept])
                > 1e-9 * np.abs([values[j], *amounts * values[kept]]).max()
            ):
                others = [
                    self.text(k)
                    for k, amount in zip(kept, amounts, strict=True)
                    if abs(amount) > _DEPENDENT
                ]
                against = f"contradicts {' and '.join(others)}" if others else "can never hold"
                raise DataError("among the ", _OPTION, f", {self.text(j)} {against}")
        each = [self.probe.between(j, j + 1) for j in kept]
        return Constraints(
            Probe.listed(each) if kept else self.probe.between(0, 0), self.values[kept]
        )

    def folded(self, start: float, period: float) -> Probe:
        """Within one period. Each turn adds the integral over a whole one."""
        probe, t = self.probe, fold(self.probe.t, start, period)
        t = np.where(t > start + period * (1 - 1e-12), start, t)
        turns = np.round((probe.t - t) / period) * (probe.nu < 0) * probe.weight
        more = (
            replace(probe, t=0 * t + start + side * period, weight=(2 * side - 1) * turns)
            for side in (0, 1)
        )
        whole = Probe.total([replace(probe, t=t), *more])
        used = whole.weight != 0
        return Probe(
            whole.t[used],
            whole.nu[used],
            whole.weight[used],
            whole.owner[used],
            whole.count,
            whole.term[used],
        )

    def applied(self, curves: Any) -> Array:
        """To a solution or an offset."""
        times = np.unique(self.probe.t[self.probe.nu < 0])

        def read(t: Array, nu: int, _: Any) -> Any:
            if nu >= 0:
                return curves(t, nu)
            if len(times) == 1:
                return 0 * curves(t, 0)
            breaks, count = curves.pieces(times[0], times[-1])
            starts, offsets, weights = gauss_on(breaks := np.union1d(breaks, times), count)
            areas = np.cumsum(weights[:, None] * curves(starts + offsets, 0), axis=0)[
                count - 1 :: count
            ]
            return np.pad(areas, ((1, 0), (0, 0)))[np.searchsorted(breaks, t)]

        return np.asarray(self.probe(read))

    def absorbed(self, null: Solution, times: Array) -> int:
        """How many of these null functions they fix."""
        _, sizes, axes = np.linalg.svd(null(times, 0), full_matrices=False)
        span, probe = np.ptp(times), self.probe
        norms = np.bincount(probe.owner, np.abs(probe.weight) / span**probe.nu)
        table = self.applied(null) / norms[:, None] @ axes.T / sizes
        return int((np.linalg.svdvals(table) > _DEPENDENT).sum())

    def text(self, which: int) -> str:
        own, parts = self.probe.between(which, which + 1), []
        for j, (time, nu, weight) in enumerate(zip(own.t, own.nu, own.weight, strict=True)):
            factor = f"{'+-'[int(weight < 0)]} {f'{abs(weight):.6g}*' * bool(abs(weight) != 1)}"
            if nu >= 0:
                parts.append(f"{factor}x{chr(39) * int(nu)}({time:.10g})")
            elif np.count_nonzero(own.nu[:j] < 0) % 2 == 0:
                parts.append(f"{factor}integral({own.t[j + 1]:.10g}, {time:.10g})")
        return f"{' '.join(parts).removeprefix('+ ')} = {self.values[which]:.10g}"


def as_pairs(given: Any) -> Sequence[Any]:
    lone = isinstance(given, tuple) and len(given) == 2 and hasattr(given[0], "terms")
    pairs = [given] if lone else given
    if (
        not isinstance(pairs, Sequence)
        or len(pairs) > MAX_CONSTRAINTS
        or not all(map(_is_pair, pairs))
    ):
        raise DataError(
            _OPTION, f" must be a list of up to {MAX_CONSTRAINTS} pairs such as (at(0), 1.5)"
        )
    return pairs


def _is_pair(given: Any) -> bool:
    pair = isinstance(given, (tuple, list)) and len(given) == 2
    return (
        pair
        and hasattr(given[0], "by")
        and isinstance(given[1], Real)
        and np.isfinite(float(given[1]))
    )


@dataclass(frozen=True)
class Anchor:
    """See `particular.Offset`: a term's share of the smoothest curve that meets the constraints,
    on top of any response to forcing."""

    solution: Solution
    term: int
    operator: NumericOperator
    forced: Offset | None

    @property
    def penalty(self) -> float:
        return float(self.solution.penalties[self.term][0]) + (
            self.forced.penalty if self.forced else 0
        )

    @property
    def coefficients(self) -> Array:
        raise TypeError("constraints are for the exact fit")

    def __call__(self, t: Array, nu: int) -> Array:
        own = self.solution(t, nu, self.term)
        return own + self.forced(t, nu) if self.forced else own

    def misfit(self, t: Array) -> Array:
        terms = (
            beta[:, None] * self.solution(t, nu, self.term)
            for nu, beta in enumerate(self.operator(t).T)
        )
        return np.asarray(sum(terms, self.forced.misfit(t) if self.forced else 0))

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        return joined([one.pieces(start, end) for one in (self.solution, self.forced) if one])
