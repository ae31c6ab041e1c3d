"""Curves that are flat, or rise, long before their minimum."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from support import G, load
from support.estimators import MODELS, generate_data, make

import sparho
from sparho import ElasticNetHO, LassoHO, LogisticRegressionHO, MultiTaskLassoHO, PoissonRegressorHO
from sparho._criteria import Workspace

pytestmark = pytest.mark.filterwarnings("error")


def compute_cv_error(model, X, y):
    return np.mean((cross_val_predict(model, X, y, cv=5) - y) ** 2)


def compute_best_ridge_error(X, y):
    """From the singular values of each fold, on a grid over 30 decades."""
    alphas, errors = np.geomspace(1e-15, 1e15, 3000), 0
    for train, test in KFold(5).split(X):
        mean, level = X[train].mean(axis=0), y[train].mean()
        U, s, Vt = np.linalg.svd(X[train] - mean, full_matrices=False)
        weights = (s * (U.T @ (y[train] - level)))[:, None] / (s[:, None] ** 2 + len(train) * alphas)
        errors += (((X[test] - mean) @ Vt.T @ weights + level - y[test, None]) ** 2).sum(axis=0)
    return errors.min() / len(y)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e5])
@pytest.mark.parametrize(("n", "p"), [(100, 20), (40, 150), (1500, 150)])
def test_ridge(n, p, unit):
    X, y = G(n, p, 0)
    model = ElasticNetHO(l1_ratio=0).fit(unit * X, y)
    assert model.cv_loss_ == pytest.approx(compute_best_ridge_error(X, y), rel=1e-3)
    assert model.cv_loss_ == pytest.approx(
        compute_cv_error(Ridge(0.8 * n * model.alpha_), unit * X, y), rel=1e-3
    )


def test_ridge_on_raw_riboflavin(data_dir):
    arrays = load(data_dir, "riboflavin")
    X, y = arrays["X"].astype(float), arrays["y"]
    assert ElasticNetHO(l1_ratio=0).fit(X, y).cv_loss_ == pytest.approx(
        compute_best_ridge_error(X, y), rel=0.01
    )


@pytest.mark.parametrize("options", [{}, {"standardize": True}])
@pytest.mark.parametrize("ratio", [0, 1e-4, 0.03])
@pytest.mark.parametrize("name", sorted(set(MODELS) - {"lasso", "multitask"}))
def test_ridge_and_near_it_learn_about_as_much_as_the_lasso(name, ratio, options):
    X, y = generate_data(name, n=200)
    options = options | ({"delta": 1.0} if name == "huber" else {})
    model, lasso = (make(name, l1_ratio=r, **options).fit(X, y) for r in (ratio, 1.0))
    empty = lasso.cv_results_["mean_loss"][0]
    assert empty - model.cv_loss_ > 0.7 * (empty - lasso.cv_loss_) > 0


def test_logistic_ridge():
    X, y = G(100, 20, 0)
    assert LogisticRegressionHO(l1_ratio=0).fit(X, y > 0).cv_loss_ == pytest.approx(0.475, abs=1e-3)


def test_a_fixed_ratio_that_the_units_make_nearly_ridge():
    X, y = G(100, 20, 0)
    assert ElasticNetHO(l1_ratio=0.5).fit(X, 1e4 * y).cv_loss_ == pytest.approx(1.447e8, rel=1e-3)
    assert ElasticNetHO(l1_ratio=0.03).fit(*load_diabetes(return_X_y=True)).cv_loss_ < 2994 * 1.001


@pytest.mark.parametrize(("n", "p"), [(1000, 10), (1000, 1500)])
def test_a_contrast_of_columns_with_a_common_factor(n, p):
    r = np.random.default_rng(0)
    f, U = r.normal(size=(n, 1)), r.normal(size=(n, p))
    X, y = f + 0.01 * U, f[:, 0] + U[:, 0] - U[:, 1] + r.normal(size=n)
    known = compute_cv_error(LinearRegression(), X[:, :3], y)
    assert LassoHO().fit(X, y).cv_loss_ < (1.02 if p == 10 else 1.15 * known)


def test_past_a_rise_on_raw_breast_cancer():
    model = LogisticRegressionHO().fit(*load_breast_cancer(return_X_y=True))
    assert model.alpha_ == pytest.approx(4.1e-4, rel=0.05)
    assert model.cv_loss_ == pytest.approx(
        0.1058, rel=1e-3
    )  # From solves that meet the optimality conditions.


def test_past_the_wild_predictions_of_a_skewed_poisson_model():
    r = np.random.default_rng(4)
    X = r.lognormal(size=(300, 10))
    y = r.poisson(np.exp(1 + 0.3 * X[:, 0] - 0.3 * X[:, 1] + 0.2 * X[:, 2]))
    assert PoissonRegressorHO(cv=KFold(5)).fit(X, y).cv_loss_ <= 0.629


def test_tasks_whose_largest_columns_are_noise():
    r = np.random.default_rng(0)
    X = r.normal(size=(300, 10))
    Y = X[:, 2:].sum(1)[:, None] / np.sqrt(8) + 0.5 * r.normal(size=(300, 3))
    X[:, :2] *= 1e4
    assert MultiTaskLassoHO().fit(X, Y).cv_loss_ <= 0.261


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(("n", "p"), [(100, 40), (500, 1000)])
def test_one_column_that_the_penalty_hardly_touches(n, p, form):
    X, y = G(n, p, 0)
    first = np.arange(p) == 0
    free = LassoHO(penalty_factor=np.where(first, 0, 1)).fit(form(X), y)
    for model in (
        LassoHO(penalty_factor=np.where(first, 1e-13, 1)).fit(form(X), y),
        LassoHO().fit(form(X * np.where(first, 1e15, 1)), y),
    ):
        assert model.cv_loss_ == pytest.approx(free.cv_loss_, rel=1e-3)


def test_many_large_columns_of_noise_on_a_dear_path():
    X, y = G(600, 1200, 0)
    X[:, -100:] *= 1e4
    known = compute_cv_error(LinearRegression(), X[:, np.r_[:5, -100:0]], y)
    assert LassoHO().fit(X, y).cv_loss_ < 1.2 * known


@pytest.mark.parametrize("penalty", [sparho.ElasticNet(0.0), sparho.ElasticNet(1e-4)])
def test_hoag_search_has_the_same_scan(penalty):
    X, y = G(100, 20, 0)
    problem = sparho.Problem(sparho.SquaredLoss(), penalty, X, y, fit_intercept=True)
    result = sparho.hoag_search(problem, criterion=sparho.CrossVal(KFold(5).split(X)))
    assert result.best_value == pytest.approx(compute_best_ridge_error(X, y), rel=1e-3)


def test_a_fold_that_holds_out_the_largest_count_by_far():
    X, _ = G(100, 5, 97)
    y = np.random.default_rng(98).poisson(np.exp(10 + 5 * X[:, 0]))
    np.testing.assert_allclose(PoissonRegressorHO().fit(X, y).coef_, [5, 0, 0, 0, 0], atol=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_the_refit_starts_well_when_the_folds_use_different_columns_that_cancel(seed):
    r = np.random.default_rng(seed)
    U = r.normal(size=(100, 40))
    X, y = r.normal(size=(100, 1)) + 1e-3 * U, r.poisson(np.exp(0.5 * (U[:, 0] - U[:, 1])))
    model = PoissonRegressorHO().fit(X, y)
    gradient = X.T @ (model.predict(X) - y) / 100
    assert np.abs(gradient).max() <= 1.01 * model.alpha_


@pytest.mark.parametrize("name", ["lasso", "logistic", "huber"])
def test_no_step_leaps_the_valley_below_one_large_column_of_noise(name):
    X, y = G(400, 1000, 0)
    y = y + 2 * np.random.default_rng(1).normal(size=400)
    y, noise = y > 0 if name == "logistic" else y, np.random.default_rng(2).normal(size=400)
    free = make(name, penalty_factor=np.arange(1001) < 1000).fit(np.c_[X, noise], y)
    for unit in np.geomspace(1e3, 1e6, 8):
        assert make(name).fit(np.c_[X, unit * noise], y).cv_loss_ == pytest.approx(free.cv_loss_, rel=3e-3)


def compute_best_grid_loss(model, loss, X, y, depth):
    """The least loss of tight solves, from the model's own top down by `depth` in log α."""
    problem = sparho.Problem(loss, sparho.ElasticNet(model.l1_ratio_), X, y, fit_intercept=True)
    workspace, top = sparho.CrossVal(KFold(5).split(X)).open(problem), model.cv_results_["alpha"].max()
    alphas = top * np.exp(-np.arange(0, depth, 0.5))
    return min(workspace.evaluate(alpha, 1e-6, differentiate=False).value for alpha in alphas)


