"""Candidate operators in order of merit."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, overload

import numpy as np

from lfda.errors import DataError, OperatorError
from lfda.fit.result import Fit
from lfda.learning.estimates import Estimate
from lfda.learning.likelihood import Charges, deviance
from lfda.learning.parameters import Bounds, check_bounds, learn
from lfda.progress import counted
from lfda.samples import Group
from lfda.smoothing.model import Model
from lfda.smoothing.request import Request, prepare
from lfda.smoothing.run import checked_case, run, settled
from lfda.smoothing.tuning import fixed_lam, tune


@dataclass(frozen=True)
class Candidate:
    """One row of a ranking. Lower scores are better, and a gap under about 4 decides little."""

    score: float
    description: str
    _fit: Callable[[], Fit]

    @cached_property
    def fit(self) -> Fit:
        return self._fit()

    @property
    def operator(self) -> Any:
        """With its estimates put in."""
        return self.fit.operator

    @property
    def parameters(self) -> dict[str, Any]:
        return self.fit.parameters

    @property
    def df(self) -> Any:
        return self.fit.df

    @property
    def lam(self) -> Any:
        return self.fit.lam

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
        return "\n".join("  ".join(row).rstrip() for row in cells)

    __repr__ = summary

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for row, tag in zip(self._table(), ["th"] + ["td"] * len(self), strict=True)
        )
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def score(
    model: Model,
    groups: Sequence[Group],
    lam: float | None,
    parameters: int = 0,
    frequencies: int = 0,
) -> float:
    found = deviance(model, groups, lam)
    nullities = [case.problem.nullity for case in found.cases]
    return found.value + Charges(groups)(nullities, parameters + len(model.terms) - 1, frequencies)


def fit_with(request: Request, estimate: Estimate) -> Fit:
    """The fit with parameters that were learned from all curves together."""
    return run(request, partial(_known, estimate))


def _known(
    estimate: Estimate, _request: Request, _groups: Sequence[Group]
) -> tuple[Model, Estimate]:
    return estimate.surface.model(estimate.point), estimate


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
    if options.get("noise") == "by_time" or options.get("adaptive") or options.get("shape"):
        raise DataError(
            'compare ranks plain penalties: leave out shape=, adaptive= and noise="by_time"'
        )
    named = (
        list(candidates.items())
        if isinstance(candidates, Mapping)
        else [(None, L) for L in candidates]
    )
    options.setdefault("pooled", True)
    requests = [(name, prepare(t, y, L, **options)) for name, L in named]
    check_bounds(bounds, [request for _, request in requests])
    rows = []
    for name, request in counted(requests, "Comparing", progress):
        label = " & ".join(f"{term:.6}" for term in request.description.operators.values())
        if request.description.forcing is not None:
            label += f" = {request.description.forcing}"
        try:
            rows.append(_candidate(request, label if name is None else str(name), bounds or {}))
        except (DataError, OperatorError) as error:
            error.args = (f"candidate {label}: {error}",)
            raise
    return Ranking(rows)


def _candidate(request: Request, label: str, bounds: Mapping[Any, Any]) -> Candidate:
    groups, lam = request.groups, fixed_lam(request)
    if not request.parameters:
        model = tune(request, settled(request).model, groups)
        for group in groups:
            checked_case(request, model, group)
        return Candidate(score(model, groups, lam), label, partial(run, request))
    own = {name: ends for name, ends in bounds.items() if str(name) in map(str, request.parameters)}
    model, estimate = learn(request, groups, own)
    total = score(model, groups, lam, len(estimate.values), len(estimate.rivals))
    return Candidate(total, label, partial(fit_with, request, estimate))
