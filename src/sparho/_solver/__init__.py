"""The inner solver, and implicit differentiation of its solutions."""

from .accuracy import ROUGH, Accuracy, tighten_tolerance
from .api import (
    create_refit_solver,
    create_variant_result,
    implicit_forward,
    read_starting_point,
    refit_from_folds,
    run_continuation,
    solve,
    solve_from_empty,
)
from .base import Halt, LaneSolver, never
from .block_products import block_lanes, column_shares, likeliest_alphas
from .block_ridge import BlockLane
from .compiled import CompiledSolver, PathValues
from .compiled_moments import CompiledMomentSolver
from .compiled_rows import CompiledRowSolver
from .costs import (
    affordable_newcomers,
    are_components_affordable,
    newton_starts_roughly,
    path_is_dear,
    prefers_block_products,
    prefers_components,
    prefers_moments,
)
from .divergence import STABILIZING_RIDGE, measure_divergence
from .extent import (
    bound_loss_decrease,
    compute_alpha_max,
    compute_coefficient_scale,
    compute_support_limited_step,
    compute_typical_coefficient,
)
from .moments import MomentSolver
from .objective import Point, lane_sums
from .plan import Limits, create_moment_solver, create_row_solver, override_limits
from .results import DEFAULT_TOL, NO_SOLUTION, Packed, Solutions, SolverResult, Work, find_active_features
from .rows import RowSolver
from .scores import Scores, unit_scores
from .signal import noise_is_far_lower, signal_left
from .variants import create_variant_solver

__all__ = [
    "DEFAULT_TOL",
    "NO_SOLUTION",
    "ROUGH",
    "STABILIZING_RIDGE",
    "Accuracy",
    "BlockLane",
    "CompiledMomentSolver",
    "CompiledRowSolver",
    "CompiledSolver",
    "Halt",
    "LaneSolver",
    "Limits",
    "MomentSolver",
    "Packed",
    "PathValues",
    "Point",
    "RowSolver",
    "Scores",
    "Solutions",
    "SolverResult",
    "Work",
    "affordable_newcomers",
    "are_components_affordable",
    "block_lanes",
    "bound_loss_decrease",
    "column_shares",
    "compute_alpha_max",
    "compute_coefficient_scale",
    "compute_support_limited_step",
    "compute_typical_coefficient",
    "create_moment_solver",
    "create_refit_solver",
    "create_row_solver",
    "create_variant_result",
    "create_variant_solver",
    "find_active_features",
    "implicit_forward",
    "lane_sums",
    "likeliest_alphas",
    "measure_divergence",
    "never",
    "newton_starts_roughly",
    "noise_is_far_lower",
    "override_limits",
    "path_is_dear",
    "prefers_block_products",
    "prefers_components",
    "prefers_moments",
    "read_starting_point",
    "refit_from_folds",
    "run_continuation",
    "signal_left",
    "solve",
    "solve_from_empty",
    "tighten_tolerance",
    "unit_scores",
]
