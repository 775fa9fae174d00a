"""Threads, and a million curves on a local Dask cluster under a memory cap."""

import time
from collections.abc import Iterator

import dask
import dask.array as da
import numpy as np
import xarray as xr
from distributed import Client, LocalCluster
from distributed.diagnostics import MemorySampler

import lfda
from benchmarks.measure import duration, noisy_sine, seconds, table

CURVES, POINTS, CAP = 1_000_000, 200, "600MiB"


def threads() -> Iterator[list[object]]:
    t, y = noisy_sine(POINTS, curves=30_000)
    for workers in (1, None):
        took = seconds(lambda workers=workers: lfda.smooth(t, y, 4, workers=workers))
        yield [workers or "all cores", duration(took)]


def cluster() -> Iterator[list[object]]:
    t = np.linspace(0, 1, POINTS)
    noise = da.random.default_rng(0).normal(0, 0.1, (POINTS, CURVES), chunks=(POINTS, 2500))
    y = xr.DataArray(np.sin(9 * t)[:, None] + noise, {"t": t}, ("t", "curve"))
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(memory_limit=CAP, **options) as workers, Client(workers):
        for pooled in (False, True):
            sampler, start = MemorySampler(), time.perf_counter()
            with sampler.sample("run", interval=0.1):
                fit = lfda.smooth("t", y, lam="gcv", pooled=pooled)
                df, error = dask.compute(
                    fit.df.mean(), ((fit.fitted - np.sin(9 * y.t)) ** 2).mean()
                )
            peak = max(memory for _, memory in sampler.samples["run"]) / 2**20
            took = duration(time.perf_counter() - start)
            yield [
                "pooled" if pooled else "for each curve",
                took,
                f"{peak:.0f} MB",
                float(df),
                float(error) ** 0.5,
            ]


def run() -> None:
    table(f"Threads: 30,000 curves of {POINTS} points, D⁴", ["workers", "time"], threads())
    table(
        f"Dask: {CURVES:,} curves of {POINTS} points (1.6 GB), two processes capped at {CAP} each",
        ["GCV", "time", "peak memory of both", "mean df", "RMSE"],
        cluster(),
    )
