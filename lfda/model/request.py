"""The arguments of `smooth`, checked once and turned into data, a model and its settings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from lfda.batches import Batches, InMemory
from lfda.data.alignment import Layout, by_curve, times_of
from lfda.data.averages import as_averages
from lfda.data.chunks import OnDask, lazy_values
from lfda.data.labels import Labels, Titles
from lfda.data.observations import Observations
from lfda.data.samples import Samples
from lfda.data.sifting import left_out, long_enough, warn_of_short, without_copies
from lfda.data.times import DURATION, NUMBER, kind_of
from lfda.data.values import as_count
from lfda.errors import DataError, OperatorError, Option
from lfda.lazy import cached_property
from lfda.model.assembly import Model
from lfda.model.constraints import Constraints
from lfda.model.family import SymbolicFamily, python_forcings
from lfda.model.folds import as_folds
from lfda.model.losses import Loss, as_loss
from lfda.model.seasons import without_drifting_seasons
from lfda.model.settings import Settings, choice_of_lam, unknown
from lfda.model.terms import Term, as_shape, check_choice
from lfda.model.unpenalized import FreeFunctions, as_unpenalized, formulas, is_of_time

Bounds = Mapping[Any, tuple[float | None, float | None]] | None


@dataclass(frozen=True)
class Request:
    labels: Labels
    model: Model
    settings: Settings
    bounds: Bounds = None
    workers: int | None = None
    progress: bool = False

    @property
    def lazy(self) -> bool:
        return self.labels.samples.lazy

    @cached_property
    def batches(self) -> Batches[Observations]:
        samples, period = self.labels.samples, self.model.period
        cycle = (self.model.extent[0], period) if period else None
        least = self.model.least_times(self.settings) if samples.count > 1 else 0
        if self.lazy:
            return OnDask.of(
                samples, cycle, least, self.settings.counts_rows and self.model.merges_copies
            )
        if not (every := samples.batches(cycle)):
            raise DataError("there are no data: every value is missing, or has a weight of 0")
        batches = long_enough(every, least) or every  # which are then refused with their reason
        if short := left_out(samples, batches):
            names = self.labels.names
            warn_of_short([names[curve] for curve in short], least)
        return InMemory(batches, samples.y.size, self.workers, self.progress)

    def changed(self, **changes: Any) -> "Request":
        """With another model or other settings, for the same batches."""
        request = replace(self, **changes)
        vars(request)["batches"] = self.batches
        return request

    @cached_property
    def groups(self) -> list[Observations]:
        """All the curves in memory, gathered by design."""
        return [group for several in self.batches.map(Observations.alike) for group in several]


def prepare(
    t: Any,
    y: Any,
    L: Any,
    *,
    lam: Any = "auto",
    df: float | None = None,
    folds: Any = None,
    pooled: bool = False,
    w: Any = None,
    noise: str | None = "auto",
    unpenalized: Any = None,
    shape: Any = None,
    loss: Any = None,
    sigma: float | None = None,
    constraints: Any = None,
    bounds: Bounds = None,
    axis: int | None = None,
    group: Any = None,
    workers: int | None = None,
    progress: bool = False,
    lazy: bool = False,
    **of_terms: Any,
) -> Request:
    """`of_terms` are options that go to every term. Unless it may be `lazy`, y is loaded."""
    if of_terms.pop("inputs", None):
        raise DataError(Option("inputs="), " is for smooth, compare, check_model and profile")
    t, y, axis = times_of(t, y, axis)
    spans = as_averages(t)
    t = spans.starts if spans else t
    titles = Titles.of(t, y, group)
    if layout := Layout.of(y, axis, (t, group, w, unpenalized)):
        t, group, w = layout.times(t), layout.by_row(group, "group"), layout.weights(w, "w")
        unpenalized = layout.by_row(unpenalized, "unpenalized")
        spans = spans and replace(spans, ends=layout.times(spans.ends))
    values, w = (lazy_values(y), lazy_values(w)) if lazy else (y, w)
    named = _terms(L, of_terms)
    movable = not is_of_time(unpenalized) and not any(one.is_of_time for one in named.values())
    samples = Samples.of(t, values, w, axis, group, movable)
    if spans:
        widths = spans.widths(samples.clock, samples.t)
        samples = replace(samples, t=samples.t + widths / 2, by_row={"widths": widths[:, None]})
    lam, period = by_curve(lam, "lam", layout, samples.names), of_terms.get("period")
    if period is not None and samples.clock.kind == NUMBER and kind_of(period) == DURATION:
        raise DataError(
            Option("period"), " is a duration, but t is numbers; give it in their units"
        )
    check_choice("noise", noise, ("auto", "ar1", "by_time"))
    noise = None if noise == "auto" and samples.full_weights else noise
    shape, loss = as_shape(shape), as_loss(loss)
    if noise and samples.full_weights:
        raise DataError(
            Option("noise="),
            " cannot be combined with a full matrix w: W states the errors' covariance already",
        )
    criterion, lams, ratios = choice_of_lam(lam, df, folds, list(named), samples.curve_shape)
    if criterion == "auto":
        named = without_drifting_seasons(named)
    if pooled and lams.shape[1] * ratios.shape[1] > 1:
        raise DataError(
            Option("pooled=True"), " gives all curves one λ, but ", Option("lam"), " has several"
        )
    free, covariates = as_unpenalized(unpenalized, len(samples.t))
    fold_count, roles = as_folds(folds, samples.t)
    if covariates or roles:
        samples = replace(samples, by_row={**samples.by_row, **covariates, **roles})
    terms, extent = list(named.values()), samples.domain
    for term in terms:
        if not term.operator.parameters:
            term.check_regular({}, extent)
    family = SymbolicFamily(
        terms, extent, python_forcings(terms, samples.t, extent), formulas(free)
    )
    model = Model(named, family, extent, isinstance(L, Mapping), free, noise, shape, fold_count)
    if loss or sigma is not None:
        model = replace(model, loss=loss, sigma=_range_of_sigma(sigma, loss, samples))
        _check_loss(model, samples, lazy)
    if constraints is not None:
        model = _constrained(model, constraints, samples)
        noise = model.noise
    counts = len(family.symbols), noise == "ar1", sum(bool(term.adaptive) for term in terms)
    parameters, correlation, adaptive = map(unknown, counts)
    settings = Settings(
        lams,
        ratios,
        parameters,
        correlation,
        adaptive,
        criterion,
        df,
        noise == "auto",
        serial=noise == "auto",
    )
    if workers is not None and not (isinstance(workers, Integral) and workers == -1):
        threads: int | None = as_count(workers, "workers")
    else:
        threads = None
    settings = settings.pooling() if pooled else settings
    if settings.counts_rows and not samples.lazy and model.merges_copies:
        samples = without_copies(samples)
    return Request(
        Labels.of(samples, y, layout, titles), model, settings, bounds, threads, progress
    )


def _range_of_sigma(sigma: Any, loss: Loss | None, samples: Samples) -> tuple[float, float]:
    """Counts and shares vary at least as their distributions say. Single outcomes vary just so."""
    if sigma is not None:
        if not (isinstance(sigma, Real) and 1e-100 < float(sigma) < 1e100):
            raise DataError(
                Option("sigma"),
                f" must be one positive number, not {sigma!r:.60}; if each point has "
                "its own, give ",
                Option("sigma=1"),
                " and their inverse squares as ",
                Option("w"),
            )
        return float(sigma), float(sigma)
    if loss is None or not loss.link:
        return 0.0, math.inf
    single = loss.name == "binomial" and (samples.w is None or bool((samples.w <= 1).all()))
    return 1.0, 1.0 if single else math.inf


def _check_loss(model: Model, samples: Samples, in_smooth: bool) -> None:
    if (loss := model.loss) is None:
        return
    if not in_smooth:
        raise DataError(Option("loss="), " is for smooth alone; this takes squared error")
    clashes = {
        "w": samples.full_weights,
        'noise="by_time"': model.noise == "by_time",
        'forcing="mean"': any(term.toward_mean for term in model.terms),
        "averages": loss.link and "widths" in samples.by_row,
        "shape=": loss.link
        and any(shape not in ("increasing", "decreasing") for _, shape in model.shapes),
        "sigma=": loss.name == "quantile" and model.sigma[0],
    }
    for option in filter(clashes.get, clashes):
        raise DataError(
            Option("loss="),
            f"{loss!r} cannot be combined with {'a full matrix ' * (option == 'w')}",
            Option(option),
            ', but for "increasing" and "decreasing"' * (option == "shape="),
        )


def _constrained(model: Model, given: Any, samples: Samples) -> Model:
    terms, (start, end), period = model.terms, model.extent, model.period
    found = Constraints.of(given, samples.clock, min(term.operator.order for term in terms))
    found = found.linked(model.link) if found and model.link else found
    found = found and found.independent(
        max(end - start, np.ptp(found.probe.t)), (start, period) if period else None
    )
    if not (found and found.probe.count):
        return model
    folded = period is not None and end - start > period
    clashes = {
        "a basis": terms[0].basis is not None,
        "unpenalized functions; give their values as covariates": isinstance(
            model.unpenalized, FreeFunctions
        ),
        "a periodic term in a sum": terms[1:] and any(term.period for term in terms),
        "correlated errors over several periods": folded and model.noise == "ar1",
        "a mean curve": any(term.toward_mean for term in terms),
        "averages, if they hold an integral": "widths" in samples.by_row
        and (found.probe.nu < 0).any(),
    }
    for what in filter(clashes.get, clashes):
        raise DataError(Option("constraints="), f" cannot be combined with {what}")
    for term in (term for term in terms if not term.operator.parameters):
        term.check_regular({}, (min(start, found.probe.t.min()), max(end, found.probe.t.max())))
    return replace(
        model, constraints=found, noise=None if folded and model.noise == "auto" else model.noise
    )


def _terms(L: Any, options: dict[str, Any]) -> dict[str, Term]:
    """The terms by name, each with the options that were given for all."""
    given = dict(L) if isinstance(L, Mapping) else {"penalized": L}
    if not given:
        raise OperatorError("a sum of terms needs at least one term")
    options = {name: v for name, v in options.items() if v is not None and v is not False}
    mean = isinstance(options.get("forcing"), str) and options["forcing"] == "mean"
    if len(given) > 1 and "forcing" in options and not mean:
        raise DataError(
            Option("forcing="),
            " cannot tell which term of a sum it drives; write that term as an equation, such as "
            "x'' = sin(t)",
        )
    terms: dict[str, Term] = {}
    for name, term in given.items():
        own = options | {"forcing": None} if mean and terms else options
        for option in own if isinstance(term, Term) else ():
            if own[option] is not None and getattr(term, option) not in (None, False):
                raise DataError(
                    Option(f"{option}="), f" is given twice: the term {name} has it too"
                )
        own = {option: value for option, value in own.items() if value is not None}
        terms[name] = replace(term, **own) if isinstance(term, Term) else Term(term, **own)
    if len(terms) > 1 and any(term.basis is not None for term in terms.values()):
        raise DataError(
            Option("basis="),
            " cannot be combined with a sum of terms: leave it out, or use ",
            Option("unpenalized="),
        )
    if sum(term.toward_mean for term in terms.values()) > 1:
        raise DataError("only one term can have ", Option('forcing="mean"'))
    return terms


def check_bounds(bounds: Bounds, names: list[str]) -> None:
    if not (bounds is None or isinstance(bounds, Mapping)):
        raise DataError(Option("bounds"), ' must be a dict such as {"w": (low, high)}')
    for name in set(map(str, bounds or ())) - set(names):
        listed = ", ".join(sorted(set(names))) or "none"
        raise DataError(Option("bounds"), f" names {name}, but the free parameters are: {listed}")
