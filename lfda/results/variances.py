"""The errors of a part's curves, with all that was estimated allowed for.

Under ``lam="auto"`` the squared error of a fit x̂ is E(x − x̂)², over the posterior of σ, λ and the
errors' correlation. Otherwise it is the textbook's variance at the fit's own λ, unless that fit
took errors for independent that are found to be correlated.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lfda.data.observations import Observations
from lfda.data.values import Array, Indices
from lfda.estimation.explanations import innovations, partly_white, recast
from lfda.estimation.mean_curve import MeanCurve
from lfda.estimation.parts import GivenPart, Part
from lfda.estimation.population.subjects import Subjects
from lfda.estimation.residuals import memory
from lfda.estimation.run import by_default
from lfda.lazy import cached_property
from lfda.model.cases import Case
from lfda.model.settings import Settings
from lfda.results.state_errors import of_states
from lfda.results.subject_errors import of_subjects
from lfda.results.uncertainty import Errors, Uncertainty
from lfda.results.views import Points, Target, View
from lfda.solvers.contract import UNPENALIZED, moments_of
from lfda.solvers.probes import Readings


@dataclass(frozen=True)
class _Points:
    """The same times for all curves, or a column of them for each of `curves`."""

    t: Array
    nu: int
    curves: Indices

    def _of(self, curves: Indices) -> Array:
        return self.t if self.t.ndim == 1 else self.t[:, np.searchsorted(self.curves, curves)]

    def read(self, curves: Any) -> Array:
        return np.asarray(curves(self.t, self.nu))

    def variance(self, uncertainty: Uncertainty) -> Array:
        return uncertainty.pointwise(
            self._of(uncertainty.problem.observed.curves[:1]).ravel(), self.nu
        )

    def moments(self, case: Case, lams: Array) -> tuple[Array, Array]:
        return case.evidence.posterior(lams, case.curves, self._of(case.observed.curves), self.nu)


@dataclass(frozen=True)
class _Readings:
    """Any other target, for one design."""

    view: View
    target: Target
    part: Part

    @cached_property
    def _own(self) -> tuple[Readings, Any]:
        return self.target.readings(self.view, self.part)

    @property
    def nu(self) -> int:
        return self._own[0].nu

    def read(self, curves: Any) -> Array:
        if isinstance(curves, Part) and curves.settings is not self.part.settings:
            # A neighbour has other parameters, and so other readings.
            return self.target.values(self.view, curves)
        readings, known = self._own
        return np.asarray(readings(curves) + known)

    def variance(self, uncertainty: Uncertainty) -> Array:
        return uncertainty.variances(self._own[0])

    def moments(self, case: Case, lams: Array) -> tuple[Array, Array]:
        readings, known = self._own
        mean, variance = moments_of(
            case.problem, case.y, lams, readings, lambda S: S.variances(readings)
        )
        # With an offset, the known amount is read with that.
        return mean + np.transpose(
            known
        ) if self.view.link and not self.part.offsets else mean, variance


@dataclass(frozen=True)
class _Coefficients:
    """Of the unpenalized columns X that are `kept`. With S the smoother of the model without
    them, their precision is X'W(I − S)X."""

    part: Part
    kept: Any
    nu = 0

    def read(self, part: Any) -> Array:
        if not isinstance(part, Part):  # an offset
            return np.zeros(1)
        return part.solution.coefficients[UNPENALIZED][self.kept]

    def _loads(self, settings: Settings, observed: Observations, lam: float) -> tuple[Array, Array]:
        """Their posterior covariance, and the weights that they put on y."""
        model = self.part.model.bound(settings)
        assert model.unpenalized
        X = model.unpenalized.at_data(observed)[:, self.kept, 0]
        left = (
            replace(model, unpenalized=None).problem(observed, settings).at(lam).residual_weights(X)
        )
        covariance = np.asarray(np.linalg.inv(X.T @ left), float)
        return covariance, left @ covariance

    def variance(self, uncertainty: Uncertainty) -> Array:
        covariance, weights = self._loads(self.part.settings, self.part.observed, uncertainty.lam)
        return np.diag(
            weights.T @ uncertainty.noise.unweigh(weights) if uncertainty.noise else covariance
        )

    def moments(self, case: Case, lams: Array) -> tuple[Array, Array]:
        means, variances = np.empty((2, *lams.shape, np.count_nonzero(self.kept)))
        for lam in np.unique(lams):
            (curves, _), own = np.nonzero(lams == lam), lams == lam
            covariance, weights = self._loads(case.settings, case.observed, lam)
            means[own], variances[own] = case.y[:, curves].T @ weights, np.diag(covariance)
        return means, variances


