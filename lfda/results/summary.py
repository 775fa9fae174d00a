"""A fit in words, with any diagnosis and its remedy."""

import textwrap
from collections.abc import Callable, Iterator
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import sympy as sp

from lfda.data.times import Clock
from lfda.data.values import Array
from lfda.errors import InPython, OperatorError, Option
from lfda.estimation.estimates import Estimate, Limits
from lfda.estimation.parts import Part
from lfda.model.assembly import Model
from lfda.model.settings import Settings
from lfda.model.terms import Term, listed
from lfda.operators.operator import Operator
from lfda.operators.printing import function_text, rounded
from lfda.results.term_curves import term_dfs
from lfda.results.variances import correlations
from lfda.solvers.contract import UNPENALIZED
from lfda.spelling import printable

if TYPE_CHECKING:
    from lfda.results.fit import Fit

Words = tuple[str, ...]
Facts = dict[Any, Array]

_WILD, _NAMED = 5, 8
"""A wild point is this many robust standard deviations off. The summary names so many of them."""
_MOST_EFFECTS = 20
_CHOSEN = {
    "fixed": "as given",
    "df": "to give the df asked for",
    "cv": "chosen by cross-validation",
    "gcv": "chosen by GCV",
    "reml": "chosen by REML",
}


class Summary(NamedTuple):
    """Rows of a label and words, and notes. Words come in parts, as a refusal's do."""

    rows: list[Words]
    notes: list[Words]

    def text(self, join: Callable[[Words], str] = "".join) -> str:
        width = max(len(row[0]) for row in self.rows) + 2
        lines = [f"{row[0] + ':':<{width}}{join(row[1:])}" for row in self.rows]
        notes = (
            textwrap.fill(f"Note: {join(one)}", 96, subsequent_indent="  ") for one in self.notes
        )
        return printable("\n".join([*lines, *notes]))

    def html(self) -> str:
        cell = "<{0} style='text-align:left'>{1}</{0}>".format
        rows = (
            cell("th", escape(row[0])) + cell("td", escape("".join(row[1:]))) for row in self.rows
        )
        notes = (f"<p>Note: {escape(''.join(one))}</p>" for one in self.notes)
        return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>{''.join(notes)}"


def summarize(fit: "Fit") -> Summary:
    model, asked, samples = fit.model, fit.asked, fit.samples
    found, estimates = zip(*fit.gatherer.parts.map(_facts), strict=True)
    facts = {name: np.hstack([one.get(name, []) for one in found]) for name in set().union(*found)}
    estimate = estimates[0] if fit.shares_parameters else None
    rows = [
        *_model(model, facts, "averages" if "widths" in samples.by_row else "points"),
        *_statistics(model, asked, facts, estimate),
        *_effects(fit, facts),
    ]
    notes = [*_diagnoses(model, asked, facts, estimate), *wild_notes(facts["wild"], samples.clock)]
    if model.loss and model.loss.name == "robust":
        times = samples.t[np.nonzero(np.asarray(fit.left_out))[0]]
        where = f", at t = {_listed_times(times, samples.clock)}" if len(times) else ""
        rows.append(("Outliers", f"{len(times)} left out{where}"))
    if short := samples.count - len(facts["n"]):
        notes.append(
            (f"{short} more curve{'s have' if short > 1 else ' has'} too few data to be fitted.",)
        )
    return Summary(rows, notes)


def _effects(fit: "Fit", facts: Facts) -> Iterator[Words]:
    """With limits, if there is one curve."""
    names = fit.model.unpenalized.names[:_MOST_EFFECTS] if fit.model.unpenalized else []
    effects = fit.effects if len(fit) == 1 else None
    for j, name in enumerate(names):
        text = ranged(facts["effect", j])
        if effects:
            se, low, high = (np.ravel(one)[j] for one in (effects.se, effects.lower, effects.upper))
            text += f" (se {se:.4g}, 95% limits {low:.4g} to {high:.4g})"
        held = "none of its own, as the rest of the model holds it"
        yield f"Effect of {_shortened(str(name), 40)}", text if facts["effect", j].any() else held


def _facts(part: Part) -> tuple[Facts, Estimate | Limits | None]:
    observed, weights = part.observed, part.model.penalty_weights(part.settings)
    of_each: dict[Any, Any] = {
        "n": observed.n,
        "nullity": part.nullity,
        "df": part.df,
        "σ": part.reported(part.sigma),
        "GCV": part.gcv,
        "cycle": part.choice.least_df,
        **{("λ", j): lams for j, lams in enumerate(part.settings.term_lams)},
        **{("parameter", name): value for name, value in part.parameters.items()},
    }
    if part.model.unpenalized:
        effects = part.solution.coefficients[UNPENALIZED][:_MOST_EFFECTS]
        of_each |= {("effect", j): own for j, own in enumerate(effects)}
    if part.model.terms[1:]:
        dfs = [term_dfs(one) for one in part.alike()]
        of_each |= {
            ("df", j): np.hstack([own[j] for own in dfs]) for j in range(len(part.model.terms))
        }
    facts: Facts = {name: values * np.ones(len(part.lams)) for name, values in of_each.items()}
    facts["correlation"] = correlations(part)
    facts["wild"] = np.empty(0) if part.model.loss else wild_times(part)
    by_default = part.model.noise == "auto" and part.settings.criterion == "auto"
    facts["lag"] = _excess_correlation(part) * (facts["correlation"] == 0) * (not by_default)
    if part.model.noise == "by_time":
        facts["weights"] = observed.weights[: observed.n[0], 0]
    if weights:
        facts["v"] = np.hstack([weight(observed.times[:, 0]) for weight in weights.values()])
    return facts, part.estimate


