"""Any nonzero byte is True, as in the arrays that image libraries return."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Lasso
from support.estimators import assert_same_model
from support.plink import generate_calls, write

from sparho import CoxRegressionHO, HuberRegressorHO, LassoHO, LogisticRegressionHO, hstack, read_bed
from sparho._dask import storage as dask_storage
from sparho._design import Numbers

rng = np.random.default_rng(0)
BITS = rng.random((120, 6)) < 0.4
y = BITS[:, :3].sum(axis=1) + 0.4 * rng.standard_normal(120)


def change_bytes(bits):
    """The same booleans, with True stored as 1, 2 or 255."""
    return (bits * np.random.default_rng(1).choice(np.uint8([1, 2, 255]), bits.shape)).view(bool)


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.asfortranarray,
        np.ma.asarray,
        sparse.csr_array,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype({0: float}),
        pl.DataFrame,
        lambda X: pa.table(list(X.T), list("abcdef")),
        lambda X: da.from_array(X, (50, 4)),
    ],
)
def test_x_is_read_by_value(convert):
    X = convert(change_bytes(BITS))
    expected = Lasso(0.01, tol=1e-12).fit(BITS.astype(float), y)
    model = LassoHO(alpha=0.01).fit(X, y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-5)
    assert_allclose(model.predict(X), expected.predict(BITS), atol=1e-5)


def test_dask_chunks_are_read_by_value_in_every_pass(monkeypatch):
    monkeypatch.setattr(dask_storage, "SMALL", 0)
    model = HuberRegressorHO(alpha=0.01, delta=1.0)
    expected = model.fit(BITS.astype(float), y).coef_
    assert_allclose(model.fit(da.from_array(change_bytes(BITS), (50, 4)), y).coef_, expected, atol=1e-5)


def test_only_an_array_with_other_bytes_is_copied():
    assert np.shares_memory(Numbers(BITS).array, BITS)
    X = change_bytes(BITS)
    assert Numbers(X).array.max() == 1
    assert X.view(np.uint8).max() == 255


@pytest.mark.parametrize("convert", [np.asarray, pd.Series])
def test_labels_weights_and_fold_masks_are_read_by_value(convert):
    def fit(encode):
        folds = [(encode(mask), encode(~mask)) for mask in (BITS[:, 4], ~BITS[:, 4])]
        model = LogisticRegressionHO(cv=folds, class_weight="balanced")
        return model.fit(BITS, convert(encode(y > 1)), sample_weight=encode(~BITS[:, 5]))

    model = fit(change_bytes)
    assert_same_model(model, fit(np.asarray), rtol=0)
    assert model.score(BITS, change_bytes(y > 1)) == np.mean(model.predict(BITS) == (y > 1))


def test_events_strata_and_groups_are_read_by_value():
    def fit(encode):
        target = np.rec.fromarrays([encode(~BITS[:, 5]), np.exp(y)], names="dead,days")
        return CoxRegressionHO().fit(BITS, target, groups=encode(BITS[:, 3]), strata=encode(BITS[:, 4]))

    assert_same_model(fit(change_bytes), fit(np.asarray), rtol=0)


def test_covariates_beside_genotypes_are_read_by_value(tmp_path):
    genotypes = read_bed(write(tmp_path / "cohort.bed", generate_calls()[: len(BITS)]))
    model = LassoHO(alpha=0.01).fit(hstack([change_bytes(BITS), genotypes]), y)
    expected = LassoHO(alpha=0.01).fit(hstack([BITS.astype(float), genotypes]), y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-5)
