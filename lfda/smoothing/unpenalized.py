"""Functions, a basis or covariates that are added free of penalty."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from lfda.bases.basis import Basis
from lfda.errors import DataError, OperatorError
from lfda.operators.expressions import parameters_of
from lfda.operators.numeric import Functions
from lfda.operators.parsing import as_functions
from lfda.quadrature import repeated, resolve, within
from lfda.samples import Array, Indices, as_numbers

_MAX_COLUMNS = 500
_OVERLAP = 1e-9


@dataclass(frozen=True)
class FreeColumns:
    """Either functions of t, or covariates with a row for each of the caller's."""

    functions: Basis | Functions | None
    covariates: Array | None

    @classmethod
    def given(cls, value: Any, n: int) -> "FreeColumns | None":
        if isinstance(value, Basis):
            return cls(value, None)
        listed = list(value) if isinstance(value, (list, tuple)) else [value]
        if not listed:
            return None
        if any(callable(f) and not isinstance(f, sp.Basic) for f in listed):
            raise DataError(
                'give unpenalized functions as text or sympy, such as "sin(t)", so that they can '
                "be differentiated; or give their values as covariates"
            )
        if all(
            isinstance(f, (str, sp.Basic)) or (np.ndim(f) == 0 and len(listed) != n) for f in listed
        ) or any(isinstance(f, (str, sp.Basic)) for f in listed):
            functions = as_functions(value)
            for parameter in parameters_of(functions):
                raise OperatorError(
                    f"unpenalized functions cannot have a free parameter such as {parameter}"
                )
            return cls(Functions(functions), None)
        columns = as_numbers(value, "unpenalized")
        columns = (
            columns.T
            if columns.ndim == 2 and len(columns) != n and isinstance(value, (list, tuple))
            else columns
        )
        if columns.ndim not in (1, 2) or len(columns) != n or columns.size > n * _MAX_COLUMNS:
            raise DataError(
                f"covariates must have {n} rows and at most {_MAX_COLUMNS} columns, "
                f"not shape {columns.shape}"
            )
        if not np.isfinite(columns).all():
            raise DataError(
                f"row {np.argwhere(~np.isfinite(columns))[0, 0]} of the covariates "
                "is missing or infinite"
            )
        return cls(None, columns.reshape(n, -1).copy())

    def at_rows(self, rows: Indices, t: Array) -> Array:
        return self.functions(t, 0) if self.functions is not None else self.covariates[rows]  # type: ignore[index]

    def breaks(self, start: float, end: float) -> Array:
        if isinstance(self.functions, Basis):
            own, (low, high) = self.functions.resolution()[0], self.functions.domain
            return repeated(own, high - low, start, end) if self.functions.periodic else own
        if self.functions is None:
            return np.empty(0)
        known = np.append(self.functions.breaks, np.linspace(start, end, 33))
        return resolve(self.functions, within(known, start, end))

    def evaluate(self, kept: Any, t: Array, nu: int) -> Array:
        """Covariates are no part of the curve."""
        return (
            np.zeros((len(t), kept.sum()))
            if self.functions is None
            else self.functions(t, nu)[:, kept]
        )


def independent_columns(columns: Array, in_null_space: Array) -> Any:
    """Which columns add something to the null space and to the columns before them."""
    kept, found = np.zeros(columns.shape[1], bool), np.zeros((len(columns), 0))
    for j, rest in enumerate((columns - in_null_space).T):
        for _ in range(2):
            rest = rest - found @ (found.T @ rest)
        size = np.linalg.norm(rest)
        kept[j] = size > _OVERLAP * np.linalg.norm(
            columns[:, j] - columns[:, j].mean()
        ) + 1e-13 * np.linalg.norm(columns[:, j])
        found = np.column_stack([found, rest / size]) if kept[j] else found
    return kept
