"""Design an operator: name the shapes that should cost nothing, and get the penalty for them."""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import lfda
from lfda import D

# A structure that rings and then settles at a level.
targets = ["1", "exp(-t/4)*sin(3*t)", "exp(-t/4)*cos(3*t)"]
L = lfda.annihilator(targets)
print(f"L = {L} = {L.factor()}")
assert L == D * ((D + 0.25) ** 2 + 9)
assert L.verify(targets).complete

# The truth is near those shapes but not among them, as it also drifts.
t = np.linspace(0, 10, 100)
truth = 1 + np.exp(-t / 4) * np.sin(3 * t) + 0.002 * t**2
y = truth + np.random.default_rng(0).normal(0, 0.1, t.size)

designed, cubic = lfda.smooth(t, y, L), lfda.smooth(t, y)
errors = [np.sqrt(np.mean((fit.fitted - truth) ** 2)) for fit in (designed, cubic)]
print(f"Designed:     RMSE {errors[0]:.3f} with {designed.df:.1f} df")
print(f"Cubic spline: RMSE {errors[1]:.3f} with {cubic.df:.1f} df")
assert errors[0] < 0.7 * errors[1]

# The penalty matrix takes the operator to other software. Constants cost nothing there too.
R = lfda.penalty_matrix(L, lfda.BSplineBasis((0, 10), size=20, order=6))
assert_allclose(R @ np.ones(20), 0, atol=1e-12 * R.max())

figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
lfda.plot(L, axes[0, 0], domain=(0, 10)).set(title="Null space", ylabel="scaled to a peak of 1")
lfda.plot(L, axes[0, 1], lam=[0.01, 1, 100], density=10).set(title="What gets through")
lfda.plot(designed, axes[1, 0])
lfda.plot(R, axes[1, 1]).set(title="Penalty matrix in B-splines")
figure.savefig("custom_operator.png")
