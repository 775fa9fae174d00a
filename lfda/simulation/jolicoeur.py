"""Growth curves from Jolicoeur's model, as in Ramsay's simulation study."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from lfda.data.times import as_times
from lfda.data.values import Array, as_count, as_derivative_order, as_generator
from lfda.operators.numeric import Functions
from lfda.operators.parsing import as_function


@cache
def _model() -> dict[str, Any]:
    return dict(json.loads((files("lfda") / "data" / "jolicoeur.json").read_text("utf-8")))


@dataclass(frozen=True)
class Growth:
    """Heights `y` in cm at the ages `t`, with a column for each child."""

    t: Array
    y: Array
    sd: Array
    """Of the measurement errors at each age."""
    parameters: Array

    @property
    def w(self) -> Array:
        """Inverse variances, scaled to a mean of 1."""
        return np.asarray(self.sd**-2 / np.mean(self.sd**-2))

    def truth(self, t: ArrayLike, nu: int = 0) -> Array:
        """The true curves, or their derivatives."""
        return _heights(self.parameters, as_times(t), as_derivative_order(nu))


def _heights(parameters: Array, ages: Array, nu: int) -> Array:
    symbols = tuple(sp.Symbol(name, real=True) for name in _model()["parameters"])
    curves = Functions((as_function(_model()["model"]),), symbols).bound(list(parameters.T))
    return curves.unchecked(ages[..., None] + np.zeros(len(parameters)), nu)[..., 0]


def jolicoeur(count: int = 1000, rng: Any = None) -> Growth:
    """Draw `count` children, each measured at the 31 ages of the Berkeley study.

    The model's parameters are jointly normal, with estimates for the Fels growth data.
    """
    model, generator, count = _model(), as_generator(rng), as_count(count, "count")
    covariance = np.outer(model["sd"], model["sd"]) * model["correlation"]
    parameters = generator.multivariate_normal(model["mean"], covariance, count, method="cholesky")
    ages, sd = np.array(model["ages"]), np.array(model["error_sd"])
    errors = sd[:, None] * generator.standard_normal((len(ages), count))
    return Growth(ages, _heights(parameters, ages, 0) + errors, sd, parameters)
