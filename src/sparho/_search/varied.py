"""The search of a variant's α and γ, after that of the plain penalty has shown where its path lies.

The loss jumps where a relaxed fit's support changes, or a concave penalty's solution moves to another minimum, and
cubics do not hold there. So each ray of one γ is searched on its values. HOAG then moves both from the best.
"""

import math
from dataclasses import replace

import numpy as np

from .._criteria import VariedWorkspace
from .._penalties import Hyperparam
from .scan import GAIN, STEP, TIE
from .search import Search
from .values import Curve

#: A looser solve leaves features in or out of the support, at each of which the loss jumps.
TOL = 1e-5
_GAIN = 4e-3  # The share of the loss that a gap must be able to hide.
_VISITS = 45  # On a ray, after which no gap is halved. A variant without rays gets twice as many.
_BLENDS = [0.0, 0.35, 0.7]  # The rays of a relaxed fit under a score, which is not convex in γ.
_RISE = 0.1  # A smaller share of the loss may be one jump.
_STEPS = 6  # Of HOAG, each of which may need a new path.


def _trace_ray(curve: Curve, top: float, plain: float) -> None:
    """From the empty model to just under the plain penalty's best α, at t = 0, or on while the loss falls.

    A variant shrinks less, so its best α is seldom lower, and its solves there are the dearest. So the walk ends
    sooner if it has beaten the `plain` loss, and has risen since by more than noise.
    """
    search, upper = curve.search, np.linspace(top, 0, min(math.ceil(top / STEP), _VISITS // 2) + 1)
    for t in [*upper.tolist(), *(-STEP / 2 * np.arange(1, _VISITS // 3)).tolist()]:
        previous_best = curve.values.get(curve.best, math.inf)
        sound = curve.evaluate_at(t)
        best, workspace = curve.values.get(curve.best, math.inf), search.workspace
        # A coefficient that diverges lowers the loss at every step, by less and less.
        has_gained = best < previous_best - GAIN * abs(best - search.floor)
        if t < 0 and not (sound and has_gained and not workspace.is_interpolating()):
            return
        if (
            sound
            and best < plain
            and curve.values[t] > best + max(_RISE * (best - search.floor), 2 * search.spread)
        ):
            return


def _search_rays(search: Search, workspace: VariedWorkspace, alpha: float, plain: float) -> str:
    """From the best `alpha` of the penalty without its variant, where that has the loss `plain`."""
    variant, top, scored = (
        workspace.variant,
        search.compute_log_alpha_max(alpha),
        workspace.fold_losses is not None,
    )
    directions: list[Hyperparam] = [1.0]
    if workspace.paired:  # This is cheap, and the answer if time runs out.
        Curve(search, np.array([alpha, 0.0]), "variant").evaluate_at(0.0)
        if search.is_ridge(workspace.direction):
            return "stalled"
        shares = [*map(variant.convert_gamma_to_share, variant.rays)] or _BLENDS * scored
        directions = [np.array([share, 1 - share]) for share in shares] or directions
    curves = [
        Curve(search, alpha * direction, "variant", TIE if scored else _GAIN) for direction in directions
    ]
    if top == -math.inf:
        curves[0].evaluate_at(0.0)
        return "empty"
    for curve in curves:
        _trace_ray(curve, max(top, 0.0), -math.inf if scored else plain)
    for curve in sorted(curves, key=lambda curve: curve.values.get(curve.best, math.inf)):
        curve.refine(_VISITS * (1 if len(curves) > 1 else 2))
    return "stalled" if search.best.support else "empty"


def _refine_by_hoag(search: Search) -> str:
    """A few steps from the best. They only add to what the rays have found, so however they end, that stands."""
    best, options = search.best, search.options
    search.options = replace(options, n_iter=min(options.n_iter, len(search.history) + _STEPS), min_gain=GAIN)
    search.run(lambda: search.descend(best.hyperparam, start_phase="variant"))
    search.options = options
    return "max_time" if search.status == "max_time" else "stalled"


def tune_variant(first: Search, hp: Hyperparam, alpha: float) -> Search:
    """A new search on the workspace of the `first`, whose best hyperparameter `hp` has the level `alpha`."""
    variant = first.workspace.form.layout.variant
    assert variant is not None
    first.workspace.restore_checkpoint()
    workspace = VariedWorkspace(first.workspace, hp / alpha, variant.gamma)
    workspace.fold_losses = first.workspace.fold_losses

    def stage(search: Search) -> str:
        search.tol = first.tol if first.status == "max_time" else min(first.tol, TOL)
        status = _search_rays(search, workspace, alpha, first.best.objective)
        sloped = variant.rays and workspace.fold_losses is None and np.all(search.best.hyperparam)
        return _refine_by_hoag(search) if status == "stalled" and sloped else status

    return first.run_next_stage(workspace, stage)
