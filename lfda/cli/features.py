"""What papers report of a fit: peaks, roots, areas and cycles, with their limits."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import lfda
from lfda.cli import quantities
from lfda.data import frames

if TYPE_CHECKING:
    from lfda.results.curves import Curve
    from lfda.results.fit import Fit


def features(options: Namespace, fit: "Fit", shown: "Curve") -> dict[str, pd.DataFrame]:
    """A table for each that the flags ask for, of the curves that are shown."""
    nu, level, kind = (options.derivative or [0])[0], options.band or 0.95, fit.samples.clock.kind
    domain = options.between and list(quantities.times(options.between, "--between", options, kind))
    found = {}
    for name in ("peak", "trough"):
        if getattr(options, name):
            found[name] = shown.peak(nu, domain, name == "trough", level).to_frame()
    if options.roots is not None:
        height = quantities.constant(options.roots, "--roots")
        fitted = [shown] if len(shown) == 1 else list(shown[np.ravel(fit.n) > 0])
        each = [one.roots(nu, height, domain) for one in fitted]
        names = np.repeat([str(one.names[0]) for one in fitted], list(map(len, each)))
        found["roots"] = frames.frame(
            [("curve", names), ("time", np.concatenate(each))][len(shown) == 1 :]
        )
    if options.integral:
        ends = [_end(text, options, kind) for text in options.integral]
        found["integral"] = shown.interval(lfda.integral(*ends), level).to_frame()
    if options.cycle:
        found["cycle"] = fit.cycle(level=level).to_frame()
    return found


def _end(text: str, options: Namespace, kind: str) -> Any:
    infinite = text.strip().lstrip("+-").lower() == "inf"
    return float(text) if infinite else quantities.times([text], "--integral", options, kind)[0]
