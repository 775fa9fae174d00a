"""A smooth weight v(t) on the penalty, learned by restricted likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from lfda.bases.bspline import BSplineBasis
from lfda.operators.expressions import Domain
from lfda.samples import Array
from lfda.selection.criteria import Case
from lfda.selection.search import Pool, choose

_ROUGHNESS = 0.04
"""The price, in −2 ln likelihood, of a unit step between neighbouring coefficients of ln v."""
_EVIDENCE_NEEDED = 9.0
_LARGEST_LOG = 14


@dataclass(frozen=True)
class PenaltyWeight:
    """v = exp(g), with g a cubic spline that stays level beyond its domain."""

    basis: BSplineBasis
    coefficients: Array

    def __call__(self, t: Array) -> Array:
        return np.asarray(np.exp(self._log(t, 0)))

    def _log(self, t: Array, nu: int) -> Array:
        basis = self.basis
        coefficients = np.append(self.coefficients, self.coefficients[: basis.wrapped])
        inside = basis.inside(t) if basis.periodic else np.clip(t, *basis.domain)
        values = (
            scipy.interpolate.BSpline(basis.knots, coefficients, 3)(inside, nu) if nu < 4 else 0 * t
        )
        return np.asarray(values * (basis.periodic or nu == 0 or inside == t))

    def roots(self, t: Array, nu: int) -> list[Array]:
        """√v and its derivatives up to order nu."""
        slopes = [self._log(t, k) / 2 for k in range(nu + 1)]
        roots = [np.exp(slopes[0])]
        for k in range(nu):
            roots.append(
                np.sum(
                    [math.comb(k, j) * slopes[j + 1] * roots[k - j] for j in range(k + 1)], axis=0
                )
            )
        return roots

    @property
    def breaks(self) -> Array:
        return self.basis.breaks


def learn_weight(
    cases: Sequence[Case], domain: Domain, periodic: bool, lam: float | None
) -> PenaltyWeight | None:
    """The weight, with a geometric mean of about 1; None if the data show no need for one."""
    n, curves = max(case.problem.n for case in cases), sum(case.y.shape[1] for case in cases)
    basis = BSplineBasis(domain, int(np.clip(n * min(curves, 4) // 8, 8, 20)), periodic=periodic)
    pool = Pool.of(cases)
    uniform = choose(pool, "reml")
    start = math.log(
        np.clip(uniform.lam[0] if lam is None else lam, *np.exp(np.add(pool.reach, (-2, 0))))
    )
    scale = 1 + sum(case.y.size for case in cases) ** 0.5 / 30

    def objective(logs: Array) -> float:
        """The coefficients' level stands for ln λ, unless λ is given."""
        level = logs.mean()
        weight = PenaltyWeight(basis, logs - level)
        lams = np.array([math.exp(start + level) if lam is None else lam])
        reml = sum(
            replace(case, problem=case.problem.reweighted(weight)).reml_at(lams).sum()
            for case in cases
        )
        steps = np.diff(logs, append=logs[0]) if periodic else np.diff(logs)
        return float(reml + _ROUGHNESS * basis.size / 8 * steps @ steps) / scale

    flat = np.zeros(basis.size)
    baseline = min(objective(flat), uniform.value[0] / scale if lam is None else np.inf)
    result = scipy.optimize.minimize(
        lambda logs: objective(logs) - baseline,
        flat,
        method="L-BFGS-B",
        bounds=[(-_LARGEST_LOG, _LARGEST_LOG)] * basis.size,
        options={"eps": 1e-4, "ftol": 1e-5, "gtol": 1e-2, "maxiter": 100},
    )
    if not uniform.value[0] or -result.fun * scale < _EVIDENCE_NEEDED:
        return None
    return PenaltyWeight(basis, result.x - result.x.mean())
