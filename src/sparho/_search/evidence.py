"""How strongly validation losses favour one setting over another, on the scale of a log-likelihood."""

import math
from typing import Any

import numpy as np

from .search import Search

#: Classes and events have no dispersion to estimate, so a loss that has all but vanished still counts by differences.
_LEAST_HEIGHT = 0.5


def get_loss_offset(search: Search) -> float:
    """The b for which the log-likelihood is about ``-(n/2)·log(loss - b)`` near the search's best."""
    if not search.workspace.classifies:
        return search.floor
    return min(search.floor, search.best.objective - _LEAST_HEIGHT)


def compute_log_likelihood_ratio(n_rows: float, losses: Any, others: Any) -> Any:
    """The log-likelihood by which `losses` are ahead of `others`, both above their baseline. Chance gives about 1."""
    tiny = np.finfo(float).tiny
    return n_rows / 2 * (np.log(np.maximum(others, tiny)) - np.log(np.maximum(losses, tiny)))


def compute_ratio_to_best(search: Search, value: float) -> float:
    """The `advantage` of an objective over the search's best."""
    base = get_loss_offset(search) - search.workspace.resolution
    return float(
        compute_log_likelihood_ratio(search.workspace.n_rows, value - base, search.best.objective - base)
    )


def invert_ratio_to_best(search: Search, advantage: float) -> float:
    """The objective with this `lead`."""
    base = get_loss_offset(search)
    return base + (search.best.objective - base) * math.exp(-2 * advantage / search.workspace.n_rows)


def compute_null_threshold(n_effects: int) -> float:
    """The advantage that earns effects no weight. Useless ones cost more the more they are, and seldom gain 3."""
    return min(1 + math.log(max(n_effects, 1)) / 2, 3.0)


def compute_shrinkage_weight(advantages: Any, n_effects: int) -> Any:
    """The weight of effects that have such an advantage over one α, shrunk as by James and Stein."""
    return (
        1
        - (compute_null_threshold(n_effects) / np.maximum(advantages, compute_null_threshold(n_effects))) ** 2
    )


def convert_weight_to_shrinkage(weight: float) -> float:
    """The odds on one α."""
    return (1 - weight) / weight if weight else math.inf
