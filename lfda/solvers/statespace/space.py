"""A linear state space as arrays, and the filter's kernels run along it. It knows no operators."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lfda.batches import spread
from lfda.data.values import Array, Indices
from lfda.jit.tracer import run
from lfda.lazy import cached_property
from lfda.solvers.statespace import kernels
from lfda.solvers.statespace.filtering import STEPS, Structure

LANES = 8
FAINT = 1e-230
"""The weight of a step without data. At zero, a growing mode's forecast would overflow."""

_CURVES_PER_JOB = 64
_SLICE = 3e7
"""Operations in one call of a kernel: enough to repay a thread, few enough to heed Ctrl-C."""
_ABSENT = np.zeros((1, 1, 1))


class Precision(NamedTuple):
    """W(I − S), for each job and λ on the first two axes."""

    weights: Array
    """Its product with y."""
    diagonal: Array
    border_root: Array
    """B, with BB' the covariance of the border's coefficients β."""
    border_weights: Array
    """The weights that B⁻¹β puts on y."""


@dataclass(frozen=True, eq=False)
class StateSpace:
    """The states z minimise, over the steps i and with z_(i−1) = P_i z_i − C_i u_i,

        Σ weight_i (y_i − row_i·z_i − border_i·β)² + λ Σ price_i u_i² + λ |prior β|².

    Each array is (steps, entries, designs), with a last axis of 1 if the designs share it. P is any
    block-diagonal matrix, and C has upper triangular blocks.
    """

    orders: tuple[int, ...]
    """The sizes of the blocks."""
    powers: tuple[bool, ...]
    """The blocks in which P is unit upper triangular, as it is under D^m."""
    noise_state: bool
    """The last block is an error, whose price does not scale with λ."""
    P: Array
    C: Array
    weight: Array
    border: Array
    row: Array | None = None
    """By default, the sum of each block's first entry."""
    price: Array | None = None
    coupling: Array | None = None
    """Makes the priced quantity u + coupling·(u, z), with `coupling` strictly upper triangular."""
    prior: Array | None = None
    """An upper triangle, with a row of zeros for each border column that is free."""
    exact: Indices | None = None
    """Steps of vast weight that a very short gap may follow."""

    @property
    def m(self) -> int:
        return sum(self.orders)

    @cached_property
    def _steps(self) -> tuple[Structure, list[Array]]:
        given, own, arrays = [], [], []
        for name in STEPS:
            array = vars(self)[name]
            arrays.append(_ABSENT if array is None else np.ascontiguousarray(array))
            if array is not None:
                given.append(name)
                own += [name] * (array.shape[2] > 1 and array.size > 0)
        return Structure(self.orders, self.powers, self.noise_state, (*given,), (*own,)), arrays

    def sweep(self, kernel: Callable[..., None], width: int, *arrays: Array | Indices) -> None:
        structure, steps = self._steps
        run(kernel, structure, width, *steps, *arrays)

    def score(
        self, lams: Array, y: Array, curves: Indices, keep: bool = False
    ) -> tuple[Array, Array, Array]:
        """Log-determinants, sums of squares, and if asked to `keep` them the border's triangles."""
        (jobs, g), k, q, m = lams.shape, curves.shape[1], self.border.shape[1], self.m
        packs, groups = -(-g // LANES), -(-k // _CURVES_PER_JOB)
        size, count = -(-k // groups), jobs * packs * groups
        lanes = _padded(lams, packs * LANES).reshape(-1, LANES).repeat(groups, axis=0)
        columns = _padded(curves, groups * size).repeat(packs, axis=0).reshape(count, size)
        determinant, squares = np.empty((count, 2, LANES)), np.zeros((count, size, LANES))
        triangles, y = np.empty((count, q, q + size, LANES if keep else 0)), np.ascontiguousarray(y)

        def work(part: slice) -> None:
            scratch = np.empty((q + size, m * LANES)), np.empty((q, 3 * LANES))
            border = self._start_of_border(lanes[part], size)
            outputs = determinant[part], squares[part], border
            self.sweep(kernels.score, LANES, lanes[part], columns[part], y, *scratch, *outputs)
            if keep:
                triangles[part] = border

        _in_slices(work, count, len(y) * LANES * ((m + 1) ** 2 + q) * (m + q + size))
        logdet = np.log(determinant[::groups, 0])
        logdet += math.log(2) * determinant[::groups, 1]
        if self.prior is not None:
            pivots = np.diag(self.prior)[np.diag(self.prior) != 0]
            logdet -= len(pivots) * np.log(lanes[::groups]) + 2 * np.log(np.abs(pivots)).sum()
        squares = squares.reshape(jobs, packs, -1, LANES).transpose(0, 2, 1, 3)
        return (
            logdet.reshape(jobs, -1)[:, :g],
            squares.reshape(jobs, groups * size, -1)[:, :k, :g],
            triangles.reshape(jobs, packs * groups, *triangles.shape[1:]),
        )

    def _start_of_border(self, lams: Array, curves: int) -> Array:
        q = self.border.shape[1]
        border = np.zeros((len(lams), q, q + curves, LANES))
        if self.prior is not None:
            pivots = np.diag(self.prior)
            border[:, :, :q] = (self.prior / np.where(pivots, pivots, 1)[:, None])[..., None]
            border[:, range(q), range(q)] = pivots[:, None] ** 2 * lams[:, None]
        return border

    def solve(self, lams: Array, y: Array) -> tuple[Array, Array, Array]:
        """z and u, each of shape (steps, m, curves), and β; given one λ for each curve."""
        k, q = y.shape[1], self.border.shape[1]
        if not q:
            return *self.states(lams, y), np.zeros((0, k))
        together = not self._steps[0].own and (lams == lams[0]).all()
        curves = np.arange(k).reshape((1, k) if together else (k, 1))
        border = self.score(lams[: len(curves), None], y, curves, keep=True)[2][..., 0]
        beta = border[..., q:].copy()
        for j in reversed(range(q - 1)):
            beta[..., j, :] -= (border[..., j, None, j + 1 : q] @ beta[..., j + 1 :, :])[..., 0, :]
        beta = np.moveaxis(beta, 2, 0).reshape(q, -1)[:, :k]
        return *self.states(lams, y - combined(self.border, beta)), beta

    def states(self, lams: Array, y: Array) -> tuple[Array, Array]:
        """z and u, as if there were no border."""
        if self.exact is not None:
            space, y = self._softened(lams, y, self.exact)
            return space.states(lams, y)
        k, m = y.shape[1], self.m
        width = 1 if k < 3 else LANES
        jobs, space = -(-k // width), self
        if k % width:
            own = {name: _padded(getattr(self, name), jobs * width) for name in self._steps[0].own}
            space = replace(self, **own) if own else self
        y, lams = _padded(y, jobs * width), _padded(lams, jobs * width).reshape(jobs, width)
        z, u = np.empty((2, len(y), m, jobs * width))

        def work(part: slice) -> None:
            tape = np.empty((len(y), (m * (m - 1) // 2 + m * m) * width))
            space.sweep(kernels.solve, width, np.arange(jobs)[part, None], lams, y, tape, z, u)

        _in_slices(work, jobs, len(y) * width * (m + 1) ** 3)
        return z[..., :k], u[..., :k]

    def _softened(self, lams: Array, y: Array, steps: Indices) -> tuple["StateSpace", Array]:
        """The same minimiser from modest weights, whose data are moved to pull as hard. To meet an
        exact row across a gap h, the way back would divide rounding by h^(m−1)."""
        bare = replace(self, border=self.border[:, :0], prior=None, exact=None)
        found = bare.precision(lams[:, None], y, np.arange(len(lams))[:, None])
        weight, y = self.weight * np.ones(len(lams)), y.copy()
        weight[steps, 0] = np.maximum(found.diagonal[:, 0, steps].T, 1)
        y[steps] += found.weights[:, 0, steps, 0].T / weight[steps, 0]
        return replace(bare, weight=weight), y

    def precision(self, lams: Array, y: Array, curves: Indices) -> Precision:
        """For jobs as in `score`, of at most `LANES` λ. It runs the rotations backwards, which
        keeps relative precision as λ goes to 0."""
        (count, q, _), m, (jobs, g) = self.border.shape, self.m, lams.shape
        width, columns = 1 if g == 1 else LANES, q + curves.shape[1]
        innovations, weights = np.empty((2, jobs, count, columns, width))
        surprise, diagonal = np.empty((2, jobs, count, width))
        scratch = np.empty((count, (m + 1) ** 2 * width)), np.empty((columns, m * width))
        inputs = _padded(lams, width), np.ascontiguousarray(curves), np.ascontiguousarray(y)
        outputs = innovations, surprise, weights, diagonal
        self.sweep(kernels.precision, width, *inputs, *scratch, *outputs)
        weights, diagonal = np.moveaxis(weights, 3, 1)[:, :g], diagonal.mT[:, :g]
        if q == 0:
            return Precision(weights, diagonal, np.zeros((jobs, g, 0, 0)), weights[..., :0])
        rows = np.moveaxis(np.sqrt(surprise)[:, :, None] * innovations[:, :, :q], 3, 1)[:, :g]
        if self.prior is not None:
            rows = np.append(rows, np.sqrt(lams)[..., None, None] * self.prior, axis=2)
        heaviest_first = np.argsort(-np.abs(rows[:, :1]).max(axis=3, keepdims=True), axis=2)
        root = np.linalg.inv(np.linalg.qr(np.take_along_axis(rows, heaviest_first, 2), "r"))
        border = weights[..., :q] @ root
        news = np.moveaxis(surprise[:, :, None] * innovations[:, :, q:], 3, 1)[:, :g]
        loads = np.moveaxis(innovations[:, :, :q], 3, 1)[:, :g].mT @ news
        return Precision(
            weights[..., q:] - border @ (root.mT @ loads),
            diagonal - (border**2).sum(axis=3),
            root,
            border,
        )

    def posterior(
        self, lams: Array, y: Array, curves: Indices, probe: Array, steps: Indices, beside: Array
    ) -> tuple[Array, Array]:
        """The mean and variance of probe·z + beside·β at some steps, as (curves, λ, steps).

        Each curve has a row of at most `LANES` λ. `steps` has a column for each design, and
        `beside` a row for each step.
        """
        (count, q, _), m, (jobs, g) = self.border.shape, self.m, lams.shape
        width, y = 1 if g == 1 else LANES, np.ascontiguousarray(y)
        ends = count - np.argmax(self.weight[::-1, 0] > FAINT, axis=0)
        phases = np.column_stack([0 * curves, ends[curves % len(ends)], 0 * curves + count])
        mean, variance = np.empty((2, jobs, g, len(steps)))

        def work(part: slice) -> None:
            own, size = curves[part, None], len(curves[part])
            means, variances = np.empty((size, count, q + 1, width)), np.empty((size, count, width))
            tape, past = (
                np.empty((count, m * (3 * m + 1) // 2 * width)),
                np.empty((q + 1, m * width)),
            )
            scratch = np.empty((count, q + 1, m * width)), np.empty((2, q + 1 + m, (m + 1) * width))
            inputs = _padded(lams[part], width), own, phases[part], probe[None], y
            self.sweep(kernels.posterior, width, *inputs, tape, past, *scratch, means, variances)
            places = np.arange(size)[:, None], steps.T[own[:, 0] % steps.shape[1]]
            means = np.moveaxis(means[places][..., :g], 3, 1)
            mean[part], variance[part] = means[..., q], variances[places][..., :g].mT
            if q:
                triangle = np.moveaxis(
                    self.score(lams[part], y, own, keep=True)[2][:, 0, ..., :g], 3, 1
                )
                weights = np.diagonal(triangle, axis1=2, axis2=3)[..., None]
                loads = (beside - means[..., :q]) @ np.linalg.inv(
                    np.triu(triangle[..., :q], 1) + np.eye(q)
                )
                mean[part] += (loads @ triangle[..., q:])[..., 0]
                variance[part] += (loads**2 @ (1 / weights))[..., 0]

        _in_slices(work, jobs, 3 * count * width * (m + 1) ** 2 * (m + q + 1))
        return mean, variance


def combined(columns: Array, coefficients: Array) -> Array:
    """(rows, q, designs) times (q, curves)."""
    if columns.shape[2] == 1:
        return np.asarray(columns[..., 0] @ coefficients)
    return np.asarray(np.einsum("iqk,qk->ik", columns, coefficients))


def _padded(table: Any, size: int) -> Any:
    """In C order, with the last entry repeated to fill the last axis."""
    if table.shape[-1] == size:
        return np.ascontiguousarray(table)
    return table.take(np.arange(size), axis=-1, mode="clip")


def _in_slices(work: Callable[[slice], None], jobs: int, cost: float) -> None:
    size = max(1, int(_SLICE / cost))
    if jobs <= size:
        return work(slice(None))
    for _ in spread(work, [slice(start, start + size) for start in range(0, jobs, size)]):
        pass
