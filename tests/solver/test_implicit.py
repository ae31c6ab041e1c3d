"""Hypergradients against a closed form, and where the system on the support is hard."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso
from support import TIGHT, G, compute_alpha_max, compute_central_differences
from support.models import LOSSES, make_hp, make_problem

from sparho import L1, HeldOutMSE, Problem, SquaredLoss, WeightedL1, hoag_search, implicit_forward, solve

pytestmark = pytest.mark.usefixtures("each_solver")


def split(n_train, n):
    return HeldOutMSE(np.arange(n_train), np.arange(n_train, n))


@pytest.mark.parametrize("p", [15, 100])
def test_the_lasso_has_a_closed_form(p):
    X, y = G(50, p, 0)
    problem, direction = Problem(SquaredLoss(), WeightedL1(), X, y), np.linspace(-1, 2, p)
    result, expected = solve(problem, 0.1), np.zeros(p)
    S = result.active_set
    expected[S] = -np.sign(result.coef[S]) * np.linalg.solve(X[:, S].T @ X[:, S] / 50, direction[S])
    assert_allclose(implicit_forward(problem, 0.1, result, direction), expected, rtol=1e-7)


@pytest.mark.parametrize("penalty", ["weighted", "free net", "group", "group factors"])
@pytest.mark.parametrize("kind", LOSSES)
def test_every_entry_agrees_with_differences(kind, penalty):
    problem = make_problem(kind, penalty, p=6, weights=True, fit_intercept=True, standardize=True)
    hp = make_hp(problem)
    result = solve(problem, hp, tol=TIGHT)
    direction = np.random.default_rng(0).standard_normal(result.coef.shape)
    if kind == "multinomial":  # Only the differences between classes are determined.
        direction -= direction.mean(axis=1, keepdims=True)
    expected = compute_central_differences(
        lambda a: np.vdot(direction, solve(problem, a, tol=TIGHT).coef), hp, 1e-4
    )
    assert_allclose(implicit_forward(problem, hp, result, direction), expected, rtol=1e-4, atol=1e-7)


def test_the_empty_model_has_no_slope():
    problem = make_problem("squared", fit_intercept=True)
    assert implicit_forward(problem, 100, solve(problem, 100), np.ones(12)) == 0


@pytest.mark.parametrize("p", [30, 70])
@pytest.mark.parametrize("share", [1e-2, 1e-4, 1e-6])
def test_badly_scaled_columns(p, share):
    X, y = G(100, p, 0, k=30)
    X *= np.geomspace(1, 1e4, p)
    problem, alpha = Problem(SquaredLoss(), L1(), X, y), share * compute_alpha_max(X, y)
    numerical = compute_central_differences(lambda a: split(80, 100).value(problem, a), alpha)
    assert split(80, 100).value_and_hypergrad(problem, alpha).hypergrad == pytest.approx(numerical, rel=1e-4)


@pytest.mark.parametrize("tol", [1e-8, 1e-5])
def test_a_support_as_large_as_the_training_set(tol):
    X, y = G(30, 100, 0)
    problem, alpha = Problem(SquaredLoss(), L1(), X, y), 1e-3 * compute_alpha_max(X[:20], y[:20])
    result = split(20, 30).value_and_hypergrad(problem, alpha, tol=tol)
    assert len(result.active_set) == 20
    numerical = compute_central_differences(lambda a: split(20, 30).value(problem, a), alpha)
    assert result.hypergrad == pytest.approx(numerical, rel=1e-4)


@pytest.mark.parametrize("p", [10, 100])
def test_identical_columns_share_the_slope_of_one(p):
    X, y = G(60, p, 0)
    single = split(40, 60).value_and_hypergrad(Problem(SquaredLoss(), WeightedL1(), X, y), 0.1).hypergrad
    problem = Problem(SquaredLoss(), WeightedL1(), np.c_[X, X[:, 0]], y)
    double = split(40, 60).value_and_hypergrad(problem, 0.1).hypergrad
    assert_allclose(np.r_[double[0] + double[-1], double[1:-1]], single, rtol=1e-6, atol=1e-10)
    assert np.abs(double).max() <= 1.001 * np.abs(single).max()
    search = hoag_search(problem, np.full(p + 1, 0.1), criterion=split(40, 60), n_iter=10)
    assert search.best_value < split(40, 60).value(problem, 0.1)


@pytest.mark.parametrize("penalty", [L1(), WeightedL1()])
def test_a_full_set_of_dummies_and_copies_of_them(penalty):
    rng = np.random.default_rng(0)
    X = np.tile(np.eye(5)[rng.integers(5, size=80)], 2)
    y = X[:, :5] @ np.arange(5) + rng.standard_normal(80)
    problem = Problem(SquaredLoss(), penalty, X, y, fit_intercept=True)
    numerical = compute_central_differences(lambda a: split(60, 80).value(problem, a), 0.01)
    slope = np.sum(split(60, 80).value_and_hypergrad(problem, 0.01).hypergrad)
    assert slope == pytest.approx(numerical, rel=1e-4)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_a_criterion_may_depend_on_the_intercept(fit_intercept):
    X, y = G(60, 20, 0)
    X, y = X + 2, y + 5
    problem = Problem(SquaredLoss(), L1(), X[:40], y[:40], fit_intercept=fit_intercept)

    def errors(alpha):
        lasso = Lasso(alpha, fit_intercept=fit_intercept, tol=1e-14, max_iter=100_000)
        return lasso.fit(X[:40], y[:40]).predict(X[40:]) - y[40:]

    error, fit = errors(0.2), solve(problem, 0.2, tol=TIGHT)
    slope = implicit_forward(problem, 0.2, fit, 2 * error @ X[40:], grad_intercept=2 * error.sum())
    difference = np.sum(errors(0.2 + 1e-5) ** 2 - errors(0.2 - 1e-5) ** 2) / 2e-5
    assert slope == pytest.approx(difference, rel=1e-5)
