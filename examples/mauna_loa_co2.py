"""Carbon dioxide at Mauna Loa as a trend plus a season, each with its own operator and λ."""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import lfda

co2 = lfda.datasets.load("mauna_loa_co2")

season = "(D^2 + (2*pi)^2) * (D^2 + (4*pi)^2)"  # a yearly cycle and its first overtone
fit = lfda.smooth(co2.t, co2.y, {"trend": "D^2", "season": season})
print(fit)

trend, cycle = fit.components["trend"], fit.components["season"]
assert_allclose(trend(co2.t) + cycle(co2.t), fit.fitted)
assert_allclose(trend([1960, 1997]), [316.4, 363.2], atol=0.1)
assert 6 < np.ptp(cycle(np.linspace(1990, 1991, 100))) < 7

# Told nothing of years, the search finds the period itself.
ranking = lfda.discover(co2.t, co2.y)
print("Discovered:", ranking.description)
assert_allclose(2 * np.pi / ranking.best.parameters["w"], 1, atol=1e-3)

figure, axes = plt.subplots(2, 2, figsize=(12, 7), layout="constrained")
lfda.plot(fit, axes[0, 0]).set(title="Trend plus season", xlabel="year", ylabel="ppm")
lfda.plot(cycle, axes[0, 1]).set(title="Season", xlabel="year", ylabel="ppm")
lfda.plot(trend, axes[1, 0], nu=1).set(title="Rise of the trend", xlabel="year", ylabel="ppm/year")
lfda.plot(ranking, axes[1, 1]).set(title="What discover proposes")
figure.savefig("mauna_loa_co2.png")
