"""MCP and SCAD from their formulas, for the oracle of `optimality.py`."""

import numpy as np
from scipy.optimize import minimize

from sparho import CoxLoss

from .data import to_dense
from .optimality import (
    _centre_columns,
    _compute_row_losses,
    _normalize_weights,
    _to_table,
    compute_mean_loss,
    compute_predictor,
)
from .survival import get_events

_ENDLESS = ("Logistic", "Multinomial", "Poisson", "NegativeBinomial", "Tweedie", "Gamma", "Cox")


def _compute_curvatures(problem, shape):
    """For each feature and output, its variance times the loss's mean curvature with only an intercept."""
    w, zero, step = _normalize_weights(problem), np.zeros(shape), 1e-6
    spread = w @ _centre_columns(to_dense(problem.design), w) ** 2
    if isinstance(problem.datafit, CoxLoss):  # The share of rows with an event.
        return spread[:, None] * (w @ get_events(problem.target))
    level = minimize(
        lambda b: compute_mean_loss(problem, zero, b), np.zeros(shape[1]), method="Powell", tol=1e-14
    ).x
    eta, bends = compute_predictor(problem, zero, level), np.zeros(shape[1])
    for i, t in np.ndindex(eta.shape):
        move = np.zeros(eta.shape)
        move[i, t] = step
        bends[t] += (
            w[i]
            * (_compute_row_losses(problem, eta + move)[1] - _compute_row_losses(problem, eta - move)[1])[
                i, t
            ]
            / (2 * step)
        )
    return np.outer(spread, bends)


def create_concave_slope(problem, variant, gamma, coef):
    """The `slope_of` for `violation`."""
    beta, knee = _to_table(coef), {"mcp": 0, "scad": 1}[variant]
    curvatures = _compute_curvatures(problem, beta.shape)
    least = 0.01 * type(problem.datafit).__name__.startswith(_ENDLESS)

    def slope(l1, features, outputs, s):
        size = np.mean(curvatures[features, outputs] / s**2) * np.linalg.norm(s * beta[features, outputs])
        return np.clip((gamma * l1 - size) / (gamma - knee), least * l1, l1)

    return slope
