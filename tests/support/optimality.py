"""The objective and its optimality conditions, from the formulas, in plain NumPy.

Only the arguments that a Problem was given are read from it, and none of the library's methods is called.
"""

import numpy as np
from scipy.special import expit, logsumexp, softmax, xlogy

from sparho import (
    CoxLoss,
    GroupL1,
    HuberLoss,
    LogisticLoss,
    MultinomialLoss,
    NegativeBinomialLoss,
    PoissonLoss,
    QuantileLoss,
    TweedieLoss,
)

from .data import to_dense
from .survival import compute_min_partial_likelihood, compute_partial_likelihood, get_events


def _to_table(values):
    return np.reshape(values, (len(values), -1))


def _normalize_weights(problem):
    weights = np.ones(len(problem.target)) * (1 if problem.sample_weight is None else problem.sample_weight)
    return weights / weights.sum()


def _compute_row_losses(problem, eta):
    """Each row's loss, its slope in η, and a bound on its curvature (for counts, the curvature itself)."""
    loss, y = problem.datafit, _to_table(problem.target)
    weighted = _normalize_weights(problem) > 0
    if isinstance(loss, CoxLoss):  # Each row gets the loss of all, above its least.
        w = np.where(weighted, _normalize_weights(problem), 1.0)
        value, expected = compute_partial_likelihood(problem.target, eta[:, 0], w * weighted, loss.ties)
        value -= compute_min_partial_likelihood(problem.target, w * weighted, loss.ties)
        expected, event = expected / w, get_events(problem.target)
        return np.full(len(w), value), (expected - event)[:, None], np.maximum(expected, event)
    if isinstance(
        loss, LogisticLoss | MultinomialLoss | TweedieLoss
    ):  # A row with no weight may hold anything.
        y = np.where(weighted[:, None], y, y[weighted][0])
    if isinstance(loss, LogisticLoss):
        sign = np.where(y == np.unique(y)[1], 1, -1)
        return np.logaddexp(0, -sign * eta)[:, 0], -sign * expit(-sign * eta), 0.25
    if isinstance(loss, MultinomialLoss):
        hot = y == np.unique(y)
        return logsumexp(eta, axis=1) - eta[hot], softmax(eta, axis=1) - hot, 0.5
    if isinstance(loss, PoissonLoss):
        y, mean = y.astype(float), np.exp(np.minimum(eta, 300))
        return (mean - y - y * eta + xlogy(y, y)).sum(axis=1), mean - y, np.maximum(mean, y).max(axis=1)
    if isinstance(loss, NegativeBinomialLoss):
        y, mean, theta = y.astype(float), np.exp(np.minimum(eta, 300)), loss.theta
        value = xlogy(y, y) - y * eta + (y + theta) * np.log1p((mean - y) / (y + theta))
        bound = np.minimum(np.maximum(mean, y), theta) * (y + theta) / theta
        return value.sum(axis=1), theta * (mean - y) / (mean + theta), bound.max(axis=1)
    if isinstance(loss, TweedieLoss):
        a, b, eta = 2 - loss.power, loss.power - 1, np.clip(eta, -300, 300)
        up, down = np.exp(a * eta), y * np.exp(-b * eta)
        value = up / a + down / b - y**a / (a * b) if a else eta - np.log(y) + down - 1
        return value.sum(axis=1), up - down, np.maximum(up, down).max(axis=1)
    r = eta - y
    if isinstance(loss, QuantileLoss):  # The mean of the check loss over r ± h, less its least.
        tau, h = loss.quantile, loss.width
        value = (0.5 - tau) * r + np.where(np.abs(r) < h, (r * r + h * h) / (2 * h), np.abs(r)) / 2
        return (value - h * tau * (1 - tau)).sum(axis=1), 0.5 - tau + np.clip(r / h, -1, 1) / 2, 1 / (2 * h)
    if isinstance(loss, HuberLoss):
        value = np.where(np.abs(r) <= loss.delta, r**2 / 2, loss.delta * (np.abs(r) - loss.delta / 2))
        return value.sum(axis=1), np.clip(r, -loss.delta, loss.delta), 1.0
    return (r**2).sum(axis=1) / 2, r, 1.0


def _centre_columns(X, w):
    X = X - X[w.argmax()]  # Exact for a constant column.
    return X - w @ X


def _list_blocks(problem, hp):
    """(features, outputs, s, l1, l2, kink) for each term l1·‖s∘β‖ + l2/2·‖s∘β‖² + kink·‖s∘β‖₁ of the penalty.

    Features that are left out are in no block.
    """
    penalty, X, w = problem.penalty, to_dense(problem.design), _normalize_weights(problem)
    p, scale = X.shape[1], np.ones(X.shape[1])
    if problem.standardize:
        scale = np.sqrt(w @ _centre_columns(X, w) ** 2)
        scale = np.where(scale > 0, scale, np.where(w @ X**2 > 0, np.sqrt(w @ X**2), 1))
    rho, within = getattr(penalty, "rho", 1.0), getattr(penalty, "within", 0.0)
    if within is None:
        hp, within = sum(hp), hp[1] / sum(hp)
    l1, l2 = hp if rho is None else (rho * np.asarray(hp), (1 - rho) * np.asarray(hp))
    factors = np.ones(p) if penalty.factors is None else np.asarray(penalty.factors)
    if not isinstance(penalty, GroupL1):
        n_outputs = 1 if isinstance(problem.datafit, CoxLoss) else _to_table(problem.target).shape[1]
        if isinstance(problem.datafit, MultinomialLoss):
            n_outputs = len(np.unique(problem.target))
        l1, l2 = np.broadcast_to(l1, p), np.broadcast_to(l2, p)
        for j in np.flatnonzero(factors < np.inf):
            for t in range(n_outputs):
                yield [j], slice(t, t + 1), scale[j], l1[j] * factors[j], l2[j] * factors[j], 0.0
        return
    groups = np.arange(p)[:, None] if penalty.groups is None else penalty.groups
    for g, group in enumerate(groups):
        weight = np.sqrt(len(group)) if penalty.weights is None else penalty.weights[g]
        for j in group[factors[group] == 0]:
            yield [j], slice(None), scale[j], 0.0, 0.0, 0.0
        if len(kept := group[(factors[group] > 0) & (factors[group] < np.inf)]):
            s = (factors * scale)[kept, None]
            yield kept, slice(None), s, (1 - within) * l1 * weight, l2 / factors[kept].mean(), within * l1


