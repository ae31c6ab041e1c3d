"""Bad data is refused at once, with a message that names the argument and the cause."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import G

from sparho import L1, Problem, SquaredLoss, implicit_forward, solve

X, y = G(10, 4, 0)
GOOD = dict(datafit=SquaredLoss(), penalty=L1(), design=X, target=y)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e200])
@pytest.mark.parametrize("row", [0, 7])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_a_value_that_is_not_finite_names_its_column(form, value, row, fit_intercept):
    spoilt = X.copy()
    spoilt[row, 2] = value
    cause = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else "a value too large"
    with pytest.raises(ValueError, match=f"X contains {cause}.* in column 2"):
        Problem(SquaredLoss(), L1(), form(spoilt), y, fit_intercept=fit_intercept)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (dict(design=pd.DataFrame(X).assign(age=np.nan)), "NaN.*column 'age'"),
        (dict(design=pd.DataFrame(X).assign(town="Bath")), "X must hold numbers.*Bath"),
        (dict(design=X + 1j), "X has complex values"),
        (dict(design=np.ma.masked_less(X, 0)), "X has masked"),
        (dict(design=X[:0], target=y[:0]), "X has no rows"),
        (dict(design=sparse.csr_array((10, 0))), "X has no columns"),
        (dict(design=y), "X must have rows and columns"),
        (dict(target=y[:9]), "y.*10 rows.*lengths differ"),
        (dict(target=np.ones((10, 2, 2))), r"y.*shape \(10, 2, 2\)"),
        (dict(sample_weight=np.ones(9)), "sample_weight has shape"),
        (dict(sample_weight=y), "sample_weight must not be negative"),
        (dict(sample_weight=np.zeros(10)), "sample_weight is zero"),
        (dict(sample_weight=np.full(10, np.inf)), "sample_weight contains NaN or infinity"),
        (dict(offset=np.ones(9)), "offset has shape"),
        (dict(offset=np.full(10, np.nan)), "offset contains NaN"),
        (dict(fit_intercept="no"), "fit_intercept must be True or False"),
        (dict(standardize="auto"), "standardize must be True or False"),
    ],
)
def test_bad_arguments_of_a_problem(change, message):
    with pytest.raises(ValueError, match=message):
        Problem(**GOOD | change)


@pytest.mark.parametrize("change", [dict(datafit="squared"), dict(datafit=SquaredLoss), dict(penalty="l1")])
def test_a_loss_or_penalty_of_the_wrong_type(change):
    with pytest.raises(TypeError, match=next(iter(change))):
        Problem(**GOOD | change)


@pytest.mark.parametrize(
    ("layout", "array"),
    [
        ("csr", "indices"),
        ("csc", "indices"),
        ("csr", "indptr"),
        ("csc", "indptr"),
        ("coo", "row"),
        ("coo", "col"),
    ],
)
@pytest.mark.parametrize("index", [-1, 1000])
def test_sparse_indices_out_of_range(layout, array, index):
    corrupt = sparse.coo_array(X).asformat(layout)
    getattr(corrupt, array)[2] = index
    with pytest.raises(ValueError, match=r"X.*indices are out of range"):
        Problem(SquaredLoss(), L1(), corrupt, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(x0=np.ones(5)), "x0 has shape"),
        (dict(x0=np.full(4, np.nan)), "x0 contains NaN"),
        (dict(tol=0), "tol must be"),
        (dict(tol=np.nan), "tol must be"),
        (dict(max_iter=0), "max_iter must be"),
    ],
)
def test_bad_options_of_a_solve(options, message):
    with pytest.raises(ValueError, match=message):
        solve(Problem(**GOOD), 0.1, **options)


def test_a_gradient_or_a_solution_of_another_problem():
    problem, narrower = Problem(**GOOD), Problem(**GOOD | dict(design=X[:, :3]))
    with pytest.raises(ValueError, match="grad_beta has shape"):
        implicit_forward(problem, 0.1, solve(problem, 0.1), np.ones(3))
    with pytest.raises(ValueError, match=r"solver_result\.coef has shape"):
        implicit_forward(problem, 0.1, solve(narrower, 0.1), np.ones(4))


@pytest.mark.parametrize(("argument", "name"), [("target", "y"), ("sample_weight",) * 2, ("offset",) * 2])
@pytest.mark.parametrize("convert", [pd.to_timedelta, pd.to_datetime])
def test_dates_and_durations_are_not_read_as_ticks(argument, name, convert):
    times = pd.Series(convert(np.arange(1, 11), unit="D")).where(y > y.min())
    with pytest.raises(ValueError, match=f"{name} holds dates or durations"):
        Problem(**GOOD | {argument: times})
