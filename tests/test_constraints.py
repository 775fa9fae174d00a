"""Exact conditions, and observations that are averages."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from oracle import ar1_weights, assert_close, gauss, sample
from scipy import interpolate, linalg

import lfda
from lfda import DataError, at, averages, integral, smooth

T, Y = sample(15)
EDGES = np.array([0, 0.1, 0.15, 0.3, 0.42, 0.5, 0.7, 0.8, 0.93, 1])
MEANS = np.cos(5 * EDGES[1:]) + np.arange(9) % 2 / 3
AT = np.array([0.0, 0.21, 0.5, 0.777, 1.0])
OPERATORS = ["D", "D^2", "D^3 + 30*D", "(D + 2)*(D + 5)", "(1 + t)*D^2 + D"]


class Dense:
    """The minimiser among splines so rich that they hold it to rounding, by dense algebra."""

    def __init__(self, L, breaks, periodic=False):
        self.m = (L := lfda.Operator(L)).order
        self.breaks = np.union1d(breaks, [0, 1])
        knots = np.repeat(self.breaks, 9)
        knots = np.r_[[0] * self.m, knots, [1] * self.m]
        count = len(knots) - 9 - self.m
        self.spline = interpolate.BSpline(knots, np.eye(count), 8 + self.m)
        x, w = gauss(self.breaks)
        self.rough = np.sqrt(w)[:, None] * sum(
            b[:, None] * self.spline(x, k) for k, b in enumerate(L.numeric()(x).T)
        )
        self.closure = [self.spline(0, k) - self.spline(1, k) for k in range(self.m * periodic)]

    def row(self, functional):
        return sum(
            e.weight
            * (
                self.spline(e.start, e.nu)
                if e.end is None
                else self.spline.integrate(e.start, e.end)
            )
            for e in functional.terms
        )

    def fit(self, X, y, lam, constraints=(), W=None):
        """The curve, its df, its penalty, and its sampling variance at `AT`."""
        A = np.reshape([*self.closure, *(self.row(f) for f, _ in constraints)], (-1, X.shape[1]))
        A, values = (
            A / (sizes := np.abs(A).max(axis=1))[:, None],
            [0] * len(self.closure) + [v for _, v in constraints],
        )
        start, Z = (
            np.linalg.pinv(A) @ (values / sizes),
            linalg.null_space(A) if len(A) else np.eye(X.shape[1]),
        )
        U = np.eye(len(y)) if W is None else np.linalg.cholesky(W).T
        stacked = np.r_[U @ X, np.sqrt(lam) * self.rough]
        Q, R = np.linalg.qr(stacked @ Z)
        inverse = Z @ np.linalg.solve(R, Q.T)
        c = start + inverse @ (np.r_[U @ y, 0 * self.rough[:, 0]] - stacked @ start)
        weights = inverse[:, : len(y)]
        curve = lambda t, nu=0: self.spline(t, nu) @ c  # noqa: E731
        return (
            curve,
            np.trace(U @ X @ weights),
            np.sum((self.rough @ c) ** 2),
            ((self.spline(AT) @ weights) ** 2).sum(1),
        )


def assert_same(fit, dense):
    curve, df, penalty, variance = dense
    assert_close(fit(AT), curve(AT), 1e-7)
    assert fit.df == pytest.approx(df, abs=1e-6)
    assert fit.penalty == pytest.approx(penalty, rel=1e-5)
    assert_close(fit.band(AT, kind="sampling").se ** 2, fit.sigma**2 * variance, 1e-6)


SETS = {
    "ends": [(at(0), 0.5), (at(1), -1)],
    "more than the null space": [(at(0), 0), (at(0.3), 1), (at(0.6), 0), (at(T[11]), 1)],
    "area": [(integral(0, 1), 1), (integral(0.3, 0.6) - at(1), 0)],
    "linked": [(at(0) - 2 * at(1) + at(0.3), 0.2)],
}


@pytest.mark.parametrize("L", OPERATORS)
@pytest.mark.parametrize("name", SETS)
def test_constraints_agree_with_the_dense_minimiser(L, name):
    dense = Dense(L, [*T, 0.3, 0.6])
    for lam in (1e-2**dense.m, 1):
        fit = smooth(T, Y, L, lam=lam, noise=None, constraints=SETS[name])
        assert_same(fit, dense.fit(dense.spline(T), Y, lam, SETS[name]))


@pytest.mark.parametrize("L", OPERATORS)
@pytest.mark.parametrize("rows", [range(9), [0, 1, 1, 3, 4, 7, 8]], ids=["all", "gaps and copies"])
def test_averages_agree_with_the_dense_minimiser(L, rows):
    dense, starts, ends = Dense(L, EDGES), EDGES[:-1][rows], EDGES[1:][rows]
    X = np.array([dense.row(integral(a, b)) / (b - a) for a, b in zip(starts, ends, strict=True)])
    y = MEANS[: len(X)]
    for lam, constraints in ((1e-2**dense.m, []), (1, [(at(0.5), 2)])):
        fit = smooth(averages(starts, ends), y, L, lam=lam, noise=None, constraints=constraints)
        assert_same(fit, dense.fit(X, y, lam, constraints))


def test_with_a_period_and_with_correlated_errors():
    dense, constraints = (
        Dense(2 * lfda.D**2, [*T, *EDGES], periodic=True),
        [(integral(0, 1), 0.3), (at(0.5, 1), 0)],
    )
    fit = smooth(T, Y, "2*D^2", lam=1e-4, noise=None, period=1, constraints=constraints)
    assert_same(fit, dense.fit(dense.spline(T), Y, 1e-4, constraints))
    X = np.array([dense.row(integral(a, b)) / (b - a) for a, b in pairwise(EDGES)])
    spans = averages(EDGES[:-1], EDGES[1:])
    assert_same(
        smooth(spans, MEANS, "2*D^2", lam=1e-4, noise=None, period=1), dense.fit(X, MEANS, 1e-4)
    )
    dense.closure, fit = [], smooth(T, Y, "2*D^2", lam=1e-2, noise="ar1", constraints=constraints)
    assert_same(
        fit, dense.fit(dense.spline(T), Y, 1e-2, constraints, ar1_weights(T, fit.correlation))
    )


def test_end_slopes_give_scipys_clamped_spline():
    fit = smooth(T, Y, lam=0, constraints=[(at(T[0], 1), 2), (at(T[-1], 1), -1)])
    spline, x = (
        interpolate.CubicSpline(T, Y, bc_type=((1, 2), (1, -1))),
        np.linspace(T[0], T[-1], 99),
    )
    for nu in range(3):
        assert_close(fit(x, nu), spline(x, nu), 1e-9)


@pytest.mark.parametrize("L", [1, 2, 4, "harmonic(365)"])
def test_interpolation_keeps_each_months_mean(L):
    months = pd.interval_range(pd.Timestamp("2020"), periods=36, freq="MS", closed="left")
    y = pd.Series(np.random.default_rng(0).normal(10, 3, 36), months)
    fit = smooth(y, L=L, lam=0)
    assert_close([fit.integrate(one.left, one.right) / one.length.days for one in months], y, 1e-9)
    pd.testing.assert_series_equal(fit.fitted, y, rtol=1e-9)


def test_a_missing_mean_is_fitted_as_a_mean_and_a_basis_or_a_shape_takes_averages():
    y, spans = np.where(np.arange(9) == 5, np.nan, MEANS), averages(EDGES[:-1], EDGES[1:])
    for options in (
        {},
        {"basis": lfda.BSplineBasis((0, 1), 7)},
        {"shape": "decreasing"},
        {"unpenalized": "step(t - 0.2)"},
    ):
        fit = smooth(spans, y, lam=1e-4, **options)
        assert_close(
            fit.fitted,
            [fit.integrate(a, b) / (b - a) for a, b in pairwise(EDGES)],
            1e-8,
        )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lam": np.inf},
        {"lam": "gcv"},
        {"L": "D^2 + k^2"},
        {"L": "x'' + x = 3*step(t - 0.4)"},
        {"L": {"trend": 2, "cycle": "D^2 + 40"}},
        {"shape": "concave"},
        {"loss": "robust"},
        {"unpenalized": np.cos(40 * np.linspace(0, 1, 60))},
    ],
    ids=lambda options: str(options)[:30],
)
def test_constraints_hold_with_no_doubt_under_other_options(options):
    t, y = sample(60, 2)
    constraints = [(at(0), 0), (at(1, 1), -3), (integral(0, 1), 0.3)]
    fit = smooth(t, y, constraints=constraints, **options)
    for functional, value in constraints:
        found = fit.interval(functional)
        np.testing.assert_allclose(found.estimate, value, atol=1e-7)
        assert (found.se < 1e-3).all()
    assert (fit.band(0.5).se > 1e-3).all() or options == {"lam": np.inf}


def test_constraints_count_towards_the_null_space():
    fit = smooth([1.0], [3.0], 3, constraints=[(at(0), 0), (at(0, 1), 1)])
    assert_close(fit([2.0]), [10])
    assert fit.df == 1


def test_the_default_gains_from_true_constraints_and_covers():
    t, rng = np.linspace(0, 1, 40), np.random.default_rng(0)
    truth = np.sin(np.pi * t)[:, None]
    y = truth + rng.normal(0, 0.3, (40, 60))
    fit = smooth(t, y, constraints=[(at(0), 0), (at(1), 0), (integral(0, 1), 2 / np.pi)])
    assert np.std(fit.fitted - truth) < 0.6 * np.std(smooth(t, y).fitted - truth)
    band = fit.band(t[1:-1])
    assert np.mean((band.lower < truth[1:-1]) & (truth[1:-1] < band.upper)) > 0.92


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"constraints": [(at(0), 0), (at(1), 5), (2 * at(0), 1)]},
            r"2\*x\(0\) = 1 contradicts x\(0\) = 0$",
        ),
        (
            {"constraints": [(integral(0, 1), 1), (integral(0, 0.5), 1), (integral(0.5, 1), 1)]},
            r"contradicts integral\(0, 1\) = 1 and",
        ),
        ({"constraints": [(at(0), 0), (at(1), 1)], "period": 1}, "contradicts"),
        ({"constraints": [(at(0, 2), 0)]}, "below the order"),
        ({"constraints": [at(0)]}, "pairs"),
        ({"constraints": [(at(0), 1), (at(1), 0)], "shape": "increasing"}, "no increasing curve"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(DataError, match=message):
        smooth(T, Y, **options)


def test_a_repeated_constraint_counts_once_and_bad_intervals_are_refused():
    once, twice = (smooth(T, Y, constraints=[(at(0), 1)] * count) for count in (1, 2))
    assert_close(once.fitted, twice.fitted)
    with pytest.raises(DataError, match="overlaps"):
        smooth(averages(T, T + 0.5), Y)
    with pytest.raises(DataError, match="does not end after"):
        smooth(averages(T, T), Y)


@pytest.mark.parametrize("order", [2, 4])
@pytest.mark.parametrize("gap", [1e-16, 1e-12, 1e-8, 1e-6, 1e-4])
def test_a_condition_just_before_a_datum_is_nearly_one_at_it(order, gap):
    t, y = sample(300)

    def found(time):
        held = [(integral(time, 0.9), 0.1), (at(time), 2), (at(1, 1), 0)]
        fit = smooth(t, y, order, lam=10.0 ** (-2 * order), noise=None, constraints=held)
        assert_close([fit.integrate(time, 0.9), fit(time), fit(1, 1)], [0.1, 2, 0], 1e-9)
        return fit(AT), fit.band(AT).se, fit.band(AT, kind="sampling").se

    for own, other in zip(found(t[100] - gap), found(t[100]), strict=True):
        assert_close(own, other, 1e-4 + 50 * gap)
