"""The dense matrices of a fit: its smoother, and the covariance of its errors."""

from collections.abc import Sequence

import numpy as np
import scipy

from lfda.data.samples import Samples
from lfda.data.values import MAX_DENSE_POINTS, Array
from lfda.errors import DataError
from lfda.estimation.parts import Part
from lfda.model.cases import predicted
from lfda.solvers.probes import Probe


def smoother_matrices(parts: Sequence[Part], samples: Samples) -> Array:
    n, first = len(samples.t), parts[0]
    common = sum(len(part.lams) for part in parts) == samples.count and (
        all(part is first or _same_smoother(part, first) for part in parts)
        and len({lam for part in parts for lam in part.lams}) == 1
    )
    if (
        samples.names is not None
        or n * n * (1 if common else samples.count) > 8 * MAX_DENSE_POINTS**2
    ):
        raise DataError(
            "S is too large, or the curves have different times; fit.leverage has its diagonal"
        )
    if common:
        return _smoother_matrix(first, first.lams[0], samples)
    S = np.full((samples.count, n, n), np.nan)
    for part in parts:
        for lam, curves in part.by_lam():
            S[part.observed.curves[curves]] = _smoother_matrix(part, lam, samples)
    return S.reshape(*samples.curve_shape, n, n)


def _same_smoother(part: Part, other: Part) -> bool:
    """Were they only cut apart to bound the size of a batch?"""
    designs = (
        (getattr(one.observed, name) for one in (part, other)) for name in ("rows", "weights")
    )
    plain = not (part.constrain or other.constrain) and part.model is other.model
    kinds = ("ratios", "parameters", "correlation", "adaptive")
    same = all(getattr(part.settings, kind) is getattr(other.settings, kind) for kind in kinds)
    return plain and same and all(np.array_equal(*pair) for pair in designs)


def _smoother_matrix(part: Part, lam: float, samples: Samples) -> Array:
    """Over all of the caller's rows: a missing one has a row of weights, and a zero column."""
    problem, rows, n = part.case().problem, part.observed.rows[:, 0], len(samples.t)
    smoother = part.constrained[1] if part.constrained else problem.at(lam)
    S, identity = np.zeros((n, n)), np.eye(len(rows))
    S[np.ix_(rows, rows)] = identity - part.noise.unweigh(smoother.residual_weights(identity))
    if len(rows) < n:
        skipped = samples.skipped(part.observed.curves[:1])
        if part.constrained:
            weights = smoother.influence(Probe.at(skipped.t, 0)).T
        else:
            units = problem.given(identity).solve(np.full(len(rows), lam))
            weights = predicted(units, units(skipped.t, 0), skipped)
        S[skipped.rows, rows] = weights
    return S


def error_covariance(parts: Sequence[Part], samples: Samples, residuals: Array) -> Array:
    n, observed = len(samples.t), parts[0].observed
    complete = samples.names is None and all(len(part.observed.y) == n for part in parts)
    if samples.count < 3 or not complete or samples.any_missing or n > MAX_DENSE_POINTS:
        raise DataError(
            f"Σe needs at least 3 curves at the same times, at most {MAX_DENSE_POINTS}, "
            "with no missing values"
        )
    lams, problem = np.sort(np.concatenate([part.lams for part in parts])), parts[0].case().problem
    slack = problem.noise.unweigh(problem.at(lams[len(lams) // 2]).residual_weights(np.eye(n)))
    rows = observed.rows[:, 0]
    back = np.argsort(rows)
    return _restored(np.asarray(residuals)[rows], slack, observed.t)[np.ix_(back, back)]


def _restored(residuals: Array, slack: Array, t: Array) -> Array:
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
