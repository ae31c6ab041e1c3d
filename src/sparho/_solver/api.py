"""One solve, and one hypergradient."""

import math
import time
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._kernels.jit import Floats
from .._penalties import Hyperparam
from .._problem import Problem
from .._threads import SERIAL
from .accuracy import MAX_ROUNDS, POLISHED_TOLERANCE, ROUGH, Accuracy
from .base import Halt, LaneSolver, never
from .costs import POLISH, prefers_moments
from .extent import compute_alpha_max
from .plan import create_moment_solver, create_row_solver
from .results import DEFAULT_TOL, SolverResult, find_active_features
from .variants import ConcaveFit, Run, Varied, create_variant_solver

_STRIDE = 1.2  # In log α, between the solves of an approach.
_FURTHEST = 1e9  # It begins no more than this many times above its goal.


def read_starting_point(problem: Problem, x0: ArrayLike | None) -> Floats | None:
    if x0 is None:
        return None
    table = problem.form.from_user(x0, 0.0, "x0")
    table[:, -1] = 0.0
    table = problem.form.layout.clip_to_bounds(table.ravel()).reshape(table.shape)
    if problem.fit_intercept and not problem.datafit.residual:
        table[:, -1] = problem.datafit.baseline(problem.y, problem.weights, problem.eta(table))
    return table.ravel()


def create_refit_solver(problem: Problem) -> LaneSolver:
    """For one solve on all rows."""
    if not prefers_moments(problem, 1, once=True):
        return create_row_solver(problem)
    moments = problem.matrix.compute_augmented_gram(np.arange(problem.n_samples), problem.weights, problem.y)
    return create_moment_solver(problem.form, moments[None], problem.n_samples, SERIAL)


def solve(
    problem: Problem,
    hp: ArrayLike,
    *,
    x0: ArrayLike | None = None,
    tol: float = DEFAULT_TOL,
    max_iter: int = MAX_ROUNDS,
) -> SolverResult:
    """Minimise the problem at the hyperparameter `hp`, starting from the coefficients `x0`.

    It ends when the duality gap is at most `tol` times the objective. If rounding or `max_iter` rounds end it
    first, it warns, and the result's `converged` is False.
    """
    alpha, start = problem.check_hp(hp), read_starting_point(problem, x0)
    tol, max_iter = _checks.check_positive_number(tol, "tol"), _checks.check_integer(max_iter, "max_iter", 1)
    solver = create_refit_solver(problem)
    if start is not None:
        solver.start_from(start)
    if not solver.solve(alpha, Accuracy(tol, max_rounds=max_iter)):
        message = f"solve did not converge: the relative duality gap is {solver.gap:.2g}, above tol={tol:.2g}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return solver.result(tol)


def refit_from_folds(
    solver: LaneSolver, hp: Hyperparam, tol: float, lanes: Floats, deadline: float
) -> SolverResult:
    """Solve from the coefficients that half of the `lanes` agree to use, and beyond `tol` where that is cheap."""
    solver.limit_setup_time(deadline - time.monotonic())
    votes, mean = (lanes != 0).sum(axis=0), lanes.mean(axis=0)
    # Dropping one of two columns that cancel can give a start that is far worse than no model.
    solver.start_from(mean * (2 * votes >= len(lanes)), mean, likely=votes > 0)
    _polish_solution(solver, tol, lambda: time.monotonic() >= deadline, hp)
    return solver.result(tol)


def run_continuation(solver: LaneSolver, hp: Hyperparam, halt: Halt = never) -> None:
    """Come down from the empty model to near `hp` in loose solves, which keeps the supports small on the way."""
    if not np.any(hp) or solver.layout.penalty.l1_share == 0:
        return
    above = min(compute_alpha_max(solver, hp), _FURTHEST)
    factors = np.exp(np.arange(math.log(max(above, 1.0)) - _STRIDE, _STRIDE / 2, -_STRIDE))
    solver.solve_sequence(hp, factors, Accuracy.for_criterion(10 * ROUGH, solver.n_rows), halt)


def solve_from_empty(
    solver: LaneSolver, hp: Hyperparam, tol: float, deadline: float, gamma: float | None = None
) -> SolverResult:
    """As `finish`, with no solutions to start from. With `gamma`, it gives the solution of the penalty's variant."""

    def halt() -> bool:
        return time.monotonic() >= deadline

    run = partial(_polish_solution, solver, tol, halt)
    if gamma is None:
        run_continuation(solver, hp, halt)
        run(hp)
        return solver.result(tol)
    if not isinstance(fit := create_variant_solver(solver), ConcaveFit) or gamma == math.inf:
        run_continuation(solver, hp, halt)
    return create_variant_result(fit, hp, gamma, tol, run, halt)


def create_variant_result(
    fit: Varied, hp: Hyperparam, gamma: float, tol: float, run: Run, halt: Halt = never
) -> SolverResult:
    """The first lane's. Its gap is that of the plain penalty's solution, or NaN under a concave penalty."""
    solver, solution = fit.solver, fit.solve(hp, gamma, run, halt, None, False)
    result, (coef, intercept) = solver.result(tol), solver.form.solution(solution.variables[0])
    gap = math.nan if isinstance(fit, ConcaveFit) else result.dual_gap
    changes = dict(coef=coef, intercept=intercept, active_set=find_active_features(coef), dual_gap=gap)
    return replace(result, converged=solution.converged, **changes)


def _polish_solution(solver: LaneSolver, tol: float, halt: Halt, hp: Any) -> bool:
    converged = solver.solve(hp, Accuracy(tol, polish=POLISH), halt)
    if converged and solver.gap > POLISHED_TOLERANCE and solver.can_polish:
        solver.solve(hp, Accuracy(min(tol, POLISHED_TOLERANCE), polish=POLISH, max_rounds=8), halt)
    return solver.gap <= tol


def implicit_forward(
    problem: Problem,
    hp: ArrayLike,
    solver_result: SolverResult,
    grad_beta: ArrayLike,
    *,
    grad_intercept: ArrayLike = 0.0,
) -> Hyperparam:
    """dC/dα at a solution, given dC/dβ, by differentiating the optimality conditions on the support.

    If C depends on the intercept too, as a validation loss does, pass dC/db as `grad_intercept`. The result
    is NaN if the system on the support can be solved neither by conjugate gradients nor directly.
    """
    alpha, form = problem.check_hp(hp), problem.form
    solution = form.from_user(solver_result.coef, solver_result.intercept, "solver_result.coef")
    rhs = form.from_user(grad_beta, 0.0, "grad_beta")
    rhs[:, -1] = _checks.check_finite(grad_intercept, "grad_intercept") * problem.fit_intercept
    rhs[:, :-1] -= rhs[:, -1:] * form.shift
    solver = create_row_solver(problem)
    solver.place(solution.ravel())
    solver.linearise(alpha)
    solver.accuracy = Accuracy(getattr(solver_result, "tol", DEFAULT_TOL))
    return solver.pull_back_coefficients(alpha, rhs.reshape(1, -1))
