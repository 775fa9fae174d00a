"""What every solver promises, whatever the structure of the problem."""

import pickle

import numpy as np
import pytest
from oracle import assert_close, assert_same_statistics, gauss, sample

import lfda
from lfda import BSplineBasis, FourierBasis, smooth

SOLVERS = {
    "exact": {},
    "exact, variable": {"L": "D^2 + t*D"},
    "exact, periodic": {"period": 1.1},
    "exact, unpenalized": {"unpenalized": ["exp(3*t)"]},
    "splines": {"basis": BSplineBasis((0, 1), 12)},
    "more splines than points": {"basis": BSplineBasis((0, 1), 40)},
    "periodic splines": {"basis": BSplineBasis((0, 1.1), 10, periodic=True), "period": 1.1},
    "Fourier": {"basis": FourierBasis((0, 1.1), 11)},
    "Legendre": {"basis": lfda.PolynomialBasis((0, 1), 9), "L": "D^2 + t*D"},
}
CRITERIA = ["auto", "gcv", "reml", "cv"]
T, Y = sample(24, 6)
W = np.linspace(0.5, 2, 24)
AT = np.array([0.013, 0.4, 0.76, 0.98])
LAM = 1e-3


@pytest.fixture(params=SOLVERS)
def options(request):
    return SOLVERS[request.param]


@pytest.fixture
def fit(options):
    return smooth(T, Y[:, 0], lam=LAM, w=W, **options)


def test_the_statistics_follow_from_the_smoother_matrix(fit):
    S, y = fit.smoother_matrix(), Y[:, 0]
    sse, spare = W @ (y - S @ y) ** 2, 24 - np.trace(S)
    assert_close(W[:, None] * S, (W[:, None] * S).T)
    assert_close(fit.fitted, S @ y)
    assert_close(fit(T), S @ y)
    assert_close(fit.residuals, y - S @ y)
    assert_close(fit.leverage, np.diag(S))
    assert_close(fit.df, np.trace(S))
    assert_close(fit.sse, sse)
    assert_close(fit.sigma, np.sqrt(sse / spare))
    assert_close(fit.gcv, 24 * sse / spare**2)
    assert_close(fit.penalty, fit.fitted @ (W * fit.residuals) / LAM)
    assert (fit.lam, fit.criterion, fit.n) == (LAM, "fixed", 24)


def test_cv_equals_refitting_without_each_point(fit, options):
    left_out = np.where(np.eye(24), np.nan, Y[:, :1])
    predicted = np.diag(smooth(T, left_out, lam=LAM, w=W, **options).fitted)
    assert_close(fit.cv, np.mean(W * (Y[:, 0] - predicted) ** 2))


def test_derivatives_and_integrals_belong_to_the_curve(fit):
    for nu in range(3):
        assert_close(fit(AT, nu + 1), (fit(AT + 1e-6, nu) - fit(AT - 1e-6, nu)) / 2e-6, 1e-6)
    assert_close(fit.derivative().derivative()(AT), fit(AT, 2))
    nodes, weights = gauss(np.linspace(0.1, 0.7, 300), 4)
    assert_close(fit.integrate(0.1, 0.7), weights @ fit(nodes))
    assert_close(fit.derivative().integrate(0.1, 0.7), fit(0.7) - fit(0.1))
    assert fit.integrate(0.3, 0.3) == 0


def test_evaluation_keeps_the_shape_of_the_times(fit):
    assert np.shape(fit(0.5)) == ()
    assert fit([]).shape == (0,)
    assert_close(fit(AT[::-1].reshape(2, 2)), fit(AT)[::-1].reshape(2, 2))


def test_scaling_the_weights_and_lambda_together_changes_no_curve(fit, options):
    scaled = smooth(T, Y[:, 0], lam=LAM * 1e9, w=W * 1e9, **options)
    assert_close(scaled(AT), fit(AT))
    assert_close(scaled.band(AT).se, fit.band(AT).se)


def test_sampling_errors_are_those_of_the_linear_map(fit, options):
    for nu in range(3):
        influence = smooth(T, np.eye(24), lam=LAM, w=W, **options)(AT, nu)
        expected = fit.sigma * np.sqrt(influence**2 @ (1 / W))
        assert_close(fit.band(AT, nu, kind="sampling").se, expected, 1e-6)


def test_the_posterior_variance_at_the_data_is_the_leverage(fit):
    assert_close(fit.band().se, fit.sigma * np.sqrt(fit.leverage / W), 1e-8)


@pytest.mark.parametrize("lam", [LAM, *CRITERIA])
def test_each_curve_gets_what_it_would_get_alone(options, lam):
    y = Y * [1, 1e6, 1e-6, 1, 1, 0]
    y[[0, 5], 1] = y[[23, 7], 3] = np.nan
    together = smooth(T, y, lam=lam, w=W, **options)
    for j in range(5):
        seen = ~np.isnan(y[:, j])
        alone = smooth(T[seen], y[seen, j], lam=lam, w=W[seen], **options)
        assert_close(together.fitted[:, j], alone(T), 1e-6)
        assert_close(together.leverage[seen, j], alone.leverage, 1e-6)
        assert_close(together.band(AT).se[:, j], alone.band(AT).se, 1e-6)
        for name in ("df", "sse", "gcv", "cv", "sigma"):
            assert_close(getattr(together, name)[j], getattr(alone, name), 1e-6)
    assert not together.fitted[:, 5].any()


