"""Smoothing with roughness penalties: state an operator, get the exact penalized fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lfda.errors import DataError, DependentTargetsError, OperatorError, SingularOperatorError

if TYPE_CHECKING:
    from lfda import datasets
    from lfda.api import population, smooth
    from lfda.bases.basis import Basis
    from lfda.bases.bspline import BSplineBasis
    from lfda.bases.fourier import FourierBasis
    from lfda.bases.legendre import PolynomialBasis
    from lfda.bases.symbolic import SymbolicBasis
    from lfda.data.averages import averages
    from lfda.learning.checking import ModelCheck, check_model
    from lfda.learning.discovery import discover
    from lfda.learning.pca import PCA, pca
    from lfda.learning.pda import PDA, pda
    from lfda.learning.profiles import Profile, profile
    from lfda.learning.ranking import Ranking, compare
    from lfda.model.losses import quantile
    from lfda.model.terms import Term
    from lfda.operators.expressions import t
    from lfda.operators.named import (
        damped_oscillation,
        exponential_approach,
        gompertz,
        harmonic,
        logistic,
        polynomial,
        power_law,
        seasonal,
        trend_and_cycle,
    )
    from lfda.operators.operator import D, Operator, annihilator
    from lfda.operators.system import System
    from lfda.penalties.matrix import penalty_matrix
    from lfda.penalties.single import penalty
    from lfda.plots import plot
    from lfda.research.eigen import Eigenfunctions, eigenfunctions
    from lfda.research.green import green
    from lfda.results.bands import Band
    from lfda.results.curves import Curve
    from lfda.results.fit import Fit
    from lfda.results.functionals import Functional, at, integral
    from lfda.results.scanning import Scan, scan
    from lfda.results.storage.fits import load
    from lfda.simulation.jolicoeur import jolicoeur
    from lfda.simulation.study import Study, study

__version__ = "0.1.0"

# Each name is imported on first use: sympy and numba together take a second to load.
_HOMES = {
    "api": "population smooth",
    "bases.basis": "Basis",
    "bases.bspline": "BSplineBasis",
    "bases.fourier": "FourierBasis",
    "bases.legendre": "PolynomialBasis",
    "bases.symbolic": "SymbolicBasis",
    "results.fit": "Fit",
    "results.functionals": "Functional at integral",
    "results.bands": "Band",
    "results.storage.fits": "load",
    "research.eigen": "Eigenfunctions eigenfunctions",
    "research.green": "green",
    "results.curves": "Curve",
    "learning.checking": "ModelCheck check_model",
    "learning.discovery": "discover",
    "learning.pca": "PCA pca",
    "learning.pda": "PDA pda",
    "learning.profiles": "Profile profile",
    "learning.ranking": "Ranking compare",
    "model.losses": "quantile",
    "data.averages": "averages",
    "model.terms": "Term",
    "operators.expressions": "t",
    "operators.named": "damped_oscillation exponential_approach gompertz harmonic logistic "
    "polynomial power_law seasonal trend_and_cycle",
    "operators.operator": "D Operator annihilator",
    "operators.system": "System",
    "penalties.matrix": "penalty_matrix",
    "penalties.single": "penalty",
    "plots": "plot",
    "simulation.jolicoeur": "jolicoeur",
    "simulation.study": "Study study",
    "results.scanning": "Scan scan",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
_MODULES = ("datasets", "interop")

__all__ = [
    "DataError",
    "DependentTargetsError",
    "OperatorError",
    "SingularOperatorError",
    *_HOME_OF,
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"lfda.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'lfda' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"lfda.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
