"""A curve in a batch gets what it gets alone, under any options, in memory and on Dask."""

import pickle
import tracemalloc

import dask
import numpy as np
import pytest
import xarray as xr
from oracle import Kernel, KernelFit, ar1_weights, assert_close, sample

import lfda
from lfda import DataError, Term, smooth
from lfda.estimation import lam_search, objective
from lfda.solvers.statespace import space

N, K = 16, 4
AT = np.array([0.3, 0.62])
CUBIC, CYCLE = Kernel([0, 0]), Kernel([20j, -20j])
OPERATORS = [  # each with its kernels, if the oracle has them
    (2, [CUBIC]),
    (2, [CUBIC]),
    ("D^3 + 36*D", [Kernel([0, 6j, -6j])]),
    ("D*(D + 30)", [Kernel([0, -30])]),
    ("D^2 + t*D", None),
    ("D^2 + k^2", None),
    ({"trend": 2, "cycle": "D^2 + 400"}, [CUBIC, CYCLE]),
    ({"trend": 2, "season": Term(2, period=0.3)}, [CUBIC, Kernel([0, 0], period=0.3)]),
]


class Scenario:
    """Seeded data and options. Arrays have a column for each curve."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)

        def maybe(chance=0.2):
            return rng.random() < chance

        L, self.kernels = OPERATORS[rng.integers(len(OPERATORS))]
        summed, self.long, self.lazy = isinstance(L, dict), maybe(0.4), maybe(0.3)
        t, self.y = sample(N, K, seed)
        self.t = np.tile(t[:, None], K)
        if self.long:
            self.t = self.t * rng.uniform(0.8, 1, K) + rng.uniform(0, 0.02, (N, K))
        if maybe(0.5):
            self.y[rng.integers(N, size=4), rng.integers(K, size=4)] = np.nan
        self.w = rng.uniform(0.5, 2, (N, K)) if maybe(0.4) else None
        self.z = rng.normal(size=(N, K if self.long else 1)) * np.ones(K) if maybe() else None
        self.lams = 10 ** rng.uniform(-5, 0, (2, K)) if maybe(0.5) else None
        self.options = options = {"L": L}
        if self.lams is None:
            options |= [{}, {"lam": "gcv"}, {"lam": "cv"}, {"folds": 3}, {"df": 7.5}][seed % 5]
        extras = {"noise": "ar1", "shape": "nonnegative", "adaptive": True}
        if self.z is None:
            extras["unpenalized"] = ["exp(3*t)"]
        if not summed:
            extras["forcing"] = "9*sin(3*t)"
            extras["basis"] = lfda.BSplineBasis((0, 1.05), 12, order=5)
        options |= {name: value for name, value in extras.items() if maybe(0.15)}
        if L == 2 and "basis" not in options and maybe(0.4):
            options["period"], self.kernels = 0.83, [Kernel([0, 0], period=0.83)]

    def lam(self, curves):
        if self.lams is None:
            return {}
        L, lams = self.options["L"], self.lams[:, curves]
        return {"lam": dict(zip(L, lams, strict=True)) if isinstance(L, dict) else lams[0]}

    def together(self):
        options = self.options | self.lam(slice(None))
        t, y, w, z = self.t[:, 0], self.y, self.w, None if self.z is None else self.z[:, 0]
        if self.long:
            t, y, w, z = (v if v is None else v.ravel() for v in (self.t, y, w, self.z))
            options["group"] = np.arange(N * K) % K
        if self.lazy:
            y = xr.DataArray(y).chunk({"dim_0": 2 * N} if self.long else {"dim_1": 3})
        return smooth(t, y, w=w, **({} if z is None else {"unpenalized": z}), **options)

    def alone(self, j):
        options = self.options | self.lam(j)
        options |= {} if self.z is None else {"unpenalized": self.z[:, j]}
        return smooth(
            self.t[:, j], self.y[:, j], w=None if self.w is None else self.w[:, j], **options
        )

    def dense(self, fit, j):
        if not self.kernels or self.options.keys() & {"shape", "adaptive", "forcing", "basis"}:
            return None
        seen = ~np.isnan(self.y[:, j])
        t, w = self.t[seen, j], None if self.w is None else self.w[seen, j]
        w = w if fit.correlation is None else ar1_weights(t, fit.correlation, w)
        columns = np.exp(3 * t) if "unpenalized" in self.options else None
        columns = columns if self.z is None else self.z[seen, j]
        lams = list(fit.lam.values()) if isinstance(fit.lam, dict) else fit.lam
        columns = None if columns is None else columns[:, None]
        return seen, KernelFit(t, self.y[seen, j], self.kernels, lams, w, columns)


@pytest.mark.parametrize("seed", range(70))
def test_a_curve_in_a_batch_gets_what_it_gets_alone_and_what_the_oracle_gives(seed):
    scenario = Scenario(seed)
    fit = scenario.together()
    results = [fit.fitted, fit.leverage, fit.df, fit.sse, fit(AT, 1), fit.integrate(0.2, 0.7)]
    if scenario.lazy:
        results = dask.compute(*results)
    fitted, leverage, *rest = map(np.asarray, results)
    for j in (seed % K, (seed + 1) % K):
        alone = scenario.alone(j)
        assert_close(fitted.reshape(N, K)[:, j], alone.fitted, 1e-6)
        assert_close(leverage.reshape(N, K)[:, j], alone.leverage, 1e-5)
        expected = alone.df, alone.sse, alone(AT, 1), alone.integrate(0.2, 0.7)
        for found, wanted in zip(rest, expected, strict=True):
            np.testing.assert_allclose(found[..., j], wanted, 1e-5, 1e-9)
    if dense := scenario.dense(alone, j):
        seen, oracle = dense
        assert_close(fitted.reshape(N, K)[seen, j], oracle.fitted, 1e-6)
        assert_close(rest[0][j], oracle.df, 1e-6)


@pytest.mark.parametrize(
    "options",
    [{}, {"lam": 1e-3}, {"df": 5}, {"lam": "cv"}, {"L": lfda.harmonic(1), "period": 1}],
    ids=str,
)
def test_curves_with_their_own_times_weights_and_gaps_share_the_kernels_calls(options, monkeypatch):
    rng, calls, run = np.random.default_rng(0), [], space.run
    group = np.repeat(np.arange(300), rng.integers(20, 30, 300))
    t, w = rng.uniform(0, 0.99, len(group)), rng.uniform(1, 2, len(group))
    y = np.where(rng.random(len(t)) < 0.05, np.nan, np.sin(6 * t) + rng.normal(0, 0.2, len(t)))
    monkeypatch.setattr(space, "run", lambda *arguments: calls.append(run(*arguments)))
    fit = smooth(t, y, w=w, group=group, **options)
    results = fit.fitted, fit.leverage, fit.df, fit.cv, fit.penalty, fit([-0.1, 0.5, 1.2], 1)
    assert len(calls) < 150
    for j in (0, 117, 299):
        own = group == j
        alone = smooth(t[own], y[own], w=w[own], **options)
        expected = alone.fitted, alone.leverage, alone.df, alone.cv, alone.penalty
        for found, wanted in zip(results, [*expected, alone([-0.1, 0.5, 1.2], 1)], strict=True):
            found = found[own] if len(found) == len(t) else found[..., j]
            assert_close(found, wanted, 1e-6)


@pytest.mark.parametrize("L", ["D + 40", "D^3 + 400*D", "D^4"])
def test_curves_with_long_gaps_of_their_own(L):
    t = np.column_stack(
        [np.r_[sample(8, seed=j)[0], 9000 + 500 * j + sample(7)[0]] for j in range(3)]
    )
    y, at = sample(15, 3)[1], [0.5, 3.0, 9000.4]
    fit = smooth(t.ravel(), y.ravel(), L, group=[0, 1, 2] * 15, lam=1e-4)
    for j in range(3):
        alone = smooth(t[:, j], y[:, j], L, lam=1e-4)
        assert_close(fit(at)[:, j], alone(at), 1e-7)
        assert_close(fit.penalty[j], alone.penalty, 1e-6)


def test_pooled_curves_with_their_own_times_share_a_correlation():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(6), [20, 22, 25, 27, 30, 30])
    t = rng.random(len(group))
    y = np.sin(6 * t) + np.sin(70 * t + group) / 5 + rng.normal(0, 0.05, len(t))
    fit = smooth(t, y, group=group, noise="ar1", pooled=True)
    for j in (0, 5):
        own = group == j
        alone = smooth(t[own], y[own], w=ar1_weights(t[own], fit.correlation[j]), lam=fit.lam[j])
        for name in ("df", "sse", "cv"):
            assert_close(getattr(fit, name)[j], getattr(alone, name), 1e-6)
        assert_close(fit.leverage[own], alone.leverage, 1e-6)


def test_a_full_matrix_gives_each_curve_of_a_long_table_its_block():
    t, y = sample(24)
    W, group = ar1_weights(t, 0.4), np.arange(24) % 2
    fit, covariance = smooth(t, y, w=W, group=group, lam=1e-3), np.linalg.inv(W)
    oracle = KernelFit(t[1::2], y[1::2], CUBIC, 1e-3, np.linalg.inv(covariance[1::2, 1::2]))
    assert_close(fit.fitted[1::2], oracle.fitted)


def test_as_many_weighted_curves_as_points():
    t, y = sample(20, 20)
    w = np.random.default_rng(0).uniform(0.5, 2, (20, 20))
    assert_close(smooth(t, y, w=w, lam=1).fitted[:, 3], smooth(t, y[:, 3], w=w[:, 3], lam=1).fitted)


def test_the_curve_that_cannot_reach_a_df_is_named():
    t, y = sample(15, 5)
    y[9:, 3] = y[0, 1] = y[4, 2] = np.nan
    with pytest.raises(DataError, match="curve 3: df=8 cannot be reached") as refusal:
        smooth(t, y, df=8, basis=lfda.BSplineBasis(breaks=[0, 0.3, 0.7, 0.8, 0.9, 1]))
    assert (refusal.value.option, list(refusal.value.curves)) == ("df", [3])


def test_a_fit_holds_its_data_and_solution_but_no_solver():
    t, y = sample(100_000)
    smooth(t, y).summary()
    tracemalloc.start()
    fit = smooth(t, y)
    assert fit.df > 2
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 4.5 * (t.nbytes + y.nbytes)
    fit.band(AT), fit.fitted, fit.leverage
    stored = pickle.dumps(fit)
    assert len(stored) < 3.1 * (t.nbytes + y.nbytes)
    np.testing.assert_array_equal(pickle.loads(stored).fitted, fit.fitted)


@pytest.mark.parametrize("L", [2, "D^4 + w^2*D^2"])
def test_printing_a_fit_runs_no_search(L, monkeypatch):
    data = lfda.datasets.load("melanoma")
    fit = smooth(data.t, data.y, L)
    monkeypatch.delattr(lam_search, "_search")
    monkeypatch.delattr(objective.Objective, "score")
    assert ("keep a cycle" if L == 2 else "95% limits 0.59") in repr(fit)
