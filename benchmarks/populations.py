"""Sparse subjects: how well their other points are predicted, and how fast."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import lfda
from benchmarks.measure import duration, rms, seconds, table

_DRAWS = 30
_REAL = [
    ("berkeley_girls", 4, None),
    ("canadian_temperature", 6, 365),
    ("canadian_precipitation", 12, 365),
    ("lip", 6, None),
    ("theophylline", 5, None),
]


def _long(name: str) -> tuple[Any, Any, Any]:
    """With a column for each subject."""
    data = lfda.datasets.load(name)
    if data.group is None:
        t, y = np.broadcast_arrays(data.t[:, None], data.y)
    else:
        t, y = (one.reshape(len(set(data.group)), -1).T for one in (data.t, data.y))
    return t, y, np.indices(y.shape)[1]


def _predictions() -> Iterator[list[object]]:
    for name, points, period in _REAL:
        (t, y, group), found = _long(name), []
        for seed in range(_DRAWS):
            kept = np.random.default_rng(seed).random(y.shape).argsort(axis=0) < points
            data = t.ravel(), np.where(kept, y, np.nan).ravel()
            options = {"group": group.ravel(), "period": period}
            band = lfda.population(*data, **options).band_at_rows(kind="prediction")
            shrunk = lfda.smooth(*data, **options, forcing="mean", pooled=True).fitted
            held, inside = ~kept.ravel(), (band.lower < y.ravel()) & (y.ravel() < band.upper)
            errors = (rms((one - y.ravel())[held]) for one in (band.estimate, shrunk))
            found.append([*errors, inside[held].mean()])
        covers = np.array(found)[:, 2]
        yield [name, points, *np.mean(found, axis=0), f"{covers.min():.2f} to {covers.max():.2f}"]


def _simulated(count: int) -> tuple[Any, Any, Any, Any]:
    rng = np.random.default_rng(count)
    t, (level, wave) = rng.random((count, 6)), rng.standard_normal((2, count, 1))
    truth = (np.sin(6 * t) + level / 2 + wave * np.sin(2 * np.pi * t)).ravel()
    return t.ravel(), truth + rng.normal(0, 0.2, t.size), np.arange(count).repeat(6), truth


def _gamm(peers: Path, t: Any, y: Any, group: Any) -> tuple[float, Any]:
    with tempfile.NamedTemporaryFile() as file:
        np.savetxt(file.name, np.c_[t, group, y])
        command = [peers / "r/bin/Rscript", Path(__file__).with_suffix(".R"), file.name]
        time, *fitted = map(float, subprocess.check_output(command).split())
    return time, np.array(fitted)


def _races(peers: Path) -> Iterator[list[object]]:
    for count in (500, 10_000, 100_000):
        t, y, group, truth = _simulated(count)
        lazy = xr.DataArray(y, dims="row").chunk(row=200_000)
        fit = partial(lfda.population, t, group=group, workers=1)
        calls = [partial(fit, y), partial(fit, pd.Series(y)), lambda: fit(lazy).fitted.compute()]  # noqa: B023
        times = list(map(seconds, calls))
        row: list[object] = [f"{count:,}", *map(duration, times), rms(fit(y).fitted - truth)]
        if count == 500:
            time, fitted = _gamm(peers, t, y, group)
            row += [f"{duration(time)} ({time / times[0]:.0f}×)", rms(fitted - truth)]
        yield row + [""] * (7 - len(row))


def run(peers: Path) -> None:
    table(
        f"A few random points of each subject predict the rest ({_DRAWS} draws)",
        ["data", "points", "RMSE", 'with `forcing="mean"`', "cover", "in single draws"],
        _predictions(),
    )
    table(
        "Subjects of 6 points",
        ["subjects", "numpy", "pandas", "Dask", "RMSE", "gamm", "its RMSE"],
        _races(peers),
    )
