"""Data and independent oracles that the tests share."""

from .data import G, draw_effects, generate_correlated, generate_target, load, to_dense
from .differences import TIGHT, compute_central_differences, compute_directional_slopes
from .optimality import (
    compute_alpha_max,
    compute_mean_loss,
    compute_objective,
    compute_predictor,
    compute_violation,
)

__all__ = [
    "TIGHT",
    "G",
    "compute_alpha_max",
    "compute_central_differences",
    "compute_directional_slopes",
    "compute_mean_loss",
    "compute_objective",
    "compute_predictor",
    "compute_violation",
    "draw_effects",
    "generate_correlated",
    "generate_target",
    "load",
    "to_dense",
]
