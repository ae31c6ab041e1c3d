"""Each loss against its formula, and its derivatives against differences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import G, compute_mean_loss, compute_predictor
from support.models import BY_ROW, make_problem

from sparho import L1, HuberLoss, LogisticLoss, MultinomialLoss, PoissonLoss, Problem, SquaredLoss, solve


@pytest.mark.parametrize("kind", BY_ROW)
def test_value_slope_and_hessian(kind):
    problem, rng = make_problem(kind), np.random.default_rng(0)
    loss, y = problem.datafit, problem.y
    coef = 0.5 * rng.standard_normal((12, len(y)))
    eta, move = compute_predictor(problem, coef, 0).T, rng.standard_normal(y.shape)
    value, slope, h = loss.derivatives(eta, y)
    above, below = (loss.derivatives(eta + step * move, y) for step in (1e-6, -1e-6))
    assert value.sum(axis=0).mean() == pytest.approx(compute_mean_loss(problem, coef, 0))
    assert_allclose((slope * move).sum(axis=0), (above[0] - below[0]).sum(axis=0) / 2e-6, 1e-6, 1e-8)
    q = loss.coupling(h)
    product = h * move - (0 if q is None else q * (q * move).sum(axis=0))
    assert_allclose(product.reshape(y.shape), (above[1] - below[1]) / 2e-6, 1e-6, 1e-8)


@pytest.mark.parametrize("kind", BY_ROW)
def test_extreme_predictors_give_finite_derivatives(kind):
    problem = make_problem(kind)
    eta = np.random.default_rng(0).choice([-1e8, -800, 0, 800, 1e8], problem.y.shape)
    value, slope, h = problem.datafit.derivatives(eta, problem.y)
    assert all(np.isfinite(array).all() for array in (value, slope, h))
    assert value.min() >= 0
    assert h.min() >= 0


@pytest.mark.parametrize(
    "names", [["no", "yes"], [False, True], [-1, 1], [0.0, 1.0], np.array(["a", "b"], "O")]
)
def test_any_two_labels_give_the_same_model(names):
    problem = make_problem("logistic", fit_intercept=True)
    relabelled = replace(problem, target=np.asarray(names)[problem.target])
    assert_array_equal(solve(relabelled, 0.03).coef, solve(problem, 0.03).coef)


def test_two_multinomial_classes_are_logistic():
    problem = make_problem("logistic", fit_intercept=True)
    coef = solve(replace(problem, datafit=MultinomialLoss()), 0.03).coef
    assert_allclose(coef[:, 1] - coef[:, 0], solve(problem, 0.03).coef, atol=1e-6)


def test_a_constant_offset_moves_only_the_poisson_intercept():
    problem = make_problem("poisson", fit_intercept=True)
    plain, moved = solve(problem, 0.05), solve(replace(problem, offset=np.full(60, 800.0)), 0.05)
    assert_allclose(moved.coef, plain.coef, atol=1e-6)
    assert moved.intercept == pytest.approx(plain.intercept - 800, abs=1e-6)


def test_huber_with_a_wide_threshold_is_least_squares():
    problem = make_problem("squared", fit_intercept=True)
    assert_allclose(
        solve(replace(problem, datafit=HuberLoss(1e3)), 0.05).coef, solve(problem, 0.05).coef, atol=1e-7
    )


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_default_huber_threshold_follows_the_noise(scale):
    X, y = G(4000, 1, 0, k=0)
    y[:20] = 1e9
    problem = Problem(HuberLoss(), L1(), X, scale * (y + 50))
    assert problem.datafit.delta == pytest.approx(1.345 * scale, rel=0.06)


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        (LogisticLoss(), ["a"] * 4, "only one class, 'a'"),
        (MultinomialLoss(), [2] * 4, "only one class, 2"),
        (LogisticLoss(), [0, 1, 2, 0], "3 classes.*MultinomialLoss"),
        (LogisticLoss(), [0, 1, np.nan, 0], "y contains NaN"),
        (LogisticLoss(), ["a", "b", None, "a"], "y has a gap.*index 2"),
        (LogisticLoss(), np.eye(4), "one column of labels"),
        (PoissonLoss(), [1, -1, 2, 0], "Poisson.*negative"),
        (PoissonLoss(), [0] * 4, "0 in every row"),
        (SquaredLoss(), [1, np.inf, 2, 0], "y contains NaN or infinity.*index 1"),
        (SquaredLoss(), list("abcd"), "y must hold numbers"),
        (SquaredLoss(), [1e200, 0, 0, 0], "y.*too large"),
    ],
)
def test_bad_targets_are_refused(loss, y, message):
    with pytest.raises(ValueError, match=message):
        Problem(loss, L1(), np.eye(4), y)


@pytest.mark.parametrize("delta", [0, -1.0, np.nan, "auto"])
def test_a_bad_threshold_is_refused(delta):
    with pytest.raises(ValueError, match="delta"):
        HuberLoss(delta)
