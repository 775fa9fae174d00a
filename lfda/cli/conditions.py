"""Linear conditions on a curve, as they are typed."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import lfda
from lfda.cli.quantities import constant
from lfda.errors import DataError

_TERM = re.compile(
    r"\s*([-+]?)\s*(?:((?:[\w./^]|\([^()x]*\)|e-)+)\s*\*\s*)?([^\W\d]\w*'*)\(((?:[^()]|\([^()]*\))+)\)\s*"
)


def condition(
    text: str, time: Callable[[str], Any], states: Sequence[str] = ()
) -> tuple["lfda.Functional", float]:
    """The left side, and the right, which is 0 unless given."""
    left, _, right = text.partition("=")
    terms, each = list(_TERM.finditer(left)), []
    if (
        not terms
        or "".join(term[0] for term in terms) != left
        or any(term[4].count(",") != (term[3] == "integral") for term in terms)
        or any(term[3].rstrip("'") not in ("x", "integral", *states) for term in terms)
    ):
        raise DataError(
            f"write a condition like x(0), x'(1) = 0 or x(0) - 2*x(1); not {text!r:.60}"
        )
    for sign, weight, name, inside in (term.groups() for term in terms):
        times = list(map(time, inside.split(",")))
        of = state if (state := name.rstrip("'")) != "x" or state in states else None
        one = lfda.integral(*times) if times[1:] else lfda.at(times[0], name.count("'"), of=of)
        each.append(one * constant(f"{sign}({weight or 1})", "a condition's factor"))
    return sum(each[1:], each[0]), constant(right.strip() or "0", "a condition's right side")
