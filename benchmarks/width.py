"""Every feature, small and large, through each interface; then growth with n, and start-up."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import lfda
from benchmarks.measure import duration, noisy_sine, seconds, table

SIZES = (370, 73_000)

Job = Callable[[np.ndarray, np.ndarray], Callable[[], object]]


def _smoothing(*args: Any, **options: Any) -> Job:
    return lambda t, y: lambda: lfda.smooth(t, y, *args, workers=1, **options).fitted


def _reading(read: Callable[[lfda.Fit, np.ndarray], object], L: Any = 2) -> Job:
    def prepare(t: np.ndarray, y: np.ndarray) -> Callable[[], object]:
        fit, grid = lfda.smooth(t, y, L), np.linspace(t[0], t[-1], len(t))
        return lambda: read(fit, grid)

    return prepare


def _system(text: str) -> Job:
    return lambda t, y: lambda: lfda.smooth(t, {"x": y}, text).fitted


def _with_gaps(t: np.ndarray, y: np.ndarray) -> Callable[[], object]:
    table = y[:, None] + np.zeros(20)
    table[np.random.default_rng(0).random(table.shape) < 0.1] = np.nan
    return lambda: lfda.smooth(t, table, workers=1).fitted


def _labelled(wrap: Callable[[np.ndarray, np.ndarray], Any]) -> Job:
    def prepare(t: np.ndarray, y: np.ndarray) -> Callable[[], object]:
        data = wrap(np.datetime64("2020", "us") + (t * 1e14).astype("timedelta64[us]"), y)
        return lambda: lfda.smooth(data, workers=1).fitted

    return prepare


JOBS: dict[str, Job] = {
    "D², λ given": _smoothing(lam=1e-3),
    'D², "gcv"': _smoothing(lam="gcv"),
    'D², "auto"': _smoothing(),
    'D², "cv"': _smoothing(lam="cv"),
    'D², "cv", 5 folds': _smoothing(lam="cv", folds=5),
    "D², df=12": _smoothing(df=12),
    "pandas Series with dates": _labelled(lambda t, y: pd.Series(y, t)),
    "xarray with dates": _labelled(lambda t, y: xr.DataArray(y, {"time": t})),
    **{f"D^{m}": _smoothing(m) for m in (1, 3, 4, 6, 8, 12)},
    "harmonic acceleration": _smoothing(lfda.harmonic(0.6)),
    "the same, periodic": _smoothing(lfda.harmonic(1), period=1),
    "variable coefficients": _smoothing("D^2 + 1/(1 + t)*D"),
    "50 B-splines": _smoothing(basis=lfda.BSplineBasis((0, 1), 50)),
    "31 Fourier functions": _smoothing(basis=lfda.FourierBasis((0, 1), 31)),
    'noise="ar1"': _smoothing(noise="ar1"),
    "a sum of two terms": _smoothing({"trend": 2, "cycle": "D^2 + 81"}),
    "adaptive": _smoothing(adaptive=True),
    "nonnegative": _smoothing(shape="nonnegative"),
    "forcing": _smoothing(forcing="-81*sin(9*t)"),
    "one free parameter": _smoothing("D^4 + w^2*D^2"),
    "a linear system, one state hidden": _system("x' = w*y; y' = -w*x"),
    "a nonlinear equation": _system("x'' = -k*x - c*x^3"),
    "20 curves with their own gaps": _with_gaps,
    "values at n new times": _reading(lambda fit, grid: fit(grid)),
    "band at n new times": _reading(lambda fit, grid: fit.band(grid)),
    "sampling band": _reading(lambda fit, grid: fit.band(grid, kind="sampling")),
    "simultaneous band": _reading(lambda fit, grid: fit.band(grid, simultaneous=True)),
    "limits of an integral": _reading(lambda fit, grid: fit.interval(lfda.integral(0.1, 0.9))),
    "pda": _reading(lambda fit, grid: lfda.pda(fit), 4),
    "check_model": lambda t, y: lambda: lfda.check_model(t, y, "D^2 + 81", 0, workers=1),
}


def features() -> Iterator[list[object]]:
    for name, job in JOBS.items():
        yield [name, *(duration(seconds(job(*noisy_sine(n)), 0.2)) for n in SIZES)]


def learning() -> Iterator[list[object]]:
    t, y = noisy_sine(1000)
    yield ["one parameter, n = 1,000", duration(seconds(_smoothing("D^4 + w^2*D^2")(t, y)))]
    for n in (120, 10_000):
        t, y = noisy_sine(n)
        y = y + 2 * t + np.sin(31 * t)
        yield [f"discover, n = {n:,}", duration(seconds(lambda t=t, y=y: lfda.discover(t, y).best))]


def _in_new_process(code: str) -> list[str]:
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def growth() -> Iterator[list[object]]:
    for n in (10**4, 10**5, 10**6, 10**7):
        took, df, memory = _in_new_process(f"""
import time, lfda, numpy as np
rng = np.random.default_rng(1)
t = rng.random({n})
y = np.sin(9 * t) + rng.normal(0, 0.1, {n})
lfda.smooth(t[:999], y[:999], lam="gcv").df
start = time.perf_counter()
fit = lfda.smooth(t, y, lam="gcv", workers=1)
fit.fitted, fit.df
took = time.perf_counter() - start
print(took, fit.df, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
""")
        yield [f"{n:,}", duration(float(took)), f"{int(memory) / 1024:.0f} MB", float(df)]


def start_up() -> Iterator[list[object]]:
    def wall(*arguments: object, **environment: str) -> float:
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
        return time.perf_counter() - start

    yield ["`import lfda`", duration(min(wall("-c", "import lfda") for _ in range(5)))]
    yield [
        "`from lfda import smooth`",
        duration(min(wall("-c", "from lfda import smooth") for _ in range(5))),
    ]
    small = ("-m", "lfda", "smooth", lfda.datasets.load("melanoma").path)
    with tempfile.TemporaryDirectory() as folder:
        yield [
            "`lfda smooth`, 37 rows, the first time",
            duration(wall(*small, NUMBA_CACHE_DIR=folder)),
        ]
        yield [
            "the same, cached",
            duration(min(wall(*small, NUMBA_CACHE_DIR=folder) for _ in range(5))),
        ]
        large, out = Path(folder, "large.csv"), Path(folder, "out.csv")
        np.savetxt(
            large, np.column_stack(noisy_sine(SIZES[1])), delimiter=",", header="t,y", comments=""
        )
        times = [wall("-m", "lfda", "smooth", large, "-o", out) for _ in range(2)]
        yield [f"`lfda smooth -o`, {SIZES[1]:,} rows", duration(min(times))]


def run() -> None:
    table(
        'Features: one core, random times, λ by "auto" unless stated',
        ["job", *(f"n = {n:,}" for n in SIZES)],
        features(),
    )
    table("Learning", ["job", "time"], learning())
    table(
        "Growth with n: D², GCV, unsorted times",
        ["n", "time", "peak memory of the process", "df"],
        growth(),
    )
    table("Start-up and the command line", ["job", "wall time"], start_up())
