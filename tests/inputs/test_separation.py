"""Rows that a model can separate: the choice of α, and coefficients with no finite estimate."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn.metrics import log_loss
from support import load
from support.estimators import generate_data, make

import sparho
from sparho._inputs.separation import check_separation

LOSSES = {
    "logistic": sparho.LogisticLoss(),
    "multinomial": sparho.MultinomialLoss(),
    "poisson": sparho.PoissonLoss(),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", LOSSES)
def test_an_indicator_in_one_class_or_among_zero_counts(name):
    X, y = generate_data(name, p=3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(rare=(y == 0) & (np.arange(60) % 2 == 0))
    with pytest.warns(UserWarning, match="Column 'rare' of X .* no finite estimate") as caught:
        make(name, penalty_factor=[0, 1, 1, 0]).fit(frame, y)
    assert [w.filename for w in caught if "finite estimate" in str(w.message)] == [__file__]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*finite estimate")
        make(name, penalty_factor=[0, 1, 1, 1]).fit(frame, y)


def is_separable(name, x, y, intercept, positive):
    """Whether a direction raises no row's loss and lowers some, by linear programming."""
    rows = np.column_stack([x, np.full(len(x), float(intercept))])
    bounds, equal = [(0 if positive else None, None), (None, None)], None
    if name == "poisson":
        gains, equal = -rows[y == 0], rows[y > 0]
    elif name == "logistic":
        gains = rows * (2 * y[:, None] - 1)
    else:
        unit, bounds = np.eye(3), 3 * bounds
        gains = np.array(
            [np.kron(unit[c] - unit[k], row) for row, c in zip(rows, y, strict=True) for k in range(3)]
        )
    limits = np.repeat([0, 1], len(gains))
    zeros = None if equal is None else np.zeros(len(equal))
    return linprog(-gains.sum(axis=0), np.vstack([-gains, gains]), limits, equal, zeros, bounds).fun < -1e-6


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("positive", [False, True])
def test_the_warning_agrees_with_linear_programming(name, form, intercept, positive):
    rng, y = np.random.default_rng(0), np.arange(7) % (3 if name == "multinomial" else 2)
    weights, found = np.arange(7) < 6, set()
    for _ in range(60):
        x = rng.choice([0.0, 1.0, -1.0, 2.0], 7, p=[0.5, 0.3, 0.1, 0.1])
        penalty = sparho.L1(factors=[0], positive=positive)
        problem = sparho.Problem(
            LOSSES[name], penalty, form(x[:, None]), y, sample_weight=weights, fit_intercept=intercept
        )
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            check_separation(problem, [], None)
        assert bool(caught) == is_separable(name, x[:6], y[:6], intercept, positive), x
        found.add(bool(caught))
    assert found == {False, True}


def draw_nearly_separable_classes(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, 4060)
    X = rng.normal(size=(4060, 20))
    X[:, :3] += 2.6 * y[:, None]
    return X, y


@pytest.mark.parametrize(
    ("options", "max_mean", "max_worst"),
    [
        ({}, 0.065, 0.1),
        ({"rule": "average"}, 0.065, 0.1),
        ({"l1_ratio": None}, 0.065, 0.1),
        # These select fewer features, and vary more. Without the prior, the Lasso has 0.127 and at worst 0.31.
        ({"rule": "1se"}, 0.09, 0.31),
        ({"variant": "relaxed"}, 0.09, 0.31),
        ({"variant": "adaptive"}, 0.09, 0.31),
    ],
    ids=str,
)
def test_nearly_separable_classes_are_not_overfitted(options, max_mean, max_worst):
    losses = []
    for seed in range(16):
        X, y = draw_nearly_separable_classes(seed)
        model = sparho.LogisticRegressionHO(**options).fit(X[:60], y[:60])
        losses.append(log_loss(y[60:], model.predict_proba(X[60:])))
    assert np.mean(losses) < max_mean and max(losses) < max_worst


@pytest.mark.parametrize("seed", range(4))
def test_alpha_minimises_the_loss_plus_a_quarter_for_each_unit_of_log_alpha(seed):
    X, y = (array[:60] for array in draw_nearly_separable_classes(seed))
    model = sparho.LogisticRegressionHO().fit(X, y)
    path = model.path(X, y, np.geomspace(0.2, 1e-5, 60))
    objective = path.mean_loss - 0.25 / 60 * np.log(path.alphas)
    assert model.cv_loss_ - 0.25 / 60 * np.log(model.alpha_) < objective.min() + 1e-3 * model.cv_loss_
    assert path.index_min == objective.argmin()


