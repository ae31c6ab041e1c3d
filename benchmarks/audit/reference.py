"""The oracle's own check: the same validation loss from scikit-learn's solvers, where it has the model."""

import math
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn.preprocessing import StandardScaler

from .case import CLASSIFIERS, Case

_LARGEST = 5000  # Entries of X. Tight solves by these methods are slow.
_PLAIN = {"l1_ratio", "standardize", "cv", "rule", "alpha_by"}
_POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def _create_model(kind: str, l1: float, l2: float, n: int) -> Any:
    alpha, ratio = l1 + l2, l1 / (l1 + l2)
    if kind in CLASSIFIERS:
        solver = "saga" if l1 else "newton-cholesky"
        options = dict(solver=solver, tol=1e-9, max_iter=2000, random_state=0)
        return linear_model.LogisticRegression(alpha=n * alpha, l1_ratio=ratio, **options)
    if kind in _POWERS:
        options = dict(power=_POWERS[kind], link="log", solver="newton-cholesky", tol=1e-10)
        return None if l1 else linear_model.TweedieRegressor(alpha=l2, **options)
    if kind == "multitask":
        return linear_model.MultiTaskLasso(l1, tol=1e-13, max_iter=5000)
    if kind in ("huber", "negative-binomial", "quantile", "cox"):
        return None
    if not l1:
        return linear_model.Ridge(n * l2, solver="svd")
    return linear_model.ElasticNet(alpha, l1_ratio=ratio, tol=1e-13, max_iter=5000)


def _compute_loss(kind: str, model: Any, X: np.ndarray, y: np.ndarray) -> float:
    if kind in CLASSIFIERS:
        return -np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean()
    if kind in _POWERS:
        return metrics.mean_tweedie_deviance(y, model.predict(X), power=_POWERS[kind]) / 2
    return metrics.mean_squared_error(y, model.predict(X))


def compute_reference_loss(case: Case, l1: float, l2: float) -> float:
    """NaN where scikit-learn lacks the model or an option, or does not converge."""
    if case.extras or set(case.settings) - _PLAIN or math.prod(case.X.shape) > _LARGEST:
        return math.nan
    X, y, losses, sizes = sparse.csr_array(case.X).toarray(), case.y, [], []
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for train, held_out in case.folds():
            if (model := _create_model(case.kind, l1, l2, len(train))) is None:
                return math.nan
            Z = StandardScaler(with_std=case.settings.get("standardize", False)).fit(X[train]).transform(X)
            # SAGA stops on the size of its steps, which says nothing unless the columns are of one scale.
            if case.kind in CLASSIFIERS and l1 and np.linalg.cond(np.c_[Z[train], np.ones(len(train))]) > 30:
                return math.nan
            try:
                losses.append(
                    _compute_loss(case.kind, model.fit(Z[train], y[train]), Z[held_out], y[held_out])
                )
            except Warning:
                return math.nan
            # Without coefficients to watch, SAGA stops before the intercept is fitted.
            if case.kind in CLASSIFIERS and not model.coef_.any():
                return math.nan
            sizes.append(len(held_out))
    return float(np.average(losses, weights=sizes))
