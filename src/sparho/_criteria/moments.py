"""Cross-validation of least squares on second moments, which does not read X again while they are precise."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .._kernels.jit import Floats
from .._penalties import Hyperparam
from .._problem import Form, Problem
from .._solver import (
    Accuracy,
    CompiledMomentSolver,
    LaneSolver,
    PathValues,
    create_moment_solver,
    path_is_dear,
)
from .._threads import Threads
from .folds import Fold
from .weights import FoldWeights
from .workspace import Evaluation, Workspace

_EPSILON = float(np.finfo(float).eps)
_PRECISE = 1e-4  # The share of a value that rounding may be.


class MomentWorkspace(Workspace):
    """Takes ownership of AᵀWA, for A = [X - shift, 1, y - centre], on each fold's rows and on all rows.

    A loss from moments is a sum of terms that cancel, and large coefficients on near-copies leave it few digits.
    From then on the workspace that `select_rows` opens takes over. Without one, such values count as not converged.
    """

    def __init__(
        self,
        form: Form,
        train: Floats,
        validation: Floats,
        total: Floats,
        n_rows: float,
        threads: Threads,
        on_rows: Callable[[], Workspace] | None = None,
    ) -> None:
        self._moments = create_moment_solver(form, train, int(n_rows), threads)
        super().__init__(form, self._moments, n_rows)
        width, n_outputs = len(form.spread), len(form.centre)
        self.dear = path_is_dear(width, width - 1, n_outputs)
        self.folds = FoldWeights.of(validation[:, width - 1, width - 1], total[width - 1, width - 1])
        validation /= n_outputs * validation[:, width - 1, width - 1, None, None]
        self.validation, self._total = validation, total
        self._sizes = np.sqrt(np.abs(validation.diagonal(axis1=1, axis2=2)))[:, :, None]
        self._on_rows = on_rows
        self._successor: Workspace | None = None
        # The residuals are A times these rows.
        self._contrast = np.zeros((len(train), n_outputs, width + n_outputs))
        self._contrast[:, :, width:] = -np.eye(n_outputs)
        if isinstance(self._moments, CompiledMomentSolver):
            self._max_rounding = self._moments.set_validation(validation, self.folds.shares)
            self.is_compiled = True

    def _evaluate_compiled(
        self, direction: Hyperparam, alphas: Floats, accuracy: Accuracy, differentiate: bool
    ) -> PathValues | None:
        self._max_rounding[:] = 0.0
        path = super()._evaluate_compiled(direction, alphas, accuracy, differentiate)
        assert path is not None
        min_value = min((path.values @ self.folds.shares).tolist())
        return path if self._is_precise(min_value, _EPSILON * self._max_rounding) else None

    def _is_precise(self, value: float, rounding: Floats) -> bool:
        error = float(self.folds.shares @ rounding) - _PRECISE * value
        return not (error > 0 and error > self.resolution)

    def _evaluate(self, hp: Hyperparam, accuracy: Accuracy, differentiate: bool) -> Evaluation:
        if self._successor is not None:
            self._successor.halt, self._successor.give_up_above = self.halt, self.give_up_above
            return self._successor._evaluate(hp, accuracy, differentiate)
        solver = self._moments
        converged, (values, slope) = (
            solver.solve(hp, accuracy, self.halt),
            self._evaluate_moments(self.variables),
        )
        value, error = self.folds.compute_mean_and_standard_error(values)
        if not self._is_precise(value, self._rounding()):
            if self._on_rows is not None:
                self._successor, self.is_compiled = self._on_rows(), False
                self._successor.solver.place(self.variables)
                self.solver, self._other_work = self._successor.solver, self._other_work + solver.work
                self.set_penalty_factors(self.factors)
                return self._evaluate(hp, accuracy, differentiate)
            converged = False
        hypergrad = solver.pull_back(hp, slope) if differentiate else np.nan
        return Evaluation(value, error, hypergrad, values, solver.support, converged)

    def _evaluate_moments(self, variables: Floats) -> tuple[Floats, Floats]:
        contrast, width = self._contrast, len(self.form.spread)
        contrast[:, :, :width] = variables.reshape(len(contrast), -1, width)
        product = contrast @ self.validation
        slope = product[:, :, :width] * (2 * self.folds.shares[:, None, None])
        return np.maximum((product * contrast).sum(axis=(1, 2)), 0), slope.reshape(variables.shape)

    def _rounding(self) -> Floats:
        """Of the last values."""
        return _EPSILON * np.square(np.abs(self._contrast) @ self._sizes).sum(axis=(1, 2))

    @property
    def current(self) -> Workspace:
        return self._successor or self

    def validate(self, fitted: Floats) -> tuple[Floats, Floats]:
        """No other workspace takes over here, so a value is the most that rounding allows."""
        values, slope = self._evaluate_moments(fitted)
        return values + self._rounding(), slope

    def estimate_remaining_signal(self) -> float:
        share = self.solver.spare_share()
        return -self.n_rows * math.log1p(-share) if share < 1 else math.inf

    def _create_refit_solver(self) -> LaneSolver:
        if self._successor is not None:
            return self._successor._create_refit_solver()
        return create_moment_solver(
            self.form, self._total[None].copy(), int(self.n_rows), self.solver.threads
        )


def compute_fold_moments(problem: Problem, folds: Sequence[Fold]) -> tuple[Floats, Floats, Floats]:
    """(train, validation, total). X is read once if the validation sets partition the rows."""
    n, weights = problem.n_samples, problem.weights
    weights = weights / weights.max()
    width = problem.n_features + 1 + len(problem.y)
    train, validation = np.empty((len(folds), width, width)), np.empty((len(folds), width, width))
    for k, (_, rows) in enumerate(folds):
        validation[k] = problem.matrix.compute_augmented_gram(rows, weights, problem.y)
    visits = np.bincount(np.concatenate([rows for _, rows in folds]), minlength=n)
    if visits.max() == 1:
        total = validation.sum(axis=0)
        if not visits.all():
            total += problem.matrix.compute_augmented_gram(np.flatnonzero(visits == 0), weights, problem.y)
    else:
        total = problem.matrix.compute_augmented_gram(np.arange(n), weights, problem.y)
    for k, fold in enumerate(folds):
        if len(fold[0]) + len(fold[1]) == n and np.bincount(np.concatenate(fold), minlength=n).all():
            np.subtract(total, validation[k], out=train[k])
        else:
            train[k] = problem.matrix.compute_augmented_gram(fold[0], weights, problem.y)
    return train, validation, total
