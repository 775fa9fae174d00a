"""The fit with no options, beside mgcv's, over many signals, sizes and kinds of noise."""

import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

import lfda
from benchmarks.measure import rms, table
from lfda.data.values import Array
from lfda.operators.numeric import Functions
from lfda.operators.parsing import as_function

_LEAST_POINTS = {
    "t + 0.6*t^2": 8,
    "exp(-4*t)": 8,
    "sin(6*t)": 8,
    "3*abs(t - 0.4)": 14,
    "sin(4*t) + 2*exp(-300*(t - 0.5)^2)": 40,
    "sin(60*t)": 40,
    "tanh(60*(t - 0.4))": 200,
    "sin(6*t) + 0.3*sin(70*t)": 200,
    "3*sqrt(t*(1 - t))*sin(2.4*pi/(t + 0.2))": 200,
}
_NOISES = ((0.05, 0.0), (0.3, 0.0), (0.2, 0.3), (0.2, 0.6), (0.2, 0.8))


def _cells(draws: int) -> Iterator[tuple[str, Array, Array, Array]]:
    rng = np.random.default_rng(0)
    for n, (sd, link), text in product((8, 14, 40, 200, 800), _NOISES, _LEAST_POINTS):
        if n >= _LEAST_POINTS[text] and (not link or n * (1 - link) >= 20 * (1 + link)):
            t = np.linspace(0, 1, n)
            t[1:-1] += (sd == 0.3) * rng.uniform(-0.45, 0.45, n - 2) / (n - 1)
            root = np.linalg.cholesky(link ** np.abs(np.subtract.outer(range(n), range(n))))
            truth = Functions((as_function(text),))(t)
            kind = "correlated" if link else "independent"
            yield kind, t, truth, truth + root @ rng.normal(0, sd, (n, draws))


def _mgcv(peers: Path, t: Array, y: Array) -> tuple[Array, Array]:
    with tempfile.NamedTemporaryFile() as data:
        np.column_stack([t, y]).T.tofile(data.name)
        script, sizes = Path(__file__).with_name("mgcv.R"), map(str, y.shape)
        subprocess.run([peers / "r" / "bin" / "Rscript", script, data.name, *sizes], check=True)
        estimate, se = np.fromfile(data.name).reshape(-1, 2, len(t)).transpose(1, 2, 0)
    return estimate, 1.96 * se


def _rows(peers: Path, draws: int) -> Iterator[list[object]]:
    found = defaultdict(list)
    for kind, t, truth, y in _cells(draws):
        lams = np.geomspace(1e-3 / len(t) ** 3, len(t), 40)
        best = min(rms(lfda.smooth(t, y, lam=lam).fitted - truth) for lam in lams)
        band = lfda.smooth(t, y).band(t)
        fits = {"lfda": (band.estimate, band.upper - band.estimate), "mgcv": _mgcv(peers, t, y)}
        for (name, (estimate, half)), group in product(fits.items(), ("all", kind)):
            miss = np.abs(estimate - truth)
            found[group, name] += [(rms(miss) / best, np.mean(miss <= half), rms(half) / best)]
    for (group, name), cells in sorted(found.items()):
        error, cover, half = np.transpose(cells)
        covers = cover.mean(), cover.min(), np.mean(cover >= 0.9)
        yield [group, name, error.mean(), error.max(), *covers, half.mean() / 1.96]


def run(peers: Path, share: float) -> None:
    draws = round(25 * share)
    header = "errors, method, mean error, worst, mean cover, worst, cells covering 0.9, width"
    table(f"The default fit ({draws} draws a cell)", header.split(", "), _rows(peers, draws))
