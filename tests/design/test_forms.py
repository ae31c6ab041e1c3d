"""Data as people have it gives the result for its dense float64 copy, and is left as it was."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support import G, generate_target
from support.forms import convert_to_int64_indices, read_only
from support.models import LOSSES

from sparho import L1, CrossVal, Problem, SquaredLoss, Sure, implicit_forward, solve

# Narrow least squares runs on moments, and wide least squares on the rows.
both_widths = pytest.mark.parametrize("p", [8, 70])
both_storages = pytest.mark.parametrize("form", [np.array, sparse.csr_array])


def create_noncanonical_sparse(container):
    """Every cell is stored twice, zeros too, and in falling order."""

    def form(X):
        major = X if container is sparse.csr_array else X.T
        m, k = major.shape
        data, indices = np.tile(major[:, ::-1] / 2, 2).ravel(), np.tile(np.arange(k)[::-1], 2 * m)
        return container((data, indices, 2 * k * np.arange(m + 1)), shape=X.shape)

    return form


FORMS = {
    "lists": np.ndarray.tolist,
    "integers": np.int64,
    "int8": np.int8,
    "float32": np.float32,
    "objects": lambda X: X.astype(object),
    "big-endian": lambda X: X.astype(">f8"),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "read-only": read_only,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "sparse int8": lambda X: sparse.csr_array(np.int8(X)),
    "int64 indices": convert_to_int64_indices,
    "untidy csr": create_noncanonical_sparse(sparse.csr_array),
    "untidy csc": create_noncanonical_sparse(sparse.csc_array),
    "untidy coo": lambda X: create_noncanonical_sparse(sparse.csr_array)(X).tocoo(),
    **{
        name: getattr(sparse, name)
        for layout in ("csr", "csc", "coo", "bsr", "lil", "dok")
        for name in (f"{layout}_array", f"{layout}_matrix")
    },
}


def generate_counts(p):
    """Counts whose squares overflow int8, with one column that has no zeros."""
    rng = np.random.default_rng(0)
    X = 20.0 * rng.poisson(0.6, (40, p))
    X[:, 1] += 7
    return X, generate_target("squared", X / 20, rng)


def collect_results(X, y, alpha=0.1, loss=LOSSES["squared"], **options):
    """The coefficients, the intercept, a validation loss and its slope, as one vector."""
    problem = Problem(loss, L1(), X, y, **{"fit_intercept": True, "standardize": True} | options)
    fit, result = solve(problem, alpha), CrossVal.kfold(40, 3).value_and_hypergrad(problem, alpha)
    return np.r_[fit.coef, fit.intercept, result.value, result.hypergrad]


@both_widths
@pytest.mark.parametrize("name", FORMS)
def test_any_form_of_x(name, p):
    X, y = generate_counts(p)
    assert_allclose(collect_results(FORMS[name](X), y), collect_results(X, y), rtol=1e-7, atol=1e-10)


@both_storages
def test_booleans(form):
    X, y = generate_counts(70)
    assert_allclose(
        collect_results(form(X > 10), y), collect_results(1.0 * (X > 10), y), rtol=1e-7, atol=1e-10
    )


@both_widths
def test_a_memory_map(tmp_path, p):
    X, y = generate_counts(p)
    np.save(tmp_path / "X.npy", X)
    assert_allclose(collect_results(np.load(tmp_path / "X.npy", mmap_mode="r"), y), collect_results(X, y))


@both_widths
@pytest.mark.parametrize(
    "form", [list, np.int16, np.float32, read_only, pd.Series, pl.Series, lambda y: np.repeat(y, 2)[::2]]
)
def test_any_form_of_y_and_weights(form, p):
    X, y = generate_counts(p)
    y, weights = y.round(), 1.0 + np.arange(40) % 3
    assert_allclose(
        collect_results(X, form(y), sample_weight=form(weights)), collect_results(X, y, sample_weight=weights)
    )


def test_y_as_a_column_gives_coefficients_as_a_column():
    X, y = generate_counts(8)
    flat, column = (solve(Problem(SquaredLoss(), L1(), X, target), 0.1).coef for target in (y, y[:, None]))
    assert_allclose(column, flat[:, None])


@both_widths
@both_storages
@pytest.mark.parametrize("kind", ["squared", "logistic"])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_mean_of_1e9_changes_only_the_intercept(kind, standardize, form, p):
    X, y = G(40, p, 0)
    y, shift = y > 0 if kind == "logistic" else y, 1e9 * (np.arange(p) == 0)
    options = dict(alpha=0.03, loss=LOSSES[kind], standardize=standardize)
    far, near = (
        collect_results(form(X + shift), y, **options),
        collect_results(X + shift - shift, y, **options),
    )
    assert far[0] > 0
    far[p] += 1e9 * far[0]
    assert_allclose(far, near, rtol=1e-6, atol=1e-6)


@both_widths
@both_storages
@pytest.mark.parametrize("standardize", [False, True])
def test_constant_and_empty_columns_get_no_coefficient(standardize, form, p):
    X, y = G(40, p, 0)
    padded = collect_results(form(np.c_[np.tile([0, 0.1, 1e9], (40, 1)), X]), y, standardize=standardize)
    assert not padded[:3].any()
    assert_allclose(padded[3:], collect_results(X, y, standardize=standardize), rtol=1e-7, atol=1e-10)


@both_widths
@both_storages
@pytest.mark.parametrize(("kind", "intercept"), [("squared", 0.1), ("huber", 0.1), ("poisson", np.log(0.1))])
def test_a_constant_y(kind, intercept, form, p):
    found = collect_results(form(G(40, p, 0)[0]), np.full(40, 0.1), alpha=1e-3, loss=LOSSES[kind])
    assert not found[:p].any()
    assert_allclose(found[p:], [intercept, 0, 0], atol=1e-12)


@both_widths
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1e-4), (1, 1e6), (1e3, 1), (1e-30, 1e40), (1e40, 1e-30)])
def test_units_scale_the_result(x_unit, y_unit, p):
    X, y = G(40, p, 0)
    scaled = collect_results(x_unit * X, y_unit * y, 0.1 * x_unit * y_unit, standardize=False)
    units = np.r_[np.full(p, y_unit / x_unit), y_unit, y_unit**2, y_unit / x_unit]
    assert_allclose(scaled / units, collect_results(X, y, standardize=False), rtol=1e-7, atol=1e-10)


@both_widths
@pytest.mark.parametrize("name", ["fortran", "csc_array", "untidy csr", "untidy csc", "untidy coo"])
def test_no_argument_is_changed(name, p):
    X, y = generate_counts(p)
    X, weights, offset, x0, factors = FORMS[name](X), np.linspace(1, 2, 40), y / 3, -np.ones(p), np.ones(p)
    arguments = (vars(X) if sparse.issparse(X) else X, y, weights, offset, x0, factors)
    before = pickle.dumps(arguments)
    options = dict(sample_weight=weights, offset=offset, fit_intercept=True, standardize=True)
    problem = Problem(SquaredLoss(), L1(positive=True, factors=factors), X, y, **options)
    implicit_forward(problem, 0.1, solve(problem, 0.1, x0=x0), x0)
    for criterion in (CrossVal.kfold(40), Sure(1.0)):
        criterion.value_and_hypergrad(problem, 0.1, x0=x0)
    assert pickle.dumps(arguments) == before
