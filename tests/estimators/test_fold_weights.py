"""A fold counts by the weight of its validation rows, in the loss and in its standard error."""

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.linear_model import Lasso
from support import G
from support.estimators import assert_same_model

from sparho import L1, CrossVal, LassoHO, Problem, SquaredLoss, solve

pytestmark = pytest.mark.filterwarnings("error")


def test_folds_of_one_row_beside_folds_of_fifty():
    X, y = G(103, 30, 2)
    groups = np.repeat(np.arange(5), [50, 50, 1, 1, 1])
    model = LassoHO().fit(X, y, groups=groups)
    assert (model.alpha_, model.cv_loss_) == (pytest.approx(0.110, rel=0.05), pytest.approx(1.468, rel=1e-3))

    exact = Lasso(model.alpha_, tol=1e-12)
    errors = (ms.cross_val_predict(exact, X, y, groups=groups, cv=ms.GroupKFold(5)) - y) ** 2
    sizes = np.bincount(groups)
    deviations = np.bincount(groups, errors) / sizes - errors.mean()
    results = model.cv_results_
    assert model.cv_loss_ == pytest.approx(errors.mean(), rel=1e-4)
    assert results["std_error"][results["chosen"]] == pytest.approx(
        np.sqrt(np.average(deviations**2, weights=sizes) / 4), rel=1e-3
    )

    problem = Problem(SquaredLoss(), L1(), X, y, fit_intercept=True)
    criterion = CrossVal(ms.GroupKFold(5).split(X, y, groups))
    assert criterion.value(problem, model.alpha_, solve) == pytest.approx(errors.mean(), rel=1e-4)


@pytest.mark.parametrize("p", [10, 100])
def test_weights_do_not_cancel_in_leave_one_out(p):
    X, y = G(40, p, 0)
    weights = np.random.default_rng(1).lognormal(size=40)
    model = LassoHO(cv=ms.LeaveOneOut()).fit(X, y, sample_weight=weights)
    assert model.cv_loss_ == pytest.approx(np.average((model.cv_predictions_ - y) ** 2, weights=weights))


def test_equal_weights_of_any_size():
    X, y = G(40, 150, 35)
    assert_same_model(*(LassoHO().fit(X, y, sample_weight=np.full(40, size)) for size in (1.0, 10.0)))


@pytest.mark.parametrize("repeats", [10, 50])
def test_repeats_do_not_shrink_the_standard_error(repeats):
    X, y = G(100, 30, 0)
    folds = list(ms.KFold(10, shuffle=True, random_state=0).split(X))
    once, again = (LassoHO(cv=folds * count, rule="1se").fit(X, y) for count in (1, repeats))
    assert again.alpha_ == pytest.approx(once.alpha_, rel=0.02)
    shuffled = LassoHO(cv=ms.RepeatedKFold(n_splits=10, n_repeats=repeats, random_state=0), rule="1se")
    assert shuffled.fit(X, y).alpha_ == pytest.approx(once.alpha_, rel=0.25)
