"""Running the filter's kernels along a chain. λ and y are in the chain's own units and layout."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lfda.samples import Array, Indices
from lfda.solvers import kernels
from lfda.solvers.chain import Chain
from lfda.solvers.compiling import run
from lfda.solvers.threads import spread

LANES = 8

_CURVES_PER_JOB = 64


def sweep(chain: Chain, kernel: Callable[..., None], width: int, *arrays: Array | Indices) -> None:
    steps = (chain.P, chain.C, chain.weight[:, None], chain.row, chain.price, chain.coupling)
    run(kernel, chain.structure, width, *steps, *arrays)


def _padded(table: Array | Indices, parts: int, size: int) -> Any:
    """Each row in parts of equal size, with its last entry repeated to fill them."""
    if table.shape[1] != parts * size:
        table = table.take(np.arange(parts * size), axis=1, mode="clip")
    return table.reshape(-1, parts, size)


def score(
    chain: Chain, lams: Array, y: Array, curves: Indices, workers: int | None
) -> tuple[Array, Array, Array]:
    """Log-determinants, sums of squares, and the border's triangle at each job's first λ."""
    (jobs, g), k, q = lams.shape, curves.shape[1], chain.border.shape[1]
    packs, groups = -(-g // LANES), -(-k // _CURVES_PER_JOB)
    size, count = -(-k // groups), jobs * packs * groups
    lanes = _padded(lams, packs, LANES).repeat(groups, axis=1).reshape(count, LANES)
    columns = _padded(curves, groups, size).repeat(packs, axis=0).reshape(count, size)
    determinant, squares = np.empty((count, 2, LANES)), np.zeros((count, size, LANES))
    border = np.zeros((count, q, q + size, LANES))

    def work(part: slice) -> None:
        scratch = np.empty((q + size, chain.m * LANES)), np.empty((q, 3 * LANES))
        outputs = determinant[part], squares[part], border[part]
        sweep(
            chain,
            kernels.score,
            LANES,
            lanes[part],
            columns[part],
            chain.border,
            y,
            *scratch,
            *outputs,
        )

    spread(work, count, len(y) * LANES * (chain.m + 1) ** 2 * (chain.m + q + size), workers)
    logdet = np.log(determinant[::groups, 0]) + math.log(2) * determinant[::groups, 1]
    squares = squares.reshape(jobs, packs, -1, LANES).transpose(0, 2, 1, 3)
    return (
        logdet.reshape(jobs, -1)[:, :g],
        squares.reshape(jobs, groups * size, -1)[:, :k, :g],
        border.reshape(jobs, packs, groups, q, q + size, LANES)[:, 0, ..., 0],
    )


def border_coefficients(chain: Chain, lams: Array, y: Array, workers: int | None) -> Array:
    k, q = y.shape[1], chain.border.shape[1]
    curves = np.arange(k).reshape((1, k) if (lams == lams[0]).all() else (k, 1))
    *_, border = score(chain, lams[: len(curves), None], y, curves, workers)
    beta = border[..., q:].copy()
    for j in reversed(range(q - 1)):
        beta[..., j, :] -= (border[..., j, None, j + 1 : q] @ beta[..., j + 1 :, :])[..., 0, :]
    return np.moveaxis(beta, 2, 0).reshape(q, -1)[:, :k]


def solve(chain: Chain, lams: Array, y: Array, workers: int | None) -> tuple[Array, Array]:
    """z and u, each of shape (steps, m, curves), with no border."""
    k, m = y.shape[1], chain.m
    width = 1 if k < 3 else LANES
    jobs = -(-k // width)
    if k % width:
        y, lams = _padded(y, 1, jobs * width)[:, 0], _padded(lams[None], jobs, width)[0]
    z, u = np.empty((2, len(y), m, jobs * width))

    def work(part: slice) -> None:
        tape = np.empty((len(y), (m * (m - 1) // 2 + m * m) * width))
        chosen = np.arange(jobs)[part, None]
        sweep(chain, kernels.solve, width, chosen, lams.reshape(jobs, width), y, tape, z, u)

    spread(work, jobs, len(y) * width * (m + 1) ** 3, workers)
    return z[..., :k], u[..., :k]


class Residue(NamedTuple):
    """For each λ on the first axis."""

    weights: Array
    """W(I − S)y."""
    diagonal: Array
    """Of W(I − S)."""
    border_root: Array
    """B, with BB' the covariance of the border's coefficients β."""
    border_weights: Array
    """The weights that B⁻¹β puts on y."""


def residue(chain: Chain, lams: Array, y: Array) -> Residue:
    """By running the rotations backwards, which keeps relative precision as λ goes to 0."""
    (count, q), m = chain.border.shape, chain.m
    width = 1 if len(lams) == 1 else LANES
    columns = np.append(chain.border, y, axis=1)
    innovations, weights = np.empty((2, *columns.shape, width))
    surprise, diagonal = np.empty((2, count, width))
    scratch = np.empty((count, (m + 1) ** 2 * width)), np.empty((columns.shape[1], m * width))
    lanes = _padded(lams[None], 1, width)[0]
    sweep(
        chain,
        kernels.residue,
        width,
        lanes,
        columns,
        *scratch,
        innovations,
        surprise,
        weights,
        diagonal,
    )
    weights, diagonal = np.moveaxis(weights, 2, 0)[: len(lams)], diagonal.T[: len(lams)]
    if q == 0:
        return Residue(weights, diagonal, np.zeros((len(lams), 0, 0)), weights[..., :0])
    rows = np.moveaxis(np.sqrt(surprise)[:, None] * innovations[:, :q], 2, 0)[: len(lams)]
    heaviest_first = np.argsort(-np.abs(rows[0]).max(axis=1))
    root = np.linalg.inv(np.linalg.qr(rows[:, heaviest_first], "r"))
    border = weights[..., :q] @ root
    return Residue(
        weights[..., q:] - border @ (border.mT @ y),
        diagonal - (border**2).sum(axis=2),
        root,
        border,
    )
