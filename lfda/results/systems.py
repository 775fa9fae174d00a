"""The result of `smooth` for a system of equations."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from lfda.batches import InMemory
from lfda.data.labels import Labels
from lfda.data.picking import derived, picked
from lfda.data.values import Array, Indices
from lfda.estimation.odes.courses import courses, runs
from lfda.estimation.odes.runs import Run
from lfda.estimation.parts import Part
from lfda.lazy import cached_property
from lfda.model.system_request import SystemModel, SystemRequest
from lfda.results.bands import Band
from lfda.results.curves import Curve
from lfda.results.fit import Fit
from lfda.results.functionals import Functional
from lfda.results.gathering import Gatherer
from lfda.results.summands import Summand
from lfda.results.summary import Summary, Words, ranged, wild_notes, wild_times, with_limits
from lfda.results.views import View


class SystemFit(Fit):
    """A `Fit` whose curves are the observed states. `components` has every state, and `lam` and
    `penalty` an entry for each one's equation. `df` counts the parameters too."""

    model: SystemModel

    @classmethod
    def fitting(cls, given: SystemRequest, found: Sequence[Run] = ()) -> "SystemFit":
        labels = given.request.labels
        with labels.naming_curves():
            parts: list[Part] = [one for run in found or runs(given) for one in courses(given, run)]
        return cls(
            Gatherer(InMemory(parts), labels.samples), labels, given.model, given.request.settings
        )

    def _some(self, curves: Indices, labels: Labels) -> Fit:
        return SystemFit(self.gatherer.only(curves, labels.samples), labels, self.model, self.asked)

    @property
    def courses(self) -> list[Any]:
        return sorted(self.parts, key=lambda part: part.observed.curves[0])

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(part.run for part in self.courses))

    @cached_property
    def _subjects(self) -> tuple[Labels, Gatherer]:
        """With one curve for each."""
        if len(self.model.observed) == 1:
            return self.labels, self.gatherer
        firsts = {(part.run, part.number): part.observed.curves[0] for part in self.courses[::-1]}
        labels = picked(self.labels, curves := np.sort(list(firsts.values())), len(firsts) == 1)
        return labels, self.gatherer.only(curves, labels.samples)

    def _each_term(self, read: Any) -> Any:
        labels, gatherer = self._subjects
        found = {
            name: labels.per_curve(gatherer.by_curve(partial(read, j)))
            for j, name in enumerate(self.model.named)
        }
        return found if self.model.summed else found.popitem()[1]

    @cached_property
    def components(self) -> dict[str, Any]:
        """Each state, observed or not. One that the data do not determine is NaN."""
        (labels, gatherer), found = self._subjects, {}
        for j, name in enumerate(self.model.named):
            own = (
                derived(name, self.labels)
                if self.model.observed != (name,) and len(labels.names) == 1
                else labels
            )
            found[name] = Curve(own, [Summand(gatherer, self.model, View.of(j))])
        return found

    @property
    def shares_parameters(self) -> bool:
        return len(self.runs) == 1

    @cached_property
    def operator(self) -> Any:
        """The `System`, with its estimates put in unless they differ between subjects."""
        system = self.model.system
        return (
            system.subs(self.parameters) if self.shares_parameters and self.parameters else system
        )

    @property
    def correlation(self) -> Any:
        """That of the residuals of equations that hold exactly. Limits allow for it."""
        return self._each(lambda part: part.run.correlation) if self.model.noise else None  # type: ignore[attr-defined]

    def applied(self, t: Any) -> Any:
        """An equation's left side less its right, at times t; for several, a dict by state."""
        gatherer, times, found = self._subjects[1], self.samples.clock.read(t), {}
        flat, names = times.ravel(), list(self.model.named)
        table = gatherer.by_curve(partial(_residuals, flat), len(names), len(flat))
        for name, own in zip(names, table, strict=True):
            found[name] = self.components[name].labels.along(own, times.shape, t)
        return found if self.model.summed else found.popitem()[1]

    def interval(
        self, functional: Functional, level: float = 0.95, kind: str = "posterior", cov: Any = None
    ) -> Band:
        named = isinstance(functional, Functional) and all(one.of for one in functional.terms)
        curve: Curve = next(iter(self.components.values())) if named else self
        return Curve.interval(curve, functional, level, kind, cov)

    def completed(self) -> Fit:
        return self

    def report(self) -> Summary:
        system, parts, runs = self.model.system, self.courses, self.runs
        subjects = len({(part.run, part.number) for part in parts})
        how = "as given" if self.criterion == "fixed" else "chosen by REML"
        how += ", pooled" * (len(runs) < subjects)
        rows: list[Words] = [("Equation", text) for text in system.equations(8)]
        for j, name in enumerate(system.states):
            data = _data_of(
                [part for part in parts if part.state == j], name in self.model.observed
            )
            rows.append(
                (
                    f"State {name}",
                    f"{data}; λ {ranged(np.array([run.guess.lams[j] for run in runs]))}",
                )
            )
        rows.append(("Fit", f"{subjects} subject{'s' * (subjects > 1)}; λ {how}"))
        rows.append(("df", ranged(np.array([run.df for run in runs]))))
        for j, name in enumerate(system.parameters):
            values = np.array([run.guess.parameters[j] for run in runs])
            text = ranged(values) if runs[1:] else with_limits(values[0], *runs[0].intervals[name])
            rows.append((name, text))
        wild = np.concatenate([wild_times(part) for part in parts])
        return Summary(rows, [*_notes(runs), *wild_notes(wild, self.samples.clock, robust=False)])


def _data_of(parts: list[Part], observed: bool) -> str:
    if not parts:
        return "observed" if observed else "not observed"
    n = np.concatenate([part.observed.n for part in parts])
    sigma = np.concatenate([part.sigma for part in parts])
    count = ranged(n.astype(float)) if np.ptp(n) else n[0]
    return f"{count} points{' each' * (len(n) > 1)}, σ {ranged(sigma)}"


def _residuals(t: Array, part: Any) -> Array:
    return np.asarray(part.solution.residuals(t).T[..., None])


def _notes(runs: list[Run]) -> Iterator[Words]:
    names = sorted(
        {name for run in runs for name in (run.open_ones if runs[1:] else run.undetermined)}
    )
    if names:
        yield (
            f"the data do not determine {', '.join(names)}. Give a parameter its value, or a state "
            "its first value as a constraint, or observe another state.",
        )
    for first, second in dict.fromkeys(pair for run in runs for pair in run.swaps):
        yield (f"the data fit as well if {first} and {second} change places; bounds can choose.",)
    if correlations := [run.correlation for run in runs if run.correlation]:
        yield (
            f"the residuals are correlated ({ranged(np.array(correlations))}); ",
            "the limits allow for it.",
        )
