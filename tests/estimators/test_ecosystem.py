"""The estimators as scikit-learn and its clients use them."""

import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_estimator
from support import G
from support.estimators import MODELS, assert_same_model, every_model, generate_data, make

import sparho

every_class = pytest.mark.parametrize("cls", [getattr(sparho, n) for n in sparho.__all__ if n.endswith("HO")])


class CoxOnNumbers(sparho.CoxRegressionHO):
    """The checks give a y of numbers, which this takes as the times of events."""

    def _read_survival(self, X, y, strata):
        if y is not None and (times := np.asarray(y)).ndim == 1 and not times.dtype.names:
            y = np.column_stack(
                [times - (times.min(initial=0) if times.dtype.kind in "if" else 0), np.ones(len(times))]
            )
        return super()._read_survival(X, y, strata)


@every_class
def test_passes_every_check_of_scikit_learn(cls):
    # Under Efron's method a repeated row is a further tie, and so not a weight.
    model = CoxOnNumbers(ties="breslow") if cls is sparho.CoxRegressionHO else cls()
    results = check_estimator(model, on_fail=None, on_skip=None)
    # scikit-learn skips its array API check unless SciPy was imported with SCIPY_ARRAY_API set.
    faults = {r["check_name"]: r["exception"] for r in results if r["status"] != "passed"}
    assert {name: fault for name, fault in faults.items() if "SCIPY_ARRAY_API" not in str(fault)} == {}
    assert len(results) > (40 if cls is sparho.CoxRegressionHO else 50)


@every_model
def test_docstring_covers_every_parameter_and_attribute(name):
    model = make(name).fit(*generate_data(name))
    attributes = [key for key in dir(model) if key.endswith("_") and not key.startswith("_")]
    for key in [*inspect.signature(type(model)).parameters, *attributes]:
        assert f"\n{key} : " in type(model).__doc__
    assert type(model).__name__ in estimator_html_repr(model)


@every_model
def test_select_from_model_keeps_the_non_zero_coefficients(name):
    X, y = generate_data(name, p=40)
    selector = SelectFromModel(make(name)).fit(X, y)
    selected = np.atleast_2d(selector.estimator_.coef_).any(axis=0)
    np.testing.assert_array_equal(selector.get_support(), selected)
    assert selected.any()


@every_model
def test_clone_and_cross_validate(name):
    X, y = generate_data(name, n=90)
    model = make(name, penalty_factor=np.ones(8), cv=3)
    assert cross_validate(model, X, y, cv=3, error_score="raise")["test_score"].mean() > 0.1
    assert not hasattr(clone(model.fit(X, y)), "coef_")


def test_names_pass_through_a_column_transformer():
    X, y = G(90, 2, 0)
    frame = pd.DataFrame({"dose": X[:, 0], "age": X[:, 1], "site": np.resize(["a", "b", "c"], 90)})
    columns = ColumnTransformer(
        [("n", StandardScaler(), ["dose", "age"]), ("c", OneHotEncoder(sparse_output=False), ["site"])]
    )
    pipeline = make_pipeline(columns.set_output(transform="pandas"), sparho.LassoHO())
    y = y + 5 * (frame["site"] == "b")
    assert pipeline.fit(frame, y).score(frame, y) > 0.8
    assert "c__site_b" in pipeline[-1].summary()


def test_doubleml_recovers_a_treatment_effect():
    doubleml = pytest.importorskip("doubleml")
    X, baseline = G(400, 30, 0)
    treated = (X[:, 0] + 2 * np.random.default_rng(1).standard_normal(400) > 0).astype(float)
    data = doubleml.DoubleMLData.from_arrays(X, baseline + 2 * treated, treated)
    model = doubleml.DoubleMLIRM(data, sparho.LassoHO(), sparho.LogisticRegressionHO(), n_folds=2)
    rows = np.arange(400)
    model.set_sample_splitting([(rows[:200], rows[200:]), (rows[200:], rows[:200])]).fit()
    assert abs(model.coef[0] - 2) < 3 * model.se[0] < 0.6


def test_fits_in_several_threads_at_once():
    def fit(name):
        return make(name).fit(*generate_data(name, p=30))

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fit, MODELS))
    for name, model in zip(MODELS, together, strict=True):
        assert_same_model(model, fit(name), rtol=0)


def test_a_plain_fit_imports_nothing_it_does_not_need():
    code = (
        "import sys, numpy, sparho; X = numpy.random.default_rng(0).normal(size=(30, 4));"
        "sparho.LassoHO().fit(X, X[:, 0]).predict(X); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"tqdm", "matplotlib", "dask", "sklearn.metrics", "sklearn.model_selection"} & {
        *loaded.split()
    }
