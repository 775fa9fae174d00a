"""The seasons of American manufacturing, seen in the plane of velocity and acceleration."""

import calendar

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import lfda

goods = lfda.datasets.load("nondurables")
years = pd.Index(1919 + (goods.t - 0.5) / 12, name="year")
output = pd.Series(np.log(goods.y), years, name="log output")

# The swings from month to month are the subject here, so they must not pass for correlated noise.
fit = lfda.smooth(output, L={"trend": 3, "season": lfda.seasonal(1, harmonics=3)}, noise=None)
print(fit)

# Over 1923's months output turns down in April and October, and up in July and December.
turns = fit.roots(nu=1, domain=(years[48], 1924))
assert_allclose(turns - 1923, [0.294, 0.570, 0.755, 0.977], atol=0.005)

# It grows fastest in August, and the war halves that speed.
before, during = (fit.peak(nu=1, domain=(year + 0.25, year + 1)) for year in (1923, 1943))
print(before)
assert_allclose([before.time.estimate, during.time.estimate], [1923.66, 1943.63], atol=0.01)
assert_allclose([before.height.estimate, during.height.estimate], [0.381, 0.196], atol=0.005)

figure, axes = plt.subplots(1, 3, figsize=(13, 4.4), layout="constrained")
for ax, year in zip(axes, (1923, 1931, 1943), strict=True):
    months = {year + (k - 0.5) / 12: calendar.month_abbr[k] for k in range(1, 13)}
    lfda.plot(fit, ax, show="phase", domain=(year, year + 1), marks=months).set_title(str(year))
figure.savefig("nondurable_goods.png")
