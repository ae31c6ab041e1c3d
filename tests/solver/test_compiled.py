"""The compiled driver, against the optimality conditions and against the solver that Python drives."""

import copy
import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import TIGHT, G, compute_objective, compute_violation
from support.models import LOSSES, make_hp, make_problem

import sparho
from sparho._solver import Accuracy, CompiledSolver, Limits, create_row_solver, override_limits


def open_workspace(problem):
    return sparho.CrossVal.kfold(problem.n_samples, 3).open(problem)


def create_wide_problem(loss=None):
    """At a small α, it takes enough flops for the driver to poll."""
    X, y = G(400, 1500, 0)
    return sparho.Problem(loss or sparho.SquaredLoss(), sparho.L1(), X, y, fit_intercept=True)


@pytest.mark.parametrize("kind", [kind for kind in LOSSES if kind != "multitask"])
@pytest.mark.parametrize("penalty", ["l1", "net", "positive", "factors"])
@pytest.mark.parametrize("csc", [False, True])
@pytest.mark.parametrize("shape", [(80, 12), (60, 400)], ids=["tall", "wide"])
def test_both_solvers_give_the_same_loss_and_hypergradient(kind, penalty, csc, shape):
    row_count, feature_count = shape
    options = dict(csc=csc, weights=True, fit_intercept=True, standardize=True)
    problem = make_problem(kind, penalty, n=row_count, p=feature_count, **options)
    evaluations = []
    for max_support in (10_000, 0):
        with override_limits(Limits(max_support=max_support, max_support_entries=np.inf)):
            workspace = open_workspace(problem)
        assert isinstance(workspace.solver, CompiledSolver) == bool(max_support)
        evaluations.append(workspace.evaluate(problem.check_hp(make_hp(problem)), TIGHT))
    actual, expected = evaluations
    assert actual.converged and expected.converged
    assert_allclose(actual.fold_values, expected.fold_values, rtol=1e-5)
    assert actual.hypergrad == pytest.approx(expected.hypergrad, rel=1e-3)


@pytest.mark.parametrize("alpha", [0.0, 1e-18, 1e-9])
def test_a_vanishing_penalty_interpolates_wide_data(alpha):
    X, y = G(30, 2000, 0)
    result = sparho.solve(sparho.Problem(sparho.SquaredLoss(), sparho.L1(), X, y), alpha)
    assert result.converged
    assert_allclose(X @ result.coef, y, atol=1e-5)


@pytest.mark.parametrize("alpha", [1e150, 1e300])
def test_a_huge_penalty_empties_a_dense_start(alpha):
    X, y = G(30, 90, 0)
    problem = sparho.Problem(sparho.SquaredLoss(), sparho.ElasticNet(0.5), X, y, fit_intercept=True)
    result = sparho.solve(problem, alpha, x0=sparho.solve(problem, 1e-3).coef)
    assert result.converged and not result.coef.any()
    assert result.intercept == pytest.approx(y.mean())


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("feature_count", [5, 2000])
def test_a_nan_gradient_is_not_convergence(fit_intercept, feature_count):
    class NanSlope(sparho.Loss):
        def derivatives(self, eta, y):
            return (eta - y) ** 2, np.where(y == 0, np.nan, 2 * (eta - y)), np.full(eta.shape, 2.0)

    X, y = G(40, feature_count, 0)
    y[0] = 0.0
    with pytest.warns(RuntimeWarning, match="did not converge"):
        result = sparho.solve(sparho.Problem(NanSlope(), sparho.L1(), X, y, fit_intercept=fit_intercept), 0.1)
    assert not result.converged


def test_a_subclass_that_overrides_the_derivatives_is_called():
    class DoubledHuber(sparho.HuberLoss):
        def derivatives(self, eta, y):
            return tuple(2 * part for part in super().derivatives(eta, y))

    actual = sparho.solve(create_wide_problem(DoubledHuber(1.0)), 0.2)
    assert_allclose(
        actual.coef, sparho.solve(create_wide_problem(sparho.HuberLoss(1.0)), 0.1).coef, atol=1e-6
    )


