"""alpha_by: the map, the search over it, and its safety."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, cross_val_score
from support.data import generate_target
from support.differences import TIGHT, compute_central_differences
from support.estimators import MODELS, every_model, get_tuned_parameters, make

import sparho
from sparho import ElasticNetHO, GroupLassoHO, LassoHO
from sparho._criteria import create_inner_workspaces
from sparho._search import ManyPenalties, Options, Search, read_alpha_by
from sparho._threads import SERIAL

BLOCKS = np.arange(200) // 40


def generate_regression(seed, n=80, p=200, k=12, anywhere=False):
    """X, y and the true coefficients, which are the first k unless they fall anywhere."""
    rng = np.random.default_rng(seed)
    X, truth = rng.standard_normal((n, p)), np.zeros(p)
    truth[rng.choice(p, k, replace=False) if anywhere else np.arange(k)] = rng.choice([-0.6, 0.6], k)
    return X, X @ truth + rng.standard_normal(n), truth


def generate_annotations(truth):
    table = np.random.default_rng(100).standard_normal((len(truth), 2))
    table[:, 0] += 2 * (truth != 0)
    return table


def compute_error_ratio(alpha_by, **shape):
    """The expected error on fresh rows over that with one α, averaged over seeds."""
    ratios = []
    for seed in range(12):
        X, y, truth = generate_regression(seed, **shape)
        models = LassoHO(alpha_by=alpha_by(truth)).fit(X, y), LassoHO().fit(X, y)
        many, one = (1 + np.sum((m.coef_ - truth) ** 2) + m.intercept_**2 for m in models)
        ratios.append(many / one)
    return np.mean(ratios)


def test_informative_blocks_predict_better():
    assert compute_error_ratio(lambda _: np.arange(1000) // 100, n=150, p=1000, k=25) <= 0.55


def test_informative_annotations_predict_better():
    assert compute_error_ratio(generate_annotations, n=150, p=1000, k=25, anywhere=True) <= 0.65


@pytest.mark.parametrize(
    "alpha_by", [BLOCKS, generate_annotations(np.zeros(200)), "feature"], ids=["blocks", "table", "feature"]
)
def test_no_information_does_no_harm(alpha_by):
    assert compute_error_ratio(lambda _: alpha_by, anywhere=True) <= 1.02


def test_the_fit_is_the_weighted_lasso_at_the_reported_alphas():
    X, y, _ = generate_regression(0)
    model = LassoHO(alpha_by=BLOCKS, tol=1e-10).fit(X, y)
    oracle = Lasso(1.0, tol=1e-12, max_iter=100_000)
    np.testing.assert_allclose(model.coef_, oracle.fit(X / model.alpha_, y).coef_ / model.alpha_, atol=1e-6)
    folds = cross_val_score(oracle, X / model.alpha_, y, scoring="neg_mean_squared_error")
    assert model.cv_loss_ == pytest.approx(np.mean((model.cv_predictions_ - y) ** 2))
    assert model.cv_loss_ > -folds.mean()  # Those penalties have seen every row.


@pytest.mark.parametrize("alpha_by", [np.arange(200) // 4, "feature"], ids=["blocks", "feature"])
def test_noise_is_not_reported_as_signal(alpha_by):
    for seed in range(4):
        X, y, _ = generate_regression(seed, k=0)
        assert LassoHO(alpha_by=alpha_by).fit(X, y).cv_loss_ > 0.9 * LassoHO().fit(X, y).cv_loss_


@pytest.mark.parametrize(
    "cv", [2, 10, LeaveOneOut(), ShuffleSplit(1, test_size=0.4, random_state=0)], ids=str
)
def test_any_folds_find_the_block_that_matters(cv):
    X, y, _ = generate_regression(0, n=150, k=30)
    alphas = LassoHO(alpha_by=BLOCKS, cv=cv).fit(X, y).alpha_
    assert alphas[0] < alphas[40:].min()


@pytest.mark.parametrize("names", [list("vwxyz"), [9, 2, 7, 0, 4], [(1, "a"), 2.5, "c", False, (2, "b")]])
def test_effects_are_read_by_label(names):
    X, y, _ = generate_regression(0)
    model = LassoHO(alpha_by=[names[b] for b in BLOCKS]).fit(X, y)
    assert list(model.alpha_effects_) == names
    effects = np.array(list(model.alpha_effects_.values()))
    assert effects.argmin() == 0
    assert np.ptp(np.log(model.alpha_) - effects[BLOCKS]) < 1e-12
    np.testing.assert_array_equal(model.coef_, LassoHO(alpha_by=BLOCKS).fit(X, y).coef_)


def test_annotations_may_have_any_units():
    X, y, truth = generate_regression(0)
    table = generate_annotations(truth)
    frame = pd.DataFrame({"score": 1e200 * table[:, 0], "junk": 5 - 1e-4 * table[:, 1], "constant": 0.1})
    plain, model = LassoHO(alpha_by=table).fit(X, y), LassoHO(alpha_by=frame).fit(X, y)
    np.testing.assert_allclose(model.alpha_, plain.alpha_, rtol=1e-6)
    assert model.alpha_effects_["score"] < 0 == model.alpha_effects_["constant"]
    assert np.ptp(np.log(model.alpha_) - frame @ pd.Series(model.alpha_effects_)) < 1e-8


def test_a_series_is_matched_to_the_columns_by_name():
    X, y, _ = generate_regression(0)
    frame = pd.DataFrame(X).add_prefix("gene")
    labels = pd.Series(BLOCKS, index=frame.columns)
    expected = LassoHO(alpha_by=BLOCKS).fit(frame, y).alpha_
    np.testing.assert_array_equal(LassoHO(alpha_by=labels[::-1]).fit(frame, y).alpha_, expected)


def test_units_and_storage_do_not_change_predictions():
    X, y, _ = generate_regression(0)
    plain = LassoHO(alpha_by=BLOCKS).fit(X, y)
    scaled = LassoHO(alpha_by=BLOCKS).fit(sparse.csc_array(1e3 * X), 1e-4 * y)
    np.testing.assert_allclose(scaled.predict(1e3 * X) * 1e4, plain.predict(X), atol=1e-4)


@pytest.mark.parametrize("anywhere", [False, True])
def test_blocks_may_have_different_units(anywhere):
    X, y, truth = generate_regression(0, n=120, anywhere=anywhere)
    units = np.array([1e-3, 1e3, 1.0, 30.0, 0.1])[BLOCKS]
    model, even = LassoHO(alpha_by=BLOCKS).fit(X * units, y), LassoHO(alpha_by=BLOCKS).fit(X, y)
    assert np.sum((model.coef_ * units - truth) ** 2) < 1.1 * np.sum((even.coef_ - truth) ** 2)


@every_model
def test_every_model_sets_aside_a_block_of_noise(name):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 300))
    y = generate_target(MODELS[name][1], X, rng)
    one = make(name).fit(X, y)
    model = make(name, alpha_by=np.arange(300) >= 6, **get_tuned_parameters(one)).fit(X, y)
    assert model.alpha_.shape == (300,)
    assert model.alpha_[0] < model.alpha_[6:].min()
    assert model.cv_loss_ < one.cv_loss_


@pytest.mark.parametrize("by", ["labels", "table", "feature"])
def test_a_group_penalty_has_one_alpha_for_each_group(by):
    X, y, truth = generate_regression(0, n=150)
    table = generate_annotations(truth)
    alpha_by = {"labels": BLOCKS, "table": table, "feature": "feature"}[by]
    model = GroupLassoHO(feature_groups=np.arange(200) // 2, alpha_by=alpha_by).fit(X, y)
    assert model.alpha_.shape == (100,)
    assert np.log(model.alpha_[:6]).mean() < np.log(model.alpha_[6:]).mean()
    if by == "table":
        means = table.reshape(100, 2, 2).mean(axis=1)
        assert np.ptp(np.log(model.alpha_) - means @ list(model.alpha_effects_.values())) < 1e-12


def test_penalty_factors_still_apply():
    X, y, _ = generate_regression(0)
    factors = np.r_[np.inf, np.ones(159), np.full(39, np.inf), 0.0]
    model = LassoHO(alpha_by=BLOCKS, penalty_factor=factors).fit(X, y)
    assert model.alpha_[1] < model.alpha_[40]
    assert not model.coef_[np.isinf(factors)].any()
    assert (y - model.predict(X)) @ X[:, -1] == pytest.approx(0, abs=1e-6)


def test_the_tuned_ratio_is_shared_by_all_blocks():
    X, y, _ = generate_regression(1, k=40)
    one, model = ElasticNetHO().fit(X, y), ElasticNetHO(alpha_by=BLOCKS).fit(X, y)
    assert model.l1_ratio_ == pytest.approx(one.l1_ratio_)
    assert model.l1_ratio_ < 1
    assert model.alpha_[0] < model.alpha_[40]


def test_one_standard_error_scales_all_penalties_together():
    X, y, _ = generate_regression(0)
    ratio = LassoHO(alpha_by=BLOCKS, rule="1se").fit(X, y).alpha_ / LassoHO(alpha_by=BLOCKS).fit(X, y).alpha_
    assert ratio[0] > 1
    np.testing.assert_allclose(ratio, ratio[0])


@pytest.mark.parametrize("alpha_by", [np.arange(200) % 4, np.zeros(200), np.ones((200, 1))])
def test_without_evidence_the_fit_is_that_of_one_alpha(alpha_by):
    X, y, _ = generate_regression(0)
    one, model = LassoHO().fit(X, y), LassoHO(alpha_by=alpha_by).fit(X, y)
    assert model.shrinkage_ == np.inf
    assert not any(model.alpha_effects_.values())
    np.testing.assert_array_equal(model.alpha_, np.full(200, one.alpha_))
    np.testing.assert_allclose(model.coef_, one.coef_, atol=1e-6)


@pytest.mark.parametrize("alpha_by", [BLOCKS, "feature"], ids=["blocks", "feature"])
@pytest.mark.parametrize("noiseless", [False, True])
def test_a_target_with_nothing_left_to_explain_is_fitted(alpha_by, noiseless):
    X, _, truth = generate_regression(0, k=3)
    y = noiseless * X @ truth + 1
    np.testing.assert_allclose(LassoHO(alpha_by=alpha_by).fit(X, y).predict(X), y, atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rule", ["min", "1se"])
def test_each_feature_has_one_alpha_however_little_the_search_moves(seed, rule):
    X, y, _ = generate_regression(seed, n=300, p=12, k=1)
    assert LassoHO(alpha_by="feature", rule=rule).fit(X, y).alpha_.shape == (12,)


def test_the_history_holds_one_vector():
    X, y, _ = generate_regression(0, n=150, p=3000, k=5)
    model = LassoHO(alpha_by="feature").fit(X, y)
    assert np.ptp(model.alpha_) > 0
    assert len(pickle.dumps(model.search_result_)) < 3 * model.alpha_.nbytes


def test_a_spent_budget_is_not_convergence():
    X, y, _ = generate_regression(0)
    for max_iter in (2, LassoHO().fit(X, y).n_iter_ + 3):
        with pytest.warns(ConvergenceWarning):
            model = LassoHO(alpha_by=BLOCKS, max_iter=max_iter).fit(X, y)
        assert (model.alpha_.shape, model.n_iter_) == ((200,), max_iter)


@pytest.mark.parametrize(
    ("alpha_by", "message"),
    [
        ("features", "must be None"),
        (3, "must be None"),
        (BLOCKS[1:], "wrong length: it has 199 labels"),
        (np.ones((2, 200)), "wrong length: it has 2 rows"),
        (np.ones((200, 0)), "has shape"),
        ([None, *BLOCKS[1:]], "gap"),
        (pd.Series([*BLOCKS[1:], None], dtype="Int64"), "gap"),
        (np.r_[BLOCKS[1:], np.nan], "gap"),
        (np.r_[BLOCKS[1:], np.nan][:, None], "gap: annotation 0 of feature 199"),
        (pd.DataFrame({"a": pd.array([*BLOCKS[1:], None], dtype="Int64"), "b": 1.0}), "gap"),
        ([[1.0]] * 199 + [[]], "gap"),
        (pd.DataFrame({"kind": ["gene"] * 200}), "numbers only"),
        (np.linspace(0, 1, 200), "as a column"),
        (np.arange(200) % 2, "one label within each group"),
    ],
)
def test_a_bad_map_is_refused_before_any_evaluation(alpha_by, message, monkeypatch):
    monkeypatch.delattr(sparho._criteria.Workspace, "evaluate")
    with pytest.raises(ValueError, match=f"alpha_by.*{message}"):
        GroupLassoHO(alpha_by=alpha_by, feature_groups=np.arange(200) // 2).fit(*generate_regression(0)[:2])


@pytest.mark.parametrize(
    "penalty", [sparho.L1(), sparho.ElasticNet(None), sparho.GroupL1.from_labels(BLOCKS)]
)
@pytest.mark.parametrize(("alpha_by", "q"), [(BLOCKS, 5), (generate_annotations(np.zeros(200)), 2)])
def test_the_outer_objective_has_the_gradient_of_its_value(penalty, alpha_by, q):
    problem = sparho.Problem(sparho.SquaredLoss(), penalty, *generate_regression(0)[:2], fit_intercept=True)
    objective = sparho.outer_objective(problem, alpha_by=alpha_by, tol=TIGHT)
    point = np.r_[np.full(1 + (penalty.l1_share is None), 0.1), np.linspace(0.8, 1.2, q)]
    expected = point * compute_central_differences(lambda x: objective(np.log(x))[0], point, step=2e-4)
    np.testing.assert_allclose(objective(np.log(point))[1], expected, rtol=1e-4, atol=1e-7)


def test_scipy_can_drive_the_outer_objective():
    problem = sparho.Problem(
        sparho.SquaredLoss(), sparho.L1(), *generate_regression(0)[:2], fit_intercept=True
    )
    single, objective = sparho.hoag_search(problem), sparho.outer_objective(problem, alpha_by=BLOCKS)
    start = np.r_[np.log(single.best_hyperparam), np.zeros(5)]
    assert objective(start)[0] == pytest.approx(single.best_value, rel=1e-4)
    result = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 10})
    assert result.fun < 0.9 * single.best_value
    assert result.x[1:].argmin() == 0
    with pytest.raises(ValueError, match="theta has shape"):
        objective(np.zeros(5))


@pytest.mark.parametrize("ratio", [1.0, 0.0])
def test_a_folds_effects_owe_nothing_to_its_validation_rows(ratio):
    X, y, _ = generate_regression(0)
    folds, tables = list(KFold().split(X)), []
    for shift in (0, 5 * X[:, -1] * (np.arange(len(y)) < 16)):
        problem = sparho.Problem(
            sparho.SquaredLoss(), sparho.ElasticNet(ratio), X, y + shift, fit_intercept=True
        )
        search = Search(sparho.CrossVal(folds).open(problem), Options())
        search.compute_log_alpha_max(0.2)
        search.evaluate(0.2, search.tol)
        search.record("scan")
        nest = partial(create_inner_workspaces, problem, folds, SERIAL)
        tables.append(ManyPenalties(search, read_alpha_by(BLOCKS, problem.form.layout), nest)._tune_folds())
    np.testing.assert_allclose(tables[0][0], tables[1][0], atol=0.02)
    assert np.abs(tables[0][1] - tables[1][1]).max() > 0.2


@pytest.mark.parametrize(
    ("name", "ratio"), [("lasso", None), ("logistic", 1.0), ("logistic", 0.0), ("huber", 1.0)]
)
def test_a_block_in_tiny_units_is_found(name, ratio):
    rng, labels = np.random.default_rng(0), np.arange(150) < 5
    X = rng.standard_normal((100, 150)) + rng.standard_normal((100, 1))
    y = generate_target(MODELS[name][1], X, rng)
    model = make(name, alpha_by=labels, **({} if ratio is None else {"l1_ratio": ratio}))
    assert model.fit(X * np.where(labels, 1e-3, 1), y).cv_loss_ < 1.15 * model.fit(X, y).cv_loss_
