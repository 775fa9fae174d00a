"""What `lam="auto"` decides: λ, and whether the errors are correlated.

REML with independent errors is the first explanation of a curve. Where its residuals or its df give
cause, correlated errors are a rival. Each is scored by its likelihood and by the `oddity` that it
leaves, as the likelihood alone lets noise explain away a peak. If the winner's residuals plainly
show a cycle, the contest is held again among the fits with enough df to follow it.
"""

from typing import Any, NamedTuple

import numpy as np

from lfda.data.values import Array, Indices
from lfda.estimation.explanations import Explanations
from lfda.estimation.lam_search import Choice
from lfda.estimation.residuals import DF_PRICE, Pattern, lost_to_smoothing
from lfda.estimation.tables import Table, least

Z_STEP, Z_FINER = 0.25, 8
"""Correlations are tried this far apart in z, and located this many times more finely."""
CORRELATION_PRICE = 3.0

_EFFECTIVE_POINTS = 12
"""Correlated errors must leave this many independent values' worth, or they are a curve."""
_POINTS_AGAINST_A_CYCLE = 20
"""With fewer, they cannot be told from a cycle, and the cycle is kept."""
_SIGMAS, _SLIGHT = 1.8, 0.1
"""A correlation this small, in standard errors or in itself, is left to the limits."""
_SPARE_DF = 20
_INTERPOLATING = 0.9
_WIGGLY, _HOPELESS = 12, 25.0
_SHOWS_NOISE, _FEW = 30, 60
_MISPREDICTS, _ABOUT_AS_WELL = 2.5, 1.5
_GUARD = 2.0
_SWELL = 5.5
_NOISELESS = 0.05


class Verdict(NamedTuple):
    choice: Choice
    z: Array
    seen: Pattern

    def put(self, rows: Indices, other: "Verdict", which: Any = slice(None)) -> None:
        pairs = zip(*((*one.choice, one.z, *one.seen) for one in (self, other)), strict=True)
        for whole, part in pairs:
            whole[rows[which]] = part[which]


def largest_z(n: Any, white: float = 0) -> Array:
    """n values with this correlation are worth n·exp(−2z) independent ones, and more if a
    share of their variance is `white`."""
    return np.asarray(np.log(np.maximum((n / _EFFECTIVE_POINTS - white) / (1 - white), 1)) / 2)


def suspect(curves: Explanations, choice: Choice, seen: Pattern) -> Any:
    """Might the errors be correlated? Then either the residuals are, or the fit follows them."""
    n, df = curves.n, choice.df
    linked = seen.lag + lost_to_smoothing(df, n) > np.maximum(
        _SIGMAS / np.sqrt(n * curves.curves), _SLIGHT
    )
    return (linked | (df > _WIGGLY + 0.05 * n)) & (largest_z(n) > Z_STEP)


def decide(
    curves: Explanations, choice: Choice, seen: Pattern, open_noise: bool, z: float = 0
) -> Verdict:
    """From REML's `choice` at the correlation z, and what is `seen` in its residuals."""
    found = Verdict(Choice(*map(np.copy, choice)), np.full(curves.count, float(z)), seen)
    wanted = _df_for_cycle(curves, found)
    if open_noise and _try_correlation(curves, found, suspect(curves, choice, seen)):
        brief = curves.n * np.exp(-2 * found.z) < _POINTS_AGAINST_A_CYCLE
        wanted = np.where(brief & (wanted > 0), wanted, _df_for_cycle(curves, found))
    if len(
        rows := (curves.lopsided & (curves.n >= 8) & (curves.n <= _FEW) & (z == 0)).nonzero()[0]
    ):
        wanted[rows] = np.maximum(wanted[rows], _df_to_predict(curves, found, rows))
    if len(rows := wanted.nonzero()[0]):
        curves.least_df[rows] = wanted[rows]
        found.put(rows, _explained(curves, np.full(len(rows), float(z)), rows))
        if open_noise:
            _try_correlation(curves, found, (wanted > 0) & (largest_z(curves.n) > Z_STEP))
    if curves.knows_sigma:  # the rest guards against an estimate of σ that is too small
        return found
    busy = (
        (found.choice.df > (curves.n - curves.nullity) / 2)
        & (found.z == 0)
        & (curves.n >= _SHOWS_NOISE)
    )
    if len(rows := busy.nonzero()[0]):
        _leave_noise(curves, found, rows)
    lams, spare = found.choice.lam, curves.n - curves.nullity - found.choice.df
    close = (spare < 0.8 * _SPARE_DF) & (lams < np.inf)  # with more, the guard does next to nothing
    if len(rows := (lams == 0).nonzero()[0]):
        close[rows] &= ~curves.lack_noise(rows)
    if len(rows := close.nonzero()[0]):
        tables = Table(*curves.by_z(found.z[rows], rows, curves.table))
        lams[rows] = _short_of_interpolation(tables, lams[rows], curves.curves)
    return found


