"""Terms with a period, forcing, shape or adaptive weight of their own."""

import pickle

import numpy as np
import pytest
import scipy
from oracle import (
    DenseFit,
    Kernel,
    KernelFit,
    ar1_weights,
    assert_close,
    assert_same_statistics,
    fine_splines,
    gauss,
    sample,
)

import lfda
from lfda import DataError, Term, smooth

T, Y = sample(18)
Y = Y + np.cos(20 * T)
AT, GRID = np.array([0.04, 0.33, 0.71, 0.98]), np.linspace(0, 1, 2001)
CUBIC, CYCLE = Kernel([0, 0]), Kernel([20j, -20j])


def test_a_term_alone_is_the_operator_with_its_options():
    options = {"period": 1.1, "forcing": "sin(t)", "shape": "nonnegative", "adaptive": True}
    assert_same_statistics(smooth(T, Y, Term(3, **options)), smooth(T, Y, 3, **options))
    assert repr(Term("x'' = t", period=2)) == "Term(D^2, period=2.0, forcing=t)"
    assert pickle.loads(pickle.dumps(Term(2, period=1))) == Term("D^2", period=1.0)


@pytest.mark.parametrize("lams", [(1e-2, 1e-5), (np.inf, 1e-6), (1e-4, np.inf)])
@pytest.mark.parametrize(
    ("terms", "kernels", "tolerance"),
    [
        ([2, Term(2, period=0.3)], [CUBIC, Kernel([0, 0], period=0.3)], 1e-8),
        ([Term(2, period=0.3), 2], [Kernel([0, 0], period=0.3), CUBIC], 1e-8),
        (
            [Term(2, period=0.7), Term(1, period=0.3)],
            [Kernel([0, 0], period=0.7), Kernel([0], period=0.3)],
            1e-8,
        ),
        (
            [2, Term(lfda.harmonic(0.25), period=0.25)],
            [CUBIC, Kernel([0, 8j * np.pi, -8j * np.pi], period=0.25)],
            1e-6,
        ),
    ],
    ids=["second", "first", "two periods", "harmonic"],
)
def test_a_periodic_term_in_a_sum_matches_the_oracle(terms, kernels, tolerance, lams):
    named, w, at = dict(zip("ab", terms, strict=True)), np.linspace(1, 2, 18), np.r_[AT, 1.4]
    fit = smooth(T, Y, named, lam=dict(zip("ab", lams, strict=True)), w=w)
    oracle = KernelFit(T, Y, kernels, lams, w)
    for name in ("fitted", "leverage", "df", "cv"):
        assert_close(getattr(fit, name), getattr(oracle, name), tolerance)
    assert_close(fit(at), oracle(at), tolerance)
    for j, name in enumerate("ab"):
        assert fit.penalty[name] == pytest.approx(oracle.term_penalty(j), 100 * tolerance, 1e-12)
        change = fit.components[name](at) - oracle(at, 0, j)
        assert np.ptp(change) < 10 * tolerance
    assert fit.components["b"](T).mean() == pytest.approx(0, abs=1e-9)
    # Between its breaks a periodic term has no path of its own to be unsure of.
    assert_close(
        fit.band(T).se, oracle.sigma * np.sqrt(np.diag(oracle.posterior(T))), 10 * tolerance
    )


def test_the_lambdas_of_a_periodic_term_maximise_the_restricted_likelihood():
    t = np.arange(48) / 8
    y = np.sin(t) + np.abs(t % 1 - 0.5) + np.random.default_rng(0).normal(0, 0.05, 48)
    lags, Z = t[:, None] - t, scipy.linalg.null_space(np.vander(t, 2).T)
    waves = 2 * np.pi * np.arange(1, 400)
    kernels = np.abs(lags) ** 3 / 12, 2 * np.cos(lags[..., None] * waves) @ waves**-4

    def reml(logs):
        V = Z.T @ (np.eye(48) + np.tensordot(np.exp(-logs), kernels, 1)) @ Z
        return 46 * np.log(y @ Z @ np.linalg.solve(V, Z.T @ y)) + np.linalg.slogdet(V)[1]

    fit = smooth(t, y, {"trend": 2, "season": Term(2, period=1)}, lam="reml")
    found = np.log(list(fit.lam.values()))
    assert reml(found) < scipy.optimize.minimize(reml, found + 1, method="Nelder-Mead").fun + 0.01


