"""Melanoma in Connecticut rises along a line, with a cycle that follows the sunspots."""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import lfda

melanoma = lfda.datasets.load("melanoma")
year, rate = melanoma.t, melanoma.y

# A line plus a cycle goes unpenalized. The frequency w is learned with λ.
L = lfda.Operator("D^4 + w^2*D^2")
fit = lfda.smooth(year, rate, L)
print(fit)
assert_allclose(fit.parameters["w"], 0.6504, atol=5e-5)
assert_allclose(fit.intervals["w"], [0.60, 0.70], atol=0.01)
assert fit.lam == np.inf
assert_allclose(fit.df, 4)

known = L.subs(w=0.65)
exact_df = lfda.scan(year, rate, known, [1, 1e2, 1e4, 1e6]).df
assert_allclose(exact_df, [15.084, 10.202, 5.208, 4.028], atol=5e-4)

# B-splines hold no exact sine, so a large λ flattens the very cycle that L is meant to spare.
exact = lfda.smooth(year, rate, known, lam=1e8)
splines = lfda.smooth(year, rate, known, lam=1e8, basis=lfda.BSplineBasis(breaks=year, order=6))
assert_allclose([exact.df, splines.df], [4, 2], atol=0.01)

ax = lfda.plot(fit)
period = 2 * np.pi / fit.parameters["w"]
ax.set_title(f"D⁴ + ω²D², with ω learned: a line plus a cycle of {period:.2f} years")
ax.set(xlabel="year", ylabel="melanoma cases per 100,000")
ax.figure.set_size_inches(7, 3.4)
ax.figure.savefig("melanoma.png", dpi=110)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
lfda.plot(exact, left, band=False)
lfda.plot(splines, left, band=False, data=False)
left.legend([left.lines[0], left.lines[-1]], ["exact", "in B-splines"])
left.set(title="The same operator at λ = 1e8", xlabel="year", ylabel="cases per 100,000")
lfda.plot(lfda.profile(year, rate, L, "w"), right).set(title="The frequency")
figure.savefig("melanoma_cycle.png")
