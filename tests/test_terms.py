"""Unpenalized parts, and sums of terms."""

import numpy as np
import pytest
from oracle import (
    DenseFit,
    Kernel,
    KernelFit,
    ar1_weights,
    assert_close,
    assert_same_limits,
    assert_same_statistics,
    sample,
)

import lfda
from lfda import BSplineBasis, FourierBasis, smooth

T, Y = sample(18)
Y = Y + np.cos(20 * T)
AT = np.array([0.04, 0.33, 0.71, 0.98])
CUBIC, CYCLE = Kernel([0, 0]), Kernel([20j, -20j])
TERMS = {"trend": "D^2", "season": "D^2 + 400"}
WAVES = ["sin(20*t)", "cos(20*t)"]
SPLINES = BSplineBasis((0, 1), 9)
COVARIATES = np.random.default_rng(2).standard_normal((18, 2))


def waves(t, nu=0):
    return 20.0**nu * np.sin(20 * t[:, None] + np.pi / 2 * (nu + np.arange(2)))


@pytest.mark.parametrize("lam", [1e-9, 1e-3, np.inf])
def test_unpenalized_functions_match_the_oracle(lam):
    fit = smooth(T, Y, lam=lam, unpenalized=WAVES)
    oracle = KernelFit(T, Y, CUBIC, lam, columns=waves(T), free=waves)
    at = np.r_[AT, 1.4]
    assert_same_statistics(fit, oracle)
    assert_close(fit.unpenalized_coefficients, oracle.free_coefficients)
    for nu in (0, 1):
        assert_close(fit(at, nu), oracle(at, nu))
        assert_close(fit.components["penalized"](at, nu), oracle(at, nu, term=0))
        assert_close(
            fit.components["unpenalized"](at, nu), waves(at, nu) @ oracle.free_coefficients
        )
        assert_same_limits(fit, oracle, at, nu)


@pytest.mark.parametrize("basis", [None, SPLINES], ids=["exact", "splines"])
def test_covariates_follow_their_rows_and_are_no_part_of_the_curve(basis):
    t = np.r_[T[:-1], T[3]][::-1]
    fit = smooth(t, Y, lam=1e-3, unpenalized=COVARIATES, basis=basis)
    oracle = (
        DenseFit(t, Y, basis, basis.breaks, [0, 0, 1], 1e-3, columns=COVARIATES)
        if basis
        else KernelFit(t, Y, CUBIC, 1e-3, columns=COVARIATES)
    )
    assert_same_statistics(fit, oracle)
    assert_close(fit(AT), oracle(AT))
    assert_close(fit(t) + COVARIATES @ fit.unpenalized_coefficients, fit.fitted)
    assert_same_limits(fit, oracle, AT)


def test_a_missing_value_is_predicted_with_its_covariates():
    y = np.r_[np.nan, Y[1:]]
    fit = smooth(T, y, lam=1e-3, unpenalized=COVARIATES)
    oracle = KernelFit(T[1:], Y[1:], CUBIC, 1e-3, columns=COVARIATES[1:])
    assert_close(fit.fitted, oracle(T) + COVARIATES @ oracle.free_coefficients)
    assert_close(fit.smoother_matrix() @ np.nan_to_num(y), fit.fitted)


def test_the_integral_of_an_unpenalized_step_is_exact():
    fit = smooth(T, Y + (T > 0.4), unpenalized=["Heaviside(t - 0.4)"])
    (height,) = fit.unpenalized_coefficients
    assert_close(fit.integrate(0, 1), fit.components["penalized"].integrate(0, 1) + 0.6 * height)


def test_the_units_of_a_covariate_do_not_matter():
    scaled = smooth(T, Y, unpenalized=COVARIATES * [1e-12, 1e9] + [0, 1e12])
    assert_close(scaled.fitted, smooth(T, Y, unpenalized=COVARIATES).fitted, 1e-6)


@pytest.mark.parametrize("basis", [None, SPLINES], ids=["exact", "splines"])
@pytest.mark.parametrize(
    "unpenalized",
    [
        ["1", "t", *WAVES],
        [*WAVES, "2*sin(20*t) - t", "0"],
        FourierBasis((0, 1), 3, period=np.pi / 10),
    ],
    ids=["null space", "repeats", "basis"],
)
def test_overlap_changes_no_fit_and_components_still_add_up(unpenalized, basis):
    fit = smooth(T, Y, lam=1e-3, unpenalized=unpenalized, basis=basis)
    assert_same_statistics(fit, smooth(T, Y, lam=1e-3, unpenalized=WAVES, basis=basis))
    assert_close(sum(part(AT) for part in fit.components.values()), fit(AT))


def test_an_unpenalized_function_that_the_basis_holds_is_free_of_penalty():
    options = {"lam": 1e-3, "basis": SPLINES}
    fit = smooth(T, Y, unpenalized=["t^2"], **options)
    assert_close(
        fit.fitted,
        DenseFit(T, Y, SPLINES, SPLINES.breaks, [0, 0, 1], 1e-3, columns=T[:, None] ** 2).fitted,
    )
    assert_close(smooth(T, T**2, unpenalized=["t^2"], **options).fitted, T**2)


