"""Validation losses against one fit for each fold, made by hand."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import Lasso, LassoLars
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import TIGHT, G, compute_directional_slopes, compute_mean_loss, compute_predictor
from support.models import BY_ROW, LOSSES, make_problem

from sparho import L1, CoxLoss, CrossVal, HeldOutLogistic, HeldOutMSE, Problem, SquaredLoss, solve

# Narrow least squares runs on moments, and wide least squares on the rows.
both_widths = pytest.mark.parametrize("p", [12, 80])
TRAIN, VALIDATION = np.arange(40), np.arange(40, 60)


def select_rows(problem, rows):
    arrays = {name: getattr(problem, name) for name in ("design", "target", "sample_weight", "offset")}
    return replace(problem, **{name: array[rows] for name, array in arrays.items() if array is not None})


def get_value_and_hypergrad(criterion, problem, alpha=0.05):
    result = criterion.value_and_hypergrad(problem, alpha, tol=TIGHT)
    return result.value, result.hypergrad


@both_widths
@pytest.mark.parametrize(
    "kind", [kind for kind in BY_ROW if kind != "quantile"]
)  # It validates on another loss.
@pytest.mark.parametrize("csc", [False, True])
def test_the_value_is_the_mean_of_separate_fits(kind, csc, p):
    problem = make_problem(
        kind, p=p, csc=csc, weights=True, offset=True, fit_intercept=True, standardize=True
    )
    criterion = CrossVal.kfold(60, 3)
    fits = [(solve(select_rows(problem, train), 0.05, tol=TIGHT), rows) for train, rows in criterion.folds]
    losses = [compute_mean_loss(problem, fit.coef, fit.intercept, rows) for fit, rows in fits]
    expected = np.average(losses, weights=[problem.sample_weight[rows].sum() for _, rows in fits])
    expected *= {"squared": 2, "multitask": 2 / 3}.get(kind, 1)
    result = criterion.value_and_hypergrad(problem, 0.05, tol=TIGHT)
    assert [result.value, criterion.value(problem, 0.05, tol=TIGHT)] == pytest.approx(
        [expected] * 2, rel=1e-7
    )
    assert_allclose(result.coef, np.mean([fit.coef for fit, _ in fits], axis=0), atol=1e-6)


@both_widths
@pytest.mark.parametrize(
    "cv", [KFold(4), TimeSeriesSplit(3), ShuffleSplit(4, train_size=0.6, random_state=0)]
)
def test_agrees_with_cross_val_score(cv, p):
    X, y = G(60, p, 0)
    scores = cross_val_score(Lasso(0.1, tol=1e-12), X, y, cv=cv, scoring="neg_mean_squared_error")
    problem, criterion = Problem(SquaredLoss(), L1(), X, y, fit_intercept=True), CrossVal(cv.split(X))
    assert criterion.value(problem, 0.1) == pytest.approx(-scores.mean(), rel=1e-7)
    exact, numerical = compute_directional_slopes(criterion, problem, 0.1)
    assert exact == pytest.approx(numerical, rel=1e-4)


@both_widths
@pytest.mark.parametrize("kind", ["squared", "multitask", "huber"])
def test_held_out_mse(kind, p):
    problem, criterion = make_problem(kind, p=p, fit_intercept=True), HeldOutMSE(TRAIN, VALIDATION)
    fit = solve(select_rows(problem, TRAIN), 0.05, tol=TIGHT)
    errors = compute_predictor(problem, fit.coef, fit.intercept) - problem.target.reshape(60, -1)
    assert get_value_and_hypergrad(criterion, problem)[0] == pytest.approx(
        np.mean(errors[VALIDATION] ** 2), rel=1e-7
    )
    exact, numerical = compute_directional_slopes(criterion, problem, 0.05)
    assert exact == pytest.approx(numerical, rel=1e-4)


def test_held_out_logistic():
    problem, criterion = make_problem("logistic", fit_intercept=True), HeldOutLogistic(TRAIN, VALIDATION)
    fit = solve(select_rows(problem, TRAIN), 0.05, tol=TIGHT)
    expected = log_loss(
        problem.target[VALIDATION], expit(problem.design[VALIDATION] @ fit.coef + fit.intercept)
    )
    assert get_value_and_hypergrad(criterion, problem)[0] == pytest.approx(expected, rel=1e-7)
    exact, numerical = compute_directional_slopes(criterion, problem, 0.05)
    assert exact == pytest.approx(numerical, rel=1e-4)


@both_widths
@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("csc", [False, True])
def test_validation_rows_do_not_touch_the_fit(kind, csc, p):
    problem = make_problem(kind, p=p, csc=csc, fit_intercept=True, standardize=True)
    X, y = problem.design * np.where(np.arange(60) < 40, 1.0, 30.0)[:, None], problem.target.copy()
    y[VALIDATION] = y[0] if kind in ("logistic", "multinomial", "cox") else 40
    criterion = CrossVal([(TRAIN, VALIDATION)])
    first, second = (
        criterion.value_and_hypergrad(each, 0.05, tol=TIGHT)
        for each in (problem, replace(problem, design=X, target=y))
    )
    assert first.value != second.value
    assert_allclose(first.coef, second.coef, atol=1e-6)


@pytest.mark.parametrize("standardize", [False, True])
def test_leave_one_out_cannot_predict_noise(standardize):
    X, y = G(20, 200, 0, k=0)
    problem = Problem(SquaredLoss(), L1(), X, y, fit_intercept=True, standardize=standardize)
    model = make_pipeline(StandardScaler(with_std=standardize), LassoLars(1e-3))
    expected = -cross_val_score(model, X, y, cv=20, scoring="neg_mean_squared_error").mean()
    assert expected > 0.3  # Centring before the split gives 0.004.
    assert CrossVal.kfold(20, 20).value(problem, 1e-3) == pytest.approx(expected, rel=1e-6)


@both_widths
def test_a_start_that_saw_every_row_is_not_given_to_the_folds(p):
    problem, criterion = make_problem("squared", p=p), CrossVal.kfold(60)
    started = criterion.value(problem, 0.01, x0=solve(problem, 0.01).coef, tol=0.5)
    assert started == criterion.value(problem, 0.01, tol=0.5)


@both_widths
def test_every_form_of_folds_gives_the_same_result(p):
    problem, folds = make_problem("squared", p=p, fit_intercept=True), CrossVal.kfold(60, 3).folds
    expected = get_value_and_hypergrad(CrossVal(folds), problem)
    for form in (lambda rows: np.isin(np.arange(60), rows), list, np.uint8, np.flip):
        criterion = CrossVal((form(train), form(rows)) for train, rows in folds)
        for _ in range(2):
            assert get_value_and_hypergrad(criterion, problem) == pytest.approx(expected, rel=1e-9)


@both_widths
@pytest.mark.parametrize("kind", LOSSES)
def test_integer_weights_repeat_rows(kind, p):
    problem = make_problem(kind, p=p, fit_intercept=True, standardize=True)
    if kind == "cox":  # Under Efron's method a copy is a further tie.
        problem = replace(problem, datafit=CoxLoss("breslow"))
    counts = np.random.default_rng(0).integers(4, size=60)
    rows, weighted = np.repeat(np.arange(60), counts), replace(problem, sample_weight=counts)
    repeated, criterion = select_rows(problem, rows), CrossVal([(TRAIN, VALIDATION)])
    assert_allclose(solve(weighted, 0.05).coef, solve(repeated, 0.05).coef, atol=1e-6)
    expected = pytest.approx(get_value_and_hypergrad(CrossVal([(rows < 40, rows >= 40)]), repeated), rel=1e-6)
    assert get_value_and_hypergrad(criterion, weighted) == expected
    assert get_value_and_hypergrad(CrossVal([(rows[rows < 40], rows[rows >= 40])]), problem) == expected


def test_a_criterion_keeps_nothing_from_other_data():
    criterion, problem = CrossVal.kfold(60), make_problem("squared")
    before = get_value_and_hypergrad(criterion, problem)
    other = make_problem("logistic", p=90, seed=1)
    assert get_value_and_hypergrad(criterion, other) == get_value_and_hypergrad(CrossVal.kfold(60), other)
    with pytest.raises(ValueError, match="made for n=60 rows, but X has 30"):
        criterion.value(make_problem("squared", n=30), 0.1)
    assert get_value_and_hypergrad(criterion, problem) == before


def test_a_class_that_a_training_fold_lacks_is_left_out_of_its_loss():
    problem = make_problem("multinomial", fit_intercept=True)
    rare = replace(problem, target=np.r_[problem.target[:-1], 3])
    expected = get_value_and_hypergrad(CrossVal([(TRAIN, VALIDATION[:-1])]), problem)
    assert get_value_and_hypergrad(CrossVal([(TRAIN, VALIDATION)]), rare) == pytest.approx(expected, rel=1e-5)


@both_widths
@pytest.mark.parametrize("penalty", ["l1", "group", "positive", "factors"])
@pytest.mark.parametrize("kind", LOSSES)
def test_alpha_max_is_where_the_first_penalised_feature_enters(kind, penalty, p):
    problem = make_problem(kind, penalty, p=p, weights=True, fit_intercept=True, standardize=True)
    criterion, penalised = CrossVal.kfold(60, 3), slice(-1 if penalty == "factors" else None)
    top = criterion.open(problem).alpha_max()
    assert not criterion.value_and_hypergrad(problem, 1.001 * top).coef[penalised].any()
    assert criterion.value_and_hypergrad(problem, 0.999 * top).coef[penalised].any()


def test_a_solve_that_falls_short_is_reported():
    problem, criterion = make_problem("logistic", p=80), CrossVal.kfold(60)
    assert not criterion.value_and_hypergrad(problem, 0.01, tol=1e-30).converged
    with pytest.warns(RuntimeWarning, match="did not converge"):
        criterion.value(problem, 0.01, tol=1e-30)


def test_kfold_partitions_the_rows():
    folds = CrossVal.kfold(23, 4).folds
    assert sorted(np.concatenate([rows for _, rows in folds])) == list(range(23))
    assert all(sorted([*train, *rows]) == list(range(23)) and len(rows) in (5, 6) for train, rows in folds)
    assert CrossVal.kfold(23, 4, shuffle=False).folds[0][1].tolist() == list(range(6))
    assert set(CrossVal.kfold(23, 4, random_state=1).folds[0][1]) != set(folds[0][1])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: CrossVal.kfold(60, 61), "more folds than rows"),
        (lambda: CrossVal.kfold(60, 1), "number of folds.*at least 2"),
        (lambda: CrossVal([]), "folds.*empty"),
        (lambda: CrossVal([TRAIN]), "pairs, but fold 0"),
        (lambda: HeldOutMSE(TRAIN, [60]), "index 60, out of range"),
        (lambda: HeldOutMSE([-1, 2], VALIDATION), "index -1, out of range"),
        (lambda: HeldOutMSE(TRAIN, []), "no validation rows"),
        (lambda: HeldOutMSE(TRAIN + 0.5, VALIDATION), "training rows.*integer"),
        (lambda: HeldOutMSE(TRAIN < 30, VALIDATION), "mask of length 40"),
        (lambda: HeldOutMSE(TRAIN, [1]), "no fold.*sample_weight"),
        (lambda: HeldOutLogistic(TRAIN, VALIDATION), "needs a problem with LogisticLoss"),
    ],
)
def test_bad_folds_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make().value(make_problem("squared", weights=True), 0.1)


def test_held_out_mse_refuses_a_classifier():
    with pytest.raises(ValueError, match="for regression"):
        HeldOutMSE(TRAIN, VALIDATION).value(make_problem("logistic"), 0.1)


@pytest.mark.parametrize("n", [59, 61])
def test_kfold_refuses_another_number_of_rows(n):
    with pytest.raises(ValueError, match=f"made for n={n} rows, but X has 60"):
        CrossVal.kfold(n).value(make_problem("squared", n=60), 0.1)
