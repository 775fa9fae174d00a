"""--plot: a result as a picture file. No window or display is needed."""

import io
from pathlib import Path
from typing import Any

import lfda
from lfda.cli.reading import Table
from lfda.cli.writing import check_destination, write_bytes
from lfda.errors import DataError

_FORMATS = ("png", "svg", "pdf", "eps", "jpg", "jpeg", "tif", "tiff", "webp")


def check_plot(destination: str, source: str) -> None:
    """Refuse a plot that cannot be made, before any long computation."""
    if _format(destination) not in _FORMATS:
        raise DataError(f"--plot takes a name that ends in .{', .'.join(_FORMATS)}")
    check_destination(destination, source=source)
    _new_figure()


def draw(result: Any, table: Table, **settings: Any) -> Any:
    """The axes of a new figure that shows the result, under the file's own names."""
    axes = lfda.plot(result, ax=_new_figure().add_subplot(), **settings)
    if axes.get_xlabel() in ("t", "") and not isinstance(result, lfda.Ranking):
        axes.set_xlabel(table.time_text.name, parse_math=False)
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
