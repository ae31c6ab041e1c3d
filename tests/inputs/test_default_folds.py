"""Default folds are representative of y in any order of the rows, and stay contiguous for rows in time order."""

import dask.array as da
import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.model_selection import KFold, StratifiedKFold
from support import G, load
from support.estimators import every_model, generate_data, make

import sparho

COUNT_MODELS = [sparho.TweedieRegressorHO, sparho.PoissonRegressorHO, sparho.NegativeBinomialRegressorHO]


def create_shuffled_folds(seed):
    return KFold(5, shuffle=True, random_state=seed)


def draw_rare_claims():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 100))
    return X, rng.poisson(0.06 * np.exp(0.5 * X[:, :3].sum(axis=1)))


@pytest.mark.parametrize("model_class", COUNT_MODELS)
def test_claims_listed_first_score_as_in_random_order(model_class):
    X, y = draw_rare_claims()
    order = np.argsort(y[:1000] == 0, kind="stable")
    expected = model_class().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    model = model_class().fit(X[order], y[order])
    assert "5 folds" in model.summary()
    assert expected > 0.05
    assert model.score(X[1000:], y[1000:]) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("model_class", COUNT_MODELS)
def test_counts_are_stratified_on_positive_values(model_class):
    X, y = (array[:1000, ...] for array in draw_rare_claims())
    model = model_class().fit(X[:, :5], y)
    expected = model_class(cv=list(StratifiedKFold(5).split(X, y > 0))).fit(X[:, :5], y)
    assert model.cv_loss_ == expected.cv_loss_
    assert "stratified on y > 0" in model.summary()


def test_groups_are_balanced_on_claims():
    X, y = (array[:1000, ...] for array in draw_rare_claims())
    groups = np.arange(1000) // 2
    y = y * (groups % 5 == 0)  # GroupKFold would put all of these groups in one fold.
    model = sparho.PoissonRegressorHO().fit(X[:, :5], y, groups=groups)
    assert "5 folds" in model.summary() and "balanced on y > 0, by group" in model.summary()


def test_folds_that_validate_on_no_claims_are_rejected():
    X, y = (array[:1000, ...] for array in draw_rare_claims())
    order = np.argsort(y == 0, kind="stable")
    with pytest.raises(ValueError, match="y > 0 on both sides"):
        sparho.PoissonRegressorHO(cv=KFold(5)).fit(X[order], y[order])


@pytest.mark.parametrize("rule", ["min", "1se"])
def test_prostate_in_its_file_order(data_dir, rule):
    data = load(data_dir, "prostate_esl")
    X, y = data["X"], data["y"]
    shuffled = [
        sparho.LassoHO(rule=rule, cv=create_shuffled_folds(seed)).fit(X, y).cv_loss_ for seed in range(10)
    ]
    assert sparho.LassoHO(rule=rule).fit(X, y).cv_loss_ == pytest.approx(np.mean(shuffled), rel=0.1)


@pytest.mark.parametrize("rule", ["min", "1se"])
def test_sorted_rows_predict_as_well_as_shuffled_folds(rule):
    losses = []
    for seed in range(20):
        X, y = G(2100, 30, seed)
        order = np.argsort(y[:100])
        models = [
            sparho.LassoHO(rule=rule, cv=cv).fit(X[order], y[order])
            for cv in (5, create_shuffled_folds(seed))
        ]
        losses.append([np.mean((model.predict(X[100:]) - y[100:]) ** 2) for model in models])
    default, shuffled = np.mean(losses, axis=0)
    assert default < 1.03 * shuffled


SORT_KEYS = {
    "ascending": lambda y, rng: y,
    "descending": lambda y, rng: -y,
    "above the median first": lambda y, rng: y < np.median(y),
    "the largest tenth first": lambda y, rng: y < np.quantile(y, 0.9),
    "by a noisy copy": lambda y, rng: y + rng.normal(size=len(y)),
    "within three sites": lambda y, rng: y + 100 * rng.integers(3, size=len(y)),
    "with rows appended": lambda y, rng: np.where(np.arange(len(y)) < 0.9 * len(y), y, np.inf),
}


@pytest.mark.parametrize("key", SORT_KEYS)
@pytest.mark.parametrize("row_count", [400, 5000])
def test_rows_ordered_by_y_have_the_validation_loss_of_shuffled_folds(key, row_count):
    X, y = G(row_count, 10, 0)
    order = np.argsort(SORT_KEYS[key](y, np.random.default_rng(1)), kind="stable")
    model = sparho.LassoHO().fit(X[order], y[order])
    assert "ordered by y" in model.summary()
    assert model.cv_loss_ == pytest.approx(sparho.LassoHO().fit(X, y).cv_loss_, rel=0.03)


@pytest.mark.parametrize("name", ["multitask", "huber", "quantile", "gamma", "poisson"])
def test_every_regressor_stratifies_sorted_rows(name):
    X, y = generate_data(name, n=200)
    order = np.argsort(y.reshape(200, -1)[:, -1], kind="stable")
    model = make(name).fit(X[order], y[order])
    assert model.cv_loss_ == pytest.approx(make(name).fit(X, y).cv_loss_, rel=0.1)


