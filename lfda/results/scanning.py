"""The criteria along λ."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lfda.data import frames
from lfda.data.labels import Labels
from lfda.data.values import Array, as_numbers
from lfda.errors import DataError, Option
from lfda.estimation.across_curves import settled
from lfda.estimation.criteria import exact_terms
from lfda.estimation.settings_search import search
from lfda.lazy import cached_property
from lfda.model.cases import Case, cases
from lfda.model.request import prepare
from lfda.results.gathering import in_order
from lfda.spelling import printable


class Scan(frames.Tabular):
    """Arrays with a row for each λ and, for many curves that are not pooled, a column for each.

    `reml` is −2 ln of the likelihood of orthonormal contrasts: like the others, lower is better.
    Pooled criteria are sums over the curves, and pooled `df` is their mean.
    """

    def __init__(self, cases: list[Case], lams: Array, labels: Labels | None) -> None:
        """Pooled curves have no labels."""
        self._labels, curve_shape = labels, labels.samples.curve_shape if labels else None
        self.lam, self._cases, self._curve_shape = lams, cases, curve_shape
        terms = zip(*(_terms(case, lams) for case in cases), strict=True)
        self.df, self.sse, self.gcv, self.reml = map(self._collect, terms)
        if curve_shape is None:
            self.df /= sum(case.y.shape[1] for case in cases)

    @cached_property
    def cv(self) -> Array:
        return self._collect([case.cv(self.lam[None], case.curves) for case in self._cases])

    def _collect(self, values: Sequence[Array]) -> Array:
        if self._curve_shape is None:
            return np.asarray(np.concatenate(values).sum(axis=0))
        found = [
            (case.observed.curves, own.T) for case, own in zip(self._cases, values, strict=True)
        ]
        table = in_order(found, self.lam.shape, math.prod(self._curve_shape))
        return table.reshape(len(self.lam), *self._curve_shape)

    def to_frame(self) -> Any:
        """A row for each λ and, unless they are pooled, each curve."""
        columns = {name: getattr(self, name) for name in ("df", "sse", "gcv", "cv", "reml")}
        if self._labels is None:
            return frames.frame([("lam", self.lam), *columns.items()])
        laid = {name: self._labels.along(own, self.lam.shape) for name, own in columns.items()}
        return frames.by_curve(self._labels, [("lam", self.lam)], self.lam.shape, **laid)

    def __repr__(self) -> str:
        return printable(
            f"Scan({len(self.lam)} values of λ from {self.lam.min():.3g} to {self.lam.max():.3g})"
        )


def _terms(case: Case, lams: Array) -> tuple[Array, Array, Array, Array]:
    df, sse, reml = exact_terms(case, lams)
    spare = case.n() - df
    for j in np.flatnonzero(spare < 0.05):  # differences have lost their digits here
        residuals, slack, _ = next(case.evidence.residuals(lams[None, [j]], case.curves))
        sse[:, j], spare[j] = (
            (residuals * case.problem.noise.weigh(residuals)).sum(axis=0),
            slack.sum(),
        )
    return (
        df * np.ones_like(sse),
        sse,
        case.n() * sse / np.where(spare > 0, spare, np.nan) ** 2,
        reml,
    )


def scan(t: Any, y: Any = None, L: Any = 2, lams: Any = None, **options: Any) -> Scan:
    """df, SSE, GCV, cross-validation and REML at each λ; by default at 81 that span its range.

    It takes the options of `smooth` that do not choose λ.
    """
    for name in {"lam", "df", "shape", "adaptive", "bounds"} & options.keys():
        raise DataError(
            "scan cannot take ", Option(f"{name}="), "; it runs along λ for one linear smoother"
        )
    request = prepare(t, y, L, **options)
    term, *others = request.model.terms
    if request.settings.parameters.size or others or term.shape or term.adaptive:
        raise DataError("scan takes one operator with no free parameters; see profile for those")
    with request.labels.naming_curves():
        request = settled(request)
        model, asked = request.model, replace(request.settings, open_noise=False)
        settings, _ = search(model, request.batches, asked)
        built = [
            one for group in request.groups for one in cases(model, settings, group, check=True)
        ]
    if lams is None:
        reach = np.array([case.problem.reach for case in built])
        lams = np.exp(np.linspace(reach.min() - 4, reach.max() + 4, 81))
    values = np.array(as_numbers(lams, "lams"), ndmin=1)
    if values.ndim != 1 or values.size == 0 or not (values >= 0).all():
        raise DataError("lams must be a list of numbers from 0 to inf")
    return Scan(built, values, None if settings.pooled else request.labels)
