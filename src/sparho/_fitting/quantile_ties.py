"""The exact solution of a quantile regression whose quantile lies on tied values of y.

There the linear program has coefficients of exactly 0, and fits all the tied rows exactly. The smoothed loss has no
kink to hold them, so it leaves coefficients of the size of its width, and predictions just beside the tied value.
"""

from typing import Any

import numpy as np

from .. import _checks
from .._design import select_features, to_dense
from .._kernels.jit import Floats, Ints
from .._problem import Problem

_ROUNDING = 1e-6  # In units of the smoothing width.


def remove_smoothing_noise(
    problem: Problem, coef: Floats, intercept: float, l1_ratio: float
) -> tuple[Floats, float]:
    """The model that fits the tied rows exactly, if there is one and its objective is no higher."""
    loss: Any = problem.datafit
    y, weights = problem.y[0], problem.weights / problem.weights.sum()
    # Without ties, a solution fits at most one row for each of its parameters.
    parameter_count = np.count_nonzero(coef) + 1
    if np.unique(y[weights > 0], return_counts=True)[1].max() <= parameter_count:
        return coef, intercept
    eta = problem.predict(coef, intercept)[0]
    rows = np.flatnonzero((np.abs(y - eta) <= 2 * loss.width) & (weights > 0))
    if len(rows) <= parameter_count:
        return coef, intercept
    features = np.flatnonzero(np.abs(coef) * problem.form.spread[:-1] >= loss.width)
    new_coef, new_intercept = _interpolate_rows(problem, rows, features)
    new_eta = problem.predict(new_coef, new_intercept)[0]
    is_exact = np.abs(y - new_eta)[rows].max() <= _ROUNDING * loss.width
    is_near = (np.abs(new_coef - coef) * problem.form.spread[:-1] <= 2 * loss.width).all()
    # At the solution, the gradient of the smoothed loss is minus that of the penalty, of which at least half is saved.
    penalty_decrease = (
        (weights * loss.derivatives(eta, y)[1]) @ (new_eta - eta) * (1.0 if l1_ratio == 1 else 0.5)
    )
    before, after = (loss.validation.derivatives(values, y)[0] @ weights for values in (eta, new_eta))
    if is_exact and is_near and after <= before + penalty_decrease:
        return new_coef, new_intercept
    return coef, intercept


def _interpolate_rows(problem: Problem, rows: Ints, features: Ints) -> tuple[Floats, float]:
    """The least-squares fit of these `features` to these `rows`, within any bounds."""
    X = to_dense(select_features(problem.design, features)[rows]).astype(np.float64)
    y = _checks.to_float64(problem.target, "y").ravel()[rows] - (
        0.0 if problem.offset is None else np.ravel(problem.offset)[rows]
    )
    # About one row, so that a model without features has exactly the tied value as its intercept.
    origin_x, origin_y = (X[0], float(y[0])) if problem.fit_intercept else (np.zeros(len(features)), 0.0)
    coef = np.zeros(problem.n_features)
    coef[features] = np.linalg.lstsq(X - origin_x, y - origin_y)[0]
    if (limits := problem.form.layout.limits) is not None:
        coef = coef.clip(*limits)
    return coef, origin_y - float(origin_x @ coef[features])
