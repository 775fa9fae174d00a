"""How the level in a refinery's tray responds to the measured flow of reflux."""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import lfda

refinery = lfda.datasets.load("refinery")
columns = dict(zip(refinery.names, refinery.y.T, strict=True))
minutes, level, inputs = refinery.t, columns["tray47"], {"u": columns["reflux"]}
equation = "x' + k*x = g*u(t)"

# At λ = ∞ the curve solves the equation, so the estimates are those of least squares.
fit = lfda.smooth(minutes, level, equation, inputs=inputs, lam=np.inf)
print(fit)
assert_allclose([fit.parameters["k"], fit.parameters["g"]], [0.02328, -0.2087], rtol=3e-4)

# The equation is a good summary, but more than independent noise is left over.
check = lfda.check_model(minutes, level, equation, rng=0, inputs=inputs)
print(check)
assert check.pvalue < 0.01

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
lfda.plot(fit, left).set(title="The response", xlabel="minutes", ylabel="level in tray 47")
lfda.plot(check, right).set(xlabel="minutes")
figure.savefig("refinery.png")
