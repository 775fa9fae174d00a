"""How often the 95% limits of what papers report hold the truth, under the default fit."""

from collections.abc import Callable, Iterator

import numpy as np

import lfda
from benchmarks.measure import table

SAMPLES = 400
_FINE = np.linspace(0, 1, 200_001)
_SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "a wave": lambda t: np.sin(2 * np.pi * t),
    "a bump": lambda t: np.exp(-(((t - 0.4) / 0.15) ** 2)),
    "a narrow bump": lambda t: np.exp(-(((t - 0.6) / 0.05) ** 2)),
    "a skewed peak": lambda t: 2 * (np.exp(-3 * t) - np.exp(-15 * t)),
    "a corner": lambda t: np.where(t < 0.3, t / 0.3, np.exp(4 * (0.3 - t))),
}


def _held(band: lfda.Band, truth: object) -> tuple[str, str]:
    """The coverage, and the half-width in root mean square errors."""
    cover = np.mean((band.lower <= truth) & (truth <= band.upper))
    error = np.sqrt(np.mean((band.estimate - truth) ** 2))
    return f"{cover:.3f}", f"{np.median(band.upper - band.lower) / 2 / error:.1f}"


def _noise(rng: np.random.Generator, n: int, sd: float, rho: float = 0) -> np.ndarray:
    errors = rng.normal(0, sd, (n, SAMPLES))
    for i in range(1, n if rho else 0):
        errors[i] = rho * errors[i - 1] + np.sqrt(1 - rho**2) * errors[i]
    return errors


def _peaks(rng: np.random.Generator) -> Iterator[list[object]]:
    cases = [(name, 100, 0.1, 2) for name in _SHAPES]
    cases += [("a wave", 25, 0.2, 2), ("a bump", 400, 0.3, 2), ("a narrow bump", 100, 0.1, 4)]
    for name, n, sd, order in cases:
        t, x = np.linspace(0, 1, n), _SHAPES[name]
        found = lfda.smooth(t, x(t)[:, None] + _noise(rng, n, sd), order).peak()
        setting = f"{name}, n = {n}, σ = {sd}, D^{order}"
        yield ["time of a peak", setting, *_held(found.time, _FINE[x(_FINE).argmax()])]
        yield ["height of a peak", setting, *_held(found.height, x(_FINE).max())]
    t = np.linspace(0, 1, 60)
    for order in (2, 4):
        found = lfda.smooth(t, np.tanh(6 * t - 3)[:, None] + _noise(rng, 60, 0.05), order).peak(1)
        yield ["time of the steepest slope", f"tanh, n = 60, D^{order}", *_held(found.time, 0.5)]
        yield ["steepest slope", f"tanh, n = 60, D^{order}", *_held(found.height, 6)]


def _sums(rng: np.random.Generator) -> Iterator[list[object]]:
    t = np.arange(72) / 12
    parts = {"trend": np.sin(t) + t / 3, "season": (1 + t / 12) * np.cos(2 * np.pi * t - 1) / 2}
    y = sum(parts.values())[:, None] + _noise(rng, len(t), 0.2)[:, : SAMPLES // 4]
    fit = lfda.smooth(t, y, {"trend": 2, "season": lfda.harmonic(1)})
    for name, truth in parts.items():
        yield [
            f"the {name} of a sum",
            "n = 72",
            *_held(fit.components[name].band(), truth[:, None]),
        ]
    y = (np.cos(2 * np.pi * t - 1) + 0.2 * np.cos(4 * np.pi * t))[:, None] + _noise(
        rng, len(t), 0.3
    )
    found = lfda.smooth(t, y, lfda.harmonic(1), period=1).cycle()
    yield ["amplitude of a cycle", "n = 72", *_held(found.amplitude, 1)]
    yield ["phase of a cycle", "n = 72", *_held(found.phase, 1)]


def _others(rng: np.random.Generator) -> Iterator[list[object]]:
    for n, rho in ((15, 0), (100, 0), (200, 0.6)):
        t, setting = np.linspace(0, 1, n), f"n = {n}, ρ = {rho}"
        wave, bump, z = (
            _SHAPES["a wave"](t)[:, None],
            _SHAPES["a bump"](t)[:, None],
            rng.normal(size=n),
        )
        first, second = (lfda.smooth(t, x + _noise(rng, n, 0.2, rho)) for x in (wave, bump))
        yield ["a difference", setting, *_held((first - second).band(), wave - bump)]
        new = wave + _noise(rng, n, 0.2)
        yield ["a new observation", setting, *_held(first.band(kind="prediction"), new)]
        y = wave + (0.5 * z + (t > 0.5))[:, None] + _noise(rng, n, 0.2, rho)
        effects = lfda.smooth(t, y, unpenalized=np.c_[z, t > 0.5]).effects
        for j, (name, truth) in enumerate({"a covariate's effect": 0.5, "a jump": 1}.items()):
            own = lfda.Band(*(table[j] for table in effects.columns.values()), 0.95, "posterior")
            yield [name, setting, *_held(own, truth)]


def _means(rng: np.random.Generator) -> Iterator[list[object]]:
    t = np.linspace(0, 1, 40)
    for count, spread in ((5, 0.3), (100, 0.3), (100, 0)):
        truth, bands = _SHAPES["a bump"](t), []
        for _ in range(SAMPLES // 2):
            own = np.c_[t**0, np.sin(4 * t)] @ rng.normal(0, spread, (2, count))
            bands.append(
                lfda.smooth(t, truth[:, None] + own + rng.normal(0, 0.2, own.shape)).mean().band()
            )
        tables = np.transpose([list(band.columns.values()) for band in bands], (1, 0, 2))
        yield [
            "a mean",
            f"{count} curves, spread {spread}",
            *_held(lfda.Band(*tables, 0.95, ""), truth),
        ]


def run() -> None:
    rows = [
        row for study in (_peaks, _sums, _others, _means) for row in study(np.random.default_rng(0))
    ]
    table("Limits of results", ["quantity", "setting", "cover", "half-width"], rows)
