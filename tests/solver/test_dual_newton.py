"""Wide problems with a ridge term, whose support exceeds the rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import TIGHT, G, compute_violation
from support.models import LOSSES, make_problem

import sparho
from sparho._kernels.core.dual_newton import DualNewton
from sparho._solver import Limits, override_limits


def open_workspace(problem):
    return sparho.CrossVal.kfold(problem.n_samples, 3).open(problem)


@pytest.mark.parametrize("alpha", [1e3, 1.0, 1e-6])
@pytest.mark.parametrize("column_scale_range", [1.0, 1e6])
def test_ridge_equals_its_closed_form(alpha, column_scale_range):
    X, y = G(30, 400, 1)
    X = X * np.geomspace(1, column_scale_range, 400) / column_scale_range + 3
    result = sparho.solve(
        sparho.Problem(sparho.SquaredLoss(), sparho.ElasticNet(0.0), X, y, fit_intercept=True), alpha
    )
    left, singular_values, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    expected = right.T @ (singular_values / (singular_values**2 + 30 * alpha) * (left.T @ (y - y.mean())))
    assert result.converged
    assert_allclose(result.coef, expected, atol=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize("kind", [kind for kind in LOSSES if kind != "multitask"])
@pytest.mark.parametrize("csc", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"positive": True}, {"factors": np.r_[0, 0, np.inf, np.full(597, 2.0)]}]
)
def test_a_path_in_both_directions_agrees_with_coordinate_descent_and_finite_differences(kind, csc, options):
    """The support passes the number of rows on the way down, and again on the way back."""
    base = make_problem(kind, "net", n=40, p=600, csc=csc, weights=True, fit_intercept=True)
    problem = sparho.Problem(
        base.datafit,
        sparho.ElasticNet(0.01, **options),
        base.design,
        base.target,
        sample_weight=base.sample_weight,
        fit_intercept=True,
    )
    workspace = open_workspace(problem)
    assert isinstance(workspace.solver.inner.subproblem, DualNewton)
    with override_limits(Limits(max_support=0)):
        reference = open_workspace(problem)
    supports = []
    for alpha in workspace.alpha_max() * np.array([0.8, 0.1, 0.02, 0.03, 0.7]):
        actual, expected = (one.evaluate(float(alpha), TIGHT) for one in (workspace, reference))
        supports.append(actual.support)
        assert actual.converged and expected.converged
        assert_allclose(actual.fold_values, expected.fold_values, rtol=1e-5)
        low, high = (
            workspace.evaluate(float(alpha) * factor, 1e-12).value for factor in (1 - 1e-6, 1 + 1e-6)
        )
        assert actual.hypergrad == pytest.approx((high - low) / (2e-6 * alpha), rel=1e-3)
    assert min(supports) < 20 and max(supports) > 40


@pytest.mark.parametrize("alpha", [1.0, 1e-2, 1e-4])
def test_a_sign_constraint_and_copies_of_columns_meet_the_optimality_conditions(alpha):
    X, y = G(25, 200, 2)
    penalty = sparho.ElasticNet(0.05, positive=True)
    problem = sparho.Problem(sparho.SquaredLoss(), penalty, np.hstack([X, X]), y, fit_intercept=True)
    result = sparho.solve(problem, alpha, tol=TIGHT)
    assert result.converged
    assert compute_violation(problem, alpha, result.coef, result.intercept) < 1e-6
    assert_allclose(result.coef[:200], result.coef[200:], atol=1e-9)


@pytest.mark.parametrize("l1_ratio", [0.0, 0.1])
@pytest.mark.parametrize("unit", [1e7, 1e9])
def test_one_column_in_huge_units_is_as_good_as_unpenalised(l1_ratio, unit):
    X, y = G(40, 600, 4)
    factors = np.r_[0.0, np.ones(599)]
    expected = sparho.ElasticNetHO(alpha=0.01, l1_ratio=l1_ratio, penalty_factor=factors).fit(X, y).coef_
    units = np.r_[unit, np.ones(599)]
    actual = sparho.ElasticNetHO(alpha=0.01, l1_ratio=l1_ratio).fit(X * units, y).coef_ * units
    assert_allclose(actual, expected, atol=1e-4)


def test_copies_of_columns_under_a_tiny_ridge_converge():
    X, y = G(60, 200, 5)
    problem = sparho.Problem(
        sparho.SquaredLoss(), sparho.ElasticNet(None), np.tile(X, 5), y, fit_intercept=True
    )
    workspace = open_workspace(problem)
    assert all(
        workspace.evaluate(alpha * np.array([1, 1e-3]), 1e-6).converged for alpha in np.geomspace(1, 1e-4, 7)
    )
