"""Tuning on a scikit-learn scorer."""

import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut, check_cv
from support import G
from support.estimators import assert_same_model, generate_data, make

from sparho import LassoHO, LogisticRegressionHO, PoissonRegressorHO

CASES = [
    ("lasso", "neg_mean_absolute_error"),
    ("net", "r2"),
    ("multitask", "neg_median_absolute_error"),
    ("huber", "neg_mean_absolute_error"),
    ("poisson", "neg_mean_squared_error"),
    ("logistic", "roc_auc"),
    ("logistic", "accuracy"),
    ("logistic", "f1"),
    ("multinomial", "balanced_accuracy"),
    ("multinomial", "roc_auc_ovr"),
]


def score_at(model, alpha, X, y, weights=None):
    """By scikit-learn's folds and scorer, on fits at a given penalty."""
    held = {key: getattr(model, f"{key}_") for key in ("l1_ratio", "delta") if key in model.get_params()}
    fixed, scorer = clone(model).set_params(alpha=alpha, **held), metrics.get_scorer(model.scoring)
    w = np.ones(len(y)) if weights is None else weights
    strata = y > 0 if isinstance(model, PoissonRegressorHO) else y
    is_stratified = isinstance(model, LogisticRegressionHO | PoissonRegressorHO)
    folds = list(check_cv(5, strata, classifier=is_stratified).split(X, strata))
    scores = [
        scorer(
            fixed.fit(X[a], y[a], w[a]), X[b], y[b], **({} if weights is None else {"sample_weight": w[b]})
        )
        for a, b in folds
    ]
    return np.average(scores, weights=[w[b].sum() for _, b in folds])


@pytest.mark.parametrize(("name", "scoring"), CASES)
def test_the_reported_score_is_real_and_as_good_as_a_grid(name, scoring):
    X, y = generate_data(name, n=80, p=12)
    X += np.random.default_rng(0).uniform(-0.3, 0.3, X.shape)  # No ties among predictions.
    model = make(name, scoring=scoring).fit(X, y)
    assert -model.cv_loss_ == pytest.approx(score_at(model, model.alpha_, X, y), rel=1e-4)
    assert model.cv_loss_ <= model.path(X, y, 15).mean_loss.min() + 1e-3 * abs(model.cv_loss_)
    assert set(model.cv_results_["phase"]) == {"score"} and not hasattr(model, "mse_path_")
    assert scoring.removeprefix("neg_").split("_")[0] in pickle.loads(pickle.dumps(model)).summary()


@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
def test_weights_reach_the_scorer(form):
    (X, y), weights = G(80, 12, 0), np.resize([1.0, 5.0, 0.0], 80)
    model = LassoHO(scoring="neg_mean_absolute_error").fit(form(X), y, weights)
    assert -model.cv_loss_ == pytest.approx(score_at(model, model.alpha_, X, y, weights), rel=1e-4)


def test_offsets_reach_the_predictions():
    X, y = generate_data("poisson")
    model = PoissonRegressorHO(scoring="neg_mean_absolute_error").fit(X, y, offset=X[:, 0] / 3)
    assert model.cv_loss_ == pytest.approx(np.abs(model.cv_predictions_ - y).mean())


@pytest.mark.parametrize(
    ("name", "scoring"),
    [
        ("lasso", "neg_mean_squared_error"),
        ("logistic", "neg_log_loss"),
        ("multinomial", metrics.get_scorer("neg_log_loss")),
        ("poisson", "neg_mean_poisson_deviance"),
    ],
)
def test_the_own_loss_is_the_default_search(name, scoring):
    X, y = generate_data(name)
    assert_same_model(make(name, scoring=scoring).fit(X, y), make(name).fit(X, y), rtol=0)


def test_a_callable_sees_each_folds_model():
    model = LassoHO(scoring=lambda model, X, y: -abs(np.count_nonzero(model.coef_) - 7)).fit(*G(200, 20, 0))
    assert model.cv_loss_ < 1.5 and abs(np.count_nonzero(model.coef_) - 7) <= 2


@pytest.mark.parametrize("options", [{}, {"l1_ratio": None}, {"alpha_by": np.arange(12) // 6}], ids=list)
def test_one_standard_error_is_that_of_the_score(options):
    X, y = generate_data("logistic", n=100, p=12)
    best, sparser = (
        LogisticRegressionHO(scoring="roc_auc", rule=r, cv=3, **options).fit(X, y) for r in ("min", "1se")
    )
    error = best.cv_results_["std_error"][best.cv_results_["chosen"]][0]
    assert np.all(sparser.alpha_ > best.alpha_) and best.cv_loss_ <= sparser.cv_loss_ <= best.cv_loss_ + error


def test_each_target_is_scored_on_its_own():
    X, y = G(50, 6, 0)
    model = LassoHO(scoring="neg_mean_absolute_error")
    assert clone(model).fit(X, np.column_stack([X[:, 0] * y, y])).alpha_[1] == model.fit(X, y).alpha_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "auc"}, "get_scorer_names"),
        ({"scoring": ["accuracy"]}, "scoring must be"),
        ({"scoring": metrics.roc_auc_score}, r"make_scorer\(roc_auc_score\)"),
        ({"scoring": "roc_auc", "cv": LeaveOneOut()}, "not defined on fold 0"),
    ],
)
def test_the_cause_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegressionHO(**options).fit(*generate_data("logistic"))


@pytest.mark.parametrize("scoring", ["neg_max_error", lambda model, X, y: 0.0])
def test_weights_are_not_dropped_in_silence(scoring):
    with pytest.raises(ValueError, match="must take a sample_weight"):
        LassoHO(scoring=scoring).fit(*G(30, 5, 0), np.arange(30))


def test_overlapping_fits_leave_the_warning_filters_unchanged():
    """The second fit enters its scorer after the first, and leaves it after the first fit has ended."""
    X, y = G(40, 5, 0)
    first_entered = threading.Event()
    second_entered = threading.Event()
    first_ended = threading.Event()
    filters = list(warnings.filters)

    def fit(entered, proceed):
        def score(model, X, y):
            entered.set()
            assert proceed.wait(timeout=60)
            return -np.abs(X @ model.coef_ - y).mean()

        LassoHO(scoring=score).fit(X, y)

    with ThreadPoolExecutor(2) as executor:
        first = executor.submit(fit, first_entered, second_entered)
        first.add_done_callback(lambda _: first_ended.set())
        assert first_entered.wait(timeout=60)
        executor.submit(fit, second_entered, first_ended).result()
        first.result()
    assert warnings.filters == filters


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "scoring", ["precision", "precision_macro", metrics.make_scorer(metrics.precision_score)]
)
def test_a_model_that_predicts_one_class_causes_no_warning(scoring):
    X, y = G(100, 5, 0)
    LogisticRegressionHO(scoring=scoring).path(X, y > 1, [10.0, 0.01])
