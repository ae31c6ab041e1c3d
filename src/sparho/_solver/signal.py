"""Whether the features outside the model still explain its residual, given those inside, in any units."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import stdtrit

from .._design import to_dense
from .._kernels.jit import Floats, Ints
from . import costs
from .extent import find_ridge_dominated, get_entry_thresholds
from .rows import RowSolver

_PROBES = 30  # Each feature's variance is estimated with this many degrees of freedom.
_TOGETHER = 10  # Probes in one pass over X.
_CONDITIONED = 300  # The most active columns to condition on. Common factors are among the strongest.
# One score can be this many times too low: its variance is estimated, chance is taken off it, and a model that
# overfits has absorbed part of the feature's effect.
_DOUBT = 4.0
# Scores see only the strongest effects. If those are this share of the residual, the rest may be all of it.
_MUCH = 0.1
_HANDICAP = 3.0
_FAR_LOWER = 0.1
_CLEAR = 3.0  # Standard deviations that chance seldom gives.
_DEPENDENT = 1e-10  # A column with less than this share of its own is a copy.


def _given(solver: RowSolver, active: Ints, h: Floats) -> Callable[[Floats], Floats]:
    """A function that correlates X with what the `active` columns leave of r, under the row weights h."""
    design = solver.design

    def correlate(r: Floats) -> Floats:
        design.correlate(np.ascontiguousarray(r), out := np.empty((len(r), design.p + 1)), solver.threads)
        return out

    def factor_of(gram: Floats) -> Any:
        return cho_factor(gram + np.diag(_DEPENDENT * gram.diagonal() + np.finfo(float).tiny))

    if not len(active):
        return correlate
    if design.is_remote and not design.has_columns:  # Those columns would be most of X.
        cross = design.compute_augmented_gram(np.arange(design.n), h, solver.problem.y[:0])[active]
        responses = cho_solve(factor_of(cross[:, active]), cross)
        return lambda r: (out := correlate(r)) - out[:, active] @ responses
    weighted = (table := design.table(solver.load_columns(), active)) * h
    factor = factor_of(to_dense(weighted @ table.T))
    return lambda r: correlate(r - cho_solve(factor, table @ r.T).T @ weighted)


def _scores(solver: RowSolver, coef: Floats, residual: Floats, h: Floats, rng: np.random.Generator) -> Floats:
    """Each feature's squared score, given the active columns, over two variances.

    The first is the mean squared score of probes that have the residual's size in each row and random signs.
    That takes a few rows with huge residuals for chance, so the second is as if all rows were alike.
    """
    design, width = solver.design, solver.lanes.width
    strength = np.abs(coef) * solver.form.spread
    strength[-1] = np.inf if solver.form.fit_intercept else 0.0
    active = np.argsort(-strength)[: min(np.count_nonzero(strength), _CONDITIONED)]
    given_active = _given(solver, active, h)

    def correlate(r: Floats) -> Floats:
        solver.passes += 1
        return np.square(given_active(r)).sum(axis=0)

    # Half of it is what the model expects, so that a few rows with small residuals of one sign are no signal.
    size = np.sqrt((residual**2 + h * (residual @ residual / h.sum())) / 2)
    signs = (2 * rng.integers(2, size=(_TOGETHER, design.n)) - 1 for _ in range(_PROBES // _TOGETHER))
    variance = sum(correlate(size * sign) for sign in signs) / _PROBES
    alike = solver.form.spread**2 * (size @ size)
    own = (variance > _DEPENDENT * alike) & (alike > 0) & (coef == 0)
    return np.divide(
        correlate(residual[None]), np.stack([variance, alike]), out=np.zeros((2, width)), where=own
    )


def _pooled(scores: Floats, n_rows: float) -> float:
    """How far these scores together exceed chance. More features than rows count the same signal again."""
    excess = scores.sum() - len(scores) * _PROBES / (_PROBES - 2) - _CLEAR * math.sqrt(2 * len(scores))
    return max(excess, 0.0) * min(n_rows / (len(scores) + 1), 1.0)


def _handicapped(solver: RowSolver) -> Any:
    """The variables that need a far higher correlation to enter than a typical active one did."""
    lanes = solver.lanes
    l1 = get_entry_thresholds(solver)
    hurdle = l1 * lanes.reach / np.where(lanes.scale[0] > 0, lanes.scale[0], np.inf)
    passed = hurdle[(lanes.coef[0] != 0) & (hurdle > 0)]
    return hurdle > _HANDICAP * (np.median(passed) if len(passed) else 0.0)


def noise_is_far_lower(solver: RowSolver) -> bool:
    """Whether least squares on all features leaves far less loss for each degree of freedom than the model does."""
    reachable = solver.form.fit_intercept and solver.layout.limits is None
    if not (solver.problem.datafit.quadratic and reachable and solver.sees_end):
        return False
    n_rows = np.count_nonzero(solver.objective.weights[0])
    return bool(
        (1 - solver.spare_share()) * (n_rows - solver.support) < _FAR_LOWER * (n_rows - solver.lanes.width)
    )


def signal_left(solver: RowSolver) -> float:
    """The fall in log(loss) that the first lane's scores promise, beyond the largest that chance gives."""
    lanes, point, weights = solver.lanes, solver.point, solver.objective.weights[0]
    curvature = np.broadcast_to(solver.objective.diagonal(point), point.slope.shape)[0]
    if solver.problem.datafit.residual:  # Rows differ in curvature only by the luck of their residuals.
        curvature = np.ones(curvature.shape)
    rng, gradient = np.random.default_rng(0), solver.gradient()[0]
    allowed = lanes.scale[0] > 0
    if (blocks := solver.inner.blocks).lower.size:
        allowed &= np.where(gradient < 0, lanes.coef[0] < blocks.upper[0], lanes.coef[0] > blocks.lower[0])
    held = find_ridge_dominated(solver)
    coef = np.where(held, 0.0, lanes.coef[0]).reshape(-1, lanes.width)
    parts = zip(coef, point.slope[0] * weights, curvature * weights, strict=True)
    blank = np.zeros((2, lanes.width))
    scores = np.hstack([_scores(solver, c, r, h, rng) if h.any() else blank for c, r, h in parts])[:, allowed]
    n_rows = 1 / float(weights @ weights)
    excess = np.maximum(scores - stdtrit(_PROBES, 0.05 / (scores.shape[1] + 1)) ** 2, 0)
    # Features in small units have not had their chance, and many weak effects among them show only together.
    waiting = (scores[0] > 0) & (_handicapped(solver) | held)[allowed]
    if waiting.mean() > _MUCH and costs.path_is_affordable(solver.design):
        return math.inf
    # A score is n times a squared correlation ρ², and would lower n·log(loss) by −n·log(1 − ρ²).
    share = (
        max(excess[0].sum(), _DOUBT * excess.max(initial=0.0), _pooled(scores[0, waiting], n_rows)) / n_rows
    )
    return -math.log1p(-share) if share < _MUCH else math.inf
