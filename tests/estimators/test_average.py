"""rule="average": one model from the fits that the folds cannot tell apart."""

import pickle

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.model_selection import KFold
from support.estimators import every_model, generate_data, make, predict_response

from sparho import ElasticNetHO, LassoHO, LogisticRegressionHO


def generate_regression(seed, n=60, p=90, k=20):
    rng = np.random.default_rng(seed)
    scales, truth = np.exp(0.4 * rng.standard_normal(p)), np.zeros(p)
    truth[:k] = rng.standard_normal(k) * 2 / np.sqrt(k)
    X = rng.standard_normal((n, p)) * scales
    return X, X @ truth + rng.standard_normal(n) + 3, truth, scales


def compute_expected_average(model, X, y):
    """The mean of scikit-learn's fits at the settings that the model lists, with scales from these rows alone."""
    coef, intercept, sd = 0, 0, X.std(axis=0)
    for weight, alpha, ratio, power, *_ in zip(*model.average_.values(), strict=True):
        scale = sd**power * gmean(sd) ** (model.standardize - power)
        member = (
            ElasticNet(alpha, l1_ratio=ratio, tol=1e-12, max_iter=10**5) if ratio else Ridge(alpha * len(y))
        )
        member.fit(X / scale, y)
        coef, intercept = coef + weight * member.coef_ / scale, intercept + weight * member.intercept_
    return coef, intercept


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("n", "p"), [(60, 90), (400, 20)])
@pytest.mark.parametrize("ratio", [None, 1.0, 0.0])
def test_it_is_the_mean_of_the_fits_that_it_lists(ratio, n, p, standardize):
    X, y, _, _ = generate_regression(0, n, p)
    model = ElasticNetHO(l1_ratio=ratio, rule="average", standardize=standardize, tol=1e-10).fit(X, y)
    assert len(model.average_["weight"]) > 1
    assert model.average_["weight"].sum() == pytest.approx(1)
    coef, intercept = compute_expected_average(model, X, y)
    np.testing.assert_allclose(model.coef_, coef, atol=1e-5)
    assert model.intercept_ == pytest.approx(intercept, abs=1e-5)
    for train, test in KFold().split(X):
        coef, intercept = compute_expected_average(model, X[train], y[train])
        np.testing.assert_allclose(model.cv_predictions_[test], X[test] @ coef + intercept, atol=0.03)
    assert model.cv_loss_ == pytest.approx(np.mean((model.cv_predictions_ - y) ** 2))


def test_weights_follow_the_evidence():
    members = ElasticNetHO(rule="average", standardize=True).fit(*generate_regression(0)[:2]).average_
    own = members["standardize"] == 1
    assert own.sum() == 3
    assert np.ptp(np.log(members["weight"][own]) + 60 / 8 * np.log(members["mean_loss"][own])) < 1e-9


def test_it_predicts_better_than_the_least_loss_if_effects_are_many():
    ratios = []
    for seed in range(6):
        X, y, truth, scales = generate_regression(seed, k=90)
        models = (ElasticNetHO(standardize=True, rule=rule).fit(X, y) for rule in ("average", "min"))
        losses = [1 + np.sum(((m.coef_ - truth) * scales) ** 2) + (m.intercept_ - 3) ** 2 for m in models]
        ratios.append(losses[0] / losses[1])
    assert gmean(ratios) < 1


def test_columns_in_unrelated_units_stay_standardised():
    X, y, _, _ = generate_regression(0)
    units = 1000.0 ** np.random.default_rng(0).standard_normal((2, X.shape[1]))
    first, second = (ElasticNetHO(standardize=True, rule="average").fit(X * unit, y) for unit in units)
    assert set(first.average_["standardize"]) == {1}
    np.testing.assert_allclose(first.predict(X * units[0]), second.predict(X * units[1]), atol=1e-5)


def test_it_spans_one_alpha_to_many():
    X, y, _, _ = generate_regression(0, 100, 200, 10)
    model = LassoHO(rule="average", alpha_by=np.arange(200) // 20).fit(X, y)
    assert model.average_["weight"] @ model.average_["alpha_by"] > 0.5
    assert model.cv_loss_ == pytest.approx(np.mean((model.cv_predictions_ - y) ** 2))
    assert model.cv_loss_ < LassoHO().fit(X, y).cv_loss_


@every_model
@pytest.mark.parametrize("options", [{"alpha_by": np.arange(8) // 4}, {"variant": "adaptive"}], ids=str)
@pytest.mark.dear
def test_every_model_averages(name, options):
    X, y = generate_data(name)
    if "variant" not in options and "l1_ratio" in make(name).get_params():
        options = options | {"l1_ratio": None}
    model, least = (make(name, rule=rule, **options).fit(X, y) for rule in ("average", "min"))
    assert np.corrcoef(predict_response(model, X).ravel(), predict_response(least, X).ravel())[0, 1] > 0.97
    assert model.cv_results_["mean_loss"][model.cv_results_["chosen"]] == model.cv_loss_
    assert "average of" in pickle.loads(pickle.dumps(model)).summary()


def test_storage_does_not_change_it():
    X, y, _, _ = generate_regression(0, 300, 30, 30)
    model = ElasticNetHO(standardize=True, rule="average", alpha_by=np.arange(30) // 10)
    np.testing.assert_allclose(
        *(clone(model).set_params(cv=2).fit(x, y).coef_ for x in (X, da.from_array(X))), atol=1e-5
    )
    expected = model.fit(X, y).coef_
    for other in (sparse.csc_array(X), da.from_array(X, (70, 30))):
        np.testing.assert_allclose(model.fit(other, y).coef_, expected, atol=1e-5)
    np.testing.assert_allclose(model.fit(X, np.c_[y, -y]).coef_, [expected, -expected], atol=1e-5)


def test_wherever_the_budget_ends_there_is_one_fit_and_a_warning():
    X, y, _, _ = generate_regression(0, 100, 30, 5)
    model = ElasticNetHO(rule="average", standardize=True, alpha_by=np.arange(30) // 5)
    for max_iter in range(model.fit(X, y).n_iter_ - 1, 5, -2):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            model.set_params(max_iter=max_iter).fit(X, y)
        assert not hasattr(model, "average_")
        fixed = ElasticNetHO(alpha=model.alpha_, l1_ratio=model.l1_ratio_, standardize=True).fit(X, y)
        np.testing.assert_allclose(model.coef_, fixed.coef_, atol=1e-4)


def test_a_score_is_refused():
    with pytest.raises(ValueError, match=r"average.*scoring"):
        LassoHO(rule="average", scoring="r2").fit(*generate_data("lasso"))


def test_separable_classes_do_not_make_it_certain():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((60, 3)), np.arange(60) % 2
    X[:, 0] += 12 * y
    model = LogisticRegressionHO(l1_ratio=None, standardize=True, rule="average").fit(X, y)
    assert model.score(X, y) == 1
    assert 0.05 < 60 * model.cv_loss_ < 1
