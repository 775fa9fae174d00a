import io
import sys

import matplotlib
import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import lfda
from lfda import BSplineBasis, DataError, OperatorError, penalty_matrix, plot, smooth

matplotlib.use("Agg")

RNG = np.random.default_rng(0)
T = np.linspace(0, 10, 60)
Y = np.sin(T) + 0.1 * RNG.standard_normal(60)
MANY = Y[:, None] + 0.1 * RNG.standard_normal((60, 12))
BASIS = BSplineBasis((0, 10), 8)


def drawn(result, **options):
    """Rendered too, as bad text fails only then."""
    ax = plot(result, Figure(figsize=(4, 3), dpi=40).subplots(), **options)
    ax.figure.savefig(io.BytesIO(), format="raw")
    return ax


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def heights(shading):
    values = shading.get_paths()[0].vertices[:, 1]
    return values.min(), values.max()


def test_a_fit_shows_its_curve_data_and_band():
    fit = smooth(T, Y)
    ax = drawn(fit, level=0.8)
    (x, curve), points = ax.lines[0].get_data(), ax.lines[1].get_data()
    band = fit.band(x, level=0.8)
    assert_allclose(curve, fit(x))
    assert_allclose(points, [T, Y])
    assert_allclose(heights(ax.collections[0]), [band.lower.min(), band.upper.max()])
    assert legend(ax) == ["80% posterior limits"]


@pytest.mark.parametrize(("nu", "kind"), [(1, "posterior"), (2, "sampling")])
def test_a_derivative_has_no_data_and_a_finite_band(nu, kind):
    fit = smooth(T, Y)
    ax = drawn(fit, nu=nu)
    (line,) = ax.lines
    assert_allclose(line.get_ydata(), fit(line.get_xdata(), nu))
    assert legend(ax) == [f"95% {kind} limits"]


def test_many_curves_are_bare_lines_until_some_are_picked():
    fit = smooth(T, MANY.T, axis=1)
    crowd, picked = drawn(fit), drawn(fit, curves=7, domain=(2, 12))
    assert (len(crowd.lines), len(crowd.collections), crowd.get_legend()) == (12, 0, None)
    x, curve = picked.lines[0].get_data()
    assert (x[0], x[-1]) == (2, 12)
    assert_allclose(curve, fit(x)[7])
    assert_allclose(picked.lines[1].get_ydata(), MANY[T >= 2, 7])


def test_curves_that_are_left_out_are_counted():
    assert drawn(smooth(T, np.tile(MANY, 25), lam=1)).get_title() == "200 of 300 curves"


def test_a_long_tables_curves_keep_to_their_own_times():
    ax = drawn(smooth(T, Y, group=np.where(T < 4, "early", "late")))
    assert ax.lines[0].get_xdata()[-1] == T[T < 4][-1]
    assert ax.lines[1].get_xdata()[0] == T[T >= 4][0]
    assert legend(ax)[:2] == ["early", "late"]


def test_skipped_points_and_covariate_effects_are_not_in_the_data():
    dose, w = np.random.default_rng(1).standard_normal((60, 1)), np.arange(60) % 10 > 0
    points = drawn(smooth(T, Y + 5 * dose[:, 0], w=w, unpenalized=dose)).lines[1]
    assert_allclose(points.get_data(), [T[w], Y[w]], atol=0.1)


def test_dates_are_on_the_axis():
    days = pd.date_range("2021-03-01", periods=60, tz="Asia/Tokyo")
    fit = smooth(days, Y)
    for ax in (drawn(fit), drawn(fit.band(days[::-1])), drawn(fit.derivative())):
        assert ax.lines[0].get_xdata()[0] == np.datetime64("2021-02-28T15:00")
        assert isinstance(ax.xaxis.get_major_formatter(), matplotlib.dates.ConciseDateFormatter)


def test_names_stay_text():
    names = [r"$\nonsense{$", "_first"]
    fit = smooth(pd.DataFrame(MANY[:, :2], T, names))
    assert legend(drawn(fit))[:2] == [r"\$\nonsense{\$", " _first"]
    ranking = lfda.compare(T, Y, dict(zip(names, ["D^2 + 1", 2], strict=True)))
    study = lfda.study("sin(t)", T, {names[0]: {}}, sd=0.1, samples=5, rng=0)
    assert drawn(ranking).get_yticklabels()[0].get_text() == r"\$\nonsense{\$"
    assert drawn(fit.interval(lfda.at(1))).get_xticklabels()[0].get_text() == r"\$\nonsense{\$"
    assert legend(drawn(study)) == [r"\$\nonsense{\$"]


def test_a_component_is_drawn_alone():
    season = smooth(T, Y + T, {"trend": 2, "season": "D^2 + 1"}, lam=1).components["season"]
    x, curve = drawn(season).lines[0].get_data()
    assert_allclose(curve, season(x))


