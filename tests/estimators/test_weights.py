"""A row without weight changes nothing, and neither does the scale of the weights."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso
from support import G
from support.estimators import (
    MODELS,
    assert_same_model,
    every_model,
    generate_data,
    get_tuned_parameters,
    make,
    predict_response,
)

import sparho

pytestmark = pytest.mark.filterwarnings("error")
LABELLED = ("logistic", "multinomial")
every_form = pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array])


def to_dask(X):
    return da.from_array(X, chunks=(10, -1))


def create_three_folds(rows):
    return [(rows % 3 != k, rows % 3 == k) for k in range(3)]


def corrupt_unweighted_rows(name, X, y, rows):
    X, y = X.copy(), y.copy()
    X[rows, 0], X[rows, 1], X[rows, 2] = 999999999, -1e120, 0
    y[rows] = 7 if name in LABELLED else (10**18, 1) if name == "cox" else 10**18
    return X, y


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, to_dask])
@pytest.mark.parametrize("weight", [0, 1e-40])
def test_a_code_for_missing_values_in_a_row_without_weight(form, weight):
    (X, y), weights = G(100, 10, 0), np.ones(100)
    weights[7], X[7, 0] = weight, 999999999
    model = sparho.LassoHO().fit(form(X), y, weights)
    peer = Lasso(model.alpha_, tol=1e-12).fit(np.delete(X, 7, axis=0), np.delete(y, 7))
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-6)
    assert model.coef_[0] == pytest.approx(1.17, abs=0.05)


@every_model
@every_form
@pytest.mark.parametrize("p", [6, 80])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_the_values_in_rows_without_weight_have_no_effect(name, form, p, standardize, fit_intercept):
    options = dict(standardize=standardize, fit_intercept=fit_intercept)
    (X, y), weights = generate_data(name, p=p), np.linspace(1, 2, 60)
    X[:, 2] += 1e9 * fit_intercept
    weights[[0, 7]] = 0
    wild_X, wild_y = corrupt_unweighted_rows(name, X, y, [0, 7])
    clean = make(name, cv=create_three_folds(np.arange(60)), **options).fit(form(X), y, weights)
    wild = make(name, cv=create_three_folds(np.arange(60)), **options).fit(form(wild_X), wild_y, weights)
    assert_same_model(wild, clean, rtol=0)
    assert get_tuned_parameters(wild) == get_tuned_parameters(clean)
    np.testing.assert_array_equal(getattr(wild, "classes_", ()), getattr(clean, "classes_", ()))


@every_model
def test_rows_without_weight_may_as_well_be_deleted(name):
    (X, y), kept = generate_data(name), np.arange(60) % 7 > 0
    weighted = make(name, cv=create_three_folds(np.arange(60))).fit(
        *corrupt_unweighted_rows(name, X, y, ~kept), kept
    )
    deleted = make(name, cv=create_three_folds(np.flatnonzero(kept))).fit(X[kept], y[kept])
    assert weighted.cv_loss_ == pytest.approx(deleted.cv_loss_, rel=1e-3)
    expected = predict_response(deleted, X)
    np.testing.assert_allclose(predict_response(weighted, X), expected, atol=0.02 * np.abs(expected).max())


@pytest.mark.parametrize(("form", "p"), [(np.array, 6), (np.array, 80), (sparse.csc_array, 80), (to_dask, 6)])
def test_many_targets_and_whole_chunks_without_weight(form, p):
    (X, y), weights = generate_data("multitask", p=p), np.ones(60)
    y = np.column_stack([y, -y])
    weights[:13] = weights[35] = 0
    wild_X, wild_y = corrupt_unweighted_rows("lasso", X, y, weights == 0)
    wild = make("lasso").fit(form(wild_X), wild_y, weights)
    assert_same_model(wild, make("lasso").fit(form(X), y, weights), rtol=0)
    for coef, alpha, column in zip(wild.coef_, wild.alpha_, y.T, strict=True):
        peer = Lasso(alpha, tol=1e-12, max_iter=10**5).fit(X[weights > 0], column[weights > 0])
        np.testing.assert_allclose(coef, peer.coef_, atol=1e-5)


@every_form
def test_a_row_without_weight_is_still_predicted_with_its_own_offset(form):
    (X, y), weights, offset = generate_data("poisson"), np.ones(60), np.zeros(60)
    X[:, 0] += 5
    X[1], weights[1], offset[1] = X[0], 0, np.log(3)
    predictions = make("poisson").fit(form(X), y, weights, offset=offset).cv_predictions_
    assert predictions[1] == pytest.approx(3 * predictions[0], rel=1e-12)


def test_the_offset_of_a_row_without_weight_has_no_effect():
    (X, y), weights = generate_data("logistic"), np.arange(60) > 0
    model = (sparho.LogisticLoss(), sparho.L1(), X, y)
    solutions = [
        sparho.solve(sparho.Problem(*model, sample_weight=weights, fit_intercept=True, offset=offset), 0.02)
        for offset in (np.zeros(60), 1e9 * ~weights)
    ]
    np.testing.assert_array_equal(solutions[0].coef, solutions[1].coef)


@every_form
def test_a_row_without_weight_must_still_be_finite(form):
    (X, y), weights = G(30, 6, 0), np.arange(30) != 4
    with pytest.raises(ValueError, match="y contains NaN"):
        sparho.LassoHO().fit(form(X), np.where(weights, y, np.nan), weights)
    X[4, 2] = np.nan
    with pytest.raises(ValueError, match=r"X contains NaN.*column 2"):
        sparho.LassoHO().fit(form(X), y, weights)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        *((name, np.array) for name in MODELS),
        ("lasso", sparse.csr_array),
        ("lasso", to_dask),
        ("multitask", to_dask),
    ],
)
@pytest.mark.parametrize("p", [6, 80])
@pytest.mark.parametrize("scale", [10, 1e-200, 1e200, 1e307])
@pytest.mark.dear
def test_the_scale_of_the_weights(name, form, p, scale):
    (X, y), weights = generate_data(name, p=p), 2.0 ** (np.arange(60) // 9 % 3)
    scaled = make(name).fit(form(X), y, weights * scale)
    assert_same_model(scaled, make(name).fit(form(X), y, weights), rtol=0)
