"""The state space against dense least squares, and the tracer against a twin in plain numpy."""

import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy
from oracle import Kernel, KernelFit, assert_close, sample
from twin import interpret

import lfda
from lfda.data.observations import Observations
from lfda.estimation.run import solve
from lfda.jit import tracer
from lfda.model.request import prepare
from lfda.solvers.statespace import space, transitions
from lfda.solvers.statespace.space import StateSpace

STEPS, M, Q, CURVES = 9, 3, 2, 5
LAMS = np.array([0.3, 1, 2, 5, 40])


def random_space(designs):
    """With a general transition, rows, prices and a partly penalized border."""
    rng = np.random.default_rng(designs)
    P = rng.normal(0, 0.3, (STEPS, M, M, designs)) + np.eye(M)[..., None]
    C = rng.uniform(0.5, 1, (STEPS, M, M, designs)) * np.triu(np.ones((M, M)))[..., None]
    row = rng.normal(size=(STEPS, M, designs))
    P, C, border = (
        P.reshape(STEPS, -1, designs),
        C.reshape(STEPS, -1, designs),
        rng.normal(size=(STEPS, Q, designs)),
    )
    weight, price = rng.uniform(1, 2, (STEPS, 1, designs)), rng.uniform(1, 2, (STEPS, M, designs))
    prior = np.array([[1.5, 0.4], [0, 0]])
    return StateSpace((M,), (False,), False, P, C, weight, border, row, price, None, prior)


def dense_problem(states, design, lam, y):
    """Rows on (the last state, every u, β), their right-hand side, and the maps to each z."""
    own = {name: getattr(states, name)[..., design] for name in ("P", "C", "row", "price")}
    units = np.eye(M + STEPS * M + Q)
    z, u = [units[:M]], units[M:-Q].reshape(STEPS, M, -1)
    for i in range(STEPS - 1, 0, -1):
        z.insert(0, own["P"][i].reshape(M, M) @ z[0] - own["C"][i].reshape(M, M) @ u[i])
    roots, prices = np.sqrt(states.weight[:, 0, design]), np.sqrt(lam * own["price"]).ravel()
    data = np.einsum("ij,ijk->ik", own["row"], z) + states.border[..., design] @ units[-Q:]
    rows = [
        roots[:, None] * data,
        prices[:, None] * units[M:-Q],
        lam**0.5 * states.prior @ units[-Q:],
    ]
    return np.vstack(rows), np.r_[roots * y, np.zeros(len(prices) + Q)], z


@pytest.mark.parametrize("designs", [1, CURVES])
def test_a_general_state_space_is_its_least_squares_problem(designs):
    states, y = random_space(designs), np.random.default_rng(0).normal(size=(STEPS, CURVES))
    z, _, beta = states.solve(LAMS, y)
    jobs = np.arange(CURVES)[:, None]
    _, squares, _ = states.score(LAMS[:, None], y, jobs)
    found = states.precision(LAMS[:, None], y, jobs)
    for j, lam in enumerate(LAMS):
        rows, sides, maps = dense_problem(states, j % designs, lam, y[:, j])
        unknowns, weights = np.linalg.lstsq(rows, sides)[0], states.weight[:, 0, j % designs]
        left, hat = sides - rows @ unknowns, rows @ np.linalg.pinv(rows)
        assert_close(z[..., j], maps @ unknowns)
        assert_close(beta[:, j], unknowns[-Q:])
        assert_close(squares[j].item(), left @ left)
        assert_close(found.weights[j, 0, :, 0], np.sqrt(weights) * left[:STEPS])
        assert_close(found.diagonal[j, 0], weights * (1 - np.diag(hat)[:STEPS]))


@pytest.mark.parametrize("basis", [None, lfda.BSplineBasis((0, 1), 9)], ids=["exact", "splines"])
def test_observations_may_be_derivatives(basis):
    t, y = sample(14)
    nu, lam = np.arange(14) % 3 // 2, 1e-3
    request = prepare(t, y, 2, lam=lam, basis=basis, unpenalized=["exp(3*t)"], forcing=None)
    observed = replace(Observations.of(t, y[:, None]), nu=nu)
    solution = (
        request.model.problem(observed, request.settings).given(observed.y).solve(np.array([lam]))
    )
    if basis is None:  # the minimiser has a single knot at a value, and a double one at a slope
        basis = lfda.BSplineBasis(breaks=np.repeat(t, 1 + nu * (t > 0) * (t < 1)))
    design = np.where(nu[:, None], basis(t, 1), basis(t))
    design = np.column_stack([design, 3.0**nu * np.exp(3 * t)])
    R = scipy.linalg.block_diag(lfda.penalty_matrix(2, basis), 0)
    expected = design @ np.linalg.solve(design.T @ design + lam * R, design.T @ y)
    assert_close(solution.fitted[:, 0], expected, 1e-7)


