"""Sweeps alone reach the optimum, and take few steps on correlated neighbours."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.signal import lfilter
from sklearn.model_selection import KFold
from support import TIGHT, compute_violation, generate_target
from support.models import LOSSES, PENALTIES, make_hp, make_problem

from sparho import L1, ElasticNet, GroupL1, Problem, SquaredLoss
from sparho._solver import Accuracy, costs, create_row_solver, memory, rounds

pytestmark = pytest.mark.usefixtures("interpreted_solver")

ROUGH = Accuracy(0.1, settled=1e-7)


@pytest.fixture(autouse=True)
def in_packs(monkeypatch):
    monkeypatch.setattr(costs, "prefers_packs", lambda *arguments: True)
    monkeypatch.setattr(memory, "matrix_budget", lambda *arguments: 0.0)


def create_fold_weights(problem, n_lanes):
    rows = np.arange(problem.n_samples)
    return np.array([np.isin(rows, train) for train, _ in KFold(n_lanes).split(rows)]) * problem.weights


def compute_max_violation(problem, hp, solver, weights):
    def of(variables, row):
        options = {name: getattr(problem, name) for name in ("fit_intercept", "standardize", "offset")}
        alone = Problem(
            problem.datafit, problem.penalty, problem.design, problem.target, sample_weight=row, **options
        )
        return compute_violation(alone, hp, *problem.form.solution(variables))

    return max(map(of, solver.variables, weights, strict=True))


@pytest.mark.parametrize(("n_lanes", "fit_intercept"), [(3, True), (9, False)])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("kind", LOSSES)
def test_packs_of_dense_lanes_reach_the_optimum(kind, penalty, n_lanes, fit_intercept):
    problem = make_problem(
        kind, penalty, n=54, p=29, weights=True, fit_intercept=fit_intercept, standardize=True
    )
    hp, weights = problem.check_hp(make_hp(problem)), create_fold_weights(problem, n_lanes)
    solver = create_row_solver(problem, weights)
    assert solver.solve(hp, ROUGH)
    assert bool(solver.inner.hessian.packed) == solver.layout.has_runs
    if kind != "quantile":  # Its curvature jumps, so the last step's model need not hold.
        assert_allclose(solver.inner.report["loss"], solver.losses, rtol=1e-3)
    assert solver.solve(hp, Accuracy(TIGHT))
    assert compute_max_violation(problem, hp, solver, weights) < 1e-5


@pytest.mark.parametrize("form", [np.array, np.int8, sparse.csc_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", ["squared", "logistic", "multinomial"])
def test_the_hessians_of_runs(monkeypatch, kind, fit_intercept, form):
    """Each is XᵀDX for one output's curvatures D, on columns that D centres if there is an intercept."""
    monkeypatch.setattr(costs, "_PLAIN_SWEEPS", 0)
    rng = np.random.default_rng(0)
    X = rng.integers(-1, 2, size=(700, 16)).cumsum(axis=1) + 1.0
    X[:, 2] = 1.0
    y = generate_target(kind, X, rng)
    problem = Problem(LOSSES[kind], ElasticNet(0.0), form(X), y, fit_intercept=fit_intercept)
    solver = create_row_solver(problem, create_fold_weights(problem, 3))
    solver.solve(0.1, ROUGH)
    near, checked = solver.inner.scratch(True, 8).near.reshape(-1, 8, 8), 0
    outputs, features = np.divmod(solver.lanes.var[0, : solver.inner.size], 17)
    for t in set(outputs):
        own = np.flatnonzero(outputs == t)
        for run in (own[lo : lo + 8] for lo in range(0, len(own) - 1, 8)):
            for k, d in enumerate(solver.inner.hessian.model.d[:, t]):
                Z = np.c_[X, np.ones(700)][:, features[run]]
                Z -= fit_intercept * np.average(Z, axis=0, weights=d)
                assert_allclose(near[run, : len(run), k], Z.T * d @ Z, atol=1e-10)
            checked += len(run)
    assert checked >= 15 * len(problem.y)


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
@pytest.mark.parametrize("kind", ["squared", "logistic"])
@pytest.mark.parametrize("n_lanes", [1, 5])
def test_groups_of_copies_constants_and_any_size_or_unit(form, kind, n_lanes):
    rng = np.random.default_rng(3)
    X = rng.standard_normal((150, 100))
    y = generate_target(kind, X, rng)
    X[:, 1], X[:, 2], X[:, 3], X[:140, 4] = X[:, 0], 7.0, 0.0, 0.0
    X[:, 10:20] *= np.geomspace(1e-3, 1e4, 10)
    groups = GroupL1.from_labels(np.repeat(np.arange(7), [6, 4, 10, 1, 2, 17, 60]))
    problem = Problem(LOSSES[kind], groups, form(X), y, fit_intercept=True)
    weights = create_fold_weights(problem, 5)[:n_lanes]
    solver = create_row_solver(problem, weights)
    assert solver.solve(0.005, ROUGH) and solver.solve(0.005, Accuracy(1e-9))
    assert compute_max_violation(problem, 0.005, solver, weights) < 1e-4


def count_sweeps(X, penalty, alpha):
    y = X @ np.random.default_rng(1).standard_normal(X.shape[1]) + np.random.default_rng(2).standard_normal(
        len(X)
    )
    problem = Problem(SquaredLoss(), penalty, X, y, fit_intercept=True)
    solver = create_row_solver(problem, create_fold_weights(problem, 5))
    solver.place(np.full(X.shape[1] + 1, 1e-3))
    assert solver.solve(alpha, Accuracy(0.1, settled=1e-5))
    return (solver.work.updates / X.shape[1] + solver.work.cg_steps) / 5


def test_correlation_within_groups_costs_no_more_sweeps_than_none():
    Z = np.random.default_rng(0).standard_normal((600, 20, 10))
    within, groups = lfilter([0.14], [1, -0.99], Z), GroupL1.from_labels(np.arange(200) // 10)
    plain, correlated = (count_sweeps(X.reshape(600, -1), groups, 1e-3) for X in (Z, within))
    assert correlated < 2 * plain


def test_momentum_takes_about_the_root_of_the_condition_number(monkeypatch):
    monkeypatch.setattr(
        rounds, "_DOUBT", np.inf
    )  # A cold start has a large gap, and would be solved tightly.
    X = np.random.default_rng(0).standard_normal((300, 200))
    assert count_sweeps(X, L1(), 1e-5) < 10 * np.linalg.cond(X[60:])
