"""Unequal scales, near-copies, tiny noise and tiny penalties."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, MultiTaskLasso, Ridge
from sklearn.model_selection import KFold
from support import G, compute_mean_loss, compute_objective, compute_violation, generate_target
from support.models import LOSSES

import sparho
from sparho import L1, CrossVal, ElasticNet, GroupL1, HuberLoss, PoissonLoss, Problem, SquaredLoss, solve
from sparho._solver.objective import Objective

pytestmark = pytest.mark.usefixtures("each_solver")

pytestmark = pytest.mark.filterwarnings("error")


def open_folds(problem):
    folds = list(KFold(5).split(problem.target))
    workspace = CrossVal(folds).open(problem)
    return workspace, workspace.alpha_max(), folds


def compute_least_squares_error(X, y, folds):
    X = np.column_stack([np.ones(len(y)), X / X.std(axis=0)])
    return np.mean([np.mean((X[b] @ np.linalg.lstsq(X[a], y[a])[0] - y[b]) ** 2) for a, b in folds])


def generate_years():
    X, y = G(200, 12, 0)
    X[:, 0] = np.random.default_rng(0).integers(1990, 2020, 200)
    X[:, 1] = X[:, 0] ** 2
    factors = np.r_[0.0, 0.0, np.ones(10)]
    return X, y + 0.01 * (X[:, 0] - 2000) ** 2, np.arange(12) // 2, factors


def load_raw_diabetes():
    return *load_diabetes(return_X_y=True, scaled=False), [0, 0, 1, 1, 2, 2, 2, 2, 2, 2], None


@pytest.mark.parametrize("data", [generate_years, load_raw_diabetes])
def test_groups_converge_on_columns_of_unequal_scales(data):
    X, y, labels, factors = data()
    model = sparho.GroupLassoHO(feature_groups=labels, penalty_factor=factors).fit(X, y)
    problem = Problem(SquaredLoss(), GroupL1.from_labels(labels, factors=factors), X, y, fit_intercept=True)
    assert compute_violation(problem, model.alpha_, model.coef_, model.intercept_) < 1e-5


def test_tasks_with_near_copies_get_the_coefficients_of_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 30))
    X[:, 15:] = X[:, :15] + 1e-3 * X[:, 15:]
    Y = X[:, :5] @ rng.standard_normal((5, 3)) + rng.standard_normal((200, 3))
    model = sparho.MultiTaskLassoHO().fit(X, Y)
    reference = MultiTaskLasso(model.alpha_, tol=1e-13, max_iter=10**7).fit(X, Y)
    assert_allclose(model.coef_, reference.coef_, atol=1e-4)
    assert ((model.coef_ != 0) == (reference.coef_ != 0)).all()


@pytest.mark.parametrize("seed", range(12))
def test_poisson_converges_on_counts_over_ten_decades(seed):
    X, _ = G(100, 5, seed)
    y = np.random.default_rng(seed + 1).poisson(np.exp(10 + 5 * X[:, 0]))
    model = sparho.PoissonRegressorHO().fit(X, y)
    problem = Problem(PoissonLoss(), L1(), X, y, fit_intercept=True)
    assert compute_violation(problem, model.alpha_, model.coef_, model.intercept_) < 1e-2
    assert model.coef_[0] == pytest.approx(5, rel=1e-3)


@pytest.mark.parametrize("tol", [0.1, 0.02, 1e-3, 1e-6])
@pytest.mark.parametrize("start", [1.0, 1e-3, 1e-6])
def test_huber_with_a_small_threshold_is_as_accurate_as_it_claims(tol, start):
    rng = np.random.default_rng(1)
    X = rng.lognormal(size=(300, 10))
    y = X[:, :3].sum(1) + 0.001 * rng.normal(size=300)
    problem = Problem(HuberLoss(1.4e-3), L1(), X, y, fit_intercept=True)
    workspace, top, folds = open_folds(problem)
    workspace.evaluate(start * top, tol)
    for alpha in top * np.array([0.3, 0.6, 0.9, 0.5, 0.01]):
        evaluation, values = workspace.evaluate(alpha, tol), []
        for train, test in folds:
            fold = Problem(problem.datafit, L1(), X[train], y[train], fit_intercept=True)
            exact = solve(fold, alpha, tol=1e-9)
            assert compute_violation(fold, alpha, exact.coef, exact.intercept) < 1e-6
            values.append(compute_mean_loss(problem, exact.coef, exact.intercept, test))
        assert evaluation.converged
        assert evaluation.value == pytest.approx(np.mean(values), rel=max(tol, 1e-3))


@pytest.mark.parametrize("penalty", ["group", "l1", "ridge"])
@pytest.mark.parametrize("distance", [1e-2, 1e-4, 1e-5])
@pytest.mark.parametrize(("n", "p"), [(200, 10), (400, 350)])
@pytest.mark.parametrize("max_iter", [1, 500])
def test_a_gap_is_a_bound_with_nearly_collinear_unpenalised_columns(penalty, distance, n, p, max_iter):
    X, y = G(n, p, 0)
    z, factors = X[:, 1].copy(), np.r_[0.0, 0.0, np.ones(p - 2)]
    penalty = {
        "group": GroupL1.from_labels(np.arange(p) // 2, factors=factors),
        "l1": L1(factors=factors),
        "ridge": ElasticNet(0.0, factors=factors),
    }[penalty]
    # The same model, with orthogonal columns for the unpenalised part.
    easy = Problem(SquaredLoss(), penalty, X.copy(), y, fit_intercept=True)
    best = solve(easy, 0.05, tol=1e-11)
    assert compute_violation(easy, 0.05, best.coef, best.intercept) < 1e-6
    X[:, 1] = X[:, 0] + distance * z
    problem = Problem(SquaredLoss(), penalty, X, y, fit_intercept=True)
    with warnings.catch_warnings(action="ignore"):
        result = solve(problem, 0.05, tol=1e-4, max_iter=max_iter)
    excess = compute_objective(problem, 0.05, result.coef, result.intercept)
    excess -= compute_objective(easy, 0.05, best.coef, best.intercept)
    assert excess <= result.dual_gap + 1e-9
    assert result.converged or max_iter == 1


@pytest.mark.parametrize("p", [10, 80])
@pytest.mark.parametrize("tol", [1e-3, 1e-7])
def test_a_column_1e15_times_the_others_is_as_good_as_unpenalised(p, tol):
    X, y = G(100, p, 0)
    factors = np.r_[0.0, np.ones(p - 1)]
    free = open_folds(Problem(SquaredLoss(), L1(factors=factors), X, y, fit_intercept=True))[0]
    large = Problem(SquaredLoss(), L1(), X * np.r_[1e15, np.ones(p - 1)], y, fit_intercept=True)
    slight = Problem(SquaredLoss(), L1(factors=np.maximum(factors, 1e-13)), X, y, fit_intercept=True)
    for problem in (large, slight):
        workspace = open_folds(problem)[0]
        for alpha in (1e6, 0.5, 0.1, 0.01):
            found, expected = workspace.evaluate(alpha, tol), free.evaluate(alpha, 1e-9)
            assert found.converged
            assert found.value == pytest.approx(expected.value, rel=1e-5)
            assert alpha * found.hypergrad == pytest.approx(alpha * expected.hypergrad, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("p", [10, 80])
@pytest.mark.parametrize("tol", [1e-3, 1e-7])
def test_a_validation_loss_of_1e_8_of_the_first_is_accurate(p, tol):
    X, y = G(200, p, 0)
    y = X[:, :5].sum(1) + 1e-4 * (y - X[:, :5].sum(1))
    workspace, _, folds = open_folds(Problem(SquaredLoss(), L1(), X, y, fit_intercept=True))
    for alpha in (1e-2, 1e-5, 1e-7):
        fits = [Lasso(alpha, tol=1e-14, max_iter=10**5).fit(X[a], y[a]) for a, _ in folds]
        errors = [np.mean((fit.predict(X[b]) - y[b]) ** 2) for fit, (_, b) in zip(fits, folds, strict=True)]
        evaluation = workspace.evaluate(alpha, tol)
        assert evaluation.converged
        assert evaluation.value == pytest.approx(np.mean(errors), rel=1e-4)
    assert workspace.evaluate(1e-14, tol).value == pytest.approx(
        compute_least_squares_error(X, y, folds), rel=1e-4
    )


@pytest.mark.parametrize("p", [100, 300])
@pytest.mark.parametrize("outputs", [1, 3])
def test_wide_ridge_follows_the_closed_form_to_interpolation(p, outputs):
    X, y = G(40, p, 0)
    Y = y[:, None] + np.random.default_rng(1).standard_normal((40, outputs))
    workspace, _, folds = open_folds(Problem(SquaredLoss(), ElasticNet(0.0), X, Y, fit_intercept=True))

    def error(alpha):
        fits = [Ridge(32 * alpha, solver="svd").fit(X[a], Y[a]).predict(X[b]) for a, b in folds]
        return np.mean((np.concatenate(fits).reshape(Y.shape) - Y) ** 2)

    for alpha in np.geomspace(1, 1e-6, 12):
        evaluation = workspace.evaluate(alpha, 1e-7)
        assert evaluation.converged
        # Both are of first order in the error of β, which the gap bounds by its square root.
        assert evaluation.value == pytest.approx(error(alpha), rel=1e-5)
        slope = (error(1.01 * alpha) - error(0.99 * alpha)) / 0.02
        assert alpha * evaluation.hypergrad == pytest.approx(slope, rel=1e-3, abs=1e-5 * evaluation.value)


@pytest.mark.parametrize("kind", ["huber", "multinomial"])
@pytest.mark.parametrize("seed", range(4))
def test_long_jumps_to_interpolation_and_back_take_few_rounds(kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(45, 100)) * np.geomspace(1, 1e3, 100)
    problem = Problem(LOSSES[kind], L1(), X, generate_target(kind, X / X.std(0), rng), fit_intercept=True)
    workspace, top, _ = open_folds(problem)
    for share in (1e-2, 1e-4, 1e-6, 1e-8, 1e-10, 1e-12, 1e-3, 1e-1, 1e-5):
        before = workspace.solver.rounds
        assert workspace.evaluate(share * top, 1e-6).converged
        assert workspace.solver.rounds - before < 60
    result = solve(problem, 1e-9 * top, tol=1e-8)
    assert compute_violation(problem, 1e-9 * top, result.coef, result.intercept) < 1e-4


def test_a_dominant_common_factor_does_not_stall_rough_solves():
    rng = np.random.default_rng(0)
    own, common = rng.standard_normal((1000, 400)), rng.standard_normal((1000, 1))
    y = own[:, :200] @ rng.standard_normal(200) / 5 + rng.logistic(size=1000) > 0
    plain, hidden = (sparho.LogisticRegressionHO().fit(X, y) for X in (own, common + 1e-3 * own))
    assert hidden.cv_loss_ == pytest.approx(plain.cv_loss_, rel=0.01)


@pytest.mark.parametrize("size", [10, 60])
def test_large_means_without_an_intercept_do_not_hide_the_groups(size):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((300, 720))
    y = X[:, :240] @ rng.standard_normal(240) + rng.standard_normal(300)
    model = sparho.GroupLassoHO(feature_groups=np.arange(720) // size, fit_intercept=False, cv=3)
    near, far = (clone(model).fit(X + shift, y) for shift in (30, 3000))
    assert far.search_result_.status != "empty"
    assert far.cv_loss_ == pytest.approx(near.cv_loss_, rel=0.01)


def test_a_count_that_is_fitted_exactly_keeps_its_curvature():
    counts = np.arange(1.0, 200.0)
    objective = Objective(Problem(PoissonLoss(), L1(), np.ones((199, 1)), counts), np.ones((1, 199)), None)
    objective._overshot = True
    h, *_ = objective.hessian(objective.at(np.log(counts)[None, None]), np.ones(1))
    assert_allclose(h[0, 0], counts)