def ranged(values: Array) -> str:
    low, middle, high = (f"{pick(values):.4g}" for pick in (np.min, np.median, np.max))
    return low if low == high else f"{low} to {high} (median {middle})"


def described_terms(model: Model, held: int) -> Iterator[Words]:
    """`held` is the df at λ = ∞."""
    single = len(model.terms) == 1
    for name, term in model.named.items():
        own = "".join(f"; {option}" for option in _options(term)) * (not single)
        yield (
            f"Term {name}" if model.summed else "Operator",
            _shortened(f"{term.operator:.8}") + own,
        )
        fewer = single and term.period and held < term.operator.order
        periodic = (
            f" ({held} with this period)" if fewer else " (if periodic)" * bool(own and term.period)
        )
        yield "Null space", *_null_space(term.operator), periodic
        if isinstance(term.forcing, sp.Expr):
            yield "Forcing", _shortened(function_text(term.forcing))
        elif term.forcing is not None:
            yield "Forcing", "toward the mean curve" if term.toward_mean else "a function of t"


def _model(model: Model, facts: Facts, data: str) -> Iterator[Words]:
    yield from described_terms(model, int(facts["nullity"][0]))
    first, count, n = model.terms[0], len(facts["n"]), facts["n"]
    how = [
        f"in {first.basis}" if first.basis else "exact",
        *_options(first) * (len(model.terms) == 1),
        *listed(model.shape),
    ]
    points = ranged(n) if np.ptp(n) else int(n[0])
    yield (
        "Fit",
        f"{count} curve{'s' * (count > 1)} of {points} {data}; {', '.join(filter(None, how))}",
    )
    if model.loss:
        scale = {"log": "log mean", "logit": "log odds"}.get(model.link or "")
        yield "Loss", repr(model.loss) + f"; L penalizes the {scale}" * bool(scale)
    if exact := model.constraints:
        each = _shortened("; ".join(map(exact.text, range(exact.probe.count))))
        yield "Constraints", each + f", on the {model.link} scale" * bool(model.link)


def _options(term: Term) -> list[str]:
    return list(filter(None, [term.period and f"period {term.period:.10g}", *listed(term.shape)]))


def _shortened(text: str, most: int = 200) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def _null_space(operator: Operator) -> Words:
    try:
        if operator.has_ready_null_space:
            return (
                _shortened(", ".join(function_text(rounded(f, 8)) for f in operator.null_space())),
            )
    except OperatorError as error:
        return f"{operator.order} functions (", error.prefix, *error.parts, ")"
    return f"{operator.order} functions", InPython(" (see L.null_space() or L.fundamental(domain))")


def _statistics(
    model: Model, asked: Settings, facts: Facts, estimate: Estimate | Limits | None
) -> Iterator[Words]:
    how = _CHOSEN.get(asked.criterion, _CHOSEN["reml"])
    if facts["cycle"].any():
        how += f" among the fits that keep a cycle or a peak{_some(facts['cycle'])}"
    how += ", pooled" * ("lam" in asked.pooled and asked.criterion != "fixed")
    for j, name in enumerate(model.named):
        yield f"λ of {name}" if model.summed else "λ", f"{ranged(facts['λ', j])}, {how}"
    each = (f"{name} {ranged(facts['df', j])}" for j, name in enumerate(model.named))
    yield "df", ranged(facts["df"]) + (f"; {', '.join(each)}" if model.terms[1:] else "")
    if model.link:
        yield "Dispersion", ranged(facts["σ"] ** 2)
    elif not (model.loss and model.loss.name == "quantile"):
        yield "σ", ranged(facts["σ"]) + ", as given" * bool(model.sigma[0])
    if not model.loss:
        yield "GCV", ranged(facts["GCV"])
    if model.noise == "ar1":
        yield "Noise", f"AR(1), correlation {ranged(facts['correlation'])}"
    elif model.noise == "auto":
        yield "Noise", _found_noise(facts["correlation"], asked.criterion == "auto")
    elif model.noise:
        yield "Noise", f"weights by time, {ranged(facts['weights'])}"
    if any(term.adaptive for term in model.terms):
        even = "1, as the data show no uneven smoothness"
        yield "Penalty weight", ranged(facts["v"]) if "v" in facts else even
    for name in model.family.names:
        values = facts["parameter", name]
        yield (
            name,
            with_limits(values[0], *estimate.intervals[name]) if estimate else ranged(values),
        )


