"""All the numbers that a model leaves open, in one value."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp

from lfda.data.observations import of_curves
from lfda.data.values import Array, Indices
from lfda.errors import DataError, Option

CRITERIA = ("auto", "gcv", "reml", "cv")
KINDS = ("parameters", "ratios", "correlation", "adaptive", "lam")
SEARCHED = KINDS[:3]
"""Those that are sought together, in the order that they have in a point."""

_FROM_POINT = {"parameters": np.positive, "ratios": np.exp, "correlation": np.tanh}


@dataclass(frozen=True, eq=False)
class Settings:
    """Each kind has a row for each setting, and a column for each curve or one for all.

    A number is given, or has been estimated. NaN is free: it is estimated for each curve alone,
    unless its kind is `pooled`.
    """

    lam: Array
    """One row. A term's λ is this times the term's ratio."""
    ratios: Array
    parameters: Array
    correlation: Array
    """One row, or none for independent errors."""
    adaptive: Array
    """The coefficients of ln v, one adaptive term after another; none where v is 1."""
    criterion: str
    """What chooses λ: one of `CRITERIA`, "df" or "fixed"."""
    df: float | None = None
    open_noise: bool = False
    """Whether the errors are correlated is yet to be decided."""
    pooled: frozenset[str] = frozenset()
    curves: Indices | None = None
    """The ascending numbers of the columns' curves, unless they are all the curves."""
    serial: bool = False
    """A correlation was not asked for, so it is that of neighbours however close they are."""
    white: float = 0.0
    """The share of correlated errors' variance that is independent. Only limits consider any."""

    def __post_init__(self) -> None:
        held = vars(self)
        filled = [kind for kind in KINDS if held[kind].size]
        held["_free"] = [kind for kind in filled if math.isnan(held[kind].item(-1))]
        held["_own"] = [kind for kind in filled if held[kind].shape[1] > 1]

    @classmethod
    def given(cls, lam: float, criterion: str = "fixed") -> "Settings":
        """Of one term, with nothing else to set."""
        return cls(
            np.array([[lam]]), np.ones((1, 1)), unknown(0), unknown(0), unknown(0), criterion
        )

    def free(self, kinds: Collection[str] = KINDS) -> list[str]:
        return [kind for kind in vars(self)["_free"] if kind in kinds]

    def filled(self, point: Array) -> "Settings":
        """With the free `SEARCHED` settings taken from a point, in which a ratio is a logarithm
        and a correlation an inverse hyperbolic tangent."""
        changes: dict[str, Any] = {}
        used = 0
        for kind in self.free(SEARCHED):
            changes[kind] = values = getattr(self, kind).copy()
            count = int(np.count_nonzero(free := np.isnan(values)))
            values[free], used = _FROM_POINT[kind](point[used : used + count]), used + count
        return replace(self, **changes)

    def only(self, curves: Indices) -> "Settings":
        if not (own := vars(self)["_own"]):
            return self
        places = curves if self.curves is None else np.searchsorted(self.curves, curves)
        columns: dict[str, Any] = {kind: of_curves(getattr(self, kind), places) for kind in own}
        return replace(self, curves=curves, **columns)

    def of_some(self, curves: Indices) -> "Settings":
        """For these curves, numbered afresh."""
        return replace(self.only(curves), curves=None)

    def with_lam(self, lam: float) -> "Settings":
        return replace(self, lam=np.array([[lam]]))

    def by_default(self, ratios: Array) -> "Settings":
        """With λ and the kind of noise left to the default."""
        changes: dict[str, Any] = {"criterion": "auto", "df": None, "open_noise": True}
        return replace(self, lam=unknown(1), ratios=ratios, **changes)

    def pooling(self) -> "Settings":
        """With all that is free pooled."""
        return replace(self, pooled=frozenset(KINDS))

    @property
    def common_lam(self) -> float | None:
        """λ, if it is known and the same for all curves."""
        return self.lam.item() if self.lam.size == 1 and not self.free(["lam"]) else None

    @property
    def counts_rows(self) -> bool:
        """Is anything estimated that depends on how many observations there are?"""
        return self.criterion in CRITERIA or bool(self.parameters.size)

    @property
    def term_lams(self) -> Array:
        return np.asarray(self.lam * self.ratios)


@cache
def unknown(count: int, first: float = math.nan) -> Array:
    """Rows of free settings."""
    rows = np.array([first, *[math.nan] * count])[:count, None]
    rows.flags.writeable = False
    return rows


def choice_of_lam(
    lam: Any, df: Any, folds: Any, terms: list[str], curves: tuple[int, ...]
) -> tuple[str, Array, Array]:
    """The criterion, λ and the ratios. The given λ of a sum are all in the ratios."""
    named, ratios = isinstance(lam, str) and lam.lower(), unknown(len(terms), first=1.0)
    if folds is not None and named not in ("cv", "auto"):
        raise DataError(Option("folds="), " is for ", Option('lam="cv"'))
    if df is not None and (named != "auto" or folds is not None):
        other = Option("lam=" if folds is None else "folds=")
        raise DataError(Option("df="), " chooses λ itself, so it cannot be combined with ", other)
    if df is not None and not isinstance(df, Real):
        raise DataError(Option("df"), f" must be a number, not {df!r:.60}")
    if named in CRITERIA:
        return "df" if df is not None else str(named) if folds is None else "cv", unknown(1), ratios
    if isinstance(lam, Mapping) and set(lam) != set(terms):
        listed = ", ".join(map(str, terms))
        raise DataError(Option("lam"), f" must have a number for each term: {listed}")
    rows = [_given(lam[term] if isinstance(lam, Mapping) else lam, curves) for term in terms]
    given = np.array(np.broadcast_arrays(*rows) if rows[1:] else rows)
    return ("fixed", given, ratios) if len(terms) == 1 else ("fixed", ratios[:1], given)


def _given(lam: Any, curves: tuple[int, ...]) -> Array:
    """One λ, or one for each curve."""
    if isinstance(lam, (float, Real, sp.Number)) and float(lam) >= 0:
        return np.array([float(lam)])
    values = np.array(np.ma.filled(lam, -1), ndmin=1)
    if np.shape(lam) in ((), curves) and values.dtype.kind in "iuf" and (values >= 0).all():
        values = values.astype(float).ravel()
        return values[:1] if (values == values[0]).all() else values
    raise DataError(
        Option("lam"),
        f" must be a number from 0 to inf, or one of {', '.join(map(repr, CRITERIA))}; "
        f"not {lam!r:.60}",
    )


def as_range(name: str, given: object) -> tuple[float, float]:
    if isinstance(given, (tuple, list, np.ndarray)) and len(given) == 2:
        low, high = (-np.inf if given[0] is None else given[0]), given[1]
        high = np.inf if high is None else high
        if isinstance(low, Real) and isinstance(high, Real) and low < high:
            return float(low), float(high)
    raise DataError(
        "the ", Option("bounds"), f" of {name} must be (low, high) with low < high, not {given!r}"
    )
