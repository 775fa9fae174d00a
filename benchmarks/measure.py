"""Timing, test data and tables."""

import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np


def seconds(call: Callable[[], object], budget: float = 0.6) -> float:
    """The best of at least three calls, after one that compiles and warms up."""
    call()
    times: list[float] = []
    while len(times) < 3 or (sum(times) < budget and len(times) < 300):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def noisy_sine(n: int, even: bool = False, curves: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """sin 9t plus noise of SD 0.1, at sorted times in [0, 1]."""
    rng = np.random.default_rng(n)
    t = np.linspace(0, 1, n) if even else np.sort(rng.random(n))
    y = np.sin(9 * t)[:, None] + rng.normal(0, 0.1, (n, curves or 1))
    return t, y if curves else y[:, 0]


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def duration(value: float) -> str:
    if np.isnan(value):
        return "fails"
    return f"{value:.3g} s" if value >= 0.9995 else f"{1e3 * value:.3g} ms"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, printed row by row as the rows are measured."""
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