def of_coefficients(errors: Errors, part: Part) -> Array:
    """For one design: a row of variances for each unpenalized column, NaN for any that the rest of
    the model holds already; then the factor."""
    kept = np.count_nonzero(part.solution.coefficients[UNPENALIZED], axis=1) > 0
    table = np.full((len(kept) + 1, len(part.lams)), np.nan)
    table[:-1][kept], freedom = _squared_errors(part, errors, _Coefficients(part, kept))
    table[-1] = errors.factor(freedom)
    return table


def of_target(errors: Errors, view: View, target: Target, part: Part) -> Array:
    """A row of variances for each value, then the factor from standard errors to limits."""
    if not target.size:
        return np.ones((1, len(part.lams)))
    if isinstance(part, GivenPart):
        fresh = _fresh(part, target.t) if errors.fresh and isinstance(target, Points) else 0
        own: Any = of_subjects if isinstance(part, Subjects) else of_states
        return np.asarray(own(errors, view, target, part, fresh))
    table = _of_own_data(errors, view, target, part)
    if part.model.mean and errors.cov is None:
        table[:-1] += inherited(errors, view, target, part)
    return table


def inherited(errors: Errors, view: View, target: Target, part: Part) -> Array:
    """The variance that curves take over from the mean curve that they are shrunk toward."""
    mean = part.model.mean
    assert isinstance(mean, MeanCurve)
    if isinstance(mean.part, Subjects):
        free = replace(part, constrain=None)
        moved = (replace(free, model=replace(free.model, mean=one)) for one in mean.neighbours())
        centre = target.values(view, free)
        return np.asarray(sum((target.values(view, one) - centre) ** 2 for one in moved))
    if view.terms != {None}:
        return np.zeros((target.size, len(part.lams)))
    # This one is a smooth of dense data, whose error is small, so all of that is counted.
    kind = "posterior" if mean.part.model.has_posterior(view.nu) else "sampling"
    flat = Points(target.t.ravel()) if isinstance(target, Points) else target
    table = of_target(Errors(kind, errors.level), view, flat, mean.part)[:-1]
    return table.reshape(target.size, -1) + np.zeros(len(part.lams))


def _of_own_data(errors: Errors, view: View, target: Target, part: Part) -> Array:
    if view.link and len(part.lams) > 1:  # each is linearised about itself
        return np.hstack(
            [
                of_target(errors, view, target, part.only(np.array([j])))
                for j in range(len(part.lams))
            ]
        )
    if not isinstance(target, Points):
        variances, freedom = _squared_errors(part, errors, _Readings(view, target, part))
        return np.append(variances, [errors.factor(freedom)], axis=0)
    t = target.t
    own = (
        _Points(t, view.nu, part.observed.curves)
        if view.is_whole
        else _Readings(view, target, part)
    )
    variances, freedom = _squared_errors(part, errors, own, _fresh(part, t) if errors.fresh else 0)
    if (
        errors.fresh and not part.model.sigma[0]
    ):  # σ is then most of the error, and only the residuals tell of it
        freedom = np.fmin(freedom, np.fmax(part.spare_df, 3))
    factors = errors.factor(freedom)
    if errors.simultaneous and errors.fresh:
        factors = errors.factor_for_all(len(t), freedom)
    elif errors.simultaneous:

        def readings_at(few: Array) -> Readings:
            return (
                Readings.at(few, view.nu) if view.is_whole else Points(few).readings(view, part)[0]
            )

        for curves, uncertainty, _ in _uncertainties(part, errors):
            found = uncertainty.simultaneous_factor(t, readings_at, float(freedom[curves[0]]))
            factors[curves] = np.fmax(factors[curves], found)
    return np.append(variances, [factors], axis=0)


def _fresh(part: Part, t: Array) -> Array:
    """A new observation's variance for σ = 1: that of the data about its time."""
    observed, period = part.observed, part.model.period
    weights, times = observed.weights, t.reshape(len(t), -1) + np.zeros(len(part.lams))
    if ((weights == weights[0]) | (weights == 0)).all():
        return np.asarray(1 / weights[0] + 0 * times)
    for twins in observed.twins:
        own = observed.sharing(twins)
        knots, which = np.unique(own.t, return_inverse=True)
        variances = np.bincount(which, 1 / own.w) / np.bincount(which)
        times[:, twins] = np.interp(times[:, twins], knots, variances, period=period)
    return times


def correlations(part: Part) -> Array:
    """The fit's own or, where it did not look for one, that which its limits allow for."""
    found = np.zeros(len(part.lams)) + part.settings.correlation.sum()
    for places, other in _correlated(part):
        found[places] = other.settings.correlation.item()
    return found


