"""Curves as values: taking, combining and averaging them, with their limits and labels."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import ar1_weights, assert_close, gauss, sample
from scipy import stats

import lfda
from lfda import DataError, Term, at, integral, smooth

T, Y = sample(30, 5)
AT = np.array([0.0, 0.13, 0.5, 0.77, 1.2])
FRAME = pd.DataFrame(Y, pd.Index(T, name="age"), pd.Index(list("abcde"), name="child"))
LONG = FRAME.reset_index().melt("age", value_name="size").sample(frac=0.8, random_state=0)
PLAIN = {"lam": 1e-3, "noise": None}


class DenseSum:
    """Terms D² and D as Gaussian processes, with a flat prior on 1 and t. The second is centred."""

    def __init__(self, y, lams, W):
        self.y, self.lams, self.noise = y, lams, np.linalg.inv(W)
        self.null = np.c_[T**0, T]
        self.inverse = np.linalg.inv(self.prior(T, T, 0) + self.prior(T, T, 1) + self.noise)

    def prior(self, s, t, term):
        low, high = np.minimum.outer(s + 1, t + 1), np.maximum.outer(s + 1, t + 1)
        return (low if term else low**2 * (3 * high - low) / 6) / self.lams[term]

    def moments(self, times, on_trend, on_walk):
        """The weights on y and the covariance, of functionals with these rows on each term."""
        mean = np.ones((len(on_trend), 1)) * np.full(len(T), 1 / len(T))
        moved = (on_trend.sum(axis=1) - on_walk.sum(axis=1))[:, None] * mean
        everywhere, rows = np.r_[times, T], (np.c_[on_trend, 0 * mean], np.c_[on_walk, moved])
        cross = sum(A @ self.prior(everywhere, T, j) for j, A in enumerate(rows))
        own = sum(A @ self.prior(everywhere, everywhere, j) @ A.T for j, A in enumerate(rows))
        left = on_trend @ np.c_[times**0, times] - cross @ self.inverse @ self.null
        gain = left @ np.linalg.inv(self.null.T @ self.inverse @ self.null)
        weights = (cross + gain @ self.null.T) @ self.inverse
        return weights, own - cross @ self.inverse @ cross.T + gain @ left.T


def sum_and_oracle(noise):
    W = ar1_weights(T, 0.4) if noise == "matrix" else None
    options = {"noise": "ar1" if noise == "ar1" else None, "w": W}
    fit = smooth(T, Y[:, 0], {"trend": 2, "walk": 1}, lam={"trend": 0.01, "walk": 0.5}, **options)
    W = ar1_weights(T, fit.correlation) if noise == "ar1" else np.eye(len(T)) if W is None else W
    return fit, DenseSum(Y[:, 0], [0.01, 0.5], W)


@pytest.mark.parametrize("noise", ["none", "ar1", "matrix"])
@pytest.mark.parametrize("shares", [(1, 0), (0, 1), (2, -1)])
def test_terms_and_their_combinations_have_the_dense_limits(noise, shares):
    fit, oracle = sum_and_oracle(noise)
    curve = sum(w * term for w, term in zip(shares, fit.components.values(), strict=True) if w)
    weights, covariance = oracle.moments(AT, *(w * np.eye(len(AT)) for w in shares))
    assert_close(curve(AT), weights @ oracle.y, 1e-8)
    assert_close(curve.band(AT).se, fit.sigma * np.sqrt(np.diag(covariance)), 1e-7)
    sampling = np.sqrt(np.diag(weights @ oracle.noise @ weights.T))
    assert_close(curve.band(AT, kind="sampling").se, fit.sigma * sampling, 1e-7)
    change = np.array([0, -1, 0, 1, 0])
    expected = fit.sigma * np.sqrt(change @ covariance @ change)
    assert curve.interval(at(AT[3]) - at(AT[1])).se == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("noise", ["none", "ar1"])
def test_a_terms_df_is_the_trace_of_its_map(noise):
    fit, oracle = sum_and_oracle(noise)
    for shares, term in zip(np.eye(2), fit.components.values(), strict=True):
        weights, _ = oracle.moments(T, *(w * np.eye(len(T)) for w in shares))
        assert term.df == pytest.approx(np.trace(weights), abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"L": {"a": 2, "b": Term(2, period=0.3)}, "lam": {"a": 0.01, "b": 1e-4}},
        {"L": {"a": 1, "b": 2, "c": "D^3 + 400*D"}, "lam": {"a": 1, "b": np.inf, "c": 1e-6}},
        {"L": 2, "lam": 0.01, "unpenalized": ["t", "sin(9*t)"]},
        {"lam": 0.01, "basis": lfda.BSplineBasis((0, 1), 9), "unpenalized": ["1", "sin(9*t)"]},
    ],
    ids=["period", "three", "unpenalized", "basis"],
)
def test_df_and_sampling_limits_of_terms_follow_from_the_fits_of_unit_vectors(options):
    fit, units = (smooth(T, y, noise=None, **options) for y in (Y[:, 0], np.eye(len(T))))
    for name, term in fit.components.items():
        assert term.df == pytest.approx(np.trace(units.components[name](T)), abs=1e-5)
        expected = fit.sigma * np.linalg.norm(units.components[name](AT[:4]), axis=1)
        assert_close(term.band(AT[:4], kind="sampling").se, expected, 1e-6)
    assert_close(sum(fit.components.values()).band(AT[:4]).se, fit.band(AT[:4]).se, 1e-6)


def test_under_the_default_the_terms_add_up_to_the_fit_limits_and_all():
    fit = smooth(T, Y[:, 0], {"trend": 2, "cycle": "D^2 + 400"})
    assert_close(sum(fit.components.values()).band(AT).upper, fit.band(AT).upper, 1e-6)
    adjusted, trend = fit - fit.components["cycle"], fit.components["trend"]
    assert_close(adjusted.band(AT).se, trend.band(AT).se, 1e-6)
    assert f"trend {trend.df:.4g}" in fit.summary()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lam": np.geomspace(1e-4, 1, 5)},
        {"L": "D^2 + k^2"},
        {"shape": "increasing"},
        {"period": 0.7},
        {"w": 1 + Y**2, "unpenalized": np.cos(20 * T)},
    ],
    ids=lambda options: ", ".join(options),
)
def test_one_curve_of_a_fit_is_that_curves_own_fit(options):
    y = np.where(np.arange(150).reshape(30, 5) % 17 == 3, np.nan, Y)
    own = {k: v[..., 3] if k in ("lam", "w") else v for k, v in options.items()}
    taken, alone = smooth(T, y, **options)[3], smooth(T, y[:, 3], **own)
    assert isinstance(taken, lfda.Fit)
    for read in (lambda f: f.fitted, lambda f: f.band(AT).upper, lambda f: f.leverage):
        assert_close(read(taken), read(alone), 1e-6)
    assert_close(taken.smoother_matrix(), alone.smoother_matrix(), 1e-6)
    assert taken.summary() == alone.summary()


def test_curves_are_taken_by_name_place_list_mask_and_slice():
    fit = smooth(FRAME)
    assert (len(fit), "c" in fit, [one.names for one in fit][1]) == (5, True, ["b"])
    for key in ("c", 2, -3, np.int64(2)):
        pd.testing.assert_series_equal(fit[key].fitted, fit.fitted["c"])
    mask = pd.Series([True, False, False, True, False], list("edcba"))
    for key, names in [(["e", "b"], "eb"), (slice(1, None, 3), "be"), (mask, "be")]:
        pd.testing.assert_frame_equal(fit[key](AT), fit(AT)[list(names)])
        assert_close(fit[key].df, fit.df[list(names)])
    assert_close(fit[["e", "b"]]["b"].band(AT).se, fit.band(AT).se["b"], 1e-6)
    for key in ("z", 5):
        with pytest.raises(LookupError, match="no curve"):
            fit[key]


def test_a_subject_of_a_long_table_keeps_its_own_rows():
    table = LONG.assign(child=LONG.child.map(dict(zip("abcde", range(1, 6), strict=True))))
    fit, rows = smooth(table.age, table["size"], group=table.child), table.child == 2
    pd.testing.assert_series_equal(fit[2].residuals, fit.residuals[rows])
    assert_close(fit[[4, 2]].at_rows(1), fit.at_rows(1)[table.child.isin([2, 4])])
    assert_close((fit - fit.mean()).at_rows(), fit.fitted - fit.mean()(table.age).to_numpy())
    with pytest.raises(DataError, match="no curve 0"):
        fit[0]


@pytest.mark.parametrize("lazy", [False, True])
def test_xarray_keeps_its_labels(lazy):
    cube = np.stack([Y, -Y]).transpose(2, 1, 0)
    array = xr.DataArray(cube, {"child": list("abcde"), "t": T, "side": ["l", "r"]}, name="size")
    fit = smooth(array.chunk(child=2) if lazy else array, **PLAIN)
    values = fit(AT)
    assert (values.dims, values.t.values.tolist(), values.name) == (array.dims, AT.tolist(), "size")
    xr.testing.assert_allclose(fit[1, 1](AT), values.sel(child="b", side="r"))
    assert fit[[0, 3]](AT).side.values.tolist() == ["l", "r"]
    assert fit.mean()(AT).dims == ("t",)
    assert_close(fit[[0, 2]].mean()(AT), values[:2, :, 0].mean("child"))
    table = fit.band(AT).to_frame().set_index(["child", "side", "t"])
    assert table.estimate["b", "r", 0.5] == pytest.approx(float(values[1, 2, 1]))
    assert_close(fit.peak().height.estimate[:, 0], smooth(FRAME, **PLAIN).peak().height.estimate)


def test_pandas_keeps_its_labels_along_either_axis():
    values = smooth(FRAME).derivative()(AT)
    assert (values.index.name, values.columns.name, list(values)) == ("age", "child", list("abcde"))
    pd.testing.assert_frame_equal(smooth(FRAME.T, axis=1)(AT, 1), values.T)
    assert smooth(FRAME)(0.5).index.tolist() == list("abcde")
    assert isinstance(smooth(T, Y)(AT), np.ndarray)


def test_errors_of_different_curves_are_independent_and_those_of_one_cancel():
    fit = smooth(FRAME)
    se, difference = fit.band(AT).se, (fit["a"] - fit["b"]).band(AT)
    assert_close(difference.estimate, fit(AT).a - fit(AT).b)
    assert_close(difference.se, np.hypot(se.a, se.b), 1e-6)
    assert_close((fit["a"] + fit[0]).band(AT).se, 2 * se.a, 1e-6)
    assert not (fit["a"] - fit["a"]).band(AT).se.any()
    assert_close((np.float64(3) * fit / 2).band(AT).se, 1.5 * se, 1e-6)
    together = (fit["a"] - fit["b"]).band(np.linspace(0, 1, 50), simultaneous=True)
    assert 2.6 < np.mean((together.upper - together.estimate) / together.se) < 3.5


def test_curves_that_do_not_match_are_not_combined():
    fit = smooth(FRAME)
    with pytest.raises(DataError, match="same names"):
        fit - smooth(FRAME.iloc[:, ::-1])
    with pytest.raises(DataError, match="different ways"):
        fit["a"] - smooth(pd.date_range("2020", periods=30), Y[:, 0])


def test_a_means_sampling_limits_are_students_for_one_sample_and_for_pairs():
    before, after = smooth(T, Y, **PLAIN), smooth(T, Y[::-1] ** 2, **PLAIN)
    for curves in (before, after - before):
        expected = stats.ttest_1samp(curves(AT), 0, axis=1).confidence_interval()
        band = curves.mean().band(AT, kind="sampling")
        assert_close([band.lower, band.upper], expected)
    assert_close(before.covariance(AT), np.cov(before(AT)))
    assert before.covariance(0.5, AT).shape == (5,)


def test_a_means_limits_allow_for_the_bias_that_all_curves_share():
    t = np.linspace(0, 1, 30)
    truth = np.exp(-(((t - 0.5) / 0.1) ** 2))
    y = truth[:, None] + np.random.default_rng(0).normal(0, 0.3, (30, 300))
    mean = smooth(t, y).mean()
    honest, naive = (mean.band(kind=kind) for kind in ("posterior", "sampling"))
    assert np.mean((honest.lower < truth) & (truth < honest.upper)) > 0.9
    assert np.mean((naive.lower < truth) & (truth < naive.upper)) < 0.6


def test_prediction_limits_are_the_textbooks_for_a_line():
    w = np.linspace(1, 3, len(T))
    fit, X = smooth(T, Y[:, 0], lam=np.inf, noise=None, w=w), np.c_[T**0, T]
    variance = 1 / w + np.diag(X @ np.linalg.inv(X.T * w @ X) @ X.T)
    half = stats.t.ppf(0.975, len(T) - 2) * fit.sigma * np.sqrt(variance)
    for band in (fit.band(kind="prediction"), fit.band_at_rows(kind="prediction")):
        assert_close(band.upper - band.estimate, half)
    with pytest.raises(DataError, match="own values"):
        fit.band(AT, 1, kind="prediction")


def test_prediction_limits_cover_new_observations():
    t, rng = np.linspace(0, 1, 60), np.random.default_rng(0)
    old, new = np.sin(6 * t)[:, None] + rng.normal(0, 0.2, (2, 60, 200))
    band = smooth(t, old).band(kind="prediction")
    assert 0.94 < np.mean((band.lower < new) & (new < band.upper)) < 0.965


def test_an_area_of_a_difference_under_the_default():
    fit = smooth(FRAME)
    nodes, weights = gauss(np.r_[0, T[(T > 0) & (T < 1)], 1])
    found = (fit["a"] - fit["b"]).interval(integral(0, 1))
    assert found.estimate == pytest.approx(weights @ (fit(nodes).a - fit(nodes).b))
    assert found.se == pytest.approx(np.hypot(*fit.sigma[:2]) / np.sqrt(30), rel=0.3)


def test_curves_with_their_own_weights_less_a_control():
    fit = smooth(T, Y, w=1 + Y**2)
    assert_close((fit - fit[1]).at_rows(), fit.fitted - fit.fitted[:, [1]])
    assert_close(fit.band_at_rows().se, fit.band().se)
    se, found = fit.band(AT).se, (fit - fit[1]).band(AT).se
    assert_close(found, np.hypot(se, se[:, [1]]) * (np.arange(5) != 1), 1e-6)
    with pytest.raises(TypeError):
        fit + 1


def test_the_mean_of_curves_that_were_shrunk_toward_it_keeps_its_own_error():
    t, rng = np.linspace(0, 1, 40), np.random.default_rng(0)
    samples = np.sin(3 * t)[:, None] + rng.normal(0, 0.1, (30, 40, 10))
    bands = [smooth(t, y, forcing="mean").mean().band(nu=1) for y in samples]
    assert (
        np.mean([np.abs(b.estimate - 3 * np.cos(3 * t)) < b.upper - b.estimate for b in bands])
        > 0.92
    )
