"""The scalar operators and the solutions of z' = Az, in sympy."""

import numpy as np
import sympy as sp

from lfda.errors import OperatorError
from lfda.operators.expressions import derivative, parameters_of, t, vanishes
from lfda.operators.limits import time_limit
from lfda.operators.operator import Operator
from lfda.operators.simplifying import tidy


@time_limit("the system")
def eliminated(matrix: sp.Matrix, entry: int) -> tuple[Operator, sp.Matrix]:
    """The operator that an entry obeys, and the rows that take z to its lower derivatives."""
    rows = sp.eye(matrix.rows)[entry, :]
    while True:
        following = (rows[-1, :].applyfunc(derivative) + rows[-1, :] * matrix).applyfunc(sp.cancel)
        more = rows.col_join(following)
        if relations := more.T.nullspace(iszerofunc=_is_zero):
            return Operator(
                [tidy(sp.cancel(beta / relations[0][-1])) for beta in relations[0]]
            ), rows
        rows = more


def _is_zero(expression: sp.Expr) -> bool:
    return bool(vanishes(expression))


@time_limit("the system")
def solutions(matrix: sp.Matrix) -> list[sp.Matrix]:
    found = [column.applyfunc(_tidied) for column in _candidates(matrix)]
    for column in found:
        if not all(map(_is_zero, column.applyfunc(derivative) - matrix * column)):
            raise OperatorError("a closed form was found for this system, but not verified")
    return found


def _tidied(function: sp.Expr) -> sp.Expr:
    return sp.factor_terms(tidy(sp.expand(function)))


def _candidates(matrix: sp.Matrix) -> list[sp.Matrix]:
    """From an entry that shows all of z; or else from the adjugate of D − A."""
    size = matrix.rows
    for operator, rows in (eliminated(matrix, entry) for entry in range(size)):
        if operator.order == size:
            lower = ([derivative(f, nu) for nu in range(size)] for f in operator.null_space())
            return [rows.LUsolve(sp.Matrix(one), iszerofunc=_is_zero) for one in lower]
    if matrix.has(t):
        raise OperatorError("no closed form was found for the solutions of this system")
    betas = matrix.charpoly(sp.Dummy()).all_coeffs()
    factors = [sp.eye(size)]
    for beta in betas[1:-1]:
        factors.append(matrix * factors[-1] + beta * sp.eye(size))
    found: list[sp.Matrix] = []
    generic = {one: sp.sqrt(j + 2) for j, one in enumerate([*parameters_of(matrix), t])}
    for f in Operator(betas[::-1]).null_space():
        table = sum((one * derivative(f, nu) for nu, one in enumerate(factors[::-1])), 0 * matrix)
        for column in (table[:, j].applyfunc(_tidied) for j in range(size)):
            values = np.array(sp.Matrix.hstack(*found, column).xreplace(generic).evalf(), complex)
            if np.linalg.matrix_rank(values / (np.abs(values).max(axis=0) + 1e-300)) > len(found):
                found.append(column)
    return found
