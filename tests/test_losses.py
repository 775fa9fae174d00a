"""Outliers, quantiles, counts and shares; a known σ; several shapes; a jump at an unknown time."""

import numpy as np
import pytest
import xarray as xr
from oracle import assert_close, gauss, sample
from scipy import interpolate, optimize, special

import lfda
from lfda import DataError, at, integral, quantile, smooth
from lfda.estimation import reweighting

T, Y = sample(60)
TRUTH, AT = np.sin(6 * T), np.array([0.1, 0.45, 0.9])
TRIALS = 5 + np.arange(60) % 4


def drawn(loss, curves, seed=0):
    """The arguments of `smooth`, and the true curve."""
    rng, shape, eta = np.random.default_rng(seed), (60, curves), TRUTH[:, None]
    if loss == "poisson":
        return {"y": rng.poisson(np.exp(2 + eta), shape), "loss": loss}, np.exp(2 + eta)
    if loss == "binomial":
        shares = rng.binomial(TRIALS[:, None], special.expit(eta), shape) / TRIALS[:, None]
        return {"y": shares, "w": TRIALS, "loss": loss}, special.expit(eta)
    y = eta + rng.normal(0, 0.2, shape)
    if loss == "robust":
        return {"y": y + 4 * (rng.random(shape) < 0.1), "loss": loss}, eta
    return {"y": y, "loss": quantile(0.8)}, eta + 0.2 * special.ndtri(0.8)


LOSSES = ["robust", "quantile", "poisson", "binomial"]


def dense_minimiser(loss, lam):
    """Of loss(x) + λ∫(x'')² among cubic splines, where `loss` gives its value and slope."""
    knots = np.r_[[0] * 3, T, [1] * 3]
    spline, (x, w) = interpolate.BSpline(knots, np.eye(62), 3), gauss(T)
    rough = np.sqrt(lam * w)[:, None] * spline(x, 2)
    whitened = np.linalg.inv(np.linalg.qr(np.r_[spline(T), rough], "r"))
    X, R = spline(T) @ whitened, whitened.T @ rough.T @ rough @ whitened

    def objective(c):
        value, slope = loss(X @ c)
        return value.sum() + c @ R @ c, X.T @ slope + 2 * R @ c

    found = optimize.minimize(objective, np.zeros(62), jac=True, options={"gtol": 1e-9})
    return X @ found.x


@pytest.mark.parametrize("lam", [1e-4, 1e-1])
@pytest.mark.parametrize("name", LOSSES)
def test_each_loss_agrees_with_a_dense_minimiser(name, lam, monkeypatch):
    given, seen, finish = drawn(name, 1)[0], [], reweighting._finished
    monkeypatch.setattr(reweighting, "_finished", lambda *own: seen.append(own[0]) or finish(*own))
    y = given["y"][:, 0]
    fit = smooth(T, **given | {"y": y}, lam=lam, noise=None)
    scales = {
        key: np.ravel(own) for key, own in vars(seen[-1]).items() if key not in ("loss", "raw")
    }

    def huber(x):
        reach, kept = scales["reach"], ~fit.outliers
        return 2 * kept * special.huber(reach, y - x), -2 * kept * np.clip(y - x, -reach, reach)

    def rounded_check(x):
        z, width = (y - x) / scales["local"] - scales["shift"], scales["width"]
        value = -0.2 * z + width * np.logaddexp(0, z / width)
        return value, (0.2 - special.expit(z / width)) / scales["local"]

    loss = {
        "robust": huber,
        "quantile": rounded_check,
        "poisson": lambda x: (2 * (np.exp(x) - y * x), 2 * (np.exp(x) - y)),
        "binomial": lambda x: (
            2 * TRIALS * (np.logaddexp(0, x) - y * x),
            2 * TRIALS * (special.expit(x) - y),
        ),
    }[name]
    assert_close(fit.linear(T), dense_minimiser(loss, lam), 1e-5)


@pytest.mark.parametrize("name", LOSSES)
def test_limits_cover(name):
    given, truth = drawn(name, 150)
    band = smooth(T, **given).band(T)
    assert np.mean((band.lower <= truth) & (truth <= band.upper)) >= 0.92
    assert band.se.mean() < 2 * np.std(band.estimate - truth)