@pytest.mark.parametrize("seed", range(4))
def test_a_rise_that_rests_on_a_few_large_counts_does_not_end_a_dear_path(seed):
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((200, 110))
    X, y = Z * np.geomspace(1e-3, 1, 110), rng.poisson(np.exp(2 + Z[:, :5].sum(axis=1)))
    model = PoissonRegressorHO(cv=KFold(5)).fit(X, y)
    assert model.cv_loss_ <= 1.01 * compute_best_grid_loss(model, sparho.PoissonLoss(), X, y, 16)


@pytest.mark.parametrize("seed", range(4))
def test_one_strong_effect_in_the_smallest_of_many_units(seed):
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((140, 106))
    Y = Z[:, :1] * [1, -1, 2, 0.5] + 0.05 * rng.standard_normal((140, 4))
    units = np.append(10**-1.5, np.geomspace(1e-3, 1e6, 105))
    assert MultiTaskLassoHO().fit(Z * units, Y).cv_loss_ < 0.05 * Y.var(axis=0).mean()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("targets", [1, 2])
def test_a_difference_of_near_copies_with_almost_no_noise(seed, targets):
    rng = np.random.default_rng(seed)
    U, V = rng.standard_normal((2, 600, 8))
    X, y = np.c_[U, U + 1e-4 * V], V.sum(axis=1) + 1e-3 * rng.standard_normal(600)
    model = ElasticNetHO(l1_ratio=0).fit(X, y if targets == 1 else np.c_[y, -y])
    np.testing.assert_allclose(model.cv_loss_, compute_best_ridge_error(X, y), rtol=1e-3)


