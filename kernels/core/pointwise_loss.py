"""A weighted sum of the losses of single rows."""

from ..jit import leaf, routine
from ..losses.base import Derivatives
from ..structs import Stack, Table, Vector
from .interfaces import Criterion
from .row_objective import RowLoss


class PointwiseLoss(RowLoss):
    """The Hessian of row i is diag(h) - q·qᵀ, with q = h/√Σh if the outputs are classes, and else 0."""

    derivatives: Derivatives
    couples_outputs: bool
    #: (fold, row)
    weights: Table
    #: (fold, output, row). One y may serve all folds.
    y: Stack
    #: Of each entry at the last η, without the weights.
    value: Stack
    slope: Stack
    curvature: Stack
    #: h, with the weights and the damping.
    hessian: Stack
    #: (fold, row): 1/Σh, if `couples_outputs`.
    inverse_sums: Table

    @leaf
    def compute_derivatives(self, fold: int, eta: Table) -> None:
        y = self.y[fold if len(self.y) > 1 else 0]
        self.derivatives.compute(eta, y, self.value[fold], self.slope[fold], self.curvature[fold])

    @leaf
    def evaluate(self, fold: int, eta: Table, gradient: Table) -> float:
        self.compute_derivatives(fold, eta)
        return _sum_rows(self, fold, self.weights[fold], gradient)

    @leaf
    def update_hessian(self, fold: int, damping: float, has_backtracked: bool) -> float:
        """Where the loss is nearly linear, Newton steps overshoot.

        If one has, or a row has no curvature, each row gets at least `damping` times twice the curvature of the
        parabola that touches the loss there and has a minimum of 0.
        """
        weights, hessian = self.weights[fold], self.hessian[fold]
        value, slope, curvature = self.value[fold], self.slope[fold], self.curvature[fold]
        output_count, row_count = hessian.shape
        trace, linear_count = 0.0, 0
        for t in range(output_count):
            for i in range(row_count):
                hessian[t, i] = weights[i] * curvature[t, i] if weights[i] > 0 else 0.0
                trace += hessian[t, i]
                linear_count += curvature[t, i] == 0
        for t in range(output_count if damping > 0 and (has_backtracked or linear_count) else 0):
            values = value[0 if self.couples_outputs else t]
            for i in range(row_count):
                # In a row that is fitted exactly, the loss rounds to 0 before its slope does.
                height = max(values[i], 1e-100) + 1e-20 * curvature[t, i]
                damped = weights[i] * damping * slope[t, i] * (slope[t, i] / height)
                hessian[t, i] = damped if damped > hessian[t, i] else hessian[t, i]
        for i in range(row_count if self.couples_outputs else 0):
            total = square_sum = 0.0
            for t in range(output_count):
                total += hessian[t, i]
                square_sum += hessian[t, i] * hessian[t, i]
            self.inverse_sums[fold, i] = 1 / total if total > 1e-300 else 0.0
            trace -= square_sum * self.inverse_sums[fold, i]
        return max(trace, 0.0) / output_count

    @leaf
    def multiply_hessian(self, fold: int, output: int, column: Vector, out: Table) -> None:
        hessian, weighted = self.hessian[fold], out[output]
        for i in range(len(column)):
            weighted[i] = hessian[output, i] * column[i]
        if len(out) == 1:
            return
        inverse_sums = self.inverse_sums[fold]
        for t in range(len(out)):
            if t != output:
                for i in range(len(column)):
                    out[t, i] = -weighted[i] * inverse_sums[i] * hessian[t, i]
        # Each row of a multinomial Hessian sums to 0, and this form of the diagonal does not cancel.
        if self.couples_outputs:
            for i in range(len(column)):
                weighted[i] = 0.0
            for t in range(len(out)):
                if t != output:
                    for i in range(len(column)):
                        weighted[i] -= out[t, i]


class PointwiseCriterion(Criterion):
    """The same loss under the weights of the validation rows."""

    loss: PointwiseLoss
    weights: Table

    @leaf
    def evaluate(self, fold: int, slope: Table) -> float:
        return _sum_rows(self.loss, fold, self.weights[fold], slope)


@routine
def _sum_rows(loss: PointwiseLoss, fold: int, weights: Vector, gradient: Table) -> float:
    """The weighted loss at the fold's last η, and its gradient. A row without weight can have an infinite loss."""
    total = 0.0
    for t in range(len(gradient)):
        values, slopes, out = loss.value[fold, t], loss.slope[fold, t], gradient[t]
        for i in range(len(weights)):
            weight, value, slope = weights[i], values[i], slopes[i]
            total += weight * value if weight > 0 else 0.0
            out[i] = weight * slope if weight > 0 else 0.0
    return total
