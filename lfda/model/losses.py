"""What a misfit costs, where that is not its square; and the links of counts and shares."""

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.errors import DataError, Option

_LINKS = {"poisson": "log", "binomial": "logit", "variance": "log"}
_NAMED = ("robust", "poisson", "binomial")
_LARGEST_LOG = 300.0


@dataclass(frozen=True)
class Loss:
    name: str
    level: float = math.nan
    """Of a quantile."""

    @property
    def link(self) -> str | None:
        return _LINKS.get(self.name)

    @property
    def doubt(self) -> float:
        """What variances are multiplied by. In a tail, a quantile's level and the errors' density
        rest on few points, which its working data do not show."""
        return 1 + 0.7 * abs(2 * self.level - 1) if self.name == "quantile" else 1

    def __repr__(self) -> str:
        return f"quantile({self.level})" if self.name == "quantile" else self.name

    def check(self, y: Array) -> None:
        if self.name == "poisson" and (y < 0).any():
            raise DataError(Option('loss="poisson"'), f" takes counts, but y has {y.min():g}")
        if self.name == "binomial" and ((y < 0) | (y > 1)).any():
            raise DataError(
                Option('loss="binomial"'),
                f" takes shares from 0 to 1, but y has {y.flat[np.abs(y - 0.5).argmax()]:g}; "
                "divide by the numbers of trials, and give those as ",
                Option("w"),
            )


def quantile(level: float) -> Loss:
    """The loss whose fit has this share of the data below it, as in ``loss=quantile(0.9)``."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise DataError(
            f"a quantile's level must lie between 0 and 1, such as 0.9, not {level!r:.60}"
        )
    return Loss("quantile", float(level))


def as_loss(given: Any) -> Loss | None:
    """None stands for squared error."""
    if given is None or isinstance(given, Loss):
        return given
    text = given.strip().lower() if isinstance(given, str) else ""
    if text in (*_NAMED, "squared"):
        return Loss(text) if text in _NAMED else None
    level = text.removeprefix("quantile(").removesuffix(")")
    if text == f"quantile({level})" and re.fullmatch(r"\d*\.?\d+(e-\d+)?", level):
        return quantile(float(level))
    listed = ", ".join(map(repr, ("squared", *_NAMED)))
    raise DataError(Option("loss"), f" must be {listed} or quantile(0.9); not {given!r:.60}")


def unlinked(link: str, eta: Any) -> Any:
    """The mean, on the data's scale."""
    return np.exp(np.minimum(eta, _LARGEST_LOG)) if link == "log" else scipy.special.expit(eta)


def unlinked_series(link: str, etas: list[Array]) -> tuple[list[Array], list[Array]]:
    """From the derivatives of η in t, those of the mean μ and those of dμ/dη."""

    def product(left: list[Array], right: list[Array], k: int) -> Any:
        return sum(math.comb(k, j) * left[j] * right[k - j] for j in range(k + 1))

    means, rests, slopes = [unlinked(link, etas[0])], [unlinked("logit", -etas[0])], []
    for k in range(len(etas)):
        slopes.append(means[k] if link == "log" else product(means, rests, k))
        if k + 1 < len(etas):
            means.append(product(slopes, etas[1:], k))
            rests.append(-means[-1])
    return means, slopes