def test_a_loss_that_moves_with_every_tolerance_is_not_called_converged(monkeypatch):
    evaluate = Workspace.evaluate

    def drifting(self, hp, tol, *rest):
        evaluation = evaluate(self, hp, tol, *rest)
        return evaluation._replace(value=evaluation.value * (1 - 0.01 * np.log(tol)))

    monkeypatch.setattr(Workspace, "evaluate", drifting)
    with pytest.warns(ConvergenceWarning, match="inner_solve"):
        LassoHO().fit(*G(40, 5, 0))


@pytest.mark.parametrize("seed", range(6))
def test_many_weak_effects_in_the_smaller_units(seed):
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((200, 230))
    X, y = Z * np.geomspace(0.1, 1, 230), 1.3 * Z[:, :15].sum(axis=1) + rng.standard_normal(200)
    model = LassoHO().fit(X, y)
    assert model.cv_loss_ <= 1.01 * compute_best_grid_loss(model, sparho.SquaredLoss(), X, y, 9)


def test_tasks_on_moments_with_common_factors_and_unequal_units_converge_in_few_rounds():
    rng = np.random.default_rng(0)
    Z = (rng.standard_normal((420, 2)) @ rng.standard_normal((2, 130)) + rng.standard_normal((420, 130))) > 1
    Y = Z[:, :3] @ rng.standard_normal((3, 6)) + 0.2 * rng.standard_normal((420, 6))
    result = MultiTaskLassoHO().fit(Z * np.geomspace(1, 1e3, 130), Y).search_result_
    assert all(record.converged for record in result.history)


@pytest.mark.parametrize("seed", range(20))
def test_signal_in_the_last_columns_to_enter_is_found_with_hardly_more_rows_than_columns(seed):
    rng = np.random.default_rng(seed)
    Z = np.exp(rng.standard_normal((130, 97)))
    units = np.sort(10 ** rng.uniform(-3, 6, 97))
    y = 0.3 * Z[:, :4].sum(axis=1) + 3 * Z[:, -1] + Z[:, 40] + 0.005 * rng.standard_normal(130)
    assert ElasticNetHO(l1_ratio=0.5).fit(Z * units, y).cv_loss_ < 0.01


@pytest.mark.parametrize(
    "option", [{"positive": True}, {"fit_intercept": False}, {"penalty_factor": np.r_[np.inf, np.ones(99)]}]
)
def test_the_walk_ends_when_the_model_cannot_reach_least_squares(option):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((160, 100))
    y = 5 + X @ np.r_[-5, np.linspace(-1, 1, 99)] + 1e-3 * rng.standard_normal(160)
    assert LassoHO(**option).fit(X, y).n_iter_ < 50
