"""A user's solver or hypergradient gives the answer of the built-in ones."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso
from support import TIGHT
from support.models import LOSSES, make_hp, make_problem

from sparho import CrossVal, HeldOutMSE, Sure, implicit_forward, solve


def solve_through_wrapper(problem, hp, *, x0=None, tol):
    return solve(problem, hp, x0=x0, tol=tol)


def solve_with_sklearn(problem, hp, *, x0=None, tol):
    model = Lasso(hp, fit_intercept=problem.fit_intercept, tol=1e-13, max_iter=100_000)
    model.fit(problem.design, problem.target, problem.sample_weight)
    return SimpleNamespace(
        coef=model.coef_,
        intercept=model.intercept_,
        active_set=np.flatnonzero(model.coef_),
        dual_gap=model.dual_gap_,
        n_iter=model.n_iter_,
    )


def compute_closed_form_hypergrad(problem, hp, result, grad_beta):
    X = problem.design[:, result.active_set]
    covariance = np.cov(X.T, aweights=problem.sample_weight, ddof=0)
    return -grad_beta[result.active_set] @ np.linalg.solve(
        covariance, np.sign(result.coef[result.active_set])
    )


def assert_as_built_in(criterion, problem, hp, solver, hypergrad):
    ours = criterion.value_and_hypergrad(problem, hp, tol=TIGHT)
    theirs = criterion.value_and_hypergrad(problem, hp, solver, hypergrad, tol=TIGHT)
    assert theirs.value == pytest.approx(ours.value, rel=1e-7)
    assert criterion.value(problem, hp, solver, tol=TIGHT) == pytest.approx(ours.value, rel=1e-7)
    assert_allclose(theirs.hypergrad, ours.hypergrad, rtol=1e-5, atol=1e-8)
    assert_allclose(theirs.coef, ours.coef, atol=1e-6)


@pytest.mark.parametrize("penalty", ["l1", "weighted", "group factors"])
@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("full", [False, True])
def test_a_wrapped_solver(kind, penalty, full):
    options = dict.fromkeys(["csc", "weights", "offset", "fit_intercept", "standardize"], full)
    problem = make_problem(kind, penalty, **options)
    assert_as_built_in(
        CrossVal.kfold(60, 3), problem, make_hp(problem), solve_through_wrapper, implicit_forward
    )


@pytest.mark.parametrize(
    "criterion", [CrossVal.kfold(60, 3), HeldOutMSE(range(40), range(40, 60)), Sure(1.0)]
)
@pytest.mark.parametrize("solver", [solve, solve_with_sklearn])
@pytest.mark.parametrize("hypergrad", [implicit_forward, compute_closed_form_hypergrad])
def test_independent_functions(criterion, solver, hypergrad):
    problem = make_problem("squared", p=30, weights=True, fit_intercept=True)
    assert_as_built_in(criterion, problem, 0.1, solver, hypergrad)


def test_the_solver_sees_only_training_rows():
    problem, seen = make_problem("squared"), []

    def spy(lane, hp, **options):
        seen.append(lane)
        return solve(lane, hp, **options)

    HeldOutMSE(range(40), range(40, 60)).value(problem, 0.1, spy)
    (lane,) = seen
    np.testing.assert_array_equal(lane.design, problem.design[:40])
    np.testing.assert_array_equal(lane.target, problem.target[:40])
