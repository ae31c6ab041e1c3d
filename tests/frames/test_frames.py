"""What pandas knows of rows, columns and categories must not be misread in silence."""

import warnings

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from sklearn.model_selection import KFold
from support import G
from support.estimators import generate_data, make

from sparho import GroupLassoHO, LassoHO, LogisticRegressionHO, PoissonRegressorHO

NAMES = list("abcdef")
A, y = G(90, 6, 0, k=2)
X = pd.DataFrame(A, columns=NAMES)
GROUPS = [0, 0, 1, 1, 1, 2]


@pytest.mark.parametrize("target", [y, np.column_stack([y, -y])])
@pytest.mark.parametrize("spare", [{}, {"dropped": 3.0}])
def test_a_series_of_penalty_factors_is_matched_by_name(target, spare):
    factors = [np.inf, 1, 1, 2, 1, 0]
    series = pd.Series(dict(zip(NAMES, factors, strict=True)) | spare)[::-1]
    expected = LassoHO(penalty_factor=factors).fit(X, target).coef_
    np.testing.assert_array_equal(LassoHO(penalty_factor=series).fit(X, target).coef_, expected)


@pytest.mark.parametrize(
    "groups",
    [pd.Series(GROUPS, NAMES)[::-1], [["a", "b"], ["c", "d", "e"], ["f"]], [(0, 1), (2, 3, 4), (5,)]],
)
def test_groups_of_features_by_name_or_in_tuples(groups):
    expected = GroupLassoHO(feature_groups=GROUPS).fit(X, y).coef_
    np.testing.assert_allclose(GroupLassoHO(feature_groups=groups).fit(X, y).coef_, expected)


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups", "offset"])
def test_rows_in_another_order_are_warned_of(name):
    arguments = {
        key: pd.Series(np.arange(90) % 7 + 1.0) for key in ("y", "sample_weight", "groups", "offset")
    }
    with warnings.catch_warnings(action="error"):
        PoissonRegressorHO().fit(X, **arguments)
        LassoHO().fit(X.set_axis(X.index + 5), arguments["y"])
        LassoHO().fit(X, arguments["y"].set_axis(X.index.astype("Int64")))
    with pytest.warns(UserWarning, match=f"{name} has the index of X in another order") as caught:
        PoissonRegressorHO().fit(X, **arguments | {name: arguments[name][::-1]})
    assert caught[0].filename == __file__


@pytest.mark.parametrize("argument", ["y", "sample_weight"])
@pytest.mark.parametrize("name", ["lasso", "logistic", "poisson", "cox"])
def test_a_score_warns_of_them_too(name, argument):
    table, target = generate_data(name)
    target = (pd.Series if target.ndim == 1 else pd.DataFrame)(target)
    table, arguments = pd.DataFrame(table), {"y": target, "sample_weight": pd.Series(np.arange(60) % 7 + 1.0)}
    model = make(name, alpha=0.01).fit(table, target)
    with pytest.warns(UserWarning, match=f"{argument} has the index of X in another order"):
        model.score(table, **arguments | {argument: arguments[argument][::-1]})


@pytest.mark.parametrize("fill", [np.nan, -1.0, 0.0])
def test_a_sparse_frame_with_any_fill_value(fill):
    clipped = X.clip(lower=-1)
    model = LassoHO().fit(clipped.astype(pd.SparseDtype(float, fill)), y)
    np.testing.assert_allclose(model.coef_, LassoHO().fit(clipped, y).coef_, atol=1e-8)


