"""Implicit differentiation on the support.

There ∇loss(β) + ∇penalty(β) = 0, and A is the Jacobian of the left side. The hyperparameter's map says what to solve
A for. This chooses how.
"""

import math
from typing import Any

import numpy as np

from .._kernels.jit import Floats
from .._kernels.lanes import Blocks
from .._penalties import Hyperparam
from . import costs
from .accuracy import Accuracy
from .base import LaneSolver
from .inner import InnerSolver
from .results import Work
from .support import Support

_DAMPING = 0.01  # Bounds what the part of g that is out of range does to a truncated solve.
_ANY_COST = 1e300  # Only a factor that has no room costs more.


class InterpretedSolver(LaneSolver):
    """A solver whose rounds Python drives, around an `InnerSolver`."""

    inner: InnerSolver

    def make_room_for_factors(self) -> None:
        """Change to a Hessian that can be factorised, if memory allows."""
        self.inner.grow_factors()

    @property
    def can_polish(self) -> bool:
        return costs.can_polish(self.inner.hessian.sweep_cost)

    @property
    def work(self) -> Work:
        updates, cg_steps, factor_updates = self.inner.counts.sum(axis=0).tolist()
        return Work(0, self.passes, updates, cg_steps, factor_updates, self.gram_entries)

    def pull_back_coefficients(self, hp: Any, gradient: Floats) -> Hyperparam:
        rhs = np.take_along_axis(gradient, self.lanes.var[:, : self.inner.size], axis=1)
        return hypergradient(self, hp, rhs, self.accuracy)


def hypergradient(solver: InterpretedSolver, hp: Any, rhs: Floats, accuracy: Accuracy) -> Hyperparam:
    """Σ_k dC/dhp, where rhs[k] is dC/dβ for lane k's working set. NaN if a system cannot be solved.

    A cheap factor is made at once. Otherwise CG gets as many steps as the factor would cost, or after a rough
    solve about as many as that had sweeps.
    """
    step = costs.step_cost(solver.inner.hessian.sweep_cost)
    allowance = solver.inner.allowance + step * (
        _rough_steps(accuracy, step) if accuracy.rough else costs.CG_STEPS
    )
    if (slopes := _slopes(solver, hp, rhs, accuracy, allowance, project=False)) is None:
        solver.make_room_for_factors()
        slopes = _slopes(solver, hp, rhs, accuracy, _ANY_COST, project=True)
    if slopes is None:
        return np.full((3, *solver.lanes.block.shape), math.nan) if isinstance(hp, Blocks) else hp * math.nan
    return slopes


def _slopes(
    solver: InterpretedSolver,
    hp: Hyperparam,
    rhs: Floats,
    accuracy: Accuracy,
    allowance: float,
    project: bool,
) -> Hyperparam | None:
    """With `project`, CG first brings each right side into the range of A."""
    strengths, (system, cost) = solver.map_of(hp), solver.inner.describe(rhs, allowance)
    sides, tol = strengths.compute_right_sides(system.faces, system.block), max(0.2 * accuracy.tol, 1e-13)
    steps, solutions = cost / costs.step_cost(system.hessian.sweep_cost), []
    divide = solver.inner.divider(system, tol) if cost <= allowance else None
    for given in sides:
        x: Floats | None
        if divide is not None:
            x = divide(given)
        elif accuracy.rough:
            x = _roughly(system, given, accuracy, solver.previous if strengths.follows_path else None)
            # A dominant direction can blow up CG's first step. A slope of 0 would then look like a minimum.
            x = x if project or (x.any(axis=1) >= (given * system.free).any(axis=1)).all() else None
        else:
            limit = int(min(200 + 4 * given.shape[1], steps))
            run = system.iterate(system.in_range(given, tol / 100, limit) if project else given, tol, limit)
            x = run.x if run.solved.all() else None
        if x is None:
            return None
        solutions.append(x)
    return strengths.pull_back(system.faces, system.block, solutions)


def _rough_steps(accuracy: Accuracy, step_cost: float) -> int:
    return round(0.3 * accuracy.settled**-0.25 + 1.5 * costs.FREE / step_cost)


def _roughly(system: Support, given: Floats, accuracy: Accuracy, previous: Floats | None) -> Floats:
    """Along a direction, `previous` is the solution before this one, and may be empty."""
    limit = _rough_steps(accuracy, costs.step_cost(system.hessian.sweep_cost))
    start, damping = np.zeros(given.shape), 0.0
    if previous is None:
        limit, damping = 2 * limit, _DAMPING
    elif previous.size:
        start, given = _on_secant(system, given, previous)
    return start + system.iterate(given, 3 * accuracy.settled**0.5, limit, damping).x


def _on_secant(system: Support, given: Floats, previous: Floats) -> tuple[Floats, Floats]:
    """The best multiple of the move from the previous solution, and what is left of the right side."""
    faces, old = system.faces, np.take_along_axis(previous, system.lanes.var[:, : given.shape[1]], axis=1)
    secant = (faces.beta - np.divide(old, faces.scale, out=old, where=system.free)) * system.free
    product = system.times(secant, np.ones(len(given), bool))
    curvature = np.vecdot(secant, product)
    share = np.divide(np.vecdot(secant, given), curvature, out=np.zeros(len(given)), where=curvature > 0)
    return share[:, None] * secant, given - share[:, None] * product