@pytest.mark.parametrize("lam", [0, "gcv", "reml"])
def test_a_coarse_basis_nested_in_the_fine_one_is_resolved(lam):
    t, y = sample(60)
    fine, coarse = BSplineBasis((0, 1), 15), BSplineBasis((0, 1), 6)
    fit = smooth(t, y, basis=fine, unpenalized=coarse, lam=lam)
    assert 6 - 1e-9 < fit.df < 15 + 1e-9
    assert_close(coarse(t).T @ fit.fitted, coarse(t).T @ y)


def test_a_periodic_curve_with_an_unpenalized_trend_over_many_periods():
    t = 5 * T
    fit = smooth(t, Y + t, lam=1e-3, period=1.3, unpenalized=["t"])
    oracle = KernelFit(
        t, Y + t, Kernel([0, 0], period=1.3), 1e-3, None, t[:, None], lambda s, nu: s[:, None]
    )
    assert_same_statistics(fit, oracle)
    assert_close(fit(9 * AT), oracle(9 * AT))
    assert_close(sum(part(9 * AT) for part in fit.components.values()), oracle(9 * AT))
    assert_same_limits(fit, oracle, 9 * AT)


@pytest.mark.parametrize(
    "lams", [(1e-3, 1e-5), (1e6, 1e-9), (1e-3, np.inf), (np.inf, 1e-4), (np.inf, np.inf), (0, 1)]
)
def test_a_sum_of_terms_matches_the_oracle(lams):
    w, at = np.linspace(1, 2, 18), np.r_[-0.2, AT, 1.3]
    fit = smooth(T, Y, TERMS, lam=dict(zip(TERMS, lams, strict=True)), w=w)
    oracle = KernelFit(T, Y, [CUBIC, CYCLE], lams, w)
    for name in ("fitted", "leverage", "df", "gcv", "cv"):
        assert_close(getattr(fit, name), getattr(oracle, name), 1e-8)
    for j, name in enumerate(TERMS):
        assert fit.lam[name] == lams[j]
        assert fit.penalty[name] == pytest.approx(oracle.term_penalty(j), rel=1e-7, abs=1e-12)
        for nu in range(3):
            expected = oracle(at, nu, j)
            assert fit.components[name](at, nu) == pytest.approx(expected, rel=1e-7, abs=1e-7)
    if min(lams):
        assert_same_limits(fit, oracle, at, 1)


@pytest.mark.parametrize(
    ("terms", "kernels"),
    [
        ({"a": "D^2", "b": "D^3 + 400*D"}, [CUBIC, Kernel([0, 20j, -20j])]),
        ({"a": "D^2", "b": "D^2"}, [CUBIC, CUBIC]),
        ({"a": "D", "b": "D^2 + 400", "c": "D^2"}, [Kernel([0]), CYCLE, CUBIC]),
    ],
    ids=["constant", "identical", "three terms"],
)
def test_terms_that_share_null_functions_give_the_oracles_sum(terms, kernels):
    lams = [1e-1, 1e-6, 1e-3][: len(terms)]
    fit = smooth(T, Y, terms, lam=dict(zip(terms, lams, strict=True)))
    oracle = KernelFit(T, Y, kernels, lams)
    assert_close(fit.df, oracle.df)
    assert_close(sum(part(AT) for part in fit.components.values()), oracle(AT))
    assert_close(list(fit.penalty.values()), [oracle.term_penalty(j) for j in range(len(terms))])
    assert_same_limits(fit, oracle, AT)


@pytest.mark.parametrize("criterion", ["gcv", "cv"])
def test_no_pair_of_lambdas_scores_better(criterion):
    t, y = sample(70, sd=0.1)
    y = y + (1 + np.sin(4 * t)) * np.cos(20 * t)
    grid = np.logspace(-6, 1, 8)
    fits = (smooth(t, y, TERMS, lam={"trend": a, "season": b}) for a in grid for b in grid)
    fit = smooth(t, y, TERMS, lam=criterion)
    assert getattr(fit, criterion) <= min(getattr(other, criterion) for other in fits) * 1.0001
    assert_close(smooth(t, y, TERMS, lam=fit.lam).fitted, fit.fitted)


def test_a_sum_with_covariates_and_correlated_errors_matches_the_oracle():
    lam = {"trend": 1e-1, "season": 1e-2}
    fit = smooth(T, Y, TERMS, lam=lam, noise="ar1", unpenalized=COVARIATES)
    W = ar1_weights(T, fit.correlation)
    oracle = KernelFit(T, Y, [CUBIC, CYCLE], list(lam.values()), W, COVARIATES)
    assert_close(fit.fitted, oracle.fitted)
    assert_same_limits(fit, oracle, AT)


def test_carbon_dioxide_splits_into_a_trend_and_a_season():
    data = lfda.datasets.load("mauna_loa_co2")
    fit = smooth(data.t, data.y, {"trend": 2, "season": "D^2 + (2*pi)^2"})
    season, trend = fit.components["season"](data.t), fit.components["trend"](data.t)
    assert abs(season.mean()) < 0.1
    assert 1.7 < season.std() < 2.3
    assert trend[-1] - trend[0] > 40
