"""The result of `smooth`."""

import html
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from lfda.bases.basis import Basis
from lfda.errors import DataError
from lfda.fit import bands
from lfda.fit.curves import Component, Curve
from lfda.fit.description import Description
from lfda.fit.labels import Labels
from lfda.fit.parts import Part
from lfda.fit.summary import summarize
from lfda.inference.functionals import Functional
from lfda.inference.limits import Band, Errors
from lfda.inference.residuals import error_covariance
from lfda.samples import MAX_DENSE_POINTS, Array, as_derivative_order, as_times


class Fit(Curve):
    """Smooth curves with their statistics. A statistic is a number for one curve, and otherwise
    holds a number for each. It is worked out when it is first asked for."""

    def __init__(self, parts: Sequence[Part], labels: Labels, description: Description) -> None:
        super().__init__(parts, labels, description.read)
        self._description = description

    @property
    def parts(self) -> Sequence[Part]:
        """The fits of the curves that share a problem; for code that builds on the solvers."""
        return self._parts

    @property
    def basis(self) -> Basis | None:
        return self._description.basis

    @property
    def period(self) -> float | None:
        return self._description.period

    def _each(self, values: Callable[[Part], Any]) -> Any:
        return self._labels.per_curve(
            self._gather(lambda part: values(part) * np.ones(len(part.lams)))
        )

    def _each_term(self, values: Callable[[int, Part], Any]) -> Any:
        terms = {
            name: self._each(partial(values, j))
            for j, name in enumerate(self._description.operators)
        }
        return terms if self._description.summed else terms.popitem()[1]

    @cached_property
    def lam(self) -> Any:
        """λ; for a sum of terms, a dict with each term's."""
        return self._each_term(lambda j, part: part.term_lams[j])

    @cached_property
    def penalty(self) -> Any:
        """∫(Lx − u)², without λ; for a sum of terms, a dict with each term's."""
        return self._each_term(lambda j, part: part.penalty[j])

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
        return self._labels.per_curve(
            self._gather(lambda part: np.full(len(part.lams), part.case.problem.n))
        )

    @property
    def correlation(self) -> Any:
        """With ``noise="ar1"``, the errors' correlation across the median gap."""
        return (
            self._each(lambda part: part.settings.correlation)
            if self._description.noise == "ar1"
            else None
        )

    @property
    def weights(self) -> Array | None:
        """The weights that were given, or that ``noise="by_time"`` found."""
        return self.samples.w

    @cached_property
    def _fitted(self) -> Array:
        table = self.samples.table([(part.case.group, part.fitted) for part in self._parts], np.nan)
        for part in self._parts if self.samples.any_missing else ():
            rows, columns = self.samples.skipped(part.case.group)
            if len(rows):
                times, which = np.unique(self.samples.t[rows], return_inverse=True)
                curves = np.searchsorted(
                    part.case.group.curves, self.samples.curve_of(rows, columns)
                )
                values = self._read(part, times, 0)[which, curves]
                if part.settings.covariates is not None:
                    values += (
                        part.settings.covariates[rows] * part.free_coefficients[:, curves].T
                    ).sum(axis=1)
                table[rows, columns] = values
        return table

    @cached_property
    def fitted(self) -> Any:
        """Shaped and ordered like y, with a value where y is missing too."""
        return self._labels.like_y(self._fitted.copy())

    @cached_property
    def residuals(self) -> Any:
        """y − fitted."""
        return self._labels.like_y(self.samples.y - self._fitted)

    @cached_property
    def leverage(self) -> Any:
        """The diagonal of the smoother matrix; 0 where y is missing."""
        return self._labels.like_y(
            self.samples.table([(part.case.group, 1 - part.slack) for part in self._parts], 0)
        )

    @property
    def criterion(self) -> str:
        """What chose λ: "reml", "gcv", "cv", "df" or "fixed"; "auto" where curves differ in it."""
        if self._description.criterion != "auto":
            return self._description.criterion
        by_gcv = self._gather(lambda part: part.by_gcv)
        return "gcv" if by_gcv.all() else "auto" if by_gcv.any() else "reml"

    @cached_property
    def operator(self) -> Any:
        """L with its estimates put in, unless they differ between curves; a dict for a sum."""
        first = self._parts[0].settings.estimates
        common = all(part.settings.estimates is first for part in self._parts)
        operators = (
            self._description.operators_of(self._parts[0])
            if common
            else self._description.operators
        )
        return dict(operators) if self._description.summed else next(iter(operators.values()))

    def _estimated(self, pick: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        first = self._parts[0].settings.estimates
        if first is None or all(part.settings.estimates is first for part in self._parts):
            return dict(pick(first)) if first else {}

        def each(name: str) -> Any:
            table = self._gather(
                lambda part: np.array(pick(part.settings.estimates)[name])[..., None]
            )
            return (
                self._labels.per_curve(table)
                if table.ndim == 1
                else tuple(map(self._labels.per_curve, table))
            )

        return {name: each(name) for name in first.values}

    @property
    def parameters(self) -> dict[str, Any]:
        """The estimate of each free parameter."""
        return self._estimated(lambda estimates: estimates.values)

    @property
    def intervals(self) -> dict[str, Any]:
        """95% profile-likelihood limits of each parameter; infinite where the data set none."""
        return self._estimated(lambda estimates: estimates.intervals)

    @property
    def undetermined(self) -> list[str]:
        """The parameters that the data cannot pin down."""
        found = (part.settings.estimates for part in self._parts)
        return sorted({name for estimates in found if estimates for name in estimates.undetermined})

    def applied(self, t: Any) -> Any:
        """Lx − u at times t: how far the fit departs from the model there. A sum has no one L."""
        if len(self._description.operators) > 1:
            raise DataError("a sum of terms has no single L; apply one to fit.components[name]")
        times = as_times(t)

        def image(part: Part) -> Array:
            flat = times.ravel()
            self._description.check_reach(part, flat)
            (operator,) = self._description.operators_of(part).values()
            betas = operator.numeric()(flat).T[:, :, None]
            own = np.sum(
                [beta * part.solution(flat, nu, 0) for nu, beta in enumerate(betas)], axis=0
            )
            return np.asarray(
                own + (part.settings.offset.misfit(flat) if part.settings.offset else 0)
            )

        return self._labels.along(self._gather(image), times.shape)

    def penalty_weight(self, t: Any) -> Any:
        """v(t) in ∫ v (Lx)²: what ``adaptive=True`` learned, and otherwise 1."""
        times = as_times(t)

        def weight(part: Part) -> Array:
            values = (
                part.settings.weight(times.ravel()) if part.settings.weight else np.ones(times.size)
            )
            return np.repeat(values[:, None], len(part.lams), axis=1)

        return self._labels.along(self._gather(weight), times.shape)

    @property
    def coefficients(self) -> Array | None:
        """ĉ of a fit in a basis, with the basis along y's time axis."""
        if self.basis is None:
            return None
        size = self.basis.size

        def own(part: Part) -> Array:
            offset = part.settings.offset
            return part.solution.coefficients[:size] + (offset.coefficients if offset else 0)

        return np.asarray(self._labels.along(self._gather(own), (size,)))

    @property
    def unpenalized_coefficients(self) -> Array | None:
        """One for each unpenalized column; 0 for any that the null space holds already."""
        kept = self._parts[0].settings.kept
        return (
            None
            if kept is None
            else self._labels.along(self._gather(lambda part: part.free_coefficients), (len(kept),))
        )

    @cached_property
    def components(self) -> dict[str, Curve]:
        """Each term by its name (a single one is "penalized"), and any "unpenalized" part."""
        names = list(self._description.operators)
        readers = partial(
            Component,
            terms=len(names),
            shared=self._description.shared(),
            read=self._description.read,
        )
        settings = self._parts[0].settings
        names += ["unpenalized"] * (settings.kept is not None and settings.covariates is None)
        return {name: Curve(self._parts, self._labels, readers(j)) for j, name in enumerate(names)}

    def smoother_matrix(self) -> Array:
        """S, with fitted = S·y; one for each curve, along leading axes, unless all share it."""
        n, count = len(self.samples.t), self.samples.count
        common = len(self._parts) == 1 and len(set(self._parts[0].lams)) == 1
        if (
            self.samples.names is not None
            or n * n * (1 if common else count) > MAX_DENSE_POINTS**2 * 8
        ):
            raise DataError(
                "S is too large, or the curves have different times; fit.leverage has its diagonal"
            )
        S = np.zeros((1 if common else count, n, n))
        for part in self._parts:
            for lam, curves in part.by_lam():
                S[0 if common else part.case.group.curves[curves]] = part.smoother_matrix(
                    lam, self.samples.t
                )
        return S[0] if common else S.reshape(*self.samples.curve_shape, n, n)

    def error_covariance(self) -> Array:
        """An estimate of the errors' full covariance Σe from many curves, to pass as `cov`."""
        n, part = len(self.samples.t), self._parts[0]
        complete = self.samples.names is None and all(p.case.problem.n == n for p in self._parts)
        if self.samples.count < 3 or not complete or n > MAX_DENSE_POINTS:
            raise DataError(
                f"Σe needs at least 3 curves at the same times, at most {MAX_DENSE_POINTS}, "
                "with no missing values"
            )
        lams, problem, rows = (
            np.sort(self._gather(lambda p: p.lams)),
            part.case.problem,
            part.case.group.rows,
        )
        slack = problem.noise.unweigh(problem.at(lams[len(lams) // 2]).residual_weights(np.eye(n)))
        back = np.argsort(rows)
        residuals = (self.samples.y - self._fitted)[rows]
        return error_covariance(residuals, slack, part.case.group.t)[np.ix_(back, back)]

    def band(
        self,
        t: Any = None,
        nu: int = 0,
        level: float = 0.95,
        kind: str = "posterior",
        cov: Any = None,
        simultaneous: bool = False,
    ) -> Band:
        """Confidence limits for D^nu x at times t, by default those of the data.

        ``kind="posterior"`` allows for the bias of smoothing. ``kind="sampling"`` is M S Σe S' M',
        with Σe from `cov` (a variance, a vector or a matrix) if that is given. Simultaneous limits
        hold at all of t at once.
        """
        times, nu = self.samples.t if t is None else as_times(t), as_derivative_order(nu)
        flat, errors = times.ravel(), Errors.of(kind, level, cov, len(self.samples.t))
        estimate = self._gather(lambda part: self._read(part, flat, nu))

        table = self._gather(lambda part: bands.pointwise(part, errors, flat, nu, simultaneous))
        along = partial(self._labels.along, shape=times.shape)
        given = self.samples.as_given(times) if t is None else t
        band = Band.about(estimate, table[:-1], table[-1], errors, along)
        return replace(band, t=given, nu=nu, simultaneous=simultaneous)

    def interval(
        self, functional: Functional, level: float = 0.95, kind: str = "posterior", cov: Any = None
    ) -> Band:
        """Limits for a linear functional, such as ``at(12, nu=1) - at(8, nu=1)``; see `band`."""
        if not isinstance(functional, Functional):
            raise DataError(
                "interval takes a functional, such as lfda.at(12) or lfda.integral(0, 90)"
            )
        errors, estimate = Errors.of(kind, level, cov, len(self.samples.t)), self._apply(functional)

        variance = self._gather(lambda part: bands.of_functional(part, errors, functional))
        return Band.about(
            estimate, variance, errors.pointwise_factor, errors, self._labels.per_curve
        )

    def summary(self) -> str:
        """The operator, its null space, λ and how it was chosen, df, σ, and any diagnosis."""
        return summarize(self._parts, self._description)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"
