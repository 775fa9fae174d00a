"""The heights of 54 girls, fitted so that none shrinks, and their pubertal growth spurts."""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import lfda

girls = lfda.datasets.load("berkeley_girls")
age, height = girls.t, girls.y
ages = np.linspace(1, 18, 1701)

# A penalty on D⁴ keeps the acceleration smooth.
basis = lfda.BSplineBasis(breaks=age, order=6)
free = lfda.smooth(age, height, 4, basis=basis, lam=0.1)
assert_allclose([free.df[0], free.sse.sum()], [10.05767, 234.1715], rtol=1e-6)

band = free.band([4, 8, 12, 16], nu=2, kind="sampling", cov=1)
assert_allclose(band.estimate[:, 0], [-0.429305, 0.261550, -2.643088, 0.034176], atol=1e-6)
assert_allclose(band.se[:, 0], [0.535810, 0.432154, 0.409490, 0.463425], atol=1e-6)

# Left free, 16 girls shrink somewhere. The constraint holds between the measurements too.
assert (free(ages, nu=1) < 0).any(axis=0).sum() == 16
fit = lfda.smooth(age, height, 4, basis=basis, lam=0.1, shape="increasing")
print(fit)
assert fit(ages, nu=1).min() > -1e-9

figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
lfda.plot(fit, axes[0, 0]).set(title="Height", ylabel="cm")
lfda.plot(fit, axes[0, 1], nu=1).set(title="Velocity", ylabel="cm/year")
lfda.plot(fit, axes[1, 0], nu=2).set(title="Acceleration")
lfda.plot(fit, axes[1, 1], nu=2, curves=[0]).set(title="The first girl's acceleration")
plt.setp(axes, xlabel="age")
plt.setp(axes[1], ylabel="cm/year²", ylim=(-6, 4))
figure.savefig("berkeley_growth.png")
