"""Penalties that must equal one another, and those that must be refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import TIGHT, G

from sparho import L1, ElasticNet, GroupL1, Problem, SquaredLoss, WeightedL1, solve

X, y = G(40, 6, 0)
FACTORS = np.linspace(0.5, 3, 6)


def solve_coefficients(penalty, hp, X=X):
    return solve(Problem(SquaredLoss(), penalty, X, y), hp, tol=TIGHT).coef


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((ElasticNet(1.0), 0.2), (L1(), 0.2)),
        ((GroupL1(), 0.2), (L1(), 0.2)),
        ((WeightedL1(), 0.2), (L1(), 0.2)),
        ((WeightedL1(), 0.2 * FACTORS), (L1(factors=FACTORS), 0.2)),
        ((GroupL1(weights=FACTORS), 0.2), (L1(factors=FACTORS), 0.2)),
        ((GroupL1(rho=0.5, factors=FACTORS), 0.2), (ElasticNet(0.5, factors=FACTORS), 0.2)),
        ((ElasticNet(None), [0.05, 0.15]), (ElasticNet(0.25), 0.2)),
        ((GroupL1([range(6)], factors=[2] * 6), 0.1), (GroupL1([range(6)]), 0.2)),
        (
            (GroupL1.from_labels(list("babcab"), [1, 2, 3]), 0.2),
            (GroupL1([[1, 4], [5, 0, 2], [3]], [1, 2, 3]), 0.2),
        ),
    ],
)
def test_equal_penalties_give_equal_solutions(first, second):
    assert_allclose(solve_coefficients(*first), solve_coefficients(*second), atol=1e-8)


def test_ridge_has_a_closed_form():
    assert_allclose(
        solve_coefficients(ElasticNet(0), 0.3), np.linalg.solve(X.T @ X + 40 * 0.3 * np.eye(6), X.T @ y)
    )


@pytest.mark.parametrize("make", [L1, ElasticNet, lambda **options: GroupL1([range(6)], **options)])
def test_a_factor_of_zero_leaves_a_feature_unpenalised(make):
    expected = np.r_[np.linalg.lstsq(X[:, :2], y)[0], np.zeros(4)]
    assert_allclose(solve_coefficients(make(factors=[0, 0, 1, 1, 1, 1]), 1e3), expected, atol=1e-9)


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_a_factor_of_infinity_leaves_a_feature_out(alpha):
    expected = np.r_[0, solve_coefficients(L1(), alpha, X[:, 1:])]
    assert_allclose(solve_coefficients(L1(factors=[np.inf, 1, 1, 1, 1, 1]), alpha), expected, atol=1e-9)
    assert not solve_coefficients(L1(factors=[np.inf] * 6), alpha).any()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ElasticNet(1.5), "rho.*from 0 to 1"),
        (lambda: ElasticNet("auto"), "rho.*from 0 to 1"),
        (lambda: L1(positive="yes"), "positive must be True or False"),
        (lambda: L1(factors=-FACTORS), "penalty_factor must not be negative"),
        (lambda: L1(factors=[np.nan] * 6), "penalty_factor.*NaN"),
        (lambda: L1(factors=[1, 1]), "penalty_factor has shape.*one for each feature"),
        (lambda: GroupL1([[0, 1, 2], [3, 4]]), "partition.*feature 5 is in 0 groups"),
        (lambda: GroupL1([[0, 1, 2], [2, 3, 4, 5]]), "partition.*feature 2 is in 2 groups"),
        (lambda: GroupL1([range(7)]), "feature 6 is out of range"),
        (lambda: GroupL1([range(-1, 5)]), "feature -1 is out of range"),
        (lambda: GroupL1([range(6), []]), "none may be empty"),
        (lambda: GroupL1([0, 0, 0, 1, 1, 1]), "from_labels"),
        (lambda: GroupL1([range(6)], [1, 2]), "weights has shape.*one for each group"),
        (lambda: GroupL1([range(6)], [-1]), "weights must not be negative"),
        (lambda: GroupL1.from_labels([0, 0, 1, 1, np.nan, 1]), "gap.*index 4"),
        (lambda: GroupL1.from_labels([0, 0, 1]), "partition the 6 features"),
    ],
)
def test_bad_penalties_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        Problem(SquaredLoss(), make(), X, y)


@pytest.mark.parametrize(
    ("penalty", "hp", "message"),
    [
        (L1(), -0.1, "alpha.*negative"),
        (L1(), np.nan, "alpha.*NaN"),
        (L1(), np.inf, "alpha.*infinity"),
        (L1(), "small", "alpha.*numbers"),
        (L1(), FACTORS, "alpha.*shape.*WeightedL1"),
        (WeightedL1(), FACTORS[:5], "alpha.*shape"),
        (ElasticNet(None), FACTORS, "alpha.*shape"),
    ],
)
def test_bad_hyperparameters_are_refused(penalty, hp, message):
    with pytest.raises(ValueError, match=message):
        solve_coefficients(penalty, hp)