def test_a_band_finds_its_time_axis():
    fit = smooth(T, MANY.T, axis=1)
    for times, options in ((T[:20], {}), (T[:12], {"axis": 1})):
        ax = drawn(fit.band(times), **options)
        assert_allclose(ax.lines[3].get_ydata(), fit(times)[3])


@pytest.mark.parametrize("show", ["gcv", "cv", "reml"])
def test_a_scan_marks_its_least_value(show):
    scan = lfda.scan(T, Y, 2, [np.inf, 10, 0.1, 1e-3, 0])
    curve, mark = drawn(scan, show=show).lines
    assert_allclose(curve.get_data(), [[1e-3, 0.1, 10], getattr(scan, show)[3:0:-1]])
    lams, values = curve.get_data()
    assert_allclose(np.ravel(mark.get_data()), [lams[values.argmin()], values.min()])


@pytest.mark.parametrize("show", ["rmse", "bias", "se", "coverage"])
def test_a_study_has_a_line_for_each_method(show):
    study = lfda.study("sin(t)", T, {"a": {}, "b": {"L": 3}}, sd=0.1, samples=5, rng=0)
    assert_allclose(drawn(study, show=show).lines[1].get_ydata(), getattr(study, show)["b"])


def test_a_profile_shades_its_interval():
    profile = lfda.profile(T, Y, "D^2 + w^2", "w", np.linspace(0.9, 1.1, 5))
    ax = drawn(profile)
    assert_allclose(ax.lines[0].get_ydata(), profile.criterion)
    assert_allclose(ax.patches[0].get_width(), np.ptp(profile.interval))


def test_a_rankings_bars_are_the_gaps():
    ranking = lfda.compare(T, Y, [1, 2, "D^2 + 1"])
    widths = [bar.get_width() for bar in drawn(ranking).containers[0]]
    assert_allclose(widths, [row.score - ranking[0].score for row in ranking])


def test_a_check_shows_where_the_model_fails():
    bumped = Y + 2 * np.exp(-4 * (T - 7) ** 2)
    ax = drawn(lfda.check_model(T, bumped, "D^2 + 1", 0, simulations=99))
    x, image = ax.lines[0].get_data()
    assert x[image.argmin()] == pytest.approx(7, abs=0.3)
    assert image.min() < 2 * heights(ax.collections[0])[0] < 0
    assert "\nrejected" in ax.get_title()


def test_a_model_that_holds_shows_no_rounding_errors():
    y = np.sin(T) + np.random.default_rng(1).normal(0, 0.1, 60)
    ax = drawn(lfda.check_model(T, y, "D^2 + 1", 0, simulations=99))
    assert not ax.lines[0].get_ydata().any()
    assert "not rejected" in ax.get_title()


def test_pda_shows_constant_and_varying_coefficients():
    fit = smooth(T, MANY, 4)
    constant, varying = lfda.pda(fit), lfda.pda(fit, basis=BSplineBasis((0, 10), 4))
    assert_allclose(drawn(constant).lines[0].get_ydata().astype(float), constant.beta())
    x, damping = drawn(varying, nu=1).lines[0].get_data()
    assert_allclose(damping, varying.beta(x)[:, 1])


def test_a_null_space_in_closed_form_spans_two_cycles():
    ax = drawn(lfda.harmonic(365))
    x, sine = ax.lines[1].get_data()
    assert x[-1] == pytest.approx(730)
    assert_allclose(sine, np.sin(2 * np.pi * x / 365), atol=1e-3)
    assert legend(ax) == ["1", "sin(2*pi*t/365)", "cos(2*pi*t/365)"]


def test_a_null_space_whose_closed_form_overflows_is_drawn_in_numbers():
    x, curve = drawn("D - 1", domain=(2000, 2003)).lines[0].get_data()
    assert_allclose(curve, np.exp(x - 2003))


def test_the_gain_keeps_its_narrow_peaks():
    L = lfda.harmonic(365)
    x, gain = drawn(L, lam=[1e6, 1e18], density=2).lines[1].get_data()
    assert_allclose(gain, L.gain(x, 1e18, 2))
    assert gain[x > 0.01].max() == pytest.approx(1)


def test_a_basis_has_a_line_for_each_function():
    lines = drawn(BASIS, nu=1).lines
    assert_allclose([line.get_ydata() for line in lines], BASIS(lines[0].get_xdata(), 1).T)


@pytest.mark.parametrize("form", [{}, {"sparse": True}, {"symbolic": True}], ids=str)
def test_every_form_of_a_penalty_matrix_is_the_same_picture(form):
    (image,) = drawn(penalty_matrix(2, BASIS, **form)).images
    assert_allclose(image.get_array(), penalty_matrix(2, BASIS), atol=1e-12)


