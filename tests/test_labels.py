"""Labelled data, dates and long tables."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skfda
import xarray as xr
from oracle import assert_close, sample

import lfda
from lfda import DataError, smooth

DAYS = np.arange(40.0) * 3
Y = sample(40, 3)[1]
DATES = pd.date_range("2021-03-01", periods=40, freq="3D", name="day")
PLAIN = {"lam": 50.0}


def test_a_series_comes_back_with_its_index_and_name():
    series = pd.Series(Y[:, 0], DATES, name="level").iloc[::-1]
    fit, plain = smooth(series), smooth(DAYS[::-1], Y[::-1, 0])
    for name in ("fitted", "residuals", "leverage"):
        expected = pd.Series(getattr(plain, name), series.index, name="level")
        pd.testing.assert_series_equal(getattr(fit, name), expected)
    assert_close(fit.lam, plain.lam, 1e-6)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_frame_comes_back_with_statistics_by_name(axis):
    frame = pd.DataFrame(Y, DAYS, ["c", "a", "b"])
    fit, plain = smooth(frame.T if axis else frame, axis=axis), smooth(DAYS, Y)
    expected = pd.DataFrame(plain.fitted, frame.index, frame.columns)
    pd.testing.assert_frame_equal(fit.fitted, expected.T if axis else expected)
    pd.testing.assert_series_equal(fit.df, pd.Series(plain.df, frame.columns))
    assert fit.names == ["c", "a", "b"]


@pytest.mark.parametrize("dtype", ["Float64", "Int64", object])
def test_pandas_own_missing_values_are_missing(dtype):
    y = np.round(100 * Y)
    frame = pd.DataFrame(y).astype(dtype)
    frame.iloc[4, 1], y[4, 1] = pd.NA, np.nan
    assert_close(smooth(DAYS, frame).fitted, smooth(DAYS, y).fitted)
    assert_close(smooth(DAYS, frame[1]).fitted, smooth(DAYS, y[:, 1]).fitted)


def test_a_data_array_keeps_its_coordinates_and_names_its_time_axis():
    coords = {"site": ["x", "y", "z"], "day": DATES, "height": ("site", [1, 2, 3])}
    array = xr.DataArray(Y.T, coords, ("site", "day"), "level", {"units": "m"})
    plain = smooth(DAYS, Y)
    for fit in (smooth("day", array), smooth(array["day"], array), smooth(array, axis=1)):
        xr.testing.assert_allclose(fit.fitted, array.copy(data=plain.fitted.T), atol=1e-6)
        assert fit.fitted.attrs == {"units": "m"}
        assert_close(fit.df.sel(site="y"), plain.df[1], 1e-6)
    with pytest.raises(DataError, match="day"):
        smooth("time", array)


def test_polars_columns_and_frames_are_arrays():
    y = Y.copy()
    y[5, 0] = np.nan
    frame = pl.DataFrame(y).fill_nan(None)
    dates = pl.Series(DATES.to_numpy()).cast(pl.Date)
    assert_close(smooth(dates, frame, **PLAIN).fitted, smooth(DAYS, y, **PLAIN).fitted)
    assert_close(smooth(dates, frame[:, 0], **PLAIN).fitted, smooth(DAYS, y[:, 0], **PLAIN).fitted)


@pytest.mark.parametrize(
    "dates",
    [
        DATES,
        DATES.to_series(),
        DATES.to_numpy().astype("datetime64[D]"),
        DATES.to_numpy().astype("datetime64[ns]"),
        list(DATES.date),
        list(DATES.to_pydatetime()),
        list(DATES),
        DATES.to_period("D"),
        DATES - DATES[0],
        DATES.tz_localize("UTC").tz_convert("America/Toronto"),
        DATES.tz_localize("UTC").tz_convert("Europe/Paris").to_series(),
        list(DATES.tz_localize("UTC").tz_convert("Europe/Paris").to_pydatetime()),
        pl.Series(DATES.to_numpy()).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Oslo"),
    ],
    ids=lambda dates: type(dates).__name__,
)
def test_dates_count_in_days(dates):
    fit, plain = smooth(dates, Y[:, 0], **PLAIN), smooth(DAYS, Y[:, 0], **PLAIN)
    first, last = next(iter(dates)), list(dates)[-1]
    assert_close(fit(dates, 1), plain(DAYS, 1))
    assert_close(fit(last), plain(DAYS[-1]))
    assert_close(fit.integrate(first, last), plain.integrate(0, DAYS[-1]))
    assert_close(fit.band(dates).se, plain.band(DAYS).se)
    assert_close(fit.interval(lfda.at(last)).se, plain.band(DAYS[-1]).se)


def test_one_instant_in_two_zones_is_one_time():
    fit = smooth(DATES.tz_localize("Asia/Tokyo"), Y[:, 0])
    instant = pd.Timestamp("2021-04-02 09:00", tz="Asia/Tokyo")
    assert fit(instant) == fit(instant.tz_convert("America/Lima"))


@pytest.mark.parametrize(
    "period", [dt.timedelta(50), pd.Timedelta("50D"), np.timedelta64(1200, "h")]
)
def test_a_period_may_be_a_duration(period):
    fit = smooth(DATES, Y, period=period, **PLAIN)
    assert_close(fit.fitted, smooth(DAYS, Y, period=50, **PLAIN).fitted)


def test_a_basis_may_span_dates():
    fit = smooth(DATES, Y, basis=lfda.BSplineBasis((DATES[0], DATES[-1]), 9), **PLAIN)
    assert_close(fit.fitted, smooth(DAYS, Y, basis=lfda.BSplineBasis((0, 117), 9), **PLAIN).fitted)


def test_times_a_millisecond_apart_keep_their_spacing():
    stamps = pd.date_range("2024-01-01", periods=40, freq="ms")
    assert_close(smooth(stamps, Y, df=8).fitted, smooth(DAYS, Y, df=8).fitted, 1e-4)


def test_a_missing_date_is_refused_with_its_index():
    with pytest.raises(DataError, match="17"):
        smooth(DATES.where(np.arange(40) != 17), Y)


def long_table():
    """Two curves share their times, and the other two have their own."""
    curves = {"d": sample(20), "b": sample(31, seed=1), "a": sample(12, seed=2, span=(0.2, 0.8))}
    curves["c"] = curves["d"][0], sample(20, seed=3)[1]
    frames = [pd.DataFrame({"who": who, "t": t, "y": y}) for who, (t, y) in curves.items()]
    table = pd.concat(frames, ignore_index=True).sample(frac=1, random_state=0)
    table["w"], table["z"] = np.random.default_rng(0).uniform(1, 2, (2, len(table)))
    table.loc[25, "y"] = np.nan
    return table


@pytest.mark.parametrize(
    "options",
    [
        lambda rows: {},
        lambda rows: {"w": rows.w},
        lambda rows: {"unpenalized": rows.z},
        lambda rows: {"unpenalized": ["exp(3*t)"]},
        lambda rows: {"basis": lfda.BSplineBasis((0, 1), 9), "df": 5},
        lambda rows: {"period": 0.9, "lam": "gcv"},
        lambda rows: {"noise": "ar1"},
        lambda rows: {"forcing": "10*t", "folds": 3},
        lambda rows: {"shape": "decreasing", "lam": 1e-3},
        lambda rows: {"L": {"a": 2, "b": "D^2 + 400"}, "lam": 1e-2},
    ],
    ids=["plain", "w", "covariate", "free", "basis", "period", "ar1", "forcing", "shape", "sum"],
)
def test_each_curve_of_a_long_table_gets_what_it_would_get_alone(options):
    table, at = long_table(), np.array([0.3, 0.7])
    fit = pickle.loads(pickle.dumps(smooth(table.t, table.y, group=table.who, **options(table))))
    assert fit.fitted.index.equals(table.index)
    assert sorted(fit.names) == list("abcd")
    for j, who in enumerate(fit.names):
        rows = table[table.who == who]
        alone = smooth(rows.t, rows.y, **options(rows))
        assert_close(fit.fitted[rows.index], alone.fitted, 1e-5)
        assert_close(fit.leverage[rows.index], alone.leverage, 1e-5)
        assert_close(fit.df[who], alone.df, 1e-5)
        assert_close(fit(at).iloc[:, j], alone(at), 1e-5)
        band = fit.band(at, kind="sampling", cov=table.z)
        assert_close(band.se.iloc[:, j], alone.band(at, kind="sampling", cov=rows.z).se, 1e-5)


@pytest.mark.parametrize("options", [{}, {"forcing": "mean"}, {"noise": "by_time"}], ids=str)
def test_a_pooled_long_table_is_the_wide_one(options):
    long = smooth(np.repeat(DAYS, 3), Y.ravel(), group=[0, 1, 2] * 40, pooled=True, **options)
    assert_close(long.fitted, smooth(DAYS, Y, pooled=True, **options).fitted.ravel(), 1e-6)


def test_a_row_with_no_group_is_refused():
    table = long_table()
    with pytest.raises(DataError, match="group"):
        smooth(table.t, table.y, group=table.who.where(table.index != 3))


def test_each_curve_can_be_given_its_own_lambda():
    t, y = sample(16, 3)
    chosen = smooth(t, y)
    assert len(set(chosen.lam)) == 3
    assert_close(smooth(t, y, lam=chosen.lam).fitted, chosen.fitted)


def test_an_fdatagrid_brings_its_own_times():
    t, y = sample(16, 3)
    assert_close(smooth(skfda.FDataGrid(y.T, t)).fitted, smooth(t, y).fitted.T)


@pytest.mark.parametrize(
    "options",
    [{}, {"lam": 1e-3}, {"unpenalized": ["exp(3*t)"]}, {"shape": "decreasing"}, {"L": "D^2 + w^2"}],
    ids=str,
)
def test_values_and_limits_at_a_curves_own_rows_are_those_at_all_times(options):
    table = long_table()
    fit = smooth(table.t, table.y, group=table.who, **options)
    own = range(len(table)), [fit.names.index(who) for who in table.who]
    assert_close(fit.at_rows(1), fit(table.t, 1).to_numpy()[own], 1e-8)
    assert_close(fit.band_at_rows().se, fit.band().se.to_numpy()[own], 1e-7)
