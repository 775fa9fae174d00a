"""What residuals say about the errors."""

import numpy as np
import scipy

from lfda.samples import Array


def lag_one_correlation(standardized: Array) -> Array:
    """Of each column, in order of time."""
    squares = (standardized**2).sum(axis=0)
    return np.asarray(
        (standardized[1:] * standardized[:-1]).sum(axis=0) / np.where(squares > 0, squares, 1)
    )


def error_covariance(residuals: Array, slack: Array, t: Array) -> Array:
    """Σe from many curves' residuals (columns), given the matrix I − S.

    Residuals lack the smooth part of the errors, which is the very part that limits depend on.
    It is restored from AR(1) errors whose residuals would look like these.
    """
    observed = np.cov(residuals)
    gaps = np.diff(t)
    lags = np.abs(t[:, None] - t) / np.median(gaps[gaps > 0]) + 0.5 * (t[:, None] == t) * (
        1 - np.eye(len(t))
    )

    def modelled(correlation: float) -> tuple[Array, Array]:
        pattern = correlation**lags
        variances = np.diag(observed)
        for _ in range(3):
            errors = pattern * np.sqrt(np.outer(variances, variances))
            left = slack @ errors @ slack.T
            variances = variances * np.diag(observed) / np.maximum(np.diag(left), 1e-300)
        return errors, left

    def excess(correlation: float) -> float:
        left = modelled(correlation)[1]
        return float(
            np.trace(left, 1) / np.trace(left) - np.trace(observed, 1) / np.trace(observed)
        )

    if excess(0) >= 0 or excess(0.95) <= 0:
        correlation = 0.0 if excess(0) >= 0 else 0.95
    else:
        correlation = scipy.optimize.brentq(excess, 0, 0.95, xtol=0.01)
    errors, left = modelled(correlation)
    values, vectors = np.linalg.eigh(observed + errors - left)
    estimate = (vectors * np.maximum(values, 1e-3 * np.diag(errors).min())) @ vectors.T
    return np.asarray((estimate + estimate.T) / 2)
