"""K = Σ w_j·x_j·x_jᵀ over the columns of each fold and output, updated as the weights w change."""

import math
from typing import Annotated, Any

from ..blas import LOWER, PLAIN, syrk
from ..jit import leaf, record
from ..structs import IndexVector, Stack, Struct, Table, Vector, flatten
from ..vectors import clear
from .interfaces import split_variable
from .row_objective import Columns

#: Weights that differ by less than this fraction are equal but for rounding.
_WEIGHT_TOLERANCE = 1e-13
#: The matrices are built again once the trace that has been subtracted is this multiple of what is left.
_MAX_CANCELLATION = 1e3

#: For one fold: the number of weights that are not 0, and the traces that were added and subtracted.
KERNEL_STATE = record(member_count=int, added_trace=float, subtracted_trace=float)


class KernelMatrix(Struct):
    columns: Columns
    folds: Annotated[Any, KERNEL_STATE, 1]
    #: (fold·output, row, row), and the weights in them with the axes (fold, variable).
    matrices: Stack
    weights: Table
    #: Scratch space: the scaled columns of one update.
    panel: Table

    @leaf
    def update(self, fold: int, variables: IndexVector, weights: Vector) -> float:
        """Make the fold's matrices those of `weights` at `variables`, divided by the factor that is returned.

        So a change of α, which scales all weights alike, needs no update.
        """
        current, stored = self.folds[fold], self.weights[fold]
        factor = 0.0
        member_count = support = change_count = 0
        for v in variables:
            if factor == 0 and stored[v] > 0:
                factor = weights[v] / stored[v]
            member_count += stored[v] > 0
            support += weights[v] > 0
        for v in variables:
            change_count += abs(weights[v] - factor * stored[v]) > _WEIGHT_TOLERANCE * weights[v]
        # The column of a member that has left the working set may no longer be loaded.
        if factor > 0 and member_count == current.member_count and change_count < support:
            self.add_changes(fold, variables, weights, 1 / factor)
            if current.subtracted_trace <= _MAX_CANCELLATION * (
                current.added_trace - current.subtracted_trace
            ):
                current.member_count = support
                return factor
        output_count = len(self.matrices) // len(self.folds)
        clear(flatten(self.matrices[fold * output_count : (fold + 1) * output_count]))
        clear(stored)
        current.member_count, current.added_trace, current.subtracted_trace = support, 0.0, 0.0
        self.add_changes(fold, variables, weights, 1.0)
        return 1.0

    @leaf
    def add_changes(self, fold: int, variables: IndexVector, weights: Vector, factor: float) -> None:
        """Change the stored weights to factor·weights."""
        current, stored, panel = self.folds[fold], self.weights[fold], self.panel
        output_count, row_count = len(self.matrices) // len(self.folds), panel.shape[1]
        for t in range(output_count):
            matrix = self.matrices[fold * output_count + t]
            for sign in (1.0, -1.0):
                count, trace = 0, 0.0
                for position, v in enumerate(variables):
                    weight = factor * weights[v]
                    difference = sign * (weight - stored[v])
                    output, feature = split_variable(v, self.columns.width)
                    if output == t and difference > _WEIGHT_TOLERANCE * weight:
                        column, scale = panel[count], math.sqrt(difference)
                        self.columns.copy_column(feature, column)
                        for i in range(row_count):
                            column[i] *= scale
                            trace += column[i] * column[i]
                        stored[v] = weight
                        count += 1
                    if count == len(panel) or (count and position == len(variables) - 1):
                        syrk((LOWER, PLAIN, row_count, count, sign, panel, row_count, 1.0, matrix, row_count))
                        count = 0
                current.added_trace += trace if sign > 0 else 0.0
                current.subtracted_trace += trace if sign < 0 else 0.0
            for i in range(row_count):
                for j in range(i):
                    matrix[i, j] = matrix[j, i]
