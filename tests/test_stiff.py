"""Operators whose time constants are far below the gaps, and features far narrower than them."""

import mpmath
import numpy as np

import lfda


def stationary_fit(t, y, roots, lam, at):
    """By the kernel Σ exp(−r|s − t|)/(d|L|²/dr), which holds up to null functions and never grows.
    Repeated roots are moved apart. Returns the values at `at`, and the df."""
    mp = mpmath.mp.clone()
    mp.dps = 700
    rates = [mp.mpc(root) + mp.mpf("1e-25") * (j + 1) for j, root in enumerate(roots)]
    rates = [
        r if r.imag >= 0 else rates[roots.index(np.conj(z))].conjugate()
        for r, z in zip(rates, roots, strict=True)
    ]
    decays = [r if r.real > 0 else -r for r in rates]
    sizes = [1 / (2 * r * mp.fprod(q * q - r * r for q in decays if q != r)) for r in decays]

    def rows(times):
        return [
            [
                mp.fsum(
                    c * mp.exp(-r * abs(mp.mpf(s) - u)) for c, r in zip(sizes, decays, strict=True)
                ).real
                / lam
                for u in t
            ]
            + [
                (mp.re if r.imag >= 0 else mp.im)(mp.exp(r * (mp.mpf(s) - t[-int(r.real > 0)])))
                for r in rates
            ]
            for s in times
        ]

    n, top = len(t), rows(t)
    system = mp.matrix(
        top + [[row[n + j] for row in top] + [0] * len(rates) for j in range(len(rates))]
    )
    system[:n, :n] += mp.eye(n)
    solution = mp.lu_solve(system, [*y, *[0] * len(rates)])
    return np.array((mp.matrix(rows(at)) * solution).tolist(), float)[:, 0]


def random_roots(rng):
    """Over twelve decades, with one real root of each sign at most: two fast ones look alike."""
    roots = [0.0] * rng.integers(0, 3)
    for sign in rng.permutation([-1, 1, 0, 0])[: rng.integers(1, 4)]:
        sign, size = int(sign), float(f"{10 ** rng.uniform(-6, 6 if sign else 4):.3g}")
        roots += [sign * size] if sign else [size * 1j, -size * 1j]
    return roots


def operator_of(roots):
    factors = (
        lfda.D - r if np.isreal(r) else lfda.D**2 + r.imag**2 for r in roots if np.imag(r) >= 0
    )
    return np.prod(list(factors))
