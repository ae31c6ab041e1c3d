"""From a problem to its `BlockLane`s, and the penalties that those suggest for a ridge under any loss."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._kernels.jit import Floats, Ints
from .._problem import Problem
from .._threads import SERIAL, check_time
from .block_ridge import BlockLane
from .rows import RowSolver
from .scales import compute_fold_scales


def column_shares(problem: Problem, weights: Floats) -> Floats:
    """The reciprocal of what multiplies each column's ridge, or 0 without one, in each lane or in all."""
    layout = problem.form.layout
    scales = compute_fold_scales(problem, weights / weights.sum(axis=1, keepdims=True), SERIAL)[0]
    factors = layout.l2_weight[layout.block_of[: scales.shape[1]]]
    sizes = np.square(scales * layout.stretch * (problem.form.spread > 0))
    return np.divide(sizes, factors, out=np.zeros(sizes.shape), where=factors > 0)[:, :-1]


def block_lanes(
    problem: Problem, block_of: Ints, shares: Floats, weights: Floats, held_out: Sequence[Ints]
) -> Iterator[BlockLane]:
    """One for each row of `weights`. `block_of` has each feature's block."""
    for k, (own, rows) in enumerate(zip(weights, held_out, strict=True)):
        if k < len(shares):
            each = (shares[k] * (block_of == b) for b in range(block_of.max() + 1))
            with np.errstate(over="ignore", invalid="ignore"):  # In rows without weight.
                products = np.array([problem.matrix.compute_kernel_matrix(columns) for columns in each])
        yield BlockLane(products, own, rows, problem.fit_intercept)


def likeliest_alphas(solver: RowSolver, block_of: Ints) -> Floats:
    """Each lane's log α for each block, or NaN for one that it does not see. This moves the lanes to the empty model.

    There the loss is about least squares on its slopes, over its mean curvature.
    """
    solver.move_to_empty()
    problem, weights, objective = solver.problem, solver.objective.weights, solver.objective
    bends = np.vecdot(np.broadcast_to(objective.diagonal(solver.point), objective.shape), weights[:, None])
    logs = np.full((solver.n_lanes, block_of.max() + 1), np.nan)
    lanes = block_lanes(
        problem, block_of, column_shares(problem, weights), weights, [np.arange(0)] * len(logs)
    )
    for out, lane, slopes, bend in zip(logs, lanes, solver.point.slope, bends.mean(axis=1), strict=True):
        check_time()
        if lane.seen.any() and bend > 0:
            out[lane.seen] = np.log(bend * lane.likeliest(lane.rotated(slopes))).mean(axis=0)[lane.seen]
    return logs