def test_settings_can_be_pooled_one_kind_at_a_time():
    t, y = sample(40, 3)
    request = prepare(t, y, "D^2 + k^2")
    mixed = replace(request.settings, pooled=frozenset({"parameters"}))
    parts = solve(request.changed(settings=mixed)).map(lambda part: part)
    common = lfda.smooth(t, y, "D^2 + k^2", pooled=True).operator
    assert_close(np.hstack([part.fitted for part in parts]), lfda.smooth(t, y, common).fitted, 1e-6)


def test_every_kernel_agrees_with_its_twin(monkeypatch):
    """The twin checks every index too, which compiled code does not."""
    seen = Counter()

    def both(write, structure, width, *arrays):
        copies = [array.copy() for array in arrays]
        tracer.run(write, structure, width, *arrays)
        if seen[write.__name__, structure, width] < 1:
            seen[write.__name__, structure, width] += 1
            for array, (twin, written) in zip(
                arrays, interpret(write, structure, width, copies), strict=True
            ):
                size = np.abs(twin[written]).max(initial=0)
                if write.__name__ == "score" and twin.shape[1:] == (2, width):  # mantissa, exponent
                    array, twin = (np.log2(v[:, 0]) + v[:, 1] for v in (array, twin))
                    written = ...
                np.testing.assert_allclose(array[written], twin[written], 1e-7, 1e-9 * size)

    monkeypatch.setattr(space, "run", both)
    monkeypatch.setattr(transitions, "run", both)
    (t, y), states = sample(9, 11), random_space(CURVES)
    w = np.random.default_rng(0).uniform(1, 2, y.shape)
    (
        states.solve(LAMS, y[:, :CURVES]),
        states.precision(LAMS[:, None], y, np.arange(CURVES)[:, None]),
    )
    for options in ({}, {"w": w}, {"L": "D^2 + t*D", "unpenalized": ["t^3"], "lam": 1e-2}):
        fit = lfda.smooth(t, y, **options)
        fit.band([0.5, 1.2]), fit.band([0.5], kind="sampling"), fit.leverage
    fit = lfda.smooth((t[:, None] * w[0]).ravel(), y.ravel(), group=list(range(11)) * 9, lam=1e-2)
    assert_close(fit.fitted[::11], KernelFit(t * w[0, 0], y[:, 0], Kernel([0, 0]), 1e-2).fitted)
    assert {name for name, *_ in seen} == {
        "score",
        "solve",
        "precision",
        "record",
        "posterior",
        "_assemble",
    }


def _copy(code, _, source, target):
    with code.loop(0, source.shape[0]) as i:
        target[i, 0] = source[i, 0]


def _read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "target",
    [
        np.zeros((3, 2), np.float32),
        np.zeros((3, 2), np.intp),
        np.zeros((3, 4))[:, ::2],
        np.zeros((3, 2), order="F"),
        np.zeros(6),
        _read_only(np.zeros((3, 2))),
    ],
    ids=["float32", "integers", "strided", "Fortran", "flat", "read-only"],
)
def test_an_array_of_the_wrong_type_or_layout_never_reaches_a_kernel(target):
    with pytest.raises(Exception, match="a kernel"):
        tracer.run(_copy, (), 2, np.ones((3, 2)), target)
    assert not target.any()


def test_the_cache_is_keyed_on_every_source_beside_a_kernel(tmp_path):
    (tmp_path / "helper.py").write_text("a = 1")
    before = tracer._sources.__wrapped__(tmp_path)
    (tmp_path / "helper.py").write_text("a = 2")
    assert tracer._sources.__wrapped__(tmp_path) != before


def test_a_damaged_or_unwritable_cache_means_compiling_again(tmp_path):
    code = """
import numpy as np
from lfda.solvers.statespace.transitions import Dynamics, NumericOperator
P, _ = Dynamics(NumericOperator(np.array([0.0, 0, 1])), (0, 1), 1, 1).across(np.ones(1), np.ones(1))
assert P.tolist() == [[[1, -1], [0, 1]]]
"""
    environment = {
        "NUMBA_CACHE_DIR": str(tmp_path),
        "PYTHONPATH": str(Path(lfda.__file__).parents[1]),
    }

    def files(suffix):
        subprocess.run([sys.executable, "-c", code], env=os.environ | environment, check=True)
        (path,) = tmp_path.rglob(f"*.{suffix}")
        return path, path.read_bytes()

    path, content = files("nbc")
    middle = slice(len(content) // 4, len(content) // 2)
    damaged = bytearray(content)
    damaged[middle] = bytes(len(damaged[middle]))
    path.write_bytes(damaged)
    assert files("nbc")[1] != damaged
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(index.read_bytes()[:40])
    path.unlink()
    path.mkdir()  # the new kernel cannot be written either
    assert len(files("nbi")[1]) > 40


def test_no_two_modules_share_a_name():
    root = Path(lfda.__file__).parent
    paths = (path.parent if path.stem == "__init__" else path for path in root.rglob("*.py"))
    assert [name for name, uses in Counter(path.stem for path in paths).items() if uses > 1] == []
