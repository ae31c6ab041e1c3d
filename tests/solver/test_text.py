"""Large sparse data, where sweeps are rough and Newton steps can run wild."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfTransformer
from support import load

from sparho import L1, CrossVal, LassoHO, LogisticLoss, Problem, SquaredLoss, solve


@pytest.fixture(scope="module")
def posts(data_dir):
    data = load(data_dir, "news20")
    X, y = data["X"], data["y"]
    order = np.random.default_rng(0).permutation(len(y))
    return TfidfTransformer(sublinear_tf=True).fit_transform(X)[order], y[order]


def test_a_cold_logistic_solve_near_separation_is_optimal(posts):
    X, y, alpha = posts[0][:15000], posts[1][:15000], 8e-6
    result = solve(Problem(LogisticLoss(), L1(), X, y, fit_intercept=True), alpha, tol=1e-5)
    assert result.converged
    pull = X.T @ (y - expit(X @ result.coef + result.intercept)) / (len(y) * alpha)
    assert np.abs(pull).max() < 1.01
    np.testing.assert_allclose(pull[result.active_set], np.sign(result.coef[result.active_set]), atol=0.01)


def test_the_rough_loss_is_close_to_the_exact_one(posts):
    X, y = posts[0][:8000], posts[1][:8000]
    folds = CrossVal.kfold(len(y), 3)
    model = LassoHO(cv=folds.folds).fit(X, y)
    exact = folds.value(Problem(SquaredLoss(), L1(), X, y, fit_intercept=True), model.alpha_, tol=1e-3)
    assert model.cv_loss_ == pytest.approx(exact, rel=2e-3)
