"""The public searches, end to end. Cross-validation errors are checked with scikit-learn."""

import math
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, lars_path
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, LeaveOneOut

from sparho import (
    L1,
    CrossVal,
    LogisticLoss,
    Problem,
    SquaredLoss,
    WeightedL1,
    grad_search,
    hoag_search,
    implicit_forward,
    outer_objective,
    solve,
)
from sparho._criteria import open_workspace
from sparho._search import tune


def generate_gaussian(n, p, seed, k=5):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, X[:, :k].sum(1) + rng.standard_normal(n)


def generate_mixed(seed):
    rng = np.random.default_rng([7, seed])
    n, p = rng.choice([25, 40, 80, 150]), rng.choice([8, 30, 100, 400])
    X = rng.standard_normal((n, p)) + rng.choice([0, 1]) * rng.standard_normal((n, 1))
    k = min(p, rng.choice([0, 2, 5, 20]))
    return X, X[:, :k] @ rng.standard_normal(k) + rng.choice([0.3, 1, 3]) * rng.standard_normal(n)


def create_lasso_problem(X, y, penalty=None):
    return Problem(SquaredLoss(), penalty or L1(), X, y, fit_intercept=True)


def create_five_folds(X):
    return CrossVal(list(KFold(5).split(X)))


def compute_alpha_max(X, y):
    return np.abs(X.T @ (y - y.mean())).max() / len(y)


def compute_exact_errors(X, y, alphas):
    """The 5-fold error at each α, from the piecewise linear path of each fold."""
    unit = 1e4  # lars_path stops at an absolute α of 1e-7.
    errors = []
    for train, test in KFold(5).split(X):
        mean, level = X[train].mean(0), y[train].mean()
        knots, _, path = lars_path(
            X[train] - mean, unit * (y[train] - level), method="lasso", alpha_min=unit * min(alphas) / 2
        )
        predictions = [
            np.interp(alphas, knots[::-1] / unit, row[::-1] / unit) for row in (X[test] - mean) @ path
        ]
        errors.append(np.mean((np.array(predictions).T + level - y[test]) ** 2, axis=1))
    return np.mean(errors, axis=0)


def compute_excess_over_grid(X, y, alpha):
    errors = compute_exact_errors(X, y, np.r_[alpha, compute_alpha_max(X, y) * np.geomspace(1, 1e-3, 100)])
    return errors[0] / errors[1:].min() - 1


class PlainCriterion:
    """A user's criterion: a function of log α that never calls the solver."""

    def __init__(self, function):
        self.function = function

    def value(self, problem, hp, solver, *, x0=None, tol=None):
        return self.function(math.log(hp))[0]

    def value_and_hypergrad(self, problem, hp, solver, hypergrad, *, x0=None, tol=None):
        value, slope = self.function(math.log(hp))
        coef = np.zeros(problem.n_features)
        return SimpleNamespace(value=value, hypergrad=slope / hp, coef=coef, active_set=np.flatnonzero(coef))


def test_estimators_search_is_as_good_as_a_grid_on_sixty_problems():
    excess, evaluations = [], []
    for X, y in map(generate_mixed, range(60)):
        search = tune(
            open_workspace(create_lasso_problem(X, y), create_five_folds(X), solve, implicit_forward)
        )
        assert search.result(1e-5).converged
        excess.append(compute_excess_over_grid(X, y, search.best.hyperparam))
        evaluations.append(len(search.history))
    assert np.mean(np.array(excess) <= 1e-3) >= 0.95
    assert max(excess) <= 0.01
    assert np.mean(evaluations) <= 16


@pytest.mark.parametrize("seed", range(20))
def test_default_search_is_as_good_as_a_grid_among_local_minima(seed):
    X, y = generate_gaussian(40, 150, seed)
    result = hoag_search(create_lasso_problem(X, y), criterion=create_five_folds(X))
    assert result.converged
    assert compute_excess_over_grid(X, y, result.best_hyperparam) <= 1e-3