def decide_pooled(curves: Explanations, open_noise: bool, z: float = 0) -> Verdict:
    choice, _, seen = _explained(curves, np.array([float(z)]), np.zeros(1, np.intp))
    return decide(curves, choice, seen, open_noise, z)


def _leave_noise(curves: Explanations, found: Verdict, rows: Indices) -> None:
    """A strong, fast wave makes REML take all noise for signal. So σ must reach what the data's
    differences show, less two standard errors."""
    n, floor = curves.n[rows], curves.log_noise(rows) / curves.curves
    if len(rows := rows[(seen := floor > -np.inf)]):
        table, lowest = curves.table(0, rows), (floor - 2 * np.sqrt(7 / n / curves.curves))[seen]
        logs = table.log_squares / curves.curves - np.log(table.free)
        most = np.where(logs >= lowest[:, None], table.df, 0).max(axis=1)
        binds = (most < found.choice.df[rows]) & (most > curves.least_df[rows])
        if len(rows := rows[binds]):
            curves.most_df[rows] = most[binds]
            found.put(rows, _explained(curves, np.zeros(len(rows)), rows))


def _df_to_predict(curves: Explanations, found: Verdict, rows: Indices) -> Array:
    """Or 0, unless the fit predicts each point from the others far worse than is possible. REML
    supposes even smoothness, and so can give up a peak for the sake of a long, quiet gap."""
    df, errors = curves.left_out(rows)
    best, nearest = (
        np.fmin.reduce(errors, axis=1),
        np.abs(df - found.choice.df[rows, None]).argmin(axis=1),
    )
    enough = np.where(errors <= _ABOUT_AS_WELL * best[:, None], df, np.inf).min(axis=1)
    poor = (errors[range(len(rows)), nearest] > _MISPREDICTS * best) & (found.choice.lam[rows] > 0)
    return np.where(poor & (enough > found.choice.df[rows]), np.minimum(enough, 0.7 * df[:, 0]), 0)


def _df_for_cycle(curves: Explanations, found: Verdict) -> Array:
    """Or 0, if the residuals show none that is worth following."""
    seen, df, wanted = found.seen, found.choice.df, found.seen.cycle_df
    plain = (seen.cycle_squares > 2 + DF_PRICE * (wanted - df)) & (seen.oddity > 0)
    return np.asarray(wanted * (plain & (df < wanted) & (wanted < curves.n - curves.nullity)))


def _explained(curves: Explanations, z: Array, rows: Indices) -> Verdict:
    choice = Choice(*curves.by_z(z, rows, curves.choose))
    return Verdict(choice, z, Pattern(*curves.by_z(z, rows, curves.pattern, choice.lam)))


