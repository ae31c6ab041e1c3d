"""Passes over X in single precision, and those that are skipped, must not hide a feature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import Lasso
from support import TIGHT, G, compute_violation

import sparho
from sparho._solver import Accuracy, create_row_solver


def compute_kkt_ratios(X, y, weights, path, mean):
    """For each α, the largest |gradient|/α of any feature."""
    coefs, intercepts = path.coefs.reshape(len(path.alphas), -1), path.intercepts.reshape(-1, 1)
    residuals = (mean(coefs @ X.T + intercepts) - y) * weights / weights.sum()
    return np.abs(residuals @ (X - X.mean(axis=0))).max(axis=1) / path.alphas


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("unit", [1.0, 1e-45, 1e45])
@pytest.mark.parametrize("is_logistic", [False, True])
def test_every_solution_of_a_fine_path_meets_the_optimality_conditions(order, unit, is_logistic):
    X, y = G(30, 3000, 0)
    rng = np.random.default_rng(1)
    X = np.asarray((X * rng.uniform(0.5, 2, 3000) + 100) * unit, order=order)
    weights = rng.choice([0.0, 0.1, 1.0, 5.0], 30)
    X[weights == 0] *= 1e3
    y, estimator = (1.0 * (y > 0), sparho.LogisticRegressionHO()) if is_logistic else (y, sparho.LassoHO())
    path = estimator.path(X, y, unit * np.geomspace(1, 1e-3, 200), sample_weight=weights)
    kept = weights > 0
    ratios = compute_kkt_ratios(X[kept], y[kept], weights[kept], path, expit if is_logistic else np.asarray)
    assert path.converged.all()
    assert ratios.max() < 1.002
    assert path.model(-1).search_result_.work.passes < 150


def test_a_penalty_under_the_rounding_of_single_precision_is_resolved():
    """Repeated rows keep the residual large, while the penalty vanishes."""
    X, y = G(15, 2000, 0)
    X, y = np.vstack([X, X]), np.r_[y + 1, y - 1]
    path = sparho.LassoHO().path(X, y, np.geomspace(1, 1e-9, 30))
    assert path.converged.all()
    assert_allclose(X[:15] @ path.coefs[-1] + path.intercepts[-1], y[:15] - 1, atol=1e-6)


@pytest.mark.parametrize("rows", [40, 120])
def test_a_relaxed_path_on_wide_data_is_least_squares_on_the_support_of_the_lasso(rows):
    """Each α alternates between a solve on all features and one on the support."""
    X, y = G(rows, 2000, 3)
    alphas = np.geomspace(1.0, 0.15, 6)
    path = sparho.LassoHO(variant="relaxed", gamma=0).path(X, y, alphas)
    for alpha, coef in zip(alphas, path.coefs, strict=True):
        support = Lasso(alpha, tol=1e-12, max_iter=10**5).fit(X, y).coef_ != 0
        expected = np.zeros(2000)
        expected[support] = np.linalg.lstsq(X[:, support] - X[:, support].mean(axis=0), y)[0]
        assert_allclose(coef, expected, atol=1e-6)


def test_a_solve_after_one_on_the_support_considers_every_feature():
    X, y = G(40, 2000, 0)
    problem = sparho.Problem(sparho.SquaredLoss(), sparho.L1(), X, y, fit_intercept=True)
    solver, accuracy = create_row_solver(problem), Accuracy(TIGHT)
    solver.solve(0.9, accuracy)
    with solver.confined(solver.get_support_mask()):
        solver.solve(0.0, accuracy)
    assert solver.solve(0.1, accuracy)
    result = solver.result(TIGHT)
    assert compute_violation(problem, 0.1, result.coef, result.intercept) < 1e-6
