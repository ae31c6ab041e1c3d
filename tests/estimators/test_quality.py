"""The chosen penalty against a dense grid, and searches that go wrong elsewhere."""

import itertools

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, LassoCV
from sklearn.model_selection import check_cv
from support import G, load
from support.estimators import make

import sparho
from sparho import LassoHO

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("data", "name", "loss", "depth"),
    [
        ("colon", "logistic", sparho.LogisticLoss(), 1e-2),
        ("leukemia", "logistic", sparho.LogisticLoss(), 1e-3),
        ("a9a", "logistic", sparho.LogisticLoss(), 1e-4),
        ("srbct", "multinomial", sparho.MultinomialLoss(), 1e-3),
        ("bikeshare", "poisson", sparho.PoissonLoss(), 1e-4),
        ("bardet", "group", sparho.SquaredLoss(), 1e-2),
        ("bardet", "huber", sparho.HuberLoss(), 1e-2),
        ("wheat", "multitask", sparho.SquaredLoss(), 1e-1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_real_data_against_a_grid(data_dir, data, name, loss, depth):
    arrays = load(data_dir, data)
    X, y, model, penalty = arrays["X"], arrays["y"], make(name), sparho.L1()
    if name == "group":
        model, penalty = (
            make(name, feature_groups=arrays["groups"]),
            sparho.GroupL1.from_labels(arrays["groups"]),
        )
    if name == "multitask":
        penalty = sparho.GroupL1()
    model.fit(X, y)
    if name == "huber":
        loss = sparho.HuberLoss(model.delta_)
    strata = y > 0 if name == "poisson" else y
    folds = check_cv(5, strata, classifier=is_classifier(model) or name == "poisson").split(X, strata)
    workspace = sparho.CrossVal(folds).open(sparho.Problem(loss, penalty, X, y, fit_intercept=True))
    grid = workspace.alpha_max() * np.geomspace(
        1, depth, 25 if data == "a9a" else 100
    )  # a9a's curve is smooth.
    prior_weight = 0.25 / len(y) if is_classifier(model) else 0.0
    losses = [workspace.evaluate(alpha, 1e-4, differentiate=False).value for alpha in grid]
    best = min(losses + prior_weight * np.log(model.alpha_ / grid))
    reached = workspace.evaluate(model.alpha_, 1e-6, differentiate=False).value
    assert reached <= 1.001 * best
    assert model.cv_loss_ == pytest.approx(reached, rel=0.01)


def test_wide_problems_with_local_minima():
    ratios = []
    for seed in range(20):
        X, y = G(40, 150, seed)
        grid = LassoCV(eps=1e-2, tol=1e-5, max_iter=100_000).fit(X, y)
        ratios.append(LassoHO().fit(X, y).cv_loss_ / grid.mse_path_.mean(axis=1).min())
    assert max(ratios) <= 1.01 and np.mean(np.array(ratios) <= 1.001) >= 0.95


def test_diabetes_in_small_units():
    X, y = load_diabetes(return_X_y=True)
    assert LassoHO().fit(X, y / y.std()).score(X, y / y.std()) == pytest.approx(0.51, abs=0.01)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1e-4), (1, 1e6), (1e3, 1)])
def test_alpha_and_coefficients_scale_with_the_units(x_unit, y_unit):
    X, y = G(40, 60, 0)
    model, plain = LassoHO().fit(X * x_unit, y * y_unit), LassoHO().fit(X, y)
    assert model.alpha_ == pytest.approx(plain.alpha_ * x_unit * y_unit, rel=1e-6)
    np.testing.assert_allclose(model.coef_ * x_unit / y_unit, plain.coef_, atol=1e-6)


def test_pure_noise_gives_a_nearly_empty_model():
    sizes = [np.count_nonzero(LassoHO().fit(*G(80, 50, seed, k=0)).coef_) for seed in range(10)]
    assert np.median(sizes) <= 1


def test_an_exact_function_ends_flat():
    X, _ = G(60, 10, 0)
    model = LassoHO().fit(X, X[:, :3].sum(axis=1))
    assert model.search_result_.status == "flat"
    np.testing.assert_allclose(model.coef_, np.arange(10) < 3, atol=5e-3)
    assert LassoHO(max_iter=1000).fit(X, X[:, :3].sum(axis=1)).alpha_ == model.alpha_


@pytest.mark.parametrize("kind", ["dummies", "products", "copies", "scales"])
def test_singular_or_badly_scaled_columns_predict_as_an_exact_solver(kind):
    rng = np.random.default_rng(0)
    bits, (Z, _) = 1.0 * (rng.random((100, 6)) < 0.5), G(100, 30, 0)
    X = {
        "dummies": np.hstack([np.eye(5)[rng.integers(5, size=100)] for _ in range(3)]),
        "products": np.column_stack([a * b for a, b in itertools.product(bits.T, repeat=2)]),
        "copies": np.hstack([Z[:, :8], Z[:, :8]]),
        "scales": Z * np.geomspace(1, 1e4, 30),
    }[kind]
    y = X / X.std(axis=0) @ rng.standard_normal(X.shape[1]) + rng.standard_normal(100)
    model = LassoHO(tol=1e-10).fit(X, y)
    exact = Lasso(model.alpha_, tol=1e-11, max_iter=10**6).fit(X, y)
    np.testing.assert_allclose(model.predict(X), exact.predict(X), atol=1e-4)
