"""The table of fitted values: curves, derivatives, limits and terms, at old or new times."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lfda.cli import quantities
from lfda.cli.reading import Table
from lfda.data.times import NUMBER, kind_of
from lfda.errors import DataError
from lfda.results.systems import SystemFit

_MAX_EVALUATIONS = 50_000_000


def asks_for_table(options: Namespace) -> bool:
    """Whether a flag was given that shapes the table."""
    return any(
        (
            options.derivative,
            options.components,
            options.mean,
            _new_times(options),
            band_settings(options),
        )
    )


def _new_times(options: Namespace) -> bool:
    return options.at is not None or options.grid is not None


def band_settings(options: Namespace) -> dict[str, Any] | None:
    if not (options.band or options.band_kind or options.simultaneous):
        return None
    level, kind = options.band or 0.95, options.band_kind or "posterior"
    return {"level": level, "kind": kind, "simultaneous": options.simultaneous}


def new_times(options: Namespace, table: Table, curves: int) -> Any:
    """Or None, for the file's rows. It is asked before the fit, so that a slip costs no time."""
    if not _new_times(options):
        return None
    if (count := options.grid or len(options.at or ())) * curves > _MAX_EVALUATIONS:
        raise DataError(
            f"{count} times for {curves} curve(s) are over {_MAX_EVALUATIONS} values; "
            "ask for fewer times"
        )
    if options.at is not None:
        return quantities.times(options.at, "--at", options, kind_of(table.time))
    if options.grid < 2:
        raise DataError("--grid needs at least 2 points; --at takes single times")
    first, last = table.time.min(), table.time.max()
    if first.dtype.kind in "Mm":
        return first + np.linspace(0, (last - first) / (tick := _tick(first)), count).round() * tick
    if first.dtype.kind == "i" and abs(first) > 2**53:
        return first + np.linspace(0, last - first, count).astype(int)
    return np.linspace(first, last, count)


def fitted_table(options: Namespace, table: Table, fit: Any, times: Any) -> pd.DataFrame:
    groups, count = table.groups, table.values.shape[1]
    if times is None:  # dates keep their spelling in text; numbers lose any decimal comma
        spelled = kind_of(table.time) != NUMBER and not str(options.output).lower().endswith(
            ".xlsx"
        )
        keys = [groups, table.time_text if spelled else table.time]
    else:
        labels = np.array([None]) if groups is None else groups.unique()
        keys = [labels.repeat(len(times)), np.tile(times, len(labels))]
    columns = [(table.time_text.name, _plain(np.asarray(keys[1])))]
    columns = columns if groups is None else [(groups.name, np.asarray(keys[0])), *columns]
    found = [
        (suffix, np.reshape(np.asarray(own), (-1, count), order="F"))
        for suffix, own in _quantities(options, fit, times)
    ]
    columns += [
        (name + suffix, own[:, j]) for j, name in enumerate(table.values) for suffix, own in found
    ]
    if options.components and isinstance(fit, SystemFit):
        columns += _hidden_states(options, fit, times, len(columns[0][1]))
    name, uses = Counter(name for name, _ in columns).most_common(1)[0]
    if uses > 1:
        raise DataError(f"two columns would be named {name!r}; choose curves with --value")
    return pd.DataFrame(dict(columns))


def _hidden_states(
    options: Namespace, fit: SystemFit, times: Any, rows: int
) -> Iterator[tuple[str, Any]]:
    times = (
        fit.labels.outward(fit.samples.t) if times is None and fit.samples.owner is None else times
    )
    for name, state in fit.components.items():
        for nu in (
            dict.fromkeys(options.derivative or [0]) if name not in fit.model.observed else ()
        ):
            values = state.at_rows(nu) if times is None else state(times, nu)
            yield name + f"_d{nu}" * bool(nu), np.ravel(values, "F")[:rows]


def _tick(time: Any) -> Any:
    return np.timedelta64(1, "ns" if "[ns]" in time.dtype.name else "us")


def _plain(times: Any) -> Any:
    """Whole numbers are written without a decimal point."""
    whole = times.dtype.kind == "f" and np.abs(times).max() < 2**53 and not (times % 1).any()
    return times.astype(int) if whole else times


def _quantities(options: Namespace, fit: Any, times: Any) -> Iterator[tuple[str, Any]]:
    """Each quantity's suffix, and its values."""
    band = band_settings(options)
    for nu in dict.fromkeys(options.derivative or [0]):
        suffix = f"_d{nu}" if nu else ""
        if band:
            own_rows = times is None and not options.mean
            limits = fit.band_at_rows(nu, **band) if own_rows else fit.band(times, nu, **band)
            yield suffix, limits.estimate
            yield from (
                (f"{suffix}_{name}", getattr(limits, name)) for name in ("lower", "upper", "se")
            )
        elif times is None:
            yield suffix, fit.at_rows(nu) if nu or options.mean else fit.fitted
        else:
            yield suffix, fit(times, nu)
        if times is None and not (nu or options.mean) and repr(fit.model.loss) == "robust":
            yield "_outlier", np.asarray(fit.outliers, int)
        for name, term in (
            fit.components.items() if options.components and not isinstance(fit, SystemFit) else ()
        ):
            yield f"_{name}{suffix}", term.at_rows(nu) if times is None else term(times, nu)
