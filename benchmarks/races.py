"""Curves with their own times, weights or rates, and structural models, beside their peers."""

import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import curve_fit
from scipy.signal import lfilter
from statsmodels.api import tsa
from whittaker_eilers import WhittakerSmoother

import lfda
from benchmarks.measure import duration, noisy_sine, rms, seconds, table

Job = tuple[str, Callable[[], Any], str, Any, Any]
"""Its name, our call, the peer's name, its call or its time and values, and the truth."""


def _ours(*data: Any, **options: Any) -> Callable[[], Any]:
    return lambda: lfda.smooth(*data, workers=1, **options).fitted


def in_r(peers: Path, t: Any, y: Any, w: Any, order: int = 2) -> tuple[float, Any]:
    """The time, and a row of fitted values for each curve."""
    with tempfile.NamedTemporaryFile() as file:
        np.array([t.T, y.T, w.T]).tofile(file.name)
        script = Path(__file__).with_suffix(".R")
        command = [peers / "pspline/bin/Rscript", script, file.name, str(len(t)), str(order)]
        time, *fitted = map(float, subprocess.check_output(command).split())
    return time, np.reshape(fitted, y.T.shape)


def own_times(peers: Path) -> Job:
    rng = np.random.default_rng(0)
    t = np.arange(12)[:, None] + rng.uniform(-0.4, 0.4, (12, 2000))
    truth = np.sin(t / 2)
    y, group = rng.normal(truth, 0.2), np.arange(2000).repeat(12)
    ours = _ours(t.T.ravel(), y.T.ravel(), group=group, lam="gcv")
    name = "2,000 curves of 12 points at their own times, GCV"
    return name, ours, "smooth.Pspline", in_r(peers, t, y, 1 + 0 * y), truth.T


def _weighted() -> tuple[Any, ...]:
    rng, t = np.random.default_rng(0), np.arange(230.0)
    w, truth = rng.uniform(0.2, 1, (230, 2000)), np.sin(t / 15)[:, None]
    return t, rng.normal(truth, 0.1 / np.sqrt(w)), w, truth


def own_weights(_: Path) -> Job:
    t, y, w, truth = _weighted()

    def theirs() -> Any:
        smoother, found = WhittakerSmoother(lmbda=100, order=2, data_length=len(t)), []
        for values, weights in zip(y.T, w.T, strict=True):
            smoother.update_weights(weights.tolist())
            found.append(smoother.smooth(values.tolist()))
        return np.transpose(found)

    name = "2,000 curves of 230 points with their own weights, λ given"
    return name, _ours(t, y, w=w, lam=100), "whittaker-eilers", theirs, truth


def own_weights_by_gcv(peers: Path) -> Job:
    t, y, w, truth = _weighted()
    time, fitted = in_r(peers, t[:, None] + 0 * y, y, w)
    return "the same, GCV", _ours(t, y, w=w, lam="gcv"), "smooth.Pspline", (time, fitted.T), truth


def own_rates(_: Path) -> Job:
    rng, t = np.random.default_rng(0), np.linspace(0, 10, 50)
    truth = 1 + rng.uniform(1, 3, 200) * np.exp(-rng.uniform(0.3, 1.5, 200) * t[:, None])
    y = rng.normal(truth, 0.05)

    def decay(t: Any, level: float, size: float, k: float) -> Any:
        return level + size * np.exp(-k * t)

    def theirs() -> Any:
        return np.transpose([decay(t, *curve_fit(decay, t, one, [1, 1, 1])[0]) for one in y.T])

    name = "`D*(D + k)` at λ = ∞, a rate for each of 200 curves"
    return name, _ours(t, y, "D*(D + k)", lam=np.inf), "`curve_fit`", theirs, truth


def _structural(y: Any, **parts: Any) -> Callable[[], Any]:
    def theirs() -> Any:
        found = tsa.UnobservedComponents(y, "smooth trend", **parts).fit(disp=False)
        return found.level.smoothed + sum(one.smoothed for one in found.freq_seasonal or [])

    return theirs


def correlated(_: Path) -> Job:
    t = np.arange(400.0)
    truth = np.sin(t / 40)
    y = truth + lfilter([0.1], [1, -0.6], np.random.default_rng(0).standard_normal(400))
    theirs = _structural(y, autoregressive=1)
    return '`noise="ar1"`, n = 400', _ours(t, y, noise="ar1"), "statsmodels", theirs, truth


def trend_and_season(_: Path) -> Job:
    t = np.arange(400.0)
    truth = np.sin(t / 60) + (1 + t / 800) * np.sin(2 * np.pi * t / 12)
    y = np.random.default_rng(0).normal(truth, 0.2)
    ours = _ours(t, y, {"trend": 2, "season": lfda.seasonal(12)})
    theirs = _structural(y, freq_seasonal=[{"period": 12, "harmonics": 1}])
    return "trend and season, n = 400", ours, "statsmodels", theirs, truth


def short_curve(peers: Path) -> Job:
    t, y = noisy_sine(1500, even=True)
    theirs = in_r(peers, t[:, None], y[:, None], np.ones((1500, 1)))
    return "D², GCV, n = 1,500", _ours(t, y, lam="gcv"), "smooth.Pspline", theirs, np.sin(9 * t)


def fourth_order(peers: Path) -> Job:
    t = np.arange(1e4)
    y = np.random.default_rng(0).normal(truth := np.sin(t / 5), 0.1)
    theirs = in_r(peers, t[:, None], y[:, None], np.ones((len(t), 1)), 4)
    return "D⁴, GCV, n = 1e4", _ours(t, y, 4, lam="gcv"), "smooth.Pspline", theirs, truth


JOBS = [
    own_times,
    own_weights,
    own_weights_by_gcv,
    own_rates,
    correlated,
    trend_and_season,
    short_curve,
    fourth_order,
]


def _rows(peers: Path) -> Iterator[list[object]]:
    for name, ours, peer, theirs, truth in (job(peers) for job in JOBS):
        with warnings.catch_warnings(action="ignore"):
            time, fitted = (seconds(theirs), theirs()) if callable(theirs) else theirs
        own = seconds(ours)
        errors = (rms(np.reshape(one, np.shape(fitted)) - truth) for one in (ours(), fitted))
        yield [name, duration(own), peer, duration(time), f"{time / own:.1f}×", *errors]


def run(peers: Path) -> None:
    header = ["job", "lfda", "peer", "its time", "ratio", "RMSE", "the peer's"]
    table("Many curves, and structural models", header, _rows(peers))
