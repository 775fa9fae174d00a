"""Principal components of curves, which are themselves penalized by L (Silverman 1996)."""

from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from lfda.data import frames
from lfda.data.labels import Labels
from lfda.data.values import Array, as_count, as_derivative_order, library
from lfda.errors import DataError, Option
from lfda.estimation.population.eigenmodes import Modes
from lfda.model.terms import Term
from lfda.operators.operator import Operator
from lfda.results import summands
from lfda.results.curves import Curve
from lfda.results.fit import Fit
from lfda.results.views import Points
from lfda.spelling import printable

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_BREAKS, _FOLDS, _CELLS = 160, 5, 4_000_000
_NO_VARIANCE = 1e-22


@dataclass(frozen=True, repr=False)
class PCA(frames.Tabular):
    """Orthonormal functions, along which curves vary most about their `mean`. `values` holds the
    variance along each, and `share` that as a part of the whole."""

    operator: Operator
    lam: float
    values: Array
    share: Array
    mean: Curve
    labels: Labels
    modes: Modes
    coefficients: Array
    table: Array
    """The scores, with a row for each curve."""

    @property
    def names(self) -> list[str]:
        return [f"PC{j + 1}" for j in range(len(self.values))]

    def functions(self, t: Any, nu: int = 0) -> Any:
        """D^nu of each component, along a last axis."""
        times = self.labels.samples.clock.read(t)
        table = self.modes(times.ravel(), as_derivative_order(nu)) @ self.coefficients
        if times.ndim != 1:
            return table.reshape(*times.shape, len(self.values))
        return self._labelled(self.mean.labels.along(0 * times[:, None], times.shape, t), table)

    @property
    def scores(self) -> Any:
        """∫(x − mean)φ for each curve x, with the components φ along a last axis."""
        return self._labelled(self.labels.per_curve(np.zeros(len(self.table))), self.table)

    def _labelled(self, like: Any, table: Array) -> Any:
        values = table.reshape(*np.shape(like), len(self.values)).copy()
        if library(like) == "xarray":
            return like.expand_dims(component=self.names, axis=-1).copy(data=values)
        if library(like) == "pandas":
            from pandas import DataFrame

            return DataFrame(values, like.index, self.names)
        return values

    def to_frame(self, t: Any = None, nu: int = 0) -> "DataFrame":
        """A row of scores for each curve or, given times, a row of the components for each."""
        if t is None:
            return frames.of_curves(self.labels, zip(self.names, self.table.T, strict=True))
        columns = np.asarray(self.functions(t, nu)).reshape(-1, len(self.values)).T
        return frames.by_time(self.mean.labels, t, **dict(zip(self.names, columns, strict=True)))

    def _caption(self) -> str:
        shares = ", ".join(f"{share:.1%}" for share in self.share)
        return f"Principal components of {len(self.table)} curves: {shares} of the variance"

    def __repr__(self) -> str:
        return printable(f"{self._caption()}\nPenalized by {self.operator:.6}, λ = {self.lam:.4g}")


