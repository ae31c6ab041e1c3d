"""What an average with a tuned ratio spans: from the Lasso to ridge, and how far the columns are standardised.

Each is one ray of penalties at its best α. An average needs no minimum in the plane of both strengths, so this takes
the place of that search.
"""

import math
from collections.abc import Iterator

import numpy as np

from .._criteria import Factors
from .._kernels.jit import Floats
from .members import Member, minimize_along_ray
from .search import Search

LASSO = np.array([1.0, 0.0])
#: The l2 of the middle ray, for an l1 of 1 and coefficients that alone would explain y. Real ones are a few times
#: smaller, so both parts pull about as hard. It is glmnet's ratio 0.1.
_MIDDLE = 10.0
#: In the spread of the columns' log scales. Scales that differ by far more are units, and say nothing of effects.
_INFORMATIVE = 1.0
_THINNER = (
    3.0  # A ridge shares the same fit among more features, whose coefficients are this many times smaller.
)
_LEAST_PRIOR = 0.1  # With less, a ray would hardly reach the least weight of a member.
_SAME = 0.05  # With a smaller spread, rescaling gives the middle ray again.


def _compute_log_scales(search: Search) -> tuple[Floats, Floats, float]:
    """Of each unit's columns, in each fold and on all rows, about their mean; and the spread of those."""
    workspace = search.workspace
    layout, whole = workspace.form.layout, workspace.form.spread[:-1]
    used = (whole > 0) & (layout.stretch[:-1] > 0) & (layout.l2_weight[layout.block_of[: len(whole)]] > 0)
    own = np.sqrt(workspace.solver.variances()[:, :-1])
    scales = np.vstack([np.where(own > 1e-6 * whole, own, whole), whole])
    logs = np.log(scales, out=np.zeros(scales.shape), where=used)
    logs -= used * logs.sum(axis=1, keepdims=True) / max(int(used.sum()), 1)
    counts = np.maximum(np.bincount(layout.feature_unit, used), 1)
    logs = np.array([np.bincount(layout.feature_unit, row) / counts for row in logs])
    spread = math.sqrt(np.average(logs[-1] ** 2, weights=np.bincount(layout.feature_unit, used) + 1e-300))
    return logs[:-1], logs[-1], spread


def _search_rescaled_rays(search: Search, middle: Member) -> Iterator[Member]:
    """The `middle` ray on columns that are half standardised, and if that gains, scaled the other way altogether."""
    workspace, (lanes, whole, spread) = search.workspace, _compute_log_scales(search)
    own, top = float(workspace.form.standardize), search.compute_log_alpha_max(middle.hp)
    for power in (0.5, 1 - own) if spread > _SAME else ():
        if (prior := math.exp(-(((1 - power) * spread / _INFORMATIVE) ** 2) / 2)) < _LEAST_PRIOR:
            continue
        workspace.set_penalty_factors(
            Factors(np.exp((power - own) * lanes), np.exp((power - own) * whole), 2)
        )
        if member := minimize_along_ray(
            search, middle.hp * math.exp(search.compute_log_alpha_max(middle.hp) - top), "average"
        ):
            yield member._replace(prior=prior, standardize=power)
            if member.value > middle.value and own:
                return


def add_ensemble_members(search: Search, members: list[Member]) -> str:
    """A stage after a search of the `LASSO`. It adds that and the other rays to `members`, and returns the status."""
    workspace, first, lasso = search.workspace, search.best, Member.from_best_record(search)
    members.append(lasso)
    if search.compute_log_alpha_max(LASSO) == -math.inf or first.value - search.floor <= workspace.resolution:
        return search.status
    workspace.restore_checkpoint()
    # The scan's τ has proved fine enough to compare values.
    search.tol = max(
        record.tol for record in search.history if record.tol == search.tol or not record.abandoned
    )
    full = workspace.compute_coefficient_scale()
    size, ray = workspace.compute_typical_coefficient() or full / _MIDDLE, np.array([1.0, _MIDDLE / full])
    # The pull l1 + l2·β on a typical coefficient changes little from one ray's minimum to the next.
    start = ray * np.sum(lasso.hp) / (ray @ (1, size))
    if middle := minimize_along_ray(search, start, "scan", beat=search.best.objective):
        members.append(middle)
        start, size = np.asarray(middle.hp), workspace.compute_typical_coefficient() or size
        try:
            members.extend(_search_rescaled_rays(search, middle))
        finally:
            workspace.restore()
    start = np.array([0.0, start @ (_THINNER / size, 1)])
    if ridge := minimize_along_ray(search, start, "scan", beat=search.best.objective):
        members.append(ridge)
    return search.status if search.best is first else "stalled"
