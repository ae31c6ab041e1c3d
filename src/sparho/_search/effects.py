"""The effects u on log α that one set of folds calls for, from the best single α.

They minimise ``(n/2)·log(CV) + (λ/2)·‖u‖²``. HOAG judges steps by shares of a positive value, so it is given
``CV·exp(λ·‖u‖²/n)``, which has the same minimum. n counts all rows, since the mean of several searches is used.
"""

import math
from dataclasses import replace

import numpy as np

from .._kernels.jit import Floats
from .._penalties import Hyperparam
from .._solver import Scores, run_continuation
from .alpha_by import AlphaMap
from .descent import Iteration, run_hoag
from .evidence import get_loss_offset
from .guess import from_scores
from .results import IterationRecord
from .rule import Point
from .scan import scan_near
from .search import Search

BEND = 3.0  # About what one active feature adds to the curvature of (n/2)·log(CV) in its own log α.
LATENT = 0.3  # The share of that curvature to expect from features that are not active yet.
GAIN = 0.05  # In (n/2)·log(CV), where chance gives 1: the least that a step should promise.
LEAST_GAIN = 2e-5  # GAIN as a share of the value, for many rows.
MOST_STEPS = 10
MOST_SHRINKAGE = 30.0


def compute_shrinkage(alpha_map: AlphaMap) -> float:
    """λ. It grows with the number of effects, and annotations, which add up, share the prior variance of log α."""
    count = alpha_map.n_free
    return min(1 + count / 10, MOST_SHRINKAGE) * (1 if alpha_map.is_blocks else count)


class Effects:
    """The only stage of ``search``. The best penalties so far are ``single·base·exp(t + z·u)``."""

    def __init__(self, search: Search, alpha_map: AlphaMap, single: Hyperparam, base: Floats) -> None:
        """`base` has a factor for each unit, which multiplies `single`."""
        self.search, self.map, self.single, self.floor = search, alpha_map, single, 0.0
        self.base = base
        self.t, self.u = 0.0, np.zeros(len(alpha_map.names))
        self._least, self._rate = math.inf, compute_shrinkage(alpha_map) / search.workspace.n_rows

    def _penalties(self, t: float, u: Floats) -> Floats:
        return self.map.penalties(self.single * math.exp(t), u) * self.base

    def _evaluate(self, t: float, u: Floats, tol: float) -> tuple[float, float, Floats]:
        """The objective, and its gradients in t and u."""
        hp = self._penalties(t, u)
        value, hypergrad = self.search.evaluate(hp, tol)
        d_common, d_u = self.map.pull_back(hp, hypergrad)
        value -= self.floor
        prior = math.exp(min(self._rate * float(u @ u), 100.0))
        self._last = t, u, value * prior
        return value * prior, float(np.sum(d_common)) * prior, (d_u + 2 * self._rate * value * u) * prior

    def _record(self, iteration: Iteration | None = None) -> IterationRecord:
        t, u, objective = self._last
        record = self.search.record("many", iteration, contend=False)
        if objective < self._least and not record.abandoned:
            self._least, self.t, self.u = objective, t, u
            self.search.choose()
        return record

    def _descend(self, t: float, u: Floats) -> None:
        """HOAG from ``(t, u)``, in variables in which the curvature is about the same."""
        search, z, tol = self.search, self.map.z, self.search.options.inner_tol
        n_rows, first = search.workspace.n_rows, self._evaluate(t, u, search.tol)
        self._record()
        active = search.workspace.compute_unit_scores().active
        weight = active + LATENT * max(active.sum(), 1) / len(active)
        bend, weight = BEND * weight.sum(), weight / weight.sum()
        # Effects are measured from that of the typical active feature, which frees them from t.
        typical = weight @ z
        scale = 1 / np.sqrt(np.maximum(weight @ (z * z) - typical**2, 0) + compute_shrinkage(self.map) / bend)

        def rescaled(value: float, d_t: float, d_u: Floats) -> tuple[float, Floats]:
            return value, np.append(d_t, scale * (d_u - d_t * typical))

        def objective(x: Floats, tau: float) -> tuple[float, Floats]:
            move = scale * x[1:]
            return rescaled(*self._evaluate(t + x[0] - typical @ move, u + move, search.tol * (tau / tol)))

        start = Point(np.zeros(len(u) + 1), *rescaled(*first), tol)
        options = replace(search.options, n_iter=MOST_STEPS, min_gain=max(2 * GAIN / n_rows, LEAST_GAIN))
        for it in run_hoag(objective, start, options, lipschitz=2 * bend / n_rows * first[0]):
            if it.evaluated:
                self._record(it)

    def _level(self, u: Floats, scores: Scores) -> float:
        """The best t for the effects u, from where the features that are active now keep their penalty."""
        search = self.search

        def curve(t: float) -> tuple[float, float]:
            value, slope, _ = self._evaluate(t, u, search.tol)
            lost = not self._record().converged and value > self._least
            return value + self.floor, math.nan if lost else slope

        top, start = search.compute_log_alpha_max(self._penalties(0.0, u)), math.inf
        if scores.active.any():
            start = -float(np.average(self.map.z @ u, weights=scores.active))
        return scan_near(curve, top, search.workspace, start, search.is_ridge(self.single))

    def run(self) -> str:
        """Try the guesses, and descend."""
        search, workspace = self.search, self.search.workspace
        if search.compute_log_alpha_max(start := self._penalties(0.0, self.u)) == -math.inf:
            return "empty"
        run_continuation(workspace.solver, start)
        search.evaluate(start, search.tol, differentiate=False)
        search.record("many")
        self.floor, scores = get_loss_offset(search), workspace.compute_unit_scores()
        self._least = search.best.value - self.floor
        if not workspace.resolution < self._least < math.inf:
            return "flat"
        guess = from_scores(self.map, scores)
        self._descend(self._level(guess, scores) if guess.any() else 0.0, guess)
        return "stalled"
