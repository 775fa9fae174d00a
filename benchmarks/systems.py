"""Parameters of ODEs with no starting values, beside least squares that starts from the truth."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import lfda
from benchmarks.measure import duration, table

_NEURON = "v' = c*(v - v^3/3 + r); r' = -(v - a + b*r)/c"


class _Case(NamedTuple):
    text: str
    parameters: list[float]
    first: list[float]
    end: float
    n: int
    sd: float
    seen: str


_CASES = {
    "logistic": _Case("x' = r*x*(1 - x/K)", [100, 0.8], [2], 12, 25, 4, "x"),
    "Lotka–Volterra": _Case(
        "x' = a*x - b*x*y; y' = d*x*y - c*y", [1.1, 0.4, 0.4, 0.1], [10, 5], 30, 61, 0.5, "xy"
    ),
    "FitzHugh–Nagumo": _Case(_NEURON, [0.2, 0.2, 3], [-1, 1], 20, 41, 0.2, "vr"),
    "the same, r hidden": _Case(_NEURON, [0.2, 0.2, 3], [-1, 1], 20, 401, 0.2, "v"),
}


def _row(case: _Case, draws: int) -> list[object]:
    system, t, q = lfda.System(case.text), np.linspace(0, case.end, case.n), len(case.parameters)
    arguments = [system.entries, [sp.Symbol(name, real=True) for name in system.parameters]]
    slopes = sp.lambdify(arguments, list(system.first_order().values()))

    def solved(p: Any, rtol: float) -> Any:
        run = solve_ivp(
            lambda _, z: slopes(z, p[:q]), t[[0, -1]], p[q:], t_eval=t, rtol=rtol, atol=rtol
        )
        return run.y[: len(case.seen)]

    start, rng = np.r_[case.parameters, case.first], np.random.default_rng(1)
    truth, errors, times, covers, found = solved(start, 1e-11), [], [], [], 0
    for _ in range(draws):
        y, began = rng.normal(truth, case.sd), time.perf_counter()
        fit = lfda.smooth(t, dict(zip(case.seen, y, strict=True)), system)
        middle = time.perf_counter()
        peer = least_squares(lambda p, y=y: (solved(p, 1e-8) - y).ravel(), start)
        times.append([middle - began, time.perf_counter() - middle])
        errors.append(np.array([list(fit.parameters.values()), peer.x[:q]]) - start[:q])
        low, high = np.transpose(list(fit.intervals.values()))
        covers.append((low < start[:q]) & (start[:q] < high))
        found += np.sum(fit.sse) < 2.1 * peer.cost and bool(
            ((low < peer.x[:q]) & (peer.x[:q] < high)).all()
        )
    ours, theirs = np.median(times, axis=0)
    rmse = (
        ", ".join(f"{one:.2g}" for one in own) for own in np.sqrt(np.mean(np.square(errors), 0))
    )
    cover = ", ".join(f"{one:.2f}" for one in np.mean(covers, axis=0))
    return [
        case.n,
        f"{found} of {draws}",
        *rmse,
        cover,
        duration(ours),
        f"{duration(theirs)} ({theirs / ours:.1f}×)",
    ]


def _rows(draws: int) -> Iterator[list[object]]:
    return ([name, *_row(case, draws)] for name, case in _CASES.items())


def run(share: float) -> None:
    table(
        "Systems with no options, beside scipy from the truth",
        ["system", "times", "found", "RMSE", "scipy's", "cover", "time", "scipy's"],
        _rows(round(100 * share)),
    )
