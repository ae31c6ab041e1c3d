"""The fit at a given penalty, with no folds."""

import math
import time
from typing import Any

import numpy as np

from .. import _checks
from .._criteria.folds import Fold
from .._penalties import Hyperparam, Layout
from .._problem import Problem
from .._search import SearchResult
from .._solver import LaneSolver, SolverResult, create_refit_solver, solve_from_empty
from .fit import fit_problem
from .result import Fit
from .stages import Settings


def read_alpha(alpha: Any, layout: Layout) -> Hyperparam:
    """One number, or one for each feature or group, as `alpha_` is after tuning with `alpha_by`."""
    values = _checks.check_non_negative(_checks.check_finite(alpha, "alpha"), "alpha")
    if not values.ndim:
        return float(values)
    reason = (
        "a number, or one for each feature or group; for several values of it, call path(X, y, alphas=...)"
    )
    return _checks.check_shape(values, (layout.n_units,), "alpha", reason).copy()


def fit_at(solver: LaneSolver, alpha: Any, settings: Settings) -> Fit:
    """`solver` is new, and has one lane of all rows."""
    hp = read_alpha(alpha, solver.layout)
    gamma = solver.layout.variant.gamma if solver.layout.variant else None
    result = solve_from_empty(solver, hp, settings.tol, settings.deadline, gamma)
    late = time.monotonic() >= settings.deadline
    return convert_to_fit(result, *solver.layout.penalty.shares(hp), gamma, late)


def fit_or_tune(problem: Problem, folds: list[Fold], settings: Settings, alpha: Any) -> Fit:
    """At `alpha`, or if that is None at the penalty that the folds choose."""
    if alpha is None:
        return fit_problem(problem, folds, settings)
    return fit_at(create_refit_solver(problem), alpha, settings)


def convert_to_fit(
    result: SolverResult, alpha: Hyperparam, l1_ratio: float, within: float, gamma: Any, late: bool = False
) -> Fit:
    search = SearchResult(
        best_hyperparam=np.copy(alpha) if np.ndim(alpha) else alpha,
        best_coef=result.coef,
        best_intercept=result.intercept,
        best_value=math.nan,
        history=(),
        converged=result.converged,
        status="fixed" if result.converged else "max_time" if late else "inner_solve",
        n_iter=0,
        dual_gap=result.dual_gap,
        work=result.work,
    )
    return Fit(search, alpha, l1_ratio, within, gamma)
