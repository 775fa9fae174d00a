"""Does the lower lip move like a spring? Principal differential analysis of 20 spoken "bob"s."""

import matplotlib.pyplot as plt
from numpy.testing import assert_allclose

import lfda

lip = lfda.datasets.load("lip")
fit = lfda.smooth(lip.t, lip.y, 4, lam=1e-12, basis=lfda.BSplineBasis(breaks=lip.t, order=6))

# D²x + β1·Dx + β0·x = 0, with constant stiffness β0 and damping β1.
constant = lfda.pda(fit, order=2)
print(constant)
assert_allclose([*constant.beta(), constant.r2], [441.25, 1.489, 0.661], rtol=1e-3)

# Muscles tense and relax, so let both vary with time.
varying = lfda.pda(fit, order=2, basis=lfda.BSplineBasis((0, 0.35), size=21))
print(varying)
expected = [[519.4, 6.610], [-89.45, 3.269], [418.6, -8.323]]
assert_allclose(varying.beta([0.1, 0.2, 0.3]), expected, rtol=1e-3)
assert_allclose(varying.r2, 0.961, atol=5e-4)

figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
lfda.plot(fit, axes[0, 0]).set(title="The lower lip", ylabel="position")
lfda.plot(constant.operator, axes[0, 1], domain=(0, 0.35)).set(title="A constant spring")
lfda.plot(varying, axes[1, 0], nu=0).set(title="Stiffness")
lfda.plot(varying, axes[1, 1], nu=1).set(title="Damping")
plt.setp(axes, xlabel="seconds")
figure.savefig("lip_movement.png")
