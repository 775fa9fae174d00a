"""Any two options either work together or are refused by name."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from oracle import ar1_weights, assert_close, gauss, sample

import lfda
from lfda import DataError, smooth

T, Y = sample(30, 3, span=(0, 0.96))
Y = Y + 0.6
OPTIONS = {
    "variable": {"L": "D^2 + sin(2*pi*t)*D"},
    "sum": {"L": {"trend": "D^2", "season": "D^2 + 400"}},
    "parameter": {"L": "D^2 + k^2"},
    "zero": {"lam": 0},
    "infinite": {"lam": np.inf},
    "gcv": {"lam": "gcv"},
    "folds": {"lam": "cv", "folds": 3},
    "df": {"df": 7},
    "pooled": {"pooled": True},
    "weights": {"w": np.r_[0, np.linspace(1, 2, 29)]},
    "own weights": {"w": np.random.default_rng(0).uniform(1, 2, Y.shape)},
    "matrix": {"w": ar1_weights(T, 0.3)},
    "ar1": {"noise": "ar1"},
    "by_time": {"noise": "by_time"},
    "period": {"period": 1},
    "basis": {"basis": lfda.BSplineBasis((0, 1), 10, periodic=True)},
    "functions": {"unpenalized": ["cos(14*pi*t)"]},
    "covariates": {"unpenalized": np.random.default_rng(1).standard_normal(30)},
    "forcing": {"forcing": "5*sin(2*pi*t)"},
    "mean": {"forcing": "mean"},
    "shape": {"shape": "nonnegative"},
    "adaptive": {"adaptive": True},
    "missing": {"y": np.where(np.arange(90).reshape(30, 3) % 11 == 0, np.nan, Y)},
}
REFUSED = {
    ("sum", "basis"),
    ("sum", "forcing"),
    *((other, "df") for other in ("zero", "infinite", "gcv", "folds")),
    ("matrix", "ar1"),
    ("matrix", "by_time"),
}
PAIRS = [(a, b) for a, b in combinations(OPTIONS, 2) if not OPTIONS[a].keys() & OPTIONS[b].keys()]


@pytest.mark.parametrize(("first", "second"), sorted(REFUSED))
def test_options_that_conflict_are_refused_by_name(first, second):
    with pytest.raises(DataError, match=next(iter(OPTIONS[second]))) as refusal:
        smooth(T, Y, **OPTIONS[first], **OPTIONS[second])
    assert refusal.value.option in OPTIONS[second]


@pytest.mark.parametrize("pair", [pair for pair in PAIRS if pair not in REFUSED], ids="+".join)
def test_two_options_give_a_fit_that_agrees_with_itself(pair):
    options = {"y": Y} | OPTIONS[pair[0]] | OPTIONS[pair[1]]
    if not {"pooled", "own weights", "by_time", "mean", "missing"} & set(pair):
        options["y"] = Y[:, :1]
    fit = pickle.loads(pickle.dumps(smooth(T, **options)))
    curve = fit(T)
    assert np.isfinite([fit.fitted, fit.leverage]).all()
    assert np.isfinite([fit.df, fit.sse]).all()
    assert "df" in fit.summary()
    assert_close(fit.leverage.sum(axis=0), fit.df, 1e-6)
    assert_close(sum(part(T) for part in fit.components.values()), curve, 1e-8)
    nodes, weights = gauss(np.linspace(0.1, 0.9, 400), 3)
    assert_close(fit.interval(lfda.integral(0.1, 0.9)).estimate, weights @ fit(nodes), 1e-5)
    extra = 0
    if "covariates" in pair:
        extra = np.outer(options["unpenalized"], fit.unpenalized_coefficients)
    assert_close(curve + extra, fit.fitted, 1e-7)
    if "zero" not in pair:
        assert np.isfinite([fit.gcv, fit.cv, fit.sigma]).all()
        for kind in ("posterior", "sampling"):
            se = fit.band([0.2, 0.6], kind=kind).se
            # Under AR(1) a misfit passes for errors of correlation near 1, which hide the level.
            assert np.all((se >= 0) & (se < (np.inf if pair == ("infinite", "ar1") else 3)))
    if not {"zero", "infinite"} & set(pair):
        assert np.nanstd(fit.residuals) < 0.45
    if not {"forcing", "mean", "shape"} & set(pair):
        linear = fit.smoother_matrix() @ np.nan_to_num(options["y"]).T[..., None]
        assert_close(linear[..., 0].T, fit.fitted, 1e-6)
    if "shape" in pair:
        assert fit(np.linspace(0, 0.96, 999)).min() > -1e-7
    if pair == ("df", "shape"):  # df sets λ, and the constraints then take some away
        assert fit.lam == smooth(T, **options | {"shape": None}).lam
    elif "df" in pair:
        assert np.mean(fit.df) == pytest.approx(7, abs=1e-5)
    if "period" in pair:
        assert_close(fit(T + 3), curve, 1e-7)


@pytest.mark.parametrize(
    "name", ["sum", "parameter", "folds", "df", "matrix", "ar1", "covariates", "shape", "adaptive"]
)
def test_each_curve_gets_what_it_would_get_alone(name):
    y = OPTIONS["missing"]["y"]
    alone = [smooth(T, curve, **OPTIONS[name]).fitted for curve in y.T]
    assert_close(smooth(T, y, **OPTIONS[name]).fitted.T, alone, 1e-6)