def test_carbon_dioxide_is_a_rising_trend_and_a_season_that_repeats():
    data = lfda.datasets.load("mauna_loa_co2")
    terms = {"trend": Term(2, shape="increasing"), "season": Term(2, period=1)}
    fit = pickle.loads(pickle.dumps(smooth(data.t, data.y, terms)))
    trend, season = fit.components.values()
    assert trend(np.linspace(data.t[0], data.t[-1], 9999), 1).min() > -1e-7
    assert_close(season(data.t + 7), season(data.t), 1e-7)
    assert abs(season(data.t).mean()) < 1e-7
    assert 5.5 < np.ptp(season(data.t)) < 7
    assert fit.sigma * np.sqrt(1 - fit.correlation**2) < 0.35  # what each month adds


class _TwoTerms:
    """Dense splines for each of two terms, side by side."""

    def __init__(self, lams, betas, u=None):
        self.breaks = np.r_[T, (T[1:] + T[:-1]) / 2]
        self.own = fine_splines(self.breaks, 2, 7)
        self.size = self.own.c.shape[1]
        fits = [DenseFit(T, Y, self.own, self.breaks, beta, 1, u=u) for beta in betas]
        rough = scipy.linalg.block_diag(
            *(np.sqrt(lam) * f.rough for lam, f in zip(lams, fits, strict=True))
        )
        self.rows = np.vstack([rough, self.design(T, 0)])
        self.sides = np.r_[0 * fits[0].target, np.sqrt(lams[1]) * fits[1].target, Y]

    def design(self, at, nu, term=None):
        return np.hstack([self.own(at, nu) * (term in (None, j)) for j in range(2)])

    def fitted(self, bounds=()):
        """Under rows G with G·c ≥ 0, by the dual of the quadratic programme."""
        Q, R = np.linalg.qr(self.rows)
        free = Q.T @ self.sides
        if bounds:
            G = np.linalg.solve(R.T, np.vstack(bounds).T)
            G /= np.linalg.norm(G, axis=0)
            free = free + G @ scipy.optimize.nnls(G, -free, maxiter=10**5)[0]
        return self.design(T, 0) @ np.linalg.solve(R, free)


LAMS = {"trend": 1e-4, "cycle": 1e-4}
BETAS = [[0, 0, 1], [400, 0, 1]]


def test_a_term_has_its_own_forcing():
    fit = smooth(T, Y, {"trend": 2, "cycle": "x'' + 400*x = 300*exp(t)"}, lam=LAMS)
    dense = _TwoTerms(list(LAMS.values()), BETAS, lambda t: 300 * np.exp(t))
    assert_close(fit.fitted, dense.fitted(), 1e-6)
    nodes, weights = gauss(T)
    cycle = fit.components["cycle"]
    image = cycle(nodes, 2) + 400 * cycle(nodes) - 300 * np.exp(nodes)
    assert_close(fit.penalty["cycle"], weights @ image**2, 1e-6)


@pytest.mark.parametrize(
    ("trend", "cycle", "whole"),
    [("increasing", None, None), (None, None, "nonnegative"), ("convex", "nonnegative", None)],
)
def test_shapes_in_a_sum_solve_the_quadratic_programme(trend, cycle, whole):
    terms = {"trend": Term(2, shape=trend), "cycle": Term("D^2 + 400", shape=cycle)}
    fit, dense = smooth(T, Y, terms, lam=LAMS, shape=whole), _TwoTerms(list(LAMS.values()), BETAS)
    bounds = []
    for term, shape in ((0, trend), (1, cycle), (None, whole)):
        if shape:
            nu = ["nonnegative", "increasing", "convex"].index(shape)
            curve = fit if term is None else list(fit.components.values())[term]
            assert curve(GRID, nu).min() > -1e-7
            bounds.append(dense.design(GRID[::2], nu, term))
    assert np.abs(dense.fitted(bounds) - dense.fitted()).max() > 0.1
    assert np.abs(fit.fitted - dense.fitted(bounds)).max() < 5e-3


def test_a_shape_under_a_full_matrix_solves_the_quadratic_programme():
    W, breaks = ar1_weights(T, 0.4), np.r_[T, (T[1:] + T[:-1]) / 2]
    fit = smooth(T, Y, w=W, lam=1e-4, shape="decreasing")
    oracle = DenseFit(T, Y, fine_splines(breaks, 2, 7), breaks, [0, 0, 1], 1e-4, W)
    oracle.constrain(GRID, 1, -1)
    assert np.abs(fit.fitted - oracle(T)).max() < 3e-3