@pytest.mark.parametrize("name", LOSSES)
def test_batches_long_tables_and_dask_give_each_curve_what_it_gets_alone(name):
    given = drawn(name, 3)[0]
    y = given.pop("y") * np.where(np.arange(180).reshape(60, 3) % 17, 1, np.nan)
    alone = np.transpose([smooth(T, one, **given)(AT) for one in y.T])
    assert_close(smooth(T, y, **given)(AT), alone, 1e-4)
    lazy = xr.DataArray(y, {"t": T}, ("t", "site")).chunk(site=2)
    assert_close(smooth(lazy, **given)(AT), alone, 1e-4)
    given |= {"w": TRIALS.repeat(3)} if "w" in given else {}
    assert_close(smooth(T.repeat(3), y.ravel(), group=np.arange(180) % 3, **given)(AT), alone, 1e-4)


@pytest.mark.parametrize("name", LOSSES)
def test_pooled_curves_share_one_lambda_and_gain_by_it(name):
    given, truth = drawn(name, 20)
    pooled, own = (smooth(T, **given, pooled=flag) for flag in (True, False))
    assert np.ptp(pooled.lam) == 0
    assert np.std(pooled.fitted - truth) < 1.05 * np.std(own.fitted - truth)


def test_gross_outliers_are_left_out_at_the_ends_too_and_a_true_peak_is_not():
    t, rng = np.linspace(0, 1, 200), np.random.default_rng(0)
    truth, wild = 3 * np.exp(-(((t - 0.5) / 0.03) ** 2)), [0, 1, 30, 31, 150, 199]
    y = truth + rng.normal(0, 0.1, 200)
    clean, y[wild] = smooth(t, y), [5, 1e6, 3, 4, 1e30, 2]
    fit = smooth(t, y, loss="robust")
    assert np.flatnonzero(fit.outliers).tolist() == wild
    assert np.std(fit.fitted - truth) < 1.25 * np.std(clean.fitted - truth)
    assert "6 left out" in fit.summary()


@pytest.mark.parametrize("sd", [1e-3, 1e-5])
def test_precise_data_have_no_outliers_and_their_quantiles_converge(sd):
    y = TRUTH + sd * np.random.default_rng(0).standard_normal(60)
    assert smooth(T, y, loss="robust").outliers.sum() <= 1
    assert_close(smooth(T, y, loss=quantile(0.5)).fitted, TRUTH, 10 * sd)


def test_a_quantile_ignores_an_outliers_size_and_a_null_function():
    def fitted(y):
        return smooth(T, y, loss=quantile(0.5)).fitted

    wild = np.arange(60) == 10
    assert_close(fitted(Y + 1e12 * wild), fitted(Y + 9 * wild), 0.02)
    assert_close(fitted(Y + 1e5 * T) - 1e5 * T, fitted(Y), 0.05)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.95])
def test_a_quantile_has_its_share_below_it(level):
    t, rng = np.linspace(0, 1, 2000), np.random.default_rng(1)
    y = np.sin(6 * t) + (0.2 + t) * rng.exponential(size=2000)
    below = y < smooth(t, y, loss=quantile(level)).fitted
    assert below.reshape(2, -1).mean(axis=1) == pytest.approx([level] * 2, abs=0.03)


@pytest.mark.parametrize("name", ["poisson", "binomial"])
def test_under_a_link_all_limits_agree_to_first_order(name):
    given = drawn(name, 1)[0]
    fit = smooth(T, **given | {"y": given["y"][:, 0]})
    assert fit.interval(at(0.4)).se == pytest.approx(fit.band([0.4]).se[0], rel=0.01)
    close = fit.interval((at(0.4001) - at(0.4)) * 1e4)
    assert close.se == pytest.approx(fit.band([0.4], 1).se[0], rel=0.01)
    assert fit.interval(integral(0, 1)).se < fit.band(T).se.mean()


