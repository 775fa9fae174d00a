"""The commands, each against the library or a known value."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose

import lfda
from lfda.cli.main import main

DATA = Path(lfda.__file__).parent / "data"
MELANOMA = DATA / "melanoma.csv"
RNG = np.random.default_rng(0)
T = RNG.permutation(40) / 4
Y = np.column_stack([np.sin(T), T + np.cos(T)]) + RNG.normal(0, 0.1, (40, 2))
W = RNG.uniform(0.5, 2, 40)
DATES = np.datetime64("2020-01-01") + (4 * T).astype(int)


def save(path, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def columns_of(text):
    names, *rows = csv.reader(io.StringIO(text))
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def assert_column(cells, expected):
    assert_allclose(np.array(cells, float), expected, rtol=1e-9, atol=1e-10)


@pytest.fixture
def wide(tmp_path):
    return save(tmp_path / "wide.csv", t=T, a=Y[:, 0], b=Y[:, 1])


@pytest.fixture
def dated(tmp_path):
    return save(tmp_path / "dated.csv", date=DATES, a=Y[:, 0])


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status, printed = main(list(map(str, arguments))), capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return run


@pytest.fixture
def results(run):
    def results(*arguments):
        return json.loads(run(*arguments, "--json").out, parse_constant=pytest.fail)

    return results


def test_derive(run, results):
    found = results("derive", 1, "-t", "exp(g*t)")
    assert (found["operator"], found["order"], found["parameters"]) == ("D^3 - g*D^2", 3, ["g"])
    assert (found["verified"], found["complete"], found["proof"]) == (True, True, "symbolic")
    text = run("derive", "sin(t), cos(t)").out
    assert "D^2 + 1\n" in text
    assert "L[cos(t)] = 0" in text


def test_inspect(run, results):
    found = results("inspect", "t^2*x'' - 2*x = 0", "--domain", "-1e0", "2*pi")
    assert (set(found["null_space"]), found["singularities"]) == ({"1/t", "t^2"}, [0])
    assert r"D^{2} \left(D^{2} + 4\right)" in run("inspect", "D^4 + 4*D^2", "--latex").out
    assert results("inspect", 3)["null_space"] == ["1", "t", "t^2"]


@pytest.mark.parametrize(
    ("flags", "basis", "settings"),
    [
        ("--size 8 --domain -1 2", lfda.BSplineBasis((-1, 2), 8), {}),
        ("--breaks -1 0,0.5 3 --order 5", lfda.BSplineBasis(order=5, breaks=[-1, 0, 0.5, 3]), {}),
        ("--size 6 --period 2", lfda.BSplineBasis((0, 2), 6, periodic=True), {}),
        ("--basis fourier --size 5 --domain 0 2*pi", lfda.FourierBasis((0, "2*pi"), 5), {}),
        ("--basis legendre --size 5", lfda.PolynomialBasis((0, 1), 5), {}),
        ("--basis symbolic --functions t,exp(-t)", lfda.SymbolicBasis("t, exp(-t)"), {}),
        (
            "--size 6 --method simpson --points 11",
            lfda.BSplineBasis((0, 1), 6),
            {"method": "simpson", "points": 11},
        ),
    ],
)
def test_penalty(run, results, tmp_path, flags, basis, settings):
    R = lfda.penalty_matrix("D^2 + 1", basis, **settings)
    command = ("penalty", "D^2 + 1", *flags.split())
    run(*command, "-o", tmp_path / "R.csv")
    run(*command, "-o", tmp_path / "R.mtx")
    assert_allclose(np.loadtxt(tmp_path / "R.csv", delimiter=","), R, rtol=1e-15)
    assert_allclose(scipy.io.mmread(tmp_path / "R.mtx").toarray(), R, rtol=1e-15)
    assert_allclose(results(*command)["matrix"], R, rtol=1e-15)


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("", {}),
        ("-L 3 --lam gcv --pooled --workers 1", {"L": 3, "lam": "gcv", "pooled": True}),
        ("--targets sin(t),cos(t) --lam 2", {"L": "D^2 + 1", "lam": 2}),
        ("--df 5", {"df": 5}),
        ("--folds 4", {"folds": 4}),
        ("--period 2*pi", {"period": 2 * np.pi}),
        ("--noise ar1", {"noise": "ar1"}),
        ("--basis bspline --size 9", {"basis": lfda.BSplineBasis((0, 9.75), 9)}),
        ("--unpenalized sin(t) --lam 9", {"unpenalized": "sin(t)", "lam": 9}),
        ("--forcing -t --lam 1", {"forcing": "-t", "lam": 1}),
        ("--shape increasing --lam 1", {"shape": "increasing", "lam": 1}),
        ("--adaptive", {"adaptive": True}),
        ("-L D^2+w^2 --bounds w=2,3", {"L": "D^2 + w^2", "bounds": {"w": (2, 3)}}),
        (
            "--term u=2 --term v=D^2+1 --lam u=1,v=2",
            {"L": {"u": 2, "v": "D^2 + 1"}, "lam": {"u": 1, "v": 2}},
        ),
    ],
)
def test_smooth_gives_the_librarys_fit_in_the_files_order(run, wide, flags, settings):
    fit = lfda.smooth(T, Y, **settings)
    printed = run("smooth", wide, *flags.split(), "-o", "-")
    table = columns_of(printed.out)
    assert list(table) == ["t", "a", "b"]
    assert_column(list(table.values()), [T, *fit.fitted.T])
    assert printed.err.splitlines()[-1].split()[0] == "b"
    assert f"{fit.sigma[1]:.4g}" in printed.err.splitlines()[-1].split()


def test_json_is_strict_and_plain(results, wide):
    found = results("smooth", wide, "--value", "a", "--lam", "inf")
    residuals = Y[:, 0] - np.polyval(np.polyfit(T, Y[:, 0], 1), T)
    assert (found["operator"], found["lam"], found["time"]) == ("D^2", "inf", "t")
    assert found["df"] == pytest.approx(2)
    assert found["sigma"] == pytest.approx(np.sqrt(residuals @ residuals / 38))
    assert results("smooth", wide, "--lam", 0)["df"] == pytest.approx([40, 40])


def test_weights_and_covariates(results, tmp_path):
    z = np.arange(40) % 2
    path = save(tmp_path / "z.csv", t=T, y=Y[:, 0] + 3 * z, w=W, z=z)
    found = results("smooth", path, "--weights", "w", "--covariate", "z")
    assert found["df"] == pytest.approx(lfda.smooth(T, Y[:, 0] + 3 * z, w=W, unpenalized=z).df)
    assert found["covariates"]["z"] == pytest.approx(3, abs=0.15)


def test_derivatives_and_limits_on_a_grid(run, wide):
    flags = "--grid 7 --derivative 0 --derivative 1 --band 90% --band-kind sampling"
    table = columns_of(run("smooth", wide, *flags.split()).out)
    grid, fit = np.linspace(0, 9.75, 7), lfda.smooth(T, Y)
    band = fit.band(grid, 1, 0.9, "sampling")
    assert_column([table["t"], table["a"]], [grid, fit(grid)[:, 0]])
    assert_column(
        [table[f"b_d1{part}"] for part in ("", "_lower", "_upper", "_se")],
        np.array([band.estimate, band.lower, band.upper, band.se])[:, :, 1],
    )


def test_simultaneous_limits_at_given_times(results, wide):
    table = results("smooth", wide, "--at", "-1", "2,pi", "--simultaneous")["table"]
    band = lfda.smooth(T, Y).band([-1, 2, np.pi], simultaneous=True)
    assert_column(table["a_upper"], band.upper[:, 0])


def test_components_add_up(results, wide):
    terms = ("--term", "line=2", "--term", "cycle=D^2 + 1")
    table = results("smooth", wide, *terms, "--lam", "1e4", "--components")["table"]
    assert_column(np.add(table["b_line"], table["b_cycle"]), table["b"])
    assert_allclose(table["b_cycle"], np.cos(T), atol=0.1)


@pytest.mark.parametrize("period", ["7", "7d", "1 week", "168h"])
def test_dates_and_durations(run, dated, period):
    table = columns_of(run("smooth", dated, "--period", period, "--lam", 1, "-o", "-").out)
    assert table["date"] == list(map(str, DATES))
    assert_column(table["a"], lfda.smooth(DATES, Y[:, 0], period=7, lam=1).fitted)


def test_new_dates(run, dated):
    table = columns_of(run("smooth", dated, "--grid", 4).out)
    assert table["date"] == ["2020-01-01", "2020-01-14", "2020-01-27", "2020-02-09"]
    assert_column(
        columns_of(run("smooth", dated, "--at", "2020-01-14").out)["a"], float(table["a"][1])
    )


@pytest.mark.parametrize("nu", [0, 1])
def test_long_table(run, tmp_path, nu):
    site = np.array(["south", "north"])[np.arange(40) % 2]
    path = save(tmp_path / "long.csv", site=site, t=T, a=Y[:, 0], b=Y[:, 1])
    command = ("smooth", path, "--group", "site", "--lam", 1, "--derivative", nu)
    table, grid = columns_of(run(*command).out), columns_of(run(*command, "--at", 3, 4).out)
    assert table["site"] == list(site)
    assert grid["site"] == ["south", "south", "north", "north"]
    north, name = site == "north", "b_d1" if nu else "b"
    alone = lfda.smooth(T[north], Y[north, 1], lam=1)
    assert_column(np.array(table[name])[north], alone(T[north], nu))
    assert_column(grid[name][2:], alone([3, 4], nu))


def test_weather_demo(run):
    targets = "1, sin(2*pi*t/365), cos(2*pi*t/365)"
    text = run("smooth", DATA / "canadian_temperature.csv", "--targets", targets, "--period", 365)
    df = [float(line.split()[-2]) for line in text.out.splitlines()[-35:]]
    assert "column 'day'" in text.out
    assert "D^3 + (2*pi/365)^2*D" in text.out
    assert 3 < min(df) < max(df) < 16


def test_plot_bears_the_files_names(run, wide, tmp_path):
    run("smooth", wide, "--plot", tmp_path / "fit.png")
    run("smooth", wide, "--plot", tmp_path / "fit.svg")
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    assert "<!-- b -->" in (tmp_path / "fit.svg").read_text(encoding="utf-8")


def test_compare_and_discover_find_the_melanoma_cycle(results):
    best, plain = results("compare", MELANOMA, 2, "D^4 + w^2*D^2")["ranking"]
    assert (plain["operator"], best["parameters"]["w"]) == ("D^2", pytest.approx(0.65, abs=0.01))
    assert "cycle of period 9.66" in results("discover", MELANOMA)["description"]


def test_check_repeats_with_a_seed(run, results, wide):
    command = ("check", wide, "D^2 + 1", "--simulations", 99, "--seed", 3)
    expected = lfda.check_model(T, Y[:, 0], "D^2 + 1", 3, simulations=99)
    assert results(*command, "--value", "a")["pvalue"] == expected.pvalue
    printed = run(*command, "--value", "b", "--progress")
    assert "p = 0.01" in printed.out
    assert "Simulating" in printed.err


@pytest.mark.parametrize(
    ("text", "L"),
    [
        ("harmonic(2*pi)", lfda.harmonic("2*pi")),
        ("D*seasonal(period=7, harmonics=2)", lfda.harmonic(7, 2)),
        ("logistic(1, 5) = 0", lfda.logistic(1, 5)),
    ],
)
def test_named_operators_work_as_text(results, wide, text, L):
    assert lfda.Operator(results("smooth", wide, "-L", text, "--lam", 1)["operator"]) == L


def test_effects_and_each_curves_parameters_have_limits(run, results, tmp_path):
    z = np.arange(40) % 2
    path = save(tmp_path / "z.csv", t=T, a=Y[:, 0] + 3 * z, b=Y[:, 1], z=z)
    command = ("smooth", path, "--covariate", "z", "-L", "D^4 + w^2*D^2")
    fit = lfda.smooth(T, Y + np.outer(z, [3, 0]), "D^4 + w^2*D^2", unpenalized=z)
    assert_column(results(*command)["effects"]["z"]["upper"], fit.effects.upper[0])
    last = run(*command).out.splitlines()[-1]
    assert "({:.4g} to {:.4g})".format(*np.array(fit.intervals["w"])[:, 1]) in last
    assert f"({fit.effects.lower[0, 1]:.4g} to {fit.effects.upper[0, 1]:.4g})" in last


def test_a_plot_does_not_suppress_the_times_asked_for(run, wide, tmp_path):
    assert columns_of(run("smooth", wide, "--at", 3, "--plot", tmp_path / "a.png").out)["t"] == [
        "3"
    ]


def test_a_long_tables_derivatives_are_worked_out_at_its_own_rows(run, tmp_path):
    t, who = RNG.uniform(size=16_000), np.arange(16_000) // 4
    path = save(tmp_path / "long.csv", who=who, t=t, y=who * t)
    table = columns_of(run("smooth", path, "--group", "who", "--derivative", 1).out)
    assert_allclose(np.array(table["y_d1"], float), who, atol=1e-6)


def test_elapsed_time_is_written_and_asked_for_as_such(run, tmp_path):
    path = save(tmp_path / "plate.csv", t=[f"{hour}:30:00" for hour in range(40)], y=np.arange(40))
    assert columns_of(run("smooth", path, "-o", "-").out)["t"][26] == "26:30:00"
    assert_column(columns_of(run("smooth", path, "--at", "30:00:00").out)["y"], [29.5])
    assert_column(columns_of(run("smooth", path, "--grid", 3).out)["y"], [0, 19.5, 39])


def test_a_saved_fit_shows_what_smooth_showed(run, results, tmp_path):
    long = save(tmp_path / "long.csv", date=DATES, y=Y[:, 0], z=W, who=["p", "q"] * 20)
    asked = "--at", "2020-01-10", "--band", "--band-kind", "prediction", "--peak", "--roots"
    first = results(
        "smooth", long, "--group", "who", "--covariate", "z", *asked, "--save", tmp_path / "f"
    )
    again = results("show", tmp_path / "f", *asked)
    assert (again["time"], again["curves"], list(again["effects"])) == ("date", ["p", "q"], ["z"])
    assert list(again["table"]) == ["who", "date", "y", "y_lower", "y_upper", "y_se"]
    assert_allclose(again["table"]["y_upper"], first["table"]["y_upper"])
    assert [when[:16] for when in again["roots"]["time"]] == [
        when[:16] for when in first["roots"]["time"]
    ]
    rows = columns_of(run("show", tmp_path / "f", "-o", "-").out)
    assert rows["date"] == list(map(str, DATES))
    assert_column(rows["y"], lfda.load(tmp_path / "f").fitted)


def test_features_are_the_librarys(run, results, wide, tmp_path):
    fit, L = lfda.smooth(T, Y, lfda.harmonic(6)), ("-L", "harmonic(6)")
    found = results(
        "smooth",
        wide,
        *L,
        "--trough",
        "--derivative",
        1,
        "--between",
        1,
        6,
        "--cycle",
        "--integral",
        0,
        5,
    )
    assert_allclose(found["trough"]["time_lower"], fit.peak(1, (1, 6), lowest=True).time.lower)
    assert_allclose(found["cycle"]["amplitude"], fit.cycle().amplitude.estimate)
    assert_allclose(found["integral"]["se"], fit.interval(lfda.integral(0, 5)).se)
    mean = columns_of(run("smooth", wide, *L, "--mean", "--band").out)
    assert_column(mean["mean_upper"], fit.mean().band().upper)
    assert "Peak:" in run("smooth", wide, "--peak").out
    for picture in (["--phase-plane"], ["--kernel", 3], ["--mean"]):
        run("smooth", wide, *picture, "--plot", path := tmp_path / f"{picture[0]}.png")
        assert path.stat().st_size > 1000


def test_eigen_and_green(run, results, tmp_path):
    assert_allclose(results("eigen", 1, "--domain", 0, "pi", "--count", 4)["values"], [0, 1, 4, 9])
    assert len(columns_of(run("eigen", 2, "--count", 3, "-o", "-").out)["phi"]) == 603
    found = results("green", 2, "x(0) = 0", "x'(1)", "--plot", tmp_path / "green.png")
    assert found["green"] == "Piecewise((-s, s < t), (-t, True))"


def test_losses_constraints_and_averages(run, tmp_path):
    t, y = np.sort(T), np.sin(np.sort(T)) + W / 9 + 9 * (np.arange(40) == 7)
    file = save(tmp_path / "data.csv", t=t, end=t + 0.25, y=y)
    table = columns_of(run("smooth", file, "--value", "y", "--loss", "robust", "-o", "-").out)
    assert_column(table["y"], lfda.smooth(t, y, loss="robust").fitted)
    assert_column(table["y_outlier"], np.arange(40) == 7)
    held = "--constraint", "x'(0) = 1", "--constraint", "x(9) - 2*x(1) = pi"
    table = columns_of(run("smooth", file, "--until", "end", "--sigma", 2, *held, "-o", "-").out)
    held = [(lfda.at(0, 1), 1), (lfda.at(9) - 2 * lfda.at(1), np.pi)]
    fit = lfda.smooth(lfda.averages(t, t + 0.25), y, sigma=2, constraints=held)
    assert_column(table["y"], fit.fitted)


def test_a_constraint_takes_the_files_dates(run, dated):
    held = "--constraint", "integral(2020-01-03, 2020-01-04) = 7", "--constraint", "x(2020-01-20)=2"
    table = columns_of(run("smooth", dated, *held, "--at", "2020-01-20").out)
    assert_column(table["a"], [2])


def test_a_population_with_its_mean_and_components(capsys, tmp_path):
    data, saved = lfda.datasets.load("theophylline"), str(tmp_path / "fit.lfda")
    fit = lfda.population(data.t, data.y, group=data.group)
    flags = ["--group", "subject", "--pca", "2", "--json", "--save", saved]
    assert main(["population", str(data.path), *flags]) == 0
    found = json.loads(capsys.readouterr().out)
    assert_column(found["components"]["share"], lfda.pca(fit).share)
    assert_column(found["scores"]["PC2"], lfda.pca(fit).scores[:, 1])
    assert main(["show", saved, "--mean", "--at", "3", "--band"]) == 0
    assert_column(columns_of(capsys.readouterr().out)["mean_lower"], fit.mean().band([3]).lower)


def test_a_name_in_an_equation_is_its_column(capsys):
    flags = ["-L", "x' + k*x = g*reflux", "--lam", "inf", "--json"]
    for more in ([], ["--value", "tray47"]):
        assert main(["smooth", str(DATA / "refinery.csv"), *flags, *more]) == 0
        found = json.loads(capsys.readouterr().out)
        assert found["curves"] == ["tray47"]
        assert found["parameters"] == pytest.approx({"g": -0.2087, "k": 0.02328}, 3e-4)


def test_hidden_states_and_their_constraints(capsys):
    data, text = lfda.datasets.load("theophylline"), "g' = -ka*g; conc' = ka*g - ke*conc"
    flags = ["--group", "subject", "-L", text, "--constraint", "conc(0) = 0", "--lam", "inf"]
    assert main(["smooth", str(data.path), *flags, "--components", "--at", "1"]) == 0
    options = {"group": data.group, "constraints": [(lfda.at(0), 0)], "lam": np.inf}
    fit = lfda.smooth(data.t, {"conc": data.y}, text, **options)
    assert_column(columns_of(capsys.readouterr().out)["g"], fit.components["g"](1))


def test_inspect_shows_a_system(capsys):
    assert main(["inspect", "g' = -2*g; c' = 2*g - c", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["states"], found["operators"]["c"]) == (
        ["g", "c"],
        str(lfda.Operator("(D + 1)*(D + 2)")),
    )
    assert {"g": "0", "c": "exp(-t)"} in found["solutions"]
