"""How the level in a refinery's tray responds to a step in the flow: Dx + βx = αu."""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import lfda

refinery = lfda.datasets.load("refinery")
minutes, level = refinery.t, refinery.y[:, refinery.names.index("tray47")]
L, forcing = "D + beta", "alpha * (-0.50036) * Heaviside(t - 67)"

# At λ = ∞ the curve solves the equation, so the estimates are those of least squares.
fit = lfda.smooth(minutes, level, L, forcing=forcing, lam=np.inf)
print(fit)
assert_allclose(fit.parameters["beta"], 0.0225, atol=0.0004)
assert_allclose(fit.parameters["alpha"], -0.203, atol=0.002)

# The equation is a good summary, but more than independent noise is left over.
check = lfda.check_model(minutes, level, L, rng=0, forcing=forcing, noise=None)
print(check)
assert check.pvalue < 0.01

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
lfda.plot(fit, left).set(title="The step response", xlabel="minutes", ylabel="level in tray 47")
lfda.plot(check, right).set(xlabel="minutes")
figure.savefig("refinery.png")
