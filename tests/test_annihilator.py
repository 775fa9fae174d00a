"""From target functions to their operator, or to a refusal that names the cause."""

import json
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import lfda
from lfda import D, Operator, annihilator, t

CASES = json.loads((Path(__file__).parent / "reference" / "targets.json").read_text())
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=15)
fractions = st.fractions(-3, 3, max_denominator=4).map(sp.Rational)
factors = st.one_of(
    fractions.map(lambda rate: D - rate),
    st.tuples(fractions, fractions).map(lambda pair: D**2 + pair[0] * D + pair[1]),
)


def reference(text):
    return sp.sympify(text, locals={"t": t}, rational=True)


def cases(outcome):
    return [pytest.param(case, id=case["name"]) for case in CASES if case["expect"] == outcome]


def assert_coefficients(L, expected, domain):
    assert len(L.coefficients) == len(expected)
    for beta, text in zip(L.coefficients, expected, strict=True):
        for share in ("0.137", "0.611", "0.983"):
            at = sp.Rational(domain[0]) + sp.Rational(share) * sp.Rational(domain[1] - domain[0])
            found, wanted = (f.subs(t, at).evalf(40) for f in (beta, reference(text)))
            assert abs(found - wanted) <= 1e-30 * abs(wanted)


@pytest.mark.parametrize("case", cases("operator"))
def test_reference_operators(case):
    L = annihilator(case["targets"], case["domain"])
    assert_coefficients(L, case["coefficients"], case["domain"])
    assert Operator(str(L)) == L
    assert L.singularities(case["domain"]) == []


@pytest.mark.parametrize("case", cases("dependent"))
def test_reference_dependent_sets(case):
    with pytest.raises(lfda.DependentTargetsError, match=" = "):
        annihilator(case["targets"], case["domain"])


@pytest.mark.parametrize("case", cases("singular"))
def test_reference_singular_sets(case):
    with pytest.raises(lfda.SingularOperatorError) as refusal:
        annihilator(case["targets"], case["domain"])
    assert refusal.value.at == pytest.approx(case["singular_at"], abs=1e-10)


@pytest.mark.parametrize(
    ("targets", "domain", "text"),
    [
        ("1, t, exp(g*t)", None, "D^3 - g*D^2"),
        ("t^a, t^b", None, "D^2 - ((a + b - 1)/t)*D + a*b/t^2"),
        ("1, 1/(1 + exp(-0.8*(t - 2000)))", (1990, 2010), "D^2 + 0.8*tanh(0.4*t - 800)*D"),
        ("1, exp(-exp(2000 - t))", None, "D^2 + (1 - exp(2000 - t))*D"),
        ("1, tanh(t)", (-500, 500), "D^2 + 2*tanh(t)*D"),
        ("1, tanh(t)", (100, 200), "D^2 + 2*tanh(t)*D"),
        ("1, exp(-exp(-t))", (-300, 10), "D^2 + (1 - exp(-t))*D"),
        ("1, erf(t)", (20, 30), "D^2 + 2*t*D"),
        ("1, log(t)", (1e-12, 1e12), "D^2 + (1/t)*D"),
        ("1, log(t - 1990)", None, "D^2 + (1/(t - 1990))*D"),
        ("1, exp(-1e20*t)", None, "D^2 + 100000000000000000000*D"),
        ("1, t, t^2, exp(-1e-30*t)", (0, 1), "D^4 + 1e-30*D^3"),
        ("1, exp(1e-80*t)", (0, 1), "D^2 - 1e-80*D"),
        ("besselj(1/3, 3*t), besselj(-1/3, 3*t)", (1, 9), "D^2 + (1/t)*D + 9 - 1/(9*t^2)"),
        ("airyai(t), airybi(t)", (-10, 10), "D^2 - t"),
        ("sin(t)/t, cos(t)/t", (1, 100), "D^2 + (2/t)*D + 1"),
        ("1, abs(t)", (1, 2), "D^2"),
    ],
)
def test_operators_read_as_a_person_would_write_them(targets, domain, text):
    assert str(annihilator(targets, domain)) == text


def test_a_logistic_far_from_zero_is_kept_by_a_smooth():
    years = np.linspace(1990, 2010, 30)
    y = 2 + 5 / (1 + np.exp(-0.8 * (years - 2000)))
    L = annihilator([1, "1/(1 + exp(-0.8*(t - 2000)))"])
    np.testing.assert_allclose(lfda.smooth(years, y, L, lam=1e6).fitted, y, atol=1e-9)


