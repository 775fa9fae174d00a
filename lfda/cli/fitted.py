"""The table of fitted values: curves, derivatives, limits and terms, at old or new times."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lfda.cli import quantities
from lfda.cli.reading import Table, Times
from lfda.cli.writing import Cells
from lfda.errors import DataError

if TYPE_CHECKING:
    from lfda.results.fit import Fit

_MAX_EVALUATIONS = 50_000_000


def asks_for_table(options: Namespace) -> bool:
    """Whether a flag was given that shapes the table."""
    return any(
        (options.derivative, options.components, _new_times(options), band_settings(options))
    )


def _new_times(options: Namespace) -> bool:
    return options.at is not None or options.grid is not None


def band_settings(options: Namespace) -> dict[str, Any] | None:
    if not (options.band or options.band_kind or options.simultaneous):
        return None
    level, kind = options.band or 0.95, options.band_kind or "posterior"
    return {"level": level, "kind": kind, "simultaneous": options.simultaneous}


class FittedTable:
    """Made before the fit, so that a slip in the flags costs no time."""

    def __init__(self, options: Namespace, table: Table) -> None:
        self._options, self._table = options, table
        self._times: NDArray[Any]
        self._keys: list[tuple[str, Cells]]
        groups = len(table.group_labels) or 1
        if _new_times(options):
            self._check_size(options.grid or len(options.at or ()), groups)
            self._times = self._chosen_times()
            self._time_of_row = np.tile(np.arange(len(self._times)), groups)
            self._group_of_row = np.repeat(np.arange(groups), len(self._times))
            self._keys = [(table.time_name, self._times[self._time_of_row])]
        else:
            self._times, self._time_of_row = np.unique(table.time, return_inverse=True)
            self._group_of_row = table.group_numbers
            if asks_for_table(options):
                self._check_size(len(self._times), groups)
            # Dates keep their spelling in text; numbers lose any decimal comma.
            in_text = table.dated and not str(options.output).lower().endswith(".xlsx")
            self._keys = [(table.time_name, table.time_text if in_text else table.time)]
        if table.group_name is not None:
            labels = np.array(table.group_labels, object)[self._group_of_row]
            self._keys.insert(0, (table.group_name, labels))

    def _check_size(self, times: int, groups: int) -> None:
        curves = groups * len(self._table.names)
        if times * curves > _MAX_EVALUATIONS:
            raise DataError(
                f"{times} times for {curves} curve(s) are over {_MAX_EVALUATIONS} values; "
                "ask for fewer times with --grid or --at"
            )

    def _chosen_times(self) -> Times:
        options, table = self._options, self._table
        if options.at is not None:
            return quantities.times(options.at, "--at", options, table.dated)
        if options.grid < 2:
            raise DataError("--grid needs at least 2 points; --at takes single times")
        first, last = table.time.min(), table.time.max()
        if not table.dated:
            return np.linspace(first, last, options.grid)
        ticks = np.linspace(0, (last - first) / np.timedelta64(1, "us"), options.grid)
        return np.asarray(first + ticks.round().astype("timedelta64[us]"))

    def columns(self, fit: "Fit") -> list[tuple[str, Cells]]:
        found = list(self._quantities(fit))
        columns = self._keys + [
            (name + suffix, values[:, j])
            for j, name in enumerate(self._table.names)
            for suffix, values in found
        ]
        name, uses = Counter(name for name, _ in columns).most_common(1)[0]
        if uses > 1:
            raise DataError(f"two columns would be named {name!r}; choose curves with --value")
        return columns

    def _quantities(self, fit: "Fit") -> Iterator[tuple[str, Any]]:
        """Each quantity's suffix, and its values with a column for each of the file's."""
        band, count = band_settings(self._options), len(self._table.names)
        for nu in dict.fromkeys(self._options.derivative or [0]):
            suffix = f"_d{nu}" if nu else ""
            if band:
                limits = fit.band(self._times, nu, **band)
                yield suffix, self._by_row(limits.estimate)
                for name in ("lower", "upper", "se"):
                    yield f"{suffix}_{name}", self._by_row(getattr(limits, name))
            elif nu or _new_times(self._options):
                yield suffix, self._by_row(fit(self._times, nu))
            else:
                layout: Any = "C" if self._table.groups is None else "F"
                yield suffix, fit.fitted.reshape(-1, count, order=layout)
            for name, term in fit.components.items() if self._options.components else ():
                yield f"_{name}{suffix}", self._by_row(term(self._times, nu))

    def _by_row(self, values: Any) -> Any:
        by_group = values.reshape(len(self._times), len(self._table.names), -1)
        return by_group[self._time_of_row, :, self._group_of_row]