def test_result_is_the_refit_at_the_best_record():
    X, y = generate_gaussian(60, 30, 0)
    seen = []
    result = hoag_search(create_lasso_problem(X, y), criterion=create_five_folds(X), callback=seen.append)
    reference = Lasso(result.best_hyperparam, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(result.best_coef, reference.coef_, atol=1e-4)
    assert result.best_intercept == pytest.approx(reference.intercept_, abs=1e-4)
    assert result.best_value == pytest.approx(
        compute_exact_errors(X, y, [result.best_hyperparam])[0], rel=1e-5
    )
    assert result.best_value == min(record.value for record in seen if record.phase == "hoag")
    assert [record.iteration for record in seen] == list(range(result.n_iter))
    assert seen[0].phase == "scan"
    assert seen[0].fold_values.mean() == pytest.approx(seen[0].value)
    assert pickle.loads(pickle.dumps(result)).history[-1].value == seen[-1].value


def test_start_above_alpha_max_leaves_the_plateau():
    X, y = load_diabetes(return_X_y=True)
    y = y / y.std()
    result = hoag_search(create_lasso_problem(X, y), 1.0)
    assert result.converged
    assert r2_score(y, X @ result.best_coef + result.best_intercept) > 0.5
    assert grad_search(create_lasso_problem(X, y), 1.0, lr=1.0).best_coef.any()


def test_step_onto_the_plateau_comes_back():
    X, y = generate_gaussian(40, 150, 19)
    result = hoag_search(
        create_lasso_problem(X, y), 0.5 * compute_alpha_max(X, y), criterion=create_five_folds(X)
    )
    assert result.converged
    assert result.best_coef.any()


@pytest.mark.parametrize("share", [None, 0.3])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1e-4), (1, 1e6), (1e3, 1)])
def test_units_change_nothing(x_unit, y_unit, share):
    X, y = generate_gaussian(50, 80, 1)
    plain, scaled = (
        hoag_search(create_lasso_problem(A, b), share and share * compute_alpha_max(A, b))
        for A, b in [(X, y), (x_unit * X, y_unit * y)]
    )
    assert scaled.best_hyperparam == pytest.approx(plain.best_hyperparam * x_unit * y_unit, rel=1e-5)
    np.testing.assert_allclose(scaled.best_coef * x_unit / y_unit, plain.best_coef, atol=1e-5)


@pytest.mark.parametrize("p", [20, 150])
def test_tiny_start_climbs_out(p):
    X, y = generate_gaussian(40, p, 3)
    result = hoag_search(
        create_lasso_problem(X, y), 1e-6 * compute_alpha_max(X, y), criterion=create_five_folds(X)
    )
    assert compute_excess_over_grid(X, y, result.best_hyperparam) <= 1e-3
    assert not grad_search(create_lasso_problem(X, y), 1e-9 * compute_alpha_max(X, y)).converged


@pytest.mark.parametrize("hp0", [None, 0.02, 7.0])
@pytest.mark.parametrize("function", [lambda t: (t**2 + 10, 2 * t), lambda t: (abs(t) + 10, np.sign(t))])
def test_users_criterion_with_its_minimum_above_alpha_max(function, hp0):
    X, y = generate_gaussian(30, 8, 0)
    result = hoag_search(create_lasso_problem(X, y / 10), hp0, criterion=PlainCriterion(function))
    assert result.converged
    assert result.best_hyperparam == pytest.approx(1, abs=1e-3)


def test_users_solver_is_used():
    X, y = generate_gaussian(50, 20, 2)
    tolerances = []

    def solver(problem, hp, *, x0=None, tol=1e-8):
        tolerances.append(tol)
        return solve(problem, hp, x0=x0, tol=tol)

    result = hoag_search(create_lasso_problem(X, y), solver=solver, inner_tol=1e-7)
    assert len(tolerances) > 5 * result.n_iter
    assert tolerances[-1] == 1e-7
    assert result.best_value == pytest.approx(hoag_search(create_lasso_problem(X, y)).best_value, rel=1e-4)


@pytest.mark.parametrize("hp0", [None, 0.1])
def test_failed_gradients_are_not_convergence(hp0):
    result = hoag_search(
        create_lasso_problem(*generate_gaussian(30, 8, 0)),
        hp0,
        criterion=PlainCriterion(lambda t: (1.0, math.nan)),
    )
    assert (result.converged, result.status) == (False, "failed")
    assert np.isfinite(result.best_coef).all()


def test_nothing_is_learnt_from_validation_rows():
    X, y = generate_gaussian(20, 200, 0, k=0)
    assert (
        hoag_search(create_lasso_problem(X, y), criterion=CrossVal(list(LeaveOneOut().split(X)))).best_value
        > 0.3
    )


def test_pure_noise_gives_nearly_the_empty_model():
    results = [hoag_search(create_lasso_problem(*generate_gaussian(100, 30, seed, k=0))) for seed in range(9)]
    assert all(result.converged for result in results)
    assert np.median([np.count_nonzero(result.best_coef) for result in results]) <= 1
    assert any(result.status == "empty" for result in results)


@pytest.mark.parametrize("hp0", [None, 0.1])
def test_constant_target(hp0):
    result = hoag_search(create_lasso_problem(generate_gaussian(30, 8, 0)[0], np.full(30, 2.0)), hp0)
    assert result.converged
    assert not result.best_coef.any()
    assert result.best_intercept == pytest.approx(2)


@pytest.mark.parametrize("hp0", [None, 0.1])
def test_exact_target_goes_flat(hp0):
    X, _ = generate_gaussian(60, 10, 0)
    result = hoag_search(create_lasso_problem(X, X[:, :3].sum(1)), hp0)
    assert result.status == "flat"
    np.testing.assert_allclose(result.best_coef, np.arange(10) < 3, atol=1e-4)


