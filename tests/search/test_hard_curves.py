"""Problems on which rough solves give misleading values or slopes, against tight solves at nearby α."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score
from support import draw_effects, generate_correlated

from sparho import (
    L1,
    CrossVal,
    ElasticNetHO,
    GroupL1,
    GroupLassoHO,
    LassoHO,
    Problem,
    SquaredLoss,
    grad_search,
    hoag_search,
)

pytestmark = pytest.mark.filterwarnings("error")

GROUPS = np.arange(600) // 5


def create_five_folds(X):
    return CrossVal(KFold(5).split(X))


def create_squared_problem(penalty, X, y, **options):
    return Problem(SquaredLoss(), penalty, X, y, fit_intercept=True, **options)


def assert_at_a_minimum(problem, alpha, reported, within):
    """The reported error is the true one, and no α within a factor of 4.5 is better by more than `within`."""
    workspace = create_five_folds(problem.design).open(problem)
    errors = {
        shift: workspace.evaluate(alpha * np.exp(shift), 1e-5, differentiate=False).value
        for shift in (0.5, 0.15, 0, -0.15, -0.5, -1.5)
    }
    assert reported == pytest.approx(errors[0], rel=0.02)
    assert errors[0] <= (1 + within) * min(errors.values())


def generate_text(seed, noise, tfidf):
    """Words with Zipf's frequencies. Rare ones are equal columns on a fold's training rows."""
    rng, n, p, words = np.random.default_rng(seed), 1500, 5000, 40
    frequency = 1 / np.arange(1, p + 1)
    cells = np.repeat(np.arange(n), words), rng.choice(p, n * words, p=frequency / frequency.sum())
    X = sparse.csr_array((np.ones(n * words), cells), shape=(n, p))
    X = TfidfTransformer().fit_transform(X) if tfidf else X
    signal = X @ draw_effects(rng, p, 200, among=1500)
    return X, signal / signal.std() + noise * rng.standard_normal(n)


def generate_grouped(rho, k, noise):
    rng = np.random.default_rng(3)
    X = generate_correlated(rng, 300, 600, rho)
    coef = rng.standard_normal(600) * np.isin(GROUPS, rng.choice(120, k, replace=False))
    return X, X @ coef + noise * rng.standard_normal(300)


def compute_least_squares_error(X, y):
    return -cross_val_score(LinearRegression(), X, y, scoring="neg_mean_squared_error").mean()


@pytest.mark.parametrize(("seed", "noise", "tfidf"), [(110, 0.15, False), (111, 0.3, True)])
def test_text_with_singular_supports(seed, noise, tfidf):
    X, y = generate_text(seed, noise, tfidf)
    model = LassoHO(standardize=True).fit(X, y)
    assert_at_a_minimum(
        create_squared_problem(L1(), X, y, standardize=True), model.alpha_, model.cv_loss_, 0.005
    )


def test_the_descent_does_not_crawl_after_a_scan_of_text():
    X, y = generate_text(111, 0.3, tfidf=True)
    problem = create_squared_problem(L1(), X, y, standardize=True)
    result = hoag_search(problem, criterion=create_five_folds(X), n_iter=25)
    assert result.converged
    assert_at_a_minimum(problem, result.best_hyperparam, result.best_value, 1e-4)


def test_wide_data_with_little_noise():
    rng = np.random.default_rng(1)
    X = rng.standard_normal((300, 600))
    y = X @ draw_effects(rng, 600, 70) + 0.01 * rng.standard_normal(300)
    model = LassoHO().fit(X, y)
    assert_at_a_minimum(create_squared_problem(L1(), X, y), model.alpha_, model.cv_loss_, 0.01)


def test_effects_of_very_different_sizes_are_all_found():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 30))
    y = X @ np.geomspace(1e4, 1e-2, 30) + 0.01 * rng.standard_normal(2000)
    model = LassoHO().fit(X, y)
    assert model.coef_.all()
    assert model.cv_loss_ == pytest.approx(compute_least_squares_error(X, y), rel=0.01)


@pytest.mark.parametrize("case", [(0.9, 10, 1.0), (0.5, 20, 0.05)], ids=["correlated", "little noise"])
def test_groups_whose_solves_converge_slowly(case):
    X, y = generate_grouped(*case)
    model = GroupLassoHO(feature_groups=GROUPS).fit(X, y)
    assert_at_a_minimum(
        create_squared_problem(GroupL1.from_labels(GROUPS), X, y), model.alpha_, model.cv_loss_, 0.005
    )


def test_the_accurate_descent_is_not_held_by_the_bounds_of_the_scan():
    X, y = generate_grouped(0.9, 10, 1.0)
    problem = create_squared_problem(GroupL1.from_labels(GROUPS), X, y)
    result = hoag_search(problem, criterion=create_five_folds(X))
    assert result.converged
    assert_at_a_minimum(problem, result.best_hyperparam, result.best_value, 1e-4)


def test_a_fixed_rate_that_overshoots_to_a_tiny_alpha_has_not_converged():
    rng = np.random.default_rng(5)
    X = generate_correlated(rng, 120, 200, 0.6) + 2
    y = X @ draw_effects(rng, 200, 10) + rng.standard_normal(120) + 50
    result = grad_search(create_squared_problem(L1(), X, y), 0.5, lr=10)
    assert (result.converged, result.status) == (False, "too_small")


def test_ridge_goes_as_deep_as_the_error_falls():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 6))
    y = 2 * X[:, 0] - X[:, 1] + rng.standard_normal(120)
    assert ElasticNetHO(l1_ratio=0).fit(X, y).cv_loss_ <= 1.001 * compute_least_squares_error(X, y)
