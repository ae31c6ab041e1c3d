"""An estimator's `path`: read the data, search, and walk the folds and all rows along a grid."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _checks
from .._criteria import FoldLosses, Nest, VariedWorkspace, Workspace
from .._fitting.components import Components
from .._fitting.fit import find_components, fit_workspace, open_workspace
from .._fitting.path import Path, read_alphas
from .._fitting.path_grid import create_grid, evaluate_curve, solve_on_all_rows
from .._fitting.result import Fit
from .._fitting.stages import Settings
from .._inputs.arrays import Data
from .._problem import Problem
from .._reporting.convergence import warn_unless_converged
from .._solver import SolverResult
from .._warnings import warn


def compute_path(estimator: Any, data: Data, alphas: Any) -> Path:
    """It works on a copy of the estimator, which the path keeps to make its models."""
    estimator._list_folds()
    model, alphas = copy.copy(estimator), read_alphas(alphas)
    model.alpha, model.rule = None, "min"
    settings = model._begin_fit(data)
    if (moments := model._reduce(data, settings)) is not None:
        model._check_one_search(moments.form.flat)
        return _trace_path(
            model, moments.workspace(), moments.nest, alphas, model._add_column_settings(settings)
        )
    problem, folds = model._read(model._gather_dask_arguments(data), settings.deadline)
    model._check_one_search(problem.form.flat)
    settings = model._add_column_settings(settings)
    problem, tuned = model._tune_loss_parameter(problem, folds, settings)
    components = find_components(problem, settings)
    if components:
        settings = replace(settings, references=None)
    with open_workspace(components.problem if components else problem, folds, settings) as (workspace, nest):
        losses = None if settings.scoring is None else settings.scoring(problem, folds)
        return _trace_path(model, workspace, nest, alphas, settings, losses, components, tuned, problem)


def _trace_path(
    estimator: Any,
    workspace: Workspace,
    nest: Nest,
    alphas: Any,
    settings: Settings,
    losses: FoldLosses | None = None,
    components: Components | None = None,
    tuned: Fit | None = None,
    problem: Problem | None = None,
) -> Path:
    """With `components`, the workspace is on those. `tuned` is a fit that has been made already.

    Moments have no `problem`.
    """
    layout = (components.whole if components else workspace).form.layout
    count, variant = np.size(alphas) if np.ndim(alphas) else alphas, layout.variant
    baseline = len(problem.survival.sets.times) if problem and problem.survival else 0
    if 8 * count * (len(layout.member) + baseline) > _checks.STATE_LIMIT:
        raise MemoryError(
            f"{count} alphas of {len(layout.member)} coefficients each need too much memory; use fewer"
        )
    free = layout.penalty.paired or (variant and variant.gamma is None)
    # Only a search on this workspace gives its folds their own effects.
    if settings.alpha_by is not None or (tuned is None and (free or not np.ndim(alphas))):
        tuned = fit_workspace(workspace, nest, settings, losses, refits=False)
        workspace.restore_checkpoint()  # A deadline leaves the solver in the middle of a step.
    search, plain = (tuned.search, tuned.plain) if tuned else (None, 1.0)
    warn_unless_converged([search] if search else [])
    best, ratio, within = layout.penalty.shares(plain)
    gamma = tuned.gamma if tuned else variant.gamma if variant else None
    level = float(best)
    shape: Any = tuned.alpha / level if tuned else 1.0
    direction: Any = plain / level
    if variant:
        workspace, direction = VariedWorkspace(workspace, direction, gamma), 1.0
    workspace.fold_losses = losses
    if search and not np.ndim(alphas):
        alphas = create_grid(
            alphas, workspace.alpha_max(direction), level, search, np.ndim(shape) > 0, ratio == 0
        )
    loss, error, converged = evaluate_curve(workspace, alphas, direction, search)
    batches = solve_on_all_rows(workspace, alphas, direction, settings.tol)
    solves: list[SolverResult] = []
    coefs, intercepts = None, []
    for batch in [components.convert_solutions(batches)] if components else batches:
        for coef, intercept, dual_gap, is_converged, work in zip(*batch, strict=True):
            if problem is not None:
                coef, intercept = estimator._polish_solution(problem, coef, intercept, ratio)
            coef, intercept = estimator._convert_solution(coef, intercept, shape, ratio)
            coefs = np.empty((count, *coef.shape)) if coefs is None else coefs
            coefs[len(solves)] = coef
            intercepts.append(intercept)
            solves.append(SolverResult.without_coefficients(dual_gap, is_converged, settings.tol, work))
    assert coefs is not None
    converged = converged & [solve.converged for solve in solves]
    if not converged.all():
        warn(
            f"The solves at {count - converged.sum()} of {count} alphas missed their tolerance, the largest of which "
            f"is {alphas[~converged][0]:.3g}. The path's `converged` marks them.",
            ConvergenceWarning,
        )
    sound = np.where(np.isfinite(loss) & (converged | ~converged.any()), loss, math.inf)
    prior = np.array([workspace.evaluate_prior(alpha * direction)[0] for alpha in alphas.tolist()])
    least = int((sound + prior).argmin())
    return Path(
        alphas=alphas,
        coefs=coefs,
        intercepts=np.array(intercepts),
        mean_loss=loss,
        std_error=error,
        prior=prior,
        n_selected=np.count_nonzero((coefs != 0).reshape(count, -1, coefs.shape[-1]).any(axis=1), axis=1),
        converged=converged,
        l1_ratio=ratio,
        gamma=gamma,
        within_groups=within,
        index_min=least,
        index_1se=int(np.argmax(sound <= sound[least] + np.nan_to_num(error[least]))),
        _estimator=estimator,
        _shape=shape,
        _solves=solves,
        _further=[estimator._compute_row_attributes(problem, coef) if problem else {} for coef in coefs],
    )
