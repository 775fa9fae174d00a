"""The bridge from sympy to float64. Nothing below the operators touches sympy."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import scipy
import sympy as sp

from lfda.data.values import Array
from lfda.errors import OperatorError, SingularOperatorError
from lfda.lazy import cached_property
from lfda.operators import narrow
from lfda.operators.expressions import Domain, breakpoints, derivative, precise, t

_MAX_PRECISE_POINTS = 20_000


@lru_cache(maxsize=512)
def _compiled(
    expressions: tuple[sp.Expr, ...], parameters: tuple[sp.Symbol, ...], nu: int
) -> tuple[Callable[..., Any], list[sp.Expr]]:
    derivatives = [derivative(expression, nu) for expression in expressions]
    roots = {root: precise(root) for f in derivatives for root in f.atoms(sp.CRootOf)}
    numeric = [f.xreplace(roots) for f in derivatives]
    # numpy has no integers beyond 64 bits
    numeric = [
        f.xreplace({n: sp.Float(n, 17) for n in f.atoms(sp.Integer) if abs(n) > 2**53})
        for f in numeric
    ]
    # Loading scipy's names is slow, and rational functions need none.
    rational = all(f.is_rational_function(t, *parameters) for f in numeric)
    modules = ["math"] if rational else ["scipy", "numpy"]
    try:
        function = sp.lambdify((t, *parameters), numeric, modules, dummify=True, docstring_limit=0)
        with np.errstate(all="ignore"):
            function(np.array([0.7, 1.3]), *[np.array(0.9)] * len(parameters))
    except (NameError, NotImplementedError, TypeError, ValueError) as error:
        raise OperatorError(
            f"{', '.join(map(str, numeric)):.80} is beyond numpy and scipy: {error!s:.80}"
        ) from None
    return function, numeric


@dataclass(frozen=True)
class Functions:
    """Functions of t as numbers. It keeps the expressions, so it pickles."""

    expressions: tuple[sp.Expr, ...]
    parameters: tuple[sp.Symbol, ...] = ()
    values: tuple[Any, ...] = ()

    def bound(self, values: Iterable[Any]) -> "Functions":
        """The same functions with numbers for their parameters; no sympy runs."""
        return replace(self, values=tuple(values))

    def unchecked(self, times: Array, nu: int = 0) -> Array:
        """Values along a new last axis, NaN or infinite where float64 fails."""
        function, _ = _compiled(self.expressions, self.parameters, nu)
        result = np.empty((*np.shape(times), len(self.expressions)))
        with np.errstate(all="ignore"):
            for j, column in enumerate(function(times, *map(np.asarray, self.values))):
                real = np.isrealobj(column)
                result[..., j] = column if real else np.where(column.imag, np.nan, column.real)
        return result

    def __call__(self, times: Array, nu: int = 0) -> Array:
        """Finite values along a new last axis, or an error that says where there are none."""
        result = self.unchecked(times, nu)
        if np.isfinite(result).all():
            return result
        # Ratios such as tanh''/tanh' overflow in float64 although their value is modest.
        _, expressions = _compiled(self.expressions, self.parameters, nu)
        for count, (*where, j) in enumerate(np.argwhere(~np.isfinite(result))):
            at = float(np.asarray(times)[tuple(where)])
            expression = expressions[j].subs(dict(zip(self.parameters, self.values, strict=True)))
            value = precise(expression, at, 40)
            if value is sp.nan:  # perhaps 0/0
                value = precise(expression, float(np.nextafter(at or 1e-20, np.inf)), 60)
                nearby = precise(expression, at + 1e-10 * (abs(at) or 1), 60)
                if sp.nan in (value, nearby) or abs(value - nearby) > 1e-4 * (1 + abs(nearby)):
                    value = sp.nan
            if count > _MAX_PRECISE_POINTS or not (value.is_real and abs(value) < 1e300):
                raise SingularOperatorError(
                    f"{expressions[j]!s:.80} has no finite real value at t = {at:.10g}", at
                )
            result[(*where, j)] = float(value)
        return result

    def breaks(self, domain: Domain) -> Array:
        """Where the functions have steps, kinks or narrow features."""
        found = [_breaks(self.expressions)]
        for g, switch, line in narrow.arguments(self.expressions):
            found.append(
                narrow.landmarks(replace(self, expressions=(g,)).unchecked, switch, line, domain)
            )
        return np.concatenate(found)


@lru_cache(maxsize=256)
def _breaks(expressions: tuple[sp.Expr, ...]) -> Array:
    return np.unique([at for expression in expressions for at in breakpoints(expression)])


def root_sizes(beta: Array) -> Array:
    """The largest characteristic root's size for each row of coefficients, within a factor of 2."""
    ratios = np.abs(beta[..., :-1] / beta[..., -1:])
    return np.asarray((ratios ** (1 / np.arange(ratios.shape[-1], 0, -1))).max(axis=-1))


def _graded_roots(beta: Array) -> Any:
    """Roots far below the largest are found again once those are divided out, which keeps their
    digits."""
    lower = np.trim_zeros(beta, "f")
    roots = np.roots(lower[::-1]).astype(complex)
    roots = roots[np.argsort(-np.abs(roots))]
    sizes, zeros = np.abs(roots), np.zeros(len(beta) - len(lower))
    if len(roots) and sizes[-1] < 1e-3 * sizes[0] and (drops := sizes[1:] < sizes[:-1] / 3).any():
        large = roots[: drops.argmax() + 1]
        rest, _ = np.polydiv(lower, np.poly(large).real[::-1])  # from the lowest power up
        roots = np.append(large, _graded_roots(rest))
    return np.append(roots, zeros)


