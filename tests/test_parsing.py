"""Text gives an operator or an OperatorError, and is never run."""

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from lfda import D, Operator, OperatorError, t

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
atoms = st.sampled_from(["D", "t", "w", "pi", "0", "2", "0.5", "1e-3", "lambda", "x'", "x"])
calls = st.sampled_from(["sin", "exp", "log", "sqrt", "abs", "step", "tanh", "-", "eval", ""])
texts = st.recursive(
    atoms,
    lambda inner: st.one_of(
        st.builds("({}){}({})".format, inner, st.sampled_from("++-**/^"), inner),
        st.builds("{}({})".format, calls, inner),
    ),
    max_leaves=6,
)
debris = st.sampled_from([*"()[],.'\"=<&^*_\\\0\n²−٣é ", "**", "e9", " if ", "Piecewise(", ""])


def assert_reads_back_or_is_refused(text):
    try:
        L = Operator(text)
    except OperatorError:
        return
    assert Operator(str(L)) == L


@seeded
@given(texts)
def test_generated_text(text):
    assert_reads_back_or_is_refused(text)


@seeded
@given(texts, st.integers(0, 30), st.integers(0, 2), debris)
def test_mangled_text(text, place, dropped, inserted):
    place %= len(text)
    assert_reads_back_or_is_refused(text[:place] + inserted + text[place + dropped :])


@seeded
@given(st.text(max_size=12))
def test_arbitrary_text(text):
    assert_reads_back_or_is_refused(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("D^3 + (2*pi/365)**2 * D", D**3 + 4 * sp.pi**2 / 365**2 * D),
        ("D*t", t * D + 1),
        ("-D^2", -(D**2)),
        ("2^3^2", Operator(512)),
        ("D² − 0.1·D", D**2 - D / 10),
        ("1.000000001*D", sp.Rational(10**9 + 1, 10**9) * D),
        ("exp(1600 - 0.8*t)*D", sp.exp(1600 - 4 * t / 5) * D),
        ("Piecewise((1, t < 2), (t, True))*D", sp.Piecewise((1, t < 2), (t, True)) * D),
    ],
)
def test_meanings(text, expected):
    assert Operator(text).coefficients == expected.coefficients


@pytest.mark.parametrize("name", ["beta", "gamma", "lambda", "E", "I", "N", "S", "ω", "k_1"])
def test_a_plain_name_is_a_real_parameter(name):
    assert Operator(f"D + {name}").parameters == (sp.Symbol(name, real=True),)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getpid()",
        "D^(10^9)",
        "9^9^9^9",
        "(" * 10_000 + "D" + ")" * 10_000,
        "-" * 5000 + "t",
        "t+" * 30_000 + "t",
        "((t^1000)^1000)^1000",
        "exp(exp(exp(exp(10))))",
        "exp(10^9*log(9))",
        "besselj(10^9, 10^9)",
        "1e999999999",
        "x" + "'" * 1000,
        "",
        "2D",
        "f(t)",
        "1/0",
        "sqrt(-1)",
        "sin(D)",
        "D^0.5",
        "t.real",
    ],
    ids=lambda text: text[:24],
)
def test_refusals(text):
    with pytest.raises(OperatorError):
        Operator(text)


def test_text_is_not_run(tmp_path):
    witness = tmp_path / "witness"
    with pytest.raises(OperatorError):
        Operator(f"open({str(witness)!r}, 'w')")
    assert not witness.exists()