def test_each_curve_may_have_weights_of_its_own(options):
    w = np.random.default_rng(1).uniform(0.2, 3, Y.shape)
    w[3, 2] = 0
    together = smooth(T, Y, w=w, **options)
    for j in (0, 2, 5):
        assert_close(together.fitted[:, j], smooth(T, Y[:, j], w=w[:, j], **options).fitted, 1e-6)


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_time_may_lie_along_any_axis(options, axis):
    def moved(table):
        return np.moveaxis(table.reshape(-1, 2, 3), 0, axis)

    flat, cube = smooth(T, Y, **options), smooth(T, moved(Y), axis=axis, **options)
    assert_close(cube.fitted, moved(flat.fitted))
    assert_close(cube.leverage, moved(flat.leverage))
    assert_close(cube(AT, 1), moved(flat(AT, 1)))
    assert_close(cube.band(AT).upper, moved(flat.band(AT).upper))
    assert_close(cube(0.5), flat(0.5).reshape(2, 3))
    assert_close(cube.df, flat.df.reshape(2, 3))
    assert_close(cube.integrate(0, 1), flat.integrate(0, 1).reshape(2, 3))
    assert_close(cube.smoother_matrix(), flat.smoother_matrix().reshape(2, 3, 24, 24))


def test_the_order_of_the_rows_does_not_matter(fit, options):
    order = np.random.default_rng(0).permutation(24)
    shuffled = smooth(T[order], Y[order, 0], lam=LAM, w=W[order], **options)
    assert_close(shuffled.fitted, fit.fitted[order])
    assert_close(shuffled.leverage, fit.leverage[order])
    assert_close(shuffled.smoother_matrix(), fit.smoother_matrix()[np.ix_(order, order)])


def test_ties_act_as_their_weighted_mean(options):
    tied = smooth(np.r_[T, T], np.r_[Y[:, 0], Y[:, 1]], lam=LAM, w=np.r_[W, 3 * W], **options)
    merged = smooth(T, (Y[:, 0] + 3 * Y[:, 1]) / 4, lam=LAM, w=4 * W, **options)
    assert_close(tied(AT), merged(AT))
    assert_close(tied.df, merged.df)


def test_the_smoother_matrix_predicts_missing_values(options):
    y = np.where(np.arange(24) % 7 == 0, np.nan, Y[:, 0])
    fit = smooth(T, y, lam=LAM, **options)
    assert_close(fit.smoother_matrix() @ np.nan_to_num(y), fit.fitted)


def test_a_diagonal_matrix_of_weights_is_the_vector(fit, options):
    assert_same_statistics(smooth(T, Y[:, 0], lam=LAM, w=np.diag(W), **options), fit)


@pytest.mark.parametrize("df", [3.5, 5, 8.5])
def test_the_df_asked_for_is_the_trace(options, df):
    fit = smooth(T, Y[:, 0], df=df, **options)
    assert fit.leverage.sum() == pytest.approx(df, abs=1e-6)
    assert fit.criterion == "df"


def test_scan_gives_the_statistics_of_each_fit(options):
    lams = [1e-8, 1e-4, 1.0, np.inf]
    scan = lfda.scan(T, Y, lams=lams, w=W, **options)
    for j, lam in enumerate(lams):
        fit = smooth(T, Y, lam=lam, w=W, **options)
        for name in ("df", "sse", "gcv", "cv"):
            assert_close(getattr(scan, name)[j], getattr(fit, name), 1e-7)


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("criterion", ["gcv", "reml", "cv"])
def test_no_lambda_of_a_fine_scan_scores_better(options, criterion, pooled):
    fit = smooth(T, Y, lam=criterion, pooled=pooled, **options)
    lams = np.r_[fit.lam, np.logspace(-5.5, 3, 120)]
    scores = getattr(lfda.scan(T, Y, lams=lams, pooled=pooled, **options), criterion)
    chosen = scores[0] if pooled else np.diag(scores)
    scores = scores[6:]
    if criterion == "gcv":  # it passes over a slope that only ends at interpolation
        scores = np.where(scores < np.r_[0 * scores[:1], scores[:-1]], scores, np.inf)
    assert np.all(chosen <= scores.min(axis=0) + 1e-6 * np.abs(chosen))
    assert fit.criterion == criterion


def test_a_fit_survives_pickling_before_and_after_use(options):
    fit = smooth(T, Y, **options)
    fresh = pickle.loads(pickle.dumps(fit))
    se, summary = fit.band(AT, 1).se, fit.summary()
    for copy in (fresh, pickle.loads(pickle.dumps(fit))):
        assert_same_statistics(copy, fit, 1e-14)
        assert_close(copy.band(AT, 1).se, se, 1e-14)
        assert copy.summary() == summary


def test_changing_the_inputs_afterwards_does_not_change_the_fit(fit, options):
    t, y, w = T.copy(), Y[:, 0].copy(), W.copy()
    other = smooth(t, y, lam=LAM, w=w, **options)
    t[:], y[:], w[:] = 0, 0, 1
    assert_same_statistics(other, fit)
    assert_close(other(AT), fit(AT))
