"""A model as a record, and back. Formulas are text, which the safe parser reads."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from lfda.bases.basis import Basis
from lfda.bases.bspline import BSplineBasis
from lfda.bases.fourier import FourierBasis
from lfda.bases.legendre import PolynomialBasis
from lfda.bases.symbolic import SymbolicBasis
from lfda.errors import DataError, OperatorError
from lfda.model.assembly import Model
from lfda.model.constraints import Constraints
from lfda.model.family import SymbolicFamily
from lfda.model.losses import as_loss
from lfda.model.terms import Term, as_shape, check_choice
from lfda.model.unpenalized import Covariates, FreeFunctions, as_unpenalized, formulas
from lfda.operators.expressions import as_domain, rename, vanishes
from lfda.operators.numeric import Functions
from lfda.operators.operator import Operator, with_null_space
from lfda.operators.parsing import as_function
from lfda.operators.printing import function_text
from lfda.results.storage.archive import Record

_BASES: dict[str, Any] = {
    "bspline": BSplineBasis,
    "fourier": FourierBasis,
    "polynomial": PolynomialBasis,
    "symbolic": SymbolicBasis,
}


def model_record(model: Model) -> Record:
    """Without its mean curve."""
    free, unpenalized = model.unpenalized, None
    if isinstance(free, Covariates):
        unpenalized = Record(covariates=list(free.labels))
    elif free and isinstance(free.functions, Basis):
        unpenalized = Record(basis=_basis_record(free.functions))
    elif free and isinstance(free.functions, Functions):
        texts = list(map(_text, free.functions.expressions))
        unpenalized = Record(functions=texts, names=free.names)
    return Record(
        terms=[_term_record(name, term) for name, term in model.named.items()],
        summed=model.summed,
        unpenalized=unpenalized,
        noise=model.noise,
        shape=model.shape,
        extent=list(model.extent),
        loss=model.loss and repr(model.loss),
        sigma=list(model.sigma),
        constraints=model.constraints and _constraints_record(model.constraints),
    )


def _constraints_record(constraints: Constraints) -> Record:
    entries = {name: getattr(constraints.probe, name) for name in ("t", "nu", "weight", "owner")}
    return Record(entries, values=constraints.values)


def _constraints_of(record: dict[str, Any], order: int) -> Constraints:
    entries = [record[name] for name in ("t", "nu", "weight", "owner")]
    (t, nu, weight, owner), values = np.asarray_chkfinite(entries, float), record["values"]
    if not (-1 <= nu.min() <= nu.max() < order and set(owner) == set(range(len(values)))):
        raise ValueError("a constraint is out of range")
    return Constraints.of_entries(t, nu.astype(int), weight, owner.astype(int), values)


def _term_record(name: str, term: Term) -> Record:
    if callable(term.forcing) and not isinstance(term.forcing, sp.Basic):
        raise DataError(
            "a Python function cannot be stored, and this fit has one as its forcing; "
            'give the forcing as text, such as "step(t - 3)"'
        )
    return Record(
        name=name,
        coefficients=list(map(_text, term.operator.coefficients)),
        null_space=list(map(_text, term.operator.targets)),
        forcing=_text(term.forcing) if isinstance(term.forcing, sp.Basic) else None,
        toward_mean=term.toward_mean,
        period=term.period,
        shape=term.shape,
        adaptive=bool(term.adaptive),
        basis=None if term.basis is None else _basis_record(term.basis),
    )


def _text(function: sp.Expr) -> str:
    """It is read back now, so that no file is written that cannot be loaded."""
    text = function_text(function)
    try:
        again = rename(as_function(text), {one.name: one for one in function.free_symbols})
    except OperatorError as error:
        raise DataError(
            f"{text:.60} cannot be stored, as lfda cannot read it as text: ", *error.parts
        ) from None
    if again != function and not vanishes(again - function):
        raise DataError(f"{text:.60} cannot be stored, as its text would mean something else")
    return text


def _basis_record(basis: Any) -> Record:
    kinds = [name for name, kind in _BASES.items() if type(basis) is kind]
    if not kinds:
        raise DataError(f"a {type(basis).__name__} is Python code, which cannot be stored")
    record = Record(kind=kinds[0], domain=list(map(_text, basis.exact_domain)))
    if isinstance(basis, SymbolicBasis):
        return Record(record, functions=list(map(_text, basis.functions)))
    if isinstance(basis, BSplineBasis):
        return Record(record, order=basis.order, breaks=basis.breaks, periodic=bool(basis.periodic))
    period = {"period": _text(basis.exact_period)} if isinstance(basis, FourierBasis) else {}
    return Record(record, size=basis.size, **period)


def model_of(record: dict[str, Any], covariates: Any) -> Model:
    named = {one["name"]: _term_of(one) for one in record["terms"]}
    extent, given = as_domain(record["extent"]), record["unpenalized"] or {}
    check_choice("noise", record["noise"], ("auto", "ar1", "by_time"))
    free: FreeFunctions | Covariates | None = None
    if "covariates" in given:
        free = Covariates(covariates.shape[1], tuple(given["covariates"]))
    elif given:
        functions = _basis_of(given["basis"]) if "basis" in given else _formulas(given["functions"])
        free = as_unpenalized(functions, 0)[0]
        free = free and replace(free, labels=tuple(given.get("names", ())))
    if free and len(free.names) != free.size:
        raise ValueError("the effects' names are too few or too many")
    family = SymbolicFamily(list(named.values()), extent, {}, formulas(free))
    (least, most), held = map(float, record["sigma"]), record["constraints"]
    if not 0 <= least <= most:
        raise ValueError("σ is out of range")
    order = min(term.operator.order for term in named.values())
    return Model(
        named,
        family,
        extent,
        bool(record["summed"]),
        free,
        record["noise"],
        as_shape(record["shape"]),
        loss=as_loss(record["loss"]),
        sigma=(least, most),
        constraints=held and _constraints_of(held, order),
    )


def _formulas(texts: list[str]) -> list[sp.Expr]:
    return [as_function(str(text)) for text in texts]


def _term_of(record: dict[str, Any]) -> Term:
    operator = Operator(_formulas(record["coefficients"]))
    term = Term(
        with_null_space(operator, _formulas(record["null_space"])),
        period=record["period"],
        forcing=None if record["forcing"] is None else _formulas([record["forcing"]])[0],
        shape=record["shape"],
        adaptive=bool(record["adaptive"]),
        basis=None if record["basis"] is None else _basis_of(record["basis"]),
    )
    return replace(term, forcing="mean") if record["toward_mean"] else term


def _basis_of(record: dict[str, Any]) -> Basis:
    arguments = dict(record)
    basis: Basis = _BASES[arguments.pop("kind")](**arguments)
    return basis
