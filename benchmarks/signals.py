"""Families of signals on [0, 10], drawn at random. Each comes with its slope."""

from collections.abc import Callable

import numpy as np

Signal = Callable[[np.ndarray], np.ndarray]
Family = Callable[[np.random.Generator], Signal]


def slope(signal: Signal, t: np.ndarray) -> np.ndarray:
    """By a complex step, which is exact to rounding."""
    return signal(t + 1e-30j).imag / 1e-30


def damped(rng: np.random.Generator) -> Signal:
    size, decay, w, phase = rng.uniform([1, 0.1, 1.5, 0], [2.5, 0.4, 4, 6.3])
    return lambda t: size * np.exp(-decay * t) * np.sin(w * t + phase)


def trend_and_cycle(rng: np.random.Generator) -> Signal:
    level, rise, size, w, phase = rng.uniform([-1, -0.3, 0.5, 1.5, 0], [1, 0.3, 1.5, 4, 6.3])
    return lambda t: level + rise * t + size * np.sin(w * t + phase)


def exponentials(rng: np.random.Generator) -> Signal:
    a, fast, b, slow = rng.uniform([2, 1.2, 1, 0.1], [4, 3, 3, 0.3])
    b *= rng.choice([-1, 1])
    return lambda t: a * np.exp(-fast * t) + b * np.exp(-slow * t)


def tones(rng: np.random.Generator) -> Signal:
    count = rng.integers(2, 4)
    w = np.cumsum(rng.uniform(1, 2, count))
    sizes, phases = rng.uniform(0.5, 1, count), rng.uniform(0, 6.3, count)
    return lambda t: np.sin(np.outer(t, w) + phases) @ sizes


def drifting_cycle(rng: np.random.Generator) -> Signal:
    w, phase = rng.uniform([2, 0], [4, 6.3])
    return lambda t: (1 + 0.15 * np.sin(0.5 * t)) * np.sin(w * t + 0.01 * t**2 + phase)


def cycle_on_a_bend(rng: np.random.Generator) -> Signal:
    w, place = rng.uniform([2.5, 3], [5, 7])
    return lambda t: np.tanh((t - place) / 1.5) + 0.7 * np.sin(w * t)


def peaks(rng: np.random.Generator) -> Signal:
    count = rng.integers(1, 4)
    places, widths, sizes = rng.uniform([1, 0.2, 1], [9, 0.8, 2], (count, 3)).T
    return lambda t: np.exp(-(((t[:, None] - places) / widths) ** 2)) @ sizes


def steps(rng: np.random.Generator) -> Signal:
    count = rng.integers(1, 3)
    places, widths, sizes = rng.uniform([2, 0.05, 0.5], [8, 0.4, 1], (count, 3)).T
    return lambda t: np.tanh((t[:, None] - places) / widths) @ sizes


def chirps(rng: np.random.Generator) -> Signal:
    w, rise, phase = rng.uniform([0.3, 0.1, 0], [1, 0.3, 6.3])
    return lambda t: np.sin(w * t + rise * t**2 + phase)


STRUCTURED: dict[Family, str] = {
    damped: "D^2 + a*D + b",
    trend_and_cycle: "D^4 + w^2*D^2",
    exponentials: "(D + a)*(D + b)",
    tones: "",
}
NEARLY = (drifting_cycle, cycle_on_a_bend)
UNSTRUCTURED = (peaks, steps, chirps)
