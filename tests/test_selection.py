"""Choosing λ."""

import numpy as np
import pytest
import scipy
from oracle import assert_close, sample
from sklearn.model_selection import KFold, TimeSeriesSplit

import lfda
from lfda import DataError, smooth

LAMS = np.logspace(-13, 3, 641)


def dense_criteria(t, y, lams):
    """GCV, REML and GCV's support for D², from the eigenvalues of the kernel on the contrasts."""
    Z = scipy.linalg.null_space(np.vander(t, 2).T)
    values, vectors = np.linalg.eigh(Z.T @ (np.abs(t[:, None] - t) ** 3 / 12) @ Z)
    z, kept = vectors.T @ Z.T @ y, lams[:, None] / (lams[:, None] + np.maximum(values, 0))
    free = len(z)
    return {
        "gcv": len(t) * kept**2 @ z**2 / kept.sum(axis=1) ** 2,
        "reml": free * (np.log(2 * np.pi * kept @ z**2 / free) + 1) - np.log(kept).sum(axis=1),
        "support": kept.sum(axis=1) ** 2 / (kept**2).sum(axis=1) / (free / 3),
    }


def two_scales(seed):
    """A slow and a faint fast wave, for which the criteria have two minima."""
    rng = np.random.default_rng(seed)
    t = np.linspace(0, 1, 90)
    return t, np.sin(5 * t) + rng.uniform(0.1, 0.4) * np.sin(70 * t) + rng.normal(0, 0.2, 90)


def test_scan_matches_the_dense_criteria():
    t, y = sample(30)
    scan, expected = lfda.scan(t, y, lams=LAMS[::20]), dense_criteria(t, y, LAMS[::20])
    np.testing.assert_allclose(scan.gcv, expected["gcv"], 1e-6)
    np.testing.assert_allclose(scan.reml, expected["reml"], atol=1e-6)


def test_the_default_scan_spans_the_range_of_df():
    scan = lfda.scan(*sample(30))
    assert scan.df[0] > 29
    assert scan.df[-1] < 2.1
    assert np.isfinite([scan.sse, scan.gcv, scan.cv, scan.reml]).all()


@pytest.mark.parametrize("criterion", ["gcv", "reml"])
def test_the_search_finds_the_better_of_two_minima(criterion):
    for seed in range(150):
        t, y = two_scales(seed)
        lam = min(max(smooth(t, y, lam=criterion).lam, 1e-20), 1e20)
        scores = dense_criteria(t, y, np.r_[lam, LAMS])[criterion]
        assert scores[0] <= scores[1:].min() + 1e-5 * abs(scores[0]), seed


def test_leaving_one_out_finds_the_better_of_two_minima():
    t, y = two_scales(0)[0], np.transpose([two_scales(seed)[1] for seed in range(40)])
    best = lfda.scan(t, y, lams=LAMS[::2]).cv.min(axis=0)
    assert np.max(smooth(t, y, lam="cv").cv / best) < 1 + 1e-5


def test_gcv_passes_over_its_false_minimum_near_interpolation():
    traps = 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        t = np.sort(rng.uniform(size=50))
        y = np.sin(6 * t) + rng.normal(0, 0.2, 50)
        dense = dense_criteria(t, y, LAMS)
        if dense["support"][dense["gcv"].argmin()] < 0.7:
            traps += 1
            assert smooth(t, y, lam="gcv").df < 30, seed
        assert smooth(t, y).df < 15, seed
    assert traps > 3


def test_auto_is_reml_on_ordinary_data():
    t, y = sample(60)
    fit = smooth(t, y)
    assert fit.criterion == "reml"
    assert_close(fit.lam, smooth(t, y, lam="reml").lam, 1e-6)


def test_auto_keeps_a_fast_clean_signal_that_reml_takes_for_noise():
    t = np.linspace(0, 1, 40)
    y = np.sin(60 * t) + np.random.default_rng(0).normal(0, 0.05, 40)
    assert np.std(smooth(t, y).fitted - np.sin(60 * t)) < 0.08


@pytest.mark.parametrize("criterion", ["auto", "gcv", "reml", "cv"])
def test_data_without_noise_are_followed_closely(criterion):
    t = sample(40)[0]
    assert_close(smooth(t, np.sin(6 * t), 3, lam=criterion).fitted, np.sin(6 * t), 1e-4)