def pca(fit: Curve, count: int = 2, L: Any = None, lam: Any = "auto") -> PCA:
    """The first `count` principal components of a fit's curves, or of their derivatives. Those of a
    population come from its covariance, so its subjects may have few points.

    Each maximises the variance of ∫xφ over ∫φ² + λ∫(Lφ)². L is the fit's own unless it is given.
    ``lam="auto"`` is the λ whose components best rebuild curves that were left out; it is 0 for a
    population, whose covariance L has smoothed already.

    >>> from lfda import datasets, harmonic, smooth
    >>> data = datasets.load("canadian_temperature")
    >>> pca(smooth(data.t, data.y, harmonic(365), lam=1e4, period=365), 3).share.round(3).tolist()
    [0.888, 0.085, 0.019]
    """
    if not isinstance(fit, Curve):
        raise DataError("pca takes the result of smooth or population; fit the curves first")
    if len(fit) < 2:
        raise DataError("principal components need at least 2 curves")
    automatic, count = isinstance(lam, str) and lam == "auto", as_count(count, "count")
    if not (automatic or (isinstance(lam, Real) and float(lam) >= 0)):
        raise DataError(Option("lam"), f' must be "auto" or a number from 0 up, not {lam!r:.60}')
    term = Term(_own_operator(fit) if L is None else L, period=fit.period)
    term.check_regular({}, domain := fit.domain(one_period=True))
    model = fit.summands[0].population
    if model and term == model.terms[0]:
        modes = model.population.columns.modes
    else:
        modes = Modes.at(term, domain, fit.samples.t, _MOST_BREAKS)
    (t, weights), mean = modes.rule, fit.mean()
    projection = (modes(t, 0) * weights[:, None]).T
    curves, squares = _departures(fit, mean, t, weights, projection)
    values, spare = summands.between_subjects(fit.summands, t), np.isfinite(squares).sum() - 1
    if values is None:
        root = curves[:, np.isfinite(squares)] / np.sqrt(spare or 1)
        total = np.nansum(squares) / (spare or 1)
    else:
        root, total = projection @ values, (weights @ values**2).sum()
    if count > (most := min(modes.size, spare)):
        raise DataError(Option("count"), f" may be at most {most} for these {len(fit)} curves")
    if total <= _NO_VARIANCE * (
        weights @ np.asarray(summands.values(mean.summands, Points(t))) ** 2
    ):
        raise DataError("these curves are all the same, so they have no principal components")
    if automatic:
        lam = _by_folds(root, modes.roughness, count) if values is None else 0
    lam = float(lam)
    axes = _leading(root @ root.T, modes.roughness, lam, count)
    table = modes(t, 0) @ axes
    axes = axes * np.sign(table[np.abs(table).argmax(axis=0), range(count)])
    variances = ((axes.T @ root) ** 2).sum(axis=1)
    scores = curves.T @ axes
    return PCA(
        term.operator, lam, variances, variances / total, mean, fit.labels, modes, axes, scores
    )


def _departures(
    fit: Curve, mean: Curve, t: Array, weights: Array, projection: Array
) -> tuple[Array, Array]:
    """Of each curve from the mean: its coefficients, and the integral of its square."""
    found: Any = 0
    blocks = 1 if fit.samples.lazy else len(t) * len(fit) // _CELLS + 1
    for own in np.array_split(np.arange(len(t)), min(blocks, len(t))):
        table, centre = (summands.values(one.summands, Points(t[own])) for one in (fit, mean))
        table = table - centre
        found = found + np.concatenate([projection[:, own] @ table, weights[None, own] @ table**2])
    found = np.asarray(found)
    return found[:-1], found[-1]


def _leading(covariance: Array, roughness: Array, lam: float, count: int) -> Array:
    """Silverman's components, each then made orthogonal to those before it."""
    shrunk = 1 / np.sqrt(1 + min(lam, 1e12 / roughness[roughness > 0][0]) * roughness)
    axes = np.linalg.eigh(covariance * shrunk * shrunk[:, None])[1][:, : -count - 1 : -1]
    return np.asarray(np.linalg.qr(axes * shrunk[:, None]).Q)


def _by_folds(root: Array, roughness: Array, count: int) -> float:
    """A larger λ must gain something, so that smooth curves keep their plain components."""
    bent = roughness[roughness > 0]
    lams = np.append(0, np.geomspace(1 / bent[len(bent) // 2], 1 / bent[0], 9))
    errors, covariance = np.zeros(len(lams)), root @ root.T
    for held in (root[:, fold::_FOLDS] for fold in range(_FOLDS)):
        own = held @ held.T
        for j, lam in enumerate(lams):
            axes = _leading(covariance - own, roughness, lam, count)
            errors[j] += np.trace(own) - np.sum(axes * (own @ axes))
    return float(lams[np.argmax(errors <= 1.01 * errors.min() + 1e-12 * np.trace(covariance))])


def _own_operator(fit: Curve) -> Any:
    terms = fit.summands[0].model.terms
    own = fit.operator if isinstance(fit, Fit) else terms[0].operator
    return own if len(terms) == 1 and isinstance(own, Operator) and not own.parameters else 2
