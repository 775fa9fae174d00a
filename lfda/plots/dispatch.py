"""The one entry point, which picks the picture for a result."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
import sympy as sp

from lfda.bases.basis import Basis
from lfda.errors import DataError
from lfda.learning.checking import ModelCheck
from lfda.learning.pda import PDA
from lfda.learning.profiles import Profile
from lfda.learning.ranking import Ranking
from lfda.operators.operator import Operator
from lfda.plots import of_bands, of_criteria, of_curves, of_learning, of_operators, of_penalties
from lfda.results.curves import Curve
from lfda.results.fit import Fit
from lfda.results.scanning import Scan
from lfda.results.uncertainty import Band
from lfda.simulation.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PICTURES: list[tuple[Any, Callable[..., None]]] = [
    (Fit, of_curves.draw_fit),
    (Curve, of_curves.draw_curve),
    (Band, of_bands.draw_band),
    (Scan, of_criteria.draw_scan),
    (Study, of_criteria.draw_study),
    (Profile, of_learning.draw_profile),
    (Ranking, of_learning.draw_ranking),
    (ModelCheck, of_learning.draw_check),
    (PDA, of_learning.draw_pda),
    ((Operator, str), of_operators.draw_operator),
    (Basis, of_penalties.draw_basis),
    (
        (np.ndarray, sp.MatrixBase, scipy.sparse.sparray, scipy.sparse.spmatrix),
        of_penalties.draw_matrix,
    ),
]


def plot(result: Any, ax: "Axes | None" = None, **options: Any) -> "Axes":
    """Draw a result on `ax`, or in a new figure, and return the axes.

    Parameters
    ----------
    result
        One of these, each with its options:

        - A fit: `nu` for a derivative, `curves` to pick some by name, `domain`, `data` and `band`
          to force those on or off, and the band's `level`, `kind` and `simultaneous`. Where the
          posterior band is infinite the sampling one is drawn.
        - A fit's component or derivative: `nu`, `curves`, `domain`.
        - A band: `axis`, the one that runs along t, if its length does not tell.
        - A scan: `show` is "gcv", "cv", "reml", "df" or "sse".
        - A study: `show` is "rmse", "bias", "se" or "coverage".
        - A profile or a ranking.
        - A model check, as Lx along t: `curves`.
        - A principal differential analysis: `nu` for the coefficient of D^nu alone.
        - An operator or its text: the null space over `domain`, with `nu`; or, given `lam`, the
          gain at this `density` of data, with `domain` a range of frequencies.
        - A basis: `nu`.
        - A penalty matrix, dense, sparse or in sympy.
    """
    draw = next((draw for kinds, draw in _PICTURES if isinstance(result, kinds)), None)
    if draw is None:
        raise DataError(
            f"plot cannot draw a {type(result).__name__}; it takes a fit, a band, a scan, a study, "
            "a profile, a ranking, a model check, a PDA, an operator, a basis or a penalty matrix"
        )
    allowed = list(inspect.signature(draw).parameters)[2:]
    for name in sorted(options.keys() - allowed):
        raise DataError(
            f"the plot of a {type(result).__name__} has no option {name}=; "
            f"it takes {', '.join(allowed) or 'none'}"
        )
    if ax is not None:
        draw(ax, result, **options)
        return ax
    pyplot = _pyplot()
    figure, fresh = pyplot.subplots(layout="constrained")
    try:
        draw(fresh, result, **options)
    except Exception:
        pyplot.close(figure)  # a notebook would show it, empty
        raise
    return fresh


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plotting needs matplotlib: pip install matplotlib") from error
    return pyplot
