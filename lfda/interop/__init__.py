"""Bridges to scipy, scikit-learn and scikit-fda. Each library is imported when first needed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lfda.interop.scikit_fda import OperatorRegularization as OperatorRegularization
    from lfda.interop.scikit_fda import from_fdatagrid as from_fdatagrid
    from lfda.interop.scikit_fda import from_skfda_basis as from_skfda_basis
    from lfda.interop.scikit_fda import to_fdatabasis as to_fdatabasis
    from lfda.interop.scikit_fda import to_fdatagrid as to_fdatagrid
    from lfda.interop.scikit_learn import CurveSmoother as CurveSmoother
    from lfda.interop.scikit_learn import SmoothingRegressor as SmoothingRegressor
    from lfda.interop.splines import to_bspline as to_bspline
    from lfda.interop.splines import to_ppoly as to_ppoly

_HOMES = {
    "scikit_fda": "OperatorRegularization from_fdatagrid from_skfda_basis to_fdatabasis "
    "to_fdatagrid",
    "scikit_learn": "CurveSmoother SmoothingRegressor",
    "splines": "to_bspline to_ppoly",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}

__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
