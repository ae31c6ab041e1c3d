"""Each conversion in docs/migrating.md, against scikit-learn itself and against stored results of glmnet."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model as lm
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from support import G
from support.estimators import generate_data, make

import sparho

TIGHT = dict(tol=1e-10, max_iter=10**5)
WEIGHTS = np.linspace(1, 5, 60)
GLMNET = Path(__file__).with_name("glmnet")


def assert_same_fit(ours, theirs, atol=1e-4):
    assert np.any(ours.coef_)
    assert_allclose(ours.coef_, theirs.coef_, atol=atol)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=atol)


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_lasso_cv_has_the_same_alpha_folds_and_attributes(options, weights):
    X, y = G(60, 8, 0)
    ours = sparho.LassoHO(**options).fit(X, y, weights)
    theirs = lm.LassoCV(alphas=ours.alphas_, **options, **TIGHT).fit(X, y, weights)
    assert_allclose(ours.alphas_, theirs.alphas_)
    assert_allclose(ours.mse_path_, theirs.mse_path_, rtol=1e-3)
    assert_same_fit(ours, lm.Lasso(ours.alpha_, **options, **TIGHT).fit(X, y, weights))
    shares = np.ones(5) if weights is None else weights.reshape(5, -1).sum(axis=1)
    folds = theirs.mse_path_[ours.alphas_ == ours.alpha_][0]
    assert ours.cv_loss_ == pytest.approx(np.average(folds, weights=shares), rel=1e-4)
    assert ours.n_iter_ == len(ours.cv_results_["alpha"])


def test_the_path_is_a_loop_over_solve():
    X, y = G(60, 8, 0)
    alphas, expected, _ = lm.lasso_path(X, y, alphas=[1.0, 0.3, 0.01], **TIGHT)
    problem, coef = sparho.Problem(sparho.SquaredLoss(), sparho.L1(), X, y), None
    for alpha, column in zip(alphas, expected.T, strict=True):
        coef = sparho.solve(problem, alpha, x0=coef).coef
        assert_allclose(coef, column, atol=1e-5)


@pytest.mark.parametrize("l1_ratio", [0.5, None])
def test_elastic_net(l1_ratio):
    X, y = generate_data("net")
    ours = make("net", l1_ratio=l1_ratio).fit(X, y, WEIGHTS)
    assert_same_fit(ours, lm.ElasticNet(ours.alpha_, l1_ratio=ours.l1_ratio_, **TIGHT).fit(X, y, WEIGHTS))


def test_ridge_alpha_is_the_total_weight_times_ours():
    X, y = generate_data("net")
    ours = make("net", l1_ratio=0).fit(X, y, WEIGHTS)
    assert_same_fit(ours, lm.Ridge(ours.alpha_ * WEIGHTS.sum()).fit(X, y, WEIGHTS))


def test_multi_task_lasso():
    X, y = generate_data("multitask")
    ours = make("multitask").fit(X, y)
    assert_same_fit(ours, lm.MultiTaskLasso(ours.alpha_, **TIGHT).fit(X, y))


@pytest.mark.filterwarnings("ignore::FutureWarning")  # scikit-learn is renaming both arguments.
@pytest.mark.parametrize("name", ["logistic", "multinomial"])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("argument", ["C", "alpha"])
def test_logistic_regression(name, l1_ratio, argument):
    known = lm.LogisticRegression().get_params()
    if argument not in known:
        pytest.skip(f"this scikit-learn's LogisticRegression has no {argument}")
    (X, y), weights = generate_data(name), WEIGHTS / 10  # The steps of saga are too long for weights above 1.
    ours = make(name, l1_ratio=l1_ratio, class_weight={0: 2}, tol=1e-9).fit(X, y, weights)
    weights = weights * np.where(y == 0, 2, 1)
    alpha = ours.alpha_ * weights.sum()
    options = {argument: 1 / alpha if argument == "C" else alpha}
    options |= {"penalty": "elasticnet"} if known.get("penalty") == "l2" else {}
    theirs = lm.LogisticRegression(l1_ratio=l1_ratio, solver="saga", random_state=0, **options, **TIGHT)
    theirs.fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


def test_poisson_alpha_is_the_same():
    X, y = generate_data("poisson")
    ours = make("poisson", l1_ratio=0, tol=1e-9).fit(X, y, WEIGHTS)
    assert_same_fit(ours, lm.PoissonRegressor(alpha=ours.alpha_, **TIGHT).fit(X, y, WEIGHTS))


@pytest.mark.parametrize("weights", [np.ones(60), WEIGHTS], ids=["plain", "weighted"])
def test_huber_alpha_and_threshold_follow_the_fitted_scale(weights):
    X, y = generate_data("huber")
    theirs = lm.HuberRegressor(alpha=10, **TIGHT).fit(X, y, weights)
    loss, ridge = sparho.HuberLoss(theirs.epsilon * theirs.scale_), sparho.ElasticNet(0.0)
    problem = sparho.Problem(loss, ridge, X, y, sample_weight=weights, fit_intercept=True)
    ours = sparho.solve(problem, theirs.alpha * theirs.scale_ / weights.sum(), tol=1e-12)
    assert_allclose([*ours.coef, ours.intercept], [*theirs.coef_, theirs.intercept_], atol=1e-4)


def test_select_from_model_thresholds():
    X, y = G(60, 20, 0)
    ours = SelectFromModel(sparho.ElasticNetHO(l1_ratio=0.5)).fit(X, y)
    peer = lm.ElasticNetCV(l1_ratio=0.5, alphas=[ours.estimator_.alpha_], **TIGHT)
    theirs = SelectFromModel(peer).fit(X, y)
    assert ours.threshold_ == 1e-5 and theirs.threshold_ == np.abs(theirs.estimator_.coef_).mean()
    assert ours.get_support().sum() > theirs.get_support().sum()
    same = SelectFromModel(sparho.ElasticNetHO(l1_ratio=0.5), threshold="mean").fit(X, y)
    np.testing.assert_array_equal(same.get_support(), theirs.get_support())


@pytest.fixture(scope="module")
def data():
    table = np.genfromtxt(GLMNET / "data.csv", delimiter=",", names=True)
    return {name: table[name] for name in table.dtype.names} | {
        "X": np.column_stack([table[f"x{j}"] for j in range(1, 5)]),
        "both": np.column_stack([table["y1"], table["y2"]]),
    }


def load_glmnet_results(case):
    """lambda, cvm, cvsd and the coefficients."""
    rows = {
        name: values for name, *values in map(str.split, (GLMNET / "results.txt").read_text().splitlines())
    }
    strength, cvm, cvsd, *coef = map(float, rows[case])
    return strength, cvm, cvsd, coef


#: The estimator, its options, the target, our α for a lambda of 1, and cvm for a loss of 1.
CASES = {
    "gaussian": ("lasso", {}, "y1", 1, 1),
    "factors": ("lasso", {"penalty_factor": [0.5, 3, 0, np.inf]}, "y1", 4 / (0.5 + 3 + 0 + 1), 1),
    "positive": ("lasso", {"positive": True}, "y1", 1, 1),
    "no_intercept": ("lasso", {"fit_intercept": False, "standardize": False}, "y1", 1, 1),
    "mgaussian": ("multitask", {}, "both", 1, 2),
    "binomial": ("logistic", {}, "label", 1, 2),
    "multinomial": ("logistic", {}, "class", 1, 2),
    "grouped": ("logistic", {"feature_groups": range(4)}, "class", 1, 2),
    "poisson": ("poisson", {}, "count", 1, 2),
}


@pytest.mark.parametrize("case", CASES)
def test_glmnet_at_the_same_lambda(data, case):
    (name, options, target, stretch, unit), (strength, cvm, cvsd, coef) = (
        CASES[case],
        load_glmnet_results(case),
    )
    X, y, folds = data["X"], data[target], PredefinedSplit(data["fold"])
    offset = {"offset": data["offset"]} if case == "poisson" else {}
    model = make(name, cv=folds, **{"standardize": True} | options).fit(X, y, data["weight"], **offset)
    problem = model._create_model().problem(
        X, y, data["weight"], **offset
    )  # An estimator cannot be held to one α.
    assert_allclose(sparho.solve(problem, stretch * strength, tol=1e-12).coef.T.ravel(), coef, atol=1e-5)
    evaluation = sparho.CrossVal(folds.split()).open(problem).evaluate(stretch * strength, 1e-12)
    assert_allclose([unit * evaluation.value, unit * evaluation.std_error], [cvm, cvsd], rtol=1e-4)


def test_glmnet_divides_a_gaussian_ridge_term_by_the_spread_of_y(data):
    (strength, _, _, coef), weights = load_glmnet_results("ridge_share"), data["weight"]
    l1, l2 = 0.4 * strength, 0.6 * strength / np.sqrt(np.cov(data["y1"], aweights=weights, ddof=0))
    model = (sparho.SquaredLoss(), sparho.ElasticNet(l1 / (l1 + l2)), data["X"], data["y1"])
    problem = sparho.Problem(*model, sample_weight=weights, fit_intercept=True, standardize=True)
    assert_allclose(sparho.solve(problem, l1 + l2, tol=1e-12).coef, coef, atol=1e-5)


def test_cv_predictions_are_those_that_glmnet_keeps(data):
    folds = PredefinedSplit(data["fold"])
    model = sparho.LassoHO(cv=folds).fit(data["X"], data["y1"])
    expected = cross_val_predict(lm.Lasso(model.alpha_, **TIGHT), data["X"], data["y1"], cv=folds)
    assert_allclose(model.cv_predictions_, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "argument", "advice"),
    [
        ("LassoHO", "alphas", r"path\(X, y, alphas="),
        ("ElasticNetHO", "eps", "no grid"),
        ("LogisticRegressionHO", "Cs", "C_ is what it found"),
        ("LogisticRegressionHO", "l1_ratios", "l1_ratio=None"),
    ],
)
def test_a_grid_argument_says_what_to_write(name, argument, advice):
    with pytest.raises(TypeError, match=advice):
        getattr(sparho, name)(**{argument: [0.1, 1]})
    with pytest.raises(ValueError, match=advice):
        getattr(sparho, name)().set_params(**{argument: [0.1, 1]})


@pytest.mark.parametrize("class_weight", [None, "balanced", {True: 3.0}])
@pytest.mark.parametrize("weights", [None, np.resize([2.0, 6.0], 80)])
def test_c_gives_the_same_model_in_scikit_learn(class_weight, weights):
    X, y = G(80, 6, 0)
    model = sparho.LogisticRegressionHO(l1_ratio=0.0, class_weight=class_weight).fit(X, y > 1, weights)
    reference = lm.LogisticRegression(alpha=1 / model.C_[0], class_weight=class_weight, tol=1e-12).fit(
        X, y > 1, weights
    )
    assert_allclose(model.coef_, reference.coef_, atol=1e-4)
