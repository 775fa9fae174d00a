"""Slow, dense answers that share no code with the solvers.

`KernelFit` solves the reproducing-kernel equations in mpmath. `DenseFit` solves the least-squares
problem in a given basis; in `fine_splines` that is the exact fit for any operator and forcing.
"""

import inspect
import json
from functools import cached_property
from pathlib import Path

import mpmath
import numpy as np
import scipy
from answers import kept

_SHIFT = "1e-20"
"""Roots are moved apart by this much, so that repeated ones need no formulas of their own."""


def assert_close(actual, expected, tolerance=1e-9):
    """Equal in shape, and in value relative to the largest expected one."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    assert actual.shape == expected.shape
    error = np.abs(actual - expected).max() / (np.abs(expected).max() or 1)
    assert error <= tolerance


def sample(n=24, curves=None, seed=0, span=(0.0, 1.0), sd=0.2):
    """A noisy wave at uneven, sorted times that include both ends of the span."""
    rng = np.random.default_rng(seed)
    u = (np.arange(n) + np.r_[0, rng.uniform(-0.4, 0.4, n - 2), 0]) / (n - 1)
    count = curves or 1
    y = np.sin(6 * u[:, None] + np.arange(count)) + sd * rng.standard_normal((n, count))
    return span[0] + u * (span[1] - span[0]), y if curves else y[:, 0]


def reference_fits():
    return json.loads((Path(__file__).parent / "reference" / "exact_fits.json").read_text("utf-8"))


def ar1_weights(t, correlation, w=None):
    """The inverse covariance of errors that have this correlation across the median gap."""
    lags = np.abs(t[:, None] - t) / np.sort(np.diff(np.sort(t)))[(len(t) - 1) // 2]
    root = np.ones(len(t)) if w is None else np.sqrt(w)
    W = np.linalg.inv(correlation ** (lags if correlation >= 0 else lags.round()))
    return (W + W.T) / 2 * np.outer(root, root)


class Kernel:
    """Of L = lead·∏(D − root) or, given `power`, of L = lead·t^power·∏(tD − root).

    Up to null functions, K(s, t) = Σ d·e(a, max(s, t))·e(b, min(s, t)), where e(a, t) is exp(at)
    or t^a. This is ∫G(s, u)G(t, u)du, with Green's function G in partial fractions.
    """

    def __init__(self, roots, lead=1, power=None, period=None):
        self.roots, self.lead, self.power, self.period = list(roots), lead, power, period

    def digits(self, span):
        repeats = max(map(self.roots.count, self.roots))
        growth = 0 if self.power is not None else max(abs(r.real) for r in self.roots) * span
        return 40 + 85 * repeats + 6 * len(self.roots) + int(2 * growth)

    def rates(self, mp):
        return [
            mp.mpmathify(root) + mp.mpf(_SHIFT) * (1 + self.roots[:j].count(root))
            for j, root in enumerate(self.roots)
        ]

    def _e(self, mp, rate, t, nu):
        if self.power is not None:
            return np.array([mp.ff(rate, nu) * mp.mpf(s) ** (rate - nu) for s in t])
        return np.array([rate**nu * mp.exp(rate * s) for s in t])

    def null_space(self, mp, t, nu):
        """Columns by the rate that names them."""
        rates = {rate: rate for rate in self.rates(mp)}
        if self.period:
            turns = {root: complex(root) * self.period / (2j * np.pi) for root in self.roots}
            rates = {
                mp.mpmathify(root) + mp.mpf(_SHIFT): 2j * mp.pi * round(k.real) / self.period
                for root, k in turns.items()
                if abs(k - round(k.real)) < 1e-12
            }
        part = {True: mp.re, False: mp.im}
        return {
            name: [part[mp.im(rate) >= 0](value) for value in self._e(mp, rate, t, nu)]
            for name, rate in rates.items()
        }

    def __call__(self, mp, s, nu, t, mu):
        """The derivative of order nu in s and mu in t."""
        rates, lift = self.rates(mp), 0 if self.power is None else 2 * self.power + 1
        c = [1 / mp.fprod(r - q for q in rates if q != r) / self.lead for r in rates]
        pairs = list(zip(c, rates, strict=True))
        terms = [
            (-cj * mp.fsum(ci / (ri + rj + lift) for ci, ri in pairs), rj, -rj - lift)
            for cj, rj in pairs
        ]
        if self.period:
            s, t = np.mod(s, self.period), np.mod(t, self.period)
            terms = [
                term
                for d, a, b in terms
                for term in (
                    (-d / mp.expm1(a * self.period), a, b),
                    (d / mp.expm1(b * self.period), b, a),
                )
            ]
        later = np.greater_equal.outer(s, t)
        sides = [
            [
                np.array([d * self._e(mp, pair[k], s, nu) for d, *pair in terms]).T,
                np.array([self._e(mp, pair[1 - k], t, mu) for _, *pair in terms]).T,
            ]
            for k in (1, 0)
        ]
        K = np.empty(later.shape, object)
        for (i, j), side in np.ndenumerate(later):
            left, right = sides[int(side)]
            K[i, j] = mp.re(mp.fdot(left[i], right[j]))
        return K


def _inverse(A):
    size = len(A)
    table = np.hstack([A, np.eye(size, dtype=int).astype(object)])
    for k in range(size):
        pivot = k + np.argmax(np.abs(table[k:, k]))
        table[[k, pivot]] = table[[pivot, k]]
        row = table[k, k:] / table[k, k]
        table[:, k:] -= np.outer(table[:, k], row)
        table[k, k:] = row
    return table[:, size:]


class _Statistics:
    """What follows from `y`, `W` and `slack`, which is I − S."""

    @property
    def S(self):
        return np.eye(len(self.y)) - self.slack

    @property
    def leverage(self):
        return np.diag(self.S)

    @property
    def df(self):
        return np.trace(self.S)

    @property
    def fitted(self):
        return self.y - self.residuals

    @property
    def sse(self):
        return self.residuals @ self.W @ self.residuals

    @property
    def sigma(self):
        return np.sqrt(self.sse / np.trace(self.slack))

    @property
    def gcv(self):
        return len(self.y) * self.sse / np.trace(self.slack) ** 2

    @property
    def cv(self):
        return np.mean(np.diag(self.W) * (self.residuals / np.diag(self.slack)) ** 2)

    def sampling(self, at, nu=0, cov=None):
        """The covariance of the estimates, for σ = 1."""
        weights = self.influence(at, nu)
        return weights @ (np.linalg.inv(self.W) if cov is None else cov) @ weights.T


def _as_matrix(w, n):
    return np.eye(n) if w is None else np.diag(w) if np.ndim(w) == 1 else np.asarray(w)


class KernelSolver:
    """What `KernelFit` does when it has no answer in store."""

    def __init__(self, t, y, kernel, lam, w=None, columns=None, free=None):
        self.t, self.y, self.W = np.asarray(t, float), np.asarray(y, float), _as_matrix(w, len(t))
        self.kernels, self.free = kernel if isinstance(kernel, list) else [kernel], free
        self.extra = 0 if columns is None else columns.shape[1]
        lams = np.atleast_1d(lam)
        mp = self.mp = mpmath.mp.clone()
        mp.dps = max(k.digits(np.ptp(self.t)) for k in self.kernels) + 120 * int(lams.min() == 0)
        self.scales = [1 / mp.mpf(float(value) or "1e-100") for value in lams]
        self.lift = np.frompyfunc(mp.mpf, 1, 1)
        n, self.errors = len(t), self.lift(np.linalg.inv(self.W))
        rows = self._rows(self.t, 0, columns=columns)
        A = np.vstack([rows, self.lift(np.zeros((rows.shape[1] - n, rows.shape[1])))])
        A[:n, :n] += self.errors
        A[n:, :n] = rows[:, n:].T
        self.inverse = _inverse(A)
        self.solution = self.inverse[:, :n] @ self.lift(self.y)
        self.residuals = self._unweigh(self.solution[:n])

    def _unweigh(self, values):
        return np.linalg.solve(self.W, values.astype(float))

    @cached_property
    def slack(self):
        return self._unweigh(self.inverse[: len(self.t), : len(self.t)])

    def _prior(self, s, nu, t, mu, term=None):
        return sum(
            kernel(self.mp, s, nu, t, mu) * scale
            for j, (kernel, scale) in enumerate(zip(self.kernels, self.scales, strict=True))
            if term in (None, j)
        )

    def _rows(self, at, nu, term=None, columns=None):
        null = {}
        # A periodic kernel is huge along its own null functions, so those must be there exactly.
        for j, kernel in sorted(enumerate(self.kernels), key=lambda pair: not pair[1].period):
            for rate, values in kernel.null_space(self.mp, at, nu).items():
                null.setdefault(rate, np.array(values) * int(term in (None, j)))
        if columns is None:
            own = self.free and term is None
            columns = self.free(at, nu) if own else np.zeros((len(at), self.extra))
        prior = self._prior(at, nu, self.t, 0, term)
        return np.column_stack([prior, *null.values(), self.lift(columns)])

    def __call__(self, at, nu=0, term=None):
        return (self._rows(np.asarray(at, float), nu, term) @ self.solution).astype(float)

    @property
    def free_coefficients(self):
        return self.solution[-self.extra :].astype(float)

    def term_penalty(self, j):
        c = self.solution[: len(self.t)]
        return float(c @ self._prior(self.t, 0, self.t, 0, j) @ c * self.scales[j])

    def influence(self, at, nu=0):
        return (self._rows(at, nu) @ self.inverse[:, : len(self.t)]).astype(float)

    def posterior(self, at, nu=0):
        """The posterior covariance, for σ = 1."""
        rows = self._rows(at, nu)
        return (self._prior(at, nu, at, nu) - rows @ self.inverse @ rows.T).astype(float)


class KernelFit(_Statistics):
    """The minimiser over all functions. `kernel` and `lam` may be lists, for a sum of terms.

    `columns` holds unpenalized columns at t, and `free(at, nu)` gives them elsewhere.
    """

    def __init__(self, t, y, kernel, lam, w=None, columns=None, free=None):
        self.y, self.W = np.asarray(y, float), _as_matrix(w, len(t))
        self.given = t, y, kernel, lam, w, columns, free
        kernels = [vars(one) for one in (kernel if isinstance(kernel, list) else [kernel])]
        self.inputs = SOURCE, t, y, repr(kernels), lam, w, columns, free and free(np.r_[t, 9.0], 0)

    @cached_property
    def solver(self):
        return KernelSolver(*self.given)

    def _answer(self, name, *arguments):
        def work():
            found = getattr(self.solver, name)
            return found(*arguments) if arguments else found

        return kept((*self.inputs, name, *arguments), work)

    residuals = cached_property(lambda self: self._answer("residuals"))
    slack = cached_property(lambda self: self._answer("slack"))
    free_coefficients = property(lambda self: self._answer("free_coefficients"))
    penalty = property(lambda self: self.term_penalty(0))

    def __call__(self, at, nu=0, term=None):
        return self._answer("__call__", at, nu, term)

    def term_penalty(self, j):
        return float(self._answer("term_penalty", j))

    def influence(self, at, nu=0):
        return self._answer("influence", at, nu)

    def posterior(self, at, nu=0):
        return self._answer("posterior", at, nu)


SOURCE = "".join(map(inspect.getsource, (Kernel, KernelSolver, _inverse))) + _SHIFT


def gauss(breaks, count=14):
    nodes, weights = np.polynomial.legendre.leggauss(count)
    breaks = np.unique(breaks)
    half = np.diff(breaks)[:, None] / 2
    return (breaks[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()


def fine_splines(breaks, m, order=10):
    """Splines joined in only m − 1 derivatives, as a function of (t, nu)."""
    breaks = np.unique(breaks)
    knots = np.r_[[breaks[0]] * m, np.repeat(breaks, order - m), [breaks[-1]] * m]
    return scipy.interpolate.BSpline(knots, np.eye(len(knots) - order), order - 1)


class DenseFit(_Statistics):
    """Minimise (y − Φc)'W(y − Φc) + λ∫ v (LΦc − u)² over the range of `breaks`.

    `betas` are numbers or functions of t, and `columns` are covariates.
    """

    def __init__(self, t, y, basis, breaks, betas, lam, w=None, u=None, v=None, columns=None):
        self.basis, self.y, self.W = basis, y, _as_matrix(w, len(t))
        columns = np.zeros((len(t), 0)) if columns is None else columns
        self.extra = columns.shape[1]
        nodes, weights = gauss(breaks)
        roots = np.sqrt(weights * (v(nodes) if v else 1))
        self.rough = sum(
            (roots * (beta(nodes) if callable(beta) else beta))[:, None] * self.design(nodes, nu)
            for nu, beta in enumerate(betas)
        )
        self.target = roots * (u(nodes) if u else 0)
        design = np.hstack([basis(t, 0), columns])
        U = np.linalg.cholesky(self.W).T
        Q, R = np.linalg.qr(np.vstack([np.sqrt(lam) * self.rough, U @ design]))
        self.root = np.linalg.inv(R)
        self.gain = self.root @ Q[-len(t) :].T @ U
        self.coefficients = self.root @ (Q.T @ np.r_[np.sqrt(lam) * self.target, U @ y])
        self.slack = np.eye(len(t)) - design @ self.gain
        self.residuals = y - design @ self.coefficients

    def design(self, at, nu):
        return np.hstack([self.basis(at, nu), np.zeros((len(at), self.extra))])

    def __call__(self, at, nu=0):
        return self.design(at, nu) @ self.coefficients

    @property
    def penalty(self):
        return np.sum((self.rough @ self.coefficients - self.target) ** 2)

    def influence(self, at, nu=0):
        return self.design(at, nu) @ self.gain

    def posterior(self, at, nu=0):
        rows = self.design(at, nu) @ self.root
        return rows @ rows.T

    def constrain(self, at, nu, sign):
        """Move to the minimiser with sign·D^nu x ≥ 0 at these times; give the criterion's rise."""
        G, h = sign * self.design(at, nu) @ self.root, -sign * self(at, nu)
        system = np.column_stack([G, h]) / np.linalg.norm(G, axis=1)[:, None]
        unit = np.eye(system.shape[1])[-1]
        dual = scipy.optimize.nnls(system.T, unit, maxiter=100_000)[0]
        residual = system.T @ dual - unit
        step = -residual[:-1] / residual[-1]
        self.coefficients = self.coefficients + self.root @ step
        return step @ step


def assert_same_statistics(fit, expected, tolerance=1e-9, cv=True):
    names = ["fitted", "leverage", "df", "sse", "gcv", "sigma", "penalty"] + ["cv"] * cv
    for name in names:
        actual, wanted = np.asarray(getattr(fit, name)), np.asarray(getattr(expected, name))
        assert actual.shape == wanted.shape, name
        unit = max(np.abs(wanted).max(), name == "df")  # df counts dimensions, and may be near 0
        assert np.abs(actual - wanted).max() <= tolerance * unit + 1e-25, name


def assert_same_limits(fit, expected, at, nu=0, tolerance=1e-6):
    for kind in ("posterior", "sampling"):
        se = np.sqrt(np.diag(getattr(expected, kind)(at, nu))) * expected.sigma
        np.testing.assert_allclose(fit.band(at, nu, kind=kind).se, se, tolerance, err_msg=kind)
