"""The factor and conjugate gradients, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sparho import L1, Problem, SquaredLoss
from sparho._solver import create_row_solver
from sparho._solver.krylov import conjugate_gradients

pytestmark = pytest.mark.usefixtures("interpreted_solver")


def solve_on_support(solver, coef, rhs):
    """By the solver's factor, which is brought from the last support to this one."""
    solver.variables[0, :-1] = coef
    order = solver.lanes.var[0, : solver.inner.size]
    system, cost = solver.inner.describe(np.append(rhs, 0.0)[None, order], 1e300)
    assert cost == 0
    x = np.zeros(len(coef) + 1)
    x[order] = solver.inner.divider(system, 1e-12)(system.faces.given)[0]
    return x[:-1]


def create_solver(X):
    solver = create_row_solver(Problem(SquaredLoss(), L1(), X, X[:, 0]))
    solver.place(np.append(np.ones(X.shape[1]), 0.0))
    solver.linearise(0.1)
    return solver


@pytest.mark.parametrize("p", [5, 33, 150])
def test_the_factor_follows_any_change_of_the_support(p):
    rng = np.random.default_rng(p)
    X, used = rng.standard_normal((2 * p, p)), np.ones(p, bool)
    solver, gram = create_solver(X), X.T @ X / len(X)
    for share in (0.0, 0.02, 0.02, 0.5, 0.1, 1.0, 0.02):
        used ^= rng.random(p) < share
        rhs = rng.standard_normal(p) * used
        expected = np.zeros(p)
        expected[used] = np.linalg.solve(gram[np.ix_(used, used)], rhs[used])
        assert_allclose(solve_on_support(solver, 1.0 * used, rhs), expected, atol=1e-9)


@pytest.mark.parametrize(("n", "p"), [(10, 14), (60, 140)])
def test_a_singular_system_is_solved_in_its_range(n, p):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    solver, gram = create_solver(X), X.T @ X / n
    for used in (np.ones(p), np.arange(p) > 0):
        rhs = used * (gram @ (used * rng.standard_normal(p)))
        assert_allclose(used * (gram @ solve_on_support(solver, 1.0 * used, rhs)), rhs, atol=1e-7)


def test_conjugate_gradients_treat_each_row_alone():
    rng = np.random.default_rng(0)
    roots = rng.standard_normal((4, 30, 12))
    roots[3, 6:] = 0  # Singular, with a right side outside its range.
    matrices, given = roots.mT @ roots, rng.standard_normal((4, 12))
    matrices[1], given[2] = np.eye(12), 0.0

    def times(x, wanted):
        return np.einsum("kij,kj->ki", matrices, x) * wanted[:, None]

    run = conjugate_gradients(times, np.copy, given, 1e-10, 100)
    assert run.solved.tolist() == [True, True, True, False]
    assert run.steps[1:3].tolist() == [1, 0]
    assert np.isfinite(run.x).all()
    assert_allclose(run.x[:3], np.linalg.solve(matrices[:3], given[:3, :, None])[..., 0], atol=1e-9)
