"""Coefficients and the validation curve at many penalties."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LassoCV, Ridge, lasso_path
from sklearn.model_selection import KFold, cross_val_score
from support import G
from support.estimators import every_model, generate_data, make, predict_response

from sparho import ElasticNetHO, HuberRegressorHO, LassoHO


@pytest.mark.parametrize(
    ("shape", "form"), [((60, 10), np.array), ((60, 10), da.from_array), ((50, 120), sparse.csr_array)]
)
def test_it_is_the_path_of_scikit_learn(shape, form):
    X, y = G(*shape, 0)
    path = LassoHO(tol=1e-8).path(form(X), y)
    reference = LassoCV(alphas=path.alphas, tol=1e-12, max_iter=100_000).fit(X, y)
    coefs = lasso_path(X - X.mean(axis=0), y - y.mean(), alphas=path.alphas, tol=1e-12, max_iter=100_000)[1].T
    assert_allclose(path.coefs, coefs, atol=1e-5)
    assert_allclose(path.intercepts, y.mean() - coefs @ X.mean(axis=0), atol=1e-5)
    assert_allclose(path.mean_loss, reference.mse_path_.mean(axis=1), rtol=1e-3)
    assert_allclose(path.std_error, reference.mse_path_.std(axis=1, ddof=1) / 5**0.5, rtol=1e-2)
    assert path.alpha_min == reference.alpha_
    within = path.mean_loss <= path.mean_loss.min() + path.std_error[path.index_min]
    assert path.alpha_1se == path.alphas[within].max()


@every_model
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"alpha_by": np.arange(8) // 4}], ids=list)
@pytest.mark.dear
def test_it_runs_from_the_empty_model_through_the_tuned_one(name, options):
    X, y = generate_data(name)
    estimator = make(name, **options)
    before, path = dict(vars(estimator)), estimator.path(X, y, 30)
    assert vars(estimator).keys() == before.keys()
    tuned = estimator.fit(X, y)
    assert path.coefs.shape == (30, *tuned.coef_.shape) and path.converged.all()
    assert path.intercepts.shape == (30, *np.shape(tuned.intercept_))
    assert (np.diff(path.alphas) < 0).all() and (path.n_selected[0] == 0 or not path.l1_ratio)
    at = int(np.abs(path.alphas - np.exp(np.log(tuned.alpha_).mean())).argmin())
    assert path.mean_loss[at] == pytest.approx(tuned.cv_loss_, rel=1e-3)
    assert_allclose(predict_response(path.model(at), X), predict_response(tuned, X), atol=1e-3)


@every_model
def test_its_models_are_those_of_their_parameters(name):
    X, y = generate_data(name)
    path = pickle.loads(pickle.dumps(make(name).path(X, y, 20)))
    for at, index in (("min", path.index_min), ("1se", path.index_1se), (-1, 19)):
        model = path.model(at)
        assert model.alpha_ == path.alphas[index] and "given alpha" in model.summary()
        assert_allclose(type(model)(**model.get_params()).fit(X, y).coef_, model.coef_, atol=1e-3)
    with pytest.raises(ValueError, match="at must be"):
        path.model("best")


def test_given_values_are_sorted_and_may_be_anywhere():
    X, y = G(60, 10, 0)
    path = LassoHO().path(X, y, [0.01, 50.0, 0.0, 0.3])
    assert path.alphas.tolist() == [50.0, 0.3, 0.01, 0.0]
    assert path.n_selected[[0, -1]].tolist() == [0, 10]


def test_a_ridge_starts_where_it_begins_to_move():
    path = ElasticNetHO(l1_ratio=0).path(*G(100, 20, 0))
    assert path.mean_loss[0] > 3 * path.mean_loss.min() and path.mean_loss[25] < 0.99 * path.mean_loss[0]


def test_a_wide_ridge_has_the_coefficients_of_its_features():
    X, y = G(30, 90, 0)
    path = ElasticNetHO(l1_ratio=0).path(X + 2, y, [3.0, 0.1])
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        reference = Ridge(30 * alpha).fit(X + 2, y)
        assert_allclose([*coef, intercept], [*reference.coef_, reference.intercept_], atol=1e-5)


def test_a_large_ridge_has_its_exact_curve_between_the_solves():
    X, y = G(300, 700, 0, k=300)
    path = ElasticNetHO(l1_ratio=0).path(X, y)
    for alpha, loss in zip(path.alphas[1::14], path.mean_loss[1::14], strict=True):
        scores = cross_val_score(Ridge(240 * alpha), X, y, scoring="neg_mean_squared_error")
        assert loss == pytest.approx(-scores.mean(), rel=3e-4)


def test_a_wide_ridge_with_many_penalties_keeps_its_features():
    (X, y), model = G(30, 90, 0), ElasticNetHO(l1_ratio=0, alpha_by=np.arange(90) < 5)
    assert model.path(X, y).mean_loss.min() == pytest.approx(model.fit(X, y).cv_loss_, rel=0.01)


def test_the_curve_follows_scoring():
    X, y = G(60, 10, 0)
    path = LassoHO(scoring="neg_mean_absolute_error").path(X, y, [0.5, 0.1])
    expected = [
        -cross_val_score(Lasso(a), X, y, scoring="neg_mean_absolute_error").mean() for a in path.alphas
    ]
    assert_allclose(path.mean_loss, expected, rtol=1e-3)


def test_folds_from_a_generator_are_left_for_the_fit():
    X, y = G(30, 5, 0)
    model = LassoHO(cv=KFold(3).split(X))
    assert model.path(X, y).mean_loss.min() == pytest.approx(model.fit(X, y).cv_loss_, rel=1e-3)


def test_a_constant_target_has_an_empty_path():
    path = LassoHO().path(G(30, 5, 0)[0], np.full(30, 2.0), 5)
    assert not path.coefs.any() and path.intercepts.tolist() == [2.0] * 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"alphas": 1}, "at least 2"),
        ({"alphas": 0.5}, "a count or a list"),
        ({"alphas": [1, -1]}, "must not be negative"),
        ({"alphas": 10**12}, "too much memory"),
        ({"y": np.ones((30, 2))}, "one at a time"),
    ],
)
def test_the_cause_is_named(arguments, message):
    X, y = G(30, 5, 0)
    with pytest.raises((ValueError, MemoryError), match=message):
        LassoHO().path(**{"X": X, "y": y} | arguments)


def test_a_search_that_is_cut_short_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        path = LassoHO(max_iter=2).path(*G(300, 700, 0))
    assert path.converged.all()


def test_a_ridge_with_little_to_gain_starts_near_the_empty_model():
    X, y = G(3000, 5, 0)
    y = y + 30 * np.random.default_rng(1).standard_normal(3000)
    path = ElasticNetHO(l1_ratio=0).path(X, y)
    assert np.abs(path.coefs[0]).max() < 0.02 * np.abs(path.coefs[path.index_min]).max()


def test_one_standard_error_is_that_of_the_rule_among_outliers():
    X, y = G(200, 20, 0)
    y[:4] += 100
    model = HuberRegressorHO(delta=1.5, rule="1se")
    assert model.path(X, y).alpha_1se == pytest.approx(model.fit(X, y).alpha_, rel=0.1)
