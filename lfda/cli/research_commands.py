"""`lfda eigen` and `lfda green`."""

from argparse import Namespace
from typing import Any

import numpy as np

import lfda
from lfda.cli import plotting
from lfda.cli.conditions import condition
from lfda.cli.console import as_json, labelled
from lfda.cli.writing import write_table
from lfda.errors import DataError
from lfda.operators import printing
from lfda.operators.parsing import as_function

_POINTS = 201


def eigen(options: Namespace) -> None:
    found = lfda.eigenfunctions(options.operator, options.domain, options.count, options.periodic)
    _plot(options, found)
    if options.output is not None:
        write_table(options.output, found.to_frame(np.linspace(*found.domain, _POINTS)))
    if options.output != "-":
        results = {"operator": found.operator, "domain": found.domain, "values": found.values}
        print(as_json(results) if options.json else found.to_frame().to_string(index=False))


def green(options: Namespace) -> None:
    conditions = list(map(_condition, options.conditions))
    G = lfda.green(options.operator, conditions)
    times = [float(entry.start) for one in conditions for entry in one.terms]
    _plot(options, G, domain=(min(times), max(times) + (min(times) == max(times))))
    show = printing.function_latex if options.latex else printing.function_text
    print(as_json({"green": show(G)}) if options.json else labelled([("G(t, s)", show(G))]))


def _condition(text: str) -> "lfda.Functional":
    functional, value = condition(text, as_function)
    if value:
        raise DataError(f"write a condition whose right side is 0, not {text!r:.60}")
    return functional


def _plot(options: Namespace, result: Any, **settings: Any) -> None:
    if options.plot is not None:
        plotting.check_plot(options.plot)
        plotting.save(plotting.draw(result, **settings), options.plot)