def fold_error(t, y, w, splits, lam, **options):
    return sum(
        w[held] @ (y[held] - smooth(t[kept], y[kept], w=w[kept], lam=lam, **options)(t[held])) ** 2
        for kept, held in splits
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"basis": lfda.BSplineBasis((0, 1), 12)}, {"period": 1.05}, {"forcing": "30*t"}],
    ids=["exact", "splines", "periodic", "forced"],
)
@pytest.mark.parametrize("kind", ["count", "split", "shuffled", "forward"])
def test_folds_minimise_the_error_of_refitting(kind, options):
    (t, y), w, rows = sample(36), np.linspace(1, 2, 36), np.arange(36)
    if kind == "count":
        folds, splits = 3, [(rows % 3 != k, rows % 3 == k) for k in range(3)]
    elif kind == "split":
        t, y = t[::-1], y[::-1]
        folds = splits = [(rows[rows % 4 > 0], rows[::4])]
    else:
        folds = KFold(3, shuffle=True, random_state=0) if kind == "shuffled" else TimeSeriesSplit(3)
        splits = list(folds.split(t))
    fit = smooth(t, y, w=w, lam="cv", folds=folds, **options)
    others = [*np.logspace(-7, 1, 9), fit.lam * 1.1, fit.lam / 1.1]
    best = min(fold_error(t, y, w, splits, lam, **options) for lam in others)
    assert fold_error(t, y, w, splits, fit.lam, **options) <= best * (1 + 1e-6)


def test_as_many_folds_as_points_leave_one_out():
    t, y = sample()
    assert_close(smooth(t, y, lam="cv", folds=24).df, smooth(t, y, lam="cv").df, 1e-4)


def test_folds_index_the_callers_rows_when_values_are_missing():
    t, y = sample(36)
    rows, gappy = np.arange(36), np.where(np.arange(36) < 4, np.nan, y)
    fit = smooth(t, gappy, lam="cv", folds=[(rows[rows % 3 > 0], rows[::3])])
    split = [(np.flatnonzero(rows[4:] % 3 > 0), np.flatnonzero(rows[4:] % 3 == 0))]
    assert_close(fit.df, smooth(t[4:], y[4:], lam="cv", folds=split).df, 1e-5)


@pytest.mark.parametrize("folds", [[([0, 1, 2], [2, 3])], [([0], [1])], [([0, 1], [99])], 99, "a"])
def test_unusable_folds_are_refused(folds):
    with pytest.raises(DataError, match="fold"):
        smooth(*sample(), lam="cv", folds=folds)


@pytest.mark.parametrize("criterion", ["gcv", "reml", "cv"])
def test_pooling_sums_the_criteria_of_curves_with_different_gaps(criterion):
    t, y = sample(30, 4)
    y[:6, 1] = y[10:14, 2] = np.nan
    fit = smooth(t, y, lam=criterion, pooled=True)
    lams = np.r_[fit.lam[0], np.logspace(-6, 0, 100)]
    total = sum(getattr(lfda.scan(t, curve, lams=lams), criterion) for curve in y.T)
    assert len(set(fit.lam)) == 1
    assert total[0] <= total[1:].min() + 1e-6 * abs(total[0])


def test_the_temperatures_get_a_sensible_df_by_default_and_too_many_by_gcv():
    data = lfda.datasets.load("canadian_temperature")
    options = {"L": lfda.harmonic(365), "period": 365}
    fit, by_gcv = smooth(data.t, data.y, **options), smooth(data.t, data.y, lam="gcv", **options)
    assert 3 < fit.df.min() < fit.df.max() < 16
    assert by_gcv.df.min() > 185
    plain = smooth(data.t, data.y, lam="reml", noise=None, **options)
    assert (plain.df[0], by_gcv.df[0]) == pytest.approx((16, 263), rel=0.06)
    assert fit.correlation.min() > 0.2


def test_melanoma_df_along_lambda():
    data = lfda.datasets.load("melanoma")
    scan = lfda.scan(data.t, data.y, "D^4 + 0.65^2*D^2", [1, 1e2, 1e4, 1e6])
    assert scan.df == pytest.approx([15.084, 10.202, 5.208, 4.028], abs=6e-4)


@pytest.mark.parametrize("criterion", ["reml", "cv"])
@pytest.mark.parametrize(
    ("L", "n"), [(4, 12), (6, 12), ("D^3 + 36*D", 12), (4, 60), ("D^2 + 3600", 60), (1, 60)]
)
def test_the_search_is_global_on_random_times_for_other_operators(L, n, criterion):
    rng = np.random.default_rng(n)
    t = np.sort(rng.uniform(size=n))
    y = np.sin(6 * t)[:, None] + 0.2 * rng.standard_normal((n, 40))
    lams = np.r_[smooth(t, y, L, lam=criterion).lam, np.logspace(-32, 4, 400)]
    scores = getattr(lfda.scan(t, y, L, lams), criterion)
    chosen = np.diag(scores)
    assert np.max((chosen - scores.min(axis=0)) / np.abs(chosen)) < 1e-4
