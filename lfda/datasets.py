"""Small public data sets that come with lfda, for the examples and for trying things out."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lfda.errors import DataError

_FOLDER = Path(__file__).with_name("data")
_RAMSAY_SILVERMAN = "Ramsay and Silverman, Functional Data Analysis (2005)"
_CREDITS = {
    "berkeley_girls": "Tuddenham and Snyder (1954), the Berkeley growth study",
    "canadian_precipitation": _RAMSAY_SILVERMAN,
    "canadian_temperature": _RAMSAY_SILVERMAN,
    "lip": _RAMSAY_SILVERMAN,
    "mauna_loa_co2": "Keeling and Whorf, Scripps Institution of Oceanography",
    "melanoma": _RAMSAY_SILVERMAN,
    "nile": "Cobb (1978); Durbin and Koopman (2001)",
    "nondurables": _RAMSAY_SILVERMAN,
    "refinery": _RAMSAY_SILVERMAN,
    "theophylline": "R. Upton, in Boeckmann, Sheiner and Beal (1994)",
}

NAMES = tuple(_CREDITS)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Times `t` and values `y`: shape (n,) for one curve, else (n, k) in the order of `names`.
    A long table has one column of values, and a `group` that numbers each row's subject."""

    t: NDArray[np.float64]
    y: NDArray[np.float64]
    names: tuple[str, ...]
    credit: str
    path: Path
    group: NDArray[np.int64] | None = None


def load(name: str) -> Dataset:
    """Load one of the data sets in `NAMES`.

    >>> load("canadian_temperature").y.shape
    (365, 35)
    """
    if name not in _CREDITS:
        raise DataError(f"There is no data set {name!r}. Choose from {', '.join(NAMES)}.")
    path = _FOLDER / f"{name}.csv"
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    table = np.array(rows, dtype=np.float64)
    group = table[:, 0].astype(np.int64) if header[0] == "subject" else None
    header, table = (header, table) if group is None else (header[1:], table[:, 1:])
    y = table[:, 1] if len(header) == 2 else table[:, 1:]
    return Dataset(table[:, 0].copy(), y.copy(), tuple(header[1:]), _CREDITS[name], path, group)
