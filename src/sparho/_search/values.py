"""The search on the values of a score that has no slope, such as accuracy or AUC.

A search on the model's own loss has found where the path begins and ends, and a direction if there are several
penalties. This walks that path in even steps. It then halves each gap that could hide a better value, judging by how
far the samples nearby stray from the line between their neighbours.
"""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d

from .._criteria import FoldLosses
from .._kernels.jit import Floats
from .rule import Vector
from .scan import STEP, TIE
from .search import Search, scale_hyperparam

_WALK = 40  # The most even steps.
_MOST = 160  # Evaluations after which no gap is halved.
_FINEST = 0.02  # In log α.
_BEYOND = 2 * STEP  # The walk goes this far past its best value.
_DEPTH = 9.5  # Of a cheap path whose end is not known, which is about that of glmnet's grid.
_REACH = 1.5  # Times the straying nearby.


class Curve:
    """The values along ``hp·e^t``. A gap is halved if it could hide a `gain` of that share of the search's best."""

    def __init__(self, search: Search, hp: Vector, phase: str, gain: float = TIE) -> None:
        self.search, self.hp = search, hp
        self.phase, self.gain = phase, gain
        self.values: dict[float, float] = {}  # By t.
        self.best, self.visits = 0.0, 0

    def evaluate_at(self, t: float) -> bool:
        """Returns whether the value is sound. Of equal values, that at the larger α is kept."""
        search, hp = self.search, scale_hyperparam(self.hp, t)
        value = search.evaluate(hp, search.tol, differentiate=False)[0]
        sound = search.record(self.phase, contend=False).converged and math.isfinite(value)
        if sound:
            self.values[t], best = value, search.best
            if (value, -t) < (self.values.get(self.best, math.inf), -self.best):
                self.best = t
            known = best.converged and math.isfinite(best.value)
            if not known or (value, -np.sum(hp)) < (best.objective, -np.sum(best.hyperparam)):
                search.choose()
        self.visits += 1
        return sound

    def trace_path(self, low: float, top: float) -> str:
        """In even steps, to `low` and past the best. It starts at 0, which is the answer if time runs out."""
        self.evaluate_at(0.0)
        if top == -math.inf:
            return "empty"
        step = max(STEP / 2, (top - low) / _WALK)
        for t in [*np.arange(step, top, step).tolist(), *[top] * (top > 0)]:
            self.evaluate_at(t)
        t = 0.0
        while (t > low or t > self.best - _BEYOND) and self.visits < 2 * _WALK:
            if not self.evaluate_at(t := t - step) or self.search.workspace.is_interpolating():
                break
        return "stalled"

    def refine(self, most: int = _MOST) -> str:
        """Halve gaps, until none is hopeful or there have been so many visits."""
        tried: set[float] = set()
        while gaps := [t for t in self._find_promising_gaps() if t not in tried][
            : max(most - self.visits, 0)
        ]:
            tried.update(gaps)
            for t in sorted(gaps, reverse=True):
                self.evaluate_at(t)
        return "stalled"

    def _find_promising_gaps(self) -> list[float]:
        """The middles of the gaps to halve, the most promising first."""
        if len(self.values) < 3:
            return []
        t, value = np.array(sorted(self.values.items())).T
        width, jump, least = np.diff(t), np.abs(np.diff(value)), self.search.best.objective
        line = value[:-2] + (value[2:] - value[:-2]) * width[:-1] / (width[:-1] + width[1:])
        stray: Floats = maximum_filter1d(np.pad(np.abs(value[1:-1] - line), 1), 3)
        # A score that counts rows is level for a stretch, and can leave that level for a moment.
        quantum = jump[jump > 0].min(initial=math.inf) if jump.any() and not jump.all() else 0.0
        reach = _REACH * np.maximum(np.maximum(stray[:-1], stray[1:]), quantum)
        behind = np.minimum(value[:-1], value[1:]) - least
        floor = self.search.floor if self.search.workspace.fold_losses is None else 0.0
        hopeful = (width > 2 * _FINEST) & (reach - behind > self.gain * abs(least - floor))
        order = np.argsort(-((reach - behind) * width)[hopeful], kind="stable")
        return (t[:-1] + width / 2)[hopeful][order].tolist()


def tune_on_values(first: Search, losses: FoldLosses) -> Search:
    """A new search on the workspace of the `first`, which from now on reports these `losses`."""
    hp, workspace = first.best.hyperparam, first.workspace
    top, low = first.compute_log_alpha_max(hp), 0.0
    if not np.ndim(hp) and workspace.factors is None:
        sound = [record for record in first.history if record.phase != "many" and not record.abandoned]
        low = min((math.log(record.hyperparam / hp) for record in sound), default=0.0)
    elif not workspace.dear:  # Its records lie on other rays.
        low = min(top - _DEPTH, -_DEPTH / 2)
    workspace.restore_checkpoint()
    workspace.fold_losses = losses

    def stage(search: Search) -> str:
        curve = Curve(search, hp, "score")
        return "empty" if curve.trace_path(low, top) == "empty" else curve.refine()

    return first.run_next_stage(workspace, stage)
