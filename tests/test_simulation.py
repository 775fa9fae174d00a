"""Jolicoeur's growth curves, and `study` against the moments of a linear smoother."""

import pickle

import numpy as np
import pytest
import scipy
from oracle import assert_close

import lfda
from lfda import DataError, jolicoeur, smooth, study

T = np.linspace(0, 3, 30)
FIXED = {"spline": {"lam": 0.1}}


def heights(parameters, ages):
    a, b1, b2, b3, c1, c2, c3, e = parameters.T
    s = np.asarray(ages, float)[:, None] + e
    return a * (1 - 1 / (1 + (b1 * s) ** c1 + (b2 * s) ** c2 + (b3 * s) ** c3))


def test_true_curves_and_their_derivatives_follow_the_formula():
    growth, ages, h = jolicoeur(20, rng=0), np.linspace(1, 18, 9), 1e-3
    before, here, after = (heights(growth.parameters, ages + s) for s in (-h, 0, h))
    assert_close(growth.truth(ages), here, 1e-12)
    assert_close(growth.truth(ages, 1), (after - before) / (2 * h), 1e-6)
    assert_close(growth.truth(ages, 2), (after - 2 * here + before) / h**2, 1e-5)
    assert_close(growth.truth(18), here[-1])


def test_the_population_and_its_errors_have_the_stated_moments():
    growth = jolicoeur(5000, rng=1)
    assert growth.y.shape == (31, 5000)
    assert growth.parameters[:, 0].mean() == pytest.approx(164.7077, abs=0.3)
    assert growth.parameters[:, 0].std() == pytest.approx(5.8892, rel=0.04)
    assert np.corrcoef(growth.parameters.T)[1, 7] == pytest.approx(-0.8659, abs=0.015)
    errors = growth.y - growth.truth(growth.t)
    np.testing.assert_allclose(errors.std(axis=1), growth.sd, rtol=0.04)
    assert_close(growth.w, growth.sd**-2 / np.mean(growth.sd**-2))


def test_a_seed_repeats_the_draw_and_the_draw_pickles():
    growth = pickle.loads(pickle.dumps(jolicoeur(3, rng=7)))
    assert_close(growth.y, jolicoeur(3, np.random.default_rng(7)).y, 0)
    assert_close(growth.truth(T + 1), heights(growth.parameters, T + 1))


@pytest.mark.parametrize("count", [0, -1, 2.5, None])
def test_the_count_must_be_a_positive_whole_number(count):
    with pytest.raises(DataError, match="count"):
        jolicoeur(count)


@pytest.mark.parametrize("nu", [0, 1])
@pytest.mark.parametrize("sd", [0.2, 0.1 + 0.1 * T], ids=["equal", "unequal"])
def test_bias_and_standard_error_are_those_of_a_linear_smoother(sd, nu):
    at = np.array([0, 0.8, 1.7, 3])
    result = study("sin(2*t)", T, FIXED, sd=sd, nu=nu, at=at, samples=4000, rng=0)
    S = np.transpose(
        [scipy.interpolate.make_smoothing_spline(T, e, lam=0.1)(at, nu) for e in np.eye(30)]
    )
    se = np.linalg.norm(S * sd, axis=1)
    bias = S @ np.sin(2 * T) - 2**nu * np.sin(2 * at + nu * np.pi / 2)
    np.testing.assert_allclose(result.se["spline"], se, rtol=0.04)
    np.testing.assert_allclose((result.bias["spline"] - bias) / se, 0, atol=0.06)
    assert_close(result.rmse["spline"], np.hypot(result.bias["spline"], result.se["spline"]))
    assert_close(result.t, at)


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_the_true_model_covers_at_the_nominal_level(level):
    methods = {"line": lambda t, y: smooth(t, y, lam=np.inf)}
    result = study(1 + 2 * lfda.t, T, methods, sd=1, samples=3000, level=level, rng=0)
    np.testing.assert_allclose(result.coverage["line"], level, atol=0.03)


def test_methods_see_the_same_samples_and_are_listed():
    methods = {"by keywords": {"lam": 0.1}, "by function": lambda t, y: smooth(t, y, lam=0.1)}
    result = pickle.loads(pickle.dumps(study("t^2", T, methods, sd=0.1, samples=5, rng=0)))
    assert_close(*result.rmse.values())
    assert all(name in repr(result) for name in methods)


def test_many_true_curves_with_given_data():
    growth = jolicoeur(10, rng=0)
    result = study(growth.truth, growth.t, {"D4": {"L": 4, "lam": 0.1}}, y=growth.y, nu=2)
    errors = smooth(growth.t, growth.y, 4, lam=0.1)(growth.t, 2) - growth.truth(growth.t, 2)
    assert_close(result.rmse["D4"], np.sqrt(np.mean(errors**2, axis=1)))


def test_one_given_curve_has_its_own_error_as_the_bias():
    y = T**2 + np.cos(9 * T)
    result = study("t^2", T, FIXED, y=y)
    assert_close(result.bias["spline"], smooth(T, y, lam=0.1).fitted - T**2)


def test_the_acceleration_of_a_cubic_spline_can_be_studied_with_the_defaults():
    result = study("sin(2*t)", T, FIXED, sd=0.1, nu=2, samples=5, rng=0)
    assert np.isfinite(result.rmse["spline"]).all()


def test_a_function_of_time_alone_serves_as_the_truth():
    expected = study("sin(t)", T, FIXED, sd=0.1, samples=5, rng=0)
    result = study(np.sin, T, FIXED, sd=0.1, samples=5, rng=0)
    assert_close(result.rmse["spline"], expected.rmse["spline"])


@pytest.mark.parametrize(
    "changes",
    [
        {"sd": None},
        {"y": np.zeros((30, 2))},
        {"sd": -1},
        {"sd": [1, 2]},
        {"samples": 0},
        {"samples": 2.5},
        {"nu": -1},
        {"level": 95},
        {"methods": [{"lam": 1}]},
        {"methods": {"cubic": 2}},
        {"truth": np.zeros(30)},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_bad_arguments_are_refused(changes):
    with pytest.raises(DataError):
        study(**{"truth": "t", "t": T, "methods": FIXED, "sd": 1, "samples": 3} | changes)
