"""Any functions that sympy can differentiate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lfda.bases.basis import Basis, Piece, checked_size
from lfda.data.values import Array
from lfda.errors import OperatorError
from lfda.operators.dependence import require_independent
from lfda.operators.expressions import parameters_of
from lfda.operators.integrals import first_breaks
from lfda.operators.limits import time_limit
from lfda.operators.numeric import Functions
from lfda.operators.parsing import as_functions
from lfda.operators.printing import function_text
from lfda.operators.singularities import function_troubles
from lfda.quadrature import resolve

_MAX_SIZE = 64


class SymbolicBasis(Basis):
    """Independent functions of t, in sympy or as text."""

    @time_limit("the basis")
    def __init__(self, functions: Any, domain: Any = (0, 1)) -> None:
        super().__init__(domain)
        self.functions = as_functions(functions)
        self.size = checked_size(len(self.functions), 1, _MAX_SIZE)
        require_independent(self.functions, self.domain, "the basis's functions")

    @property
    def _numeric(self) -> Functions:
        for parameter in parameters_of(self.functions):
            raise OperatorError(f"the basis has the free parameter {parameter}; give it a value")
        return Functions(self.functions)

    @time_limit("the basis")
    def check_order(self, order: int) -> None:
        for function in (f for f in self.functions if not parameters_of([f])):
            for at, trouble in function_troubles(function, order - 1, self.domain):
                raise OperatorError(
                    f"the basis is too rough for an operator of order {order}: "
                    f"{function_text(function)} {trouble} at t = {at:.10g}"
                )

    def _values(self, t: Array, nu: int, offset: Array | float) -> Array:
        return self._numeric(t + offset, nu)

    def resolution(self) -> tuple[Array, int]:
        def shapes(times: Array) -> Array:
            return np.concatenate([self._numeric(times, nu) for nu in range(3)], axis=-1)

        return resolve(shapes, first_breaks(self.functions, self.domain)), 18

    def pieces(self) -> Iterator[Piece]:
        yield Piece(*self.exact_domain, list(enumerate(self.functions)))
