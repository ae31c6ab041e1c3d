"""Columns that vary only by rounding, and data in extreme units."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold
from support import G
from support.estimators import (
    DEGREES,
    every_model,
    generate_data,
    get_tuned_parameters,
    make,
    predict_response,
)

import sparho

pytestmark = pytest.mark.filterwarnings("error")


def to_dask(X):
    return da.from_array(X, chunks=(25, -1))


every_form = pytest.mark.parametrize("form", [np.array, sparse.csr_array, to_dask])


def create_nearly_constant(n):
    return np.where(np.arange(n) % 2, 0.3, 0.1 + 0.2)


@every_model
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("p", [6, 80])
@pytest.mark.parametrize(
    "options", [{"standardize": True}, {"standardize": True, "fit_intercept": False}, {"free": True}], ids=str
)
def test_a_column_that_is_constant_up_to_rounding_is_constant(name, form, p, options):
    X, y = generate_data(name, p=p)
    options = {"penalty_factor": np.arange(p) < p - 1} if "free" in options else options
    rounded, exact = (np.column_stack([X[:, :-1], c]) for c in (create_nearly_constant(60), np.full(60, 0.3)))
    model = make(name, cv=KFold(), tol=1e-12, **options).fit(form(rounded), y)
    # Rounding can move α where the loss is flat, so the exact column is fitted at the α that was chosen.
    problem = model.set_params(**get_tuned_parameters(model))._create_model().problem(exact, y, None)
    expected = sparho.solve(problem, model.alpha_, tol=1e-12).coef
    np.testing.assert_allclose(model.coef_.ravel(), expected.T.ravel(), atol=1e-6)
    loss = sparho.CrossVal(KFold().split(X)).value(problem, model.alpha_)
    assert model.cv_loss_ == pytest.approx(loss, rel=1e-3)
    assert not (model.fit_intercept and model.coef_[..., -1].any())


@every_form
@pytest.mark.parametrize(
    "column", [create_nearly_constant(100), np.sort(create_nearly_constant(100))], ids=["mixed", "sorted"]
)
def test_rounding_is_no_signal_but_a_spread_of_one_about_1e9_is(form, column):
    X, y = G(100, 10, 1)
    X[:, 9], y = column, y + (column > 0.3)
    model = sparho.LassoHO(standardize=True).fit(form(X + 1e9 * (np.arange(10) == 0)), y)
    scale = X[:, :9].std(axis=0)
    peer = Lasso(model.alpha_, tol=1e-12).fit(X[:, :9] / scale, y)
    np.testing.assert_allclose(model.coef_[:9], peer.coef_ / scale, atol=1e-5)
    assert model.coef_[9] == 0


@pytest.mark.parametrize(
    ("name", "form", "p"),
    [
        ("lasso", np.array, 6),
        ("lasso", to_dask, 6),
        ("lasso", sparse.csr_array, 80),
        ("poisson", np.array, 6),
    ],
)
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("others", [(1.3, -0.7), (2.0, 5.0)])
def test_a_column_that_is_constant_up_to_rounding_in_one_training_fold(name, form, p, standardize, others):
    X, y = generate_data(name, p=p)
    options = dict(standardize=standardize, penalty_factor=np.arange(p) < p - 1 + standardize)
    models = []
    for column in (create_nearly_constant(60), np.full(60, 0.3)):
        X[:, -1], X[:2, -1] = column, others
        models.append(make(name, **options).fit(form(X.copy()), y))
    assert models[0].cv_loss_ == pytest.approx(models[1].cv_loss_, rel=1e-3)


@every_form
@pytest.mark.parametrize("p", [6, 80])
def test_rounding_in_the_only_training_fold_where_the_column_has_its_overall_mean(form, p):
    X, y = G(60, p, 0)
    X[:, -1], X[-2:, -1] = create_nearly_constant(60), (1.3, -0.7)
    y += 3 * (np.arange(60) % 2)
    model = sparho.LassoHO(standardize=True, cv=[(np.arange(40), np.arange(40, 60))])
    assert model.fit(form(X), y).selection_share_[-1] == 0
    assert model.cv_loss_ == pytest.approx(model.fit(form(X[:, :-1]), y).cv_loss_, rel=1e-3)


@every_model
@pytest.mark.parametrize("p", [6, 80])
@pytest.mark.parametrize("x_unit", [1e-49, 1e49])
@pytest.mark.parametrize("y_unit", [1e-49, 1e49])
def test_units_at_the_limits_give_the_scaled_model(name, p, x_unit, y_unit):
    X, y = generate_data(name, p=p)
    y_unit = y_unit / (10 if y_unit > 1 and name in ("gamma", "tweedie") else 1) if name in DEGREES else 1
    plain, scaled = make(name).fit(X, y), make(name).fit(X * x_unit, y * y_unit)
    assert scaled.cv_loss_ / y_unit ** DEGREES.get(name, 0) == pytest.approx(plain.cv_loss_, rel=1e-3)
    expected = predict_response(plain, X)
    np.testing.assert_allclose(
        predict_response(scaled, X * x_unit) / y_unit, expected, atol=0.02 * np.abs(expected).max()
    )


@every_form
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("unit", [1e100, 1e52, 1e-52, 1e-150, 1e-170, 1e-310])
def test_units_beyond_the_limits_are_refused(form, fit_intercept, unit):
    (X, y), size = G(60, 6, 0), "large" if unit > 1 else "small"
    for model in (
        sparho.GroupLassoHO(fit_intercept=fit_intercept),
        sparho.LassoHO(fit_intercept=fit_intercept),
    ):
        with pytest.raises(ValueError, match=rf"X is too {size} in column 3.*1e-50 and 1e\+50"):
            model.fit(form(X * np.where(np.arange(6) == 3, unit, 1)), y)
        with pytest.raises(ValueError, match=f"y is too {size}:"):
            model.fit(form(X), y * unit)
    with pytest.raises(ValueError, match=f"y is too {size} in column 1"):
        model.fit(form(X), np.column_stack([y, y * unit]))


@every_form
def test_a_column_that_varies_only_on_rows_of_next_to_no_weight_is_constant(form):
    X, y = G(100, 6, 0)
    X[25:, 5] = 0
    model = sparho.LassoHO(cv=[(np.arange(80), np.arange(80, 100))])
    model.fit(form(X), y, np.where(np.arange(100) < 25, 1e-150, 1))
    np.testing.assert_allclose(
        model.coef_, Lasso(model.alpha_, tol=1e-12).fit(X[25:], y[25:]).coef_, atol=1e-6
    )
