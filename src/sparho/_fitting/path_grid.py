"""A grid of α, and the folds and all rows along it. Nothing here knows an estimator."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline

from .._criteria import VariedWorkspace, Workspace
from .._kernels.jit import Floats
from .._penalties import Hyperparam
from .._search import SearchResult
from .._search.varied import TOL
from .._solver import (
    ROUGH,
    Accuracy,
    Solutions,
    create_variant_result,
    create_variant_solver,
    run_continuation,
    tighten_tolerance,
)
from .history import create_history_table

_NEAREST, _FURTHEST = 2.0, 10.0  # How many times under the best α a path ends.
_STIRRING = 0.01  # A ridge's path starts where its loss has made this share of its fall.
_SPLINED = 0.35  # In log α. A spline through a ridge's curve at such steps is within about 1e-4 of it.


def create_grid(count: int, top: float, best: float, search: SearchResult, many: bool, ridge: bool) -> Floats:
    """From the empty model to where the search ended, and through the `best` α."""
    table = create_history_table(search, many)
    alpha, loss = table["alpha"], table["mean_loss"]
    if ridge:  # It has no empty model, and its search starts far above any that moves.
        fall = np.abs(loss - loss[alpha.argmax()])
        stirring = _STIRRING * fall[table["chosen"]].max()
        if stirring and (moving := np.flatnonzero(fall > stirring / 100)).size:
            first = moving[alpha[moving].argmax()]
            top = min(top, alpha[first] * fall[first] / stirring)  # That fall goes as 1/α.
    bottom = np.clip(alpha.min(initial=best, where=~table["abandoned"]), best / _FURTHEST, best / _NEAREST)
    alphas = np.geomspace(max(top, best), bottom, count)
    if nearest := np.abs(np.log(alphas / best)).argmin():
        alphas[nearest] = best
    return alphas


def _choose_stride(workspace: Workspace, depth: Floats, tol: float) -> int:
    """A ridge's curve has no kinks, so on data that is large enough for rough solves a spline spares most of them."""
    penalty, steps = workspace.form.layout.penalty, np.diff(depth)
    smooth = penalty.l1_share == 0 and workspace.form.layout.limits is None and workspace.fold_losses is None
    if smooth and tol > ROUGH and steps.sum() > 4 * _SPLINED and steps.all():
        return max(int(_SPLINED / steps.max()), 1)
    return 1


def evaluate_curve(
    workspace: Workspace, alphas: Floats, direction: Hyperparam, search: SearchResult | None
) -> tuple[Floats, Floats, Any]:
    """The validation loss, its standard error, and whether the solves converged.

    They are as tight as the `search` found that they must be.
    """
    settled = (
        [r.tol for r in search.history if r.phase in ("tighten", "hoag") and not r.abandoned]
        if search
        else []
    )
    tol = min(tighten_tolerance(workspace.first_tol), max(settled, default=1.0))
    depth = -np.log(np.maximum(alphas, 1e-300))
    workspace.solver.restore_null_model()
    if isinstance(workspace, VariedWorkspace):
        tol = min(tol, TOL)
        run_continuation(workspace.solver, workspace.split(alphas[0] * direction)[0])
    else:
        run_continuation(workspace.solver, alphas[0] * direction)
    for stride in (_choose_stride(workspace, depth, tol), 1):
        knots = np.union1d(np.arange(0, len(alphas), stride), len(alphas) - 1)
        loss, error, converged = workspace.evaluate_path(direction, alphas[knots], tol).T
        if stride > 1 and converged.all() and np.isfinite(loss).all():
            loss, error = make_interp_spline(depth[knots], np.c_[loss, error], check_finite=False)(depth).T
            return loss, error, np.ones(len(alphas), bool)
        if stride == 1:
            break
    return loss, error, converged > 0


def solve_on_all_rows(
    workspace: Workspace, alphas: Floats, direction: Hyperparam, tol: float
) -> Iterator[Solutions]:
    """On all rows, at each α times `direction`, in batches."""
    solver = workspace.create_refit_solver()
    if not isinstance(workspace, VariedWorkspace):
        run_continuation(solver, alphas[0] * direction)
        return solver.iterate_solutions(direction, alphas, tol)
    gamma = workspace.gamma
    assert gamma is not None
    fit, run = create_variant_solver(solver), partial(solver.solve, accuracy=Accuracy(min(tol, TOL)))
    hps = [workspace.split(alpha * direction)[0] for alpha in alphas.tolist()]
    run_continuation(solver, hps[0])
    return (Solutions.from_results([create_variant_result(fit, hp, gamma, tol, run)]) for hp in hps)
