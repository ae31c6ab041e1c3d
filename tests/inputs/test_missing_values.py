"""An error about missing values names every affected column, with its row count."""

import re

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import G
from support.frames import every_frame_type

from sparho import CoxRegressionHO, HuberRegressorHO, LassoHO
from sparho._dask import storage as dask_storage

X, y = G(400, 5, 0)
INCOMPLETE = X.copy()
INCOMPLETE[::4, 1] = np.nan
INCOMPLETE[399, 3] = np.nan
INCOMPLETE[[0, 200], 4] = [np.inf, -np.inf]
MESSAGE = "NaN (missing values) in column 1 (100 rows), column 3 (1 row); and infinity in column 4 (2 rows)."


def expect_error(message):
    return pytest.raises(ValueError, match=re.escape(message))


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        np.float32,
        sparse.csr_array,
        sparse.coo_matrix,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype("Float64").to_numpy(),
    ],
)
def test_arrays_and_sparse_matrices(convert):
    model = LassoHO(alpha=0.01).fit(X, y)
    with expect_error(MESSAGE):
        model.predict(convert(INCOMPLETE))
    with expect_error(MESSAGE):
        model.fit(convert(INCOMPLETE), y, sample_weight=np.arange(400) % 2)


@pytest.mark.parametrize("estimator", [LassoHO, HuberRegressorHO])
@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_a_dask_array_is_counted_over_all_chunks(estimator, convert, monkeypatch):
    monkeypatch.setattr(dask_storage, "SMALL", 0)
    with expect_error(MESSAGE):
        estimator().fit(da.from_array(INCOMPLETE, (150, 3)).map_blocks(convert), y)


@every_frame_type
@pytest.mark.parametrize("level_count", [2, 19])
@pytest.mark.parametrize("has_missing_levels", [False, True])
def test_numbers_and_factors_are_in_one_message(convert, level_count, has_missing_levels):
    codes = np.arange(1000) % level_count
    complete = pd.DataFrame({"income": np.linspace(0, 1, 1000), "town": [f"t{code}" for code in codes]})
    complete["insured"] = complete.index % 7 == 0
    target = complete.income + codes + complete.insured
    frame = complete.assign(
        income=complete.income.where(complete.index >= 570),
        insured=complete.insured.astype("boolean").where(complete.index != 3),
    )
    message = "column 'income' (570 rows), column 'insured' (1 row)."
    if has_missing_levels:
        frame["town"] = complete.town.where(complete.index >= 12)
        message = message.replace(", ", ", column 'town' (12 rows), ")
    model = LassoHO(alpha=0.001).fit(complete, target)
    with expect_error(message):
        model.predict(convert(frame))
    with expect_error(message):
        model.fit(convert(frame), target)


def test_columns_are_named_by_integer_labels():
    labels = [50, 40, 30, 20, 10]
    model = LassoHO(alpha=0.01).fit(pd.DataFrame(X, columns=labels), y)
    frame = pd.DataFrame(INCOMPLETE, columns=labels)
    with expect_error("column 40 (100 rows), column 20 (1 row)"):
        model.predict(frame)
    with expect_error("column 40 (100 rows), column 20 (1 row)"):
        model.fit(frame, y)


def test_masked_entries_are_counted():
    with expect_error("column 1 (100 rows), column 3 (1 row), column 4 (2 rows)"):
        LassoHO().fit(np.ma.masked_invalid(INCOMPLETE), y)


@pytest.mark.parametrize("estimator", [LassoHO, CoxRegressionHO])
def test_the_columns_of_y_are_named(estimator):
    target = pd.DataFrame({"time": INCOMPLETE[:, 1] ** 2, "event": INCOMPLETE[:, 3] * 0}).convert_dtypes()
    with expect_error("y contains NaN or infinity in column 'time' (100 rows), column 'event' (1 row)"):
        estimator().fit(X, target)


def test_a_vector_has_its_count():
    with expect_error("y contains NaN or infinity in 100 of 400 entries"):
        LassoHO().fit(X, INCOMPLETE[:, 1])
