"""The one entry point, which picks the picture for a result."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
import sympy as sp

from lfda.bases.basis import Basis
from lfda.errors import DataError
from lfda.learning.checking import ModelCheck
from lfda.learning.pca import PCA
from lfda.learning.pda import PDA
from lfda.learning.profiles import Profile
from lfda.learning.ranking import Ranking
from lfda.operators.operator import Operator
from lfda.plots import (
    canvas,
    of_bands,
    of_criteria,
    of_curves,
    of_learning,
    of_operators,
    of_penalties,
    of_research,
    of_systems,
)
from lfda.research.eigen import Eigenfunctions
from lfda.results.bands import Band, Effects, Features
from lfda.results.curves import Curve
from lfda.results.influence import EquivalentKernel
from lfda.results.scanning import Scan
from lfda.results.systems import SystemFit
from lfda.simulation.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PICTURES: list[tuple[Any, Callable[..., None]]] = [
    (SystemFit, of_systems.draw_system),
    (Curve, of_curves.draw_curve),
    (Effects, of_bands.draw_effects),
    (Features, of_bands.draw_features),
    (Eigenfunctions, of_research.draw_eigenfunctions),
    (EquivalentKernel, of_research.draw_kernel),
    (Band, of_bands.draw_band),
    (Scan, of_criteria.draw_scan),
    (Study, of_criteria.draw_study),
    (Profile, of_learning.draw_profile),
    (Ranking, of_learning.draw_ranking),
    (ModelCheck, of_learning.draw_check),
    (PCA, of_learning.draw_pca),
    (PDA, of_learning.draw_pda),
    ((Operator, str), of_operators.draw_operator),
    (Basis, of_penalties.draw_basis),
    (
        (np.ndarray, sp.MatrixBase, scipy.sparse.sparray, scipy.sparse.spmatrix),
        of_penalties.draw_matrix,
    ),
    (sp.Expr, of_research.draw_green),
]


def plot(
    result: Any, ax: "Axes | None" = None, *, color: Any = None, label: Any = None, **options: Any
) -> "Axes":
    """Draw a result on `ax`, or in a new figure, and return the axes; of panels, the first.

    Parameters
    ----------
    result
        One of these, each with its options:

        - A fit: `nu` for a derivative, `curves` to pick some by name, `domain`, `data` and `band`
          to force those on or off, and the band's `level`, `kind` and `simultaneous`. Where the
          posterior band is infinite the sampling one is drawn.
          ``show="phase"`` draws D^(nu+1) x against D^nu x, with nu = 1 unless it is given, and
          `marks` names times on it: a list, or a dict of texts.
        - The fit of a system: the same, with ``show="states"`` for a panel of each, and
          ``show="residuals"`` for how far each equation fails.
        - Any other curve, such as a component, a mean or a difference: the same.
        - Effects, a peak or a cycle.
        - Eigenfunctions: `nu`. A Green's function: `domain`, which is (0, 1) unless it is given,
          and the values of `s`. An equivalent kernel: `curves`.
        - A band: `axis`, the one that runs along t, if its length does not tell.
        - A scan: `show` is "gcv", "cv", "reml", "df" or "sse".
        - A study: `show` is "rmse", "bias", "se" or "coverage".
        - A profile or a ranking.
        - A model check, as Lx along t: `curves`.
        - Principal components, as the mean plus and minus each: `nu`. ``show="functions"`` draws
          them alone, and ``show="scores"`` the first two scores.
        - A principal differential analysis: `nu` for the coefficient of D^nu alone.
        - An operator or its text: the null space over `domain`, with `nu`; or, given `lam`, the
          gain at this `density` of data, with `domain` a range of frequencies.
        - A basis: `nu`.
        - A penalty matrix, dense, sparse or in sympy.

        Curves, eigenfunctions and a PDA take `panels`, to force a small picture for each on or off.
    color
        A matplotlib colour, or a list with one for each curve.
    label
        The result's one entry in the legend, as when several share the axes.
    """
    draw = next((draw for kinds, draw in _PICTURES if isinstance(result, kinds)), None)
    if draw is None:
        raise DataError(
            f"plot cannot draw a {type(result).__name__}; it takes lfda's results, "
            "an operator, a basis or a penalty matrix"
        )
    allowed = list(inspect.signature(draw).parameters)[2:]
    for name in sorted(options.keys() - allowed):
        raise DataError(
            f"the plot of a {type(result).__name__} has no option {name}=; "
            f"it takes {', '.join(allowed) or 'none'}"
        )
    if ax is not None:
        alone = {"panels": False} if "panels" in allowed else {}
        _styled(ax, partial(draw, ax, result, **alone | options), color, label)
        return ax
    pyplot = _pyplot()
    figure, fresh = pyplot.subplots(layout="constrained")
    try:
        _styled(fresh, partial(draw, fresh, result, **options), color, label)
    except Exception:
        pyplot.close(figure)  # a notebook would show it, empty
        raise
    if len(figure.axes) > 2:
        figure.set_size_inches(1.3 * figure.get_size_inches())
    return fresh


def _styled(ax: Any, draw: Callable[[], None], color: Any, label: Any) -> None:
    """Any picture takes a colour through the cycle of colours, and a label on its first artist."""
    from matplotlib import colors, rc_context, rcParams, rcsetup

    cycle, earlier = rcParams["axes.prop_cycle"], {*ax.get_children(), *ax.containers}
    if color is not None:
        listed = [color] if colors.is_color_like(color) or not np.iterable(color) else list(color)
        if not (listed and all(map(colors.is_color_like, listed))):
            raise DataError(
                f"color must be a matplotlib colour or a list of them, not {color!r:.60}"
            )
        ax.set_prop_cycle(cycle := rcsetup.cycler(color=listed))
    try:
        with rc_context({"axes.prop_cycle": cycle}):
            draw()
    finally:
        if color is not None:
            ax.set_prop_cycle(None)
    drawn = [
        one
        for one in (*ax.containers, *ax.lines, *ax.collections, *ax.patches)
        if one not in earlier
    ]
    if label is not None and drawn:
        for artist in drawn:
            artist.set_label("_nolegend_")
        drawn[0].set_label(canvas.literal(label))
        canvas.legend(ax)


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plotting needs matplotlib: pip install matplotlib") from error
    return pyplot