def test_overdispersed_counts_get_wider_limits():
    mean = np.exp(3 + TRUTH)
    fit = smooth(
        T, 5 * np.random.default_rng(0).poisson(mean[:, None] / 5, (60, 100)), loss="poisson"
    )
    band = fit.band(T)
    assert np.mean(fit.sigma**2) == pytest.approx(5, rel=0.1)
    assert np.mean((band.lower <= mean[:, None]) & (mean[:, None] <= band.upper)) > 0.92
    assert band.lower.min() > 0


def test_under_a_link_constraints_are_on_the_datas_scale():
    y = drawn("poisson", 1)[0]["y"][:, 0]
    fit = smooth(T, y, loss="poisson", constraints=[(2 * at(0), 10), (at(1, 1), 0)])
    assert_close([fit(0), fit(1, 1)], [5, 0])


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (0 * T, {"loss": "poisson"}, "every value is 0"),
        (Y, {"loss": "poisson"}, "takes counts"),
        (T > 0.5, {"loss": "binomial"}, "separated"),
        (3 * T, {"loss": "binomial"}, "numbers of trials"),
        (Y, {"loss": "huber"}, "must be 'squared'"),
        (T, {"loss": "poisson", "shape": "concave"}, "increasing"),
        (T, {"loss": "poisson", "constraints": [(integral(0, 1), 1)]}, "a slope of 0"),
        (T, {"loss": "binomial", "constraints": [(at(0), 0)]}, "mean's range"),
        (Y, {"sigma": 0}, "one positive number"),
        (Y, {"unpenalized": "step(t - c)", "bounds": {"c": (3, 4)}}, "outside the data"),
    ],
)
def test_refusals_name_the_cause(y, options, words):
    with pytest.raises(DataError, match=words):
        smooth(T, y, **options)


def test_a_loop_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(reweighting, "_STEPS", 1)
    with pytest.raises(DataError, match="did not converge"):
        smooth(T, **drawn("poisson", 1)[0])


def test_a_known_sigma_scales_the_limits_and_sets_lambda():
    known, free = (smooth(T, Y, lam=1e-3, noise=None, sigma=one) for one in (0.5, None))
    band = known.band(AT)
    assert known.sigma == 0.5
    assert_close(band.se, free.band(AT).se * 0.5 / free.sigma)
    assert_close(band.upper - band.estimate, special.ndtri(0.975) * band.se)
    assert smooth(T, Y, sigma=1).df < smooth(T, Y, sigma=0.2).df < smooth(T, Y, sigma=1e-9).df


def test_several_shapes_hold_at_once():
    fit, t = smooth(T, Y + 2 * T, shape=["increasing", "concave"]), np.linspace(0, 1, 999)
    assert fit(t, 1).min() > -1e-6
    assert fit(t, 2).max() < 1e-6


def test_the_nile_fell_between_1898_and_1899():
    nile = lfda.datasets.load("nile")
    fit = smooth(nile.t, nile.y, unpenalized=["step(t - c)"])
    low, high = fit.intervals["c"]
    assert 1890 < low <= 1898 < fit.parameters["c"] < 1899 <= high < 1905
    assert_close(fit.fitted, smooth(nile.t, nile.y, unpenalized="step(t - 1898.5)").fitted, 1e-4)


def test_jumps_are_found_among_thousands_of_gaps():
    rng = np.random.default_rng(0)
    t = np.sort(rng.random(3000))
    y = np.sin(9 * t) + 0.8 * (t > 0.313) - (t > 0.77) + rng.normal(0, 0.1, 3000)
    fit = smooth(t, y, unpenalized=["step(t - a)", "step(t - b)"])
    for (low, high), time in zip(sorted(fit.intervals.values()), (0.313, 0.77), strict=True):
        assert time - 0.003 < low < time < high < time + 0.003


def test_fast_growth_in_infancy_is_not_taken_for_outliers():
    girls = lfda.datasets.load("berkeley_girls")
    fit = smooth(girls.t, girls.y, loss="robust")
    assert not fit.outliers[:2].all(axis=0).any()
    assert np.abs(fit.residuals[0, [16, 27]]).max() < 3  # who grew over 6 cm in the first quarter
