"""Designs on a storage, against NumPy on the float64 matrix."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from numba import njit
from scipy import sparse
from sklearn.base import clone
from support.estimators import assert_same_model, every_model, generate_data, make, predict_response

from sparho import L1, CrossVal, LassoHO, LogisticRegressionHO, Problem, SquaredLoss, hoag_search, solve
from sparho._dask.storage import DaskStorage
from sparho._design import Calls, Joined, Numbers, create_design, to_dense
from sparho._design import pool as pools
from sparho._kernels import narrow
from sparho._kernels.lanes import Lanes
from sparho._kernels.packs import put
from sparho._solver import create_row_solver
from sparho._threads import SERIAL


def encode_calls(X, rows=None):
    """X has 0, 1, 2 and NaN."""
    codes = np.zeros((X.shape[1], -(-len(X) // 4) * 4), np.uint8)
    codes[:, : len(X)] = np.select([X.T == 2, X.T == 1, X.T == 0], [0, 2, 3], 1)
    table = sum(codes[:, k::4] << 2 * k for k in range(4))
    return Calls(table.ravel(), np.arange(len(table)) * table.shape[1], len(X), rows)


def embed_in_nan(X, order):
    larger = np.full(np.add(X.shape, 4), np.nan, np.float32, order)
    larger[1:-3, 2:-2] = X
    return larger[1:-3, 2:-2]


def embed_in_larger_cohort(X, copies):
    rows = np.random.default_rng(0).permutation(copies * len(X))[: len(X)]
    larger = np.full((copies * len(X), X.shape[1]), np.nan)
    larger[rows] = X
    return encode_calls(larger, rows)


FORMS = {
    "int8": np.int8,
    "uint8 by columns": lambda X: np.asfortranarray(X, np.uint8),
    "float32 rows in a larger array": lambda X: embed_in_nan(X, "C"),
    "float32 columns in a larger array": lambda X: embed_in_nan(X, "F"),
    "reversed": lambda X: np.int8(X)[::-1].copy()[::-1],
    "gaps": lambda X: np.repeat(np.int8(X), 2, axis=1)[:, ::2],
    "calls": encode_calls,
    "most rows of calls": lambda X: embed_in_larger_cohort(X, 2),
    "few rows of calls": lambda X: embed_in_larger_cohort(X, 5),
    "joined": lambda X: Joined([encode_calls(X[:, 1::2]), Numbers(X[:, ::2])], 1 - np.arange(X.shape[1]) % 2),
    "dask": lambda X: DaskStorage(da.from_array(X, -(-np.array(X.shape) // (3, 2)))),
    "sparse chunks": lambda X: DaskStorage(
        da.from_array(X, -(-np.array(X.shape) // (2, 3))).map_blocks(sparse.csr_array)
    ),
}


def create_working_sets(features, width):
    lanes = create_row_solver(Problem(SquaredLoss(), L1(), np.ones((2, width - 1)), np.ones(2))).lanes
    assert isinstance(lanes, Lanes)
    lanes.var[0, : len(features)], lanes.n_vars[0] = features, len(features)
    return lanes


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("n", "p", "centre"), [(3, 2, True), (21, 530, False), (8203, 7, True), (264, 16, True)]
)
def test_every_operation(form, n, p, centre):
    rng = np.random.default_rng(n)
    X, weights = rng.integers(3, size=(n, p)).astype(float), (np.arange(n) + 1) % 3 / 2
    X[:, 0] = rng.integers(1, 3, n)  # Even a sparse design shifts this.
    design = create_design(FORMS[form](X), centre, None, weights)
    Z, mean = np.column_stack([X - design.shift, np.ones(n)]), centre * weights @ X / weights.sum()
    close = lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-11, atol=1e-11)  # noqa: E731
    close(design.shift[0], mean[0])
    close(design.spread[:-1] ** 2, weights @ (X - mean) ** 2 / weights.sum())
    for lanes in (1, 4, 6):
        r = rng.standard_normal((lanes, n)) * weights
        design.correlate(r, out := np.empty((lanes, p + 1)), SERIAL)
        close(out, r @ Z)
        close(design.compute_weighted_squares(r), r @ Z**2)
    rows, coef = rng.integers(n, size=n), rng.standard_normal((2, p + 1)) * rng.integers(2, size=p + 1)
    close(design.predict(rows, coef), coef @ Z[rows].T)
    A = np.column_stack([Z, r.T])[rows]
    close(design.compute_augmented_gram(rows, weights, r), A.T * weights[rows] @ A)
    if n < 1000:
        close(design.compute_kernel_matrix(coef[0, :-1] ** 2), Z[:, :-1] * coef[0, :-1] ** 2 @ Z[:, :-1].T)
    features = rng.permutation(p + 1)[: p // 2 + 2]
    table = design.table(design.create_column_source()(create_working_sets(features, p + 1)), features)
    close(to_dense(table) * weights, Z.T[features] * weights)


@pytest.mark.parametrize("has_avx512", [False, True])
def test_each_processors_way_to_decode_calls(monkeypatch, has_avx512):
    monkeypatch.setattr(narrow, "HAS_AVX512", has_avx512)

    @njit
    def decode(memory, out):
        for i in range(len(out)):
            put(out, i, read(memory, 0, i, 8, 0.25, 1.5))

    read = narrow._called
    decode(memory := np.arange(256, dtype=np.uint8), out := np.empty((128, 8)))
    low, high = np.unpackbits(memory, bitorder="little").reshape(-1, 2).T
    np.testing.assert_array_equal(out.ravel() + 0.25, np.where(high, 1.0 - low, 2 - 0.5 * low))


def test_a_missing_call_is_the_weighted_mean():
    X, weights = (
        np.array([[0, 2, np.nan], [np.nan, 2, np.nan], [2, np.nan, np.nan], [1, 0, 1]]),
        [0.3, 1, 0.1, 0],
    )
    design = create_design(encode_calls(X), True, None, weights)
    np.testing.assert_allclose(design.source.fill, [0.5, 2, 0])
    np.testing.assert_allclose(design.spread[:-1], [(0.3 / 1.4) ** 0.5, 0, 0], atol=0)


def test_a_full_pool_keeps_only_the_columns_in_use(monkeypatch):
    X = np.random.default_rng(0).integers(-100, 100, (40, 2000), np.int8)
    design = create_design(X, False)
    source, handed = design.create_column_source(), []
    for features in np.arange(2000).reshape(-1, 100):
        handed.append((source(create_working_sets(features, 2001)), features))
    assert max(columns.data.size for columns, _ in handed) < 2000 * (5 + 3) / 4
    for columns, features in handed:
        np.testing.assert_array_equal(design.table(columns, features), X.T[features])
    monkeypatch.setattr(pools, "GATHER_LIMIT", 10_000)
    monkeypatch.setattr(pools, "_FIRST", 1000)
    source = create_design(DaskStorage(da.from_array(X)), False).create_column_source()
    with pytest.raises(MemoryError, match="needs 1000 columns of X on this machine"):
        source(create_working_sets(np.arange(1000), 2001))


@every_model
@pytest.mark.parametrize(("n", "p", "form"), [(300, 9, "int8"), (70, 120, "joined"), (270, 60, "calls")])
def test_the_model_is_that_of_the_float64_copy(name, n, p, form):
    X, y = generate_data(name, n, p)
    X, weights = np.clip(X + 1, 0, 2), np.arange(n) % 7 if p == 60 else None
    model = make(name, standardize=p == 9, **{"l1_ratio": 0.7} if name == "net" else {})
    expected = clone(model).fit(X, y, weights)
    assert_same_model(model.fit(FORMS[form](X), y, weights), expected, rtol=1e-4)
    np.testing.assert_allclose(
        predict_response(model, FORMS[form](X)), predict_response(model, X), rtol=1e-10, atol=1e-12
    )


def test_packs_on_narrow_columns():
    """With so large a support, the folds are swept together."""
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 4, (1003, 900), np.int8)
    y = X @ rng.standard_normal(900) + 20 * rng.standard_normal(1003) > 0
    model, expected = (LogisticRegressionHO().fit(form, y) for form in (X, np.float64(X)))
    assert np.count_nonzero(expected.coef_) > 300
    assert_same_model(model, expected, rtol=1e-4)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, bool])
def test_a_mapped_array_is_never_copied_whole(tmp_path, dtype, order):
    rng = np.random.default_rng(0)
    X = np.array(rng.integers(2, size=(3000, 6000), dtype=np.int8), dtype, order=order)
    np.save(tmp_path / "X.npy", X)
    X, y = np.load(tmp_path / "X.npy", mmap_mode="r"), X[:, :5] @ np.ones(5) + rng.standard_normal(3000)
    LassoHO().fit(X[:50, :100], y[:50])  # Loads the kernels.
    tracemalloc.start()
    model = LassoHO(alpha=0.03).fit(X, y)
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2 and model.coef_[:5].min() > 0.7


def test_float32_with_a_far_mean_a_constant_and_a_wild_row_without_weight():
    X, y = generate_data("poisson", 80, 100)
    X[:, 0] += 1e7
    X[:, 5], X[3, 1:5], weights = 0.1, 3e38, np.arange(80) != 3
    X = np.float32(X)
    assert_same_model(
        *(make("poisson", standardize=True).fit(form, y, weights) for form in (X, np.float64(X)))
    )
    X[3, 7] = np.nan
    with pytest.raises(ValueError, match=r"NaN.* in column 7"):
        make("poisson").fit(X, y, weights)


def test_a_users_solver_gets_float64():
    X, y = generate_data("lasso")

    def solver(problem, *arguments, **options):
        assert problem.design.dtype == np.float64
        return solve(problem, *arguments, **options)

    problems = (Problem(SquaredLoss(), L1(), form, y) for form in (np.int8(X), X))
    narrow, wide = (
        hoag_search(problem, 0.1, solver=solver, criterion=CrossVal.kfold(60)) for problem in problems
    )
    np.testing.assert_array_equal(narrow.best_coef, wide.best_coef)
