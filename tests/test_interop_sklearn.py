import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from lfda import BSplineBasis, D, smooth
from lfda.interop import CurveSmoother, SmoothingRegressor

RNG = np.random.default_rng(0)
T = np.linspace(0, 12, 60)
Y = np.sin(T) + 0.1 * RNG.standard_normal(60)
LABELS = np.arange(40) % 2
CURVES = np.sin(T) * (1 + LABELS[:, None]) + 0.3 * RNG.standard_normal((40, 60))


@pytest.mark.filterwarnings("ignore:.*cannot be smoothed")
@parametrize_with_checks([SmoothingRegressor(), CurveSmoother()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_the_regressor_predicts_what_smooth_does():
    w, new = np.linspace(1, 3, 60), np.linspace(-1, 13, 9)
    model = SmoothingRegressor("D^2 + 1", lam="gcv").fit(T[:, None], Y, sample_weight=w)
    assert_allclose(model.predict(new[:, None]), smooth(T, Y, "D^2 + 1", lam="gcv", w=w)(new))


def test_dates_by_name_with_a_linear_covariate():
    dose = np.random.default_rng(1).standard_normal(60)
    X = pd.DataFrame({"dose": dose, "day": pd.date_range("2020-01-01", periods=60, tz="UTC")})
    model = SmoothingRegressor(time="day").fit(X, Y + 2 * dose)
    assert model.coef_ == pytest.approx([2], abs=0.05)
    assert_allclose(model.predict(X), model.fit_.fitted)
    assert_allclose(model.fit_(X["day"]), np.sin(T), atol=0.2)
    assert X["day"].dtype.kind == "M"


def test_grid_search_finds_the_true_operator():
    grid = {"L": [D, "D^2", D**2 + 1], "lam": [1.0, 1e4]}
    search = GridSearchCV(SmoothingRegressor(), grid, cv=KFold(4, shuffle=True, random_state=0))
    assert search.fit(T[:, None], Y).best_params_["L"] == D**2 + 1


def test_the_transformer_keeps_what_it_learned():
    model = CurveSmoother("D^2 + w^2", t=T, nu=1, at=[1, 2]).fit(CURVES[:6])
    assert float(model.operator_.coefficients[0]) == pytest.approx(1, abs=0.05)
    expected = smooth(T, CURVES[7], model.operator_, lam=model.lam_)([1, 2], 1)
    assert_allclose(model.transform(CURVES[6:])[1], expected)
    assert len(model.get_feature_names_out()) == 2


def test_the_transformer_fills_gaps_and_keeps_labels():
    frame = pd.DataFrame(CURVES.copy(), columns=[f"hour {j}" for j in range(60)])
    frame.iloc[0, 20:23] = np.nan
    result = CurveSmoother(t=T).set_output(transform="pandas").fit_transform(frame)
    assert list(result.columns) == list(frame.columns)
    assert_allclose(result.iloc[0, 20:23], np.sin(T[20:23]), atol=0.4)


def test_a_curve_with_too_few_values_stays_missing():
    model, sparse = CurveSmoother(t=T).fit(CURVES), CURVES[:2].copy()
    sparse[1, 1:] = np.nan
    with pytest.warns(UserWarning, match="from row 1 on, have fewer than 2"):
        result = model.transform(sparse)
    assert_allclose(result[:1], model.transform(CURVES[:1]))
    assert np.isnan(result[1]).all()


def test_coefficients_feed_a_classifier_in_a_grid_search():
    smoother = CurveSmoother(t=T, basis=BSplineBasis((0, 12), 12), output="coefficients")
    search = GridSearchCV(
        make_pipeline(smoother, LogisticRegression()), {"curvesmoother__lam": [1e9, 0.1]}, cv=2
    ).fit(CURVES, LABELS)
    assert search.cv_results_["mean_test_score"][1] == 1
    assert search.best_estimator_[0].transform(CURVES).shape == (40, 12)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SmoothingRegressor(time="day"), "not one of the 60 columns"),
        (CurveSmoother(output="coefficients"), "needs a basis"),
        (CurveSmoother("x'' + x = 1"), "right-hand side"),
        (CurveSmoother(output="curves"), "output must be"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(CURVES, LABELS)
