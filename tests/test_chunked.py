"""Collections backed by Dask."""

import os
from functools import partial

import dask
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from oracle import assert_close, sample

import lfda
from lfda import DataError, smooth

T, Y = sample(30, 12)
Y[:4, 2] = Y[11, 9] = np.nan
ARRAY = xr.DataArray(
    Y.reshape(30, 3, 4), {"t": T, "row": list("abc"), "column": range(4)}, name="level"
).transpose("row", "t", "column")
AT = np.array([0.2, 0.5])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"df": 6, "w": np.linspace(1, 2, 30)},
        {"basis": lfda.BSplineBasis((0, 1), 9), "lam": "gcv"},
        {"period": 1.1, "forcing": "sin(t)"},
        {"noise": "ar1"},
        {"shape": "nonnegative"},
    ],
    ids=", ".join,
)
def test_lazy_results_are_the_eager_ones_with_their_labels(options):
    lazy = smooth("t", ARRAY.chunk(row=2, t=7), **options)
    eager = smooth("t", ARRAY, **options)
    names = ("fitted", "residuals", "leverage", "df", "sse", "gcv", "cv", "sigma", "penalty")
    assert all(dask.is_dask_collection(getattr(lazy, name)) for name in names)
    for name, found in zip(names, dask.compute(*(getattr(lazy, n) for n in names)), strict=True):
        xr.testing.assert_allclose(found, getattr(eager, name), atol=1e-7)


def test_a_lazy_fit_is_evaluated_integrated_and_bounded():
    lazy, eager = smooth("t", ARRAY.chunk(column=3)), smooth("t", ARRAY)
    assert_close(lazy(AT, 1), eager(AT, 1), 1e-6)
    assert_close(lazy(0.5), eager(0.5), 1e-6)
    assert_close(lazy.integrate(0, 0.5), eager.integrate(0, 0.5), 1e-6)
    assert_close(lazy.band(AT).upper, eager.band(AT).upper, 1e-6)
    assert list(lazy(AT)["t"]) == list(AT)


def test_nothing_is_computed_until_it_is_asked_for():
    def refuse(*args, **options):
        raise AssertionError("the data were read")

    with dask.config.set(scheduler=refuse):
        fit = smooth("t", ARRAY.chunk(row=1))
        assert (fit.fitted.shape, fit.df.dims) == (ARRAY.shape, ("row", "column"))


@pytest.mark.parametrize(
    "options", [{}, {"lam": "gcv"}, {"lam": "cv"}, {"folds": 3}, {"df": 7}], ids=str
)
def test_a_pooled_lambda_does_not_depend_on_the_chunks(options):
    expected = smooth("t", ARRAY, pooled=True, **options).lam
    for chunks in ({"row": -1}, {"row": 1, "column": 3}):
        assert_close(smooth("t", ARRAY.chunk(chunks), pooled=True, **options).lam, expected, 1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"noise": "by_time"},
        {"noise": "by_time", "w": 1 + ARRAY.fillna(0) ** 2},
        {"forcing": "mean"},
        {"adaptive": True, "pooled": True},
        {"noise": "ar1", "pooled": True},
        {"L": "D^2 + k^2", "pooled": True},
        {"L": {"trend": 2, "cycle": "D^2 + 36"}, "pooled": True},
    ],
    ids=lambda options: ", ".join(options),
)
def test_what_is_learned_from_all_curves_does_not_depend_on_the_chunks(options):
    lazy, eager = smooth("t", ARRAY.chunk(row=2), **options), smooth("t", ARRAY, **options)
    xr.testing.assert_allclose(lazy.fitted.compute(), eager.fitted, atol=1e-5)
    assert_close(lazy.band(AT).se, eager.band(AT).se, 1e-4)
    assert list(lazy.intervals) == list(eager.intervals)
    for name, limits in eager.intervals.items():
        assert_close(lazy.intervals[name], limits, 1e-4)


