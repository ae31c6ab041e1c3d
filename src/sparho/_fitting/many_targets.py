"""One fit for each column of y, sharing the work on X."""

import time
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._criteria import Workspace
from .._criteria.cross_val import create_row_validation_workspace
from .._criteria.folds import Fold
from .._criteria.moments import compute_fold_moments
from .._criteria.weights import compute_effective_sample_size
from .._design import Design, create_design, create_shared_design
from .._design.spread import check_spread
from .._kernels.jit import Floats
from .._problem import Problem
from .._solver import prefers_moments
from .batches import run_batches
from .block_ridge import BlockRidge, find_ridge_blocks
from .fit import fit_problem, fit_workspace
from .fold_moments import FoldMoments, compute_centre_and_std
from .model import Model
from .out_of_fold import predict_out_of_fold
from .result import Fit
from .stages import Settings

_BATCH = 8  # Targets in a batch that shares no work: few, so that workers finish together.
_MOMENT_BATCH = 256  # Targets that share a pass over X. The pass also multiplies each by all the others.


@dataclass(frozen=True, eq=False)
class _Rows:
    """What every batch needs of the data, other than its targets."""

    design: Design
    model: Model
    folds: list[Fold]

    @cached_property
    def shared(self) -> Design:
        return create_shared_design(self.design)

    def __reduce__(self) -> tuple[Any, ...]:
        # A design holds several views of X, and each would be pickled as a copy.
        return _receive_rows, (self.design.source, self.model, self.design.weights, self.folds)


def _receive_rows(X: Any, model: Model, weights: Floats, folds: list[Fold]) -> _Rows:
    return _Rows(create_design(X, model.fit_intercept, None, weights), model, folds)


class _Fitter:
    """Fits single targets, in any process. Each public method but `close` is a kind of batch."""

    def __init__(self, settings: Settings) -> None:
        self.settings = replace(settings, n_jobs=1, progress=None)  # Both belong to the whole fit.
        # Machines share no monotonic clock.
        self.wall_deadline = settings.deadline - time.monotonic() + time.time()
        self.closed = False

    def close(self) -> None:
        """joblib cannot stop a thread, so after Ctrl-C or an error each would finish its whole batch."""
        self.closed = True

    def _start(self) -> Settings:
        if self.closed:
            raise CancelledError
        return replace(self.settings, deadline=self.wall_deadline - time.time() + time.monotonic())

    def fit_on_moments(self, columns: range, moments: FoldMoments) -> list[Fit]:
        return [
            fit_workspace(one.workspace(), one.nest, self._start()) for one in map(moments.target, columns)
        ]

    def fit_tall(self, y: Floats, rows: _Rows) -> list[Fit]:
        """Two passes over X serve the batch: one for the moments, and one for the out-of-fold predictions."""
        problem = rows.model.problem(rows.design, y, rows.design.weights)
        moments = FoldMoments(
            problem.form,
            *compute_fold_moments(problem, rows.folds),
            compute_effective_sample_size(problem.weights),
        )

        def on_rows(k: int) -> Workspace:
            single = rows.model.problem(rows.design, y[:, k], rows.design.weights)
            return create_row_validation_workspace(single, rows.folds, single.datafit)

        def fit_column(k: int) -> tuple[Fit, Floats]:
            workspace = moments.target(k).workspace(partial(on_rows, k))
            return fit_workspace(workspace, lambda: (), self._start()), workspace.kept

        fits, variables = zip(*map(fit_column, range(y.shape[1])), strict=True)
        held_out = predict_out_of_fold(problem, rows.folds, np.hstack(variables))
        return [replace(fit, held_out=column) for fit, column in zip(fits, held_out.T, strict=True)]

    def fit_wide(self, y: Floats, rows: _Rows) -> list[Fit]:
        # Sharing has a cost that a few targets do not repay.
        design = rows.shared if y.shape[1] >= _BATCH // 2 else rows.design
        problems = (rows.model.problem(design, column, design.weights) for column in y.T)
        return [fit_problem(problem, rows.folds, self._start()) for problem in problems]


def fit_targets(model: Model, first: Problem, y: Floats, folds: list[Fold], settings: Settings) -> list[Fit]:
    """A fit for each column of y. `first` is the model's problem for column 0."""
    if blocks := find_ridge_blocks(first, folds, settings):
        return BlockRidge(first, folds, blocks, settings).fit(y.T)
    rows = _Rows(first.matrix, model, folds)
    with closing(_Fitter(settings)) as fitter:
        if prefers_moments(first, len(folds)) and settings.alpha_by is None:  # Inner folds need the rows.
            method, most = fitter.fit_tall, max(_MOMENT_BATCH, first.n_features)
        else:
            method, most = fitter.fit_wide, _BATCH
        return run_batches(settings, rows, lambda k: partial(method, y[:, k]), y.shape[1], most)


def fit_targets_on_moments(moments: FoldMoments, settings: Settings) -> list[Fit]:
    n_targets = len(moments.form.centre)
    with closing(_Fitter(settings)) as fitter:
        return run_batches(settings, moments, lambda k: partial(fitter.fit_on_moments, k), n_targets, _BATCH)


def check_targets(y: Floats, weights: Floats, centred: bool, names: Any) -> None:
    """Refuse a target in an extreme unit before any is fitted, while its place in y is known."""
    spread, weighted = np.empty(y.shape[1]), weights > 0
    for lo in range(0, len(spread), _MOMENT_BATCH):
        table = y[weighted, lo : lo + _MOMENT_BATCH].T
        spread[lo : lo + len(table)] = compute_centre_and_std(table, weights[weighted], centred)[1]
    check_spread(spread, "y", names)