def with_limits(*three: float) -> str:
    """With more digits where the limits are close, as about a date."""
    value, low, high = three
    enough = (d for d in range(4, 11) if abs(float(f"{value:.{d}g}") - value) < (high - low) / 20)
    digits = next(enough, 4)
    return "{} (95% limits {} to {})".format(*(f"{x:.{digits}g}" for x in three))


def _some(which: Any) -> str:
    return f" for {np.count_nonzero(which)} of {len(which)} curves" * (len(which) > 1)


def _found_noise(correlations: Array, in_the_fit: bool) -> str:
    if not correlations.any():
        return "taken as independent"
    found = f"AR(1), correlation {ranged(correlations[correlations != 0])}{_some(correlations)}"
    return found + "; the limits allow for it, the curve does not" * (not in_the_fit)


def _diagnoses(
    model: Model, asked: Settings, facts: Facts, estimate: Estimate | Limits | None
) -> Iterator[Words]:
    first, count, share = model.terms[0], len(facts["n"]), facts["df"] / facts["n"]
    for name in estimate.undetermined if estimate else ():
        yield (f"the data do not determine {name}. Give it a value or other bounds, or drop it.",)
    if first.basis and not first.period and (held := facts["nullity"][0]) < first.operator.order:
        yield (
            f"the basis holds only {held:.0f} of the {first.operator.order} functions in L's null "
            "space, so a large λ erases the others. Use no basis, or pass them as ",
            Option("unpenalized="),
            InPython("L.null_space()"),
            ".",
        )
    if asked.criterion in ("gcv", "cv") and (through := share > 0.9).any():
        yield (
            f"the fit nearly interpolates{_some(through)}. If the data are noisy, use ",
            *(Option('lam="auto"'), "."),
        )
    if asked.criterion == "reml" and (busy := (share > 0.6) & (facts["n"] > 20)).any():
        yield (
            f"the fit takes most of the degrees of freedom{_some(busy)}. Either the data are "
            "nearly free of noise, or the operator misses a fast pattern such as a harmonic; "
            "see discover.",
        )
    if (clear := facts["lag"] > 0).sum() > 0.2 * count:
        yield (
            f"the residuals are autocorrelated{_some(clear)} (lag 1: "
            f"{ranged(facts['lag'][clear])}), so limits are too narrow. Try ",
            *(
                Option('noise="ar1"'),
                " or, if the pattern is signal, a smaller λ or another operator.",
            ),
        )


def _listed_times(times: Array, clock: Clock) -> str:
    times = clock.as_given(np.unique(times))
    dated = times.dtype.kind == "M"
    named = np.datetime_as_string(times[:_NAMED], "auto") if dated else times[:_NAMED]
    shown = ", ".join(f"{t:.8g}" if isinstance(t, float) else str(t) for t in named)
    return shown + ", ..." * (len(times) > _NAMED)


def wild_notes(wild: Array, clock: Clock, robust: bool = True) -> Iterator[Words]:
    if len(wild):
        yield (
            f"{len(wild)} wild point{'s' * (len(wild) > 1)}, over {_WILD} standard deviations from "
            f"the curve, at t = {_listed_times(wild, clock)}. A weight of 0 leaves a point out",
            *(", and ", Option('loss="robust"'), " all such points") * robust,
            ".",
        )


def wild_times(part: Part) -> Array:
    """By residuals that allow for leverage, against their median size; if those are mostly 0, as
    with coarse rounding, against a share of their root mean square."""
    observed = part.observed
    sizes = np.abs(part.residuals) * np.sqrt(observed.weights / np.maximum(part.slack, 1e-3))
    typical = np.ma.median(np.ma.masked_where(observed.weights + 0 * sizes == 0, sizes), axis=0)
    spread = np.maximum(1.4826 * typical.filled(0), np.sqrt((sizes**2).sum(0) / observed.n) / 2)
    wild = (sizes > _WILD * spread) & (part.sse > observed.rounding) & (part.spare_df > 10)
    return np.broadcast_to(observed.times, wild.shape)[wild]


def _excess_correlation(part: Part) -> Array:
    """The lag-1 correlation where it is beyond chance, and 0 elsewhere."""
    if not part.noise.independent:
        return np.zeros(len(part.lams))
    white, n = part.noise.whiten(part.residuals), part.observed.n
    lag = (white[1:] * white[:-1]).sum(axis=0) / np.maximum(part.sse, 1e-300)
    # Smoothing alone leaves residuals with a correlation of about −df/n.
    clear = (lag + np.minimum(part.df / n, 0.2) > 3 / np.sqrt(n)) & (lag > 0.1)
    return np.where(clear & (part.sse > part.observed.rounding), lag, 0)
