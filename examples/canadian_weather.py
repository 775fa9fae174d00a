"""A year of weather at 35 Canadian stations, smoothed toward a level plus a yearly sine wave."""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import lfda

L = lfda.harmonic(period=365)

# Precipitation in a Fourier basis, as in Ramsay and Silverman's book.
rain = lfda.datasets.load("canadian_precipitation")
log_mm = np.log10(np.maximum(rain.y, 0.05))
basis = lfda.FourierBasis((0, 365), size=65)

fixed = lfda.smooth(rain.t, log_mm, L, basis=basis, lam=1e6)
assert_allclose([fixed.df[0], fixed.sse.sum()], [12.28640, 483.2490], rtol=1e-6)

pooled = lfda.smooth(rain.t, log_mm, L, basis=basis, lam="gcv", pooled=True)
print(pooled)
assert_allclose([np.log10(pooled.lam[0]), pooled.df[0]], [5.972, 12.416], atol=5e-4)

# Temperature, with no basis. Warm days follow warm days, which GCV takes for signal.
heat = lfda.datasets.load("canadian_temperature")
st_johns = heat.y[:, heat.names.index("St. Johns")]
by_gcv = lfda.smooth(heat.t, st_johns, L, period=365, lam="gcv")
by_reml = lfda.smooth(heat.t, st_johns, L, period=365, lam="reml")
correlated = lfda.smooth(heat.t, st_johns, L, period=365, noise="ar1")
print(correlated)
assert_allclose([by_gcv.df, by_reml.df, correlated.df], [263, 16, 9], atol=0.5)
assert_allclose(correlated.correlation, 0.56, atol=0.005)

figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
lfda.plot(pooled, axes[0, 0]).set(title="Precipitation", xlabel="day", ylabel="log10 mm")
criteria = lfda.scan(rain.t, log_mm, L, np.logspace(3, 9, 61), basis=basis, pooled=True)
lfda.plot(criteria, axes[0, 1]).set(title="One λ for all stations")
lfda.plot(by_gcv, axes[1, 0]).set(title="St. Johns by GCV", xlabel="day", ylabel="°C")
lfda.plot(correlated, axes[1, 1]).set(title="With AR(1) errors", xlabel="day", ylabel="°C")
figure.savefig("canadian_weather.png")
