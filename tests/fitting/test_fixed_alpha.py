"""A fit at a given penalty."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from support import G
from support.estimators import every_model, generate_data, get_tuned_parameters, make

from sparho import ElasticNetHO, HuberRegressorHO, LassoHO, LogisticRegressionHO, plot_search

EXACT = dict(tol=1e-12, max_iter=100_000)


@pytest.mark.parametrize("shape", [(60, 8), (40, 150), (900, 400)])
@pytest.mark.parametrize("ratio", [1.0, 0.4])
def test_it_is_the_model_of_scikit_learn(shape, ratio):
    (X, y), weights = G(*shape, 0), np.resize([1.0, 2.0, 0.0], shape[0])
    model = ElasticNetHO(alpha=0.03, l1_ratio=ratio, tol=1e-10).fit(X, y, weights)
    reference = linear_model.ElasticNet(0.03, l1_ratio=ratio, **EXACT).fit(X, y, weights)
    assert_allclose(model.coef_, reference.coef_, atol=1e-6)
    assert model.intercept_ == pytest.approx(reference.intercept_, abs=1e-6)


@pytest.mark.parametrize("alpha", [0.0, 1e9])
def test_the_ends_are_least_squares_and_the_mean(alpha):
    X, y = G(60, 8, 0)
    expected = y.mean() if alpha else linear_model.LinearRegression().fit(X, y).predict(X)
    assert_allclose(LassoHO(alpha=alpha).fit(X, y).predict(X), expected, atol=1e-7)


@every_model
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"alpha_by": np.arange(8) // 4}], ids=list)
@pytest.mark.dear
def test_a_tuned_model_is_refitted_from_its_penalties(name, options):
    X, y = generate_data(name)
    tuned = make(name, **options).fit(X, y)
    again = clone(tuned).set_params(alpha=tuned.alpha_, **get_tuned_parameters(tuned)).fit(X, y)
    assert_allclose(again.coef_, tuned.coef_, atol=1e-5)
    assert again.n_iter_ == 0 and again.search_result_.status == "fixed"
    assert not any(hasattr(again, key) for key in ("cv_loss_", "cv_results_", "alphas_", "mse_path_"))
    assert "given alpha" in pickle.loads(pickle.dumps(again)).summary()
    assert "selection_share" not in again.coef_table()


@pytest.mark.parametrize("form", [np.array, da.from_array])
@pytest.mark.parametrize("alpha", [0.1, [0.1, 0.3]])
def test_each_target_has_its_own(form, alpha):
    X, y = G(50, 6, 0)
    Y = np.column_stack([y, X[:, 5] - y])
    model = LassoHO(alpha=alpha).fit(form(X), Y)
    for coef, column, one in zip(model.coef_, Y.T, np.broadcast_to(alpha, 2), strict=True):
        assert_allclose(coef, linear_model.Lasso(one, **EXACT).fit(X, column).coef_, atol=1e-7)
    assert "2 targets" in model.summary()


def test_a_ratio_that_cannot_be_tuned_is_warned_of():
    with pytest.warns(UserWarning, match="pass its l1_ratio_"):
        assert ElasticNetHO(alpha=0.1).fit(*G(30, 5, 0)).l1_ratio_ == 0.5


def test_it_needs_no_folds():
    model = LogisticRegressionHO(alpha=0.01, cv=50).fit([[0.0], [1.0]], ["a", "b"])
    assert model.predict([[0.0], [1.0]]).tolist() == ["a", "b"]


def test_the_huber_threshold_follows_the_residuals():
    X, y = G(300, 8, 0)
    y = y + 100 * X[:, 0] + 60 * (np.arange(300) < 15)
    model = HuberRegressorHO(alpha=0.01).fit(X, y)
    assert model.delta_ < 4 and abs(model.intercept_) < 0.5


def test_a_fit_that_runs_out_of_time_says_so():
    with pytest.warns(ConvergenceWarning, match="max_time"):
        LassoHO(alpha=1e-4, max_time=1e-9).fit(*G(200, 2000, 0))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LassoHO(alpha=-1), "alpha must not be negative"),
        (LassoHO(alpha=np.nan), "alpha contains NaN"),
        (LassoHO(alpha=[0.1, 1]), r"path\(X, y, alphas="),
    ],
)
def test_the_cause_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*G(30, 5, 0))


def test_there_is_no_search_to_plot():
    with pytest.raises(ValueError, match="path"):
        plot_search(LassoHO(alpha=0.1).fit(*G(30, 5, 0)))
