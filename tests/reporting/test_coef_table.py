"""Effects that do not depend on units."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support.estimators import every_model, generate_data, make


@every_model
def test_units_change_no_rank(name):
    (X, y), units = generate_data(name), np.geomspace(1e4, 1e-3, 8)
    plain, scaled = (make(name, standardize=True).fit(Z, y) for Z in (X, X * units))
    tables = [pd.DataFrame(model.coef_table()) for model in (plain, scaled)]
    assert len(tables[0]) == np.atleast_2d(plain.coef_).any(axis=0).sum()
    assert tables[0].feature.tolist() == tables[1].feature.tolist()
    assert_allclose(*(table.filter(like="effect_per_sd") for table in tables), atol=1e-5)
    listed = [line.split()[0] for line in scaled.summary().splitlines() if line.startswith("x")]
    assert listed == tables[0].feature.tolist()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_deviations_are_weighted(form, fit_intercept):
    (X, y), weights = generate_data("lasso"), np.resize([1, 3, 0], 60)
    model = make("lasso", fit_intercept=fit_intercept).fit(form(X + 2), y, weights)
    assert_allclose(model.feature_std_, np.repeat(X, weights, axis=0).std(axis=0))


@pytest.mark.parametrize(("name", "ratio"), [("logistic", "odds"), ("poisson", "rate")])
def test_a_ratio_is_what_one_unit_does_to_the_prediction(name, ratio):
    X, y = generate_data(name)
    y = np.where(y == y.max(), "ill", "healthy") if name == "logistic" else y
    model = make(name, penalty_factor={7: 0}).fit(X, y)
    table = pd.DataFrame(model.coef_table()).set_index("feature")
    rows = np.eye(8)[[7, 7]] * [[0], [1]]
    before, after = (
        model.predict(rows) if name == "poisson" else np.divide(*model.predict_proba(rows).T[::-1])
    )
    assert table.loc["x7", f"{ratio}_ratio"] == pytest.approx(after / before)
    assert table.loc["x7", f"{ratio}_ratio_per_sd"] == pytest.approx((after / before) ** X[:, 7].std())
    assert table.index[table.unpenalised].tolist() == ["x7"]
    assert "x7 (unpenalised)" in model.summary() and f"{ratio} ratio" in model.summary()
    if name == "logistic":
        assert set(table["class"]) == {"ill"} and "favours class ill over class healthy" in model.summary()


def test_an_empty_model_has_an_empty_table():
    assert pd.DataFrame(make("logistic", alpha=99).fit(*generate_data("logistic")).coef_table()).empty
