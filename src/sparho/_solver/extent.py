"""Where the path of solutions begins, and how much of it is left."""

import math

import numpy as np
from numpy.typing import NDArray

from .._kernels.cholesky import RANK_TOLERANCE
from .._kernels.jit import Floats
from .._kernels.lanes import Blocks
from .._kernels.loss_bounds import sum_decrease_bounds
from .._kernels.penalty import pulls
from .._penalties import Hyperparam
from .base import LaneSolver


def compute_alpha_max(solver: LaneSolver, direction: Hyperparam | Blocks) -> float:
    """The least t at which t·direction leaves every lane empty. The first call moves the lanes there.

    A pure ridge penalty has no such t, and gets one at which the fit goes a thousandth of the way to the data.
    """
    gradient, blocks = solver.null_gradient, solver.map_of(direction).create_blocks(direction)
    if not blocks.l1[0].any() and gradient.any():
        trace = solver.layout.sum_blocks(solver.curvatures)
        return 1e3 * float((trace[blocks.l2[0] > 0] / blocks.l2[0][blocks.l2[0] > 0]).sum())
    return float(compute_fold_alpha_max(solver, direction).max())


def compute_fold_alpha_max(solver: LaneSolver, direction: Hyperparam | Blocks) -> Floats:
    """The same for each lane, or 0 without l1."""
    blocks = solver.map_of(direction).create_blocks(direction)
    ratios = _compute_kkt_ratios(solver, solver.null_gradient, blocks)
    # The margin keeps rounding from letting the first feature in.
    return ratios.max(axis=1) * (1 + 1e-9)


@np.errstate(over="ignore", invalid="ignore")
def _compute_kkt_ratios(solver: LaneSolver, gradient: Floats, blocks: Blocks) -> Floats:
    """For each block and each of the first folds, the least multiple of its l1 that keeps it at 0, or 0 without l1."""
    fold_count = len(gradient)
    l1 = blocks.l1[:fold_count]
    if solver.layout.separable and not blocks.lower.size:  # This case should not have to compile a kernel.
        return np.abs(gradient) * (solver.lanes.scale[:fold_count] / np.where(l1 > 0, l1, np.inf))
    ratios = np.empty((fold_count, blocks.l1.shape[1]))
    for fold, out in enumerate(ratios):
        pulls(solver.lanes._replace(grad=gradient), blocks, fold, out)
    return np.where(l1 > 0, ratios, 0.0)


def get_entry_thresholds(solver: LaneSolver) -> Floats:
    """For each variable, the gradient at which it would enter alone."""
    blocks = solver.inner.blocks
    return solver.layout.expand_blocks(blocks.l1[0] + blocks.kink[0] if blocks.kink.size else blocks.l1[0])


def find_ridge_dominated(solver: LaneSolver) -> NDArray[np.bool_]:
    """The variables whose l2 is above the loss's curvature. Their coefficients are not 0, but do little."""
    return solver.inner.blocks.l2[0].take(solver.layout.block_of) > solver.curvatures


def bound_loss_decrease(solver: LaneSolver) -> tuple[float, float]:
    """How much further the training loss can fall as α does, and by how much log α must fall before it does.

    No gradient exceeds ``g = l1 + l2·|β|``, so a variable of curvature h can gain ``g²/2h`` at most, over the
    share of its column that is its own. It sleeps while l1 is above any gradient that the residual can give,
    or l2 is above h. If every variable is in the model and none sleeps, nothing is left to wait for.
    """
    training, l2 = solver.mean_loss, solver.layout.expand_blocks(solver.inner.blocks.l2[0])
    gain_sum, ratio_sum, is_full = sum_decrease_bounds(
        get_entry_thresholds(solver), l2, solver.curvatures, solver.variables, solver.lanes.scale, training
    )
    max_decrease = training * solver.spare_share()
    if ratio_sum:
        return max_decrease, -math.log(ratio_sum)
    max_emphasis = float(solver.emphasis.max())
    max_gain = gain_sum * max_emphasis * max_emphasis / RANK_TOLERANCE
    return min(max_gain, max_decrease), math.inf if is_full else 0.0


def compute_support_limited_step(solver: LaneSolver, newcomers: int) -> float:
    """How far log α can fall, at today's gradient, before the first lane gains that many more blocks."""
    lanes, blocks = solver.lanes, solver.inner.blocks
    [ratios] = _compute_kkt_ratios(solver, solver.gradient()[:1], blocks)
    inside = solver.layout.sum_blocks(lanes.coef[0] != 0)
    waiting = ratios[(ratios > 0) & ~inside]
    return -math.log(np.partition(waiting, -newcomers)[-newcomers]) if len(waiting) >= newcomers else math.inf


def compute_typical_coefficient(solver: LaneSolver) -> float:
    """``Σ w2·‖β‖² / Σ w1·‖β‖`` over the blocks: the l1 that pulls as hard as an l2 of 1. It is 0 for no model.

    If the kink's share is free, it is the same for a kink of 1.
    """
    layout = solver.layout
    squares = layout.sum_blocks(np.square(sizes := np.abs(solver.beta())))
    total = float(np.sqrt(squares).sum(axis=0) @ layout.l1_weight)
    other = layout.sum_blocks(sizes) if layout.penalty.kink_share is None else squares
    return float(other.sum(axis=0) @ layout.l2_weight) / total if total else 0.0


def compute_coefficient_scale(solver: LaneSolver) -> float:
    """The geometric mean over the penalised variables of the coefficient that gives η its typical size."""
    lanes, penalised = solver.lanes, solver.layout.l2_weight.take(solver.layout.block_of) > 0
    scale = lanes.scale.max(axis=0)
    used = penalised & (scale > 0) & (lanes.reach > 0)
    return math.exp(np.log(lanes.reach[used] / scale[used]).mean()) if used.any() else 1.0
