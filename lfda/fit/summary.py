"""A fit in words, with any diagnosis and its remedy."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from lfda.fit.description import Description
from lfda.fit.parts import Part
from lfda.inference.residuals import lag_one_correlation
from lfda.operators.limits import attempt
from lfda.operators.operator import Operator
from lfda.operators.printing import function_text, rounded
from lfda.samples import Array
from lfda.selection.search import Panel, choose

_CHOSEN = {
    "fixed": "as given",
    "df": "to give the df asked for",
    "cv": "chosen by cross-validation",
    "gcv": "chosen by GCV",
    "reml": "chosen by REML",
}


def summarize(parts: Sequence[Part], description: Description) -> str:
    rows = [*_model(parts, description), *_statistics(parts, description)]
    width = max(len(label) for label, _ in rows) + 2
    lines = [f"{label + ':':<{width}}{text}" for label, text in rows]
    notes = (
        textwrap.fill(f"Note: {note}", 96, subsequent_indent="  ")
        for note in _diagnoses(parts, description)
    )
    return "\n".join([*lines, *notes])


def _spread(values: Sequence[Any] | Array) -> str:
    joined = np.hstack(list(values))
    low, middle, high = (f"{pick(joined):.4g}" for pick in (np.min, np.median, np.max))
    return low if low == high else f"{low} to {high} (median {middle})"


def _model(parts: Sequence[Part], description: Description) -> Iterator[tuple[str, str]]:
    for name, operator in description.operators.items():
        yield f"Term {name}" if description.summed else "Operator", _shortened(f"{operator:.8}")
        held = parts[0].case.problem.nullity
        periodic = f" ({held} with this period)" * bool(
            description.period and held < operator.order
        )
        yield "Null space", _null_space(operator) + periodic
    if description.forcing is not None:
        forcing = description.forcing
        yield (
            "Forcing",
            "toward the mean curve"
            if isinstance(forcing, str)
            else _shortened(function_text(forcing))
            if isinstance(forcing, sp.Expr)
            else "a function of t",
        )
    method = f"in {description.basis}" if description.basis else "exact"
    options = [
        method,
        f"period {description.period:.10g}" if description.period else None,
        description.shape,
    ]
    count = sum(len(part.lams) for part in parts)
    points = (
        _spread([[part.case.problem.n] for part in parts])
        if len(parts) > 1
        else parts[0].case.problem.n
    )
    yield (
        "Fit",
        f"{count} curve{'s' * (count > 1)} of {points} points; {', '.join(filter(None, options))}",
    )


def _shortened(text: str) -> str:
    return text if len(text) <= 200 else text[:197] + "..."


def _null_space(operator: Operator) -> str:
    functions = attempt(operator.null_space, 10) if operator.has_ready_null_space else None
    if functions is None:
        return f"{operator.order} functions (see L.null_space() or L.fundamental(domain))"
    return _shortened(", ".join(function_text(rounded(f, 8)) for f in functions))


def _statistics(parts: Sequence[Part], description: Description) -> Iterator[tuple[str, str]]:
    by_gcv = np.hstack([part.by_gcv for part in parts])
    how = _CHOSEN.get(description.criterion) or _CHOSEN["gcv" if by_gcv.all() else "reml"]
    if by_gcv.any() and not by_gcv.all():
        how += f", or for {by_gcv.sum()} of them by GCV"
    how += ", pooled" * (description.pooled and description.criterion != "fixed")
    for j, name in enumerate(description.operators):
        yield (
            f"λ of {name}" if description.summed else "λ",
            f"{_spread([part.term_lams[j] for part in parts])}, {how}",
        )
    yield "df", _spread([part.df for part in parts])
    yield "σ", _spread([part.reported(part.sigma) for part in parts])
    yield "GCV", _spread([part.gcv for part in parts])
    if description.noise == "ar1":
        yield (
            "Noise",
            f"AR(1), correlation {_spread([[part.settings.correlation] for part in parts])}",
        )
    elif description.noise:
        yield "Noise", f"weights by time, {_spread([parts[0].case.group.point_weights])}"
    weights = [part.settings.weight(part.case.group.t) for part in parts if part.settings.weight]
    if description.adaptive:
        yield (
            "Penalty weight",
            _spread(weights) if weights else "1, as the data show no uneven smoothness",
        )
    found = list({id(e): e for e in (part.settings.estimates for part in parts) if e}.values())
    for name in found[0].values if found else ():
        limits = (
            " (95% limits {:.4g} to {:.4g})".format(*found[0].intervals[name])
            if len(found) == 1
            else ""
        )
        yield name, _spread([[estimates.values[name]] for estimates in found]) + limits


def _diagnoses(parts: Sequence[Part], description: Description) -> Iterator[str]:
    first = parts[0]
    count = sum(len(part.lams) for part in parts)

    def some(number: int) -> str:
        return f" for {number} of {count} curves" if count > 1 else ""

    if first.settings.estimates and all(
        part.settings.estimates is first.settings.estimates for part in parts
    ):
        for name in first.settings.estimates.undetermined:
            yield f"the data do not determine {name}. Give it a value or bounds, or drop it from L."
    if description.basis and not description.period:
        (operator,) = description.operators.values()
        held = first.case.problem.nullity
        if held < operator.order:
            yield (
                f"the basis holds only {held} of the {operator.order} functions in L's null space, "
                "so a large λ erases the others. Pass unpenalized=L.null_space(), or use no basis."
            )
    through = sum(int((part.df > 0.9 * part.case.problem.n).sum()) for part in parts)
    if through and description.criterion in ("gcv", "cv"):
        yield (
            f"the fit nearly interpolates{some(through)}. If the data are noisy, the errors may be "
            'correlated: try lam="auto" or noise="ar1".'
        )
    if (
        description.criterion in ("auto", "reml")
        and count == 1
        and first.lams[0] == np.inf
        and len(first.case.misfits)
    ):
        other = choose(Panel(first.case), "gcv")
        if (
            not first.constrained
            and other.lam[0] > 0
            and np.exp(other.value[0]) < 0.8 * first.gcv[0]
        ):
            yield (
                "REML finds only noise beyond the null space, but GCV prefers a more flexible fit. "
                'There may be a fast pattern such as a cycle: try lam="gcv", or discover.'
            )
    busy = sum(int((part.df > 0.6 * part.case.problem.n).sum()) for part in parts)
    if busy and description.criterion in ("auto", "reml") and first.case.problem.n > 20:
        yield (
            f"the fit takes most of the degrees of freedom{some(busy)}. Either the data are nearly "
            "free of noise, or the operator misses a fast pattern such as a harmonic; see discover."
        )
    if description.noise != "ar1":
        lags = np.hstack([_excess_correlation(part) for part in parts])
        if (lags > 0).sum() > 0.2 * count:
            yield (
                f"the residuals are autocorrelated{some(int((lags > 0).sum()))} (lag 1: "
                f'{_spread([lags[lags > 0]])}), so limits are too narrow. Try noise="ar1" or, if '
                "the pattern is signal, a smaller λ or another operator."
            )


def _excess_correlation(part: Part) -> Array:
    """The lag-1 correlation where it is beyond chance, and 0 elsewhere."""
    case, n = part.case, part.case.problem.n
    if not case.problem.noise.independent:
        return np.zeros(len(part.lams))
    lag = lag_one_correlation(np.sqrt(case.group.point_weights)[:, None] * part.residuals)
    # Smoothing alone leaves residuals with a correlation of about −df/n.
    clear = (lag + np.minimum(part.df / n, 0.2) > 3 / np.sqrt(n)) & (lag > 0.1)
    return np.where(clear & (part.sse > case.rounding), lag, 0)
