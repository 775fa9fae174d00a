"""Curves too short to fit, rows given twice, and huge weights."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import assert_close, sample

import lfda
from lfda import DataError, smooth

T, Y = sample(30, 3)
SPOILED = pd.DataFrame(
    {"empty": np.nan, "a": Y[:, 0], "one": np.r_[1, [np.nan] * 29], "b": Y[:, 1]}, T
)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pooled": True},
        {"df": 5},
        {"lam": [1, 1e-3, 1, 1e-2]},
        {"folds": 3},
        {"noise": "ar1"},
        {"L": "D^2 + w^2"},
        {"L": "D^2 + w^2", "pooled": True},
        {"L": {"a": 2, "b": "D^2 + 400"}, "lam": 1e-2},
        {"basis": lfda.BSplineBasis((0, 1), 8)},
        {"shape": "decreasing", "lam": 1e-3},
        {"forcing": "mean"},
    ],
    ids=str,
)
def test_short_curves_are_nan_and_spare_the_rest(options):
    with pytest.warns(UserWarning, match="curves 'empty', 'one' have"):
        fit = smooth(SPOILED, **options)
    options = options | {"lam": [1e-3, 1e-2]} if np.ndim(options.get("lam")) else options
    rest = smooth(SPOILED[["a", "b"]], **options)
    for read in (
        lambda f: f.fitted,
        lambda f: f.leverage,
        lambda f: f([0.3, 0.6]),
        lambda f: f.df,
        lambda f: f.band().upper,
    ):
        values = np.asarray(read(fit))
        assert np.isnan(values[..., ::2]).all()
        assert_close(values[..., 1::2], read(rest), 1e-6)
    assert "2 more curves have too few data" in fit.summary()
    assert fit.n.tolist() == [0, 30, 0, 30]


@pytest.mark.filterwarnings("ignore:curves? .* NaN")
def test_short_curves_in_long_tables_scans_plots_and_chunks():
    fit = smooth([0.5, *T], [1, *Y[:, 0]], group=["lone"] + ["a"] * 30)
    assert np.isnan(fit.fitted[0])
    assert_close(fit.fitted[1:], smooth(T, Y[:, 0]).fitted)
    assert np.isnan(lfda.scan(SPOILED).gcv).all(axis=0).tolist() == [True, False] * 2
    assert (
        np.isnan(smooth(SPOILED, lam=1).smoother_matrix()).all(axis=(1, 2)).tolist()
        == [True, False] * 2
    )
    assert lfda.plot(smooth(SPOILED)).lines
    plt.close("all")
    for pooled in False, True:
        lazy = smooth(T, xr.DataArray(SPOILED.to_numpy()).chunk(dim_1=1), pooled=pooled)
        np.testing.assert_allclose(lazy.fitted, smooth(SPOILED, pooled=pooled).fitted)


def test_it_is_an_error_if_no_curve_can_be_fitted():
    with pytest.raises(DataError, match="at least 2 distinct times"):
        smooth(SPOILED[["one", "empty"]])


@pytest.mark.parametrize("lam", ["auto", "gcv", "cv"])
def test_rows_given_twice_count_once(lam):
    once, twice = smooth(T, Y, lam=lam), smooth(np.tile(T, 2), np.tile(Y, (2, 1)), lam=lam)
    assert_close(twice.fitted, np.tile(once.fitted, (2, 1)), 1e-6)
    assert_close(twice.band(T).se, once.band(T).se, 1e-4)
    assert_close(smooth(np.tile(T, 2), np.tile(Y, (2, 1)), lam=twice.lam).fitted, twice.fitted)


def test_copies_are_found_curve_by_curve_and_replicates_are_kept():
    t, y = np.r_[T, T[:9]], np.r_[Y, Y[:9] + np.array([0, 0.1, 0])]
    y[2, 2] = np.nan
    fit = smooth(t, y)
    assert fit.n.tolist() == [30, 39, 30]
    assert_close(smooth(t.repeat(3), y.ravel(), group=[0, 1, 2] * 39).df, fit.df, 1e-6)
    assert_close(smooth(t, xr.DataArray(y).chunk(dim_1=2)).df, fit.df, 1e-6)
    assert fit.df[0] == pytest.approx(smooth(T, Y[:, 0], w=1 + (T[9] > T)).df)


@pytest.mark.parametrize("options", [{}, {"lam": "gcv"}, {"L": "D^2 + w^2"}], ids=str)
@pytest.mark.parametrize("huge", [1e14, 1e20, 1e200])
def test_a_huge_weight_only_pins_its_point(huge, options):
    large, fit = (smooth(T, Y[:, 0], w=np.where(T[12] == T, w, 1), **options) for w in (1e8, huge))
    assert_close(fit.fitted, large.fitted, 1e-3)
    assert fit.sigma == pytest.approx(large.sigma, 1e-3)
