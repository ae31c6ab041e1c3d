"""Relaxed, adaptive, MCP and SCAD fits against their definitions, and their search."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from support import G, compute_violation, generate_correlated, load
from support.estimators import MODELS, every_model, generate_data, get_tuned_parameters, make
from support.models import LOSSES, make_problem
from support.variants import create_concave_slope

import sparho
from sparho import GroupLassoHO, LassoHO, LogisticRegressionHO
from sparho._criteria import VariedWorkspace
from sparho._penalties.variants import VARIANTS

pytestmark = pytest.mark.filterwarnings("error")
every_variant = pytest.mark.parametrize("variant", VARIANTS)
concave = pytest.mark.parametrize("variant", ["mcp", "scad"])
shapes = pytest.mark.parametrize("shape", [(60, 150), (400, 12)])


@shapes
@pytest.mark.parametrize("gamma", [0, 0.3, 1])
def test_a_relaxed_fit_blends_the_lasso_and_least_squares(shape, gamma):
    X, y = G(*shape, 0)
    lasso = Lasso(0.2, tol=1e-12).fit(X, y)
    used = lasso.coef_ != 0
    refit = LinearRegression().fit(X[:, used], y)
    model = LassoHO(alpha=0.2, variant="relaxed", gamma=gamma).fit(X, y)
    assert_allclose(
        model.predict(X), gamma * lasso.predict(X) + (1 - gamma) * refit.predict(X[:, used]), atol=1e-6
    )


@shapes
@pytest.mark.parametrize("gamma", [0.5, 2])
def test_an_adaptive_fit_is_a_lasso_with_factors_from_the_first(shape, gamma):
    X, y = G(*shape, 0)
    X = X * np.linspace(1, 3, shape[1])
    first = Lasso(0.2, tol=1e-12).fit(X, y).coef_
    weights = (X.var(axis=0) * np.abs(first) / 0.2) ** gamma
    second = Lasso(0.2, tol=1e-12).fit(X * weights, y).coef_ * weights
    assert_allclose(LassoHO(alpha=0.2, variant="adaptive", gamma=gamma).fit(X, y).coef_, second, atol=1e-6)


@concave
@pytest.mark.parametrize("grouped", [False, True])
@every_model
@pytest.mark.dear
def test_a_concave_fit_is_stationary(name, grouped, variant):
    X, y = generate_data(name, 80, 12)
    labels = np.arange(12) // 2 if grouped and "feature_groups" in make(name).get_params() else None
    options = {} if labels is None else {"feature_groups": labels}
    model = make(name, variant=variant, gamma=4, **options | ({"l1_ratio": 0.9} if name == "net" else {}))
    model.fit(X, y)
    if labels is not None or name == "multitask":
        penalty = sparho.GroupL1.from_labels(np.arange(12) if labels is None else labels)
    else:
        penalty = sparho.ElasticNet(model.l1_ratio_)
    own = {key: value for key, value in get_tuned_parameters(model).items() if key != "l1_ratio"}
    own |= {key: getattr(model, key) for key in ("power", "quantile") if hasattr(model, key)}
    problem = sparho.Problem(type(LOSSES[MODELS[name][1]])(**own), penalty, X, y, fit_intercept=True)
    slope = create_concave_slope(problem, variant, 4, model.coef_.T)
    assert np.isnan(model.dual_gap_)
    assert model.coef_.any()
    assert compute_violation(problem, model.alpha_, model.coef_.T, model.intercept_, slope) < 1e-4


@every_variant
@shapes
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_reported_loss_is_that_of_fits_to_each_fold_alone(variant, shape, form):
    X, y = G(*shape, 1)
    model = LassoHO(variant=variant, standardize=True).fit(form(X), y)
    fixed = clone(model).set_params(alpha=model.alpha_, gamma=model.gamma_)
    predictions = cross_val_predict(fixed, X, y, cv=KFold(5))
    assert_allclose(model.cv_predictions_, predictions, atol=1e-3)
    assert model.cv_loss_ == pytest.approx(np.mean((predictions - y) ** 2), rel=1e-4)
    assert_allclose(model.coef_, fixed.fit(X, y).coef_, atol=1e-6)


def open_workspace(problem, variant, gamma=None):
    """A workspace of three folds."""
    penalty = type(problem.penalty)(**vars(problem.penalty) | {"_variant": VARIANTS[variant](gamma)})
    problem = sparho.Problem(problem.datafit, penalty, problem.design, problem.target, fit_intercept=True)
    plain = sparho.CrossVal.kfold(problem.n_samples, 3).open(problem)
    return VariedWorkspace(plain, 1.0, gamma)


@concave
def test_a_concave_loss_does_not_depend_on_the_order_of_evaluations(variant):
    rng = np.random.default_rng(0)
    X = generate_correlated(rng, 60, 200, 0.9)
    problem = sparho.Problem(
        sparho.SquaredLoss(), sparho.ElasticNet(1.0), X, X[:, ::20].sum(axis=1) + rng.normal(size=60)
    )
    alphas, losses = np.geomspace(1, 0.1, 12), []
    for order in (np.arange(12), np.arange(12)[::-1], rng.permutation(12)):
        workspace = open_workspace(problem, variant, 2.5)
        found = {i: workspace.evaluate(alphas[i], 1e-7).value for i in order}
        losses.append([found[i] for i in range(12)])
    assert_allclose(losses[1:], [losses[0]] * 2, rtol=1e-6)


@every_variant
@pytest.mark.parametrize("penalty", ["net", "group", "box"])
@pytest.mark.parametrize("kind", LOSSES)
def test_hypergradients_in_both_parameters(kind, penalty, variant):
    workspace, hp = open_workspace(make_problem(kind, penalty, n=150, p=8), variant), np.array([0.035, 0.015])
    exact = workspace.evaluate(hp, 1e-11).hypergrad
    for slope, step in zip(exact, 1e-6 * np.eye(2), strict=True):
        above, below = (workspace.evaluate(hp + sign * step, 1e-11, False).value for sign in (1, -1))
        assert slope == pytest.approx((above - below) / 2e-6, rel=1e-3, abs=1e-4 * np.abs(exact).max() + 1e-8)


@every_variant
@every_model
@pytest.mark.dear
def test_a_tuned_variant_is_no_worse_than_the_plain_penalty(name, variant):
    X, y = generate_data(name, 80, 12)
    plain = make(name, **({"l1_ratio": 0.5} if name == "net" else {})).fit(X, y)
    model = make(name, variant=variant, **get_tuned_parameters(plain)).fit(X, y)
    assert model.cv_loss_ <= plain.cv_loss_ * (1 + 1e-3)
    assert model.cv_results_["mean_loss"][model.cv_results_["chosen"]] == model.cv_loss_


@every_variant
def test_units_do_not_matter(variant):
    X, y = G(80, 30, 2)
    model, other = (LassoHO(variant=variant).fit(a * X, b * y) for a, b in ((1, 1), (2.0**10, 2.0**-7)))
    assert other.cv_loss_ * 2.0**14 == pytest.approx(model.cv_loss_, rel=1e-3)
    other.set_params(alpha=8 * model.alpha_, gamma=model.gamma_).fit(2.0**10 * X, 2.0**-7 * y)
    assert_allclose(other.coef_ * 2.0**17, model.coef_, atol=1e-8)


@every_variant
def test_coefficients_are_nearer_the_truth_than_those_of_the_lasso(variant):
    errors, truth = np.zeros(2), np.arange(400) < 5
    for seed in range(5):
        fits = (LassoHO(variant=name).fit(*G(120, 400, seed)) for name in (variant, None))
        errors += [np.sum((fit.coef_ - truth) ** 2) for fit in fits]
    assert errors[0] < 0.7 * errors[1]


def test_the_first_estimate_does_not_see_the_validation_rows():
    data = [G(60, 300, seed, k=0) for seed in range(8)]
    ratios = [LassoHO(variant="adaptive").fit(X, y).cv_loss_ / LassoHO().fit(X, y).cv_loss_ for X, y in data]
    assert np.mean(ratios) > 0.95


@every_variant
def test_separable_classes_and_copies_have_a_finite_fit(variant):
    X, _ = G(40, 6, 0)
    X, y = np.c_[X, X[:, :2]], X[:, 0] > 0
    model = LogisticRegressionHO(variant=variant).fit(X, y)
    assert np.isfinite(model.coef_).all()
    assert model.score(X, y) == 1


@every_variant
def test_the_path_and_its_models(variant):
    X, y = G(80, 30, 0)
    model = LassoHO(variant=variant).fit(X, y)
    path = model.path(X, y, 20)
    assert path.gamma == model.gamma_
    assert path.mean_loss.min() <= model.cv_loss_ * (1 + 1e-4)
    assert_allclose(clone(path.model(7)).fit(X, y).coef_, path.coefs[7], atol=1e-5)


@every_variant
def test_reports_and_pickles(variant):
    model = pickle.loads(pickle.dumps(LassoHO(variant=variant).fit(*G(80, 30, 0))))
    assert f"{variant}, with gamma {model.gamma_:.3g}" in str(model.summary())
    assert model.cv_results_["gamma"][model.cv_results_["chosen"]] == pytest.approx(model.gamma_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(variant="lasso"), "variant must be None or one of"),
        (dict(gamma=0.5), "no meaning without a variant"),
        (dict(variant="relaxed", gamma=2), "from 0 to 1"),
        (dict(variant="mcp", gamma=1), "above 1"),
        (dict(variant="scad", gamma=2), "above 2"),
        (dict(variant="adaptive", gamma=np.nan), "from 0 to 10"),
        (dict(variant="relaxed", l1_ratio=0), "variant has no meaning with l1_ratio=0"),
        (dict(variant="mcp", within_groups=0.5), "within_groups cannot be combined"),
        (dict(within_groups=None, l1_ratio=None), "cannot both be tuned"),
        (dict(within_groups=1.5), "within_groups. must be a number from 0 to 1"),
        (dict(within_groups=0.5, feature_groups=None), "no meaning without feature_groups"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        GroupLassoHO(**{"feature_groups": np.arange(6) // 2} | options).fit(*G(30, 6, 0))


@concave
def test_a_concave_fold_depends_on_neither_its_validation_rows_nor_the_order_of_columns(data_dir, variant):
    data = load(data_dir, "riboflavin")
    X, y, model = (
        data["X"],
        data["y"],
        LassoHO(variant=variant, gamma=3, standardize=True).fit(data["X"], data["y"]),
    )
    alone = cross_val_predict(clone(model).set_params(alpha=model.alpha_), X[:, ::-1], y, cv=KFold(5))
    assert_allclose(model.cv_predictions_, alone, atol=1e-3)


def test_a_refit_on_more_features_than_rows_is_the_least_one():
    X = generate_correlated(np.random.default_rng(0), 30, 200, 0.99)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), X[:, 50] + np.random.default_rng(1).normal(size=30)
    model = sparho.ElasticNetHO(l1_ratio=0.05, alpha=0.02, variant="relaxed", gamma=0).fit(X, y)
    used = model.coef_ != 0
    assert used.sum() > 30
    assert_allclose(model.coef_[used], np.linalg.pinv(X[:, used], 1e-9) @ y, atol=1e-3)


@every_variant
def test_gamma_is_tuned_on_the_score(variant):
    X, y = generate_data("logistic", 70, 30)
    model, plain = (
        LogisticRegressionHO(variant=name, scoring="roc_auc", cv=2).fit(X, y) for name in (variant, None)
    )
    assert model.cv_loss_ <= plain.cv_loss_
    assert len(set(model.cv_results_["gamma"])) == 4


@every_variant
@pytest.mark.parametrize("gamma", [False, True])
@pytest.mark.parametrize("limit", [{"max_time": 1e-9}, {"max_iter": 3}])
def test_limits_on_the_search(variant, gamma, limit):
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = LassoHO(variant=variant, gamma=VARIANTS[variant].usual if gamma else None, **limit).fit(
            *G(60, 150, 0)
        )
    assert model.n_iter_ <= 3
    assert np.isfinite(model.coef_).all()


@every_variant
def test_a_search_survives_without_hypergradients(variant, monkeypatch, interpreted_solver):
    X, y = G(60, 20, 0)
    workspace = open_workspace(sparho.Problem(sparho.SquaredLoss(), sparho.ElasticNet(1.0), X, y), variant)
    monkeypatch.setattr("sparho._solver.implicit._slopes", lambda *_, **__: None)
    assert np.isnan(workspace.evaluate(np.array([0.1, 0.05]), 1e-5).hypergrad).all()


@pytest.mark.parametrize("variant", ["relaxed", "adaptive", "mcp", "scad"])
def test_a_variant_that_is_tuned_to_a_ridge_can_be_refitted(variant):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 20))
    y = 0.4 * X.sum(axis=1) + rng.normal(size=100)
    model = sparho.ElasticNetHO(variant=variant).fit(X, y)
    assert model.l1_ratio_ == 0
    refitted = sparho.ElasticNetHO(variant=variant, alpha=model.alpha_, l1_ratio=0, gamma=model.gamma_).fit(
        X, y
    )
    np.testing.assert_allclose(refitted.coef_, model.coef_, atol=1e-8)


def test_a_sparse_group_penalty_that_is_tuned_to_a_ridge_can_be_refitted():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 20))
    y = 0.4 * X.sum(axis=1) + rng.normal(size=100)
    model = sparho.GroupLassoHO(l1_ratio=None, within_groups=0.3, feature_groups=np.arange(20) // 2).fit(X, y)
    assert model.l1_ratio_ == 0
    expected = model.coef_
    model.set_params(alpha=model.alpha_, l1_ratio=0, within_groups=0.3)
    np.testing.assert_allclose(model.fit(X, y).coef_, expected, atol=1e-8)


@pytest.mark.parametrize(("variant", "gamma"), [("mcp", 1.5), ("scad", 2.3)])
@pytest.mark.parametrize("seed", range(3))
def test_a_steep_concave_path_does_not_depend_on_the_order_of_the_columns(variant, gamma, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 500)) + rng.normal(size=(80, 50)).repeat(10, axis=1)
    y = X[:, ::50].sum(axis=1) + 2 * rng.normal(size=80) > 0
    model, alphas = sparho.LogisticRegressionHO(variant=variant, gamma=gamma), np.geomspace(0.3, 0.02, 24)
    forward, backward = model.path(X, y, alphas), model.path(X[:, ::-1], y, alphas)
    np.testing.assert_allclose(backward.mean_loss, forward.mean_loss, rtol=1e-5)
    np.testing.assert_allclose(backward.coefs[..., ::-1], forward.coefs, atol=1e-4)
