"""Survival targets whose columns have names."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from support.survival import generate_cohort

from sparho import CoxRegressionHO

X, y = generate_cohort()
TIME = y[:, 0]
STATUS = y[:, 1].astype(int)


def make_records(columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


def fit_coefficients(target):
    return CoxRegressionHO(alpha=0.01).fit(X, target).coef_


@pytest.mark.parametrize(
    "target",
    [
        make_records({"status": STATUS, "time": TIME}),
        make_records({"time": TIME, "status": STATUS}),
        make_records({"days": np.unique(TIME, return_inverse=True)[1], "Status": STATUS * 1.0}),
        make_records({"fustat": STATUS.astype(np.int8), "futime": TIME}),
        make_records({"tstart": 0 * STATUS, "tstop": TIME + 1, "death": STATUS}),
        make_records({"status": STATUS, "time": TIME + 1, "start": 0 * TIME}),
        make_records({"status": STATUS + 1, "time": TIME}),
        make_records({"cens": STATUS > 0, "time": TIME}),
        pd.DataFrame({"time": TIME, "status": STATUS + 1}),
        pd.DataFrame({"time": TIME, "uncensored": STATUS}),
        pd.DataFrame({"time_to_censoring_or_event": TIME, "event": STATUS > 0}).convert_dtypes(),
        pa.record_batch({"time": TIME, "status": STATUS > 0}),
    ],
)
def test_named_targets_equal_the_array(target):
    assert_array_equal(fit_coefficients(target), fit_coefficients(y))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table, make_records])
@pytest.mark.parametrize(
    "name", ["censored", "is_censored", "isCensored", "CNSR", "Censoring", "alive", "isCens", "event_free"]
)
@pytest.mark.parametrize("dtype", [int, bool])
def test_a_column_named_for_censoring_is_ambiguous(convert, name, dtype):
    with pytest.raises(ValueError, match=f"'{name}', which is ambiguous"):
        fit_coefficients(convert({"time": TIME, name: (1 - STATUS).astype(dtype)}))


def test_competing_risks_are_rejected():
    with pytest.raises(ValueError, match=r"must be 1 where it occurred.*is 2"):
        fit_coefficients(make_records({"time": TIME, "status": np.arange(len(TIME)) % 3}))


@pytest.mark.parametrize("names", [("time", "status", "year"), ("id", "status", "time")])
def test_a_further_field_is_not_read_as_a_time(names):
    rows = np.arange(20)
    y = np.rec.fromarrays([rows + 1, rows % 2, rows + 2000], names=names)
    with pytest.raises(ValueError, match="is not the name of a start or a stop time"):
        CoxRegressionHO().fit(rows[:, None], y)
