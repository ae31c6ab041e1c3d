"""Settings of the penalty that a stage has tried, and that an average may then draw on."""

import math
from typing import NamedTuple

import numpy as np

from .._criteria import Factors
from .._penalties import Hyperparam
from .._solver import Packed
from .scan import scan_near
from .search import Search, scale_hyperparam


class Member(NamedTuple):
    """The folds' solutions at `hp` times `factors`, and the objective of the search there."""

    hp: Hyperparam
    value: float
    solutions: Packed
    factors: Factors | None = None
    prior: float = 1.0
    standardize: float | None = None  # The power of the columns' scale, if it is not the problem's own.
    converged: bool = True
    alpha_prior: float = 0.0  # The part of `value` that is not validation loss.

    @classmethod
    def from_best_record(cls, search: Search) -> Member:
        workspace, best = search.workspace, search.best
        return cls(
            best.hyperparam,
            best.objective,
            Packed.of(workspace.kept),
            workspace.factors,
            converged=best.converged,
            alpha_prior=best.prior,
        )


def minimize_along_ray(
    search: Search, hp: Hyperparam, phase: str, *, beat: float = -math.inf
) -> Member | None:
    """The minimum along ``hp·e^t`` near t = 0, or None if no solve converged. Under `beat`, it becomes the best."""
    workspace = search.workspace
    lowest: Member | None = None

    def curve(t: float) -> tuple[float, float]:
        nonlocal lowest
        point = scale_hyperparam(hp, t)
        value, hypergrad = search.evaluate(point, search.tol)
        record = search.record(phase, contend=False)
        is_lower = value < (math.inf if lowest is None else lowest.value)
        if record.converged and is_lower:
            solutions = Packed.of(workspace.variables)
            lowest = Member(point, value, solutions, workspace.factors, alpha_prior=record.prior)
            if value < beat:
                search.choose()
        return value, float(np.sum(point * hypergrad)) if record.converged or is_lower else math.nan

    scan_near(curve, search.compute_log_alpha_max(hp), workspace, 0.0, search.is_ridge(hp))
    return lowest
