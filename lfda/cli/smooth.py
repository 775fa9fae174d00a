"""`lfda smooth`."""

import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

import lfda
from lfda.cli import plotting
from lfda.cli.chosen_basis import chosen_basis
from lfda.cli.console import as_json, progress_shown, tabulated
from lfda.cli.fitted import FittedTable, asks_for_table, band_settings
from lfda.cli.inputs import curve_names, describe_time, library_arguments, load, naming_curves
from lfda.cli.parser import UsageError, operator_or_order
from lfda.cli.quantities import constant
from lfda.cli.reading import Table
from lfda.cli.wording import in_flags
from lfda.cli.writing import check_destination, write_table
from lfda.data.times import as_times

_MAX_LISTED_CURVES = 40


def smooth(options: Namespace) -> None:
    destination = _destination(options)
    table = load(options)
    arguments = library_arguments(options, table)
    basis = _basis(options, table, arguments.get("period"))
    tabled = destination is not None or (options.json and asks_for_table(options))
    output = FittedTable(options, table) if tabled else None
    with progress_shown(options.progress) as progress, naming_curves(table):
        fit = lfda.smooth(L=_operator(options), basis=basis, progress=progress, **arguments)

    columns = output.columns(fit) if output else []
    if options.json:
        inline = {"table": dict(columns)} if columns and destination is None else {}
        report = as_json(_results(fit, table) | inline)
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
        return "-" if asks_for_table(options) and not (options.json or options.plot) else None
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
    return chosen_basis(options, domain, period, table.dated)


def _results(fit: "lfda.Fit", table: Table) -> dict[str, Any]:
    statistics = ("operator", "criterion", "lam", "df", "sigma", "gcv", "sse", "n")
    model = ("parameters", "intervals", "undetermined", "correlation", "period", "basis")
    results: dict[str, Any] = {"time": table.time_name, "curves": curve_names(table)}
    results |= {name: getattr(fit, name) for name in (*statistics, *model)}
    results["covariates"] = _effects(fit, table)
    return results | {"notes": [*table.notes, *map(in_flags, fit.report().notes)]}


def _summary(fit: "lfda.Fit", table: Table) -> str:
    summary, names = fit.report().text(in_flags), curve_names(table)
    label = re.match(r".*?: +", summary)
    heading = "Time: ".ljust(label.end() if label else 0) + describe_time(table)
    if len(names) == 1 and table.covariates is None:
        return f"{heading}\n{summary}"
    if len(names) > _MAX_LISTED_CURVES:
        return f"{heading}\n{summary}\n\n--json gives λ, df and σ for each curve."
    columns = [["curve", *names]]
    for name, values in _by_curve(fit, table).items():
        columns.append([name, *(f"{x:.4g}" for x in np.broadcast_to(values, len(names)))])
    return f"{heading}\n{summary}\n\n{tabulated(columns)}"


def _by_curve(fit: "lfda.Fit", table: Table) -> dict[str, Any]:
    summed = isinstance(fit.lam, dict)
    values = {f"λ of {name}": lam for name, lam in fit.lam.items()} if summed else {"λ": fit.lam}
    values |= {"df": fit.df, "σ": fit.sigma} | fit.parameters
    return values | {f"per {name}": effect for name, effect in _effects(fit, table).items()}


def _effects(fit: "lfda.Fit", table: Table) -> dict[str, Any]:
    """Each covariate's coefficient."""
    if table.covariates is None:
        return {}
    return dict(zip(table.covariate_names, np.asarray(fit.unpenalized_coefficients), strict=True))


def _plot(fit: "lfda.Fit", table: Table, options: Namespace) -> None:
    nu = options.derivative[0] if options.derivative else 0
    band = band_settings(options)
    axes = plotting.draw(fit, table, nu=nu, **({"band": True} | band if band else {}))
    if len(table.names) == 1:
        axes.set_ylabel(table.names[0] + f", derivative {nu}" * (nu > 0), parse_math=False)
    plotting.save(axes, options.plot)
