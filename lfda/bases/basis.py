"""What every basis supplies."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import scipy
import sympy as sp
from numpy.typing import ArrayLike

from lfda.data.times import as_times, is_dated
from lfda.data.values import Array, as_derivative_order, fold
from lfda.errors import DataError, Option
from lfda.lazy import cached_property
from lfda.operators.expressions import Domain, as_domain, exact
from lfda.operators.parsing import as_function
from lfda.quadrature import gauss_on

MAX_DENSE_SIZE = 2000
_WORST_CONDITION = 1e10


class Piece(NamedTuple):
    """An interval, and in sympy each function that is not zero on it, with its index."""

    start: sp.Expr
    end: sp.Expr
    functions: list[tuple[int, sp.Expr]]


class Basis(ABC):
    """A finite set of functions on a domain. ``basis(t, nu)`` is the matrix Φ of D^nu φ_j(t_i)."""

    size: int
    degree: int | None = None
    """Of the polynomial pieces, if that is what the functions are."""
    periodic = False
    """Times outside the domain are folded into it."""
    wrapped = 0
    """How many of the first functions also reach the end of the domain."""

    def __init__(self, domain: Any) -> None:
        self.exact_domain = exact_ends(domain)
        self.domain: Domain = as_domain(self.exact_domain)

    def __call__(self, t: ArrayLike, nu: int = 0) -> Array:
        times = as_times(t)
        values = self.design(self.inside(times.ravel()), as_derivative_order(nu))
        return np.asarray(values.toarray()).reshape(*times.shape, self.size)

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        start, end = self.domain
        return f"{type(self).__name__}(domain=({start:.10g}, {end:.10g}), size={self.size})"

    def inside(self, t: Array) -> Array:
        start, end = self.domain
        if self.periodic:
            return fold(t, start, end - start)
        slack = 1e-12 * (end - start) + 4 * np.spacing(max(abs(start), abs(end)))
        outside = (t < start - slack) | (t > end + slack)
        if outside.any():
            raise DataError(
                f"t = {t[outside][0]:.10g} is outside the basis's domain [{start:.10g}, {end:.10g}]"
            )
        return np.clip(t, start, end)

    def design(self, t: Array, nu: int, offset: Array | float = 0) -> Any:
        """Φ at t + offset as a sparse matrix. The sum is kept apart, as it may round badly."""
        return scipy.sparse.csr_array(self._values(t, nu, offset))

    @abstractmethod
    def _values(self, t: Array, nu: int, offset: Array | float) -> Any:
        """Φ, dense or sparse."""

    @abstractmethod
    def resolution(self) -> tuple[Array, int]:
        """Breaks between which polynomials of the given degree match the functions."""

    @abstractmethod
    def pieces(self) -> Iterator[Piece]: ...

    def check_order(self, order: int) -> None:  # noqa: B027
        """Refuse an operator of this order if the functions are too rough for it."""

    def check_conditioning(self) -> None:
        """Refuse functions that float64 cannot tell apart, as a fit needs their differences."""
        if self.condition > _WORST_CONDITION:
            raise DataError(
                f"the {self.size} functions of the ",
                Option("basis"),
                " are all but dependent on its "
                "domain, so a fit would lose its digits; use fewer, or a Fourier period nearer "
                "the domain's length, or no basis",
            )

    @cached_property
    def condition(self) -> float:
        if self.degree is not None or self.is_orthogonal:
            return 1.0
        starts, offsets, weights = gauss_on(
            self.resolution()[0], 10 + self.size // len(self.resolution()[0])
        )
        table = self.design(starts, 0, offsets).toarray() * np.sqrt(weights)[:, None]
        return float(np.linalg.cond(table / np.linalg.norm(table, axis=0)))

    @property
    def is_orthogonal(self) -> bool:
        return False

    def analytic_part(self) -> "tuple[Basis, Array]":
        """A basis of the span's functions that have no breaks, and their coefficients here."""
        return self, np.eye(self.size)

    def has_period(self, period: float) -> bool:
        return self.periodic and bool(np.isclose(self.domain[1] - self.domain[0], period, 1e-12, 0))


def check_is_basis(basis: Any) -> None:
    if not isinstance(basis, Basis):
        raise DataError(
            Option("basis"), f" must be a basis such as BSplineBasis(...), not {basis!r:.60}"
        )


def exact_ends(domain: Any) -> tuple[sp.Expr, sp.Expr]:
    """A domain's ends in sympy. They may be numbers, text such as "2*pi", or dates."""
    if isinstance(domain, str) or np.shape(domain) != (2,):
        raise DataError(f"a domain is two numbers (start, end), not {domain!r}")
    start, end = (exact(float(as_times(e))) if is_dated(e) else as_function(e) for e in domain)
    return start, end


def checked_size(size: Any, least: int, most: int, name: str = "size") -> int:
    if not isinstance(size, Integral) or not least <= int(size) <= most:
        raise DataError(
            f"the basis's {name} must be a whole number from {least} to {most}, not {size!r}"
        )
    return int(size)
