"""Fits that read a Dask array at every step, against the fit in memory."""

import time

import dask
import dask.array as da
import numpy as np
import pytest
import sparse as pydata
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit
from support.estimators import MODELS, assert_same_model, generate_data, make, predict_response

from sparho import LassoHO, LogisticRegressionHO
from sparho._dask import reduction as dask_rows
from sparho._dask import storage as dask_storage


@pytest.fixture(autouse=True)
def every_array_is_large(monkeypatch):
    monkeypatch.setattr(dask_storage, "SMALL", 0)
    monkeypatch.setattr(dask_rows, "_MOMENT_LIMIT", 0)
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_as_in_memory(model, X, chunked, y, **rows):
    expected = clone(model).fit(X, y, **rows)
    assert_same_model(model.fit(chunked, y, **rows), expected, rtol=1e-4)
    np.testing.assert_allclose(model.cv_predictions_, expected.cv_predictions_, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(
        predict_response(model, chunked).compute(), predict_response(model, X), atol=1e-10
    )


@pytest.mark.parametrize(
    "name", [name for name in MODELS if name not in ("net", "group", "gamma", "quantile")]
)
@pytest.mark.parametrize(
    ("shape", "chunks"), [((150, 6), (80, -1)), ((50, 70), (-1, 40))], ids=["tall", "wide"]
)
@pytest.mark.dear
@pytest.mark.usefixtures("interpreted_solver")  # The one that Dask gets.
def test_each_loss(name, shape, chunks):
    X, y = generate_data(name, *shape)
    assert_as_in_memory(make(name), X, da.from_array(X, chunks), y)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("logistic", {"l1_ratio": 0}),
        ("gamma", {"l1_ratio": 0.5, "positive": True}),
        ("quantile", {"rule": "1se"}),
        (
            "logistic",
            {"feature_groups": lambda p: np.arange(p) // 3, "standardize": True, "fit_intercept": False},
        ),
        ("lasso", {"penalty_factor": lambda p: np.arange(p) > 1, "variant": "relaxed", "gamma": 0.5}),
        ("lasso", {"scoring": "r2", "cv": 2}),
    ],
)
@pytest.mark.parametrize("shape", [(150, 6), (50, 70)], ids=["tall", "wide"])
@pytest.mark.dear
def test_penalties_weights_and_chunks_of_both_axes(name, options, shape):
    X, y = generate_data(name, *shape)
    model = make(
        name, **{key: value(shape[1]) if callable(value) else value for key, value in options.items()}
    )
    chunked = da.from_array(np.int8(X), (shape[0] - 20, shape[1] - 2))
    assert_as_in_memory(model, X, chunked, y, sample_weight=np.arange(len(y)) % 5)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, pydata.COO])
def test_sparse_chunks(form):
    X, y = generate_data("logistic", 90, 120)
    X = np.where(np.abs(X) == 2, X, 0.0) + 1e6 * (np.arange(120) == 1)
    chunked = da.from_array(X, (50, 70)).map_blocks(form)
    assert_as_in_memory(LogisticRegressionHO(), sparse.csr_array(X), chunked, y)


def test_zarr_with_a_lazy_target_groups_and_an_offset(tmp_path):
    X, y = generate_data("poisson", 150, 6)
    da.from_array(np.float32(X), (80, 4)).to_zarr(tmp_path / "X.zarr")
    rows = {"y": y, "groups": np.arange(150) % 7, "offset": X[:, 5] / 9}
    model = make("poisson").fit(
        da.from_zarr(tmp_path / "X.zarr"), **{k: da.from_array(v, 33) for k, v in rows.items()}
    )
    assert_same_model(model, make("poisson").fit(X, **rows), rtol=1e-4)


def test_a_path_and_folds_from_a_generator():
    X, y = generate_data("lasso", 50, 70)
    folds = ShuffleSplit(3, random_state=0)
    assert_same_model(
        LassoHO(cv=folds.split(X)).fit(da.from_array(X), y), LassoHO(cv=folds).fit(X, y), rtol=1e-4
    )
    paths = (LassoHO().path(form, y, [1, 0.3]).coefs for form in (X, da.from_array(X)))
    np.testing.assert_allclose(*paths, atol=1e-5)


def test_tall_data_stays_where_it_is_and_wide_data_sends_only_the_working_sets(monkeypatch):
    sent, block = [], dask_storage.DaskStorage.block
    monkeypatch.setattr(
        dask_storage.DaskStorage, "block", lambda *a: sent.append((table := block(*a)).size) or table
    )
    for name, shape, most in [("multinomial", (400, 8), 8), ("logistic", (300, 3000), 300 * 3000 / 4)]:
        X, y = generate_data(name, *shape)
        sent.clear()
        make(name).fit(da.from_array(X, (200, 2000)), y)
        assert 0 < sum(sent) <= most


def test_a_bad_value_is_located():
    X, y = generate_data("logistic", 150, 6)
    X[140, 4] = np.inf
    with pytest.raises(ValueError, match=r"infinity.* in column 4"):
        LogisticRegressionHO().fit(da.from_array(X, (50, 3)), y)


def test_chunks_of_another_type_than_declared():
    X, y = generate_data("logistic", 50, 70)
    narrower = da.from_array(X, 40).map_blocks(np.float32, meta=X[:0])
    assert_same_model(LogisticRegressionHO().fit(narrower, y), LogisticRegressionHO().fit(X, y), rtol=1e-4)
    with pytest.raises(ValueError, match=r"declared to have chunks of ndarray and float32, but .* float64"):
        LogisticRegressionHO().fit(da.from_array(X, 40).map_blocks(np.array, meta=np.float32(X[:0])), y)


def test_a_deadline_that_passes_while_columns_are_gathered(monkeypatch):
    (X, y), block, calls = generate_data("logistic", 120, 600), dask_storage.DaskStorage.block, []
    monkeypatch.setattr(time, "monotonic", lambda: 100.0 * (len(calls) > 2))
    monkeypatch.setattr(dask_storage.DaskStorage, "block", lambda *a: calls.append(1) or block(*a))
    with pytest.warns(ConvergenceWarning):
        model = LogisticRegressionHO(max_time=50).fit(da.from_array(X), y)
    np.testing.assert_allclose(
        model.coef_, LogisticRegressionHO(alpha=model.alpha_).fit(X, y).coef_, atol=1e-5
    )
