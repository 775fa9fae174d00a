"""A drug's area under the curve and time of peak, for each of twelve subjects."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import lfda

data = lfda.datasets.load("theophylline")
table = pd.DataFrame({"subject": data.group, "hours": data.t, "mg/L": data.y})

# The drug is absorbed at one rate and eliminated at another. Each subject has both of its own.
fit = lfda.smooth(table["hours"], table["mg/L"], "(D + ka)*(D + ke)", group=table["subject"])
area, peak = fit.interval(lfda.integral(0, np.inf)), fit.peak()
print(fit, area.to_frame().round(1), peak, sep="\n\n")

# The data stay in the null space, so these are the figures of least squares on two exponentials.
assert np.isinf(fit.lam).all()
assert_allclose(list(fit[1].parameters.values()), [1.750, 0.0540], rtol=1e-3)
assert_allclose([area.estimate[1], peak.time.estimate[1]], [201.7, 2.042], rtol=1e-3)
assert_allclose([area.estimate.median(), peak.time.estimate.median()], [106.4, 2.070], rtol=1e-3)
assert ((area.lower < area.estimate) & (area.lower > 0)).all()

# As two compartments, with no drug in the blood at first, the amount in the gut comes out too.
model, first = "g' = -ka*g; c' = ka*g - ke*c", [(lfda.at(0, of="c"), 0)]
both = lfda.smooth(data.t, {"c": data.y}, model, group=data.group, constraints=first)
print(both, both.components["g"].band(0).to_frame().round(2), sep="\n\n")
assert_allclose(list(both[1].parameters.values()), [1.777, 0.05395], rtol=1e-3)

lfda.plot(fit).figure.savefig("theophylline.png")
