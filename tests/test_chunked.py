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
    "options", [{"noise": "by_time"}, {"forcing": "mean"}, {"adaptive": True, "pooled": True}]
)
def test_estimates_that_would_depend_on_the_chunks_are_refused(options):
    with pytest.raises(DataError, match="load the data"):
        smooth("t", ARRAY.chunk(row=1), **options)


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
