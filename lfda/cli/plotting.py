"""--plot: a result as a picture file. No window or display is needed."""

import io
from pathlib import Path
from typing import Any

import lfda
from lfda.cli.writing import check_destination, write_bytes
from lfda.errors import DataError

_FORMATS = ("png", "svg", "pdf", "eps", "jpg", "jpeg", "tif", "tiff", "webp")


def check_plot(destination: str, source: str | None = None) -> None:
    """Refuse a plot that cannot be made, before any long computation."""
    if _format(destination) not in _FORMATS:
        raise DataError(f"--plot takes a name that ends in .{', .'.join(_FORMATS)}")
    check_destination(destination, source=source)
    _new_figure()


def draw(result: Any, time: Any = None, **settings: Any) -> Any:
    """The axes of a new figure that shows the result, with the file's own name for time."""
    panels = {"panels": None} if isinstance(result, (lfda.Curve, lfda.Eigenfunctions)) else {}
    axes: Any = lfda.plot(result, ax=_new_figure().add_subplot(), **panels, **settings)
    if time is not None and axes.get_xlabel() in ("t", ""):
        axes.set_xlabel(time, parse_math=False)
    if len(axes.figure.axes) > 2:
        axes.figure.set_size_inches(9, 6.5)
    return axes


def save(axes: Any, destination: str) -> None:
    content = io.BytesIO()
    axes.figure.savefig(content, format=_format(destination), dpi=150)
    write_bytes(destination, content.getvalue())


def _format(destination: str) -> str:
    return Path(destination).suffix.lower().lstrip(".")


def _new_figure() -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise DataError("--plot needs matplotlib: pip install 'lfda[plot]'") from None
    return Figure(figsize=(8, 4.5), layout="constrained")
