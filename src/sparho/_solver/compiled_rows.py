"""Any loss on the columns of a design, on the compiled driver."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels.columns import Columns
from .._kernels.core.cox_loss import CoxCriterion
from .._kernels.core.pointwise_loss import PointwiseCriterion, PointwiseLoss
from .._kernels.core.row_objective import RowObjective
from .._kernels.jit import Floats
from .._kernels.lanes import Lanes
from .._losses.partial_likelihood import PartialLikelihood
from .._problem import Problem
from .compiled import CompiledSolver
from .kernel_columns import (
    CachedDenseColumns,
    compute_inverse_weights,
    create_kernel_columns,
    has_cached_columns,
)
from .objective import Point
from .results import Work
from .row_losses import create_cox_loss, create_row_loss
from .rows import RowSolver
from .subproblems import create_dual_solver

#: With no more entries in X for all outputs, the gradient of all variables costs less than choosing a working set.
MAX_FULL_WORKING_SET_ENTRIES = 2e4
#: A working set gains up to this many candidates, or this fraction of the variables, beyond twice its support.
MIN_CANDIDATE_COUNT, CANDIDATE_FRACTION = 64, 0.02
_LOSS_FLOPS = 20  # For each row and output.


class CompiledRowSolver(CompiledSolver, RowSolver):
    #: None while the base class loads columns, and for a design that keeps its own.
    _dense_columns: CachedDenseColumns | None = None

    def __init__(self, *arguments: Any, has_dual: bool = False, **options: Any) -> None:
        super().__init__(*arguments, **options)
        problem, design, lanes = self.problem, self.design, self.lanes
        if self.form.hides_intercept:
            lanes.scale[:, -1] = 0.0
        output_count, row_count = problem.y.shape
        self._eta = self.point.eta.copy()
        self._eta_gradient = np.empty(self._eta.shape)
        variable_count = len(self.layout.member)
        candidate_count = max(MIN_CANDIDATE_COUNT, int(CANDIDATE_FRACTION * variable_count))
        self._has_full_working_sets = (
            variable_count <= candidate_count or output_count * design.size <= MAX_FULL_WORKING_SET_ENTRIES
        )
        if self._has_full_working_sets:
            self._admit(np.ones(variable_count, bool))
        if not has_cached_columns(design):
            self.load_columns()  # The kernels and a later fit to all rows share that source.
        columns = create_kernel_columns(design, self._shared_source, lanes, self._eta_gradient, self.threads)
        self._dense_columns = columns if isinstance(columns, CachedDenseColumns) else None
        offset = 0.0 if problem.eta_offset is None else problem.eta_offset
        self._kernel_objective = RowObjective(
            is_quadratic=self._quadratic,
            entry_flops=design.size / design.p,
            evaluation_flops=float(_LOSS_FLOPS * problem.y.size),
            columns=columns,
            loss=create_row_loss(self.objective, self._eta),
            offset=np.full(problem.y.shape, offset),
            predictor_variance=float(lanes.stiffness[0]),
            eta=self._eta,
            eta_gradient=self._eta_gradient,
            reference_gradient=np.zeros(self._eta.shape),
            inverse_weights=compute_inverse_weights(design),
            entry_count=np.zeros(1, np.int64),
            column=np.empty(row_count),
            product=np.empty(problem.y.shape),
        )
        self._create_driver(self._kernel_objective, lanes.grad, problem.y.shape, candidate_count)
        if has_dual:
            unpenalized_count = int(np.count_nonzero(self.layout.l1_weight == 0))
            driver = self.inner
            driver.subproblem = create_dual_solver(
                driver, self._kernel_objective, driver.penalty, unpenalized_count
            )
        if has_cached_columns(design) and not self._has_full_working_sets:
            self.inner.column_rms = np.tile(design.spread, output_count) * (self.layout.l1_weight > 0)
        self._move_to_coefficients()

    def load_columns(self, lanes: Lanes | None = None) -> Columns:
        if not has_cached_columns(self.design):
            return super().load_columns(lanes)
        # The kernels keep dense columns in another layout, and the two copies must not be alive together.
        self._clear_column_cache()
        return self.design.create_column_source()(self.lanes if lanes is None else lanes)

    def release_columns(self, problem: Problem) -> Callable[[Lanes], Columns] | None:
        self._clear_column_cache()
        return super().release_columns(problem)

    def _clear_column_cache(self) -> None:
        if self._dense_columns is not None:
            self._dense_columns.clear_cache()

    @property
    def work(self) -> Work:
        return super().work + Work(gram_entries=int(self._kernel_objective.entry_count[0]))

    def set_validation(self, weights: Floats, fold_weights: Floats) -> None:
        """Let `evaluate_path` give the loss under each fold's row of `weights`."""
        self._set_criterion(
            PointwiseCriterion(loss=self._kernel_objective.loss, weights=weights), 1.0, fold_weights
        )

    def set_cox_validation(
        self, joint: PartialLikelihood, training_weights: Floats, constants: Floats, fold_weights: Floats
    ) -> None:
        """Let `evaluate_path` give the `CoxCriterion` with these fields."""
        criterion = CoxCriterion(
            state=self.inner.state,
            objective=self._kernel_objective,
            joint_loss=create_cox_loss(joint, has_hessian=False),
            training_weights=training_weights,
            constants=constants,
        )
        self._set_criterion(criterion, 1.0, fold_weights)

    @cached_property
    def point(self) -> Point:  # type: ignore[override]
        loss, eta = self._kernel_objective.loss, self._eta.copy()
        if isinstance(loss, PointwiseLoss) and not loss.couples_outputs:
            # These arrays are valid only until the next solve, which also discards the point.
            return Point(eta, loss.value, loss.slope, loss.curvature, self.losses)
        return self.objective.of(eta)

    def _invalidate_caches(self) -> None:
        vars(self).pop("point", None)
        vars(self).pop("_exact_gradient", None)

    def place(self, variables: Floats, likely: Any = None) -> None:
        super().place(variables)
        if not self._has_full_working_sets:
            self._admit(self.variables.any(axis=0) | (self.layout.l1_weight == 0))
        self._move_to_coefficients()

    @cached_property
    def _exact_gradient(self) -> Floats:
        residuals, gradient = self._eta_gradient.reshape(-1, self.design.n), np.empty(self.variables.shape)
        self.design.correlate(residuals, gradient.reshape(len(residuals), -1), self.threads)
        self.passes += 1
        return gradient

    def gradient(self) -> Floats:
        folds = self.inner.report
        if self._has_full_working_sets or (folds["has_current_gradient"] & folds["has_exact_gradient"]).all():
            return self.lanes.grad
        return self._exact_gradient
