"""The algebra of operators, and what can be asked of one."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import lfda
from lfda import D, Operator, OperatorError, t

w, s, x = sp.Symbol("w"), sp.Symbol("s", real=True), sp.Function("x")
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=20)
shapes = st.sampled_from([1, 1, t, t**2, 1 / t, w, sp.pi, sp.sin(t), sp.exp(-t / 5), t + w])
sizes = st.sampled_from([0, 1, -1, 3, 0.1, -2.5e-7, sp.Rational(2, 3)])
coefficients = st.builds(lambda size, shape: size * shape, sizes, shapes)
operators = st.lists(coefficients, min_size=1, max_size=3).map(Operator)


def applied(L, function):
    return sum(beta * sp.diff(function, t, k) for k, beta in enumerate(L.coefficients))


def product(factors):
    result = Operator(1)
    for factor in factors:
        result *= factor
    return result


@seeded
@given(operators, operators)
def test_products_compose(L, M):
    assert sp.expand(applied(L * M, x(t)) - applied(L, applied(M, x(t)))) == 0


@settings(seeded, max_examples=8)
@given(operators, operators)
def test_calling_a_product_calls_each_in_turn(L, M):
    f = t**3 + sp.exp(t)
    assert sp.expand((L * M)(f) - L(M(f))).evalf(30, subs={t: 1.25, w: 0.5}, chop=1e-25) == 0


@seeded
@given(operators, operators)
def test_the_adjoint_reverses_products(L, M):
    assert (L * M).adjoint() == M.adjoint() * L.adjoint()
    assert L.adjoint().adjoint() == L


def test_the_adjoint_moves_across_an_integral():
    L, f, g = t * D**3 + t**2 * D + 1, t**3 * (1 - t) ** 3, t + t**4
    assert sp.integrate(sp.expand(L(f) * g - f * L.adjoint()(g)), (t, 0, 1)) == 0


@settings(seeded, max_examples=50)
@given(operators)
def test_text_and_pickles_read_back(L):
    for copy in (Operator(str(L)), pickle.loads(pickle.dumps(L))):
        assert copy == L
        assert hash(copy) == hash(L)


@pytest.mark.parametrize(
    "definition",
    [
        "D^3 + w^2*D",
        "x''' + w^2*x' = 0",
        "y'''(t) = -w**2*y'(t)",
        [0, w**2, 0, 1],
        (0, "w^2", 0, 1, 0),
        x(t).diff(t, 3) + w**2 * x(t).diff(t),
        sp.Eq(x(sp.Symbol("t")).diff(sp.Symbol("t"), 3), -(w**2) * x(sp.Symbol("t")).diff()),
        D * (D**2 + sp.Symbol("w", positive=True) ** 2),
    ],
    ids=str,
)
def test_every_way_to_state_an_operator(definition):
    assert {Operator(definition)} == {D**3 + w**2 * D}


def test_numbers_of_every_kind_are_exact_decimals():
    L = np.float32(0.1) * D ** np.int64(2) + np.float64(0.3) * D + Fraction(1, 3)
    assert L.coefficients == (sp.Rational(1, 3), sp.Rational(3, 10), sp.Rational(1, 10))
    assert Operator(np.array([1, 0.1])) == Operator("0.1*D + 1")


def test_equality_is_of_values():
    assert D * t == t * D + 1
    assert {Operator("(sin(t)^2 + cos(t)^2)*D")} == {D}
    assert Operator("(sin(t)^2 + cos(t)^2 + 1e-60)*D") != D
    assert Operator("D + tanh(t + 1000)") != D + 1
    assert float("nan") != D
    assert {Operator(2)} == {2}


def test_operators_are_immutable():
    with pytest.raises(AttributeError):
        D.coefficients = (1,)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: Operator("x'' + x*x' = 0"), r"x\*x'"),
        (lambda: Operator(x(t).diff(t) + sp.sin(x(t))), r"sin\(x\)"),
        (lambda: Operator("x'' + x = sin(t)"), "right-hand side"),
        (lambda: Operator(sp.Eq(x(t).diff(t), 1)), "right-hand side"),
        (lambda: Operator(sp.Symbol("D") ** 2), "named D"),
        (lambda: Operator([]), "coefficient"),
        (lambda: D * 1j, "not real"),
        (lambda: D * np.nan, "not finite"),
        (lambda: D / t, "ambiguous"),
        (lambda: D**-1, "whole number"),
        (lambda: D**33, "at most 32"),
        (lambda: (D + w).subs(v=1), "no parameter v"),
        (lambda: (D + t).gain(1, 1), "constant"),
        (lambda: D.gain("a", 1), "numbers"),
        (lambda: lfda.harmonic(-1), "positive"),
    ],
)
def test_refusals_name_the_cause(build, words):
    with pytest.raises(OperatorError, match=words):
        build()


def test_substitution_goes_by_name_and_rechecks_the_null_space():
    L = lfda.annihilator([1, t, "exp(g*t)"])
    assert L.subs({sp.Symbol("g", positive=True): 0.5}) == D**3 - D**2 / 2
    assert L.subs(g=0).null_space() == [1, t, t**2]


def test_a_symbol_known_to_be_negative_gives_a_real_null_space():
    k = sp.Symbol("k", negative=True)
    assert set((D**2 + k).null_space()) == {sp.exp(sign * sp.sqrt(-k) * t) for sign in (1, -1)}


def test_no_closed_form_points_to_the_numeric_one():
    with pytest.raises(OperatorError, match="fundamental"):
        Operator("D^3 + exp(sin(t))").null_space()


@pytest.mark.parametrize(
    ("L", "functions"),
    [
        (lfda.polynomial(2), "1, t, t^2"),
        (lfda.harmonic("2*pi", 2), "1, sin(t), cos(t), sin(2*t), cos(2*t)"),
        (lfda.trend_and_cycle("P"), "1, t, sin(2*pi*t/P), cos(2*pi*t/P)"),
        (lfda.damped_oscillation(2, 0.1), "exp(-t/10)*sin(pi*t), exp(-t/10)*cos(pi*t)"),
        (lfda.exponential_approach("r"), "1, exp(-r*t)"),
        (lfda.power_law("a"), "1, t^a"),
        (lfda.power_law(0), "1, log(t)"),
        (lfda.logistic(0.8, 2000), "1, 1/(1 + exp(1600 - 0.8*t))"),
        (lfda.gompertz(0.3, 2000), "1, exp(-exp(600 - 0.3*t))"),
    ],
    ids=str,
)
def test_named_operators_keep_what_they_promise(L, functions):
    for report in (L.verify(functions), L.verify(L.null_space())):
        assert report.complete
        assert report.proof == "symbolic"


@pytest.mark.parametrize(
    ("text", "function"),
    [
        *(("D^2 + 1", f"sin((1 + 1e-{digits})*t)") for digits in (9, 30, 60, 200)),
        ("D", "t*(sin(t)^2 + cos(t)^2 - 1 + 1e-60)"),
        ("D", "tanh(t + 1000)"),
        ("D", "exp(-(t - 500)^2)"),
        ("D^2", "abs(t)"),
        ("D^2", "step(t - 1e5)"),
    ],
)
def test_near_misses_are_not_verified(text, function):
    report = Operator(text).verify([function])
    assert not report
    assert not report.complete


def test_verification_tells_part_of_the_null_space_from_all():
    assert (D**2).verify([1, 2])
    assert not (D**2).verify([1, 2]).complete
    assert (D**2).verify([1, t, 2 * t]).complete
    assert "L[t^2] = 2" in str((D**2).verify([t**2]))


def test_a_numeric_check_is_not_called_a_proof():
    report = D.verify(["t*(atan(1/2) + atan(1/3) - pi/4)"])
    assert report
    assert report.proof == "numeric"


@pytest.mark.parametrize(
    ("text", "domain", "places"),
    [
        ("t*D^2 + D", (-1, 1), [0]),
        ("sin(t)^2*D + 1", (0, 7), [0, np.pi, 2 * np.pi]),
        ("(1 + cos(t))*D + 1", (0, 10), [np.pi, 3 * np.pi]),
        ("D + tan(t)", (0, 5), [np.pi / 2, 3 * np.pi / 2]),
        ("sin(100*t)*D + 1", (0.01, 1), np.pi / 100 * np.arange(1, 32)),
        ("(t - 1)*(t - 1.00001)*D + 1", (0, 10), [1, 1.00001]),
        ("(t - 2000.1)^3*D + 1", (1990, 2010), [2000.1]),
        ("(t - pi)^4*D + 1", (0, 5), [np.pi]),
        ("D + 1/(exp(t) - 2)", (0, 1000), [np.log(2)]),
        ("D + 1/log(t)", (1e-3, 1e6), [1]),
        ("D + log(t)", (0, 2), [0]),
        ("(exp(t) - 1 - t - t^2/2 - t^3/6 - t^4/24 - t^5/120)*D + 1", (-1, 1.3), [0]),
        ("D + 1/(exp(-log(2)*(t - 500.3)^2*100) - 0.5)", (0, 1e4), [500.2, 500.4]),
        ("(t^2 + 1e-20)*D + 1", (-1, 2), []),
        ("(1.000001 + sin(300*t))*D + 1", (0, "30*pi"), []),
        ("D + sin(t)/t", (-1, 2), []),
        ("exp(-t^2)*D + 1", (-50, 50), []),
    ],
)
def test_singularities(text, domain, places):
    assert Operator(text).singularities(domain) == pytest.approx(list(places), abs=1e-10)


@pytest.mark.parametrize(
    ("text", "orders"),
    [
        ("3*D^4 + D^2", [0, 1, 1, 2]),
        ("D^2 - 2", [1, 1]),
        ("D^4 + 1", [2, 2]),
        ("D^3 + w^2*D", [1, 2]),
        ("D^2 + 1/t*D", [1, 1]),
        ("t^2*D^2 + t*D + 4", [0, 2]),
    ],
)
def test_factors_multiply_back(text, orders):
    factors = Operator(text).factor()
    assert [factor.order for factor in factors] == orders
    assert product(factors) == Operator(str(factors)) == Operator(text)


@pytest.mark.parametrize(
    "text", ["2*D^2", "D^3 + w^2*D", "(D + 1)^2 + 4", "t*D^2 + D", "D + 2*t", "D^4 + 1"]
)
def test_greens_function_is_the_response_to_an_impulse(text):
    L = Operator(text)
    response = L.green().args[0].expr
    assert sp.simplify(applied(L, response)) == 0
    start = [sp.simplify(response.diff(t, k).subs(s, t)) for k in range(L.order)]
    assert start == [0] * (L.order - 1) + [1 / L.coefficients[-1]]
    assert L.green().subs({t: 1, s: 2}) == 0


@pytest.mark.parametrize(
    ("text", "origin"),
    [("D^2", 0), ("2*D^3 + 8*D", 1), ("D^2 + D", 2000), ("(D + 0.1)^2 + 4", 0), ("D^2 + 1/t*D", 1)],
)
def test_a_smooth_built_on_the_kernel_is_the_exact_fit(text, origin):
    L, lam, rng = Operator(text), 0.05, np.random.default_rng(1)
    times, y = origin + np.sort(rng.uniform(0, 3, 15)), rng.normal(size=15)
    K = sp.lambdify((t, s), L.kernel(origin))(*np.meshgrid(times, times))
    T = np.array([[f.subs(t, at) / f.subs(t, origin + 2) for f in L.null_space()] for at in times])
    T = T.astype(float)
    system = np.block([[K + lam * np.eye(15), T], [T.T, np.zeros((L.order, L.order))]])
    weights = np.linalg.solve(system, np.append(y, np.zeros(L.order)))[:15]
    np.testing.assert_allclose(lfda.smooth(times, y, L, lam=lam).fitted, y - lam * weights, 0, 1e-9)


def test_the_harmonic_kernel_is_short():
    assert len(lfda.harmonic("2*pi").kernel().args[0].expr.args) == 6


def test_the_gain_is_what_a_smoother_lets_through():
    L, times = D**3 + D, np.arange(400) * 2 * np.pi / 400
    for omega in (1, 2, 3):
        wave = np.sin(omega * times)
        fitted = lfda.smooth(times, wave, L, lam=0.7, period=2 * np.pi).fitted
        np.testing.assert_allclose(fitted, L.gain(omega, 0.7, 400 / (2 * np.pi)) * wave, 0, 1e-9)
    np.testing.assert_array_equal(L.gain([1, 2], np.inf), [1, 0])


def test_printing():
    assert sp.latex(Operator("D^2 + 0.1/t*D")) == r"D^{2} + \frac{0.1}{t} D"
    assert f"{D**2 + 0.123456789:.3}" == "D^2 + 0.123"


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("a", "abs(a)"),
        ("a", "sqrt(a^2)"),
        ("abs(a - 5)", "5 - a"),
        ("abs(a*b)", "a*b"),
        ("abs(a - 2000)", "2000 - a"),
    ],
)
def test_parameters_may_have_any_sign_and_size(left, right):
    assert Operator(f"D - ({left})") != Operator(f"D - ({right})")
    assert not Operator(f"D - ({left})").verify([f"exp(({right})*t)"])


def test_identities_hold_wherever_both_sides_are_real():
    assert Operator("D - log(a*b)") == Operator("D - log(a) - log(b)")
    assert Operator("D^2 - a^2").verify(["exp(abs(a)*t)"])
    size = sp.Symbol("a", positive=True)
    assert lfda.D - sp.sqrt(size**2 + 2 * size + 1) == lfda.D - size - 1


@pytest.mark.parametrize(
    ("definition", "text"),
    [
        ("harmonic(365)", "D^3 + (2*pi/365)^2*D"),
        ("harmonic(P)", "D^3 + (2*pi/P)^2*D"),
        ("seasonal(7)*seasonal(365.25)", "(D^2 + (2*pi/365.25)^2)*(D^2 + (2*pi/7)^2)"),
        ("harmonic(1, 2)", "D*(D^2 + (2*pi)^2)*(D^2 + (4*pi)^2)"),
        ("D^4 + 0.650213^2*D^2", "D^4 + 0.650213^2*D^2"),
        ("D^2 - 1.23456789e-9^2", "D^2 - 1.23456789e-9^2"),
        ("(D + 1.77741)*(D + 0.0539512)", "(D + 0.0539512)*(D + 1.77741)"),
        ("damped_oscillation(7, 0.1)", "D^2 + 0.2*D + 0.01 + (2*pi/7)^2"),
        ("D + step(t - 1898.5)", "D + step(t - 1898.5)"),
    ],
)
def test_operators_print_short_and_read_back(definition, text):
    assert str(Operator(definition)) == text
    assert Operator(text) == Operator(definition)
