"""The one fit, with no estimator around it."""

import dataclasses
import pickle

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import KFold, ShuffleSplit
from support.estimators import generate_data, make

import sparho
from sparho._criteria.folds import create_k_folds
from sparho._fitting import out_of_fold
from sparho._fitting.fit import fit_problem
from sparho._fitting.stages import Settings

SETTINGS = Settings(rule="min", alpha_by=None, feature_names=None, max_iter=200, tol=1e-3, max_time=None)


@pytest.mark.parametrize("p", [8, 80])
def test_the_fit_is_the_estimators_and_changes_none_of_its_arguments(p):
    X, y = generate_data("lasso", p=p)
    problem, folds = (
        sparho.Problem(sparho.SquaredLoss(), sparho.L1(), X, y, fit_intercept=True),
        create_k_folds(60, 5),
    )
    before, model = pickle.dumps((problem, folds, SETTINGS)), sparho.LassoHO().fit(X, y)
    for _ in range(2):
        fit = fit_problem(problem, folds, SETTINGS)
        assert fit.alpha == model.alpha_
        np.testing.assert_array_equal(fit.search.best_coef, model.coef_)
        np.testing.assert_array_equal(fit.held_out, model.cv_predictions_)
    assert pickle.dumps((problem, folds, SETTINGS)) == before
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.alpha = 1.0


@pytest.mark.parametrize("form", [np.array, da.from_array])
@pytest.mark.parametrize(("name", "kind"), [("lasso", "lasso"), ("lasso", "multitask"), ("group", "group")])
def test_a_warning_points_at_the_callers_line_on_every_route(name, kind, form):
    X, y = generate_data(kind)
    with pytest.warns(UserWarning, match="groups is ignored") as caught:
        make(name, cv=list(KFold(3).split(X))).fit(form(X), y, groups=np.arange(60))
    assert [warning.filename for warning in caught] == [__file__]


def test_the_shape_of_y_beside_a_dask_array():
    X, y = generate_data("group")
    with pytest.warns(DataConversionWarning, match="column-vector"):
        assert make("group").fit(da.from_array(X), y[:, None]).coef_.shape == (8,)
    assert make("multitask").fit(da.from_array(X), y[:, None]).coef_.shape == (1, 8)
    for name, shape in [("group", (60, 2)), ("lasso", (60, 2, 2)), ("multitask", (60, 2, 2))]:
        with pytest.raises(ValueError, match=r"shape \(60, 2"):
            make(name).fit(da.from_array(X), np.zeros(shape))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", ["lasso", "multinomial"])
def test_small_data_gets_the_held_out_predictions_that_large_data_would(monkeypatch, name, form):
    (X, y), weights, model = (
        generate_data(name),
        np.arange(60) % 4,
        make(name, cv=ShuffleSplit(6, random_state=0)),
    )
    together = model.fit(form(X), y, weights).cv_predictions_
    monkeypatch.setattr(out_of_fold, "_FEW", 0)
    np.testing.assert_allclose(together, model.fit(form(X), y, weights).cv_predictions_, rtol=1e-10)
