"""Populations against dense mixed models, on real data, and through each interface."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.interpolate import BSpline

import lfda
from lfda import DataError, population, smooth
from lfda.estimation.population.mixed import Likelihood
from lfda.estimation.population.sampled import Sample
from lfda.estimation.population.variation import Family
from lfda.model.request import Request
from lfda.results.populations import PopulationFit

AT = np.array([0.1, 0.45, 0.9])


def subjects(count, points=4, seed=0, sd=0.2):
    """A long table, and the true curves as a function of t."""
    rng = np.random.default_rng(seed)
    t, group = rng.random(count * points), np.arange(count).repeat(points)
    level, wave = rng.standard_normal((2, count))

    def truth(t):
        return np.sin(5 * t) + level + 0.7 * wave * np.cos(3 * t)

    y = truth(t.reshape(count, points).T).T.ravel() + sd * rng.standard_normal(len(t))
    return t, y, group, truth


def wide(count=12, seed=0):
    t, rng = np.linspace(0, 1, 15), np.random.default_rng(seed)
    y = subjects(count)[3](t[:, None]) + 0.1 * rng.standard_normal((15, count))
    return t, np.where(rng.random(y.shape) < 0.5, np.nan, y)


def covered(band, truth):
    return np.mean((band.lower <= truth) & (truth <= band.upper))


@pytest.fixture(scope="module")
def small():
    """With weights, a covariate, and a subject of one point."""
    t, y, group, _ = subjects(10)
    t, y, group, rng = t[3:], y[3:], group[3:], np.random.default_rng(1)
    w, dose = 0.5 + rng.random(37), rng.random(37)
    fit = population(t, y + 2 * dose, group=group, w=w, unpenalized=dose, lam=1e-3)
    own = fit.model.population
    known = replace(fit.model, learned=replace(own, doubts=0 * own.doubts))
    fit = PopulationFit.predicting(Request(fit.labels, known, fit.asked), known)
    V = fit.covariance(t) * (group[:, None] == group) + np.diag(fit.sigma**2 / w)
    return fit, t, y + 2 * dose, group, dose, V


def test_a_small_population_agrees_with_a_dense_mixed_model(small):
    fit, t, y, group, dose, V = small
    basis = fit.model.population.columns.modes.span.basis
    splines = BSpline(basis.knots, np.eye(basis.size), basis.degree)
    nodes, weights = np.polynomial.legendre.leggauss(6)
    halves = np.diff(basis.breaks)[:, None] / 2
    bends = splines((basis.breaks[:-1, None] + halves * (nodes + 1)).ravel(), 2)
    R = np.pad((bends.T * (halves * weights).ravel()) @ bends, (0, 1))
    X, H = np.c_[splines(t), dose], np.c_[splines(AT), np.zeros(3)]
    C = np.linalg.inv(X.T @ np.linalg.solve(V, X) + 1e-3 * R / fit.sigma**2)
    m = C @ X.T @ np.linalg.solve(V, y)
    mean, band = fit.mean().band(AT), fit.band(AT)
    np.testing.assert_allclose([mean.estimate, mean.se**2], [H @ m, np.diag(H @ C @ H.T)], 1e-7)
    np.testing.assert_allclose(
        [fit.effects.estimate, fit.effects.se**2], [m[-1:], C[-1, -1:]], 1e-7
    )
    for j in range(10):
        cross = fit.covariance(AT, t) * (group == j)
        gain = np.linalg.solve(V, cross.T).T
        left = H - gain @ X
        errors = fit.covariance(AT) - gain @ cross.T + left @ C @ left.T
        np.testing.assert_allclose(band.estimate[:, j], H @ m + gain @ (y - X @ m), 1e-7)
        np.testing.assert_allclose(band.se[:, j] ** 2, np.diag(errors), 1e-7)
    inverse = np.linalg.inv(V)
    slack = fit.sigma**2 / fit.weights[:, None] * (inverse - inverse @ X @ C @ X.T @ inverse)
    np.testing.assert_allclose(fit.residuals, slack @ y, atol=1e-7)
    np.testing.assert_allclose(fit.leverage, 1 - np.diag(slack), 1e-7)


def test_the_mean_is_near_that_of_a_model_without_splines(small):
    fit, t, y, _, dose, V = small

    def kernel(s):
        low, high = np.minimum(s[:, None], t), np.maximum(s[:, None], t)
        return fit.sigma**2 / 1e-3 * low**2 * (3 * high - low) / 6

    T = np.c_[t**0, t, dose]
    system = np.block([[V + kernel(t), T], [T.T, np.zeros((3, 3))]])
    found = np.linalg.solve(system, np.r_[y, 0, 0, 0])
    expected = np.c_[kernel(AT), AT**0, AT, 0 * AT] @ found
    np.testing.assert_allclose(fit.mean()(AT), expected, atol=1e-3)


@pytest.mark.parametrize("variance", [None, 0.05])
def test_the_search_has_the_true_gradient(variance):
    t, y, group, _ = subjects(15)
    fit = population(t, y, group=group)
    columns = fit.model.population.columns
    family, rows = Family(columns.modes, 1.0, None), [columns.rows(p.observed) for p in fit.parts]
    point = family.prior[0] + 0.3 * np.random.default_rng(0).standard_normal(len(family.prior[0]))

    def at(point):
        return Likelihood.at(rows, 60, family.root(point), family.mean_penalty(point), variance)

    steps = 1e-4 * np.eye(len(point))
    expected = [(at(point + step).value - at(point - step).value) / 2e-4 for step in steps]
    np.testing.assert_allclose(at(point).slopes(*family.changes(point))[0], expected, atol=1e-4)


def four_heights(seed):
    data = lfda.datasets.load("berkeley_girls")
    kept = np.random.default_rng(seed).random(data.y.shape).argsort(axis=0) < 4
    return data.t, np.where(kept, data.y, np.nan), data.y, ~kept


def test_four_heights_predict_the_other_27():
    found = []
    for t, y, whole, held in map(four_heights, range(6)):
        band = population(t, y).band(kind="prediction")
        inside = (band.lower < whole) & (whole < band.upper)
        found.append([np.sqrt(np.mean((band.estimate - whole)[held] ** 2)), inside[held].mean()])
    error, cover = np.mean(found, axis=0)
    assert error < 1.9
    assert 0.92 < cover < 0.98


def test_shrinking_toward_the_mean_has_honest_limits_on_four_heights():
    t, y, whole, held = four_heights(0)
    band = smooth(t, y, forcing="mean", pooled=True).band()
    assert ((band.lower < whole) & (whole < band.upper))[held].mean() > 0.9


def test_curves_inherit_the_error_of_the_mean_only_where_their_own_data_leave_it():
    t, y = wide()
    line, through = (smooth(t, y, forcing="mean", lam=lam, noise=None) for lam in (np.inf, 1e-12))
    seen, mean = ~np.isnan(y[:, 0]), line.model.mean.part.population
    errors = mean.sigma * mean.columns(t, 0) @ mean.mean.root
    left = errors - np.vander(t, 2) @ np.linalg.lstsq(np.vander(t[seen], 2), errors[seen])[0]
    own = smooth(t, y - line.model.mean(t, 0), lam=np.inf, noise=None).band().se[:, 0]
    np.testing.assert_allclose(line.band().se[:, 0] ** 2, own**2 + (left**2).sum(axis=1), 1e-6)
    np.testing.assert_allclose(through.band().se[seen, 0], through.sigma[0], 1e-3)


@pytest.mark.parametrize("fitter", [population, lambda *a, **k: smooth(*a, **k, forcing="mean")])
def test_concentrations_stay_sane_across_the_night(fitter):
    data = lfda.datasets.load("theophylline")
    values = fitter(data.t, data.y, group=data.group)(np.linspace(12, 24, 25))
    assert 0 < values.min() < values.max() < 7


@pytest.mark.parametrize("order", [2, 3, 4])
def test_the_growth_study_is_beaten_by_half(order):
    growth, ages = lfda.jolicoeur(1000, rng=0), np.arange(1, 18.1, 0.25)
    fit = population(growth.t, growth.y, order, w=growth.w)
    assert np.sqrt(np.mean((fit(ages, 2) - growth.truth(ages, 2)) ** 2)) < 0.287


def test_limits_cover_the_subjects_the_mean_and_an_effect():
    found = []
    for seed in range(25):
        t, y, group, truth = subjects(40, seed=seed)
        fit = population(t, y + group % 2, group=group, unpenalized=group % 2)
        curves, mean = covered(fit.band(AT), truth(AT[:, None])), fit.mean().band(AT)
        found.append([curves, covered(mean, np.sin(5 * AT)), covered(fit.effects, 1)])
    assert np.mean(found, axis=0).min() > 0.88
    assert 0.93 < np.mean(found, axis=0)[0] < 0.98


def test_a_new_subject_and_simultaneous_limits():
    t, y, group, truth = subjects(300)
    fit, grid = population(t, y, group=group), np.linspace(0.02, 0.98, 25)
    assert 0.93 < covered(fit.mean().band(t, kind="prediction"), y) < 0.97
    band = fit[:60].band(grid, simultaneous=True)
    true = truth(grid[:, None])[:, :60]
    assert ((band.lower < true) & (true < band.upper)).all(axis=0).mean() > 0.88
    assert (band.upper > fit[:60].band(grid).upper).all()


def test_wide_long_and_lazy_tables_agree():
    t, y = wide()
    rows, columns = np.nonzero(~np.isnan(y.T))[::-1]
    array = xr.DataArray(y, {"t": t}, ("t", "subject"))
    expected = population(t, y).band(AT)
    for fit in (
        population(t[rows], y[rows, columns], group=columns),
        population(pd.DataFrame(y, t)),
        population(array.chunk(subject=5)),
    ):
        np.testing.assert_allclose(fit.band(AT).lower, expected.lower, atol=1e-6)
        np.testing.assert_allclose(fit[3](AT), expected.estimate[:, 3], atol=1e-6)
    assert fit.fitted.chunks
    np.testing.assert_allclose(fit.mean()(AT), population(t, y).mean()(AT), atol=1e-6)


def test_units_and_offsets_do_not_matter():
    t, y, group, _ = subjects(20)
    plain = population(t, y, group=group).band(AT)
    moved = population(2000 + 50 * t, 1e3 + y / 100, group=group, w=np.full(80, 1e6))
    band = moved.band(2000 + 50 * AT)
    np.testing.assert_allclose(100 * (band.lower - 1e3), plain.lower, atol=1e-3)


def test_a_sample_gives_the_variances_and_all_subjects_the_mean():
    t, y, group, _ = subjects(2000)
    fit = population(t, y, group=group)
    batches = Request(fit.labels, fit.model, fit.asked).batches
    model = Sample(fit.model, batches, 2000, 8000, most=800).learned()
    thinned = PopulationFit.predicting(Request(fit.labels, model, fit.asked), model).mean().band(AT)
    np.testing.assert_allclose(thinned.estimate, fit.mean()(AT), atol=0.01)
    np.testing.assert_allclose(thinned.se, fit.mean().band(AT).se, 0.2)


def test_a_period_a_jump_and_a_redundant_covariate():
    t, y, group, truth = subjects(60, 6)
    cyclic = population(7 * t, np.sin(14 * np.pi * t) + y - np.sin(5 * t), group=group, period=1)
    np.testing.assert_allclose(cyclic(0.3, 1), cyclic(5.3, 1), atol=1e-9)
    jump = population(t, y + 2 * (t > 0.5), group=group, unpenalized="step(t - 0.5), t")
    assert jump.effects.lower[0] < 2 < jump.effects.upper[0] < 2.5
    assert jump.effects.estimate[1] == 0
    assert np.isnan(jump.effects.se[1])
    assert np.std(jump(0.6) - truth(0.6) - 2) < 0.15


@pytest.mark.parametrize("L", [1, 2, "D^2 + 25", "t*D^2 + D"])
def test_curves_without_noise_in_the_null_space_come_back(L):
    t, rng = np.linspace(1, 2, 9), np.random.default_rng(0)
    null = {1: [t**0], 2: [t**0, t], "D^2 + 25": [np.sin(5 * t), np.cos(5 * t)]}
    functions = np.transpose(null.get(L, [t**0, np.log(t)]))
    y = functions @ rng.standard_normal((functions.shape[1], 20))
    given = np.where(rng.random(y.shape).argsort(axis=0) < 4, y, np.nan)
    np.testing.assert_allclose(population(t, given, L).fitted, y, atol=1e-4)


def test_a_subject_less_the_mean_is_its_departure():
    t, y, group, _ = subjects(20)
    fit = population(t, y, group=group)
    np.testing.assert_allclose((fit[0] - fit.mean())(AT), fit(AT)[:, 0] - fit.mean()(AT))
    np.testing.assert_allclose(fit.derivative().mean()(AT), fit.mean()(AT, 1))
    np.testing.assert_allclose(fit[2].interval(lfda.at(0.45)).se, fit.band(AT).se[1, 2])
    assert fit[2].peak().height.estimate == pytest.approx(fit[2](np.sort(t)).max(), abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": None}, "at least 2 subjects"),
        ({"group": np.arange(40)}, "one point for each subject"),
        ({"L": "D^2 + k^2"}, "give a value for k"),
        ({"L": {"a": 2, "b": 1}}, "sum of terms"),
        ({"L": "x'' = t"}, "forcing"),
        ({"lam": "gcv"}, "one number"),
        ({"t": np.ones(40)}, "distinct times"),
    ],
)
def test_refusals(options, message):
    t, y, group, _ = subjects(10)
    with pytest.raises(DataError, match=message):
        population(**{"t": t, "y": y, "group": group} | options)


def test_a_fit_has_no_smoother_of_its_own():
    with pytest.raises(DataError, match="bear on one another"):
        population(*wide()).equivalent_kernel(0.5)


@pytest.mark.parametrize(("count", "visits"), [(30, 30), (300, 11)])
def test_one_large_component_keeps_its_variance_and_leaves_the_noise(count, visits):
    t, rng = np.linspace(0, 1, visits), np.random.default_rng(0)
    shape, sizes = np.exp(-2 * t) - np.exp(-30 * t), rng.normal(10, 3, count)
    fit = population(t, np.outer(shape, sizes) + rng.normal(0, 0.1, (visits, count)))
    assert fit.covariance(t[2], t[2]) == pytest.approx(shape[2] ** 2 * sizes.var(ddof=1), 0.15)
    assert covered(fit.band(), np.outer(shape, sizes)) > 0.9


def test_noise_at_three_common_visits_is_not_taken_for_rough_curves():
    t, rng = np.linspace(0, 1, 3), np.random.default_rng(0)
    fits = [population(t, rng.normal(rng.standard_normal(50), 0.5, (3, 50))) for _ in range(8)]
    assert np.mean([fit.sigma for fit in fits]) == pytest.approx(0.5, 0.1)


@pytest.mark.parametrize("power", [1, 6, 10])
def test_crowded_times_do_not_flatten_the_mean(power):
    rng, group = np.random.default_rng(0), np.arange(80).repeat(5)
    t = rng.random(400) ** power
    fit = population(t, rng.normal(np.sin(6 * t) + rng.normal(size=80)[group], 0.2), group=group)
    assert fit.mean()(0.25) - fit.mean()(0.75) == pytest.approx(1.97, abs=0.25)


def test_scipy_takes_the_curves_and_dask_gives_the_statistics():
    t, y = wide()
    fit = population(t, y)
    for convert in (lfda.interop.to_bspline, lfda.interop.to_ppoly):
        np.testing.assert_allclose(convert(fit)(AT), fit(AT), 1e-9)
    lazy = population(xr.DataArray(y, {"t": t}, ("t", "subject")).chunk(subject=5))
    np.testing.assert_allclose(lazy.statistics()["df"], fit.df, 1e-6)
