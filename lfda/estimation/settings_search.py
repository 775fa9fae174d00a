"""The search for all the free settings but λ, from no starting values."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfda.batches import Batches
from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.errors import DataError, LfdaError, OperatorError, Option
from lfda.estimation.adaptation import adapted
from lfda.estimation.default import CORRELATION_PRICE, Z_STEP, decide_pooled, largest_z
from lfda.estimation.descent import refine_rest
from lfda.estimation.estimates import Estimate
from lfda.estimation.explanations import PooledExplanations
from lfda.estimation.jumps import Jump
from lfda.estimation.objective import Objective
from lfda.estimation.starts.anatomy import Anatomy
from lfda.estimation.starts.axes import Axis
from lfda.estimation.starts.matching import matched_values
from lfda.estimation.starts.spectrum import Sampling, Spectrum
from lfda.estimation.starts.structures import Structure
from lfda.model.assembly import Model
from lfda.model.correlation import lags
from lfda.model.family import SymbolicFamily
from lfda.model.request import Bounds
from lfda.model.settings import SEARCHED, Settings, as_range, unknown
from lfda.solvers.scales import check_enough, log_lam_range

MAX_PARAMETERS = 8

_CORRELATIONS = np.arange(-2, 4.6, 0.5)
"""As inverse hyperbolic tangents."""
_UNSEEN = 1e-4
"""A rise in deviance: a hundredth of a standard error."""


def search(
    model: Model, batches: Batches[Observations], settings: Settings, bounds: Bounds = None
) -> tuple[Settings, Estimate | None]:
    """The settings that suit these curves together, and the estimate of any parameters."""
    found, estimate = _searched(model, batches, settings, bounds)
    if settings.open_noise and settings.criterion == "auto":
        if settings.free(["lam"]) and _is_correlated(model, batches, found):
            found, estimate = _searched(model, batches, with_free_correlation(settings), bounds)
        elif estimate and _may_follow_noise(estimate):
            rival, other = _searched(model, batches, with_free_correlation(settings), bounds)
            if other and other.value + CORRELATION_PRICE < estimate.value:
                found, estimate = rival, other
    elif settings.open_noise and estimate and _is_correlated(model, batches, found):
        # The curve stays as it was asked for, but the limits must allow for the correlation.
        default = with_free_correlation(settings.by_default(unknown(len(model.terms), first=1.0)))
        estimate = replace(estimate, correlated=_searched(model, batches, default, bounds)[1])
    if found.free(["adaptive"]):
        found = adapted(Objective(model, batches, found))
        if settings.open_noise:  # the weight may follow what was taken for noise
            found = replace(found, correlation=settings.correlation, open_noise=True)
    return found, estimate


def _is_correlated(model: Model, batches: Batches[Observations], settings: Settings) -> bool:
    if settings.criterion != "auto":
        first = batches.map(lambda batch: batch.only(np.zeros(1, np.intp)))[0]
        settings = settings.by_default(model.finite_ratios(first, settings))
    curves = PooledExplanations(Objective(model, batches, settings).cases(settings, check=True))
    return bool(decide_pooled(curves, open_noise=True).z.any())


def _may_follow_noise(estimate: Estimate) -> bool:
    """Parameters can shape an operator to correlated noise, which D^m would show up."""
    objective = estimate.objective
    (term, *others), settings = objective.model.terms, objective.settings
    if others or term.forcing is not None or objective.score(estimate.settings).lam == math.inf:
        return False
    if not term.operator.parameters:
        return False
    plain = replace(objective.model.bound(estimate.settings), family=Structure(term.operator.order))
    return _is_correlated(plain, objective.batches, replace(settings, parameters=unknown(0)))


def with_free_correlation(settings: Settings) -> Settings:
    """Under `open_noise` it is sought only among the sizes that ``noise="auto"`` allows."""
    return replace(settings, correlation=unknown(1))


def _searched(
    model: Model, batches: Batches[Observations], settings: Settings, bounds: Bounds
) -> tuple[Settings, Estimate | None]:
    if not settings.free(SEARCHED):
        return settings, None
    parameters = bool(settings.free(["parameters"]))
    # At λ = 0 the noise would count as signal, so the parameters are learned with λ free.
    open_ = settings.with_lam(np.nan) if parameters and settings.common_lam == 0 else settings
    objective = Objective(model, batches, open_, contrasts=parameters or bool(model.constraints))
    if parameters:
        _check_estimable(objective)
    estimate = _Search(objective, bounds).run()
    for term in model.terms if parameters else ():
        term.check_regular(estimate.values, model.extent)
    still_open = settings.open_noise and not settings.correlation.size
    found = replace(settings.filled(estimate.point), open_noise=still_open)
    return found, estimate if parameters else None


def _check_estimable(objective: Objective) -> None:
    count = len(objective.settings.parameters)
    if count > MAX_PARAMETERS:
        raise OperatorError(
            f"at most {MAX_PARAMETERS} parameters can be estimated; give the rest values"
        )
    order = sum(term.operator.order for term in objective.model.terms)
    distinct = np.concatenate(objective.batches.map(lambda batch: batch.spacing.distinct))
    if distinct.min() < order or distinct.max() <= order + count:
        raise DataError(
            f"an operator of order {order} with {count} to estimate needs more than "
            f"{order + count} distinct times with data, but a curve has {distinct.min()}"
        )


def _ranges(anatomy: Anatomy, bounds: Bounds) -> Array:
    ranges = np.tile([-np.inf, np.inf], (len(anatomy.names), 1))
    given = {str(name): ends for name, ends in (bounds or {}).items()}
    for axis, symbol in enumerate(anatomy.family.symbols):
        if symbol.name in given:
            ranges[axis] = as_range(symbol.name, given[symbol.name])
        elif symbol.is_nonpositive:
            ranges[axis, 1] = 0
        elif symbol.is_nonnegative or anatomy.is_even(axis):
            ranges[axis, 0] = 0
    return ranges


class Grid(NamedTuple):
    """The values at which to try a ratio or a correlation, as a point holds them."""

    values: Array
    start: float

    @property
    def step(self) -> float:
        return float(self.values[1] - self.values[0])


def grids(objective: Objective) -> list[Grid]:
    found, model, first = [], objective.model, objective.sample[0]
    if objective.settings.free(["ratios"]):
        check_enough(first, 1)
        (low, high), *others = (
            log_lam_range(term.stand_in_operator, first, term.period)[:, 0] for term in model.terms
        )
        for own_low, own_high in others:
            values = np.linspace(own_low - high - 10, own_high - low + 10, 19)
            found.append(Grid(values, values[9]))
    if objective.settings.free(["correlation"]) and objective.settings.open_noise:
        values = np.linspace(0, largest_z(objective.values / objective.curves) + Z_STEP, 7)
        found.append(Grid(values, values[3]))
    elif objective.settings.free(["correlation"]):
        even = all(objective.batches.map(_is_even))  # else a negative one has no meaning
        found.append(Grid(_CORRELATIONS if even else _CORRELATIONS[_CORRELATIONS >= 0], 0))
    return found


def _is_even(batch: Observations) -> bool:
    steps = (steps := lags(batch))[steps > 0]
    return bool(np.abs(steps - np.round(steps)).max() < 1e-3 and steps.min() > 0.5)


class _Start(NamedTuple):
    value: float
    point: Array
    steps: Array


class _Search:
    """Each setting in turn tries its starting values; then the best few points are refined."""

    def __init__(self, objective: Objective, bounds: Bounds) -> None:
        self.objective, self.grids, self.axes = objective, grids(objective), []
        self.count, self.anatomy = len(objective.model.family.names), None
        self.jumps: dict[int, Jump] = {}
        values, ranges = np.empty(0), np.empty((0, 2))
        if self.count:
            family, groups = objective.model.family, objective.sample
            assert isinstance(family, SymbolicFamily)
            self.anatomy = Anatomy(family)
            ranges, sampling = _ranges(self.anatomy, bounds), Sampling.of(groups)
            spectrum = Spectrum(groups, sampling)
            values, peaks = (
                np.clip(np.full(self.count, 1 / sampling.span), *ranges.T),
                spectrum.prominent(6),
            )
            self.jumps = {j: Jump.of(objective, j, ranges[j]) for j in self.anatomy.jumps}
            for turn, (j, jump) in enumerate(self.jumps.items(), 1):
                values[j] = jump.middles[len(jump.middles) * turn // (len(self.jumps) + 1)]
            free = sorted({*range(self.count)} - {*self.anatomy.linear, *self.jumps})
            self.axes = [
                Axis(self.anatomy, j, ranges[j], sampling, peaks).with_band(spectrum, values)
                for j in free
            ]
            for axis in self.axes * (2 if len(self.axes) > 1 else 0):
                values[axis.index] = axis.trials(values).mild
        self.bounds = np.array([*ranges, *(grid.values[[0, -1]] for grid in self.grids)])
        point = np.append(values, [grid.start for grid in self.grids])
        steps = np.append(np.abs(values) / 2, [grid.step for grid in self.grids])
        self.best = _Start(math.inf, point, steps)
        self.starts: list[_Start] = []
        self.rivals: dict[int, tuple[Array, Array]] = {}

    def _try(self, base: _Start, changes: Mapping[int, tuple[float, float]]) -> float:
        """Screen the base with some entries set to new values and steps."""
        point, steps, objective = base.point.copy(), base.steps.copy(), self.objective
        for index, change in changes.items():
            point[index], steps[index] = change
        if self.anatomy and (linear := self.anatomy.linear):
            given = objective.model, objective.settings.filled(point), objective.sample
            try:
                point[: self.count] = self.anatomy.with_linear_fitted(*given)
            except (LfdaError, np.linalg.LinAlgError):
                return math.inf
            steps[linear] = np.abs(point[linear]) / 10 + 1e-100
        point = np.clip(point, *self.bounds.T)
        self.starts.append(_Start(objective(point, rough=True), point, steps))
        self.best = min(self.best, self.starts[-1], key=lambda start: start.value)
        return self.starts[-1].value

    def _one_by_one(self) -> None:
        for j, jump in self.jumps.items():
            self._try(self.best, {j: (jump.sought(self.objective, self.best.point), 1)})
        for axis in self.axes:
            base, tried = self.best, axis.trials(self.best.point[: self.count])
            values = np.array(
                [
                    self._try(base, {axis.index: pair})
                    for pair in zip(tried.values, tried.steps, strict=True)
                ]
            )
            if tried.is_frequency:
                self.rivals[axis.index] = tried.values[values < math.inf], values[values < math.inf]
        for index, grid in enumerate(self.grids, self.count):
            base = self.best
            for value in grid.values:
                self._try(base, {index: (value, grid.step)})

    def _at_the_peak(self, cycle: Axis) -> None:
        """A forcing's frequency shows only if the operator gives the response the right phase."""
        base, values = self.best, self.best.point[: self.count]
        peak = np.clip(cycle.frequencies[:1], *cycle.bounds)
        held = peak[0], cycle.steps(values, peak)[0]
        for axis in self.axes:
            if axis.index not in axis.anatomy.forced_cycles:
                tried = axis.trials(values)
                for pair in zip(tried.values, tried.steps, strict=True):
                    self._try(base, {cycle.index: held, axis.index: pair})

    def _together(self) -> None:
        """Parameters that only work together, such as a place and a rate, are drawn jointly."""
        base, rng = self.best, np.random.default_rng(0)
        options = {axis.index: axis.trials(base.point[: self.count]) for axis in self.axes}
        picks = {
            index: rng.integers(len(tried.values), size=40) for index, tried in options.items()
        }
        for turn in range(40):
            drawn = ((index, options[index], own[turn]) for index, own in picks.items())
            self._try(base, {index: (tried.values[j], tried.steps[j]) for index, tried, j in drawn})
        if len(options) < self.count:
            return
        drawn_values = np.transpose(
            [options[index].values[own[:5]] for index, own in picks.items()]
        )
        for values in matched_values(
            self.axes[0].anatomy,
            self.objective.sample,
            np.abs([base.point[: self.count], *drawn_values]),
        ):
            values = np.where(self.bounds[: self.count, 0] == 0, np.abs(values), values)
            self._try(
                base,
                {
                    axis.index: (values[axis.index], axis.steps(values, values[[axis.index]])[0])
                    for axis in self.axes
                },
            )

    def run(self) -> Estimate:
        if self.count:
            self._try(self.best, {})
        else:  # no setting can mend what is refused here
            self.objective.cases(self.objective.settings.filled(self.best.point), True).map(id)
        self._one_by_one()
        for axis in self.axes:
            if axis.frequencies and axis.index in axis.anatomy.forced_cycles:
                self._at_the_peak(axis)
        if len(self.axes) > 1:
            self._together()
        if len(self.axes) + len(self.grids) + len(self.jumps) > 1:
            self._one_by_one()
        found = [self._refined(start) for start in self._promising()]
        best = min(found, key=lambda start: start.value, default=self.best)
        if self.anatomy and not best.value < 1e300:
            raise OperatorError(
                f"no values of {', '.join(self.anatomy.names)} give an operator that suits these "
                "times; check it for singular points, or give ",
                Option("bounds="),
            )
        if len(self.axes) > 1:  # a weak component may show only once the strong ones fit well
            self.best, self.starts = best, []
            self._one_by_one()
            best = self._refined(self.best) if self.best.value < best.value - 0.5 else best
        for axis in self.axes if self.anatomy and not all(self.anatomy.constant) else ():
            if not axis.anatomy.is_place(axis.index):
                best = min(best, self._mirrored(best, axis.index), key=lambda start: start.value)
        best = self._rounded(self._with_even_ratios(self._with_best_jumps(best)))
        if self.anatomy:
            order = np.arange(len(best.point))
            order[: self.count] = self.anatomy.fixed_order(best.point[: self.count], self.bounds)
            best = _Start(best.value, best.point[order], best.steps[order])
            self.rivals = {
                j: self.rivals[k] for j, k in enumerate(order.tolist()) if k in self.rivals
            }
        redundant = self.anatomy.redundant(best.point[: self.count]) if self.anatomy else []
        found_at = best.point, best.value, best.steps, self.bounds
        return Estimate(self.objective, *found_at, self.rivals, redundant, self.jumps)

    def _refined(self, start: _Start) -> _Start:
        given = self.objective, start.point, start.steps, self.bounds, self.objective.values
        point, value = refine_rest(list(self.jumps), *given)
        return _Start(value, point, start.steps)

    def _with_best_jumps(self, best: _Start) -> _Start:
        for _ in range(4 if self.jumps and len(best.point) > 1 else 0):
            point = best.point.copy()
            for j, jump in self.jumps.items():
                point[j] = jump.sought(self.objective, point)
            if np.array_equal(point, best.point):
                break
            best = self._refined(best._replace(point=point))
        return best

    def _rounded(self, best: _Start) -> _Start:
        """Parameters keep only the digits that matter, so that operators print short."""
        for digits in (6, 8, 10, 12) if self.count else ():
            point = best.point.copy()
            for j in {*range(self.count)} - {*self.jumps}:
                point[j] = float(f"{point[j]:.{digits}g}")
            inside = np.array_equal(point, np.clip(point, *self.bounds.T))
            if inside and (value := self.objective(point)) < best.value + _UNSEEN:
                return _Start(value, point, best.steps)
        return best

    def _with_even_ratios(self, best: _Start) -> _Start:
        """At λ = ∞ all ratios fit alike. Limits depend on them, so rounding must not choose."""
        settings, point = self.objective.settings, best.point.copy()
        if not settings.free(["ratios"]) or self.objective.score_at(point).lam < math.inf:
            return best
        for index, grid in enumerate(self.grids[: len(settings.ratios) - 1], self.count):
            point[index] = grid.start
        return best._replace(point=point) if self.objective(point) < best.value + 1e-6 else best

    def _mirrored(self, best: _Start, index: int) -> _Start:
        """A curve that is turned about, as a Gompertz curve is by the sign of its rate, can fit
        nearly as well."""
        point = best.point * np.where(np.arange(len(best.point)) == index, -1, 1)
        inside = self.bounds[index, 0] < point[index] < self.bounds[index, 1]
        hopeful = inside and self.objective(point) < best.value + 3 * self.objective.values
        return self._refined(best._replace(point=point)) if hopeful else best

    def _promising(self) -> list[_Start]:
        """The best start, and up to two others that are nearly as good but lie elsewhere."""
        ranked = sorted(self.starts, key=lambda start: start.value)
        distinct = list({start.point.tobytes(): start for start in ranked}.values())
        distinct = distinct[: 8 if self.count else 4]
        exact = sorted(
            (start._replace(value=self.objective(start.point)) for start in distinct),
            key=lambda start: start.value,
        )
        # Far from the minimum of several parameters, a start's value says little.
        margin = 8 if len(self.axes) < 2 else 8 + self.objective.values / 2
        chosen: list[_Start] = []
        for start in (start for start in exact if start.value < exact[0].value + margin):
            moved = [axis.index for axis in self.axes]
            if len(chosen) < 3 and all(
                (np.abs(start.point - other.point) > 3 * np.maximum(start.steps, other.steps))[
                    moved
                ].any()
                for other in chosen
            ):
                chosen.append(start)
        return chosen