class Weight(Protocol):
    """A positive v(t) in the penalty ∫v(Lx)², which is that of the operator √v·L."""

    @property
    def breaks(self) -> Array: ...

    def roots(self, t: Array, nu: int) -> list[Array]:
        """√v and its derivatives up to order nu."""


@dataclass(frozen=True, eq=False)
class NumericOperator:
    """An operator in numbers: constant coefficients, or functions that give them."""

    coefficients: Array | Functions
    weight: Weight | None = None

    @cached_property
    def order(self) -> int:
        if isinstance(self.coefficients, Functions):
            return len(self.coefficients.expressions) - 1
        return len(self.coefficients) - 1

    @cached_property
    def constant(self) -> Array | None:
        return (
            None if isinstance(self.coefficients, Functions) or self.weight else self.coefficients
        )

    def breaks(self, domain: Domain) -> Array:
        varying = self.coefficients
        own = varying.breaks(domain) if isinstance(varying, Functions) else np.empty(0)
        return np.union1d(own, self.weight.breaks) if self.weight else own

    @cached_property
    def is_power(self) -> bool:
        """Is this a multiple of D^m?"""
        return self.constant is not None and not self.constant[:-1].any()

    def __call__(self, times: Array, nu: int = 0) -> Array:
        """β_0 … β_m, or their derivatives, along a new last axis."""
        if self.weight:
            plain, roots = NumericOperator(self.coefficients), self.weight.roots(times, nu)
            terms = (
                math.comb(nu, k) * root[..., None] * plain(times, nu - k)
                for k, root in enumerate(roots)
            )
            return np.asarray(sum(terms))
        if isinstance(self.coefficients, Functions):
            return self.coefficients(times, nu)
        return np.zeros((*np.shape(times), 1)) + self.coefficients * (nu == 0)

    def companion(self, times: Array) -> Array:
        """A in z' = A z, for the state z = (x, Dx, …) of a solution of Lx = 0."""
        beta = self(times)
        A = np.zeros((*beta.shape[:-1], self.order, self.order)) + np.eye(self.order, k=1)
        A[..., -1, :] = -beta[..., :-1] / beta[..., -1:]
        return A

    @cached_property
    def roots(self) -> Any:
        """The characteristic roots of constant coefficients."""
        if self.is_power:
            return np.zeros(self.order, complex)
        return _graded_roots(self(np.zeros(())))

    def rates(self, times: Array) -> Array:
        return root_sizes(self(times))

    def frequencies(self, times: Array) -> Array:
        """That of the fastest cycle that lasts."""
        roots = np.linalg.eigvals(self.companion(times))
        cycles = np.abs(roots.imag) * (np.abs(roots.imag) > np.abs(roots.real) / 2)
        return np.asarray(cycles.max(axis=-1))

    def power(self, omega: Array) -> Array:
        """|L(iω)|², for constant coefficients."""
        return np.asarray(np.abs(np.polyval(self(np.zeros(()))[::-1], 1j * omega)) ** 2)

    def flow(self, origin: float, times: Array) -> Array:
        """For each time, the matrix that takes the state at `origin` there along Lx = 0."""
        m = self.order
        if self.weight:
            return NumericOperator(self.coefficients).flow(origin, times)
        if self.constant is not None:
            with np.errstate(over="ignore", invalid="ignore"):  # a growing mode may be infinite
                return self._exponentials(times - origin)
        flows = np.zeros((len(times), m, m)) + np.eye(m)
        for side in (times < origin, times > origin):
            if side.any():
                end = times[side][np.abs(times[side] - origin).argmax()]
                flows[side] = self._integrate((origin, end))(times[side]).T.reshape(-1, m, m)
        return flows

    def _exponentials(self, steps: Array) -> Array:
        """exp(A h) for every h at once, by scaling and squaring; scipy's takes them one by one."""
        m, rate = self.order, np.abs(self.roots).max()
        halvings = np.ceil(np.log2(np.maximum(rate * np.abs(steps), 1))).astype(int)
        A = self.companion(np.zeros(())) * (steps / 2.0**halvings)[:, None, None]
        flows = np.zeros_like(A) + np.eye(m)
        for k in range(m - 1 if self.is_power else m + 24, 0, -1):
            flows = np.eye(m) + A @ flows / k
        for level in range(halvings.max(initial=0)):
            flows[halvings > level] = flows[halvings > level] @ flows[halvings > level]
        return flows

    def _integrate(self, span: Domain) -> Any:
        m, calls = self.order, 0

        def slope(at: float, flat: Array) -> Array:
            nonlocal calls
            calls += 1
            if calls > 300_000:
                raise OperatorError(
                    f"the solutions of Lx = 0 change too fast to follow beyond t = {at:.6g}"
                )
            return (self.companion(np.array(at)) @ flat.reshape(m, m)).ravel()

        unit = min(abs(span[1] - span[0]), 1 / (self.rates(np.array(span[0])) or 1e-300))
        scale = unit ** np.arange(m)
        result = scipy.integrate.solve_ivp(
            slope,
            span,
            np.eye(m).ravel(),
            "DOP853",
            dense_output=True,
            rtol=1e-13,
            atol=1e-14 * (scale / scale[:, None]).ravel(),
        )
        if not result.success:
            at = float(result.t[-1])
            raise SingularOperatorError(f"the solutions of Lx = 0 blow up near t = {at:.6g}", at)
        return result.sol
