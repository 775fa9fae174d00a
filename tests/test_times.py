"""Times keep their meaning and their digits."""

import cftime
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from oracle import assert_close, sample

import lfda
from lfda import DataError, smooth
from lfda.interop import SmoothingRegressor, to_ppoly

STEPS, Y = np.arange(40), sample(40)[1]
DATES = pd.date_range("2024-01-01", periods=40)
ZONED, FINE = (
    DATES.tz_localize("Europe/Berlin"),
    pd.date_range("2024-01-01", periods=40, freq="10ns"),
)


@pytest.mark.parametrize(
    ("t", "step"),
    [
        (FINE, 1e-8 / 86_400),
        (list(FINE), 1e-8 / 86_400),
        (FINE.tz_localize("Asia/Tokyo"), 1e-8 / 86_400),
        (FINE - pd.Timestamp("1970-01-01"), 1e-8 / 86_400),
        (17 * 10**17 + 10 * STEPS, 10),
        (np.uint64(2**64 - 1000) + 10 * STEPS.astype(np.uint64), 10),
        (pd.Series(-17 * 10**17 + 10 * STEPS, dtype="Int64"), 10),
    ],
    ids=range(7),
)
def test_close_times_far_from_zero_keep_their_spacing(t, step):
    fit, plain = smooth(t, Y, df=8), smooth(STEPS, Y, df=8)
    first, last = t[3], t[30]
    assert_close(fit.fitted, plain.fitted, 1e-7)
    assert_close(np.asarray(fit), plain.fitted, 1e-7)
    assert_close(fit(t, 1) * step, plain(STEPS, 1), 1e-7)
    assert_close(fit.integrate(first, last) / step, plain.integrate(3, 30), 1e-7)
    assert_close(fit.interval(lfda.at(last)).se, plain.band(30).se, 1e-6)
    assert_close(fit(fit.band().t), plain.fitted, 1e-7)
    assert np.ptp(lfda.plot(fit).lines[0].get_ydata()) == pytest.approx(np.ptp(plain.fitted), 0.02)
    plt.close("all")
    with pytest.raises(DataError, match="subtract the first"):
        smooth(t, Y, forcing="t")
    with pytest.raises(DataError, match="subtract the first"):
        to_ppoly(fit)


@pytest.mark.parametrize(
    ("t", "asked", "words"),
    [
        (STEPS, DATES[3], "is a date"),
        (STEPS, pd.Timedelta(days=3), "is a duration"),
        (DATES, np.timedelta64(3, "D"), "is a duration"),
        (DATES - DATES[0], DATES[3], "is a date"),
        (DATES, ZONED[3], "time zone"),
        (ZONED, DATES[3], "time zone"),
        (DATES, cftime.DatetimeNoLeap(2024, 1, 4), "noleap"),
        (DATES, "20240104", "text"),
    ],
    ids=range(8),
)
def test_a_time_of_another_kind_is_refused(t, asked, words):
    fit = smooth(t, Y, lam=1)
    for call in (
        fit,
        fit.band,
        fit.applied,
        lambda at: fit.interval(lfda.at(at)),
        lambda at: fit.integrate(at, at),
    ):
        with pytest.raises(DataError, match=words):
            call(asked)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_is_no_time(dtype):
    with pytest.raises(DataError, match="20240101"):
        smooth(pd.Series(Y, pd.Index(DATES.strftime("%Y%m%d"), dtype)))


def test_a_duration_is_no_period_for_numbers():
    with pytest.raises(DataError, match="period is a duration"):
        smooth(STEPS, Y, period=pd.Timedelta(days=7))


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "standard"])
def test_model_calendars_count_their_own_days(calendar):
    days = xr.date_range("2000-02-01", periods=40, calendar=calendar, use_cftime=True)
    fit = smooth(xr.DataArray(Y, {"day": days}), lam=1)
    assert_close(fit(days[7]), smooth(STEPS, Y, lam=1)(7))


def test_xarray_takes_a_time_zone():
    assert_close(
        smooth(xr.DataArray(Y, {"time": ZONED}), lam=1)(ZONED[7]), smooth(STEPS, Y, lam=1)(7)
    )


def test_a_year_is_its_mean_length():
    assert lfda.harmonic(np.timedelta64(1, "Y")) == lfda.harmonic(365.2425)
    assert smooth(DATES, Y, period=np.timedelta64(1, "M"), lam=1).period == 365.2425 / 12


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame({"day": DATES.to_numpy(), "z": Y**2}),
        pl.DataFrame({"day": DATES.date.tolist(), "z": Y**2}),
        pd.DataFrame({"day": DATES.date, "z": Y**2}),
        pd.DataFrame({"day": FINE, "z": Y**2}),
    ],
    ids=range(4),
)
def test_the_regressor_reads_dates_from_any_frame(table):
    expected = smooth(STEPS, Y, df=8, unpenalized=Y**2).fitted
    assert_close(SmoothingRegressor(df=8).fit(table, Y).predict(table), expected, 1e-7)
