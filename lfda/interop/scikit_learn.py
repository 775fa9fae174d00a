"""Smoothing as scikit-learn estimators."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np

from lfda.api import smooth
from lfda.bases.basis import Basis
from lfda.data.times import NUMBER, as_times, kind_of
from lfda.data.values import Array
from lfda.errors import DataError
from lfda.operators.operator import as_operator
from lfda.results.fit import Fit

try:
    from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
    from sklearn.utils.validation import (
        _check_feature_names_in,
        _check_sample_weight,
        check_is_fitted,
        validate_data,
    )
except ImportError as error:
    raise ImportError(
        "this needs scikit-learn 1.6 or later: pip install -U scikit-learn"
    ) from error


class SmoothingRegressor(RegressorMixin, BaseEstimator):
    """A smooth function of one column of X, plus a linear effect of each other column.

    Parameters
    ----------
    L, lam, df, period, basis, shape, noise, adaptive
        As in `lfda.smooth`.
    time
        The column that is t: its position or, in a data frame, its name. It may hold dates.

    Attributes
    ----------
    fit_
        The `lfda.Fit`, with λ, bands and derivatives.
    coef_
        The effects of the other columns, in their order; with a row for each of several targets.
    """

    def __init__(
        self,
        L: Any = 2,
        *,
        lam: Any = "auto",
        df: float | None = None,
        period: Any = None,
        basis: Basis | None = None,
        shape: str | None = None,
        noise: str | None = "auto",
        adaptive: bool = False,
        time: int | str = 0,
    ) -> None:
        self.L, self.lam, self.df, self.period, self.basis = L, lam, df, period, basis
        self.shape, self.noise, self.adaptive, self.time = shape, noise, adaptive, time

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = X
        X, y = validate_data(
            self, _in_days(X), y, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        w = None if sample_weight is None else _check_sample_weight(sample_weight, X)
        t, others = self._split(X, given)
        options = self.get_params(deep=False)
        del options["time"]
        self.fit_ = smooth(t, y, w=w, unpenalized=others if others.size else None, **options)
        effects = self.fit_.unpenalized_coefficients
        self.coef_ = (np.zeros((0, *y.shape[1:])) if effects is None else effects).T
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        t, others = self._split(validate_data(self, _in_days(X), reset=False), X)
        return np.asarray(self.fit_(t) + others @ self.coef_.T)

    def _split(self, X: Array, given: Any) -> tuple[Any, Array]:
        """The times are taken as they were given, so that dates and large integers stay so."""
        names, count = list(getattr(self, "feature_names_in_", ())), X.shape[1]
        column = names.index(self.time) if self.time in names else self.time
        if not (isinstance(column, Integral) and -count <= int(column) < count):
            raise DataError(f"time={self.time!r} is not one of the {count} columns of X")
        columns = _columns(given)
        times = columns[int(column)] if columns else X[:, int(column)]
        return times, np.delete(X, int(column), axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class CurveSmoother(TransformerMixin, BaseEstimator):
    """Smooths each row of X as a curve. NaN is a missing value.

    `fit` learns one λ, and any free parameters of L, from the training curves; `transform` holds
    them fixed, so that a curve's result does not depend on the curves that come with it.
    A curve with fewer values than the order of L cannot be smoothed: it gives NaN, with a warning.

    Parameters
    ----------
    L, lam, df, w, period, basis, shape
        As in `lfda.smooth`.
    t
        The time of each column; 0, 1, 2, … unless given.
    nu, at
        The derivative to give, and the times at which to give it; `t` unless given.
    output
        "values", or "coefficients" for those in `basis`.

    Attributes
    ----------
    lam_, operator_
        What was learned.
    """

    def __init__(
        self,
        L: Any = 2,
        *,
        t: Any = None,
        lam: Any = "auto",
        df: float | None = None,
        w: Any = None,
        period: Any = None,
        basis: Basis | None = None,
        shape: str | None = None,
        nu: int = 0,
        at: Any = None,
        output: str = "values",
    ) -> None:
        self.L, self.t, self.lam, self.df, self.w, self.period = L, t, lam, df, w, period
        self.basis, self.shape, self.nu, self.at, self.output = basis, shape, nu, at, output

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.output not in ("values", "coefficients"):
            raise DataError(f'output must be "values" or "coefficients", not {self.output!r}')
        if self.output == "coefficients" and (self.basis is None or self.nu or self.at is not None):
            raise DataError('output="coefficients" needs a basis, and takes neither nu nor at')
        X = validate_data(self, X, ensure_all_finite="allow-nan")
        fit = self._smooth(X[self._long_enough(X)], self.L, lam=self.lam, df=self.df, pooled=True)
        self.operator_ = fit.operator
        if isinstance(fit.lam, dict):
            self.lam_: Any = {name: float(lams[0]) for name, lams in fit.lam.items()}
        else:
            self.lam_ = float(fit.lam[0])
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, ensure_all_finite="allow-nan", reset=False)
        rows = self._long_enough(X)
        result = np.full((len(X), self._new_width() or X.shape[1]), np.nan)
        if rows.any():
            fit = self._smooth(X[rows], self.operator_, lam=self.lam_)
            times = (
                fit.samples.clock.outward(fit.samples.t) if self.at is None else np.ravel(self.at)
            )
            result[rows] = fit(times, self.nu) if self.output == "values" else fit.coefficients
        return result

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The columns keep their names, unless the output has other columns."""
        check_is_fitted(self)
        names, width = _check_feature_names_in(self, input_features), self._new_width()
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{j}" for j in range(width)], object) if width else names

    def _new_width(self) -> int | None:
        if self.output == "coefficients" and self.basis:
            return self.basis.size
        return None if self.at is None else np.size(self.at)

    def _long_enough(self, X: Array) -> Any:
        terms = self.L.values() if isinstance(self.L, Mapping) else [self.L]
        order = max((as_operator(term).order for term in terms), default=0)
        if X.shape[1] < order:
            raise DataError(f"L has order {order}, and X has only {X.shape[1]} feature(s)")
        rows = np.isfinite(X).sum(axis=1) >= order
        if not rows.all():
            warnings.warn(
                f"{(~rows).sum()} curves, from row {rows.argmin()} on, have fewer than {order} "
                "values and cannot be smoothed",
                stacklevel=3,
            )
        return rows

    def _smooth(self, X: Array, L: Any, **options: Any) -> Fit:
        t = np.arange(X.shape[1]) if self.t is None else self.t
        return smooth(
            t,
            X,
            L,
            w=self.w,
            period=self.period,
            basis=self.basis,
            shape=self.shape,
            axis=1,
            **options,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _columns(X: Any) -> list[Any]:
    """Of a pandas or polars frame, or of an array of dates; otherwise none."""
    if hasattr(X, "iloc"):
        return [X.iloc[:, j] for j in range(X.shape[1])] if X.ndim == 2 else []
    if isinstance(X, np.ndarray):
        return list(X.T) if X.dtype.kind in "Mm" and X.ndim == 2 else []
    return list(X.get_columns()) if hasattr(X, "get_columns") else []


def _in_days(X: Any) -> Any:
    """Dates as `smooth` counts them; scikit-learn would refuse them, or count in another unit."""
    days = {j: as_times(one) for j, one in enumerate(_columns(X)) if kind_of(one[:1]) != NUMBER}
    if not days or isinstance(X, np.ndarray):
        return as_times(X) if days else X
    if not hasattr(X, "iloc"):
        return X.with_columns(**{X.columns[j]: values for j, values in days.items()})
    X = X.copy(deep=False)
    for j, values in days.items():
        X.isetitem(j, values)
    return X