def test_separable_classes_go_flat():
    X, _ = generate_gaussian(60, 5, 0)
    X[:, 0] += 2 * np.sign(X[:, 0])
    problem = Problem(LogisticLoss(), L1(), X, (X[:, 0] > 0) * 1.0, fit_intercept=True)
    result = hoag_search(problem)
    assert result.status == "flat"
    assert np.isfinite(result.best_coef).all()
    assert result.best_hyperparam == hoag_search(problem, n_iter=1000).best_hyperparam


def test_one_alpha_per_feature_improves_on_the_best_single_alpha():
    X, y = generate_gaussian(60, 12, 0)
    X[:, 1] = X[:, 0]
    result = hoag_search(create_lasso_problem(X, y, WeightedL1()), n_iter=30)
    assert result.best_hyperparam.shape == (12,)
    assert result.best_value < 0.99 * hoag_search(create_lasso_problem(X, y)).best_value


def test_budgets_give_the_best_so_far_as_not_converged():
    problem = create_lasso_problem(*generate_gaussian(40, 20, 0))
    result = hoag_search(problem, n_iter=2)
    assert (result.status, result.converged, result.n_iter) == ("max_iter", False, 2)
    result = tune(open_workspace(problem, None, solve, implicit_forward), deadline=0.0).result(1e-5)
    assert (result.status, result.converged, result.n_iter) == ("max_time", False, 1)


def test_grad_search_steps_at_a_fixed_rate():
    criterion = PlainCriterion(lambda t: (t**2 + 10, 2 * t))
    problem = create_lasso_problem(*generate_gaussian(30, 8, 0))
    result = grad_search(problem, math.e, criterion=criterion, n_iter=4, lr=0.25)
    np.testing.assert_allclose(np.log([r.hyperparam for r in result.history]), [1, 0.5, 0.25, 0.125])
    assert (result.status, result.best_value) == ("max_iter", pytest.approx(10 + 0.125**2))
    assert grad_search(problem, math.e, criterion=criterion, lr=0.25).converged
    assert grad_search(problem, math.e, criterion=criterion, lr=10.0).status == "failed"


def test_scipy_drives_the_outer_objective():
    X, y = generate_gaussian(200, 20, 0)
    found = minimize(
        outer_objective(create_lasso_problem(X, y), create_five_folds(X)), [-1.5], jac=True, method="L-BFGS-B"
    )
    errors = compute_exact_errors(X, y, np.exp(found.x[0] + np.array([0, -1e-4, 1e-4])))
    assert found.fun == pytest.approx(errors[0], rel=1e-6)
    assert errors.argmin() == 0

    objective = outer_objective(create_lasso_problem(X, y, WeightedL1()))
    theta, direction = np.full(20, -2.0), np.random.default_rng(0).standard_normal(20)
    difference = (objective(theta + 1e-5 * direction)[0] - objective(theta - 1e-5 * direction)[0]) / 2e-5
    assert objective(theta)[1] @ direction == pytest.approx(difference, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hp0", 0.0),
        ("hp0", -1.0),
        ("hp0", [1.0, 2.0]),
        ("n_iter", 0),
        ("n_iter", 2.5),
        ("inner_tol", 0),
        ("outer_tol", math.nan),
        ("max_step", -1),
        ("C", "a"),
        ("tolerance_decrease", "linear"),
        ("callback", 3),
    ],
)
def test_bad_argument_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        hoag_search(create_lasso_problem(*generate_gaussian(20, 6, 0)), **{name: value})


def test_a_scan_without_slopes_does_not_pass_off_the_empty_model():
    def hypergrad(problem, hp, result, d_coef):
        return math.nan if len(result.active_set) else 0.0

    result = hoag_search(create_lasso_problem(*generate_gaussian(60, 20, 0)), hypergrad=hypergrad)
    assert not result.converged
    assert result.best_value == pytest.approx(min(record.value for record in result.history), rel=1e-14)


def test_a_criterion_that_turns_negative_where_it_has_no_slope():
    criterion = PlainCriterion(lambda t: (1 + 2 * t, 2.0 if t > -0.5 else math.nan))
    assert not hoag_search(create_lasso_problem(*generate_gaussian(60, 20, 0)), criterion=criterion).converged


def test_a_value_that_no_tighter_solve_confirms_is_not_converged(monkeypatch):
    X, y = generate_gaussian(60, 20, 0)
    workspace = open_workspace(create_lasso_problem(X, y), create_five_folds(X), solve, implicit_forward)
    evaluate = workspace.evaluate

    def fail_if_tight(hp, tol, differentiate):
        evaluation = evaluate(hp, tol, differentiate)
        return evaluation._replace(value=math.nan) if tol < workspace.first_tol else evaluation

    monkeypatch.setattr(workspace, "evaluate", fail_if_tight)
    result = tune(workspace).result(1e-5)
    assert not result.converged and math.isfinite(result.best_value)
