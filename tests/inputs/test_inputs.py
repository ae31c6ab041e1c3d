"""Data as people have it, and data that must be refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import DataConversionWarning, NotFittedError
from support import G
from support.estimators import assert_same_model, every_model, generate_data, make, predict_response

import sparho

NAMES = list("abcdefgh")


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def create_noncanonical_sparse(X):
    """CSR with int64 indices, in descending order, every entry split in two, and its zeros stored."""
    n, p = X.shape
    data, indices = np.tile(X[:, ::-1] / 2, 2).ravel(), np.tile(np.arange(p)[::-1], 2 * n)
    matrix = sparse.csr_array((data, indices, 2 * p * np.arange(n + 1)), shape=X.shape)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


DENSE = {
    "list": np.ndarray.tolist,
    "int": lambda X: X.astype(int),
    "float32": np.float32,
    "object": lambda X: X.astype(object),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES),
    "unnamed pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X, columns=NAMES).astype({"a": "Int64", "b": "Float64"}),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES).cast({"a": pl.Int8}),
}
SPARSE = {
    **{k: getattr(sparse, k) for k in ("csr_array", "csc_matrix", "coo_array", "coo_matrix", "lil_array")},
    "int8": lambda X: sparse.csr_matrix(X.astype(np.int8)),
    "untidy": create_noncanonical_sparse,
    "sparse pandas": lambda X: pd.DataFrame(X, columns=NAMES).astype(pd.SparseDtype(float, 0)),
}


@pytest.mark.parametrize("form", DENSE | SPARSE)
@pytest.mark.parametrize("name", ["lasso", "logistic"])
def test_every_form_of_x_gives_the_model_of_its_float64_copy(name, form):
    X, y = generate_data(name)
    given, plain = (DENSE | SPARSE)[form](X), make(name, standardize=True).fit(X, y)
    model = make(name, standardize=True).fit(given, y)
    assert_same_model(model, plain)
    np.testing.assert_allclose(predict_response(model, given), predict_response(plain, X), atol=1e-6)
    named = form in ("pandas", "nullable", "polars", "sparse pandas")
    assert list(getattr(model, "feature_names_in_", [])) == NAMES * named


def test_booleans_and_memory_maps(tmp_path):
    X, y = G(50, 8, 0)
    plain = sparho.LassoHO().fit(1.0 * (X > 0), y)
    np.save(tmp_path / "X.npy", 1.0 * (X > 0))
    mixed = pd.DataFrame(X > 0, columns=NAMES).astype({"a": float, "b": "boolean"})
    for given in (X > 0, np.load(tmp_path / "X.npy", mmap_mode="r"), mixed):
        assert_same_model(sparho.LassoHO().fit(given, y), plain)


def test_a_sparse_x_too_large_to_densify():
    X = sparse.random_array((100_000, 100_000), density=2e-6, format="csr", rng=0)  # 80 GB if dense.
    y = 1.0 * (np.arange(100_000) % 2)
    model = sparho.LassoHO(standardize=True, cv=2).fit(X, y)
    assert np.abs(model.predict(X) - 0.5).mean() < 0.01


@pytest.mark.parametrize("name", ["lasso", "logistic", "poisson", "huber"])
def test_y_as_a_series_or_a_column(name):
    X, y = generate_data(name)
    plain = make(name).fit(X, y)
    for given in (y.tolist(), pd.Series(y).convert_dtypes(), pl.Series(y)):
        assert_same_model(make(name).fit(X, given), plain)
    if name == "lasso":
        assert_same_model(make(name).fit(X, y[:, None]), plain)
    else:
        with pytest.warns(DataConversionWarning):
            assert_same_model(make(name).fit(X, y[:, None]), plain)


@every_model
@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_huge_means_and_constant_or_empty_columns(name, form):
    X, y = generate_data(name)
    awkward = np.column_stack([X + 1e9 * (np.arange(8) == 0), np.full(60, 3.7), np.zeros(60)])
    model, plain = make(name).fit(form(awkward), y), make(name).fit(X, y)
    assert not model.coef_[..., 8:].any()
    level = 1e9 * model.coef_[0] if name == "cox" else 0  # It has no intercept to take that up.
    np.testing.assert_allclose(
        predict_response(model, form(awkward)) - level, predict_response(plain, X), rtol=1e-2, atol=1e-2
    )


@pytest.mark.parametrize("name", ["lasso", "net", "group", "multitask", "poisson", "huber"])
def test_constant_y(name):
    X, y = generate_data(name)
    model = make(name).fit(X, np.full(y.shape, 7.0))
    assert not model.coef_.any()
    np.testing.assert_allclose(model.predict(X), 7.0)


@every_model
@pytest.mark.parametrize("form", [np.array, create_noncanonical_sparse])
def test_nothing_given_is_changed(name, form):
    X, y = generate_data(name)
    X, weights, factors = form(X), np.linspace(1, 2, 60), np.linspace(1, 2, 8)
    arrays = [y, weights, factors, *([X.data, X.indices, X.indptr] if sparse.issparse(X) else [X])]
    before = [array.copy() for array in arrays]
    make(name, standardize=True, penalty_factor=factors).fit(X, y, weights).predict(X)
    for array, copy in zip(arrays, before, strict=True):
        np.testing.assert_array_equal(array, copy)
        assert array.flags.writeable


def replace_entry(X, value):
    X = X.astype(object if isinstance(value, str) else float)
    X[3, 6] = value
    return X


SPOILT = {
    "nan": (lambda X: replace_entry(X, np.nan), "NaN.* column 6"),
    "inf": (lambda X: replace_entry(X, np.inf), "infinity.* column 6"),
    "fortran": (lambda X: np.asfortranarray(replace_entry(X, np.nan)), "NaN.* column 6"),
    "float32": (lambda X: np.float32(replace_entry(X, np.nan)), "NaN.* column 6"),
    "sparse": (lambda X: sparse.csr_array(replace_entry(X, np.nan)), "NaN.* column 6"),
    "text": (lambda X: replace_entry(X, "n/a").tolist(), "column 6 has text"),
    "masked": (lambda X: np.ma.masked_invalid(replace_entry(X, np.nan)), "X has masked"),
    "pandas": (lambda X: pd.DataFrame(replace_entry(X, np.nan), columns=NAMES), "NaN.* column 'g'"),
    "pandas NA": (lambda X: DENSE["pandas"](replace_entry(X, np.nan)).astype("Int64"), "NaN.* column 'g'"),
    "pandas dates": (lambda X: DENSE["pandas"](X).assign(g=pd.Timestamp(0)), "'g' of X holds dates"),
    "polars null": (lambda X: DENSE["polars"](replace_entry(X, np.nan)).fill_nan(None), "NaN.* column 'g'"),
    "polars dates": (
        lambda X: DENSE["polars"](X).with_columns(g=pl.date(2020, 1, 1)),
        "'g' of X holds dates",
    ),
}


@pytest.mark.parametrize("case", SPOILT)
@pytest.mark.parametrize("name", ["lasso", "multinomial"])
def test_a_bad_column_is_named(name, case):
    """In an array, even if its coefficient is 0. Of a frame, only the used columns are read."""
    X, y = generate_data(name, n=2500)
    spoil, message = SPOILT[case]
    is_frame = case.startswith("p")
    model = make(name, penalty_factor=[1] + 5 * [np.inf] + [0 if is_frame else np.inf, np.inf])
    model.fit(DENSE["pandas"](X) if is_frame else X, y)
    with pytest.raises(ValueError, match=message):
        model.predict(spoil(X))
    with pytest.raises(ValueError, match=message):
        model.fit(spoil(X), y)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
@pytest.mark.parametrize("name", ["lasso", "multitask"])
@pytest.mark.parametrize("kept", [4, 40])
def test_predictions_are_the_product_with_the_coefficients(name, dtype, kept):
    X, y = generate_data(name, n=2000, p=40)
    model = make(name, penalty_factor=np.where(np.arange(40) < kept, 1, np.inf)).fit(X, y)
    np.testing.assert_allclose(
        model.predict(X.astype(dtype)), X @ model.coef_.T + model.intercept_, atol=1e-12
    )


def test_sparse_indices_out_of_range():
    X, y = generate_data("lasso")
    model, corrupt = sparho.LassoHO().fit(X, y), sparse.csr_array(X)
    corrupt.indices[5] = 8
    with pytest.raises(ValueError, match="out of range"):
        model.predict(corrupt)
    with pytest.raises(ValueError, match="out of range"):
        model.fit(corrupt, y)


@every_model
def test_bad_rows_are_refused(name):
    X, y = generate_data(name)
    for arguments, message in [
        ((X, y[:-1]), "y.*60 rows"),
        ((X[:0], y[:0]), "0 sample"),
        ((X, y * np.nan), "y contains NaN"),
        ((X, y, -np.ones(60)), "sample_weight.*negative"),
        ((X, y, np.ones(59)), "sample_weight.*shape"),
        ((X, y, None, np.arange(59)), "groups.*60 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            make(name).fit(*arguments)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        *(("cv", value) for value in (1, 61, 2.5, "loo", [], [([0, 1], [60])], [1, 2])),
        *((flag, "yes") for flag in ("fit_intercept", "standardize", "positive", "verbose")),
        *(("penalty_factor", value) for value in ([1, 2], -np.ones(8), "big")),
        *(("feature_groups", value) for value in ([0, 1], 3, [None] * 8, [[0, 1], [1, 2]])),
        *(("class_weight", value) for value in ("even", {0: -1}, {"x": 2}, {0: np.nan})),
        ("l1_ratio", 1.5),
        ("l1_ratio", [0.1, 0.9]),
        ("rule", "2se"),
        ("alpha_by", "block"),
        ("max_iter", 0),
        ("tol", -1),
        ("max_time", 0),
        ("n_jobs", 0),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameter, value):
    with pytest.raises(ValueError, match=parameter):
        make("logistic", **{parameter: value}).fit(*generate_data("logistic"))


@every_model
def test_a_refit_keeps_nothing_of_the_fit_before(name):
    X, y = generate_data(name)
    model = make(name).fit(DENSE["pandas"](X), y)
    assert_same_model(model.fit(X[:40, :5], y[:40]), make(name).fit(X[:40, :5], y[:40]), rtol=0)
    assert not hasattr(model, "feature_names_in_")
    with pytest.raises(ValueError, match="lengths differ"):
        model.fit(X, y[:-1])
    assert vars(model) == vars(make(name))
    for use in (lambda: model.predict(X), model.summary, lambda: model.cv_results_):
        with pytest.raises(NotFittedError):
            use()
