"""Systems in sympy: reading them, their first-order form, operators and solutions."""

import pickle

import pytest
import sympy as sp

from lfda import D, Operator, OperatorError, System, t

DOSE = "g' = -ka*g; c' = ka*g - ke*c"
g, c, u = (sp.Function(name)(t) for name in "gcu")
ka, ke = sp.symbols("ka ke", positive=True)


@pytest.mark.parametrize(
    "definition",
    [
        "g' = -ka*g\nc' = ka*g - ke*c\n",
        "g′ = −ka·g, c'(t) = ka*g(t) - ke*c;",
        "dg/dt = -ka*g; dc/dt = ka*g - ke*c",
        ["g' = -ka*g", "c' = ka*g - ke*c"],
        [sp.Eq(g.diff(t), -ka * g), sp.Eq(c.diff(t), ka * g - ke * c)],
    ],
)
def test_each_way_of_writing_gives_one_system(definition):
    assert System(definition) == System(DOSE) == pickle.loads(pickle.dumps(System(DOSE)))


def test_names_have_their_roles():
    S = System("m*x'' + b*y' = -k*x + f(t); d^2y/dt^2 = x*y + sin(t)")
    assert (S.states, S.orders, S.inputs) == (("x", "y"), (2, 2), ("f",))
    assert (S.parameters, S.is_linear) == (("b", "k", "m"), False)
    assert System(str(S)) == S
    slopes = {str(x): str(slope) for x, slope in S.first_order().items()}
    assert slopes == {"x": "x'", "x'": "(-b*y' + f - k*x)/m", "y": "y'", "y'": "x*y + sin(t)"}
    assert S.with_inputs(["k"]).inputs == ("f", "k")
    assert S.subs({"m": 2, "f": "t^2"}).parameters == ("b", "k")


def test_each_state_has_its_operator():
    assert System(DOSE).operator("c") == Operator("(D + ka)*(D + ke)")
    assert System(DOSE).operator("g") == Operator("D + ka")
    assert System("x' = v + u(t); v' = -4*x").operator("v") == D**2 + 4
    assert System("x' = v/t; v' = x/t").operator("x") == Operator("D^2 + 1/t*D - 1/t^2")


@pytest.mark.parametrize(
    "text", [DOSE, "x' = -x; y' = -y; z' = x", "x'' = y - x; y'' = x - y", "x' = v/t; v' = x/t"]
)
def test_solutions_solve_the_equations_and_are_independent(text):
    S, found = System(text), System(text).null_space()
    symbols = {one.name: one for one in sp.Tuple(*S.residuals).free_symbols}
    for one in found:
        values = {
            x: one[x.name.rstrip("'")].diff(t, x.name.count("'"))
            for x in symbols.values()
            if x.name.rstrip("'") in one
        }
        assert all(sp.simplify(residual.xreplace(values)) == 0 for residual in S.residuals)
    entries = [
        [one[x.name.rstrip("'")].diff(t, x.name.count("'")) for x in S.entries] for one in found
    ]
    assert sp.simplify(sp.Matrix(entries).det()) != 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x' = y'", "one equation for each state"),
        ("x' = -N*x; N = 3", "plain definition"),
        ("x'' = y'; x' = y", "no highest derivative"),
        ("x'^2 = x", "linear in the highest"),
        ("x' = __import__('os')", "no meaning"),
        ("x' = u(2*t)", "unknown function"),
        ("x' = D*x", "D cannot"),
        (3, "text, or a list"),
        ("; ".join(f"x{j}' = 1" for j in range(17)), "add up to 16"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(OperatorError, match=message):
        System(text)


@pytest.mark.parametrize("text", [DOSE, "x' = r*x*(1 - x)", "x' = u(t)", "x' = y'"])
def test_an_operator_names_the_system(text):
    with pytest.raises(OperatorError, match="System"):
        Operator(text)


def test_a_nonlinear_system_has_no_operator():
    with pytest.raises(OperatorError, match="only a linear"):
        System("x' = x^2").operator("x")