def test_a_huge_sparse_matrix_is_never_made_dense():
    R = penalty_matrix(1, BSplineBasis((0, 1), 100_000, 2), sparse=True)
    pixels = drawn(R).images[0].get_array()
    assert (pixels.shape, pixels.max(), pixels.min()) == ((250, 250), R.max(), R.min())


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: 3.5, {}, "cannot draw a float"),
        (lambda: Y, {}, "square"),
        (lambda: np.full((2, 2), np.nan), {}, "missing or infinite"),
        (lambda: smooth(T, Y), {"colour": "red"}, "no option colour=; it takes nu"),
        (lambda: smooth(T, MANY), {"curves": ["a"]}, "no curve 'a'"),
        (lambda: smooth(T, Y), {"nu": 2, "kind": "posterior"}, "infinite"),
        (lambda: lfda.scan(T, Y), {"show": "aic"}, "show must be one of"),
        (lambda: "t*D^2 + D", {}, "give domain="),
        (lambda: "t*D^2 + D", {"lam": 1}, "constant coefficients"),
        (lambda: "D^2 + w^2", {}, "w needs a value"),
        (lambda: "D^2", {"density": 2}, "needs lam="),
        (lambda: penalty_matrix("D + a", BASIS, symbolic=True), {}, "free parameter a"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_figure(make, options, message):
    before = plt.get_fignums()
    with pytest.raises((DataError, OperatorError), match=message):
        plot(make(), **options)
    assert plt.get_fignums() == before


def test_each_call_without_axes_makes_a_figure():
    first, second = plot(BASIS), plot(BASIS)
    plt.close("all")
    assert first.figure is not second.figure


def test_missing_matplotlib_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        plot(BASIS)


def test_axes_are_named_from_the_data_and_the_operator_is_typeset():
    series = pd.Series(Y, pd.Index(T, name="age"), name="height")
    ax = drawn(smooth(series, L=lfda.harmonic(365)), nu=2)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "d² height / d age²")
    assert r"\pi/365" in ax.get_title()


def test_colours_and_labels_tell_results_apart():
    fit = smooth(T, MANY)
    ax = drawn(fit[0], color="red", label="$first")
    plot(fit[0] - fit[1], ax, color="blue", label="gap")
    plot(fit.mean().band(), ax)
    assert legend(ax)[:2] == [r"\$first", "gap"]
    assert [line.get_color() for line in ax.lines if line.get_marker() != "."][:2] == [
        "red",
        "blue",
    ]
    assert ax.lines[-1].get_color() != "blue"
    with pytest.raises(DataError, match="color"):
        drawn(fit, color="nope")


def test_the_phase_plane_of_a_cycle_is_an_ellipse():
    fit = smooth(T, np.sin(2 * T), "D^2 + 4")
    ax = drawn(fit, show="phase", marks={1.0: "one"})
    x, y = ax.lines[0].get_data()
    assert_allclose((x / 2) ** 2 + (y / 4) ** 2, 1)
    assert_allclose(ax.texts[-1].xy, [2 * np.cos(2), -4 * np.sin(2)])


def test_a_dozen_subjects_get_a_panel_each_with_their_data():
    data = lfda.datasets.load("theophylline")
    figure = plot(smooth(data.t, data.y, group=data.group)).figure
    assert [ax.get_title() for ax in figure.axes] == [str(j) for j in range(1, 13)]
    assert_allclose(figure.axes[4].lines[1].get_ydata(), data.y[data.group == 5])
    plt.close(figure)


def test_each_coefficient_of_a_pda_gets_a_panel():
    found = lfda.pda(smooth(T, MANY, 4), 2, BASIS)
    figure = plot(found).figure
    for j, ax in enumerate(figure.axes):
        x, y = ax.lines[0].get_data()
        assert_allclose(y, found.beta(x)[:, j])
    assert j == 1
    plt.close(figure)


def test_pictures_for_research():
    found = lfda.eigenfunctions(2, (0, 10), 3)
    x, y = drawn(found).lines[2].get_data()
    assert_allclose(y, found.functions(x)[:, 2])
    x, y = drawn(lfda.green(2, [lfda.at(0), lfda.at(1)]), s=0.5).lines[0].get_data()
    assert_allclose(y, np.abs(x - 0.5) / 2 - 0.25, atol=1e-12)
    kernel = smooth(T, Y).equivalent_kernel(4)
    assert_allclose(drawn(kernel).lines[0].get_ydata(), kernel)


def test_pictures_of_features():
    fit = smooth(T, MANY[:, :3], lfda.harmonic(6.3), unpenalized=["t"])
    peak = fit.peak(domain=(0, 4))
    assert_allclose(drawn(peak).lines[0].get_data(), [peak.time.estimate, peak.height.estimate])
    assert_allclose(drawn(fit.cycle()).lines[0].get_ydata(), fit.cycle().amplitude.estimate)
    assert_allclose(drawn(fit.effects).lines[0].get_xdata(), fit.effects.estimate[:, 0])
    assert_allclose(drawn(fit.band_at_rows()).lines[2].get_ydata(), fit.fitted[:, 2])
