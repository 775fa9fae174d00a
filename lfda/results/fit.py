"""The result of `smooth`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from lfda.bases.basis import Basis
from lfda.data import frames
from lfda.data.labels import Labels
from lfda.data.observations import Observations
from lfda.data.picking import picked
from lfda.data.samples import Samples
from lfda.data.values import Array, Indices, as_derivative_order
from lfda.errors import DataError, Option
from lfda.estimation.estimates import Estimate, Limits
from lfda.estimation.parts import Part
from lfda.estimation.run import solve
from lfda.lazy import cached_property
from lfda.model.assembly import Model
from lfda.model.losses import unlinked
from lfda.model.request import Request
from lfda.model.settings import Settings
from lfda.model.unpenalized import FreeFunctions
from lfda.results import matrices, variances
from lfda.results.bands import Band, Effects, Spread, obeying
from lfda.results.curves import Curve
from lfda.results.gathering import Gatherer
from lfda.results.influence import EquivalentKernel, equivalent_kernel
from lfda.results.own_rows import at_own_rows
from lfda.results.summands import Summand
from lfda.results.summary import Summary, summarize
from lfda.results.term_curves import Component
from lfda.results.uncertainty import Errors
from lfda.results.views import Points, View
from lfda.solvers.contract import UNPENALIZED

if TYPE_CHECKING:
    from pandas import DataFrame


class Fit(Curve):
    """Smooth curves with their statistics. A statistic is a number for one curve, and otherwise
    holds a number for each. It is worked out when it is first asked for."""

    def __init__(
        self,
        gatherer: Gatherer,
        labels: Labels,
        model: Model,
        asked: Settings,
        linear: bool = False,
    ) -> None:
        self._link = None if linear else model.link
        super().__init__(labels, [Summand(gatherer, model, View.of(link=self._link))])
        self.gatherer, self.model, self.asked = gatherer, model, asked

    @classmethod
    def of(cls, request: Request, estimate: Estimate | Limits | None = None) -> "Fit":
        gatherer = cls._gathered(solve(request, estimate), request.labels.samples)
        return cls(gatherer, request.labels, request.model, request.settings)

    @staticmethod
    def _gathered(parts: Any, samples: Samples) -> Gatherer:
        return Gatherer(parts, samples)

    def only(self, curves: Indices, alone: bool) -> Any:
        return self._some(curves, picked(self.labels, curves, alone))

    def _some(self, curves: Indices, labels: Labels) -> "Fit":
        return Fit(
            self.gatherer.only(curves, labels.samples),
            labels,
            self.model,
            self.asked.of_some(curves),
            not self._link,
        )

    @property
    def linear(self) -> "Fit":
        """The curves that L penalizes: under a link, the log mean or the log odds."""
        return (
            type(self)(self.gatherer, self.labels, self.model, self.asked, True)
            if self._link
            else self
        )

    @cached_property
    def outliers(self) -> Any:
        """Shaped like y: true at the points that ``loss="robust"`` leaves out."""
        return self.labels.like_y(self.left_out)

    @cached_property
    def left_out(self) -> Any:
        used = self.gatherer.by_row(
            lambda _, part: [(part.observed, np.ones(part.observed.y.shape))], 0.0
        )
        return (used == 0) & ~self.samples.missing & (self.model.loss is not None)

    def completed(self) -> "Fit":
        """Itself, with the limits that its summary shows, so that printing it runs no search."""
        if self.model.family.names and self.shares_parameters:
            self.gatherer.parts.map(lambda part: part.estimate and part.estimate.intervals)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Without what has been worked out."""
        return {name: v for name, v in vars(self).items() if not hasattr(type(self), name)}

    @property
    def parts(self) -> list[Part]:
        """The fits of the curves that share a design; for code that builds on the solvers."""
        return [one for several in self.gatherer.parts.map(Part.alike) for one in several]

    @property
    def basis(self) -> Basis | None:
        return self.model.terms[0].basis

    @property
    def period(self) -> float | None:
        """If all of its penalized terms have the same."""
        periods = {term.period for term in self.model.terms}
        return periods.pop() if len(periods) == 1 else None

    def _each(self, read: Callable[[Part], Any]) -> Any:
        return self.labels.per_curve(self.gatherer.by_curve(read))

    def _each_term(self, read: Callable[[int, Part], Any]) -> Any:
        terms = {name: self._each(partial(read, j)) for j, name in enumerate(self.model.named)}
        return terms if self.model.summed else terms.popitem()[1]

    @cached_property
    def lam(self) -> Any:
        """λ; for a sum of terms, a dict with each term's."""
        return self._each_term(lambda j, part: part.settings.term_lams[j])

    @cached_property
    def penalty(self) -> Any:
        """∫(Lx − u)², without λ; for a sum of terms, a dict with each term's."""
        return self._each_term(lambda j, part: part.penalties[j])

    @cached_property
    def df(self) -> Any:
        """The trace of the smoother matrix."""
        return self._each(lambda part: part.df)

    @cached_property
    def sse(self) -> Any:
        """(y − x)'W(y − x)."""
        return self._each(lambda part: part.reported(part.sse))

    @cached_property
    def sigma(self) -> Any:
        """√(SSE/(n − df))."""
        return self._each(lambda part: part.reported(part.sigma))

    @cached_property
    def gcv(self) -> Any:
        """n·SSE/(n − df)²."""
        return self._each(lambda part: part.gcv)

    @cached_property
    def cv(self) -> Any:
        """The mean weighted squared leave-one-out residual."""
        return self._each(lambda part: part.cv)

    @property
    def n(self) -> Any:
        """The number of observations that count."""
        return self.labels.per_curve(
            np.fmax(self.gatherer.by_curve(lambda p: p.observed.n), 0).astype(int)
        )

    @property
    def correlation(self) -> Any:
        """The errors' correlation across the median gap: 0 where ``noise="auto"`` finds none, and
        None where none was sought."""
        return self._each(variances.correlations) if self.model.noise in ("auto", "ar1") else None

    @property
    def weights(self) -> Array | None:
        """The weights that were given, or that ``noise="by_time"`` found."""
        return self.samples.w

    def _fitted(self) -> Array:
        table = self.gatherer.by_row(_fitted, np.nan)
        return unlinked(self._link, table) if self._link else table

    @cached_property
    def fitted(self) -> Any:
        """Shaped and ordered like y, with a value where y is missing too."""
        return self.labels.like_y(self._fitted())

    @cached_property
    def residuals(self) -> Any:
        """y − fitted."""
        if self.model.link and not self._link:
            raise DataError("residuals are on the data's scale; take those of the fit itself")
        return self.labels.like_y(self.samples.y - self._fitted())

    @cached_property
    def leverage(self) -> Any:
        """The diagonal of the smoother matrix; 0 where y is missing."""
        table = self.gatherer.by_row(lambda _, part: [(part.observed, 1 - part.slack)], 0.0)
        return self.labels.like_y(table)

    @property
    def criterion(self) -> str:
        """What chose λ: "reml", "gcv", "cv", "df" or "fixed"."""
        return "reml" if self.asked.criterion == "auto" else self.asked.criterion

    @property
    def shares_parameters(self) -> bool:
        """Do all the curves have the same estimates?"""
        own = self.asked.free(["parameters"]) and "parameters" not in self.asked.pooled
        return self.samples.count == 1 or not own

    @cached_property
    def operator(self) -> Any:
        """L with its estimates put in, unless they differ between curves; a dict for a sum."""
        operators = {
            name: term.operator_at(self.parameters) if self.shares_parameters else term.operator
            for name, term in self.model.named.items()
        }
        return operators if self.model.summed else operators.popitem()[1]

    def _by_parameter(self, read: Callable[[Any], Any], *shape: int) -> dict[str, Any]:
        if not (names := self.model.family.names):
            return {}
        table = self.gatherer.by_curve(lambda p: np.array(read(p))[..., None], len(names), *shape)
        if self.shares_parameters:
            found = np.fmax.reduce(np.asarray(table), axis=-1).tolist()
        else:
            per_curve = self.labels.per_curve
            found = [list(map(per_curve, rows)) if shape else per_curve(rows) for rows in table]
        return dict(zip(names, map(tuple, found) if shape else found, strict=True))

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The estimate of each free parameter."""
        return self._by_parameter(lambda part: part.settings.parameters[:, 0])

    @cached_property
    def intervals(self) -> dict[str, Any]:
        """95% profile-likelihood limits of each parameter; infinite where the data set none."""
        return self._by_parameter(lambda part: list(part.estimate.intervals.values()), 2)

    @property
    def undetermined(self) -> list[str]:
        """The parameters that the data cannot pin down."""
        found = self.gatherer.parts.map(lambda p: p.estimate.undetermined if p.estimate else [])
        return sorted({name for names in found for name in names})

    def applied(self, t: Any) -> Any:
        """Lx − u at times t: how far the fit departs from the model there. A sum has no one L."""
        if len(self.model.terms) > 1:
            raise DataError("a sum of terms has no single L; apply one to fit.components[name]")
        return self._along(t, _applied)

    def _along(self, t: Any, read: Callable[[Part, Array], Any]) -> Any:
        times = self.samples.clock.read(t)
        flat = times.ravel()
        table = self.gatherer.by_curve(lambda part: read(part, flat), len(flat))
        return self.labels.along(table, times.shape, t)

    def penalty_weight(self, t: Any, term: Any = None) -> Any:
        """v(t) in ∫ v (Lx)²: what ``adaptive=True`` learned, and otherwise 1. In a sum it is that
        of the `term` named, by default the first adaptive one."""
        names, terms = list(self.model.named), self.model.terms
        if term is not None and term not in names:
            raise DataError(Option("term"), f" must be one of {', '.join(map(repr, names))}")
        first = next((j for j, one in enumerate(terms) if one.adaptive), 0)
        return self._along(
            t, partial(_penalty_weight, first if term is None else names.index(term))
        )

    def _coefficients(self, term: int, size: int) -> Any:
        def own(part: Part) -> Array:
            offset = part.offsets[term].coefficients if term in part.offsets else 0
            return part.solution.coefficients[term] + offset

        rows = np.arange(size) if self.samples.lazy else None
        return self.labels.along(self.gatherer.by_curve(own, size), (size,), rows, "coefficient")

    @property
    def coefficients(self) -> Array | None:
        """ĉ of a fit in a basis, with the basis along y's time axis."""
        return self._coefficients(0, self.basis.size) if self.basis else None

    @property
    def unpenalized_coefficients(self) -> Array | None:
        """One for each unpenalized column; 0 for any that the null space holds already."""
        free = self.model.unpenalized
        return self._coefficients(UNPENALIZED, free.size) if free else None

    @cached_property
    def components(self) -> dict[str, Component]:
        """Each term by its name (a single one is "penalized"), and any "unpenalized" part."""
        terms = {name: j for j, name in enumerate(self.model.named)}
        if isinstance(self.model.unpenalized, FreeFunctions):
            terms["unpenalized"] = UNPENALIZED
        return {
            name: Component(self.labels, self.gatherer, self.model, j) for name, j in terms.items()
        }

    def smoother_matrix(self) -> Array:
        """S, with fitted = S·y; one for each curve, along leading axes, unless all share it."""
        return matrices.smoother_matrices(self.parts, self.samples.loaded())

    def error_covariance(self) -> Array:
        """An estimate of the errors' full covariance Σe from many curves, to pass as `cov`."""
        return matrices.error_covariance(self.parts, self.samples, self.samples.y - self._fitted())

    def equivalent_kernel(self, t0: Any, nu: int = 0) -> EquivalentKernel:
        """The weight that the estimate of D^nu x at t0 gives each observation, shaped like y."""
        return equivalent_kernel(self.gatherer, self.labels, t0, as_derivative_order(nu))

    def band_at_rows(
        self, nu: int = 0, level: float = 0.95, kind: str = "posterior", simultaneous: bool = False
    ) -> Band:
        """Each curve's limits at its own rows, shaped like y; see `band`."""
        errors, (whole,) = self._errors(kind, level, None, simultaneous, nu), self._derived(nu)
        if self._link and not nu:
            return self._unlinked(self.linear.band_at_rows(0, level, kind, simultaneous))

        def read(part: Part, t: Array) -> Array:
            table = variances.of_target(errors, whole.view, Points(t), part)
            own = Spread.about(Points(t).values(whole.view, part), table[:-1], table[-1])
            return np.array(own if errors.fresh else own.within(self._rule_of_shape(t, nu)))

        functions = isinstance(self.model.unpenalized, FreeFunctions)
        tables = at_own_rows(
            self.gatherer, read, bool(simultaneous or self.model.shapes or functions or self._link)
        )
        found = Spread(*tables).each(self.labels.like_y)
        return Band(*found, level, kind, None, nu, simultaneous, labels=self.labels, at_rows=True)

    def band(
        self,
        t: Any = None,
        nu: int = 0,
        level: float = 0.95,
        kind: str = "posterior",
        cov: Any = None,
        simultaneous: bool = False,
    ) -> Band:
        if self._link and not nu:
            return self._unlinked(self.linear.band(t, 0, level, kind, cov, simultaneous))
        return super().band(t, nu, level, kind, cov, simultaneous)

    def _unlinked(self, band: Band) -> Band:
        """Limits are found on the link's scale, which keeps them within the data's range."""
        assert self._link
        mean, lower, upper = (
            unlinked(self._link, one) for one in (band.estimate, band.lower, band.upper)
        )
        se = band.se * mean * (1 if self._link == "log" else unlinked("logit", -band.estimate))
        return replace(band, estimate=mean, se=se, lower=lower, upper=upper)

    def _obeying(self, found: Spread, t: Array, nu: int) -> Spread:
        return found.within(self._rule_of_shape(t, nu))

    def _rule_of_shape(self, t: Array, nu: int) -> Callable[[Array], Array]:
        """A shape of the whole curve binds its limits, within the domain where it holds."""
        model = self.model
        shapes = [shape for term, shape in model.shapes if term is None or len(model.terms) == 1]
        start, end = model.terms[0].domain(model.extent)
        return partial(obeying, shapes, np.where((start <= t) & (t <= end), t, np.nan), nu)

    @cached_property
    def effects(self) -> Effects | None:
        """The unpenalized functions' or covariates' coefficients, with 95% limits."""
        if not (free := self.model.unpenalized):
            return None
        errors, gather = Errors("posterior", 0.95), self.gatherer.by_curve
        estimate = gather(lambda part: part.solution.coefficients[UNPENALIZED], free.size)
        table = gather(partial(variances.of_coefficients, errors), free.size + 1, alike=True)
        along = partial(self.labels.along, shape=(free.size,), rows=free.names, name="effect")
        found = Spread.about(estimate, table[:-1], table[-1]).each(along)
        return Effects(*found, errors.level, errors.kind, names=free.names, labels=self.labels)

    def to_frame(self, t: Any = None, nu: int = 0) -> "DataFrame":
        """A row for each observation, with its fitted value and residual; or, given times or a
        derivative, the curves' values."""
        if t is not None or nu:
            return super().to_frame(t, nu)
        y, labels = self.labels.like_y(self.samples.y), self.labels
        return frames.by_row(labels, y=y, fitted=self.fitted, residual=self.residuals)

    def statistics(self) -> "DataFrame":
        """A row for each curve: n, λ, df, σ, GCV, and any correlation and parameters."""
        lams = (
            {f"lam_{k}": v for k, v in self.lam.items()} if self.model.summed else {"lam": self.lam}
        )
        found = [
            ("n", self.n),
            *lams.items(),
            ("df", self.df),
            ("sigma", self.sigma),
            ("gcv", self.gcv),
        ]
        found += [("correlation", self.correlation)] * (self.correlation is not None)
        for name, value in self.parameters.items():
            low, high = self.intervals[name]
            found += [(name, value), (f"{name}_lower", low), (f"{name}_upper", high)]
        return frames.of_curves(self.labels, found)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `lfda.load` reads: the model, the data and what was estimated. It is
        written whole or not at all."""
        from lfda.results.storage.fits import save  # which is built on this module

        save(self, path)

    def report(self) -> Summary:
        """The summary in its pieces."""
        return summarize(self)

    def summary(self) -> str:
        """The operator, its null space, λ and how it was chosen, df, σ, and any diagnosis."""
        return self.report().text()

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self.report().html()


def _fitted(samples: Samples, part: Part) -> list[tuple[Observations, Array]]:
    if part.model.loss and part.observed.n.min() < len(samples.t):  # it may have left rows out
        rows = samples.every_row(part.observed.curves)
        return [(rows, part.predicted(rows))]
    filled = [(part.observed, part.fitted)]
    if samples.any_missing and (skipped := samples.skipped(part.observed.curves)).y.size:
        filled.append((skipped, part.predicted(skipped)))
    return filled


def _applied(part: Part, t: Array) -> Array:
    part.check_reach(t)
    betas = part.model.equations(part.settings).operators[0](t).T[:, :, None]
    own = np.sum([beta * part.solution(t, nu, 0) for nu, beta in enumerate(betas)], axis=0)
    return np.asarray(own + (part.offsets[0].misfit(t) if part.offsets else 0))


def _penalty_weight(term: int, part: Part, t: Array) -> Any:
    weight = part.model.penalty_weights(part.settings).get(term)
    return weight(t)[:, None] if weight else 1.0
