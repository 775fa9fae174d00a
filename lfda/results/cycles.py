"""The amplitude and phase of a cycle in the null space."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lfda.data.values import Array
from lfda.errors import DataError, Option
from lfda.estimation.parts import Part
from lfda.results.bands import Band, Features, Spread, dated
from lfda.results.functionals import rule
from lfda.results.summands import spread
from lfda.results.uncertainty import Errors
from lfda.results.views import Functionals
from lfda.solvers.probes import Probe

if TYPE_CHECKING:
    from lfda.results.curves import Curve

_SAME_ROOT = 1e-4
"""Over the range of the data, in radians: roots that are closer count as one repeated."""
_NEAR_PERIOD = 0.05


@dataclass(frozen=True, repr=False)
class Cycle(Features):
    """amplitude · cos(2π(t − origin)/period − phase), which has a crest at `time`.

    `origin` is 0; but it is the middle of the data if the period is estimated, and their start if
    the cycle is damped. The phase is in radians, from −π to π.
    """

    amplitude: Band
    phase: Band
    time: Band
    period: Any
    origin: Any


def cycle(curve: "Curve", wanted: float | None, level: float) -> Cycle:
    """The cycle's share in the least-squares fit of the null space to the curve, over the data's
    range. Limits follow by the delta method."""
    summand, *others = curve.summands
    if others or summand.mean or len(summand.view.terms) > 1:
        raise DataError("a cycle is that of a fit or one of its terms, not of a sum or a mean")
    (term,), summand = summand.view.terms, replace(summand, view=replace(summand.view, link=None))
    gather, labels = summand.gatherer.by_curve, curve.labels
    omega, origin, start = np.asarray(gather(partial(_facts, wanted, term), 3, alike=True))
    found = spread([summand], Functionals(partial(_probe, wanted), 3), Errors("posterior", level))
    (a, b, _), se, _, upper = found.each(np.asarray)
    size, phase, factor = np.hypot(a, b), np.arctan2(b, a), (upper[0] - a) / (se[0] + 1e-300)
    first, second, both = se**2
    cos, sin, cross = np.cos(phase), np.sin(phase), both - first - second
    radial = np.maximum(cos**2 * first + sin**2 * second + cos * sin * cross, 0)
    amplitude = Spread.about(size, radial, factor).within(lambda limit: np.maximum(limit, 0))
    turn = np.sqrt(np.maximum(first + second - radial, 0)) / (size + 1e-300)
    # A cycle that may be absent may have any phase.
    half = np.where(factor * turn >= 1, np.pi, np.arcsin(np.minimum(factor * turn, 1)))
    crest = start + (origin + phase / omega - start) % (2 * np.pi / omega)
    how = level, "posterior", labels
    return Cycle(
        Band.per_curve(amplitude, *how),
        Band.per_curve(Spread(phase, turn, phase - half, phase + half), *how),
        dated(Spread(crest, turn / omega, crest - half / omega, crest + half / omega), *how),
        labels.per_curve(2 * np.pi / omega),
        labels.per_curve(labels.outward(origin)),
    )


@dataclass(frozen=True)
class _Wave:
    term: int
    root: complex
    roots: Any
    domain: tuple[float, float]
    origin: float

    @classmethod
    def of(cls, part: Part, wanted: float | None, only: int | None) -> "_Wave":
        """The one nearest to the period that is wanted, or else the slowest."""
        operators = part.model.equations(part.settings).operators
        start, end = part.model.reach(part.observed.domain)
        roots = {
            j: _gathered(np.roots(one.coefficients[::-1]), end - start)
            for j, one in enumerate(operators)
            if isinstance(one.coefficients, np.ndarray) and only in (None, j)
        }
        waves = [(2 * np.pi / r.imag, j, r) for j in roots for r in roots[j] if r.imag > 0]
        if not waves:
            raise DataError("the null space holds no cycle; use an operator such as harmonic(365)")
        period, j, root = min(waves, key=lambda w: abs(np.log(w[0] / wanted)) if wanted else -w[0])
        term = part.model.terms[j]
        if wanted and not term.operator.parameters and abs(period / wanted - 1) > _NEAR_PERIOD:
            listed = ", ".join(dict.fromkeys(f"{one[0]:.6g}" for one in waves))
            raise DataError(
                Option("period"), f" must be that of a cycle in the null space: {listed}"
            )
        origin = start if root.real else (start + end) / 2 if term.operator.parameters else 0
        return cls(j, root, roots[j], term.domain((start, end)), origin)

    def functions(self, t: Array) -> Array:
        """The null space, with this cycle's cosine and sine first."""
        wave, (start, end) = np.exp(self.root * (t - self.origin)), self.domain
        columns, x = [wave.real, wave.imag], (2 * t - start - end) / (end - start)
        for root, count in zip(*np.unique(self.roots, return_counts=True), strict=True):
            mode = np.exp(root * (t - (end if root.real > 0 else start)))
            own = mode.imag if root.imag < 0 else mode.real
            columns += [
                own * x**k for k in range(root in (self.root, self.root.conjugate()), count)
            ]
        return np.transpose(columns)


def _gathered(roots: Any, span: float) -> Any:
    """Rounding splits a repeated root, and gives a pure cycle a little damping."""
    close = np.abs(roots[:, None] - roots) < _SAME_ROOT * np.maximum(np.abs(roots), 1 / span)
    means = close @ roots.astype(complex) / close.sum(axis=1)
    real, imaginary = (
        one * (np.abs(one) > 1e-9 * np.abs(means)) for one in (means.real, means.imag)
    )
    return real + 1j * imaginary


def _facts(wanted: float | None, term: int | None, part: Part) -> Array:
    """ω, the origin, and the start of the period in which to report a crest."""
    wave = _Wave.of(part, wanted, term)
    central = wave.origin not in (0, wave.domain[0])
    start = wave.origin - np.pi / wave.root.imag if central else wave.domain[0]
    return np.array([[wave.root.imag], [wave.origin], [start]])


def _probe(
    wanted: float | None, part: Part, term: Any, nu: int, rough: bool
) -> tuple[Probe, float]:
    """The cosine's coefficient, the sine's, and their sum, which gives their covariance."""
    wave = _Wave.of(part, wanted, term)
    t, weights = rule(part, *wave.domain, rough, more=6)
    root = np.sqrt(weights)
    table = wave.functions(t) * root[:, None]
    sizes = np.linalg.norm(table, axis=0)
    a, b = (np.linalg.pinv(table / sizes) / sizes[:, None] * root)[:2]
    return Probe.weighing(np.array([a, b, a + b]), t, nu, wave.term), 0
