"""A ridge that is fitted on principal components."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from support import G
from support.estimators import generate_data, make, predict_response

from sparho import ElasticNet, ElasticNetHO, LogisticLoss, Problem, SquaredLoss
from sparho._fitting.components import Components


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_it_is_the_ridge_of_scikit_learn(form, fit_intercept):
    X, y = G(40, 150, 0)
    X, y, factors = X + 3, y + 5, np.resize([1.0, 4.0, 0.25], 150)
    model = ElasticNetHO(l1_ratio=0.0, fit_intercept=fit_intercept, penalty_factor=factors, tol=1e-10).fit(
        form(X), y
    )
    Z = X / np.sqrt(factors)
    reference = Ridge(40 * model.alpha_, fit_intercept=fit_intercept).fit(Z, y)
    assert_allclose(model.coef_, reference.coef_ / np.sqrt(factors), atol=1e-7)
    assert model.intercept_ == pytest.approx(reference.intercept_, abs=1e-6)
    held_out = cross_val_predict(Ridge(32 * model.alpha_, fit_intercept=fit_intercept), Z, y, cv=KFold(5))
    assert_allclose(model.cv_predictions_, held_out, atol=1e-3)
    assert model.selection_share_.tolist() == [1.0] * 150


@pytest.mark.parametrize(
    ("name", "n"), [("net", 50), *product(["logistic", "multinomial", "poisson", "huber"], [50, 400])]
)
def test_every_loss_gives_the_model_of_the_features(monkeypatch, name, n):
    (X, y), weights = generate_data(name, n=n, p=120), np.resize([1.0, 2.0, 0.5], n)
    X[:, 3], X[:, 4] = 7.0, X[:, 4] + 1e6
    factors = np.where(np.arange(120) == 5, np.inf, np.resize([1.0, 3.0], 120))
    options = dict(l1_ratio=0.0, tol=1e-10, penalty_factor=factors)
    found, of = [], Components.of
    monkeypatch.setattr(Components, "of", lambda problem: found.append(of(problem)) or found[-1])
    reduced = make(name, **options).fit(X, y, weights)
    assert found[0] is not None
    monkeypatch.setattr(Components, "of", lambda problem: None)
    whole = make(name, **options).fit(X, y, weights)
    assert reduced.cv_loss_ == pytest.approx(whole.cv_loss_, rel=1e-3)
    assert_allclose(predict_response(reduced, X), predict_response(whole, X), rtol=0.05, atol=0.02)
    assert not reduced.coef_[..., [3, 5]].any()
    assert reduced.search_result_.history[-1].support == whole.search_result_.history[-1].support


def test_components_that_rounding_would_lose_are_not_used():
    X, y = G(30, 100, 0)

    def components(X):
        return Components.of(Problem(SquaredLoss(), ElasticNet(0.0), X, y, fit_intercept=True))

    assert components(X) is not None
    assert components(X * np.where(np.arange(100) < 5, 1e9, 1.0)) is None
    assert components(X[np.arange(30) % 29]) is None


def test_tall_data_is_rotated_unless_its_columns_are_dependent():
    X, y = G(400, 60, 0)

    def components(X):
        return Components.of(Problem(LogisticLoss(), ElasticNet(0.0), X, y > 0, fit_intercept=True))

    assert_allclose(np.corrcoef(components(X.cumsum(axis=1)).problem.design.T), np.eye(60), atol=1e-9)
    assert components(X[:, np.arange(60) % 59]) is None
