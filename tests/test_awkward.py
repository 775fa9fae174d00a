"""Inputs on which smoothers are known to go wrong."""

import io

import numpy as np
import pytest
from oracle import assert_close, assert_same_statistics

import lfda
from lfda import BSplineBasis, DataError, OperatorError, smooth

X = np.linspace(0, 1, 50)
Y = np.sin(6 * X) + np.random.default_rng(0).normal(0, 0.2, 50)
LINE = np.polyval(np.polyfit(X, Y, 1), X)
CRITERIA = ["auto", "gcv", "reml", "cv"]


def changed(values, index, value):
    values = np.array(values, float)
    values[index] = value
    return values


def test_a_tie_is_the_averaged_point_but_still_counts_twice():
    tied = smooth([0, 1, 1, 2, 3, 4], [0, 1, 3, 2, 1, 0], lam=0.3)
    merged = smooth([0, 1, 2, 3, 4], [0, 2, 2, 1, 0], lam=0.3, w=[1, 2, 1, 1, 1])
    assert_close(tied(4 * X), merged(4 * X))
    assert_close(tied.gcv, 6 * (merged.sse + 2) / (6 - merged.df) ** 2)
    assert_close(tied.sigma**2, (merged.sse + 2) / (6 - merged.df))


@pytest.mark.parametrize("order", [np.arange(50)[::-1], np.random.default_rng(1).permutation(50)])
def test_reversed_or_shuffled_times_give_the_same_curve_in_the_callers_order(order):
    assert_close(smooth(X[order], Y[order]).fitted, smooth(X, Y).fitted[order])


@pytest.mark.parametrize("lam", CRITERIA)
def test_three_points_give_a_symmetric_fit_with_their_mean(lam):
    fit = smooth([0, 1, 2], [0, 1, 0], lam=lam)
    assert fit.fitted.sum() == pytest.approx(1)
    assert fit.fitted[0] == pytest.approx(fit.fitted[2], abs=1e-12)
    assert "df" in fit.summary()


@pytest.mark.parametrize("lam", [*CRITERIA, 0, 1, np.inf])
def test_two_points_give_their_line(lam):
    fit = smooth([0, 1], [1, 3], lam=lam)
    assert (fit(2), fit.df) == pytest.approx((5, 2))
    assert "df" in fit.summary()


def test_one_distinct_time_is_refused_with_the_number_needed():
    with pytest.raises(DataError, match=r"\b2\b"):
        smooth([1, 1, 1], [0, 1, 2])


@pytest.mark.parametrize("df", [1, 60])
def test_an_unreachable_df_is_refused_with_the_range(df):
    with pytest.raises(DataError, match=r"\b2\b.*\b50\b"):
        smooth(X, Y, df=df)


@pytest.mark.parametrize("df", [2, 2.0001, 49.999, 50])
def test_df_reaches_both_ends_of_its_range(df):
    assert smooth(X, Y, df=df).df == pytest.approx(df, abs=1e-6)


@pytest.mark.parametrize("m", [2, 4])
@pytest.mark.parametrize("lam", CRITERIA)
@pytest.mark.parametrize(
    ("t", "scale", "level"),
    [
        (X / 1000, 1, 0),
        (X * 1e6, 1, 0),
        (1.7e9 + 49 * 3600 * X, 1, 0),
        (1.7e18 + 49 * 3.6e12 * X, 1, 0),
        (X, 1e12, 0),
        (X, 1e-12, 0),
        (X, 1e100, 0),
        (X, 1e-100, 0),
        (X, 1, 1e6),
    ],
    ids=["t/1e3", "t*1e6", "seconds", "ns", "y*1e12", "y/1e12", "y*1e100", "y/1e100", "y+1e6"],
)
def test_units_change_neither_curve_nor_df(t, scale, level, lam, m):
    fit, plain = smooth(t, Y * scale + level, m, lam=lam), smooth(X, Y, m, lam=lam)
    assert_close((fit.fitted - level) / scale, plain.fitted, 1e-5)
    assert_close(fit.df, plain.df, 1e-5)


def test_lambda_zero_interpolates_and_infinity_gives_least_squares():
    through, line = smooth(X, Y, lam=0), smooth(X, Y, lam=np.inf)
    assert_close(through.fitted, Y, 1e-12)
    assert_close(line.fitted, LINE, 1e-12)
    assert (through.df, through.sse, line.df) == (50, 0, 2)
    assert line.penalty == pytest.approx(0, abs=1e-30)


def test_huge_lambdas_come_ever_closer_to_the_line():
    fits = [smooth(X, Y, lam=lam) for lam in (1e10, 1e12, 1e30)]
    errors = [np.abs(fit.fitted - LINE).max() for fit in fits]
    assert 1e-10 > errors[0] > errors[1] > errors[2]
    assert [fit.df for fit in fits] == pytest.approx([2, 2, 2], abs=1e-9)


@pytest.mark.parametrize(
    "given",
    [
        {"y": changed(Y, 7, np.nan)},
        {"y": Y, "w": changed(np.ones(50), 7, 0)},
        {"y": np.ma.masked_array(Y, np.arange(50) == 7)},
        {"y": [None if j == 7 else value for j, value in enumerate(Y)]},
    ],
    ids=["NaN", "zero weight", "masked", "None"],
)
def test_a_missing_value_is_left_out_and_predicted(given):
    fit, without = smooth(X, **given), smooth(np.delete(X, 7), np.delete(Y, 7))
    assert_close(fit.fitted, without(X))
    assert_close([fit.gcv, fit.sigma], [without.gcv, without.sigma])
    assert (fit.n, fit.leverage[7]) == (49, 0)