def _try_correlation(curves: Explanations, found: Verdict, suspects: Any) -> bool:
    """Put it in where it wins. Did it ever?"""
    if suspects.any() and len(rows := (suspects & curves.can_correlate).nonzero()[0]):
        # Of two explanations that are as good, one that interpolates is the less believable.
        through = found.choice.df > _INTERPOLATING * (curves.n - curves.nullity)
        bar = found.choice.value + found.seen.oddity + np.where(through, 1, -1) * CORRELATION_PRICE
        beyond = Z_STEP * (1 + 2 * through[rows])
        profile = along_z(curves, rows, _least_deviance, found.choice.df[rows], beyond)
        rows, peaks = _peaks(profile, rows, bar[rows])
        if len(rows):
            rival = _explained(curves, peaks, rows)
            wins = rival.choice.value + rival.seen.oddity < bar[rows]
            (swell,) = curves.by_z(peaks, rows, curves.swell, rival.choice.lam)
            wins &= swell < _SWELL
            smoother = rival.choice.df < found.choice.df[rows] / 2
            found.put(rows, rival, wins & (smoother | ~through[rows]))
            return bool(found.z.any())
    return False


def along_z(
    curves: Explanations, rows: Indices, read: Any, df: Array, beyond: Any = Z_STEP
) -> Array:
    """`read` of each row's table, on a lattice of z from 0 to `beyond` its largest. A row is
    given up, as infinite, once it is far above its least; but not if its `df` at z = 0 make it a
    wiggly fit, which is a mode of its own."""
    hopeless = np.where(df > _WIGGLY, np.inf, _HOPELESS)
    limits = largest_z(curves.n[rows], curves.white) + beyond
    values = np.full((len(rows), int(limits.max() / Z_STEP) + 2), np.inf)
    for j in range(values.shape[1] - 1):
        near = values[:, max(j - 1, 0)] <= values.min(axis=1) + hopeless
        if len(own := ((j * Z_STEP <= limits) & near).nonzero()[0]):
            values[own, j] = read(curves.table(j * Z_STEP, rows[own]))
    return values


def _least_deviance(table: Table) -> Array:
    return least(table.rhos, table.deviance)[1]


def _peaks(profile: Array, rows: Indices, bar: Array) -> tuple[Indices, Array]:
    """The rows whose profile likelihood has a peak at some z > 0 that beats the bar, and that z."""
    falling = np.append(np.ones((len(rows), 1), bool), profile[:, 1:] < profile[:, :-1], axis=1)
    rises = np.append(np.isfinite(profile[:, 1:]) & ~falling[:, 1:], falling[:, :1] & False, axis=1)
    node = np.where(falling & rises, profile, np.inf).argmin(axis=1)
    around = np.clip(node, 1, profile.shape[1] - 2)[:, None] + np.arange(-1, 2)
    before, here, after = np.take_along_axis(np.minimum(profile, 1e300), around, 1).T
    bend = np.maximum(before + after - 2 * here, 1e-9)
    shift = np.clip((before - after) / bend / 2, -1, 1)
    z = np.round((around[:, 1] + shift) * Z_FINER) * Z_STEP / Z_FINER
    lowest = here + shift * (after - before + shift * bend) / 2
    kept = (falling & rises).any(axis=1) & (after < 1e300) & (z > 0) & (lowest < bar + 1)
    return rows[kept], z[kept]


def _short_of_interpolation(table: Table, lams: Array, pooled: int) -> Array:
    """With few residual df, REML often settles on none. The prior of λ vanishes there, so this
    takes that much of it. Data without noise show as next to no misfit at half the df."""
    spare, most = table.free - table.df, np.minimum(table.free, _SPARE_DF)
    share = np.clip(spare / most, 1e-4, 1)
    rho, _ = least(table.rhos, table.deviance + _GUARD * (share - 1 - np.log(share)))
    half = np.clip(np.abs(spare - table.free / 2).argmin(axis=1), 1, spare.shape[1] - 2)[:, None]
    below, above = (np.take_along_axis(table.log_squares, half + k, 1)[:, 0] for k in (-1, 1))
    misfit = 1 - (above - below) / (2 * table.step * pooled)
    return np.where((lams == 0) & (misfit < _NOISELESS), 0, np.exp(rho))
