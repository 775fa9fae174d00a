"""The arguments of `smooth` for a system, checked once and turned into its experiments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NoReturn

import numpy as np
import sympy as sp

from lfda.data.labels import Labels
from lfda.data.observations import Observations
from lfda.data.samples import Samples
from lfda.data.values import Array
from lfda.errors import DataError, NotOneOperatorError, Option
from lfda.model.assembly import Model
from lfda.model.constraints import as_pairs
from lfda.model.driving import Input, by_subject
from lfda.model.dynamics import Dynamics, dynamics_of
from lfda.model.experiments import CONSTRAINT, Experiment
from lfda.model.request import Bounds, Request, check_bounds, prepare
from lfda.model.settings import Settings, as_range
from lfda.model.state_tables import StateTable
from lfda.model.terms import Term
from lfda.operators.expressions import Domain
from lfda.operators.expressions import t as time
from lfda.operators.operator import equation
from lfda.operators.system import System
from lfda.solvers.statespace.linearised import Seen

_OF_AN_OPERATOR = "is for one linear operator, not for a system, an input or a nonlinear equation"


@dataclass(frozen=True)
class _Parameters:
    names: list[str]

    def at(self, values: Array) -> NoReturn:
        raise DataError(f"this {_OF_AN_OPERATOR}")


@dataclass(frozen=True)
class SystemModel(Model):
    """Its terms are the states."""

    system: System = field(kw_only=True)
    observed: tuple[str, ...] = field(kw_only=True)

    @classmethod
    def of(cls, system: System, observed: Sequence[str], plain: Model) -> "SystemModel":
        named = {
            name: Term(order) for name, order in zip(system.states, system.orders, strict=True)
        }
        family, several = _Parameters(list(system.parameters)), len(named) > 1
        own: dict[str, Any] = {"system": system, "observed": tuple(observed)}
        return cls(
            named, family, plain.extent, several, noise=plain.noise, sigma=plain.sigma, **own
        )

    def least_times(self, settings: Settings) -> int:
        return 1

    def has_posterior(self, nu: int) -> bool:
        return True

    def reach(self, own: Domain) -> Domain:
        return self.extent if self.observed[1:] else own

    def problem(self, *_: Any, **__: Any) -> NoReturn:
        raise DataError(f"this {_OF_AN_OPERATOR}")


@dataclass(frozen=True)
class SystemRequest:
    request: Request
    model: SystemModel
    experiments: list[Experiment]
    curves: dict[int, Observations]
    lams: Array
    """NaN where one is to be chosen."""
    own_noise: bool
    bounds: Array
    pooled: bool


def as_system(L: Any, y: Any, inputs: Any) -> System | None:
    """None if L is one linear equation, or a sum of them, in plain curves."""
    listed = L if isinstance(L, (list, tuple)) else []
    written = any(isinstance(one, sp.Eq) or (isinstance(one, str) and "'" in one) for one in listed)
    if isinstance(L, System) or written:
        return System(L)
    if isinstance(L, (str, sp.Basic)):
        try:
            equation(L)
        except NotOneOperatorError:
            return System(L)
    has_inputs = bool(inputs) if isinstance(inputs, Mapping) else inputs is not None
    if not (has_inputs or isinstance(y, Mapping)):
        return None
    if isinstance(L, sp.Basic) or (isinstance(L, str) and "'" in L):
        return System(L)
    example = ' equations that name them, such as "x\' + k*x = g*u(t)"'
    if has_inputs:
        raise DataError(Option("inputs"), " need", example)
    raise DataError(f"smooth one variable of y ({', '.join(map(str, y))}), or give", example)


def prepare_system(
    t: Any,
    y: Any,
    system: System,
    *,
    lam: Any = "auto",
    pooled: bool = False,
    w: Any = None,
    noise: str | None = "auto",
    sigma: Any = None,
    constraints: Any = None,
    inputs: Any = None,
    bounds: Bounds = None,
    axis: int | None = None,
    group: Any = None,
    workers: int | None = None,
    progress: bool = False,
    **others: Any,
) -> SystemRequest:
    for name, value in others.items():
        if value is not None and value is not False:
            raise DataError(Option(f"{name}="), f" {_OF_AN_OPERATOR}")
    if noise is not None and noise != "auto":
        raise DataError(Option("noise"), ' of a system is "auto" or ', Option("noise=None"))
    table = StateTable.of(t, y, system, w, sigma, group, inputs)
    request = _as_plain_curves(table, noise=noise, axis=axis, workers=workers, progress=progress)
    model = SystemModel.of(table.system, table.observed, request.model)
    lams, names = _lams(lam, table.system, table.observed), model.family.names
    check_bounds(bounds, names)
    ranges = {str(name): ends for name, ends in (bounds or {}).items()}
    ends = np.reshape([as_range(name, ranges.get(name, (None, None))) for name in names], (-1, 2))
    chosen = bool(np.isnan(lams).any())
    request = replace(
        request, model=model, settings=Settings.given(1, "auto" if chosen else "fixed")
    )
    singles = (one for batch in request.batches.map(Observations.singly) for one in batch)
    curves = {int(one.curves[0]): one for one in singles}
    experiments = list(_experiments(table, request.labels, curves, constraints))
    own_noise = sigma is None and (chosen or bool(noise and np.isinf(lams).all()))
    return SystemRequest(request, model, experiments, curves, lams, own_noise, ends, bool(pooled))


def _as_plain_curves(table: StateTable, **options: Any) -> Request:
    """Their checks, labels and batches are those of any data."""
    formulas = sp.Tuple(*table.system.residuals)
    timed = formulas.has(time) or any(map(callable, table.inputs.values()))
    term = Term(1, forcing=time if timed else None)  # so that t keeps its origin
    (t, y, w), options["group"] = table.data, table.group
    request = prepare(t, y, term, w=w, sigma=table.sigma, lam=1.0, **options)
    if (samples := request.labels.samples).full_weights or "widths" in samples.by_row:
        raise DataError("a system takes values at points, with a weight for each")
    return replace(request, labels=replace(request.labels, chosen=table.names))


def _experiments(
    table: StateTable, labels: Labels, curves: dict[int, Observations], constraints: Any
) -> Iterator[Experiment]:
    dynamics, timed = dynamics_of(table.system), table.data.t is None
    held = _constraints(constraints, labels.samples, dynamics, table.observed)
    inputs = [by_subject(name, given, labels, timed) for name, given in table.inputs.items()]
    for cell in table.cells(labels.samples.count):
        if own := {state: curve for state, curve in cell.items() if curve in curves}:
            first = next(iter(own.values()))
            yield _experiment(dynamics, own, curves, held, [one(first) for one in inputs])


def _lams(lam: Any, system: System, observed: Sequence[str]) -> Array:
    """Unless it has a λ of its own, an equation that only names a derivative holds exactly."""
    if isinstance(lam, (list, tuple, np.ndarray)) and len(lam) == len(system.states):
        lam = dict(zip(system.states, lam, strict=True))
    own = {str(name): value for name, value in lam.items()} if isinstance(lam, Mapping) else {}
    usual, found = "auto" if isinstance(lam, Mapping) else lam, []
    hidden = {name for name in system.states if name not in observed}
    for name in own.keys() - {*system.states}:
        raise DataError(
            Option("lam"), f" names {name:.40}, but the states are {', '.join(system.states)}"
        )
    for name, sides, highest in zip(system.states, system.sides, system.highest, strict=True):
        other = (highest - sides[0] + sides[1], highest + sides[0] - sides[1])
        defines = any(one.is_Symbol and one.name in hidden - {name} for one in other)
        value = own.get(name, np.inf if defines else usual)
        if isinstance(value, str) and value.lower() in ("auto", "reml"):
            found.append(np.nan)
        elif isinstance(value, (Real, sp.Number)) and float(value) >= 0:
            found.append(float(value))
        else:
            raise DataError(
                Option("lam"),
                ' of a system is "auto" or a number from 0 to inf, or a dict of those by state; '
                f"not {value!r:.60}",
            )
    return np.array(found)


def _constraints(given: Any, samples: Samples, dynamics: Dynamics, observed: Sequence[str]) -> Seen:
    pairs, system = as_pairs([] if given is None else given), dynamics.system
    times, rows = np.empty(len(pairs)), np.zeros((len(pairs), dynamics.d))
    for j, (functional, _) in enumerate(pairs):
        terms = functional.by(samples.clock).terms
        times[j] = terms[0].start
        for one in terms:
            if one.of is None and observed[1:]:
                raise DataError(
                    Option("constraints"),
                    f' must name their states, as in at(0, of="{observed[0]}")',
                )
            entry, beyond = dynamics.entry(system.place(one.of or observed[0]), one.nu)
            if beyond or one.end is not None or one.start != times[j]:
                raise DataError(
                    "in a system, each of the ",
                    Option("constraints"),
                    " is at one time, on states or their derivatives below the equations' orders",
                )
            rows[j, entry] += one.weight
    if not np.abs(rows).sum(axis=1).all():
        raise DataError("one of the ", Option("constraints"), " has terms that cancel")
    return Seen(times, rows, np.array([float(value) for _, value in pairs]), np.ones(len(pairs)))


def _experiment(
    dynamics: Dynamics,
    own: dict[int, int],
    curves: dict[int, Observations],
    held: Seen,
    inputs: list[Input],
) -> Experiment:
    units, data = np.eye(dynamics.d)[dynamics.firsts], [curves[curve] for curve in own.values()]
    each = [
        Seen(one.t, units[[state] * len(one.t)], one.y[:, 0], one.w)
        for state, one in zip(own, data, strict=True)
    ]
    seen = Seen(*map(np.concatenate, zip(*each, held, strict=True)))
    states = np.repeat([*own, CONSTRAINT], [len(one.t) for one in [*each, held]])
    ends, order = (
        np.concatenate([held.t, *(one.extent[:, 0] for one in data)]),
        np.argsort(seen.t, kind="stable"),
    )
    if not np.ptp(ends):
        raise DataError("a system needs data at 2 or more distinct times")
    domain = float(ends.min()), float(ends.max())
    return Experiment(
        dynamics, Seen(*(one[order] for one in seen)), states[order], inputs, domain, own
    )
