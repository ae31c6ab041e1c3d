"""The weight and the level of a block ridge's penalties, for many targets at once.

A target cannot afford its own factors, so each fold takes its effects from the likelihood of its training rows, and
the folds' losses are compared at a few levels in place of the scans of `many.py`. Tables have one row for each target.
"""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._criteria.weights import FoldWeights
from .._kernels.jit import Floats, Ints
from .._solver import BlockLane
from .evidence import compute_log_likelihood_ratio, compute_shrinkage_weight

_GRID = (
    0.5  # In log α, for one α. A parabola through the best three is then within about 1e-4 of the least loss.
)
_BEYOND = 1e4  # The grid passes the eigenvalues by this factor.
_STEP = 1.0  # Of the level, in log α.
_GAIN = 1e-3  # The share of the loss that such a step must gain.
TOL = 1e-2  # The error of the folds' predictions, as a share of the noise.


class BlockFold(NamedTuple):
    lane: BlockLane
    rows: Ints  # It validates on these,
    shares: Floats  # with these weights.


class Trial(NamedTuple):
    """An evaluation of some targets, at `log α = level + weight·effects`."""

    targets: Ints
    level: Floats
    weight: Floats
    fold_values: Floats  # (target, fold)


class BlockSearch:
    """`best` has every target, and `trials` is the history. `chosen` says which of those is each target's best."""

    def __init__(self, folds: Sequence[BlockFold], pooled: FoldWeights, y: Floats) -> None:
        self.folds, self.pooled = folds, pooled
        self.z = [fold.lane.rotated(y) for fold in folds]
        self._rest = [y[:, fold.rows] - fold.lane.level(y) for fold in folds]
        #: Each fold's predictions at the best, without its level.
        self.predictions: list[Floats] = []
        self.best = self._single()
        self.trials, self.chosen = [self.best], np.zeros(len(y), np.int64)
        #: Of each fold, and their mean, for each block.
        self.own_effects = np.zeros((len(folds), len(y), len(folds[0].lane.seen)))
        self.effects = self.own_effects[0].copy()

    def _losses(self, predictions: Sequence[Floats], targets: Any = slice(None)) -> Floats:
        sides = zip(self.folds, self._rest, predictions, strict=True)
        return np.column_stack([np.square(rest[targets] - eta) @ fold.shares for fold, rest, eta in sides])

    def _single(self) -> Trial:
        """One α, in closed form."""
        lanes = [(fold.lane, fold.lane.for_single(z)) for fold, z in zip(self.folds, self.z, strict=True)]
        spectrum = np.concatenate([lane.spectrum for lane, _ in lanes])
        top = spectrum.max(initial=0.0) or 1.0
        grid = np.arange(
            math.log(top * _BEYOND), math.log(spectrum.min(initial=top) / _BEYOND + 1e-13 * top), -_GRID
        )

        def at(alpha: Any) -> list[Floats]:
            return [lane.predict_single(z, alpha) for lane, z in lanes]

        curves = np.array([self._losses(at(alpha)) @ self.pooled.shares for alpha in np.exp(grid)])
        least, targets = curves.argmin(axis=0), np.arange(curves.shape[1])
        above, here, below = (curves[np.clip(least + k, 0, len(grid) - 1), targets] for k in (-1, 0, 1))
        bend, inside = above + below - 2 * here, (least > 0) & (least < len(grid) - 1)
        level = grid[least] + np.divide(
            _GRID * (below - above), 2 * bend, out=0 * bend, where=inside & (bend > 0)
        )
        self.predictions = at(np.exp(level)[:, None])
        return Trial(targets, level, np.zeros(len(level)), self._losses(self.predictions))

    def alphas(self, k: int | None = None, trial: Trial | None = None) -> Floats:
        """Of the blocks in fold k or on all rows, at a trial or at the best."""
        targets, level, weight, _ = trial or self.best
        effects = self.effects if k is None else self.own_effects[k]
        return np.exp(level[:, None] + weight[:, None] * effects[targets])

    def _try(self, targets: Ints, level: Floats, weight: Floats) -> tuple[Floats, list[Floats]]:
        trial, predictions = Trial(targets, level, weight, np.empty(0)), []
        for k, (fold, z) in enumerate(zip(self.folds, self.z, strict=True)):
            alphas = self.alphas(k, trial)
            predictions.append(fold.lane.predict(fold.lane.solve(z[targets], alphas, TOL), alphas))
        self.trials.append(trial._replace(fold_values=self._losses(predictions, targets)))
        return self.trials[-1].fold_values @ self.pooled.shares, predictions

    def _estimate(self) -> None:
        seen = np.array([fold.lane.seen for fold in self.folds])[:, None]
        for out, fold, z in zip(self.own_effects, self.folds, self.z, strict=True):
            if fold.lane.seen.any():
                out[:] = fold.lane.seen * (np.log(fold.lane.likeliest(z)) - self.best.level[:, None])
        self.effects = self.own_effects.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)

    def run(self, n_rows: float, n_iter: int, deadline: float) -> Any:
        """Let the effects earn a weight, and return each target's status.

        Rows that resemble their neighbours make the likelihood too bold, so its level is raised while that gains.
        """
        single, value = self.best, self.best.fold_values @ self.pooled.shares
        least, rise, targets = np.full(len(value), np.inf), np.zeros(len(value)), single.targets[value > 0]
        for step in range(n_iter - 2):
            if not len(targets) or time.monotonic() > deadline:
                break
            if not step:
                self._estimate()
            found = self._try(targets, single.level[targets] + step * _STEP, np.ones(len(targets)))[0]
            gained = found < (1 - _GAIN) * least[targets]
            targets = targets[gained]
            least[targets], rise[targets] = found[gained], step * _STEP
        spent = "max_time" if time.monotonic() > deadline else "max_iter"
        statuses = np.where(np.isin(single.targets, targets), spent, "stalled")
        weight = compute_shrinkage_weight(
            compute_log_likelihood_ratio(n_rows, least, value), self.effects.shape[1] - 1
        )
        targets = np.flatnonzero(weight)
        found, predictions = self._try(targets, (single.level + weight * rise)[targets], weight[targets])
        better, self.best = found < value[targets], Trial._make(part.copy() for part in single)
        self.chosen[targets[better]] = len(self.trials) - 1
        for kept, new in zip((*self.best, *self.predictions), (*self.trials[-1], *predictions), strict=True):
            kept[targets[better]] = new[better]
        return statuses