def test_a_term_with_a_shape_keeps_what_it_shares():
    t = np.linspace(0, 1, 120)
    y = 2 + t + np.exp(-(((t - 0.5) / 0.04) ** 2)) + np.random.default_rng(0).normal(0, 0.03, 120)
    fit = smooth(
        t, y, {"base": 2, "peak": Term(1, shape="nonnegative")}, lam={"base": 9, "peak": 1e-3}
    )
    assert fit.components["peak"](GRID).min() > -1e-7
    assert np.ptp(fit.components["peak"](GRID)) > 0.8


def test_only_the_adaptive_term_gets_a_weight():
    t = np.linspace(0, 1, 150)
    peak = 3 * np.exp(-(((t - 0.5) / 0.02) ** 2))
    y = peak + np.sin(40 * t) + np.random.default_rng(0).normal(0, 0.1, 150)
    fit = smooth(t, y, {"cycle": "D^2 + 1600", "peak": Term(2, adaptive=True)})
    plain = smooth(t, y, {"cycle": "D^2 + 1600", "peak": 2})
    assert 10 * fit.penalty_weight(0.5) < fit.penalty_weight([0.1, 0.9], "peak").min()
    assert (fit.penalty_weight(AT, "cycle") == 1).all()
    errors = [np.std(one.fitted - peak - np.sin(40 * t)) for one in (fit, plain)]
    assert errors[0] < 0.8 * errors[1]


def test_the_lambdas_of_a_sum_can_be_given_back_for_each_curve():
    t, y = sample(40, 3)
    terms = {"a": 2, "b": "D^2 + 400"}
    fit = smooth(t, y + np.cos(20 * t + t**2)[:, None], terms)
    assert_close(
        smooth(t, y + np.cos(20 * t + t**2)[:, None], terms, lam=fit.lam).fitted, fit.fitted, 1e-6
    )


def test_a_python_function_can_force_an_operator_with_a_parameter():
    t = np.linspace(0, 10, 60)
    y = -2 * np.expm1(-0.5 * np.maximum(t - 3, 0)) + np.random.default_rng(0).normal(0, 0.03, 60)
    fits = [
        smooth(t, y, "D + k", forcing=u, lam=np.inf)
        for u in (lambda s: 1.0 * (s > 3), "step(t - 3)")
    ]
    assert fits[0].parameters["k"] == pytest.approx(fits[1].parameters["k"], 1e-5)
    assert fits[0].parameters["k"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("operators", "shared"),
    [
        (["D^2", "D^3 + 400*D"], 1),
        (["D^3", "D^2*(D^2 + (2*pi/365)^2)*(D^2 + (2*pi)^2)"], 2),
        (["(D + 1)^2", "(D + 1)^3*(D - 2)"], 2),
        (["D^2 + 400", "D^2 + 400.1"], 0),
        (["D + 300", "D + 600"], 0),
        (["D^2", "D^2 - 1/(1 + t)*D"], 1),
        (["D^2 + t*D", "D*(D^2 + t*D)"], 2),
        (["D", "D^2 + 400", "D^2*(D^2 + 400)"], 3),
    ],
    ids=str,
)
def test_the_overlap_of_null_spaces_is_found_in_numbers(operators, shared):
    numeric = [lfda.Operator(text).numeric() for text in operators]
    for domain in ((0, 1), (3, 9)):
        assert sum(lfda.model.overlap.shared_counts(numeric, domain)) == shared


@pytest.mark.parametrize(
    ("call", "option"),
    [
        (lambda: smooth(T, Y, Term(2, period=1), period=2), "period"),
        (lambda: smooth(T, Y, {"a": 2, "b": Term(2, basis=lfda.BSplineBasis((0, 1), 9))}), "basis"),
        (lambda: Term("x' = t", forcing="t"), "forcing"),
        (lambda: Term(2, shape="round"), "shape"),
        (lambda: Term(2, period=-1), "period"),
    ],
)
def test_a_conflict_carries_the_option_at_fault(call, option):
    with pytest.raises(DataError) as refusal:
        call()
    assert refusal.value.option == pickle.loads(pickle.dumps(refusal.value)).option == option
