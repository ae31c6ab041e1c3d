"""Bounds on the coefficients, and the sparse-group penalty, through the estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear
from support import G
from support.estimators import assert_same_model, every_model, generate_data, make

from sparho import ElasticNetHO, GroupLassoHO, LassoHO

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("variant", [None, "relaxed", "adaptive", "mcp"])
@every_model
@pytest.mark.dear
def test_bounds_hold_exactly_in_the_units_of_x(name, variant, standardize):
    X, y = generate_data(name)
    options = {"l1_ratio": 0.5} if name == "net" else {}
    model = make(name, bounds=(-0.07, 0.03), variant=variant, standardize=standardize, **options).fit(
        3 * X, y
    )
    assert -0.07 <= model.coef_.min() <= model.coef_.max() <= 0.03
    assert np.isin(model.coef_, (-0.07, 0.03)).any()


def test_without_a_penalty_it_is_bounded_least_squares():
    X, y = G(50, 8, 0)
    lower, upper = -np.linspace(0, 0.2, 8), np.linspace(2, 0.1, 8)
    model = LassoHO(alpha=0, bounds=(lower, upper), fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, lsq_linear(X, y, (lower, upper), "bvls").x, atol=1e-8)


@pytest.mark.parametrize("ratio", [0.0, 0.5, 1.0])
def test_positive_is_a_lower_bound_of_zero(ratio):
    X, y = G(50, 20, 0)
    fits = (
        ElasticNetHO(l1_ratio=ratio, **limit).fit(X, y - X[:, 6])
        for limit in ({"positive": True}, {"bounds": (0, None)})
    )
    assert_same_model(*fits)


def test_bounds_by_name():
    X, y = G(80, 4, 0)
    model = LassoHO(bounds=(None, {"b": 0.25, "d": 0})).fit(pd.DataFrame(X, columns=list("abcd")), y)
    assert_allclose(model.coef_, LassoHO(bounds=(None, [None, 0.25, np.inf, 0])).fit(X, y).coef_)
    assert_array_equal(model.coef_[[1, 3]], [0.25, 0])


def test_a_bound_that_is_not_met_changes_no_level_of_a_factor():
    X, y = G(90, 2, 0)
    frame = pd.DataFrame({"x": X[:, 0], "site": np.digitize(X[:, 1], [-0.5, 0.7]).astype(str)})
    fits = (LassoHO(penalty_factor={"site": 0}, bounds=b).fit(frame, y) for b in (None, (None, {"x": 1e6})))
    assert_same_model(*fits)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        (1.0, "must be a pair"),
        ((0.5, 1), "the lower bound is 0.5"),
        ((None, -1), "the upper bound is -1"),
        ((np.nan, 1), "the lower bound is nan"),
        ((0, [1, 2]), "bounds"),
    ],
)
def test_refusals(bounds, message):
    with pytest.raises(ValueError, match=message):
        LassoHO(bounds=bounds).fit(*G(30, 6, 0))


def test_the_ends_of_within_groups_are_the_group_lasso_and_the_lasso():
    X, y = G(60, 40, 0)
    groups = np.arange(40) % 8
    assert_same_model(
        GroupLassoHO(feature_groups=groups, within_groups=1).fit(X, y), LassoHO().fit(X, y), 1e-4
    )
    fits = (GroupLassoHO(feature_groups=groups, within_groups=w, alpha=0.1).fit(X, y) for w in (0, 1e-9))
    assert_allclose(*(fit.coef_ for fit in fits), atol=1e-6)


@pytest.mark.parametrize("groups", [np.arange(40) % 8, np.arange(40) // 5, np.arange(40) // 8])
def test_a_tuned_share_is_as_good_as_any_given_one(groups):
    X, y = G(60, 40, 3)
    tuned, *given = (
        GroupLassoHO(feature_groups=groups, within_groups=w).fit(X, y) for w in (None, 0, 0.3, 0.7, 1)
    )
    assert tuned.cv_loss_ <= 1.002 * min(fit.cv_loss_ for fit in given)
    refit = GroupLassoHO(feature_groups=groups, within_groups=tuned.within_groups_, alpha=tuned.alpha_).fit(
        X, y
    )
    assert_allclose(refit.coef_, tuned.coef_, atol=1e-6)
    assert tuned.cv_results_["within_groups"][tuned.cv_results_["chosen"]] == pytest.approx(
        tuned.within_groups_
    )
