"""A neuron's voltage alone gives its hidden recovery and all three parameters."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import lfda

a, b, c = 0.2, 0.2, 3
t = np.linspace(0, 20, 401)


def slopes(_, state):
    v, r = state
    return [c * (v - v**3 / 3 + r), -(v - a + b * r) / c]


voltage, recovery = solve_ivp(slopes, (0, 20), [-1, 1], t_eval=t, rtol=1e-9).y
measured = np.random.default_rng(0).normal(voltage, 0.2)

neuron = lfda.System("v' = c*(v - v^3/3 + r); r' = -(v - a + b*r)/c")
fit = lfda.smooth(t, {"v": measured}, neuron)
print(fit)

assert_allclose(list(fit.parameters.values()), [a, b, c], atol=0.08)
assert_allclose(fit.components["r"](t), recovery, atol=0.06)
assert lfda.check_model(t, {"v": measured}, neuron, rng=0).pvalue > 0.05

lfda.plot(fit).figure.savefig("fitzhugh_nagumo.png")
