"""Functions, a basis or covariates that are added free of penalty."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from lfda.bases.basis import Basis
from lfda.data.observations import Observations
from lfda.data.values import Array, as_numbers
from lfda.errors import DataError, Option
from lfda.operators.expressions import parameters_of, rename
from lfda.operators.numeric import Functions
from lfda.operators.parsing import as_functions, split_list
from lfda.operators.printing import function_text
from lfda.quadrature import repeated, resolve, within

_MAX_COLUMNS = 500
_GAUSS_NODES = 10


@dataclass(frozen=True)
class FreeFunctions:
    """See `columns.Unpenalized`."""

    functions: Basis | Functions
    size: int
    labels: tuple[str, ...] = ()
    """As they were typed."""

    @property
    def names(self) -> list[Any]:
        return list(self.labels or range(self.size))

    def design(self, t: Array, nu: int) -> Array:
        return self.functions(t, nu)

    def at_data(self, observed: Observations) -> Array:
        return observed.read(self)

    def __call__(self, t: Array, nu: int) -> Array:
        return self.functions(t, nu)

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        """Those that have no values yet."""
        own = self.functions
        return own.parameters if isinstance(own, Functions) and not own.values else ()

    def at(self, values: Mapping[str, Any]) -> "FreeFunctions":
        assert isinstance(self.functions, Functions)
        return replace(
            self, functions=self.functions.bound(values[one.name] for one in self.parameters)
        )

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        if isinstance(self.functions, Basis):
            breaks, (low, high) = self.functions.resolution()[0], self.functions.domain
            breaks = repeated(breaks, high - low, start, end) if self.functions.periodic else breaks
        else:
            known = np.append(self.functions.breaks((start, end)), np.linspace(start, end, 33))
            breaks = resolve(self.functions, within(known, start, end))
        return within(breaks, start, end), _GAUSS_NODES


@dataclass(frozen=True)
class Covariates:
    """See `columns.Unpenalized`. Their values travel with the data, and are no part of a curve."""

    size: int
    labels: tuple[Any, ...] = ()

    @property
    def names(self) -> list[Any]:
        return list(self.labels or range(self.size))

    def design(self, t: Array, nu: int) -> Array:
        return np.zeros((len(t), self.size))

    def at_data(self, observed: Observations) -> Array:
        return np.asarray(observed.by_row["covariates"])

    def pieces(self, start: float, end: float) -> tuple[Array, int]:
        return np.array([start, end]), 1


def is_of_time(value: Any) -> bool:
    """Is this argument functions of t, rather than covariates?"""
    listed = value if isinstance(value, (list, tuple)) else [value]
    return any(isinstance(f, (str, sp.Basic, Basis)) for f in listed)


def as_unpenalized(
    value: Any, n: int
) -> tuple[FreeFunctions | Covariates | None, dict[str, Array]]:
    """The unpenalized part, and what it adds to the rows of the data."""
    if isinstance(value, Basis):
        return FreeFunctions(value, value.size), {}
    listed = list(value) if isinstance(value, (list, tuple)) else [value]
    if value is None or not listed:
        return None, {}
    if any(callable(f) and not isinstance(f, sp.Basic) for f in listed):
        raise DataError(
            "give ",
            Option("unpenalized"),
            ' functions as text or sympy, such as "sin(t)", so that they can '
            "be differentiated; or give their values as covariates",
        )
    if is_of_time(listed) or (len(listed) != n and all(np.ndim(f) == 0 for f in listed)):
        functions = as_functions(value)
        by_name = {symbol.name: symbol for symbol in parameters_of(functions)}
        functions, symbols = tuple(rename(f, by_name) for f in functions), tuple(by_name.values())
        typed = zip(split_list(value) if isinstance(value, str) else listed, functions, strict=True)
        names = tuple(one.strip() if isinstance(one, str) else function_text(f) for one, f in typed)
        return FreeFunctions(Functions(functions, symbols), len(functions), names), {}
    columns = as_numbers(value, "unpenalized")
    if columns.ndim == 2 and len(columns) != n and isinstance(value, (list, tuple)):
        columns = columns.T
    if columns.ndim not in (1, 2) or len(columns) != n or columns.size > n * _MAX_COLUMNS:
        raise DataError(
            f"covariates must have {n} rows and at most {_MAX_COLUMNS} columns, "
            f"not shape {columns.shape}; one that differs between curves needs a long table"
        )
    if not np.isfinite(columns).all():
        row = np.argwhere(~np.isfinite(columns))[0, 0]
        raise DataError(f"row {row} of the covariates is missing or infinite")
    named = [one.name for one in listed if getattr(one, "name", None) is not None]
    labels = tuple(getattr(value, "columns", named if len(named) == columns.size // n else ()))
    return Covariates(columns.size // n, labels), {"covariates": columns.reshape(n, -1).copy()}


def formulas(free: FreeFunctions | Covariates | None) -> tuple[sp.Expr, ...]:
    """Those that have parameters."""
    own = getattr(getattr(free, "functions", None), "expressions", ())
    return tuple(f for f in own if parameters_of([f]))
