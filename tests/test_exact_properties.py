"""What holds for every operator, grid and λ."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from oracle import Kernel, KernelFit, assert_close, assert_same_statistics

from lfda import D, smooth

halves = st.integers(-6, 6).map(lambda k: k / 2)
factors = st.one_of(
    halves.map(lambda rate: (D - rate, [rate])),
    st.tuples(halves, st.integers(1, 4)).map(
        lambda z: ((D - z[0]) ** 2 + z[1] ** 2, [complex(*z), complex(*z).conjugate()])
    ),
)
operators = st.lists(factors, min_size=1, max_size=2).map(
    lambda found: (math.prod(f for f, _ in found), [r for _, roots in found for r in roots])
)
lams = st.floats(-12, 8).map(lambda power: 10.0**power)


@st.composite
def data(draw):
    """Shuffled times with ties, at least 7 of them distinct; values; weights."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    t = np.cumsum(rng.uniform(0.02, 0.3, draw(st.integers(7, 11))))
    t = rng.permutation(np.r_[t, rng.choice(t, draw(st.integers(0, 3)))])
    return t, rng.standard_normal(len(t)), rng.uniform(0.2, 5, len(t))


@given(operators, data(), lams)
def test_the_fit_is_the_kernel_solution(operator, points, lam):
    (L, roots), (t, y, w) = operator, points
    assert_same_statistics(smooth(t, y, L, lam=lam, w=w), KernelFit(t, y, Kernel(roots), lam, w))


@given(operators, data(), st.one_of(lams, st.sampled_from([0, np.inf, "auto", "gcv", "cv"])))
def test_a_null_function_comes_back_unchanged_with_no_penalty(operator, points, lam):
    (L, roots), (t, _, w) = operator, points
    y = sum(np.exp(root * t).real for root in roots)
    fit = smooth(t, y, L, lam=lam, w=w)
    assert_close(fit.fitted, y, 1e-10)
    assert fit.penalty < 1e-12 * (y @ y)


@given(operators, data())
def test_df_falls_from_the_distinct_times_to_the_order(operator, points):
    (L, _), (t, y, w) = operator, points
    df = [smooth(t, y, L, lam=lam, w=w).df for lam in (0, *np.logspace(-16, 8, 7), np.inf)]
    assert (df[0], df[-1]) == (len(set(t)), L.order)
    assert np.diff(df).max() < 1e-9


@given(operators, data(), lams, st.floats(-5, 5))
def test_the_fit_is_linear_in_y(operator, points, lam, factor):
    (L, _), (t, y, w) = operator, points
    first, second, both = (smooth(t, z, L, lam=lam, w=w)(t + 0.01) for z in (y, w, y + factor * w))
    assert_close(both, first + factor * second)


@given(operators, data(), lams)
def test_cv_equals_refitting_without_each_point(operator, points, lam):
    (L, _), (t, y, w) = operator, points
    others = ~np.eye(len(t), dtype=bool)
    left_out = [smooth(t[k], y[k], L, lam=lam, w=w[k])(t[~k][0]) for k in others]
    assert_close(smooth(t, y, L, lam=lam, w=w).cv, np.mean(w * (y - left_out) ** 2), 1e-8)


@given(operators, data(), lams)
def test_reversing_time_and_the_operator_mirrors_the_fit(operator, points, lam):
    (L, _), (t, y, w) = operator, points
    assert_same_statistics(smooth(-t, y, L.adjoint(), lam=lam, w=w), smooth(t, y, L, lam=lam, w=w))