def test_an_exception_in_a_callback_reaches_the_caller_and_the_solver_recovers():
    def interrupt():
        raise KeyboardInterrupt

    problem = create_wide_problem()
    solver = create_row_solver(problem)
    with pytest.raises(KeyboardInterrupt):
        solver.solve(1e-3, Accuracy(TIGHT), interrupt)
    assert solver.gap == 1
    assert solver.solve(1e-3, Accuracy(TIGHT))
    result = solver.result(TIGHT)
    assert compute_violation(problem, 1e-3, result.coef, result.intercept) < 1e-6


def test_a_halted_solve_is_not_converged_and_has_the_gradient_of_its_coefficients():
    problem = create_wide_problem()
    solver = create_row_solver(problem)
    assert not solver.solve(1e-3, Accuracy(TIGHT), lambda: True)
    result = solver.result(TIGHT)
    residuals = problem.design @ result.coef + result.intercept - problem.target
    centered = problem.design - problem.design.mean(axis=0)
    assert_allclose(solver.gradient()[0, :-1], residuals @ centered / len(residuals), atol=1e-10)


def test_a_solver_is_freed_without_the_garbage_collector():
    workspace = open_workspace(create_wide_problem())
    workspace.evaluate(0.1, 1e-3)
    reference = weakref.ref(workspace.solver.inner)
    gc.disable()
    try:
        del workspace
        assert reference() is None
    finally:
        gc.enable()


def test_the_kernel_state_cannot_be_copied():
    with pytest.raises(TypeError, match="memory addresses"):
        copy.deepcopy(create_row_solver(create_wide_problem()).inner)


@pytest.mark.parametrize("alpha", [1e-8, 1e-7, 1e-6])
@pytest.mark.parametrize("noise", [1e-5, 1e-4])
@pytest.mark.parametrize("loss", [sparho.SquaredLoss(), sparho.PoissonLoss()], ids=type)
def test_near_copies_under_a_tiny_penalty_reach_the_objective_of_an_orthogonal_basis(loss, noise, alpha):
    """The unpenalised solution on a QR basis is feasible, so its penalised objective bounds the minimum."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 6))
    y = rng.poisson(np.exp(1 + 0.5 * X[:, 0])).astype(float)
    X = np.hstack([X, X + noise * rng.normal(size=X.shape)])
    Q, R = np.linalg.qr(X - X.mean(axis=0))
    unpenalized = sparho.solve(sparho.Problem(loss, sparho.L1(), Q, y, fit_intercept=True), 0.0)
    coef = np.linalg.solve(R, unpenalized.coef)
    problem = sparho.Problem(loss, sparho.L1(), X, y, fit_intercept=True)
    result = sparho.solve(problem, alpha, tol=1e-3)
    upper_bound = compute_objective(problem, alpha, coef, unpenalized.intercept - X.mean(axis=0) @ coef)
    assert result.converged
    assert compute_objective(problem, alpha, result.coef, result.intercept) <= upper_bound * (1 + 1e-6)


@pytest.mark.parametrize("code", [999, 99_999])
def test_a_held_out_outlier_does_not_hide_its_column_from_the_fold(code):
    rng = np.random.default_rng(0)
    X = 0.005 * rng.normal(size=(60, 20))
    y = rng.gamma(5, np.exp(100 * X[:, 1]))
    X[3, 1] = code
    train, validation = np.arange(12, 60), np.arange(12)
    alone = sparho.GammaRegressorHO(alpha=1e-3).fit(X[train], y[train])
    eta = X[validation] @ alone.coef_ + alone.intercept_
    expected = sparho.GammaLoss().derivatives(eta, y[validation])[0].mean()
    path = sparho.GammaRegressorHO(cv=[(train, validation)]).path(X, y, [1e-3])
    assert alone.coef_[1] != 0
    assert path.mean_loss[0] == pytest.approx(expected, rel=1e-4)