def test_intervals_as_classes_with_grouped_rows():
    bins, groups = pd.qcut(y, 3), np.arange(90) % 10
    expected = LogisticRegressionHO().fit(X, bins.codes, groups=groups).coef_
    np.testing.assert_array_equal(LogisticRegressionHO().fit(X, bins, groups=groups).coef_, expected)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (LassoHO(penalty_factor=pd.Series(1.0, list("abcdeF"))), {}, "penalty_factor .* lacks 'f'"),
        (LassoHO(alpha_by=pd.Series(GROUPS, list("abcdeF"))), {}, "alpha_by .* lacks 'f'"),
        (GroupLassoHO(feature_groups=[["a"], ["z"]]), {}, "feature_groups lists 'z'"),
        (LogisticRegressionHO(), {"y": ["no", "yes", np.nan] * 30}, "y has a gap"),
        (LassoHO(cv=2), {"groups": ["p", "q", np.nan] * 30}, "groups has a gap"),
        (LassoHO(), {"groups": np.arange(180).reshape(90, 2)}, "groups has shape"),
        (LassoHO(cv=KFold), {}, "cv must be"),
        (LassoHO(), {"X": pl.DataFrame(A).lazy()}, r"X\.collect\(\)"),
    ],
)
def test_the_cause_is_named(model, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(**{"X": X, "y": y} | arguments)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba", "decision_function"])
def test_a_classifier_predicts_lazily(n_classes, method):
    labels = np.array(["low", "middle", "high"])[pd.qcut(y, n_classes).codes]
    predict = getattr(LogisticRegressionHO().fit(A, labels), method)
    lazy, expected = predict(da.from_array(A, (40, 4))), predict(A)
    assert isinstance(lazy, da.Array) and (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    check = np.testing.assert_array_equal if method == "predict" else np.testing.assert_allclose
    check(lazy.compute(), expected)


@pytest.mark.parametrize(
    "labels", [range(6), [7, 3, 5, 1, 9, 0], pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]])]
)
def test_columns_with_other_labels_than_strings_are_found_by_label(labels):
    frame = X.set_axis(labels, axis=1)
    model = LassoHO(alpha=0.001).fit(frame, y)
    expected = A @ model.coef_ + model.intercept_
    np.testing.assert_allclose(model.predict(frame.iloc[:, ::-1]), expected)
    np.testing.assert_allclose(model.predict(A), expected)
    with pytest.raises(ValueError, match="X lacks 1 column"):
        model.predict(frame.iloc[:, 1:])
    np.testing.assert_allclose(model.fit(A, y).predict(frame.iloc[:, ::-1]), model.predict(A[:, ::-1]))


def test_a_record_batch_keeps_its_names():
    model = LassoHO().fit(pa.RecordBatch.from_pandas(X), y)
    assert model.feature_names_in_.tolist() == NAMES
    reordered = pa.RecordBatch.from_pandas(X[NAMES[::-1]])
    np.testing.assert_allclose(model.predict(reordered), LassoHO().fit(A, y).predict(A))


@pytest.mark.parametrize("build", [pa.table, pa.record_batch])
def test_arrow_columns_may_share_a_name(build):
    table = build(list(A.T), list("aabcde"))
    np.testing.assert_allclose(LassoHO().fit(table, y).predict(table), LassoHO().fit(A, y).predict(A))
    with pytest.raises(ValueError, match="several columns of X are named 'a'"):
        LassoHO().fit(build([y, ["p", "q"] * 45], ["a", "a"]), y)


@pytest.mark.parametrize(
    "convert",
    [pa.table, pl.from_arrow, pa.Table.to_pandas, lambda X: X.to_pandas(types_mapper=pd.ArrowDtype)],
)
@pytest.mark.parametrize("entry", [[1.0], [1.0, 2.0], {"x": 1.0}, b"p", None])
def test_a_column_that_is_not_a_number_or_a_level_is_named(convert, entry):
    table = convert(pa.table({"a": A[:, 0], "b": [entry] * 90}))
    with pytest.raises(ValueError, match="column 'b'"):
        LassoHO(alpha=0.001).fit(X[["a", "b"]], y).predict(table)
    with pytest.raises(ValueError, match="column 'b'"):
        LassoHO().fit(table, y)


def test_an_arrow_dictionary_of_intervals_is_named():
    with pytest.raises(ValueError, match="column 'age'"):
        LassoHO().fit(pa.table(pd.DataFrame({"age": pd.cut(A[:, 0], 3)})), y)


def test_xarray_is_read_as_the_array_that_it_wraps():
    X, y = G(60, 6, 0)
    weights, factors = np.linspace(1, 2, 60), np.linspace(1, 2, 6)
    labelled = xr.DataArray(X, dims=["sample", "feature"])
    model = LassoHO(penalty_factor=xr.DataArray(factors)).fit(
        labelled, xr.DataArray(y), xr.DataArray(weights)
    )
    plain = LassoHO(penalty_factor=factors).fit(X, y, weights)
    np.testing.assert_array_equal(model.predict(labelled), plain.predict(X))
    with pytest.raises(TypeError, match=r"pass X\.data"):
        LassoHO().fit(labelled.chunk(20), y)
