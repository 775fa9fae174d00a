"""Coverage of the bands, the gain from adaptive smoothing, and Ramsay's growth study."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

import lfda
from benchmarks.measure import rms, table
from lfda.operators.numeric import Functions
from lfda.operators.parsing import as_function


def _curve(text: str) -> Any:
    return Functions((as_function(text),))


def coverage(draws: int) -> Iterator[list[object]]:
    t, grid = np.linspace(0, 1, 200), np.linspace(0, 1, 101)
    lags = np.abs(np.subtract.outer(range(200), range(200)))
    covariances = {
        "independent": np.eye(200),
        "AR(1), 0.5": 0.5**lags,
        "AR(1), 0.6, plus white": (0.6**lags + np.eye(200)) / 2,
        "AR(1), 0.8, plus white": (0.8**lags + np.eye(200)) / 2,
        "growing fourfold": np.diag(0.4 + 1.2 * t) ** 2,
    }
    for text in ("sin(6*t)", "exp(-30*(t - 0.4)^2) + t"):
        for L, errors in [*product([2], covariances), *product([3, 4], list(covariances)[:2])]:
            truth, rng = _curve(text), np.random.default_rng(4)
            noise = np.linalg.cholesky(covariances[errors]) @ rng.normal(0, 0.2, (200, draws))
            fit = lfda.smooth(t, truth(t) + noise, L)
            bands = [fit.band(grid, nu) for nu in range(min(L, 3))]
            bands += [fit.band(grid, kind="sampling"), fit.band(grid, simultaneous=True)]
            inside = [
                (b.lower <= truth(grid, b.nu)) & (truth(grid, b.nu) <= b.upper) for b in bands
            ]
            shares: list[object] = [one.mean() for one in inside[:-1]]
            shares[min(L, 3) : min(L, 3)] = ["–"] * (3 - min(L, 3))
            yield [f"`{text}`", f"D^{L}", errors, *shares, inside[-1].all(axis=0).mean()]


def adaptation(draws: int) -> Iterator[list[object]]:
    t = np.linspace(0, 1, 200)
    texts = [
        "sin(3*t) + 2*exp(-2500*(t - 0.5)^2)",
        "tanh(60*(t - 0.3))",
        "sin(9*t)",
        "sin(25*t)",
        "t^2",
    ]
    for text in texts:
        truth = _curve(text)(t)
        y = truth + np.random.default_rng(5).normal(0, 0.1, (200, draws))
        band = lfda.smooth(t, y, adaptive=True).band(t)
        plain, adaptive = rms(lfda.smooth(t, y).fitted - truth), rms(band.estimate - truth)
        cover = np.mean((band.lower <= truth) & (truth <= band.upper))
        yield [f"`{text}`", plain, adaptive, adaptive / plain, cover]


def growth(count: int) -> Iterator[list[object]]:
    sample = lfda.jolicoeur(count, 6)
    ramsay = {"L": 4, "lam": 0.1, "basis": lfda.BSplineBasis(breaks=sample.t, order=6)}
    shrunk = {"L": 3, "pooled": True, "forcing": "mean"}
    methods: dict[str, dict[str, Any]] = {
        "Ramsay's: D⁴ in B-splines, λ = 0.1": ramsay,
        "the same, increasing": ramsay | {"shape": "increasing"},
        "D³ toward the mean": shrunk,
        "the same, adaptive": shrunk | {"adaptive": True},
        "the same, adaptive and increasing": shrunk | {"adaptive": True, "shape": "increasing"},
    }
    fits = {
        name: lfda.smooth(sample.t, sample.y, w=sample.w, **options)
        for name, options in methods.items()
    }
    fits |= {
        f"`population`, L = {m}": lfda.population(sample.t, sample.y, m, w=sample.w)
        for m in (2, 3, 4)
    }
    ages = np.linspace(1, 18, 69)
    for name, fit in fits.items():
        errors, at_data = (fit(t, 2) - sample.truth(t, 2) for t in (ages, sample.t))
        by_age = (rms(errors[ages == age]) for age in (1, 8, 12, 16, 18))
        yield [name, rms(errors), rms(at_data), *by_age]


def run(share: float) -> None:
    draws = round(300 * share)
    table(
        f"Coverage of 95% bands ({draws} draws, n = 200, σ = 0.2)",
        ["curve", "L", "errors", "x", "Dx", "D²x", "x, sampling", "x, simultaneous"],
        coverage(draws),
    )
    draws = round(100 * share)
    table(
        f"adaptive=True: RMSE ({draws} draws, n = 200, σ = 0.1)",
        ["curve", "plain", "adaptive", "ratio", "its coverage"],
        adaptation(draws),
    )
    table(
        "Growth study: RMSE of the acceleration (1,000 children)",
        ["method", "every quarter-year", "the 31 ages", "age 1", "8", "12", "16", "18"],
        growth(1000),
    )
