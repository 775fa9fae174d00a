"""A basis from its flags."""

from argparse import Namespace
from typing import Any

import lfda
from lfda.cli import quantities
from lfda.cli.parser import UsageError
from lfda.data.times import NUMBER, as_times

_FLAGS = {
    None: (),
    "bspline": ("size", "order", "breaks", "domain"),
    "fourier": ("size", "domain"),
    "polynomial": ("size", "domain"),
    "legendre": ("size", "domain"),
    "symbolic": ("functions", "domain"),
}
_SIZING_FLAGS = ("size", "breaks", "functions")


def chosen_basis(
    options: Namespace, default_domain: Any, period: str | None, kind: str = NUMBER
) -> "lfda.Basis | None":
    _check_flags(options)
    if options.basis is None:
        return None
    domain = options.domain
    if domain and kind != NUMBER:
        domain = as_times(quantities.times(domain, "--domain", options, kind))
    elif domain:
        for end in domain:  # checked, but left as text so that 2*pi stays exact
            quantities.constant(end, "--domain")
    elif not options.breaks:
        domain = default_domain
    if options.basis == "bspline":
        return lfda.BSplineBasis(
            domain,
            options.size,
            4 if options.order is None else options.order,
            options.breaks and quantities.times(options.breaks, "--breaks", options, kind),
            periodic=period is not None,
        )
    if options.basis == "fourier":
        return lfda.FourierBasis(domain, options.size, period)
    if options.basis == "symbolic":
        return lfda.SymbolicBasis(options.functions, domain)
    return lfda.PolynomialBasis(domain, options.size)


def _check_flags(options: Namespace) -> None:
    kind, flags = options.basis, _FLAGS[options.basis]
    given = [flag for flag in (*_FLAGS["bspline"], "functions") if vars(options)[flag] is not None]
    for flag in given:
        if flag not in flags:
            kinds = [name for name, own in _FLAGS.items() if name and flag in own]
            raise UsageError(f"--{flag} needs --basis {' or '.join(kinds)}")
    sizing = [flag for flag in flags if flag in _SIZING_FLAGS]
    if sizing and not set(sizing) & set(given):
        raise UsageError(f"--basis {kind} needs --{' or --'.join(sizing)}")
    if options.period and kind not in (None, "bspline", "fourier"):
        raise UsageError("--period needs --basis bspline or fourier")