def test_a_cox_model_of_two_events_is_nearly_empty():
    variances = []
    for seed in range(16):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 20))
        y = np.column_stack([rng.exponential(size=200), np.arange(200) < 2])
        variances.append(sparho.CoxRegressionHO().fit(X, y).predict(X).var())
    # On noise, the loss of a new event exceeds the empty model's log(200) - 1 by half the variance of the risk score.
    assert np.mean(variances) / 2 < 0.2 * (np.log(200) - 1)


def test_an_unpenalised_level_that_diverges_in_one_fold_does_not_decide_alpha():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 6)), columns=list("abcdef")).assign(
        region=rng.choice(list("NSE"), 500)
    )
    X.loc[10::100, "region"] = "W"
    y = rng.gamma(2.0 * rng.poisson(0.5 * np.exp(0.6 * X.a)), 100.0)
    y[10::100] = [0, 0, 300, 0, 0]
    model = sparho.TweedieRegressorHO(penalty_factor={"region": 0}).fit(X, y)
    expected = sparho.TweedieRegressorHO(penalty_factor={"region": 0, "region=W": 1}).fit(X, y)
    assert model.cv_loss_ == pytest.approx(expected.cv_loss_, rel=1e-3)
    np.testing.assert_allclose(model.coef_[:6], expected.coef_[:6], atol=0.01)
    assert "no finite estimate: region=W" in model.summary()
    refitted = sparho.TweedieRegressorHO(penalty_factor={"region": 0}, alpha=model.alpha_).fit(X, y)
    np.testing.assert_allclose(model.coef_, refitted.coef_, atol=1e-4)


def test_unpenalised_vehicle_bodies(data_dir):
    data = load(data_dir, "car_insurance")
    X = pd.DataFrame(data["X"], columns=data["feature_names"]).iloc[:20000]
    X = X.astype(dict.fromkeys(X.columns[data["categorical"].astype(bool)], "category"))
    exposure = data["exposure"][:20000]
    y = data["claim_cost"][:20000] / exposure
    model = sparho.TweedieRegressorHO(penalty_factor={"veh_body": 0}).fit(X, y, exposure)
    assert "no finite estimate" in model.summary()
    assert model.cv_loss_ == pytest.approx(sparho.TweedieRegressorHO().fit(X, y, exposure).cv_loss_, rel=0.05)


def test_unpenalised_columns_that_separate_only_together():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 6))
    y = X[:, 0] + X[:, 1] > 0
    with pytest.warns(UserWarning, match="columns 0, 1 of X .* no finite estimate"):
        sparho.LogisticRegressionHO(penalty_factor=[0, 0, 1, 1, 1, 1]).fit(X, y)
    y[np.abs(X[:, 0] + X[:, 1]).argmax()] ^= True  # Only the fold that holds this row out is still separated.
    model = sparho.LogisticRegressionHO(penalty_factor=[0, 0, 1, 1, 1, 1]).fit(X, y)
    assert model.cv_loss_ == pytest.approx(sparho.LogisticRegressionHO().fit(X, y).cv_loss_, rel=1e-3)


@pytest.mark.parametrize("gamma", [None, 0.0])
@pytest.mark.parametrize("seed", range(3))
def test_a_relaxed_refit_bounds_a_level_without_events(gamma, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(600, 20))).add_prefix("x").assign(region=rng.choice(list("NSE"), 600))
    X.loc[::25, "region"] = "W"
    y = rng.poisson(np.exp(0.5 * X.x0) * (X.region != "W"))
    model = sparho.PoissonRegressorHO(variant="relaxed", gamma=gamma).fit(X, y)
    # The refit leaves half an event among the 24 that the level would expect, and the model blends it with the Lasso.
    lasso = sparho.PoissonRegressorHO(alpha=model.alpha_).fit(X, y)
    expected = model.gamma_ * lasso.coef_[-1] + (1 - model.gamma_) * np.log(0.5 / 24)
    assert model.coef_[-1] == pytest.approx(expected, abs=0.7)
