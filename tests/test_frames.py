"""Every result as a tidy table, and in a notebook."""

import numpy as np
import pandas as pd
import pytest
from oracle import assert_close, sample

import lfda
from lfda import smooth

T, Y = sample(30, 3)
FRAME = pd.DataFrame(Y, pd.Index(T, name="age"), ["<b>", "x", "y"])
LIMITS = "estimate se lower upper"


@pytest.fixture(scope="module")
def fit():
    return smooth(FRAME, L="D^3 + k^2*D", unpenalized=pd.Series(T**2, FRAME.index, name="dose"))


RESULTS = {
    "fit": (lambda f: f, "curve age y fitted residual", 90),
    "curve": (lambda f: f.derivative(), "curve age estimate", 90),
    "mean": (lambda f: f.mean(), "age estimate", 30),
    "band": (lambda f: f.band([0.1, 0.2]), f"curve age {LIMITS}", 6),
    "band at rows": (lambda f: f["x"].band_at_rows(), f"age {LIMITS}", 30),
    "interval": (lambda f: f.interval(lfda.at(0.5)), f"curve {LIMITS}", 3),
    "effects": (lambda f: f.effects, f"curve effect {LIMITS}", 3),
    "peak": (lambda f: f.peak(), "curve time time_se time_lower time_upper height", 3),
    "cycle": (lambda f: f.cycle(), "curve amplitude amplitude_se", 3),
    "kernel": (lambda f: f.equivalent_kernel(0.5), "curve age weight", 90),
    "scan": (lambda f: lfda.scan(FRAME, lams=[1, 2]), "curve lam df sse gcv cv reml", 6),
    "ranking": (lambda f: lfda.compare(T, Y, [2, "D^2 + k^2"]), "model score behind df lam k", 2),
    "profile": (lambda f: lfda.profile(T, Y[:, 0], "D^2 + k^2", "k", [5, 6]), "k criterion", 2),
    "check": (lambda f: lfda.check_model(T, Y[:, 0], 2), "model statistic pvalue", 1),
    "pda": (lambda f: lfda.pda(smooth(T, Y, 4), 2), f"nu {LIMITS}", 2),
    "study": (lambda f: lfda.study("t", T, {"a": {}}, sd=1, samples=3), "method t bias se", 30),
    "eigenfunctions": (lambda f: lfda.eigenfunctions(2, count=4), "function value", 4),
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_has_a_table_and_a_display_in_which_text_stays_text(fit, name):
    make, columns, rows = RESULTS[name]
    result = make(fit)
    table = result.to_frame()
    assert (list(table)[: len(columns.split())], len(table)) == (columns.split(), rows)
    assert "<table" in (shown := result._repr_html_()) or "<pre>" in shown
    assert "<b>" not in shown


def test_rows_hold_what_their_labels_say(fit):
    table = fit.to_frame().pivot(index="age", columns="curve")
    assert_close(table["fitted"], fit.fitted)
    band = fit.band([0.7, 0.2])
    assert band.to_frame().set_index(["curve", "age"]).upper["x", 0.2] == band.upper.x[0.2]
    statistics = fit.statistics().set_index("curve")
    assert_close(
        statistics[["df", "k", "k_upper"]].T, [fit.df, fit.parameters["k"], fit.intervals["k"][1]]
    )


def test_a_long_table_keeps_its_order_and_a_name_of_ours_gives_way():
    table = FRAME.reset_index().melt("age", var_name="fitted").sample(frac=1, random_state=0)
    found = smooth(table.age, table.value, group=table.fitted).to_frame()
    assert found.fitted_.tolist() == table.fitted.tolist()
    assert_close(found.fitted + found.residual, table.value)


def test_an_estimated_operator_prints_short_and_is_the_fits_own():
    melanoma = lfda.datasets.load("melanoma")
    fit = smooth(melanoma.t, melanoma.y, "D^4 + w^2*D^2")
    assert str(fit.operator) == f"D^4 + {fit.parameters['w']}^2*D^2"
    assert len(str(fit.operator)) <= 20
    again = smooth(melanoma.t, melanoma.y, str(fit.operator), lam=np.inf)
    assert_close(again.fitted, fit.fitted)
