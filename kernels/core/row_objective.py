"""An objective that reads the columns of X: a loss of the linear predictor η = X·coef + offset."""

import math
from abc import abstractmethod

from ..jit import leaf
from ..structs import IndexTable, IndexVector, IntVector, Stack, Struct, Table, Vector, flatten
from ..vectors import copy
from .interfaces import Objective, split_variable


class Columns(Struct):
    """X, and the columns of the working sets. A table over the rows has the axes (output, row)."""

    row_count: int
    width: int
    #: The gradients in η and in the coefficients, with a row for each fold and output.
    residuals: Table
    gradients: Table

    @abstractmethod
    def load(self, variables: IndexTable, counts: IntVector) -> None:
        """Make the columns of these working sets available to `add_columns`, `copy_column` and `dot_columns`."""

    @abstractmethod
    def compute_full_gradients(self, start: int, stop: int, allows_bounds: bool) -> bool:
        """gradients[start:stop] = residuals[start:stop]·X. See `Objective.compute_full_gradients`."""

    @abstractmethod
    def add_columns(self, variables: IndexVector, coef: Vector, out: Table) -> None:
        """out += X·coef, for the coefficients of `variables`."""

    @abstractmethod
    def copy_column(self, feature: int, out: Vector) -> None: ...

    @abstractmethod
    def dot_columns(self, variables: IndexVector, vectors: Table, out: Vector) -> None:
        """out = Xᵀ·vectors, at `variables`."""


class RowLoss(Struct):
    """Each fold's weighted loss as a function of η, which has the axes (output, row)."""

    @abstractmethod
    def evaluate(self, fold: int, eta: Table, gradient: Table) -> float:
        """The loss, and its gradient in η."""

    @abstractmethod
    def update_hessian(self, fold: int, damping: float, has_backtracked: bool) -> float:
        """Take the Hessian at the fold's last η, and return its trace for each output without damping."""

    @abstractmethod
    def multiply_hessian(self, fold: int, output: int, column: Vector, out: Table) -> None:
        """out = the Hessian times an η that is `column` in one `output` and 0 in the others."""


class RowObjective(Objective):
    """Its fitted values are η."""

    columns: Columns
    loss: RowLoss
    offset: Table
    #: The square of the typical magnitude of η.
    predictor_variance: float
    #: (fold, output, row). The second is the `residuals` of `columns`.
    eta: Stack
    eta_gradient: Stack
    #: The `eta_gradient` of the last pass over X, and for each row 1/weight in the columns' root mean squares.
    reference_gradient: Stack
    inverse_weights: Vector
    #: One number: the entries of the Hessian that have been computed.
    entry_count: IntVector
    #: Scratch space.
    column: Vector
    product: Table

    @leaf
    def load(self, variables: IndexTable, counts: IntVector) -> None:
        self.columns.load(variables, counts)

    @leaf
    def evaluate(self, fold: int, variables: IndexVector, coef: Vector) -> float:
        eta = self.eta[fold]
        copy(flatten(self.offset), flatten(eta))
        self.columns.add_columns(variables, coef, eta)
        return self.loss.evaluate(fold, eta, self.eta_gradient[fold])

    @leaf
    def compute_gradient(self, fold: int, variables: IndexVector, out: Vector) -> None:
        self.columns.dot_columns(variables, self.eta_gradient[fold], out)

    @leaf
    def compute_full_gradients(self, start: int, stop: int, allows_bounds: bool) -> bool:
        output_count = len(self.offset)
        copy(flatten(self.eta_gradient[start:stop]), flatten(self.reference_gradient[start:stop]))
        return self.columns.compute_full_gradients(start * output_count, stop * output_count, allows_bounds)

    @leaf
    def measure_drift(self, fold: int) -> tuple[float, float]:
        """By the Cauchy-Schwarz inequality, for the part of the residual that is orthogonal to the reference."""
        current, reference, weights = (
            self.eta_gradient[fold],
            self.reference_gradient[fold],
            self.inverse_weights,
        )
        product = square = max_square = 0.0
        for t in range(len(current)):
            for i in range(len(weights)):
                product += weights[i] * reference[t, i] * current[t, i]
                square += weights[i] * reference[t, i] * reference[t, i]
        ratio = product / square if product > 0 else 0.0
        for t in range(len(current)):
            square = 0.0
            for i in range(len(weights)):
                difference = current[t, i] - ratio * reference[t, i]
                square += weights[i] * difference * difference
            max_square = max_square if square <= max_square else square
        return ratio, math.sqrt(max_square)

    @leaf
    def update_hessian(self, fold: int, damping: float, has_backtracked: bool) -> float:
        return self.predictor_variance * self.loss.update_hessian(fold, damping, has_backtracked)

    @leaf
    def compute_hessian_row(self, fold: int, variable: int, variables: IndexVector, out: Vector) -> None:
        columns = self.columns
        output, feature = split_variable(variable, columns.width)
        columns.copy_column(feature, self.column)
        self.loss.multiply_hessian(fold, output, self.column, self.product)
        columns.dot_columns(variables, self.product, out)
        self.entry_count[0] += len(variables)

    @leaf
    def pull_back(self, slope: Table, variables: IndexVector, out: Vector) -> None:
        self.columns.dot_columns(variables, slope, out)
