"""`solve` against scikit-learn and closed forms, and what it reports."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from support import (
    TIGHT,
    G,
    compute_alpha_max,
    compute_objective,
    compute_predictor,
    compute_violation,
    to_dense,
)
from support.models import LOSSES, make_problem

from sparho import L1, ElasticNet, GroupL1, LogisticLoss, Problem, SquaredLoss, WeightedL1, solve

pytestmark = pytest.mark.usefixtures("each_solver")

EXACT = dict(tol=1e-13, max_iter=100_000)


@pytest.mark.parametrize("rho", [1.0, 0.4])
@pytest.mark.parametrize("shape", [(40, 120), (150, 20)])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("options", ["plain", "intercept and weights", "positive"])
def test_agrees_with_lasso_and_elastic_net(rho, shape, form, options):
    X, y = G(*shape, seed=0)
    intercept, positive = options != "plain", options == "positive"
    weights = np.linspace(0.2, 3, len(y)) if "weights" in options else None
    penalty = L1(positive=positive) if rho == 1 else ElasticNet(rho, positive=positive)
    problem = Problem(SquaredLoss(), penalty, form(X), y, sample_weight=weights, fit_intercept=intercept)
    peer = linear_model.Lasso() if rho == 1 else linear_model.ElasticNet(l1_ratio=rho)
    peer.set_params(alpha=0.08, fit_intercept=intercept, positive=positive, **EXACT).fit(X, y, weights)
    result = solve(problem, 0.08)
    assert_allclose(result.coef, peer.coef_, atol=1e-7)
    assert result.intercept == pytest.approx(peer.intercept_, abs=1e-7)


@pytest.mark.parametrize("p", [12, 80])
def test_agrees_with_multi_task_lasso(p):
    problem = make_problem("multitask", "rows", p=p, fit_intercept=True)
    peer = linear_model.MultiTaskLasso(alpha=0.2, **EXACT).fit(problem.design, problem.target)
    result = solve(problem, 0.2, tol=TIGHT)
    assert_allclose(result.coef, peer.coef_.T, atol=1e-7)
    assert_allclose(result.intercept, peer.intercept_, atol=1e-7)


@pytest.mark.parametrize("kind", ["logistic", "multinomial"])
@pytest.mark.parametrize(("penalty", "rho"), [("l1", 1.0), ("net", 0.6), ("ridge", 0.0)])
def test_agrees_with_logistic_regression(kind, penalty, rho):
    problem = make_problem(kind, penalty, fit_intercept=True)
    peer = linear_model.LogisticRegression(
        l1_ratio=rho, alpha=60 * 0.03, solver="saga", random_state=0, **EXACT
    ).fit(problem.design, problem.target)
    assert_allclose(solve(problem, 0.03, tol=TIGHT).coef, peer.coef_.T.squeeze(), atol=1e-6)


def test_an_orthogonal_design_is_thresholded():
    rng = np.random.default_rng(0)
    X, y = np.linalg.qr(rng.standard_normal((30, 6)))[0] * 30**0.5, rng.standard_normal(30)
    z, alphas = X.T @ y / 30, np.linspace(0, 0.3, 6)
    expected = np.sign(z) * np.maximum(np.abs(z) - alphas, 0)
    assert_allclose(solve(Problem(SquaredLoss(), WeightedL1(), X, y), alphas).coef, expected, atol=1e-12)
    pairs = z.reshape(3, 2)
    expected = pairs * np.maximum(1 - 0.1 * np.c_[[0.0, 1, 9]] / np.linalg.norm(pairs, axis=1)[:, None], 0)
    problem = Problem(SquaredLoss(), GroupL1([[0, 1], [2, 3], [4, 5]], [0, 1, 9]), X, y)
    assert_allclose(solve(problem, 0.1).coef, expected.ravel(), atol=1e-9)


@pytest.mark.parametrize("p", [10, 100])
def test_alpha_zero_is_least_squares(p):
    X, y = G(150, p, 0)
    assert_allclose(solve(Problem(SquaredLoss(), L1(), X, y), 0).coef, np.linalg.lstsq(X, y)[0], atol=1e-8)


@pytest.mark.parametrize("p", [10, 100])
def test_the_model_empties_at_alpha_max(p):
    X, y = G(40, p, 0)
    problem, top = Problem(SquaredLoss(), L1(), X, y, fit_intercept=True), compute_alpha_max(X, y, True)
    empty = solve(problem, 1.0001 * top)
    assert not empty.coef.any()
    assert empty.intercept == pytest.approx(y.mean())
    assert len(solve(problem, 0.9999 * top).active_set) == 1


@pytest.mark.parametrize("kind", LOSSES)
def test_any_start_gives_the_same_solution_and_a_good_one_saves_work(kind):
    problem = make_problem(kind, n=50, p=90, fit_intercept=True)
    cold = solve(problem, 0.05)
    wild = solve(problem, 0.05, x0=np.random.default_rng(0).standard_normal(cold.coef.shape))
    assert_allclose(wild.coef, cold.coef, atol=1e-5)
    warm = solve(problem, 0.05, x0=cold.coef)
    assert warm.work.passes + warm.work.newton_steps < cold.work.passes + cold.work.newton_steps


def test_a_start_that_breaks_the_constraints_is_repaired():
    X, y = G(40, 80, 0)
    factors = np.where(np.arange(80) == 0, np.inf, 1.0)
    problem = Problem(SquaredLoss(), L1(positive=True, factors=factors), X, y)
    result = solve(problem, 0.1, x0=np.resize([1.0, -1.0], 80))
    assert compute_violation(problem, 0.1, result.coef, result.intercept) < 1e-6


@pytest.mark.parametrize("kind", ["squared", "logistic"])
def test_running_out_of_rounds_is_reported(kind):
    problem = make_problem(kind, n=50, p=300)
    with pytest.warns(RuntimeWarning, match="did not converge"):
        result = solve(problem, 0.005, max_iter=1)
    assert not result.converged
    assert result.dual_gap > result.tol * compute_objective(problem, 0.005, result.coef, result.intercept)


def test_a_tolerance_below_rounding_ends_soon_and_is_reported():
    with pytest.warns(RuntimeWarning, match="did not converge"):
        result = solve(make_problem("logistic", n=50, p=100), 0.005, tol=1e-30)
    assert not result.converged
    assert result.n_iter < 50


def _generate_singular(name):
    rng = np.random.default_rng(0)
    if name == "dummies":
        return np.hstack([np.eye(k)[rng.integers(k, size=60)] for k in (3, 4, 5)])
    binary = rng.integers(2, size=(60, 12 if name == "many products" else 6))
    i, j = np.triu_indices(binary.shape[1])
    return np.hstack([binary, binary[:, i] * binary[:, j]]).astype(float)


@pytest.mark.parametrize("name", ["dummies", "products", "many products"])
@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
@pytest.mark.parametrize("alpha", [0.03, 1e-3])
def test_a_singular_support_gives_the_predictions_of_an_exact_solver(name, form, alpha):
    X = _generate_singular(name)
    y = X[:, :6] @ np.arange(6) + G(60, 1, 1, k=0)[1]
    problem = Problem(SquaredLoss(), L1(), form(X), y, fit_intercept=True)
    result, peer = solve(problem, alpha), linear_model.Lasso(alpha, **EXACT).fit(X, y)
    assert_allclose(
        compute_predictor(problem, result.coef, result.intercept)[:, 0], peer.predict(X), atol=1e-6
    )


@pytest.mark.parametrize("kind", ["squared", "logistic"])
def test_many_groups_of_nearly_equal_columns(kind):
    X, y = G(40, 400, 0)
    X, y = X[:, :1] + 0.05 * X, y > 0 if kind == "logistic" else y
    problem = Problem(LOSSES[kind], GroupL1.from_labels(np.arange(400) // 8), X, y, fit_intercept=True)
    result = solve(problem, 0.02)
    assert compute_violation(problem, 0.02, result.coef, result.intercept) < 1e-4


def test_separable_classes_have_a_finite_solution():
    X, _ = G(40, 5, 0)
    problem = Problem(LogisticLoss(), L1(), X, X[:, 0] > 0, fit_intercept=True)
    result = solve(problem, 1e-6)
    assert compute_violation(problem, 1e-6, result.coef, result.intercept) < 1e-4
    assert ((X @ result.coef + result.intercept > 0) == problem.target).all()


def test_a_start_whose_poisson_mean_overflows_recovers():
    problem = make_problem("poisson", fit_intercept=True)
    assert_allclose(solve(problem, 0.05, x0=np.full(12, 300.0)).coef, solve(problem, 0.05).coef, atol=1e-6)


def test_the_size_of_a_gross_outlier_does_not_matter_to_huber():
    X, y = G(80, 10, 0)
    fits = [
        solve(Problem(LOSSES["huber"], L1(), X, np.r_[outlier, y[1:]], fit_intercept=True), 0.05).coef
        for outlier in (1e2, 1e12)
    ]
    assert_allclose(*fits, atol=1e-5)


@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("csc", [False, True])
def test_standardize_is_the_fit_to_scaled_columns(kind, csc):
    problem = make_problem(kind, "net", csc=csc, fit_intercept=True, standardize=True)
    X = to_dense(problem.design)
    scaled = Problem(LOSSES[kind], problem.penalty, X / X.std(axis=0), problem.target, fit_intercept=True)
    assert_allclose(solve(problem, 0.05).coef.T * X.std(axis=0), solve(scaled, 0.05).coef.T, atol=1e-6)