def test_results_computed_together_hold_few_chunks_at_a_time():
    t, held = np.linspace(0, 1, 20), []
    y = dask.array.random.default_rng(0).normal(size=(20, 120), chunks=(20, 3))
    fit = smooth("t", xr.DataArray(y, {"t": t}, ("t", "curve")), lam="gcv")

    def count(key, result, graph, state, worker):
        held.append(sum(str(name).startswith("_applied") for name in state["cache"]))

    with dask.callbacks.Callback(posttask=count):
        dask.compute(fit.df.mean(), (fit.fitted**2).mean(), scheduler="sync")
    assert 0 < max(held) < 5


def test_lazy_limits_obey_a_shape():
    few = ARRAY[:2, :, :1]
    lazy, eager = (smooth("t", y, shape="increasing") for y in (few.chunk(row=1), few))
    assert_close(lazy.band(AT, 1).lower, eager.band(AT, 1).lower, 1e-9)
    assert eager.band(AT, 1).lower.min() == 0


def test_a_lazy_fit_has_all_that_a_fit_has():
    terms = {"trend": lfda.Term(2, adaptive=True), "cycle": "D^2 + k^2"}
    few, options = ARRAY[:2, :, :1], {"L": terms, "unpenalized": ["t^2"], "bounds": {"k": (4, 8)}}
    lazy, eager = smooth("t", few.chunk(row=1), **options), smooth("t", few, **options)

    def results(fit):
        yield from (fit.lam["cycle"], fit.penalty["trend"], fit.n, fit.parameters["k"])
        yield from (fit.components["cycle"].derivative()(AT), fit.unpenalized_coefficients)
        yield from (fit.interval(lfda.at(0.5)).upper, fit.penalty_weight(AT))

    assert all(map(dask.is_dask_collection, results(lazy)))
    for found, expected in zip(dask.compute(*results(lazy)), results(eager), strict=True):
        np.testing.assert_allclose(found, expected, 1e-9)
    assert lazy.summary() == eager.summary()
    assert "2 curves" in repr(lazy)


def test_a_lazy_long_table_keeps_its_rows_and_names_its_groups():
    rng = np.random.default_rng(0)
    t, group, variances = rng.random(90), rng.choice(list("abcde"), 90), rng.uniform(1, 2, 90)
    y = xr.DataArray(np.sin(5 * t) + rng.normal(0, 0.1, 90), dims="row")
    y[7] = np.nan
    lazy, eager = smooth(t, y.chunk(25), group=group), smooth(t, y, group=group)
    assert_close(lazy.fitted, eager.fitted, 1e-9)
    assert list(lazy.df["group"]) == eager.names
    bands = (fit.band(AT, kind="sampling", cov=variances).se for fit in (lazy, eager))
    assert_close(*bands, 1e-9)


def test_a_bad_chunk_is_refused_when_it_is_read():
    broken = ARRAY.copy()
    broken[2, 1, 3] = np.inf
    lazy = smooth("t", broken.chunk(row=1))
    with pytest.raises(DataError, match="infinite"):
        lazy.df.compute()


def test_a_cluster_that_loses_a_worker_midway_gives_the_same_fit(tmp_path):
    def die_once(marker, parent, block, block_id=None):
        """The worker that first reads the middle chunk ends its own process."""
        if block_id[0] == 1 and os.getpid() != parent and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    marker, chunked = tmp_path / "died", ARRAY.chunk(row=1)
    read = partial(die_once, marker, os.getpid())
    fragile = chunked.copy(data=chunked.data.map_blocks(read, meta=np.empty((0, 0, 0))))
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path,
    )
    with cluster, Client(cluster):
        found = smooth("t", fragile, pooled=True).fitted.compute()
    assert marker.exists()
    xr.testing.assert_allclose(found, smooth("t", ARRAY, pooled=True).fitted, atol=1e-7)
