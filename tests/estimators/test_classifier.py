import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.utils.class_weight import compute_sample_weight
from support import G
from support.estimators import assert_same_model, generate_data

from sparho import LogisticRegressionHO

both = pytest.mark.parametrize("name", ["logistic", "multinomial"])


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [False, True], [-1, 1], [0.5, 1.5], pd.Categorical(["a", "b"])]
)
def test_any_two_labels_give_the_same_model(labels):
    X, y = generate_data("logistic")
    labels = pd.Series(labels)
    model, plain = LogisticRegressionHO().fit(X, labels.iloc[y]), LogisticRegressionHO().fit(X, y)
    assert_same_model(model, plain, rtol=0)
    assert model.predict(X).tolist() == labels.iloc[plain.predict(X)].tolist()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"], "one class, 'a'"),
        (["a", None], "y has a gap"),
        (["a", 1], "y mixes"),
        ([0.1, 0.2, 0.3], "continuous"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegressionHO().fit(G(30, 5, 0)[0], np.resize(np.array(labels, object), 30))


@pytest.mark.parametrize(("name", "outputs"), [("logistic", 1), ("multinomial", 3)])
def test_shapes_and_probabilities(name, outputs):
    X, y = generate_data(name)
    model = LogisticRegressionHO().fit(X, y)
    assert (model.coef_.shape, model.intercept_.shape) == ((outputs, 8), (outputs,))
    eta = X @ model.coef_.T + model.intercept_
    odds = np.exp(eta) if outputs > 1 else np.hstack([expit(-eta), expit(eta)])
    np.testing.assert_allclose(model.predict_proba(X), odds / odds.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(model.predict_log_proba(X), np.log(model.predict_proba(X)), atol=1e-12)
    assert np.isfinite(model.predict_log_proba(1e6 * X)).all()


@both
@pytest.mark.parametrize("class_weight", ["balanced", {1: 4.0}])
def test_class_weight_is_a_sample_weight(name, class_weight):
    X, y = generate_data(name, n=90)
    kept = (y != 1) | (np.arange(90) % 2 == 0)
    X, y = X[kept], y[kept]
    weighted = LogisticRegressionHO().fit(X, y, compute_sample_weight(class_weight, y))
    assert_same_model(LogisticRegressionHO(class_weight=class_weight).fit(X, y), weighted)


def test_balance_counts_sample_weights():
    X, y = generate_data("logistic")
    balanced = LogisticRegressionHO(class_weight="balanced").fit(X, y, 1 + 9 * y)
    assert_same_model(balanced, LogisticRegressionHO().fit(X, y))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_classes_give_a_finite_model_and_a_flat_status(n_classes):
    y = np.arange(60) % n_classes
    X = G(60, 6, 0)[0] + 12 * np.eye(6)[y]
    model = LogisticRegressionHO().fit(X, y)
    assert model.search_result_.status == "flat"
    assert model.score(X, y) == 1 and np.abs(model.coef_).max() < 20
    assert_same_model(LogisticRegressionHO(max_iter=1000).fit(X, y), model, rtol=0)


@both
def test_a_class_of_one_row_is_named(name):
    X, y = generate_data(name)
    labels = np.array(["a", "a", "b"], dtype="U4")[y]
    labels[7] = "rare"
    with pytest.warns(UserWarning, match="class 'rare'"):
        model = LogisticRegressionHO().fit(X, labels)
    assert np.isfinite(model.predict_log_proba(X)).all() and model.score(X, labels) > 0.7


@pytest.mark.filterwarnings("error")
def test_a_class_with_fewer_rows_than_folds_is_fitted():
    X, y = generate_data("logistic")
    y[[3, 40]] = 2
    model = LogisticRegressionHO().fit(X, y)
    assert np.isfinite(model.cv_predictions_).all() and model.score(X, y) > 0.7
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=0), np.bincount(y), rtol=0.05)
