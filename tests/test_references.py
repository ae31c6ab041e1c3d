"""Published results: the prostate table of The Elements of Statistical Learning, and fits by R's glmnet."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import load

from sparho import L1, ElasticNet, GroupL1, LogisticLoss, PoissonLoss, Problem, SquaredLoss, solve

SCALED = dict(fit_intercept=True, standardize=True)


@pytest.fixture(scope="module")
def published(data_dir):
    return json.loads((data_dir / "references.json").read_text())


@pytest.fixture(scope="module")
def vignette(data_dir, published):
    return load(data_dir, "ref_glmnet_vignette"), published["glmnet_vignette"]


def standardize_columns(values):
    return (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)


@pytest.mark.parametrize("method", ["lasso", "least_squares"])
def test_prostate(data_dir, published, method):
    data, table = load(data_dir, "prostate_esl"), published["esl_table_3_3"]
    Z, y, train = standardize_columns(data["X"]), data["y"], data["train"]
    alpha = table["inferred_lasso_alpha"] if method == "lasso" else 0
    result = solve(Problem(SquaredLoss(), L1(), Z[train], y[train], **SCALED), alpha)
    error = np.mean((y[~train] - Z[~train] @ result.coef - result.intercept) ** 2)
    expected = [*table[method]["coef"], table[method]["intercept"], table[method]["test_mse"]]
    assert_allclose([*result.coef, result.intercept, error], expected, rtol=0, atol=1e-3)  # Three decimals.


@pytest.mark.parametrize("index", range(99))
def test_glmnet(data_dir, published, index):
    case = published["statsmodels_glmnet"]["cases"][index]
    data, family = load(data_dir, "ref_glmnet_statsmodels"), case["family"]
    X, y = data[f"{family}_X"].astype(float), data[f"{family}_y"].astype(float)
    strengths = case["alpha"] * np.array([case["l1_ratio"], 1 - case["l1_ratio"]])
    if family == "gaussian":
        X, y = X[: case["n"], : case["p"]], standardize_columns(y[: case["n"]])
        strengths[1] /= np.sqrt(np.mean(y**2))  # glmnet rescales y, which changes its ridge term.
    else:
        X, y = X[1:], y[1:]  # R took the first row for a header.
    loss = dict(gaussian=SquaredLoss(), binomial=LogisticLoss(), poisson=PoissonLoss())[family]
    alpha = strengths.sum()
    result = solve(Problem(loss, ElasticNet(strengths[0] / alpha), standardize_columns(X), y), alpha)
    assert_allclose(result.coef, case["coef"], rtol=0, atol=1e-4)


def test_vignette_lasso(vignette):
    data, case = vignette[0], vignette[1]["lasso_no_intercept"]
    result = solve(
        Problem(SquaredLoss(), L1(), data["gaussian_X"], data["gaussian_y"].ravel()), case["alpha"]
    )
    assert_allclose(result.coef, case["coef"], rtol=0, atol=1e-6)
    assert_allclose(result.coef, data["coef_cvx"], rtol=0, atol=1e-8)


def test_vignette_standardised_lasso(vignette):
    data, case = vignette[0], vignette[1]["lasso_standardised"]
    problem = Problem(SquaredLoss(), L1(), data["gaussian_X"], data["gaussian_y"].ravel(), **SCALED)
    result = solve(problem, case["alpha"])
    assert result.active_set.tolist() == case["inferred_support"]
    assert_allclose(result.coef[result.active_set], case["nonzero_coef"], rtol=0, atol=1e-5)
    assert result.intercept == pytest.approx(case["intercept"], abs=1e-5)


# glmnet interpolated the next two along its path, so they hold only to the error that the file records.


def test_vignette_multi_task(vignette):
    data, case = vignette[0], vignette[1]["multitask"]
    X = data["multitask_X"]
    result = solve(Problem(SquaredLoss(), GroupL1(), X, data["multitask_y"], **SCALED), case["alpha"])
    error = np.abs(X[:5] @ result.coef + result.intercept - case["predictions_first_5_rows"]).max()
    assert error < 1.1 * case["checked_max_abs_error"]


def test_vignette_poisson(vignette):
    data, case = vignette[0], vignette[1]["poisson"]
    problem = Problem(PoissonLoss(), L1(), data["poisson_X"], data["poisson_y"].ravel(), **SCALED)
    result = solve(problem, case["alpha"])
    error = np.abs(np.r_[result.intercept - case["intercept"], result.coef[:4] - case["first_4_coef"]]).max()
    assert error < 1.1 * case["checked_max_abs_error"]
