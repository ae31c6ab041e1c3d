"""Tight fits by R's glmnet, survival, quantreg, ncvreg and sparsegl, and by glum."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_pinball_loss
from sklearn.preprocessing import scale
from support import load

import sparho

FILES = {
    "cox_example": "glmnet_cox_example",
    "prostate": "prostate_esl",
    "nmes": "nmes1988",
    "car": "car_insurance",
}


@pytest.fixture(scope="module")
def cases(data_dir):
    def of(objective):
        """Each case with its X, y, further arguments of `fit`, and coefficients."""
        found = [case for case in everything if case["objective"] == objective]
        assert found
        for case in found:
            X, y, extras = create_design(data_dir, case["problem"])
            coef = np.zeros(X.shape[1])
            coef[case["coef"]["index"]] = case["coef"]["value"]
            yield case, X, y, extras, coef

    everything = json.loads((data_dir / "references_models.json").read_text())["cases"]
    return of


def create_design(data_dir, name):
    stem, _, variant = (name, "", "") if name in FILES else name.partition("_")
    data = load(data_dir, FILES.get(stem, stem))
    X, extras = data["X"], {}
    if stem == "car":
        extras["sample_weight"] = weights = data["claim_count" if variant == "severity" else "exposure"]
        rows = weights > 0
        X, data["y"], extras["sample_weight"] = (
            X[rows],
            data["claim_cost"][rows] / weights[rows],
            weights[rows],
        )
    if stem in ("car", "nmes"):
        columns = zip(X.T, data["categorical"], strict=True)
        X = np.column_stack([x[:, None] == np.unique(x)[1:] if factor else x for x, factor in columns])
    if variant == "years":
        data["time"] = data["time"] // 365
    if variant == "strata":
        j = 1 if stem == "flchain" else 2
        X, extras["strata"] = np.delete(X, j, axis=1), X[:, j]
    y = (
        np.column_stack([data[key] for key in ("start", "time", "event") if key in data])
        if "event" in data
        else data["y"]
    )
    return X if variant == "raw" else scale(X), y, extras


def test_the_cox_lasso(cases):
    for case, X, y, extras, coef in cases("cox_lasso"):
        model = sparho.CoxRegressionHO(case["ties"], alpha=case["alpha"], tol=1e-9).fit(X, y, **extras)
        assert_allclose(model.coef_, coef, atol=1e-7, err_msg=case["id"])


def test_coxph(cases):
    for case, X, y, _, coef in cases("coxph"):
        model, baseline = sparho.CoxRegressionHO(case["ties"], alpha=0).fit(X, y), case["baseline"]
        assert_allclose(model.coef_, coef, atol=1e-7, err_msg=case["id"])
        curve = model.predict_survival_function(0 * X[:1], baseline["times"])[0]
        assert_allclose(curve, baseline["survival"], rtol=1e-6)
        assert model.score(X, y) == pytest.approx(case["concordance"], abs=1e-6)


@pytest.mark.parametrize("family", ["gamma", "tweedie", "negative_binomial"])
def test_the_families(cases, family):
    for case, X, y, extras, coef in cases(family):
        own = {key: case[key] for key in ("power", "theta") if key in case and family != "gamma"}
        estimator = getattr(sparho, f"{family.title().replace('_', '')}RegressorHO")
        model = estimator(alpha=case["alpha"], tol=1e-9, **own).fit(X, y, **extras)
        assert_allclose(
            [*model.coef_, model.intercept_], [*coef, case["intercept"]], atol=1e-7, err_msg=case["id"]
        )


def test_quantiles(cases):
    for case, X, y, _, coef in cases("quantile"):
        model = sparho.QuantileRegressorHO(case["tau"], alpha=case["alpha"]).fit(X, y)
        loss = mean_pinball_loss(y, model.predict(X), alpha=case["tau"])
        assert (
            1 - 1e-9 <= (loss + case["alpha"] * np.abs(model.coef_).sum()) / case["checked_objective"] <= 1.01
        )
        narrow = sparho.QuantileRegressorHO(case["tau"], alpha=case["alpha"], width=1e-6).fit(X, y)
        assert_allclose(narrow.coef_, coef, atol=1e-4)


@pytest.mark.parametrize("objective", ["relaxed", "mcp", "scad", "box_lasso", "sparse_group"])
def test_the_penalties(cases, data_dir, objective):
    for case, X, y, _, coef in cases(objective):
        if objective == "sparse_group":
            groups = load(data_dir, case["problem"])["groups"]
            model = sparho.GroupLassoHO(feature_groups=groups, within_groups=case["l1_ratio"])
        elif objective == "box_lasso":
            model = sparho.LassoHO(bounds=(case["lower"], case["upper"]))
        else:
            model = sparho.LassoHO(variant=objective, gamma=case["gamma"])
        model.set_params(alpha=case["alpha"], tol=1e-9).fit(X, y)
        assert_allclose(
            [*model.coef_, model.intercept_], [*coef, case["intercept"]], atol=1e-7, err_msg=case["id"]
        )
