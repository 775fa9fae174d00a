"""`lfda compare`, `lfda discover` and `lfda check`."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import lfda
from lfda.cli import plotting
from lfda.cli.console import as_json, progress_shown
from lfda.cli.inputs import curve_names, describe_time, library_arguments, load


def compare(options: Namespace) -> None:
    _run(options, lfda.compare, _ranking_results, candidates=options.operators)


def discover(options: Namespace) -> None:
    _run(options, lfda.discover, _ranking_results, _with_best_operator)


def check(options: Namespace) -> None:
    _run(
        options,
        lfda.check_model,
        _check_results,
        L=options.operator,
        rng=options.seed,
        simulations=options.simulations,
    )


def _run(
    options: Namespace,
    analyse: Callable[..., Any],
    for_scripts: Callable[[Any], dict[str, Any]],
    in_words: Callable[[Any], str] = str,
    **arguments: Any,
) -> None:
    table, notes = load(options)
    with progress_shown(options.progress) as progress:
        result = analyse(progress=progress, **library_arguments(options, table), **arguments)
        if options.json:
            read = {"time": table.time_text.name, "curves": curve_names(table), "notes": notes}
            report = as_json(for_scripts(result) | read)
        else:
            report = f"Time: {describe_time(table)}\n\n{in_words(result)}"
        if options.plot is not None:
            time = None if isinstance(result, lfda.Ranking) else table.time_text.name
            plotting.save(plotting.draw(result, time), options.plot)
    print(report)


def _with_best_operator(ranking: "lfda.Ranking") -> str:
    return f'{ranking}\n\nTo smooth with the best: -L "{ranking[0].operator:.8}"'


def _ranking_results(ranking: "lfda.Ranking") -> dict[str, Any]:
    names = ("operator", "description", "score", "lam", "df", "parameters")
    rows = [
        {name: getattr(row, name) for name in names} | {"sigma": row.fit.sigma} for row in ranking
    ]
    return {"operator": rows[0]["operator"], "description": ranking.description, "ranking": rows}


def _check_results(result: "lfda.ModelCheck") -> dict[str, Any]:
    names = ("statistic", "pvalue", "simulations", "exact", "caveats", "parameters")
    return {"operator": result.fit.operator} | {name: getattr(result, name) for name in names}
