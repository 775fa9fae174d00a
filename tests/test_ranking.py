"""`compare`: one ranking across orders and null spaces."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy
from oracle import assert_close

import lfda
from lfda import D, DataError, OperatorError, compare, datasets, harmonic, smooth

T = np.linspace(0, 10, 80)
NOISE = 0.1 * np.random.default_rng(0).standard_normal(80)
WAVE = 1 + np.sin(2 * T) + NOISE
CANDIDATES = {
    "level": D,
    "line": D**2,
    "parabola": D**3,
    "cubic": D**4,
    "decay": "D*(D + a)",
    "cycle": "D^3 + w^2*D",
    "line and cycle": "D^4 + w^2*D^2",
}
SIGNALS = {
    "level": 3 + 0 * T,
    "line": 1 + T,
    "parabola": 0.1 * (T - 4) ** 2,
    "cubic": 0.03 * (T - 4) ** 3,
    "decay": 1 + 3 * np.exp(-0.7 * T),
    "cycle": 1 + np.sin(2 * T),
    "line and cycle": 0.5 * T + np.sin(2 * T),
}


def gaps(ranking):
    return {row.description: row.score - ranking[0].score for row in ranking}


@pytest.mark.parametrize("name", SIGNALS)
def test_the_smallest_null_space_that_holds_the_signal_wins(name):
    assert compare(T, SIGNALS[name] + NOISE, CANDIDATES).description == name


def test_melanoma_prefers_a_line_plus_a_cycle():
    data = datasets.load("melanoma")
    ranking = compare(data.t, data.y, [D**2, D**4, "D^4 + w^2*D^2"])
    assert ranking[0].parameters["w"] == pytest.approx(0.6504, abs=1e-4)
    assert (ranking[0].lam, ranking[0].df) == (np.inf, pytest.approx(4))
    assert ranking.best.operator == ranking[0].operator


@pytest.mark.parametrize(
    ("origin", "unit", "level", "size"),
    [(0, 1, 0, 1e9), (0, 1e-6, 0, 1e-9), (1.7e9, 86400, 0, 1), (2000, 1, 1e6, -1)],
)
def test_score_gaps_do_not_depend_on_units(origin, unit, level, size):
    moved = compare(origin + unit * T, level + size * WAVE, CANDIDATES)
    assert gaps(moved) == pytest.approx(gaps(compare(T, WAVE, CANDIDATES)), abs=0.1)


def test_score_gaps_do_not_depend_on_the_scale_of_the_weights():
    w, candidates = 1 + T, [1, 2, 4, harmonic(np.pi)]
    scaled = compare(T, WAVE, candidates, w=1e6 * w)
    assert gaps(scaled) == pytest.approx(gaps(compare(T, WAVE, candidates, w=w)), abs=0.01)


def test_a_multiple_of_an_operator_scores_the_same():
    first, second = compare(T, WAVE, [D**2, 1000 * D**2])
    assert first.score == pytest.approx(second.score, abs=1e-3)


def test_a_known_parameter_beats_the_same_one_estimated():
    ranking = compare(T, WAVE, {"free": "D^3 + w^2*D", "known": D**3 + 4 * D})
    assert ranking.description == "known"


def test_rows_are_sorted_and_hold_the_fits_that_smooth_gives():
    ranking = compare(T, WAVE, (L for L in [2, "D^3", harmonic(3)]))
    scores = [row.score for row in ranking]
    assert scores == sorted(scores)
    assert len(ranking) == 3
    for row in ranking:
        fit = smooth(T, WAVE, row.operator)
        assert (row.df, row.lam) == pytest.approx((fit.df, fit.lam))
        assert row.description in ranking.summary()


def test_noise_free_data_pick_the_smallest_exact_model():
    assert compare(T, 1 + 2 * T, [4, 3, 2, 1])[0].operator == D**2


def test_many_labelled_curves_with_gaps_share_one_ranking():
    rng = np.random.default_rng(1)
    y = np.sin(2 * T[:, None] + np.arange(4)) + 0.2 * rng.standard_normal((80, 4))
    y[rng.random(y.shape) < 0.1] = np.nan
    ranking = compare(T, pd.DataFrame(y, columns=[*"abcd"]), [2, 3, "D^2 + w^2"])
    assert ranking[0].parameters["w"] == pytest.approx(2, abs=0.02)
    assert list(ranking.best.fitted.columns) == [*"abcd"]
    assert "w = " in ranking.summary()


def test_periodic_temperatures_prefer_harmonic_acceleration_to_the_first_derivative():
    data = datasets.load("canadian_temperature")
    ranking = compare(data.t, data.y[:, 0], [1, harmonic(365)], period=365, noise="ar1")
    assert ranking[0].operator == harmonic(365)


def test_correlated_errors_are_not_taken_for_a_cycle():
    y = T + scipy.signal.lfilter([1], [1, -0.7], NOISE)
    assert compare(T, y, [2, "D^4 + w^2*D^2"], noise="ar1")[0].operator == D**2


def test_a_sum_of_terms_and_an_equation_are_candidates_too():
    y = 3 * np.tanh(T - 5) + 0.5 * np.sin(9 * T) + NOISE
    candidates = {"plain": 2, "sum": {"trend": 2, "cycle": D**2 + 81}, "forced": "x' + x = c"}
    ranking = compare(T, y, candidates)
    assert ranking.description == "sum"
    assert all(name in ranking.summary() for name in candidates)


def test_candidates_in_a_basis_rank_as_exact_ones_do():
    basis = lfda.BSplineBasis((0, 10), 30, 6)
    assert compare(T, WAVE, [2, 3, D**3 + 4 * D], basis=basis)[0].operator == D**3 + 4 * D


def test_bounds_apply_to_the_candidates_that_have_the_parameter():
    ranking = compare(T, WAVE, [2, "D^3 + w^2*D"], bounds={"w": (3, 4)})
    (found,) = (row.parameters["w"] for row in ranking if row.parameters)
    assert 3 <= found <= 4


def test_a_ranking_survives_pickling():
    ranking = compare(T, WAVE, [2, "D^3 + w^2*D"])
    copy = pickle.loads(pickle.dumps(ranking))
    assert copy.summary() == ranking.summary()
    assert_close(copy.best(T), ranking.best(T))


def test_the_notebook_table_escapes_names():
    assert "a&lt;b" in compare(T, WAVE, {"a<b": 2})._repr_html_()


@pytest.mark.parametrize("candidates", [[], {}, "D^2", D**2, None], ids=repr)
def test_candidates_must_be_a_collection(candidates):
    with pytest.raises(DataError, match="list"):
        compare(T, WAVE, candidates)


def test_a_singular_candidate_is_refused():
    with pytest.raises(OperatorError, match="t = 5"):
        compare(T, WAVE, [2, "(t - 5)*D^2 + D"])


def test_bounds_that_name_no_parameter_of_any_candidate_are_refused():
    with pytest.raises(DataError, match="omega"):
        compare(T, WAVE, [2, "D^3 + w^2*D"], bounds={"omega": (3, 4)})