def _correlated(part: Part) -> list[tuple[Indices, Part]]:
    """For a fit whose λ was named: the default fits that find correlated errors, by place."""
    if part.model.noise != "auto" or part.settings.criterion == "auto":
        return []
    if "correlated" not in vars(part):
        asked = part.settings.by_default(part.model.finite_ratios(part.observed, part.settings))
        case = Case(part.model.without_shapes(), asked, part.model.problem(part.observed, asked))
        found = (other for other in by_default(case) if other.settings.correlation.size)
        curves = part.observed.curves
        part.knowing(
            correlated=[(np.searchsorted(curves, one.observed.curves), one) for one in found]
        )
    return list(vars(part)["correlated"])


def _squared_errors(
    part: Part, errors: Errors, target: _Points | _Readings | _Coefficients, fresh: Any = 0
) -> tuple[Array, Array]:
    """With the degrees of freedom of each curve's quantile. `fresh` times σ² is added."""
    free = replace(part, constrain=None) if part.constrain else part
    centre = target.read(free)
    variances, freedom = np.empty(centre.shape), np.array(part.spare_df)
    fresh = np.broadcast_to(fresh, centre.shape)
    mixed = errors.kind == "posterior" and part.model.has_posterior(target.nu)
    sources = (
        [(np.arange(len(freedom)), part)]
        if part.settings.criterion == "auto"
        else _correlated(part)
    )
    plain = np.ones(len(freedom), bool)
    for places, source in sources if mixed else ():
        variances[:, places] = _over_nodes(source, target, centre[:, places], fresh[:, places])
        plain[places], freedom[places] = False, source.observed.n - source.nullity
    if part.constrain and not plain.any():  # what the shape leaves unexplained counts as noise
        variances *= np.fmax(part.sigma**2 / (free.sigma**2 + 1e-200), 1)
    if plain.any():
        rest = part.only(np.flatnonzero(plain))
        for curves, uncertainty, scale in _uncertainties(rest, errors):
            own = np.flatnonzero(plain)[curves]
            variances[:, own] = (target.variance(uncertainty)[:, None] + fresh[:, own]) * scale
    low, high = part.model.sigma
    variances *= part.model.loss.doubt if part.model.loss else 1
    for below, above in part.neighbours():
        variances += (target.read(above) - target.read(below)) ** 2 / 4
    if (
        errors.cov is None
        and low < high
        and (spent := len(part.parameters) * (not part.settings.pooled))
    ):
        # Each parameter has taken up one residual.
        left = np.fmax(freedom - spent, 1)
        variances, freedom = variances * np.fmax(freedom / left, 1), left
    return variances, np.where(errors.cov is None and low < high, freedom, np.inf)


def _over_nodes(
    part: Part, target: _Points | _Readings | _Coefficients, centre: Array, fresh: Array
) -> Array:
    total, whole = np.zeros(centre.shape), part.case()
    if part.offsets:
        centre = centre - target.read(part.offset)
    for z, rows, lams, weights, white in part.nodes:
        case = recast(partly_white(whole, white), z, rows)
        _, squares = case.evidence.scores(lams, case.curves[:, None])
        scales = weights * case.variance(squares[:, 0])
        mean, variance = target.moments(case, lams)
        total[:, rows] += fresh[:, rows] * scales.sum(axis=1)
        if z and part.model.noise == "auto":
            scales = (
                scales * np.maximum(_memory(case, np.exp(np.log(lams).mean(axis=1))), 1)[:, None]
            )
        mean -= centre.T[rows, None]
        total[:, rows] += (scales[:, None] @ variance + weights[:, None] @ mean**2)[:, 0].T
    return total


def _memory(case: Case, lams: Array) -> Array:
    white = innovations(case, case.evidence.solve(lams).fitted)
    return memory(white, case.observed.n, case.df(lams))


def _uncertainties(part: Part, errors: Errors) -> Iterator[tuple[Indices, Uncertainty, Any]]:
    """Curves that share a variance, with the σ² that scales it.

    A shape is left out: holding its constraints would claim certainty wherever the curve is flat.
    """
    for twins, one in zip(part.observed.twins, part.alike(), strict=True):
        problem, rows = one.case().problem, one.observed.rows
        others = _correlated(one) if errors.cov is None else []
        for lam, curves in one.by_lam():
            if errors.cov is not None:
                for own in [curves] if rows.shape[1] == 1 else curves[:, None]:
                    given = errors.at_rows(rows[:, own[0] % rows.shape[1]])
                    yield twins[own], Uncertainty(problem, lam, given), 1
                continue
            for places, other in others:
                if (same := np.isin(places, curves)).any():
                    noisy = Uncertainty(problem, lam, replace(errors, kind="sampling"), other.noise)
                    yield twins[places[same]], noisy, other.sigma[same] ** 2
                    curves = np.setdiff1d(curves, places)
            if len(curves):
                yield twins[curves], Uncertainty(problem, lam, errors), one.sigma[curves] ** 2
