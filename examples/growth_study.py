"""Ramsay's simulation study of growth acceleration, and two ways to improve on it."""

import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import lfda

growth = lfda.jolicoeur(1000, rng=0)
age, height = growth.t, growth.y
original = {"L": 4, "w": growth.w, "basis": lfda.BSplineBasis(breaks=age, order=6)}

criteria = lfda.scan(age, height, lams=np.logspace(-2.5, 0.5, 13), pooled=True, **original)
best = criteria.gcv.argmin()
assert_allclose([criteria.lam[best], criteria.df[best]], [0.1, 10.048], atol=5e-4)

methods = {
    "Ramsay": {**original, "lam": 0.1},
    "increasing": {**original, "lam": 0.1, "shape": "increasing"},
    # This learns from the sample alone: its mean curve, and how the curves vary about it.
    "population": lambda age, height: lfda.population(age, height, 3, w=growth.w),
}
ages = np.linspace(1, 18, 69)  # every quarter of a year
study = lfda.study(growth.truth, age, methods, y=height, nu=2, at=ages)
print(study)


def rmse(method, at):
    """Of the acceleration, in cm/year², over all children and these ages."""
    return np.sqrt(np.mean(study.rmse[method][np.isin(ages, at)] ** 2))


print("method       age 1   age 18  measured ages  every quarter")
for name in methods:
    print(f"{name:10}", *(f"{rmse(name, at):7.3f} " for at in (1, 18, age, ages)))

# Another 1,000 children move these figures by a few percent.
by_age = [rmse("Ramsay", at) for at in (1, 8, 12, 16, 18)]
assert_allclose(by_age, [2.2, 0.27, 0.44, 0.29, 1.4], rtol=0.06)
assert_allclose(rmse("Ramsay", ages), 0.574, rtol=0.03)
assert rmse("population", ages) < 0.287
# The 31 measured ages crowd into infancy, where every method does worst.
assert rmse("population", age) < 0.6 * rmse("Ramsay", age)

# Monotonicity helps at 18, where growth has stopped, and not at 1, where it never binds.
assert rmse("increasing", 18) < 0.8 * rmse("Ramsay", 18)
assert_allclose(rmse("increasing", 1), rmse("Ramsay", 1), rtol=0.01)

figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
lfda.plot(criteria, axes[0, 0])
for ax, show in zip(axes.flat[1:], ["rmse", "bias", "se"], strict=True):
    lfda.plot(study, ax, show=show).set(xlabel="age")
figure.savefig("growth_study.png")
