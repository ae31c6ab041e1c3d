"""Lanes that share work give what each gives alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from support import TIGHT, compute_violation
from support.models import LOSSES, make_hp, make_problem

from sparho import CrossVal, GroupL1, Problem, SquaredLoss, solve
from sparho._criteria import cross_val
from sparho._solver import Accuracy, costs, create_row_solver, inner, memory
from sparho._solver.parts import Parts

pytestmark = pytest.mark.usefixtures("interpreted_solver")


def compute_training_weights(splitter, problem):
    rows = np.arange(problem.n_samples)
    return np.array([np.isin(rows, train) for train, _ in splitter.split(rows)]) * problem.weights


def solve_folds(problem, weights, accuracy):
    solver = create_row_solver(problem, weights)
    assert solver.solve(problem.check_hp(make_hp(problem)), accuracy)
    return solver


def compute_objectives(solver):
    return solver.losses + solver.inner.report["penalty"]


@pytest.mark.parametrize("by_gram", [True, False])
@pytest.mark.parametrize(
    ("penalty", "n_lanes"), [("l1", 9), ("factors", 2), ("group net", 8), ("positive", 17)]
)
@pytest.mark.parametrize("kind", LOSSES)
def test_a_pack_of_sparse_lanes_is_solved_like_each_dense_lane(monkeypatch, kind, penalty, n_lanes, by_gram):
    options = dict(n=51, p=40, weights=True, fit_intercept=True, standardize=True)
    dense, sparse = (make_problem(kind, penalty, csc=csc, **options) for csc in (False, True))
    weights = compute_training_weights(KFold(n_lanes), dense)
    alone = [solve_folds(dense, row[None], Accuracy(TIGHT)) for row in weights[[0, -1]]]
    if not by_gram:
        monkeypatch.setattr(memory, "matrix_budget", lambda *arguments: 0.0)
    together = solve_folds(sparse, weights, Accuracy(TIGHT))
    assert together.has_gram == by_gram
    assert_allclose(
        compute_objectives(together)[[0, -1]], [compute_objectives(solver)[0] for solver in alone], rtol=1e-8
    )


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", LOSSES)
def test_rough_sweeps_of_a_pack_report_their_own_model(monkeypatch, kind, fit_intercept):
    problem = make_problem(kind, n=80, p=60, csc=True, fit_intercept=fit_intercept)
    weights = compute_training_weights(KFold(5), problem)
    exact = compute_objectives(solve_folds(problem, weights, Accuracy(TIGHT)))
    monkeypatch.setattr(memory, "matrix_budget", lambda *arguments: 0.0)
    rough = solve_folds(problem, weights, Accuracy(0.1, settled=1e-6))
    assert_allclose(compute_objectives(rough), exact, rtol=1e-4)
    assert_allclose(rough.inner.report["loss"], rough.losses, rtol=1e-3)
    features = rough.variables.reshape(5, -1, 61)[..., :-1]
    assert rough.inner.report["support"].tolist() == np.count_nonzero(features, axis=(1, 2)).tolist()


@pytest.mark.parametrize(
    "splitter", [KFold(5), KFold(4, shuffle=True, random_state=0), TimeSeriesSplit(3)], ids=repr
)
@pytest.mark.parametrize(("kind", "penalty"), [("squared", "l1"), ("multitask", "rows"), ("multitask", "l1")])
def test_gram_matrices_from_parts_are_those_of_the_lanes(monkeypatch, splitter, kind, penalty):
    monkeypatch.setattr(costs, "shares_gram", lambda *arguments: True)
    problem = make_problem(kind, penalty, n=600, p=30, weights=True, fit_intercept=True)
    problem.design[0] *= 1e9  # Taking this row from a total would leave no digits.
    problem = Problem(
        problem.datafit, problem.penalty, problem.design, problem.target, sample_weight=problem.weights
    )
    weights = compute_training_weights(splitter, problem)
    solver = create_row_solver(problem, weights)
    solver.place(np.ones(solver.variables.shape[1]))
    solver.linearise(0.1)
    assert solver._store.parts is not None
    for gram, row in zip(
        solver.inner.hessian.model.gram, weights / weights.sum(axis=1, keepdims=True), strict=True
    ):
        assert_allclose(gram[:30, :30], problem.design.T * row @ problem.design, rtol=1e-9, atol=1e-12)
        assert not gram[:30, 30 : solver.inner.size // solver.layout.stride].any()  # Outputs are independent.


@pytest.mark.parametrize("kind", ["squared", "logistic"])
@pytest.mark.parametrize("size", [40, 60, 80, 100])
def test_turning_to_packs_midway_keeps_the_slopes(monkeypatch, kind, size):
    problem = make_problem(kind, n=1000, p=150, fit_intercept=True)
    monkeypatch.setattr(cross_val, "prefers_moments", lambda *arguments: False)

    def slopes(packed_from):
        monkeypatch.setattr(costs, "prefers_packs", lambda design, n_vars, *rest: n_vars > packed_from)
        workspace = CrossVal.kfold(1000, 5).open(problem)
        found = [workspace.evaluate(alpha, 0.02).hypergrad for alpha in np.geomspace(0.2, 0.004, 12)]
        assert workspace.solver._packed == (packed_from == size)
        return found

    assert_allclose(slopes(size), slopes(np.inf), rtol=0.02, atol=0.02)


def test_folds_that_overlap_at_random_have_no_parts():
    problem = make_problem("squared")
    assert Parts.of(compute_training_weights(ShuffleSplit(4, random_state=0), problem)) is None


def test_pooled_curvatures_change_only_the_way(monkeypatch):
    problem, folds = make_problem("logistic", n=40_000, p=20, fit_intercept=True), CrossVal.kfold(40_000, 5)

    def walk():
        workspace = folds.open(problem)
        return [workspace.evaluate(alpha, 0.1) for alpha in (0.1, 0.05, 0.02, 0.01)][-1], workspace.solver

    pooled, solver = walk()
    assert solver._store._weight_parts is not None
    monkeypatch.setattr(costs, "shares_gram", lambda *arguments: False)
    apart = walk()[0]
    assert pooled.value == pytest.approx(apart.value, rel=1e-4)
    assert pooled.hypergrad == pytest.approx(apart.hypergrad, rel=0.05)


@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize(("n", "rho"), [(400, 1.0), (90, 1.0), (90, 0.5)])
def test_steps_from_the_factors_of_tasks_reach_the_optimum(monkeypatch, n, rho, copies):
    rng = np.random.default_rng(n)
    X = np.cumsum(rng.standard_normal((n, 120)), axis=1) / 5
    X[:, 60:80] = X[:, :20] if copies else X[:, 60:80]
    Y = X @ rng.standard_normal((120, 6)) + rng.standard_normal((n, 6))
    problem, calls, step = (
        Problem(SquaredLoss(), GroupL1(rho=rho), X, Y, fit_intercept=True),
        [],
        inner.task_directions,
    )
    monkeypatch.setattr(inner, "task_directions", lambda *arguments: calls.append(1) or step(*arguments))
    monkeypatch.setattr(costs, "prefers_tasks", lambda *arguments: True)
    result = solve(problem, 0.3, tol=TIGHT)
    assert 0 < len(calls) < 60
    assert compute_violation(problem, 0.3, result.coef, result.intercept) < 1e-6
