"""Saved fits."""

import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy as sp
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import ar1_weights, assert_close, sample

import lfda
from lfda import DataError, Term, smooth

T, Y = sample(40, 3)
Y[5, 1] = np.nan
ONE, AT = Y[:, 0], np.array([0.1, 0.45, 0.9])
WHO = np.arange(40) % 3
BUMP = np.exp(-(((T - 0.5) / 0.04) ** 2)) + (ONE - np.sin(6 * T)) / 10
ARRAY = xr.DataArray(Y, {"t": T, "site": list("abc")}, ("t", "site"), "level", {"units": "m"})
FORMAT_1 = Path(__file__).with_name("reference") / "format_1.lfda"

KINDS = {
    "default": lambda: smooth(T, Y),
    "given": lambda: smooth(T, Y, 3, lam=[0, 1e-4, np.inf], noise=None),
    "gcv, pooled": lambda: smooth(T, Y, lam="gcv", pooled=True),
    "pooled": lambda: smooth(T, Y, pooled=True),
    "df": lambda: smooth(T, Y.T, df=5, axis=1, w=1 + np.nan_to_num(Y.T) ** 2),
    "folds": lambda: smooth(T, ONE, folds=4),
    "ar1": lambda: smooth(T, Y, noise="ar1"),
    "by time": lambda: smooth(T, Y, noise="by_time"),
    "full W": lambda: smooth(T, Y, w=ar1_weights(T, 0.5)),
    "period": lambda: smooth(T, Y, lfda.harmonic(0.7), period=0.7),
    "parameters": lambda: smooth(T, Y, "D^2 + k^2"),
    "pooled parameters": lambda: smooth(T, Y, "D^2 + k^2", pooled=True),
    "targets": lambda: smooth(T, ONE, lfda.annihilator("1, log(t + 1)")),
    "forcing": lambda: smooth(T, ONE, "x' + 2*x = a*step(t - 0.5)"),
    "mean": lambda: smooth(T, Y, forcing="mean"),
    "mean in a basis": lambda: smooth(T, Y, forcing="mean", basis=lfda.BSplineBasis((0, 1), 9)),
    "population": lambda: lfda.population(T, ONE, group=np.arange(40) % 7, unpenalized=WHO),
    "one of a population": lambda: lfda.population(T, Y, lfda.harmonic(1), period=1)[1],
    "lazy population": lambda: lfda.population(ARRAY.chunk(site=2)),
    "input": lambda: smooth(T, ONE, "x' + k*x = g*u(t)", inputs={"u": np.cos(6 * T)}),
    "system": lambda: smooth(
        T, {"x": Y[:, 1], "y": np.cos(6 * T) + ONE / 9}, "x' = w*y; y' = -w*x"
    ),
    "subject of a system": lambda: smooth(T, Y, "x'' = -k*sin(x)", lam=0.01, pooled=True)[2],
    "sum": lambda: smooth(T, ONE, {"trend": 2, "season": Term(2, period=0.3)}, lam=1e-3),
    "free sum": lambda: smooth(T, ONE, {"trend": 2, "cycle": "D^2 + 400"}),
    "shape": lambda: smooth(T, Y, shape="decreasing"),
    "shapes": lambda: smooth(T, ONE, shape=["decreasing", "concave"]),
    "robust": lambda: smooth(T, Y + 9 * (np.arange(40)[:, None] == [7, 9, 99]), loss="robust"),
    "quantile": lambda: smooth(T, ONE, loss=lfda.quantile(0.8), group=WHO // 2),
    "counts": lambda: smooth(T, np.round(np.exp(Y + 1)), loss="poisson", pooled=True),
    "sigma": lambda: smooth(T, Y, sigma=0.3),
    "constraints": lambda: smooth(T, Y, constraints=[(lfda.at(0), 1), (lfda.integral(0, 1), 0)]),
    "averages": lambda: smooth(lfda.averages(T[:-1], T[1:]), Y[1:]),
    "jump": lambda: smooth(T, ONE + 3 * (T > 0.6), unpenalized="step(t - c)"),
    "adaptive": lambda: smooth(T, np.c_[BUMP, T + ONE / 1e3], adaptive=True),
    "covariates": lambda: smooth(T, Y, unpenalized=pd.DataFrame({"dose": WHO})),
    "functions": lambda: smooth(T, ONE, unpenalized="sin(20*t), 1"),
    "free basis": lambda: smooth(T, ONE, unpenalized=lfda.FourierBasis((0, 1), 3, 0.2)),
    "splines": lambda: smooth(T, Y, basis=lfda.BSplineBasis((0, 1), 9, periodic=True), period=1),
    "legendre": lambda: smooth(T, ONE, basis=lfda.PolynomialBasis((0, "pi"), 6)),
    "symbolic": lambda: smooth(T, ONE, basis=lfda.SymbolicBasis("1, t, sin(6*t)")),
    "long": lambda: smooth(T, ONE, "D^2 + k^2", group=np.array(list("xyz"))[WHO]),
    "copies": lambda: smooth(np.r_[T, T], np.r_[Y, Y]),
    "subject": lambda: smooth(T, ONE, group=WHO, period=0.7)[1],
    "lazy": lambda: smooth(ARRAY.chunk(site=2)),
    "lazy, robust": lambda: smooth((ARRAY + 9 * (ARRAY.t == T[7])).chunk(site=2), loss="robust"),
    "best": lambda: lfda.compare(T, Y, [2, "D^2 + k^2"]).best,
    "learned": lambda: smooth(
        T, ONE, lfda.pda(smooth(T, Y, 4), 2, lfda.BSplineBasis((0, 1), 5)).operator
    ),
}

FACTS = """
def facts(fit):
    at = [0.1, 0.45, 0.9]
    band, new = fit.band(at), fit.band(at, kind="sampling" if fit.model.loss else "prediction")
    found = [fit(at, 1), fit.fitted, fit.df, fit.sigma, band.lower, new.upper]
    found += [*fit.intervals.values(), *(term.band(at).se for term in fit.components.values())]
    return [np.asarray(one, float).tolist() for one in found], fit.summary()
"""


@pytest.mark.parametrize("names", np.array_split(list(KINDS), 3), ids=lambda names: names[0])
def test_every_kind_of_fit_loads_in_a_new_process_with_the_same_values_and_limits(names, tmp_path):
    fits = {str(tmp_path / f"{name}.lfda"): KINDS[name]() for name in names}
    for path, fit in fits.items():
        fit.save(path)
    program = f"import json, sys, lfda, numpy as np{FACTS}"
    program += "print(json.dumps([facts(lfda.load(path)) for path in sys.argv[1:]]))"
    found = json.loads(subprocess.check_output([sys.executable, "-c", program, *fits]))
    exec(FACTS, scope := {"np": np})
    for (path, fit), (values, summary) in zip(fits.items(), found, strict=True):
        expected, text = scope["facts"](fit)
        assert summary == text
        for own, other in zip(values, expected, strict=True):
            np.testing.assert_allclose(own, other, rtol=1e-7, atol=1e-9, err_msg=path)


DAYS = pd.date_range("2021-03-20", periods=40, name="day")
LEVELS = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["site", "depth"])


