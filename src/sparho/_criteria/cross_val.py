"""Validation losses on held-out rows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._kernels.jit import Floats, Ints
from .._losses import LogisticLoss, Loss, SquaredLoss
from .._problem import Problem
from .._solver import CompiledRowSolver, Point, lane_sums, prefers_moments
from .._threads import SERIAL, Threads
from .base import BUILT_IN, Criterion, Functions, create_row_workspace
from .folds import Fold, check_folds, create_k_folds, read_folds
from .moments import MomentWorkspace, compute_fold_moments
from .survival import HeldOutLikelihood
from .weights import FoldWeights, compute_effective_sample_size
from .workspace import Workspace


def compute_fold_weights(problem: Problem, folds: Sequence[Ints]) -> Floats:
    """A row for each index array in `folds`: the sample weights times the number of times that it lists each row."""
    weights = np.empty((len(folds), problem.n_samples))
    for out, rows in zip(weights, folds, strict=True):
        np.multiply(np.bincount(rows, minlength=len(out)), problem.weights, out=out)
    return weights


def _compute_outlier_losses(loss: Loss, y: Floats, held_out: Floats, point: Point) -> Floats:
    """Each fold's loss on the validation rows whose residual is far beyond those of the others."""
    lanes, rows = np.nonzero(held_out)
    weights = held_out[lanes, rows]
    tails = loss.tails(y[:, rows] - point.eta[lanes, :, rows].T, weights)
    assert tails is not None
    losses = weights * (point.value[lanes, :, rows].T * (tails > 0)).sum(axis=0)
    return np.bincount(lanes, losses, len(held_out)).astype(np.float64)


def _get_compiled_solver(workspace: Workspace, functions: Functions) -> CompiledRowSolver | None:
    solver = workspace.solver
    return solver if functions == BUILT_IN and isinstance(solver, CompiledRowSolver) else None


def create_validation_workspace(
    problem: Problem,
    folds: Sequence[Fold],
    loss: Loss,
    functions: Functions,
    threads: Threads,
    seconds: float = math.inf,
) -> Workspace:
    """The weighted mean of `loss` over the validation rows of all the checked folds, for a search of `seconds`."""
    on_rows = partial(create_row_validation_workspace, problem, folds, loss, functions, threads)
    if not (functions == BUILT_IN and loss.quadratic and prefers_moments(problem, len(folds), seconds)):
        workspace = on_rows()
        workspace.solver.limit_setup_time(seconds)
        return workspace
    n_rows = compute_effective_sample_size(problem.weights)
    return MomentWorkspace(problem.form, *compute_fold_moments(problem, folds), n_rows, threads, on_rows)


def create_row_validation_workspace(
    problem: Problem,
    folds: Sequence[Fold],
    loss: Loss,
    functions: Functions = BUILT_IN,
    threads: Threads = SERIAL,
) -> Workspace:
    """As `create_validation_workspace`, but never on moments."""
    _checks.check_state_size(len(folds), len(problem.y), problem.n_samples, problem.n_features, on_rows=True)
    held_out = compute_fold_weights(problem, [rows for _, rows in folds])
    pooled = FoldWeights.of(held_out.sum(axis=1), problem.weights.sum())
    if problem.survival:
        train = compute_fold_weights(problem, [rows for rows, _ in folds])
        likelihood = HeldOutLikelihood(problem, train, held_out, pooled.shares)
        workspace = create_row_workspace(problem, train, likelihood, functions, threads)
        workspace.folds, workspace.unit, workspace.floor_under = pooled, 1.0, likelihood.floor
        if (solver := _get_compiled_solver(workspace, functions)) is not None:
            likelihood.set_as_validation(solver)
            workspace.is_compiled = True
        return workspace
    loss = loss.validation
    held_out *= loss.score_factor(len(problem.y)) / held_out.sum(axis=1, keepdims=True)

    def score(point: Point) -> tuple[Floats, Floats]:
        same = loss is problem.datafit
        value, slope = (
            (point.value, point.slope) if same else loss.derivatives(point.eta, problem.y[None])[:2]
        )
        d_eta = slope * held_out[:, None]
        return lane_sums(held_out, value), np.multiply(d_eta, pooled.shares[:, None, None], out=d_eta)

    workspace = create_row_workspace(
        problem, compute_fold_weights(problem, [rows for rows, _ in folds]), score, functions, threads
    )
    workspace.folds, workspace.unit = pooled, loss.score_factor(len(problem.y))
    workspace.held_out = held_out
    if loss.residual and loss.tails(problem.y, problem.weights) is not None:
        workspace.outliers = partial(_compute_outlier_losses, loss, problem.y, held_out)
    elif loss is problem.datafit and (solver := _get_compiled_solver(workspace, functions)) is not None:
        solver.set_validation(held_out, pooled.shares)
        workspace.is_compiled = True
    return workspace


@dataclass(frozen=True, eq=False)
class CrossVal(Criterion):
    """The mean loss on the validation rows of all folds: the mean squared error for squared loss, else the loss.

    For :class:`CoxLoss` it is Verweij and van Houwelingen's: a fold's loss with its validation rows, less that without.
    `folds` yields (train, validation) pairs of row indices or boolean masks. They may overlap or miss rows.
    Sample weights apply to the validation rows too, so a fold counts by the weight of those, as in glmnet.
    With `n_samples`, which :meth:`kfold` sets, data with another number of rows is refused.
    """

    folds: Iterable[Any]
    n_samples: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.n_samples is not None:
            _checks.check_integer(self.n_samples, "n_samples", 1)
        object.__setattr__(self, "folds", read_folds(self.folds))

    @staticmethod
    def kfold(n: int, k: int = 5, shuffle: bool = True, random_state: Any = 0) -> CrossVal:
        """k folds of n rows."""
        return CrossVal(create_k_folds(n, k, shuffle, random_state), n_samples=n)

    def _loss(self, problem: Problem) -> Loss:
        return problem.datafit

    def check_folds(self, problem: Problem) -> list[Fold]:
        if self.n_samples not in (None, problem.n_samples):
            raise ValueError(
                f"the folds (cv) were made for n={self.n_samples} rows, but X has {problem.n_samples} rows"
            )
        return check_folds(tuple(self.folds), problem)

    def open(self, problem: Problem, functions: Functions = BUILT_IN, threads: Threads = SERIAL) -> Workspace:
        return create_validation_workspace(
            problem, self.check_folds(problem), self._loss(problem), functions, threads
        )


class _HeldOut(CrossVal):
    def __init__(self, idx_train: ArrayLike, idx_val: ArrayLike) -> None:
        super().__init__([(idx_train, idx_val)])

    @property
    def idx_train(self) -> Any:
        return next(iter(self.folds))[0]

    @property
    def idx_val(self) -> Any:
        return next(iter(self.folds))[1]


class HeldOutMSE(_HeldOut):
    """The mean squared error on the rows `idx_val` of a regression fitted to the rows `idx_train`."""

    def _loss(self, problem: Problem) -> Loss:
        if not problem.datafit.residual:
            raise ValueError(
                f"HeldOutMSE is for regression; for {problem.datafit}, use CrossVal with one fold"
            )
        return problem.datafit if problem.datafit.quadratic else SquaredLoss()


class HeldOutLogistic(_HeldOut):
    """The mean logistic loss on the rows `idx_val` of a classifier fitted to the rows `idx_train`."""

    def _loss(self, problem: Problem) -> Loss:
        if not isinstance(problem.datafit, LogisticLoss):
            raise ValueError(f"HeldOutLogistic needs a problem with LogisticLoss, not {problem.datafit}")
        return problem.datafit
