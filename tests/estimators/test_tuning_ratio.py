"""Tuning l1_ratio together with α, and the one-standard-error rule."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, ElasticNetCV, Lasso, Ridge
from sklearn.model_selection import cross_val_score
from support.estimators import every_model, generate_data, make

from sparho import ElasticNetHO, LassoHO


def generate_regression(n, p, k, rho, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    signal = X[:, :k].sum(axis=1)
    return X, signal / signal.std() + 0.7 * rng.standard_normal(n)


def compute_fold_errors(model, X, y):
    model.set_params(tol=1e-9, max_iter=100_000)
    return -cross_val_score(model, X, y, scoring="neg_mean_squared_error")


@pytest.mark.filterwarnings("ignore:Objective did not converge")
@pytest.mark.parametrize(
    "shape", [(100, 20, 3, 0.0), (80, 30, 30, 0.0), (40, 60, 15, 0.7), (400, 20, 10, 0.9)]
)
def test_both_parameters_match_a_grid_of_seven_ratios(shape):
    X, y = generate_regression(*shape, seed=0)
    model = ElasticNetHO().fit(X, y)
    grid = ElasticNetCV(l1_ratio=[0.1, 0.5, 0.7, 0.9, 0.95, 0.99, 1], precompute=True).fit(X, y)
    loss = compute_fold_errors(ElasticNet(model.alpha_, l1_ratio=model.l1_ratio_), X, y).mean()
    assert loss <= 1.001 * grid.mse_path_.mean(axis=2).min()
    assert model.cv_loss_ == pytest.approx(loss, rel=1e-3)
    assert model.n_iter_ <= 45


@pytest.mark.parametrize("seed", [0, 2, 5])
def test_the_basin_near_ridge_regression_is_found(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((50, 500))
    y = X @ rng.standard_normal(500) + rng.standard_normal(50)
    ridge = min(-cross_val_score(Ridge(a), X, y, scoring="neg_mean_squared_error").mean() for a in (50, 500))
    assert ElasticNetHO().fit(X, y).cv_loss_ <= 1.001 * ridge


def test_the_lasso_is_an_answer():
    X, y = generate_regression(100, 200, 2, 0.0, seed=1)
    model = ElasticNetHO().fit(X, y)
    assert model.l1_ratio_ == 1
    assert model.cv_loss_ <= 1.001 * LassoHO().fit(X, y).cv_loss_


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e4, 1.0), (1.0, 1e-5), (1e-3, 1e6)])
def test_predictions_do_not_depend_on_units(x_unit, y_unit, standardize):
    X, y = generate_regression(60, 30, 20, 0.7, seed=2)
    plain = ElasticNetHO(standardize=standardize).fit(X, y)
    scaled = ElasticNetHO(standardize=standardize).fit(X * x_unit, y * y_unit)
    assert plain.l1_ratio_ < 0.9
    np.testing.assert_allclose(scaled.predict(X * x_unit) / y_unit, plain.predict(X), atol=1e-5)


@pytest.mark.parametrize("groups", [None, np.arange(8) // 2])
@pytest.mark.parametrize("name", ["group", "logistic", "multinomial", "poisson", "huber"])
def test_a_tuned_ratio_is_as_good_as_fixed_ones(name, groups):
    X, y = generate_data(name, n=120)
    fits = [make(name, l1_ratio=ratio, feature_groups=groups).fit(X, y) for ratio in (None, 0.1, 0.5, 1.0)]
    assert fits[0].cv_loss_ <= 1.002 * min(fit.cv_loss_ for fit in fits[1:])


def test_a_constant_target_gives_the_empty_model():
    model = ElasticNetHO().fit(generate_regression(30, 5, 1, 0.0, seed=0)[0], np.full(30, 2.0))
    assert model.search_result_.status == "empty"
    assert not model.coef_.any()


def test_a_spent_budget_is_not_convergence():
    with pytest.warns(ConvergenceWarning):
        model = ElasticNetHO(max_iter=9).fit(*generate_regression(60, 30, 20, 0.7, seed=2))
    assert (model.search_result_.status, model.n_iter_) == ("max_iter", 9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("estimator", [LassoHO, ElasticNetHO])
def test_one_standard_error_is_located_to_a_percent(estimator, seed):
    X, y = generate_regression(80, 40, 8, 0.5, seed)
    best, model = estimator().fit(X, y), estimator(rule="1se").fit(X, y)
    assert model.l1_ratio_ == pytest.approx(best.l1_ratio_)

    def errors(alpha):
        return compute_fold_errors(ElasticNet(alpha, l1_ratio=best.l1_ratio_), X, y)

    limit = errors(best.alpha_).mean() + errors(best.alpha_).std(ddof=1) / np.sqrt(5)
    assert errors(model.alpha_).mean() <= limit * (1 + 1e-4) < errors(1.015 * model.alpha_).mean()
    assert model.cv_loss_ == pytest.approx(errors(model.alpha_).mean(), rel=1e-3)
    assert model.n_iter_ <= best.n_iter_ + 8


def test_one_standard_error_refits_at_its_alpha():
    X, y = generate_regression(80, 40, 8, 0.5, seed=0)
    model = LassoHO(rule="1se", tol=1e-10).fit(X, y)
    np.testing.assert_allclose(model.coef_, Lasso(model.alpha_, tol=1e-12).fit(X, y).coef_, atol=1e-7)


def test_one_standard_error_on_noise_is_the_empty_model():
    rng = np.random.default_rng(3)
    assert not LassoHO(rule="1se").fit(rng.standard_normal((60, 20)), rng.standard_normal(60)).coef_.any()


@every_model
def test_one_standard_error_penalises_more(name):
    X, y = generate_data(name)
    best, model = make(name).fit(X, y), make(name, rule="1se").fit(X, y)
    assert model.alpha_ > best.alpha_
    assert model.cv_loss_ > best.cv_loss_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "2se"}, "rule must be"),
        ({"rule": None}, "rule must be"),
        ({"rule": "1se", "cv": [(np.arange(40), np.arange(40, 60))]}, "at least two folds"),
    ],
)
def test_a_bad_rule_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        LassoHO(**options).fit(*generate_data("lasso"))


@pytest.mark.parametrize("name", ["net", "logistic"])
def test_a_list_of_ratios_points_to_tuning(name):
    X, y = generate_regression(30, 5, 2, 0.0, 0)[:2]
    with pytest.raises(ValueError, match=r"l1_ratio must be one number.*use None to tune it"):
        make(name, l1_ratio=[0.1, 0.5]).fit(X, y > 0)
