"""An operator with constant coefficients as modes, for gaps that are long beside its fastest.

Roots that a gap cannot tell apart form a mode, whose state w obeys w' = Jw + inlet·Lx. Each mode is
carried the way in which it does not grow, so nothing overflows; and apart from the others, so that
a fast one costs a slow one no digits. Time counts in the shortest time constant.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from lfda.data.values import Array
from lfda.quadrature import gauss

_CLOSE = 2.0
"""Roots belong together while the gap times their distance is below this."""
_TERMS = 24


class _Mode(NamedTuple):
    """In real numbers: a complex mode holds its mirror image too."""

    centre: complex
    J: Array
    inlet: Array
    from_derivatives: Array
    from_share: Array
    """w from the mode's own share of x, and that share's scaled derivatives."""
    width: float


@dataclass(frozen=True)
class Modes:
    """Side by side, fastest first: in a triangle, the slow ones then stay clear of them."""

    each: list[_Mode]

    @classmethod
    def of(cls, roots: Any, gap: float) -> "Modes":
        decay = np.abs(roots.real)
        reach = np.maximum(_CLOSE / gap, np.minimum(decay[:, None], decay) / 2)
        _, labels = scipy.sparse.csgraph.connected_components(
            np.abs(roots[:, None] - roots) < reach
        )
        groups = (labels == label for label in np.unique(labels))
        each = [_mode(roots[own], roots[~own], gap) for own in groups if roots[own].imag.max() >= 0]
        return cls(sorted(each, key=lambda one: -abs(one.centre)))

    @property
    def J(self) -> Array:
        return np.asarray(scipy.linalg.block_diag(*(mode.J for mode in self.each)))

    @property
    def from_derivatives(self) -> Array:
        return np.vstack([mode.from_derivatives for mode in self.each])

    def short(self, steps: Array, backwards: Any) -> tuple[Array, Array]:
        """Over gaps up to 1: the flow less the identity, and a root of the input's Gramian."""
        m, backwards = len(backwards), backwards[:, None]
        (nodes, weights), powers, J = gauss(m + 8), [np.eye(m)], np.where(backwards, -1, 1) * self.J
        for k in range(1, _TERMS + m):
            powers.append(powers[-1] @ J / k)
        series, sizes = np.array(powers), steps[:, None] ** np.arange(len(powers))
        shares = np.where(backwards, nodes, 1 - nodes) ** np.arange(len(powers))[:, None, None]
        inlet = np.hstack([mode.inlet for mode in self.each])
        loads = (series @ inlet)[..., None] * shares * np.sqrt(weights)
        return np.tensordot(sizes[:, 1:], series[1:], 1), np.tensordot(
            sizes * np.sqrt(steps)[:, None], loads, 1
        )

    def roughness(self, state: Array, gaps: Array, doublings: int) -> Array:
        """Triangular rows on z at both ends of each gap, where w = state·z, whose squares sum to
        the least ∫(Lx)². A flow is held less the identity, which keeps the digits of slow modes."""
        grows = np.hstack([[mode.centre.real > 0] * len(mode.J) for mode in self.each])
        (change, spread), grows = self.short(gaps / 2**doublings, grows), grows[:, None]
        for _ in range(doublings):
            moved = change @ spread
            halves = np.append(spread + moved * ~grows, spread + moved * grows, axis=2)
            spread, change = upper_root(halves), 2 * change + change @ change
        decays = np.hstack([[abs(mode.centre.real)] * len(mode.J) for mode in self.each])
        remembers = (gaps[:, None] * decays < 36 + 4 * len(state))[..., None]
        carried, sizes = (
            np.where(remembers, state + change @ state, 1e-20 * state),
            np.linalg.norm(spread, axis=2, keepdims=True),
        )
        ends = np.append(np.where(grows, state, carried), -np.where(grows, carried, state), axis=2)
        return np.asarray(np.linalg.qr(np.linalg.solve(spread / sizes, ends / sizes), "r"))


def upper_root(loads: Any) -> Array:
    """Upper triangles U with UU' = loads·loads'."""
    return np.asarray(np.linalg.qr(loads[:, ::-1].mT, "r")).mT[:, ::-1, ::-1]


def _mode(own: Any, others: Any, gap: float) -> _Mode:
    """w_j is ((D − centre)/scale)^j of x, with all other modes taken out."""
    real, k = own.imag.min() <= 0, len(own)
    centre = own.mean().real if real else own.mean()
    scale = max(1 / gap, abs(centre.real))
    J = centre * np.eye(k, dtype=complex) + scale * np.eye(k, k=1)
    J[-1] -= scale * np.poly((own - centre) / scale)[:0:-1]
    rows, from_share = np.zeros((k, k + len(others)), complex), np.eye(k, dtype=complex)
    for j in range(k):
        rows[j, : len(others) + j + 1] = (
            np.atleast_1d(np.poly([*others, *[centre] * j]))[::-1] / scale**j
        )
    for root in others:
        from_share = from_share @ (J - root * np.eye(k))

    def in_reals(A: Any) -> Array:
        return np.asarray(A.real if real else np.block([[A.real, -A.imag], [A.imag, A.real]]))

    width = np.abs(own - centre).max()
    return _Mode(
        complex(centre),
        in_reals(J),
        np.eye(k if real else 2 * k)[k - 1] / scale ** (k - 1),
        rows.real if real else np.append(rows.real, rows.imag, axis=0),
        in_reals(from_share) / (1 if real else 2),
        float(width) * (abs(centre.real) < 2 * width),
    )