@pytest.mark.parametrize(
    "y",
    [
        pd.DataFrame(Y, DAYS.tz_localize("Europe/Paris"), LEVELS),
        pd.DataFrame(Y, DAYS - DAYS[0], pd.CategoricalIndex(["x", "=y", "z"], name="kind")),
        pd.DataFrame(Y, DAYS.to_period("D"), DAYS[:3]),
        pd.DataFrame(Y, columns=[("a", 1), 2.5, None]),
        pd.Series(ONE, 2**62 + 10 * np.arange(40), name="ticks"),
        ARRAY.assign_coords(t=DAYS.values, height=("site", [1.5, 2, np.nan]), model="m1"),
        ARRAY.assign_coords(
            t=xr.date_range("2001", periods=40, calendar="noleap", use_cftime=True)
        ),
        ARRAY.expand_dims(run=[1, 2]).stack(both=["run", "site"]),
    ],
    ids=["zone", "durations", "periods", "mixed", "large", "xarray", "cftime", "stacked"],
)
def test_labels_come_back(y, tmp_path):
    fit = smooth(y)
    fit.save(tmp_path / "fit")
    again = lfda.load(tmp_path / "fit")
    if isinstance(y, xr.DataArray):
        xr.testing.assert_identical(again.fitted.round(9), fit.fitted.round(9))
    else:
        pd.testing.assert_frame_equal(pd.DataFrame(again.fitted), pd.DataFrame(fit.fitted))
    pd.testing.assert_frame_equal(again.to_frame(), fit.to_frame())


def test_a_file_of_format_1_opens():
    fit = lfda.load(FORMAT_1)
    expected = json.loads(FORMAT_1.with_suffix(".json").read_text())
    assert (fit.names, fit.effects.names) == (["north", "south"], ["rain"])
    assert str(fit.fitted.index.tz) == "Europe/Paris"
    for name, values in fit.band(fit.fitted.index[[3, 30]]).columns.items():
        assert_close(values, expected[name], 1e-5)
    assert_close(fit.parameters["P"], expected["P"])


