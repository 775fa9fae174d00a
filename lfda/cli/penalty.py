"""`lfda penalty`."""

import io
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import scipy

import lfda
from lfda.cli import quantities
from lfda.cli.chosen_basis import chosen_basis
from lfda.cli.console import as_json, tell
from lfda.cli.parser import UsageError
from lfda.cli.writing import check_destination, write_bytes
from lfda.operators.operator import as_operator


def penalty(options: Namespace) -> None:
    destination = options.output or "-"
    suffix = Path(destination).suffix.lower()
    if suffix in (".xlsx", ".npy", ".npz", ".mat", ".gz", ".json"):
        raise UsageError(f"a matrix is written as .csv or .mtx, not as {suffix}")
    check_destination(destination)
    period = options.period and quantities.period(options.period)
    basis = chosen_basis(options, (0, period or 1), period)
    assert basis is not None
    if period and basis.periodic and not basis.has_period(quantities.constant(period, "--period")):
        raise UsageError("periodic B-splines need a domain as long as --period")
    operator, sparse = as_operator(options.operator), suffix in (".mtx", ".mm")
    R = lfda.penalty_matrix(operator, basis, options.method, points=_points(options), sparse=sparse)

    results = {"operator": operator, "basis": options.basis, "size": basis.size}
    results |= {"domain": basis.domain, "method": options.method}
    if options.json and destination == "-":
        print(as_json(results | {"matrix": R}))
        return
    write_bytes(destination, _matrix_market(R) if sparse else _csv(R))
    if options.json:
        print(as_json(results))
    elif destination != "-":
        tell(f"Wrote the penalty matrix of {operator:.8} in {basis} to {destination}.")


def _points(options: Namespace) -> Any:
    if options.points is None:
        return None
    if len(options.points) == 1 and options.points[0].isdecimal():
        return int(options.points[0])
    return quantities.times(options.points, "--points", options)


def _csv(R: Any) -> bytes:
    """Bare numbers with every digit, and no header."""
    return "".join(",".join(map(repr, (row + 0.0).tolist())) + "\n" for row in R).encode()


def _matrix_market(R: Any) -> bytes:
    content = io.BytesIO()
    scipy.io.mmwrite(content, scipy.sparse.coo_array(R, dtype=np.float64), symmetry="symmetric")
    return content.getvalue()