@pytest.mark.parametrize("value_count", [2, 3, 5])
def test_a_sorted_target_with_few_values_is_stratified(value_count):
    X, scores = G(200, 10, 0)
    y = np.argsort(np.argsort(scores)) * value_count // 200
    order = np.argsort(y, kind="stable")
    expected = sparho.LassoHO().fit(X, y).cv_loss_
    assert sparho.LassoHO().fit(X[order], y[order]).cv_loss_ == pytest.approx(expected, rel=0.1)


def draw_autoregression(rng, shape, correlation):
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=shape), axis=0)


SERIES = {
    "independent": lambda rng, shape: rng.normal(size=shape),
    "autoregression": lambda rng, shape: draw_autoregression(rng, shape, 0.98),
    "random walk": lambda rng, shape: rng.normal(size=shape).cumsum(axis=0),
    "random walk with drift": lambda rng, shape: rng.normal(0.3, size=shape).cumsum(axis=0),
    "near-copies": lambda rng, shape: (
        rng.normal(size=shape)[np.arange(shape[0]) // 20] + rng.normal(0, 0.1, shape)
    ),
}


@pytest.mark.parametrize("series", SERIES)
def test_rows_in_time_order_keep_contiguous_folds(series):
    for seed in range(10):
        table = SERIES[series](np.random.default_rng(seed), (200, 7))
        X, y = table[:, 1:], table[:, :3].sum(axis=1)
        model = sparho.LassoHO().fit(X, y)
        assert model.cv_loss_ == sparho.LassoHO(cv=KFold(5)).fit(X, y).cv_loss_
        assert "contiguous" in model.summary()


TRENDS = {
    "with white noise": lambda rng, row_count: np.linspace(0, 6, row_count) + rng.normal(size=row_count),
    "that only rises": lambda rng, row_count: rng.uniform(1, 3, row_count).cumsum(),
}


@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize("row_count", [60, 200, 5000])
def test_a_trend_with_autocorrelated_features_keeps_contiguous_folds(trend, row_count):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = draw_autoregression(rng, (row_count, 10), 0.9)
        y = 0.2 * X[:, 0] + TRENDS[trend](rng, row_count)
        assert sparho.LassoHO().fit(X, y).cv_loss_ == sparho.LassoHO(cv=KFold(5)).fit(X, y).cv_loss_
    assert "contiguous" in sparho.LassoHO().fit(da.from_array(X, (50, 10)), y).summary()


@pytest.mark.parametrize("noise", [0.003, 0.1])
def test_sorted_rows_are_stratified_when_one_feature_nearly_determines_y(noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1))
    y = X[:, 0] + noise * rng.normal(size=200)
    order = np.argsort(y)
    assert "ordered by y" in sparho.LassoHO().fit(X[order], y[order]).summary()


def test_a_time_series_that_was_then_sorted_by_y_is_stratified():
    rng = np.random.default_rng(0)
    X = draw_autoregression(rng, (300, 10), 0.9)
    y = X[:, 0] + rng.normal(size=300)
    for target in (y, np.sign(y)):
        order = np.argsort(target, kind="stable")
        assert "ordered by y" in sparho.LassoHO().fit(X[order], target[order]).summary()


@pytest.mark.parametrize("options", [{}, {"cv": 2, "alpha_by": [0, 0, 0, 1, 1, 1]}], ids=list)
def test_a_sorted_dask_array_gives_the_in_memory_model(options):
    X, y = G(300, 6, 0)
    order = np.argsort(y)
    expected = sparho.LassoHO(**options).fit(X[order], y[order])
    model = sparho.LassoHO(**options).fit(da.from_array(X[order], (70, 6)), da.from_array(y[order], 70))
    assert "ordered by y" in model.summary()
    assert model.cv_loss_ == pytest.approx(expected.cv_loss_, rel=1e-6)


@pytest.mark.parametrize("scoring", [None, "r2"])
def test_each_target_gets_the_folds_that_it_would_alone(scoring):
    X, y = G(200, 6, 0)
    order = np.argsort(y)
    X, targets = X[order], np.column_stack([X[:, -1] + G(200, 6, 1)[1], y])[order]
    model = sparho.LassoHO(scoring=scoring).fit(X, targets)
    expected = [sparho.LassoHO(scoring=scoring).fit(X, target).cv_loss_ for target in targets.T]
    np.testing.assert_allclose(model.cv_loss_, expected, rtol=1e-6)
    assert "stratified for the targets that order the rows" in model.summary()


def test_a_long_trend_with_correlated_noise_keeps_contiguous_folds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20000, 2))
    y = np.linspace(0, 8, 20000) + draw_autoregression(rng, 20000, 0.75)
    assert "contiguous" in sparho.LassoHO().fit(X, y).summary()


def test_values_in_rows_without_weight_do_not_change_the_folds():
    X, y = G(200, 6, 0)
    order = np.argsort(y)
    weights = np.arange(200) % 7 > 0
    expected = sparho.LassoHO().fit(X[order], y[order], weights)
    model = sparho.LassoHO().fit(X[order], np.where(weights, y[order], 999.0), weights)
    assert "ordered by y" in model.summary() and model.cv_loss_ == expected.cv_loss_


@every_model
def test_the_summary_names_given_folds(name):
    assert "as given in cv" in make(name, cv=create_shuffled_folds(0)).fit(*generate_data(name)).summary()
