"""Every loss and every penalty, and small problems that combine them."""

import numpy as np
from scipy import sparse

import sparho
from sparho import L1, ElasticNet, GroupL1, WeightedL1

from .data import generate_target

LOSSES = {
    "squared": sparho.SquaredLoss(),
    "multitask": sparho.SquaredLoss(),
    "huber": sparho.HuberLoss(),
    "logistic": sparho.LogisticLoss(),
    "multinomial": sparho.MultinomialLoss(),
    "poisson": sparho.PoissonLoss(),
    "negative binomial": sparho.NegativeBinomialLoss(),
    "gamma": sparho.GammaLoss(),
    "tweedie": sparho.TweedieLoss(1.3),
    "quantile": sparho.QuantileLoss(0.7),
    "cox": sparho.CoxLoss(),
}
#: Those in which each row has a loss of its own.
BY_ROW = [kind for kind in LOSSES if kind != "cox"]


def _create_factors(p):
    factors = np.resize([1.0, 0.5, 2.0, 1.5], p)
    factors[[1, -1]] = np.inf, 0.0
    return factors


def _create_bounds(p):
    return np.resize([-0.05, 0.0, -np.inf, -0.2], p), np.resize([0.15, np.inf, 0.04, 0.3, 0.0], p)


def _create_group_labels(p):
    """Groups of unequal sizes whose features are not neighbours."""
    return np.arange(p) ** 2 // 3 % (p // 2)


#: Each makes a penalty for p features.
PENALTIES = {
    "l1": lambda p: L1(),
    "weighted": lambda p: WeightedL1(),
    "net": lambda p: ElasticNet(0.6),
    "ridge": lambda p: ElasticNet(0.0),
    "free net": lambda p: ElasticNet(None),
    "group": lambda p: GroupL1.from_labels(_create_group_labels(p)),
    "group net": lambda p: GroupL1.from_labels(_create_group_labels(p), rho=0.6),
    "rows": lambda p: GroupL1(),
    "positive": lambda p: L1(positive=True),
    "positive group": lambda p: GroupL1.from_labels(_create_group_labels(p), positive=True),
    "box": lambda p: ElasticNet(0.9, bounds=_create_bounds(p)),
    "box group": lambda p: GroupL1.from_labels(_create_group_labels(p), bounds=_create_bounds(p)),
    "sparse group": lambda p: GroupL1.from_labels(_create_group_labels(p), within=0.5),
    "free sparse group": lambda p: GroupL1.from_labels(
        _create_group_labels(p), rho=0.8, within=None, bounds=_create_bounds(p), factors=_create_factors(p)
    ),
    "factors": lambda p: ElasticNet(0.8, factors=_create_factors(p)),
    "group factors": lambda p: GroupL1.from_labels(
        _create_group_labels(p), rho=None, factors=_create_factors(p)
    ),
}


def make_problem(
    kind, penalty="l1", n=60, p=12, seed=0, *, csc=False, weights=False, offset=False, **options
):
    """A problem on columns of unequal means and spreads, half of whose entries are 0."""
    rng = np.random.default_rng(seed)
    X = (0.3 + rng.standard_normal((n, p))) * rng.uniform(1, 2, p) * (rng.random((n, p)) < 0.5)
    return sparho.Problem(
        LOSSES[kind],
        PENALTIES[penalty](p),
        sparse.csc_array(X) if csc else X,
        generate_target(kind, X, rng),
        sample_weight=rng.uniform(0.5, 2, n) * (np.arange(n) != 1) if weights else None,
        offset=0.3 * rng.standard_normal(n) if offset else None,
        **options,
    )


def make_hp(problem, size=0.04):
    """A hyperparameter of the penalty's shape, whose entries differ."""
    return size * np.random.default_rng(0).uniform(0.8, 1.25, problem.penalty.hp_shape(problem.n_features))