@pytest.mark.parametrize(
    ("targets", "domain", "at", "words"),
    [
        ("1, cos(t)", (1, 5), np.pi, r"add sin\(t\)"),
        ("1, t - sin(t)", (1, 7), 2 * np.pi, "Wronskian"),
        ("1, t - sin(t)", (1, 2 * np.pi), 2 * np.pi, "Wronskian"),
        ("1, t^2", (0, 1), 0, "add t "),
        ("1, (t - 2000.3)^3", (1990, 2010), 2000.3, "Wronskian"),
        ("1, cos(1000*t)", (0.001, 1), np.pi / 1000, "Wronskian"),
        ("1, tan(t)", (0, 2), np.pi / 2, "blows up"),
        ("1, abs(t - 0.3)", (0, 1), 0.3, "kink"),
        ("1, log(t)", (-2, -1), -2, "real"),
    ],
)
def test_singular_sets_are_refused_with_the_place(targets, domain, at, words):
    with pytest.raises(lfda.SingularOperatorError, match=words) as refusal:
        annihilator(targets, domain)
    assert refusal.value.at == pytest.approx(at, abs=1e-9)


def test_without_a_domain_the_check_waits_for_data_or_a_basis():
    L, times = annihilator([1, "cos(t)"]), np.linspace(1, 5, 20)
    with pytest.raises(lfda.SingularOperatorError, match=r"3\.14159"):
        lfda.smooth(times, times**2, L, lam=1)
    with pytest.raises(lfda.SingularOperatorError, match=r"3\.14159"):
        lfda.penalty_matrix(L, lfda.BSplineBasis((1, 5), 8))


@pytest.mark.parametrize(
    ("targets", "relation"),
    [
        ("1, tanh(t/2), 1/(1 + exp(-t))", r"= tanh\(t/2\)/2 \+ 1/2"),
        ("1, atan(t - 20), atan(1/(t - 20))", "between their steps"),
        ("1, t, 2*t", r"2\*t is a combination of 1, t"),
        ("1, t, a*t + b", r"a\*t \+ b = c1 \+ c2\*t"),
        ("sin(t), cos(t), sin(t + pi/4)", r"0\.70710678\*sin"),
    ],
)
def test_dependent_sets_are_refused_with_the_relation(targets, relation):
    with pytest.raises(lfda.DependentTargetsError, match=relation):
        annihilator(targets)


@pytest.mark.parametrize(
    "targets", [[], [None], ["D"], [sp.exp(sp.I * t)], [1, sp.floor(t)], [np.sin], [t] * 40]
)
def test_what_is_no_target_set_is_refused(targets):
    with pytest.raises(lfda.OperatorError):
        annihilator(targets, (0, 3))


@seeded
@given(st.lists(factors, min_size=1, max_size=3), fractions.filter(bool))
def test_the_null_space_leads_back_to_the_operator(parts, scale):
    L = Operator(scale)
    for part in parts:
        L *= part
    assert annihilator(L.null_space()) == L.monic()


@pytest.mark.parametrize(
    "text",
    [
        "D^3 - 3*D + 1",
        "D^3 + D + 1",
        "D^3 - pi*D + 1",
        "D^3 + pi*D + 1",
        "D^4 + w^4",
        "(D + 0.1)^2*(D^2 + 2*z*w*D + w^2)",
        "t^2*D^2 + t*D + 4",
        "t^2*D^2 - t*D + 1",
        "(t + 1)*D^2 + t*D - 1",
        "(1 - t^2)*D^2 - 2*t*D + 2",
        "(D + 1)*(D + 2*t)",
        "D^2 + tanh(t/2)*D",
        "D^2 + 2/t*D + 1",
        "D^2 + t",
    ],
)
def test_harder_null_spaces_lead_back_too(text):
    L = Operator(text)
    assert annihilator(L.null_space()) == L.monic()


@seeded
@given(
    st.sampled_from(["1, t, exp(-t)", "t, exp(-t)", "1, log(t)", "sin(t^2), cos(t^2)"]),
    st.lists(fractions, min_size=3, max_size=3),
)
def test_the_penalty_is_zero_exactly_on_the_span(targets, weights):
    L = annihilator(targets, (1, 2))
    inside = sum(w * reference(f) for w, f in zip(weights, targets.split(","), strict=False))
    assert lfda.penalty(L, inside, (1, 2)) == 0
    assert lfda.penalty(L, inside + t**3 / 10**12, (1, 2)).evalf(30) > 0
