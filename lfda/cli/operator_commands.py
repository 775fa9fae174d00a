"""`lfda derive` and `lfda inspect`."""

from argparse import Namespace
from collections.abc import Callable
from itertools import groupby
from typing import Any

from lfda.cli.console import as_json, labelled
from lfda.cli.quantities import constant
from lfda.cli.written_equations import inspect_system
from lfda.errors import OperatorError
from lfda.model.system_request import as_system
from lfda.operators import printing
from lfda.operators.algebra import is_constant
from lfda.operators.operator import Factors, Operator, annihilator, as_operator
from lfda.operators.parsing import as_functions

_LISTED_POINTS = 12


def derive(options: Namespace) -> None:
    targets = [function for text in options.targets for function in as_functions(text)]
    domain = _domain(options)
    operator = annihilator(targets, domain)
    report = operator.verify(targets, domain)
    facts = _Facts(operator, options.latex)
    facts.add_factors()
    facts.add_null_space()
    facts.add_singular_points(domain)
    show = facts.show_function
    residuals = [
        f"L[{show(one.function)}] = {show(one.value)}" + f"  ({one.remark})" * bool(one.remark)
        for one in report.residuals
    ]
    facts.add(
        "Check",
        "\n".join([*residuals, str(report).splitlines()[-1]]),
        verified=bool(report),
        complete=report.complete,
        proof=report.proof,
        residuals=[show(one.value) for one in report.residuals],
    )
    print(as_json(facts.values) if options.json else labelled(facts.rows))


def inspect(options: Namespace) -> None:
    if system := as_system(options.operator, None, None):
        inspect_system(system, options)
        return
    operator, domain = as_operator(options.operator), _domain(options)
    if operator.order == 0:
        raise OperatorError(f"the operator {operator} has no derivative; write one such as D^2")
    facts = _Facts(operator, options.latex)
    facts.add_factors()
    facts.add_null_space()
    adjoint = _or_none(lambda: facts.show_operator(operator.adjoint()))
    facts.add("Adjoint", adjoint, adjoint=adjoint)
    facts.add_singular_points(domain)
    print(as_json(facts.values) if options.json else labelled(facts.rows))


def _domain(options: Namespace) -> list[float] | None:
    return options.domain and [constant(end, "--domain") for end in options.domain]


def _or_none(work: Callable[[], Any]) -> Any:
    """One fact that has no closed form should not hide the others."""
    try:
        return work()
    except OperatorError:
        return None


class _Facts:
    """What is known of an operator, as `rows` to read and as `values` for scripts."""

    def __init__(self, operator: Operator, latex: bool) -> None:
        self.operator, self.latex = operator, latex
        self.show_function = printing.function_latex if latex else printing.function_text
        self.rows: list[tuple[str, str]] = []
        self.values: dict[str, Any] = {}
        self.add(
            "Operator",
            self.show_operator(operator),
            operator=operator,
            latex=printing.operator_latex(operator.coefficients),
            coefficients=list(map(self.show_function, operator.coefficients)),
        )
        self.add("Order", str(operator.order), order=operator.order)
        parameters = list(map(self.show_function, operator.parameters))
        self.add("Parameters", ", ".join(parameters), parameters=parameters)

    def add(self, label: str, text: str | None, **values: Any) -> None:
        self.values |= values
        if text:
            self.rows.append((label, text))

    def show_operator(self, operator: Operator) -> str:
        return printing.operator_latex(operator.coefficients) if self.latex else str(operator)

    def add_factors(self) -> None:
        factors = _or_none(self.operator.factor) or Factors([self.operator])
        product = self._latex_product(factors) if self.latex else str(factors)
        self.add(
            "Factors",
            product if len(factors) > 1 else "none found",
            factors=list(map(self.show_operator, factors)),
        )

    def _latex_product(self, factors: Factors) -> str:
        powers = []
        for text, run in groupby(map(self.show_operator, factors)):
            base, count = text if text.isalnum() else rf"\left({text}\right)", len(list(run))
            powers.append(base if count == 1 else f"{base}^{{{count}}}")
        return " ".join(powers)

    def add_null_space(self) -> None:
        functions = _or_none(lambda: list(map(self.show_function, self.operator.null_space())))
        separator = ", " if sum(map(len, functions or ())) < 60 else "\n"
        text = separator.join(functions) if functions else "no closed form found"
        self.add("Null space", text, null_space=functions)

    def add_singular_points(self, domain: list[float] | None) -> None:
        points: list[float] | None = None
        varies = not is_constant(self.operator.coefficients)
        if varies and self.operator.parameters:
            text = "not sought, as the parameters have no values"
        elif domain:
            points = self.operator.singularities(domain)
            listed = ", ".join(f"{point:.10g}" for point in points[:_LISTED_POINTS])
            more = f" and {len(points) - _LISTED_POINTS} more" * (len(points) > _LISTED_POINTS)
            text = f"{listed or 'none'}{more} in [{domain[0]:.10g}, {domain[1]:.10g}]"
        elif varies:
            text = "not sought; give --domain A B"
        else:
            points, text = [], "none"
        self.add("Singular points", text, domain=domain, singularities=points)