@pytest.mark.parametrize(
    "given",
    [
        {"t": X, "y": changed(Y, 17, np.inf)},
        {"t": changed(X, 17, np.nan), "y": Y},
        {"t": X, "y": Y, "w": changed(np.ones(50), 17, -1)},
        {"t": X, "y": Y, "w": changed(np.ones(50), 17, np.inf)},
    ],
)
def test_a_bad_number_is_refused_with_its_index(given):
    with pytest.raises(DataError, match="17"):
        smooth(**given)


@pytest.mark.parametrize("lam", CRITERIA)
@pytest.mark.parametrize("y", [0 * X, 0 * X + 5, 3 - 2 * X, 1e6 + X])
@pytest.mark.parametrize("basis", [None, BSplineBasis((0, 1), 12)], ids=["exact", "splines"])
def test_data_in_the_null_space_come_back_with_infinite_lambda(y, lam, basis):
    fit = smooth(X, y, lam=lam, basis=basis)
    assert_close(fit.fitted, y, 1e-13)
    assert (fit.lam, fit.df) == (np.inf, 2)
    assert "Note" not in fit.summary()


def test_a_basis_too_rough_for_the_operator_is_refused_with_an_order_that_would_do():
    with pytest.raises(ValueError, match=r"order.*[56]"):
        smooth(X, Y, 4, basis=BSplineBasis((0, 1), 12))


def test_splines_over_an_empty_interval_need_a_penalty():
    t, basis = np.r_[X / 5, 0.8 + X / 5], BSplineBasis((0, 1), 15)
    assert_close(smooth(t, 0 * t + 5, basis=basis, lam=1e-9)(X), 0 * X + 5)
    with pytest.raises(DataError, match=r"0\.[2-4].*0\.[5-8]"):
        smooth(t, 0 * t + 5, basis=basis, lam=0)


@pytest.mark.parametrize("lam", [1e-4, *CRITERIA])
def test_fewer_points_than_splines_give_a_fit_whose_df_is_the_trace(lam):
    fit = smooth(X[::7], Y[::7], basis=BSplineBasis((0, 1), 20), lam=lam)
    assert_close(fit.df, np.trace(fit.smoother_matrix()))


def test_times_that_cannot_tell_the_null_functions_apart_are_refused():
    with pytest.raises(DataError, match="apart"):
        smooth(np.arange(50), Y, lfda.harmonic(1))


def test_beyond_the_data_a_basis_fit_refuses_and_an_exact_fit_continues():
    with pytest.raises(DataError, match=r"0.*1"):
        smooth(X, Y, basis=BSplineBasis((0, 1), 12))(3)
    fit = smooth(X, Y)
    assert_close(fit(3), fit(1) + 2 * fit(1, 1))


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(np.int32),
        lambda a: a.astype(np.uint8),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">f8"),
        lambda a: np.broadcast_to(a, a.shape),
        lambda a: np.repeat(a, 2)[::2],
        lambda a: a.tolist(),
    ],
    ids=["int32", "uint8", "float32", "big-endian", "read-only", "strided", "list"],
)
def test_any_kind_of_array_gives_the_float64_result_and_is_left_alone(convert):
    plain = np.arange(50.0)[::-1].copy(), np.round(50 * Y + 100), 1.0 + np.arange(50) % 3
    t, y, w = (convert(values.copy()) for values in plain)
    assert_same_statistics(smooth(t, y, w=w), smooth(*plain[:2], w=plain[2]), 1e-13)
    np.testing.assert_array_equal([t, y, w], plain)


@pytest.mark.parametrize(
    "text",
    ["__import__('os').getpid()", "D^(10^9)", "9^9^9^9", "(" * 10_000 + "D" + ")" * 10_000],
    ids=["call", "order", "tower", "brackets"],
)
def test_text_that_is_no_operator_is_refused(text):
    with pytest.raises(OperatorError):
        smooth(X, Y, text)


@pytest.mark.parametrize(
    "given",
    [
        {"t": [], "y": []},
        {"y": Y[:-1]},
        {"y": Y * np.nan},
        {"y": Y + 1j},
        {"y": ["a"] * 50},
        {"y": np.empty((50, 0))},
        {"t": np.c_[X, X]},
        {"w": np.zeros(50)},
        {"w": np.ones(3)},
        {"lam": -1},
        {"lam": np.nan},
        {"lam": "aic"},
        {"lam": [1, 2]},
        {"df": np.nan},
        {"df": 5, "lam": 1},
        {"period": 0},
        {"period": -1},
        {"period": np.inf},
        {"axis": 3},
        {"noise": "white"},
        {"shape": "wiggly"},
        {"workers": 0},
        {"basis": "bspline"},
        {"basis": BSplineBasis((0, 0.5), 8)},
        {"folds": 1},
        {"folds": 3, "lam": "gcv"},
        {"group": [1, 2]},
        {"L": 0},
        {"L": -1},
        {"L": {}},
        {"unpenalized": np.ones(7)},
    ],
    ids=lambda given: ", ".join(given),
)
def test_a_senseless_argument_raises_one_of_the_librarys_own_errors(given):
    with pytest.raises((DataError, OperatorError)):
        smooth(**{"t": X, "y": Y} | given)


def test_results_and_errors_print_where_there_is_no_lambda(monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
    with pytest.raises(DataError) as refusal:
        smooth(X, Y, df=5, lam=1)
    fit = smooth(X, Y, 4)
    print(fit, lfda.pda(fit), lfda.scan(X, Y), lfda.compare(X, Y, [2]), refusal.value, flush=True)
    assert b"lambda:" in stream.buffer.getvalue()
