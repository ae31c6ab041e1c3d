"""The state of a batch of folds, and the three interfaces that the driver calls.

A variable is the coefficient of one feature for one output, with the index output·width + feature. The last of the
`width` features is the intercept. Every vector over the variables is in the units of the coefficients.
"""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np

from ..jit import index, inlined, record
from ..structs import IndexTable, IndexVector, IntVector, Struct, Table, Vector

#: The least fraction of a column's square that other columns can leave, and a Cholesky pivot still resolve.
MIN_PIVOT_FRACTION = 1e-15
#: The error of a gradient, as a fraction of the magnitudes of its terms.
GRADIENT_ROUNDING = 1e-15

#: The scalars of one fold.
FOLD_STATE = record(
    loss=float,
    penalty=float,
    support=int,  # Non-zero coefficients, without the intercepts.
    gap=float,  # A bound on the relative duality gap over all variables.
    working_set_gap=float,
    is_pending=bool,  # The working set has yet to be solved.
    has_current_gradient=bool,  # The coefficients have not changed since the last pass over X.
    has_exact_gradient=bool,  # The last pass over X gave the gradient, and not bounds on it.
    # The largest multiplier at which a variable outside the working set would have entered at the last pass, or inf.
    max_outside_multiplier=float,
    multiplier=float,  # That of the last solve, or 0 if the coefficients or the strengths have changed since.
    log_step=float,  # The change in log(multiplier) that `corrections` belongs to, or 0.
    # Σ|coef|/coefficient_scale + 1, which multiplies the rounding error of the linear predictor.
    magnitude=float,
    # The typical curvature of the loss in a coefficient that is measured in units of its coefficient_scale.
    curvature_scale=float,
    damping=float,  # Levenberg-Marquardt damping for each unit of the gap.
    has_backtracked=bool,
    flops_since_hessian=float,
    active_count=int,  # The rows of the Cholesky factor, which are the first variables of the working set.
    is_factorized=bool,
    min_pivot=float,  # The least (pivot·coefficient_scale)² since the factor was last built from scratch.
    is_rank_deficient=bool,  # A pivot was clamped, or a linearly dependent variable was left out.
)
#: Counts of work, over all folds.
WORK = record(rounds=int, passes=int, newton_steps=int, factor_updates=int)


class State(Struct):
    """The first axis of each table is the fold."""

    folds: Annotated[Any, FOLD_STATE, 1]
    work: Annotated[Any, WORK, 1]
    coef: Table
    #: Of the loss. Outside the working set, it is that of the last pass over X.
    gradient: Table
    #: What the last solve added to its first Newton step. It is of second order in `log_step`.
    corrections: Table
    #: Each working set, which has every non-zero and every unpenalised variable.
    variables: IndexTable
    variable_counts: IntVector
    #: The magnitude at which each coefficient alone would explain y.
    coefficient_scale: Vector
    null_loss: Vector
    #: Gaps are relative to the objective plus this, which keeps them above rounding.
    objective_epsilon: Vector
    #: The coefficients before the step of the fold that is being solved.
    previous_coef: Vector
    width: int


@inlined
def get_working_set(state: State, fold: int) -> tuple[IndexVector]:
    """In a tuple, because Numba cannot return a bare view without reference counts."""
    return (state.variables[fold, : state.variable_counts[fold]],)


