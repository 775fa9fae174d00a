"""Each loss beside mgcv's or qgam's: error, coverage and time."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special, stats

import lfda
from benchmarks.measure import duration, seconds, table

_SAMPLES, _KNOTS = 40, 20


def _in_r(
    peers: Path,
    t: np.ndarray,
    w: Any,
    y: np.ndarray,
    peer: str,
    level: float = 0,
    knots: int = _KNOTS,
) -> Any:
    with tempfile.NamedTemporaryFile() as file:
        np.savetxt(file.name, np.c_[t, w + 0 * t, y])
        command = [
            peers / "r/bin/Rscript",
            Path(__file__).with_suffix(".R"),
            file.name,
            peer,
            level,
            knots,
        ]
        time, *fits = map(float, subprocess.check_output(list(map(str, command))).split())
    return time, np.reshape(fits, y.shape, order="F")


def _error(fits: Any, truth: np.ndarray) -> float:
    return float(np.sqrt(((fits - truth[:, None]) ** 2).mean(axis=0)).mean())


def _cover(fit: lfda.Fit, truth: np.ndarray) -> str:
    band = fit.band()
    return f"{np.mean((band.lower <= truth[:, None]) & (truth[:, None] <= band.upper)):.3f}"


def _contaminated(rng: np.random.Generator) -> Iterator[list[object]]:
    for n in (50, 200, 1000):
        t, shape = np.linspace(0, 1, n), (n, 5 * _SAMPLES)
        for name, x in (
            ("wave", np.sin(6 * t)),
            ("peak", np.sin(4 * t) + 2 * np.exp(-((40 * t - 20) ** 2))),
        ):
            if name == "peak" and n < 200:
                continue
            y, wild = (
                x[:, None] + rng.normal(0, 0.15, shape),
                rng.random(shape).argsort(0) < n // 10,
            )
            ends = (np.arange(n) % (n - 1) == 0)[:, None]
            spoilt = (
                0,
                wild * rng.normal(0, 3, shape),
                wild * 1.5,
                (wild | ends) * rng.uniform(2, 1e4, shape),
            )
            clean = _error(lfda.smooth(t, y).fitted, x)
            ratios = (
                _error(lfda.smooth(t, y + one, loss="robust").fitted, x) / clean for one in spoilt
            )
            yield [name, n, *(f"{ratio:.2f}" for ratio in ratios)]


def _against_peers(peers: Path, rng: np.random.Generator) -> Iterator[list[object]]:
    for n in (100, 500):
        t, shape = np.linspace(0, 1, n), (n, _SAMPLES)
        x, spread = np.sin(6 * t) + np.exp(-((10 * t - 5) ** 2)), 0.1 + 0.4 * t
        X, mean, chance = x[:, None], np.exp(1 + x), special.expit(1.5 * x)
        cases: list[tuple[Any, ...]] = [
            (f"robust, t with {df} df", "robust", x, X + 0.2 * rng.standard_t(df, shape), 1, "scat")
            for df in (1, 3)
        ]
        cases += [
            ("counts near 4", "poisson", mean, rng.poisson(mean[:, None], shape), 1, "poisson"),
            (
                "counts near 0.4",
                "poisson",
                mean / 10,
                rng.poisson(mean[:, None] / 10, shape),
                1,
                "poisson",
            ),
            (
                "counts, dispersion 4",
                "poisson",
                5 * mean,
                rng.negative_binomial(5 * mean[:, None] / 3, 0.25, shape),
                1,
                "quasipoisson",
            ),
            (
                "single outcomes",
                "binomial",
                chance,
                rng.binomial(1, chance[:, None], shape),
                1,
                "binomial",
            ),
            (
                "shares of 20",
                "binomial",
                chance,
                rng.binomial(20, chance[:, None], shape) / 20,
                20,
                "binomial",
            ),
        ]
        for level in (0.5, 0.9):
            loss, normal = lfda.quantile(level), stats.norm.ppf(level)
            cases += [
                (
                    f"{loss}, normal",
                    loss,
                    x + 0.3 * normal,
                    X + rng.normal(0, 0.3, shape),
                    1,
                    "qgam",
                ),
                (
                    f"{loss}, fanning",
                    loss,
                    x + spread * normal,
                    X + rng.normal(0, spread[:, None], shape),
                    1,
                    "qgam",
                ),
                (
                    f"{loss}, skewed",
                    loss,
                    x + 0.3 * stats.expon.ppf(level),
                    X + rng.exponential(0.3, shape),
                    1,
                    "qgam",
                ),
            ]
        for name, loss, truth, y, w, peer in cases:
            fit = lfda.smooth(t, y, loss=loss, w=w + 0 * t)
            _, theirs = _in_r(peers, t, w, y, peer, getattr(loss, "level", 0))
            yield [
                name,
                n,
                peer,
                f"{_error(fit.fitted, truth) / _error(theirs, truth):.2f}",
                _cover(fit, truth),
            ]


def _races(peers: Path, rng: np.random.Generator) -> Iterator[list[object]]:
    for n, prefix in (500, ""), (20_000, "bam "):
        t = np.sort(rng.random(n))
        x = np.sin(6 * t) + np.exp(-((10 * t - 5) ** 2))
        for loss, peer, y in (
            ("robust", "scat", x + 0.2 * rng.standard_t(3, n)),
            ("poisson", "poisson", rng.poisson(np.exp(1 + x))),
        ):
            theirs, _ = _in_r(peers, t, 1, np.tile(y, (5, 1)).T, prefix + peer)
            ours = seconds(lambda t=t, y=y, loss=loss: lfda.smooth(t, y, loss=loss).fitted)
            yield [
                loss,
                n,
                duration(ours),
                prefix + peer,
                duration(theirs),
                f"{theirs / ours:.1f}×",
            ]


def run(peers: Path) -> None:
    kinds = ["clean", "two-sided", "one-sided", "gross, at the ends too"]
    table("Outliers", ["curve", "n", *kinds], _contaminated(np.random.default_rng(0)))
    table(
        "Losses",
        ["data", "n", "peer", "error", "cover"],
        _against_peers(peers, np.random.default_rng(0)),
    )
    table(
        "Time",
        ["loss", "n", "lfda", "peer", "its time", "ratio"],
        _races(peers, np.random.default_rng(0)),
    )
