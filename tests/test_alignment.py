"""Arguments are matched by their labels, and masks mean missing."""

import numpy as np
import pandas as pd
import pytest
import skfda
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_close, sample

from lfda import DataError, smooth

T, Y = sample(12, 3)
RNG = np.random.default_rng(0)
W, Z, LAMS = RNG.uniform(0.5, 2, Y.shape), RNG.normal(size=(12, 2)), np.array([1e-4, 1e-2, 1])
ROWS, NAMES = pd.Index(list("abcdefghijkl")), pd.Index(["x", "y", "z"])
DATES = pd.date_range("2020-01-01", periods=12)
FRAME = pd.DataFrame(Y, ROWS, NAMES)
CUBE = xr.DataArray(Y, {"row": ROWS, "site": NAMES}, ("row", "site"))


def shuffled(value, rng):
    """With every axis in another order, and perhaps transposed."""
    if isinstance(value, xr.DataArray):
        return value.isel({dim: rng.permutation(n) for dim, n in value.sizes.items()}).T
    for axis, size in enumerate(value.shape):
        value = value.take(rng.permutation(size), axis=axis)
    return value.T if rng.integers(2) else value


@given(st.integers(0, 10**6), st.sampled_from(["pandas", "xarray", "dask"]), st.booleans())
def test_reordering_labelled_arguments_changes_nothing(seed, kind, as_arrays):
    rng, y = (
        np.random.default_rng(seed),
        {"pandas": FRAME, "xarray": CUBE}.get(kind, CUBE.chunk(site=2)),
    )
    given = {
        "t": pd.Series(T, ROWS.rename("row")),
        "w": pd.DataFrame(W, ROWS.rename("row"), NAMES.rename("site")),
        "lam": pd.Series(LAMS, NAMES.rename("site")),
        "unpenalized": pd.DataFrame(Z, ROWS.rename("row")).rename_axis(columns="which"),
    }
    given = {name: shuffled(xr.DataArray(v) if as_arrays else v, rng) for name, v in given.items()}
    assert_close(smooth(y=y, **given).fitted, smooth(T, Y, w=W, lam=LAMS, unpenalized=Z).fitted)


@given(st.integers(0, 10**6))
def test_reordering_the_columns_of_a_long_table_changes_nothing(seed):
    rng, who = np.random.default_rng(seed), np.tile(NAMES, 12)
    columns = {"t": T.repeat(3), "w": W.ravel(), "group": who, "unpenalized": Z[:, 0].repeat(3)}
    given = {name: shuffled(pd.Series(values), rng) for name, values in columns.items()}
    fit = smooth(y=pd.Series(Y.ravel()), lam=shuffled(pd.Series(LAMS, NAMES), rng), **given)
    assert_close(fit.fitted, smooth(T, Y, w=W, lam=LAMS, unpenalized=Z[:, 0]).fitted.ravel())


def test_a_full_matrix_a_covariance_and_a_list_of_curves_go_by_label():
    full = pd.DataFrame(
        np.linalg.inv(0.5 ** np.abs(np.subtract.outer(range(12), range(12)))), ROWS, ROWS
    )
    fit, plain = (
        smooth(T, FRAME, w=shuffled(full, RNG), lam=1),
        smooth(T, Y, w=full.to_numpy(), lam=1),
    )
    assert_close(fit.fitted, plain.fitted)
    ours = fit.band(kind="sampling", cov=shuffled(pd.Series(W[:, 0], ROWS), RNG))
    assert_close(ours.se, plain.band(kind="sampling", cov=W[:, 0]).se)
    curves = [FRAME.x, shuffled(FRAME.y, RNG)]
    assert_close(smooth(T, curves, axis=1, lam=1).fitted.T, smooth(T, Y[:, :2], lam=1).fitted)


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (FRAME, {"t": pd.Series(T)}, "t lacks the label 'a'"),
        (FRAME, {"w": pd.Series(1.0, [*ROWS, "m"])}, "w has the extra label 'm'"),
        (FRAME, {"lam": pd.Series(LAMS, ["x", "y", "q"])}, "lam lacks the label 'z'"),
        (CUBE, {"w": xr.DataArray(W[:, 0], dims="depth")}, "runs along 'depth'"),
        (pd.Series(Y[:, 0], [0, 1] * 6), {"w": pd.Series(W[:, 0], [1, 0] * 6)}, "repeated"),
        (Y, {"t": pd.Series(T), "w": pd.Series(W[:, 0])[::-1]}, "y has none"),
        (CUBE.to_dataset(name="level"), {}, "level"),
        (
            skfda.FDataGrid(Y.T, T).to_basis(skfda.representation.basis.FourierBasis()),
            {},
            "to_grid",
        ),
    ],
    ids=range(8),
)
def test_what_cannot_be_matched_is_refused(y, options, words):
    with pytest.raises(DataError, match=words):
        smooth(y=y, **{"t": T} | options)


def test_times_may_be_the_very_labels_of_y():
    assert_close(smooth(pd.Series(T), pd.Series(Y[:, 0], T)).fitted, smooth(T, Y[:, 0]).fitted)


@pytest.mark.parametrize(
    "along", [{"day": DATES}, {"Time": T}, {"lead": DATES - DATES[0]}], ids=list
)
def test_time_is_the_dimension_of_dates_or_of_that_name(along):
    assert smooth(xr.DataArray(Y.T, {"depth": [0, 5, 10], **along}), lam=1).df.dims == ("depth",)


def test_two_dimensions_of_dates_are_refused_unless_one_is_named():
    cube = xr.DataArray(Y, {"valid": DATES, "issued": DATES[:3]})
    with pytest.raises(DataError, match="name one"):
        smooth(cube)
    assert (
        smooth("valid", cube, lam=1).df.dims == smooth(cube, axis=0, lam=1).df.dims == ("issued",)
    )


@pytest.mark.parametrize("chunks", [None, {"site": 2}])
def test_results_are_not_packed_as_the_data_were(chunks):
    cube = (CUBE.chunk(chunks) if chunks else CUBE.copy()).assign_attrs(
        valid_range=[250, 300], units="K"
    )
    cube.encoding = {"dtype": "int16", "scale_factor": 1e-4, "add_offset": 280}
    fit = smooth(T, cube, lam=1)
    assert fit.residuals.encoding == fit.df.encoding == {}
    assert fit.residuals.attrs == {"units": "K"}


def test_masks_mean_missing_however_they_are_nested():
    masked = np.ma.masked_equal(np.where(T[5] == T, -999, Y[:, 0]), -999)
    expected = smooth(T, masked.filled(np.nan), lam=1).fitted
    for y, axis in ([masked], 1), ([[masked]], 2), (list(masked), 0):
        assert_close(smooth(T, y, axis=axis, lam=1).fitted.ravel(), expected)


@pytest.mark.parametrize("name", ["t", "w", "group", "unpenalized"])
def test_a_masked_argument_is_refused_with_its_place(name):
    masked = np.ma.masked_where(T[5] == T, np.ones(12) if name == "group" else 1 + T)
    with pytest.raises(DataError, match="5"):
        smooth(y=Y[:, 0], **{"t": T, name: masked})