def compute_predictor(problem, coef, intercept):
    """η, with one column for each output."""
    eta = to_dense(problem.design) @ _to_table(coef) + intercept
    return eta if problem.offset is None else eta + _to_table(problem.offset)


def compute_mean_loss(problem, coef, intercept, rows=slice(None)):
    """The weighted mean loss on the given rows."""
    values = _compute_row_losses(problem, compute_predictor(problem, coef, intercept))[0]
    return np.average(values[rows], weights=_normalize_weights(problem)[rows])


def compute_objective(problem, hp, coef, intercept):
    total = compute_mean_loss(problem, coef, intercept)
    for features, outputs, s, l1, l2, kink in _list_blocks(problem, hp):
        norm = np.linalg.norm(b := s * _to_table(coef)[features, outputs])
        total += l1 * norm + l2 / 2 * norm**2 + kink * np.abs(b).sum()
    return total


def _get_limits(penalty, p):
    sides = (-np.inf, np.inf) if penalty.bounds is None else penalty.bounds
    lower, upper = (np.broadcast_to(side, p)[:, None] for side in sides)
    return np.zeros((p, 1)) if penalty.positive else lower, upper


def _apply_prox(z, threshold, lower, upper):
    """Of threshold·‖b‖ in a box. It is the clipped t·z at which (1 - t)·‖b‖ = t·threshold."""
    norm = np.linalg.norm(z := np.where(np.where(z > 0, upper, lower) == 0, 0.0, z))
    if norm <= threshold:
        return 0 * z
    low, high = 0.0, 1 - threshold / norm
    for _ in range(200 * bool(threshold and np.any((high * z < lower) | (high * z > upper)))):
        t = (low + high) / 2
        rising = (1 - t) * np.linalg.norm(np.clip(t * z, lower, upper)) > t * threshold
        low, high = (t, high) if rising else (low, t)
    return np.clip(high * z, lower, upper)


def compute_violation(problem, hp, coef, intercept, slope_of=None):
    """The largest proximal gradient step of any block or intercept, which is 0 exactly at a solution.

    A step d of curvature L lowers the objective by L·‖d‖²/2 at least. The result is the square root of that
    as a share of the objective, so a solve to the relative gap `tol` gives at most √tol. It is infinite if a
    constraint is broken. `slope_of(l1, features, outputs, s)` may replace each block's l1.
    """
    X, w, beta = to_dense(problem.design), _normalize_weights(problem), _to_table(coef)
    penalty, eta = problem.penalty, compute_predictor(problem, coef, intercept)
    left_out = [] if penalty.factors is None else np.isinf(penalty.factors)
    lower, upper = _get_limits(penalty, len(beta))
    if (
        beta[left_out].any()
        or np.any((beta < lower) | (beta > upper))
        or (not problem.fit_intercept and np.any(intercept))
        or not np.isfinite(eta).all()
    ):
        return np.inf
    _, slope, bound = _compute_row_losses(problem, eta)
    h, gain = w * bound, 0.0
    rounding = 1e-14 * (np.abs(X) @ np.abs(beta) + np.abs(intercept) + np.abs(eta)).max(axis=1)
    rounding += 1e-14 * isinstance(problem.datafit, CoxLoss)  # Its slopes are differences of terms near 1.
    if problem.fit_intercept:
        X, gain = _centre_columns(X, w), ((w @ slope) ** 2).max() / (2 * h.sum())
    grad, curvature = X.T @ (w[:, None] * slope), (h @ X**2)[:, None]
    for features, outputs, s, l1, l2, kink in _list_blocks(problem, hp):
        l1 = slope_of(l1, features, outputs, s) if slope_of else l1
        b, L = s * beta[features, outputs], (curvature[features] / s**2).sum() + l2
        if L == 0:
            gain = max(gain, l1 * np.linalg.norm(b))
            continue
        z = b - (grad[features, outputs] / s + l2 * b) / L
        z = np.sign(z) * np.maximum(np.abs(z) - kink / L, 0)
        step = b - _apply_prox(z, l1 / L, s * lower[features], s * upper[features])
        gain = max(gain, L * (step**2).sum() / 2)
    gain -= h @ rounding**2
    if gain <= 0:
        return 0.0
    # The objective can be next to 0, so a small share of the loss without features is added to it.
    level = w @ eta - w @ compute_predictor(problem, 0 * beta, 0.0) if problem.fit_intercept else 0.0
    empty = min(compute_mean_loss(problem, 0 * beta, level), compute_mean_loss(problem, 0 * beta, 0.0))
    return np.sqrt(gain / max(compute_objective(problem, hp, coef, intercept) + 1e-4 * empty, 1e-300))


def compute_alpha_max(X, y, fit_intercept=False):
    """The least α at which the Lasso is empty."""
    return np.abs(X.T @ (y - fit_intercept * y.mean())).max() / len(y)
