"""The best validation loss on a deep grid. Only solves that a duality gap certifies count."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import sparho

from .case import Case

TOL = 1e-7
_SECONDS = 1.0  # For one point, for each 10⁵ entries of X. A point that takes longer is not certified.
#: On an X with more entries than this, the gap is looser, a point gets at most these seconds, and a walk ends
#: once the loss is this many times its best.
_HUGE, _HUGE_TOL, _HUGE_SECONDS, _HUGE_RISE = 5e5, 1e-4, 30.0, 1.15
_STEP = 0.25  # In log α. It is four times that where the loss stands still.
_MIXTURES = 16
_RAYS = 8  # Between the Lasso and ridge regression, for a tuned ratio.


class Best(NamedTuple):
    """The point with the least loss plus prior. `uncertified` is the share of the grid's points that were left out."""

    loss: float
    hp: Any
    empty: float  # The loss with no penalised feature.
    uncertified: float


class Oracle:
    """Exact losses for one case, each solved from the last."""

    def __init__(self, case: Case, settled: float | None) -> None:
        self.problem, self.ratio = case.problem(settled), case.l1_ratio
        self.criterion = sparho.CrossVal(case.folds())
        self.points: list[tuple[float, Any]] = []
        self.huge = self.problem.matrix.size > _HUGE
        self._restart()
        self._prior_weight = 0.25 / self.workspace.n_rows if case.has_prior else 0.0
        if case.has_prior:
            lasso = replace(self.problem, penalty=replace(self.problem.penalty, rho=1.0))
            self._lasso_alpha_max = self.criterion.open(lasso).alpha_max()
            self._coefficient_scale = self.workspace.compute_coefficient_scale()

    def compute_prior(self, hp: Any) -> float:
        """The term that the manual's formula adds to the loss for classes and survival."""
        if not self._prior_weight:
            return 0.0
        l1, l2, _ = self.problem.penalty.compute_strengths(hp)
        strength = np.mean(l1 + l2 * self._coefficient_scale)
        return self._prior_weight * math.log(max(self._lasso_alpha_max / strength, 1.0))

    def _restart(self) -> None:
        self.workspace = self.criterion.open(self.problem)
        self.workspace.alpha_max(np.ones(2) if self.ratio is None else 1.0)

    def loss(self, hp: Any) -> float:
        """NaN if the solves are not certified."""
        deadline = time.process_time() + min(_SECONDS * (1 + self.problem.matrix.size / 1e5), _HUGE_SECONDS)
        self.workspace.halt = lambda: time.process_time() > deadline
        evaluation = self.workspace.evaluate(hp, _HUGE_TOL if self.huge else TOL, differentiate=False)
        self._fold_losses = (
            evaluation.fold_values if evaluation.converged else evaluation.fold_values * math.nan
        )
        self.points.append((evaluation.value if evaluation.converged else math.nan, hp))
        return self.points[-1][0]

    def approach(self, hp: Any) -> float:
        """The loss at `hp`, reached from the empty model in easy steps."""
        self._restart()
        top = self.workspace.alpha_max(hp / np.max(hp)) / np.max(hp)
        for t in np.arange(math.log(max(top, 1)), 0, -2.0):
            self.workspace.evaluate(hp * math.exp(t), 1e-3, differentiate=False)
        return self.loss(hp)

    def tied_losses(self, hp: Any) -> tuple[float, float]:
        """The least and greatest validation loss found among solutions that are equally good.

        They differ where columns are copies on a fold's training rows but not on its others. Tilting the
        penalties by a hair breaks such ties, each way in turn. Mixtures of those solutions are solutions too,
        and can predict better than any of them.
        """
        common = np.shape(hp) == ((2,) if self.ratio is None else ())
        hp = np.asarray(hp)[..., None] if common else hp
        # Continuous tilts order every pair of columns, which random signs leave tied with a probability of 1/16.
        tilts = np.random.default_rng(0).uniform(-1e-4, 1e-4, (4, self.problem.form.layout.n_units))
        corners, losses = [], []
        for tilt in (*tilts, *-tilts):
            self.approach(hp * (1 + tilt))
            corners.append(self.workspace.variables.copy())
            losses.append(self._fold_losses)
        for mixture in np.random.default_rng(0).dirichlet(np.full(len(corners), 0.5), _MIXTURES):
            self.workspace.solver.place(np.tensordot(mixture, corners, 1))
            self.loss(hp * np.ones(len(tilts[0])))
            losses.append(self._fold_losses)
        shares = self.workspace.folds.shares
        return shares @ np.fmin.reduce(losses), shares @ np.fmax.reduce(losses)

    def _sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """For each penalised column, the l1 and the l2 at which it would alone be halved or so."""
        problem = self.problem
        X = sparse.csc_array(problem.design)
        variance = np.maximum((X * X).mean(axis=0) - problem.fit_intercept * X.mean(axis=0) ** 2, 0)
        variance = 1.0 * (variance > 0) if problem.standardize else variance
        factors = np.ones(len(variance)) if problem.penalty.factors is None else problem.penalty.factors
        used = (variance > 0) & (factors > 0) & (factors < np.inf)
        noise = math.sqrt(self.workspace.solver.null.max())
        return noise * np.sqrt(variance[used]) / factors[used], variance[used] / factors[used]

    def _walk(self, direction: Any, step: float) -> list[tuple[float, float]]:
        """(loss plus prior, log α) from the empty model down to where no column can feel the penalty."""
        self._restart()
        (l1, l2), (l1_sizes, l2_sizes) = self.problem.penalty.compute_strengths(direction)[:2], self._sizes()
        bottom = 1 / max(l1 / (1e-10 * l1_sizes.min()), l2 / (1e-13 * l2_sizes.min()))
        t, curve, failures = math.log(self.workspace.alpha_max(direction)), [], 0
        solver, previous_loss = self.workspace.solver, math.nan
        while t > math.log(bottom) and failures < 3:
            loss = self.loss(direction * math.exp(t))
            failures = failures + 1 if math.isnan(loss) else 0
            still = abs(loss / previous_loss - 1) < 1e-4
            if not failures:
                previous_loss = loss
                curve.append((loss + self.compute_prior(direction * math.exp(t)), t))
                # The training rows are interpolated, or are nearly so and the validation rows are lost.
                training, lost = solver.losses.max(), loss > 3 * min(curve)[0]
                if training < max((1e-3 if lost else 1e-7) * loss, 1e-13 * solver.null.max()):
                    break
                if self.huge and loss > _HUGE_RISE * min(curve)[0]:
                    break
            t -= 4 * step if still else step
        return curve

    def _zoom(self, direction: Any, curve: list[tuple[float, float]], step: float) -> None:
        """Five times the density around the three lowest dips."""
        losses = [math.inf, *(loss for loss, _ in curve), math.inf]
        dips = [point for i, point in enumerate(curve) if losses[i] > point[0] <= losses[i + 2]]
        for loss, t in sorted(dips)[:3]:
            if loss < 1.03 * min(curve)[0]:
                self.approach(direction * math.exp(t + step))
                for shift in np.linspace(step, -step, 11)[1:-1]:
                    self.loss(direction * math.exp(t + shift))

    def _lowest(self) -> tuple[float, Any]:
        """The least loss plus prior, and its hyperparameter."""
        points = [(loss + self.compute_prior(hp), hp) for loss, hp in self.points if not math.isnan(loss)]
        return min(points, key=lambda point: point[0])

    def _plane(self) -> None:
        l1_sizes, l2_sizes = self._sizes()
        ratios = l2_sizes / l1_sizes
        slopes = np.geomspace(0.3 * ratios.min(), 3e3 * ratios.max(), _RAYS)
        for direction in np.array([(1.0, 0.0), (0.0, 1.0), *((1.0, slope) for slope in slopes)]):
            step = _STEP * (2 if direction.all() else 1)
            curve = self._walk(direction, step)
            if curve and min(curve)[0] < 1.03 * self._lowest()[0]:
                self._zoom(direction, curve, step)
        for width in (0.5, 0.15):
            self.approach(centre := self._lowest()[1])
            for shift in width * (np.indices((5, 5)).reshape(2, -1).T - 2) if centre.all() else ():
                self.loss(centre * np.exp(shift))

    def best(self) -> Best:
        """Search the grid."""
        if not self.workspace.alpha_max(np.ones(2) if self.ratio is None else 1.0):
            self.loss(np.ones(2) if self.ratio is None else 1.0)
        elif self.ratio is None:
            self._plane()
        else:
            self._zoom(1.0, self._walk(1.0, _STEP), _STEP)
        losses = np.array([loss for loss, _ in self.points])
        if np.isnan(losses).all():
            return Best(math.nan, 1.0, math.nan, 1.0)
        objective, hp = self._lowest()
        return Best(
            objective - self.compute_prior(hp), hp, losses[~np.isnan(losses)][0], np.isnan(losses).mean()
        )
