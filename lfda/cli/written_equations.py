"""Equations on the command line: the columns that they name, and `lfda inspect` for a system."""

from argparse import Namespace
from contextlib import suppress
from typing import Any

from lfda.cli.console import as_json, labelled
from lfda.errors import OperatorError
from lfda.model.system_request import as_system
from lfda.operators import printing
from lfda.operators.system import System


def names_in_equations(flags: Namespace) -> tuple[list[str], set[str]]:
    """The states of any that need a system, and all the other names."""
    states, others = list[str](), set[str]()
    for text in [vars(flags).get("operator"), *vars(flags).get("operators", [])]:
        if isinstance(text, str) and ("'" in text or "/dt" in text):
            with suppress(OperatorError):  # the fit will say why
                others |= {*(system := System(text)).parameters, *system.inputs}
                states += system.states if as_system(text, None, None) else []
    return list(dict.fromkeys(states)), others


def inspect_system(system: System, options: Namespace) -> None:
    show = printing.function_latex if options.latex else printing.function_text
    facts: dict[str, Any] = {
        "equations": system.equations(),
        "states": system.states,
        "parameters": system.parameters,
        "inputs": system.inputs,
        "linear": system.is_linear,
        "first_order": {str(x): show(slope) for x, slope in system.first_order().items()},
        "operators": None,
        "solutions": None,
    }
    with suppress(OperatorError):  # it is not linear, or has no closed form
        operators = {name: system.operator(name) for name in system.states}
        facts["operators"] = {
            name: printing.operator_latex(L.coefficients) if options.latex else str(L)
            for name, L in operators.items()
        }
        facts["solutions"] = [
            {name: show(f) for name, f in one.items()} for one in system.null_space()
        ]
    solutions = [", ".join(map(" = ".join, one.items())) for one in facts["solutions"] or []]
    rows = {
        "Equations": "\n".join(facts["equations"]),
        **{
            name.capitalize(): ", ".join(facts[name]) for name in ("states", "parameters", "inputs")
        },
        "Linear": "yes" if system.is_linear else "no",
        "First order": "\n".join(map("' = ".join, facts["first_order"].items())),
        **{f"Operator of {name}": L for name, L in (facts["operators"] or {}).items()},
        "Solutions": "\n".join(
            [*solutions, "Verified, without any forcing."]
            if solutions
            else ["no closed form found"] * system.is_linear
        ),
    }
    print(as_json(facts) if options.json else labelled([row for row in rows.items() if row[1]]))