def rewritten(content, change):
    """A sound zip file, whose members have been changed."""
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        members = {name: old.read(name) for name in old.namelist()}
    change(members)
    with zipfile.ZipFile(result := io.BytesIO(), "w") as new:
        for name, own in members.items():
            new.writestr(name, own)
    return result.getvalue()


def loaded_or_refused(content, folder):
    (path := folder / "mangled").write_bytes(content)
    try:
        fit = lfda.load(path)
    except DataError as error:
        return str(error)
    assert np.isfinite(np.asarray(fit.fitted)).any()
    return fit


@settings(max_examples=150)
@given(st.data())
def test_damaged_bytes_give_the_same_fit_or_a_refusal(tmp_path_factory, data):
    content = bytearray(FORMAT_1.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place : place + data.draw(st.sampled_from([1, 1, 7, 10**6]))] = data.draw(
        st.binary(max_size=1)
    )
    found = loaded_or_refused(bytes(content), tmp_path_factory.mktemp("bytes"))
    assert isinstance(found, str) or found.fitted.equals(lfda.load(FORMAT_1).fitted)


ODD = [
    None,
    True,
    -1,
    0,
    10**30,
    1e308,
    "",
    "x",
    "9^9^9",
    [],
    [[]],
    {},
    {"$": "float", "of": ["nan"]},
]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=250)
@given(st.data())
def test_a_mangled_document_or_array_gives_a_fit_or_a_refusal(tmp_path_factory, data):
    def change(members):
        name = data.draw(st.sampled_from(["fit.json"] * len(members) + sorted(members)))
        if name != "fit.json":
            array = np.load(io.BytesIO(members[name]))
            others = [array[:1], array.T, array[..., :0], array[::-1], np.zeros_like(array)]
            others += [np.full(array.shape, value) for value in (np.nan, -1, 1e300, "x")]
            np.save(file := io.BytesIO(), data.draw(st.sampled_from(others)))
            members[name] = file.getvalue()
            return
        node = document = json.loads(members[name])
        while True:
            key = data.draw(
                st.sampled_from(sorted(node) if isinstance(node, dict) else range(len(node)))
            )
            if not (
                isinstance(node[key], (dict, list)) and node[key] and data.draw(st.integers(0, 5))
            ):
                break
            node = node[key]
        node[key] = data.draw(st.sampled_from(ODD))
        members[name] = json.dumps(document)

    found = loaded_or_refused(
        rewritten(FORMAT_1.read_bytes(), change), tmp_path_factory.mktemp("parts")
    )
    assert (
        found.startswith("Cannot load") if isinstance(found, str) else len(found.to_frame()) == 120
    )


class Trap:
    def __reduce__(self):
        return os.mkdir, ("trap",)


def test_nothing_in_a_file_is_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save(file := io.BytesIO(), np.array([Trap()]), allow_pickle=True)

    def with_code(members):
        document = json.loads(members["fit.json"])
        document["model"]["terms"][0]["coefficients"][0] = "__import__('os').mkdir('trap')"
        members["fit.json"] = json.dumps(document)

    pickled = rewritten(
        FORMAT_1.read_bytes(), lambda members: members.update({"0.npy": file.getvalue()})
    )
    for content in (pickle.dumps(Trap()), pickled, rewritten(FORMAT_1.read_bytes(), with_code)):
        assert loaded_or_refused(content, tmp_path).startswith("Cannot load")
    assert not Path("trap").exists()


def test_a_later_version_and_another_kind_of_file_are_named(tmp_path):
    later = rewritten(
        FORMAT_1.read_bytes(),
        lambda m: m.update({"fit.json": '{"format": "lfda fit", "version": 2}'}),
    )
    assert "version 2, from a later lfda" in loaded_or_refused(later, tmp_path)
    assert "not a saved fit" in loaded_or_refused(b"t,y\n1,2\n", tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forcing": np.sin}, "a Python function cannot be stored"),
        ({"forcing": sp.gamma(lfda.t + 1)}, "cannot be stored"),
    ],
)
def test_what_cannot_be_stored_is_refused_and_the_old_file_stays(options, message, tmp_path):
    (path := tmp_path / "fit").write_text("old")
    with pytest.raises(DataError, match=message):
        smooth(T, ONE, **options).save(path)
    assert ([*tmp_path.iterdir()], path.read_text()) == ([path], "old")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "fit").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(DataError, match="No space"):
        smooth(T, ONE).save(path)
    assert ([*tmp_path.iterdir()], path.read_text()) == ([path], "old")
