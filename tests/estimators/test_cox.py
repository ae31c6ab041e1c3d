"""The Cox estimator: its target, folds, criterion, curves and score."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold, TimeSeriesSplit, cross_val_score
from support import compute_central_differences, compute_directional_slopes
from support.estimators import assert_same_model
from support.survival import (
    add_strata,
    compute_pairwise_concordance,
    compute_partial_likelihood,
    generate_cohort,
)

import sparho
from sparho import CoxRegressionHO
from sparho._criteria.folds import create_survival_folds


def create_problem(X, y, penalty=None, **options):
    return sparho.Problem(sparho.CoxLoss(), penalty or sparho.L1(), X, y, **options)


FORMS = {
    "structured": lambda time, event: np.rec.fromarrays([event, time], names="dead,days"),
    "time first": lambda time, event: np.rec.fromarrays([time, event], names="days,dead"),
    "pandas": lambda time, event: pd.DataFrame({"days": time, "dead": event}),
    "polars": lambda time, event: pl.DataFrame({"days": time, "dead": event}),
    "pairs": lambda time, event: list(zip(time.tolist(), event.tolist(), strict=True)),
    "starts": lambda time, event: np.column_stack([0 * time, time + 1, event]),
    "other units": lambda time, event: np.column_stack([1e9 * time**2, event]),
    "rounding": lambda time, event: np.column_stack([time * (1 + 2e-16 * (np.arange(len(time)) % 3)), event]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_y_gives_the_same_model(form):
    X, y = generate_cohort()
    assert y[:, 0].min() == 0
    assert_same_model(
        CoxRegressionHO().fit(X, FORMS[form](y[:, 0], y[:, 1] > 0)), CoxRegressionHO().fit(X, y)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y[:, ::-1], "swapped"),
        (lambda y: np.column_stack([y[:, 1], 0 * y[:, 0], y[:, 0] + 1]), "swapped"),
        (lambda y: np.column_stack([y[:, 0] + 1, y]), "stop time that is not after its start.*swapped"),
        (lambda y: np.column_stack([0 * y[:, 0], y]), "stop time that is not after its start"),
        (lambda y: y - [0.05, 0], "negative time"),
        (lambda y: y * [1, 0], "no events"),
        (lambda y: y + np.array([0, 1]), "must be 1 where it occurred.*is 2"),
        (lambda y: y * [np.nan, 1], "NaN"),
        (lambda y: y[:, 0], r"\(time, event\).*shape \(120,\)"),
        (lambda y: y[1:], "lengths differ"),
        (lambda y: np.rec.fromarrays(y.T, names="a,b"), "exactly one should be boolean"),
    ],
)
def test_a_bad_y_is_refused_and_leaves_no_model(change, message):
    X, y = generate_cohort()
    model = CoxRegressionHO().fit(X, y)
    with pytest.raises(ValueError, match=message):
        model.fit(X, change(y))
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    ("strata", "message"),
    [
        ([0, 1], "one label for each"),
        (["a", np.nan] * 60, "gap"),
        (np.zeros((120, 2)), "combine its columns"),
    ],
)
def test_bad_strata_are_refused(strata, message):
    with pytest.raises(ValueError, match=f"strata.*{message}"):
        CoxRegressionHO().fit(*generate_cohort(), strata=strata)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("cv", [KFold(4), LeaveOneOut(), TimeSeriesSplit(3)], ids=type)
def test_the_loss_is_that_of_verweij_and_van_houwelingen(cv, ties):
    X, y = generate_cohort(50, late=True)
    rng = np.random.default_rng(1)
    strata, weights, offset = rng.integers(2, size=50), rng.integers(1, 4, 50), rng.normal(0, 0.3, 50)
    model = CoxRegressionHO(ties=ties, cv=cv).fit(X, y, weights, offset=offset, strata=strata)
    target, total, held = add_strata(y, strata), 0, 0
    for train, rows in cv.split(X):
        fold = CoxRegressionHO(ties=ties, alpha=model.alpha_)
        eta = fold.fit(X[train], target[train], weights[train], offset=offset[train]).predict(X, offset)
        both, alone = (
            compute_partial_likelihood(target[r], eta[r], weights[r], ties)[0]
            for r in (np.r_[train, rows], train)
        )
        total, held = total + both - alone, held + weights[rows].sum()
        difference = model.predict(X, offset) - eta
        shifts = np.bincount(strata, weights * difference) / np.bincount(strata, weights)
        assert_allclose(model.cv_predictions_[rows], (eta + shifts[strata])[rows], atol=2e-3)
    assert model.cv_loss_ == pytest.approx(total / held, rel=1e-4)


@pytest.mark.parametrize("memory", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("penalty", [sparho.WeightedL1(), sparho.ElasticNet(0.05)], ids=type)
def test_the_hypergradient_uses_the_full_hessian(penalty, form, memory, monkeypatch):
    if not memory:  # The solver then has no Gram matrix.
        monkeypatch.setattr("sparho._solver.costs.coupled_gram_cost", lambda *_: np.inf)
    X, y = generate_cohort(40, 70, late=True)
    problem = create_problem(form(X), add_strata(y, np.arange(40) % 3), penalty)
    found, exact = compute_directional_slopes(sparho.CrossVal.kfold(40, 3), problem, problem.check_hp(0.1))
    assert found == pytest.approx(exact, rel=1e-4)


def test_default_folds_are_balanced_on_events_and_keep_groups_together():
    X, y = generate_cohort(103)
    y[:, 1] = np.arange(103) < 11
    assert {y[rows, 1].sum() for _, rows in create_survival_folds(create_problem(X, y), 5)} == {2, 3}
    subject = np.random.default_rng(0).integers(40, size=103)
    model = CoxRegressionHO().fit(X, y, groups=subject.astype(str))
    folds = create_survival_folds(create_problem(X, y), 5, pd.factorize(subject)[0])
    assert all(not set(subject[a]) & set(subject[b]) and 1 <= y[b, 1].sum() <= 3 for a, b in folds)
    assert_same_model(model, CoxRegressionHO(cv=folds).fit(X, y))


def test_the_order_of_the_rows_changes_nothing():
    X, y = generate_cohort(ties=False)
    order = y[:, 0].argsort()
    assert_same_model(CoxRegressionHO().fit(X[order], y[order]), CoxRegressionHO().fit(X, y))


def test_a_stratified_splitter_gets_the_events():
    X, y = generate_cohort()
    folds = list(StratifiedKFold(4).split(X, y[:, 1]))
    assert_same_model(CoxRegressionHO(cv=StratifiedKFold(4)).fit(X, y), CoxRegressionHO(cv=folds).fit(X, y))


def test_splitting_a_row_in_time_changes_no_coefficient():
    X, y = generate_cohort()
    time, event = y[:, 0] + 1, y[:, 1]
    cut = time * np.random.default_rng(0).uniform(0.1, 0.99, 120)
    halves = np.vstack([np.column_stack([0 * cut, cut, 0 * event]), np.column_stack([cut, time, event])])
    split = CoxRegressionHO(alpha=0.01).fit(np.vstack([X, X]), halves)
    assert_allclose(split.coef_, CoxRegressionHO(alpha=0.02).fit(X, y).coef_, atol=1e-7)


@pytest.mark.parametrize("late", [False, True])
def test_concordance_counts_every_pair(late):
    X, y = generate_cohort(late=late)
    rng = np.random.default_rng(0)
    X, strata, weights = (
        X[:, :2].round(),
        rng.integers(3, size=120),
        rng.random(120) * (rng.random(120) < 0.9),
    )
    model = CoxRegressionHO().fit(X, y)
    exact = compute_pairwise_concordance(add_strata(y, strata), model.predict(X).round(9), weights)
    assert model.score(X, y, weights, strata=strata) == pytest.approx(exact)
    with pytest.raises(ValueError, match="needs an event"):
        model.score(X, y * ([1, 1, 0] if late else [1, 0]), weights)


def test_each_stratum_has_its_own_curve():
    X, y = generate_cohort()
    strata = np.array(["a", "b", "quiet"] * 40, dtype=object)
    y[strata == "quiet", 1] = 0
    model, times = CoxRegressionHO().fit(X, y, strata=strata), [1.0, 0.3, 99.0]
    curves = model.predict_survival_function(X, times, strata=strata)
    assert (curves[strata == "quiet"] == 1).all()
    for label in "ab":
        rows, risk = strata == label, model.predict(X)
        alone = CoxRegressionHO(alpha=1e9).fit(X[rows], y[rows], offset=risk[rows])
        assert_allclose(curves[rows], alone.predict_survival_function(X[rows], times, risk[rows]))
        assert_array_equal(curves[rows], model.predict_survival_function(X[rows], times, strata=label))
    with pytest.raises(ValueError, match="need strata"):
        model.predict_survival_function(X, times)
    with pytest.raises(ValueError, match="label 'c'"):
        model.predict_survival_function(X, times, strata="c")


def test_a_column_that_is_constant_in_each_stratum_has_no_effect():
    X, y = generate_cohort()
    X[:, 2] = np.arange(120) % 3
    model = CoxRegressionHO(alpha=0).fit(X, y, strata=X[:, 2])
    assert model.coef_[2] == 0
    assert_allclose(
        np.delete(model.coef_, 2),
        CoxRegressionHO(alpha=0).fit(np.delete(X, 2, 1), y, strata=X[:, 2]).coef_,
        atol=1e-7,
    )


def test_curves_do_not_depend_on_where_the_columns_are_centred():
    X, y = generate_cohort()
    near, far = (
        CoxRegressionHO().fit(X + shift, y).predict_survival_function(X + shift, [0.5, 1])
        for shift in (0, 1e7)
    )
    assert_allclose(far, near, atol=1e-5)


def test_a_factor_gives_the_curves_of_its_indicators():
    X, y = generate_cohort()
    frame = pd.DataFrame(
        {"x": X[:, 1], "stage": pd.cut(X[:, 0], [-9, -0.5, 0.5, 9], labels=list("abc")).astype(str)}
    )
    plain = pd.get_dummies(frame, drop_first=True).to_numpy(float)
    curves = (
        CoxRegressionHO(alpha=0).fit(Z, y).predict_survival_function(Z, [0.5, 1]) for Z in (frame, plain)
    )
    assert_allclose(*curves, atol=1e-6)


def test_a_paths_models_and_a_scorers_have_curves():
    X, y = generate_cohort()
    model = CoxRegressionHO().path(X, y, alphas=10).model(6)
    refit = CoxRegressionHO(alpha=model.alpha_).fit(X, y)
    assert_allclose(
        model.predict_survival_function(X, [1]), refit.predict_survival_function(X, [1]), atol=1e-3
    )

    def brier(model, X, y):
        return -np.mean((model.predict_survival_function(X, [0.3])[:, 0] - (y["time"] > 0.3)) ** 2)

    assert 0 < CoxRegressionHO(scoring=brier).fit(X, y).cv_loss_ < 0.2
    assert CoxRegressionHO(scoring="concordance").fit(X, y).cv_loss_ < -0.7


def test_a_column_that_orders_the_events_gives_a_finite_model():
    X, y = generate_cohort(ties=False)
    X[:, 3] = -y[:, 0].argsort().argsort() / 30
    model = CoxRegressionHO().fit(X, y)
    assert model.score(X, y) == 1 and np.isfinite(model.predict_survival_function(X, [0.5])).all()
    with pytest.warns(UserWarning) as caught:
        CoxRegressionHO(alpha=0.1, penalty_factor={3: 0, 4: 0}).fit(X, y)
    assert "Column 3 of X is unpenalised and orders the events" in str(caught[0].message)


def test_reports_give_hazard_ratios_and_no_intercept():
    model = CoxRegressionHO().fit(*generate_cohort())
    table = model.coef_table()
    assert_allclose(table["hazard_ratio"], np.exp(table["coefficient"]))
    assert "hazard ratio" in model.summary() and "intercept" not in model.summary()


def test_a_pickle_grows_only_with_the_event_times():
    small, large = (CoxRegressionHO(alpha=0.01).fit(*generate_cohort(n)) for n in (500, 20_000))
    extra = 16 * (len(large.baseline_hazard_["time"]) - len(small.baseline_hazard_["time"]))
    assert len(pickle.dumps(large)) <= len(pickle.dumps(small)) + extra + 100


def test_strata_can_be_routed():
    X, y = generate_cohort()
    with config_context(enable_metadata_routing=True):
        model = CoxRegressionHO().set_fit_request(strata=True).set_score_request(strata=True)
        assert cross_val_score(model, X, y, params={"strata": np.arange(120) % 2}).mean() > 0.65


def test_times_in_single_precision_give_the_same_curves():
    X, y = generate_cohort()
    times = np.unique(y[:, 0])
    exact = CoxRegressionHO().fit(X, y).predict_survival_function(X, times)
    for given, asked in ((y.astype("f4"), times), (y, times.astype("f4"))):
        assert_allclose(CoxRegressionHO().fit(X, given).predict_survival_function(X, asked), exact)


def test_too_few_events_are_named():
    X, y = generate_cohort()
    y[:, 1] = np.arange(120) < 3
    with pytest.raises(ValueError, match="not defined on fold"):
        CoxRegressionHO(scoring="concordance").fit(X, y)
    y[1:, 1] = 0
    with pytest.raises(ValueError, match="events on both sides"):
        CoxRegressionHO().fit(X, y)


def test_names_show_a_swap_of_matched_sets():
    y = pd.DataFrame({"event": np.arange(120) % 2, "time": 1})
    with pytest.raises(ValueError, match="swapped"):
        CoxRegressionHO().fit(generate_cohort()[0], y, strata=np.arange(120) // 2)


def test_an_alpha_of_zero_leaves_every_column_unpenalised():
    X, y = generate_cohort()
    X[:, 2] = (y[:, 1] == 0) & (np.arange(120) % 3 == 0)
    with pytest.warns(UserWarning) as caught:
        CoxRegressionHO(alpha=0).fit(X, y)
    assert "Column 2 of X is unpenalised" in str(caught[0].message)


def test_many_event_times_give_an_exact_slope():
    X, y = generate_cohort(30_000, 3, ties=False)
    workspace = sparho.CrossVal.kfold(30_000, 3).open(problem := create_problem(X, y))
    assert workspace.solver.objective.likelihood.coarse is not workspace.solver.objective.likelihood
    rough, tight = (workspace.evaluate(0.02, tol).hypergrad for tol in (1e-3, 1e-10))
    exact = compute_central_differences(
        lambda alpha: sparho.CrossVal.kfold(30_000, 3).value(problem, alpha), 0.02, 1e-3
    )
    assert (rough, tight) == (pytest.approx(exact, rel=1e-2), pytest.approx(exact, rel=1e-5))


@pytest.mark.parametrize("has_strata", [False, True])
def test_cv_predictions_are_on_the_scale_of_predict(has_strata):
    rng = np.random.default_rng(0)
    strata = np.arange(1000) % 2
    X = rng.normal(size=(1000, 3)) + 50 * (1 + strata[:, None] * has_strata)
    y = np.column_stack([rng.exponential(np.exp(50 - X[:, 0])), rng.random(1000) < 0.8])
    model = sparho.CoxRegressionHO().fit(X, y, strata=strata if has_strata else None)
    np.testing.assert_allclose(model.cv_predictions_, model.predict(X), atol=0.4)
