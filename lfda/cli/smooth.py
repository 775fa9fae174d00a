"""`lfda smooth`."""

import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import lfda
from lfda.cli import plotting
from lfda.cli.chosen_basis import chosen_basis
from lfda.cli.console import as_json, progress_shown
from lfda.cli.fitted import asks_for_table, band_settings, fitted_table, new_times
from lfda.cli.inputs import curve_names, describe_time, library_arguments, load
from lfda.cli.parser import UsageError, operator_or_order
from lfda.cli.quantities import constant
from lfda.cli.reading import Table
from lfda.cli.wording import in_flags
from lfda.cli.writing import check_destination, write_table
from lfda.data.times import as_times, kind_of

_MAX_LISTED_CURVES = 40


def smooth(options: Namespace) -> None:
    destination = _destination(options)
    table, notes = load(options)
    arguments = library_arguments(options, table)
    basis = _basis(options, table, arguments.get("period"))
    tabled = destination is not None or (options.json and asks_for_table(options))
    times = new_times(options, table, len(curve_names(table)))
    with progress_shown(options.progress) as progress:
        fit = lfda.smooth(L=_operator(options), basis=basis, progress=progress, **arguments)

    columns = fitted_table(options, table, fit, times) if tabled else pd.DataFrame()
    if options.json:
        inline = {
            name: own.astype(str) if own.dtype.kind in "Mm" else own
            for name, own in columns.items()
        }
        report = as_json(
            _results(fit, table, notes) | ({"table": inline} if inline and not destination else {})
        )
    else:
        report = _summary(fit, table)
    if options.plot is not None:
        _plot(fit, table, options)
    if destination is not None:
        write_table(destination, columns, source=options.file)
    print(report, file=sys.stderr if destination == "-" else sys.stdout)


def _destination(options: Namespace) -> str | None:
    """Where the table goes. Asking for its columns or times is asking to see it."""
    if options.output is None:
        # Derivatives and limits may be meant for the plot alone, but times are not.
        wanted = options.at or options.grid or options.components or not options.plot
        return "-" if asks_for_table(options) and wanted and not options.json else None
    check_destination(options.output, source=options.file)
    if options.plot and Path(options.plot).resolve() == Path(options.output).resolve():
        raise UsageError("-o and --plot name the same file")
    return str(options.output)


def _operator(options: Namespace) -> Any:
    if options.targets:
        return lfda.annihilator(", ".join(options.targets))
    if options.term:
        terms = {name: operator_or_order(text) for name, text in options.term}
        if len(terms) < len(options.term):
            raise UsageError("each --term needs a name of its own")
        return terms
    return 2 if options.operator is None else options.operator


def _basis(options: Namespace, table: Table, period: str | None) -> "lfda.Basis | None":
    start, end = as_times([table.time.min(), table.time.max()])
    domain = (start, start + constant(period, "--period") if period else end)
    return chosen_basis(options, domain, period, kind_of(table.time))


def _results(fit: "lfda.Fit", table: Table, notes: list[str]) -> dict[str, Any]:
    statistics = ("operator", "criterion", "lam", "df", "sigma", "gcv", "sse", "n")
    model = ("parameters", "intervals", "undetermined", "correlation", "period", "basis")
    results: dict[str, Any] = {"time": table.time_text.name, "curves": curve_names(table)}
    results |= {name: getattr(fit, name) for name in (*statistics, *model)}
    results["effects"] = effects = _effects(fit, table)
    results["covariates"] = {name: effects[name]["estimate"] for name in table.covariates}
    return results | {"notes": [*notes, *map(in_flags, fit.report().notes)]}


def _summary(fit: "lfda.Fit", table: Table) -> str:
    summary, names = fit.report().text(in_flags), curve_names(table)
    label = re.match(r".*?: +", summary)
    summary = "Time: ".ljust(label.end() if label else 0) + f"{describe_time(table)}\n{summary}"
    if len(names) == 1 and not fit.model.unpenalized:
        return summary
    if len(names) > _MAX_LISTED_CURVES:
        return f"{summary}\n\n--json gives λ, df and σ for each curve."
    lams = (
        {f"λ of {name}": lam for name, lam in fit.lam.items()}
        if fit.model.summed
        else {"λ": fit.lam}
    )
    columns = {
        name: _texts(values) for name, values in (lams | {"df": fit.df, "σ": fit.sigma}).items()
    }
    estimates = {name: (value, *fit.intervals[name]) for name, value in fit.parameters.items()}
    estimates |= {
        f"per {name}": (one["estimate"], one["lower"], one["upper"])
        for name, one in _effects(fit, table).items()
    }
    for name, values in estimates.items():
        columns[f"{name} (95% limits)"] = list(map("{} ({} to {})".format, *map(_texts, values)))
    by_curve = {name: np.broadcast_to(own, len(names)) for name, own in columns.items()}
    return f"{summary}\n\n{pd.DataFrame(by_curve, names).rename_axis(columns='curve').to_string()}"


def _texts(values: Any) -> list[str]:
    return [f"{value:.4g}" for value in np.ravel(values)]


def _effects(fit: "lfda.Fit", table: Table) -> dict[str, dict[str, Any]]:
    """Of each covariate or unpenalized function."""
    if not (effects := fit.effects):
        return {}
    names, parts = list(table.covariates) or effects.names, ("estimate", "se", "lower", "upper")
    return {
        name: {part: getattr(effects, part)[j] for part in parts} for j, name in enumerate(names)
    }


def _plot(fit: "lfda.Fit", table: Table, options: Namespace) -> None:
    nu = options.derivative[0] if options.derivative else 0
    band = band_settings(options)
    axes = plotting.draw(fit, table, nu=nu, **({"band": True} | band if band else {}))
    if table.values.shape[1] == 1:
        axes.set_ylabel(table.values.columns[0] + f", derivative {nu}" * (nu > 0), parse_math=False)
    plotting.save(axes, options.plot)
