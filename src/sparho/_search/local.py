"""The searches behind the public functions, which take their tolerances and their start from the caller."""

import math

import numpy as np

from .descent import Iteration
from .results import CONVERGED, IterationRecord
from .rule import Point, Vector, compute_norm
from .search import ABOVE, Search, scale_hyperparam
from .start import find_start

EDGE = 0.01  # "Just below α_max", in log α.
LOW = math.log(1e4)  # This far under α_max, a small gradient in log α may only mean that α is small.


def _find_plateau_edge(search: Search, hp: Vector, theta: Vector) -> Vector | None:
    """The θ just below ``α_max``, if ``hp·e^θ`` is at or above it."""
    top = search.compute_log_alpha_max(scale_hyperparam(hp, theta))
    return theta + top - EDGE if search.workspace.has_plateau and -math.inf < top <= 2 * ABOVE else None


def _is_on_low_plateau(search: Search, record: IterationRecord) -> bool:
    """Whether an α is so small, or its error so nearly gone, that any gradient looks like 0."""
    vanishing = 0 <= record.value < record.grad_norm * 2 < math.exp(-LOW) * abs(search.history[0].value)
    return search.compute_log_alpha_max(record.hyperparam) > (LOW / 2 if vanishing else LOW)


def descend_from_scan(search: Search, direction: Vector) -> str:
    """Scan ``direction``, then run HOAG from the best point."""
    if (start := find_start(search, direction, plane=search.paired)) is None:
        return "failed"
    # Bounds from a loose scan must not hold back accurate gradients.
    bounds = start.bounds if start.status else None
    escape = None if bounds else lambda theta: _find_plateau_edge(search, start.hp, theta)
    status = search.descend(start.hp, lipschitz=start.lipschitz, bounds=bounds, escape=escape)
    return start.ending(search, status)


def descend_from_start(search: Search, hp0: Vector) -> str:
    """Run HOAG from ``hp0``. Scan as well if it meets a plateau that no gradient leads it off."""
    status = search.descend(hp0, escape=lambda theta: _find_plateau_edge(search, hp0, theta))
    best = search.best
    if status in CONVERGED and (
        status == "empty" or search.compute_log_alpha_max(hp0) > LOW or _is_on_low_plateau(search, best)
    ):
        return descend_from_scan(search, best.hyperparam / np.max(best.hyperparam))
    return status


def descend_at_fixed_rate(search: Search, hp0: Vector, lr: float) -> str:
    """``θ ← θ − lr·∇g`` from ``hp0``."""
    theta, options, escaped = 0 * hp0, search.options, False
    status = None
    while status is None:
        hp = scale_hyperparam(hp0, theta)
        value, hypergrad = search.evaluate(hp, options.inner_tol)
        point = Point(theta, value, hp * hypergrad, options.inner_tol)
        size = compute_norm(point.gradient)
        scale = abs(search.history[0].value if search.history else value) or size or 1.0
        edge = _find_plateau_edge(search, hp0, theta) if size == 0 else None
        if edge is not None:
            status = "empty" if escaped and value <= search.best.value else None
            theta, escaped = edge, True
        elif not point.finite:
            status = "failed"
        elif size < options.outer_tol * scale:
            status = "gradient"
        else:
            theta = theta - lr * point.gradient
            status = None if np.max(np.abs(theta + np.log(hp0))) < 700 else "failed"  # α must stay a float.
        if status is None and len(search.history) + 1 == options.n_iter:
            status = "max_iter"
        search.record("grad", Iteration(point, 1 / lr, 0.0 if status else lr * size, "", status, True))
    # A fixed rate cannot climb out of the low plateau, so it has not shown that it is at a minimum.
    return "too_small" if status == "gradient" and _is_on_low_plateau(search, search.history[-1]) else status
