"""Least squares from an augmented Gram matrix for each fold."""

import math

from ..jit import leaf, routine
from ..structs import IndexTable, IndexVector, IntVector, Stack, Table, Vector, flatten
from ..vectors import axpy, copy, dot
from .interfaces import Criterion, Objective


@routine
def _evaluate_quadratic(gram: Table, coef: Vector, gradient: Table) -> float:
    """Half the weighted sum of squared residuals, and its gradient with the axes (output, feature)."""
    width, loss = gradient.shape[1], 0.0
    for output in range(len(gradient)):
        slopes, target = gradient[output], gram[width + output]
        weights = coef[output * width : (output + 1) * width]
        for j in range(width):
            slopes[j] = -target[j]
        for j in range(width):
            if weights[j] != 0:
                axpy(weights[j], gram[j, :width], slopes)
        loss += 0.5 * (target[width + output] - dot(weights, target) + dot(weights, slopes))
    return loss


class GramCriterion(Criterion):
    """Half the sum of squares, under the Gram matrices of the validation rows."""

    grams: Stack
    coef: Table
    #: For each fold, the largest bound so far on the rounding error of that sum, over the machine epsilon.
    rounding: Vector

    @leaf
    def evaluate(self, fold: int, slope: Table) -> float:
        gram, coef, width, rounding = self.grams[fold], self.coef[fold], slope.shape[1], 0.0
        for output in range(len(slope)):
            magnitude = math.sqrt(abs(gram[width + output, width + output]))
            for j in range(width):
                magnitude += abs(coef[output * width + j]) * math.sqrt(abs(gram[j, j]))
            rounding += magnitude * magnitude
        self.rounding[fold] = max(self.rounding[fold], rounding)
        return max(_evaluate_quadratic(gram, coef, slope), 0.0)


class GramObjective(Objective):
    """Its fitted values are the coefficients, and its working sets have all variables."""

    #: AᵀWA for A = [X - shift, 1, y - centre], with weights that sum to 1.
    grams: Stack
    curvature_scale: float
    #: (fold, output, feature): the gradient at the last point that was evaluated.
    gradients: Stack

    @leaf
    def load(self, variables: IndexTable, counts: IntVector) -> None:
        pass

    @leaf
    def evaluate(self, fold: int, variables: IndexVector, coef: Vector) -> float:
        return _evaluate_quadratic(self.grams[fold], coef, self.gradients[fold])

    @leaf
    def compute_gradient(self, fold: int, variables: IndexVector, out: Vector) -> None:
        copy(flatten(self.gradients[fold]), out)

    @leaf
    def compute_full_gradients(self, start: int, stop: int, allows_bounds: bool) -> bool:
        return True

    @leaf
    def measure_drift(self, fold: int) -> tuple[float, float]:
        return 1.0, math.inf

    @leaf
    def update_hessian(self, fold: int, damping: float, has_backtracked: bool) -> float:
        return self.curvature_scale

    @leaf
    def compute_hessian_row(self, fold: int, variable: int, variables: IndexVector, out: Vector) -> None:
        width = self.gradients.shape[2]
        start = variable // width * width
        row = self.grams[fold, variable - start]
        for v in variables:
            out[v] = row[v - start] if start <= v < start + width else 0.0

    @leaf
    def pull_back(self, slope: Table, variables: IndexVector, out: Vector) -> None:
        copy(flatten(slope), out)
