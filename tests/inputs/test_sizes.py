"""A job that cannot fit in memory is refused before it takes any."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import KFold, LeaveOneOut
from support import G

import sparho
from sparho._criteria.runs import pack, unpack


def assert_rejected_immediately(job, message):
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match=message):
            job()
        assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
    finally:
        tracemalloc.stop()


def test_thousands_of_classes():
    X, y = G(40_000, 5, 0)[0], np.arange(40_000) % 5000
    assert_rejected_immediately(
        lambda: sparho.LogisticRegressionHO().fit(X, y), "5000 output.*fewer.*classes"
    )
    assert_rejected_immediately(
        lambda: sparho.LogisticRegressionHO().fit(X, y % 1000), "1000 output.*fewer folds"
    )
    assert_rejected_immediately(
        lambda: sparho.Problem(sparho.MultinomialLoss(), sparho.L1(), X, y), "5000 output"
    )


@pytest.mark.parametrize("layout", ["csr", "coo"])
def test_a_sparse_matrix_with_very_many_columns(layout):
    y = np.arange(100.0)
    X = sparse.coo_array((np.ones(100), (np.arange(100), np.arange(100))), (100, 2 * 10**8)).asformat(layout)
    assert_rejected_immediately(
        lambda: sparho.Problem(sparho.SquaredLoss(), sparho.L1(), X, y), "fewer features"
    )
    for p in (2 * 10**8, 5 * 10**7):
        X.resize(100, p)
        assert_rejected_immediately(lambda: sparho.LassoHO().fit(X, y), f"{p} features")
        assert_rejected_immediately(lambda: sparho.LassoHO(cv=KFold()).fit(X, np.c_[y, y]), f"{p} features")
        assert_rejected_immediately(lambda: sparho.PoissonRegressorHO().fit(X, y), f"{p} features")


def test_leave_one_out_on_many_rows(monkeypatch):
    monkeypatch.setattr(sparho._checks, "STATE_LIMIT", 2**30)  # A generator is read until it passes this.
    X, y = G(40_000, 5, 0)
    assert_rejected_immediately(lambda: sparho.LassoHO(cv=LeaveOneOut().split(X)).fit(X, y), "fewer folds")
    masks = ((np.arange(40_000) != i, np.arange(40_000) == i) for i in range(40_000))
    assert_rejected_immediately(lambda: sparho.HuberRegressorHO(cv=masks).fit(X, y), "fewer folds")
    assert_rejected_immediately(lambda: sparho.CrossVal.kfold(40_000, 40_000), "fewer folds")
    # Here the indices would fit, but not the residuals.
    assert_rejected_immediately(
        lambda: sparho.HuberRegressorHO(cv=LeaveOneOut()).fit(X[::5], y[::5]), "fewer folds"
    )


@given(
    st.lists(st.tuples(st.integers(-200, 200), st.integers(1, 600)), min_size=1, max_size=4),
    st.sampled_from([np.int64, np.uint64, np.int8, np.uint8, bool]),
)
def test_packing_loses_nothing(runs, dtype):
    rows = np.concatenate([np.arange(first, first + length) for first, length in runs])
    rows = (np.abs(rows) if dtype == np.uint64 else rows).astype(dtype)
    np.testing.assert_array_equal(unpack(pack(rows)), rows)


def test_many_folds_from_a_generator_are_read_as_given():
    X, _ = G(300, 1, 0)
    np.testing.assert_equal(sparho.CrossVal(LeaveOneOut().split(X)).folds, tuple(LeaveOneOut().split(X)))
