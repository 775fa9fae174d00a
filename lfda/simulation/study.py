"""How well do some ways of smoothing recover known curves?"""

import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from lfda.api import smooth
from lfda.data import frames
from lfda.data.times import as_times
from lfda.data.values import Array, as_count, as_derivative_order, as_generator, as_numbers
from lfda.errors import DataError
from lfda.operators.numeric import Functions
from lfda.operators.parsing import as_function
from lfda.results.fit import Fit


@dataclass(frozen=True)
class Study(frames.Tabular):
    """For each method by name, arrays along `t`. RMSE² = bias² + se²."""

    t: Array
    nu: int
    bias: dict[str, Array]
    se: dict[str, Array]
    rmse: dict[str, Array]
    coverage: dict[str, Array]

    def to_frame(self) -> Any:
        """A row for each method and time."""
        keys = [
            ("method", np.fromiter(self.rmse, object).repeat(len(self.t))),
            ("t", np.tile(self.t, len(self.rmse))),
        ]
        measures = (
            (name, np.concatenate(list(getattr(self, name).values())))
            for name in ("bias", "se", "rmse", "coverage")
        )
        return frames.frame([*keys, *measures])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def __repr__(self) -> str:
        width = max(map(len, ["method", *self.rmse]))
        lines = [f"{'method':<{width}}  {'bias':>9}  {'se':>9}  {'RMSE':>9}  coverage"]
        for name in self.rmse:
            sizes = (
                np.sqrt(np.mean(table[name] ** 2)) for table in (self.bias, self.se, self.rmse)
            )
            lines.append(
                f"{name:<{width}}  {'  '.join(f'{size:9.4g}' for size in sizes)}  "
                f"{self.coverage[name].mean():8.3f}"
            )
        return "\n".join(lines)


def study(
    truth: Any,
    t: Any,
    methods: Mapping[str, Mapping[str, Any] | Callable[[Array, Array], Fit]],
    *,
    sd: Any = None,
    y: Any = None,
    nu: int = 0,
    at: Any = None,
    samples: int = 200,
    level: float = 0.95,
    kind: str | None = None,
    rng: Any = None,
) -> Study:
    """Bias, standard error, RMSE and coverage of derivative `nu`, at the times `at` or else `t`.

    Parameters
    ----------
    truth
        A function of t in sympy or text, or ``truth(t, nu=0)`` with a column for each true curve.
    methods
        By name: the keyword arguments of `smooth`, or a function of (t, y) that returns a fit.
    sd, y
        The standard deviation of normal errors to simulate; or the noisy curves themselves.
    kind
        Of the limits; by default the posterior ones where they are finite, else the sampling ones.
    samples
        How many noisy copies to draw of a single true curve.
    """
    if (sd is None) == (y is None):
        raise DataError("give either sd, to simulate errors, or the noisy curves y")
    if not isinstance(methods, Mapping) or not all(
        isinstance(one, Mapping) or callable(one) for one in methods.values()
    ):
        raise DataError(
            'methods must be a dict such as {"cubic": {"L": 2}}, of options or functions'
        )
    times, nu = as_times(t), as_derivative_order(nu)
    grid = times if at is None else as_times(at)
    target = _true_values(truth, grid, nu)
    if y is None:
        y = _noisy(
            _true_values(truth, times, 0), as_numbers(sd, "sd"), as_count(samples, "samples"), rng
        )
    y = as_numbers(y, "y").reshape(len(y), -1)
    if target.shape[1] not in (1, y.shape[1]):
        raise DataError(f"there are {target.shape[1]} true curves, but y has {y.shape[1]}")
    result = Study(grid, nu, {}, {}, {}, {})
    for name, method in methods.items():
        fit = smooth(times, y, **method) if isinstance(method, Mapping) else method(times, y)
        finite = fit.has_posterior(nu)
        band = fit.band(grid, nu, level, kind or ("posterior" if finite else "sampling"))
        errors = band.estimate - target
        result.bias[name], result.se[name] = errors.mean(axis=1), errors.std(axis=1)
        result.rmse[name] = np.sqrt((errors**2).mean(axis=1))
        result.coverage[name] = ((band.lower <= target) & (target <= band.upper)).mean(axis=1)
    return result


def _true_values(truth: Any, t: Array, nu: int) -> Array:
    function = Functions((as_function(truth),)) if isinstance(truth, (str, sp.Basic)) else truth
    if not callable(function):
        raise DataError("truth must be a function of t: text, sympy, or a Python function")
    return np.reshape(function(t, nu) if nu else function(t), (len(t), -1))


def _noisy(clean: Array, sd: Array, samples: int, rng: Any) -> Array:
    if sd.shape not in ((), clean.shape[:1]) or not ((sd >= 0) & (sd < np.inf)).all():
        raise DataError("sd must be a standard deviation, or one for each time")
    shape = len(clean), samples if clean.shape[1] == 1 else clean.shape[1]
    return clean + sd.reshape(-1, 1) * as_generator(rng).standard_normal(shape)
