"""Unpenalised indicators that sum to the intercept, some of which a training fold lacks."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import KFold

import sparho

N, LEVELS = 4000, 24


def generate_design(seed):
    rng = np.random.default_rng(seed)
    level = np.minimum(rng.geometric(0.2, N), LEVELS - 2) - 1
    level[rng.choice(N, 2, replace=False)] = LEVELS - 2, LEVELS - 1
    X = np.c_[np.eye(LEVELS)[level], rng.normal(size=(N, 8))]
    y = 1.0 + rng.poisson(np.exp(1 + 0.3 * rng.normal(size=LEVELS)[level] + 0.2 * X[:, -1]))
    return X, y, np.r_[np.zeros(LEVELS), np.ones(8)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
@pytest.mark.parametrize(
    "model",
    [
        sparho.LassoHO(),
        sparho.ElasticNetHO(l1_ratio=0),
        sparho.PoissonRegressorHO(),
        sparho.HuberRegressorHO(delta=3.0),
        sparho.GroupLassoHO(feature_groups=np.arange(LEVELS + 8) // 4),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_loss_is_that_without_the_commonest_level(model, form, seed):
    X, y, factors = generate_design(seed)
    model.set_params(cv=KFold(5, shuffle=True, random_state=seed))
    whole = model.set_params(penalty_factor=factors).fit(form(X), y).cv_loss_
    factors[0] = np.inf
    assert whole == pytest.approx(model.set_params(penalty_factor=factors).fit(X, y).cv_loss_, rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{"positive": True}, {"alpha": 0.0}], ids=list)
def test_levels_that_must_all_stay_do_not_drift(options, seed):
    X, y, factors = generate_design(seed)
    model = sparho.LassoHO(penalty_factor=factors, **options).fit(X, y)
    assert np.abs(model.coef_).max() < 3 * y.max() and getattr(model, "cv_loss_", 0) < y.var()
