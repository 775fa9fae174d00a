"""Proposing operators from the data alone."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lfda.errors import DataError
from lfda.estimation.starts.structures import Structure
from lfda.learning.ranking import Candidate, Ranking, compare
from lfda.learning.screening import Finder
from lfda.model.request import Request, prepare
from lfda.progress import counted
from lfda.results.fit import Fit

_OPTIONS = ("w", "noise", "lam", "axis", "group", "workers", "pooled")
_REFINED = 3


def discover(t: Any, y: Any = None, *, progress: bool = False, **options: Any) -> Ranking:
    """Propose operators for the data, and rank them beside the plain D^m as `compare` does.

    Their null spaces are built from a polynomial trend, real rates, cycles, harmonics and damped
    cycles. Each row's `description` says in words what it holds. Many curves share one operator.
    """
    for name in options.keys() - _OPTIONS:
        raise DataError(f"discover takes {', '.join(_OPTIONS)} and progress, but not {name}")
    options.setdefault("pooled", True)
    if options.get("noise", "auto") == "auto":
        options["noise"] = None  # the screening of structures supposes independent errors
    request = prepare(t, y, 2, **options)
    distinct = min(len(np.unique(group.t)) for group in request.groups)
    orders = range(1, min(5, distinct - 1)) if distinct >= 8 else [2]
    ranking = compare(t, y, {Structure(m).in_words(np.empty(0)): m for m in orders}, **options)
    if distinct < 8:
        return ranking
    plain, bar = _plain_rows(ranking, request)
    finder = Finder(request, bar)
    found = finder.screened(progress)
    rows = [
        finder.candidate(one, rank < _REFINED and one.score < found[0].score + 10)
        for rank, one in enumerate(counted(found, "Refining", progress))
    ]
    return Ranking([*plain, *rows])


def _plain_rows(ranking: Ranking, request: Request) -> tuple[list[Candidate], float]:
    """The rows for D^m, and the score that a structure must beat to be shown at all.

    D describes steps and random walks well, but its fits have no useful slope. So it only sets the
    bar, unless the data are a mere level; then the bar is higher, as noise has peaks too.
    """
    first = next(row for row in ranking if row.description.endswith("(D)"))
    if np.mean(first.df) < 3:
        return list(ranking), first.score - 7
    rows = [row for row in ranking if row is not first]
    if request.settings.criterion == "auto" and not request.model.noise:
        rows = [
            replace(row, _fit=partial(_cubic, row, request))
            if row.description.endswith("(D^2)")
            else row
            for row in rows
        ]
    return rows, first.score


def _cubic(row: Candidate, request: Request) -> Fit:
    """REML supposes even smoothness, so on peaks and steps GCV does better, unless it runs away."""
    fit = Fit.of(request.changed(settings=replace(request.settings, criterion="gcv")))
    return fit if np.mean(fit.df) < np.mean(fit.n) / 2 else row.fit
