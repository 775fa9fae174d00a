"""Models as functions of their free parameters, with no sympy at work inside."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import sympy as sp

from lfda.errors import OperatorError
from lfda.operators import algebra
from lfda.operators.expressions import rename, t
from lfda.operators.numeric import Functions, NumericOperator, root_sizes
from lfda.samples import Array, Group
from lfda.smoothing.model import Model
from lfda.smoothing.request import Request
from lfda.smoothing.run import forced
from lfda.solvers.contract import null_fit

_MAX_STEPS = 10_000


class Family(Protocol):
    @property
    def names(self) -> list[str]: ...

    def model(self, values: Array) -> Model: ...


@dataclass(frozen=True)
class SymbolicFamily:
    """The operators and forcing of a request, for any values of their parameters."""

    request: Request
    names: list[str]
    operators: list[Functions]
    constant: list[bool]
    forcing: Functions | None
    """u, then its slope in each of the `linear` parameters."""
    linear: list[int]

    @classmethod
    def of(cls, request: Request) -> "SymbolicFamily":
        symbols, description = request.parameters, request.description
        named = {symbol.name: symbol for symbol in symbols}
        coefficients = [
            tuple(rename(beta, named) for beta in L.coefficients)
            for L in description.operators.values()
        ]
        forcing = None
        linear: list[int] = []
        if isinstance(description.forcing, sp.Expr):
            u = rename(description.forcing, named)
            in_operator = sp.Tuple(*coefficients[0]).free_symbols
            for j, symbol in enumerate(symbols):
                others = [symbol, *(symbols[k] for k in linear)]
                if (
                    symbol not in in_operator
                    and u.diff(symbol) != 0
                    and not u.diff(symbol).has(*others)
                ):
                    linear.append(j)
            forcing = Functions((u, *(u.diff(symbols[j]) for j in linear)), symbols)
        functions = [Functions(betas, symbols) for betas in coefficients]
        return cls(
            request,
            list(named),
            functions,
            list(map(algebra.is_constant, coefficients)),
            forcing,
            linear,
        )

    @cached_property
    def denominators(self) -> Functions:
        powers = sp.Tuple(*(f.expressions for f in self.operators)).atoms(sp.Pow)
        bases = sorted({power.base for power in powers if power.exp.is_negative}, key=str)
        return Functions(tuple(bases), self.operators[0].parameters)

    def _unforced(self, values: Array) -> Model:
        operators, times = [], np.linspace(*self.request.domain, 65)
        signs = (
            np.sign(self.denominators.bound(values).unchecked(times))
            if not all(self.constant)
            else np.ones(1)
        )
        if (signs != signs[0]).any():
            raise OperatorError("the operator has a pole at these values of its parameters")
        for functions, constant in zip(self.operators, self.constant, strict=True):
            bound = functions.bound(values)
            sample = bound.unchecked(np.zeros(1) if constant else times)
            if not (
                np.isfinite(sample).all() and np.abs(np.sign(sample[:, -1]).sum()) == len(sample)
            ):
                raise OperatorError("the operator is singular at these values of its parameters")
            if not constant and _cost(sample, self.request.domain) > _MAX_STEPS:
                raise OperatorError("the operator is too stiff at these values of its parameters")
            operators.append(NumericOperator(sample[0] if constant else bound))
        return self.request.model.with_operators(operators)

    def model(self, values: Array) -> Model:
        model = self._unforced(values)
        if self.forcing is None:
            return model
        return forced(
            self.request,
            model,
            Functions(self.forcing.expressions[:1], self.forcing.parameters).bound(values),
        )

    def with_linear_fitted(self, values: Array, groups: Sequence[Group]) -> Array:
        """The values, with those that only scale the forcing set by least squares at λ = ∞."""
        if self.forcing is None or not self.linear:
            return values
        values, model = values.copy(), self._unforced(values)
        values[self.linear] = 0
        responses = forced(self.request, model, self.forcing.bound(values)).offset
        assert responses
        rows = []
        for group in groups:
            columns = np.append(responses(group.t, 0), group.y.mean(axis=1, keepdims=True), axis=1)
            null = null_fit(model.problem(group), columns).fitted
            rows.append(
                (columns - null) * np.sqrt(group.point_weights * len(group.curves))[:, None]
            )
        table = np.concatenate(rows)
        values[self.linear] = np.linalg.lstsq(table[:, 1:-1], table[:, -1] - table[:, 0])[0]
        return values

    def roots(self, values: Array, axis: int, trials: Array) -> Array:
        """The characteristic roots, frozen at a few times, for each trial value of one parameter.

        The result is (trials, times, roots), sorted by frequency; NaN where there are none.
        """
        times = (
            np.linspace(*self.request.domain, 7)[1::2] if not all(self.constant) else np.zeros(1)
        )
        settings = [trials[:, None] if j == axis else value for j, value in enumerate(values)]
        found = []
        for functions in self.operators:
            with np.errstate(all="ignore"):
                beta = functions.bound(settings).unchecked(times + 0 * trials[:, None])
                lower = -beta[..., :-1] / beta[..., -1:]
            usable = np.abs(lower).max(axis=-1) < 1e200
            companion = np.zeros((*lower.shape, lower.shape[-1])) + np.eye(lower.shape[-1], k=1)
            companion[usable, -1] = lower[usable]
            found.append(np.where(usable[..., None], np.linalg.eigvals(companion), np.nan))
        return np.sort(np.concatenate(found, axis=-1) * -1j) * 1j

    def redundant(self, values: Array) -> list[int]:
        """Parameters that can change together, or alone, and leave the equation as it is."""
        times = np.linspace(*self.request.domain, 67)[1:-1]

        def equation(at: Array) -> Array:
            sampled = [functions.bound(at).unchecked(times) for functions in self.operators]
            if self.forcing:
                sampled[0] = np.append(
                    self.forcing.bound(at).unchecked(times)[:, :1], sampled[0], axis=1
                )
            return np.concatenate([beta / beta[:, -1:] for beta in sampled], axis=1)

        sizes = np.abs(values) + 1e-9
        slopes = np.array(
            [equation(values + h) - equation(values - h) for h in np.diag(1e-5 * sizes)]
        )
        largest = np.abs(slopes).max(axis=(0, 1))
        moved = largest > 1e-14 * np.abs(equation(values)).max(axis=0)
        slopes = (slopes[:, :, moved] / largest[moved]).reshape(len(values), -1)
        if self.forcing and any(
            f.has(sp.Heaviside, sp.Piecewise, sp.sign) for f in self.forcing.expressions
        ):
            return []  # moving a step changes no sampled value
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
        sizes, directions = np.linalg.eigh(slopes @ slopes.T)
        return list(
            np.flatnonzero(np.abs(directions[:, sizes < 1e-13]).max(axis=1, initial=0) > 1e-3)
        )

    @property
    def _expressions(self) -> list[sp.Expr]:
        parts = (*self.operators, self.forcing)
        return [f for functions in parts if functions for f in functions.expressions]

    def is_even(self, axis: int) -> bool:
        """Does the parameter's sign make no difference?"""
        symbol = self.operators[0].parameters[axis]
        return all(f.xreplace({symbol: -symbol}) == f for f in self._expressions)

    def is_place(self, axis: int) -> bool:
        """Is it the c of some t − c?"""
        symbol = self.operators[0].parameters[axis]
        sums = (
            part
            for f in self._expressions
            for part in f.atoms(sp.Add)
            if part.has(symbol) and part.has(t)
        )
        return any(
            part.is_polynomial(t, symbol) and (part.diff(t) + part.diff(symbol)).expand() == 0
            for part in sums
        )

    def power_of_time(self, axis: int) -> int | None:
        """Its units: −1 for a rate, 0 for an exponent; None if the equation does not show them."""
        return self._powers_of_time[axis]

    @cached_property
    def _powers_of_time(self) -> list[int | None]:
        """Stretching time, with each parameter by its power, must only scale the coefficients."""
        count, times = len(self.names), np.linspace(1.1, 2.3, 9)
        values, rows = np.linspace(0.6, 0.9, count), []
        for functions in self.operators:

            def monic(stretch: Array, functions: Functions = functions) -> Array:
                beta = functions.bound(values * stretch[1:]).unchecked(times * stretch[0])
                return np.ravel(beta / beta[:, -1:] * stretch[0] ** np.arange(beta.shape[1])[::-1])

            shifts = 1e-5 * np.eye(count + 1)
            rows.append(np.transpose([monic(1 + h) - monic(1 - h) for h in shifts]))
        slopes = np.nan_to_num(np.concatenate(rows))
        powers: Array = np.rint(np.linalg.lstsq(slopes[:, 1:], -slopes[:, 0], 1e-7)[0])
        holds = np.abs(slopes @ np.append(1, powers)).max() < 1e-6 * np.abs(slopes).max()
        return [
            int(power) if holds and column.any() else None
            for power, column in zip(powers, slopes.T[1:], strict=True)
        ]


def _cost(beta: Array, domain: tuple[float, float]) -> float:
    """About how many steps an operator with these sampled coefficients takes."""
    return float(2 * root_sizes(beta).mean() * (domain[1] - domain[0]))
