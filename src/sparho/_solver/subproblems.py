"""The kernels' solvers for the quadratic model on a working set, with the memory that they need."""

import numpy as np

from .._kernels.core.active_set_newton import ActiveSetNewton
from .._kernels.core.driver import Driver
from .._kernels.core.dual_newton import DualNewton
from .._kernels.core.interfaces import Objective, State
from .._kernels.core.kernel_matrix import KERNEL_STATE, KernelMatrix
from .._kernels.core.row_objective import RowObjective
from .._kernels.core.separable_penalty import SeparablePenalty
from .._kernels.core.triangular import TriangularSolver

_INITIAL_CAPACITY = 44  # Rows of a factor. A multiple of 8 would map its rows to the same cache lines.
_PANEL_WIDTH = 128  # Columns in one update of a kernel matrix.


class GrowingActiveSet(ActiveSetNewton):
    def grow_factors(self) -> None:
        fold_count, old_capacity, _ = self.factors.shape
        capacity = min((3 * old_capacity // 2) | 4, len(self.terms))
        factors = np.empty((fold_count, capacity, capacity))
        factors[:, :old_capacity, :old_capacity] = self.factors
        self.factors = factors


def create_primal_solver(state: State, objective: Objective, penalty: SeparablePenalty) -> GrowingActiveSet:
    fold_count, variable_count = state.coef.shape
    capacity = min(_INITIAL_CAPACITY, variable_count)
    return GrowingActiveSet(
        state=state,
        objective=objective,
        terms=penalty.terms,
        triangular=TriangularSolver(),
        penalty=penalty,
        factors=np.empty((fold_count, capacity, capacity)),
        hessian_row=penalty.kkt_ratios,  # They are never in use at the same time.
        residual=np.empty(variable_count),
        signs=np.empty(variable_count),
        column=np.empty(variable_count + 1),
        direction=np.empty(variable_count),
    )


def create_dual_solver(
    driver: Driver, objective: RowObjective, penalty: SeparablePenalty, unpenalized_count: int
) -> DualNewton:
    """It passes the folds with a small support to the subproblem solver that `driver` has now."""
    (fold_count, variable_count), shape = driver.state.coef.shape, objective.offset.shape
    output_count, row_count = shape
    order = output_count * row_count + unpenalized_count
    kernel_matrix = KernelMatrix(
        columns=objective.columns,
        folds=np.zeros(fold_count, KERNEL_STATE),
        matrices=np.empty((fold_count * output_count, row_count, row_count)),
        weights=np.zeros((fold_count, variable_count)),
        panel=np.empty((_PANEL_WIDTH, row_count)),
    )
    return DualNewton(
        state=driver.state,
        objective=objective,
        penalty=penalty,
        primal=driver.subproblem,
        terms=penalty.terms,
        kernel_matrix=kernel_matrix,
        is_dual=np.zeros(fold_count, bool),
        has_failed=np.zeros(fold_count, bool),
        system=np.empty(order * order),
        rhs=np.empty(order),
        pivots=np.empty(order + 1, np.int32),
        **{name: np.empty(shape) for name in ("change", "weighted_step", "buffer", "residual")},
        **{
            name: np.zeros(variable_count)
            for name in ("arguments", "argument_steps", "steps", "inverse_ridges", "ridges")
        },
    )
