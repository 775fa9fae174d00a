"""Does an operator annihilate some functions, and how sure is that?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sympy as sp

from lfda.data import frames
from lfda.operators import algebra
from lfda.operators.algebra import Coefficients
from lfda.operators.dependence import relations
from lfda.operators.expressions import Domain, breakpoints, parameters_of, vanishes
from lfda.operators.printing import function_text
from lfda.operators.simplifying import proved_zero, tidy
from lfda.operators.singularities import function_troubles


@dataclass(frozen=True)
class Residual:
    """L applied to one function. `annihilated` is None where that could not be decided."""

    function: sp.Expr
    value: sp.Expr
    annihilated: bool | None
    proof: Literal["symbolic", "numeric"]
    remark: str = ""

    def __str__(self) -> str:
        remark = f"  ({self.remark})" if self.remark else ""
        return f"L[{function_text(self.function)}] = {function_text(self.value)}{remark}"


@dataclass(frozen=True, repr=False)
class Verification:
    """True when L annihilates every function; `complete` when they also span its null space."""

    residuals: tuple[Residual, ...]
    complete: bool

    def __bool__(self) -> bool:
        return all(residual.annihilated for residual in self.residuals)

    @property
    def proof(self) -> Literal["symbolic", "numeric"]:
        """Symbolic only if exact algebra settled every function."""
        exact = all(residual.proof == "symbolic" for residual in self.residuals)
        return "symbolic" if exact else "numeric"

    def to_frame(self) -> Any:
        """A row for each function."""
        columns = {
            "function": [function_text(one.function) for one in self.residuals],
            "residual": [function_text(one.value) for one in self.residuals],
        }
        rest = (
            (name, [getattr(one, name) for one in self.residuals])
            for name in ("annihilated", "proof")
        )
        return frames.frame([*columns.items(), *rest])

    def __repr__(self) -> str:
        if not self:
            verdict = "Not verified: L is not shown to annihilate every function."
        else:
            span = "span the null space" if self.complete else "span only part of the null space"
            how = "symbolic proof" if self.proof == "symbolic" else "numeric check, not a proof"
            verdict = f"Verified ({how}): these functions {span}."
        return "\n".join([*map(str, self.residuals), verdict])


def verify(
    operator: Coefficients, functions: Sequence[sp.Expr], domain: Domain | None
) -> Verification:
    residuals = tuple(_residual(operator, function, domain) for function in functions)
    complete = all(residual.annihilated for residual in residuals) and (
        len(functions) - len(list(relations(functions, domain))) == len(operator) - 1
    )
    return Verification(residuals, complete)


def _residual(operator: Coefficients, function: sp.Expr, domain: Domain | None) -> Residual:
    value = algebra.apply(operator, function)
    switches = function.has(sp.Abs, sp.sign, sp.Heaviside, sp.Piecewise, sp.Max, sp.Min)
    if switches and not parameters_of([function]):
        reach = max([1e4, *(2 * abs(at) for at in breakpoints(function))])
        for at, trouble in function_troubles(
            function, len(operator) - 2, domain or (-reach, reach)
        ):
            return Residual(
                function, tidy(value), False, "numeric", f"but it {trouble} at {at:.6g}"
            )
    zero = vanishes(value, domain)
    if zero is False:
        shown = tidy(value)
        exact = bool(shown.is_polynomial() or shown.is_nonzero)
        return Residual(function, shown, False, "symbolic" if exact else "numeric")
    if proved_zero(value):
        return Residual(function, sp.S.Zero, True, "symbolic")
    if zero:
        return Residual(function, sp.S.Zero, True, "numeric", "at sample points, to 100 digits")
    return Residual(function, value, None, "numeric", "undecided")
