"""Bases and their penalty matrices."""

from typing import Any

import numpy as np
import scipy
import sympy as sp

from lfda.bases.basis import Basis
from lfda.data.values import Array, as_numbers
from lfda.errors import DataError
from lfda.plots import canvas

_MOST_FUNCTIONS = 500
_MOST_PIXELS = 250


def draw_basis(ax: Any, basis: Basis, *, nu: int = 0) -> None:
    if basis.size > _MOST_FUNCTIONS:
        raise DataError(
            f"{basis.size} functions are too many to see; the most is {_MOST_FUNCTIONS}"
        )
    times = np.linspace(*basis.domain, max(canvas.POINTS, 10 * basis.size))
    for values in basis(times, nu).T:
        canvas.line(ax, times, values, None, 1)
    ax.set(xlabel="t", ylabel=canvas.derivative_label(nu, "φ"), title=canvas.literal(basis))


def draw_matrix(ax: Any, R: Any) -> None:
    if isinstance(R, sp.MatrixBase):
        for name in sorted(map(str, R.free_symbols)):
            raise DataError(
                f"the matrix has the free parameter {name}; use R.subs to give it a value"
            )
        R = np.array(R.evalf(), float)
    if len(R.shape) != 2 or not R.shape[0] == R.shape[1] > 0:
        raise DataError(f"an array is drawn as a penalty matrix, which is square, not {R.shape}")
    entries = scipy.sparse.coo_array(R if scipy.sparse.issparse(R) else as_numbers(R, "R"))
    if not np.isfinite(entries.data).all():
        raise DataError("the matrix has entries that are missing or infinite")
    pixels, edge = _pixels(entries), R.shape[0] - 0.5
    largest = np.abs(pixels).max() or 1
    # The ends of a B-spline penalty dwarf its middle, which must show all the same.
    typical = np.median(np.abs(np.diag(pixels))) or largest
    top = np.floor(np.log10(largest))
    decades = 10 ** (top - np.arange(int(np.clip(top - np.log10(typical) + 3, 3, 6))))
    image = ax.imshow(
        pixels,
        cmap="RdBu_r",
        norm=_norm(decades[-1], largest),
        extent=(-0.5, edge, edge, -0.5),
        interpolation="nearest",
    )
    ax.figure.colorbar(image, ax=ax, label="R[j, k]", ticks=[*-decades, 0, *decades[::-1]])
    ax.locator_params(integer=True)
    ax.set(xlabel="k", ylabel="j")


def _norm(linear_below: float, largest: float) -> Any:
    """Logarithmic in size, as the entries of a penalty span several powers of ten."""
    from matplotlib.colors import SymLogNorm

    return SymLogNorm(linear_below, vmin=-largest, vmax=largest)


def _pixels(entries: Any) -> Array:
    """The matrix or, if it is large, each block's entry of greatest size."""
    size = entries.shape[0]
    count = min(size, _MOST_PIXELS)
    entries.sum_duplicates()
    blocks = tuple(index.astype(np.int64) * count // size for index in entries.coords)
    highest, lowest = np.zeros((2, count, count))
    np.maximum.at(highest, blocks, entries.data)
    np.minimum.at(lowest, blocks, entries.data)
    return np.where(highest >= -lowest, highest, lowest)
