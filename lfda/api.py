"""The entry points: curves that are smoothed each alone, and curves of one population."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lfda.bases.basis import Basis
from lfda.chunked import ChunkedFit, ChunkedPopulation
from lfda.errors import DataError, Option
from lfda.estimation.across_curves import settled
from lfda.estimation.population.sampled import Sample
from lfda.estimation.population.subjects import PopulationModel
from lfda.model.request import Request, check_bounds, prepare
from lfda.model.system_request import as_system, prepare_system
from lfda.operators.operator import D
from lfda.results.fit import Fit
from lfda.results.populations import PopulationFit
from lfda.results.systems import SystemFit


def smooth(
    t: Any,
    y: Any = None,
    L: Any = D**2,
    *,
    lam: Any = "auto",
    df: float | None = None,
    folds: Any = None,
    pooled: bool = False,
    w: Any = None,
    noise: str | None = "auto",
    period: Any = None,
    basis: Basis | None = None,
    unpenalized: Any = None,
    forcing: Any = None,
    shape: Any = None,
    loss: Any = None,
    sigma: float | None = None,
    constraints: Any = None,
    inputs: Any = None,
    adaptive: bool = False,
    bounds: Mapping[Any, tuple[float, float]] | None = None,
    axis: int | None = None,
    group: Any = None,
    workers: int | None = None,
    progress: bool = False,
) -> Fit:
    """Minimise (y − x(t))'W(y − x(t)) + λ∫(Lx)² dt, in the data's own units.

    Parameters
    ----------
    t
        Times in any order, with ties or not. Dates count in days. For pandas, xarray and
        FDataGrid data it may be left out, and for xarray it may name a coordinate. `averages`
        or an IntervalIndex makes each value a mean over an interval.
    y
        One curve, or many with time along `axis`: by default the first, or xarray's dimension of
        dates. NaN is a missing value. A DataArray backed by Dask gives a lazy `ChunkedFit`. Other
        arguments that carry labels are matched to y by them.
    L
        An operator, its text, an ODE, or a whole number m for D^m. Free parameters are estimated.
        A dict of named operators fits their sum, each term with its own λ. A `Term` in place of
        an operator has a period, forcing, shape or adaptive weight of its own. A `System`, or its
        text, has several equations, inputs or nonlinear terms; y then names the observed states.
    lam
        "auto", "gcv", "reml", "cv", or a number from 0 to inf: one in all, one for each curve,
        or a dict with either for each term.
        "auto" is REML, unless GCV finds a fit whose score is over four times lower.
    df
        Choose λ to give this many degrees of freedom instead.
    folds
        With "cv": None leaves one out. Otherwise a count of interleaved folds, a list of
        (train, validation) indices, or a scikit-learn splitter.
    pooled
        All curves share one λ, and whatever else is estimated. Otherwise each curve gets what it
        would get alone.
    w
        Inverse variances: a vector, an array shaped like y, or a full symmetric positive definite
        matrix. A weight of 0 is a missing value.
    noise
        "auto" decides whether the errors are serially correlated, None says that they are
        independent, and "ar1" that they are correlated. "by_time" gives each time a variance, which
        the curves share; for one or two curves it is a smooth function of t.
    period
        The curve is periodic, and t may span many periods. A number or a duration.
    basis
        Minimise within this basis, instead of over all functions.
    unpenalized
        Functions, a basis or columns of covariates, which are added free of penalty. Functions may
        have free parameters, as in ``"step(t - c)"``.
    forcing
        A function u(t), steps allowed, that makes the penalty ∫(Lx − u)²; or "mean", to shrink
        many curves toward their mean.
    shape
        "increasing", "decreasing", "convex", "concave" or "nonnegative"; or a list of them.
    loss
        In place of squared error: "robust", ``quantile(0.9)``, "poisson" for counts, or "binomial"
        for shares, whose numbers of trials are `w`.
    sigma
        The errors' standard deviation at a weight of 1, if it is known.
    constraints
        Exact conditions, such as ``[(at(0), 0), (at(18, nu=1), 0), (integral(0, 1), 1)]``.
    inputs
        For each input of an equation, by name: its values at t, which are joined by lines; a pair
        (times, values); a function; or a fit.
    adaptive
        Learn a smooth weight v(t) in ∫v(Lx)², so that the amount of smoothing varies with t.
    bounds
        The range in which to seek a free parameter, as in ``{"w": (0.3, 1)}``.
    group
        For a long table: the label of each row's curve. Each curve has its own times.
    workers
        Threads to spread curves over; all cores unless given. Results do not depend on it.
    progress
        Count off the work on standard error.

    Examples
    --------
    >>> fit = smooth([0, 1, 2, 3], [1, 3, 5, 7], "D^2")
    >>> round(float(fit(10)), 9), fit.df
    (21.0, 2.0)
    """
    options = {name: value for name, value in locals().items() if name not in ("t", "y", "L")}
    if system := as_system(L, t if y is None else y, inputs):
        return SystemFit.fitting(prepare_system(t, y, system, **options))
    request = prepare(t, y, L, **options, lazy=True)
    if bounds is not None:
        check_bounds(bounds, request.model.family.names)
    with request.labels.naming_curves():
        request = settled(request)
        return ChunkedFit.of(request) if request.lazy else Fit.of(request).completed()


def population(
    t: Any,
    y: Any = None,
    L: Any = D**2,
    group: Any = None,
    *,
    lam: Any = "auto",
    w: Any = None,
    period: Any = None,
    unpenalized: Any = None,
    sigma: float | None = None,
    axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> PopulationFit:
    """Fit a mean curve, and each subject's departure from it. How subjects vary is learned from
    them all, so one with few points, or just one, borrows its shape from the rest.

    The result is a `Fit` with a curve for each subject, and `mean()` is the population's curve.
    The arguments are those of `smooth`, except:

    Parameters
    ----------
    L
        One operator, which penalizes both the mean and the departures.
    lam
        That of the mean curve: "auto", or a number.
    unpenalized
        Covariates or functions, whose effects all subjects share. A subject's own trait is a
        column of a long table.

    Examples
    --------
    >>> from lfda import datasets
    >>> data = datasets.load("theophylline")
    >>> fit = population(data.t, data.y, group=data.group)
    >>> len(fit), round(float(fit.mean()(12)))
    (12, 4)
    """
    request = prepare(**locals(), noise=None, lazy=True)
    _check_population(request)
    request = replace(request, model=PopulationModel.like(request.model))
    samples = request.labels.samples
    sample = Sample(request.model, request.batches, samples.count, samples.y.size)
    kind = ChunkedPopulation if request.lazy else PopulationFit
    return kind.predicting(request, sample.learned(request.settings.common_lam))


def _check_population(request: Request) -> None:
    model, samples, asked = request.model, request.labels.samples, request.settings
    term = model.terms[0]
    if samples.count < 2:
        raise DataError(
            "a population needs at least 2 subjects: give y a column for each, or ",
            Option("group"),
        )
    if asked.criterion not in ("auto", "reml", "fixed") or asked.lam.size > 1:
        raise DataError(Option("lam"), ' must be "auto" or one number, for the mean curve')
    clashes = {
        "a sum of terms": model.summed,
        f"free parameters; give a value for {', '.join(model.family.names)}": model.family.names,
        "a forcing": term.forcing is not None,
        "a shape, a basis or adaptive=": term.shape or term.basis or term.adaptive,
        "a full matrix of weights": samples.full_weights,
    }
    for what in filter(clashes.get, clashes):
        raise DataError(f"a population cannot have {what}")
