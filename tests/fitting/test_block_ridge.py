"""A ridge penalty for each block, on wide data."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

from sparho import ElasticNetHO, LogisticRegressionHO

BLOCKS = np.repeat([0, 1, 2], [10, 60, 200])


def draw(seed=0, n=80, targets=()):
    """Most of the signal is in the smallest block, and none is in the largest."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, len(BLOCKS))) + 2
    truth = (rng.standard_normal((*targets, len(BLOCKS))) * np.array([0.7, 0.05, 0])[BLOCKS]).T
    return X, X @ truth + rng.standard_normal((n, *targets)), truth


def create_block_ridge(**options):
    return ElasticNetHO(l1_ratio=0, alpha_by=BLOCKS, **options)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_the_fit_is_the_ridge_at_the_reported_alphas(fit_intercept, standardize, storage):
    X, y, _ = draw()
    X[X < 2] = 0
    weights, factors = np.random.default_rng(0).uniform(0, 1, len(y)), np.linspace(1, 2, len(BLOCKS))
    model = create_block_ridge(fit_intercept=fit_intercept, standardize=standardize, penalty_factor=factors)
    model.fit(storage(X), y, weights)
    assert model.alpha_[0] < model.alpha_[-1] / 10
    assert np.ptp(np.log(model.alpha_) - np.array(list(model.alpha_effects_.values()))[BLOCKS]) < 1e-10
    variances = np.cov(X.T, aweights=weights, ddof=0).diagonal() ** standardize
    scale = np.sqrt(model.alpha_ * factors * variances)
    oracle = Ridge(weights.sum(), fit_intercept=fit_intercept).fit(X / scale, y, weights)
    np.testing.assert_allclose(model.predict(X), oracle.predict(X / scale), atol=1e-3)
    np.testing.assert_allclose(model.coef_, oracle.coef_ / scale, atol=1e-4)
    assert model.cv_loss_ == pytest.approx(np.average((model.cv_predictions_ - y) ** 2, weights=weights))


def test_it_nearly_matches_the_true_variances_and_its_loss_is_honest():
    X, y, truth = draw(targets=(100,))
    model, scale = create_block_ridge().fit(X, y), np.array([0.7, 0.05, 0])[BLOCKS]
    best = Ridge(1.0).fit(X * scale, y).coef_ * scale
    ours, ideal = (1 + np.square(coef - truth.T).sum(axis=1).mean() for coef in (model.coef_, best))
    assert ours < 1.25 * ideal
    plain = ElasticNetHO(l1_ratio=0).fit(X, y)
    theirs = 1 + np.square(plain.coef_ - truth.T).sum(axis=1).mean()
    assert model.cv_loss_.mean() / ours == pytest.approx(plain.cv_loss_.mean() / theirs, abs=0.1)


def test_useless_blocks_do_no_harm():
    rng = np.random.default_rng(0)
    X, truth = rng.standard_normal((80, 270)), 0.1 * rng.standard_normal((270, 40))
    y = X @ truth + rng.standard_normal((80, 40))
    many, one = (
        1 + np.square(m.fit(X, y).coef_ - truth.T).sum(axis=1)
        for m in (create_block_ridge(), ElasticNetHO(l1_ratio=0))
    )
    assert many.mean() < 1.02 * one.mean()


def test_one_block_is_the_plain_ridge():
    X, y, _ = draw()
    model, plain = (
        create_block_ridge().set_params(alpha_by=np.zeros(270)).fit(X, y),
        ElasticNetHO(l1_ratio=0).fit(X, y),
    )
    assert model.cv_loss_ == pytest.approx(plain.cv_loss_, rel=1e-3)
    assert model.shrinkage_ == np.inf


def test_each_target_is_fitted_as_if_alone():
    X, y, _ = draw(targets=(4,))
    y[:, 1], y[:, 2], offset = 7.0, 1e30 * y[:, 2], np.arange(80.0)
    model = create_block_ridge().fit(X, y + offset[:, None], offset=offset)
    for k, column in enumerate(y.T):
        alone, size = create_block_ridge().fit(X, column + offset, offset=offset), np.abs(column).max()
        np.testing.assert_allclose(model.coef_[k], alone.coef_, atol=1e-6 * size)
        np.testing.assert_allclose(model.cv_predictions_[:, k], alone.cv_predictions_, atol=1e-6 * size)
    assert not model.coef_[1].any()
    assert "4 targets" in model.summary()


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
def test_weights_count_as_copies_of_rows(storage):
    X, y, _ = draw()
    counts, fold = np.arange(80) % 3, np.arange(80) % 5

    def folds(labels):
        return [(labels != k, labels == k) for k in range(5)]

    weighted = create_block_ridge(cv=folds(fold)).fit(storage(X), np.where(counts, y, 1e200), counts)
    repeated = create_block_ridge(cv=folds(fold.repeat(counts))).fit(
        X.repeat(counts, axis=0), y.repeat(counts)
    )
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-4)
    assert np.corrcoef(weighted.cv_predictions_[counts == 0], y[counts == 0])[0, 1] > 0.5


def test_blocks_may_have_any_units_or_be_constant():
    X, y, truth = draw()
    units = np.array([1e-4, 1e4, 0])[BLOCKS]
    model, plain = create_block_ridge().fit(X * units, y), create_block_ridge().fit(X, y)
    assert np.sum((model.coef_ * units - truth) ** 2) < 1.5 * np.sum((plain.coef_ - truth) ** 2)


@pytest.mark.parametrize(
    "options", [{"rule": "average"}, {"penalty_factor": np.r_[0, np.ones(269)]}], ids=["average", "free"]
)
def test_other_settings_find_the_same_effects(options):
    X, y, _ = draw()
    effects, expected = (
        list(m.fit(X, y).alpha_effects_.values())
        for m in (create_block_ridge(**options), create_block_ridge())
    )
    np.testing.assert_allclose(effects, expected, atol=0.7)


def test_other_losses_gain_too():
    X, y, _ = draw(n=2200)
    y = y > np.median(y)
    models = (LogisticRegressionHO(l1_ratio=0, alpha_by=by, cv=KFold(3)) for by in (BLOCKS, None))
    many, one = (log_loss(y[200:], m.fit(X[:200], y[:200]).predict_proba(X[200:])) for m in models)
    assert many < 0.8 * one


@pytest.mark.parametrize("budget", [{"max_iter": 2}, {"max_time": 1e-9}], ids=str)
def test_a_spent_budget_is_not_convergence(budget):
    with pytest.warns(ConvergenceWarning, match=next(iter(budget))):
        assert create_block_ridge(**budget).fit(*draw()[:2]).shrinkage_ == np.inf


def test_a_budget_too_short_for_the_products_leaves_them_out(monkeypatch):
    X = np.random.default_rng(0).standard_normal((1500, 1600))
    monkeypatch.delattr("sparho._fitting.block_ridge.block_lanes")
    with pytest.warns(ConvergenceWarning, match="max_time"):
        create_block_ridge(max_time=1e-3).set_params(alpha_by=np.arange(1600) // 800).fit(X, X[:, 0])


def test_the_path_finds_a_level_that_is_no_worse():
    X, y, _ = draw()
    assert create_block_ridge().path(X, y, 20).mean_loss.min() <= create_block_ridge().fit(X, y).cv_loss_
