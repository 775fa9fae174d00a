import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline

from lfda import BSplineBasis, DataError, FourierBasis, PolynomialBasis, smooth
from lfda.interop import to_bspline, to_ppoly

RNG = np.random.default_rng(0)
T = np.r_[0, np.sort(RNG.uniform(0, 6, 38)), 6]
Y = np.sin(T) + 0.1 * RNG.standard_normal(40)
MANY = Y[:, None] + 0.1 * RNG.standard_normal((40, 6))
GAPPY = np.where(RNG.random(MANY.shape) < 0.2, np.nan, MANY)
INSIDE, WIDE = np.linspace(0, 6, 203)[1:-1], np.linspace(-20, 30, 201) + 0.013

EXACT = {
    "D": lambda: smooth(T, Y, 1),
    "D^2": lambda: smooth(T, Y),
    "a multiple of D^3": lambda: smooth(T, Y, "5*D^3"),
    "D^4": lambda: smooth(T, Y, 4, lam=1e-3),
    "interpolation": lambda: smooth(T, Y, lam=0),
    "a line": lambda: smooth(T, Y, lam=np.inf),
    "ties, unsorted": lambda: smooth(T.round()[::-1], Y),
    "many curves": lambda: smooth(T, MANY),
    "time along the middle axis": lambda: smooth(T, MANY.reshape(40, 2, 3).swapaxes(0, 1), axis=1),
    "missing values": lambda: smooth(T, GAPPY),
    "long table": lambda: smooth(T, Y, group=np.arange(40) % 2),
    "sum of powers": lambda: smooth(T, Y, {"slow": 3, "fast": 1}, lam={"slow": 1, "fast": 2}),
    "covariates": lambda: smooth(T, Y, unpenalized=MANY[:, :1] - Y[:, None]),
    "correlated errors": lambda: smooth(T, Y, noise="ar1"),
    "increasing": lambda: smooth(T, Y + 0.7 * T, 3, lam=0.01, shape="increasing"),
    "convex": lambda: smooth(T, Y, 3, lam=0.01, shape="convex"),
}
PERIODIC = {
    "periodic": lambda: smooth(T, MANY, 3, period=2 * np.pi),
    "many periods": lambda: smooth(T, Y, period=1.7, lam=0.01),
    "periodic B-splines": lambda: smooth(T, MANY, basis=BSplineBasis((-1, 7), 9, periodic=True)),
}
IN_BASIS = {
    "B-splines": lambda: smooth(T, MANY.T, "D^2 + 1", basis=BSplineBasis((0, 6), 12, 5), axis=1),
    "repeated breaks": lambda: smooth(T, Y, basis=BSplineBasis(breaks=[0, 2, 2, 4, 6])),
    "forced": lambda: smooth(T, Y, forcing="cos(t)", lam=1, basis=BSplineBasis((0, 6), 12)),
    "toward the mean": lambda: smooth(T, MANY, forcing="mean", basis=BSplineBasis((0, 6), 12)),
    "Legendre": lambda: smooth(T, MANY, lam=1e-3, basis=PolynomialBasis((0, 6), 20)),
}
ALL = EXACT | PERIODIC | IN_BASIS


@pytest.mark.parametrize("convert", [to_ppoly, to_bspline])
@pytest.mark.parametrize("name", ALL)
def test_values_and_slopes_agree(name, convert):
    fit = ALL[name]()
    converted = convert(fit)
    assert converted(INSIDE).shape == fit(INSIDE).shape
    assert_allclose(converted(INSIDE), fit(INSIDE), atol=1e-9)
    assert_allclose(converted(INSIDE, 1), fit(INSIDE, 1), atol=1e-8)


@pytest.mark.parametrize("name", EXACT)
def test_ppoly_continues_along_the_null_space(name):
    fit = EXACT[name]()
    assert_allclose(to_ppoly(fit)(WIDE), fit(WIDE), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("convert", [to_ppoly, to_bspline])
@pytest.mark.parametrize("name", PERIODIC)
def test_periodic_fits_stay_periodic(name, convert):
    fit = PERIODIC[name]()
    assert_allclose(convert(fit)(WIDE), fit(WIDE), atol=1e-9)


def test_nothing_is_invented_beyond_the_ends():
    assert np.isnan(to_bspline(smooth(T, Y))([-1, 7])).all()
    assert np.isnan(to_ppoly(IN_BASIS["Legendre"]())([-1, 7])).all()


def test_a_cubic_fit_is_scipys_smoothing_spline():
    ours, theirs = to_bspline(smooth(T, Y, lam=0.1)), make_smoothing_spline(T, Y, lam=0.1)
    assert_allclose(ours.t, theirs.t)
    assert_allclose(ours.c, theirs.c, atol=1e-7)


@pytest.mark.parametrize("convert", [to_ppoly, to_bspline])
def test_large_times_keep_their_digits(convert):
    fit = smooth(T + 1.7e9, Y, lam=0.1)
    assert_allclose(convert(fit)(INSIDE + 1.7e9), fit(INSIDE + 1.7e9), atol=1e-9)


@pytest.mark.parametrize("convert", [to_ppoly, to_bspline])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"L": "D^2 + 1"}, r"D\^2 \+ 1 is not a power of D"),
        ({"L": "(1 + t)*D^2"}, "not a power of D"),
        ({"basis": FourierBasis((0, 6), 7)}, "FourierBasis"),
        ({"basis": PolynomialBasis((0, 6), 60), "lam": 1}, "degree 59 is too high"),
        ({"unpenalized": ["sin(t)"]}, "unpenalized functions"),
        ({"forcing": "exp(t)"}, "it has forcing"),
    ],
)
def test_other_fits_are_refused(convert, options, message):
    with pytest.raises(DataError, match=message):
        convert(smooth(T, Y, **options))


def test_an_adaptive_fit_is_refused():
    t = np.linspace(0, 1, 200)
    y = np.exp(-(((t - 0.5) / 0.02) ** 2)) + 0.02 * np.random.default_rng(1).standard_normal(200)
    with pytest.raises(DataError, match="adaptive"):
        to_ppoly(smooth(t, y, adaptive=True))
