"""Coefficients that have no finite estimate without a penalty, because they separate the rows."""

import numpy as np

from .._kernels.jit import Floats
from .._kernels.lanes import Blocks
from .accuracy import Accuracy
from .base import Halt, never
from .rows import RowSolver

#: Times the curvature of the loss, a ridge that gives every such problem a solution. It moves a finite estimate by
#: about this fraction.
STABILIZING_RIDGE = 1e-7
_PROBE = Accuracy(1e-13, max_rounds=4)
_PROBE_RIDGE_FACTOR = 0.01
#: Along a direction of separation, each Newton step moves the linear predictor by about 1, however small the gain.
_MIN_PREDICTOR_CHANGE = 1.0
#: The coefficients are then about -log(STABILIZING_RIDGE) at most, so they change by more than this fraction.
_MIN_RELATIVE_CHANGE = 0.03
#: The usual correction of a count of 0.
_PRIOR_EVENTS = 0.5


def measure_divergence(solver: RowSolver, blocks: Blocks, halt: Halt = never) -> Floats:
    """For each fold and block, its change for a unit change of the linear predictor as it diverges, or else 0.

    A block diverges if only the ridge in `blocks` keeps it finite. `solver` must be at the solution for `blocks`,
    from which this takes a few more Newton steps under a weaker ridge.
    """
    predictor, coef, norms = solver.fitted, solver.beta(), solver.norms()
    is_unpenalized = (blocks.l1 == 0) & (blocks.l2 > 0)
    weaker = blocks._replace(l2=np.where(is_unpenalized, _PROBE_RIDGE_FACTOR * blocks.l2, blocks.l2))
    solver.advance(weaker, _PROBE, halt)
    changes = zip(solver.fitted - predictor, solver.objective.weights, strict=True)
    predictor_change = np.array([[np.abs(change[:, weights > 0]).max()] for change, weights in changes])
    coef_change = np.sqrt(solver.layout.sum_blocks(np.square(solver.beta() - coef)))
    diverges = is_unpenalized & (predictor_change > _MIN_PREDICTOR_CHANGE)
    diverges &= coef_change > _MIN_RELATIVE_CHANGE * norms
    return np.divide(coef_change, predictor_change, out=np.zeros(diverges.shape), where=diverges)


def compute_bounding_strengths(solver: RowSolver, rates: Floats) -> Floats:
    """The l1 that stops blocks with these `measure_divergence` rates at `_PRIOR_EVENTS`. It is 0 for the rest.

    The rows that a block separates then expect that many events or errors in total, where they have none.
    """
    weights = solver.objective.weights
    # A log-likelihood is the mean loss times the effective row count, over the dispersion of about twice the loss.
    loss_per_event = 2 * solver.null * np.vecdot(weights, weights)
    return np.divide(
        _PRIOR_EVENTS * loss_per_event[:, None], rates, out=np.zeros(rates.shape), where=rates > 0
    )
