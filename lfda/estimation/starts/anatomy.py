"""What a model's equations say of their parameters, before any data do."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import sympy as sp

from lfda.data.observations import Observations
from lfda.data.values import Array
from lfda.lazy import cached_property
from lfda.model.assembly import Model
from lfda.model.family import SymbolicFamily
from lfda.model.settings import Settings
from lfda.operators.expressions import t
from lfda.operators.numeric import Functions
from lfda.solvers.contract import null_fit


class Anatomy:
    def __init__(self, family: SymbolicFamily) -> None:
        self.family, self.names, self.constant = family, family.names, family.constant
        self.operators = family.coefficients
        self.forced = bool(family.forcings or family.in_python or family.unpenalized)
        self.domain = (
            family.terms[0].domain(family.extent) if len(family.terms) == 1 else family.extent
        )
        self.linear: list[int] = []
        """The parameters that only scale parts of the forcing."""
        elsewhere = sp.Tuple(*(f.expressions for f in (*self.operators, family.free))).free_symbols
        forcings, symbols = [u.expressions[0] for u in family.forcings.values()], family.symbols
        for j, symbol in enumerate(symbols):
            slopes = sp.Tuple(*(u.diff(symbol) for u in forcings))
            others = [symbol, *(symbols[k] for k in self.linear)]
            if symbol not in elsewhere and any(f != 0 for f in slopes) and not slopes.has(*others):
                self.linear.append(j)

    @cached_property
    def _added(self) -> sp.Tuple:
        """The forcing and the unpenalized functions."""
        parts = *self.family.forcings.values(), self.family.free
        return sp.Tuple(*(f for functions in parts for f in functions.expressions))

    @cached_property
    def jumps(self) -> list[int]:
        """The parameters that are the time of a jump in an unpenalized function."""

        def is_jump(f: sp.Expr, step: sp.Expr, place: sp.Symbol) -> bool:
            size = (f.xreplace({step: sp.S.One}) - f.xreplace({step: sp.S.Zero})).subs(t, place)
            return bool(step.args[0].has(place) and step.args[0].subs(t, place) == 0 and size != 0)

        steps = [
            (f, step)
            for f in self.family.free.expressions
            for step in f.atoms(sp.Heaviside, sp.sign)
        ]
        symbols = enumerate(self.family.symbols)
        return [j for j, place in symbols if any(is_jump(*one, place) for one in steps)]

    @cached_property
    def forced_cycles(self) -> list[int]:
        """The parameters within a sine or cosine of what is added."""
        waves = self._added.atoms(sp.sin, sp.cos)
        return [j for j, one in enumerate(self.family.symbols) if any(f.has(one) for f in waves)]

    @cached_property
    def _slopes(self) -> dict[int, Functions]:
        """Each forcing, then its slope in each `linear` parameter."""
        symbols, found = self.family.symbols, {}
        for term, forcing in self.family.forcings.items():
            (u,) = forcing.expressions
            found[term] = Functions((u, *(u.diff(symbols[j]) for j in self.linear)), symbols)
        return found

    def with_linear_fitted(
        self, model: Model, settings: Settings, groups: Sequence[Observations]
    ) -> Array:
        """The parameters, with the `linear` ones set by least squares at λ = ∞."""
        values, family = settings.parameters[:, 0].copy(), self.family
        if not self.linear:
            return values
        values[self.linear] = 0
        operators, rows = family.operators(values), []
        responses = [
            family.response(j, operators[j], u.bound(values)) for j, u in self._slopes.items()
        ]
        known = [family.response(j, operators[j], u) for j, u in family.in_python.items()]
        for group in groups:
            columns = np.sum([group.read(response)[..., 0] for response in responses], axis=0)
            columns[:, 0] += sum(group.read(one)[:, 0, 0] for one in known) - group.y.mean(axis=1)
            null = null_fit(model.problem(group, settings, sketch=True), columns).fitted
            rows.append((columns - null) * np.sqrt(group.weights * len(group.curves)))
        table = np.concatenate(rows)
        values[self.linear] = np.linalg.lstsq(table[:, 1:], -table[:, 0])[0]
        return values

    def roots(self, values: Array, axis: int, trials: Array) -> Array:
        """The characteristic roots, frozen at a few times, for each trial value of one parameter.

        The result is (trials, times, roots), sorted by frequency; NaN where there are none.
        """
        times = np.linspace(*self.domain, 7)[1::2] if not all(self.constant) else np.zeros(1)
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

    def _equation(self, values: Array) -> Array:
        """Its monic coefficients and forcing, sampled."""
        times = np.linspace(*self.domain, 67)[1:-1]
        sampled = [functions.bound(values).unchecked(times) for functions in self.operators]
        for j, u in self.family.forcings.items():
            sampled[j] = np.append(u.bound(values).unchecked(times), sampled[j], axis=1)
        for j, given in self.family.in_python.items():
            sampled[j] = np.append(given(times), sampled[j], axis=1)
        free = [self.family.free.bound(values).unchecked(times)] if self.family.unpenalized else []
        return np.concatenate([*(beta / beta[:, -1:] for beta in sampled), *free], axis=1)

    def fixed_order(self, values: Array, bounds: Array) -> list[int]:
        """The permutation that puts the larger first, among parameters that can change places."""
        order, symbols = list(range(len(values))), self.family.symbols
        for j, k in combinations(order, 2):
            if values[order[j]] < values[order[k]] and (bounds[j] == bounds[k]).all():
                swap = {symbols[j]: symbols[k], symbols[k]: symbols[j]}
                if all((f.xreplace(swap) - f).expand() == 0 for f in self._expressions):
                    order[j], order[k] = order[k], order[j]
        return order

    def redundant(self, values: Array) -> list[int]:
        """Parameters that can change together, or alone, and leave the equation as it is."""
        sizes = np.abs(values) + 1e-9
        slopes = np.array(
            [self._equation(values + h) - self._equation(values - h) for h in np.diag(1e-5 * sizes)]
        )
        largest = np.abs(slopes).max(axis=(0, 1))
        moved = largest > 1e-14 * np.abs(self._equation(values)).max(axis=0)
        slopes = (slopes[:, :, moved] / largest[moved]).reshape(len(values), -1)
        if self._added.has(sp.Heaviside, sp.Piecewise, sp.sign):
            return []  # moving a step changes no sampled value
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
        sizes, directions = np.linalg.eigh(slopes @ slopes.T)
        return list(
            np.flatnonzero(np.abs(directions[:, sizes < 1e-13]).max(axis=1, initial=0) > 1e-3)
        )

    @property
    def _expressions(self) -> list[sp.Expr]:
        return [*(f for betas in self.operators for f in betas.expressions), *self._added]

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
