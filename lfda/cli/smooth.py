"""`lfda smooth` and `lfda population`, and `lfda show` for a fit that they saved."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import lfda
from lfda.cli import plotting, quantities
from lfda.cli.chosen_basis import chosen_basis
from lfda.cli.console import as_json, progress_shown
from lfda.cli.features import features
from lfda.cli.fitted import asks_for_table, band_settings, fitted_table, new_times
from lfda.cli.inputs import curve_names, describe_time, library_arguments, load, table_of, titles
from lfda.cli.parser import UsageError, operator_or_order
from lfda.cli.reading import Table
from lfda.cli.wording import in_flags
from lfda.cli.writing import check_destination, write_table
from lfda.data import frames
from lfda.data.times import as_times, kind_of
from lfda.results.populations import PopulationFit
from lfda.results.systems import SystemFit

_MAX_LISTED_CURVES = 40


def smooth(options: Namespace) -> None:
    _fit(options, lfda.smooth)


def population(options: Namespace) -> None:
    _fit(options, lfda.population)


def _fit(options: Namespace, fitter: Callable[..., "lfda.Fit"]) -> None:
    destination = _destination(options)
    table, notes = load(options)
    arguments = library_arguments(options, table)
    if "basis" in options:
        arguments["basis"] = _basis(options, table, arguments.get("period"))
    times = new_times(options, table, len(curve_names(table)))
    with progress_shown(options.progress) as progress:
        fit = fitter(L=_operator(options), progress=progress, **arguments)
    fit.labels = replace(fit.labels, titles=titles(table))
    if options.save is not None:
        fit.save(options.save)
    _show(options, fit, table, notes, times, destination)


def show(options: Namespace) -> None:
    destination = _destination(options)
    if options.plot is not None:
        plotting.check_plot(options.plot, options.file)
    table = table_of(fit := lfda.load(options.file))
    _show(options, fit, table, [], new_times(options, table, len(fit)), destination)


def _show(
    options: Namespace,
    fit: "lfda.Fit",
    table: Table,
    notes: list[str],
    times: Any,
    destination: str | None,
) -> None:
    shown, rows = (fit.mean(), table_of(fit.mean())) if options.mean else (fit, table)
    tabled = destination is not None or (options.json and asks_for_table(options))
    columns = fitted_table(options, rows, shown, times) if tabled else pd.DataFrame()
    found, nu = features(options, fit, shown), (options.derivative or [0])[0]
    if components := options.pca is not None and lfda.pca(
        fit.derivative(nu) if nu else fit, options.pca
    ):
        own = {
            "component": components.names,
            "variance": components.values,
            "share": components.share,
        }
        found |= {"components": pd.DataFrame(own), "scores": components.to_frame()}
    if options.json:
        found |= {"table": columns} if columns.size and not destination else {}
        report = as_json(
            _results(fit, table, notes) | {name: _columns(own) for name, own in found.items()}
        )
    else:
        listed = (
            f"{name.capitalize()}:\n{frames.as_text(own, None)}" for name, own in found.items()
        )
        report = "\n\n".join([_summary(fit, table), *listed])
    if options.plot is not None and components:
        plotting.save(plotting.draw(components), options.plot)
    elif options.plot is not None:
        _plot(fit, shown, options)
    if destination is not None:
        write_table(destination, columns, source=options.file)
    print(report, file=sys.stderr if destination == "-" else sys.stdout)


def _columns(table: pd.DataFrame) -> dict[str, Any]:
    return {name: own.astype(str) if own.dtype.kind in "Mm" else own for name, own in table.items()}


def _destination(options: Namespace) -> str | None:
    """Where the table goes. Asking for its columns or times is asking to see it."""
    written = [one for one in (options.output, options.plot, vars(options).get("save")) if one]
    if len({Path(one).resolve() for one in written}) < len(written):
        raise UsageError("two of -o, --plot and --save name the same file")
    if vars(options).get("save") == "-":
        raise UsageError("--save takes the name of a file")
    if (options.kernel or options.phase_plane) and not options.plot:
        raise UsageError("--kernel and --phase-plane choose a picture, so they need --plot")
    if options.pca == 0:
        raise UsageError("--pca takes the number of components, from 1")
    if options.mean and options.components:
        raise UsageError("--mean cannot be combined with --components")
    for name in written:
        check_destination(name, source=options.file)
    if options.output is not None:
        return str(options.output)
    # Derivatives and limits may be meant for a plot or a peak alone, but times are not.
    other = (
        options.plot
        or options.peak
        or options.trough
        or options.roots
        or options.integral
        or options.cycle
        or options.pca
    )
    wanted = options.at or options.grid or options.components or not other
    return "-" if asks_for_table(options) and wanted and not options.json else None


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
    domain = (start, start + quantities.constant(period, "--period") if period else end)
    return chosen_basis(options, domain, period, kind_of(table.time))


def _results(fit: "lfda.Fit", table: Table, notes: list[str]) -> dict[str, Any]:
    statistics = ("operator", "criterion", "lam", "df", "sigma", "gcv", "sse", "n")
    model = ("parameters", "intervals", "undetermined", "correlation", "period", "basis")
    results: dict[str, Any] = {"time": table.time_text.name, "curves": curve_names(table)}
    results |= {name: getattr(fit, name) for name in (*statistics, *model)}
    results["loss"] = repr(fit.model.loss) if fit.model.loss else "squared"
    results["outliers"] = int(fit.left_out.sum()) if fit.model.loss else 0
    results["effects"] = effects = _effects(fit)
    results["covariates"] = {
        name: effects[name]["estimate"] for name in effects if "covariates" in fit.samples.by_row
    }
    return results | {"notes": [*notes, *map(in_flags, fit.report().notes)]}


def _summary(fit: "lfda.Fit", table: Table) -> str:
    summary, names = fit.report().text(in_flags), curve_names(table)
    label = re.match(r".*?: +", summary)
    summary = "Time: ".ljust(label.end() if label else 0) + f"{describe_time(table)}\n{summary}"
    shared = isinstance(fit, SystemFit) and (fit.shares_parameters or fit.model.observed[1:])
    if len(names) == 1 or shared or isinstance(fit, PopulationFit):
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
        for name, one in _effects(fit).items()
    }
    for name, values in estimates.items():
        columns[f"{name} (95% limits)"] = list(map("{} ({} to {})".format, *map(_texts, values)))
    by_curve = {name: np.broadcast_to(own, len(names)) for name, own in columns.items()}
    return f"{summary}\n\n{pd.DataFrame(by_curve, names).rename_axis(columns='curve').to_string()}"


def _texts(values: Any) -> list[str]:
    return [f"{value:.4g}" for value in np.ravel(values)]


def _effects(fit: "lfda.Fit") -> dict[str, dict[str, Any]]:
    """Of each covariate or unpenalized function."""
    if not (effects := fit.effects):
        return {}
    tables = {
        part: np.moveaxis(np.asarray(own), effects.labels.samples.axis, 0)
        for part, own in effects.columns.items()
    }
    return {
        name: {part: own[j] for part, own in tables.items()} for j, name in enumerate(effects.names)
    }


def _plot(fit: "lfda.Fit", shown: "lfda.Curve", options: Namespace) -> None:
    nu, band = (options.derivative or [None])[0], band_settings(options)
    if options.kernel is not None:
        (time,) = quantities.times([options.kernel], "--kernel", options, fit.samples.clock.kind)[
            :1
        ]
        axes = plotting.draw(fit.equivalent_kernel(time, nu or 0))
    else:
        show = {"show": "phase"} if options.phase_plane else {}
        axes = plotting.draw(shown, nu=nu, **show, **({"band": True} | band if band else {}))
    plotting.save(axes, options.plot)
