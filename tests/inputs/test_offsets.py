"""An offset in every estimator."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from support.estimators import assert_same_model, every_model, generate_data, make, predict_response


@pytest.mark.parametrize(
    ("name", "kind", "form"),
    [
        *((name, name, np.array) for name in ("lasso", "net", "group", "huber", "multitask")),
        ("lasso", "multitask", np.array),
        ("lasso", "lasso", da.from_array),
        ("multitask", "multitask", da.from_array),
    ],
)
def test_in_a_regression_it_is_taken_from_y(name, kind, form):
    X, y = generate_data(kind)
    offset = 5 * np.random.default_rng(1).standard_normal(y.shape)
    model, reference = make(name).fit(form(X), y + offset, offset=offset), make(name).fit(X, y)
    assert_same_model(model, reference, rtol=1e-5)
    assert_allclose(model.predict(form(X), offset), reference.predict(X) + offset, atol=1e-4)
    assert model.score(X, y + offset, offset=offset) > reference.score(X, y)
    if form is np.array:
        assert_allclose(model.cv_predictions_, reference.cv_predictions_ + offset, atol=1e-4)


@pytest.mark.parametrize("name", ["logistic", "multinomial"])
def test_a_classifier_is_optimal_beside_it(name):
    X, y = generate_data(name, n=200)
    hot = y[:, None] == np.unique(y)
    offset = np.random.default_rng(1).standard_normal(hot.shape if name == "multinomial" else 200)
    model = make(name, tol=1e-10).fit(X, y, offset=offset)
    eta = X @ model.coef_.T + model.intercept_ + offset.reshape(200, -1)
    chance = softmax(eta, axis=1) if name == "multinomial" else expit(eta)
    assert_allclose(model.predict_proba(X, offset)[:, -eta.shape[1] :], chance)
    assert_allclose(model.predict_proba(da.from_array(X, (70, 3)), offset), model.predict_proba(X, offset))
    gradient = (hot[:, -eta.shape[1] :] - chance).T @ X / 200
    assert_allclose(
        gradient[model.coef_ != 0], model.alpha_ * np.sign(model.coef_[model.coef_ != 0]), atol=1e-6
    )
    assert -np.log(model.cv_predictions_[hot]).mean() == pytest.approx(model.cv_loss_)
    assert model.score(X, y, offset=offset) == np.mean(model.predict(X, offset) == y)


@every_model
def test_it_is_needed_after_a_fit_with_one(name):
    X, y = generate_data(name)
    model = make(name, l1_ratio=0.5) if name == "net" else make(name)
    model.fit(X, y, offset=0.0)
    for method in (model.predict, lambda X: model.score(X, y), lambda X: predict_response(model, X)):
        with pytest.raises(ValueError, match="fitted with an offset"):
            method(X)
    assert_allclose(model.predict(X, offset=0), model.fit(X, y).predict(X))


def test_more_classes_need_a_column_each():
    X, y = generate_data("multinomial")
    with pytest.raises(ValueError, match="a column for each of the 3 classes"):
        make("multinomial").fit(X, y, offset=X[:, 0])


def test_weighted_rates_are_counts_with_an_offset():
    X, y = generate_data("poisson")
    exposure = np.random.default_rng(1).uniform(0.5, 4, 60)
    counts = make("poisson", alpha=0.05).fit(X, y, offset=np.log(exposure))
    rates = make("poisson", alpha=0.05 / exposure.mean()).fit(X, y / exposure, exposure)
    assert_allclose(rates.predict(X), counts.predict(X, offset=0), rtol=1e-5)
