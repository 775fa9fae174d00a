"""Principal components of dense fits and of sparse populations."""

import numpy as np
import pandas as pd
import pytest
import scipy
import xarray as xr

import lfda
from lfda import DataError, pca, population, smooth

T = np.linspace(0, 1, 41)
GRID = (np.arange(2000) + 0.5) / 2000


def waves(t):
    return np.sqrt(2) * np.stack([np.sin(2 * np.pi * t), np.cos(2 * np.pi * t)], axis=-1)


def curves(count=30, sd=0.1):
    rng = np.random.default_rng(0)
    y = waves(T) @ (rng.standard_normal((count, 2)) * [2, 1]).T
    return T[:, None] + y + sd * rng.standard_normal(y.shape)


def test_the_canadian_temperatures_have_the_shares_of_pca_fd():
    data = lfda.datasets.load("canadian_temperature")
    fit = smooth(data.t, data.y, lfda.harmonic(365), lam=1e4, period=365)
    np.testing.assert_allclose(pca(fit, 3).share, [0.888, 0.085, 0.019], atol=5e-4)


@pytest.mark.parametrize("nu", [0, 1])
def test_without_a_penalty_they_are_those_of_a_fine_grid(nu):
    fit = smooth(T, curves(), 3)
    found, table = pca(fit.derivative(nu), 3, lam=0), fit(GRID, nu)
    table -= table.mean(axis=1, keepdims=True)
    axes, sizes, _ = np.linalg.svd(table, full_matrices=False)
    functions = found.functions(GRID)
    np.testing.assert_allclose(found.share, sizes[:3] ** 2 / (sizes @ sizes), 1e-4)
    np.testing.assert_allclose(np.abs(functions.T @ axes[:, :3]), np.eye(3) * 2000**0.5, atol=0.01)
    np.testing.assert_allclose(found.scores, table.T @ functions / 2000, atol=1e-4)
    np.testing.assert_allclose(found.scores.var(axis=0, ddof=1), found.values)


def test_a_penalized_component_solves_silvermans_problem():
    fit, basis = smooth(T, curves(sd=1), lam=1e-7), lfda.BSplineBasis((0, 1), 60, 6)
    B = basis(GRID)
    covariance, R = np.cov(B.T @ fit(GRID) / 2000), lfda.penalty_matrix(2, basis)
    first = B @ scipy.linalg.eigh(covariance, B.T @ B / 2000 + 1e-3 * R)[1][:, -1]
    found = pca(fit, 2, lam=1e-3).functions(GRID)
    assert abs(found[:, 0] @ first) / np.linalg.norm(first) == pytest.approx(2000**0.5, 1e-6)
    np.testing.assert_allclose(found.T @ found / 2000, np.eye(2), atol=1e-5)


def test_the_automatic_penalty_cleans_the_components_of_rough_curves():
    fit = smooth(T, curves(12, sd=1.5), lam=0)
    held = [
        np.linalg.norm(pca(fit, lam=lam).functions(GRID).T @ waves(GRID)) for lam in (0, "auto")
    ]
    assert 1 - held[1] ** 2 / 8e6 < 0.5 * (1 - held[0] ** 2 / 8e6)


@pytest.mark.parametrize("seed", range(3))
def test_two_components_are_found_from_six_points_of_400_curves(seed):
    rng = np.random.default_rng(seed)
    t, scores = rng.random((400, 6)), rng.standard_normal((400, 2)) * [2, 1]
    y = t + (waves(t) @ scores[..., None])[..., 0] + 0.5 * rng.standard_normal(t.shape)
    fit = population(t.ravel(), y.ravel(), group=np.arange(400).repeat(6))
    found = pca(fit, 2)
    assert np.abs((found.functions(GRID) * waves(GRID)).mean(axis=0)).min() > 0.97
    np.testing.assert_allclose(found.values, scores.var(axis=0), 0.15)
    assert abs(np.corrcoef(found.scores[:, 0], scores[:, 0])[0, 1]) > 0.95
    slopes = pca(fit.derivative(), 1)
    assert slopes.values[0] == pytest.approx((2 * np.pi) ** 2 * scores[:, 0].var(), 0.2)


def test_labels_are_kept():
    y, names = curves(4), list("abcd")
    expected = pca(smooth(T, y))
    frame = pca(smooth(pd.DataFrame(y, T, names)))
    assert (list(frame.scores.index), list(frame.functions(T).columns)) == (names, ["PC1", "PC2"])
    lazy = pca(smooth(xr.DataArray(y, {"t": T, "site": names}, ("t", "site")).chunk(site=3)))
    assert (lazy.scores.dims, lazy.functions(T).dims) == (("site", "component"), ("t", "component"))
    for found in (frame, lazy):
        np.testing.assert_allclose(found.scores, expected.scores, atol=1e-7)
    assert list(frame.to_frame()) == ["curve", "PC1", "PC2"]
    assert expected.functions(0.5).shape == (2,)


def test_a_curve_without_data_has_no_scores():
    y = curves(6)
    with pytest.warns(UserWarning, match="NaN"):
        found = pca(smooth(T, np.c_[y, np.nan * T]))
    assert np.isnan(found.scores[-1]).all()
    np.testing.assert_allclose(found.share, pca(smooth(T, y)).share, 1e-6)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (curves(3), {"count": 3}, "at most 2"),
        (curves(1), {}, "at least 2 curves"),
        (curves(), {"lam": -1}, "from 0 up"),
        (curves(1).repeat(3, axis=1), {}, "all the same"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(DataError, match=message):
        pca(smooth(T, y), **options)


def test_the_plot_shows_the_mean_plus_and_minus_each():
    found = pca(smooth(T, curves()))
    for j, ax in enumerate(lfda.plot(found).figure.axes):
        (t, mean), (_, plus), (_, minus) = (line.get_data() for line in ax.lines)
        shift = 2 * np.sqrt(found.values[j]) * found.functions(t)[:, j]
        np.testing.assert_allclose([plus, minus], [found.mean(t) + shift, mean - shift])
    np.testing.assert_allclose(lfda.plot(found, show="scores").lines[0].get_xydata(), found.scores)
    assert len(lfda.plot(found, show="functions").lines) == 2