@inlined
def split_variable(variable: int, width: int) -> tuple[int, int]:
    """Its output and its feature."""
    output = index(0 if variable < width else np.uint32(variable) // np.uint32(width))
    return output, index(variable) - output * width


@inlined
def is_intercept(variable: int, width: int) -> bool:
    return split_variable(variable, width)[1] == width - 1


class Objective(Struct):
    """The smooth loss of each fold as a function of its coefficients. Outputs are indexed by variable.

    Between calls of the driver, the last point that was evaluated in each fold is the state's `coef`.
    """

    is_quadratic: bool
    #: The flops of one entry of the gradient or the Hessian, and those of `evaluate` apart from its columns.
    entry_flops: float
    evaluation_flops: float

    @abstractmethod
    def load(self, variables: IndexTable, counts: IntVector) -> None:
        """Prepare for these working sets."""

    @abstractmethod
    def evaluate(self, fold: int, variables: IndexVector, coef: Vector) -> float:
        """Move to `coef`, which is 0 outside `variables`, and return the loss."""

    @abstractmethod
    def compute_gradient(self, fold: int, variables: IndexVector, out: Vector) -> None:
        """At the last point that was evaluated."""

    @abstractmethod
    def compute_full_gradients(self, start: int, stop: int, allows_bounds: bool) -> bool:
        """Fill the state's gradient of the folds start:stop at their last points, in one pass over X.

        If it `allows_bounds`, the entries may be slightly too far from 0. Returns whether they are exact.
        """

    @abstractmethod
    def measure_drift(self, fold: int) -> tuple[float, float]:
        """(c, d) such that |g - c·(g of the last pass)| ≤ d·(the column's root mean square) for each gradient g."""

    @abstractmethod
    def update_hessian(self, fold: int, damping: float, has_backtracked: bool) -> float:
        """Take the Hessian at the last point that was evaluated, and return the `curvature_scale` without damping."""

    @abstractmethod
    def compute_hessian_row(self, fold: int, variable: int, variables: IndexVector, out: Vector) -> None:
        """Of the last Hessian that was taken."""

    @abstractmethod
    def pull_back(self, slope: Table, variables: IndexVector, out: Vector) -> None:
        """A criterion's gradient in the coefficients, given its `slope` in one fold's fitted values, by output."""


class Penalty(Struct):
    """Its strengths are those that Python has set, times a `multiplier`."""

    is_concave: bool
    #: The largest ratio of a column's root mean square to its l1. At inf, no pass over X is skipped.
    max_column_ratio: float

    @abstractmethod
    def select(self, fold: int, multiplier: float, prunes: bool) -> None:
        """Extend the working set by the gradient. If it `prunes`, the penalised variables at 0 leave first."""

    @abstractmethod
    def bound_gap(self, fold: int, multiplier: float) -> bool:
        """Set the fold's `gap` from the full gradient, and return whether a variable outside the working set enters.

        It must follow `measure_gap` at the same coefficients.
        """

    @abstractmethod
    def load(self, fold: int, multiplier: float) -> None:
        """Prepare the working set of `fold` for the methods below, and for the subproblem solver."""

    @abstractmethod
    def measure_gap(self, fold: int) -> float:
        """Set the fold's `penalty`, `support` and `magnitude`, and return the relative gap on the working set."""

    @abstractmethod
    def shift_coefficients(self, fold: int, shifts: Vector, factor: float) -> bool:
        """Add factor·shifts to the active variables, unless one would reach 0 or a bound. Returns whether it did so."""

    @abstractmethod
    def compute_change(self, fold: int) -> float:
        """The penalty at `coef` less that at `previous_coef`."""

    @abstractmethod
    def differentiate(self, fold: int, adjoint: Vector) -> float:
        """-adjointᵀ·∇penalty on the active set, which is a criterion's derivative in the log of the multiplier."""


class Criterion(Struct):
    """A validation loss."""

    @abstractmethod
    def evaluate(self, fold: int, slope: Table) -> float:
        """At the fold's last point. `slope` gets the derivative in its fitted values."""


class Subproblem(Struct):
    """A solver for the quadratic model of the loss plus the penalty, on a working set that has been loaded."""

    @abstractmethod
    def take_step(self, fold: int, uses_concavity: bool) -> float:
        """Move `coef` so that the model decreases, and return the decrease.

        Unless it `uses_concavity`, the model has the tangent of a concave penalty.
        """

    @abstractmethod
    def solve_adjoint(self, fold: int, vector: Vector) -> None:
        """Multiply `vector` by the inverse Hessian of the objective in the first `active_count` variables, in place."""
