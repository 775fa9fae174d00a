"""Candidate operators in order of merit."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, overload

import numpy as np
import sympy as sp

from lfda.data import frames
from lfda.errors import DataError, LfdaError, Option
from lfda.estimation.across_curves import settled
from lfda.estimation.default import CORRELATION_PRICE
from lfda.estimation.estimates import Estimate
from lfda.estimation.objective import Objective
from lfda.estimation.odes.courses import runs
from lfda.estimation.settings_search import search
from lfda.estimation.starts.charges import Charges
from lfda.learning.system_scores import score
from lfda.model.assembly import Model
from lfda.model.request import Bounds, Request, check_bounds, prepare
from lfda.model.system_request import SystemModel, SystemRequest, as_system, prepare_system
from lfda.operators.system import System
from lfda.progress import counted
from lfda.results.fit import Fit
from lfda.results.systems import SystemFit
from lfda.spelling import printable


@dataclass(frozen=True)
class Candidate:
    """One row of a ranking. Lower scores are better, and a gap under about 4 decides little."""

    score: float
    description: str
    _fit: Callable[[], Fit]

    @cached_property
    def _found(self) -> Fit:
        return self._fit()

    @property
    def fit(self) -> Fit:
        return self._found.completed()

    @property
    def operator(self) -> Any:
        """With its estimates put in."""
        return self._found.operator

    @property
    def parameters(self) -> dict[str, Any]:
        return self._found.parameters

    @property
    def df(self) -> Any:
        return self._found.df

    @property
    def lam(self) -> Any:
        return self._found.lam

    def __repr__(self) -> str:
        return f"Candidate({self.description}, score={self.score:.2f})"


class Ranking(Sequence[Candidate]):
    """Candidates, best first."""

    def __init__(self, rows: Iterable[Candidate]) -> None:
        self.rows = sorted(rows, key=lambda row: row.score)

    @property
    def best(self) -> Fit:
        """The fit of the best candidate."""
        return self.rows[0].fit

    @property
    def description(self) -> str:
        """The best candidate in words."""
        return self.rows[0].description

    @overload
    def __getitem__(self, index: int) -> Candidate: ...
    @overload
    def __getitem__(self, index: slice) -> list[Candidate]: ...
    def __getitem__(self, index: int | slice) -> Candidate | list[Candidate]:
        return self.rows[index]

    def __len__(self) -> int:
        return len(self.rows)

    def to_frame(self) -> Any:
        """A row for each candidate. For many curves, df and λ are medians."""

        def of_row(row: Candidate) -> dict[str, Any]:
            lams = (
                {f"lam_{k}": v for k, v in row.lam.items()}
                if isinstance(row.lam, dict)
                else {"lam": row.lam}
            )
            own = {name: float(np.nanmedian(v)) for name, v in {"df": row.df, **lams}.items()}
            first = {
                "model": row.description,
                "score": row.score,
                "behind": row.score - self[0].score,
            }
            return (
                first
                | own
                | {name + "_" * (name in first | own): v for name, v in row.parameters.items()}
            )

        rows = list(map(of_row, self.rows))
        names = dict.fromkeys(name for row in rows for name in row)
        return frames.frame((name, [row.get(name, np.nan) for row in rows]) for name in names)

    def _table(self) -> list[list[str]]:
        def typical(value: Any) -> str:
            values = value.values() if isinstance(value, dict) else [value]
            return ", ".join(f"{np.median(one):.4g}" for one in values)

        table = [["score", "behind", "df", "λ", "model"]]
        for row in self.rows:
            estimates = ", ".join(f"{name} = {value:.5g}" for name, value in row.parameters.items())
            behind = row.score - self.rows[0].score
            table.append(
                [
                    f"{row.score:.1f}",
                    f"{behind:.1f}",
                    typical(row.df),
                    typical(row.lam),
                    row.description + f"  [{estimates}]" * bool(estimates),
                ]
            )
        return table

    def summary(self) -> str:
        """The table as text."""
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        cells = (
            (f"{cell:{'>' if j < 4 else '<'}{widths[j]}}" for j, cell in enumerate(row))
            for row in table
        )
        return printable("\n".join("  ".join(row).rstrip() for row in cells))

    __repr__ = summary

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for row, tag in zip(self._table(), ["th"] + ["td"] * len(self), strict=True)
        )
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def fit_with(request: Request, estimate: Estimate | None) -> Fit:
    """The fit with any parameters that were learned from all the curves together."""
    settings = request.settings.filled(estimate.point) if estimate else request.settings
    return Fit.of(request.changed(settings=settings), estimate)


def compare(
    t: Any,
    y: Any,
    candidates: Any,
    *,
    bounds: Bounds = None,
    progress: bool = False,
    **options: Any,
) -> Ranking:
    """Rank operators for the data, whatever their orders and null spaces.

    The score is −2 ln likelihood of all n values, with a charge for each dimension of the null
    space and each parameter. Many curves are pooled. `candidates` is a list, or a dict that names
    them; the options are those of `smooth`.
    """
    if (
        isinstance(candidates, str)
        or not isinstance(candidates, Iterable)
        or not (candidates := candidates if isinstance(candidates, Mapping) else list(candidates))
    ):
        raise DataError("compare needs a list of candidate operators")
    named = (
        list(candidates.items())
        if isinstance(candidates, Mapping)
        else [(None, L) for L in candidates]
    )
    options.setdefault("pooled", True)
    requests = [(name, _prepared(t, y, L, bounds, options)) for name, L in named]
    models = [request.model for _, request in requests]
    if any(
        m.noise == "by_time" or m.shapes or any(one.adaptive for one in m.terms) for m in models
    ):
        raise DataError(
            "compare ranks plain penalties: leave out ",
            *(Option("shape="), ", ", Option("adaptive="), " and ", Option('noise="by_time"')),
        )
    check_bounds(bounds, [name for model in models for name in model.family.names])
    rows = []
    for name, request in counted(requests, "Comparing", progress):
        label = _label(request.model)
        try:
            rows.append(_candidate(request, label if name is None else str(name)))
        except LfdaError as error:
            error.places["candidate"] = f"candidate {label}"
            raise
    return Ranking(rows)


def _prepared(
    t: Any, y: Any, L: Any, bounds: Bounds, options: dict[str, Any]
) -> Request | SystemRequest:
    """Each candidate takes the inputs and the bounds that it names."""
    options, inputs = dict(options), options.get("inputs")
    written = isinstance(L, (System, list, sp.Basic)) or (isinstance(L, str) and "'" in L)
    if written and (system := as_system(L, y, inputs)):
        if isinstance(inputs, Mapping):
            own = {*system.inputs, *system.parameters}
            options["inputs"] = {name: one for name, one in inputs.items() if str(name) in own}
        if isinstance(bounds, Mapping):
            bounds = {name: one for name, one in bounds.items() if str(name) in system.parameters}
        return prepare_system(t, y, system, bounds=bounds, **options)
    if isinstance(y, Mapping):
        y = np.squeeze(np.column_stack(list(y.values())))
    options.pop("inputs", None)
    return prepare(t, y, L, bounds=bounds, **options)


def _label(model: Model) -> str:
    if isinstance(model, SystemModel):
        return f"{model.system:.6}"
    return " & ".join(
        f"{term.operator:.6}" + f" = {term.forcing}" * (term.forcing is not None)
        for term in model.terms
    )


def _candidate(request: Request | SystemRequest, label: str) -> Candidate:
    if isinstance(request, SystemRequest):
        (run,) = runs(replace(request, pooled=True))
        return Candidate(score(request, run), label, partial(SystemFit.fitting, request, [run]))
    with request.labels.naming_curves():
        return _of_operators(settled(request), label)


def _of_operators(request: Request, label: str) -> Candidate:
    model, groups = request.model, request.groups
    settings, estimate = search(model, request.batches, request.settings, request.bounds)
    objective = Objective(model, request.batches, settings, contrasts=True)
    deviance = objective.score(settings, built=objective.cases(settings, check=True)).value
    nullities = [model.problem(group, settings, sketch=True).nullity for group in groups]
    count = len(settings.parameters) + len(model.terms) - 1
    charges = Charges(groups)(nullities, count, len(estimate.rivals) if estimate else 0)
    charges += CORRELATION_PRICE * (model.noise == "auto" and bool(settings.correlation.size))
    return Candidate(deviance + charges, label, partial(fit_with, request, estimate))
