"""Does learning the operator pay, and do its limits and tests keep their promises?"""

from collections.abc import Iterator

import numpy as np

import lfda
from benchmarks import signals
from benchmarks.measure import rms, table

SD = 0.1


def _times(rng: np.random.Generator, draw: int) -> np.ndarray:
    return np.sort(rng.uniform(0, 10, 100)) if draw % 2 else np.linspace(0, 10, 100)


def discovery(draws: int) -> Iterator[list[object]]:
    for family in (*signals.STRUCTURED, *signals.NEARLY, *signals.UNSTRUCTURED):
        rng, errors, plain = np.random.default_rng(1), [], 0
        for draw in range(draws):
            t, signal = _times(rng, draw), family(rng)
            y = signal(t) + rng.normal(0, SD, len(t))
            found = lfda.discover(t, y)
            plain += not found.best.parameters
            fits = lfda.smooth(t, y, lam="gcv"), found.best
            truths = signal(t), signals.slope(signal, t)
            errors.append([[rms(f(t, nu) - truths[nu]) for f in fits] for nu in (0, 1)])
        mean = np.mean(errors, axis=0)
        yield [family.__name__.replace("_", " "), *(mean[:, 1] / mean[:, 0]), plain / draws]


def intervals(draws: int) -> Iterator[list[object]]:
    cases = {
        "D^4 + w^2*D^2": (lambda t: 0.2 * t + 0.3 * np.sin(2 * t), {"w": 2}),
        "D*(D + k)": (lambda t: 1 - np.exp(-0.7 * t), {"k": 0.7}),
        "(D + a)^2 + w^2": (lambda t: np.exp(-0.2 * t) * np.sin(3 * t), {"a": 0.2, "w": 3}),
    }
    for L, (signal, truth) in cases.items():
        rng, hits, curve = np.random.default_rng(2), [], []
        for draw in range(draws):
            t = _times(rng, draw)
            fit = lfda.smooth(t, signal(t) + rng.normal(0, SD, len(t)), L)
            hits.append([fit.intervals[p][0] <= truth[p] <= fit.intervals[p][1] for p in truth])
            band = fit.band()
            curve.append(np.mean((band.lower <= signal(t)) & (signal(t) <= band.upper)))
        shares = zip(truth, np.mean(hits, axis=0), strict=True)
        yield [f"`{L}`", ", ".join(f"{p}: {share:.3f}" for p, share in shares), np.mean(curve)]


def rejections(draws: int) -> Iterator[list[object]]:
    t = np.linspace(0, 10, 100)
    bump = np.exp(-((t - 5) ** 2))
    cases = {"known": ("D^3 + 4*D", 0.0), "w estimated": ("D^3 + w^2*D", 0.0)}
    cases |= {f"AR(1) errors, correlation {link}": ("D^3 + 4*D", link) for link in (0.3, 0.6)}
    for name, (L, link) in cases.items():
        rng, row = np.random.default_rng(3), []
        root = np.linalg.cholesky(link ** np.abs(np.subtract.outer(range(100), range(100))))
        for height, count in ((0, draws), (SD, draws // 10), (2 * SD, draws // 10)):
            ys = np.sin(2 * t) + height * bump + rng.normal(0, SD, (count, 100)) @ root.T
            checks = (lfda.check_model(t, y, L, rng, simulations=199) for y in ys)
            row.append(float(np.mean([check.pvalue <= 0.05 for check in checks])))
        yield [name, *row]


def run(share: float) -> None:
    draws = round(60 * share)
    table(
        f"discover: RMSE over that of a GCV cubic spline ({draws} draws, n = 100, σ = {SD})",
        ["signals", "curve", "slope", "share given a plain D^m"],
        discovery(draws),
    )
    draws = round(200 * share)
    table(f"Coverage of 95% limits ({draws} draws)", ["L", "parameters", "curve"], intervals(draws))
    draws = round(1000 * share)
    table(
        f"check_model: rejections at 5% ({draws} draws under the model, {draws // 10} with a bump)",
        ["harmonic acceleration", "true model", "bump of 1σ", "bump of 2σ"],
        rejections(draws),
    )
