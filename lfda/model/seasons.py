"""A season beside a trend has no level and no drift."""

from dataclasses import replace

from lfda.model.terms import Term
from lfda.operators.algebra import is_constant
from lfda.operators.operator import D


def without_drifting_seasons(terms: dict[str, Term]) -> dict[str, Term]:
    """A cycle loses the factor D^k that a trend has too. With it, its level could wander as it
    liked, and no likelihood would tell that from the trend."""
    if len(terms) == 1:
        return terms
    trends = (_power_of_d(term) for term in terms.values() if not _is_cycle(term))
    held = max(trends, default=0)
    return {
        name: _divided(term) if _is_cycle(term) and 0 < _power_of_d(term) <= held else term
        for name, term in terms.items()
    }


def _power_of_d(term: Term) -> int:
    if term.period or term.forcing is not None or not is_constant(term.operator.coefficients):
        return 0
    return next(j for j, beta in enumerate(term.operator.coefficients) if beta != 0)


def _is_cycle(term: Term) -> bool:
    """Is it D^k times a polynomial in D² whose coefficients have one sign?"""
    rest = term.operator.coefficients[_power_of_d(term) :]
    undamped = len(rest) > 2 and all(beta == 0 for beta in rest[1::2])
    return undamped and not any((beta / rest[-1]).is_negative for beta in rest[::2])


def _divided(term: Term) -> Term:
    rest = term.operator.coefficients[_power_of_d(term) :]
    return replace(term, operator=sum(beta * D**j for j, beta in enumerate(rest)))
